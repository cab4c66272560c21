//! The collector's policy decisions in the sinks, the metrics and the dashboard.

use std::fs;

use serde_json::Value;
use weir_integration::{Client, poll_until, wait_until};

use crate::fixtures::*;

#[test]
fn refusal_and_its_limit_reach_the_sinks_the_metrics_and_the_dashboard() {
    let mut gateway = lock_gateway(
        "policy: { limits: [{ id: reported, max_calls: 1, window: 1h, per: [caller] }] }",
    );
    let [sinks, events] =
        ["sinks.yaml", "events.jsonl"].map(|name| gateway.get_temp_directory().join(name));
    fs::write(&sinks, "version: 1\nsinks: [{ name: file, type: ocsf, path: events.jsonl }]")
        .unwrap();
    gateway.options.collector_arguments.push(format!("--sinks={}", sinks.display()));
    gateway.start_collector();
    let client = connect_as(&gateway, &generate_user());
    assert!(passes(&client, "search") && !passes(&client, "search"));

    let event = poll_until("the sink's event", || {
        let text = fs::read_to_string(&events).ok()?;
        text.lines()
            .flat_map(serde_json::from_str::<Value>)
            .find(|event| event["policy"]["name"] == "reported")
    });
    assert!(event.to_string().contains("rate_limit"), "{event}");
    let dashboard = Client::new(gateway.wait_for_dashboard());
    let get_page = |path| dashboard.request("GET").path(path).send().text();
    let series = r#"weir_decisions_total{cause="rate_limit",decision="deny",mode="enforce",rule="reported"} 1"#;
    wait_until("the metric", || get_page("/metrics").contains(series));
    let page = get_page("/calls?rule=reported");
    assert!(page.contains("rate limit") && page.contains("search"), "{page}");
}
