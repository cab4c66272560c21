//! Tests the controller with only the RBAC permissions that the chart grants.

use rustix::process::Signal;
use serde_json::json;
use weir_integration::{create_weir_command, process::Daemon, wait_until};

use crate::{
    INVALID_RULES, SPECIAL_CHARACTER_RULES, build_deny_rules, hash_rules,
    pod::iterate_array,
    release::{ENVOY_GATEWAY, ISTIO, OLDER_ISTIO, Platform, Release},
    run_command, try_command,
};

fn install_with_controller(purpose: &str, platform: Platform) -> Option<(Release, Daemon)> {
    let release = Release::prepare(purpose, platform)?;
    run_command(&mut release.build_chart_command("install"));
    let sync = release.start_sync();
    release.wait_for_rules("version: 1\n");
    Some((release, sync))
}

/// Asserts that the status and an Event contain `reason` and the hash of `active_rules`.
#[track_caller]
fn assert_rejected(release: &Release, reason: &str, active_rules: &str) {
    let status = release.wait_for_status(reason);
    assert!(
        status.starts_with("rejected: ") && status.contains(&hash_rules(active_rules)),
        "{status}"
    );
    assert_eq!(release.get_settings()["rules"], active_rules);
    wait_until("a warning Event", || {
        iterate_array(&release.get_resource("events")["items"]).any(|event| {
            event["message"] == status
                && event["type"] == "Warning"
                && event["involvedObject"]["name"] == "mcp-weir"
        })
    });
}

fn set_rules_source(release: &Release, name: &str) {
    let annotation = format!("mcp-weir/rules-from={name}");
    let plugin = [release.platform.kind, "mcp-weir"];
    run_command(
        release
            .build_kubectl_command()
            .args(["annotate", "--overwrite"])
            .args(plugin)
            .arg(annotation),
    );
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn updates_only_the_rules_of_each_plugin_kind() {
    for platform in [ISTIO, OLDER_ISTIO, ENVOY_GATEWAY] {
        let Some((release, mut sync)) = install_with_controller("push", platform) else { return };
        let mut before = release.get_settings();
        release.push_rules(SPECIAL_CHARACTER_RULES);
        release.push_rules("version: 1\n");
        let mut after = release.get_settings();
        assert_ne!(before["revision"].take(), after["revision"].take());
        assert_eq!(before, after);

        sync.send_signal(Signal::TERM);
        assert!(sync.wait().success());
        assert!(!sync.read_log().contains("WARN"), "{}", sync.read_log());
    }
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn invalid_or_deleted_config_map_keeps_the_last_valid_rules() {
    let Some((release, _sync)) = install_with_controller("faults", ISTIO) else { return };
    let valid_rules = build_deny_rules("wipe");
    release.push_rules(&valid_rules);
    let generation = release.get_plugin()["metadata"]["generation"].take();

    let long_key = format!("version: 1\n{}: 1\n", "é".repeat(400));
    // Within a ConfigMap's limit, but too large for a plugin once JSON has escaped it.
    let too_large = format!("version: 1\n#{}\n", "\"".repeat(1_000_000));
    for (content, reason) in [
        (json!({ "data": { "rules.yaml": INVALID_RULES } }), "rules.yaml, line 3"),
        (json!({ "data": { "rules.yaml": "" } }), "rules.yaml, line 1"),
        (json!({ "data": { "rules.yaml": long_key } }), "rules.yaml, line 2"),
        (json!({}), "it is empty"),
        (json!({ "data": { "a": valid_rules, "b": valid_rules } }), "none is rules.yaml"),
        (json!({ "binaryData": { "rules.yaml": "//52AA==" } }), "UTF-8"),
        (json!({ "data": { "rules.yaml": too_large } }), "the API server refused"),
    ] {
        release.set_config_map(content);
        assert_rejected(&release, reason, &valid_rules);
    }
    release.delete_rules();
    assert_rejected(&release, "does not exist", &valid_rules);
    assert_eq!(release.get_plugin()["metadata"]["generation"], generation);

    release.set_config_map(json!({ "data": { "strict.yaml": build_deny_rules("drop") } }));
    release.wait_for_rules(&build_deny_rules("drop"));
    release.set_config_map(json!({ "data": { "README": "", "rules.yaml": valid_rules } }));
    release.wait_for_rules(&valid_rules);
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn rule_that_cannot_act_is_applied_with_a_warning() {
    let Some((release, _sync)) = install_with_controller("warning", ISTIO) else { return };
    let rules = build_deny_rules("^wipe$");
    release.set_config_map(json!({ "data": { "rules.yaml": rules } }));
    let status = release.wait_for_status("cannot act");
    assert!(
        status.starts_with(&format!("applied {} with warnings: ", hash_rules(&rules))),
        "{status}"
    );
    assert_eq!(release.get_settings()["rules"], rules);
    wait_until("a warning Event", || {
        iterate_array(&release.get_resource("events")["items"])
            .any(|event| event["message"] == status && event["type"] == "Warning")
    });
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn invalid_initial_rules_are_not_applied() {
    let Some(release) = Release::prepare("first", ISTIO) else { return };
    run_command(
        release.build_chart_command("install").args(["--set", "rules.initial=mode: observe"]),
    );
    let _sync = release.start_sync();
    release.wait_for_status("no rules yet");
    assert_eq!(release.get_settings().get("rules"), None);
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn role_grants_one_plugin_and_one_config_map() {
    let Some((release, _sync)) = install_with_controller("role", ISTIO) else { return };
    let account = format!("--as=system:serviceaccount:{}:mcp-weir-sync", release.namespace);
    let is_permitted = |action: &str| {
        let mut kubectl = release.build_kubectl_command();
        try_command(kubectl.args(["auth", "can-i", &account]).args(action.split(' ')), b"").is_ok()
    };
    assert!(is_permitted("patch trafficextensions/mcp-weir"));
    for action in [
        "patch trafficextensions/another",
        "create trafficextensions",
        "patch configmaps/mcp-weir-rules",
        "list configmaps",
        "get secrets/mcp-weir-filter-keys",
        "get configmaps/mcp-weir-rules --namespace=default",
    ] {
        assert!(!is_permitted(action), "{action}");
    }
    set_rules_source(&release, "another");
    assert_rejected(&release, "forbidden", "version: 1\n");
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn rejects_a_config_map_in_another_namespace() {
    let Some(other) = Release::prepare("neighbour", ISTIO) else { return };
    other.edit_rules(&build_deny_rules("theirs"));
    let release = Release::prepare("own", ISTIO).unwrap();
    let mut sync = create_weir_command();
    sync.args(["sync", "--namespace", &release.namespace, "--kubeconfig"]);
    let _sync = Daemon::start(sync.arg(release.cluster.get_directory().join("admin.kubeconfig")));
    run_command(&mut release.build_chart_command("install"));
    release.wait_for_rules("version: 1\n");

    let name = format!("{}/mcp-weir-rules", other.namespace);
    set_rules_source(&release, &name);
    assert_rejected(&release, &format!("{name:?} is not the name"), "version: 1\n");

    set_rules_source(&release, "second");
    assert_rejected(&release, "second: it does not exist", "version: 1\n");
    let rules = format!("--from-literal=rules.yaml={}", build_deny_rules("ours"));
    run_command(release.build_kubectl_command().args(["create", "configmap", "second", &rules]));
    release.wait_for_rules(&build_deny_rules("ours"));
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn concurrent_controllers_never_restore_older_rules() {
    let Some((release, _first)) = install_with_controller("twice", ENVOY_GATEWAY) else { return };
    let _second = release.start_sync();
    let rules = |edit: usize| format!("version: 1\n# edit {edit:02}\n");
    release.push_rules(&rules(0));
    let mut kubectl = release.build_kubectl_command();
    let each_version = r#"-o=jsonpath={.spec.wasm[0].config.rules}"#;
    let watch = Daemon::start(kubectl.args(["get", "--watch", ENVOY_GATEWAY.kind, each_version]));
    wait_until("the watch to start", || watch.read_log().contains(&rules(0)));

    (1..=20).for_each(|edit| release.edit_rules(&rules(edit)));
    wait_until("the last edit", || watch.read_log().contains(&rules(20)));
    let history = watch.read_log();
    assert!(history.lines().filter(|line| line.starts_with('#')).is_sorted(), "{history}");
}
