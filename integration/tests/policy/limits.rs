use std::{thread, time::Duration};

use serde_json::json;
use weir_audit::proto::{Ending, Refusal};
use weir_integration::{LinkState, get_name_text, mcp, wait_until};

use crate::fixtures::*;

fn build_rules(keys: &str) -> String {
    format!("policy:\n  limits:\n    - {{ id: searches, tools: [search], {keys} }}\n")
}

#[test]
fn limit_is_exact_across_gateways_and_a_collector_restart() {
    let rules = [BACKGROUND, &build_rules("max_calls: 10, window: 1h, per: [caller]")].concat();
    let mut first = lock_gateway(&rules);
    let second = lock_second_gateway(&first, &rules);
    let user = generate_user();
    let clients = [&first, &second].map(|gateway| connect_as(gateway, &user));
    assert!(passes(&clients[0], "search") && passes(&clients[1], "search"));
    first.kill_collector();
    first.start_collector();
    second.join_collector_of(&first);

    let request = mcp::build_call("search", json!({})).to_string();
    let streams: Vec<_> =
        (0..30).map(|index| clients[index % 2].post(request.clone()).open()).collect();
    let responses = streams.into_iter().map(|stream| stream.finish().unwrap());
    let refused: Vec<_> = responses.filter(|response| response.is_tool_error()).collect();
    assert_eq!(refused.len(), 22);
    assert_eq!(first.server.list_requests().len() + second.server.list_requests().len(), 10);
    assert_refused(&refused[0], "rate limit `searches`; retry in 3");
    assert!(
        passes(&clients[0], "other") && passes(&connect_as(&first, &generate_user()), "search")
    );

    let call = first.find_call(|call| call.outcome.ending() == Ending::Refused);
    let event = first.find_event(&call);
    let judgement = &event["outcome"]["judgement"];
    assert_eq!(
        [&event["decision"], &judgement["refusal"], &judgement["rule"]],
        ["deny", "rate_limit", "searches"]
    );
}

#[test]
fn call_passes_again_after_the_announced_delay() {
    let gateway = lock_gateway(&build_rules("max_calls: 1, window: 1s, per: [caller]"));
    let client = connect_as(&gateway, &generate_user());
    wait_until("a refusal", || {
        client.call("search", json!({})).get_result_text().contains("retry in 1 second")
    });
    thread::sleep(Duration::from_secs(1));
    assert!(passes(&client, "search"));
}

#[test]
fn each_combination_of_dimensions_has_its_own_count() {
    let gateway = lock_gateway(
        "policy: { limits: [{ id: loops, max_calls: 1, window: 1h, per: [caller, tool, arguments] }] }",
    );
    let with_key = |key| gateway.create_client().header("x-api-key", key);
    let results = [
        with_key("a").call("get", json!({ "n": 1, "m": 2 })),
        with_key("a").call("get", json!({ "m": 2.0, "n": 1, "weir_intent": "all" })),
        with_key("a").call("get", json!({ "n": 2 })),
        with_key("a").call("put", json!({ "n": 2 })),
        with_key("b").call("put", json!({ "n": 2 })),
        gateway.create_client().call("put", json!({ "n": 2 })),
        gateway.create_client().header("mcp-session-id", "another").call("put", json!({ "n": 2 })),
    ];
    assert_eq!(
        results.map(|response| response.is_tool_error()),
        [false, true, false, false, false, false, true]
    );
}

#[test]
fn limit_applies_to_a_method_without_a_start_record() {
    let gateway = lock_gateway(
        "policy: { limits: [{ id: lists, methods: [tools/list], max_calls: 1, window: 1h, per: [caller] }] }",
    );
    let client = connect_as(&gateway, &generate_user());
    let codes = [(); 2].map(|()| {
        client.send(mcp::build_request("tools/list", json!({}))).json()["error"]["code"].as_i64()
    });
    assert_eq!(codes, [None, Some(-31000)]);
}

#[test]
fn retried_and_unforwarded_calls_use_no_extra_capacity() {
    let gateway = lock_gateway(
        &[BACKGROUND, &build_rules("max_calls: 3, window: 1h, per: [caller]")].concat(),
    );
    let client = connect_as(&gateway, &generate_user());
    let build_call = |id| mcp::with_id(mcp::build_call("search", json!({})), id);
    let wait_for_retries = || {
        let target_count = gateway.get_stat("weir_delivery_failures") + 2;
        wait_until("retries", || gateway.get_stat("weir_delivery_failures") >= target_count);
    };

    let batch = client.send(json!([1, 2, 3, 4].map(build_call)));
    assert!(batch.text().contains("rate limit") && gateway.server.list_requests().is_empty());

    gateway.tap.set_link_state(LinkState::DropsAcks);
    assert!(passes(&client, "other"), "a call without a limit does not wait");
    assert_refused(&client.send(build_call(1)), "collector");
    gateway.tap.set_link_state(LinkState::Up);
    find_refusal(&gateway, Refusal::CollectorAway);

    gateway.tap.set_link_state(LinkState::DropsAcks);
    let retried = client.post(build_call(1).to_string()).open();
    wait_for_retries();
    gateway.tap.set_link_state(LinkState::Up);
    assert!(!retried.finish().unwrap().is_tool_error());
    assert_eq!([(); 3].map(|()| passes(&client, "search")), [true, true, false]);
}

#[test]
fn observe_mode_records_the_decision_without_waiting() {
    let keys = "max_calls: 2, window: 1h, per: [caller]";
    let mut gateway = lock_gateway(&["mode: observe\n", &build_rules(keys)].concat());
    let client = connect_as(&gateway, &generate_user());
    gateway.tap.set_link_state(LinkState::Down);
    assert!((0..3).all(|_| passes(&client, "search")));
    gateway.tap.set_link_state(LinkState::Up);
    let judgements: Vec<_> =
        gateway.wait_for_calls(3).iter().map(|call| call.get_outcome_judgement()).collect();
    assert_eq!(
        Vec::from_iter(judgements.iter().map(|it| it.refusal())),
        [Refusal::None, Refusal::None, Refusal::RateLimit]
    );
    assert!(judgements[2].observed && get_name_text(&judgements[2].rule) == "searches");

    for delivery in ["", BACKGROUND] {
        gateway.push_rules(
            &["version: 1\n", delivery, &build_rules(&format!("mode: observe, {keys}"))].concat(),
        );
        gateway.clear_calls();
        assert!(passes(&client, "search"));
        let judgement = gateway.wait_for_call().get_outcome_judgement();
        assert_eq!(
            (judgement.refusal(), get_name_text(&judgement.observing_rule)),
            (Refusal::None, "searches")
        );
    }
}
