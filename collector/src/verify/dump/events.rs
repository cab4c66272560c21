//! Finds a sink's events in arbitrary JSON, and compares their readable fields with their records.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use weir_audit::proto::{Record, Shape};

use crate::{
    Error, Result,
    model::{
        call_row::CallPart,
        view::{BatchView, RecordView, event::Event, ocsf::OcsfEvent},
    },
    verify::lines::find_difference,
};

/// The field of an OCSF event that contains the sink's event.
const OCSF_EVENT_FIELD: &str = "unmapped";
/// The fields that depend on the start record of the call, as JSON pointers into an OCSF event.
const JOINED_FIELDS: &[&str] = &[
    "/unmapped/call",
    "/metadata/correlation_uid",
    "/metadata/tenant_uid",
    "/activity_id",
    "/activity_name",
    "/type_uid",
    "/severity_id",
    "/severity",
];
/// The fields whose derivation differs in events of release 0.1.0, which have no `call.cause`.
const RULE_FIELDS: &[&str] = &[
    "/unmapped/call/rule",
    "/unmapped/call/cause",
    "/unmapped/call/observing_rule",
    "/policy",
    "/message",
];

pub enum EventContent<'a> {
    Record { position: u64 },
    Manifests { first: u64 },
    Checkpoint { note: &'a str },
}

/// A record event or its OCSF envelope, parsed without building a `Value`.
#[derive(Deserialize)]
struct RecordEvent<'a> {
    #[serde(borrow)]
    record: Option<&'a RawValue>,
    #[serde(borrow)]
    unmapped: Option<Box<Self>>,
}

/// Returns the text of the `record` in `text`, if that is a record event or its OCSF envelope.
pub fn find_record_text(text: &[u8]) -> Option<&str> {
    let envelope: RecordEvent<'_> = serde_json::from_slice(text).ok()?;
    envelope.unmapped.map_or(envelope.record, |event| event.record).map(RawValue::get)
}

/// The fields of a `record` that locate it in the trail and in its batch.
#[derive(Deserialize)]
pub struct RecordLocation {
    pub position: u64,
    pub number: u64,
    pub batch: BatchView,
}

impl RecordLocation {
    pub fn from_event(text: &[u8]) -> Option<Self> {
        serde_json::from_str(find_record_text(text)?).ok()
    }
}

/// Returns the event in a value that `for_each_event` reported.
pub fn get_event(envelope: &Value) -> &Value {
    envelope.get(OCSF_EVENT_FIELD).unwrap_or(envelope)
}

/// Calls `visit` with each event in `value`, or with the OCSF event that contains it. Strings are
/// searched too, because OTLP and Splunk's search results contain events as JSON text.
pub fn for_each_event(
    value: &Value,
    visit: &mut impl FnMut(EventContent<'_>, &Value) -> Result<()>,
) -> Result<()> {
    let event = get_event(value);
    let content = (event["record"]["position"]
        .as_u64()
        .map(|position| EventContent::Record { position }))
    .or_else(|| event["manifests"]["first"].as_u64().map(|first| EventContent::Manifests { first }))
    .or_else(|| event["checkpoint"]["note"].as_str().map(|note| EventContent::Checkpoint { note }));
    match (content, value) {
        (Some(_), _) if event["version"].as_u64() > Some(RecordView::VERSION.into()) => Err(
            Error::Config(format!("events of version {} need a newer `weir`", event["version"])),
        ),
        (Some(content), _) => visit(content, value),
        (_, Value::Object(fields)) => {
            fields.values().try_for_each(|field| for_each_event(field, visit))
        }
        (_, Value::Array(items)) => items.iter().try_for_each(|item| for_each_event(item, visit)),
        (_, Value::String(text)) if text.starts_with('{') => {
            for_each_event(&serde_json::from_str(text).unwrap_or_default(), visit)
        }
        _ => Ok(()),
    }
}

/// Rebuilds events from their records, which the owner passes in the order of the trail.
#[derive(Default)]
pub struct EventChecker {
    /// The position and the start record of each call that has not ended, by call id and workload.
    starts: HashMap<(u64, u64, String), (u64, Record)>,
}

impl EventChecker {
    /// Returns the line number of the first of `copies` that differs from `view`, and the path of
    /// the field.
    pub fn find_modified_field(
        &mut self,
        view: &RecordView<'_>,
        copies: &[(u64, Vec<u8>)],
    ) -> Option<(u64, String)> {
        let (mut start, mut is_start_unknown) = (None, false);
        if let Some(part) = CallPart::from_record(view.position, &view.record) {
            let key = (part.id.origin, part.id.serial, part.workload.to_owned());
            match (part.request, part.outcome) {
                (None, _) => {
                    start = self.starts.remove(&key);
                    is_start_unknown = start.is_none();
                }
                (Some(request), _) if request.shape() == Shape::Answer => is_start_unknown = true,
                (Some(_), None) => {
                    _ = self.starts.insert(key, (view.position, view.record.clone()))
                }
                (Some(_), Some(_)) => {}
            }
        }
        let start =
            start.as_ref().and_then(|(position, record)| CallPart::from_record(*position, record));
        let event = Event::from_record(view, start);
        copies.iter().find_map(|(line_number, text)| {
            // An OCSF event that no program has reformatted needs no comparison of fields.
            if serde_json::to_vec(&OcsfEvent::new(&event)).is_ok_and(|expected| expected == *text) {
                return None;
            }
            let copy = &serde_json::from_slice(text).unwrap_or_default();
            let path = compare_event(copy, &event, is_start_unknown)?;
            // The sink had no start record if retention pruned it before the call ended.
            compare_event(copy, &Event::from_record(view, None), is_start_unknown)?;
            Some((*line_number, path))
        })
    }
}

/// Returns the path of the first field of `copy` that differs from `event`.
fn compare_event(copy: &Value, event: &Event<'_>, is_start_unknown: bool) -> Option<String> {
    let is_ocsf = copy.get(OCSF_EVENT_FIELD).is_some();
    let (mut actual, mut expected) = match is_ocsf {
        true if is_start_unknown => (copy.clone(), json!(OcsfEvent::without_activity(event))),
        true => (copy.clone(), json!(OcsfEvent::new(event))),
        false => (json!({ OCSF_EVENT_FIELD: copy }), json!({ OCSF_EVENT_FIELD: event })),
    };
    let has_cause = get_event(copy)["call"].get("cause").is_some();
    let skipped = ["/metadata/product/version"]
        .iter()
        .chain(if is_start_unknown { JOINED_FIELDS } else { &[] })
        .chain(if has_cause { &[] } else { RULE_FIELDS });
    for (parent, key) in skipped.filter_map(|pointer| pointer.rsplit_once('/')) {
        for value in [&mut actual, &mut expected] {
            value
                .pointer_mut(parent)
                .and_then(Value::as_object_mut)
                .map(|fields| fields.remove(key));
        }
    }
    // A SIEM may add fields of its own to an OCSF event.
    if let Some(fields) = actual.as_object_mut() {
        fields.retain(|key, _| expected.get(key).is_some());
    }
    let path = find_difference(&actual, &expected)?;
    Some(if is_ocsf { path } else { path.replacen("unmapped.", "", 1) })
}
