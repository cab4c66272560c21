//! The sources of an intent, the result that each delivers, and the record.

use serde_json::{Value, json};
use weir_audit::proto::{Trim, TrimStatus};
use weir_integration::{Gateway, Reply, Response, mcp, sample};

use crate::{GROUPS, TOOL, get_text_block, list_groups_in};

fn list_delivered_groups(response: &Response) -> Vec<&'static str> {
    list_groups_in(&serde_json::from_str(&get_text_block(response, 0)).unwrap())
}

fn wait_for_trim_record(gateway: &Gateway) -> Trim {
    gateway.wait_for_call().outcome.trim.unwrap_or_default()
}

#[test]
fn a_question_gets_the_basic_result_and_the_groups_that_it_signals() {
    let gateway = Gateway::shared(sample::RULES);
    gateway.server.set_handler(sample::handle_request);
    for (question, expected) in [
        ("", &[][..]),
        ("What is the status of PROJ-12, and who owns it?", &[]),
        ("How has PROJ-12 changed?", &["history"]),
        ("What does the discussion say?", &["comments"]),
        ("May this user transition PROJ-12?", &["permissions"]),
        ("What blocks it, and who commented?", &["comments", "links"]),
        ("Anything I should know?", &GROUPS),
        ("¿Quién lo cambió?", &GROUPS),
    ] {
        let response = gateway.create_client().call(TOOL, json!({ "weir_intent": question }));
        assert_eq!(list_delivered_groups(&response), expected, "{question}");
        assert!(!get_text_block(&response, 0).contains("avatar"), "{question}");
        assert_eq!(get_text_block(&response, 1).is_empty(), expected == GROUPS, "{question}");
    }
    let everything = gateway.create_client().call(TOOL, json!({ "weir_intent": "all" }));
    assert_eq!(get_text_block(&everything, 0), sample::build_issue().to_string());
}

#[test]
fn each_source_of_intent_counts_and_none_reaches_the_server() {
    let gateway = Gateway::shared(sample::RULES);
    gateway.server.set_handler(sample::handle_request);
    let arguments = json!({ "key": "PROJ-12", "expand": "links", "weir_intent": "history" });
    let mut call = mcp::build_call(TOOL, arguments);
    call["params"]["_meta"] = json!({ "mcp-weir/intent": "comments" });
    let response = gateway.create_client().header("x-weir-intent", "permissions").send(call);
    assert_eq!(list_delivered_groups(&response), ["history", "comments", "permissions", "links"]);
    let received = gateway.server.get_last_request();
    assert!(!received.json().to_string().contains("intent"));
    assert!(!received.headers.contains_key("x-weir-intent"));
}

#[test]
fn a_result_in_an_event_stream_is_trimmed_in_both_copies() {
    let gateway = Gateway::shared(sample::RULES);
    let text = format!("{:#}", sample::build_issue());
    let mut result = mcp::build_text_result(&text);
    result["structuredContent"] = json!({ "result": text });
    gateway.server.set_reply(Reply::sse([mcp::build_response(result)]));
    let response = gateway.create_client().call(TOOL, json!({}));
    let wrapped = response.json()["result"]["structuredContent"]["result"].take();
    let wrapped: Value = serde_json::from_str(wrapped.as_str().unwrap()).unwrap();
    assert_eq!((list_delivered_groups(&response), list_groups_in(&wrapped)), (vec![], vec![]));
    assert_eq!(wrapped["_weir"], get_text_block(&response, 1));
}

#[test]
fn the_record_names_patterns_and_never_keys() {
    let gateway = Gateway::shared(sample::RULES);
    gateway.server.set_handler(sample::handle_request);
    let response = gateway.create_client().call(TOOL, json!({ "weir_intent": "Who commented?" }));
    let trim = wait_for_trim_record(&gateway);
    let names =
        |names: &[weir_audit::Name]| names.iter().map(ToString::to_string).collect::<Vec<_>>();
    assert_eq!(trim.status(), TrimStatus::Trimmed);
    assert_eq!(names(&trim.groups_asked), ["comments"]);
    assert_eq!(names(&trim.groups_cut), ["custom", "history", "ids", "links", "permissions"]);
    assert!(names(&trim.patterns_cut).contains(&"*.avatar_*".into()));
    assert_eq!(trim.unknown_fields, 1);
    let saved = sample::build_issue().to_string().len() - get_text_block(&response, 0).len();
    assert_eq!(trim.bytes_saved, saved as u64);
}

#[test]
fn observing_records_what_would_have_been_saved() {
    let gateway = Gateway::shared(&format!("mode: observe\n{}", sample::RULES));
    gateway.server.set_handler(sample::handle_request);
    let response = gateway.create_client().call(TOOL, json!({ "weir_intent": "history" }));
    assert_eq!(response.json()["result"], mcp::build_text_result(sample::build_issue()));
    assert_eq!(gateway.server.get_last_request().json()["params"]["arguments"], json!({}));
    assert!(wait_for_trim_record(&gateway).bytes_saved > 500);
}

#[test]
fn writes_errors_files_and_unexpected_results_are_delivered_unchanged() {
    let mut gateway = Gateway::shared(sample::RULES);
    let issue = sample::build_issue().to_string();
    let file =
        json!({ "type": "resource", "resource": { "uri": "repo://issue.json", "text": issue } });
    let error = json!({ "isError": true, "content": [{ "type": "text", "text": issue }] });
    for (tool, result, status) in [
        ("update_project_issue", mcp::build_text_result(&issue), TrimStatus::NoRule),
        ("get_file_contents", mcp::build_text_result(&issue), TrimStatus::NoRule),
        (TOOL, error, TrimStatus::Error),
        (TOOL, json!({ "content": [file] }), TrimStatus::UnexpectedShape),
        (TOOL, mcp::build_text_result(&issue[1..]), TrimStatus::UnexpectedShape),
        ("list_issues", mcp::build_text_result(&issue), TrimStatus::UnexpectedShape),
    ] {
        gateway.clear_calls();
        gateway.server.set_result(result.clone());
        assert_eq!(
            gateway.create_client().call(tool, json!({})).text(),
            mcp::build_response(result).to_string()
        );
        assert_eq!(wait_for_trim_record(&gateway).status(), status, "{tool}");
    }
}

#[test]
fn the_argument_is_advertised_unless_switched_off() {
    let mut gateway = Gateway::shared(sample::RULES);
    gateway.server.set_handler(sample::handle_request);
    let list_advertised = |gateway: &Gateway| -> Vec<_> {
        let list = gateway.create_client().send(mcp::build_request("tools/list", json!({}))).json();
        let tools = list["result"]["tools"].as_array().unwrap().iter();
        tools.map(|tool| tool["inputSchema"]["properties"].get("weir_intent").is_some()).collect()
    };
    assert_eq!(list_advertised(&gateway), [true; 3]);
    gateway.push_rules(&sample::RULES.replace("reshape:\n", "reshape:\n  advertise: false\n"));
    assert_eq!(list_advertised(&gateway), [false; 3]);
    let response = gateway.create_client().call(TOOL, json!({ "weir_intent": "links" }));
    assert_eq!(list_delivered_groups(&response), ["links"]);
    assert_eq!(gateway.server.get_last_request().json()["params"]["arguments"], json!({}));
}
