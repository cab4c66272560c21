//! Measures Envoy's CPU time for trimming and compaction.

use std::path::Path;

use serde_json::json;
use weir_integration::process::get_cpu_time;
use weir_integration::{Gateway, Reply, mcp};

use crate::scoring::Proxy;
use crate::scoring::cases::Body;

const ROUND_COUNT: usize = 5;
const CALLS_PER_ROUND: usize = 20;

/// Prints the median CPU time of a call for each kind of intent. With `WEIR_MODULE` naming an
/// earlier module, the same table gives that module's times.
pub fn print_cpu_times(gateway: &Gateway, corpus: &Path) -> anyhow::Result<()> {
    println!("\nEnvoy's CPU time per call in microseconds, scanning included");
    println!("{:<50} {:>7} {:>8} {:>8} {:>8} {:>12}", "", "KB", "all", "none", "[]", "every group");
    gateway.server.disable_recording();
    let client = gateway.create_client();
    for (name, tool) in [
        ("github/issue-search-2.json", "search_issues"),
        ("jira/issue-search-1.json", "searchJiraIssuesUsingJql"),
        ("notion/query-1.json", "API-query-data-source"),
        ("notion/query-1.json", "list_entries"),
    ] {
        let body = Body::read(corpus, name)?;
        let intents =
            [json!("all"), json!(null), json!([]), Proxy::Envoy(gateway).list_groups(tool)];
        let response = mcp::build_response(mcp::build_text_result(&body.minified));
        gateway.server.set_reply(Reply::json(response));
        let mut samples = [const { Vec::new() }; 4];
        for _ in 0..ROUND_COUNT {
            for (intent, samples) in intents.iter().zip(&mut samples) {
                let start = get_cpu_time(gateway.get_envoy().get_process_id());
                for _ in 0..CALLS_PER_ROUND {
                    client.call(tool, json!({ "weir_intent": intent }));
                }
                samples
                    .push((get_cpu_time(gateway.get_envoy().get_process_id()) - start).as_micros());
            }
        }
        let [all, none, basic, every_group] = samples.map(|mut samples| {
            samples.sort_unstable();
            samples[ROUND_COUNT / 2] / CALLS_PER_ROUND as u128
        });
        let (label, kilobytes) = (format!("{name} as {tool}"), body.minified.len() / 1000);
        println!("{label:<50} {kilobytes:>7} {all:>8} {none:>8} {basic:>8} {every_group:>12}");
    }
    Ok(())
}
