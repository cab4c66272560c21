//! Tests custom detectors and errors in the rule file.

use super::*;

#[test]
fn patterns_and_words_are_found_like_the_built_in_kinds() {
    let rules = compile_rules(
        r#"
scan: [{action: redact, kinds: [staff, custom]}]
detectors:
  - {id: staff-number, kind: staff, pattern: '\bEMP-\d{4,6}\b'}
  - {id: quoted, pattern: '(?i)code "[a-z]+"'}
  - {id: projects, words: [Bluebird, Bluebird Two, Éclair, 青鸟]}
"#,
    );
    for (text, expected) in [
        (
            "a\nEMP-123456, TEMP-1234, EMP-1234567",
            "a\nweir-redacted-staff-1, TEMP-1234, EMP-1234567",
        ),
        ("the CODE \"red\"!", "the weir-redacted-custom-1!"),
        ("BLUE\u{200b}BIRD two; bluebirds", "weir-redacted-custom-1; bluebirds"),
        ("éclair, 项目青鸟的", "weir-redacted-custom-1, 项目weir-redacted-custom-2的"),
    ] {
        let outcome = scan(&rules, build_text_result(json!([text])), &RESULT);
        assert_eq!(outcome.text(), json!([expected]).to_string());
    }
}

#[test]
fn field_detectors_match_payload_fields_only() {
    let rules = compile_rules("detectors: [{id: person, fields: [name, text, billing.address]}]");
    let data =
        json!({"name": "A", "billing": {"address": {"street": "B", "zip": 1}}, "address": "C"});
    let truncated = r#"[{"name":"A"},{"name":"B"},{"na"#;
    let list =
        json!({"result": {"tools": [{"name": "a", "inputSchema": {"data": {"name": "b"}}}]}});
    for (message, count) in [
        (build_structured_result(data.clone()), 6),
        (build_call(data), 3),
        (build_text_result(truncated), 2),
        (list, 0),
    ] {
        let counts = scan(&rules, message, &RESULT).actions();
        assert_eq!(counts.first().map_or(0, |(_, count)| *count), count);
    }
}

#[test]
fn a_rule_error_names_its_line_and_cause() {
    for (sections, cause) in [
        ("scan:\n- {action: block, kinds: [secrets]}", "did you mean `secret`?"),
        ("scan:\n- {action: warn, in: arguments}", "results only"),
        ("scan:\n- {action: block, except: [{}]}", "would exempt every finding"),
        ("scan:\n- {action: block, fields: ['a[0].b']}", "keys joined by dots"),
        ("detectors:\n- {id: a}", "needs `pattern`, `words` or `fields`"),
        ("detectors:\n- {id: jwt, words: [ab]}", "already a detector"),
        ("detectors:\n- {id: a, words: ['']}", "2 to 256 bytes"),
        ("detectors:\n- {id: a, pattern: '(a'}", "unclosed group"),
        ("detectors:\n- {id: a, pattern: 'a(?=b)'}", "look-around"),
        ("detectors:\n- {id: a, pattern: '(?iu)\\w'}", "classes are ASCII"),
        ("detectors:\n- {id: a, pattern: 'a*'}", "empty text"),
        ("detectors:\n- {id: a, pattern: '^a'}", "whole message"),
        ("detectors:\n- {id: a, pattern: '[ab]*a[ab]{30}'}", "too slow or too large"),
        ("detectors:\n- {id: a, pattern: '((a{999}){999}){999}'}", "too slow or too large"),
    ] {
        let error = get_compile_error(sections);
        assert!(error.starts_with("line 3: ") && error.contains(cause), "{error}");
    }
}
