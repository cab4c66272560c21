//! Tests each diagnosis of `weir doctor`: a test builds a healthy release, and then injects one
//! fault at a time.

mod envoy_gateway;
mod sidecar;
mod waypoint;

use std::process::Command;

use serde_json::Value;
use weir_integration::create_weir_command;

use crate::release::Release;

fn build_doctor_command(release: &Release) -> Command {
    let mut command = create_weir_command();
    command.args(["doctor", "--namespace", &release.namespace, "--kubeconfig"]);
    command.arg(release.cluster.get_directory().join("admin.kubeconfig"));
    command
}

/// Asserts that for each `(prefix, text)`, a diagnosis starts with `prefix` and contains `text` in its
/// message or its fix. Returns the exit code.
#[track_caller]
fn assert_output(command: &mut Command, expected: &[(&str, &str)]) -> i32 {
    let output = command.output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    let joined = stdout.replace("\n         fix:", " fix:");
    let diagnoses: Vec<_> =
        joined.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect();
    for (prefix, text) in expected {
        assert!(
            diagnoses.iter().any(|line| line.starts_with(prefix) && line.contains(text)),
            "expected {prefix:?} with {text:?} in:\n{stdout}{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    output.status.code().unwrap()
}

#[track_caller]
fn assert_diagnosis(release: &Release, prefix: &str, text: &str) {
    let exit_code = assert_output(&mut build_doctor_command(release), &[(prefix, text)]);
    assert!(!prefix.starts_with("error") || exit_code == 1, "exit code {exit_code}");
}

/// Asserts a diagnosis while `object` is modified by `edit`, and then restores the object.
#[track_caller]
fn assert_edit(
    release: &Release,
    object: &Value,
    edit: impl FnOnce(&mut Value),
    prefix: &str,
    text: &str,
) {
    let mut original = object.clone();
    original["metadata"]
        .as_object_mut()
        .unwrap()
        .retain(|key, _| ["name", "namespace", "labels", "annotations"].contains(&key.as_str()));
    let mut edited = original.clone();
    edit(&mut edited);
    release.cluster.replace_object(&edited);
    assert_diagnosis(release, prefix, text);
    release.cluster.replace_object(&original);
}

/// Asserts a diagnosis while `object` exists.
#[track_caller]
fn assert_addition(release: &Release, object: &Value, prefix: &str, text: &str) {
    release.cluster.replace_object(object);
    assert_diagnosis(release, prefix, text);
    release.cluster.delete_object(object);
}
