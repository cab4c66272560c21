//! Measures the dashboard's pages and searches on a large store, during ingest.
//!
//! `WEIR_BENCH_CALLS` calls are ingested, and the pages are timed. The calls are then copied until
//! there are `WEIR_BENCH_SEARCH_CALLS`, and the searches and ingest are timed. PostgreSQL is
//! measured too if `WEIR_POSTGRES_BIN` is set. An argument of `sqlite` or `postgres` selects one.

mod large_store;

use std::{
    env,
    net::SocketAddr,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use large_store::{RARE_NAME, multiply_calls};
use weir_audit::{
    Digest,
    proto::{Batch, Decision, Receipt, Record, Status, record::Event},
};
use weir_collector::{
    ingest,
    time::{self, DAY},
};
use weir_integration::{
    Client, RUNTIME, installation, installation::Installation, postgres::Postgres, process,
    process::Daemon, traffic, traffic::Chain,
};

const TARGET_LATENCY: Duration = Duration::from_millis(300);
const CHAIN_COUNT: usize = 50;
const CALLS_PER_BATCH: usize = 50;
const PERIOD: i64 = 30 * DAY;
const RUN_COUNT: usize = 7;
const CALLS_AFTER_COPYING: usize = 100_000;
const PAGE_PATHS: [&str; 11] = [
    "/?period=1h",
    "/?period=24h",
    "/?period=90d",
    "/calls?since=20d&until=479h",
    "/calls.csv?since=1h&tool=get_thing_50",
    "/savings?period=90d",
    "/feedback?period=90d",
    "/health",
    "/approvals",
    "/api/v1/calls?limit=200",
    "/metrics",
];
/// Each indexed filter with a value that is absent, rare (only in the oldest calls) and common.
const SEARCH_PATHS: [&str; 18] = [
    "/calls",
    "/calls?fingerprint=0123456789abcdef",
    "/calls?caller=nobody",
    "/calls?caller=rare",
    "/calls?caller=user-199@example.com",
    "/calls?caller=user-19*",
    "/calls?tool=rare",
    "/calls?tool=get_thing_99",
    "/calls?tool=delete_*",
    "/calls?rule=rare",
    "/calls?rule=readers",
    "/calls?finding=ssn",
    "/calls?finding=rare",
    "/calls?finding=any",
    "/calls?decision=deny",
    "/calls?tool=get_thing_1&caller=rare",
    "/calls?caller=user-199@example.com&finding=email&status=ok",
    "/calls?rule=readers&finding=ssn",
];
const UNINDEXED_PATH: &str = "/calls?server=absent";

fn main() {
    let read_size = |name, default| env::var(name).map_or(default, |text| text.parse().unwrap());
    let sizes =
        [read_size("WEIR_BENCH_CALLS", 200_000), read_size("WEIR_BENCH_SEARCH_CALLS", 10_000_000)];
    let is_excluded_by = |other: &str| env::args().any(|argument| argument == other);
    println!("\n== The dashboard: 30 days of calls, with 100 tools and 10,000 callers");
    if !is_excluded_by("postgres") {
        run_benchmark("SQLite", &Installation::new(None), sizes);
    }
    if !is_excluded_by("sqlite") {
        match Postgres::start() {
            Some(server) => {
                run_benchmark("PostgreSQL", &Installation::new(Some(server.create_schema())), sizes)
            }
            None => println!("\nPostgreSQL: skipped, since WEIR_POSTGRES_BIN is not set"),
        }
    }
}

fn run_benchmark(
    database: &str,
    installation: &Installation,
    [call_count, search_call_count]: [usize; 2],
) {
    let mut chains: Vec<_> = (0..CHAIN_COUNT as u64)
        .map(|seed| Chain::new(seed, installation.read_key("signing")))
        .collect();
    println!("\n{database}, {call_count} calls");
    installation::stop_collector(measure_ingest(installation, &mut chains, call_count, PERIOD));
    installation::stop_collector(measure_requests(installation, &mut chains[0], &PAGE_PATHS, &[]));

    let factor = search_call_count.div_ceil(call_count);
    multiply_calls(installation, factor as u64);
    println!("\n{database}, {} calls", factor * call_count);
    drop(measure_requests(installation, &mut chains[0], &SEARCH_PATHS, &[UNINDEXED_PATH]));
    drop(measure_ingest(installation, &mut chains, CALLS_AFTER_COPYING, time::MINUTE));
}

/// Prints the latency of each path. `other_paths` are requested once, and have no target.
fn measure_requests(
    installation: &Installation,
    chain: &mut Chain,
    paths: &[&str],
    other_paths: &[&str],
) -> Daemon {
    let (mut collector, address) = installation.spawn_collector(&["--dashboard=127.0.0.1:0"]);
    let client = Client::new(collector.wait_for_address("dashboard at"));
    let time_request = |path: &str| {
        let start = Instant::now();
        let response = client.request("GET").path(path).send();
        assert_eq!(response.status, 200, "{path}: {}", response.text());
        start.elapsed()
    };
    println!(
        "  the median and the maximum of {RUN_COUNT} requests, while 1,000 calls per second arrive"
    );
    let mut slowest = (Duration::ZERO, "");
    let ack_latency = measure_ack_latency_during(address, chain, || {
        for &path in paths {
            let mut durations = [path; RUN_COUNT].map(time_request);
            durations.sort();
            let (median, maximum) = (durations[RUN_COUNT / 2], durations[RUN_COUNT - 1]);
            println!("  {median:>8.1?} {maximum:>8.1?}  {path}");
            slowest = slowest.max((maximum, path));
        }
    });
    let (maximum, path) = slowest;
    let verdict = if maximum <= TARGET_LATENCY { "within" } else { "OVER" };
    println!("  slowest: {maximum:.1?} for {path}, {verdict} the target of {TARGET_LATENCY:?}");
    println!("  acknowledgement latency during these requests: {ack_latency}");
    for path in other_paths {
        println!("  {:>8.1?} without an index  {path}", time_request(path));
    }
    collector
}

async fn submit_batch(channel: tonic::transport::Channel, batch: Batch) {
    assert_eq!(ingest::submit_batch(channel, batch).await.unwrap().receipt(), Receipt::Stored);
}

/// Submits `call_count` calls whose times span the last `period`, and prints their CPU cost.
fn measure_ingest(
    installation: &Installation,
    chains: &mut [Chain],
    call_count: usize,
    period: i64,
) -> Daemon {
    let (collector, address) = installation.spawn_collector(&[]);
    let (channel, start_time) = (installation::connect_to_collector(address), time::now() - period);
    let batch_count = call_count.div_ceil(CALLS_PER_BATCH);
    for first_index in (0..batch_count).step_by(CHAIN_COUNT) {
        let submissions =
            (first_index..batch_count).zip(chains.iter_mut()).map(|(index, chain)| {
                let time = start_time + period / batch_count as i64 * (index as i64 + 1);
                let mut records = chain.generate_records(time, CALLS_PER_BATCH);
                for record in &mut records {
                    diversify_request(record, &mut chain.random);
                }
                let node = traffic::build_name(&format!("gateway-{}", index % CHAIN_COUNT));
                let status = Status {
                    node,
                    rules_hash: Some(Digest::from_rule_file("")),
                    ..Status::default()
                };
                records.push(traffic::build_record(time, Event::Heartbeat(status)));
                submit_batch(channel.clone(), chain.sign_records(&records))
            });
        RUNTIME.block_on(futures::future::join_all(submissions));
    }
    let rate = call_count as f64 / process::get_cpu_time(collector.id()).as_secs_f64();
    println!("  ingest of {call_count} calls: {rate:.0} for each second of the collector's CPU");
    collector
}

/// Gives half of the requests one of 10,000 callers and a rule. A few become rare or need approval.
fn diversify_request(record: &mut Record, random: &mut fastrand::Rng) {
    let Some(Event::Call(call)) = &mut record.event else { return };
    let Some(request) = &mut call.request else { return };
    let (caller, judgement) =
        (request.caller.get_or_insert_default(), request.judgement.get_or_insert_default());
    match random.u32(..20_000) {
        0 => {
            *judgement = traffic::build_finding(RARE_NAME);
            [caller.user, judgement.rule, request.target] = [RARE_NAME; 3].map(traffic::build_name);
        }
        1..=20 => judgement.set_decision(Decision::Approve),
        user @ ..=10_020 => {
            caller.user = traffic::build_name(&format!("user-{user}@example.com"));
            judgement.rule = traffic::build_name("readers");
        }
        _ => {}
    }
}

/// Submits ten calls every 10 ms during `work`, and describes the latency of the acknowledgements.
fn measure_ack_latency_during(
    address: SocketAddr,
    chain: &mut Chain,
    work: impl FnOnce(),
) -> String {
    let (channel, is_done) = (installation::connect_to_collector(address), AtomicBool::new(false));
    let deadline = Instant::now() + Duration::from_mins(10);
    let mut latencies = Vec::new();
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) && Instant::now() < deadline {
                let records = chain.generate_records(time::now(), 10);
                let (batch, start) = (chain.sign_records(&records), Instant::now());
                RUNTIME.block_on(submit_batch(channel.clone(), batch));
                latencies.push(start.elapsed());
                thread::sleep(Duration::from_millis(10).saturating_sub(start.elapsed()));
            }
        });
        work();
        is_done.store(true, Ordering::Relaxed);
    });
    latencies.sort();
    let [median, p99, maximum] =
        [50, 99, 100].map(|percent| latencies[(latencies.len() - 1) * percent / 100]);
    format!("median {median:.1?}, 99% {p99:.1?}, maximum {maximum:.1?}")
}
