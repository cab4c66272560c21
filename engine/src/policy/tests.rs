use serde_json::json;
use weir_audit::proto::Finding;

use super::*;
use crate::config::{Label, from_yaml};
use crate::identity::{Claims, Settings, VerifiedAttributes};
use crate::wire::json::Document;

fn create_identity() -> Identity {
    let claims =
        json!({"sub": "kim", "groups": ["dev", "ops"], "realm": {"level": 3}, "a.b/c": true});
    let verified = VerifiedAttributes {
        server: Label::from_static("tracker"),
        namespace: Some(Label::from_static("team-a")),
        peer: Some("spiffe://cluster.local/ns/a/sa/agent".into()),
        claims: Claims(claims.as_object().unwrap().clone()),
    };
    Identity::new(verified, &Settings::default())
}

fn parse_policy(rules: &str) -> Policy {
    from_yaml(&format!("rules: [{rules}]")).unwrap()
}

/// Returns true if a single rule with `conditions` matches the call.
fn matches(
    action: &str,
    conditions: &str,
    subject: Subject,
    arguments: &str,
) -> Result<bool, Refusal> {
    let policy = parse_policy(&format!("{{ id: r, action: {action}, {conditions} }}"));
    let call =
        Call { identity: &create_identity(), method: "tools/call", subject, from_client: true };
    let findings =
        [Finding { kind: Some(Label::from_static("card").to_name()), ..Finding::default() }];
    let arguments = Document::parse(arguments.as_bytes()).unwrap();
    Ok(policy.evaluate(&call, Some(arguments.root()), &findings)?.rule.is_some())
}

#[test]
fn each_condition_matches_its_attribute() {
    for (conditions, expected) in [
        ("servers: ['track*']", true),
        ("servers: [wiki]", false),
        ("methods: ['tools/*'], tools: [run]", true),
        ("methods: [prompts/get]", false),
        ("prompts: [run]", false),
        ("prompts: [other], tools: [run]", true),
        ("tools: []", false),
        ("workspaces: [team-a], users: [kim]", true),
        ("workspaces: [team-a], users: [lee]", false),
        ("peers: ['spiffe://cluster.local/ns/a/*']", true),
        ("claims: { groups: [ops], realm.level: [3], a.b/c: [true] }", true),
        ("claims: { groups: [admin] }", false),
        ("claims: { absent: ['*'] }", false),
        ("findings: [secret, card]", true),
        ("findings: [secret]", false),
    ] {
        assert_eq!(
            matches("deny", conditions, Subject::Tool("run"), "{}"),
            Ok(expected),
            "{conditions}"
        );
    }
}

#[test]
fn argument_conditions_match_every_encoding() {
    let evaluate = |action, arguments| {
        matches(action, "arguments: { to.path: ['/srv/*', 1000] }", Subject::None, arguments)
    };
    for (arguments, denies, allows) in [
        (r#"{"to":{"path":"\/srv/a"}}"#, true, true),
        (r#"{"to":[{"path":["/srv/a"]},{"path":"/etc"}]}"#, true, false),
        (r#"{"to":[{"path":"/srv/a"},{}]}"#, true, false),
        (r#"{"to":{"path":"/srv/../etc"}}"#, true, false),
        (r#"{"to":{"path":1e3}}"#, true, true),
        (r#"{"to":{"path":[]}}"#, false, false),
        ("{}", false, false),
    ] {
        assert_eq!(
            (evaluate("deny", arguments), evaluate("allow", arguments)),
            (Ok(denies), Ok(allows)),
            "{arguments}"
        );
    }
    assert_eq!(evaluate("deny", r#"{"to":{"PATH":"/srv/a"}}"#), Err(Refusal::Ambiguous));
    assert_eq!(evaluate("allow", r#"{"to":{"path":"/srv/a"},"to":1}"#), Err(Refusal::Ambiguous));
}

#[test]
fn resource_conditions_match_every_uri_encoding() {
    let evaluate = |action, uri| {
        matches(action, "resources: ['file:///keys/*']", Subject::Resource(uri), "{}")
    };
    for uri in [
        "file:///keys/a",
        "FILE:///%6beys/a",
        "file:///docs/../keys/a",
        "file:////./keys\\a",
        "file:/keys/a",
        "file://localhost/keys/a",
        " file:///keys/a",
        "FILE:///keys/a#/../../b",
    ] {
        assert_eq!(evaluate("deny", uri), Ok(true), "{uri}");
    }
    for uri in ["file:///keys/%2e%2e/etc", "file:///etc/a#/../../keys/a", "file:///keys/..?a"] {
        assert_eq!(evaluate("allow", uri), Ok(false), "{uri}");
    }
    let other_encoding = Subject::Resource("https://kim@Wiki.example:443/a");
    assert_eq!(
        matches("deny", "resources: ['https://wiki.example/*']", other_encoding, "{}"),
        Ok(true)
    );
    assert_eq!(evaluate("deny", "file:///keysmith"), Ok(false));
}

#[test]
fn allow_rule_requires_every_form_of_a_uri_to_match() {
    for (pattern, uri, expected) in [
        ("https://docs.example/*", "https://docs.example/a%20b//c?d=/e#f", true),
        ("https://docs.example/*", "https://docs.example%2F@other.example/x", false),
        ("https://docs.example/*", "https://docs.example\\@other.example/x", false),
        ("https://docs.example/*", "https://other.example@docs.example/x", false),
        ("https://docs.example*", "https://docs.example/x", true),
        ("https://docs.example*", "https://docs.example@other.example/x", false),
        ("https://docs.example:*/a", "https://docs.example:8443/a", true),
        ("https://docs.example:*/a", "https://docs.example:1@other.example/a", false),
        ("https://*.example/*", "https://a.b.example/x", true),
        ("https://*.example/*", "https://other.test/.example/x", false),
        ("https://*.example/*", "https://a.example\\@other.test/.example/", false),
        ("https://*", "https://docs.example/a/b", true),
        ("https://docs.example/find?q=a*", "https://docs.example/find?q=ab", true),
        ("https://docs.example/find?q=a*", "https://docs.example/find", false),
        ("file:///docs/*.md", "file:///docs/a.md", true),
        ("file:///docs/*.md", "file:///docs/a.key#.md", false),
        ("file:///docs/*.md", "file:///docs/a.key%00.md", false),
        ("file:///docs/*", "file:///docs/%252e%252e/keys", false),
        ("file:///docs/*", "file:///docs%2Fkeys", false),
        ("file:///my docs/*", "file:///my%20docs/a", true),
        ("file:///my%20docs/*", "file:///my%20docs/a", true),
        ("repo://Owner/*", "repo://Owner/a", true),
        ("repo://Owner/*", "repo://OWNER/a", false),
        ("db://reader@main/*", "db://reader@main/users", true),
    ] {
        let as_resource =
            matches("allow", &format!("resources: ['{pattern}']"), Subject::Resource(uri), "{}");
        let arguments = json!({ "url": uri }).to_string();
        let as_argument = matches(
            "allow",
            &format!("arguments: {{ url: ['{pattern}'] }}"),
            Subject::None,
            &arguments,
        );
        assert_eq!([as_resource, as_argument], [Ok(expected); 2], "{pattern} {uri}");
    }
}

#[test]
fn deny_rule_matches_every_form_of_a_path_or_url_argument() {
    for (pattern, value) in [
        ("/etc/*", "/tmp/../etc/passwd"),
        ("/etc/*", "//etc/./passwd"),
        ("/etc/*", &format!("{}/etc/passwd", "/.".repeat(1 << 20))),
        ("/etc/*", "/a://../../etc/passwd"),
        ("https://Wiki.example/a%20b/*", "HTTPS://kim@wiki.example:443/a b/c"),
    ] {
        let arguments = json!({ "target": value }).to_string();
        let conditions = format!("arguments: {{ target: ['{pattern}'] }}");
        assert_eq!(matches("deny", &conditions, Subject::None, &arguments), Ok(true), "{value}");
    }
}

#[test]
fn comparisons_are_exact_and_reject_other_types() {
    for (bounds, value, denies, allows) in [
        ("gt: 100", "100", false, false),
        ("gt: 100", "100.000000000000000001", true, true),
        ("gte: 100", "1e2", true, true),
        ("lt: 0", "-0.0", false, false),
        ("lte: 0.1", "0.10", true, true),
        ("gt: 9007199254740992", "9007199254740993", true, true),
        ("gt: 0, lte: 10", "11", false, false),
        ("gt: 100", "[1, 101]", true, false),
        ("gt: 100", "\"5\"", true, false),
        ("lte: 100", "\"5\"", true, false),
        ("lte: 100", "null", true, false),
        ("lte: 100", "true", true, false),
        ("lte: 100", "{}", true, false),
        ("lte: 100", "[]", true, false),
        ("lte: 100", "1e99999999999999999999", true, false),
    ] {
        let (conditions, arguments) =
            (format!("arguments: {{ n: {{ {bounds} }} }}"), format!(r#"{{"n":{value}}}"#));
        let results = ["deny", "approve", "allow"]
            .map(|action| matches(action, &conditions, Subject::Tool("pay"), &arguments));
        assert_eq!(results, [denies, denies, allows].map(Ok), "{bounds} {value}");
    }
    assert_eq!(matches("deny", "arguments: { n: { gt: 1 } }", Subject::None, "{}"), Ok(false));
}

#[test]
fn observe_rule_is_recorded_and_evaluation_continues() {
    let policy = parse_policy(
        "{ id: trial, action: deny, mode: observe }, { id: open, action: allow }, { id: late, action: deny }",
    );
    let call = Call {
        identity: &create_identity(),
        method: "tools/call",
        subject: Subject::Tool("x"),
        from_client: true,
    };
    let decision = policy.evaluate(&call, None, &[]).unwrap();
    let ids = [decision.rule, decision.observed_rule].map(|id| id.unwrap().as_str());
    assert_eq!((decision.action, ids), (Action::Allow, ["open", "trial"]));
    assert!(!policy.always_denies(&call));
}

#[test]
fn tool_is_listed_if_some_arguments_are_allowed() {
    let call = Call {
        identity: &create_identity(),
        method: "tools/call",
        subject: Subject::Tool("x"),
        from_client: true,
    };
    let some = "arguments: { a: [b] }";
    assert!(!parse_policy(&format!("{{ id: r, action: deny, {some} }}")).always_denies(&call));
    assert!(
        !parse_policy(&format!("{{ id: r, action: allow, {some} }}, {{ id: s, action: deny }}"))
            .always_denies(&call)
    );
    assert!(
        parse_policy(&format!("{{ id: r, action: deny, {some} }}, {{ id: s, action: deny }}"))
            .always_denies(&call)
    );
}

#[test]
fn empty_condition_is_an_error() {
    for condition in ["claims:", "arguments:", "claims: {}", "arguments: {}", "users:"] {
        let rules =
            format!("version: 1\npolicy:\n rules:\n - id: r\n   action: allow\n   {condition}");
        assert!(crate::rules::Rules::compile(&rules).is_err(), "{condition}");
    }
}
