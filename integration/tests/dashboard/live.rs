//! Tests the reports on the records of a real Envoy.

use std::fs;

use serde_json::{Value, json};
use weir_audit::Digest;
use weir_integration::{Gateway, mcp, sample, wait_until};

use crate::{approvals::acquire_gateway, harness::WebClient};

const REFUSING_RULES: &str = "\
version: 1
policy:
  default: deny
  rules:
    - { id: readers-allowed, action: allow, tools: [read_card] }
scan:
  - { kinds: [card], action: block }
";

fn connect_to_dashboard(gateway: &Gateway) -> WebClient {
    let url = fs::read_to_string(gateway.get_data_directory().join("dashboard-url")).unwrap();
    WebClient::new(url.trim().trim_start_matches("http://").trim_end_matches('/').parse().unwrap())
}

#[test]
fn reports_a_rule_push_a_refetch_and_observed_savings() {
    let mut gateway = acquire_gateway("");
    let web = connect_to_dashboard(&gateway);
    gateway.server.set_handler(sample::handle_request);
    gateway.create_client().call("get_billing_note", json!({}));

    gateway.push_rules(sample::RULES);
    let pushed = json!([Digest::from_rule_file(sample::RULES).to_string()]);
    web.wait_for_json("health", |health| health["gateways"][0]["rules_hashes"] == pushed);

    let get_issue = |gateway: &Gateway, intent: Value| {
        gateway
            .create_client()
            .call("get_project_issue", json!({ "key": "PROJ-12", "weir_intent": intent }));
    };
    get_issue(&gateway, Value::Null);
    get_issue(&gateway, json!("comments"));
    let feedback =
        web.wait_for_json("feedback", |feedback| feedback["returns"][0]["came_back"] == 1);
    let groups = feedback["returns"][0]["groups"].as_object().unwrap();
    let refetched: Vec<_> =
        groups.keys().filter(|&group| groups[group]["came_back"] == 1).collect();
    assert_eq!(refetched, ["comments"]);
    web.wait_for_json("feedback", |feedback| {
        feedback["unruled"].to_string().contains("get_billing_note")
    });
    let get_tool = |savings: &Value| savings["tools"][0].clone();
    let enforced =
        get_tool(&web.wait_for_json("savings", |savings| get_tool(savings)["results"] == 2));
    assert_eq!(enforced["name"], "get_project_issue");
    assert_eq!(enforced["results_with_intent"], 1);

    gateway.push_rules(&format!("{}\nmode: observe\n", sample::RULES));
    get_issue(&gateway, Value::Null);
    let observed =
        get_tool(&web.wait_for_json("savings", |savings| get_tool(savings)["results"] == 3));
    assert_eq!(observed["bytes_saved"], enforced["bytes_saved"]);
    assert!(observed["bytes_would_save"].as_i64().unwrap() > 0, "{observed}");
    for (metric, field) in [("saved", "bytes_saved"), ("would_save", "bytes_would_save")] {
        let (name, value) =
            (format!("weir_{metric}_bytes_total"), format!("issue\"}} {}", observed[field]));
        wait_until(&name, || {
            web.get_text("/metrics")
                .lines()
                .any(|line| line.starts_with(&name) && line.ends_with(&value))
        });
    }
    assert!(web.get_text("/calls?tool=get_project_issue").contains("would save"));

    let invalid_rules = "version: 1\nmode: unknown\n";
    gateway.filter.set_rules(invalid_rules);
    gateway.push_filter().unwrap_err();
    let get_rejected_hash = |health: &Value| health["gateways"][0]["rejected_rules_hash"].clone();
    let hash = Digest::from_rule_file(invalid_rules).to_string();
    web.wait_for_json("health", |health| get_rejected_hash(health) == hash);
    assert!(web.get_text("/").contains("rejected the rule file"));
    gateway.push_rules(sample::RULES);
    web.wait_for_json("health", |health| get_rejected_hash(health).is_null());

    // Any program can now listen on the dashboard's port, so no token may be sent there.
    gateway.kill_collector();
    let approve = gateway.run_weir(&["approve"]);
    assert!(String::from_utf8_lossy(&approve.stderr).contains("no dashboard runs"), "{approve:?}");
}

#[test]
fn reports_the_cause_of_each_refusal() {
    let mut gateway = acquire_gateway("");
    let web = connect_to_dashboard(&gateway);
    gateway.push_rules(REFUSING_RULES);
    gateway.server.set_result(mcp::build_text_result(sample::CARD));
    let client = gateway.create_client();
    client.call("read_card", json!({}));
    client.call("unlisted_tool", json!({}));
    client.send("{\"jsonrpc\":");

    for (cause, tool) in [
        ("finding", json!("read_card")),
        ("default_deny", json!("unlisted_tool")),
        ("malformed", Value::Null),
    ] {
        let results =
            web.wait_for_json(&format!("calls?cause={cause}"), |results| results["count"] == 1);
        assert_eq!(
            (&results["calls"][0]["tool"], &results["calls"][0]["rule"]),
            (&tool, &Value::Null)
        );
        let series =
            format!("{{cause=\"{cause}\",decision=\"deny\",mode=\"enforce\",rule=\"\"}} 1");
        wait_until(&series, || web.get_text("/metrics").contains(&series));
    }
    let page = web.get_text("/calls?cause=finding");
    assert!(page.contains("finding=card") && !page.contains("rule=readers-allowed"), "{page}");
}
