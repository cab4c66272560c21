//! Maps an event to OCSF. A call is an API Activity, and any other event is a Base Event.

use serde::Serialize;
use serde_json::{Value, json};
use weir_audit::proto::{Decision, Id128};

use super::event::{Call, Event, get_text};
use crate::model::call_row::{Status, StringEnum};

const SCHEMA_VERSION: &str = "1.5.0";
/// Each constant is a pair of `category_uid` and `class_uid`.
const BASE_EVENT: (u32, u32) = (0, 0);
const API_ACTIVITY: (u32, u32) = (6, 6003);
const READ: u32 = 2;
const OTHER: u32 = 99;

#[derive(Serialize)]
pub struct OcsfEvent<'a> {
    #[serde(flatten)]
    common: Value,
    #[serde(flatten)]
    activity: Option<Value>,
    unmapped: &'a Event<'a>,
}

impl<'a> OcsfEvent<'a> {
    pub fn new(event: &'a Event<'a>) -> Self {
        let activity = event.call.as_ref().map(|call| remove_nulls(build_api_activity(call)));
        Self { activity, ..Self::without_activity(event) }
    }

    /// Maps only the attributes that all event classes have.
    pub fn without_activity(event: &'a Event<'a>) -> Self {
        Self { common: remove_nulls(build_common_fields(event)), activity: None, unmapped: event }
    }
}

fn build_common_fields(event: &Event<'_>) -> Value {
    let call = event.call.as_ref();
    let (category, class) = call.map_or(BASE_EVENT, |_| API_ACTIVITY);
    // The record does not indicate whether a tool creates, reads, updates or deletes.
    let method = call.and_then(|call| call.row.method.as_deref());
    let is_read_method =
        |method: &str| ["/list", "/read", "/get"].iter().any(|verb| method.ends_with(verb));
    let (activity, activity_name) = match method {
        Some(method) if is_read_method(method) => (READ, "Read"),
        _ => (OTHER, method.unwrap_or(event.kind.as_str())),
    };
    let (severity_id, severity) =
        if event.is_warning() { (3, "Medium") } else { (1, "Informational") };
    json!({
        "category_uid": category,
        "class_uid": class,
        "activity_id": activity,
        "activity_name": activity_name,
        "type_uid": class * 100 + activity,
        "time": event.time.as_millisecond(),
        "severity_id": severity_id,
        "severity": severity,
        "metadata": {
            "version": SCHEMA_VERSION,
            "product": { "name": "mcp-weir", "vendor_name": "mcp-weir", "version": env!("CARGO_PKG_VERSION") },
            "profiles": call.map(|_| ["security_control"]),
            "uid": event.id,
            "event_code": event.kind.as_str(),
            "log_name": event.get_workload(),
            "logged_time": event.record.map(|record| record.batch.received_micros / 1000),
            "correlation_uid": call.map(|call| call.row.id.to_string()),
            "tenant_uid": call.and_then(|call| call.row.workspace.as_deref()),
        },
    })
}

fn build_api_activity(call: &Call<'_>) -> Value {
    let Call { row, request, outcome } = call;
    let caller = call.get_caller();
    let (status_id, status) = match call.get_status() {
        None | Some(Status::Unknown | Status::Deferred) => (0, "Unknown"),
        Some(Status::Ok) => (1, "Success"),
        Some(Status::Error | Status::Refused | Status::Abandoned) => (2, "Failure"),
    };
    let (action_id, action) = match (row.status, row.decision) {
        (Status::Refused, _) => (2, "Denied"),
        (_, Decision::Deny | Decision::Approve) if call.is_observed() => (3, "Observed"),
        (Status::Unknown, Decision::Deny | Decision::Approve) => (0, "Unknown"),
        _ => (1, "Allowed"),
    };
    let resource = request.and_then(|request| request.resource.as_ref());
    let target_type = if row.is_tool_call() { "tool" } else { "prompt" };
    let target = (row.tool.as_ref().map(|name| json!([{ "type": target_type, "name": name }])))
        .or_else(|| {
            resource.map(|digest| json!([{ "type": "resource", "uid": digest.to_string() }]))
        });
    let request_id = request.and_then(|request| request.request_id).map(Id128::to_uuid);
    let session = request.and_then(|request| request.session.as_ref());
    json!({
        "status_id": status_id,
        "status": status,
        "status_detail": call.get_status().map(StringEnum::as_str),
        "status_code": call.get_error_type(),
        "action_id": action_id,
        "action": action,
        "policy": call.get_rule().map(|rule| json!({ "name": rule })),
        "message": call.format_cause(),
        "duration": outcome.map(|outcome| outcome.duration_micros / 1000),
        "actor": {
            "user": { "uid": row.caller.as_deref().unwrap_or("anonymous") },
            "app_name": caller.and_then(|caller| get_text(&caller.declared_client)),
            "session": session.map(|digest| json!({ "uid": digest.to_string() })),
        },
        "api": {
            "operation": row.method.as_deref().unwrap_or("unknown"),
            "version": call.format_revision(),
            "service": row.server.as_ref().map(|server| json!({ "name": server })),
            "request": { "uid": request_id.unwrap_or_else(|| row.id.to_string()) },
        },
        "http_response": outcome.filter(|it| it.http_status > 0).map(|it| json!({ "code": it.http_status })),
        "src_endpoint": { "name": caller.and_then(|caller| get_text(&caller.peer)).unwrap_or("unknown") },
        "dst_endpoint": { "name": row.workload, "svc_name": row.server },
        "resources": target,
    })
}

/// Removes null fields recursively, because OCSF requires unknown values to be omitted.
fn remove_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| {
            *field = remove_nulls(field.take());
            !field.is_null()
        });
    }
    value
}
