//! Derives the `calls` table from the records. Each call has one row, regardless of the order in
//! which its request, outcome and response records arrive.

use std::collections::{BTreeSet, HashMap};

use weir_audit::proto::{CallId, Record, Shape};

use super::{Transaction, Value, batches::RecordFetcher, call_columns, totals::Changes};
use crate::{
    Result,
    model::call_row::{CallPart, CallRow, PendingJoin},
};

/// The largest serial gap within one range query. Reading extra rows costs less than a query.
const MAX_SERIAL_STEP: u64 = 8;
const SELECT_ID_RANGE: &str = "SELECT * FROM calls WHERE origin = ?1 AND serial BETWEEN ?2 AND ?3";
/// A client may reuse a JSON-RPC id, so the newest matching row is selected.
const SELECT_COUNTERPART: &str = "SELECT * FROM calls
    WHERE link = ?1 AND waiting = ?2 AND workload = ?3 ORDER BY position DESC LIMIT 1";

pub(super) fn index_records<'a>(
    transaction: &mut Transaction,
    records: impl IntoIterator<Item = (u64, &'a Record)>,
) -> Result<()> {
    let mut parts: Vec<_> = records
        .into_iter()
        .filter_map(|(position, record)| CallPart::from_record(position, record))
        .collect();
    parts.sort_by_key(CallPart::key);
    let mut changes = Changes::default();
    let mut rows = Vec::with_capacity(parts.len());
    let mut duplicates = Vec::new();
    let id_ranges: Vec<_> = parts
        .chunk_by(|left, right| is_in_same_id_range(left.id, right.id))
        .map(|run| encode_id_range(run[0].id, run[run.len() - 1].id))
        .collect();
    let mut stored = transaction.query_each(SELECT_ID_RANGE, &id_ranges, CallRow::read)?;
    stored.sort_unstable_by(|left, right| right.key().cmp(&left.key()));
    for mut parts in parts.chunk_by(|left, right| left.key() == right.key()) {
        while stored.pop_if(|row| row.key() < parts[0].key()).is_some() {}
        let mut row = match stored.pop_if(|row| row.key() == parts[0].key()) {
            Some(row) if row.request_at.is_some() => {
                changes.add_call(&row, -1);
                row
            }
            Some(row) => delete_call(transaction, &row).map(|()| row)?,
            None => {
                let row = CallRow::new(&parts[0]);
                parts = &parts[1..];
                row
            }
        };
        let old_keys = row.get_outcome_keys();
        duplicates.extend(
            parts.iter().filter(|part| !row.merge_part(part)).map(|part| [part.position.into()]),
        );
        changes.add_call(&row, 1);
        rows.push((row.get_outcome_keys() != old_keys, row));
    }
    rows.sort_unstable_by_key(|(_, row)| row.position);
    for has_new_keys in [false, true] {
        let group = rows.iter().filter(|(flag, _)| *flag == has_new_keys).map(|(_, row)| row);
        for chunk in group.collect::<Vec<_>>().chunks(256) {
            call_columns::upsert_calls(transaction, chunk, has_new_keys)?;
        }
    }
    let rows: Vec<_> = rows.iter().map(|(_, row)| row).collect();
    transaction.insert("repeats", &duplicates, "ON CONFLICT DO NOTHING")?;
    join_responses(transaction, &rows, &mut changes)?;
    changes.save(transaction)
}

/// Serials are stored as signed integers, so both ends of a range must have the same sign bit.
fn is_in_same_id_range(left: CallId, right: CallId) -> bool {
    left.origin == right.origin
        && right.serial - left.serial <= MAX_SERIAL_STEP
        && left.serial >> 63 == right.serial >> 63
}

fn encode_id_range(first: CallId, last: CallId) -> [Value<'static>; 3] {
    [first.origin.into(), first.serial.into(), last.serial.into()]
}

fn delete_call(transaction: &mut Transaction, row: &CallRow) -> Result<()> {
    transaction.execute("DELETE FROM calls WHERE position = ?1", &[row.position.into()])
}

fn join_responses(
    transaction: &mut Transaction,
    written: &[&CallRow],
    changes: &mut Changes,
) -> Result<()> {
    let keys: Vec<_> = written.iter().filter_map(|row| encode_counterpart_key(row)).collect();
    let candidates = transaction.query_each(SELECT_COUNTERPART, &keys, CallRow::read)?;
    let candidates: HashMap<_, _> = candidates
        .iter()
        .filter_map(|row| Some((encode_join_key(row, row.get_pending_join()?), row)))
        .collect();
    let mut joined = BTreeSet::new();
    for &row in written {
        if joined.contains(&row.position) {
            continue;
        }
        let other = match encode_counterpart_key(row).and_then(|key| candidates.get(&key)) {
            Some(other) if joined.contains(&other.position) => find_counterpart(transaction, row)?,
            other => other.copied().cloned(),
        };
        let Some(other) = other else { continue };
        for row in [row, &other] {
            joined.insert(row.position);
            changes.add_call(row, -1);
            delete_call(transaction, row)?;
        }
        let (mut call, response) =
            if row.shape == Shape::Answer { (other, row) } else { (row.clone(), &other) };
        call.merge_response(response);
        changes.add_call(&call, 1);
        transaction.insert("calls", &[call.to_values()], "")?;
    }
    Ok(())
}

/// Returns the stored request or response row that `row` must be joined with.
pub(crate) fn find_counterpart(
    transaction: &mut Transaction,
    row: &CallRow,
) -> Result<Option<CallRow>> {
    let Some(key) = encode_counterpart_key(row) else { return Ok(None) };
    transaction.query_optional(SELECT_COUNTERPART, &key, CallRow::read)
}

/// Returns the parameters of `SELECT_COUNTERPART`, unless `row` needs no join.
fn encode_counterpart_key(row: &CallRow) -> Option<[Value<'_>; 3]> {
    let expected = match row.get_pending_join()? {
        PendingJoin::NeedsResponse => PendingJoin::NeedsRequest,
        PendingJoin::NeedsRequest => PendingJoin::NeedsResponse,
    };
    Some(encode_join_key(row, expected))
}

fn encode_join_key(row: &CallRow, pending_join: PendingJoin) -> [Value<'_>; 3] {
    [row.link.into(), (pending_join as i64).into(), row.workload.as_str().into()]
}

/// Rebuilds `calls` and the totals without the records up to and including `position`.
pub(crate) fn delete_calls_through(transaction: &mut Transaction, position: u64) -> Result<()> {
    let mut changes = Changes::default();
    let mut retained_positions = BTreeSet::new();
    transaction.for_each(
        "DELETE FROM calls WHERE position <= ?1 RETURNING *",
        &[position.into()],
        |row| {
            let row = CallRow::read(row)?;
            changes.add_call(&row, -1);
            retained_positions.extend(row.iter_positions().filter(|&at| at > position));
            Ok(())
        },
    )?;
    changes.save(transaction)?;
    // A duplicate record whose original was deleted is indexed instead of it.
    let duplicates: Vec<u64> =
        transaction.query_all("DELETE FROM repeats RETURNING position", &[], |row| row.take())?;
    retained_positions.extend(duplicates.into_iter().filter(|&at| at > position));
    let mut fetcher = RecordFetcher::default();
    let records =
        retained_positions.iter().map(|&at| Ok((at, fetcher.fetch_record(transaction, at)?.1)));
    let records = records.collect::<Result<Vec<_>>>()?;
    index_records(transaction, records.iter().map(|(at, record)| (*at, record)))
}
