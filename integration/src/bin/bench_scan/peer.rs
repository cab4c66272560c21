//! Runs Kingfisher, the secret scanner that mcp-weir is compared with.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use weir_integration::{get_repository_root, report_skipped};

/// The exit codes for no findings and for unvalidated findings.
const SUCCESS_CODES: [i32; 2] = [0, 200];

/// The location of one of the peer's findings.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct PeerFinding {
    pub path: PathBuf,
    /// The line number, counted from 1.
    pub line: usize,
    pub rule: String,
}

/// Scans `paths` with the default rules. Returns `None` if the peer is not installed.
pub fn scan_with_peer(paths: &[PathBuf]) -> Result<Option<BTreeSet<PeerFinding>>> {
    let program = get_repository_root().join(".tools/kingfisher/bin/kingfisher");
    if !program.exists() {
        report_skipped("Kingfisher is not installed; run `scripts/tools.sh peers`");
        return Ok(None);
    }
    let home = tempfile::tempdir()?;
    // These flags keep it offline: it neither validates a credential nor checks for an update.
    let output = Command::new(program)
        .args(["scan", "--no-validate", "--no-update-check", "--git-history=none"])
        .args([
            "--no-dedup",
            "--no-binary",
            "--no-extract-archives",
            "--jobs=1",
            "--quiet",
            "--format=jsonl",
        ])
        .args(paths)
        .env_clear()
        .env("HOME", home.path())
        .output()?;
    let is_success = output.status.code().is_some_and(|code| SUCCESS_CODES.contains(&code));
    ensure!(is_success, "Kingfisher failed: {}", String::from_utf8_lossy(&output.stderr));
    let mut findings = BTreeSet::new();
    for entry in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>() {
        let entry = entry?;
        let Some(finding) = entry.get("finding") else { continue };
        findings.insert(PeerFinding {
            path: finding["path"].as_str().context("a finding has no `path`")?.into(),
            line: finding["line"].as_u64().context("a finding has no `line`")? as usize,
            rule: entry["rule"]["id"].as_str().unwrap_or_default().to_owned(),
        });
    }
    Ok(Some(findings))
}
