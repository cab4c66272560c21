//! A release of the chart, named `mcp-weir`, in a namespace of its own.

use std::{fs, path::PathBuf, process::Command};

use serde_json::{Value, json};
use weir_engine::config::from_yaml;
use weir_integration::{get_repository_root, poll_until, process::Daemon};

use crate::{cluster::Cluster, hash_rules, pod::Pod, run_command, try_command};

/// The chart values that select a plugin kind, and the location of that kind's module settings.
#[derive(Clone, Copy)]
pub struct Platform {
    pub values: &'static str,
    pub kind: &'static str,
    pub collection: &'static str,
    pub module: &'static str,
    pub settings: &'static str,
}

pub const ISTIO: Platform = Platform {
    values: "filter.attach=sidecar",
    kind: "trafficextension",
    collection: "/apis/extensions.istio.io/v1alpha1/namespaces/NS/trafficextensions",
    module: "/spec/wasm",
    settings: "pluginConfig",
};
pub const OLDER_ISTIO: Platform = Platform {
    values: "filter.istioKind=WasmPlugin",
    kind: "wasmplugin",
    collection: "/apis/extensions.istio.io/v1alpha1/namespaces/NS/wasmplugins",
    module: "/spec",
    ..ISTIO
};
pub const ENVOY_GATEWAY: Platform = Platform {
    values: "filter.attach=envoyGateway,filter.gateway.name=edge,filter.routes={tickets}",
    kind: "envoyextensionpolicy",
    collection: "/apis/gateway.envoyproxy.io/v1alpha1/namespaces/NS/envoyextensionpolicies",
    module: "/spec/wasm/0",
    settings: "config",
};

pub struct Release {
    pub cluster: &'static Cluster,
    pub namespace: String,
    pub platform: Platform,
    /// The Helm program, `helm` or `helm3`.
    pub helm: &'static str,
}

impl Release {
    /// Creates the namespace without installing the chart. Returns `None` without the shared CRDs.
    pub fn prepare(purpose: &str, platform: Platform) -> Option<Self> {
        let cluster = Cluster::get_shared()?;
        let namespace = format!("{purpose}-{}", platform.kind);
        cluster.create_namespace(&namespace);
        Some(Self { cluster, namespace, platform, helm: "helm" })
    }

    pub fn build_helm_command(&self) -> Command {
        let mut helm = self.cluster.build_command(self.helm);
        helm.args(["--namespace", &self.namespace]);
        helm
    }

    /// Builds a Helm command for the chart; `verb` is `install`, `upgrade` or `template`.
    pub fn build_chart_command(&self, verb: &str) -> Command {
        let mut helm = self.build_helm_command();
        helm.args([verb, "mcp-weir"]).arg(get_repository_root().join("envoy/chart"));
        helm.args(["--set", self.platform.values]);
        helm
    }

    pub fn build_kubectl_command(&self) -> Command {
        let mut kubectl = self.cluster.build_command("kubectl");
        kubectl.args(["--namespace", &self.namespace]);
        kubectl
    }

    #[track_caller]
    pub fn get_resource(&self, resource: &str) -> Value {
        serde_json::from_str(&run_command(
            self.build_kubectl_command().args(["get", resource, "-o", "json"]),
        ))
        .unwrap()
    }

    pub fn write_file(&self, name: &str, content: &str) -> PathBuf {
        let path = self.cluster.get_directory().join(format!("{}-{name}", self.namespace));
        fs::write(&path, content).unwrap();
        path
    }

    pub fn get_plugin(&self) -> Value {
        let path = self.platform.collection.replace("NS", &self.namespace) + "/mcp-weir";
        let reply = self.cluster.admin.request("GET").path(&path).send();
        assert_eq!(reply.status, 200, "{}", reply.text());
        reply.json()
    }

    pub fn get_module(&self) -> Value {
        self.get_plugin().pointer(self.platform.module).unwrap().clone()
    }

    pub fn get_settings(&self) -> Value {
        self.get_module()[self.platform.settings].take()
    }

    /// Returns the chart's patch for the Deployment of an Istio proxy.
    pub fn get_proxy_patch(&self) -> Value {
        from_yaml(self.get_resource("cm/mcp-weir")["data"]["deployment"].as_str().unwrap()).unwrap()
    }

    /// Starts `weir sync` with its Deployment's arguments and its service account's permissions.
    pub fn start_sync(&self) -> Daemon {
        let pod = Pod::from_deployment(self, "mcp-weir-sync");
        let account = pod.spec["serviceAccountName"].as_str().unwrap();
        let token = run_command(self.build_kubectl_command().args(["create", "token", account]));
        let kubeconfig = self.cluster.write_kubeconfig(&self.namespace, token.trim());
        Daemon::start(pod.build_container_command().arg("--kubeconfig").arg(kubeconfig))
    }

    /// Replaces the content of the rule ConfigMap, whether or not it exists.
    pub fn set_config_map(&self, mut content: Value) {
        content["apiVersion"] = "v1".into();
        content["kind"] = "ConfigMap".into();
        content["metadata"] = json!({ "name": "mcp-weir-rules" });
        let send = |verb| {
            try_command(
                self.build_kubectl_command().args([verb, "-f", "-"]),
                content.to_string().as_bytes(),
            )
        };
        send("replace").or_else(|_| send("create")).unwrap();
    }

    pub fn edit_rules(&self, rules: &str) {
        self.set_config_map(json!({ "data": { "rules.yaml": rules } }));
    }

    pub fn delete_rules(&self) {
        run_command(self.build_kubectl_command().args(["delete", "configmap", "mcp-weir-rules"]));
    }

    /// Waits until the status annotation contains `substring`, and returns the annotation.
    #[track_caller]
    pub fn wait_for_status(&self, substring: &str) -> String {
        poll_until(&format!("{substring:?} in the status in {}", self.namespace), || {
            let plugin = self.get_plugin();
            let status = plugin["metadata"]["annotations"]["mcp-weir/status"].as_str()?;
            status.contains(substring).then(|| status.to_owned())
        })
    }

    #[track_caller]
    pub fn wait_for_rules(&self, rules: &str) {
        self.wait_for_status(&format!("applied {}", hash_rules(rules)));
        assert_eq!(self.get_settings()["rules"], rules);
    }

    #[track_caller]
    pub fn push_rules(&self, rules: &str) {
        self.edit_rules(rules);
        self.wait_for_rules(rules);
    }
}
