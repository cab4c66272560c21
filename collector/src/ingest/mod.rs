//! Receives batches from gateways, validates them, and acknowledges each after it is committed.

mod admission;
mod commit;
mod grpc;
mod rate;
mod sequencer;

use std::sync::Arc;

pub use grpc::submit_batch;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tonic::Status;
use weir_audit::proto::{Ack, Batch};

use self::{
    commit::{Committer, QueuedBatch},
    sequencer::MAX_BACKLOG_BYTES,
};
use crate::{CollectorState, state::IngestHook, time};

/// A chain has one batch in flight, so this is also the number of chains that can wait at once.
const MAX_QUEUED_BATCHES: usize = 4096;
/// The size limit of the batches that are queued while the store is slow.
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// The handler of the gRPC service.
///
/// `start` spawns the tasks that commit batches on the current Tokio runtime, and they end with it.
/// `submit` validates one batch, queues it, and waits for the commit of its group.
pub(crate) struct Ingest {
    committer: Arc<Committer>,
    rate_limiter: rate::RateLimiter,
    rejection_log: admission::RejectionLogLimiter,
    queue_capacity: Arc<Semaphore>,
    /// The queue of the batches that have no lock keys.
    lock_free_queue: mpsc::Sender<QueuedBatch>,
    /// The queue of the batches that may wait for a lock. On SQLite it is the same queue.
    locking_queue: mpsc::Sender<QueuedBatch>,
}

impl Ingest {
    pub fn start(state: Arc<CollectorState>, hook: Box<dyn IngestHook>) -> Self {
        let (backlog, error_log) = Default::default();
        let committer = Arc::new(Committer { state: state.clone(), hook, backlog, error_log });
        let spawn_queue = || {
            let (sender, receiver) = mpsc::channel(MAX_QUEUED_BATCHES);
            tokio::spawn(committer.clone().serve_queue(receiver));
            sender
        };
        let lock_free_queue = spawn_queue();
        let locking_queue = if state.store.has_concurrent_ingest() {
            tokio::spawn(sequencer::run_sequencer(state, committer.backlog.clone()));
            spawn_queue()
        } else {
            lock_free_queue.clone()
        };
        Self {
            committer,
            rate_limiter: rate::RateLimiter::default(),
            rejection_log: admission::RejectionLogLimiter::default(),
            queue_capacity: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            lock_free_queue,
            locking_queue,
        }
    }

    async fn submit(&self, batch: Batch) -> Result<Ack, Status> {
        let Committer { state, hook, backlog, .. } = &*self.committer;
        let byte_count = prost::Message::encoded_len(&batch) as u32;
        let keys = state.keys.get_current();
        let (admitted, key) = match admission::validate_batch(batch, &keys, time::now()) {
            Ok(validated) => validated,
            Err(error) => {
                self.rejection_log.log_rejection(&error);
                return Ok(Ack { receipt: error.to_receipt().into(), ..Ack::default() });
            }
        };
        if !self.rate_limiter.try_acquire(key, &admitted) {
            return Err(Status::resource_exhausted("the key exceeds its records_per_second"));
        }
        let queue_full = || {
            Status::resource_exhausted(format!(
                "ingest queue is full (limits: {MAX_QUEUED_BATCHES} batches, {MAX_QUEUED_BYTES} bytes)"
            ))
        };
        let capacity_permit = self.queue_capacity.clone().try_acquire_many_owned(byte_count);
        let _capacity_permit = capacity_permit.map_err(|_| queue_full())?;
        if !backlog.wait_for_capacity().await {
            let message = format!("the store's inbox is full (limit: {MAX_BACKLOG_BYTES} bytes)");
            return Err(Status::resource_exhausted(message));
        }
        let mut lock_keys = Vec::new();
        hook.list_lock_keys(&admitted, &mut lock_keys);
        let queue = if lock_keys.is_empty() { &self.lock_free_queue } else { &self.locking_queue };
        let (ack_sender, ack) = oneshot::channel();
        let queued = QueuedBatch { admitted, lock_keys, ack_sender, _capacity_permit };
        queue.try_send(queued).map_err(|_| queue_full())?;
        ack.await.map_err(|_| Status::unavailable("the database transaction failed"))
    }
}
