//! Tests the Helm chart, `weir sync` and `weir doctor` against a real API server, Helm and Envoy.
//! The tests simulate the kubelet and the mesh control plane.

mod chart;
mod cluster;
mod collector;
mod doctor;
mod envoy;
mod file_sync;
mod kubelet;
mod mesh;
mod pod;
mod release;
mod sync;
mod upgrade;

use std::{
    io::Write,
    process::{Command, Stdio},
};

use weir_audit::Digest;

/// Runs `command` with `input`, and returns its standard output, or its standard error on failure.
fn try_command(command: &mut Command, input: &[u8]) -> Result<String, String> {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().expect("it is on the PATH; see `scripts/tools.sh kube`");
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

#[track_caller]
fn run_command(command: &mut Command) -> String {
    match try_command(command, b"") {
        Ok(output) => output,
        Err(stderr) => panic!("{command:?}: {stderr}"),
    }
}

fn build_deny_rules(tool: &str) -> String {
    format!("version: 1\npolicy:\n  rules:\n    - {{ id: no, action: deny, tools: [{tool}] }}\n")
}

fn hash_rules(rules: &str) -> String {
    Digest::from_rule_file(rules).to_string()
}

/// A rule file with an unknown key on line 3.
const INVALID_RULES: &str = "version: 1\n\nmodee: observe\n";

/// A rule file with a byte order mark, CRLF line endings, and YAML and Helm metacharacters.
const SPECIAL_CHARACTER_RULES: &str =
    "\u{feff}# \"é\" 🙂 {{ .Values }} \\n <no> 1.10 \r\n---\r\nversion: 1\r\n\r\n";
