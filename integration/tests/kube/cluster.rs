//! One kube-apiserver and etcd on loopback, for all tests.

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use serde_json::{Value, json};
use tokio::net::TcpSocket;
use weir::support::process_group::ProcessGroup;
use weir_integration::{Client, find_shared_data, pki::Authority, process::Daemon, wait_until};

use crate::{
    pod::{expect_str, iterate_array},
    run_command, try_command,
};

/// The API version and kind of other resources that the chart renders or `weir doctor` reads. A kind
/// without a shared CRD gets a schemaless stub.
const OTHER_KINDS: [(&str, &str); 7] = [
    ("gateway.envoyproxy.io/v1alpha1", "BackendTrafficPolicy"),
    ("gateway.envoyproxy.io/v1alpha1", "ClientTrafficPolicy"),
    ("gateway.envoyproxy.io/v1alpha1", "EnvoyPatchPolicy"),
    ("gateway.envoyproxy.io/v1alpha1", "EnvoyProxy"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
    ("networking.istio.io/v1", "Sidecar"),
    ("security.istio.io/v1", "AuthorizationPolicy"),
];

const CRD_PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

pub struct Cluster {
    port: u16,
    /// A client for frequent reads, because starting kubectl takes about 100 ms.
    pub admin: Client,
    api_server: Daemon,
    _etcd: Daemon,
    group: ProcessGroup,
}

impl Cluster {
    /// Returns the shared cluster, or `None` if the shared CRDs are absent.
    pub fn get_shared() -> Option<&'static Self> {
        static CLUSTER: LazyLock<Option<Cluster>> =
            LazyLock::new(|| find_shared_data("crds").map(|crds| Cluster::start(&crds)));
        CLUSTER.as_ref()
    }

    fn start(crds: &Path) -> Self {
        let group = ProcessGroup::new().unwrap();
        let authority = Authority::generate();
        let leaf = authority.issue("localhost");
        let token = format!("{:032x}", fastrand::u128(..));
        for (file, content) in [
            ("ca.pem", authority.to_pem()),
            ("certificate.pem", leaf.certificate.pem()),
            ("key.pem", leaf.key.serialize_pem()),
            ("tokens.csv", format!("{token},admin,admin,system:masters")),
        ] {
            fs::write(group.get_directory().join(file), content).unwrap();
        }

        let mut etcd =
            Daemon::start(Command::new("etcd").current_dir(group.get_directory()).args([
                "--listen-client-urls=http://127.0.0.1:0",
                "--advertise-client-urls=http://127.0.0.1:0",
                "--listen-peer-urls=http://127.0.0.1:0",
                "--enable-grpc-gateway=false",
                "--unsafe-no-fsync",
            ]));
        // Every etcd version logs this warning with the address of its plaintext client port.
        let etcd_address = etcd.wait_for_address("strongly discouraged");
        // The API server cannot bind port 0, but it can bind a port reserved with `SO_REUSEADDR`.
        let reserved_socket = TcpSocket::new_v4().unwrap();
        reserved_socket.set_reuseaddr(true).unwrap();
        reserved_socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let port = reserved_socket.local_addr().unwrap().port();
        let api_server = Daemon::start(
            Command::new("kube-apiserver").current_dir(group.get_directory()).args([
                &format!("--etcd-servers=http://{etcd_address}"),
                &format!("--secure-port={port}"),
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=192.0.2.0/24",
                "--authorization-mode=RBAC",
                "--disable-admission-plugins=ServiceAccount",
                "--feature-gates=ImageVolume=true",
                "--token-auth-file=tokens.csv",
                "--tls-cert-file=certificate.pem",
                "--tls-private-key-file=key.pem",
                "--service-account-issuer=tests",
                "--service-account-key-file=certificate.pem",
                "--service-account-signing-key-file=key.pem",
            ]),
        );

        let admin = Client::new(([127, 0, 0, 1], port).into())
            .tls(authority.build_client_config(None))
            .header("authorization", &format!("Bearer {token}"));
        let cluster = Self { port, admin, api_server, _etcd: etcd, group };
        cluster.write_kubeconfig("admin", &token);
        wait_until("the API server", || {
            let log = cluster.api_server.read_log();
            assert!(!log.contains("command failed"), "{log}");
            let ready = || cluster.admin.request("GET").path("/readyz").try_send();
            log.contains("Serving securely") && ready().is_ok_and(|reply| reply.status == 200)
        });
        cluster.install_crds(crds);
        cluster
    }

    fn install_crds(&self, crds: &Path) {
        run_command(self.build_command("kubectl").args(["apply", "--server-side", "-f"]).arg(crds));
        let installed =
            run_command(self.build_command("kubectl").args(["get", "crds", "-o", "name"]));
        for (api_version, kind) in OTHER_KINDS {
            if !installed.contains(&format!("/{}.", pluralize_kind(kind))) {
                self.apply(&build_stub_crd(api_version, kind).to_string()).unwrap();
            }
        }
        let all = self.admin.request("GET").path(CRD_PATH).send().json();
        iterate_array(&all["items"]).for_each(|crd| self.wait_until_served(&crd["spec"]));
        wait_until("each kind to be discovered", || {
            let found = try_command(
                self.build_command("kubectl").args(["api-resources", "-o", "name"]),
                b"",
            );
            let found = found.unwrap_or_default();
            iterate_array(&all["items"])
                .all(|crd| found.lines().any(|it| crd["metadata"]["name"] == it))
        });
    }

    /// An established CRD may respond with 429 until the first request has filled its watch cache.
    fn wait_until_served(&self, crd: &Value) {
        let (group, plural) = (expect_str(&crd["group"]), expect_str(&crd["names"]["plural"]));
        for version in iterate_array(&crd["versions"]).filter(|version| version["served"] == true) {
            let path = format!("/apis/{group}/{}/{plural}", expect_str(&version["name"]));
            wait_until(&path, || self.admin.request("GET").path(&path).send().status == 200);
        }
    }

    /// Builds a kubectl or Helm command whose only kubeconfig is that of this API server.
    pub fn build_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", self.get_directory());
        command.arg("--kubeconfig").arg(self.get_directory().join("admin.kubeconfig"));
        command
    }

    /// Applies `manifests`, and fails on an unknown field or a warning, such as from Pod Security.
    pub fn apply(&self, manifests: &str) -> Result<String, String> {
        let strict_flags = ["--server-side", "--validate=strict", "--warnings-as-errors"];
        let mut kubectl = self.build_command("kubectl");
        try_command(kubectl.args(["apply", "-f", "-"]).args(strict_flags), manifests.as_bytes())
    }

    /// Creates `object` and sets its status, as its controller would. It replaces an existing object.
    #[track_caller]
    pub fn replace_object(&self, object: &Value) {
        self.delete_object(object);
        let path = build_object_path(object);
        let collection = path.rsplit_once('/').unwrap().0;
        let response = self.admin.post(object.to_string()).path(collection).send();
        assert_eq!(response.status, 201, "{}", response.text());
        if let Some(status) = object.get("status") {
            self.set_status(object, status);
        }
    }

    #[track_caller]
    pub fn set_status(&self, object: &Value, status: &Value) {
        let request = self.admin.request("PATCH").path(&(build_object_path(object) + "/status"));
        let request = request.header("content-type", "application/merge-patch+json");
        let response = request.body(json!({ "status": status }).to_string()).send();
        assert_eq!(response.status, 200, "{}", response.text());
    }

    pub fn delete_object(&self, object: &Value) {
        let path = build_object_path(object) + "?gracePeriodSeconds=0";
        self.admin.request("DELETE").path(&path).send();
    }

    pub fn create_namespace(&self, name: &str) {
        let labels = json!({ "pod-security.kubernetes.io/warn": "restricted" });
        let metadata = json!({ "name": name, "labels": labels });
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        self.apply(&namespace.to_string()).unwrap();
    }

    pub fn write_kubeconfig(&self, user: &str, token: &str) -> PathBuf {
        let cluster = json!({
            "server": format!("https://127.0.0.1:{}", self.port),
            "tls-server-name": "localhost",
            "certificate-authority": self.get_directory().join("ca.pem"),
        });
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": "tests", "cluster": cluster }],
            "users": [{ "name": user, "user": { "token": token } }],
            "contexts": [{ "name": "tests", "context": { "cluster": "tests", "user": user } }],
            "current-context": "tests",
        });
        let path = self.get_directory().join(format!("{user}.kubeconfig"));
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn get_directory(&self) -> &Path {
        self.group.get_directory()
    }
}

fn pluralize_kind(kind: &str) -> String {
    let kind = kind.to_lowercase();
    kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies"))
}

fn build_object_path(object: &Value) -> String {
    let (api_version, metadata) = (expect_str(&object["apiVersion"]), &object["metadata"]);
    let root = if api_version == "v1" { "api" } else { "apis" };
    let scope = metadata["namespace"].as_str().map(|namespace| format!("/namespaces/{namespace}"));
    let (plural, name) =
        (pluralize_kind(expect_str(&object["kind"])), expect_str(&metadata["name"]));
    format!("/{root}/{api_version}{}/{plural}/{name}", scope.unwrap_or_default())
}

fn build_stub_crd(api_version: &str, kind: &str) -> Value {
    let ((group, version), plural) = (api_version.split_once('/').unwrap(), pluralize_kind(kind));
    let annotations = json!({ "api-approved.kubernetes.io": "unapproved" });
    let schema = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}"), "annotations": annotations },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": { "kind": kind, "plural": plural },
            "versions": [{
                "name": version,
                "subresources": { "status": {} },
                "served": true,
                "storage": true,
                "schema": { "openAPIV3Schema": schema },
            }],
        },
    })
}
