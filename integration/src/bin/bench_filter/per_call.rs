//! Measures Envoy's CPU time per call under load, and the latency of sequential calls.

use std::{
    collections::HashMap,
    env,
    fs::File,
    io::Write,
    time::{Duration, Instant},
};

use serde_json::json;
use weir_integration::{
    Gateway, Options,
    load::{continue_for, run_load},
    process::get_cpu_time,
};

use crate::{Args, compute_quantile, to_microseconds, workloads::Workload};

const CONNECTION_COUNT: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Column {
    NoFilter,
    Native,
    Confirmed,
    Background,
    /// `Confirmed` with the module that `BASELINE_VARIABLE` names.
    Baseline,
}

const BASELINE_VARIABLE: &str = "WEIR_BASELINE_MODULE";

const COLUMNS: [(Column, &str); 4] = [
    (Column::NoFilter, "no filter"),
    (Column::Native, "native mcp"),
    (Column::Confirmed, "confirmed"),
    (Column::Background, "background"),
];

/// One gateway per column, started on first use.
#[derive(Default)]
pub struct GatewayPool(HashMap<Column, Gateway>);

impl GatewayPool {
    fn prepare_gateway(&mut self, column: Column, row: &Workload) -> &Gateway {
        let gateway = self.0.entry(column).or_insert_with(|| start_gateway(column));
        let rules =
            |delivery| format!("version: 1\naudit: {{ delivery: {delivery} }}\n{}", row.rules);
        match column {
            Column::Confirmed | Column::Baseline => gateway.push_rules(&rules("confirmed")),
            Column::Background => gateway.push_rules(&rules("background")),
            Column::NoFilter | Column::Native => {}
        }
        gateway.server.set_reply(row.reply.clone());
        gateway
    }

    /// Returns the median CPU time per call for each of `columns`, in microseconds.
    pub fn measure_cpu(
        &mut self,
        args: &Args,
        row: &Workload,
        columns: &[Column],
    ) -> anyhow::Result<Vec<f64>> {
        for &column in columns {
            measure_cpu_per_call(self.prepare_gateway(column, row), row, args.get_duration() / 3)?;
        }
        let mut times = vec![Vec::new(); columns.len()];
        for _ in 0..args.rounds {
            for (column, times) in columns.iter().zip(&mut times) {
                times.push(measure_cpu_per_call(&self.0[column], row, args.get_duration())?);
            }
        }
        Ok(times.iter_mut().map(|times| to_microseconds(compute_quantile(times, 0.5))).collect())
    }

    pub fn print_cpu(&mut self, args: &Args, rows: &[Workload]) -> anyhow::Result<()> {
        println!("\nEnvoy's CPU per call in µs, at {CONNECTION_COUNT} connections.");
        println!("`added` is confirmed less no filter, and MB/s is the bytes over that.");
        let baseline = env::var_os(BASELINE_VARIABLE).map(|_| (Column::Baseline, "baseline"));
        let (columns, names): (Vec<_>, String) = (COLUMNS.into_iter().chain(baseline))
            .map(|(column, name)| (column, format!("{name:>11}")))
            .unzip();
        println!(
            "{:<22}{:>8}{names}{:>8}{:>7}{:>19}",
            "", "bytes", "added", "MB/s", "× native (c, b)"
        );
        for row in rows {
            let times = self.measure_cpu(args, row, &columns)?;
            let [none, native, confirmed, background] = times[..COLUMNS.len()].try_into()?;
            println!(
                "{:<22}{:>8}{}{:>8.0}{:>7.0}{:>12.2}{:>7.2}",
                row.name,
                row.bytes,
                times.iter().map(|time| format!("{time:>11.1}")).collect::<String>(),
                confirmed - none,
                row.bytes as f64 / (confirmed - none),
                confirmed / native,
                background / native,
            );
        }
        Ok(())
    }

    pub fn print_latency(&mut self, args: &Args) -> anyhow::Result<()> {
        println!("\n{:<34}{:>8}{:>8}", "Latency in µs: 1 KB, 1 connection", "p50", "p99");
        let print = |name: &str, mut times: Vec<Duration>| {
            let [median, tail] =
                [0.5, 0.99].map(|share| to_microseconds(compute_quantile(&mut times, share)));
            println!("{name:<34}{median:>8.0}{tail:>8.0}");
        };
        let (row, time) = (Workload::build_small(), args.get_duration() * args.rounds as u32);
        for (column, name) in COLUMNS {
            let address = self.prepare_gateway(column, &row).get_envoy().address;
            run_load(address, 1, &row.request, continue_for(args.get_duration() / 3))?;
            print(name, run_load(address, 1, &row.request, continue_for(time))?);
        }
        print(
            "a synced write beside the store",
            measure_fsync_latency(&self.0[&Column::Confirmed])?,
        );
        Ok(())
    }
}

pub fn start_gateway(column: Column) -> Gateway {
    let options = Options::new("version: 1\n").bypass_tap();
    let mut gateway = Gateway::start_with(match column {
        Column::NoFilter => options.without_filter(),
        Column::Native => options.without_filter().filter_before(json!({
            "name": "envoy.filters.http.mcp",
            "typed_config": {
                "@type": "type.googleapis.com/envoy.extensions.filters.http.mcp.v3.Mcp",
                "max_request_body_size": 1 << 20,
            },
        })),
        Column::Confirmed | Column::Background | Column::Baseline => options,
    });
    if let Some(path) = env::var_os(BASELINE_VARIABLE).filter(|_| column == Column::Baseline) {
        gateway.push_module(path.as_ref());
    }
    gateway.server.disable_recording();
    gateway
}

pub fn measure_cpu_per_call(
    gateway: &Gateway,
    row: &Workload,
    time: Duration,
) -> anyhow::Result<Duration> {
    let envoy = gateway.get_envoy();
    let before = get_cpu_time(envoy.get_process_id());
    let calls = run_load(envoy.address, CONNECTION_COUNT, &row.request, continue_for(time))?.len();
    // The delay includes the cost of signing and sending the remaining records of these calls.
    std::thread::sleep(Duration::from_millis(150));
    Ok((get_cpu_time(envoy.get_process_id()) - before) / calls as u32)
}

/// Measures `fsync` on the store's disk, which is the lower bound for a commit.
fn measure_fsync_latency(gateway: &Gateway) -> anyhow::Result<Vec<Duration>> {
    let mut file = File::create(gateway.get_temp_directory().join("synced"))?;
    let write = |_| {
        let start = Instant::now();
        file.write_all(&[1; 4096])?;
        file.sync_all()?;
        Ok(start.elapsed())
    };
    (0..300).map(write).collect()
}
