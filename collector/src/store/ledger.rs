//! Appends batches to the trail, and assigns their positions.

use std::collections::HashSet;

use weir_audit::{
    chain::Span,
    keys::KeyId,
    proto::{Batch, Record},
};

use super::{Transaction, batches, calls, chains, trail};
use crate::{
    Result,
    proof::{Entry, Placement},
};

/// A batch whose signature, key and records have been validated.
pub struct AdmittedBatch {
    pub batch: Batch,
    pub span: Span,
    pub records: Vec<Record>,
    /// The time at which the batch was validated.
    pub received: i64,
}

/// Appends the batches of `group` in order, under the trail lock, with a fixed number of queries.
///
/// Duplicates are skipped. They are identified by their head, because a gateway may sign the same
/// records again with another key.
pub fn append_batches<'a>(
    transaction: &mut Transaction,
    group: impl IntoIterator<Item = &'a AdmittedBatch>,
) -> Result<()> {
    let group: Vec<_> = group.into_iter().collect();
    let spans = group.iter().map(|admitted| &admitted.span);
    let mut record_count = trail::get_trail(transaction)?.record_count;
    let mut chains = chains::get_chains(transaction, spans.clone().map(|span| span.head.chain))?;
    let overlapping = spans
        .filter(|span| Placement::classify_batch(&span.base, &chains[&span.head.chain].head).fork);
    let stored_heads = batches::list_stored_heads(transaction, overlapping.map(|span| &span.head))?;
    // A chain's head outlives its batch when retention prunes the whole chain.
    let mut known_heads: HashSet<_> =
        chains.values().map(|chain| chain.head.hash).chain(stored_heads).collect();
    let mut added: Vec<(Entry, &Batch)> = Vec::new();
    let mut records = Vec::new();
    for admitted in group {
        let Span { base, head } = admitted.span;
        let chain = chains.get_mut(&head.chain).expect("every chain of the group was loaded");
        let placement = Placement::classify_batch(&base, &chain.head);
        if !known_heads.insert(head.hash) && placement.fork {
            continue;
        }
        let entry = Entry {
            position: record_count + 1,
            received: admitted.received,
            first: admitted.batch.first,
            head,
            key: KeyId(admitted.batch.key_id),
            placement,
        };
        if let Some(irregularity) = entry.describe_fork_or_gap() {
            log::warn!("{irregularity}");
        }
        chain.apply_entry(&entry, &admitted.records);
        records.extend((entry.position..).zip(&admitted.records));
        record_count += admitted.records.len() as u64;
        added.push((entry, &admitted.batch));
    }
    if added.is_empty() {
        return Ok(());
    }
    batches::insert(transaction, &added)?;
    chains::save_chains(transaction, chains.values())?;
    calls::index_records(transaction, records)?;
    transaction.execute("UPDATE trail SET records = ?1", &[record_count.into()])
}
