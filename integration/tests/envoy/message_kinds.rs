//! Every kind of message passes, is scanned, and has a record.

use serde_json::json;
use weir_audit::proto::Reply as UserReply;

use crate::common::*;

#[test]
fn every_client_request_is_scanned_in_both_directions_and_recorded() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let methods = [
        "tools/list",
        "tools/call",
        "resources/list",
        "resources/templates/list",
        "resources/read",
        "resources/subscribe",
        "resources/unsubscribe",
        "prompts/list",
        "prompts/get",
        "completion/complete",
        "logging/setLevel",
        "tasks/get",
        "tasks/result",
        "tasks/list",
        "tasks/cancel",
        "server/discover",
        "vendor/unheard-of",
    ];
    let rpc_response = mcp::build_response(json!({ "note": CARD }));
    gateway.server.set_reply(Reply::json(&rpc_response));
    for method in methods {
        let params =
            json!({ "name": "thing", "uri": "a://b", "taskId": "t", "note": "jo@example.com" });
        let request = mcp::build_request(method, params);
        assert_eq!(gateway.create_client().send(&request).text(), rpc_response.to_string());
        assert_eq!(gateway.server.get_last_request().text(), request.to_string());
    }
    for method in methods {
        let call = gateway.find_call(|call| call.get_method() == method);
        assert!(call.has_finding("email") && call.has_finding("card"), "{call:?}");
        assert_eq!(call.outcome.ending(), Ending::Answered);
        assert_eq!(call.get_target() == "thing", ["tools/call", "prompts/get"].contains(&method));
        assert!(call.request.resource.is_some() || method != "resources/read");
    }
}

#[test]
fn a_server_request_and_the_client_response_are_recorded_and_linked() {
    for (method, reply, replies) in [
        (
            "elicitation/create",
            json!({ "action": "accept", "content": { "card": CARD } }),
            &[UserReply::Accept][..],
        ),
        ("elicitation/create", json!({ "action": "decline", "why": CARD }), &[UserReply::Decline]),
        ("elicitation/create", json!({ "action": "cancel", "why": CARD }), &[UserReply::Cancel]),
        ("sampling/createMessage", json!({ "content": { "type": "text", "text": CARD } }), &[]),
        ("roots/list", json!({ "roots": [{ "uri": "file:///a", "name": CARD }] }), &[]),
    ] {
        let gateway = Gateway::shared(DEFAULT_RULES);
        // The server request reuses the call's id: each direction has its own id space.
        let server_request =
            mcp::build_request(method, json!({ "message": "May I write to jo@example.com?" }));
        let (replied, result) =
            (Latch::default(), mcp::build_response(mcp::build_text_result("done")));
        gateway.server.set_reply(Reply::sse_body(
            Body::new().event(&server_request).wait(&replied).event(&result),
        ));
        let client = gateway.create_client().header("mcp-session-id", "asking");
        let mut stream = client.post(build_plain_call().to_string()).open();
        assert_eq!(stream.next_message(), server_request);

        gateway.server.set_reply(Reply::accepted());
        assert_eq!(client.send(mcp::build_response(reply.clone())).status, 202);
        assert_eq!(gateway.server.get_last_request().json(), mcp::build_response(reply));
        replied.open();
        assert_eq!(stream.finish().unwrap().json(), result);

        let call = gateway.find_call(|call| call.get_method() == "tools/call");
        let request_record = gateway.find_call(|call| call.request.sender() == Sender::Server);
        let response_record = gateway.find_call(|call| call.request.shape() == Shape::Answer);
        assert_eq!(
            (call.outcome.ending(), request_record.get_method()),
            (Ending::Answered, method)
        );
        assert!(request_record.has_finding("email") && response_record.has_finding("card"));
        assert!(
            request_record.request.link == response_record.request.link
                && request_record.request.link != call.request.link
        );
        assert_eq!(response_record.request.replies().collect::<Vec<_>>(), replies);
    }
}

#[test]
fn input_required_rounds_are_recorded_and_their_state_is_never_altered() {
    let redacting = |side| format!("  - {{ in: {side}, kinds: [card], action: redact }}\n");
    let gateway = Gateway::shared(&format!(
        "version: 1\nscan:\n{}{}",
        redacting("results"),
        redacting("arguments")
    ));
    let server_request =
        json!({ "method": "elicitation/create", "params": { "message": "Sure?" } });
    let round = json!({ "resultType": "input_required", "inputRequests": { "sure": server_request }, "requestState": CARD });
    gateway.server.set_result(round.clone());
    assert_eq!(
        build_stateless_request(&gateway.create_client(), build_plain_call()).send().json()["result"],
        round
    );

    gateway.server.set_handler(Reply::ok);
    let mut retry = build_plain_call();
    retry["params"]["requestState"] = CARD.into();
    retry["params"]["inputResponses"] = json!({ "sure": { "action": "decline" } });
    build_stateless_request(&gateway.create_client(), retry).send();
    assert_eq!(gateway.server.get_last_request().json()["params"]["requestState"], CARD);

    let calls = gateway.wait_for_calls(2);
    assert!(calls[0].outcome.input_required && !calls[1].outcome.input_required);
    assert!(calls[1].request.replies().eq([UserReply::Decline]));
}

#[test]
fn progress_and_logs_are_scanned_and_counted_on_their_call() {
    let gateway = Gateway::shared(RULES);
    let log = mcp::build_notification(
        "notifications/message",
        json!({ "level": "info", "data": [CARD] }),
    );
    let done = mcp::build_response(mcp::build_text_result("done"));
    gateway.server.set_reply(Reply::sse([
        build_progress("jo@example.com"),
        log,
        build_progress("half"),
        done,
    ]));
    let response = gateway.create_client().send(build_plain_call());
    assert!(
        response.parse_messages().len() == 4 && !response.text().contains(CARD),
        "{response:?}"
    );

    let call = gateway.wait_for_call();
    assert_eq!((call.outcome.notifications, gateway.list_calls().len()), (3, 1));
    assert!(call.has_finding("email") && call.has_finding("card"));
}

#[test]
fn a_task_result_is_scanned_on_any_stream_and_has_the_task_digest() {
    let gateway = Gateway::shared(RULES);
    let client = gateway.create_client().header("mcp-session-id", "tasks");
    gateway.server.set_result(json!({ "task": { "taskId": "task-9", "status": "working" } }));
    client.send(build_plain_call());

    let result = build_card_response()["result"].take();
    let finished = json!({ "taskId": "task-9", "status": "completed", "result": result });
    for (method, result) in [("tasks/result", &result), ("tasks/get", &finished)] {
        gateway.server.set_result(result.clone());
        let text = client.send(mcp::build_request(method, json!({ "taskId": "task-9" }))).text();
        assert!(text.contains("paid with") && !text.contains(CARD), "{text}");
    }
    gateway
        .server
        .set_reply(Reply::sse([mcp::build_notification("notifications/tasks", finished)]));
    let text = client.request("GET").send().text();
    assert!(text.contains("paid with") && !text.contains(CARD), "{text}");

    let calls = gateway.wait_for_calls(4);
    assert!(calls[0].outcome.task.is_some());
    for later in &calls[1..] {
        assert!(
            later.request.task == calls[0].outcome.task && later.has_finding("card"),
            "{later:?}"
        );
    }
}

#[test]
fn a_cancellation_is_forwarded_and_recorded() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let cancel = mcp::build_notification(
        "notifications/cancelled",
        json!({ "requestId": 1, "reason": CARD }),
    );
    assert_eq!(gateway.create_client().send(&cancel).status, 202);
    assert_eq!(gateway.server.get_last_request().json(), cancel);
    let call = gateway.wait_for_call();
    assert_eq!(
        (call.get_method(), call.outcome.ending()),
        ("notifications/cancelled", Ending::Passed)
    );
    assert!(call.has_finding("card"));
}

#[test]
fn pings_are_only_counted() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.server.set_result(json!({}));
    for _ in 0..5 {
        let pong =
            gateway.create_client().send(json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" }));
        assert_eq!(pong.json(), mcp::build_response(json!({})));
    }
    wait_until("a heartbeat", || {
        gateway.list_heartbeats().iter().map(|it| it.pings).sum::<u64>() >= 5
    });
    assert!(gateway.list_calls().is_empty());
}
