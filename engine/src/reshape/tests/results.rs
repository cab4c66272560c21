//! Tests each result format, and the notice in each copy of a result.

use weir_audit::proto::TrimStatus;

use super::*;

fn trim(result: &Json, schema: Option<Json>) -> Trimmed {
    let reshaper = compile(PROJECT_ISSUE);
    Call { schema, ..Call::new(&reshaper, "get_project_issue", "") }.run_with_result(result)
}

fn trim_text(text: &str) -> Trimmed {
    trim(&json!({"content": [{"type": "text", "text": text}]}), None)
}

fn build_basic_result() -> Json {
    trim_text(&build_project_issue().to_string()).parse_body()
}

#[test]
fn objects_are_found_in_lists_and_envelopes() {
    let wrap =
        |issue: Json| json!({"id": 1, "links": {"next": "p2"}, "data": {"nodes": [issue, 7]}});
    assert_eq!(
        trim_text(&wrap(build_project_issue()).to_string()).parse_body(),
        wrap(build_basic_result())
    );
}

#[test]
fn keys_match_in_any_case_style_and_through_escapes() {
    let text = build_project_issue().to_string().replace("custom_fields", "customFields");
    let text = text.replace("avatar_small", "avatarSmall").replace("history", "h\\u0069story");
    assert_eq!(trim_text(&text).parse_body(), build_basic_result());
}

#[test]
fn indentation_prose_and_digits_are_preserved() {
    let indented = serde_json::to_string_pretty(&build_project_issue()).unwrap();
    let text = format!("Found 1 issue:\r\n\r\n{}\n", indented.replace(": 7", ": 1.10e+400"));
    let expected =
        serde_json::to_string_pretty(&build_basic_result()).unwrap().replace(": 7", ": 1.10e+400");
    assert_eq!(trim_text(&text).get_text(0), format!("Found 1 issue:\r\n\r\n{expected}\n"));
}

#[test]
fn one_block_per_item_gets_one_notice() {
    let block = json!({"type": "text", "text": build_project_issue().to_string()});
    let trimmed = trim(&json!({"content": [block, {"type": "text", "text": "and"}, block]}), None);
    let expected = build_basic_result().to_string();
    assert_eq!([0, 1, 2].map(|block| trimmed.get_text(block)), [&*expected, "and", &*expected]);
    assert!(trimmed.get_text(3).starts_with("Omitted: ") && trimmed.get_text(4).is_empty());
}

#[test]
fn what_is_not_the_tools_own_json_passes_byte_for_byte() {
    let issue = build_project_issue().to_string();
    let text = |text: String| json!({"type": "text", "text": text});
    for block in [
        json!({"type": "resource", "resource": {"uri": "file:///issue.json", "text": issue}}),
        json!({"type": "image", "data": "AAAA", "text": issue}),
        text(format!("An example:\n```json\n{issue}\n```\nAnother:\n```json\n{issue}\n```")),
        text(format!("--- a/issue.json\n+++ b/issue.json\n{issue}")),
        text(issue[..issue.len() - 1].to_owned()),
        text("key,title,history\nPROJ-12,Sign-in fails,none".into()),
        text(json!({"path": "issue.json", "content": issue}).to_string()),
        text(
            json!({"title": "Another server's", "history": build_project_issue()["description"]})
                .to_string(),
        ),
    ] {
        let result = json!({"content": [block]});
        let trimmed = trim(&result, None);
        assert_eq!(trimmed.bytes, result.to_string().as_bytes());
        assert_eq!(trimmed.record.status(), TrimStatus::UnexpectedShape);
    }
}

#[test]
fn groups_that_cost_less_than_their_notice_are_kept() {
    let small = json!({"id": 1, "key": "A-1", "title": "t", "status": "s", "schema_version": 2});
    let trimmed = trim_text(&small.to_string());
    assert_eq!(
        (trimmed.parse_body(), trimmed.record.status()),
        (small.clone(), TrimStatus::NothingToSave)
    );

    let mut noisy = small;
    noisy["self"] = "https://example.com/a/b/c/d/e/f/g/h/i/j/k/l/m/n/o/p/q/r/s/t".into();
    let trimmed = trim_text(&noisy.to_string());
    assert_eq!(trimmed.parse_body(), json!({"id": 1, "key": "A-1", "title": "t", "status": "s"}));
    assert!(trimmed.get_text(1).is_empty() && trimmed.record.groups_cut.is_empty());
}

#[test]
fn the_wrapped_string_is_trimmed_and_carries_its_own_notice() {
    let wrapped = |text: String| {
        let trimmed = trim(&json!({"content": [], "structuredContent": {"result": text}}), None);
        let text = trimmed.result["structuredContent"]["result"].as_str().unwrap();
        serde_json::from_str::<Json>(text).unwrap()
    };
    let mut expected = build_basic_result();
    expected["_weir"] = trim_text(&build_project_issue().to_string()).get_text(1).into();
    assert_eq!(wrapped(serde_json::to_string_pretty(&build_project_issue()).unwrap()), expected);

    // A list cannot carry a notice.
    let rows = wrapped(json!([build_project_issue()]).to_string());
    assert!(rows[0].get("history").is_some() && rows[0].get("self").is_none());
}

fn trim_structured(schema: Option<Json>) -> Json {
    let result = json!({"content": [], "structuredContent": build_project_issue()});
    trim(&result, schema).result["structuredContent"].take()
}

#[test]
fn structured_content_loses_only_what_its_pinned_schema_allows() {
    assert_eq!(trim_structured(None), build_project_issue());

    let person = json!({"type": "object", "required": ["email", "avatar_small"]});
    let open = trim_structured(Some(json!({
        "required": ["id"],
        "allOf": [{"required": ["links"]}],
        "properties": {"assignee": {"anyOf": [{"$ref": "#/$defs/person"}, {"type": "null"}]}},
        "$defs": {"person": person},
    })));
    let mut expected = build_basic_result();
    for key in ["id", "links", "assignee"] {
        expected[key] = build_project_issue()[key].clone();
    }
    expected["assignee"].as_object_mut().unwrap().remove("account_id");
    expected["_weir"] = open["_weir"].clone();
    assert_eq!(open, expected);
    assert!(
        open["_weir"].as_str().unwrap().starts_with("Omitted: comments, custom, history, ids, p")
    );

    let closed = trim_structured(Some(json!({"additionalProperties": false})));
    assert!(["history", "id"].iter().all(|key| closed.get(key).is_some()));
    assert!(["self", "_weir"].iter().all(|key| closed.get(key).is_none()));
}

#[test]
fn an_unsupported_keyword_leaves_its_value_unchanged() {
    for schema in [
        json!({"minProperties": 9}),
        json!({"oneOf": [{}, {"not": {}}]}),
        json!({"dependentRequired": {"key": ["self"]}}),
        json!({"$ref": "other.json"}),
        json!({"$ref": "#", "if": {}}),
    ] {
        assert_eq!(trim_structured(Some(schema.clone())), build_project_issue(), "{schema}");
    }
}

#[test]
fn long_lists_unusual_keys_and_deep_nesting_are_trimmed_alike() {
    let mut issue = build_project_issue();
    let many =
        (0..6000).map(|key| (format!("{key:0>width$}", width = key % 70), json!({"avatar_x": 1})));
    issue["by_user"] = Json::Object(many.collect());
    issue["deep"] = (0..100).fold(json!({"avatar_x": 1, "kept": 2}), |inner, _| json!([inner]));
    let trimmed = trim_text(&json!([issue, issue, issue]).to_string());
    assert!(!trimmed.get_text(0).contains("avatar_x"));
    assert_eq!(trimmed.get_text(0).matches("\"kept\":2").count(), 3);
    assert_eq!(trimmed.parse_body()[2]["by_user"].as_object().unwrap().len(), 6000);
}
