//! Diagnoses of a release on Envoy Gateway.

use serde_json::json;

use super::{assert_diagnosis, assert_output, build_doctor_command};
use crate::{
    collector::create_keys,
    mesh::{build_object, build_pod, build_policy_status},
    release::{ENVOY_GATEWAY, Release},
    run_command,
};

fn register_proxy_pod(release: &Release) {
    let spec = &release.get_resource("envoyproxy/mcp-weir")["spec"];
    let mut container = spec["provider"]["kubernetes"]["envoyDeployment"]["container"].clone();
    container["name"] = "envoy".into();
    container["image"] = "envoy".into();
    container["args"] =
        json!(["--config-yaml", spec["bootstrap"]["jsonPatches"][0]["value"].to_string()]);
    let labels = json!({
        "gateway.envoyproxy.io/owning-gateway-name": "edge",
        "gateway.envoyproxy.io/owning-gateway-namespace": release.namespace,
    });
    let template =
        json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
    release.cluster.replace_object(&build_pod(release, "envoy-edge-1", &template));
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn diagnoses_unapplied_policies_and_hidden_modules() {
    let Some(release) = Release::prepare("doctor", ENVOY_GATEWAY) else { return };
    let (release, cluster) = (&release, release.cluster);
    create_keys(release);
    run_command(&mut release.build_chart_command("install"));
    assert_output(
        &mut build_doctor_command(release),
        &[("error attachment", "HTTPRoute"), ("error policies", "has not reported its status")],
    );

    let attach_route = |gateway: &str| {
        let spec = json!({ "parentRefs": [{ "name": gateway }] });
        cluster.replace_object(&build_object(
            release,
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            "tickets",
            spec,
        ));
    };
    attach_route("other");
    assert_diagnosis(release, "error policies", "other has no cluster for the collector");
    attach_route("edge");
    register_proxy_pod(release);
    for (kind, condition_type) in [
        ("EnvoyExtensionPolicy", "Accepted"),
        ("EnvoyPatchPolicy", "Programmed"),
        ("BackendTrafficPolicy", "Accepted"),
        ("ClientTrafficPolicy", "Accepted"),
    ] {
        let policy = release.get_resource(&format!("{kind}/mcp-weir"));
        cluster.set_status(&policy, &build_policy_status("Accepted", "False", "the cause"));
        assert_diagnosis(release, &format!("error policies: {kind}"), "the cause");
        cluster.set_status(&policy, &build_policy_status(condition_type, "True", ""));
    }
    let healthy =
        ["ok attachment", "warning policies: no listener", "ok keys", "ok module", "ok memory"];
    assert_output(&mut build_doctor_command(release), &healthy.map(|prefix| (prefix, "")));

    let code = json!({ "type": "HTTP", "http": { "url": "https://modules.example.com/waf.wasm" } });
    let modules = json!([{ "name": "waf", "code": code }]);
    let target = json!({ "group": "gateway.networking.k8s.io", "kind": "Gateway", "name": "edge" });
    let spec = json!({ "targetRefs": [target], "wasm": modules });
    cluster.replace_object(&build_object(
        release,
        "gateway.envoyproxy.io/v1alpha1",
        "EnvoyExtensionPolicy",
        "waf",
        spec,
    ));
    assert_diagnosis(release, "error policies", "filter.extraWasm");
    run_command(
        release
            .build_chart_command("upgrade")
            .arg(format!("--set-json=filter.extraWasm={modules}"))
            .arg("--set=filter.gateway.xdsListeners={tcp-443}"),
    );
    assert_diagnosis(release, "ok policies", "");
}
