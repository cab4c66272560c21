//! The state that the components of a running collector share.

use prost::Message;
use weir_audit::{
    chain::{ChainId, Span},
    keys::SigningKey,
    proto::{Ack, Approval, Record, record::Event},
};

use crate::{
    Result,
    store::{
        LockKey, Store, Transaction, chains, inbox,
        ledger::{self, AdmittedBatch},
    },
    time,
    trust::ReloadingKeys,
    verification::VerificationStatus,
};

/// The store and the keys of a running collector.
///
/// `Collector::start` creates it, and ingest, maintenance, the sinks and the dashboard each hold
/// an `Arc` of it. The database connections close when the last of them is dropped.
pub struct CollectorState {
    pub store: Store,
    pub keys: ReloadingKeys,
    pub verification: VerificationStatus,
    pub(crate) signing_key: SigningKey,
    /// A random id, generated at startup, that is also the id of this collector's own chain.
    pub(crate) instance_id: ChainId,
}

impl CollectorState {
    /// Appends `approval` to the collector's own chain, in a transaction of `Store::write`. The
    /// chain's head is read from the store, so a transaction that fails leaves no gap.
    pub fn record_approval(&self, transaction: &mut Transaction, approval: Approval) -> Result<()> {
        // The call that requested the approval may still be in the inbox, and should precede it.
        inbox::sequence_page(transaction)?;
        let received = time::now();
        let event = Some(Event::Approval(approval));
        let record = Record { time_micros: received as u64, workload: None, event };
        let base = chains::get_chain(transaction, self.instance_id)?.head;
        let mut head = base;
        let batch = head.sign_batch(vec![record.encode_to_vec()], &self.signing_key);
        let span = Span { base, head };
        let admitted = AdmittedBatch { batch, span, records: vec![record], received };
        ledger::append_batches(transaction, [&admitted])
    }
}

/// The decisions that are made in the transaction that stores a batch, and returned in its `Ack`.
///
/// Ingest calls `list_lock_keys` when a batch arrives, and `decide` once for each group commit.
pub(crate) trait IngestHook: Send + Sync {
    /// Adds to `keys` the keys of the state that `decide` reads or writes for `batch`. A batch
    /// without keys never waits for another replica.
    fn list_lock_keys(&self, batch: &AdmittedBatch, keys: &mut Vec<LockKey>);

    /// Runs with the keys of all `batches` locked, and fills in `acks[index]` for `batches[index]`.
    /// It must be idempotent, because gateways retry. Each query adds a database round trip to the
    /// acknowledgement, so it should make at most two.
    fn decide(
        &self,
        state: &CollectorState,
        transaction: &mut Transaction,
        batches: &[&AdmittedBatch],
        acks: &mut [Ack],
    ) -> Result<()>;
}
