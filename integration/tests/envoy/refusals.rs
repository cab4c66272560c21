//! Each refusal has a format that clients can handle, reaches no server, and is recorded.

use serde_json::json;

use crate::common::*;

const DENY_ALL_RULES: &str = "version: 1\npolicy: { default: deny }\n";

#[test]
fn a_denied_tool_gets_a_tool_error_with_the_same_id_bytes() {
    let gateway = Gateway::shared(RULES);
    let ids = ["7", "12345678901234567890123", r#""a\u0062""#, "-0"];
    for (id, http) in ids.into_iter().flat_map(|id| HTTP_VERSIONS.map(|http| (id, http))) {
        let call = format!(
            r#"{{"method":"tools/call","params":{{"name":"{DENIED_TOOL}"}},"jsonrpc":"2.0","id":{id}}}"#
        );
        let response = gateway.create_client().http(http).send(call);
        assert_eq!(response.status, 200);
        assert_eq!(response.get_header("content-type"), Some("application/json"));
        assert!(response.text().contains(&format!(r#""id":{id},"#)), "{response:?}");
        assert!(response.is_tool_error() && response.get_result_text().contains("no-deletes"));
        let message = response.json();
        assert!(message.as_object().unwrap().keys().eq(["id", "jsonrpc", "result"]));
        assert!(message["result"].as_object().unwrap().keys().eq(["content", "isError"]));
    }
    assert_nothing_forwarded(&gateway);
    for call in gateway.wait_for_calls(8) {
        let judgement = call.get_request_judgement();
        assert_eq!(
            (judgement.decision(), get_name_text(&judgement.rule)),
            (Decision::Deny, "no-deletes")
        );
        assert_eq!((call.get_target(), call.outcome.ending()), (DENIED_TOOL, Ending::Refused));
    }
}

#[test]
fn a_refusal_on_the_newest_revision_names_its_result_type() {
    let gateway = Gateway::shared(RULES);
    let response =
        build_stateless_request(&gateway.create_client(), mcp::build_call(DENIED_TOOL, json!({})))
            .send();
    assert!(response.is_tool_error());
    assert_eq!(response.json()["result"]["resultType"], "complete");
}

#[test]
fn a_denied_non_tool_request_gets_an_error_outside_the_reserved_codes() {
    let gateway = Gateway::shared(DENY_ALL_RULES);
    let response = gateway
        .create_client()
        .send(mcp::build_request("resources/read", json!({ "uri": "a://b" })));
    let code = response.json()["error"]["code"].as_i64().unwrap();
    assert_eq!((response.status, &response.json()["id"]), (200, &json!(1)));
    assert!(!(-32768..=-32000).contains(&code));
    assert_nothing_forwarded(&gateway);
}

#[test]
fn a_refusal_without_an_rpc_response_has_a_4xx_status() {
    let gateway = Gateway::shared(RULES);
    let call = mcp::build_call(DENIED_TOOL, json!({}));
    let client = gateway.create_client();
    for request in [
        client.post(mcp::build_notification("tools/call", call["params"].clone()).to_string()),
        client.post(call.to_string()).path("/messages/?session_id=0a1b2c"),
        client.post(call.to_string()).path("/message?sessionId=0a1b2c"),
    ] {
        let response = request.send();
        assert!((400..500).contains(&response.status), "{response:?}");
    }
    assert_nothing_forwarded(&gateway);
    assert!(gateway.wait_for_calls(3).iter().all(|call| call.outcome.ending() == Ending::Refused));
}

#[test]
fn a_blocked_result_in_mid_stream_keeps_its_event_id() {
    let gateway =
        Gateway::shared("version: 1\nscan: [{ in: results, kinds: [card], action: block }]\n");
    let stream = format!(
        "id: 1\ndata: {}\n\nid: 2\ndata: {}\n\n",
        build_progress("on"),
        build_card_response()
    );
    gateway.server.set_reply(Reply::sse_body(stream));
    let response = gateway.create_client().send(build_plain_call());
    assert_eq!(response.parse_messages().len(), 2);
    assert!(response.is_tool_error() && response.json()["id"] == 1);
    assert!(response.text().contains("id: 2\n") && !response.text().contains(CARD));
    assert_eq!(gateway.wait_for_call().outcome.ending(), Ending::Withheld);
}

#[test]
fn the_policy_evaluates_the_body_and_not_the_mirrored_headers() {
    let gateway = Gateway::shared(RULES);
    let mismatched_client =
        gateway.create_client().header("mcp-method", "ping").header("mcp-name", "lookup");
    assert!(mismatched_client.call(DENIED_TOOL, json!({})).is_tool_error());
    assert_nothing_forwarded(&gateway);
}

#[test]
fn a_param_header_that_requires_redaction_is_not_forwarded() {
    let rules = "version: 1\nscan: [{ in: arguments, kinds: [card], action: redact }]\n";
    let gateway = Gateway::shared(rules);
    for spelling in [CARD, "=?base64?NDExMSAxMTExIDExMTEgMTExMQ==?="] {
        let request = build_stateless_request(
            &gateway.create_client(),
            mcp::build_call("pay", json!({ "card": CARD })),
        );
        let response = request.header("mcp-param-card", spelling).send();
        assert!(response.text().contains("mcp-weir refused"), "{response:?}");
    }
    assert_nothing_forwarded(&gateway);
    assert!(
        gateway
            .server
            .list_aborted_requests()
            .iter()
            .all(|it| it.get_header("mcp-param-card").is_none())
    );
}

#[test]
fn malformed_requests_are_refused_and_recorded() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let call = build_plain_call().to_string();
    let bodies = [
        call[..call.len() - 1].to_owned(),
        format!("{call} trailing"),
        format!("{call}{}", mcp::build_call(DENIED_TOOL, json!({}))),
        call.replace("{}", "{,}"),
        call.replace(r#""lookup""#, "7"),
        "[]".to_owned(),
        String::new(),
    ];
    for (body, http) in bodies.iter().flat_map(|body| HTTP_VERSIONS.map(|http| (body, http))) {
        let response = gateway.create_client().http(http).send(body);
        assert_eq!(response.status, 400, "{body}: {response:?}");
        assert!(response.text().contains("mcp-weir"), "{response:?}");
    }
    assert_nothing_forwarded(&gateway);
    assert!(gateway.wait_for_calls(14).iter().all(|call| call.outcome.ending() == Ending::Refused));
    assert_gateway_healthy(&gateway);
}

#[test]
fn a_second_message_in_a_later_chunk_is_not_forwarded() {
    let gateway = Gateway::shared(RULES);
    let (first, second) =
        (build_plain_call().to_string(), mcp::build_call(DENIED_TOOL, json!({})).to_string());
    for http in HTTP_VERSIONS {
        let body = Body::split(format!("{first}\n{second}"), first.len());
        drop(gateway.create_client().http(http).post(body).try_send());
    }
    gateway.wait_until_idle();
    let requests =
        [gateway.server.list_requests(), gateway.server.list_aborted_requests()].concat();
    assert!(requests.iter().all(|request| !request.text().contains(DENIED_TOOL)));
    assert_gateway_healthy(&gateway);
}

#[test]
fn a_malformed_result_is_withheld() {
    let gateway = Gateway::shared(RULES);
    let malformed = build_card_response().to_string().replace("}]", "},]");
    for reply in [Reply::json(&malformed), Reply::sse([&malformed])] {
        gateway.server.set_reply(reply);
        let response = gateway.create_client().send(build_plain_call());
        assert!(!response.text().contains(CARD), "{response:?}");
        assert_eq!(response.json()["id"], 1, "the call must have a response: {response:?}");
    }
    assert!(gateway.wait_for_calls(2).iter().all(|call| call.outcome.ending() == Ending::Withheld));
    assert_gateway_healthy(&gateway);
}

#[test]
fn a_value_that_a_field_rule_blocks_is_not_forwarded_in_a_header_of_another_name() {
    let gateway = Gateway::shared(
        "version: 1\nscan: [{ kinds: [email], fields: [reply_to], action: block }]\n",
    );
    let call = mcp::build_call("mail", json!({ "reply_to": "kim@example.com", "region": "west" }));
    let request = build_stateless_request(&gateway.create_client(), call.clone())
        .header("mcp-param-region", "west");
    // The delay lets Envoy forward the headers before the filter refuses the call.
    let body = Body::new().pause(std::time::Duration::from_millis(200)).chunk(call.to_string());
    assert!(
        request.header("mcp-param-sender", "kim@example.com").body(body).send().is_tool_error()
    );
    let received =
        poll_until("the aborted request", || gateway.server.list_aborted_requests().pop());
    assert_eq!(
        ["mcp-param-region", "mcp-param-sender"].map(|name| received.get_header(name)),
        [Some("west"), None]
    );
}
