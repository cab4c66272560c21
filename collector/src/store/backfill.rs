//! Fills the columns of `CallDetails` in a store that was created without them.

use super::{
    Transaction,
    batches::RecordFetcher,
    call_columns, related,
    totals::{self, Changes},
};
use crate::{Error, Result, model::call_row::CallRow};

/// Changes no other column, so `weir verify` still detects earlier tampering with them. A call with
/// a corrupt row or record is skipped for the same reason.
pub(super) fn backfill_call_details(transaction: &mut Transaction) -> Result<()> {
    const QUERY: &str = "SELECT * FROM calls WHERE position > ?1 ORDER BY position LIMIT 10000";
    let (mut fetcher, mut position) = (RecordFetcher::default(), 0);
    loop {
        let page =
            transaction.query_all(QUERY, &[position.into()], |row| Ok(CallRow::read(row).ok()))?;
        let Some(last) = page.iter().flatten().last() else { return Ok(()) };
        position = last.position;
        log::info!("migrating the store: indexing calls up to position {position}");
        let (mut rows, mut changes) = (Vec::new(), Changes::default());
        for mut row in page.into_iter().flatten() {
            let view = match related::load_call_records(transaction, &mut fetcher, &row) {
                Err(Error::Corrupt(_)) => continue,
                result => result?,
            };
            changes.add_call(&row, -1);
            row.details = view.row.details;
            changes.add_call(&row, 1);
            rows.push(row);
        }
        call_columns::upsert_calls(transaction, &rows.iter().collect::<Vec<_>>(), true)?;
        changes.save(transaction)?;
        totals::apply_pending_changes(transaction)?;
    }
}
