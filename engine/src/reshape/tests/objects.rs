//! Tests an operator-defined object with each kind of intent.

use weir_audit::proto::TrimStatus;

use super::*;

const GROUPS: [&str; 6] = ["history", "comments", "permissions", "links", "custom_fields", "id"];

fn list_groups_in(body: &Json) -> Vec<&'static str> {
    GROUPS.into_iter().filter(|key| body.get(key).is_some()).collect()
}

fn list_delivered_groups(intent: &str, arguments: Json) -> Vec<&'static str> {
    let reshaper = compile(PROJECT_ISSUE);
    let call = Call { arguments, ..Call::new(&reshaper, "get_project_issue", intent) };
    list_groups_in(&call.run_with_text(build_project_issue()).parse_body())
}

#[test]
fn no_intent_gives_the_basic_result_and_a_notice() {
    let reshaper = compile(PROJECT_ISSUE);
    let trimmed =
        Call::new(&reshaper, "get_project_issue", "").run_with_text(build_project_issue());
    let expected = json!({
        "key": "PROJ-12", "title": "Sign-in fails", "description": build_project_issue()["description"],
        "due_date": null, "status": {"name": "In Review"}, "priority": {"name": "High"},
        "assignee": {"display_name": "ada"}, "risk": {"score": 7},
    });
    assert_eq!(trimmed.parse_body(), expected);
    assert_eq!(
        trimmed.get_text(1),
        "Omitted: comments, custom, history, ids, links, permissions. \
         Call again with weir_intent naming any, or all."
    );
    assert_eq!(trimmed.record.status(), TrimStatus::Trimmed);
    assert_eq!(trimmed.record.unknown_fields, 1);
    let patterns: Vec<_> = trimmed.record.patterns_cut.iter().map(|name| name.as_str()).collect();
    assert!(patterns.contains(&"*.avatar_*") && !patterns.contains(&"avatar_small"));
}

#[test]
fn a_question_gets_the_groups_that_it_signals() {
    for (question, expected) in [
        ("What is the status of PROJ-12, and who owns it?", &[][..]),
        ("Who’s working on PROJ-12 and when is it due?", &[]),
        ("Can you show me the title and priority?", &[]),
        ("How has PROJ-12 changed over time?", &["history"]),
        ("How did PROJ-12 change?", &["history"]),
        ("What was the status last week?", &["history"]),
        ("Summarise the discussion on PROJ-12", &["comments"]),
        ("What did people say in the discussion?", &["comments"]),
        ("What was the priority when they replied?", &["history", "comments"]),
        ("Any banter?", &["comments"]),
        ("May this user transition PROJ-12?", &["permissions"]),
        ("What blocks it, and what do the comments say?", &["comments", "links"]),
        ("Reassign it to me", &["custom_fields", "id"]),
        ("history, links", &["history", "links"]),
        ("ids", &["id"]),
    ] {
        assert_eq!(list_delivered_groups(question, json!({})), expected, "{question}");
    }
}

#[test]
fn doubt_keeps_every_group_and_loses_only_noise() {
    let reshaper = compile(PROJECT_ISSUE);
    let too_long = "status ".repeat(1000);
    for question in [
        "Tell me about PROJ-12",
        "What's the deal with PROJ-12?",
        "Is the customer getting impatient?",
        "Wer hat den Status geändert?",
        "PROJ-12的状态",
        "Which files are attached?",
        "???",
        &too_long,
    ] {
        let call = Call::new(&reshaper, "get_project_issue", question);
        let trimmed = call.run_with_text(build_project_issue());
        assert_eq!(list_groups_in(&trimmed.parse_body()), GROUPS, "{question}");
        assert!(trimmed.record.in_doubt, "{question}");
        assert!(
            !trimmed.get_text(0).contains("avatar") && trimmed.get_text(1).is_empty(),
            "{question}"
        );
    }
}

#[test]
fn an_array_gets_exactly_the_groups_that_it_names() {
    let reshaper = compile(&format!("compact: never\n{PROJECT_ISSUE}"));
    for (intent, expected) in [
        (json!([]), &[][..]),
        (json!(["links", "History"]), &["history", "links"]),
        (json!(r#"["comments"]"#), &["comments"]),
        (json!(["changelog"]), &["history"]),
        (json!(["signature"]), &[]),
        (json!(["no_such_group"]), &GROUPS),
    ] {
        let call = Call::new(&reshaper, "get_project_issue", intent.clone());
        assert_eq!(
            list_groups_in(&call.run_with_text(build_project_issue()).parse_body()),
            expected,
            "{intent}"
        );
    }
}

#[test]
fn a_notice_names_only_groups_that_held_a_value() {
    let (reshaper, mut issue) = (compile(PROJECT_ISSUE), build_project_issue());
    issue["links"] = json!([]);
    issue["custom_fields"] = json!({ "sprint": null, "flagged": false });
    let trimmed = Call::new(&reshaper, "get_project_issue", "").run_with_text(issue);
    assert!(trimmed.get_text(1).starts_with("Omitted: comments, history, ids, permissions."));
}

#[test]
fn names_quotes_and_words_in_kept_fields_cause_no_doubt() {
    for (question, expected) in [
        ("Ada's ticket status", &[][..]),
        ("Is it assigned to Zoltan?", &[]),
        ("Is the title “flux capacitor”?", &[]),
        ("Is it in review?", &[]),
        // A custom field may have any display name.
        ("What is the risk score?", &["custom_fields"]),
        // The name occurs only in an omitted group.
        ("What is the status for Cy?", &["comments"]),
        // Long prose explains no word, and neither does an omitted field.
        ("What is the cookie status?", &GROUPS),
        ("Show the status for developers", &GROUPS),
        ("What Is The Status And Blast Radius?", &GROUPS),
    ] {
        assert_eq!(list_delivered_groups(question, json!({})), expected, "{question}");
    }
}

#[test]
fn all_turns_trimming_off() {
    let reshaper = compile(PROJECT_ISSUE);
    let trimmed =
        Call::new(&reshaper, "get_project_issue", " ALL ").run_with_text(build_project_issue());
    assert_eq!(trimmed.parse_body(), build_project_issue());
    assert_eq!(trimmed.record.status(), TrimStatus::AskedForAll);
}

#[test]
fn the_call_itself_shows_intent() {
    for (arguments, expected) in [
        (json!({"fields": ["title", "customFields"]}), &["custom_fields"][..]),
        (json!({"expand": "changelog"}), &["history"]),
        (json!({"method": "get_comments"}), &["comments"]),
        (json!({"include_history": true, "include_links": false}), &["history"]),
        (json!({"inputs": {"include": "links"}}), &["links"]),
        (json!({"query": "\n SELECT Id FROM Issue"}), &["id"]),
        (json!({"fields": "*all"}), &GROUPS),
    ] {
        assert_eq!(list_delivered_groups("", arguments.clone()), expected, "{arguments}");
    }
}

#[test]
fn argument_values_explain_words_but_filtered_fields_do_not() {
    let arguments = json!({"jql": "project = Apollo AND flavour = mint"});
    assert_eq!(list_delivered_groups("What is the status of Apollo?", arguments.clone()), [""; 0]);
    assert_eq!(list_delivered_groups("List the flavour", arguments), GROUPS);
}

#[test]
fn a_question_that_names_noise_gets_it() {
    let reshaper = compile(PROJECT_ISSUE);
    for (question, field) in [
        ("Show the assignee's avatar", "avatar_small"),
        ("Which schema version is it?", "schema_version"),
    ] {
        let call = Call::new(&reshaper, "get_project_issue", question);
        assert!(
            call.run_with_text(build_project_issue()).get_text(0).contains(field),
            "{question}"
        );
    }
}

#[test]
fn inside_a_requested_group_only_noise_is_cut() {
    let reshaper = compile(PROJECT_ISSUE);
    let trimmed =
        Call::new(&reshaper, "get_project_issue", "history").run_with_text(build_project_issue());
    let author = json!({"display_name": "bo", "account_id": "a-17", "email": "bo@example.com"});
    assert_eq!(trimmed.parse_body()["history"][0]["by"], author);
    assert_eq!(trimmed.parse_body()["assignee"], json!({"display_name": "ada"}));
}

#[test]
fn keep_overrides_a_group_and_a_group_overrides_noise() {
    let reshaper = compile(
        "objects: [{object: o, tools: [t], keep: [key, history.to, status], \
         on_demand: {history: {fields: [history]}, links: {fields: [links]}}, \
         noise: [links, '*.name']}]",
    );
    let body = Call::new(&reshaper, "t", "links").run_with_text(build_project_issue()).parse_body();
    assert_eq!(body["history"], json!([{"to": "In Review"}]));
    assert_eq!(body["links"], build_project_issue()["links"]);
    assert_eq!((&body["status"], &body["priority"]), (&json!({"name": "In Review"}), &json!({})));
}

#[test]
fn a_word_that_means_a_field_keeps_that_field() {
    let reshaper = compile(
        "objects: [{object: o, tools: [t], keep: [key, title], \
         on_demand: {rest: {fields: [assignee, due_date, history, comments]}}}]",
    );
    let body =
        Call::new(&reshaper, "t", "Who owns it?").run_with_text(build_project_issue()).parse_body();
    assert_eq!(body["assignee"], build_project_issue()["assignee"]);
    assert!(body.get("due_date").is_none() && body.get("history").is_none());
}

#[test]
fn errors_name_their_line() {
    for (settings, line, message) in [
        ("packs:\n  - jira\n  - jria", 3, "did you mean `jira`?"),
        ("packs: []\nextend:\n  - pack: jira", 3, "switched off"),
        ("extend:\n  - pack: jira\n    object: jira-isue", 3, "did you mean `jira-issue`?"),
        ("objects:\n  - object: o\n    keep: [a]", 2, "needs `tools`"),
        ("objects:\n  - object: o\n    tools: [t]\n    noise: [a..b]", 4, "a key is missing"),
        ("objects:\n  - object: o\n    tools: [t]\n    keep: ['a[0].b']", 4, "no index"),
    ] {
        let error = try_compile(settings).err().unwrap();
        assert!(error.line == line && error.message.contains(message), "{settings}: {error}");
    }
}

#[test]
fn a_pack_can_be_bound_extended_and_switched_off() {
    let issue = json!({"id": "1", "key": "A-1", "self": "https://example.com/1", "fields": {
        "summary": "s", "customfield_1": 5, "customfield_2": build_project_issue(), "legacy": 1}});
    let reshaper = compile(
        "extend: [{pack: jira, tools: ['tracker_*'], keep: [fields.customfield_1], \
         noise: [fields.legacy]}]",
    );
    let body = Call::new(&reshaper, "tracker_get", "").run_with_text(&issue).parse_body();
    assert_eq!(
        body,
        json!({"id": "1", "key": "A-1", "fields": {"summary": "s", "customfield_1": 5}})
    );
    let off = Call::new(&compile("packs_off: [jira]"), "getJiraIssue", "").run_with_text(&issue);
    assert_eq!((off.record.status(), off.parse_body()), (TrimStatus::NoRule, issue));
}
