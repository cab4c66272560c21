//! Checks Istio's version, and that Istio gives the proxies a cluster for the collector.

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};
use serde_json::Value;

use crate::{
    commands::doctor::{
        cluster::{
            DEPLOYMENT, Kind, find_named, format_name, get_items, get_namespace, get_text,
            has_labels,
        },
        release::{Attachment, Release},
        report::{Diagnosis, default_to_ok},
    },
    kubernetes::PluginKind,
};

const SIDECAR: Kind = Kind("networking.istio.io", "v1", "Sidecar");
const ENVOY_FILTER: Kind = Kind("networking.istio.io", "v1alpha3", "EnvoyFilter");

/// The major, minor and patch numbers.
type Version = [u32; 3];

/// Returns the istiod Deployments of the revisions that serve the release's proxies.
fn list_control_planes(release: &Release) -> Result<Vec<DynamicObject>> {
    let mut deployments = release.cluster.list_objects(DEPLOYMENT, "", "app=istiod")?;
    let is_in_use = |deployment: &DynamicObject| {
        let revision = deployment.labels().get("istio.io/rev");
        release.pods.iter().any(|pod| pod.annotations().get("istio.io/rev") == revision)
    };
    if deployments.iter().any(is_in_use) {
        deployments.retain(is_in_use);
    }
    Ok(deployments)
}

/// Returns the mesh's root namespace, which by default is that of istiod.
pub fn get_root_namespace(release: &Release) -> Result<String> {
    Ok(list_control_planes(release)?.first().map_or("istio-system", get_namespace).into())
}

/// Parses the tag of an image such as `docker.io/istio/pilot:1.30.3-distroless`.
fn parse_image_version(container: &Value) -> Option<Version> {
    let (_, tag) = get_text(&container["image"]).split('@').next()?.rsplit_once(':')?;
    let mut numbers =
        tag.trim_start_matches('v').split(['.', '-']).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

fn format_version([major, minor, patch]: Version) -> String {
    format!("{major}.{minor}.{patch}")
}

pub fn check_version(release: &Release) -> Result<Vec<Diagnosis>> {
    const MIN_VERSION: Version = [1, 28, 0];
    let has_remote_waypoint = release.attachment == Attachment::Waypoint
        && release.gateways.iter().any(|gateway| gateway.namespace != release.get_namespace());
    let (required, reason, alternative) = if has_remote_waypoint {
        (
            [1, 30, 3],
            "a waypoint in another namespace",
            ", or use a waypoint in the Services' namespace",
        )
    } else if release.kind == PluginKind::TrafficExtension {
        ([1, 30, 0], "a TrafficExtension", ", or set filter.istioKind=WasmPlugin")
    } else {
        (MIN_VERSION, "the filter", "")
    };
    let control_planes = list_control_planes(release)?;
    let versions = control_planes.iter().filter_map(|deployment| {
        let containers = &deployment.data["spec"]["template"]["spec"]["containers"];
        parse_image_version(find_named(containers, "discovery")?)
    });
    let required_text = format_version(required);
    let mut diagnoses = vec![match versions.min() {
        None => Diagnosis::warning(
            "no istiod Deployment has a version in its image tag",
            format!("check with `istioctl version` that it is {required_text} or later"),
        ),
        Some(version) if version < required => Diagnosis::error(
            format!(
                "Istio {} is too old: {reason} requires {required_text}",
                format_version(version)
            ),
            format!("upgrade Istio{alternative}"),
        ),
        Some(version) => {
            Diagnosis::ok(format!("Istio {} supports {reason}", format_version(version)))
        }
    }];
    let outdated = super::describe_proxies(release, |_, container| {
        parse_image_version(container).is_some_and(|version| version < MIN_VERSION)
    });
    diagnoses.extend(outdated.map(|pods| {
        let message = format!("the proxy in {pods} is older than {}", format_version(MIN_VERSION));
        Diagnosis::error(message, "upgrade Istio, and restart the pods")
    }));
    Ok(diagnoses)
}

pub fn check_collector_visibility(release: &Release) -> Result<Vec<Diagnosis>> {
    let mut problems = Vec::from_iter(check_export_annotation(release)?);
    if release.attachment == Attachment::Sidecar {
        problems.extend(check_sidecar_resources(release)?);
    }
    if release.attachment == Attachment::Waypoint {
        for gateway in &release.gateways {
            let filters = release.cluster.list_objects(
                ENVOY_FILTER,
                &gateway.namespace,
                &release.selector,
            )?;
            if !filters
                .iter()
                .any(|filter| filter.data["spec"]["targetRefs"][0]["name"] == gateway.name)
            {
                problems.push(Diagnosis::error(
                    format!(
                        "the waypoint {}/{} has no cluster for the collector",
                        gateway.namespace, gateway.name
                    ),
                    "set filter.gateway.name and filter.gateway.namespace to this waypoint",
                ));
            }
        }
    }
    Ok(default_to_ok(problems, "the collector's Service is visible to every proxy"))
}

fn check_export_annotation(release: &Release) -> Result<Option<Diagnosis>> {
    const ANNOTATION: &str = "networking.istio.io/exportTo";
    let Some(service) = release.find_collector_service()? else { return Ok(None) };
    let Some(exported_to) = service.annotations().get(ANNOTATION) else { return Ok(None) };
    let hidden_from = release.pods.iter().map(get_namespace).find(|namespace| {
        let mut patterns = exported_to.split(',').map(str::trim);
        !patterns.any(|pattern| matches_namespace(pattern, get_namespace(&service), namespace))
    });
    Ok(hidden_from.map(|namespace| {
        Diagnosis::error(
            format!(
                "Service {} is not exported to the namespace {namespace}",
                format_name(&service)
            ),
            format!("add {namespace} to its annotation {ANNOTATION}"),
        )
    }))
}

/// One `Sidecar` applies to a pod: the oldest that selects it, else its namespace's default, else the
/// root namespace's default.
fn check_sidecar_resources(release: &Release) -> Result<Vec<Diagnosis>> {
    let get_selector =
        |sidecar: &DynamicObject| sidecar.data["spec"]["workloadSelector"]["labels"].clone();
    let mut sidecars = release.cluster.list_objects(SIDECAR, release.get_namespace(), "")?;
    sidecars.sort_by_key(|sidecar| (get_selector(sidecar).is_null(), sidecar.creation_timestamp()));
    let root_sidecars = release.cluster.list_objects(SIDECAR, &get_root_namespace(release)?, "")?;
    sidecars.extend(root_sidecars.into_iter().filter(|sidecar| get_selector(sidecar).is_null()));

    let service_namespace = release.get_collector_service_name().map(|(namespace, _)| namespace);
    let mut problems = Vec::new();
    for (index, sidecar) in sidecars.iter().enumerate() {
        let listeners = get_items(&sidecar.data["spec"]["egress"]);
        if listeners.is_empty()
            || listeners.iter().any(|listener| imports_collector(release, listener))
        {
            continue;
        }
        let affected = super::describe_proxies(release, |pod, _| {
            sidecars.iter().position(|sidecar| has_labels(pod, &get_selector(sidecar)))
                == Some(index)
        });
        problems.extend(affected.map(|pods| {
            Diagnosis::error(
                format!("Sidecar {} hides the collector from {pods}", format_name(sidecar)),
                format!(
                    "add \"{}/{}\" to its egress hosts",
                    service_namespace.unwrap_or("*"),
                    release.get_collector_host()
                ),
            )
        }));
    }
    Ok(problems)
}

/// An egress host is `namespace/name`. A name may start with `*`, and a leading `~` excludes it.
fn imports_collector(release: &Release, listener: &Value) -> bool {
    let host = release.get_collector_host();
    let matches_host = |entry: &str| {
        let (namespace_pattern, name_pattern) = entry.split_once('/').unwrap_or_default();
        // The namespace of a ServiceEntry for an external collector is unknown.
        let is_namespace_match =
            release.get_collector_service_name().is_none_or(|(namespace, _)| {
                namespace_pattern.is_empty()
                    || matches_namespace(namespace_pattern, release.get_namespace(), namespace)
            });
        is_namespace_match
            && name_pattern
                .strip_prefix('*')
                .map_or(name_pattern == host, |suffix| host.ends_with(suffix))
    };
    let entries = || get_items(&listener["hosts"]).iter().map(get_text);
    let cluster_name = get_text(&release.settings["collector"]["cluster"]);
    listener["port"]["number"]
        .as_u64()
        .is_none_or(|port| cluster_name.contains(&format!("|{port}|")))
        && entries().filter(|entry| !entry.starts_with('~')).any(matches_host)
        && !entries().filter_map(|entry| entry.strip_prefix('~')).any(matches_host)
}

/// In Istio, `*` matches every namespace and `.` matches `current_namespace`.
fn matches_namespace(pattern: &str, current_namespace: &str, namespace: &str) -> bool {
    pattern == "*" || namespace == if pattern == "." { current_namespace } else { pattern }
}
