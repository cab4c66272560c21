//! Tests that upgrades never restore old rules, with Helm 3 patches and Helm 4 server-side apply.

use serde_json::Value;
use weir_integration::wait_until;

use crate::{
    INVALID_RULES, SPECIAL_CHARACTER_RULES, build_deny_rules, hash_rules,
    pod::iterate_array,
    release::{ENVOY_GATEWAY, ISTIO, Platform, Release},
    run_command,
};

fn run_with_each_helm(purpose: &str, platform: Platform, test: impl Fn(&Release)) {
    for helm in ["helm", "helm3"] {
        let Some(release) = Release::prepare(&format!("{purpose}-{helm}"), platform) else {
            return;
        };
        let release = Release { helm, ..release };
        run_command(&mut release.build_chart_command("install"));
        test(&release);
    }
}

fn get_config_map_rules(release: &Release) -> Value {
    release.get_resource("configmap/mcp-weir-rules")["data"]["rules.yaml"].take()
}

/// Runs the controller until it has set `status` and released its ownership of the plugin's `spec`.
fn run_sync_until(release: &Release, status: &str) {
    let _sync = release.start_sync();
    release.wait_for_status(status);
    wait_until("the controller to release the spec", || {
        !iterate_array(&release.get_plugin()["metadata"]["managedFields"])
            .any(|owner| owner["manager"] == "weir-sync" && owner["fieldsV1"]["f:spec"].is_object())
    });
}

/// The controller is stopped during each Helm command, so it cannot mask a change by Helm. Returns
/// the rules that were active before the final rollback.
fn upgrade_restart_and_roll_back(release: &Release) -> String {
    let upgrade = |tag: &str| {
        run_command(release.build_chart_command("upgrade").arg(format!("--set=module.tag={tag}")));
        let module = release.get_module().to_string();
        assert!(module.contains(&format!("filter:{tag}")), "{module}");
        assert_eq!(
            release.get_settings()["rules"],
            SPECIAL_CHARACTER_RULES,
            "{}",
            release.namespace
        );
    };
    release.edit_rules(SPECIAL_CHARACTER_RULES);
    run_sync_until(release, "applied");
    release.edit_rules(INVALID_RULES);
    run_sync_until(release, "line 3");
    upgrade("second");
    assert_eq!(get_config_map_rules(release), INVALID_RULES);

    release.delete_rules();
    upgrade("third");
    assert_eq!(get_config_map_rules(release), SPECIAL_CHARACTER_RULES);
    let generation = release.get_plugin()["metadata"]["generation"].take();
    run_sync_until(release, "applied");
    assert_eq!(release.get_plugin()["metadata"]["generation"], generation);

    let newest = build_deny_rules("wipe");
    release.edit_rules(&newest);
    run_sync_until(release, &hash_rules(&newest));
    run_command(release.build_helm_command().args(["rollback", "mcp-weir", "2"]));
    assert_eq!(get_config_map_rules(release), newest);
    newest
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn istio_keeps_its_rules() {
    run_with_each_helm("upgrade", ISTIO, |release| {
        let newest = upgrade_restart_and_roll_back(release);
        assert_eq!(release.get_settings()["rules"], newest);
    });
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn envoy_gateway_keeps_its_rules() {
    run_with_each_helm("upgrade", ENVOY_GATEWAY, |release| {
        let newest = upgrade_restart_and_roll_back(release);
        // A rollback, unlike an upgrade, restores the list of modules as Helm stored it.
        let _sync = release.start_sync();
        wait_until("the newest rules", || release.get_settings()["rules"] == newest);
    });
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn a_release_can_change_between_the_controller_and_inline_rules() {
    let Some(release) = Release::prepare("switch", ISTIO) else { return };
    run_command(&mut release.build_chart_command("install"));
    run_sync_until(&release, "applied");
    let inline = format!(
        "rules.inline={}",
        release.write_file("rules.yaml", SPECIAL_CHARACTER_RULES).display()
    );
    run_command(release.build_chart_command("upgrade").args(["--set-file", &inline]));
    assert_eq!(release.get_settings()["rules"], SPECIAL_CHARACTER_RULES);

    release.delete_rules();
    run_command(release.build_chart_command("upgrade").arg("--reset-values"));
    let _sync = release.start_sync();
    release.wait_for_rules(SPECIAL_CHARACTER_RULES);
}

#[test]
#[ignore = "needs scripts/tools.sh kube"]
fn plugin_keeps_its_rules_when_standby_ends() {
    let waypoint = "filter.attach=waypoint,filter.gateway.name=point,filter.services={tickets},\
        filter.selector.app=tickets";
    for platform in [Platform { values: waypoint, ..ISTIO }, ENVOY_GATEWAY] {
        let Some(release) = Release::prepare("standby", platform) else { return };
        let is_attached = || release.get_plugin()["spec"]["targetRefs"][0]["name"] == "tickets";
        run_command(release.build_chart_command("install").arg("--set=filter.standby=true"));
        run_sync_until(&release, "applied");
        assert!(!is_attached());
        run_command(
            release
                .build_chart_command("upgrade")
                .args(["--reuse-values", "--set=filter.standby=false"]),
        );
        assert!(is_attached());
        assert_eq!(release.get_settings()["rules"], "version: 1\n");
    }
}
