//! Diagnoses of a release on a waypoint or an Istio gateway.

use serde_json::{Value, json};

use super::{assert_addition, assert_diagnosis, assert_edit, assert_output, build_doctor_command};
use crate::{
    collector::create_keys,
    kubelet::start_log_node,
    mesh::*,
    release::{ISTIO, OLDER_ISTIO, Release},
    run_command,
};

fn build_gateway_pod(release: &Release, name: &str) -> Value {
    let mut pod = build_istio_pod(release, name, &release.get_proxy_patch()["spec"]["template"]);
    pod["metadata"]["labels"] = json!({ "gateway.networking.k8s.io/gateway-name": name });
    pod["spec"]["serviceAccountName"] = name.into();
    pod
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn diagnoses_a_bypass_and_a_waypoint_in_another_namespace() {
    let Some(release) = Release::prepare("doctor-waypoint", ISTIO) else { return };
    let (release, cluster) = (&release, release.cluster);
    let root_namespace = format!("{}-system", release.namespace);
    cluster.create_namespace(&root_namespace);
    cluster.replace_object(&build_istiod(release, "1.30.2"));
    let _kubelet = start_log_node(cluster, &release.namespace);
    let mut service = build_server_service(release);
    service["metadata"]["labels"] =
        json!({ "istio.io/use-waypoint": "point", "istio.io/ingress-use-waypoint": "true" });
    let mut server = build_pod(release, "tickets-1", &build_server_template());
    server["metadata"]["annotations"] = json!({ "ambient.istio.io/redirection": "enabled" });
    cluster.replace_object(&service);
    cluster.replace_object(&server);
    create_keys(release);
    // Without `filter.selector`, the chart reads the Service's selector.
    let values = "--set=filter.attach=waypoint,filter.gateway.name=point,filter.services={tickets}";
    run_command(release.build_chart_command("install").arg(values));
    assert_diagnosis(release, "error attachment", "selects no pod of Gateway");

    let waypoint = build_gateway_pod(release, "point");
    cluster.replace_object(&waypoint);
    let healthy =
        ["ok attachment", "ok version", "ok bypass", "ok keys", "ok memory", "ok visibility"];
    assert_output(&mut build_doctor_command(release), &healthy.map(|prefix| (prefix, "")));

    let set_label = |key: &'static str, value: &str| {
        let value = json!(value);
        move |object: &mut Value| object["metadata"]["labels"][key] = value
    };
    assert_edit(
        release,
        &service,
        set_label("istio.io/use-waypoint", "none"),
        "error attachment",
        "uses no waypoint",
    );
    assert_edit(
        release,
        &service,
        set_label("istio.io/ingress-use-waypoint", "false"),
        "warning bypass",
        "ingress-use-waypoint",
    );
    let leave_mesh = |pod: &mut Value| pod["metadata"]["annotations"] = json!({});
    assert_edit(release, &server, leave_mesh, "error bypass", "not in the mesh");
    assert_policy_faults(release);

    let mut remote_waypoint = waypoint.clone();
    remote_waypoint["metadata"]["namespace"] = json!(root_namespace);
    cluster.replace_object(&remote_waypoint);
    set_label("istio.io/use-waypoint-namespace", &root_namespace)(&mut service);
    cluster.replace_object(&service);
    assert_output(
        &mut build_doctor_command(release),
        &[
            ("error version", "a waypoint in another namespace requires 1.30.3"),
            ("error visibility", "has no cluster for the collector"),
        ],
    );
    cluster.delete_object(&service);
    assert_diagnosis(release, "error attachment", "tickets does not exist");
}

fn assert_policy_faults(release: &Release) {
    let policy = release.get_resource("authorizationpolicy/mcp-weir-tickets");
    let edits: [fn(&mut Value); 3] = [
        |policy| policy["spec"]["selector"]["matchLabels"]["app"] = "other".into(),
        |policy| policy["spec"]["rules"][0]["to"] = json!([{ "operation": { "ports": ["22"] } }]),
        |policy| policy["metadata"]["annotations"]["istio.io/dry-run"] = "true".into(),
    ];
    for edit in edits {
        assert_edit(release, &policy, edit, "error bypass", "the waypoint can be bypassed");
    }

    let build_allow_policy = |name, source: Value| {
        let spec = json!({ "rules": [{ "from": [{ "source": source }] }] });
        build_object(release, "security.istio.io/v1", "AuthorizationPolicy", name, spec)
    };
    let allow_namespace = build_allow_policy("namespace", json!({ "namespaces": ["billing"] }));
    assert_addition(release, &allow_namespace, "ok bypass", "");
    release.cluster.delete_object(&policy);
    assert_diagnosis(release, "error bypass", "no AuthorizationPolicy admits only");

    // An operator's own ALLOW policy is sufficient until another one widens it.
    let principal = format!("cluster.local/ns/{}/sa/point", release.namespace);
    release
        .cluster
        .replace_object(&build_allow_policy("own", json!({ "principals": [principal] })));
    assert_diagnosis(release, "ok bypass", "");
    assert_addition(release, &allow_namespace, "error bypass", "can be bypassed");
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn diagnoses_standby_inline_rules_and_the_module_source_on_a_gateway() {
    let Some(release) = Release::prepare("doctor-gateway", OLDER_ISTIO) else { return };
    let release = &release;
    let _kubelet = start_log_node(release.cluster, &release.namespace);
    let apply_values = |values: &str| {
        let mut helm = release.build_chart_command("upgrade");
        helm.args(["--install", "--set=filter.attach=gateway,filter.gateway.name=edge"]);
        run_command(helm.args(["--set", values]));
    };
    apply_values(
        "filter.standby=true,rules.inline=mode: observe,collector.enabled=false,collector.host=absent.audit.svc",
    );
    assert_output(
        &mut build_doctor_command(release),
        &[
            ("error attachment", "standby"),
            ("error rules", "correct rules.inline"),
            ("error collector", "does not exist"),
        ],
    );

    apply_values("registry=europe-docker.pkg.dev/shop/images");
    release.cluster.replace_object(&build_gateway_pod(release, "edge"));
    assert_diagnosis(release, "warning module", "without credentials");
    apply_values("module.imageVolume=true");
    assert_diagnosis(release, "warning module", "mounts no volume");
    release.cluster.replace_object(&build_gateway_pod(release, "edge"));
    assert_output(
        &mut build_doctor_command(release),
        &[("ok attachment", ""), ("ok module", "file://")],
    );
}
