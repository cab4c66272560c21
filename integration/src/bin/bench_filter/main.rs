//! Measures the filter's cost inside Envoy, compared with no filter and the native `mcp` filter.
//!
//! Each Envoy has one worker, and mcp-weir's has a real collector that stores every record.

mod footprint;
mod growth;
mod peers;
mod per_call;
mod workloads;

use std::time::Duration;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Measures the filter inside Envoy.
#[derive(Parser)]
struct Args {
    /// Only rows whose names contain one of these: a row of the first table, or `latency`,
    /// `peers`, `growth`, `idle`, `module` or `cli`.
    rows: Vec<String>,
    /// How long each measurement lasts.
    #[arg(long, default_value_t = 0.7)]
    seconds: f64,
    /// The number of interleaved rounds; the median is reported.
    #[arg(long, default_value_t = 3)]
    rounds: usize,
}

impl Args {
    fn is_selected(&self, name: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|part| name.contains(part))
    }

    fn get_duration(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse();
    // Each idle stream needs two file descriptors, in this process and in Envoy.
    let file_limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: file_limit.maximum, ..file_limit })?;

    let mut gateways = per_call::GatewayPool::default();
    let rows: Vec<_> = workloads::build_workloads()?
        .into_iter()
        .filter(|row| args.is_selected(&row.name))
        .collect();
    if !rows.is_empty() {
        gateways.print_cpu(&args, &rows)?;
    }
    if args.is_selected("latency") {
        gateways.print_latency(&args)?;
    }
    if args.is_selected("peers") {
        peers::print_peers(&mut gateways, &args)?;
    }
    drop(gateways);
    let footprints: [(_, fn(&Args) -> _); _] = [
        ("growth", growth::print_growth),
        ("idle", footprint::print_idle_streams),
        ("module", footprint::print_module),
        ("cli", footprint::print_cli_starts),
    ];
    footprints
        .iter()
        .filter(|(name, _)| args.is_selected(name))
        .try_for_each(|(_, print)| print(&args))
}

fn compute_quantile(times: &mut [Duration], fraction: f64) -> Duration {
    times.sort();
    times[((times.len() - 1) as f64 * fraction).round() as usize]
}

fn to_microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
