//! Compares the filter with other projects' trimming and scanning tools on the same result.

use std::{collections::BTreeMap, fs, process::Command};

use anyhow::ensure;
use weir_integration::{find_shared_data, get_repository_root};

use crate::{
    Args,
    per_call::{Column, GatewayPool},
    workloads::{GITHUB_SEARCH, Workload, read_minified},
};

pub fn print_peers(gateways: &mut GatewayPool, args: &Args) -> anyhow::Result<()> {
    let python = get_repository_root().join(".tools/peers/bin/python");
    if !python.exists() {
        println!("\nSKIPPED: the peers; `scripts/tools.sh peers` installs them");
        return Ok(());
    }
    let (Some(row), Some(body)) = (Workload::load_github()?, find_shared_data(GITHUB_SEARCH))
    else {
        return Ok(());
    };
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("result"), read_minified(&body)?)?;
    let output = Command::new(python)
        .arg(get_repository_root().join("integration/peers/measure.py"))
        .arg(directory.path().join("result"))
        .env_clear()
        .envs(["HOME", "TMPDIR"].map(|variable| (variable, directory.path())))
        .current_dir(directory.path())
        .output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let peers: BTreeMap<String, f64> = serde_json::from_slice(&output.stdout)?;

    let times = gateways.measure_cpu(args, &row, &[Column::NoFilter, Column::Confirmed])?;
    let added = times[1] - times[0];
    println!(
        "\n{:<46}{:>8}{:>22}",
        format!("CPU per call on {}", row.name),
        "µs",
        "mcp-weir's share"
    );
    println!("{:<46}{added:>8.0}", "mcp-weir, added to Envoy: trim, scan, record");
    for (name, time) in peers {
        println!("{name:<46}{time:>8.0}{:>22.3}", added / time);
    }
    Ok(())
}
