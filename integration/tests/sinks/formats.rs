//! Tests of each sink format, with real calls through Envoy.

use std::{collections::BTreeMap, fs};

use serde_json::{Value, json};
use weir_integration::{Gateway, Options, Reply, mcp};

use crate::fixture::*;

const RULES: &str =
    "version: 1\npolicy: { rules: [{ id: no-deletes, action: deny, tools: [delete_*] }] }";
const PAYLOAD: &str = "zebra-quartz";
const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

#[test]
fn every_sink_gets_the_signed_records_and_a_checkpoint_that_verifies() {
    let receivers = [Format::Otlp, Format::Splunk, Format::Webhook].map(Receiver::start);
    let mut gateway = Gateway::with_keys_only(Options::new(RULES));
    let file = |name| gateway.get_temp_directory().join(name);
    let (sinks_file, ocsf_file, checkpoint_file) =
        (file("sinks.yaml"), file("ocsf.jsonl"), file("copy"));
    let mut sinks = Vec::from_iter(receivers.iter().map(Receiver::build_config));
    sinks[1]["index"] = "audit".into();
    sinks.push(json!({ "name": "lake", "type": "ocsf", "path": "ocsf.jsonl" }));
    fs::write(&sinks_file, json!({ "version": 1, "sinks": sinks }).to_string()).unwrap();
    fs::write(file("token"), TOKEN).unwrap();
    fs::write(file("secret"), encode_webhook_secret(WEBHOOK_KEY)).unwrap();
    gateway.options.collector_arguments = vec![format!("--sinks={}", sinks_file.display())];
    gateway.start_collector();
    gateway.start_envoy();

    let client = gateway.create_client().header("mcp-protocol-version", "2025-11-25");
    let client = client.header("traceparent", &format!("00-{TRACE}-b7ad6b7169203331-01"));
    gateway.server.set_result(mcp::build_text_result(format!("{PAYLOAD} ada@example.com")));
    client.call("get_issue", json!({ "key": PAYLOAD }));
    client.call("delete_issue", json!({ "key": PAYLOAD }));
    gateway.server.set_reply(Reply::json(mcp::build_error(-32602, PAYLOAD)));
    client.send(mcp::build_request("prompts/get", json!({ "name": "review" })));
    gateway.wait_for_calls(3);
    gateway.kill_envoy();
    let last = gateway.tap.list_records().len() as u64;
    receivers.iter().for_each(|receiver| receiver.wait_for_records(last));
    gateway.stop_collector();

    let ocsf = parse_json_lines(&fs::read(&ocsf_file).unwrap());
    let mut exported = parse_json_lines(&gateway.run_weir(&["export"]).stdout);
    exported.retain(|line| line.get("position").is_some());
    let from_file = ocsf.iter().map(|line| line["unmapped"].clone()).collect();
    for events in receivers.iter().map(Receiver::list_events).chain([from_file]) {
        assert!(events.iter().filter_map(|event| event.get("record")).eq(&exported));
        assert!(!Value::from(events.clone()).to_string().contains(PAYLOAD));
        let newest = &events.last().unwrap()["checkpoint"];
        fs::write(&checkpoint_file, newest["note"].as_str().unwrap()).unwrap();
        let report =
            gateway.run_weir(&["verify", "--checkpoint", checkpoint_file.to_str().unwrap()]);
        let report = String::from_utf8(report.stdout).unwrap();
        assert!(report.starts_with("intact") && report.contains(" 0 records newer"), "{report}");
    }
    let report = gateway.run_weir(&["verify", "--file", ocsf_file.to_str().unwrap()]);
    assert!(report.status.success(), "{report:?}");
    let [otlp, splunk, webhook] = &receivers;
    check_otlp(otlp);
    check_splunk(splunk);
    check_webhook(webhook);
    check_ocsf(&ocsf);
}

fn check_otlp(receiver: &Receiver) {
    let requests = receiver.mock.list_requests();
    assert_eq!(requests[0].path, "/v1/logs");
    assert_eq!(requests[0].get_header("content-type"), Some("application/x-protobuf"));
    assert_eq!(requests[0].get_header("authorization").unwrap(), format!("Bearer {TOKEN}"));
    let text =
        |message, path: &[u32]| Some(str::from_utf8(find_fields(message, path).pop()?).unwrap());
    let mut ends = Vec::new();
    for record in requests.iter().flat_map(|request| find_log_records(&request.body)) {
        if text(record, &[12]) == Some("weir.call.ended") {
            assert_eq!(hex::encode(find_fields(record, &[9])[0]), TRACE);
            let pair = |pair| Some((text(pair, &[1])?, text(pair, &[2, 1])?));
            let attributes: BTreeMap<_, _> =
                find_fields(record, &[6]).into_iter().filter_map(pair).collect();
            assert_eq!(attributes["mcp.protocol.version"], "2025-11-25");
            assert_eq!(attributes["weir.chain.hash"].len(), 64);
            let names = [
                "mcp.method.name",
                "gen_ai.tool.name",
                "gen_ai.prompt.name",
                "error.type",
                "weir.rule",
            ];
            let values = names.map(|name| attributes.get(name).copied().unwrap_or("-"));
            ends.push(format!("{} {}", text(record, &[3]).unwrap(), values.join(" ")));
        }
    }
    let expected = [
        "WARN tools/call get_issue - - -",
        "WARN tools/call delete_issue - refused no-deletes",
        "INFO prompts/get - review -32602 -",
    ];
    assert_eq!(ends, expected);
}

fn check_splunk(receiver: &Receiver) {
    for request in receiver.mock.list_requests() {
        assert_eq!(request.path, "/services/collector/event");
        assert_eq!(request.get_header("authorization").unwrap(), format!("Splunk {TOKEN}"));
        for envelope in parse_json_lines(&request.body) {
            assert_eq!(
                (&envelope["index"], &envelope["sourcetype"]),
                (&json!("audit"), &json!("mcp:weir"))
            );
            let micros = weir_collector::time::parse(envelope["event"]["time"].as_str().unwrap());
            assert_eq!(
                (envelope["time"].as_f64().unwrap() * 1e3).round() as i64,
                micros.unwrap() / 1000
            );
        }
    }
}

fn check_webhook(receiver: &Receiver) {
    for request in receiver.mock.list_requests() {
        let payload = request.json();
        assert!(is_signed_with(&request, WEBHOOK_KEY));
        assert_eq!(payload["data"]["id"], request.get_header("webhook-id").unwrap());
        assert_eq!(
            (&payload["type"], &payload["timestamp"]),
            (&payload["data"]["type"], &payload["data"]["time"])
        );
    }
}

fn check_ocsf(lines: &[Value]) {
    let ends = lines.iter().filter(|line| line["metadata"]["event_code"] == "call.ended");
    let summary = |line: &Value| {
        let paths = [
            "/type_uid",
            "/api/operation",
            "/resources/0/name",
            "/status_id",
            "/action_id",
            "/policy/name",
        ];
        Value::from_iter(paths.map(|path| line.pointer(path).cloned()))
    };
    let expected = json!([
        [600399, "tools/call", "get_issue", 1, 1, null],
        [600399, "tools/call", "delete_issue", 2, 2, "no-deletes"],
        [600302, "prompts/get", "review", 2, 1, null],
    ]);
    assert_eq!(ends.map(summary).collect::<Value>(), expected);
    for line in lines {
        let mut mapped = line.clone();
        mapped["unmapped"] = json!({});
        assert!(!mapped.to_string().contains("null"), "{mapped}");
        assert_eq!(line["class_uid"], if line["unmapped"]["call"].is_null() { 0 } else { 6003 });
    }
}
