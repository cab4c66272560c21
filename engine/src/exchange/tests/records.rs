//! Tests of the record fields of a call, and of the absence of payload from records.

use prost::Message;
use weir_audit::proto::{Ending, Reply as UserReply, Sender, Shape};

use super::*;

#[test]
fn http_status_rpc_code_and_tool_error_are_recorded_separately() {
    let tool = || build_post(build_call("x", json!({})));
    let error =
        |id: Tree| json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32602, "message": "m"}});
    let get_error_fields = |scenario: Scenario| {
        let seen = scenario.run();
        assert_eq!(seen.downstream_body, scenario.response);
        let outcome = seen.get_outcome();
        (outcome.http_status, outcome.rpc_code, outcome.tool_error, outcome.message_withheld)
    };
    assert_eq!(get_error_fields(tool()), (200, None, false, false));
    assert_eq!(
        get_error_fields(tool().with_response(build_response(json!({"isError": true})))),
        (200, None, true, true)
    );
    assert_eq!(
        get_error_fields(tool().with_response(error(json!(1)))),
        (200, Some(-32602), false, true)
    );
    for id in [Tree::Null, json!("server-error")] {
        let rejected = tool().with_response(error(id)).with_response_header((":status", "400"));
        assert_eq!(get_error_fields(rejected), (400, Some(-32602), false, true));
    }
    let login = tool()
        .with_response(json!({"error": "invalid_token"}))
        .with_response_header((":status", "401"));
    assert_eq!(get_error_fields(login), (401, None, false, true));
}

#[test]
fn a_call_without_a_response_records_the_cause() {
    let ending = |cut_off, scenario: Scenario| {
        Scenario { reset_details: cut_off, ..scenario }.run().get_outcome().ending()
    };
    let build_empty_response = || build_post(build_call("x", json!({}))).with_response("");
    assert_eq!(
        ending(Some("downstream_remote_disconnect"), build_empty_response()),
        Ending::Abandoned
    );
    assert_eq!(ending(Some("response_timeout"), build_empty_response()), Ending::TimedOut);
    let down = "upstream_reset_before_response_started{connection_timeout}";
    assert_eq!(ending(Some(down), build_empty_response()), Ending::UpstreamDown);
    assert_eq!(ending(None, build_empty_response()), Ending::Unanswered);
    assert_eq!(
        ending(
            None,
            build_empty_response().with_response("id: 1\ndata:\n\n").with_response_header(SSE)
        ),
        Ending::Deferred
    );
}

#[test]
fn a_response_on_another_stream_has_the_link_of_its_call() {
    let legacy = |session: &str| {
        let scenario = build_post(build_call("x", json!({})))
            .with_header(":path", &format!("/m?session_id={session}"));
        scenario.with_response("Accepted").with_response_header((":status", "202")).run()
    };
    let result = json!({"jsonrpc": "2.0", "id": "1", "result": {"content": []}});
    let stream =
        build_get_stream(&format!("event: endpoint\ndata: /m?session_id=s\n\ndata: {result}\n\n"))
            .run();
    assert_eq!(
        (legacy("s").get_outcome().ending(), stream.get_request().shape()),
        (Ending::Deferred, Shape::Answer)
    );
    assert!(stream.get_request().link.is_some());
    assert_eq!(stream.get_request().link, legacy("s").get_request().link);
    assert_ne!(stream.get_request().link, legacy("t").get_request().link);
}

#[test]
fn a_server_request_and_its_response_share_a_link() {
    let in_session = |scenario: Scenario| scenario.with_header("mcp-session-id", "s").run();
    let server_request = in_session(build_get_stream(&format!(
        "data: {}\n\n",
        build_request("elicitation/create", json!({}))
    )));
    let reply =
        in_session(build_post(build_response(json!({"action": "decline"}))).with_response(""));
    assert_eq!(
        (server_request.get_request().sender(), &server_request.get_request().link),
        (Sender::Server, &reply.get_request().link)
    );
    assert_eq!(Vec::from_iter(reply.get_request().replies()), [UserReply::Decline]);
    assert_ne!(
        reply.get_request().link,
        in_session(build_post(build_call("x", json!({})))).get_request().link
    );
}

#[test]
fn pings_and_progress_are_counted_not_recorded() {
    let ping =
        build_post(build_request("ping", json!({}))).with_response(build_response(json!({}))).run();
    assert_eq!((ping.pings, ping.records.len()), (1, 0));
    let log = json!({"method": "notifications/message", "params": {"data": "kim@example.com"}});
    let progress = json!({"method": "notifications/progress"});
    let events =
        format!("data: {progress}\n\ndata: {log}\n\ndata: {}\n\n", build_text_response("done"));
    let seen = build_post(build_call("x", json!({})))
        .with_response(events)
        .with_response_header(SSE)
        .run();
    assert_eq!((seen.records.len(), seen.get_outcome().notifications), (2, 2));
    assert_eq!(seen.get_outcome_judgement().findings.len(), 1);
}

#[test]
fn unparsable_input_above_the_rate_limit_is_only_counted() {
    let mut records = RecordBuffer::new(1);
    assert_eq!(
        (0..10_000)
            .filter(|&now| records.try_acquire_record_token(Timestamp::from_micros(now * 100)))
            .count(),
        209
    );
}

#[test]
fn the_user_comes_from_verified_claims_and_can_be_digested() {
    let scenario = build_post(build_call("x", json!({})))
        .with_header("x-user", "root")
        .with_user("kim@example.com");
    let user =
        |scenario: &Scenario| scenario.run().get_request().caller.clone().unwrap().user.unwrap();
    assert_eq!(user(&scenario).as_str(), "kim@example.com");
    assert!(
        user(&scenario.with_rules("identity: { digest_user: true }")).as_str().starts_with('#')
    );
}

#[test]
fn no_payload_reaches_a_record() {
    const MARKER: &str = "quokka";
    let name = format!("{MARKER}@example.com");
    let meta = json!({
        "progressToken": MARKER, "mcp-weir/intent": MARKER, "traceparent": MARKER,
        "io.modelcontextprotocol/clientInfo": {"name": name, "version": name},
    });
    let params = json!({
        "name": name, "uri": MARKER, "arguments": {MARKER: MARKER}, "taskId": MARKER,
        "requestId": MARKER, "cursor": MARKER, "_meta": meta,
    });
    let result = json!({"content": [{"text": name}], "tools": [{"name": name}], "taskId": MARKER});
    let error = json!({"code": MARKER, "message": MARKER, "data": MARKER});
    let mut records = 0;
    for method in ["tools/call", "resources/read", "tools/list", "notifications/cancelled", &name] {
        let request = json!({"id": MARKER, "method": method, "params": params});
        let events = [
            json!({"id": MARKER, "result": result}),
            json!({"id": 2, "error": error}),
            request.clone(),
        ];
        let mut scenario = build_post(request)
            .with_header(":path", &format!("/{MARKER}?{MARKER}"))
            .with_response_header(SSE);
        for header in ["mcp-session-id", "x-api-key", "x-request-id", "traceparent", "mcp-name"] {
            scenario = scenario.with_header(header, MARKER);
        }
        let scenario =
            scenario.with_response(events.map(|event| format!("data: {event}\n\n")).concat());
        for (record, _) in scenario
            .with_rules(&format!("pins: {{ tools: {{ a: {{ digest: 'sha256:{:064}' }} }} }}", 0))
            .run()
            .records
        {
            assert!(
                memchr::memmem::find(&record.encode_to_vec(), MARKER.as_bytes()).is_none(),
                "{record:?}"
            );
            records += 1;
        }
    }
    assert!(records >= 15, "{records}");
}
