//! The format-independent event that every sink sends.

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer, ser::SerializeMap};
use sha2::{Digest, Sha256};
use weir_audit::{
    Name,
    proto::{Caller, Judgement, Outcome, Request, record},
};

use super::{RecordView, call::find_deciding_rule};
use crate::{
    model::call_row::{CallPart, CallRow, Status, StringEnum},
    proof::{Checkpoint, Tree},
    time,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    CallStarted,
    CallEnded,
    GatewayOpened,
    GatewayHeartbeat,
    ApprovalDecided,
    CheckpointSigned,
    ManifestsWritten,
    /// A record type from a gateway that is newer than this collector.
    Unknown,
}

impl StringEnum for EventKind {
    const ALL: &[(Self, &str)] = &[
        (Self::CallStarted, "call.started"),
        (Self::CallEnded, "call.ended"),
        (Self::GatewayOpened, "gateway.opened"),
        (Self::GatewayHeartbeat, "gateway.heartbeat"),
        (Self::ApprovalDecided, "approval.decided"),
        (Self::CheckpointSigned, "checkpoint.signed"),
        (Self::ManifestsWritten, "manifests.written"),
        (Self::Unknown, "record.unknown"),
    ];
}

pub struct Event<'a> {
    /// The idempotency key. It is derived from a hash, because a restored store reuses positions.
    pub id: String,
    pub kind: EventKind,
    pub time: Timestamp,
    pub call: Option<Call<'a>>,
    pub record: Option<&'a RecordView<'a>>,
    pub checkpoint: Option<&'a SignedCheckpoint>,
    pub manifests: Option<&'a ManifestList>,
}

/// Consecutive manifests, with the state from which their verification can start.
#[derive(Serialize, Deserialize)]
pub struct ManifestList {
    /// The number of the first manifest.
    pub first: u64,
    /// The text of each manifest, exactly as it was hashed.
    pub texts: Vec<String>,
    /// The position of the last record that the manifests before `first` cover.
    pub previous_position: u64,
    /// The roots of the complete subtrees of the manifests before `first`, in hex.
    pub subtrees: Vec<String>,
    /// The signed prune statement, if the manifests before `first` were pruned and never sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prune: Option<String>,
}

impl ManifestList {
    /// Returns the tree of the manifests before `first`.
    pub fn decode_tree(&self) -> Option<Tree> {
        Tree::from_hex_subtrees(self.first.checked_sub(1)?, &self.subtrees)
    }

    pub fn get_last_number(&self) -> u64 {
        self.first + self.texts.len() as u64 - 1
    }
}

#[derive(Clone, Serialize)]
pub struct SignedCheckpoint {
    pub origin: String,
    pub size: u64,
    pub records: u64,
    /// The signed note, in the format that `weir verify --checkpoint` reads.
    pub note: String,
    #[serde(skip)]
    pub root: [u8; 32],
}

impl SignedCheckpoint {
    pub fn new(Checkpoint { origin, tree, records, .. }: Checkpoint, note: String) -> Self {
        Self { origin, size: tree.size, records, note, root: tree.root }
    }
}

impl<'a> Event<'a> {
    /// Builds the event of `view`. `start` is the start record of the same call, which has the
    /// request and the caller.
    pub fn from_record(view: &'a RecordView<'a>, start: Option<CallPart<'a>>) -> Self {
        let call =
            CallPart::from_record(view.position, &view.record).map(|part| Call::new(part, start));
        let kind = match (&view.record.event, &call) {
            (_, Some(Call { outcome: None, .. })) => EventKind::CallStarted,
            (_, Some(_)) => EventKind::CallEnded,
            (Some(record::Event::Open(_)), _) => EventKind::GatewayOpened,
            (Some(record::Event::Heartbeat(_)), _) => EventKind::GatewayHeartbeat,
            (Some(record::Event::Approval(_)), _) => EventKind::ApprovalDecided,
            _ => EventKind::Unknown,
        };
        let time = time::from_micros(time::clamp_record_time(view.record.time_micros));
        Self { time, call, record: Some(view), ..Self::new(kind, "rec", &view.head.hash) }
    }

    pub fn from_checkpoint(checkpoint: &'a SignedCheckpoint) -> Self {
        let event = Self::new(EventKind::CheckpointSigned, "chk", &checkpoint.root);
        Self { checkpoint: Some(checkpoint), ..event }
    }

    pub fn from_manifests(list: &'a ManifestList) -> Self {
        let hash =
            Sha256::new().chain_update(list.first.to_be_bytes()).chain_update(list.texts.concat());
        let event = Self::new(EventKind::ManifestsWritten, "man", &hash.finalize().into());
        Self { manifests: Some(list), ..event }
    }

    /// Creates an event with the current time and no content.
    fn new(kind: EventKind, id_prefix: &str, hash: &[u8; 32]) -> Self {
        let (id, time) = (format!("{id_prefix}_{}", hex::encode(&hash[..16])), Timestamp::now());
        Self { id, kind, time, call: None, record: None, checkpoint: None, manifests: None }
    }

    pub fn get_workload(&self) -> Option<&'a str> {
        get_text(&self.record?.record.workload)
    }

    /// Returns true for a refusal, a finding, a fork or missing records.
    pub fn is_warning(&self) -> bool {
        let has_gap = |view: &RecordView<'_>| {
            let counts_losses = matches!(&view.record.event, Some(record::Event::Heartbeat(status))
                if status.gap > 0 || status.refused_unrecorded > 0);
            counts_losses || view.batch.fork || view.batch.missing > 0
        };
        let is_refused_or_flagged =
            |call: &Call<'_>| call.row.status == Status::Refused || call.row.findings.is_some();
        self.call.as_ref().is_some_and(is_refused_or_flagged) || self.record.is_some_and(has_gap)
    }
}

pub fn get_text(name: &Option<Name>) -> Option<&str> {
    name.as_ref().map(Name::as_str)
}

/// The state of a call at one of its records.
pub struct Call<'a> {
    pub row: CallRow,
    pub request: Option<&'a Request>,
    pub outcome: Option<&'a Outcome>,
}

impl<'a> Call<'a> {
    fn new(part: CallPart<'a>, start: Option<CallPart<'a>>) -> Self {
        let mut first = start.unwrap_or(part);
        first.outcome = None;
        let mut row = CallRow::new(&first);
        row.merge_part(&part);
        Self { row, request: first.request, outcome: part.outcome }
    }

    /// Returns the status, or `None` before the call has ended.
    pub fn get_status(&self) -> Option<Status> {
        self.outcome.map(|_| self.row.status)
    }

    pub fn get_caller(&self) -> Option<&'a Caller> {
        self.request?.caller.as_ref()
    }

    /// Yields the outcome's judgement before the request's, because it takes precedence.
    fn list_judgements(&self) -> impl DoubleEndedIterator<Item = &'a Judgement> {
        let on_outcome = self.outcome.and_then(|outcome| outcome.judgement.as_ref());
        on_outcome.into_iter().chain(self.request.and_then(|request| request.judgement.as_ref()))
    }

    pub fn get_rule(&self) -> Option<&'a str> {
        find_deciding_rule(self.list_judgements().rev())
    }

    pub fn get_observing_rule(&self) -> Option<&'a str> {
        self.list_judgements().find_map(|judgement| get_text(&judgement.observing_rule))
    }

    pub fn format_cause(&self) -> Option<String> {
        self.row.details.cause.map(|cause| cause.to_string())
    }

    /// Returns true if the decision was recorded but not enforced.
    pub fn is_observed(&self) -> bool {
        self.list_judgements().any(|judgement| judgement.observed)
    }

    /// Returns OpenTelemetry's `error.type`: the JSON-RPC code, `tool_error`, or the status.
    pub fn get_error_type(&self) -> Option<String> {
        let outcome = self.outcome?;
        Some(match (self.row.status, outcome.rpc_code) {
            (Status::Ok | Status::Deferred, _) => return None,
            (Status::Error, Some(code)) => code.to_string(),
            (Status::Error, None) if outcome.tool_error => "tool_error".to_owned(),
            (status, _) => status.as_str().to_owned(),
        })
    }

    /// Returns the MCP revision, such as `2025-11-25`.
    pub fn format_revision(&self) -> Option<String> {
        let number = Some(self.request?.revision).filter(|&number| number > 0)?;
        Some(format!("{}-{:02}-{:02}", number / 10_000, number / 100 % 100, number % 100))
    }
}

impl Serialize for Call<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let row = &self.row;
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("id", &row.id.to_string())?;
        fields.serialize_entry("workspace", &row.workspace)?;
        fields.serialize_entry("caller", &row.caller)?;
        fields.serialize_entry("server", &row.server)?;
        fields.serialize_entry("method", &row.method)?;
        fields.serialize_entry("tool", &row.tool)?;
        fields.serialize_entry("decision", row.decision.as_str())?;
        fields.serialize_entry("rule", &self.get_rule())?;
        fields.serialize_entry("cause", &self.format_cause())?;
        fields.serialize_entry("observing_rule", &self.get_observing_rule())?;
        fields.serialize_entry("observed", &self.is_observed())?;
        fields.serialize_entry("status", &self.get_status().map(StringEnum::as_str))?;
        fields.serialize_entry("findings", &row.iter_finding_kinds().collect::<Vec<_>>())?;
        fields.end()
    }
}

impl Serialize for Event<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("version", &RecordView::VERSION)?;
        fields.serialize_entry("id", &self.id)?;
        fields.serialize_entry("type", self.kind.as_str())?;
        fields.serialize_entry("time", &time::format_rfc3339(self.time.as_microsecond()))?;
        self.call.iter().try_for_each(|call| fields.serialize_entry("call", call))?;
        self.record.iter().try_for_each(|record| fields.serialize_entry("record", record))?;
        self.checkpoint
            .iter()
            .try_for_each(|signed| fields.serialize_entry("checkpoint", signed))?;
        self.manifests.iter().try_for_each(|list| fields.serialize_entry("manifests", list))?;
        fields.end()
    }
}
