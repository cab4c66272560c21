//! Measures what a rate limit on every call costs the collector, with 10,000 callers.
//!
//! `WEIR_BENCH_CALLS` sets the calls per round. PostgreSQL is measured if `WEIR_POSTGRES_BIN` is set.

use std::{
    env,
    net::SocketAddr,
    time::{Duration, Instant},
};

use weir_audit::proto::{Batch, PermitState, record::Event};
use weir_collector::{Store, ingest, time};
use weir_engine::{
    config::Label,
    identity::{Identity, VerifiedAttributes},
    policy::{Call, Subject},
    rules::Rules,
};
use weir_integration::{
    RUNTIME, installation, installation::Installation, postgres::Postgres, process, traffic,
    traffic::Chain,
};

const CALLER_COUNT: u32 = 10_000;
const CHAIN_COUNT: usize = 50;
const CALLS_PER_BATCH: usize = 50;
const ROUND_COUNT: usize = 3;
const BLOCK_COUNT: usize = 5;
const BATCHES_PER_BLOCK: usize = 400;
const NO_LIMIT: &str = "version: 1";
const LIMIT: &str = "version: 1
policy: { limits: [{ id: all, max_calls: 1000, window: 1m, per: [caller] }] }";

fn main() {
    let call_count = env::var("WEIR_BENCH_CALLS").map_or(100_000, |text| text.parse().unwrap());
    println!(
        "\n== Policy: {CALLER_COUNT} callers, {CHAIN_COUNT} chains, {CALLS_PER_BATCH} calls per batch. \
         Medians of {ROUND_COUNT} alternating rounds of {call_count} calls."
    );
    measure_store("SQLite", None, call_count);
    match Postgres::start() {
        Some(server) => measure_store("PostgreSQL", Some(&server), call_count),
        None => println!("PostgreSQL: skipped, since WEIR_POSTGRES_BIN is not set"),
    }
}

fn measure_store(label: &str, server: Option<&Postgres>, call_count: usize) {
    // Seconds for each call, as [wall time, CPU time], without and with the limit.
    let mut samples: [[Vec<f64>; 2]; 2] = Default::default();
    let mut acknowledgements = [[0.0; 2]; 2];
    for round in 0..2 * ROUND_COUNT {
        let installation = Installation::new(server.map(Postgres::create_schema));
        let (collector, address) = installation.spawn_collector(&[]);
        let get_cpu_time = || -> Duration {
            let database = server.map(Postgres::get_process_id);
            let processes = database.into_iter().flat_map(process::list_children).chain(database);
            processes.chain([collector.id()]).map(process::get_total_cpu_time).sum()
        };
        let batch_count = call_count / CHAIN_COUNT / CALLS_PER_BATCH;
        let chains: Vec<_> = (0..CHAIN_COUNT)
            .map(|seed| {
                generate_batches(
                    &installation,
                    seed,
                    [NO_LIMIT, LIMIT][round % 2],
                    batch_count,
                    CALLS_PER_BATCH,
                )
            })
            .collect();
        let (cpu_before, start) = (get_cpu_time(), Instant::now());
        let senders: Vec<_> = chains
            .into_iter()
            .map(|batches| RUNTIME.spawn(submit_batches(address, batches)))
            .collect();
        RUNTIME.block_on(futures::future::try_join_all(senders)).unwrap();
        // Opening the store waits until the acknowledged batches are in the trail.
        Store::open(installation.get_database()).unwrap();
        for (samples, time) in
            samples[round % 2].iter_mut().zip([start.elapsed(), get_cpu_time() - cpu_before])
        {
            samples.push(time.as_secs_f64() / call_count as f64);
        }
        if round == 2 * ROUND_COUNT - 1 {
            acknowledgements = measure_acknowledgements(&installation, address, get_cpu_time);
        }
        installation::stop_collector(collector);
    }
    let [base, limited] = samples.map(|samples| samples.map(compute_median));
    println!("{label}");
    for (index, unit) in ["second", "CPU second"].into_iter().enumerate() {
        let [base, limited] = [base, limited].map(|seconds| 1.0 / seconds[index]);
        println!(
            "  calls per {unit}: {base:.0} without a limit, {limited:.0} with one ({:.0}%)",
            100.0 * limited / base
        );
    }
    for (index, measure) in ["latency", "CPU time"].into_iter().enumerate() {
        let [base, limited] = acknowledgements.map(|seconds| seconds[index] * 1e3);
        println!(
            "  {measure} of one call: {base:.2} ms without a limit, {limited:.2} ms with one ({:+.2} ms)",
            limited - base
        );
    }
}

/// Returns `[median latency, CPU time]` of a batch with one call, without and with the limit. Blocks
/// of the two kinds alternate, on a collector that has a counter for every caller.
fn measure_acknowledgements(
    installation: &Installation,
    address: SocketAddr,
    get_cpu_time: impl Fn() -> Duration,
) -> [[f64; 2]; 2] {
    let mut samples: [[Vec<f64>; 2]; 2] = Default::default();
    for block in 0..2 * BLOCK_COUNT {
        let batches = generate_batches(
            installation,
            CHAIN_COUNT + block,
            [NO_LIMIT, LIMIT][block % 2],
            BATCHES_PER_BLOCK,
            1,
        );
        let [latencies, cpu_times] = &mut samples[block % 2];
        let cpu_before = get_cpu_time();
        latencies.extend(RUNTIME.block_on(submit_batches(address, batches)));
        cpu_times.push(
            get_cpu_time().saturating_sub(cpu_before).as_secs_f64() / BATCHES_PER_BLOCK as f64,
        );
    }
    samples.map(|samples| samples.map(compute_median))
}

fn compute_median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Submits `batches` one at a time, and returns the latency of each in seconds.
async fn submit_batches(address: SocketAddr, batches: Vec<Batch>) -> Vec<f64> {
    let (channel, mut latencies) = (installation::connect_to_collector(address), Vec::new());
    for batch in batches {
        let start = Instant::now();
        let ack = ingest::submit_batch(channel.clone(), batch).await.unwrap();
        latencies.push(start.elapsed().as_secs_f64());
        assert!(ack.permits.iter().all(|permit| permit.state() == PermitState::Granted));
    }
    latencies
}

/// Generates one chain's batches, with the checks that a gateway derives from `rules`.
fn generate_batches(
    installation: &Installation,
    seed: usize,
    rules: &str,
    batch_count: usize,
    calls_per_batch: usize,
) -> Vec<Batch> {
    let rules = Rules::compile(rules).unwrap();
    let attributes = VerifiedAttributes {
        server: Label::from_static("server"),
        namespace: None,
        peer: None,
        claims: Default::default(),
    };
    let identity = &Identity::new(attributes, &rules.identity);
    let call = Call {
        identity,
        method: "tools/call",
        subject: Subject::Tool("search"),
        from_client: true,
    };
    let decision = rules.policy.evaluate(&call, None, &[]).unwrap();
    let mut chain = Chain::new(seed as u64, installation.read_key("signing"));
    let generate_batch = |_| {
        let mut records = chain.generate_records(time::now(), calls_per_batch);
        for record in &mut records {
            let Some(Event::Call(call)) = &mut record.event else { continue };
            let Some(request) = &mut call.request else { continue };
            let user = format!("user-{}@example.com", chain.random.u32(..CALLER_COUNT));
            request.caller.get_or_insert_default().user = traffic::build_name(&user);
            request.checks = decision.build_checks(request);
        }
        chain.sign_records(&records)
    };
    (0..batch_count).map(generate_batch).collect()
}
