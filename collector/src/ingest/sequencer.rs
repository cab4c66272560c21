//! Moves acknowledged batches from PostgreSQL's inbox to the trail, and bounds the inbox's size.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::{CollectorState, error::ErrorLogDeduplicator, store::inbox};

/// The pause after the inbox was emptied, during which batches accumulate for the next page.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// How often an idle replica looks for batches that a terminated replica left in the inbox.
const MAX_INTERVAL: Duration = Duration::from_secs(1);
/// Above this size, new batches wait until the inbox has shrunk.
pub const MAX_BACKLOG_BYTES: u64 = 32 << 20;
const BACKLOG_TIMEOUT: Duration = Duration::from_secs(5);

/// This replica's estimate of the inbox's size in bytes: the size after its last page, plus what it
/// has committed since.
#[derive(Clone, Default)]
pub struct Backlog(watch::Sender<u64>);

impl Backlog {
    pub fn add_bytes(&self, byte_count: u64) {
        self.0.send_modify(|size| *size += byte_count);
    }

    /// Returns false if the size stays above `MAX_BACKLOG_BYTES` for `BACKLOG_TIMEOUT`.
    pub async fn wait_for_capacity(&self) -> bool {
        self.wait_until(BACKLOG_TIMEOUT, |&size| size <= MAX_BACKLOG_BYTES).await
    }

    async fn wait_until(&self, limit: Duration, predicate: impl FnMut(&u64) -> bool) -> bool {
        timeout(limit, self.0.subscribe().wait_for(predicate)).await.is_ok()
    }
}

/// Every replica runs one sequencer. The trail lock lets one of them work at a time.
pub async fn run_sequencer(state: Arc<CollectorState>, backlog: Backlog) {
    let mut error_log = ErrorLogDeduplicator::default();
    loop {
        let (state, size_before) = (state.clone(), *backlog.0.borrow());
        let page = tokio::task::spawn_blocking(move || state.store.write(inbox::sequence_page));
        let Ok(result) = page.await else { return };
        error_log.log_result("appending acknowledged records to the trail", &result);
        if let Ok(remaining) = result {
            backlog.0.send_modify(|size| *size = *size - size_before + remaining);
            if remaining > 0 {
                continue;
            }
        }
        sleep(MIN_INTERVAL).await;
        backlog.wait_until(MAX_INTERVAL, |&size| size > 0).await;
    }
}
