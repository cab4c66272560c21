//! Every encoding that a real client or server accepts is either inspected or refused.

use std::fs;

use serde_json::json;

use crate::common::*;

fn build_call_text(tool: &str) -> String {
    mcp::build_call(tool, json!({})).to_string()
}

#[test]
fn unambiguous_request_encodings_are_inspected() {
    let gateway = Gateway::shared(RULES);
    type Reencode = fn(String) -> String;
    let encodings: [(Reencode, &str); _] = [
        (|call| format!("[{call}]"), "application/json"),
        (|call| call.replace("\"name\"", r#""n\u0061me""#), "application/json"),
        (
            |call| call.replace("tools/call", r"tools\/call").replace('_', r"\u005f"),
            "application/json",
        ),
        (|call| format!("\u{feff}{call}"), "application/json"),
        (|call| format!("\r\n\t {call}"), "application/json"),
        (|call| call, "Application/JSON"),
        (|call| call, "application/json;charset=UTF-8"),
        (|call| call, "text/plain"),
        (|call| call, "application/x-www-form-urlencoded"),
    ];
    for (spell, content_type) in encodings {
        gateway.server.reset();
        let send = |body: &str| {
            gateway.create_client().post(body).header("content-type", content_type).send()
        };
        let denied = spell(build_call_text(DENIED_TOOL));
        assert!(send(&denied).text().contains("no-deletes"), "{denied} as {content_type}");
        assert_nothing_forwarded(&gateway);
        let allowed = spell(build_call_text("look_up"));
        send(&allowed);
        assert_eq!(gateway.server.get_last_request().text(), allowed);
    }
}

#[test]
fn ambiguous_request_encodings_are_refused() {
    let gateway = Gateway::shared(RULES);
    let with_params =
        |params: &str| format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call",{params}}}"#);
    let denied = build_call_text(DENIED_TOOL);
    let utf16 =
        |bytes: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(bytes).collect();
    let bodies: [Vec<u8>; _] = [
        with_params(r#""params":{"name":"read","name":"delete_issue"}"#).into(),
        with_params(r#""params":{"name":"read","n\u0061me":"delete_issue"}"#).into(),
        with_params(r#""params":{"name":"read","NAME":"delete_issue"}"#).into(),
        with_params(r#""params":{"Name":"delete_issue"}"#).into(),
        with_params(r#""params":{"name":"read"},"params":{"name":"delete_issue"}"#).into(),
        // Go's case folding maps the long s (U+017F) to `s`.
        with_params(r#""params":{"name":"read"},"paramſ":{"name":"delete_issue"}"#).into(),
        with_params(r#""params":{"name":"read","arguments":{"x":NaN}}"#).into(),
        denied.replace(r#""method":"#, r#""method":"ping","Method":"#).into(),
        utf16(u16::to_le_bytes, &denied),
        utf16(u16::to_be_bytes, &denied),
        utf16(u16::to_le_bytes, &format!("\u{feff}{denied}")),
    ];
    for body in bodies {
        let response = gateway.create_client().post(body.clone()).send();
        assert!(response.text().contains("mcp-weir refused"), "{}", String::from_utf8_lossy(&body));
    }
    assert_nothing_forwarded(&gateway);
}

#[test]
fn a_request_with_a_content_coding_is_refused() {
    let gateway = Gateway::shared(RULES);
    let request = gateway.create_client().post(compress_gzip(build_call_text(DENIED_TOOL)));
    for request in [
        request.clone().header("content-encoding", "gzip"),
        request.header("content-encoding", "identity").repeat_header("content-encoding", "GZIP"),
        gateway
            .create_client()
            .post(build_call_text("delete+AF8-issue"))
            .header("content-type", "application/json; charset=utf-7"),
    ] {
        assert_eq!(request.send().status, 415);
    }
    assert_nothing_forwarded(&gateway);
    assert!(
        gateway
            .wait_for_calls(3)
            .iter()
            .all(|call| call.get_request_judgement().refusal() == Refusal::Coding)
    );
}

#[test]
fn results_are_inspected_and_delivered_in_every_encoding() {
    let gateway = Gateway::shared(RULES);
    let rpc_response = build_card_response();
    let sse = |text: String| Reply::sse_body(text);
    let multiline_data = format!("{rpc_response:#}").replace('\n', "\ndata: ");
    let replies = [
        sse(format!("data: {rpc_response}\r\r")),
        sse(format!("event: message\r\ndata: {rpc_response}\r\n\r\n")),
        sse(format!("data:{rpc_response}\n\n")),
        sse(format!("data: {multiline_data}\n\n")),
        sse(format!("\u{feff}data: {rpc_response}\n\n")),
        sse(format!("id: 0\ndata:\n\n: comment\n\ndata: {rpc_response}\n\n")),
        sse(rpc_response.to_string()),
        sse(format!("data: {rpc_response}\n\n"))
            .header("content-type", "Text/Event-Stream;charset=UTF-8"),
        Reply::sse_body(compress_gzip(format!("data: {rpc_response}\n\n")))
            .header("content-encoding", "gzip"),
        Reply::json(&rpc_response).status(201),
        Reply::json(&rpc_response).header("content-type", "application/json; charset=utf-8"),
        Reply::json(&rpc_response).header("content-type", "text/plain"),
        Reply::json(format!("\u{feff}{rpc_response}")),
        Reply::json(mcp::with_id(rpc_response.clone(), "1")),
        Reply::json(rpc_response.to_string().replace("4111", r"\u0034111")),
        Reply::json_body(Body::chunks(compress_gzip(rpc_response.to_string()), 7))
            .header("content-encoding", "gzip"),
    ];
    for (number, reply) in replies.iter().enumerate() {
        println!("encoding {number}");
        gateway.server.set_reply(reply.clone());
        let response = gateway
            .create_client()
            .header("accept-encoding", "gzip, deflate")
            .send(build_plain_call());
        assert_redacted(&response);
        assert!(
            !response.get_result_text().contains(CARD)
                && response.get_header("content-encoding").is_none()
        );
        assert_eq!(
            gateway.server.get_last_request().get_header("accept-encoding"),
            Some("identity")
        );
    }
    for call in gateway.wait_for_calls(replies.len()) {
        assert!(call.has_finding("card") && call.outcome.ending() == Ending::Answered, "{call:?}");
    }
}

#[test]
fn a_result_with_invalid_unicode_is_inspected_and_delivered() {
    let gateway = Gateway::shared(RULES);
    let rpc_response = build_card_response().to_string();
    let (before, after) = rpc_response.split_once(" today").unwrap();
    for broken in [&b" \xff\xc3 "[..], br" \ud800 "] {
        gateway
            .server
            .set_reply(Reply::json_body([before.as_bytes(), broken, after.as_bytes()].concat()));
        let response = gateway.create_client().send(build_plain_call());
        assert!(
            response.text().contains("paid with") && !response.text().contains(CARD),
            "{response:?}"
        );
        assert!(response.body.windows(broken.len()).any(|bytes| bytes == broken), "{response:?}");
    }
}

#[test]
fn a_result_on_the_standalone_stream_is_inspected() {
    let gateway = Gateway::shared(RULES);
    gateway.server.set_reply(Reply::sse([build_card_response()]));
    for accept in ["text/event-stream", "*/*"] {
        assert_redacted(&gateway.create_client().request("GET").header("accept", accept).send());
    }
}

#[test]
fn every_valid_json_document_passes_unchanged_as_argument_and_as_result() {
    let Some(folder) = find_shared_data("corpus/json-accept") else { return };
    let gateway = Gateway::shared(DEFAULT_RULES);
    let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        files.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    assert!(!files.is_empty());
    for file in &files {
        let document = fs::read_to_string(file).unwrap();
        let call = mcp::build_call("lookup", json!({ "value": "@" }))
            .to_string()
            .replace("\"@\"", &document);
        let rpc_response = format!(
            r#"{{"jsonrpc":"2.0","id":1,"result":{{"content":[{}],"structuredContent":{{"value":{document}}}}}}}"#,
            json!({ "type": "text", "text": document }),
        );
        gateway.server.set_reply(Reply::json(&rpc_response));
        assert_eq!(gateway.create_client().send(&call).text(), rpc_response, "{file:?}");
        assert_eq!(gateway.server.get_last_request().text(), call, "{file:?}");
    }
    assert!(
        gateway.wait_for_calls(files.len()).iter().all(|call| call.request.fingerprint.is_some())
    );
}
