//! Checks that the proxies can fetch the filter module and have accepted its configuration.

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;

use super::{describe_proxies, suggest_proxy_patch};
use crate::commands::doctor::{
    cluster::{SECRET, format_name, get_items, get_text},
    release::Release,
    report::{Diagnosis, default_to_ok},
};

/// The host suffixes of registries from which nodes usually pull with their own identity.
const CLOUD_REGISTRIES: [&str; 4] = [".amazonaws.com", "gcr.io", ".pkg.dev", ".azurecr.io"];
const PULL_FIX: &str = "check `registry`, and set pullSecret to a kubernetes.io/dockerconfigjson \
    Secret for it, because the module is not pulled with the node's credentials. On Istio, \
    module.imageVolume=true makes the kubelet pull it instead";
/// Limits the duration of the check, because replicas almost always fail in the same way.
const MAX_LOG_COUNT: usize = 5;

fn get_module_url(module: &Value) -> String {
    match module["code"]["image"]["url"].as_str() {
        Some(image) => format!("oci://{image}"),
        None => get_text(module.pointer("/code/http/url").unwrap_or(&module["url"])).into(),
    }
}

pub fn check_module_source(release: &Release) -> Result<Vec<Diagnosis>> {
    let url = get_module_url(&release.module);
    let problem = match url.split_once("://") {
        Some(("oci", image)) => {
            check_pull_secret(release, image.split('/').next().unwrap_or(image))?
        }
        Some(("file", path)) => describe_proxies(release, |_, container| {
            let mut mounts = get_items(&container["volumeMounts"]).iter();
            !mounts.any(|mount| path.starts_with(get_text(&mount["mountPath"])))
        })
        .map(|pods| {
            Diagnosis::warning(
                format!("{pods} mounts no volume with {path}"),
                suggest_proxy_patch(release),
            )
        }),
        _ => None,
    };
    Ok(default_to_ok(Vec::from_iter(problem), format!("it is loaded from {url}")))
}

fn check_pull_secret(release: &Release, registry: &str) -> Result<Option<Diagnosis>> {
    let module = &release.module;
    let name = module.pointer("/code/image/pullSecretRef/name").or(module.get("imagePullSecret"));
    let Some(name) = name.and_then(Value::as_str) else {
        let message = format!("the module is pulled from {registry} without credentials");
        let is_cloud_registry = CLOUD_REGISTRIES.iter().any(|suffix| registry.ends_with(suffix));
        return Ok(is_cloud_registry.then(|| Diagnosis::warning(message, PULL_FIX)));
    };
    let secret = release.cluster.get_object(SECRET, release.get_namespace(), name)?;
    let cause = match secret.map(|secret| secret.try_parse::<Secret>()).transpose()? {
        None => "does not exist".into(),
        Some(secret) if secret.type_.as_deref() != Some("kubernetes.io/dockerconfigjson") => {
            "has the wrong type".into()
        }
        Some(secret) => {
            let config = secret.data.and_then(|mut data| data.remove(".dockerconfigjson"));
            let config: Value = serde_json::from_slice(&config.unwrap_or_default().0)?;
            let mut servers = config["auths"].as_object().into_iter().flatten();
            // A key may be a URL, such as `https://index.docker.io/v1/`.
            if servers.any(|(server, _)| server.contains(registry)) {
                return Ok(None);
            }
            format!("has no credentials for {registry}")
        }
    };
    Ok(Some(Diagnosis::error(format!("the pull Secret {name} {cause}"), PULL_FIX)))
}

/// After a failed pull, Istio's agent installs a deny-all filter and the pod stays Ready. Only the
/// log shows this.
pub fn check_proxy_logs(release: &Release) -> Result<Vec<Diagnosis>> {
    let url = get_module_url(&release.module);
    let repository = url.split_once("://").and_then(|(_, image)| image.split_once('/'));
    let repository = repository.and_then(|(_, path)| path.split([':', '@']).next());
    let attempt_marker = format!("fetching image {} ", repository.unwrap_or_default());
    let is_failure = |line: &str| {
        line.contains("cannot fetch Wasm module")
            && (line.contains(&url) || line.contains("missing image pulling secret"))
    };
    for (pod, _) in release.list_proxies().take(MAX_LOG_COUNT) {
        let log = release.cluster.read_log(pod, release.get_proxy_container_name())?;
        // A failure is resolved if a later attempt is not followed by another one.
        let last_event =
            log.lines().rfind(|line| is_failure(line) || line.contains(&attempt_marker));
        if let Some(line) = last_event.filter(|line| is_failure(line)) {
            let message = format!(
                "pod {} could not pull the module, so it denies every request with 403: {line}",
                format_name(pod)
            );
            let fix = format!("{PULL_FIX}. Then restart the pods, because Istio does not retry");
            return Ok(vec![Diagnosis::error(message, fix)]);
        }
    }
    Ok(vec![Diagnosis::ok("the proxies' recent log lines show no failed pull")])
}
