//! Times `weir collect`, `verify`, `export` and the store's queries, on synthetic calls.
//!
//! `WEIR_BENCH_CALLS` sets the size. PostgreSQL is timed too if `WEIR_POSTGRES_BIN` is set.

use std::{
    env,
    fs::{self, File},
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use weir_audit::proto::{Batch, Receipt};
use weir_collector::{
    Store, ingest,
    model::filter::Filter,
    query::{self, Page},
    store::{
        Transaction,
        totals::{self, DAY, Dimension, HOUR},
    },
    time,
};
use weir_integration::{
    RUNTIME, installation, installation::Installation, postgres::Postgres, process, traffic::Chain,
};

const CHAINS: u64 = 50;
/// Call timestamps are spread over this period, so that the totals have many buckets.
const PERIOD: i64 = 7 * DAY;

fn main() {
    let calls = env::var("WEIR_BENCH_CALLS").map_or(1_000_000, |text| text.parse().unwrap());
    println!(
        "\n== The trail: {CHAINS} chains. Wall time includes the load generator's share of the cores."
    );
    measure_store("SQLite", &Installation::new(None), calls, 100);
    measure_store("SQLite", &Installation::new(None), calls / 50, 1);
    match Postgres::start() {
        Some(server) => measure_store(
            "PostgreSQL",
            &Installation::new(Some(server.create_schema())),
            calls / 5,
            100,
        ),
        None => println!("\nPostgreSQL: skipped, since WEIR_POSTGRES_BIN is not set"),
    }
}

fn measure_store(store: &str, installation: &Installation, calls: usize, batch_size: usize) {
    println!("\n{store}, {calls} calls in batches of {batch_size} records");
    let load = (0..CHAINS)
        .map(|seed| generate_batches(installation, seed, calls / CHAINS as usize, batch_size));
    let load: Vec<_> = load.collect();
    let (collector, address) = installation.spawn_collector(&[]);
    let started = Instant::now();
    send_batches(address, load);
    let (wall, cpu) = (started.elapsed(), process::get_total_cpu_time(collector.id()));
    let rate = |time: Duration| calls as f64 / time.as_secs_f64();
    println!(
        "  ingest: {:.0} calls/s; {:.0} for each second of the collector's CPU",
        rate(wall),
        rate(cpu)
    );
    installation::stop_collector(collector);
    if let Ok(file) = installation.get_path("trail.db").metadata() {
        println!("  size: {} bytes a call", file.len() / calls as u64);
    }
    measure_command("verify", installation.create_command("verify").stdout(Stdio::null()));
    if batch_size == 1 {
        return measure_latency(installation);
    }
    let export = installation.get_path("export.jsonl");
    measure_command(
        "export",
        installation.create_command("export").stdout(File::create(&export).unwrap()),
    );
    measure_command(
        "verify --file",
        installation.create_command("verify").arg("--file").arg(&export).stdout(Stdio::null()),
    );
    fs::remove_file(export).unwrap();
    measure_command(
        "events --json",
        installation.create_command("events").arg("--json").stdout(Stdio::null()),
    );
    measure_queries(installation);
}

/// Generates one chain's batches. As from a gateway, an outcome is in a later batch than its request.
fn generate_batches(
    installation: &Installation,
    seed: u64,
    calls: usize,
    batch_size: usize,
) -> Vec<Batch> {
    let mut chain = Chain::new(seed, installation.read_key("signing"));
    let (calls_per_round, start) = (batch_size.div_ceil(2), time::now() - PERIOD);
    let mut batches = Vec::new();
    for done in (0..calls).step_by(calls_per_round).chain([calls]) {
        let time = start + PERIOD / calls as i64 * done as i64;
        let records = chain.generate_records(time, calls_per_round.min(calls - done));
        batches.extend(records.chunks(batch_size).map(|records| chain.sign_records(records)));
    }
    batches
}

/// Sends all `chains` concurrently, with one in-flight batch per chain.
fn send_batches(address: std::net::SocketAddr, chains: Vec<Vec<Batch>>) {
    let spawn_sender = |batches: Vec<Batch>| {
        let channel = installation::connect_to_collector(address);
        RUNTIME.spawn(async move {
            for batch in batches {
                let ack = ingest::submit_batch(channel.clone(), batch).await.unwrap();
                assert_eq!(ack.receipt(), Receipt::Stored);
            }
        })
    };
    let senders: Vec<_> = chains.into_iter().map(spawn_sender).collect();
    senders.into_iter().for_each(|feed| RUNTIME.block_on(feed).unwrap());
}

fn measure_latency(installation: &Installation) {
    let (collector, address) = installation.spawn_collector(&[]);
    let channel = installation::connect_to_collector(address);
    let timed = |batch| {
        let started = Instant::now();
        RUNTIME.block_on(ingest::submit_batch(channel.clone(), batch)).unwrap();
        started.elapsed()
    };
    let mut latencies: Vec<_> =
        generate_batches(installation, CHAINS, 1000, 2).into_iter().map(timed).collect();
    latencies.sort();
    let [median, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
    println!("  one caller's wait for an acknowledgement: median {median:.2?}, 99% {p99:.2?}");
    installation::stop_collector(collector);
}

/// Prints the command's time and its peak memory, from Linux's `/proc`.
fn measure_command(label: &str, command: &mut Command) {
    let started = Instant::now();
    let mut child = command.spawn().unwrap();
    let (mut peak, mut ticks) = (0, 0);
    while child.try_wait().unwrap().is_none() {
        let read =
            |file| fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap_or_default();
        let numbers = |text: String| -> Vec<u64> {
            text.split(' ').map(|word| word.parse().unwrap_or(0)).collect()
        };
        peak = peak.max(numbers(read("statm")).get(1).map_or(0, |pages| pages * 4096));
        ticks = ticks.max(numbers(read("stat")).iter().skip(13).take(2).sum::<u64>());
        thread::sleep(Duration::from_millis(20));
    }
    assert!(child.wait().unwrap().success(), "{label} failed");
    let (wall, cpu) = (started.elapsed().as_secs_f64(), ticks as f64 / 100.0);
    println!("  {label}: {wall:.1} s, {cpu:.1} s of CPU, {} MiB at most", peak >> 20);
}

/// Times the dashboard's queries while one chain continues to write.
fn measure_queries(installation: &Installation) {
    let (collector, address) = installation.spawn_collector(&[]);
    let store = Store::open(installation.get_database()).unwrap();
    let timed = |label: &str, work: &dyn Fn(&mut Transaction) -> weir_collector::Result<usize>| {
        let once = |_| {
            let started = Instant::now();
            let rows = store.read(work).unwrap();
            (started.elapsed(), rows)
        };
        let mut runs: [_; 5] = std::array::from_fn(once);
        runs.sort();
        let [(fastest, _), _, (median, rows), ..] = runs;
        println!("  query {label}: median {median:.1?}, best {fastest:.1?}, {rows} rows");
    };
    let done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let (mut chain, channel) = (
                Chain::new(CHAINS, installation.read_key("signing")),
                installation::connect_to_collector(address),
            );
            while !done.load(Ordering::Relaxed) {
                let records = chain.generate_records(time::now(), 10);
                RUNTIME
                    .block_on(ingest::submit_batch(channel.clone(), chain.sign_records(&records)))
                    .unwrap();
                thread::sleep(Duration::from_millis(10));
            }
        });
        for conditions in [
            "",
            "tool=get_thing_99",
            "caller=nobody",
            "finding=ssn",
            "fingerprint=0123456789abcdef",
            "since=6d&until=143h",
            "since=6d&status=refused",
        ] {
            let mut filter = Filter::default();
            let pairs = conditions.split('&').filter_map(|pair| pair.split_once('='));
            pairs.for_each(|(name, value)| filter.set(name, value).unwrap());
            let page = |transaction: &mut Transaction| {
                Ok(query::list_calls(transaction, &filter, Page::Before(u64::MAX), 50)?.len())
            };
            timed(&format!("calls?{conditions}"), &page);
        }
        let period = || time::now() - PERIOD..time::now();
        timed("totals by hour", &|transaction| {
            Ok(totals::list_time_series(transaction, HOUR, period())?.len())
        });
        timed("totals by tool", &|transaction| {
            Ok(totals::list_totals_by_name(transaction, Dimension::Tool, period())?.len())
        });
        timed("totals by caller", &|transaction| {
            Ok(totals::list_totals_by_name(transaction, Dimension::Caller, period())?.len())
        });
        done.store(true, Ordering::Relaxed);
    });
    installation::stop_collector(collector);
}
