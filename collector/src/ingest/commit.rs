//! Commits queued batches in groups.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use weir_audit::proto::{Ack, Receipt};

use super::sequencer::Backlog;
use crate::{
    CollectorState, Result,
    error::ErrorLogDeduplicator,
    state::IngestHook,
    store::{LockKey, Transaction, inbox, ledger::AdmittedBatch},
};

/// Bounds how long one commit delays the next.
const MAX_GROUP_RECORDS: usize = 10_000;
/// After this time a commit is presumed to be blocked, and the next one starts beside it.
const STALL_TIMEOUT: Duration = Duration::from_millis(250);
/// Bounds the database connections that one queue uses.
const MAX_CONCURRENT_COMMITS: usize = 8;

pub struct QueuedBatch {
    pub admitted: AdmittedBatch,
    pub lock_keys: Vec<LockKey>,
    /// Dropped without a value if the commit fails.
    pub ack_sender: oneshot::Sender<Ack>,
    pub _capacity_permit: OwnedSemaphorePermit,
}

/// Stores batches and produces their acknowledgements. All queues of an `Ingest` share one.
///
/// After a crash before a commit, nothing was acknowledged and the gateways retry. After a crash
/// between a commit and its acknowledgements they also retry, and the ledger skips the duplicates.
pub struct Committer {
    pub state: Arc<CollectorState>,
    pub hook: Box<dyn IngestHook>,
    pub backlog: Backlog,
    pub error_log: Mutex<ErrorLogDeduplicator>,
}

impl Committer {
    /// Commits the batches that arrived during the previous commit as one group, without waiting
    /// for more.
    pub async fn serve_queue(self: Arc<Self>, mut queue: mpsc::Receiver<QueuedBatch>) {
        let commit_slots = Arc::new(Semaphore::new(MAX_CONCURRENT_COMMITS));
        while let Ok(slot) = commit_slots.clone().acquire_owned().await
            && let Some(first) = queue.recv().await
        {
            let mut record_count = first.admitted.records.len();
            let mut group = vec![first];
            while record_count < MAX_GROUP_RECORDS
                && let Ok(next) = queue.try_recv()
            {
                record_count += next.admitted.records.len();
                group.push(next);
            }
            let committer = self.clone();
            let commit = tokio::task::spawn_blocking(move || {
                committer.commit_group(group);
                drop(slot);
            });
            _ = tokio::time::timeout(STALL_TIMEOUT, commit).await;
        }
    }

    fn commit_group(&self, group: Vec<QueuedBatch>) {
        let result = self.state.store.ingest(|transaction| self.store_group(transaction, &group));
        let mut error_log = self.error_log.lock().unwrap_or_else(PoisonError::into_inner);
        error_log.log_result("storing records", &result);
        drop(error_log);
        let Ok((acks, inbox_bytes)) = result else { return };
        self.backlog.add_bytes(inbox_bytes);
        for (queued, ack) in group.into_iter().zip(acks) {
            _ = queued.ack_sender.send(ack);
        }
    }

    /// Returns the acknowledgements, and the number of bytes added to the inbox.
    fn store_group(
        &self,
        transaction: &mut Transaction,
        group: &[QueuedBatch],
    ) -> Result<(Vec<Ack>, u64)> {
        let batches: Vec<_> = group.iter().map(|queued| &queued.admitted).collect();
        let mut acks = vec![Ack { receipt: Receipt::Stored.into(), ..Ack::default() }; group.len()];
        transaction.lock_keys(group.iter().flat_map(|queued| &queued.lock_keys).copied())?;
        self.hook.decide(&self.state, transaction, &batches, &mut acks)?;
        Ok((acks, inbox::store_batches(transaction, &batches)?))
    }
}
