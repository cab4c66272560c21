//! Tests `weir sync` for a standalone Envoy, with a ConfigMap volume updated as the kubelet does.

use std::{fs, os::unix::fs::symlink, path::Path, process::Command};

use rustix::process::Signal;
use serde_json::{Map, Value, json};
use weir::envoy::FilterResource;
use weir_integration::{
    Gateway, create_weir_command, get_repository_root, mcp, process::Daemon, wait_until,
};

use crate::{
    INVALID_RULES, SPECIAL_CHARACTER_RULES, build_deny_rules, hash_rules, run_command, try_command,
};

/// Writes `rules` to a new directory and atomically replaces the `..data` symbolic link.
fn mount_rules(volume: &Path, rules: &str) {
    let version = format!("..{:x}", fastrand::u64(..));
    fs::create_dir_all(volume.join(&version)).unwrap();
    fs::write(volume.join(&version).join("rules.yaml"), rules).unwrap();
    symlink(&version, volume.join("..data_tmp")).unwrap();
    fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
    if !volume.join("rules.yaml").exists() {
        symlink("..data/rules.yaml", volume.join("rules.yaml")).unwrap();
    }
}

fn build_sync_command(volume: &Path, filter: &Path) -> Command {
    let mut command = create_weir_command();
    command.args(["sync", "--rules"]).arg(volume.join("rules.yaml")).arg("--filter").arg(filter);
    command
}

fn read_settings(filter: &Path) -> Map<String, Value> {
    FilterResource::parse(&fs::read_to_string(filter).unwrap()).unwrap().settings
}

#[test]
fn applies_a_mounted_config_map_and_ignores_an_invalid_one() {
    let gateway = Gateway::start("version: 1\n");
    let (volume, filter) = (gateway.get_temp_directory().join("mount"), gateway.get_filter_path());
    let is_refused = || gateway.create_client().call("wipe", json!({})).is_tool_error();
    gateway.server.set_result(mcp::build_text_result("wiped"));
    assert!(!is_refused());

    mount_rules(&volume, &build_deny_rules("wipe"));
    let mut running = Daemon::start(&mut build_sync_command(&volume, &filter));
    wait_until("the new rule to apply", is_refused);
    let rules_hash = hash_rules(&build_deny_rules("wipe"));
    wait_until("a record with the new hash", || {
        gateway.list_events().iter().any(|event| event.to_string().contains(&rules_hash))
    });

    let written = fs::read(&filter).unwrap();
    mount_rules(&volume, INVALID_RULES);
    wait_until("the error log line", || running.read_log().contains("rules.yaml: line 3"));
    running.send_signal(Signal::TERM);
    assert!(running.wait().success());
    let restarted = Daemon::start(&mut build_sync_command(&volume, &filter));
    wait_until("the error log line", || restarted.read_log().contains("rules.yaml: line 3"));
    assert_eq!(fs::read(&filter).unwrap(), written);
    assert!(is_refused());

    mount_rules(&volume, "version: 1\n");
    wait_until("the rule to be removed", || !is_refused());
}

#[test]
fn redeployed_resource_receives_the_current_rules() {
    let directory = tempfile::tempdir().unwrap();
    let filter = directory.path().join("filter.yaml");
    mount_rules(directory.path(), SPECIAL_CHARACTER_RULES);
    run_command(build_sync_command(directory.path(), &filter).arg("--once"));
    assert_eq!(read_settings(&filter)["rules"], SPECIAL_CHARACTER_RULES);

    let _running = Daemon::start(&mut build_sync_command(directory.path(), &filter));
    for server in ["first", "second"] {
        let mut deployed = FilterResource::load_default();
        deployed.settings.insert("server".into(), server.into());
        deployed.write(&filter).unwrap();
        wait_until("the rules", || read_settings(&filter)["rules"] == SPECIAL_CHARACTER_RULES);
        assert_eq!(read_settings(&filter)["server"], server);
    }
}

#[test]
fn once_writes_only_valid_rules() {
    let directory = tempfile::tempdir().unwrap();
    let (filter, template) =
        (directory.path().join("filter.yaml"), directory.path().join("template"));
    let default_resource =
        fs::read_to_string(get_repository_root().join("envoy/filter.yaml")).unwrap();
    fs::write(&template, default_resource.replace("weir-collector", "audit")).unwrap();
    let once = || {
        try_command(
            build_sync_command(directory.path(), &filter)
                .arg("--once")
                .arg("--template")
                .arg(&template),
            b"",
        )
    };

    assert!(once().unwrap_err().contains("rules.yaml"));
    mount_rules(directory.path(), INVALID_RULES);
    assert!(once().unwrap_err().contains("line 3"));
    assert!(!filter.exists());
    mount_rules(directory.path(), SPECIAL_CHARACTER_RULES);
    once().unwrap();
    assert_eq!(read_settings(&filter)["collector"]["cluster"], "audit");
}
