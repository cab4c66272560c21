//! A marker is placed in every field that can carry payload, and must appear in no persistent output.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::common::*;

/// A marker that no detector matches.
const MARKER: &str = "quokkamarmalade";
/// The marker for peer-chosen names, which are recorded unless a detector matches them.
const EMAIL_MARKER: &str = "quokkamarmalade@example.com";

fn build_marked_client(gateway: &Gateway) -> Client {
    let headers = [
        "x-weir-intent",
        "baggage",
        "tracestate",
        "traceparent",
        "x-request-id",
        "mcp-param-region",
        "mcp-protocol-version",
        "last-event-id",
        "mcp-session-id",
        "x-api-key",
        "authorization",
        "cookie",
        "user-agent",
    ];
    let client = gateway.create_client().header("mcp-name", EMAIL_MARKER);
    headers.iter().fold(client, |client, name| client.header(name, MARKER))
}

fn build_marked_request(method: &str, name: &str) -> Value {
    let client = json!({ "name": EMAIL_MARKER, "version": EMAIL_MARKER, "title": MARKER });
    let params = json!({
        "name": name,
        "arguments": { MARKER: MARKER, "weir_intent": MARKER, "fields": [MARKER], "to": EMAIL_MARKER },
        "uri": format!("file:///{MARKER}"),
        "argument": { "name": MARKER, "value": MARKER },
        "ref": { "type": "ref/resource", "uri": MARKER },
        "inputResponses": { MARKER: { "action": MARKER, "content": { MARKER: MARKER } } },
        "requestState": MARKER,
        "cursor": MARKER,
        "taskId": MARKER,
        "reason": MARKER,
        "requestId": MARKER,
        "level": MARKER,
        "protocolVersion": MARKER,
        "clientInfo": client,
        "_meta": {
            MARKER: MARKER,
            "progressToken": MARKER,
            "mcp-weir/intent": MARKER,
            "traceparent": MARKER,
            "io.modelcontextprotocol/clientInfo": client,
            "io.modelcontextprotocol/protocolVersion": MARKER,
        },
    });
    mcp::with_id(mcp::build_request(method, params), MARKER)
}

fn build_marked_result() -> Value {
    // The marker is in keys that a wildcard removes, keys of an omitted group, and unknown keys.
    let mut issue = sample::build_issue();
    issue[MARKER] = json!({ format!("avatar_{MARKER}"): MARKER });
    issue["custom_fields"][MARKER] = MARKER.into();
    json!({
        "content": [
            { "type": "text", "text": issue.to_string() },
            { "type": "text", "text": format!("{MARKER} {EMAIL_MARKER} {CARD}") },
            { "type": "image", "data": BASE64_STANDARD.encode(MARKER), "mimeType": MARKER },
            { "type": "resource_link", "uri": MARKER, "name": MARKER },
            { "type": "resource", "resource": { "uri": MARKER, "text": MARKER } },
            { "type": MARKER },
        ],
        "structuredContent": issue,
        "contents": [{ "uri": MARKER, "text": MARKER }],
        "messages": [{ "role": "user", "content": { "type": "text", "text": MARKER } }],
        "completion": { "values": [MARKER] },
        "tools": [{ "name": EMAIL_MARKER, "description": MARKER, "inputSchema": { "type": "object" } }],
        "roots": [{ "uri": MARKER }],
        "task": { "taskId": MARKER, "status": MARKER, "statusMessage": MARKER },
        "nextCursor": MARKER,
        "protocolVersion": MARKER,
        "serverInfo": { "name": EMAIL_MARKER },
        "_meta": { MARKER: MARKER },
    })
}

fn build_marked_replies() -> Vec<Reply> {
    let answer = |result| mcp::with_id(mcp::build_response(result), MARKER);
    let error = json!({ "id": MARKER, "jsonrpc": "2.0", "error": { "code": 1, "message": MARKER, "data": { MARKER: MARKER } } });
    let input_required = json!({
        "resultType": "input_required",
        "inputRequests": { MARKER: build_marked_request("elicitation/create", MARKER) },
        "requestState": MARKER,
    });
    let log = json!({ "level": MARKER, "logger": MARKER, "data": MARKER });
    let events = [
        build_progress(MARKER),
        mcp::build_notification("notifications/message", log),
        mcp::build_notification("notifications/tasks/status", build_marked_result()["task"].take()),
        build_marked_request("sampling/createMessage", EMAIL_MARKER),
        build_marked_request("elicitation/create", EMAIL_MARKER),
        build_marked_request(EMAIL_MARKER, EMAIL_MARKER),
        answer(build_marked_result()),
    ];
    let stream =
        events.map(|event| format!(": {MARKER}\nid: {MARKER}\ndata: {event}\n\n")).concat();
    vec![
        Reply::json(answer(build_marked_result())).header("mcp-session-id", MARKER),
        Reply::sse_body(format!("event: endpoint\ndata: /{MARKER}?sessionId={MARKER}\n\n{stream}")),
        Reply::json(error),
        Reply::json(answer(input_required)),
        Reply::json(answer(
            json!({ "content": [{ "type": "text", "text": MARKER }], "isError": true }),
        )),
        Reply::json(format!(r#"{{"id":"{MARKER}","result":{MARKER}"#)),
        Reply::sse([format!(r#"{{"{MARKER}"#)]),
        Reply::new(500, MARKER).header("content-type", MARKER),
        Reply::json(MARKER).header("content-encoding", MARKER),
    ]
}

fn send_marked_traffic(gateway: &Gateway) {
    let client = build_marked_client(gateway);
    let path = format!("/{MARKER}?{MARKER}={MARKER}");
    let mut messages = vec![
        build_marked_request("tools/call", "get_project_issue"),
        build_marked_request("tools/call", DENIED_TOOL),
        mcp::build_notification(
            "notifications/cancelled",
            json!({ "requestId": MARKER, "reason": MARKER }),
        ),
        mcp::with_id(
            mcp::build_response(json!({ "action": "accept", "content": build_marked_result() })),
            MARKER,
        ),
    ];
    let methods = [
        "initialize",
        "tools/call",
        "tools/list",
        "resources/read",
        "prompts/get",
        "completion/complete",
        "tasks/get",
        "tasks/cancel",
        EMAIL_MARKER,
    ];
    messages.extend(methods.map(|method| build_marked_request(method, EMAIL_MARKER)));
    for reply in build_marked_replies() {
        gateway.server.set_reply(reply);
        for message in &messages {
            client.post(message.to_string()).path(&path).send();
        }
        client.request("GET").path(&path).send();
    }
    gateway.server.set_result(json!({ "content": build_marked_result()["content"] }));
    gateway.create_client().call("get_project_issue", json!({}));

    let call = build_marked_request("tools/call", EMAIL_MARKER).to_string();
    for request in [
        client.post(MARKER),
        client.post(&call[..call.len() - 9]),
        client.post(format!("{}\"{MARKER}\"", "[".repeat(300))),
        client.post(call.replace(r#""cursor""#, r#""NAME""#)),
        client.post(&*call).header("content-encoding", MARKER),
        client.post(&*call).header("content-type", &format!("application/json; charset={MARKER}")),
        client
            .post(&*call)
            .header("mcp-name", &format!("=?base64?{}?=", BASE64_STANDARD.encode(EMAIL_MARKER))),
    ] {
        request.path(&path).send();
    }
}

/// Returns the marker verbatim, in hex, and in base64 at each of the three alignments.
fn list_marker_encodings() -> Vec<String> {
    let base64 = |skip: usize| BASE64_STANDARD.encode(&MARKER[skip..skip + 12]);
    vec![MARKER.into(), hex::encode(MARKER), base64(0), base64(1), base64(2)]
}

fn contains_marker(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes).to_ascii_lowercase();
    list_marker_encodings().iter().any(|spelling| text.contains(&spelling.to_ascii_lowercase()))
}

#[test]
fn the_search_finds_the_marker_in_each_encoding() {
    for prefix in ["", "a", "ab"] {
        let text = format!("{prefix}{MARKER}!");
        let spellings = [BASE64_STANDARD.encode(&text), hex::encode_upper(&text), text];
        assert!(spellings.iter().all(|spelling| contains_marker(spelling.as_bytes())));
    }
}

#[test]
fn no_marker_reaches_the_wire_the_store_the_command_line_a_log_or_a_metric() {
    let mut gateway = Gateway::start(RULES);
    gateway.get_admin().post("/logging?wasm=trace").unwrap();
    send_marked_traffic(&gateway);
    let blocking = "version: 1\nscan: [{ in: results, kinds: [email], action: block }]\n";
    for rules in [&format!("{RULES}mode: observe\n"), blocking] {
        gateway.push_rules(rules);
        send_marked_traffic(&gateway);
    }
    gateway.create_client().call("last", json!({}));
    gateway.find_call(|call| call.get_target() == "last");

    // Confirms that the traffic exercised the code paths that could leak.
    let calls = gateway.list_calls();
    assert!(gateway.read_log().contains("[trace]"));
    assert!(contains_marker(&gateway.server.list_requests()[0].body));
    assert!(
        calls.iter().any(|call| call.outcome.trim.as_ref().is_some_and(|it| it.bytes_saved > 0))
    );
    for ending in [Ending::Answered, Ending::Refused, Ending::Withheld, Ending::Passed] {
        assert!(calls.iter().any(|call| call.outcome.ending() == ending), "{ending:?}");
    }

    let mut outputs = vec![
        ("the gRPC traffic".to_owned(), gateway.tap.get_captured_bytes()),
        ("Envoy's log".into(), gateway.read_log().into()),
        ("Envoy's metrics".into(), gateway.get_admin().get("/stats").unwrap().into()),
        ("the collector's log".into(), gateway.get_collector().read_log().into()),
    ];
    for command in [&["events"][..], &["events", "--json"], &["export"], &["verify"]] {
        let output = gateway.run_weir(command);
        assert!(output.status.success(), "{output:?}");
        outputs.push((command.join(" "), [output.stdout, output.stderr].concat()));
    }
    for file in
        fs::read_dir(gateway.get_data_directory()).unwrap().map(|entry| entry.unwrap().path())
    {
        outputs.extend(fs::read(&file).map(|bytes| (file.display().to_string(), bytes)));
    }
    assert!(outputs.iter().any(|(place, _)| place.ends_with("trail.db")));
    let leaks: Vec<_> =
        outputs.iter().filter(|(_, bytes)| contains_marker(bytes)).map(|it| &it.0).collect();
    let example = calls.iter().find(|call| contains_marker(format!("{call:?}").as_bytes()));
    assert!(leaks.is_empty(), "the marker is in {leaks:?}: {example:?}");
}

#[test]
fn the_keys_are_absent_from_the_configuration_dump_and_the_log() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let output = gateway.get_admin().get("/config_dump").unwrap() + &gateway.read_log();
    assert!(output.contains("WEIR_SIGNING_KEY"));
    for key in ["signing", "digest"] {
        let key = fs::read_to_string(gateway.get_data_directory().join(format!("keys/{key}.key")))
            .unwrap();
        assert!(!output.contains(key.trim()));
    }
}
