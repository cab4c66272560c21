//! A message within each limit is forwarded. A message above it is refused with an explanation, and
//! the next call succeeds.

use serde_json::{Value, json};

use crate::common::*;

const MESSAGE_LIMIT_BYTES: usize = 32 * MIB;

/// Replaces the `@` in `message` with padding, so that the result is exactly `bytes` long.
fn pad_to_size(message: Value, bytes: usize) -> String {
    let text = message.to_string();
    text.replace('@', &".".repeat(bytes - text.len() + 1))
}

fn build_call_of_size(bytes: usize) -> String {
    pad_to_size(mcp::build_call("store", json!({ "text": "@" })), bytes)
}

fn build_response_of_size(bytes: usize) -> String {
    pad_to_size(mcp::build_response(mcp::build_text_result("@")), bytes)
}

fn assert_largest_message_forwarded(gateway: &Gateway, http: HttpVersion) {
    let (call, answer) =
        (build_call_of_size(MESSAGE_LIMIT_BYTES), build_response_of_size(MESSAGE_LIMIT_BYTES));
    gateway.server.set_reply(Reply::json(&answer));
    let response = gateway.create_client().http(http).send(&call);
    assert!(response.body == answer.as_bytes(), "{http:?}: {response:?}");
    assert!(gateway.server.get_last_request().body == call.as_bytes());
    assert_eq!(gateway.wait_for_call().request.bytes, MESSAGE_LIMIT_BYTES as u64);
}

#[test]
fn the_largest_message_is_forwarded_with_the_default_configuration() {
    for http in HTTP_VERSIONS {
        assert_largest_message_forwarded(&Gateway::shared(DEFAULT_RULES), http);
    }
}

#[test]
fn the_largest_message_is_forwarded_with_a_small_buffer_limit() {
    assert_largest_message_forwarded(&acquire_multi_route_gateway(DEFAULT_RULES), HttpVersion::One);
}

#[test]
fn the_size_limit_applies_to_each_event_and_not_to_the_stream() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.server.set_reply(Reply::sse([
        pad_to_size(build_progress("@"), 12 * MIB),
        build_response_of_size(MESSAGE_LIMIT_BYTES - 100),
    ]));
    let response = gateway.create_client().send(build_plain_call());
    assert!(response.body.len() > MESSAGE_LIMIT_BYTES + 11 * MIB, "{response:?}");
    assert_eq!(gateway.wait_for_call().outcome.ending(), Ending::Answered);
}

#[test]
fn an_oversized_request_is_refused_before_end_of_stream() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let client = gateway.create_client().http(HttpVersion::Two);
    let declared = client
        .post(Body::from("{").hang())
        .header("content-length", &(MESSAGE_LIMIT_BYTES + 1).to_string());
    assert_eq!(declared.open().wait_for_status(), 413);
    assert_eq!(
        client
            .post(Body::from(build_call_of_size(MESSAGE_LIMIT_BYTES + 1)).hang())
            .open()
            .wait_for_status(),
        413
    );
    assert_nothing_forwarded(&gateway);
    assert!(
        gateway
            .wait_for_calls(2)
            .iter()
            .all(|call| call.get_request_judgement().refusal() == Refusal::TooLarge)
    );
    assert_gateway_healthy(&gateway);
}

#[test]
fn an_oversized_result_or_a_gzip_bomb_is_withheld_before_end_of_stream() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let prefix = r#"{"jsonrpc":"2.0","id":1,"result":{"text":""#;
    // Gzip members concatenate, so this decompresses to 4 GiB.
    let bomb = [compress_gzip(prefix), compress_gzip(".".repeat(MIB)).repeat(4096)].concat();
    for reply in [
        Reply::json_body(Body::from(build_response_of_size(MESSAGE_LIMIT_BYTES + 1)).hang()),
        Reply::sse_body(
            Body::from(format!("data: {}", build_response_of_size(MESSAGE_LIMIT_BYTES + MIB)))
                .hang(),
        ),
        Reply::json_body(Body::from(bomb).hang()).header("content-encoding", "gzip"),
    ] {
        gateway.server.set_reply(reply);
        let mut stream = gateway.create_client().post(build_plain_call().to_string()).open();
        let response = stream.read_until(|response| !response.parse_messages().is_empty());
        assert!(response.text().contains("32 MiB") && response.json()["id"] == 1, "{response:?}");
    }
    for call in gateway.wait_for_calls(3) {
        assert_eq!(
            (call.outcome.ending(), call.get_outcome_judgement().refusal()),
            (Ending::Withheld, Refusal::TooLarge)
        );
    }
    assert_gateway_healthy(&gateway);
}

#[test]
fn an_unsupported_response_coding_becomes_an_error_that_names_it() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    for (coding, named) in [("br", "br"), ("zstd", "zstd"), ("gzip", "mcp-weir")] {
        gateway
            .server
            .set_reply(Reply::json("\u{1b}not what it says").header("content-encoding", coding));
        let response = gateway.create_client().send(build_plain_call());
        assert!(response.json()["id"] == 1 && response.text().contains(named), "{response:?}");
        assert_eq!(response.get_header("content-encoding"), None);
    }
    assert!(gateway.wait_for_calls(3).iter().all(|call| call.outcome.ending() == Ending::Withheld));
}

#[test]
fn nesting_is_limited_to_256_levels() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    // Each template already has a nesting depth of 3.
    let nested = |template: Value, depth: usize| {
        let arrays = "[".repeat(depth - 3) + &"]".repeat(depth - 3);
        template.to_string().replace("\"@\"", &arrays)
    };
    let call = |depth| nested(mcp::build_call("deep", json!({ "value": "@" })), depth);
    let rpc_response = |depth| {
        nested(mcp::build_response(json!({ "structuredContent": { "value": "@" } })), depth)
    };
    gateway.server.set_reply(Reply::json(rpc_response(256)));
    assert_eq!(gateway.create_client().send(call(256)).text(), rpc_response(256));

    for depth in [257, 1_000_000] {
        let response = gateway.create_client().send(call(depth));
        assert!(response.status == 400 && response.text().contains("256"), "{response:?}");
        gateway.server.set_reply(Reply::json(rpc_response(depth)));
        assert!(gateway.create_client().send(build_plain_call()).text().contains("256"));
    }
    let calls = gateway.wait_for_calls(5);
    let too_deep = |call: &&Call| {
        [call.get_request_judgement(), call.get_outcome_judgement()]
            .iter()
            .any(|it| it.refusal() == Refusal::TooDeep)
    };
    assert_eq!(calls.iter().filter(too_deep).count(), 4);
    assert_gateway_healthy(&gateway);
}

#[test]
fn a_batch_is_limited_to_100_messages() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let batch = |message: Value, count| {
        (0..count).map(|id| mcp::with_id(message.clone(), id)).collect::<Value>()
    };
    let refused = gateway.create_client().send(batch(build_plain_call(), 101));
    assert!(refused.status == 400 && refused.text().contains("100"), "{refused:?}");
    assert_nothing_forwarded(&gateway);

    let rpc_responses = batch(mcp::build_response(mcp::build_text_result("ok")), 100);
    gateway.server.set_reply(Reply::json(&rpc_responses));
    assert_eq!(gateway.create_client().send(batch(build_plain_call(), 100)).json(), rpc_responses);
    assert_eq!(
        gateway
            .wait_for_calls(101)
            .iter()
            .filter(|call| call.outcome.ending() == Ending::Answered)
            .count(),
        100
    );
}
