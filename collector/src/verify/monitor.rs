//! The collector's continuous verification of its own store.
//!
//! One pass follows the checkpoints and verifies each new record once. Another repeatedly rescans
//! the whole trail at a low rate, which detects changes to records that were already verified.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Report, pass::Pass, signatures::SignatureCheck};
use crate::{
    CollectorState, Error, Result,
    error::ErrorLogDeduplicator,
    proof::{Checkpoint, SignedNote},
    verification::{Source, Verdict, Verification},
};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const MIN_RESCAN_INTERVAL: Duration = Duration::from_secs(10);
/// Ingest counts as busy above this many records per second.
const BUSY_RECORD_RATE: f64 = 5000.0;
/// Each factor multiplies the duration of a step to give the delay before the next one. New records
/// use at most 50% of a core, or 10% while ingest is busy, and the rescan uses at most 2%.
const DELAY_FACTOR: u32 = 1;
const BUSY_DELAY_FACTOR: u32 = 9;
const RESCAN_DELAY_FACTOR: u32 = 49;

/// Owns the thread that publishes to `CollectorState::verification`. Dropping it stops the thread.
pub(crate) struct RunningMonitor(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl RunningMonitor {
    pub fn start(state: Arc<CollectorState>, checkpoint_file: PathBuf) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let monitor = Monitor {
            follower: Pass::new(state.keys.get_current(), SignatureCheck::LastOfEachChain),
            state,
            checkpoint_file,
            checkpoint: None,
            rescan: None,
            next_rescan_step: Instant::now() + MIN_RESCAN_INTERVAL,
            ingest_sample: None,
            verdict: Verdict::Intact,
        };
        let thread =
            thread::Builder::new().name("verifier".into()).spawn(move || monitor.run(&stopped))?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for RunningMonitor {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

struct Monitor {
    state: Arc<CollectorState>,
    checkpoint_file: PathBuf,
    /// The size and the note of the largest valid checkpoint that the file has contained.
    checkpoint: Option<(u64, String)>,
    follower: Pass,
    rescan: Option<Pass>,
    next_rescan_step: Instant,
    /// The number of records in the store at the follower's previous step, and that step's time.
    ingest_sample: Option<(u64, Instant)>,
    /// The last published verdict, so that only changes are logged.
    verdict: Verdict,
}

impl Monitor {
    fn run(mut self, stop: &mpsc::Receiver<()>) {
        let mut error_log = ErrorLogDeduplicator::default();
        let mut delay = POLL_INTERVAL;
        while stop.recv_timeout(delay) == Err(RecvTimeoutError::Timeout) {
            let result = self.run_step();
            error_log.log_result("verifying the trail", &result);
            delay = result.unwrap_or_else(|error| {
                if self.verdict != Verdict::Tampered {
                    self.state
                        .verification
                        .publish(Verification::from_failure(Source::Collector, error));
                }
                POLL_INTERVAL
            });
        }
    }

    /// Runs at most one transaction, and returns the delay before the next call.
    fn run_step(&mut self) -> Result<Duration> {
        let Some((size, note)) = self.load_checkpoint()? else { return Ok(POLL_INTERVAL) };
        let start = Instant::now();
        if !self.follower.is_finished_for(size) {
            let record_count = self.follower.run_step(&self.state, &note)?;
            self.publish_report();
            let previous = self.ingest_sample.replace((record_count, start));
            let is_busy = previous.is_some_and(|(count, time)| {
                record_count.saturating_sub(count) as f64
                    > BUSY_RECORD_RATE * (start - time).as_secs_f64()
            });
            let delay = start.elapsed() * if is_busy { BUSY_DELAY_FACTOR } else { DELAY_FACTOR };
            // Without a checkpoint that outlives the pruned manifests, a step makes no progress.
            let is_stalled = self.follower.build_report().unchecked.is_some();
            return Ok(if is_stalled { POLL_INTERVAL } else { delay });
        }
        if start >= self.next_rescan_step {
            self.run_rescan_step(&note)?;
        }
        Ok(POLL_INTERVAL)
    }

    fn run_rescan_step(&mut self, checkpoint: &str) -> Result<()> {
        let start = Instant::now();
        let create_pass = || Pass::new(self.state.keys.get_current(), SignatureCheck::All);
        self.rescan.get_or_insert_with(create_pass).run_step(&self.state, checkpoint)?;
        let mut delay = start.elapsed() * RESCAN_DELAY_FACTOR;
        if let Some(mut rescan) = self.rescan.take_if(|rescan| rescan.is_finished()) {
            delay = delay.max(MIN_RESCAN_INTERVAL);
            // The follower's findings are outdated if rows were modified, repaired or pruned.
            if count_findings(&rescan.build_report())
                != count_findings(&self.follower.build_report())
            {
                rescan.signature_check = SignatureCheck::LastOfEachChain;
                self.follower = rescan;
                self.publish_report();
            }
        }
        self.next_rescan_step = Instant::now() + delay;
        Ok(())
    }

    /// Returns the largest checkpoint so far, so that restoring an old file cannot hide a rollback.
    fn load_checkpoint(&mut self) -> Result<Option<(u64, String)>> {
        if self.checkpoint_file.exists() {
            let (checkpoint, note) = Checkpoint::read_file(&self.checkpoint_file)?;
            if self.checkpoint.as_ref().is_none_or(|(size, _)| checkpoint.tree.size > *size) {
                Checkpoint::open(&note, &self.state.keys.get_current()).map_err(|cause| {
                    Error::in_file(&self.checkpoint_file, format!("the checkpoint {cause}"))
                })?;
                self.checkpoint = Some((checkpoint.tree.size, note));
            }
        }
        Ok(self.checkpoint.clone())
    }

    /// Publishes the follower's report. An intact report counts only once it reaches a checkpoint.
    fn publish_report(&mut self) {
        let report = self.follower.build_report();
        let (verdict, time) = match (report.get_verdict(), report.covered_until) {
            (Verdict::Intact, Some(time)) if self.follower.is_finished() => (Verdict::Intact, time),
            (Verdict::Intact, _) => return,
            (verdict, _) => (verdict, Timestamp::now()),
        };
        match verdict {
            _ if verdict == self.verdict => {}
            Verdict::Tampered => {
                log::error!("the trail failed verification: {}", report.to_string().trim_end())
            }
            Verdict::Incomplete => {
                log::warn!("records are missing from the trail; run `weir verify`")
            }
            Verdict::Intact | Verdict::Unchecked => {}
        }
        self.verdict = verdict;
        self.state.verification.publish(report.to_verification(Source::Collector, time));
    }
}

fn count_findings(report: &Report) -> [u64; 4] {
    [report.errors.count, report.forks.count, report.gaps.count, report.dropped_records]
}
