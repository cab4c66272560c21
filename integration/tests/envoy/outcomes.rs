//! The outcome fields of a call record.

use std::time::Duration;

use serde_json::json;

use crate::common::*;

#[test]
fn http_status_rpc_code_and_tool_error_are_recorded_separately() {
    let failed = mcp::build_response(
        json!({ "content": [{ "text": "No such row", "type": "text" }], "isError": true }),
    );
    let succeeded = mcp::build_response(json!({ "content": [], "isError": false }));
    for (status, message, code, tool_error) in [
        (200, succeeded, None, false),
        (200, failed.clone(), None, true),
        (500, failed, None, true),
        (200, mcp::build_error(-32602, "No row has the key \"x\""), Some(-32602), false),
        (400, mcp::build_error(-32020, "Header mismatch"), Some(-32020), false),
    ] {
        let gateway = Gateway::shared(DEFAULT_RULES);
        gateway.server.set_reply(Reply::json(&message).status(status));
        let response = gateway.create_client().send(build_plain_call());
        assert_eq!((response.status, response.text()), (status, message.to_string()));

        let call = gateway.wait_for_call();
        let (outcome, is_error) = (&call.outcome, code.is_some() || tool_error);
        assert_eq!(
            (outcome.http_status, outcome.rpc_code, outcome.tool_error),
            (status.into(), code, tool_error)
        );
        assert_eq!((outcome.ending(), outcome.message_withheld), (Ending::Answered, is_error));
        assert_eq!(gateway.find_event(&call)["status"], if is_error { "error" } else { "ok" });
    }
}

#[test]
fn an_error_page_reaches_the_caller_and_the_call_is_unanswered() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let page = "<html><body>Bad gateway</body></html>";
    gateway.server.set_reply(Reply::new(502, page).header("content-type", "text/html"));
    let response = gateway.create_client().send(build_plain_call());
    assert_eq!((response.status, &*response.text()), (502, page));
    let outcome = gateway.wait_for_call().outcome;
    assert_eq!((outcome.ending(), outcome.http_status), (Ending::Unanswered, 502));
}

#[test]
fn the_record_has_the_duration_and_the_sizes() {
    let gateway = Gateway::shared(RULES);
    let rpc_response = mcp::build_response(mcp::build_text_result(sample::build_issue()));
    gateway.server.set_reply(Reply::json(&rpc_response).delay(Duration::from_millis(120)));
    let request = mcp::build_call("get_project_issue", json!({})).to_string();
    let delivered = gateway.create_client().send(&request).body.len();
    let Call { request: asked, outcome, .. } = gateway.wait_for_call();
    let sizes = [asked.bytes, outcome.bytes_received, outcome.bytes_delivered];
    assert_eq!(
        sizes,
        [request.len(), rpc_response.to_string().len(), delivered].map(|size| size as u64)
    );
    assert!(outcome.duration_micros >= 100_000);
}

#[test]
fn a_call_whose_client_disconnects_is_abandoned() {
    let silent = Reply::accepted().delay(TEST_TIMEOUT);
    let streaming = Reply::sse_body(Body::new().event(build_progress("on")).hang());
    for (reply, has_headers) in [(silent, false), (streaming, true)] {
        for http in HTTP_VERSIONS {
            let gateway = Gateway::shared(DEFAULT_RULES);
            gateway.server.set_reply(reply.clone());
            let mut stream =
                gateway.create_client().http(http).post(build_plain_call().to_string()).open();
            wait_until("the call to arrive", || gateway.server.list_requests().len() == 1);
            if has_headers {
                stream.next_message();
            }
            drop(stream);
            assert_eq!(
                gateway.wait_for_call().outcome.ending(),
                Ending::Abandoned,
                "{http:?} {has_headers}"
            );
        }
    }
}

#[test]
fn a_route_timeout_is_recorded_as_timed_out() {
    let gateway = acquire_multi_route_gateway(DEFAULT_RULES);
    gateway.server.set_handler(|request| match &*request.path {
        "/timeout/silent" => Reply::accepted().delay(TEST_TIMEOUT),
        _ => Reply::sse_body(Body::new().event(build_progress("on")).hang()),
    });
    let [silent, streaming] = ["/timeout/silent", "/timeout/streaming"]
        .map(|path| gateway.create_client().post(build_plain_call().to_string()).path(path).open());
    assert_eq!(silent.finish().unwrap().status, 504);
    assert!(streaming.finish().is_err());
    assert!(gateway.wait_for_calls(2).iter().all(|call| call.outcome.ending() == Ending::TimedOut));
}

#[test]
fn an_unreachable_server_is_recorded_as_upstream_down() {
    for http in HTTP_VERSIONS {
        // Envoy may fail on the headers before it has read the body, which names the tool.
        weir_integration::wait_until("a record that names the tool", || {
            let gateway = acquire_multi_route_gateway(DEFAULT_RULES);
            let response = gateway
                .create_client()
                .http(http)
                .post(build_plain_call().to_string())
                .path("/down")
                .send();
            assert_eq!(response.status, 503);
            let call = gateway.wait_for_call();
            assert_eq!(
                (call.outcome.ending(), call.outcome.http_status),
                (Ending::UpstreamDown, 503)
            );
            call.get_target() == "lookup"
        });
    }
}

#[test]
fn a_truncated_response_is_not_forwarded_uninspected() {
    let gateway = Gateway::shared(RULES);
    let rpc_response = build_card_response().to_string();
    gateway
        .server
        .set_reply(Reply::json_body(Body::from(&rpc_response[..rpc_response.len() - 5]).abort()));
    let outcome = gateway.create_client().post(build_plain_call().to_string()).try_send();
    assert!(outcome.is_err() && !format!("{outcome:?}").contains(CARD), "{outcome:?}");
    assert_eq!(gateway.wait_for_call().outcome.ending(), Ending::UpstreamDown);
}

#[test]
fn a_cancelled_call_whose_server_closes_the_stream_is_abandoned() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let client = gateway.create_client().header("mcp-session-id", "cancelling");
    let cancelled = Latch::default();
    gateway
        .server
        .set_reply(Reply::sse_body(Body::new().event(build_progress("on")).wait(&cancelled)));
    let [mut stream, mut other] = [1, 2].map(|id| {
        client
            .post(mcp::with_id(mcp::build_call(&format!("tool{id}"), json!({})), id).to_string())
            .open()
    });
    stream.next_message();
    other.next_message();
    gateway.server.set_reply(Reply::accepted());
    client.send(mcp::build_notification("notifications/cancelled", json!({ "requestId": 1 })));
    cancelled.open();
    for (tool, status, is_cancelled) in [("tool1", "abandoned", true), ("tool2", "error", false)] {
        let event = gateway.find_event(&gateway.find_call(|call| call.get_target() == tool));
        assert_eq!(
            (&event["status"], &event["outcome"]["cancelled"]),
            (&json!(status), &json!(is_cancelled))
        );
    }
}

#[test]
fn the_debug_log_follows_a_call_by_its_id() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.get_admin().post("/logging?wasm=debug").unwrap();
    wait_until("the filter to read the log level", || {
        gateway.create_client().call("traced", json!({}));
        gateway.read_log().contains("target=traced")
    });
    gateway.get_admin().post("/logging?wasm=info").unwrap();
    let log = gateway.read_log();
    let (prefix, _) = log.rsplit_once(": inspected: request_id=").unwrap();
    let id = prefix.rsplit(' ').next().unwrap();
    assert!(
        log.contains(&format!("{id}: ended: ending=Answered")) && log.matches(id).count() >= 3,
        "{log}"
    );
}
