//! Finds a call's records, and the calls related to it through a task, a session or a response.

use std::collections::BTreeSet;

use weir_audit::proto::CallId;

use super::{Row, Transaction, batches::RecordFetcher};
use crate::{
    Result,
    model::{call_row::CallRow, view::CallView},
};

/// Returns the `tools/call` that created `task`.
pub fn find_task_creator(
    transaction: &mut Transaction,
    task: i64,
    workload: &str,
) -> Result<Option<CallRow>> {
    let query = "SELECT * FROM calls WHERE task = ?1 AND workload = ?2
        AND method = 'tools/call' ORDER BY position LIMIT 1";
    transaction.query_optional(query, &[task.into(), workload.into()], CallRow::read)
}

/// Returns the `tasks/result` call of `task`, or else the newest message with its status.
pub fn find_task_result(
    transaction: &mut Transaction,
    task: i64,
    workload: &str,
) -> Result<Option<CallRow>> {
    let query = "SELECT * FROM calls WHERE task = ?1 AND workload = ?2 AND outcome_at IS NOT NULL
        AND coalesce(method, '') <> 'tools/call'
        ORDER BY coalesce(method, '') = 'tasks/result' DESC, position DESC LIMIT 1";
    transaction.query_optional(query, &[task.into(), workload.into()], CallRow::read)
}

/// Returns the position of the `initialize` request that opened `session`.
pub fn find_session_start(
    transaction: &mut Transaction,
    session: i64,
    workload: &str,
) -> Result<Option<u64>> {
    let query = "SELECT request_at FROM calls
        WHERE method = 'initialize' AND session = ?1 AND workload = ?2
        ORDER BY position LIMIT 1";
    transaction.query_optional(query, &[session.into(), workload.into()], |row| row.take())
}

/// Returns the id of the call that the response record at `position` was joined with.
pub fn find_call_of_response(
    transaction: &mut Transaction,
    position: u64,
) -> Result<Option<CallId>> {
    let query = "SELECT origin, serial FROM calls WHERE answer_at = ?1";
    let read = |row: &mut Row<'_>| Ok(CallId { origin: row.take()?, serial: row.take()? });
    transaction.query_optional(query, &[position.into()], read)
}

/// Fetches the records that `row` refers to, and joins them.
pub fn load_call_records(
    transaction: &mut Transaction,
    fetcher: &mut RecordFetcher,
    row: &CallRow,
) -> Result<CallView> {
    let positions: BTreeSet<_> = [row.request_at, row.outcome_at].into_iter().flatten().collect();
    let mut fetch = |position| fetcher.fetch_record(transaction, position);
    let records = positions.into_iter().map(&mut fetch).collect::<Result<_>>()?;
    CallView::from_records(records, row.answer_at.map(fetch).transpose()?)
}
