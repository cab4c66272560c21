//! The deletions that retention makes.

use super::{Transaction, calls};
use crate::{Result, proof::PruneStatement};

/// The number of records that one transaction deletes, rounded up to a whole batch. Ingest may
/// wait for that transaction.
const RECORDS_PER_DELETION: u64 = 1000;
/// The number of fully pruned chains whose head is kept, so that an idle gateway's next batch is
/// not mistaken for one that follows a gap.
const MAX_PRUNED_CHAINS: u64 = 10_000;

/// Stores the signed `note` of `statement` and deletes its manifests. Its records remain until
/// [`delete_pruned_records`] has deleted them.
pub(crate) fn save_statement(
    transaction: &mut Transaction,
    statement: &PruneStatement,
    note: &str,
) -> Result<()> {
    let (position, manifest) = (statement.records.into(), statement.tree.get_size().into());
    let delete_oldest_chains = "DELETE FROM chains WHERE latest_at <=
        (SELECT latest_at FROM chains WHERE latest_at <= ?1 ORDER BY latest_at DESC LIMIT 1 OFFSET ?2)";
    transaction.execute(delete_oldest_chains, &[position, MAX_PRUNED_CHAINS.into()])?;
    transaction.execute("UPDATE chains SET status_at = NULL WHERE status_at <= ?1", &[position])?;
    transaction.execute("DELETE FROM manifests WHERE number <= ?1", &[manifest])?;
    transaction.execute("UPDATE trail SET prune = ?1", &[note.into()])
}

/// Returns the position of the oldest stored batch, if it is at most `pruned_position`.
pub(crate) fn find_oldest_pruned_batch(
    transaction: &mut Transaction,
    pruned_position: u64,
) -> Result<Option<u64>> {
    let query = "SELECT position FROM batches WHERE position <= ?1 ORDER BY position LIMIT 1";
    transaction.query_optional(query, &[pruned_position.into()], |row| row.take())
}

/// Deletes the next batches from `oldest_position` up to `pruned_position`, and their calls.
pub(crate) fn delete_pruned_records(
    transaction: &mut Transaction,
    oldest_position: u64,
    pruned_position: u64,
) -> Result<()> {
    let query = "SELECT position FROM batches WHERE position >= ?1 ORDER BY position LIMIT 1";
    let limit = oldest_position.wrapping_add(RECORDS_PER_DELETION);
    let next_batch: Option<u64> =
        transaction.query_optional(query, &[limit.into()], |row| row.take())?;
    let end = next_batch.map_or(pruned_position, |next| pruned_position.min(next.wrapping_sub(1)));
    calls::delete_calls_through(transaction, end)?;
    transaction.execute("DELETE FROM batches WHERE position <= ?1", &[end.into()])
}
