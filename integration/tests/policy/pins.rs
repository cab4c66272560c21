use serde_json::{Value, json};
use weir_audit::proto::Refusal;
use weir_engine::{canonical::fingerprint::digest_definition, wire::json::Document};
use weir_integration::{Gateway, mcp};

use crate::fixtures::*;

fn build_tool(name: &str, description: &str) -> Value {
    json!({ "name": name, "description": description, "inputSchema": { "type": "object" } })
}

fn build_rules(tools: &[Value]) -> String {
    let pins = tools.iter().map(|tool| {
        let digest =
            digest_definition(Document::parse(tool.to_string().as_bytes()).unwrap().root());
        format!("    {}: {{ digest: 'sha256:{digest}' }}\n", tool["name"])
    });
    format!("{BACKGROUND}pins:\n  on_change: hide\n  tools:\n{}", String::from_iter(pins))
}

/// Lists `tools` through `gateway`, and returns how many of them the client gets.
fn list_tools(gateway: &Gateway, tools: &[&Value]) -> usize {
    gateway.server.set_result(json!({ "tools": tools }));
    let response = gateway.create_client().send(mcp::build_request("tools/list", json!({})));
    gateway.server.reset();
    response.json()["result"]["tools"].as_array().unwrap().len()
}

#[test]
fn changed_tool_is_refused_until_it_matches_its_pin_again() {
    let (pinned, changed, other) =
        (build_tool("add", "Adds."), build_tool("add", "Subtracts."), build_tool("get", "Gets."));
    let rules = build_rules(&[pinned.clone(), other.clone()]);
    let mut first = lock_gateway(&rules);
    let second = lock_second_gateway(&first, &rules);
    let client = connect_as(&first, &generate_user());
    assert!(passes(&client, "add"));
    for (tools, visible_count, is_callable) in [
        (&[&changed, &other][..], 1, false),
        (&[&other], 1, false),
        (&[&pinned, &other], 2, true),
        (&[&changed, &pinned], 1, false),
    ] {
        assert_eq!(list_tools(&first, tools), visible_count);
        assert_eq!(passes(&client, "add"), is_callable, "{tools:?}");
        assert!(passes(&client, "get"));
    }
    assert_refused(&client.call("add", json!({})), "has changed");
    assert_eq!(find_refusal(&first, Refusal::ToolChanged).rule, None);
    assert!(passes(&second.create_client(), "add"), "another server's tool is not affected");

    first.push_rules(&format!("version: 1\n{}", build_rules(&[changed])));
    assert!(passes(&client, "add"));
}
