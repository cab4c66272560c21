//! The `approvals` table of approval requests, and the `permits` table, which stores the result
//! that each call got so that a retried batch gets the same one.

use prost::Message;
use weir_audit::{Name, proto};

use super::{Row, Transaction, Value};
use crate::{Error, Result, model::call_row::StringEnum};

const COLUMNS: &str = "id, state, asked, expires, call, approver, decided, used_by";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Pending,
    Approved,
    Denied,
    Used,
    /// Derived when a pending or approved request is read after `expires_at`; never stored.
    Expired,
}

impl StringEnum for State {
    const ALL: &[(Self, &str)] = &[
        (Self::Pending, "pending"),
        (Self::Approved, "approved"),
        (Self::Denied, "denied"),
        (Self::Used, "used"),
        (Self::Expired, "expired"),
    ];
}

pub struct Request {
    /// The id of the call that opened the request.
    pub id: String,
    pub state: State,
    pub requested_at: i64,
    pub expires_at: i64,
    pub call: proto::Request,
    pub approver: Option<String>,
    pub decided_at: Option<i64>,
    pub used_by: Option<String>,
}

impl Request {
    fn from_row(row: &mut Row<'_>, now: i64) -> Result<Self> {
        let (id, state, requested_at, expires_at) =
            (row.take()?, row.take()?, row.take()?, row.take()?);
        let call = proto::Request::decode(&row.take::<Vec<u8>>()?[..])
            .map_err(|_| Error::Corrupt(format!("the approval request {id} is unreadable")))?;
        let state = match state {
            State::Pending | State::Approved if expires_at <= now => State::Expired,
            other => other,
        };
        let (approver, decided_at, used_by) = (row.take()?, row.take()?, row.take()?);
        Ok(Self { id, state, requested_at, expires_at, call, approver, decided_at, used_by })
    }

    pub fn get_user(&self) -> &str {
        self.call.caller.as_ref().and_then(|caller| caller.user.as_ref()).map_or("", Name::as_str)
    }

    pub fn get_workspace(&self) -> Option<&Name> {
        self.call.caller.as_ref()?.workspace.as_ref()
    }

    pub fn get_rule(&self) -> Option<&Name> {
        self.call.judgement.as_ref()?.rule.as_ref()
    }
}

fn select_requests(
    transaction: &mut Transaction,
    rest: &str,
    parameters: &[Value<'_>],
    now: i64,
) -> Result<Vec<Request>> {
    let query = format!("SELECT {COLUMNS} FROM approvals {rest}");
    transaction.query_all(&query, parameters, |row| Request::from_row(row, now))
}

pub fn get_request(
    transaction: &mut Transaction,
    id: proto::CallId,
    now: i64,
) -> Result<Option<Request>> {
    Ok(select_requests(transaction, "WHERE id = ?1", &[id.to_string().as_str().into()], now)?.pop())
}

pub fn count_pending(transaction: &mut Transaction, now: i64) -> Result<u64> {
    let query = "SELECT count(*) FROM approvals WHERE state = 'pending' AND expires > ?1";
    Ok(transaction.query_optional(query, &[now.into()], |row| row.take())?.unwrap_or(0))
}

/// Lists up to `limit` pending requests, newest first.
pub fn list_pending(transaction: &mut Transaction, now: i64, limit: u64) -> Result<Vec<Request>> {
    let rest = "WHERE state = 'pending' AND expires > ?1 ORDER BY expires DESC LIMIT ?2";
    select_requests(transaction, rest, &[now.into(), limit.into()], now)
}

/// Lists up to `limit` decided requests, latest decision first.
pub fn list_decided(transaction: &mut Transaction, now: i64, limit: u64) -> Result<Vec<Request>> {
    select_requests(
        transaction,
        "WHERE decided IS NOT NULL ORDER BY decided DESC LIMIT ?1",
        &[limit.into()],
        now,
    )
}

/// Deletes rows that expired before `cutoff`. They identify callers, so retention applies to them.
pub fn delete_expired(transaction: &mut Transaction, cutoff: i64) -> Result<()> {
    transaction.execute("DELETE FROM approvals WHERE expires < ?1", &[cutoff.into()])?;
    transaction.execute("DELETE FROM permits WHERE expires < ?1", &[cutoff.into()])
}

/// The columns of an approval request that decide a call.
#[derive(Clone)]
pub(crate) struct RequestStatus {
    pub id: String,
    pub state: State,
    pub expires_at: i64,
    pub signature: Option<Vec<u8>>,
}

/// Lists, for each `(subject, call id, workload)` in `calls`, the subject's unexpired and unused
/// requests, and the request that the call met before. Each item has the index in `calls`, and is
/// marked true if it is of the second kind.
pub(crate) fn list_request_statuses(
    transaction: &mut Transaction,
    calls: &[([u8; 32], String, &str)],
    now: i64,
) -> Result<Vec<(usize, bool, RequestStatus)>> {
    let query = "SELECT ?1 AS call_index, CAST(0 AS BIGINT) AS was_met, id, state, expires, seal
        FROM approvals WHERE subject = ?2 AND expires > ?5 AND state <> 'used'
        UNION ALL SELECT ?1, 1, request, permits.state, coalesce(approvals.expires, 0), seal
        FROM permits LEFT JOIN approvals ON id = request WHERE permits.call = ?3 AND workload = ?4";
    let parameters: Vec<_> = (0u64..)
        .zip(calls)
        .map(|(index, (subject, id, workload))| {
            [
                index.into(),
                Value::Bytes(subject),
                id.as_str().into(),
                (*workload).into(),
                now.into(),
            ]
        })
        .collect();
    transaction.query_each(query, &parameters, |row| {
        let (index, was_met) = (row.take::<u64>()? as usize, row.take()?);
        Ok((
            index,
            was_met,
            RequestStatus {
                id: row.take()?,
                state: row.take()?,
                expires_at: row.take()?,
                signature: row.take()?,
            },
        ))
    })
}

pub(crate) fn insert_request(
    transaction: &mut Transaction,
    id: &str,
    subject: &[u8],
    call: &proto::Request,
    lifetime: std::ops::Range<i64>,
) -> Result<()> {
    transaction.execute(
        "INSERT INTO approvals (id, subject, state, asked, expires, call)
         VALUES (?1, ?2, 'pending', ?3, ?4, ?5) ON CONFLICT DO NOTHING",
        &[
            id.into(),
            Value::Bytes(subject),
            lifetime.start.into(),
            lifetime.end.into(),
            Value::Bytes(&call.encode_to_vec()),
        ],
    )
}

/// Stores an approver's decision. `signature` is present for an approval.
pub(crate) fn save_decision(
    transaction: &mut Transaction,
    request: &Request,
    signature: Option<&[u8]>,
) -> Result<()> {
    transaction.execute(
        "UPDATE approvals SET state = ?2, approver = ?3, decided = ?4, expires = ?5, seal = ?6
         WHERE id = ?1",
        &[
            request.id.as_str().into(),
            request.state.as_str().into(),
            request.approver.as_deref().into(),
            request.decided_at.into(),
            request.expires_at.into(),
            signature.map(Value::Bytes).into(),
        ],
    )
}

pub(crate) fn consume_approval(
    transaction: &mut Transaction,
    id: &str,
    call_id: &str,
) -> Result<()> {
    let statement = "UPDATE approvals SET state = 'used', used_by = ?2 WHERE id = ?1";
    transaction.execute(statement, &[id.into(), call_id.into()])
}

/// Restores the approval that call `call_id` of `workload` consumed, if there is one.
pub(crate) fn restore_approval(
    transaction: &mut Transaction,
    call_id: &str,
    workload: &str,
) -> Result<()> {
    transaction.execute(
        "UPDATE approvals SET state = 'approved', used_by = NULL WHERE used_by = ?1
         AND id = (SELECT request FROM permits WHERE call = ?1 AND workload = ?2)",
        &[call_id.into(), workload.into()],
    )
}

pub(crate) fn insert_permit(
    transaction: &mut Transaction,
    call_id: &str,
    workload: &str,
    request: &RequestStatus,
    expires_at: i64,
) -> Result<()> {
    let row = [
        call_id.into(),
        workload.into(),
        request.state.as_str().into(),
        request.id.as_str().into(),
        expires_at.into(),
    ];
    transaction.insert("permits", &[row], "")
}
