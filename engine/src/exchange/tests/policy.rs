//! Tests of policy, pins and audit delivery, as observed by the client and the server.

use weir_audit::proto::{Decision, Ending, Permit, PermitState, Refusal};

use super::*;
use crate::canonical::fingerprint;
use crate::wire::json::Document;

const NO_DELETES: &str =
    "policy: { rules: [{ id: no-deletes, action: deny, tools: ['delete_*'] }] }";

#[test]
fn a_denied_call_gets_a_tool_error_with_its_own_id_bytes() {
    let request =
        r#"{"method":"tools/call","params":{"name":"delete_all"},"id":12345678901234567890}"#;
    let seen = build_post(request)
        .with_rules(NO_DELETES)
        .with_header("mcp-protocol-version", "2026-07-28")
        .run();
    assert!(seen.get_downstream_text().contains(r#""id":12345678901234567890,"#));
    let result = &seen.parse_downstream_json()["result"];
    assert_eq!((&result["isError"], &result["resultType"]), (&json!(true), &json!("complete")));
    assert_eq!(
        (seen.status, &seen.upstream_body, seen.get_outcome().ending()),
        (200, &None, Ending::Refused)
    );
    assert_eq!(seen.get_request_judgement().rule.as_ref().unwrap().as_str(), "no-deletes");
}

#[test]
fn each_message_shape_has_its_own_refusal_format() {
    let run_denied = |scenario: Scenario| scenario.with_rules("policy: { default: deny }").run();
    let read = run_denied(build_post(build_request("resources/read", json!({"uri": "a:b"}))));
    assert_eq!(
        (read.status, &read.parse_downstream_json()["error"]["code"]),
        (200, &json!(-31000))
    );
    let notification = json!({"method": "tools/call", "params": {"name": "x"}});
    assert_eq!(run_denied(build_post(notification)).status, 403);
    assert_eq!(
        run_denied(build_post(build_call("x", json!({}))).with_header(":path", "/m?sessionId=1"))
            .status,
        403
    );
    let streamable = build_post(build_call("x", json!({})))
        .with_header("accept", "application/json, text/event-stream")
        .with_header("mcp-protocol-version", "2025-11-25");
    assert_eq!(run_denied(streamable.with_header(":path", "/mcp?session_id=1")).status, 200);
    assert!(run_denied(build_post(build_request("initialize", json!({})))).upstream_body.is_some());
}

#[test]
fn one_denied_call_refuses_the_entire_batch() {
    let mut denied = build_call("delete_all", json!({}));
    denied["id"] = json!(2);
    let seen =
        build_post(json!([build_call("read", json!({})), denied])).with_rules(NO_DELETES).run();
    let refusal =
        |(call, _): &(Call, _)| call.request.clone().unwrap().judgement.unwrap().refusal();
    assert_eq!(Vec::from_iter(seen.records.iter().map(refusal)), [Refusal::Batch, Refusal::Policy]);
    assert_eq!(
        (seen.parse_downstream_json()[1]["id"].clone(), seen.upstream_body),
        (json!(2), None)
    );
}

#[test]
fn observe_mode_strips_the_intent_and_alters_nothing_else() {
    let mut request =
        build_call("delete_all", json!({"weir_intent": "why", "to": "kim@example.com"}));
    request["params"]["_meta"] = json!({"mcp-weir/intent": "why"});
    let rules =
        format!("mode: observe\n{NO_DELETES}\nscan: [{{ kinds: [email], action: redact }}]");
    let scenario = build_post(request)
        .with_rules(&rules)
        .with_header("x-weir-intent", "why")
        .with_response(build_text_response("kim@example.com"));
    let seen = scenario.run();
    let params = json!({"name": "delete_all", "arguments": {"to": "kim@example.com"}, "_meta": {}});
    assert_eq!(
        (&seen.parse_upstream_json()["params"], &seen.downstream_body),
        (&params, &scenario.response)
    );
    assert!(seen.request_edits.contains(&HeaderEdit::Remove("x-weir-intent".into())));
    assert!(
        seen.get_request_judgement().observed
            && seen.get_request_judgement().decision() == Decision::Deny
    );
    assert_eq!(seen.records[0].1, Priority::BestEffort);
}

#[test]
fn a_call_is_refused_when_its_start_cannot_be_stored() {
    let tool = build_post(build_call("x", json!({})));
    let unavailable = Scenario { audit_ack: AuditAck::CollectorUnavailable, ..tool.clone() };
    let seen = unavailable.run();
    assert_eq!(
        (&seen.upstream_body, seen.get_outcome_judgement().refusal()),
        (&None, Refusal::CollectorAway)
    );
    assert!(seen.get_downstream_text().contains("collector"));
    assert!(
        unavailable.with_rules("audit: { delivery: background }").run().upstream_body.is_some()
    );

    let full = Scenario { is_backlog_full: true, ..tool };
    let seen = full.clone().with_rules("audit: { delivery: background }").run();
    assert_eq!((seen.upstream_body, seen.records), (None, vec![]));
    assert!(full.with_rules("mode: observe").run().upstream_body.is_some());
}

#[test]
fn a_call_that_needs_approval_passes_only_with_a_permit_in_any_delivery_mode() {
    let rules =
        "audit: { delivery: background }\npolicy: { rules: [{ id: ask, action: approve }] }";
    let pay = build_post(build_call("pay", json!({}))).with_rules(rules);
    assert_eq!(pay.run().get_request_judgement().refusal(), Refusal::NoVerifiedUser);
    let request = Some(CallId { origin: 0xab, serial: 7 });
    let permit =
        |state: PermitState| Some(Permit { state: state.into(), request, ..Permit::default() });
    for (permit, refusal) in [
        (permit(PermitState::Pending), Refusal::ApprovalPending),
        (permit(PermitState::Denied), Refusal::ApprovalDenied),
        (None, Refusal::CollectorAway),
    ] {
        let seen =
            Scenario { audit_ack: AuditAck::Stored(permit), ..pay.clone().with_user("kim") }.run();
        assert_eq!((&seen.upstream_body, seen.get_outcome_judgement().refusal()), (&None, refusal));
        assert_eq!(seen.get_downstream_text().contains("00000000000000ab-7"), permit.is_some());
    }
    let audit_ack = AuditAck::Stored(permit(PermitState::Granted));
    let seen = Scenario { audit_ack, ..pay.with_user("kim") }.run();
    assert_eq!((seen.upstream_body.is_some(), seen.get_outcome().approval), (true, request));
}

fn build_tool_list(names: &[&str]) -> Tree {
    let tools: Vec<_> = names.iter().map(|name| json!({"name": name, "inputSchema": {}})).collect();
    json!({"tools": tools, "nextCursor": "c", "cacheScope": "public"})
}

#[test]
fn a_denied_tool_is_removed_from_that_callers_list_on_any_stream() {
    let rules = "policy: { rules: [{ id: a, action: allow, users: [kim] }, { id: b, action: deny, tools: ['delete_*'] }] }";
    let listed = build_response(build_tool_list(&["delete_a", "read", "delete_b"]));
    let list =
        build_post(build_request("tools/list", json!({}))).with_rules(rules).with_response(&listed);
    let private = |names| {
        let mut result = build_tool_list(names);
        result["cacheScope"] = json!("private");
        build_response(result)
    };
    let seen = list.run();
    assert_eq!((seen.parse_downstream_json(), seen.get_outcome().hidden), (private(&["read"]), 2));
    assert_eq!(
        list.with_user("kim").run().parse_downstream_json(),
        private(&["delete_a", "read", "delete_b"])
    );
    let mut listed = listed;
    listed["result"]["resultType"] = json!("input_required");
    let on_other_stream = build_get_stream(&format!("data: {listed}\n\n")).with_rules(rules).run();
    assert!(
        on_other_stream.get_downstream_text().contains("read")
            && !on_other_stream.get_downstream_text().contains("delete")
    );
}

#[test]
fn a_changed_or_new_tool_is_recorded_or_hidden_and_an_unpinned_one_can_be_refused() {
    let definition = br#"{ "inputSchema": {}, "name": "same" }"#;
    let digest = fingerprint::digest_definition(Document::parse(definition).unwrap().root());
    let pins = |settings: &str| {
        let pin = format!("{{ digest: 'sha256:{digest}' }}");
        format!("pins: {{ {settings} tools: {{ same: {pin}, changed: {pin} }} }}")
    };
    let list = build_post(build_request("tools/list", json!({})))
        .with_response(build_response(build_tool_list(&["same", "changed", "new"])));
    let seen = list.clone().with_rules(&pins("")).run();
    let changed: Vec<_> =
        seen.get_outcome().changed_tools.iter().map(|name| name.as_str()).collect();
    assert_eq!((changed, &seen.downstream_body), (vec!["changed", "new"], &list.response));
    assert_eq!(
        list.with_rules(&pins("on_change: hide,")).run().parse_downstream_json(),
        build_response(build_tool_list(&["same"]))
    );

    let refusal = |tool| {
        build_post(build_call(tool, json!({}))).with_rules(&pins("unpinned_calls: deny,")).run()
    };
    assert_eq!(refusal("new").get_request_judgement().refusal(), Refusal::Unpinned);
    assert_eq!(refusal("same").get_request_judgement().refusal(), Refusal::None);
}

#[test]
fn a_result_that_violates_its_pinned_schema_is_withheld_without_being_quoted() {
    let schema = json!({"required": ["n"], "additionalProperties": {"type": "integer"}});
    let rules = format!(
        "pins: {{ validate_results: true, tools: {{ x: {{ output_schema: {schema} }} }} }}"
    );
    let run = |result: Tree| {
        build_post(build_call("x", json!({})))
            .with_rules(&rules)
            .with_response(build_response(result))
            .run()
    };
    for (result, why) in [
        (
            json!({"structuredContent": {"n": 1, "quokka": "quokka"}}),
            "`/additionalProperties/type`",
        ),
        (json!({"structuredContent": {}}), "missing: n"),
        (json!({"structuredContent": {}, "taskId": "t"}), "missing: n"),
        (json!({"structuredContent": {}, "resultType": "input_required"}), "missing: n"),
        (
            json!({"structuredContent": {}, "taskId": "t", "result": {"isError": true}}),
            "missing: n",
        ),
        (json!({"content": []}), "no `structuredContent`"),
    ] {
        let seen = run(result);
        assert_eq!(seen.get_outcome_judgement().refusal(), Refusal::Schema);
        assert!(
            seen.get_downstream_text().contains(why)
                && !seen.get_downstream_text().contains("quokka"),
            "{}",
            seen.get_downstream_text()
        );
    }
    for result in [json!({"structuredContent": {"n": 1}}), json!({"isError": true})] {
        assert_eq!(run(result).get_outcome().ending(), Ending::Answered);
    }
}

#[test]
fn a_denied_server_request_ends_the_call_and_preserves_the_event_id() {
    let rules = "policy: { rules: [{ id: no-sampling, action: deny, methods: ['sampling/*'] }] }";
    let server_request = json!({"jsonrpc": "2.0", "id": 9, "method": "sampling/createMessage"});
    let tool = build_post(build_call("x", json!({}))).with_rules(rules);
    let seen = tool
        .clone()
        .with_response(format!("id: 5\ndata: {server_request}\n\n"))
        .with_response_header(SSE)
        .run();
    assert!(seen.get_downstream_text().starts_with("id: 5\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,"));
    assert_eq!(seen.get_outcome().ending(), Ending::Withheld);

    let input_required = build_response(
        json!({"resultType": "input_required", "inputRequests": {"a": server_request}}),
    );
    assert_eq!(
        tool.with_response(input_required).run().get_outcome_judgement().refusal(),
        Refusal::Policy
    );

    let task =
        json!({"taskId": "t", "status": "input_required", "inputRequests": {"a": server_request}});
    let polled = build_post(build_request("tasks/get", json!({})))
        .with_rules(rules)
        .with_response(build_response(task.clone()));
    assert_eq!(polled.run().get_outcome_judgement().refusal(), Refusal::Policy);
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/tasks", "params": task});
    let seen = build_get_stream(&format!("data: {notification}\n\n")).with_rules(rules).run();
    assert_eq!(seen.get_request_judgement().refusal(), Refusal::Policy);
}

#[test]
fn a_param_header_that_requires_redaction_is_removed() {
    let seen = build_post(build_call("x", json!({"to": "kim@example.com"})))
        .with_rules("scan: [{ in: arguments, kinds: [email], action: redact }]")
        .with_header("mcp-param-to", "=?base64?a2ltQGV4YW1wbGUuY29t?=")
        .run();
    assert!(seen.request_edits.contains(&HeaderEdit::Remove("mcp-param-to".into())));
    assert_eq!(
        (&seen.upstream_body, seen.get_request_judgement().refusal()),
        (&None, Refusal::Finding)
    );
}

#[test]
fn a_field_rule_removes_every_param_header_that_may_mirror_its_field() {
    let by_kind = "scan: [{ kinds: [email], fields: [reply_to], tools: [x], action: block }]";
    let by_field =
        "detectors: [{ id: pay, fields: [salary] }]\nscan: [{ kinds: [pay], action: block }]";
    for (rules, tool, header, value, is_removed, is_refused) in [
        (by_kind, "x", "mcp-param-reply-to", "kim@example.com", true, true),
        (by_kind, "x", "mcp-param-to", "kim@example.com", true, false),
        (by_kind, "x", "mcp-param-to", "west", false, false),
        (by_kind, "y", "mcp-param-to", "kim@example.com", false, false),
        (by_field, "x", "mcp-param-amount", "90000", true, false),
    ] {
        let scenario =
            build_post(build_call(tool, json!({}))).with_rules(rules).with_header(header, value);
        let observed =
            scenario.with_header("mcp-method", "tools/call").with_header("mcp-name", tool).run();
        let removal = HeaderEdit::Remove(header.into());
        let actual = (observed.request_edits.contains(&removal), observed.upstream_body.is_none());
        assert_eq!(actual, (is_removed, is_refused), "{tool} {header} {value}");
    }
}

#[test]
fn schema_validation_above_the_cost_limit_is_not_started() {
    let child = json!({"properties": {"c": {"$ref": "#"}}});
    let get_ending = |schema: Tree, depth| {
        let rules = format!(
            "pins: {{ validate_results: true, tools: {{ x: {{ output_schema: {schema} }} }} }}"
        );
        let chain = (0..depth).fold(Tree::Null, |inner, _| json!({"c": inner}));
        let result = build_response(json!({"structuredContent": chain}));
        build_post(build_call("x", json!({})))
            .with_rules(&rules)
            .with_response(result)
            .run()
            .get_outcome()
            .ending()
    };
    let forked = json!({"allOf": [child, child]});
    assert_eq!(
        [get_ending(child.clone(), 60), get_ending(forked.clone(), 10)],
        [Ending::Answered; 2]
    );
    assert_eq!([get_ending(child, 120), get_ending(forked, 40)], [Ending::Withheld; 2]);
}

#[test]
fn a_call_above_the_intent_limit_is_not_trimmed() {
    let rules =
        "reshape: { objects: [{ object: note, tools: [x], keep: [title], noise: [self] }] }";
    let result = build_text_response(r#"{"title":"a","self":"https://example.com/1"}"#);
    let is_trimmed = |count| {
        let request = build_call("x", json!({"weir_intent": vec!["title"; count]}));
        build_post(request).with_rules(rules).with_response(&result).run().parse_downstream_json()
            != result
    };
    assert_eq!([is_trimmed(64), is_trimmed(65)], [true, false]);
}
