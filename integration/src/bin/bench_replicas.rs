//! Measures how many calls one, two and three collector replicas store in PostgreSQL.
//!
//! `WEIR_BASELINE_BIN` names another `weir` to measure in the same run. `WEIR_BENCH_SECONDS` sets
//! the duration of each measurement.

use std::{
    env,
    ffi::OsStr,
    process::Command,
    sync::Arc,
    time::{Duration, Instant},
};

use weir_audit::proto::{Batch, Receipt};
use weir_collector::{Database, Store, ingest, store::trail, time};
use weir_integration::{
    RUNTIME, create_weir_command,
    database_proxy::DatabaseProxy,
    installation,
    installation::Installation,
    postgres::Postgres,
    process::{self, Daemon},
    traffic::Chain,
};

const CHAIN_COUNT: u64 = 50;
const ROUND_COUNT: usize = 3;

struct Scenario {
    calls_per_batch: usize,
    batches_per_chain: usize,
    /// The delay that the proxy adds in each direction. Zero connects without a proxy.
    delay: Duration,
}

struct Measurement {
    calls_per_second: f64,
    median_latency: Duration,
    /// The CPU time of the replicas and of the database, per call.
    cpu_per_call: Duration,
    max_round_trips: Option<usize>,
}

fn main() {
    println!(
        "\n== Replicas: {CHAIN_COUNT} chains, each with one batch in flight. Median of {ROUND_COUNT} rounds."
    );
    let Some(server) = Postgres::start() else {
        return println!("skipped, since WEIR_POSTGRES_BIN is not set");
    };
    let mut programs = vec![("current", create_weir_command().get_program().to_owned())];
    programs.extend(env::var_os("WEIR_BASELINE_BIN").map(|program| ("baseline", program)));
    for scenario in [
        Scenario { calls_per_batch: 1, batches_per_chain: 600, delay: Duration::from_millis(2) },
        Scenario { calls_per_batch: 50, batches_per_chain: 40, delay: Duration::ZERO },
    ] {
        let Scenario { calls_per_batch, delay, .. } = scenario;
        println!("\n{calls_per_batch} calls per batch, {delay:?} added in each direction");
        let installation = Installation::new(None);
        let chains: Vec<_> =
            (0..CHAIN_COUNT).map(|seed| generate_batches(&installation, &scenario, seed)).collect();
        for (label, program) in &programs {
            // The replica counts alternate, so that a change in the machine's load affects all.
            let mut measurements: [Vec<Measurement>; 3] = Default::default();
            for index in (0..ROUND_COUNT).flat_map(|_| 0..3) {
                measurements[index].push(measure_replicas(
                    &server,
                    &installation,
                    program,
                    index + 1,
                    &scenario,
                    &chains,
                ));
            }
            for (replica_count, rounds) in (1..).zip(&mut measurements) {
                rounds.sort_by(|left, right| {
                    left.calls_per_second.total_cmp(&right.calls_per_second)
                });
                print_rounds(&format!("{label}, {replica_count} replicas"), rounds);
            }
        }
    }
}

fn print_rounds(label: &str, rounds: &[Measurement]) {
    let Measurement { calls_per_second, median_latency, cpu_per_call, .. } =
        rounds[ROUND_COUNT / 2];
    let [slowest, fastest] = [0, ROUND_COUNT - 1].map(|index| rounds[index].calls_per_second);
    let round_trips = rounds.iter().filter_map(|round| round.max_round_trips).max();
    println!(
        "  {label}: {calls_per_second:.0} calls/s ({slowest:.0} to {fastest:.0}), {cpu_per_call:.0?} \
         of CPU per call, acknowledged in {median_latency:.1?}{}",
        round_trips.map(|count| format!(", at most {count} round trips")).unwrap_or_default()
    );
}

/// Each batch has the end records of the previous batch's calls, and the start records of new ones.
fn generate_batches(installation: &Installation, scenario: &Scenario, seed: u64) -> Arc<[Batch]> {
    let mut chain = Chain::new(seed, installation.read_key("signing"));
    let generate_batch = |_| {
        let records = chain.generate_records(time::now(), scenario.calls_per_batch);
        chain.sign_records(&records)
    };
    (0..scenario.batches_per_chain).map(generate_batch).collect()
}

fn measure_replicas(
    server: &Postgres,
    installation: &Installation,
    program: &OsStr,
    replica_count: usize,
    scenario: &Scenario,
    chains: &[Arc<[Batch]>],
) -> Measurement {
    let database = server.create_database();
    let proxy = DatabaseProxy::start(server, scenario.delay);
    let direct_url = server.get_url(&database);
    let url = if scenario.delay.is_zero() { direct_url.clone() } else { proxy.get_url(&database) };
    let start_replica = |_| {
        let mut command = Command::new(program);
        command.args(installation.create_command("collect").get_args()).args([
            "--listen=127.0.0.1:0",
            "--database",
            &url,
        ]);
        let mut replica = Daemon::start(&mut command);
        (replica.wait_for_address("listening on"), replica)
    };
    let (addresses, replicas): (Vec<_>, Vec<_>) = (0..replica_count).map(start_replica).unzip();
    let get_cpu_time = || -> Duration {
        let collectors = replicas.iter().map(Daemon::id);
        let server_id = server.get_process_id();
        let processes = collectors.chain(process::list_children(server_id)).chain([server_id]);
        processes.map(process::get_total_cpu_time).sum()
    };
    let seconds = env::var("WEIR_BENCH_SECONDS").map_or(3.0, |text| text.parse().unwrap());
    let (cpu_before, start) = (get_cpu_time(), Instant::now());
    let deadline = start + Duration::from_secs_f64(seconds);
    let senders = chains.iter().zip(addresses.iter().cycle()).map(|(batches, &address)| {
        let (batches, channel) = (batches.clone(), installation::connect_to_collector(address));
        RUNTIME.spawn(async move {
            let mut latencies = Vec::new();
            for batch in batches.iter().take_while(|_| Instant::now() < deadline) {
                let sent = Instant::now();
                let ack = ingest::submit_batch(channel.clone(), batch.clone()).await.unwrap();
                assert_eq!(ack.receipt(), Receipt::Stored);
                latencies.push(sent.elapsed());
            }
            latencies
        })
    });
    let mut latencies = RUNTIME.block_on(futures::future::try_join_all(senders)).unwrap().concat();
    // A call counts as stored when it can be queried, which `Store::open` waits for.
    let store = Store::open(Database::postgres(&direct_url).unwrap()).unwrap();
    let (elapsed, cpu_time) = (start.elapsed(), get_cpu_time().saturating_sub(cpu_before));
    let call_count = latencies.len() * scenario.calls_per_batch;
    let open_call_count = chains.len() * scenario.calls_per_batch;
    assert_eq!(
        store.read(trail::get_trail).unwrap().record_count as usize,
        2 * call_count - open_call_count
    );
    drop((store, replicas));
    server.run_sql("postgres", &format!("DROP DATABASE {database} WITH (FORCE)"));
    std::fs::remove_file(installation.get_path("checkpoint")).unwrap();
    latencies.sort();
    Measurement {
        calls_per_second: call_count as f64 / elapsed.as_secs_f64(),
        median_latency: latencies[latencies.len() / 2],
        cpu_per_call: cpu_time / call_count as u32,
        max_round_trips: proxy.take_round_trip_counts().into_iter().max(),
    }
}
