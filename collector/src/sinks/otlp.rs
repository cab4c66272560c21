//! OpenTelemetry logs over HTTP, encoded as protobuf because several receivers do not accept JSON.

mod wire;

use prost::Message;
use ureq::http::StatusCode;
use weir_audit::proto::Id128;

use super::{
    http::Endpoint,
    receiver::{DeliveryError, EncodedEvent, Receiver, RetryAction},
};
use crate::{
    model::view::event::{Call, Event, get_text},
    model::{call_row::StringEnum, view::RecordView},
    time,
};
use wire::{KeyValue, Value};

pub struct Otlp(pub Endpoint);

impl Receiver for Otlp {
    fn encode(&self, event: &Event<'_>) -> serde_json::Result<Vec<u8>> {
        let mut attributes = Attributes::default();
        attributes.add_text("log.record.uid", Some(&event.id));
        attributes.add_text("weir.type", Some(event.kind.as_str()));
        attributes.add_text("weir.workload", event.get_workload());
        event.record.into_iter().for_each(|record| attributes.add_record(record));
        event.call.iter().for_each(|call| attributes.add_call(call));

        let (severity_number, severity) =
            if event.is_warning() { (13, "WARN") } else { (9, "INFO") };
        let nanos = |micros: i64| (micros as u64).saturating_mul(1000);
        let trace = event.call.as_ref().and_then(|call| call.request?.trace_id);
        let bytes = |id: Id128| [id.high.to_be_bytes(), id.low.to_be_bytes()].concat();
        let record = wire::LogRecord {
            time_unix_nano: nanos(event.time.as_microsecond()),
            observed_time_unix_nano: nanos(
                event.record.map_or_else(time::now, |it| it.batch.received_micros),
            ),
            severity_number,
            severity_text: severity.into(),
            body: Some(Value::Text(serde_json::to_string(event)?).into()),
            attributes: attributes.0,
            trace_id: trace.map(bytes).unwrap_or_default(),
            event_name: format!("weir.{}", event.kind.as_str()),
        };
        Ok(record.encode_to_vec())
    }

    fn send(&self, events: &[EncodedEvent]) -> Result<u64, DeliveryError> {
        let mut resource = Attributes::default();
        resource.add_text("service.name", Some("mcp-weir"));
        resource.add_text("service.version", Some(env!("CARGO_PKG_VERSION")));
        let logs = wire::ResourceLogs {
            resource: Some(wire::Resource { attributes: resource.0 }),
            scope_logs: vec![wire::ScopeLogs {
                scope: Some(wire::Scope { name: "mcp-weir".into() }),
                log_records: events.iter().map(|event| event.bytes.clone()).collect(),
            }],
        };
        let request = wire::Request { resource_logs: vec![logs] }.encode_to_vec();
        let response = self.0.post(&[("content-type", "application/x-protobuf")], &request)?;
        if response.status == StatusCode::BAD_REQUEST {
            return Err(response.to_error_with_action(RetryAction::Bisect));
        }
        // OTLP specifies dropping data on 401, 404 and 500 too. Audit events are retried instead.
        response.check_batch_status()?;
        let partial =
            wire::Response::decode(&response.body[..]).ok().and_then(|it| it.partial_success);
        Ok(partial.map_or(0, |it| it.rejected_log_records.clamp(0, events.len() as i64) as u64))
    }
}

#[derive(Default)]
struct Attributes(Vec<KeyValue>);

impl Attributes {
    fn add(&mut self, key: &str, value: Option<Value>) {
        self.0.extend(value.map(|value| KeyValue { key: key.into(), value: Some(value.into()) }));
    }

    fn add_text(&mut self, key: &str, value: Option<impl ToString>) {
        self.add(key, value.map(|value| Value::Text(value.to_string())));
    }

    fn add_number(&mut self, key: &str, value: Option<u64>) {
        self.add(key, value.map(|value| Value::Int(value as i64)));
    }

    fn add_record(&mut self, record: &RecordView<'_>) {
        self.add_number("weir.position", Some(record.position));
        self.add_text("weir.chain.id", Some(hex::encode(record.head.chain)));
        self.add_number("weir.chain.number", Some(record.head.number));
        self.add_text("weir.chain.hash", Some(hex::encode(record.head.hash)));
    }

    fn add_call(&mut self, call: &Call<'_>) {
        let Call { row, request, outcome } = call;
        self.add_text("mcp.method.name", row.method.as_ref());
        if row.is_tool_call() {
            self.add_text("gen_ai.operation.name", Some("execute_tool"));
            self.add_text("gen_ai.tool.name", row.tool.as_ref());
        } else {
            self.add_text("gen_ai.prompt.name", row.tool.as_ref());
        }
        self.add_text("mcp.protocol.version", call.format_revision());
        let opened = outcome.and_then(|outcome| outcome.session.as_ref());
        self.add_text(
            "mcp.session.id",
            request.and_then(|request| request.session.as_ref()).or(opened),
        );
        self.add_text("user.id", call.get_caller().and_then(|caller| get_text(&caller.user)));
        self.add_text("error.type", call.get_error_type());
        self.add_text("rpc.response.status_code", outcome.and_then(|outcome| outcome.rpc_code));
        let http_status = outcome.map(|outcome| outcome.http_status.into());
        self.add_number("http.response.status_code", http_status.filter(|&status| status > 0));

        self.add_text("weir.call.id", Some(row.id));
        self.add_text("weir.server", row.server.as_ref());
        self.add_text("weir.workspace", row.workspace.as_ref());
        self.add_text("weir.caller", row.caller.as_ref());
        self.add_text("weir.decision", Some(row.decision.as_str()));
        self.add_text("weir.rule", call.get_rule());
        self.add_text("weir.cause", call.format_cause());
        self.add_text("weir.observing_rule", call.get_observing_rule());
        self.add_text("weir.status", call.get_status().map(StringEnum::as_str));
        self.add_number("weir.duration_micros", outcome.map(|outcome| outcome.duration_micros));
        let values: Vec<_> =
            row.iter_finding_kinds().map(|kind| Value::Text(kind.into()).into()).collect();
        self.add(
            "weir.findings",
            (!values.is_empty()).then_some(Value::List(wire::List { values })),
        );
    }
}
