//! One call, with its records joined.

use std::collections::BTreeSet;

use serde::{Serialize, Serializer, ser::SerializeMap};
use weir_audit::{
    Digest, Name,
    proto::{Call, CallId, Decision, Judgement, Outcome, Record, Request, Shape, record::Event},
};

use super::{AsJson, readable::Hex};
use crate::{
    Error, Result,
    model::{
        batch::RecordLocation,
        call_row::{CallPart, CallRow, Cause, StringEnum},
    },
    time,
};

/// The representation of a call for all readers. Every field is derived from the signed records.
#[derive(Clone, Debug)]
pub struct CallView {
    /// The summary, recomputed from the signed records.
    pub row: CallRow,
    pub records: Vec<RecordLocation>,
    /// `None` if only the outcome record has arrived.
    pub request: Option<Request>,
    /// `None` if the outcome record has not arrived.
    pub outcome: Option<Outcome>,
    /// A response that arrived on another stream than the request.
    pub response: Option<Call>,
    /// If this call created a task: the outcome of its `tasks/result`, or else of its latest status.
    pub task_result: Option<Call>,
    /// The id of the call that created the task, if this message refers to a task.
    pub task_of: Option<CallId>,
}

/// Returns the id of the rule that refused a call, or else of the rule that decided it, from its
/// `judgements` in evaluation order. A refusal that no rule with an id made has none.
pub fn find_deciding_rule<'a>(judgements: impl Iterator<Item = &'a Judgement>) -> Option<&'a str> {
    let (mut approving_rule, mut last_rule) = (None, None);
    for judgement in judgements {
        let rule = judgement.rule.as_ref().map(Name::as_str);
        match (Cause::from_judgement(judgement), judgement.decision()) {
            // Release 0.1.0 records the rule of an approval only with the request.
            (Some(Cause::APPROVAL_PENDING | Cause::APPROVAL_DENIED), _) => {
                return rule.or(approving_rule);
            }
            (_, Decision::Deny) => return rule,
            (_, Decision::Approve) => approving_rule = rule,
            (_, Decision::Allow) => last_rule = rule.or(last_rule),
        }
    }
    approving_rule.or(last_rule)
}

fn to_part((location, record): &(RecordLocation, Record)) -> Option<CallPart<'_>> {
    CallPart::from_record(location.position, record)
}

fn into_call(record: Record) -> Option<Call> {
    if let Some(Event::Call(call)) = record.event { Some(call) } else { None }
}

impl CallView {
    /// Joins the request and outcome `records` of a call, and its `response` from another stream.
    pub(crate) fn from_records(
        records: Vec<(RecordLocation, Record)>,
        response: Option<(RecordLocation, Record)>,
    ) -> Result<Self> {
        let mut parts = records.iter().filter_map(to_part);
        let first = parts.next().ok_or_else(|| Error::Corrupt("a call has no records".into()))?;
        let mut row = CallRow::new(&first);
        parts.for_each(|part| _ = row.merge_part(&part));
        if let Some(part) = response.as_ref().and_then(to_part) {
            row.merge_response(&CallRow::new(&part));
        }
        let locations = records.iter().chain(&response).map(|(location, _)| *location).collect();
        let (mut request, mut outcome) = (None, None);
        for call in records.into_iter().filter_map(|(_, record)| into_call(record)) {
            request = request.or(call.request);
            outcome = outcome.or(call.outcome);
        }
        let response = response.and_then(|(_, record)| into_call(record));
        let (task_result, task_of) = (None, None);
        Ok(Self { row, records: locations, request, outcome, response, task_result, task_of })
    }

    pub fn get_rule(&self) -> Option<&str> {
        find_deciding_rule(self.iter_judgements())
    }

    /// Returns the ids of the rules in `observe` mode that would have decided the call.
    pub fn list_observing_rules(&self) -> BTreeSet<&str> {
        let rules = self.iter_judgements().flat_map(|judgement| &judgement.observing_rule);
        rules.map(Name::as_str).collect()
    }

    /// Returns the facts that qualify the status, such as `cancelled` or `× 12`.
    pub fn list_outcome_notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(
            (self.row.shape == Shape::Uninspected).then(|| "uninspected".to_owned()),
        );
        for outcome in self.iter_outcomes() {
            notes.extend(outcome.cancelled.then(|| "cancelled".to_owned()));
            notes.extend((outcome.summarized > 0).then(|| format!("× {}", outcome.summarized)));
        }
        notes
    }

    pub fn get_fingerprint(&self) -> Option<&Digest> {
        self.request.as_ref()?.fingerprint.as_ref()
    }

    /// Yields the call's outcome, and then that of a response on another stream.
    pub fn iter_outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.outcome.iter().chain(self.response.iter().flat_map(|response| &response.outcome))
    }

    /// Yields the judgements in evaluation order.
    pub fn iter_judgements(&self) -> impl Iterator<Item = &Judgement> {
        let requests =
            self.request.iter().chain(self.response.iter().flat_map(|response| &response.request));
        let request_judgements = requests.flat_map(|request| &request.judgement);
        request_judgements.chain(self.iter_outcomes().flat_map(|outcome| &outcome.judgement))
    }

    /// Returns the sort key of call lists.
    pub fn get_position(&self) -> u64 {
        self.row.position
    }
}

impl Serialize for CallView {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let row = &self.row;
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("id", &AsJson(&row.id))?;
        fields.serialize_entry("time", &time::format_rfc3339(row.time))?;
        fields.serialize_entry("workload", &row.workload)?;
        fields.serialize_entry("server", &row.server)?;
        fields.serialize_entry("method", &row.method)?;
        fields.serialize_entry("tool", &row.tool)?;
        fields.serialize_entry("decision", row.get_decision().as_str())?;
        fields.serialize_entry("cause", &row.details.cause.as_ref().map(Cause::to_string))?;
        fields.serialize_entry("rule", &self.get_rule())?;
        fields.serialize_entry("observed", &row.details.observed)?;
        fields.serialize_entry("status", row.status.as_str())?;
        fields.serialize_entry("request", &AsJson(&self.request))?;
        fields.serialize_entry("outcome", &AsJson(&self.outcome))?;
        fields.serialize_entry("answer", &AsJson(&self.response))?;
        fields.serialize_entry("task_result", &AsJson(&self.task_result))?;
        fields.serialize_entry("task_of", &AsJson(&self.task_of))?;
        fields.serialize_entry("records", &self.records)?;
        fields.end()
    }
}

impl Serialize for RecordLocation {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("position", &self.position)?;
        fields.serialize_entry("chain", &Hex(&self.chain))?;
        fields.serialize_entry("number", &self.number)?;
        fields.end()
    }
}
