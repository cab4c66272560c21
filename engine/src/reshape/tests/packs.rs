//! Tests the built-in packs.

use std::sync::Arc;

use super::samples::build_samples;
use super::*;
use crate::reshape::normalize::{Term, split_terms, split_words};

#[test]
fn each_pack_keeps_the_basic_result_and_what_users_named() {
    let reshaper = compile("{}");
    for sample in build_samples() {
        for intent in ["", "List them with their names and status."] {
            let body =
                Call::new(&reshaper, sample.tool, intent).run_with_text(&sample.body).parse_body();
            for path in sample.kept {
                assert!(body.pointer(path).is_some(), "{} {path}", sample.tool);
                assert_eq!(body.pointer(path), sample.body.pointer(path), "{} {path}", sample.tool);
            }
            assert_eq!(body.pointer(sample.on_demand), None, "{}", sample.tool);
        }
    }
}

#[test]
fn a_write_request_gets_what_a_write_needs() {
    let reshaper = compile("{}");
    for sample in build_samples() {
        for intent in ["Update it", "Change the title", "Add a new one"] {
            let body =
                Call::new(&reshaper, sample.tool, intent).run_with_text(&sample.body).parse_body();
            for path in sample.kept.iter().chain(sample.required_for_write) {
                assert_eq!(body.pointer(path), sample.body.pointer(path), "{intent}: {path}");
            }
            assert!(
                sample.noise.is_empty() || body.pointer(sample.noise).is_none(),
                "{}",
                sample.noise
            );
        }
    }
}

/// Collects the pointers of the strings, the numbers and the `true` values.
fn collect_value_pointers(value: &Json, pointer: String, pointers: &mut Vec<String>) {
    match value {
        Json::Object(members) => members.iter().for_each(|(key, value)| {
            collect_value_pointers(value, format!("{pointer}/{key}"), pointers);
        }),
        Json::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            collect_value_pointers(item, format!("{pointer}/{index}"), pointers);
        }),
        Json::Null | Json::Bool(false) => {}
        _ => pointers.push(pointer),
    }
}

#[test]
fn asking_for_the_groups_in_a_notice_restores_all_values() {
    let reshaper = compile("compact: never");
    for sample in build_samples() {
        let trim =
            |intent: &str| Call::new(&reshaper, sample.tool, intent).run_with_text(&sample.body);
        let groups: Vec<_> = trim("").record.groups_cut.iter().map(ToString::to_string).collect();
        assert!(trim("").get_text(1).starts_with(&format!("Omitted: {}.", groups.join(", "))));
        let (mut expected, body) = (Vec::new(), trim("¿Qué?").parse_body());
        collect_value_pointers(&body, String::new(), &mut expected);
        for intent in [groups.join(" "), format!("{groups:?}")] {
            let restored = trim(&intent).parse_body();
            for pointer in &expected {
                assert_eq!(restored.pointer(pointer), body.pointer(pointer), "{intent}: {pointer}");
            }
        }
    }
}

#[test]
fn doubt_keeps_no_default_formatting_or_second_copy() {
    let copy = "/properties/parent/rich_text/0/text";
    let default = "/properties/parent/rich_text/0/annotations/italic";
    for (intent, expected) in [("¿Qué?", false), ("Update the text", true), ("formatting", true)]
    {
        for path in [copy, default] {
            assert_eq!(
                is_delivered("API-retrieve-a-page", intent, json!({}), path),
                expected,
                "{intent}"
            );
        }
    }
}

#[test]
fn former_group_names_still_request_their_fields() {
    for (tool, name, path) in [
        ("search_issues", "[details]", "/items/0/labels/0/color"),
        (JIRA, "[custom]", CUSTOM_FIELD),
        ("list_issues", "[time]", "/0/time_stats"),
        ("getConfluencePage", "[links]", "/ancestors"),
    ] {
        assert!(
            is_delivered(tool, name, json!({}), path) && !is_delivered(tool, "[]", json!({}), path),
            "{name}"
        );
    }
}

#[test]
fn another_connectors_result_is_unchanged() {
    let reshaper = compile("{}");
    let linear = json!([{"id": "1", "identifier": "A-1", "number": 1, "title": "t", "url": "https://example.com/1",
        "comments": ["c"], "reactions": {"eyes": 1}, "user": {"id": 1, "avatar_url": "https://example.com/a"}}]);
    for (tool, bindings) in &reshaper.catalog.built_in.by_name {
        let is_foreign = |other: &str| {
            let theirs = reshaper.catalog.find_bindings(other);
            !bindings.iter().any(|it| theirs.iter().any(|other| Arc::ptr_eq(&it.pack, &other.pack)))
        };
        let foreign = build_samples().into_iter().filter(|sample| is_foreign(sample.tool));
        for body in foreign.map(|sample| sample.body).chain([linear.clone()]) {
            let trimmed = Call::new(&reshaper, tool, "").run_with_text(&body);
            assert!(
                trimmed.record.objects.is_empty() && trimmed.parse_body() == body,
                "{tool}: {body}"
            );
        }
    }
}

#[test]
fn packs_name_no_tool_that_writes_or_returns_a_file() {
    let reshaper = compile("{}");
    assert!(reshaper.catalog.built_in.by_glob.is_empty());
    for tool in reshaper.catalog.built_in.by_name.keys() {
        let words = split_words(tool.as_bytes());
        let words: Vec<_> = words.map(<[u8]>::to_ascii_lowercase).collect();
        for verb in
            ["create", "update", "write", "edit", "add", "delete", "patch", "download", "contents"]
        {
            assert!(!words.contains(&verb.as_bytes().to_vec()), "{tool}");
        }
    }
}

#[test]
fn what_a_select_names_is_kept() {
    let reshaper = compile("{}");
    let sample =
        build_samples().into_iter().find(|sample| sample.tool == "run_soql_query").unwrap();
    let arguments = json!({"query": "select id, createddate, PhotoUrl from Account"});
    let call = Call { arguments, ..Call::new(&reshaper, sample.tool, "") };
    let record = &call.run_with_text(&sample.body).parse_body()["records"][0];
    assert!(record.get("CreatedDate").is_some() && record.get("PhotoUrl").is_some());
    assert!(record.get("BillingStreet").is_none());
}

/// Returns true if the sample of `tool` still has `path` after this call.
fn is_delivered(tool: &str, intent: &str, arguments: Json, path: &str) -> bool {
    let reshaper = compile("compact: never");
    let sample = build_samples().into_iter().find(|sample| sample.tool == tool).unwrap();
    assert!(sample.body.pointer(path).is_some(), "{path}");
    let call = Call { arguments, ..Call::new(&reshaper, tool, intent) };
    call.run_with_text(&sample.body).parse_body().pointer(path).is_some()
}

const JIRA: &str = "searchJiraIssuesUsingJql";
const CUSTOM_FIELD: &str = "/issues/0/fields/customfield_1";
const COMMENTS: &str = "/issues/0/fields/comment";

/// The questions are model-labelled.
#[test]
fn common_words_can_point_beyond_the_basic_result() {
    for (tool, path, oblique, everyday) in [
        (JIRA, CUSTOM_FIELD, "Who is this ticket for?", "Who has this ticket?"),
        (JIRA, CUSTOM_FIELD, "Where is the bug from?", "Show me the bug"),
        (JIRA, COMMENTS, "What did they find?", "When was it created?"),
        (JIRA, COMMENTS, "Did they fix it?", "Did it change?"),
        (JIRA, COMMENTS, "Any news?", "Any new tickets?"),
        (JIRA, CUSTOM_FIELD, "Is this ticket ours?", "List our tickets"),
        (JIRA, COMMENTS, "How was it resolved?", "Is it resolved?"),
        (JIRA, "/issues/0/fields/priority/id", "A-1 -> High", "Is A-1 high?"),
        ("list_rows", "/items/0/created_by", "Show the rows of 4/3/2026", "Show row 4-12"),
        ("search_issues", "/items/0/repository_url", "Which repo is it in?", "Which are open?"),
    ] {
        assert!(is_delivered(tool, oblique, json!({}), path), "{oblique}");
        assert!(!is_delivered(tool, everyday, json!({}), path), "{everyday}");
    }
}

#[test]
fn only_the_values_of_a_query_explain_words() {
    for (jql, path, is_kept) in [
        ("project in (Apollo) order by key", CUSTOM_FIELD, false),
        ("project is not empty and labels != apollo", CUSTOM_FIELD, false),
        ("apollo in (a, b)", CUSTOM_FIELD, true),
        ("apollo NOT IN (a)", CUSTOM_FIELD, true),
        ("apollo is not empty", CUSTOM_FIELD, true),
        ("project = X ORDER BY apollo", CUSTOM_FIELD, true),
        ("text ~ apollo", COMMENTS, true),
    ] {
        assert_eq!(
            is_delivered(JIRA, "List the Apollo", json!({"jql": jql}), path),
            is_kept,
            "{jql}"
        );
    }
}

/// A signal word in a tool's name applies to every call of that tool.
#[test]
fn a_verb_in_a_tools_name_asks_for_no_group() {
    let reshaper = compile("{}");
    for (tool, bindings) in &reshaper.catalog.built_in.by_name {
        for verb in ["get", "list", "read", "retrieve", "search", "find", "query"] {
            let term = Term::word(verb.as_bytes());
            let is_in_name = split_terms(tool.as_bytes()).any(|it| it == term);
            let own = bindings.iter().filter_map(|it| it.pack.words.get(&term));
            let signals = own.filter(|word| !word.is_everyday).any(|word| word.signals != 0);
            assert!(!(is_in_name && signals), "{tool}");
        }
    }
}
