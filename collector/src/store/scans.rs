//! Reads the derived tables without interpreting them, for verification.

use weir_audit::proto::CallId;

use super::{
    Transaction,
    call_columns::StoredCallRow,
    totals::{self, Change},
};
use crate::Result;

/// Returns the next page of the rows whose position is above `position`.
pub(crate) fn list_calls_after(
    transaction: &mut Transaction,
    position: u64,
) -> Result<Vec<StoredCallRow>> {
    let query = "SELECT * FROM calls WHERE position > ?1 ORDER BY position LIMIT 1000";
    transaction.query_all(query, &[position.into()], StoredCallRow::read)
}

/// Returns the rows of call `id`, and the row whose response is the record at `position`.
pub(crate) fn list_calls_of_record(
    transaction: &mut Transaction,
    id: CallId,
    position: u64,
) -> Result<Vec<StoredCallRow>> {
    let query = "SELECT * FROM calls WHERE origin = ?1 AND serial = ?2
        UNION ALL SELECT * FROM calls WHERE answer_at = ?3";
    transaction.query_all(
        query,
        &[id.origin.into(), id.serial.into(), position.into()],
        StoredCallRow::read,
    )
}

/// Calls `visit` with the grain and the contents of each row of `totals`.
pub(crate) fn for_each_total(
    transaction: &mut Transaction,
    mut visit: impl FnMut(i64, Change) -> Result<()>,
) -> Result<()> {
    transaction.for_each("SELECT * FROM totals", &[], |row| {
        let (dimension, grain, bucket, name) = (row.take()?, row.take()?, row.take()?, row.take()?);
        visit(grain, Change { dimension, bucket, name, amounts: totals::read_amounts(row)?.into() })
    })
}

/// Calls `visit` for each change in `pending_totals`.
pub(crate) fn for_each_pending_change(
    transaction: &mut Transaction,
    mut visit: impl FnMut(Change),
) -> Result<()> {
    transaction.for_each("SELECT changes FROM pending_totals", &[], |row| {
        totals::read_pending_changes(row).map(|changes| changes.into_iter().for_each(&mut visit))
    })
}
