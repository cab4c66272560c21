//! Measures idle streams, module size and memory, and the startup time of each command.

use std::{
    fs,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::ensure;
use serde_json::json;
use weir_integration::{
    Body, Gateway, Options, Reply, create_weir_command, find_module,
    process::{get_cpu_time, get_resident_bytes},
    sample,
};

use crate::{
    Args, compute_quantile,
    per_call::{Column, measure_cpu_per_call, start_gateway},
    to_microseconds,
    workloads::Workload,
};

const MIB: f64 = (1 << 20) as f64;

pub fn print_idle_streams(args: &Args) -> anyhow::Result<()> {
    const STREAMS: usize = 5000;
    println!(
        "\n{:<30}{:>14}{:>16}{:>16}",
        format!("With {STREAMS} idle streams"),
        "KiB a stream",
        "idle CPU, ms/s",
        "1 KB call, µs"
    );
    for (column, name) in [(Column::NoFilter, "no filter"), (Column::Confirmed, "confirmed")] {
        let (gateway, row) = (start_gateway(column), Workload::build_small());
        let envoy = gateway.get_envoy().get_process_id();
        gateway.server.set_reply(Reply::sse_body(Body::from(": open\n\n").hang()));
        let before = get_resident_bytes(envoy);
        let open = |_| {
            let mut stream = gateway.create_client().request("GET").open();
            assert_eq!(stream.wait_for_status(), 200);
            stream
        };
        let _streams: Vec<_> = (0..STREAMS).map(open).collect();
        let kib_per_stream =
            get_resident_bytes(envoy).saturating_sub(before) as f64 / 1024.0 / STREAMS as f64;

        let before = get_cpu_time(envoy);
        std::thread::sleep(Duration::from_secs(1));
        let idle = to_microseconds(get_cpu_time(envoy) - before) / 1e3;
        gateway.server.set_reply(row.reply.clone());
        let call = to_microseconds(measure_cpu_per_call(&gateway, &row, args.get_duration() * 2)?);
        println!("{name:<30}{kib_per_stream:>14.1}{idle:>16.1}{call:>16.1}");
    }
    Ok(())
}

pub fn print_module(_: &Args) -> anyhow::Result<()> {
    const MORE_WORKERS: usize = 4;
    let gateway =
        |options: Options, workers| Gateway::start_with(options.bypass_tap().workers(workers));
    let per_worker = |options: fn() -> Options| {
        let [few, many] = [1, 1 + MORE_WORKERS].map(|workers| {
            let gateway = gateway(options(), workers);
            // Connections are balanced exactly, so each worker serves one call.
            let call = gateway.create_client().post(Workload::build_small().request);
            let mut streams: Vec<_> = (0..workers).map(|_| call.clone().open()).collect();
            streams.iter_mut().for_each(|stream| assert_eq!(stream.wait_for_status(), 200));
            get_resident_bytes(gateway.get_envoy().get_process_id()) as f64
        });
        (many - few) / MORE_WORKERS as f64 / MIB
    };
    let filtered = per_worker(|| Options::new("version: 1\n"));
    let unfiltered = per_worker(|| Options::new("").without_filter());

    let mut gateway = gateway(Options::new("version: 1\n"), 1);
    let envoy = gateway.get_envoy().get_process_id();
    let startup_cpu_time = get_cpu_time(envoy);
    let push = |_| {
        let before = get_cpu_time(envoy);
        gateway.push_rules(sample::RULES);
        get_cpu_time(envoy) - before
    };
    let push_cpu_time = compute_quantile(&mut (0..9).map(push).collect::<Vec<_>>(), 0.5);

    println!("\nThe module");
    println!("{:<58}{:>8.2} MB", "size", fs::metadata(find_module())?.len() as f64 / 1e6);
    println!(
        "{:<58}{:>8.1} MiB",
        "memory for each idle worker, above no filter",
        filtered - unfiltered
    );
    println!("{:<58}{:>8.0} ms", "Envoy's CPU to start", to_microseconds(startup_cpu_time) / 1e3);
    println!(
        "{:<58}{:>8.0} ms",
        "Envoy's CPU for a rule push, all of its VMs together",
        to_microseconds(push_cpu_time) / 1e3
    );
    Ok(())
}

pub fn print_cli_starts(_: &Args) -> anyhow::Result<()> {
    let mut gateway = start_gateway(Column::Confirmed);
    gateway.create_client().call("note", json!({}));
    gateway.stop_collector();
    let (input, rules) = (
        gateway.get_temp_directory().join("input"),
        gateway.get_temp_directory().join("rules.yaml"),
    );
    fs::write(&input, "{}")?;
    fs::write(rules, sample::RULES)?;

    println!("\nEach command on a tiny input, in ms");
    for arguments in
        ["--version", "scan", "rules check rules.yaml", "fingerprint", "events", "export", "verify"]
    {
        let run = |_| {
            let mut command = create_weir_command();
            command.args(arguments.split(' ')).env("WEIR_DATA", gateway.get_data_directory());
            command.current_dir(gateway.get_temp_directory()).stdin(fs::File::open(&input)?);
            let start = Instant::now();
            let output = command.stdout(Stdio::null()).output()?;
            ensure!(output.status.success(), "weir {arguments}: {output:?}");
            Ok(start.elapsed())
        };
        let mut times = (0..11).map(run).collect::<anyhow::Result<Vec<_>>>()?;
        println!(
            "weir {arguments:<25}{:>8.1}",
            to_microseconds(compute_quantile(&mut times, 0.5)) / 1e3
        );
    }
    Ok(())
}
