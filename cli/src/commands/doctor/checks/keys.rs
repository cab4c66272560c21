//! Checks that each proxy has both keys, and that the collector trusts its signing key.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Secret;
use kube::api::DynamicObject;
use serde_json::Value;
use weir_audit::{keys::SigningKey, proto::Record};
use weir_collector::trust::TrustedKeys;
use weir_engine::config::Label;

use super::suggest_proxy_patch;
use crate::{
    commands::doctor::{
        cluster::{CONFIG_MAP, SECRET, find_named, format_pods, get_namespace, get_text},
        release::Release,
        report::{Diagnosis, default_to_ok},
    },
    keys::{DIGEST_KEY, SIGNING_KEY},
};

pub fn check_keys(release: &Release) -> Result<Vec<Diagnosis>> {
    // Replicas have the same variables, so each Secret is read and reported once per workload.
    let mut groups = BTreeMap::<_, (&Value, Vec<&DynamicObject>)>::new();
    for (pod, container) in release.list_proxies() {
        let env = &container["env"];
        let entries = [SIGNING_KEY, DIGEST_KEY]
            .map(|key| find_named(env, key.variable).map(Value::to_string));
        let group_key = (get_namespace(pod), get_workload(release, pod, env), entries);
        groups.entry(group_key).or_insert((env, Vec::new())).1.push(pod);
    }
    let mut problems = Vec::new();
    for ((namespace, workload, _), (env, pods)) in groups {
        let pods = format_pods(&pods);
        for key in [SIGNING_KEY, DIGEST_KEY] {
            let variable = key.variable;
            let Some(entry) = find_named(env, variable) else {
                let message = format!("the proxy in {pods} lacks {variable}");
                problems.push(Diagnosis::error(message, suggest_proxy_patch(release)));
                continue;
            };
            let (source, text) = read_variable(release, namespace, entry)?;
            match SigningKey::parse(&text) {
                Ok(parsed) if variable == SIGNING_KEY.variable => {
                    problems.extend(check_trust(release, &parsed, workload.as_deref())?);
                }
                Ok(_) => {}
                Err(_) => problems.push(Diagnosis::error(
                    format!(
                        "{variable} of {pods} comes from {source}, which is missing or is not a key"
                    ),
                    format!(
                        "store keys/{}.key from `weir keygen` there, and restart the pods",
                        key.name
                    ),
                )),
            }
        }
    }
    Ok(default_to_ok(problems, "every proxy has its keys"))
}

/// Returns the name that the proxy's records carry, as the filter derives it.
fn get_workload(release: &Release, pod: &DynamicObject, env: &Value) -> Option<String> {
    release.settings["workload"].as_str().map(String::from).or_else(|| {
        let name = find_named(env, "ISTIO_META_WORKLOAD_NAME")?["value"].as_str()?;
        Some(format!("{}/{name}", get_namespace(pod)))
    })
}

/// Returns a description of the variable's source, and its value, which is empty if it is missing.
fn read_variable(release: &Release, namespace: &str, entry: &Value) -> Result<(String, String)> {
    let Some(reference) = entry.pointer("/valueFrom/secretKeyRef") else {
        return Ok(("the pod's spec".into(), get_text(&entry["value"]).into()));
    };
    let (name, key) = (get_text(&reference["name"]), get_text(&reference["key"]));
    let secret = release.cluster.get_object(SECRET, namespace, name)?;
    let secret = secret.map(DynamicObject::try_parse::<Secret>).transpose()?;
    let bytes = secret.and_then(|secret| secret.data?.remove(key)).unwrap_or_default();
    Ok((format!("{key} in Secret {namespace}/{name}"), String::from_utf8_lossy(&bytes.0).into()))
}

fn check_trust(
    release: &Release,
    key: &SigningKey,
    workload: Option<&str>,
) -> Result<Option<Diagnosis>> {
    let pods = release.list_collector_pods()?;
    let volume =
        pods.iter().find_map(|pod| Some((pod, find_named(&pod.data["spec"]["volumes"], "trust")?)));
    // Without a collector pod, the `collector` and `heartbeat` checks report the consequences.
    let Some((pod, volume)) = volume else { return Ok(None) };
    let (namespace, name) = (get_namespace(pod), get_text(&volume["configMap"]["name"]));
    let source = format!("ConfigMap {namespace}/{name}");
    let config_map = release.cluster.get_object(CONFIG_MAP, namespace, name)?;
    let config_map = config_map.with_context(|| format!("{source} does not exist"))?;
    let trusted_keys = TrustedKeys::parse(get_text(&config_map.data["data"]["trusted-keys.yaml"]));
    let key_id = key.get_public_key().get_id();
    let cause = match trusted_keys.as_ref().map(|keys| keys.get(key_id)) {
        Err(error) => format!("{source} is invalid: {error}"),
        Ok(None) => format!("{source} does not list it"),
        Ok(Some(trusted)) if trusted.is_retired_at(jiff::Timestamp::now()) => {
            "it is retired".into()
        }
        Ok(Some(trusted)) => match workload {
            Some(workload) if !trusted.may_sign(&build_record(workload)) => {
                format!("it is not authorized for the workload {workload}")
            }
            _ => return Ok(None),
        },
    };
    Ok(Some(Diagnosis::error(
        format!("the collector does not trust the proxy's signing key {key_id}: {cause}"),
        format!("update trusted-keys.yaml in {source}, or give the proxy a trusted key"),
    )))
}

fn build_record(workload: &str) -> Record {
    let workload = Label::try_from(workload.to_owned()).ok().map(|label| label.to_name());
    Record { workload, ..Record::default() }
}
