//! A call is trimmed, scanned, evaluated against the policy and recorded.

use std::fs;

use serde_json::{Value, json};

use crate::common::*;

const TOOL: &str = "get_project_issue";
const GROUPS: [&str; 5] = ["history", "comments", "permissions", "links", "custom_fields"];

fn acquire_tracker_gateway(rules: &str) -> SharedGateway {
    let gateway = Gateway::shared(rules);
    gateway.server.set_handler(sample::handle_request);
    gateway
}

fn list_returned_groups(response: &Response) -> Vec<&'static str> {
    let issue: Value = serde_json::from_str(&response.get_result_text()).unwrap();
    assert_eq!(issue["status"]["name"], "In review");
    assert_eq!(issue["assignee"]["display_name"], "Sample developer");
    assert_eq!(issue["story_points"], 5, "no rule names this field");
    assert!(issue.get("self").is_none() && !response.text().contains("avatar_small"));
    GROUPS.into_iter().filter(|&group| issue.get(group).is_some()).collect()
}

#[test]
fn each_intent_selects_the_expected_groups() {
    let gateway = acquire_tracker_gateway(RULES);
    for (question, groups) in [
        ("What is the status of PROJ-12, and who owns it?", &[][..]),
        ("How has PROJ-12 changed over time?", &["history"]),
        ("What did people say in the discussion?", &["comments"]),
        ("Is this user allowed to transition it?", &["permissions"]),
        ("Anything odd about this one?", &GROUPS),
    ] {
        let arguments = json!({ "key": "PROJ-12", "weir_intent": question });
        assert_eq!(
            list_returned_groups(&gateway.create_client().call(TOOL, arguments)),
            groups,
            "{question}"
        );
    }
}

#[test]
fn every_source_of_intent_works_and_none_reaches_the_server() {
    let gateway = acquire_tracker_gateway(RULES);
    let client = gateway.create_client();
    let mut in_meta = mcp::build_call(TOOL, json!({}));
    in_meta["params"]["_meta"] = json!({ "mcp-weir/intent": "history" });
    for response in [
        client.call(TOOL, json!({ "weir_intent": "history" })),
        client.send(in_meta),
        client.clone().header("x-weir-intent", "history").call(TOOL, json!({})),
        client.call(TOOL, json!({ "expand": "history" })),
    ] {
        assert_eq!(list_returned_groups(&response), ["history"]);
    }
    for received in gateway.server.list_requests() {
        assert_eq!(received.json()["params"]["name"], TOOL);
        assert!(!format!("{:?} {}", received.headers, received.text()).contains("intent"));
    }
}

#[test]
fn an_empty_intent_is_stripped_even_from_a_tool_without_rules() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    for intent in [json!(null), json!(""), json!("why?")] {
        gateway.create_client().call("lookup", json!({ "a": 1, "weir_intent": intent, "z": 2 }));
        assert_eq!(
            gateway.server.get_last_request().json()["params"]["arguments"],
            json!({ "a": 1, "z": 2 })
        );
    }
}

#[test]
fn the_intent_is_advertised_on_read_tools_in_stable_bytes() {
    let gateway = acquire_tracker_gateway(DEFAULT_RULES);
    let [first, second] =
        [(); 2].map(|()| gateway.create_client().send(mcp::build_request("tools/list", json!({}))));
    assert_eq!(first.body, second.body);
    for tool in first.json()["result"]["tools"].as_array().unwrap() {
        let advertised = tool["inputSchema"]["properties"].get("weir_intent").is_some();
        assert_eq!(advertised, tool["name"] != DENIED_TOOL, "{tool}");
    }
}

#[test]
fn observe_mode_modifies_nothing_and_records_its_decisions() {
    let gateway = acquire_tracker_gateway(&format!("{RULES}mode: observe\n"));
    let client = gateway.create_client();
    let issue = client.call(TOOL, json!({ "weir_intent": "status" }));
    assert_eq!(issue.json()["result"], mcp::build_text_result(sample::build_issue()));
    assert!(!gateway.server.get_last_request().text().contains("weir_intent"));
    assert!(client.call("get_billing_note", json!({})).text().contains(CARD));
    assert_eq!(client.call(DENIED_TOOL, json!({})).get_result_text(), "Deleted.");

    let calls = gateway.wait_for_calls(3);
    assert!(calls[0].outcome.trim.as_ref().unwrap().bytes_saved > 0);
    assert!(calls[1].has_finding("card"));
    let judgement = calls[2].get_request_judgement();
    assert_eq!((judgement.decision(), judgement.observed), (Decision::Deny, true));
    assert_eq!(calls[2].outcome.ending(), Ending::Answered);
}

#[test]
fn observe_mode_delivers_a_large_chunked_result_that_ends_with_a_newline() {
    let gateway = Gateway::shared("version: 1\nmode: observe\n");
    let result = mcp::build_text_result(sample::generate_prose(sample::ENGLISH, 100_000));
    let text = format!("{}\n", mcp::build_response(result));
    let (start, end) = text.as_bytes().split_at(text.len() - 100);
    let delay = std::time::Duration::from_millis(50);
    let body = weir_integration::Body::new().chunk(start).pause(delay).chunk(end).pause(delay);
    gateway.server.set_reply(Reply::json_body(body));
    let response =
        gateway.create_client().send(mcp::with_id(mcp::build_call("read", json!({})), 1));
    assert!(response.text() == text, "received {} of {} bytes", response.body.len(), text.len());
}

#[test]
fn by_default_findings_are_recorded_per_direction_and_modify_nothing() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.server.set_reply(Reply::json(build_card_response()));
    let call = mcp::build_call("send_mail", json!({ "to": "jane@example.com" }));
    assert_eq!(gateway.create_client().send(&call).text(), build_card_response().to_string());
    assert_eq!(gateway.server.get_last_request().text(), call.to_string());

    let call = gateway.wait_for_call();
    let [asked, answered] =
        [call.get_request_judgement(), call.get_outcome_judgement()].map(|side| {
            side.findings
                .iter()
                .map(|finding| get_name_text(&finding.kind).to_owned())
                .collect::<Vec<_>>()
        });
    assert_eq!((asked, answered), (vec!["email".to_owned()], vec!["card".to_owned()]));
}

#[test]
fn the_command_line_finds_and_verifies_the_call() {
    let gateway = acquire_tracker_gateway(RULES);
    let trace = "4bf92f3577b34da6a3ce929d0e0e4736";
    let client =
        gateway.create_client().header("traceparent", &format!("00-{trace}-00f067aa0ba902b7-01"));
    client.call(TOOL, json!({ "key": "PROJ-12", "depth": 1.50, "weir_intent": "status" }));
    let event = gateway.find_event(&gateway.wait_for_call());
    assert_eq!((&event["tool"], &event["server"]), (&json!(TOOL), &json!("mcp-server")));
    assert_eq!(event["status"], "ok");
    assert_eq!(event["request"]["trace_id"], trace);
    assert_eq!(
        event["request"]["request_id"],
        gateway.server.get_last_request().get_header("x-request-id").unwrap()
    );
    assert!(event["outcome"]["trim"]["groups_cut"].as_array().unwrap().contains(&json!("history")));

    let arguments = gateway.get_temp_directory().join("arguments");
    fs::write(&arguments, r#"{ "key": "PROJ\u002d12", "depth": 15e-1 }"#).unwrap();
    let mut command = create_weir_command();
    command.args(["fingerprint", "--data"]).arg(gateway.get_data_directory());
    let printed = command.stdin(fs::File::open(arguments).unwrap()).output().unwrap().stdout;
    assert_eq!(event["request"]["fingerprint"], String::from_utf8(printed).unwrap().trim());
    assert_trail_verifies(&gateway);
}

#[test]
fn envoy_counts_calls_refusals_findings_and_savings() {
    let mut gateway = acquire_tracker_gateway(RULES);
    // This call is counted only by its start record. Its end record is sent on a tick, which also
    // reports that count and the counts of earlier tests.
    gateway.create_client().send(build_plain_call());
    gateway.wait_for_call();
    gateway.clear_calls();
    let stats = || {
        ["weir_calls", "weir_refusals", "weir_findings", "weir_bytes_saved"]
            .map(|it| gateway.get_stat(it))
    };
    let before = stats();
    for tool in [TOOL, "get_billing_note", DENIED_TOOL] {
        gateway.create_client().call(tool, json!({}));
    }
    let saved = gateway.wait_for_calls(3)[0].outcome.trim.as_ref().unwrap().bytes_saved;
    let expected = [before[0] + 3, before[1] + 1, before[2] + 2, before[3] + saved];
    wait_until(&format!("the stats to be {expected:?}"), || stats() == expected);
}
