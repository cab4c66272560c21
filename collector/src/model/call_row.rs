//! A call's query columns, as a function of its records. Ingest and `verify` both use it.

mod details;
mod enums;

use std::collections::BTreeSet;

use weir_audit::{
    Digest, Name,
    proto::{
        CallId, Decision, Ending, Judgement, Outcome, Record, Request, Shape, TrimStatus,
        record::Event,
    },
};

pub use self::{
    details::{CallDetails, Cause, ResultKind},
    enums::{Status, StringEnum},
};
use crate::time;

/// Keeps two names within the size of a PostgreSQL index entry.
const MAX_NAME_BYTES: usize = 600;
/// Caps each reported duration and byte count, so that sums cannot overflow.
const MAX_AMOUNT: u64 = 1 << 36;

/// The half of a request/response pair that a row is missing and another row can supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingJoin {
    NeedsResponse = 1,
    NeedsRequest = 2,
}

/// The request, the outcome or both of a call, as contained in one record.
#[derive(Clone, Copy)]
pub struct CallPart<'a> {
    pub position: u64,
    pub id: CallId,
    pub workload: &'a str,
    time: i64,
    pub request: Option<&'a Request>,
    pub outcome: Option<&'a Outcome>,
}

impl<'a> CallPart<'a> {
    pub fn from_record(position: u64, record: &'a Record) -> Option<Self> {
        let Some(Event::Call(call)) = &record.event else { return None };
        (call.request.is_some() || call.outcome.is_some()).then(|| Self {
            position,
            id: call.id.unwrap_or_default(),
            workload: record
                .workload
                .as_ref()
                .map_or("", |name| truncate_for_storage(name.as_str())),
            time: time::clamp_record_time(record.time_micros),
            request: call.request.as_ref(),
            outcome: call.outcome.as_ref(),
        })
    }

    /// Returns the join key. It includes `workload`, so a gateway cannot modify another's calls.
    pub fn key(&self) -> (u64, u64, &'a str) {
        (self.id.origin, self.id.serial, self.workload)
    }
}

/// Truncates `text` to `MAX_NAME_BYTES` and at the first NUL, which PostgreSQL rejects.
pub(crate) fn truncate_for_storage(text: &str) -> &str {
    let text = &text[..text.floor_char_boundary(MAX_NAME_BYTES)];
    text.split_once('\0').map_or(text, |(before, _)| before)
}

fn to_stored_name(name: &Option<Name>) -> Option<String> {
    name.as_ref().map(|name| truncate_for_storage(name.as_str()).to_owned())
}

pub(crate) fn get_digest_prefix(digest: &Option<Digest>) -> Option<i64> {
    digest.as_ref()?.as_bytes().first_chunk().copied().map(i64::from_be_bytes)
}

fn clamp_amount(amount: u64) -> i64 {
    amount.min(MAX_AMOUNT) as i64
}

/// Yields the items of a list column, in which they are sorted and delimited as in `,a,b,`.
pub(crate) fn iter_list(list: &Option<String>) -> impl Iterator<Item = &str> {
    list.iter().flat_map(|list| list.split(',')).filter(|item| !item.is_empty())
}

fn extend_list<'a>(list: &mut Option<String>, items: impl Iterator<Item = &'a str>) {
    let mut items: BTreeSet<&str> = items.filter(|item| !item.is_empty()).collect();
    if !items.is_empty() {
        items.extend(iter_list(list));
        *list = Some(items.iter().fold(",".to_owned(), |list, item| list + item + ","));
    }
}

/// The row of one call in the `calls` table.
///
/// `new` creates it from the call's first record, `merge_part` adds the other half in either order,
/// and `merge_response` adds a response from another stream. Ingest stores the result, and
/// verification and the views recompute it from the signed records.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallRow {
    /// The position of the call's first record.
    pub position: u64,
    pub time: i64,
    pub fingerprint: Option<i64>,
    pub resource: Option<i64>,
    pub api_key: Option<i64>,
    pub tool: Option<String>,
    /// The first available of the user, the API key's digest and the peer.
    pub caller: Option<String>,
    pub workspace: Option<String>,
    pub server: Option<String>,
    pub method: Option<String>,
    pub workload: String,
    pub id: CallId,
    pub shape: Shape,
    pub link: Option<i64>,
    pub request_at: Option<u64>,
    pub outcome_at: Option<u64>,
    pub answer_at: Option<u64>,
    pub session: Option<i64>,
    pub task: Option<i64>,
    /// The highest `Decision` of any judgement. `get_decision` returns the final one.
    pub decision: Decision,
    pub status: Status,
    /// True if the call's stream ended without a response, which may arrive on another stream.
    pub unanswered: bool,
    /// The sorted finding kinds, each delimited by commas.
    pub findings: Option<String>,
    pub duration: Option<i64>,
    /// The recorded savings, which `get_savings` splits into applied and observed ones.
    pub bytes_saved: i64,
    pub bytes_unruled: i64,
    pub details: CallDetails,
}

/// The bytes that trimming removed from a delivered result, or would remove in `observe` mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Savings {
    pub saved: i64,
    pub would_save: i64,
}

impl CallRow {
    pub fn new(part: &CallPart<'_>) -> Self {
        let CallPart { position, id, time, .. } = *part;
        let mut row =
            Self { position, id, time, workload: part.workload.to_owned(), ..Self::default() };
        row.merge_part(part);
        row
    }

    pub fn key(&self) -> (u64, u64, &str) {
        (self.id.origin, self.id.serial, &self.workload)
    }

    /// Yields the positions of the call's records, which may repeat.
    pub fn iter_positions(&self) -> impl Iterator<Item = u64> + use<> {
        [self.request_at, self.outcome_at, self.answer_at].into_iter().flatten()
    }

    /// Merges the request or outcome of `part` if the row has none. Returns false for a duplicate.
    pub fn merge_part(&mut self, part: &CallPart<'_>) -> bool {
        let request = part.request.filter(|_| self.request_at.is_none());
        let outcome = part.outcome.filter(|_| self.outcome_at.is_none());
        if let Some(request) = request {
            (self.request_at, self.time) = (Some(part.position), part.time);
            self.add_request(request);
        }
        if let Some(outcome) = outcome {
            self.outcome_at = Some(part.position);
            self.add_outcome(outcome);
        }
        request.is_some() || outcome.is_some()
    }

    fn add_request(&mut self, request: &Request) {
        if let Some(caller) = &request.caller {
            let key = || {
                caller.api_key.as_ref().map(|key| truncate_for_storage(&key.to_string()).to_owned())
            };
            self.caller =
                to_stored_name(&caller.user).or_else(key).or_else(|| to_stored_name(&caller.peer));
            self.workspace = to_stored_name(&caller.workspace);
            self.api_key = get_digest_prefix(&caller.api_key);
        }
        self.fingerprint = get_digest_prefix(&request.fingerprint);
        self.resource = get_digest_prefix(&request.resource);
        self.tool = to_stored_name(&request.target);
        self.server = to_stored_name(&request.server);
        self.method = to_stored_name(&request.method);
        self.shape = request.shape();
        self.link = get_digest_prefix(&request.link);
        self.session = self.session.or(get_digest_prefix(&request.session));
        self.task = self.task.or(get_digest_prefix(&request.task));
        self.add_judgement(request.judgement.as_ref());
        self.details.add_request(request.judgement.as_ref());
    }

    fn add_outcome(&mut self, outcome: &Outcome) {
        self.status = Status::from_outcome(outcome);
        self.unanswered =
            !matches!(outcome.ending(), Ending::Answered | Ending::Refused | Ending::Withheld);
        self.session = get_digest_prefix(&outcome.session).or(self.session);
        self.task = get_digest_prefix(&outcome.task).or(self.task);
        self.duration = Some(clamp_amount(outcome.duration_micros));
        match outcome.trim.as_ref().filter(|trim| trim.status() != TrimStatus::NoRule) {
            Some(trim) => self.bytes_saved = clamp_amount(trim.bytes_saved),
            None => self.bytes_unruled = clamp_amount(outcome.bytes_received),
        }
        self.add_judgement(outcome.judgement.as_ref());
        self.details.add_outcome(outcome);
    }

    fn add_judgement(&mut self, judgement: Option<&Judgement>) {
        let Some(judgement) = judgement else { return };
        self.decision = self.decision.max(judgement.decision());
        let kinds = judgement.findings.iter().filter_map(|finding| finding.kind.as_ref());
        extend_list(
            &mut self.findings,
            kinds.flat_map(|kind| truncate_for_storage(kind.as_str()).split(',')),
        );
    }

    pub fn iter_finding_kinds(&self) -> impl Iterator<Item = &str> {
        iter_list(&self.findings)
    }

    /// Returns `Deny` after any refusal, except that a pending approval request is `Approve`.
    pub fn get_decision(&self) -> Decision {
        match self.details.cause {
            None => self.decision,
            Some(Cause::APPROVAL_PENDING) => Decision::Approve,
            Some(_) => Decision::Deny,
        }
    }

    pub fn get_savings(&self) -> Savings {
        match self.details {
            CallDetails { result: Some(ResultKind::Failed), .. } => Savings::default(),
            CallDetails { observed: true, .. } => {
                Savings { saved: 0, would_save: self.bytes_saved }
            }
            _ => Savings { saved: self.bytes_saved, would_save: 0 },
        }
    }

    /// Returns true for a tool call that delivered a successful result.
    pub fn has_tool_result(&self) -> bool {
        self.is_tool_call() && self.details.result.is_some_and(|kind| kind != ResultKind::Failed)
    }

    pub fn is_tool_call(&self) -> bool {
        self.method.as_deref() == Some("tools/call")
    }

    pub fn get_pending_join(&self) -> Option<PendingJoin> {
        self.link.and(self.request_at).and(self.outcome_at)?;
        match self.shape {
            Shape::Request if self.unanswered && self.answer_at.is_none() => {
                Some(PendingJoin::NeedsResponse)
            }
            Shape::Answer if self.request_at == self.outcome_at => Some(PendingJoin::NeedsRequest),
            _ => None,
        }
    }

    pub fn matches_response(&self, response: &Self) -> bool {
        (self.get_pending_join(), response.get_pending_join())
            == (Some(PendingJoin::NeedsResponse), Some(PendingJoin::NeedsRequest))
            && (self.link, &self.workload) == (response.link, &response.workload)
    }

    /// Merges a response that arrived on another stream. Its status replaces the row's.
    pub fn merge_response(&mut self, response: &Self) {
        self.position = self.position.min(response.position);
        self.answer_at = Some(response.position);
        self.status = response.status;
        self.task = response.task.or(self.task);
        self.decision = self.decision.max(response.decision);
        self.duration = self.duration.max(Some((response.time - self.time).min(MAX_AMOUNT as i64)));
        self.bytes_saved += response.bytes_saved;
        self.bytes_unruled += response.bytes_unruled;
        extend_list(&mut self.findings, response.iter_finding_kinds());
        self.details.merge_response(&response.details);
    }
}
