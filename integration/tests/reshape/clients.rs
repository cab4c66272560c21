//! The official clients check `structuredContent` against a tool's `outputSchema`, and throw.

use std::fs;

use serde_json::{Value, json};
use weir_integration::{
    Gateway, ReceivedRequest, Reply, create_weir_command, mcp, sample, sdk::Sdk,
};

use crate::{GROUPS, list_groups_in};

/// Each tool, and the groups left in its `structuredContent` once its schema is pinned.
const TOOLS: [(&str, &[&str]); 5] = [
    ("typed_open", &["links", "id"]),
    ("typed_closed", &GROUPS),
    ("typed_strict", &GROUPS),
    ("typed_wrapper", &[]),
    ("typed_broken", &[]),
];

fn build_output_schema(tool: &str) -> Value {
    let issue = sample::build_issue();
    let keys: Vec<_> = issue.as_object().unwrap().keys().collect();
    let mut properties: Value = keys.iter().map(|&key| (key, json!({}))).collect();
    properties["assignee"] = json!({ "$ref": "#/$defs/person" });
    let (required, is_open) = match tool {
        "typed_open" => (json!(["id", "links"]), true),
        "typed_closed" => (json!(["key", "schema_version"]), false),
        "typed_strict" => (json!(keys), false),
        "typed_broken" => (json!(["absent"]), true),
        _ => {
            properties = json!({ "result": { "type": "string" } });
            (json!(["result"]), false)
        }
    };
    json!({
        "type": "object", "properties": properties, "required": required,
        "additionalProperties": is_open,
        "$defs": { "person": { "type": "object", "required": ["email", "avatar_small"] } },
    })
}

fn handle_request(request: &ReceivedRequest) -> Reply {
    let message = request.json();
    let definition = |(name, _)| {
        let input = json!({ "type": "object", "additionalProperties": false });
        json!({ "name": name, "inputSchema": input, "outputSchema": build_output_schema(name) })
    };
    let mut result = mcp::build_text_result(sample::build_issue());
    match (message["method"].as_str(), message["params"]["name"].as_str()) {
        (Some("tools/list"), _) => result = json!({ "tools": TOOLS.map(definition) }),
        (Some("tools/call"), Some("typed_wrapper")) => {
            result["structuredContent"] = json!({ "result": sample::build_issue().to_string() });
        }
        (Some("tools/call"), _) => result["structuredContent"] = sample::build_issue(),
        _ => return sample::handle_request(request),
    }
    Reply::json(request.build_response(result))
}

fn check_every_client(gateway: &Gateway, is_pinned: bool) {
    let calls =
        TOOLS.map(|(tool, _)| mcp::build_call(tool, json!({ "weir_intent": "Who owns it?" })));
    let steps = [&[mcp::build_request("tools/list", json!({}))], &calls[..]].concat();
    for sdk in Sdk::ALL {
        let results = sdk.run_client(&[gateway.get_url()], &steps).remove(0);
        for ((tool, pinned), result) in TOOLS.into_iter().zip(&results[1..]) {
            // The `typed_broken` tool proves that this client validates the output schema.
            assert_eq!(result.get("thrown").is_some(), tool == "typed_broken", "{sdk:?} {result}");
            let parse_text = |text: &Value| serde_json::from_str(text.as_str().unwrap()).unwrap();
            let structured = &result["structuredContent"];
            match tool {
                "typed_broken" => continue,
                "typed_wrapper" => {
                    assert_eq!(list_groups_in(&parse_text(&structured["result"])), pinned)
                }
                _ if !is_pinned => assert_eq!(*structured, sample::build_issue()),
                _ => {
                    assert_eq!(list_groups_in(structured), pinned, "{tool}");
                    assert_eq!(structured.get("self").is_some(), tool == "typed_strict");
                    assert_eq!(structured.get("_weir").is_some(), tool == "typed_open");
                }
            }
            assert_eq!(list_groups_in(&parse_text(&result["content"][0]["text"])), [""; 0]);
        }
    }
}

#[test]
#[ignore = "needs scripts/tools.sh sdks"]
fn no_client_throws_when_an_array_intent_trims_structured_content() {
    let gateway = Gateway::shared(&sample::RULES.replace(crate::TOOL, "typed_*"));
    gateway.server.set_handler(handle_request);
    let tools = ["typed_open", "typed_closed", "typed_strict"];
    let calls = tools.map(|tool| mcp::build_call(tool, json!({ "weir_intent": ["links"] })));
    let steps = [&[mcp::build_request("tools/list", json!({}))], &calls[..]].concat();
    for sdk in Sdk::ALL {
        for result in &sdk.run_client(&[gateway.get_url()], &steps).remove(0)[1..] {
            assert_eq!(result.get("thrown"), None, "{sdk:?}");
            assert_eq!(list_groups_in(&result["structuredContent"]), ["links"], "{sdk:?}");
        }
    }
}

#[test]
#[ignore = "needs scripts/tools.sh sdks"]
fn no_client_throws_with_or_without_pinned_schemas() {
    // Without advertising the clients hold the server's own schemas, as after an upgrade.
    let rules = sample::RULES.replace(crate::TOOL, "typed_*");
    let rules = rules.replace("reshape:\n", "reshape:\n  advertise: false\n");
    let mut gateway = Gateway::shared(&rules);
    gateway.server.set_handler(handle_request);
    check_every_client(&gateway, false);

    let file = gateway.get_temp_directory().join("pinned.yaml");
    fs::write(&file, rules).unwrap();
    let pinned = create_weir_command()
        .args(["rules", "pin"])
        .arg(&file)
        .arg("--upstream")
        .arg(gateway.server.get_url())
        .output();
    assert!(pinned.as_ref().unwrap().status.success(), "{pinned:?}");
    gateway.push_rules(&fs::read_to_string(file).unwrap());
    check_every_client(&gateway, true);
}
