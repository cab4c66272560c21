use super::*;

fn get_compile_error(text: &str) -> String {
    Rules::compile(text).err().unwrap().to_string()
}

#[test]
fn invalid_file_is_rejected_with_line_and_cause() {
    let rules = |rules: &str| format!("version: 1\npolicy:\n  rules:\n{rules}");
    let limit = |keys: &str| format!("version: 1\npolicy:\n  limits:\n    - {{ id: a, {keys} }}");
    let pinned = |schema: &str| {
        format!(
            "version: 1\npins:\n  validate_results: true\n  tools:\n    a: {{ output_schema: {schema} }}"
        )
    };
    let double_alias = |n: usize| format!("a{}: &a{} [*a{n}, *a{n}]\n", n + 1, n + 1);
    let alias_expansion = format!("a0: &a0 x\n{}", String::from_iter((0..40).map(double_alias)));
    for (text, expected) in [
        (String::new(), &["line 1", "version"][..]),
        ("# nothing\n\n".into(), &["version"]),
        ("mode: observe\n".into(), &["version"]),
        ("version:\u{a0}1\nmode: observe\n".into(), &["line 1 has a no-break space"]),
        ("\nversion: 2\n".into(), &["line 2", "version: 1"]),
        ("version: 1\npolcy: {}\n".into(), &["line 2", "polcy", "did you mean `policy`"]),
        ("version: 1\nmode: obsreve\n".into(), &["line 2", "did you mean `observe`"]),
        ("version: 1\nmode: observe\nmode: enforce\n".into(), &["line 3", "mode"]),
        ("version: 1\n---\nversion: 1\n".into(), &["one document"]),
        ("version: 1\npolicy:\n\tdefault: deny\n".into(), &["line 3", "tab"]),
        ("{\n\"version\": 1,\n\"audit\": {\"delivry\": 1}}".into(), &["line 3", "`delivery`"]),
        (rules("    - { id: a, action: deny, tool: [x] }"), &["line 4", "did you mean `tools`"]),
        (rules("    - id: a\n      action: deny\n      tools:\n"), &["line 6", "no value"]),
        (rules("    - { id: a, action: deny, tools: x }"), &["line 4", "a list", "`x`"]),
        (rules("    - { id: a, action: deny, tools: [*_all] }"), &["line 4", "quotes"]),
        (rules("    - { id: a, action: deny, tools: [!x ] }"), &["line 4", "quotes"]),
        (rules("    - { id: '', action: deny }"), &["line 4", "a name"]),
        (pinned("{ type: 7 }"), &["line 5", "schema of `a`"]),
        (pinned("{ $ref: 'file:///etc/hostname' }"), &["line 5", "schema of `a`"]),
        (alias_expansion, &["too large"]),
        (
            format!("version: 1\nscan: {}", "- ".repeat(200)).replacen(": -", ":\n -", 1),
            &["nested"],
        ),
        (rules("    - { id: a, action: deny, findings: [secrets] }"), &["line 4", "`secret`"]),
        (
            rules("    - { id: a, action: deny }\n    - { id: a, action: allow }"),
            &["line 5", "line 4"],
        ),
        (rules("    - { id: a, action: approve, prompts: [x] }"), &["line 4", "tool calls only"]),
        (rules("    - { id: a, action: deny, arguments: { n: { gt: 1k } } }"), &["line 4", "`1k`"]),
        (rules("    - { id: a, action: deny, arguments: { n: { ge: 1 } } }"), &["line 4", "`gt"]),
        (rules("    - { id: a, action: deny, arguments: { n: {} } }"), &["line 4", "`gte`"]),
        (rules("    - { id: a, action: deny, after: { within: 1m } }"), &["line 4", "`tools`"]),
        (rules("    - { id: a, action: deny, after: { tools: [a] } }"), &["line 4", "`within`"]),
        (rules("    - { id: a, action: allow, after: { tools: [a], within: 1m } }"), &["`deny`"]),
        (limit("max_calls: 0, window: 1m"), &["line 4", "nonzero"]),
        (limit("max_calls: 1, window: 60"), &["line 4", "such as 30s"]),
        (limit("max_calls: 1, window: 1M"), &["line 4", "such as 30s"]),
        (limit("max_calls: 1, window: 32d"), &["line 4", "31d"]),
        (limit("max_calls: 1, window: 1m, per: [tools]"), &["line 4", "did you mean `tool`"]),
        (limit("max_calls: 1, window: 1m, findings: [secrets]"), &["line 4", "`secret`"]),
        (
            "version: 1\npins:\n  tools:\n    a: { digest: abc }".into(),
            &["line 4", "weir rules pin"],
        ),
    ] {
        let message = get_compile_error(&text);
        assert!(expected.iter().all(|part| message.contains(part)), "{text:?}: {message}");
    }
}

#[test]
fn bom_crlf_and_json_are_accepted() {
    for text in [
        "\u{feff}version: 1\r\n\r\nmode: observe  \r\n",
        "---\nversion: 1\nmode: observe\npolicy:\nscan:\n...\n",
        "\u{feff}{\r\n\t\"$schema\": \"schema.json\",\r\n\t\"version\": 1,\r\n\t\"mode\": \"observe\"\r\n}",
        "version: '1'\nmode: \"observe\"\n---\n",
        "<<: [{ mode: observe }, { mode: enforce, version: 2 }]\nversion: 1",
    ] {
        assert_eq!(Rules::compile(text).map(|rules| rules.mode), Ok(Mode::Observe), "{text:?}");
    }
}

#[test]
fn policy_examples_compare_the_action_the_rule_and_the_limits() {
    const RULES: &str = "version: 1
scan: [{ action: block, kinds: [card] }]
policy:
  default: deny
  rules:
    - { id: no-mail, action: deny, tools: ['send_*'], after: { findings: [injection], within: 30m } }
    - { id: large, action: approve, tools: [pay], arguments: { amount: { gt: 100 } } }
    - { id: staff, action: allow, claims: { groups: [staff] } }
  limits:
    - { id: searches, tools: [search], max_calls: 100, window: 1m }
  examples:
    - ";
    let staff = "caller: { claims: { sub: kim, groups: [staff] } }";
    for (example, expected_error) in [
        ("tool: search, expect: deny, limits: []".into(), None),
        (
            "tool: search, expect: allow".into(),
            Some("expected `allow`, but got `deny` by the default"),
        ),
        (format!("{staff}, tool: search, expect: allow, rule: staff, limits: [searches]"), None),
        (format!("{staff}, tool: search, expect: allow, limits: []"), Some("got [searches]")),
        (format!("{staff}, tool: send_mail, expect: allow"), None),
        (
            format!(
                "{staff}, tool: send_mail, after: {{ findings: [injection] }}, expect: deny, rule: no-mail"
            ),
            None,
        ),
        (format!("{staff}, tool: pay, arguments: {{ amount: 100.5 }}, expect: approve"), None),
        (
            format!("{staff}, tool: pay, arguments: {{ amount: 100 }}, expect: allow, rule: large"),
            Some("by rule `staff`"),
        ),
        ("tool: pay, arguments: { amount: 101 }, expect: deny, rule: large".into(), None),
        (
            format!("{staff}, tool: a, arguments: {{ b: '4111 1111 1111 1111' }}, expect: allow"),
            Some("by `scan`"),
        ),
        ("method: tools/list, expect: allow".into(), None),
        ("expect: allow".into(), Some("one of `tool`")),
    ] {
        let errors =
            Rules::compile(&format!("{RULES}{{ {example} }}")).unwrap().find_policy_errors();
        let is_expected = match (&*errors, expected_error) {
            ([error], Some(expected)) => error.line == 12 && error.message.contains(expected),
            (errors, expected) => errors.is_empty() && expected.is_none(),
        };
        assert!(is_expected, "{example}: {errors:?}");
    }
}

#[test]
fn json_schema_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../rules/schema.json");
    let schema = format!("{:#}\n", schemars::schema_for!(RuleFile).as_value());
    if std::env::var_os("WEIR_UPDATE_SCHEMA").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    let is_current = std::fs::read_to_string(path).unwrap() == schema;
    assert!(is_current, "rules/schema.json is stale: run this test with WEIR_UPDATE_SCHEMA=1");
}
