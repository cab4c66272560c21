//! The `sinks` table, and the lookups that sinks make in the trail.

use jiff::Timestamp;
use weir_audit::proto::CallId;

use super::{Transaction, Value, cursors};
use crate::{Result, time};

/// A replica's request for the exclusive right to send to a sink.
pub(crate) struct Lease<'a> {
    pub holder: &'a [u8],
    pub start: Timestamp,
    pub expiry: Timestamp,
    pub max_expiry: Timestamp,
}

/// The part of the trail that a sink has delivered or filtered out.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct SinkCursor {
    pub position: u64,
    pub manifest_number: u64,
}

impl SinkCursor {
    pub fn advance_to(&mut self, other: Self) {
        self.position = self.position.max(other.position);
        self.manifest_number = self.manifest_number.max(other.manifest_number);
    }
}

pub(crate) struct SinkRow {
    pub name: String,
    pub lease_expiry: Timestamp,
    pub rejected_count: u64,
    pub error: Option<String>,
}

/// Adds the sink `name` with an expired lease. Returns false if it already exists.
pub(crate) fn register_sink(transaction: &mut Transaction, name: &str) -> Result<bool> {
    let statement = "INSERT INTO sinks VALUES (?1, ?2, 0, 0, NULL)
        ON CONFLICT DO NOTHING RETURNING name";
    let parameters = [name.into(), Value::Bytes(&[])];
    Ok(transaction.query_optional(statement, &parameters, |_| Ok(()))?.is_some())
}

/// Makes the sink `name` inactive until a collector acquires its lease again. Its cursor is kept.
pub(crate) fn deactivate_sink(transaction: &mut Transaction, name: &str) -> Result<()> {
    transaction.execute("UPDATE sinks SET turn_ends = 0 WHERE name = ?1", &[name.into()])
}

fn format_cursor_names(sink: &str) -> [String; 2] {
    [format!("sink/{sink}"), format!("sink/{sink}/manifests")]
}

pub(crate) fn get_cursor(transaction: &mut Transaction, name: &str) -> Result<SinkCursor> {
    let [records, manifests] = format_cursor_names(name);
    Ok(SinkCursor {
        position: cursors::get_cursor(transaction, &records)?,
        manifest_number: cursors::get_cursor(transaction, &manifests)?,
    })
}

pub(crate) fn advance_cursor(
    transaction: &mut Transaction,
    name: &str,
    cursor: SinkCursor,
) -> Result<()> {
    let [records, manifests] = format_cursor_names(name);
    cursors::advance_cursor(transaction, &records, cursor.position)?;
    cursors::advance_cursor(transaction, &manifests, cursor.manifest_number)
}

pub(crate) fn add_rejected(transaction: &mut Transaction, name: &str, count: u64) -> Result<()> {
    let statement = "UPDATE sinks SET rejected = rejected + ?2 WHERE name = ?1";
    transaction.execute(statement, &[name.into(), count.into()])
}

/// Acquires or renews `lease` and stores `error`. Returns false if another replica has the lease.
/// A lease that expires after `lease.max_expiry` was written before a clock step, and is invalid.
pub(crate) fn acquire_lease(
    transaction: &mut Transaction,
    name: &str,
    lease: &Lease<'_>,
    error: Option<&str>,
) -> Result<bool> {
    let statement = "UPDATE sinks SET sender = ?2, turn_ends = ?3, trouble = ?4
        WHERE name = ?1 AND (sender = ?2 OR turn_ends <= ?5 OR turn_ends > ?6) RETURNING name";
    let [start, expiry, max_expiry] =
        [lease.start, lease.expiry, lease.max_expiry].map(|time| time.as_microsecond().into());
    let parameters =
        [name.into(), Value::Bytes(lease.holder), expiry, error.into(), start, max_expiry];
    Ok(transaction.query_optional(statement, &parameters, |_| Ok(()))?.is_some())
}

/// Returns the sinks whose lease expires after `time`, ordered by name.
pub(crate) fn list_sinks_leased_after(
    transaction: &mut Transaction,
    time: Timestamp,
) -> Result<Vec<SinkRow>> {
    let query =
        "SELECT name, turn_ends, rejected, trouble FROM sinks WHERE turn_ends > ?1 ORDER BY name";
    transaction.query_all(query, &[time.as_microsecond().into()], |row| {
        Ok(SinkRow {
            name: row.take()?,
            lease_expiry: time::from_micros(row.take()?),
            rejected_count: row.take()?,
            error: row.take()?,
        })
    })
}

/// Returns the position of the last batch that starts at or before `position`, or else `position`.
pub(crate) fn find_batch_start(transaction: &mut Transaction, position: u64) -> Result<u64> {
    let query = "SELECT position FROM batches WHERE position <= ?1 ORDER BY position DESC LIMIT 1";
    let start = transaction.query_optional(query, &[position.into()], |row| row.take())?;
    Ok(start.unwrap_or(position))
}

/// Returns the time at which the first stored record at or after `position` was received.
pub(crate) fn find_receive_time(
    transaction: &mut Transaction,
    position: u64,
) -> Result<Option<Timestamp>> {
    let query = "SELECT received FROM batches WHERE position >= ?1 ORDER BY position LIMIT 1";
    let start = find_batch_start(transaction, position)?;
    transaction.query_optional(query, &[start.into()], |row| row.take().map(time::from_micros))
}

/// Returns the position of the start record of call `id` in `workload`.
pub(crate) fn find_request_position(
    transaction: &mut Transaction,
    id: CallId,
    workload: &str,
) -> Result<Option<u64>> {
    let query = "SELECT request_at FROM calls
        WHERE origin = ?1 AND serial = ?2 AND workload = ?3 AND request_at IS NOT NULL";
    let key = [id.origin.into(), id.serial.into(), workload.into()];
    transaction.query_optional(query, &key, |row| row.take())
}
