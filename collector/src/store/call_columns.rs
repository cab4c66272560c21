//! Converts between `CallRow` and a row of the `calls` table.

use weir_audit::proto::{CallId, Shape};

use super::{FromValue, Row, Transaction, Value};
use crate::{
    Result,
    model::call_row::{CallDetails, CallRow, Cause, StringEnum},
};

pub const COLUMNS: [&str; 37] = [
    "position",
    "time",
    "fingerprint",
    "resource",
    "api_key",
    "tool",
    "caller",
    "workspace",
    "server",
    "method",
    "workload",
    "origin",
    "serial",
    "shape",
    "link",
    "request_at",
    "outcome_at",
    "answer_at",
    "session",
    "task",
    "decision",
    "status",
    "unanswered",
    "findings",
    "duration",
    "bytes_saved",
    "bytes_unruled",
    "waiting",
    "rules",
    "finding_names",
    "cause",
    "observed",
    "has_intent",
    "result",
    "result_bytes",
    "whitespace_bytes",
    "summarized",
];

/// Inserts `rows`, or adds their outcomes to the stored rows. SQLite rewrites an index entry for
/// each assigned column, so those of `CallRow::get_outcome_keys` are assigned only if `has_new_keys`.
pub(super) fn upsert_calls(
    transaction: &mut Transaction,
    rows: &[&CallRow],
    has_new_keys: bool,
) -> Result<()> {
    const UPDATE_OUTCOME: &str = "ON CONFLICT (position) DO UPDATE SET
        outcome_at = excluded.outcome_at, status = excluded.status, duration = excluded.duration,
        bytes_saved = excluded.bytes_saved, bytes_unruled = excluded.bytes_unruled,
        unanswered = excluded.unanswered, waiting = excluded.waiting, findings = excluded.findings,
        cause = excluded.cause, observed = excluded.observed, has_intent = excluded.has_intent,
        result = excluded.result, result_bytes = excluded.result_bytes,
        whitespace_bytes = excluded.whitespace_bytes, \
    summarized = excluded.summarized";
    const UPDATE_KEYS: &str = ", session = excluded.session, task = excluded.task,
        decision = excluded.decision, rules = excluded.rules, finding_names = excluded.finding_names";
    let values: Vec<_> = rows.iter().map(|row| row.to_values()).collect();
    transaction.insert(
        "calls",
        &values,
        &[UPDATE_OUTCOME, if has_new_keys { UPDATE_KEYS } else { "" }].concat(),
    )
}

/// A stored row, with the facts that only verification needs.
pub struct StoredCallRow {
    pub row: CallRow,
    /// The column `waiting`, which must equal `row.get_pending_join()`.
    pub waiting: Option<i64>,
    /// False if the table lacks the columns of `CallDetails`.
    pub has_details: bool,
}

/// Returns true if the store has been migrated to have the columns of `CallDetails`.
pub(super) fn has_detail_columns(transaction: &mut Transaction) -> Result<bool> {
    // The outer join returns a row with the table's columns even if the table is empty.
    let query = "SELECT calls.* FROM (SELECT 1) AS one LEFT JOIN calls ON position = 0";
    let width = transaction.query_optional(query, &[], |row| Ok(row.count_remaining()))?;
    Ok(width == Some(COLUMNS.len()))
}

impl CallRow {
    /// Returns a value that changes whenever merging a record changes an indexed column.
    pub(super) fn get_outcome_keys(&self) -> impl PartialEq + use<> {
        // A list only grows, so its length identifies it.
        let lengths = [&self.details.rules, &self.details.finding_names]
            .map(|list| list.as_ref().map(String::len));
        (self.session, self.task, self.decision, lengths)
    }

    /// Returns the values in the order of [`COLUMNS`].
    pub fn to_values(&self) -> [Value<'_>; COLUMNS.len()] {
        [
            self.position.into(),
            self.time.into(),
            self.fingerprint.into(),
            self.resource.into(),
            self.api_key.into(),
            self.tool.as_deref().into(),
            self.caller.as_deref().into(),
            self.workspace.as_deref().into(),
            self.server.as_deref().into(),
            self.method.as_deref().into(),
            self.workload.as_str().into(),
            self.id.origin.into(),
            self.id.serial.into(),
            i64::from(self.shape as i32).into(),
            self.link.into(),
            self.request_at.into(),
            self.outcome_at.into(),
            self.answer_at.into(),
            self.session.into(),
            self.task.into(),
            self.decision.as_str().into(),
            self.status.as_str().into(),
            self.unanswered.into(),
            self.findings.as_deref().into(),
            self.duration.into(),
            self.bytes_saved.into(),
            self.bytes_unruled.into(),
            self.get_pending_join().map(|waiting| waiting as i64).into(),
            self.details.rules.as_deref().into(),
            self.details.finding_names.as_deref().into(),
            self.details.cause.map(|cause| i64::from(cause.0)).into(),
            self.details.observed.into(),
            self.details.has_intent.into(),
            self.details.result.map(StringEnum::as_str).into(),
            self.details.result_bytes.into(),
            self.details.whitespace_bytes.into(),
            self.details.summarized.into(),
        ]
    }

    /// Reads a row of `SELECT * FROM calls`.
    pub fn read(row: &mut Row<'_>) -> Result<Self> {
        StoredCallRow::read(row).map(|stored| stored.row)
    }
}

impl StoredCallRow {
    pub fn read(row: &mut Row<'_>) -> Result<Self> {
        let mut call = CallRow {
            position: row.take()?,
            time: row.take()?,
            fingerprint: row.take()?,
            resource: row.take()?,
            api_key: row.take()?,
            tool: row.take()?,
            caller: row.take()?,
            workspace: row.take()?,
            server: row.take()?,
            method: row.take()?,
            workload: row.take()?,
            id: CallId { origin: row.take()?, serial: row.take()? },
            shape: row.take()?,
            link: row.take()?,
            request_at: row.take()?,
            outcome_at: row.take()?,
            answer_at: row.take()?,
            session: row.take()?,
            task: row.take()?,
            decision: row.take()?,
            status: row.take()?,
            unanswered: row.take()?,
            findings: row.take()?,
            duration: row.take()?,
            bytes_saved: row.take()?,
            bytes_unruled: row.take()?,
            details: CallDetails::default(),
        };
        let (waiting, has_details) = (row.take()?, row.count_remaining() > 0);
        if has_details {
            call.details = CallDetails {
                rules: row.take()?,
                finding_names: row.take()?,
                cause: row.take()?,
                observed: row.take()?,
                has_intent: row.take()?,
                result: row.take()?,
                result_bytes: row.take()?,
                whitespace_bytes: row.take()?,
                summarized: row.take()?,
            };
        }
        Ok(Self { row: call, waiting, has_details })
    }
}

impl<T: StringEnum> FromValue for T {
    fn from_value(value: Value<'_>) -> Option<Self> {
        if let Value::Text(text) = value { Self::from_name(text) } else { None }
    }
}

impl FromValue for Shape {
    fn from_value(value: Value<'_>) -> Option<Self> {
        i32::try_from(i64::from_value(value)?).ok()?.try_into().ok()
    }
}

impl FromValue for Cause {
    fn from_value(value: Value<'_>) -> Option<Self> {
        i64::from_value(value)?.try_into().ok().map(Self)
    }
}
