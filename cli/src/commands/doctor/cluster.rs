//! Blocking, read-only access to the Kubernetes API, with every object as JSON.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, LogParams},
};
use serde_json::Value;
use tokio::runtime::Runtime;
use ureq::http::{Request, Response};

use crate::{
    kubernetes::{ClusterArgs, describe_error},
    support::http,
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_LOG_LINES: i64 = 10_000;

/// A resource type, as its API group, version and kind.
#[derive(Clone, Copy)]
pub struct Kind(pub &'static str, pub &'static str, pub &'static str);

pub const CONFIG_MAP: Kind = Kind("", "v1", "ConfigMap");
pub const NAMESPACE: Kind = Kind("", "v1", "Namespace");
pub const POD: Kind = Kind("", "v1", "Pod");
pub const SECRET: Kind = Kind("", "v1", "Secret");
pub const SERVICE: Kind = Kind("", "v1", "Service");
pub const DEPLOYMENT: Kind = Kind("apps", "v1", "Deployment");

impl From<Kind> for ApiResource {
    fn from(Kind(group, version, kind): Kind) -> Self {
        Self::from_gvk(&GroupVersionKind::gvk(group, version, kind))
    }
}

pub struct Cluster {
    client: Client,
    runtime: Runtime,
}

impl Cluster {
    pub fn connect(args: &ClusterArgs) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = runtime
            .block_on(args.create_client())
            .context("cannot create a Kubernetes client (outside Kubernetes, give --url)")?;
        Ok(Self { client, runtime })
    }

    pub fn get_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Returns `None` if the object or its resource type does not exist. `namespace` is empty for a
    /// cluster-scoped object.
    pub fn get_object(
        &self,
        kind: Kind,
        namespace: &str,
        name: &str,
    ) -> Result<Option<DynamicObject>> {
        self.send_request(self.build_api(&kind.into(), namespace).get(name))
    }

    /// Lists the objects that match the label `selector`, in all namespaces if `namespace` is empty.
    pub fn list_objects(
        &self,
        kind: impl Into<ApiResource>,
        namespace: &str,
        selector: &str,
    ) -> Result<Vec<DynamicObject>> {
        let (api, params) =
            (self.build_api(&kind.into(), namespace), ListParams::default().labels(selector));
        Ok(self.send_request(api.list(&params))?.map(|list| list.items).unwrap_or_default())
    }

    /// Lists the pods that match `selector` and are neither terminating nor completed.
    pub fn list_pods(&self, namespace: &str, selector: &str) -> Result<Vec<DynamicObject>> {
        let mut pods = self.list_objects(POD, namespace, selector)?;
        pods.retain(|pod| {
            pod.metadata.deletion_timestamp.is_none()
                && !matches!(get_text(&pod.data["status"]["phase"]), "Succeeded" | "Failed")
        });
        Ok(pods)
    }

    pub fn list_service_pods(&self, service: &DynamicObject) -> Result<Vec<DynamicObject>> {
        match format_selector(&service.data["spec"]["selector"]).as_str() {
            "" => Ok(Vec::new()),
            selector => self.list_pods(get_namespace(service), selector),
        }
    }

    pub fn read_log(&self, pod: &DynamicObject, container: &str) -> Result<String> {
        let params = LogParams {
            container: Some(container.into()),
            tail_lines: Some(MAX_LOG_LINES),
            ..LogParams::default()
        };
        let api = self.build_pod_api(pod);
        Ok(self.send_request(api.logs(&pod.name_any(), &params))?.unwrap_or_default())
    }

    /// Sends `request` to `port` on the pod's loopback interface, as `kubectl port-forward` does.
    pub fn forward_request(
        &self,
        pod: &DynamicObject,
        port: u16,
        request: Request<String>,
    ) -> Result<Response<String>> {
        let api = self.build_pod_api(pod);
        let forwarder = self.send_request(api.portforward(&pod.name_any(), &[port]))?;
        let stream = forwarder.and_then(|mut forwarder| forwarder.take_stream(port));
        let stream = stream.context("the pod no longer exists")?;
        self.runtime.block_on(http::send_over_stream(stream, request, REQUEST_TIMEOUT))
    }

    fn build_api(&self, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
        match namespace {
            "" => Api::all_with(self.client.clone(), resource),
            _ => Api::namespaced_with(self.client.clone(), namespace, resource),
        }
    }

    fn build_pod_api(&self, pod: &DynamicObject) -> Api<Pod> {
        Api::namespaced(self.client.clone(), get_namespace(pod))
    }

    /// Returns `None` for status 404.
    fn send_request<T>(&self, request: impl Future<Output = kube::Result<T>>) -> Result<Option<T>> {
        let result =
            self.runtime.block_on(async { tokio::time::timeout(REQUEST_TIMEOUT, request).await });
        match result.context("the API server did not respond")? {
            Ok(value) => Ok(Some(value)),
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
            Err(error) => Err(anyhow!("Kubernetes request failed: {}", describe_error(&error))),
        }
    }
}

pub fn get_namespace(object: &DynamicObject) -> &str {
    object.metadata.namespace.as_deref().unwrap_or_default()
}

/// Returns `namespace/name`.
pub fn format_name(object: &DynamicObject) -> String {
    format!("{}/{}", get_namespace(object), object.name_any())
}

/// Names the first pod and counts the others, so that one fault in many replicas is one line.
pub fn format_pods(pods: &[&DynamicObject]) -> String {
    match pods {
        [] => "no pod".into(),
        [pod] => format!("pod {}", format_name(pod)),
        [pod, others @ ..] => format!("pod {} (and {} more)", format_name(pod), others.len()),
    }
}

/// Formats a JSON object of labels as a label selector.
pub fn format_selector(labels: &Value) -> String {
    let labels = labels.as_object().into_iter().flatten();
    labels.map(|(key, value)| format!("{key}={}", get_text(value))).collect::<Vec<_>>().join(",")
}

/// Returns whether `object` has every label in the JSON object `labels`.
pub fn has_labels(object: &DynamicObject, labels: &Value) -> bool {
    let mut labels = labels.as_object().into_iter().flatten();
    labels.all(|(key, value)| object.labels().get(key).is_some_and(|actual| value == actual))
}

pub fn is_ready(pod: &DynamicObject) -> bool {
    let mut conditions = get_items(&pod.data["status"]["conditions"]).iter();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}

/// Returns the element of a JSON array whose `name` field is `name`.
pub fn find_named<'a>(list: &'a Value, name: &str) -> Option<&'a Value> {
    get_items(list).iter().find(|item| item["name"] == name)
}

/// Returns the elements of a JSON array, or none for any other value.
pub fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Returns a JSON string, or the empty string for any other value.
pub fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
