use crate::config::from_yaml;
use crate::policy::Policy;

fn list_errors(section: &str, entries: &[&str]) -> Vec<String> {
    let lines =
        entries.iter().enumerate().map(|(index, entry)| format!("- {{ id: r{index}, {entry} }}\n"));
    let policy: Policy = from_yaml(&format!("{section}:\n{}", String::from_iter(lines))).unwrap();
    policy.find_ineffective_rules().iter().map(ToString::to_string).collect()
}

#[test]
fn condition_that_cannot_match_is_reported() {
    for (conditions, expected) in [
        ("methods: [tool/call]", "did you mean `tools/call`"),
        ("methods: [tools/call, Prompts/Get]", "did you mean `prompts/get`"),
        ("methods: ['tool/*']", "matches no MCP method"),
        ("methods: [tools/execute]", "matches no MCP method"),
        ("methods: [initialise]", "did you mean `initialize`"),
        ("tools: ['^delete_.*$']", "regular expression"),
        ("tools: ['delete_.*']", "regular expression"),
        ("prompts: ['(a|b)']", "regular expression"),
        ("tools: ['a, b']", "not a name"),
        ("tools: ['!read']", "matched literally"),
        ("users: ['.*@example.com']", "regular expression"),
        ("resources: ['^file:///keys/.*']", "regular expression"),
        ("after: { tools: ['read_.*'], within: 1m }", "regular expression"),
        ("arguments: { amount: ['>100'] }", "`amount: { gt: 100 }`"),
        ("arguments: { amount: ['<= 0.5'] }", "`amount: { lte: 0.5 }`"),
        ("arguments: { amount: { gt: 5, lte: 5 } }", "no number"),
        ("arguments: { 'items[0].id': [a] }", "omit array indexes"),
        ("arguments: { a: [] }", "empty list"),
        ("users: []", "empty list"),
        ("findings: []", "empty list"),
        ("tools: []", "no message"),
        ("methods: [tools/list], tools: [a]", "no message"),
        ("resources: ['*'], arguments: { a: [b] }", "no message"),
        ("methods: [sampling/createMessage], after: { tools: [a], within: 1m }", "no message"),
    ] {
        for (section, keys) in [("rules", "action: deny"), ("limits", "max_calls: 1, window: 1s")] {
            let errors = list_errors(section, &[&format!("{keys}, {conditions}")]);
            assert!(
                matches!(&*errors, [error] if error.starts_with("line 2: ") && error.contains(expected)),
                "{conditions}: {errors:?}"
            );
        }
    }
    let server_limit = list_errors("limits", &["max_calls: 1, window: 1s, methods: [roots/list]"]);
    assert!(server_limit[0].contains("only a client's messages"));
}

#[test]
fn unusual_but_valid_conditions_are_accepted() {
    for conditions in [
        "methods: [acme/reindex, 'x-vendor/*', notifications/acme/changed]",
        "methods: ['*']",
        "methods: [sampling/createMessage]",
        "tools: ['github.*', 'fs/read', 'Get Weather'], prompts: []",
        "users: ['auth0|123', '*@example.com'], servers: ['outbound|80||mcp.*']",
        "resources: ['https://example.com/a?b=*', 'db://(main)/[x]']",
        "arguments: { version: ['^1.2'], html: ['<script*'], file: ['.*'], n: { gte: 5, lte: 5 } }",
    ] {
        assert_eq!(
            list_errors("rules", &[&format!("action: deny, {conditions}")]),
            [""; 0],
            "{conditions}"
        );
    }
}

#[test]
fn rule_is_reported_if_earlier_rules_decide_all_of_its_calls() {
    for (earlier, later, is_shadowed) in [
        (&["tools: ['*']"][..], "tools: ['delete_*']", true),
        (&["tools: ['*']"], "tools: [pay], users: [kim], arguments: { n: { gt: 1 } }", true),
        (&[""], "resources: ['file:///keys/*']", true),
        (&["servers: ['*']"], "tools: [a]", true),
        (&["methods: ['*']"], "findings: [secret]", true),
        (&["users: ['*']"], "users: [kim]", true),
        (&["tools: ['a*']", "tools: ['b*']"], "tools: [ab, 'bc*']", true),
        (&["resources: ['file:///*']"], "resources: ['file:///keys/*']", true),
        (&["arguments: { path: ['*'] }"], "arguments: { path: ['/etc/*'] }", true),
        (&["tools: ['a*']"], "tools: [ab, bc]", false),
        (&["tools: ['get_*']"], "tools: ['*_secret']", false),
        (&["tools: ['*']"], "prompts: [a]", false),
        (&["tools: ['*']"], "methods: [sampling/createMessage]", false),
        (&["tools: ['*'], mode: observe"], "tools: [a]", false),
        (&["users: ['*']"], "tools: [a]", false),
        (&["claims: { groups: [admin] }"], "tools: [a]", false),
        (&["tools: [a], arguments: { n: { lte: 1 } }"], "tools: [a]", false),
    ] {
        let mut rules: Vec<_> =
            earlier.iter().map(|conditions| format!("action: allow, {conditions}")).collect();
        rules.push(format!("action: deny, {later}"));
        let errors = list_errors("rules", &Vec::from_iter(rules.iter().map(String::as_str)));
        let is_reported = errors.iter().any(|error| error.contains("`r0` on line 2"));
        assert_eq!(
            (is_reported, errors.len()),
            (is_shadowed, is_shadowed.into()),
            "{rules:?}: {errors:?}"
        );
    }
}
