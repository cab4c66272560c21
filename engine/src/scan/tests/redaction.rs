//! Tests what redaction changes and what it preserves.

use super::*;
use crate::pins::OutputSchema;

/// Returns `text` as a JSON string in which random characters are `\u` escapes.
fn quote_with_random_escapes(text: &str, rng: &mut fastrand::Rng) -> String {
    let encode = |char: char| match char {
        _ if rng.u8(..6) == 0 => format!("\\u{:04x}", u32::from(char)),
        '"' | '\\' | '\n' => char.escape_default().to_string(),
        _ => char.to_string(),
    };
    format!("\"{}\"", text.chars().map(encode).collect::<String>())
}

#[test]
fn json_stays_valid_at_every_level_however_it_is_escaped() {
    let rules = compile_rules(REDACT_ALL);
    let inner = format!(
        r#"{{"a@example.com":"é\nb@example.com\n","b@example.com":[{CARD},"\"{}\""],"n":1.10}}"#,
        build_fake_token()
    );
    let expected = r#"{"weir-redacted-1@redacted.invalid":"é\nweir-redacted-2@redacted.invalid\n",
        "weir-redacted-2@redacted.invalid":[999909999000003,"\"weir-redacted-secret-4\""],"n":1.10}"#;
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..300 {
        let levels = rng.usize(1..5);
        let wrap = |text: String, _| {
            format!(
                "{{\"v\":{}}}",
                quote_with_random_escapes(&format!("See [1]: {text}"), &mut rng)
            )
        };
        let message = format!(r#"{{"result":{}}}"#, (0..levels).fold(inner.clone(), wrap));
        let unwrap = |json: Json, _| {
            serde_json::from_str(json["v"].as_str().unwrap().strip_prefix("See [1]: ").unwrap())
                .unwrap()
        };
        let delivered =
            (0..levels).fold(scan(&rules, &message, &RESULT).json()["result"].take(), unwrap);
        assert_eq!(delivered, serde_json::from_str::<Json>(expected).unwrap(), "{message}");
    }
}

#[test]
fn a_pattern_that_spans_json_syntax_breaks_none_of_it() {
    let rules = compile_rules(&format!(
        "{REDACT_ALL}\ndetectors: [{{id: any, pattern: 'x.{{0,9}}y|[0-9],'}}]"
    ));
    let mut rng = fastrand::Rng::with_seed(5);
    for _ in 0..500 {
        let mut text =
            || (0..3).map(|_| rng.choice(['x', 'y', '"', '\n', 'é']).unwrap()).collect::<String>();
        let content = json!({"a": text(), "b": [text(), -1.5, true, {text(): null}], "c": text()});
        let outcome = scan(&rules, build_structured_result(content), &RESULT);
        let copy: Json = serde_json::from_str(&outcome.text()).unwrap();
        assert!(copy.is_object() && outcome.json()["result"]["structuredContent"].is_object());
    }
}

#[test]
fn a_value_matched_by_label_or_field_is_redacted_in_every_copy() {
    let rules =
        compile_rules(&format!("{REDACT_ALL}\ndetectors: [{{id: person, fields: [full_name]}}]"));
    let mut message =
        build_structured_result(json!({"phone": "5550123", "owner": {"fullName": "Zoë Page"}}));
    message["result"]["content"][0]["text"] = json!("Zoë Page has 5550123, not 55501234.");
    assert_eq!(
        scan(&rules, message, &RESULT).text(),
        "weir-redacted-personal-1 has weir-redacted-phone-2, not 55501234."
    );
}

#[test]
fn placeholders_keep_their_format_and_cannot_be_written_back() {
    let rules = compile_rules(
        "scan: [{in: results, action: redact}]\ndetectors: [{id: own, fields: [own]}]",
    );
    for (value, placeholder) in [
        (json!("Jane"), json!("weir-redacted-personal-1")),
        (json!(41.5), json!(999909999000001_u64)),
        (json!("jane@example.com"), json!("weir-redacted-1@redacted.invalid")),
        (json!("203.0.113.7"), json!("249.240.0.1")),
        (json!("2001:db8::1"), json!("100::dead:0:1")),
        (json!("1984-02-29"), json!("1111-11-11")),
        (json!("1984-02-29T10:00:00+01:00"), json!("1111-11-11T11:11:11Z")),
        (
            json!("0badc0de-0000-4000-8000-0badc0de0000"),
            json!("00000000-dead-4bad-8bad-000000000001"),
        ),
        (json!("https://example.com/jane"), json!("https://weir-redacted-1.invalid/")),
    ] {
        let outcome =
            scan(&rules, build_structured_result(json!({"own": [value, null, true, ""]})), &RESULT);
        let expected = json!({"own": [placeholder, null, true, ""]});
        assert_eq!(outcome.json(), build_structured_result(expected.clone()));

        let written_back = build_call(json!({"file": expected.to_string().replace("own", "x")}));
        let refused = scan(&rules, &written_back, &ARGUMENTS);
        assert!(
            refused.report.contains_placeholder && refused.detectors().is_empty(),
            "{placeholder}"
        );
        assert!(
            !scan(&super::compile_rules(""), &written_back, &ARGUMENTS).report.contains_placeholder
        );
        assert!(
            !scan(&rules, build_call(json!({"x": value})), &ARGUMENTS).report.contains_placeholder
        );
    }
}

#[test]
fn protocol_fields_are_recorded_and_never_modified() {
    let (rules, mail) = (compile_rules(REDACT_ALL), "jane@example.com");
    let meta =
        json!({"progressToken": mail, "io.modelcontextprotocol/related-task": {"taskId": mail}});
    let params = json!({"name": mail, "cursor": mail, "requestState": mail, "_meta": meta});
    for message in [
        json!({"jsonrpc": "2.0", "id": mail, "method": mail, "params": params}),
        json!({"id": 4111111111111111_u64, "result": {"nextCursor": mail, "task": {"taskId": mail}}}),
        build_structured_result(
            json!({"next_cursor": mail, "pageInfo": {"endCursor": mail}, "nextPageToken": mail}),
        ),
    ] {
        let outcome = scan(&rules, &message, &RESULT);
        assert_eq!((outcome.json(), outcome.actions()[0].0), (message, Action::Record));
    }
    let payload_fields =
        build_call(json!({"id": mail, "name": mail, "taskId": mail, "requestState": mail}));
    assert!(!scan(&rules, payload_fields, &ARGUMENTS).delivered.contains(mail));
}

#[test]
fn arguments_are_redacted_alike_in_every_round() {
    let rules = compile_rules(REDACT_ALL);
    let scan_round = |more: &str| {
        let message = format!(r#"{{"params":{{{more}"arguments":{{"to":"a@example.com"}}}}}}"#);
        scan(&rules, message, &ARGUMENTS).json()["params"]["arguments"].take()
    };
    assert_eq!(scan_round(""), scan_round(r#""inputResponses":{"q":"b@example.com"},"#));
}

#[test]
fn a_redaction_that_would_break_the_pinned_schema_blocks() {
    let rules = compile_rules(REDACT_ALL);
    let mail = json!("jane@example.com");
    for (value, own, is_blocked) in [
        (&mail, json!({"type": "string", "format": "email", "maxLength": 254}), false),
        (&mail, json!({"anyOf": [{"type": "string"}, {"type": "null", "const": null}]}), false),
        (&mail, json!({"type": "string", "maxLength": 20}), true),
        (&mail, json!({"pattern": "^(?!\\.).+@.+$"}), false),
        (&json!([mail, 1]), json!({"items": {"type": "string"}}), false),
        (&json!([mail, 1]), json!({"items": {"type": "string", "maxLength": 20}}), true),
        (&mail, json!({"pattern": "@example\\.com$"}), true),
        (&json!([mail]), json!({"items": {"$ref": "#/$defs/known"}}), true),
        (
            &json!({"jane@example.com": 1}),
            json!({"additionalProperties": {"type": "integer"}}),
            false,
        ),
        (&json!({"jane@example.com": 1}), json!({"required": [mail]}), true),
        (&json!(4111111111111111_u64), json!({"type": "integer", "minimum": 0}), false),
        (&json!(4111111111111111_u64), json!({"minimum": 1e15}), true),
    ] {
        let schema = json!({"properties": {"v": own}, "$defs": {"known": {"enum": [mail]}}});
        let schema = OutputSchema::new(schema, false, true).unwrap();
        let context = ScanContext { pinned_schema: Some(&schema), ..RESULT };
        let outcome = scan(&rules, build_structured_result(json!({"v": value})), &context);
        assert_eq!(outcome.report.blocked, is_blocked, "{own}");
    }
}

#[test]
fn a_message_that_cannot_be_redacted_is_blocked() {
    let rules = compile_rules(REDACT_ALL);
    let deep = format!("{}{CARD}{}", "[".repeat(300), "]".repeat(300));
    assert!(scan(&rules, build_text_result(deep), &RESULT).report.blocked);
    assert!(scan(&rules, build_text_result("a@b.de ".repeat(250_001)), &RESULT).report.blocked);
}
