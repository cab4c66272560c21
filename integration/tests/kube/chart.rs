//! Validates the rendered manifests against an API server with strict field validation.

use std::fs;

use serde_json::{Value, json};
use weir_engine::config::from_yaml;
use weir_integration::{get_repository_root, pki::Authority};

use crate::{
    SPECIAL_CHARACTER_RULES,
    collector::create_keys,
    pod::Pod,
    release::{ENVOY_GATEWAY, ISTIO, OLDER_ISTIO, Platform, Release},
    run_command, try_command,
};

const GATEWAY_VALUES: &str = "filter.attach=gateway,filter.gateway.name=edge,filter.port=443";
const WAYPOINT_VALUES: &str =
    "filter.attach=waypoint,filter.gateway.name=point,filter.services={a,b},filter.selector.app=a";
const PINNED_VALUES: &str = "pullSecret=registry,filter.server=tickets,filter.workload=shop/tickets,\
    module.sha256=aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

fn apply_chart(name: &str, platform: Platform, values: &[&str]) -> Option<Release> {
    let release = Release::prepare(&format!("chart-{name}"), platform)?;
    let manifests =
        run_command(release.build_chart_command("template").args(["--set", &values.join(",")]));
    release.cluster.apply(&manifests).unwrap_or_else(|error| panic!("{name}: {error}"));
    Some(release)
}

fn build_gateway_refs(name: &str) -> Value {
    json!([{ "group": "gateway.networking.k8s.io", "kind": "Gateway", "name": name }])
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn istio_attaches_to_the_mcp_port_and_reaches_the_collector() {
    let on_port = |mode, port| json!([{ "mode": mode, "ports": [{ "number": port }] }]);
    let service = |name| json!({ "group": "", "kind": "Service", "name": name });
    let labels = |labels| json!({ "matchLabels": labels });
    let variants = [
        ("sidecar", "", labels(json!({ "mcp-weir/filter": "mcp-weir" })), on_port("SERVER", 8080)),
        ("gateway", GATEWAY_VALUES, build_gateway_refs("edge"), on_port("CLIENT", 443)),
        (
            "ingress",
            "filter.attach=gateway,filter.selector.istio=ingress",
            labels(json!({ "istio": "ingress" })),
            on_port("CLIENT", 8080),
        ),
        ("waypoint", WAYPOINT_VALUES, json!([service("a"), service("b")]), Value::Null),
    ];
    for platform in [ISTIO, OLDER_ISTIO] {
        for (name, values, target, ports) in &variants {
            let Some(release) = apply_chart(name, platform, &[PINNED_VALUES, values]) else {
                return;
            };
            let spec = &release.get_plugin()["spec"];
            assert_eq!(spec.get("selector").or(spec.get("targetRefs")), Some(target), "{name}");
            assert_eq!((&spec["match"], &spec["phase"]), (ports, &json!("STATS")), "{name}");

            let module = release.get_module();
            let host = format!("mcp-weir-collector.{}.svc.cluster.local", release.namespace);
            let collector = &module["pluginConfig"]["collector"];
            assert_eq!(module["failStrategy"], "FAIL_RELOAD");
            assert_eq!(collector["cluster"], format!("outbound|7410||{host}"));
            let annotations =
                &release.get_resource("envoyfilter/mcp-weir")["metadata"]["annotations"];
            assert_eq!(annotations["envoyfilter.istio.io/referenced-services"], host);
        }
    }
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn gateway_resources_use_the_gateway_namespace() {
    let Some(infra) = Release::prepare("infra", ISTIO) else { return };
    let namespace_value = format!("filter.gateway.namespace={}", infra.namespace);
    let get_gateway_spec = |kind: &str, release: &Release| {
        infra.get_resource(&format!("{kind}/mcp-weir-{}", release.namespace))["spec"].take()
    };

    let waypoint = apply_chart(
        "far",
        ISTIO,
        &[
            WAYPOINT_VALUES,
            &namespace_value,
            "filter.http2WindowMiB=0,filter.istioVersion=1.30.3-distroless",
        ],
    )
    .unwrap();
    let spec = get_gateway_spec("envoyfilter", &waypoint);
    assert_eq!(spec["targetRefs"], build_gateway_refs("point"));
    let manager = &spec["configPatches"][0]["patch"]["value"]["typed_config"];
    assert!(manager["drain_timeout"] == "0.5s" && manager["http2_protocol_options"].is_null());

    let policy = waypoint.get_resource("authorizationpolicy/mcp-weir");
    let accounts = &policy["spec"]["rules"][0]["from"][0]["source"]["notServiceAccounts"];
    assert_eq!(*accounts, json!([format!("{}/point", infra.namespace)]));

    let edge = apply_chart("far", ENVOY_GATEWAY, &[PINNED_VALUES, &namespace_value]).unwrap();
    assert_eq!(edge.get_module()["failOpen"], false);
    let cluster =
        &get_gateway_spec("envoypatchpolicy", &edge)["jsonPatches"][0]["operation"]["value"];
    assert_eq!(cluster["name"], edge.get_settings()["collector"]["cluster"]);
    let window =
        &get_gateway_spec("clienttrafficpolicy", &edge)["http2"]["initialStreamWindowSize"];
    assert_eq!(*window, (33 << 20).to_string());
    let policy = edge.get_resource("networkpolicy/mcp-weir-collector");
    let senders = policy["spec"]["ingress"][0]["from"].to_string();
    assert!(senders.contains("envoy-gateway-system"), "{senders}");
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn renders_each_collector_variant() {
    let count =
        |release: &Release, kind| release.get_resource(kind)["items"].as_array().unwrap().len();
    let scheduling_values = "collector.nodeSelector.disk=ssd,collector.podAnnotations.team=audit,\
        collector.tolerations[0].operator=Exists,collector.extraEnv[0].name=A,collector.retain=90d,\
        collector.extraVolumes[0].name=x,collector.extraVolumes[0].configMap.name=x,\
        collector.extraVolumeMounts[0].name=x,collector.extraVolumeMounts[0].mountPath=/x,\
        collector.networkPolicy.senders[0].podSelector.matchLabels.a=b,\
        collector.sinks[0].name=siem,collector.sinks[0].type=otlp,collector.sinkSecret=tokens,\
        collector.sqlite.storageClass=fast,podSecurityContext.runAsUser=null";
    let Some(standalone) = apply_chart("alone", ISTIO, &["filter.attach=none", scheduling_values])
    else {
        return;
    };
    assert_eq!([count(&standalone, "deployments"), count(&standalone, "pvc")], [1, 1]);
    assert_eq!([count(&standalone, ISTIO.kind), count(&standalone, "configmaps")], [0, 1]);
    let sinks = standalone.get_resource("configmap/mcp-weir-sinks")["data"]["sinks.yaml"].take();
    let sinks: Value = from_yaml(sinks.as_str().unwrap()).unwrap();
    assert_eq!(sinks, json!({ "version": 1, "sinks": [{ "name": "siem", "type": "otlp" }] }));

    let ca = Authority::generate().to_pem();
    let replicas = apply_chart(
        "postgres",
        ISTIO,
        &[
            "collector.postgres.secret=database,collector.dashboard.accessSecret=access",
            &format!("collector.postgres.ca={ca}"),
        ],
    )
    .unwrap();
    create_keys(&replicas);
    run_command(replicas.build_kubectl_command().args([
        "create",
        "secret",
        "generic",
        "database",
        "--from-literal=url=postgres://",
    ]));
    let command = Pod::from_deployment(&replicas, "mcp-weir-collector").build_exec_command();
    let (_, ca_path) = command.get_envs().find(|(name, _)| *name == "PGSSLROOTCERT").unwrap();
    assert_eq!(fs::read_to_string(ca_path.unwrap()).unwrap(), ca);
    assert_eq!(replicas.get_resource("deployment/mcp-weir-collector")["spec"]["replicas"], 2);
    assert_eq!(
        replicas.get_resource("service/mcp-weir-collector")["spec"]["ports"][1]["port"],
        7412
    );
    assert_eq!([count(&replicas, "pvc"), count(&replicas, "pdb")], [0, 1]);

    let values = [
        "collector.enabled=false,collector.host=audit.example.com,filter.jwtProvider=sso",
        "module.url=https://modules.example.com/mcp-weir.wasm,filter.gateway.listener=https",
    ];
    let remote = apply_chart("remote", ENVOY_GATEWAY, &values).unwrap();
    assert_eq!(remote.get_settings()["collector"]["authority"], "audit.example.com");
    assert_eq!(count(&remote, "services"), 0);
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn inline_rules_are_preserved_without_a_controller() {
    for platform in [ISTIO, OLDER_ISTIO, ENVOY_GATEWAY] {
        let Some(release) = Release::prepare("inline", platform) else { return };
        let rules = format!(
            "rules.inline={}",
            release.write_file("rules.yaml", SPECIAL_CHARACTER_RULES).display()
        );
        let manifests =
            run_command(release.build_chart_command("template").args(["--set-file", &rules]));
        release.cluster.apply(&manifests).unwrap();
        assert_eq!(release.get_settings()["rules"], SPECIAL_CHARACTER_RULES);
        assert!(!manifests.contains("mcp-weir-sync") && !manifests.contains("mcp-weir-rules"));
    }
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn rejects_values_that_filter_no_traffic() {
    let Some(release) = Release::prepare("refused", ISTIO) else { return };
    let remote_waypoint = format!("{WAYPOINT_VALUES},filter.gateway.namespace=other");
    let long_host = format!("collector.enabled=false,collector.host={}", "a".repeat(120));
    for (values, expected_message) in [
        ("filter.prot=3000", "prot"),
        ("filter.attach=ambient", "attach"),
        ("filter.port=0", "port"),
        ("filter.attach=gateway", "filter.gateway.name or filter.selector"),
        ("filter.attach=waypoint,filter.gateway.name=point", "filter.services"),
        ("filter.attach=envoyGateway,filter.routes={a}", "filter.gateway.name"),
        ("filter.routes={a}", "filter.attach=envoyGateway"),
        (&format!("{GATEWAY_VALUES},filter.gateway.namespace=other"), "its own namespace"),
        ("rules.configMap=other/rules", "configMap"),
        ("collector.enabled=false", "collector.host"),
        ("collector.tls.secret=tls", "mesh"),
        ("filter.attach=waypoint,filter.gateway.name=point,filter.services={a}", "filter.selector"),
        (&remote_waypoint, "before Istio 1.30.3"),
        (&format!("{remote_waypoint},filter.istioVersion=1.30.2"), "before Istio 1.30.3"),
        ("filter.istioVersion=1.29.9", "WasmPlugin"),
        ("filter.istioVersion=1.27.0,filter.istioKind=WasmPlugin", "1.28"),
        ("module.imageVolume=true,module.url=oci://example.com/filter", "module.url"),
        ("collector.postgres.secret=database,collector.postgres.ca=ca.pem", "CERTIFICATE"),
        (&long_host, "125 bytes"),
    ] {
        let error =
            try_command(release.build_chart_command("template").args(["--set", values]), b"");
        assert!(
            error.as_ref().is_err_and(|text| text.contains(expected_message)),
            "{values}: {error:?}"
        );
    }
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn chart_passes_lint_and_matches_the_crate_version() {
    let Some(release) = Release::prepare("lint", ISTIO) else { return };
    let chart = get_repository_root().join("envoy/chart");
    run_command(release.build_helm_command().args(["lint", "--strict"]).arg(&chart));
    let chart_metadata =
        run_command(release.build_helm_command().args(["show", "chart"]).arg(&chart));
    for field in ["version", "appVersion"] {
        let line = format!("{field}: {}", env!("CARGO_PKG_VERSION"));
        assert!(chart_metadata.lines().any(|actual| actual == line), "{chart_metadata}");
    }
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn meshes_get_the_overload_settings_of_the_standalone_envoy() {
    let standalone = fs::read_to_string(get_repository_root().join("envoy/envoy.yaml")).unwrap();
    let mut standalone: Value = from_yaml(&standalone).unwrap();
    let mut expected = standalone["overload_manager"].take();
    let allocator = &standalone["memory_allocator_manager"];
    let Some(edge) = apply_chart("overload", ENVOY_GATEWAY, &["filter.maxStreams=9000"]) else {
        return;
    };
    let proxy = edge.get_resource("envoyproxy/mcp-weir");
    assert_eq!(proxy["spec"]["bootstrap"]["jsonPatches"][0]["value"], expected);
    assert_eq!(&proxy["spec"]["bootstrap"]["jsonPatches"][1]["value"], allocator);
    let backend = edge.get_resource("backendtrafficpolicy/mcp-weir");
    assert_eq!(backend["spec"]["circuitBreaker"]["maxParallelRequests"], 9000);
    for resource in [proxy, backend, edge.get_plugin()] {
        assert_eq!(resource["spec"]["mergeType"], "StrategicMerge", "{}", resource["kind"]);
    }

    // Istio's own bootstrap has the connection limit.
    let monitors = expected["resource_monitors"].as_array_mut().unwrap();
    monitors.retain(|monitor| !monitor["name"].to_string().contains("max_connections"));
    let sidecar = apply_chart("overload", ISTIO, &["module.imageVolume=true"]).unwrap();
    let config_map = sidecar.get_resource("cm/mcp-weir-bootstrap");
    let bootstrap: Value =
        from_yaml(config_map["data"]["overload.json"].as_str().unwrap()).unwrap();
    assert_eq!(
        bootstrap,
        json!({ "overload_manager": expected, "memory_allocator_manager": allocator })
    );
}
