//! Builds the objects that Istio, Envoy Gateway and Kubernetes' own controllers would create.

use serde_json::{Value, json};

use crate::release::Release;

pub fn build_object(
    release: &Release,
    api_version: &str,
    kind: &str,
    name: &str,
    spec: Value,
) -> Value {
    let metadata = json!({ "name": name, "namespace": release.namespace });
    json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec })
}

/// Builds a ready pod from `template`, on the node that is named after the release's namespace.
pub fn build_pod(release: &Release, name: &str, template: &Value) -> Value {
    let mut pod = build_object(release, "v1", "Pod", name, template["spec"].clone());
    pod["metadata"]["labels"] = template["metadata"]["labels"].clone();
    pod["metadata"]["annotations"] = json!({ "istio.io/rev": release.namespace });
    pod["spec"]["nodeName"] = json!(release.namespace);
    pod["status"] =
        json!({ "phase": "Running", "conditions": [{ "type": "Ready", "status": "True" }] });
    pod
}

/// Builds a pod as Istio would from `template`, whose first container is the chart's `istio-proxy`.
pub fn build_istio_pod(release: &Release, name: &str, template: &Value) -> Value {
    let mut pod = build_pod(release, name, template);
    let proxy = &mut pod["spec"]["containers"][0];
    proxy["image"] = "istio/proxyv2:1.30.3".into();
    let workload = json!({ "name": "ISTIO_META_WORKLOAD_NAME", "value": "tickets" });
    proxy["env"].as_array_mut().unwrap().push(workload);
    pod
}

pub fn build_server_template() -> Value {
    let ports = json!([{ "name": "mcp", "containerPort": 8080 }]);
    json!({
        "metadata": { "labels": { "app": "tickets" } },
        "spec": { "containers": [{ "name": "server", "image": "tickets", "ports": ports }] },
    })
}

pub fn build_server_service(release: &Release) -> Value {
    let ports = json!([{ "name": "http", "port": 80, "targetPort": "mcp" }]);
    build_object(
        release,
        "v1",
        "Service",
        "tickets",
        json!({ "selector": { "app": "tickets" }, "ports": ports }),
    )
}

pub fn build_deployment(release: &Release, name: &str, template: Value) -> Value {
    let spec = json!({ "selector": { "matchLabels": template["metadata"]["labels"] }, "template": template });
    build_object(release, "apps/v1", "Deployment", name, spec)
}

/// Builds a control plane whose revision serves only this release. It is in the root namespace,
/// which has the suffix `-system`.
pub fn build_istiod(release: &Release, version: &str) -> Value {
    let labels = json!({ "app": "istiod", "istio.io/rev": release.namespace });
    let container =
        json!({ "name": "discovery", "image": format!("localhost:5000/pilot:{version}") });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    let mut deployment = build_deployment(release, "istiod", template);
    deployment["metadata"]["namespace"] = format!("{}-system", release.namespace).into();
    deployment["metadata"]["labels"] = labels;
    deployment
}

/// Builds the status in which Envoy Gateway reports one condition of a policy.
pub fn build_policy_status(condition_type: &str, status: &str, message: &str) -> Value {
    json!({ "ancestors": [{
        "ancestorRef": { "name": "edge" },
        "controllerName": "gateway.envoyproxy.io/gatewayclass-controller",
        "conditions": [{
            "type": condition_type,
            "status": status,
            "reason": condition_type,
            "message": message,
            "lastTransitionTime": "2027-01-01T00:00:00Z",
        }],
    }] })
}
