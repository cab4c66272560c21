//! Checks that the collector is ready and receives heartbeats from the release's proxies.

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::Value;
use weir_audit::Digest;

use super::describe_proxies;
use crate::commands::doctor::{
    cluster::{format_name, format_pods, get_items, get_namespace, get_text, is_ready},
    release::Release,
    report::{Diagnosis, default_to_ok},
    trail::TrailReader,
};

pub fn check_collector(release: &Release) -> Result<Vec<Diagnosis>> {
    let host = release.get_collector_host();
    if release.get_collector_service_name().is_none() {
        return Ok(vec![Diagnosis::ok(format!(
            "{host} is not a Service, so only its heartbeats are checked"
        ))]);
    }
    let Some(service) = release.find_collector_service()? else {
        let message = format!("the Service for {host} does not exist");
        return Ok(vec![Diagnosis::error(message, "correct collector.host")]);
    };
    let pods = release.cluster.list_service_pods(&service)?;
    let ready_pods: Vec<_> = pods.iter().filter(|pod| is_ready(pod)).collect();
    Ok(vec![if ready_pods.is_empty() {
        Diagnosis::error(
            format!("Service {} has no ready pod", format_name(&service)),
            "run `kubectl describe` and `kubectl logs` on the collector's Deployment and pods; it \
             needs its key Secret, its trusted keys ConfigMap, and its volume or database",
        )
    } else {
        Diagnosis::ok(format!("{} is ready", format_pods(&ready_pods)))
    }])
}

pub fn check_heartbeats(release: &Release, trail: &TrailReader) -> Result<Vec<Diagnosis>> {
    const FIRST_REQUEST: &str = "a proxy sends heartbeats only after its first MCP request";
    let health = trail.fetch_json("health")?;
    let find_live_gateway = |pod: &DynamicObject| {
        let mut gateways = get_items(&health["gateways"]).iter();
        gateways.find(|gateway| gateway["live"] == true && is_node_of(gateway, pod))
    };
    let mut problems = Vec::new();
    if let Some(pods) = describe_proxies(release, |pod, _| find_live_gateway(pod).is_none()) {
        let message = format!("no heartbeat has arrived recently from {pods}");
        problems.push(if release.pods.iter().any(|pod| find_live_gateway(pod).is_some()) {
            Diagnosis::warning(message, format!("check that it receives traffic; {FIRST_REQUEST}"))
        } else {
            let fix = format!(
                "{FIRST_REQUEST}, so run this command with --url. If that does not help, check that \
                 no NetworkPolicy or AuthorizationPolicy blocks the collector \
                 (collector.networkPolicy.senders)"
            );
            Diagnosis::error(message, fix)
        });
    }
    let expected_hash = Digest::from_rule_file(get_text(&release.settings["rules"])).to_string();
    let is_rejected = |pod: &DynamicObject| {
        find_live_gateway(pod)
            .is_some_and(|gateway| gateway["rejected_rules_hash"] == expected_hash)
    };
    problems.extend(describe_proxies(release, |pod, _| is_rejected(pod)).map(|pods| {
        Diagnosis::error(
            format!(
                "the filter in {pods} rejected the plugin's rules, and keeps its previous ones"
            ),
            "read the cause in the proxy's log; if the rules use new features, upgrade module.tag",
        )
    }));
    let outdated = describe_proxies(release, |pod, _| {
        !is_rejected(pod)
            && find_live_gateway(pod).is_some_and(|gateway| {
                !get_items(&gateway["rules_hashes"]).iter().any(|hash| *hash == expected_hash)
            })
    });
    problems.extend(outdated.map(|pods| {
        Diagnosis::warning(
            format!("the last heartbeat of {pods} has other rules than the plugin"),
            "wait 30 seconds after a change; if this persists, the proxy's log has the cause",
        )
    }));
    Ok(default_to_ok(problems, "every proxy sends heartbeats with the plugin's rules"))
}

/// Envoy's node ID is the pod's name on Envoy Gateway, and `type~ip~pod.namespace~domain` on Istio.
fn is_node_of(gateway: &Value, pod: &DynamicObject) -> bool {
    let (node, name) = (get_text(&gateway["node"]), pod.name_any());
    node == name || node.contains(&format!("~{name}.{}~", get_namespace(pod)))
}
