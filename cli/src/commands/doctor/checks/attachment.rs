//! Checks that the plugin selects proxies, and that their memory is bounded.

use anyhow::Result;
use serde_json::Value;

use super::{describe_proxies, suggest_proxy_patch};
use crate::commands::doctor::{
    cluster::{
        SERVICE, find_named, format_name, format_pods, format_selector, get_items, has_labels,
    },
    release::{Attachment, GatewayName, Release},
    report::{Diagnosis, default_to_ok},
};

pub fn check_attachment(release: &Release) -> Result<Vec<Diagnosis>> {
    if release.attachment == Attachment::Standby {
        let fix = "run `helm upgrade` with --reuse-values --set filter.standby=false";
        return Ok(vec![Diagnosis::error("the plugin is on standby and selects no pod", fix)]);
    }
    let mut problems = Vec::new();
    for target in &release.missing_targets {
        let fix = "create it, or correct filter.services or filter.routes";
        problems
            .push(Diagnosis::error(format!("the plugin's target {target} does not exist"), fix));
    }
    for target in release.services.iter().filter(|target| target.waypoint.is_none()) {
        problems.push(Diagnosis::error(
            format!("Service {} uses no waypoint", format_name(&target.service)),
            "label the Service or its namespace with istio.io/use-waypoint",
        ));
    }
    for gateway in &release.gateways {
        if release.list_gateway_pods(gateway)?.is_empty() {
            let GatewayName { namespace, name } = gateway;
            problems.push(Diagnosis::error(
                format!("the plugin selects no pod of Gateway {namespace}/{name}"),
                format!("check the name, and the status in `kubectl -n {namespace} describe gateway {name}`"),
            ));
        }
    }
    if problems.is_empty() && release.pods.is_empty() {
        problems.push(
            match format_selector(&release.plugin.data["spec"]["selector"]["matchLabels"]).as_str()
            {
                "" => {
                    Diagnosis::error("the plugin selects no pod", "attach its route to a Gateway")
                }
                selector => Diagnosis::error(
                    format!(
                        "the plugin selects no pod: none in {} has the labels {selector}",
                        release.get_namespace()
                    ),
                    format!("correct filter.selector, or {}", suggest_proxy_patch(release)),
                ),
            },
        );
    }
    let pods = release.pods.iter();
    let uninjected: Vec<_> =
        pods.filter(|pod| release.find_proxy_container(pod).is_none()).collect();
    if !uninjected.is_empty() {
        problems.push(Diagnosis::error(
            format!("{} has no proxy, so its traffic is not filtered", format_pods(&uninjected)),
            "enable sidecar injection for the namespace, and restart the pods",
        ));
    }
    if release.attachment == Attachment::Sidecar {
        problems.extend(check_sidecar_port(release)?);
    }
    Ok(default_to_ok(
        problems,
        format!("the plugin selects {}", format_pods(&Vec::from_iter(&release.pods))),
    ))
}

/// A sidecar has an HTTP filter chain only for the target ports of its Services.
fn check_sidecar_port(release: &Release) -> Result<Option<Diagnosis>> {
    let port = &release.plugin.data["spec"]["match"][0]["ports"][0]["number"];
    let services = release.cluster.list_objects(SERVICE, release.get_namespace(), "")?;
    let unmatched = describe_proxies(release, |pod, _| {
        let containers = get_items(&pod.data["spec"]["containers"]);
        let is_filtered_port = |entry: &&Value| match entry["targetPort"].as_str() {
            Some(name) => containers
                .iter()
                .filter_map(|container| find_named(&container["ports"], name))
                .any(|named_port| named_port["containerPort"] == *port),
            None => entry["targetPort"] == *port,
        };
        let specs = services.iter().map(|service| &service.data["spec"]);
        !specs
            .filter(|spec| spec["selector"].is_object() && has_labels(pod, &spec["selector"]))
            .flat_map(|spec| get_items(&spec["ports"]))
            .filter(is_filtered_port)
            .any(may_be_http)
    });
    Ok(unmatched.filter(|_| !port.is_null()).map(|pods| {
        Diagnosis::error(
            format!("no Service has an HTTP port that targets port {port} of {pods}"),
            "set filter.port to the container's MCP port, and `appProtocol: http` on the Service's port",
        )
    }))
}

/// Istio detects the protocol of a Service port unless `appProtocol` or the name's prefix sets it.
fn may_be_http(service_port: &Value) -> bool {
    let protocol = service_port["appProtocol"].as_str().or(service_port["name"].as_str());
    let protocol = protocol.unwrap_or_default().to_ascii_lowercase();
    !matches!(protocol.split('-').next(), Some("tcp" | "tls" | "https"))
}

pub fn check_memory_limits(release: &Release) -> Vec<Diagnosis> {
    let unbounded = describe_proxies(release, |_, container| {
        find_named(&container["env"], "ISTIO_BOOTSTRAP_OVERRIDE").is_none()
            && !container["args"].to_string().contains("reset_high_memory_stream")
    });
    let problem = unbounded.map(|pods| {
        let message =
            format!("{pods} lacks the overload settings, so slow clients can exhaust its memory");
        Diagnosis::warning(message, suggest_proxy_patch(release))
    });
    default_to_ok(Vec::from_iter(problem), "every proxy has overload settings")
}
