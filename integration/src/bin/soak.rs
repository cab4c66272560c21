//! `make soak`: mixed calls, bad input, disconnects, rule pushes and collector restarts.
//! It fails on a trap, a missing record, or memory that grows after the warm-up. The isolation
//! scenarios run last, and fail if a quiet caller is refused.

use std::{
    io::{BufRead, BufReader},
    net::SocketAddr,
    process::Stdio,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, ensure};
use clap::Parser;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, net::TcpStream};
use weir_integration::{
    Body, Gateway, Options, RUNTIME, ReceivedRequest, Reply, create_weir_command, isolation,
    load::Connection, mcp, process::get_resident_bytes, sample, wait_until,
};

const CONNECTIONS: u64 = 32;
const STAGES: u64 = 10;
const WARM_UP_STAGES: u64 = 3;
const MAX_GROWTH_BYTES: u64 = 16 << 20;
/// A substring of the tool names whose calls are never corrupted, and so are counted exactly.
const COUNTED_TOOL_MARKER: &str = "counted_";

static SENT_CALLS: AtomicU64 = AtomicU64::new(0);
static COUNTED_CALLS: AtomicU64 = AtomicU64::new(0);

/// Runs mixed traffic through the filter for a long time.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 1_000_000)]
    calls: u64,
    /// Repeats the traffic of an earlier run, though not its timing.
    #[arg(long, default_value_t = fastrand::u64(..))]
    seed: u64,
}

fn main() -> anyhow::Result<()> {
    let Args { calls, seed } = Args::parse();
    println!("{calls} calls, seed {seed}");
    let mut gateway = Gateway::start_with(Options::new(sample::RULES).bypass_tap().workers(2));
    gateway.server.disable_recording();
    gateway.server.set_handler(handle_request);
    let address = gateway.get_envoy().address;
    let start_caller =
        |number| RUNTIME.spawn(send_calls(address, calls, seed.wrapping_add(number)));
    let callers: Vec<_> = (0..CONNECTIONS).map(start_caller).collect();

    let (start, mut pushes, mut baseline_bytes) = (Instant::now(), 0, 0);
    for stage in 1..=STAGES {
        while SENT_CALLS.load(Relaxed) < calls * stage / STAGES
            && !callers.iter().any(|caller| caller.is_finished())
        {
            thread::sleep(Duration::from_millis(250));
            pushes += 1;
            let delivery = ["confirmed", "background"][pushes % 2];
            gateway.push_rules(&format!("{}audit: {{ delivery: {delivery} }}\n", sample::RULES));
        }
        // Kills the running collector and starts a new one.
        gateway.start_collector();
        let resident = get_resident_bytes(gateway.get_envoy().get_process_id());
        if stage <= WARM_UP_STAGES {
            baseline_bytes = resident.max(baseline_bytes);
        }
        let (sent, seconds) = (SENT_CALLS.load(Relaxed), start.elapsed().as_secs());
        println!(
            "{sent:>9} calls {seconds:>5} s {pushes:>5} pushes {:>5} MiB in Envoy",
            resident >> 20
        );
    }
    for caller in callers {
        RUNTIME.block_on(caller)?.with_context(|| gateway.read_log())?;
    }
    gateway.wait_until_idle();
    verify_trail(&mut gateway)?;
    let growth =
        get_resident_bytes(gateway.get_envoy().get_process_id()).saturating_sub(baseline_bytes);

    let (recorded, made) = (count_recorded_calls(&gateway)?, COUNTED_CALLS.load(Relaxed));
    ensure!(recorded == made, "{recorded} of {made} well-formed calls have their start and end");
    ensure!(growth < MAX_GROWTH_BYTES, "Envoy grew by {} MiB after the warm-up", growth >> 20);
    println!(
        "No trap. All {made} well-formed calls are recorded, and the trail verifies. \
         Envoy grew by {} KiB after the warm-up.",
        growth >> 10
    );
    drop(gateway);
    run_isolation_scenarios()
}

fn run_isolation_scenarios() -> anyhow::Result<()> {
    let start_gateway =
        || Gateway::start_with(Options::new("version: 1\n").bypass_tap().workers(4));
    let mut gateway = start_gateway();
    println!("{}", isolation::flood_with_notifications(&gateway, 120_000));
    println!("{}", isolation::flood_with_batches(&gateway, Duration::from_secs(10)));
    println!("{}", isolation::send_large_bursts(&gateway, 6));
    println!("{}", isolation::send_too_many_values(&gateway));
    verify_trail(&mut gateway)?;
    drop(gateway);
    println!("{}", isolation::stall_readers(&start_gateway(), 40));
    Ok(())
}

/// Stops the collector when it has all records. It fails on a trap or a lost record.
fn verify_trail(gateway: &mut Gateway) -> anyhow::Result<()> {
    // Heartbeats report lost records every two seconds.
    thread::sleep(Duration::from_secs(3));
    wait_until("the backlog to clear", || gateway.get_stat("weir_backlog_bytes") == 0);
    gateway.stop_collector();
    let log = gateway.read_log();
    ensure!(!log.contains("panic") && !log.contains("Uncaught"), "the filter trapped:\n{log}");
    let output = gateway.run_weir(&["verify"]);
    ensure!(output.status.success(), "{output:?}");
    Ok(())
}

fn count_recorded_calls(gateway: &Gateway) -> anyhow::Result<u64> {
    let mut command = create_weir_command();
    command.args(["events", "--json", "--data"]).arg(gateway.get_data_directory());
    let mut events = command.stdout(Stdio::piped()).spawn()?;
    let mut count = 0;
    for line in BufReader::new(events.stdout.take().context("a pipe")?).lines() {
        let event: Value = serde_json::from_str(&line?)?;
        let is_counted =
            event["tool"].as_str().is_some_and(|tool| tool.contains(COUNTED_TOOL_MARKER));
        count += u64::from(is_counted && event["outcome"].is_object());
    }
    ensure!(events.wait()?.success(), "`weir events` failed");
    Ok(count)
}

async fn send_calls(address: SocketAddr, calls: u64, seed: u64) -> anyhow::Result<()> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut connection = Connection::open(address).await?;
    while SENT_CALLS.fetch_add(1, Relaxed) < calls {
        let arguments =
            json!({ "seed": random.u64(..), "to": "jo@example.com", "weir_intent": "history" });
        let call = |tool: &str| mcp::build_call(tool, arguments.clone()).to_string();
        let (body, expected_text) = match random.u8(..100) {
            0..50 => (call("counted_small").into_bytes(), "paid with"),
            50..60 => (call("counted_stream").into(), "paid with"),
            60 => (call("counted_large").into(), "paid with"),
            61..66 => (call("delete_counted_row").into(), "no-deletes"),
            66..78 => (call("get_project_issue").into(), "In review"),
            78..82 => (mcp::build_request("ping", json!({})).to_string().into(), "result"),
            82..90 => (call("get_project_issue").replace("\"to\"", "\"damage\"").into(), ""),
            90..97 => (corrupt_bytes(format!("[{}]", call("other")).into(), &mut random), ""),
            _ => {
                send_and_disconnect(address, &call("slow"), &mut random).await?;
                continue;
            }
        };
        let is_counted = String::from_utf8_lossy(&body).contains(COUNTED_TOOL_MARKER);
        let (status, response) = connection.post(body.into()).await?;
        let response = String::from_utf8_lossy(&response);
        let is_expected =
            status == 200 && response.contains(expected_text) && !response.contains(sample::CARD);
        ensure!(
            is_expected || expected_text.is_empty() && status < 500,
            "{status} {response:.300}"
        );
        COUNTED_CALLS.fetch_add(is_counted.into(), Relaxed);
    }
    Ok(())
}

/// Disconnects within the request, while it waits for its record, or within its response.
async fn send_and_disconnect(
    address: SocketAddr,
    call: &str,
    random: &mut fastrand::Rng,
) -> anyhow::Result<()> {
    let request =
        format!("POST /mcp HTTP/1.1\r\nhost: a\r\ncontent-length: {}\r\n\r\n{call}", call.len());
    let sent = if random.bool() { request.len() } else { random.usize(..request.len()) };
    let mut socket = TcpStream::connect(address).await?;
    socket.write_all(&request.as_bytes()[..sent]).await?;
    tokio::time::sleep(Duration::from_millis(random.u64(..10))).await;
    Ok(())
}

fn corrupt_bytes(mut bytes: Vec<u8>, random: &mut fastrand::Rng) -> Vec<u8> {
    const SYNTAX_BYTES: &[u8] = b"{}[]\",:\\\n\r0e- u\xff\xc3\0";
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len());
        let end = bytes.len().min(at + random.usize(..3));
        bytes.splice(at..end, random.choice(SYNTAX_BYTES).copied());
    }
    bytes
}

fn handle_request(request: &ReceivedRequest) -> Reply {
    let params = request.json()["params"].clone();
    let mut random = fastrand::Rng::with_seed(params["arguments"]["seed"].as_u64().unwrap_or(0));
    let paid = |more: &str| {
        mcp::build_response(mcp::build_text_result(format!("paid with {} {more}", sample::CARD)))
    };
    let progress = mcp::build_notification("notifications/progress", json!({ "progress": 1 }));
    match params["name"].as_str() {
        Some("counted_stream") => Reply::sse([progress.clone(), progress, paid("")]),
        Some("counted_large") => {
            Reply::json(paid(&sample::generate_prose(sample::NOT_ASCII, 100_000)))
        }
        Some("slow") => Reply::sse_body(Body::new().event(progress).chunk("data: {").hang()),
        Some("get_project_issue") => {
            let response = |text: Vec<u8>| {
                mcp::build_response(mcp::build_text_result(String::from_utf8_lossy(&text)))
                    .to_string()
            };
            let issue = sample::build_issue().to_string().into_bytes();
            match params["arguments"].get("damage").map(|_| random.u8(..3)) {
                None => Reply::json(response(issue)),
                Some(0) => Reply::json(response(corrupt_bytes(issue, &mut random))),
                Some(1) => Reply::json_body(corrupt_bytes(response(issue).into(), &mut random)),
                _ => Reply::sse_body(corrupt_bytes(
                    format!("data: {}\n\n", response(issue)).into(),
                    &mut random,
                )),
            }
        }
        Some(_) => Reply::json(paid("")),
        None => Reply::json(mcp::build_response(json!({}))),
    }
}
