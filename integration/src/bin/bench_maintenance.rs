//! Measures what the collector's continuous verification and its retention cost ingest, on SQLite.
//!
//! `WEIR_BENCH_CALLS` sets the size of the trail.

use std::{
    env, fs, thread,
    time::{Duration, Instant},
};

use tonic::transport::Channel;
use weir_audit::proto::{Batch, Receipt};
use weir_collector::{Store, ingest, store::batches, time};
use weir_integration::{
    RUNTIME, installation, installation::Installation, process, traffic::Chain,
};

const CHAIN_COUNT: u64 = 20;
const TIMEOUT: Duration = Duration::from_mins(5);

fn main() {
    let calls: usize = env::var("WEIR_BENCH_CALLS").map_or(200_000, |text| text.parse().unwrap());
    for (calls, calls_per_batch) in [(calls / 10, 1), (calls, 100)] {
        println!("\n== {calls} calls, {calls_per_batch} in each batch");
        let installation = Installation::new(None);
        let record_count = measure_verification(&installation, calls, calls_per_batch);
        measure_retention(&installation, record_count);
    }
}

fn submit_batches(channel: &Channel, batches: impl Iterator<Item = Batch>) {
    let submissions = batches.map(|batch| ingest::submit_batch(channel.clone(), batch));
    for ack in RUNTIME.block_on(futures::future::join_all(submissions)) {
        assert_eq!(ack.unwrap().receipt(), Receipt::Stored);
    }
}

fn sign_calls(chain: &mut Chain, calls: usize) -> Batch {
    let records = chain.generate_records(time::now(), calls);
    chain.sign_records(&records)
}

/// Returns the CPU time of the verifying thread of `process`.
fn get_verifier_cpu_time(process: u32) -> Duration {
    let tasks = fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let nanoseconds = tasks.filter_map(|task| {
        let read_file = |name| fs::read_to_string(task.path().join(name)).ok();
        read_file("comm").filter(|name| name.trim() == "verifier")?;
        read_file("schedstat")?.split(' ').next()?.parse::<u64>().ok()
    });
    Duration::from_nanos(nanoseconds.sum())
}

/// Stores `calls` calls at full speed, waits for their verification, and returns the record count.
fn measure_verification(installation: &Installation, calls: usize, calls_per_batch: usize) -> u64 {
    let (collector, address) = installation.spawn_collector(&[]);
    let channel = installation::connect_to_collector(address);
    let mut chains = Vec::from_iter(
        (0..CHAIN_COUNT).map(|seed| Chain::new(seed, installation.read_key("signing"))),
    );
    for _ in 0..calls / calls_per_batch / chains.len() {
        submit_batches(&channel, chains.iter_mut().map(|chain| sign_calls(chain, calls_per_batch)));
    }
    let during_ingest = get_verifier_cpu_time(collector.id());
    let ingest_time = process::get_cpu_time(collector.id()) - during_ingest;
    // The verifier has caught up when it is almost idle for longer than a checkpoint interval.
    let (start, mut total) = (Instant::now(), during_ingest);
    while start.elapsed() < TIMEOUT {
        thread::sleep(Duration::from_secs(7));
        let previous = std::mem::replace(&mut total, get_verifier_cpu_time(collector.id()));
        if total - previous < Duration::from_millis(200) {
            break;
        }
    }
    let to_percent = |time: Duration| 100.0 * time.div_duration_f64(ingest_time);
    println!("  ingest: {:.1?} of CPU for each call", ingest_time / calls as u32);
    println!(
        "  verification: {:.1?} for each call, or {:.0}% of ingest; {:.0}% while ingest ran",
        total / calls as u32,
        to_percent(total),
        to_percent(during_ingest)
    );
    drop(channel);
    installation::stop_collector(collector);
    chains.iter().map(|chain| chain.head.number).sum()
}

/// Prints the acknowledgement latency of single calls, without and then with pruning of the first
/// `record_count` records.
fn measure_retention(installation: &Installation, record_count: u64) {
    for (seed, arguments) in [(100, &[][..]), (101, &["--retain=1s"])] {
        let (collector, address) = installation.spawn_collector(arguments);
        let (channel, mut chain) = (
            installation::connect_to_collector(address),
            Chain::new(seed, installation.read_key("signing")),
        );
        let store = Store::open(installation.get_database()).unwrap();
        let is_pruned = || {
            let find_batch =
                |transaction: &mut _| batches::find_batch_containing(transaction, record_count);
            store.read(find_batch).unwrap().is_none()
        };
        let (start, mut latencies) = (Instant::now(), Vec::new());
        let limit = if arguments.is_empty() { Duration::from_secs(5) } else { TIMEOUT };
        while start.elapsed() < limit && (latencies.len() % 20 != 19 || !is_pruned()) {
            let (batch, sent) = (sign_calls(&mut chain, 1), Instant::now());
            submit_batches(&channel, [batch].into_iter());
            latencies.push(sent.elapsed());
            thread::sleep(Duration::from_millis(5));
        }
        latencies.sort_unstable();
        let [median, p99, max] =
            [50, 99, 100].map(|percent| latencies[(latencies.len() - 1) * percent / 100]);
        println!(
            "  acknowledgements {} for {:.1?}: median {median:.1?}, p99 {p99:.1?}, max {max:.1?}",
            if arguments.is_empty() { "without pruning" } else { "while pruning" },
            start.elapsed()
        );
        drop((channel, store));
        installation::stop_collector(collector);
    }
}
