//! Periodic background tasks: totals, checkpoints and retention.

mod checkpointer;
mod clock;
mod retention;

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    time::{Duration, Instant},
};

pub use checkpointer::Checkpointer;

use crate::{
    CollectorState, Result,
    error::ErrorLogDeduplicator,
    store::{policy_state, totals},
    time,
};
use retention::Retention;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct Maintenance {
    pub checkpointer: Checkpointer,
    pub checkpoint_interval: Duration,
    pub retention_period: Option<Duration>,
}

impl Maintenance {
    /// Runs until `stop` is closed, and then signs a last checkpoint.
    pub fn run(mut self, state: &CollectorState, stop: Receiver<()>) -> Result<()> {
        let [mut checkpoint_log, mut totals_log, mut policy_log, mut pruning_log] =
            <[ErrorLogDeduplicator; 4]>::default();
        let mut retention = self.retention_period.map(Retention::new);
        loop {
            let renewed = self.checkpointer.renew_checkpoint(state, self.checkpoint_interval);
            checkpoint_log.log_result("signing a checkpoint", &renewed);
            totals_log.log_result(
                "updating the totals",
                &state.store.write(totals::apply_pending_changes),
            );
            let swept = policy_state::sweep_expired_rows(&state.store, time::now());
            policy_log.log_result("deleting expired policy state", &swept);
            let mut delay = INTERVAL.min(self.checkpoint_interval);
            match (&mut retention, renewed) {
                (Some(retention), Ok(())) => {
                    let clock = self.checkpointer.take_clock_jumps();
                    let pruned = retention.prune_until(state, clock, Instant::now() + INTERVAL);
                    pruning_log.log_result("pruning", &pruned);
                    if let Ok(true) = pruned {
                        delay = Duration::ZERO;
                    }
                }
                // A history that fails verification is evidence, so it is not pruned.
                (Some(retention), Err(_)) => retention.reset_sink_timers(),
                (None, _) => drop(self.checkpointer.take_clock_jumps()),
            }
            if stop.recv_timeout(delay) != Err(RecvTimeoutError::Timeout) {
                self.checkpointer.renew_checkpoint(state, Duration::ZERO)?;
                return state.store.write(totals::apply_pending_changes);
            }
        }
    }
}
