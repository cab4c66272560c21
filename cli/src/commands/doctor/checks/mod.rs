//! The checks of a Helm release. Each returns its diagnoses, or an error if it cannot run.

mod attachment;
mod collector;
mod envoy_gateway;
mod istio;
mod keys;
mod module;
mod rules;
mod waypoint;

use anyhow::Result;
use kube::api::DynamicObject;
use serde_json::Value;

use super::{
    cluster::format_pods,
    release::{Attachment, Release},
    report::Report,
    trail::TrailReader,
};

/// Runs the checks that apply to `release`, ordered so that a cause precedes its consequences.
pub fn run_checks(report: &mut Report, release: &Release, trail: &TrailReader) -> Result<()> {
    report.run_check("attachment", || attachment::check_attachment(release))?;
    report.run_check("rules", || rules::check_rules(release))?;
    report.run_check("collector", || collector::check_collector(release))?;
    if release.is_istio() {
        report.run_check("version", || istio::check_version(release))?;
    } else {
        report.run_check("policies", || envoy_gateway::check_policies(release))?;
    }
    if release.attachment == Attachment::Waypoint {
        report.run_check("bypass", || waypoint::check_bypass(release))?;
    }
    if release.list_proxies().next().is_none() {
        return Ok(());
    }
    report.run_check("keys", || keys::check_keys(release))?;
    report.run_check("module", || module::check_module_source(release))?;
    report.run_check("memory", || Ok(attachment::check_memory_limits(release)))?;
    if release.is_istio() {
        report.run_check("log", || module::check_proxy_logs(release))?;
        report.run_check("visibility", || istio::check_collector_visibility(release))?;
    }
    report.run_check("heartbeat", || collector::check_heartbeats(release, trail))
}

/// Names the proxies whose pod and container satisfy `predicate`, or returns `None` if none does.
fn describe_proxies(
    release: &Release,
    predicate: impl Fn(&DynamicObject, &Value) -> bool,
) -> Option<String> {
    let proxies = release.list_proxies().filter(|(pod, container)| predicate(pod, container));
    let pods: Vec<_> = proxies.map(|(pod, _)| pod).collect();
    (!pods.is_empty()).then(|| format_pods(&pods))
}

/// Describes how to apply the chart's keys, resources and overload settings to the proxies.
fn suggest_proxy_patch(release: &Release) -> String {
    let action = match release.attachment {
        Attachment::EnvoyGateway => "name the chart's EnvoyProxy in the Gateway's parametersRef",
        _ if release.gateways.is_empty() => "apply the chart's patch to the Deployment",
        _ => "name the chart's ConfigMap in the Gateway's parametersRef",
    };
    format!("{action}, as `helm get notes` shows")
}
