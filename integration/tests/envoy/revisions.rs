//! One session in each revision of MCP.

use serde_json::{Value, json};

use crate::common::*;

#[test]
fn the_2024_transport_responds_on_its_get_stream() {
    let gateway = Gateway::shared(RULES);
    let (endpoint, called) = ("/messages/?session_id=5d1c7e", Latch::default());
    let first_message = format!("event: endpoint\r\ndata: {endpoint}\r\n\r\n");
    let events =
        Body::from(first_message.clone()).wait(&called).event(build_card_response()).hang();
    gateway.server.set_handler(move |request| match &*request.method {
        "GET" => Reply::sse_body(events.clone()),
        _ => Reply::new(202, "Accepted"),
    });
    let mut stream = gateway.create_client().request("GET").path("/sse").open();
    assert_eq!(stream.next_event(), endpoint);
    assert_eq!(stream.response.text(), first_message);

    let posted = gateway.create_client().post(build_plain_call().to_string()).path(endpoint).send();
    assert_eq!((posted.status, posted.text()), (202, "Accepted".into()));
    assert_eq!(gateway.server.get_last_request().path, endpoint);
    called.open();
    stream.next_event();
    assert_redacted(&stream.response);

    let call = gateway.find_call(|call| call.get_method() == "tools/call");
    let response_record = gateway.find_call(|call| call.request.shape() == Shape::Answer);
    assert_eq!(call.outcome.ending(), Ending::Deferred);
    assert!(response_record.has_finding("card"));
    let event = gateway.find_event(&call);
    assert_eq!(
        (&event["answer"]["id"], &event["status"]),
        (&json!(response_record.id), &json!("ok"))
    );
}

#[test]
fn each_message_of_a_batch_is_inspected_and_recorded() {
    let gateway = Gateway::shared(RULES);
    let batch = json!([
        mcp::build_call("get_project_issue", json!({})),
        mcp::build_notification("notifications/roots/list_changed", json!({})),
        mcp::with_id(build_plain_call(), "two"),
    ]);
    let rpc_responses = [
        mcp::with_id(build_card_response(), "two"),
        mcp::build_response(mcp::build_text_result(sample::build_issue())),
    ];
    for reply in [
        Reply::json(json!(rpc_responses)),
        Reply::sse(&rpc_responses),
        Reply::sse([json!(rpc_responses)]),
    ] {
        gateway.server.set_reply(reply);
        let response =
            gateway.create_client().header("mcp-protocol-version", "2025-03-26").send(&batch);
        assert_eq!(gateway.server.get_last_request().text(), batch.to_string());
        let text = response.text();
        assert!(text.contains("paid with") && !text.contains(CARD), "{response:?}");
        assert!(text.contains("In review") && !text.contains("avatar_small"), "{response:?}");
    }
    let calls = gateway.wait_for_calls(9);
    assert_eq!(calls.len(), 9);
    for call in calls {
        assert_eq!(call.has_finding("card"), call.get_target() == "lookup");
        assert_eq!(call.outcome.ending() == Ending::Answered, call.get_method() == "tools/call");
    }
}

#[test]
fn a_session_is_forwarded_unchanged_and_names_its_client_in_later_calls() {
    for (revision, number) in
        [("2025-03-26", 20250326), ("2025-06-18", 20250618), ("2025-11-25", 20251125)]
    {
        let gateway = Gateway::shared(DEFAULT_RULES);
        let session = format!("session-of-{revision}");
        let opened =
            mcp::build_response(json!({ "protocolVersion": revision, "capabilities": {} }));
        gateway.server.set_reply(Reply::json(&opened).header("mcp-session-id", &session));
        let response = gateway.create_client().send(build_initialize(revision, "desk-agent"));
        assert_eq!(response.text(), opened.to_string());
        assert_eq!(response.get_header("mcp-session-id"), Some(&*session));

        gateway.server.set_handler(Reply::ok);
        let client = gateway
            .create_client()
            .header("mcp-session-id", &session)
            .header("mcp-protocol-version", revision);
        assert_eq!(
            client.send(mcp::build_notification("notifications/initialized", json!({}))).status,
            202
        );
        assert_eq!(client.send(build_plain_call()).get_result_text(), "ok");
        assert_eq!(client.request("DELETE").send().status, 202);
        assert_eq!(gateway.server.get_last_request().get_header("mcp-session-id"), Some(&*session));

        let first_message = gateway.find_call(|call| call.get_method() == "initialize");
        let call = gateway.find_call(|call| call.get_method() == "tools/call");
        assert_eq!(call.request.revision, number);
        assert!(
            call.request.session.is_some() && call.request.session == first_message.outcome.session
        );
        assert_eq!(gateway.find_event(&call)["request"]["caller"]["declared_client"], "desk-agent");
    }
}

#[test]
fn a_result_on_a_resumed_stream_is_scanned_and_joined_to_its_call() {
    let gateway = Gateway::shared(RULES);
    let priming = "id: 1\nretry: 10\ndata: \n\n";
    gateway.server.set_handler(move |request| match request.get_header("last-event-id") {
        None => Reply::sse_body(priming),
        Some(_) => Reply::sse_body(format!("id: 2\ndata: {}\n\n", build_card_response())),
    });
    let client = gateway.create_client().header("mcp-session-id", "resumed");
    assert_eq!(client.send(build_plain_call()).text(), priming);
    let resumed = client.request("GET").header("last-event-id", "1").send();
    assert_redacted(&resumed);
    assert!(resumed.text().contains("id: 2\n"));

    let calls = gateway.wait_for_calls(2);
    assert_eq!(calls[0].outcome.ending(), Ending::Deferred);
    assert!(calls[1].has_finding("card"));
    assert_eq!(gateway.find_event(&calls[0])["answer"]["id"], calls[1].id);
}

#[test]
fn a_stateless_call_names_its_client_and_keeps_its_headers() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let request = build_stateless_request(
        &gateway.create_client(),
        mcp::build_call("lookup", json!({ "region": "west" })),
    );
    assert_eq!(request.header("mcp-param-region", "west").send().get_result_text(), "ok");
    let received = gateway.server.get_last_request();
    let mirrored =
        ["mcp-method", "mcp-name", "mcp-param-region"].map(|name| received.get_header(name));
    assert_eq!(mirrored, ["tools/call", "lookup", "west"].map(Some));

    let call = gateway.wait_for_call();
    let caller = call.request.caller.unwrap();
    assert_eq!(
        (get_name_text(&caller.declared_client), get_name_text(&caller.declared_version)),
        ("new-agent", "2.0")
    );
    assert_eq!(call.request.revision, 20260728);
}

#[test]
fn a_legacy_server_rejection_of_discovery_is_forwarded_unchanged() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let refusal =
        |id: Value| mcp::with_id(mcp::build_error(-32600, "Missing session ID"), id).to_string();
    for (body, content_type) in [
        (refusal("server-error".into()), "application/json"),
        (refusal(Value::Null), "application/json"),
        ("Bad Request".to_owned(), "text/plain"),
    ] {
        gateway
            .server
            .set_reply(Reply::new(400, body.clone()).header("content-type", content_type));
        let response = build_stateless_request(
            &gateway.create_client(),
            mcp::build_request("server/discover", json!({})),
        )
        .send();
        assert_eq!((response.status, response.text()), (400, body));
    }
    assert!(gateway.wait_for_calls(3).iter().all(|call| call.outcome.http_status == 400));
}

#[test]
fn a_subscription_streams_until_the_client_disconnects() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let updated =
        mcp::build_notification("notifications/resources/updated", json!({ "uri": "a://b" }));
    gateway.server.set_reply(Reply::sse_body(Body::new().event(&updated).event(&updated).hang()));
    let mut stream = build_stateless_request(
        &gateway.create_client(),
        mcp::build_request("subscriptions/listen", json!({})),
    )
    .open();
    assert_eq!([stream.next_message(), stream.next_message()], [updated.clone(), updated]);
    gateway.find_call(|call| call.get_method() == "notifications/resources/updated");
    drop(stream);
    gateway.find_call(|call| call.get_method() == "subscriptions/listen");
}

#[test]
fn an_unreadable_result_on_the_2024_transport_gets_an_error_for_its_id_or_closes_the_stream() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let oversized = format!(r#"{{"text":"{}"}}"#, ".".repeat(33 * MIB));
    let body = Body::from("event: endpoint\ndata: /messages?sessionId=1\n\n")
        .event(r#"{"jsonrpc":"2.0","id":"first","result":{"id":0,"n":NaN}}"#)
        .event(format!(r#"{{"result":{oversized},"jsonrpc":"2.0","id":2}}"#));
    let read_errors = Latch::default();
    gateway
        .server
        .set_reply(Reply::sse_body(body.wait(&read_errors).event(r#"{"result":{"id":0,"#).hang()));
    let mut stream = gateway.create_client().request("GET").path("/sse").open();
    stream.next_event();
    for id in [json!("first"), json!(2)] {
        let message = stream.next_message();
        assert_eq!((&message["id"], &message["error"]["code"]), (&id, &json!(-31000)));
    }
    read_errors.open();
    assert!(stream.finish().is_err());
    let record = gateway.wait_for_call();
    assert!(record.request.link.is_some() && record.outcome.ending() == Ending::Withheld);
}

#[test]
fn a_blocked_notification_on_2026_07_28_becomes_a_comment_and_a_task_keeps_its_notification() {
    let gateway =
        Gateway::shared("version: 1\nscan: [{ in: results, kinds: [card], action: block }]\n");
    let task = json!({ "taskId": "t", "status": "completed", "statusMessage": CARD, "result": mcp::build_text_result(CARD) });
    let task = mcp::build_notification("notifications/tasks", task);
    gateway.server.set_reply(Reply::sse([build_progress(CARD), task]));
    let listen = mcp::build_request("subscriptions/listen", json!({}));
    let response = build_stateless_request(&gateway.create_client(), listen).send();
    assert!(
        response.text().contains("\n: mcp-weir withheld") && !response.text().contains(CARD),
        "{response:?}"
    );
    let [message] = &response.parse_messages()[..] else { panic!("{response:?}") };
    let params = &message["params"];
    assert_eq!((&params["taskId"], &params["result"]["isError"]), (&json!("t"), &json!(true)));
}
