//! The single-row `trail` table and the `manifests` table.

use super::Transaction;
use crate::{
    Error, Result,
    proof::{Checkpoint, PruneStatement},
};

pub(crate) const MANIFESTS_PER_PAGE: u64 = 1000;

pub struct Trail {
    /// The position of the newest record.
    pub record_count: u64,
    /// The newest checkpoint, as a signed note.
    pub checkpoint: Option<String>,
    /// The newest prune statement, as a signed note.
    pub prune: Option<String>,
}

impl Trail {
    /// Returns the number of manifests according to the unverified checkpoint.
    pub(crate) fn get_manifest_count(&self) -> u64 {
        let checkpoint = self.checkpoint.as_deref().and_then(|note| Checkpoint::parse(note).ok());
        checkpoint.map_or(0, |checkpoint| checkpoint.tree.size)
    }

    /// Returns the prune statement without verifying its signature.
    pub(crate) fn parse_prune(&self) -> Option<PruneStatement> {
        PruneStatement::parse(self.prune.as_deref()?).ok()
    }
}

pub fn get_trail(transaction: &mut Transaction) -> Result<Trail> {
    let trail =
        transaction.query_optional("SELECT records, checkpoint, prune FROM trail", &[], |row| {
            Ok(Trail { record_count: row.take()?, checkpoint: row.take()?, prune: row.take()? })
        })?;
    trail.ok_or_else(|| Error::Corrupt("the table `trail` was emptied".into()))
}

/// Returns the number and text of up to `MANIFESTS_PER_PAGE` manifests numbered above `after`.
pub fn list_manifests_after(
    transaction: &mut Transaction,
    after: u64,
) -> Result<Vec<(u64, String)>> {
    list_manifests(transaction, after, MANIFESTS_PER_PAGE)
}

/// Returns the number and text of up to `limit` manifests numbered above `after`.
pub(crate) fn list_manifests(
    transaction: &mut Transaction,
    after: u64,
    limit: u64,
) -> Result<Vec<(u64, String)>> {
    transaction.query_all(
        "SELECT number, body FROM manifests WHERE number > ?1 ORDER BY number LIMIT ?2",
        &[after.into(), limit.into()],
        |row| Ok((row.take()?, row.take()?)),
    )
}

/// Stores manifest `number` and the signed `checkpoint` that covers it.
pub(crate) fn insert_manifest(
    transaction: &mut Transaction,
    number: u64,
    text: &str,
    checkpoint: &str,
) -> Result<()> {
    transaction.insert("manifests", &[[number.into(), text.into()]], "")?;
    transaction.execute("UPDATE trail SET checkpoint = ?1", &[checkpoint.into()])
}
