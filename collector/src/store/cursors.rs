//! The `cursors` table: the last position that each named consumer has processed.
//!
//! Positions are committed in order and without gaps, so a reader that continues with
//! [`super::batches::list_batches_after`] from its cursor skips no record.

use super::Transaction;
use crate::Result;

/// Returns the position of the last record that consumer `name` has processed, or 0.
pub fn get_cursor(transaction: &mut Transaction, name: &str) -> Result<u64> {
    let query = "SELECT position FROM cursors WHERE name = ?1";
    Ok(transaction.query_optional(query, &[name.into()], |row| row.take())?.unwrap_or(0))
}

/// Sets the cursor `name` to `position`, unless its current value is greater.
pub fn advance_cursor(transaction: &mut Transaction, name: &str, position: u64) -> Result<()> {
    let forward_only = "ON CONFLICT (name) DO UPDATE SET position = excluded.position
        WHERE cursors.position < excluded.position";
    transaction.insert("cursors", &[[name.into(), position.into()]], forward_only)
}
