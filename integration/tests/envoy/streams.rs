//! Framing: both HTTP versions on both sides, trailers, and bodies split at every offset.

use serde_json::json;

use crate::common::*;

#[test]
fn both_http_versions_work_on_both_sides_with_and_without_trailers() {
    let gateway = acquire_multi_route_gateway(RULES);
    let call = mcp::build_call("lookup", json!({ "weir_intent": "why", "key": 1 })).to_string();
    let rpc_response = build_card_response();
    let mut calls = 0;
    for (http, path) in
        HTTP_VERSIONS.into_iter().flat_map(|http| [(http, "/mcp"), (http, "/http2")])
    {
        for (sse, trailers) in [(false, false), (false, true), (true, false), (true, true)] {
            let end = |body: Body| if trailers { body.trailer("x-checksum", "1") } else { body };
            gateway.server.set_reply(match sse {
                true => Reply::sse_body(end(Body::new()
                    .event(build_progress("on"))
                    .event(&rpc_response))),
                false => Reply::json_body(end(rpc_response.to_string().into())),
            });
            let client = gateway.create_client().http(http).header("te", "trailers");
            let response = client.post(end(call.clone().into())).path(path).send();
            assert_redacted(&response);
            let (received, case) =
                (gateway.server.get_last_request(), format!("{http:?} {path} {sse} {trailers}"));
            assert_eq!(received.json()["params"]["arguments"], json!({ "key": 1 }), "{case}");
            assert_eq!(received.version == hyper::Version::HTTP_2, path == "/http2", "{case}");
            assert_eq!(received.trailers.contains_key("x-checksum"), trailers, "{case}");
            assert_eq!(response.trailers.contains_key("x-checksum"), trailers, "{case}");
            calls += 1;
        }
    }
    assert!(
        gateway.wait_for_calls(calls).iter().all(|call| call.outcome.ending() == Ending::Answered)
    );
}

#[test]
fn an_error_page_that_ends_with_trailers_is_delivered_completely() {
    let gateway = Gateway::shared("version: 1\n");
    let page = "Something broke. Write to help@example.com.";
    gateway.server.set_reply(Reply::new(500, Body::from(page).trailer("x-checksum", "1")));
    assert_eq!(gateway.create_client().call("lookup", json!({})).text(), page);
    assert!(gateway.wait_for_call().has_finding("email"));
}

#[test]
fn a_denied_or_truncated_call_with_trailers_is_not_forwarded() {
    let gateway = Gateway::shared(RULES);
    let denied = mcp::build_call(DENIED_TOOL, json!({})).to_string();
    for http in HTTP_VERSIONS {
        let send = |text: &str| {
            gateway.create_client().http(http).post(Body::from(text).trailer("x-a", "1")).send()
        };
        assert!(send(&denied).is_tool_error());
        assert_eq!(send(&denied[..denied.len() - 1]).status, 400);
    }
    assert_nothing_forwarded(&gateway);
}

#[test]
fn an_unmodified_message_is_forwarded_byte_for_byte() {
    let gateway = Gateway::shared(RULES);
    let call = " {\"params\" : {\"arguments\":{\"n\":1.50E+2,\"s\":\"\\u00e9\\/\"},\"name\":\"lookup\"},\r\n\
        \t\"method\":\"tools/call\",\"jsonrpc\":\"2.0\",\"id\":9007199254740993}\n";
    let rpc_response = r#"{"result":{"content":[{"text":"\ud83d\ude00 -0.0","type":"text"}]}, "jsonrpc":"2.0","id":9007199254740993}"#;
    let stream = format!(": hello\r\n\r\nretry: 5\nid: a\nevent: message\ndata:{rpc_response}\r\r");
    for (reply, expected) in
        [(Reply::json(rpc_response), rpc_response), (Reply::sse_body(&*stream), &stream)]
    {
        gateway.server.set_reply(reply);
        assert_eq!(gateway.create_client().send(call).text(), expected);
        assert_eq!(gateway.server.get_last_request().text(), call);
    }
}

#[test]
fn chunk_boundaries_do_not_affect_the_output() {
    let gateway = Gateway::shared(RULES);
    let call = mcp::build_call("lookup", json!({ "q": "é\"}", "weir_intent": "ü" })).to_string();
    let rpc_response = mcp::build_response(mcp::build_text_result(format!("€\\ {CARD}")));
    let stream = format!("\u{feff}id: 1\r\ndata: {rpc_response}\r\n\r\n");
    for (text, reply) in [
        (rpc_response.to_string(), Reply::json_body as fn(Body) -> Reply),
        (stream, Reply::sse_body),
    ] {
        let exchange = |at: usize| {
            gateway.server.set_reply(reply(Body::split(&text, at % text.len())));
            let request = gateway
                .create_client()
                .http(HTTP_VERSIONS[at % 2])
                .post(Body::split(&call, at % call.len()));
            (request.send().text(), gateway.server.get_last_request().json())
        };
        let whole = exchange(0);
        assert!(whole.0.contains('€') && !whole.0.contains(CARD), "{whole:?}");
        for at in 1..text.len().max(call.len()) {
            assert_eq!(exchange(at), whole, "split at {at}");
        }
    }
}

#[test]
fn each_event_is_forwarded_as_soon_as_it_is_complete() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    for line_end in ["\n", "\r\n", "\r"] {
        let (gate, event) = (Latch::default(), |message| {
            format!("data: {}{line_end}{line_end}", build_progress(message))
        });
        let second = event("two");
        let body = Body::from(event("one") + &second[..9]).wait(&gate).chunk(&second[9..]).hang();
        gateway.server.set_reply(Reply::sse_body(body));
        let mut stream = gateway.create_client().request("GET").open();
        assert_eq!(stream.next_message(), build_progress("one"));
        gate.open();
        assert_eq!(stream.next_message(), build_progress("two"));
    }
}

#[test]
fn the_headers_of_an_idle_stream_are_forwarded_immediately() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.server.set_reply(Reply::sse_body(Body::new().hang()));
    assert_eq!(gateway.create_client().request("GET").open().wait_for_status(), 200);
}

#[test]
fn an_unterminated_last_event_is_not_forwarded_uninspected() {
    let gateway = Gateway::shared(RULES);
    let body = Body::from(format!("data: {}\n", build_card_response()));
    for body in [body.clone(), body.trailer("x-a", "1")] {
        gateway.server.set_reply(Reply::sse_body(body));
        let response = gateway.create_client().header("te", "trailers").send(build_plain_call());
        assert!(!response.text().contains(CARD), "{response:?}");
    }
}

#[test]
fn a_request_truncated_by_a_disconnect_is_not_forwarded() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    for http in HTTP_VERSIONS {
        let half = Body::from(&build_plain_call().to_string()[..30]).abort();
        assert!(gateway.create_client().http(http).post(half).try_send().is_err());
    }
    assert_nothing_forwarded(&gateway);
    assert_gateway_healthy(&gateway);
}

#[test]
fn an_error_page_that_ends_with_trailers_is_redacted_and_delivered() {
    let gateway = Gateway::shared(RULES);
    for (http, filler_count) in HTTP_VERSIONS
        .into_iter()
        .zip([1, 20_000])
        .chain([(HttpVersion::One, 20_000), (HttpVersion::Two, 1)])
    {
        let page = format!("\nCard {CARD} was declined.{}", " Sorry.".repeat(filler_count));
        let body = Body::split(&page, 12).trailer("x-checksum", "1");
        gateway.server.set_reply(Reply::new(500, body));
        let text = gateway.create_client().http(http).send(build_plain_call()).text();
        assert!(text.starts_with("\nCard ") && !text.contains(CARD), "{text:.100}");
        assert_eq!(text.matches(" Sorry.").count(), filler_count);
    }
}

#[test]
fn a_call_with_trailing_data_is_recorded_as_refused_only_if_it_was_not_forwarded() {
    for delivery in ["confirmed", "background"] {
        let gateway = Gateway::shared(&format!("version: 1\naudit: {{ delivery: {delivery} }}\n"));
        let (call, acknowledged) = (build_plain_call().to_string(), Latch::default());
        let body = Body::new().chunk(&*call).wait(&acknowledged).chunk(" ");
        let body = body.pause(std::time::Duration::from_millis(100)).chunk("x");
        let record_count = gateway.tap.list_records().len();
        let stream = gateway.create_client().post(body).open();
        wait_until("the start record", || gateway.tap.list_records().len() > record_count);
        acknowledged.open();
        let response = stream.finish().unwrap();
        let ending = gateway.find_call(|call| call.get_target() == "lookup").outcome.ending();
        if delivery == "confirmed" {
            assert!(response.is_tool_error() && ending == Ending::Refused, "{response:?}");
            assert_nothing_forwarded(&gateway);
        } else {
            assert_eq!((&*response.get_result_text(), ending), ("ok", Ending::Answered));
            assert_eq!(gateway.server.get_last_request().text(), format!("{call} "));
        }
    }
}
