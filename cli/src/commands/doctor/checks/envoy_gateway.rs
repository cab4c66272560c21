//! Checks that Envoy Gateway has applied the release's policies, and that they hide no others.

use anyhow::Result;
use kube::api::DynamicObject;

use crate::commands::doctor::{
    cluster::{Kind, find_named, format_name, get_items, get_text},
    release::{Attachment, Release},
    report::{Diagnosis, default_to_ok},
};

const GROUP: &str = "gateway.envoyproxy.io";
const PATCH_POLICY: Kind = Kind(GROUP, "v1alpha1", "EnvoyPatchPolicy");
const CLIENT_POLICY: Kind = Kind(GROUP, "v1alpha1", "ClientTrafficPolicy");
const BACKEND_POLICY: Kind = Kind(GROUP, "v1alpha1", "BackendTrafficPolicy");

pub fn check_policies(release: &Release) -> Result<Vec<Diagnosis>> {
    if release.attachment == Attachment::Standby {
        return Ok(Vec::new());
    }
    let list_own =
        |kind, namespace| release.cluster.list_objects(kind, namespace, &release.selector);
    let fix = "resolve the cause in its status; for a failed pull, check `registry` and pullSecret";
    let mut problems =
        Vec::from_iter(check_condition("EnvoyExtensionPolicy", &release.plugin, "Accepted", fix));
    for policy in list_own(BACKEND_POLICY, release.get_namespace())? {
        let fix = "copy its settings into the route's own policy, and set filter.maxStreams=0";
        problems.extend(check_condition(BACKEND_POLICY.2, &policy, "Accepted", fix));
    }
    for gateway in &release.gateways {
        let mut patch_policies = list_own(PATCH_POLICY, &gateway.namespace)?;
        patch_policies.retain(|policy| policy.data["spec"]["targetRef"]["name"] == gateway.name);
        problems.extend(match patch_policies.first() {
            Some(policy) => {
                let fix =
                    "set extensionApis.enableEnvoyPatchPolicy in Envoy Gateway's configuration, and check filter.gateway.xdsListeners";
                check_condition(PATCH_POLICY.2, policy, "Programmed", fix).or_else(|| check_drain_timeout(policy))
            }
            None => Some(Diagnosis::error(
                format!(
                    "Gateway {}/{} has no cluster for the collector",
                    gateway.namespace, gateway.name
                ),
                "set filter.gateway.name and filter.gateway.namespace to this Gateway",
            )),
        });
        for policy in list_own(CLIENT_POLICY, &gateway.namespace)? {
            let fix =
                "copy its settings into the Gateway's own policy, and set filter.http2WindowMiB=0";
            problems.extend(check_condition(CLIENT_POLICY.2, &policy, "Accepted", fix));
        }
        for policy in
            release.cluster.list_objects(release.kind.get_api_resource(), &gateway.namespace, "")?
        {
            let spec = &policy.data["spec"];
            let mut targets = get_items(&spec["targetRefs"]).iter().chain([&spec["targetRef"]]);
            if targets.any(|target| target["kind"] == "Gateway" && target["name"] == gateway.name) {
                problems.extend(check_hidden_modules(release, &policy));
            }
        }
    }
    Ok(default_to_ok(problems, "Envoy Gateway has applied the release's policies"))
}

/// Returns an error unless the condition `condition_type` is true for every ancestor of `policy`.
fn check_condition(
    kind: &str,
    policy: &DynamicObject,
    condition_type: &str,
    fix: &str,
) -> Option<Diagnosis> {
    let ancestors = get_items(&policy.data["status"]["ancestors"]).iter();
    let conditions: Vec<_> =
        ancestors.flat_map(|ancestor| get_items(&ancestor["conditions"])).collect();
    let failure = conditions.iter().find(|condition| {
        condition["status"] == "False"
            && ["Accepted", condition_type].contains(&get_text(&condition["type"]))
    });
    let cause = match failure {
        Some(condition) => get_text(&condition["message"]),
        None if conditions.iter().any(|condition| condition["type"] == condition_type) => {
            return None;
        }
        None => "Envoy Gateway has not reported its status",
    };
    let message = format!("{kind} {} is not {condition_type}: {cause}", format_name(policy));
    Some(Diagnosis::error(message, fix))
}

/// `mergeType` keeps a Gateway's other extensions, but the route's `wasm` list replaces its modules.
fn check_hidden_modules(release: &Release, gateway_policy: &DynamicObject) -> Option<Diagnosis> {
    let mut modules = get_items(&gateway_policy.data["spec"]["wasm"]).iter();
    let is_hidden = modules.any(|module| {
        let own_modules = &release.plugin.data["spec"]["wasm"];
        find_named(own_modules, get_text(&module["name"])).is_none()
            && !get_items(own_modules).iter().any(|own| own["code"] == module["code"])
    });
    is_hidden.then(|| {
        Diagnosis::error(
            format!(
                "a Wasm module of EnvoyExtensionPolicy {} does not run on the MCP routes",
                format_name(gateway_policy)
            ),
            "repeat that policy's `wasm` entries in filter.extraWasm",
        )
    })
}

fn check_drain_timeout(patch_policy: &DynamicObject) -> Option<Diagnosis> {
    let mut patches = get_items(&patch_policy.data["spec"]["jsonPatches"]).iter();
    (!patches.any(|patch| patch["operation"]["path"] == "drain_timeout")).then(|| {
        Diagnosis::warning(
            "no listener has a short drain timeout, so slow clients can exhaust the proxy's memory",
            "set filter.gateway.xdsListeners, for example to NAMESPACE/GATEWAY/LISTENER",
        )
    })
}
