use serde_json::json;
use weir_integration::mcp;

use crate::fixtures::*;

const RULES: &str = "policy:
  default: deny
  rules:
    - { id: docs, action: allow, users: ['user-*'], resources: ['https://docs.example/*'] }
";

#[test]
fn read_and_subscription_are_forwarded_only_for_allowed_uris() {
    let gateway = lock_gateway(RULES);
    let client = connect_as(&gateway, &generate_user());
    let (allowed, denied) =
        ("https://docs.example/a%20b?c", "https://docs.example%2F@other.example/x");
    let listen = |filter| ("subscriptions/listen", json!({ "notifications": filter }));
    for ((method, params), is_forwarded) in [
        (("resources/read", json!({ "uri": allowed })), true),
        (("resources/read", json!({ "uri": denied })), false),
        (listen(json!({ "toolsListChanged": true })), true),
        (listen(json!({ "resourceSubscriptions": [allowed] })), true),
        (listen(json!({ "resourceSubscriptions": [allowed, denied] })), false),
        (listen(json!({ "resource_subscriptions": [denied] })), false),
        (listen(json!({ "ResourceSubscriptions": [denied] })), false),
        (listen(json!({ "resourceSubscriptions": [[denied]] })), false),
        (listen(json!({ "resourceSubscriptions": denied })), false),
    ] {
        gateway.server.reset();
        let response = client.send(mcp::build_request(method, params.clone()));
        let observed =
            (gateway.server.list_requests().len() == 1, response.json()["error"].is_null());
        assert_eq!(observed, (is_forwarded, is_forwarded), "{params}");
    }
}

#[test]
fn result_is_private_if_a_rule_depends_on_the_caller() {
    let mut gateway = lock_gateway(RULES);
    let client = connect_as(&gateway, &generate_user());
    let read_scope = |gateway: &weir_integration::Gateway, result| {
        gateway.server.set_result(result);
        let request =
            mcp::build_request("resources/read", json!({ "uri": "https://docs.example/a" }));
        client.send(request).json()["result"]["cacheScope"].clone()
    };
    let public = json!({ "contents": [], "ttlMs": 5, "cacheScope": "public" });
    assert_eq!(read_scope(&gateway, public.clone()), "private");
    assert_eq!(read_scope(&gateway, json!({ "contents": [], "ttlMs": 5 })), "private");
    assert!(read_scope(&gateway, json!({ "contents": [] })).is_null());
    gateway.push_rules(&format!("version: 1\n{}", RULES.replace("users: ['user-*'], ", "")));
    assert_eq!(read_scope(&gateway, public), "public");
}
