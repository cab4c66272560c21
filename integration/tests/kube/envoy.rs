//! End-to-end tests from a ConfigMap edit to a denied call and its record. They run the chart's
//! controller and collector, and load the plugin into a real Envoy as the mesh would configure it.

use serde_json::{Value, json};
use weir_integration::{Gateway, MockServer, Options, mcp, pki::Authority, wait_until};

use crate::{
    build_deny_rules,
    collector::{Collector, create_keys},
    pod::{iterate_array, resolve_environment},
    release::{ENVOY_GATEWAY, ISTIO, Release},
    run_command, try_command,
};

pub const ADDRESS_POINTER: &str =
    "/load_assignment/endpoints/0/lb_endpoints/0/endpoint/address/socket_address";

/// Builds gateway options from `pod_spec_env`, the variables that the chart adds to the proxy.
pub fn build_options(release: &Release, pod_spec_env: &Value) -> Options {
    let mut options = Options::new("version: 1\n");
    for (name, value) in resolve_environment(release, pod_spec_env) {
        options.environment.insert(name.leak(), Some(value));
    }
    options
}

fn load_plugin_settings(gateway: &mut Gateway, release: &Release) -> anyhow::Result<()> {
    gateway.filter.settings = release.get_settings().as_object().unwrap().clone();
    gateway.push_filter()
}

/// Pushes a deny rule, asserts that it is enforced, and returns the denied call's record.
fn assert_new_rule_is_enforced(
    gateway: &mut Gateway,
    release: &Release,
    collector: &Collector,
) -> String {
    assert!(
        load_plugin_settings(gateway, release).is_err(),
        "a plugin with no rules must not load"
    );
    let _sync = release.start_sync();
    release.wait_for_rules("version: 1\n");
    load_plugin_settings(gateway, release).unwrap();
    gateway.server.set_result(mcp::build_text_result("wiped"));
    assert_eq!(gateway.create_client().call("wipe", json!({})).get_result_text(), "wiped");
    collector.wait_for_event("wipe", "version: 1\n");

    release.push_rules(&build_deny_rules("wipe"));
    load_plugin_settings(gateway, release).unwrap();
    assert!(gateway.create_client().call("wipe", json!({})).is_tool_error());
    assert_eq!(gateway.server.list_requests().len(), 1);
    let record = collector.wait_for_event("wipe", &build_deny_rules("wipe"));
    wait_until("a trail that verifies", || {
        try_command(collector.pod.build_exec_command().arg("verify"), b"").is_ok()
    });
    record
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn istio_enforces_and_records_a_new_rule() {
    // With this namespace, the collector's cluster name and authority together exceed 127 bytes.
    let Some(release) = Release::prepare("customer-support", ISTIO) else { return };
    create_keys(&release);
    let waypoint = "filter.attach=waypoint,filter.gateway.name=point,filter.services={tickets},\
        filter.selector.app=tickets";
    let siem = MockServer::start();
    let extras = format!(
        "collector.dashboard.accessSecret=access,collector.sinks[0].name=siem,\
         collector.sinks[0].type=otlp,collector.sinks[0].url={}",
        siem.get_url()
    );
    run_command(release.build_chart_command("install").args(["--set", waypoint, "--set", &extras]));
    let collector = Collector::start(&release);

    let overlay = release.get_proxy_patch();
    let namespace = release.namespace.clone();
    let port =
        release.get_resource("service/mcp-weir-collector")["spec"]["ports"][0]["port"].take();
    let env = &overlay["spec"]["template"]["spec"]["containers"][0]["env"];
    let mut gateway = Gateway::start_with(build_options(&release, env).adjust(move |envoy| {
        envoy.0["node"]["metadata"] = json!({ "NAMESPACE": namespace, "WORKLOAD_NAME": "point" });
        let server = format!("inbound-vip|80|http|tickets.{namespace}.svc.cluster.local");
        envoy.route_mut()["cluster"] = server.as_str().into();
        envoy.server_cluster_mut()["name"] = server.into();
        let cluster = envoy.collector_cluster_mut();
        cluster["name"] =
            format!("outbound|{port}||mcp-weir-collector.{namespace}.svc.cluster.local").into();
        cluster.pointer_mut(ADDRESS_POINTER).unwrap()["port_value"] =
            collector.address.port().into();
    }));

    // This mirrors `buildWasmConfig` in Istio's pilot/pkg/model/extensions.go.
    let module = release.get_module();
    let from_host =
        iterate_array(&module["vmConfig"]["env"]).filter(|env| env["valueFrom"] == "HOST");
    let plugin = gateway.filter.plugin_mut();
    plugin["name"] = format!("{}.mcp-weir", release.namespace).into();
    plugin["failure_policy"] = module["failStrategy"].clone();
    plugin["vm_config"]["vm_id"] = "".into();
    plugin["vm_config"]["environment_variables"]["host_env_keys"] =
        from_host.map(|env| env["name"].clone()).collect();

    let record = assert_new_rule_is_enforced(&mut gateway, &release, &collector);
    wait_until("the sink to receive a request", || !siem.list_requests().is_empty());
    for name in ["\"tickets.NS.svc.cluster.local\"", "\"NS/point\""] {
        assert!(record.contains(&name.replace("NS", &release.namespace)), "{record}");
    }
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn envoy_gateway_records_over_tls() {
    let Some(release) = Release::prepare("tls", ENVOY_GATEWAY) else { return };
    create_keys(&release);
    let authority = Authority::generate();
    let leaf =
        authority.issue(&format!("mcp-weir-collector.{}.svc.cluster.local", release.namespace));
    let mut secret = release.build_kubectl_command();
    secret.args(["create", "secret", "tls", "collector"]);
    secret.arg("--cert").arg(release.write_file("tls.crt", &leaf.certificate.pem()));
    run_command(secret.arg("--key").arg(release.write_file("tls.key", &leaf.key.serialize_pem())));
    let ca = format!(
        "--set-file=collector.tls.ca={}",
        release.write_file("ca", &authority.to_pem()).display()
    );
    run_command(
        release.build_chart_command("install").args(["--set=collector.tls.secret=collector", &ca]),
    );
    let collector = Collector::start(&release);

    let mut patches = release.get_resource("envoypatchpolicy/mcp-weir");
    let mut cluster = patches["spec"]["jsonPatches"][0]["operation"]["value"].take();
    *cluster.pointer_mut(ADDRESS_POINTER).unwrap() =
        json!({ "address": "127.0.0.1", "port_value": collector.address.port() });
    let proxy = release.get_resource("envoyproxy/mcp-weir");
    let env = &proxy["spec"]["provider"]["kubernetes"]["envoyDeployment"]["container"]["env"];
    let mut gateway = Gateway::start_with(
        build_options(&release, env)
            .adjust(move |envoy| *envoy.collector_cluster_mut() = cluster.clone()),
    );

    // This mirrors `wasmConfig` in Envoy Gateway's internal/xds/translator/wasm.go.
    let module = release.get_module();
    let plugin = gateway.filter.plugin_mut();
    plugin["name"] = module["name"].clone();
    plugin["failure_policy"] = "UNSPECIFIED".into();
    plugin["vm_config"]["vm_id"] =
        format!("envoyextensionpolicy/{}/mcp-weir/wasm/0", release.namespace).into();
    plugin["vm_config"]["environment_variables"]["host_env_keys"] =
        module["env"]["hostKeys"].clone();

    let record = assert_new_rule_is_enforced(&mut gateway, &release, &collector);
    assert!(record.contains(&format!("\"{}/edge\"", release.namespace)), "{record}");
}
