//! Forwards the trail to SIEMs and webhooks with at-least-once delivery.
//!
//! Each sink has a thread that reads the store from its own cursor, so a stalled receiver blocks
//! neither ingest nor another sink.

mod config;
mod feed;
mod filter;
mod http;
mod manifests;
mod ocsf;
mod otlp;
mod progress;
mod receiver;
mod secret;
mod sender;
mod splunk;
mod webhook;

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

pub use config::Sinks;
pub use progress::{SinkStatus, list_statuses};

use crate::{CollectorState, Result, error::ErrorLogDeduplicator};
use progress::Progress;
use sender::Sender;

/// The interval between cursor saves. After a crash, events sent since the last save are resent.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// The time that shutdown waits for the sinks. Remaining events are sent after the next start.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Owns the sender threads and the cursor-saving thread. Dropping it flushes and stops them.
pub(crate) struct RunningSinks {
    /// Each sender stops when its channel is closed.
    stop_senders: Vec<mpsc::Sender<()>>,
    /// Closed when the last sender has terminated.
    senders_ended: mpsc::Receiver<()>,
    saver: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Sinks {
    /// Starts the threads. Every sink is registered in the store before this returns, so that
    /// retention keeps its unsent records.
    pub(crate) fn start(self, state: &Arc<CollectorState>) -> Result<RunningSinks> {
        let (is_sending, senders_ended) = mpsc::channel();
        let mut running = RunningSinks { stop_senders: Vec::new(), senders_ended, saver: None };
        if self.0.is_empty() {
            return Ok(running);
        }
        let all_progress: Vec<_> =
            self.0.iter().map(|sink| Arc::new(Progress::new(&sink.name))).collect();
        state.store.write(|transaction| {
            self.0
                .iter()
                .try_for_each(|sink| progress::register(transaction, &sink.name, sink.from))
        })?;
        progress::save(state, &all_progress, progress::LEASE_DURATION)?;
        for (sink, progress) in self.0.into_iter().zip(&all_progress) {
            let (stop, stopped) = mpsc::channel();
            let sender = Sender::new(sink, state.clone(), progress.clone());
            let is_sending = is_sending.clone();
            thread::Builder::new().name("sink".into()).spawn(move || {
                sender.run(&stopped);
                drop(is_sending);
            })?;
            running.stop_senders.push(stop);
        }
        let (stop, stopped) = mpsc::channel();
        let state = state.clone();
        let saver = thread::Builder::new()
            .spawn(move || run_cursor_saver(&state, &all_progress, &stopped))?;
        running.saver = Some((stop, saver));
        Ok(running)
    }
}

fn run_cursor_saver(
    state: &CollectorState,
    all_progress: &[Arc<Progress>],
    stop: &mpsc::Receiver<()>,
) {
    let mut error_log = ErrorLogDeduplicator::default();
    let mut save = |lease| {
        error_log
            .log_result("saving the sinks' cursors", &progress::save(state, all_progress, lease))
    };
    while stop.recv_timeout(SAVE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        save(progress::LEASE_DURATION);
    }
    save(Duration::ZERO);
}

impl Drop for RunningSinks {
    /// A sender that is blocked in a request is detached. Its lease is released, so it sends no
    /// further request.
    fn drop(&mut self) {
        self.stop_senders.clear();
        _ = self.senders_ended.recv_timeout(FLUSH_TIMEOUT);
        if let Some((stop, saver)) = self.saver.take() {
            drop(stop);
            _ = saver.join();
        }
    }
}
