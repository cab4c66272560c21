//! Diagnoses of a sidecar release, with a real collector and a real Envoy.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use weir_integration::{Gateway, MockServer, Reply, wait_until};

use super::{assert_addition, assert_diagnosis, assert_edit, assert_output, build_doctor_command};
use crate::{
    INVALID_RULES, build_deny_rules,
    collector::{Collector, create_keys},
    envoy::build_options,
    hash_rules,
    kubelet::{start_forwarding_node, start_log_node},
    mesh::*,
    pod::expect_str,
    release::{ISTIO, Release},
    run_command,
};

/// Patches the server's Deployment as docs/istio.md does, and returns one of its pods.
fn build_server_pod(release: &Release) -> Value {
    release.cluster.replace_object(&build_deployment(release, "tickets", build_server_template()));
    let config_map = release.get_resource("cm/mcp-weir");
    let patch = expect_str(&config_map["data"]["deployment"]);
    run_command(release.build_kubectl_command().args([
        "patch",
        "deployment",
        "tickets",
        "--patch",
        patch,
    ]));
    build_istio_pod(
        release,
        "tickets-1",
        &release.get_resource("deployment/tickets")["spec"]["template"],
    )
}

fn register_collector_pod(release: &Release, collector: &Collector) {
    let deployment = release.get_resource("deployment/mcp-weir-collector");
    let mut pod = build_pod(release, "collector-1", &deployment["spec"]["template"]);
    let node = format!("{}-collector", release.namespace);
    start_forwarding_node(release.cluster, &node, 7412, collector.dashboard_address);
    pod["spec"]["nodeName"] = node.into();
    release.cluster.replace_object(&pod);
}

fn start_sidecar(release: &Release, pod: &Value, collector: &Collector) -> Gateway {
    let (namespace, port) = (release.namespace.clone(), collector.address.port());
    let options = build_options(release, &pod["spec"]["containers"][0]["env"]);
    Gateway::start_with(options.adjust(move |envoy| {
        envoy.0["node"]["id"] = format!("sidecar~192.0.2.1~tickets-1.{namespace}~{namespace}.svc.cluster.local").into();
        envoy.0["node"]["metadata"] = json!({ "NAMESPACE": namespace, "WORKLOAD_NAME": "tickets" });
        envoy.collector_cluster_mut().pointer_mut(crate::envoy::ADDRESS_POINTER).unwrap()["port_value"] = port.into();
    }))
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn diagnoses_each_fault() {
    let Some(release) = Release::prepare("doctor-sidecar", ISTIO) else { return };
    let release = &release;
    let cluster = release.cluster;
    assert_eq!(assert_output(&mut build_doctor_command(release), &[]), 2);

    let token = create_keys(release);
    let values = "--set=pullSecret=registry,collector.dashboard.accessSecret=access";
    run_command(release.build_chart_command("install").arg(values));
    let credentials = "create secret docker-registry registry --docker-server=registry.example.com \
        --docker-username=user --docker-password=password";
    run_command(release.build_kubectl_command().args(credentials.split(' ')));
    cluster.create_namespace(&format!("{}-system", release.namespace));
    cluster.replace_object(&build_istiod(release, "1.30.3"));
    let kubelet = start_log_node(cluster, &release.namespace);
    assert_output(
        &mut build_doctor_command(release),
        &[
            ("error attachment", "selects no pod: none in"),
            ("error rules", "`weir sync` has not processed"),
            ("error collector", "has no ready pod"),
        ],
    );

    let _sync = release.start_sync();
    release.wait_for_rules("version: 1\n");
    let collector = Collector::start(release);
    register_collector_pod(release, &collector);
    let pod = build_server_pod(release);
    cluster.replace_object(&pod);
    cluster.replace_object(&build_server_service(release));
    let build_command = || {
        let mut command = build_doctor_command(release);
        command.env("WEIR_TOKEN", &token);
        command
    };
    assert_eq!(
        assert_output(
            build_command().env("WEIR_TOKEN", "revoked"),
            &[("unknown heartbeat", "WEIR_TOKEN")]
        ),
        2
    );
    assert_eq!(
        assert_output(&mut build_command(), &[("error heartbeat", "no heartbeat has arrived")]),
        1
    );

    let gateway = start_sidecar(release, &pod, &collector);
    let healthy = [("ok request", "its record is stored"), ("All checks passed", "")];
    assert_eq!(assert_output(build_command().args(["--url", &gateway.get_url()]), &healthy), 0);
    cluster.replace_object(&build_istio_pod(release, "tickets-2", &pod));
    let dashboard = format!("--dashboard=http://{}", collector.dashboard_address);
    assert_output(build_command().arg(dashboard), &[("warning heartbeat", "tickets-2")]);
    cluster.delete_object(&build_pod(release, "tickets-2", &pod));
    release.push_rules("version: 1\nmode: observe\n");
    assert_output(&mut build_command(), &[("warning heartbeat", "other rules")]);
    assert_rejection_by_the_module_is_reported(release);
    release.push_rules(
        &(build_deny_rules("wipe") + "    - { id: unreachable, action: allow, tools: [wipe] }\n"),
    );
    assert_diagnosis(release, "warning rules", "unreachable");
    release.edit_rules(INVALID_RULES);
    release.wait_for_status("rejected");
    assert_diagnosis(
        release,
        "error rules",
        "were rejected: ConfigMap mcp-weir-rules: rules.yaml, line 3",
    );

    assert_attachment_faults(release, &pod);
    assert_key_faults(release, &pod);
    assert_pull_faults(release, &kubelet);
    assert_visibility_faults(release);
    assert_forbidden_requests_are_reported(release);
}

/// Only an older module rejects rules that `weir sync` accepts, so this dashboard is a mock.
fn assert_rejection_by_the_module_is_reported(release: &Release) {
    let dashboard = MockServer::start();
    let hash = hash_rules(expect_str(&release.get_settings()["rules"]));
    let gateway = json!({ "node": "tickets-1", "live": true, "rejected_rules_hash": hash });
    dashboard.set_reply(Reply::json(json!({ "gateways": [gateway] })));
    let argument = format!("--dashboard=http://{}", dashboard.address);
    assert_output(
        build_doctor_command(release).arg(argument),
        &[("error heartbeat", "rejected the plugin's rules")],
    );
}

fn assert_attachment_faults(release: &Release, pod: &Value) {
    let set_image = |image: &'static str| {
        move |pod: &mut Value| pod["spec"]["containers"][0]["image"] = image.into()
    };
    assert_edit(release, pod, set_image("auto"), "error attachment", "has no proxy");
    assert_edit(
        release,
        pod,
        set_image("istio/proxyv2:1.27.4"),
        "error version",
        "older than 1.28.0",
    );
    let service = build_server_service(release);
    for (field, value) in [("targetPort", json!(3000)), ("appProtocol", json!("tcp"))] {
        let edit = |service: &mut Value| service["spec"]["ports"][0][field] = value;
        assert_edit(release, &service, edit, "error attachment", "targets port 8080");
    }
    for (version, prefix, text) in [
        ("1.29.9-distroless", "error version", "Istio 1.29.9 is too old"),
        ("latest", "warning version", "istioctl version"),
        ("1.31.0", "ok version", "1.31.0"),
    ] {
        release.cluster.replace_object(&build_istiod(release, version));
        assert_diagnosis(release, prefix, text);
    }
}

fn assert_key_faults(release: &Release, pod: &Value) {
    let remove_variables = |pod: &mut Value| pod["spec"]["containers"][0]["env"] = json!([]);
    assert_edit(release, pod, remove_variables, "error keys", "lacks WEIR_SIGNING_KEY");
    assert_edit(release, pod, remove_variables, "warning memory", "overload settings");
    let use_native_sidecar = |pod: &mut Value| {
        let mut proxy = pod["spec"]["containers"].as_array_mut().unwrap().remove(0);
        proxy["restartPolicy"] = "Always".into();
        pod["spec"]["initContainers"] = json!([proxy]);
    };
    assert_edit(release, pod, use_native_sidecar, "ok keys", "");

    let secret = release.get_resource("secret/mcp-weir-filter-keys");
    let remove_key = |secret: &mut Value| secret["data"]["digest.key"] = "".into();
    assert_edit(release, &secret, remove_key, "error keys", "digest.key in Secret");
    let swap_key =
        |secret: &mut Value| secret["data"]["signing.key"] = secret["data"]["digest.key"].clone();
    assert_edit(release, &secret, swap_key, "error keys", "does not list it");

    let config_map = release.get_resource("cm/mcp-weir-trusted-keys");
    for (replacement, text) in [
        (r#"["billing/*"]"#, "not authorized for the workload"),
        ("[\"*\"]\n    retired: 2020-01-01T00:00:00Z", "it is retired"),
    ] {
        let edit = |config_map: &mut Value| {
            let file = &mut config_map["data"]["trusted-keys.yaml"];
            *file = expect_str(file).replace(r#"["*"]"#, replacement).into();
        };
        assert_edit(release, &config_map, edit, "error keys", text);
    }
}

fn assert_pull_faults(release: &Release, kubelet: &MockServer) {
    let secret = release.get_resource("secret/registry");
    assert_edit(
        release,
        &secret,
        |secret| secret["type"] = "Opaque".into(),
        "error module",
        "wrong type",
    );
    let config = BASE64_STANDARD.encode(r#"{"auths":{"other.example.com":{}}}"#);
    let edit = |secret: &mut Value| secret["data"][".dockerconfigjson"] = config.into();
    assert_edit(release, &secret, edit, "error module", "no credentials for registry.example.com");
    release.cluster.delete_object(&secret);
    assert_diagnosis(release, "error module", "does not exist");

    // These lines follow the formats in Istio's pkg/wasm.
    let attempt = "info\twasm\tfetching image mcp-weir/filter from registry registry.example.com\n";
    let url = release.get_module()["url"].take();
    let failure = format!(
        "error\twasm\tcannot fetch Wasm module {}: \u{1b}[2JUNAUTHORIZED\n",
        expect_str(&url)
    );
    kubelet.set_reply(Reply::new(200, format!("{attempt}{failure}")));
    assert_diagnosis(release, "error log", ": [2JUNAUTHORIZED");
    kubelet.set_reply(Reply::new(200, format!("{attempt}{failure}{attempt}")));
    assert_diagnosis(release, "ok log", "");
}

fn assert_visibility_faults(release: &Release) {
    let build_sidecar = |egress: Value| {
        build_object(
            release,
            "networking.istio.io/v1",
            "Sidecar",
            "default",
            json!({ "egress": [egress] }),
        )
    };
    let port = json!({ "number": 443, "protocol": "TLS", "name": "tls" });
    for (egress, prefix) in [
        (json!({ "hosts": ["istio-system/*"] }), "error"),
        (json!({ "hosts": ["*/*.example.com"] }), "error"),
        (json!({ "hosts": ["*/*", "~./*"] }), "error"),
        (json!({ "hosts": ["*/*"], "port": port }), "error"),
        (json!({ "hosts": ["./*"] }), "ok"),
        (json!({ "hosts": ["*/*.svc.cluster.local"] }), "ok"),
    ] {
        assert_addition(
            release,
            &build_sidecar(egress),
            &format!("{prefix} visibility"),
            "collector",
        );
    }

    // A `Sidecar` that selects the pod takes precedence over the mesh's default.
    let mut mesh_default = build_sidecar(json!({ "hosts": ["istio-system/*"] }));
    mesh_default["metadata"]["namespace"] = format!("{}-system", release.namespace).into();
    release.cluster.replace_object(&mesh_default);
    let mut specific = build_sidecar(json!({ "hosts": ["./*"] }));
    for (app, prefix) in [("other", "error visibility"), ("tickets", "ok visibility")] {
        specific["spec"]["workloadSelector"] = json!({ "labels": { "app": app } });
        assert_addition(release, &specific, prefix, "collector");
    }

    let annotation = "annotate service mcp-weir-collector networking.istio.io/exportTo=billing";
    run_command(release.build_kubectl_command().args(annotation.split(' ')));
    assert_diagnosis(release, "error visibility", "is not exported");
}

/// Asserts that the other diagnoses are still reported to a user who may not read Secrets.
fn assert_forbidden_requests_are_reported(release: &Release) {
    let run_kubectl =
        |line: &str| run_command(release.build_kubectl_command().args(line.split(' ')));
    run_kubectl("create serviceaccount viewer");
    run_kubectl("create role viewer --verb=get,list --resource=pods,services,trafficextensions");
    run_kubectl(&format!(
        "create rolebinding viewer --role=viewer --serviceaccount={}:viewer",
        release.namespace
    ));
    let kubeconfig =
        release.cluster.write_kubeconfig("viewer", run_kubectl("create token viewer").trim());
    let mut command = weir_integration::create_weir_command();
    command.args(["doctor", "-n", &release.namespace]).env("KUBECONFIG", kubeconfig);
    wait_until("the role to apply", || !command.output().unwrap().stdout.is_empty());
    assert_output(&mut command, &[("ok attachment", ""), ("unknown keys", "forbidden")]);
}
