//! Checks that an MCP server's pods accept connections only from their waypoint.

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::Value;

use super::istio::get_root_namespace;
use crate::commands::doctor::{
    cluster::{Kind, format_name, format_pods, get_items, get_text, has_labels},
    release::{Release, TargetService},
    report::{Diagnosis, default_to_ok},
};

const AUTHORIZATION_POLICY: Kind = Kind("security.istio.io", "v1", "AuthorizationPolicy");

pub fn check_bypass(release: &Release) -> Result<Vec<Diagnosis>> {
    let mut policies = Vec::new();
    for namespace in [release.get_namespace(), &get_root_namespace(release)?] {
        policies.extend(release.cluster.list_objects(AUTHORIZATION_POLICY, namespace, "")?);
    }
    // A policy with a target reference is enforced by the waypoint, not at the pod.
    policies.retain(|policy| {
        let spec = &policy.data["spec"];
        spec["targetRefs"].is_null()
            && spec["targetRef"].is_null()
            && policy.annotations().get("istio.io/dry-run").is_none_or(|value| value != "true")
    });

    let mut problems = Vec::new();
    for TargetService { service, waypoint, uses_waypoint_for_ingress } in &release.services {
        // The `attachment` check reports a missing waypoint.
        let Some(waypoint) = waypoint else { continue };
        let Some(waypoint_pod) = release.list_gateway_pods(waypoint)?.pop() else { continue };
        let identity = Identity {
            namespace: &waypoint.namespace,
            service_account: get_text(&waypoint_pod.data["spec"]["serviceAccountName"]),
        };
        let pods = release.cluster.list_service_pods(service)?;
        let (meshed, unmeshed): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| {
            pod.annotations()
                .get("ambient.istio.io/redirection")
                .is_some_and(|value| value == "enabled")
                || release.find_proxy_container(pod).is_some()
        });
        if !unmeshed.is_empty() {
            problems.push(Diagnosis::error(
                format!(
                    "the waypoint can be bypassed: {} is not in the mesh",
                    format_pods(&unmeshed)
                ),
                "label its namespace with istio.io/dataplane-mode=ambient",
            ));
        }
        let exposed: Vec<_> =
            meshed.into_iter().filter(|pod| !admits_only(&policies, pod, &identity)).collect();
        if !exposed.is_empty() {
            problems.push(Diagnosis::error(
                format!(
                    "the waypoint can be bypassed: no AuthorizationPolicy admits only the service account {}/{} to {}",
                    identity.namespace,
                    identity.service_account,
                    format_pods(&exposed)
                ),
                "set filter.authorizationPolicy.enabled=true, and check its serviceAccount and filter.selector",
            ));
        }
        if !uses_waypoint_for_ingress {
            problems.push(Diagnosis::warning(
                format!("ingress gateways skip the waypoint of Service {}", format_name(service)),
                "label the Service with istio.io/ingress-use-waypoint=true",
            ));
        }
    }
    Ok(default_to_ok(problems, "no server pod accepts connections that skip its waypoint"))
}

struct Identity<'a> {
    namespace: &'a str,
    service_account: &'a str,
}

impl Identity<'_> {
    /// Returns whether `accounts` or `principals` is not empty, and both name only this identity.
    fn is_only_entry(&self, accounts: &Value, principals: &Value, policy: &DynamicObject) -> bool {
        let Self { namespace, service_account } = *self;
        let is_account = |account: &Value| match get_text(account).split_once('/') {
            Some(parts) => parts == (namespace, service_account),
            None => *account == service_account && policy.namespace().as_deref() == Some(namespace),
        };
        let suffix = format!("/ns/{namespace}/sa/{service_account}");
        let (accounts, principals) = (get_items(accounts), get_items(principals));
        !(accounts.is_empty() && principals.is_empty())
            && accounts.iter().all(is_account)
            && principals.iter().all(|principal| get_text(principal).ends_with(&suffix))
    }
}

/// Returns true if a DENY rule matches every other identity, or if ALLOW rules match no other one.
fn admits_only(policies: &[DynamicObject], pod: &DynamicObject, identity: &Identity) -> bool {
    let policies = policies
        .iter()
        .filter(|policy| has_labels(pod, &policy.data["spec"]["selector"]["matchLabels"]));
    let (mut has_allow_policy, mut allows_others) = (false, false);
    for policy in policies {
        let spec = &policy.data["spec"];
        let mut rules = get_items(&spec["rules"]).iter();
        match spec["action"].as_str().unwrap_or("ALLOW") {
            "DENY" if rules.any(|rule| denies_all_others(rule, policy, identity)) => return true,
            "ALLOW" => {
                has_allow_policy = true;
                allows_others |= get_items(&spec["rules"]).iter().any(|rule| {
                    let sources = get_items(&rule["from"]);
                    sources.is_empty()
                        || !sources.iter().map(|from| &from["source"]).all(|source| {
                            identity.is_only_entry(
                                &source["serviceAccounts"],
                                &source["principals"],
                                policy,
                            )
                        })
                });
            }
            _ => {}
        }
    }
    has_allow_policy && !allows_others
}

/// Any further condition narrows the rule, except `notPorts`, which the chart's `openPorts` sets.
fn denies_all_others(rule: &Value, policy: &DynamicObject, identity: &Identity) -> bool {
    let has_only_keys = |object: &Value, keys: &[&str]| {
        object.as_object().into_iter().flatten().all(|(key, _)| keys.contains(&key.as_str()))
    };
    has_only_keys(rule, &["from", "to"])
        && get_items(&rule["to"]).iter().all(|to| has_only_keys(&to["operation"], &["notPorts"]))
        && get_items(&rule["from"]).iter().map(|from| &from["source"]).any(|source| {
            has_only_keys(source, &["notServiceAccounts", "notPrincipals"])
                && identity.is_only_entry(
                    &source["notServiceAccounts"],
                    &source["notPrincipals"],
                    policy,
                )
        })
}
