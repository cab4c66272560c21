//! Tests which action is resolved for a finding.

use super::*;

fn get_strongest_action(sections: &str, message: &Json, context: &ScanContext<'_>) -> Action {
    scan(&compile_rules(sections), message, context).actions().into_iter().max().unwrap().0
}

#[test]
fn by_default_findings_are_recorded_and_change_nothing() {
    let message = build_structured_result(json!({"to": "jane@example.com", "note": INJECTION}));
    let outcome = scan(&compile_rules(""), &message, &RESULT);
    assert_eq!(outcome.actions(), [(Action::Record, 2); 2]);
    assert_eq!(outcome.delivered, message.to_string());
}

#[test]
fn a_rule_applies_where_all_its_conditions_hold_and_no_exception_does() {
    let message = build_structured_result(json!({"rows": [{"workMail": "<jane@example.com>"}]}));
    for (condition, is_match) in [
        ("kinds: [email]", true),
        ("kinds: [secret, us-ssn]", false),
        ("servers: [cr*]", true),
        ("servers: [wiki]", false),
        ("tools: [get_*]", true),
        ("tools: [get_*], servers: [wiki]", false),
        ("fields: [work_mail]", true),
        ("fields: [rows]", true),
        ("fields: ['*.rows.*mail']", true),
        ("fields: [text, content]", false),
    ] {
        let rule = get_strongest_action(
            &format!("scan: [{{action: block, {condition}}}]"),
            &message,
            &RESULT,
        );
        let exception = format!("scan: [{{action: block, except: [{{{condition}}}]}}]");
        let blocked = (
            rule == Action::Block,
            get_strongest_action(&exception, &message, &RESULT) == Action::Block,
        );
        assert_eq!(blocked, (is_match, !is_match), "{condition}");
    }
    for (rule, expected) in [
        ("in: results", Action::Block),
        ("in: arguments", Action::Record),
        ("except: [{values: ['*@example.com']}]", Action::Record),
        ("except: [{values: ['*@example.org']}]", Action::Block),
    ] {
        assert_eq!(
            get_strongest_action(&format!("scan: [{{action: block, {rule}}}]"), &message, &RESULT),
            expected
        );
    }
}

#[test]
fn the_strongest_action_wins_and_names_its_rule() {
    let rules = compile_rules(
        "scan: [{id: a, action: redact}, {id: b, action: block, kinds: [card]}, {id: c, action: record}]",
    );
    let report =
        scan(&rules, build_text_result(format!("jane@example.com {CARD}")), &RESULT).report;
    assert_eq!((report.blocked, report.rule.unwrap().as_str()), (true, "b"));
}

#[test]
fn a_result_whose_tool_is_not_known_escapes_no_rule() {
    let message = build_text_result(CARD);
    let scoped = "scan: [{action: redact, tools: [other]}]";
    let excepted = "scan: [{action: redact, except: [{tools: ['*']}]}]";
    for method in ["", "tasks/result", "notifications/tasks"] {
        let context = ScanContext { tool: None, method, ..RESULT };
        assert_eq!(get_strongest_action(scoped, &message, &context), Action::Redact);
        assert_eq!(get_strongest_action(excepted, &message, &context), Action::Redact);
    }
    let resource = ScanContext { tool: None, method: "resources/read", ..RESULT };
    assert_eq!(get_strongest_action(scoped, &message, &resource), Action::Record);
}

#[test]
fn a_warning_goes_where_the_model_reads_it() {
    let rules = compile_rules("scan: [{action: warn, kinds: [injection]}]");
    let schema = json!({"properties": {"a": {"description": INJECTION}}});
    for (body, pointer) in [
        (json!({"content": [], "structuredContent": {"a": INJECTION}}), "/content/0/text"),
        (json!({"result": {"content": [{"text": INJECTION}]}}), "/result/content/1/text"),
        (json!({"contents": [{"text": INJECTION}]}), "/contents/1/text"),
        (json!({"messages": [{"content": {"text": INJECTION}}]}), "/messages/1/content/text"),
        (json!({"instructions": INJECTION}), "/instructions"),
        (json!({"tools": [{"name": "a"}, {"description": INJECTION}]}), "/tools/1/description"),
        (json!({"tools": [{"inputSchema": schema}]}), "/tools/0/description"),
    ] {
        let outcome = scan(&rules, json!({"id": 1, "result": body}), &RESULT);
        let notice = outcome.json()["result"].pointer(pointer).unwrap().to_string();
        assert!(notice.contains("untrusted") && outcome.delivered.contains(INJECTION), "{body}");
        assert_eq!(outcome.delivered.matches("untrusted").count(), 1);
        assert_eq!(outcome.actions(), [(Action::Warn, 1)]);
    }
    let unwarned = scan(&rules, json!({"id": 1, "result": {"other": INJECTION}}), &RESULT);
    assert_eq!(unwarned.actions(), [(Action::Record, 1)]);
}

#[test]
fn strict_rules_exempt_signed_urls_and_tools_that_create_tokens() {
    let rules = Rules::compile(include_str!("../../../../rules/strict.yaml")).unwrap();
    let key = format!("AKIA{}", "NOTREAL2".repeat(2));
    let url = format!("https://example.com/a?X-Amz-Credential={key}%2Fs3&X-Amz-Signature=0bad");
    let outcome =
        scan(&rules, build_text_result(format!("[a]({url}) {}", build_fake_token())), &RESULT);
    assert_eq!(outcome.text(), format!("[a]({url}) weir-redacted-secret-1"));
    assert!(!scan(&rules, build_call(json!({"url": url})), &ARGUMENTS).report.blocked);
    assert!(scan(&rules, build_call(json!({"key": key})), &ARGUMENTS).report.blocked);

    let token_creation = ScanContext { tool: Some("create_access_token"), ..RESULT };
    assert_eq!(
        scan(&rules, build_text_result(build_fake_token()), &token_creation).text(),
        build_fake_token()
    );
    let mail = build_call(json!({"to": "jane@example.com"}));
    assert_eq!(scan(&rules, &mail, &ARGUMENTS).actions(), [(Action::Record, 1)]);
}
