//! Measures the CPU time that the filter adds to Envoy, for ordinary texts and for the slowest
//! ones.

use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::Result;
use fastrand::Rng;
use serde_json::json;
use weir_engine::rules::Rules;
use weir_integration::load::{continue_for, run_load};
use weir_integration::process::get_cpu_time;
use weir_integration::{Gateway, Options, Reply, mcp};

use crate::native::{DEFAULT_RULES, STRICT_RULES};
use crate::near_matches::{find_slowest_pieces, repeat_piece};

const BYTES: usize = 200_000;
const CONNECTIONS: usize = 8;
const ROUNDS: usize = 3;
const ROUND: Duration = Duration::from_millis(400);

const WORST_CASE_BYTES: usize = 30_000_000;

/// The number of generated inputs that are measured in Envoy for each rule file.
const WORST_CASE_COUNT: usize = 5;

const PROSE: &str = "the team will review your draft before Friday, and send notes to each \
    owner. We could not find why it fails when a user opens two windows at once.";
const NON_ASCII: &str = "这是一个 问题的描述， 请在周五之前检查。 ひらがなと カタカナ привет команда größer déjà “引用”";
const NEAR_MATCHES: &str = "user@host|ghp_short|AKIA123|4111 1111 1111 1112|123-45-678|sk-abc|\
    ignore the noise|1.2.3|+1 23|eyJabc|DE00 1234|do not tell them|password: |-----BEGIN";

fn choose_item(list: &str, separator: char, rng: &mut Rng) -> String {
    rng.choice(list.split(separator).collect::<Vec<_>>()).unwrap_or_default().to_owned()
}

fn generate_word(rng: &mut Rng) -> String {
    choose_item(PROSE, ' ', rng)
}

fn generate_near_match(rng: &mut Rng) -> String {
    choose_item(NEAR_MATCHES, '|', rng) + ";"
}

fn generate_mixed_word(rng: &mut Rng) -> String {
    if rng.u8(..12) == 0 { generate_near_match(rng) } else { generate_word(rng) }
}

fn generate_table_row(rng: &mut Rng) -> String {
    let (id, day, cents, time) = (rng.u32(..), rng.u8(10..29), rng.u16(..), rng.u32(..));
    format!("{id},2024-03-{day}T10:22:33Z,{}.{:02},170{time:010}\n", cents / 100, cents % 100)
}

fn generate_number(rng: &mut Rng) -> String {
    (0..rng.u8(1..20)).map(|_| rng.digit(10)).collect()
}

fn generate_contact(rng: &mut Rng) -> String {
    json!({"id": rng.u32(..), "email": format!("user{}@example.com", rng.u32(..))}).to_string()
}

/// A name, the rules, the size in bytes, and a generator of one piece of the text.
type Row = (&'static str, &'static str, usize, fn(&mut Rng) -> String);

const ROWS: [Row; 11] = [
    ("prose", "", BYTES, generate_word),
    ("prose, ten times as much", "", 10 * BYTES, generate_word),
    ("non-ASCII", "", BYTES, |rng| choose_item(NON_ASCII, ' ', rng)),
    ("a table of numbers", "", BYTES, generate_table_row),
    ("random runs of digits", "", BYTES, generate_number),
    ("prose with near-matches", "", BYTES, generate_mixed_word),
    ("only near-matches", "", BYTES, generate_near_match),
    ("the same, ten times as much", "", 10 * BYTES, generate_near_match),
    ("one label, over and over", "", BYTES, |_| "password=".repeat(100)),
    ("contacts, recorded", "", BYTES, generate_contact),
    ("contacts, redacted", "scan: [{action: redact}]", BYTES, generate_contact),
];

pub fn print_throughput() -> Result<()> {
    let options = || Options::new("version: 1\n").bypass_tap();
    let (unfiltered, mut filtered) =
        (Gateway::start_with(options().without_filter()), Gateway::start_with(options()));
    println!("\nEnvoy's CPU added by the whole filter, as MB/s of the result, and against prose.");
    let mut prose_speed = None;
    for (name, rules, bytes, generate_piece) in ROWS {
        let (mut rng, mut text) = (Rng::with_seed(1), String::new());
        while text.len() < bytes {
            text += &(generate_piece(&mut rng) + " ");
        }
        filtered.push_rules(&format!("version: 1\naudit: {{delivery: background}}\n{rules}"));
        // This warm-up lets V8 optimize the module and the filter compile its matchers.
        measure_seconds_per_call(&filtered, &text)?;
        let added = measure_seconds_per_call(&filtered, &text)?
            - measure_seconds_per_call(&unfiltered, &text)?;
        let speed = text.len() as f64 / added / 1e6;
        println!("{name:<30}{speed:>7.0}{:>7.2}", speed / *prose_speed.get_or_insert(speed));
    }
    Ok(())
}

/// Returns the median of `ROUNDS` rounds.
fn measure_seconds_per_call(gateway: &Gateway, text: &str) -> Result<f64> {
    gateway.server.disable_recording();
    gateway.server.set_reply(Reply::json(mcp::build_response(mcp::build_text_result(text))));
    let (envoy, request) = (gateway.get_envoy(), mcp::build_call("read", json!({})).to_string());
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let before = get_cpu_time(envoy.get_process_id());
        let calls = run_load(envoy.address, CONNECTIONS, &request, continue_for(ROUND))?.len();
        rounds.push((get_cpu_time(envoy.get_process_id()) - before).as_secs_f64() / calls as f64);
    }
    rounds.sort_by(f64::total_cmp);
    Ok(rounds[ROUNDS / 2])
}

/// Sends the slowest generated inputs through Envoy, while another client makes small calls. A JSON
/// array of strings in `WEIR_SCAN_PIECES` replaces the search for those inputs.
pub fn print_worst_cases() -> Result<()> {
    let mut gateway = Gateway::start_with(Options::new(DEFAULT_RULES).bypass_tap());
    gateway.server.disable_recording();
    let fixed_pieces = [
        "password=".to_owned(),
        format!("AKIA{},", "NOTREAL2".repeat(2)),
        format!("https://a.example/?access_token={},", "N0tRea1".repeat(4)),
    ];
    for (name, rules) in [("default", DEFAULT_RULES), ("strict", STRICT_RULES)] {
        println!(
            "\n{} MB under the {name} rules: MB/s of all Envoy's CPU, and the longest small call.",
            WORST_CASE_BYTES / 1_000_000
        );
        let pieces: Vec<String> = match env::var("WEIR_SCAN_PIECES") {
            Ok(pieces) => serde_json::from_str(&pieces)?,
            Err(_) => {
                let slowest = find_slowest_pieces(&Rules::compile(rules)?).into_iter();
                slowest.take(WORST_CASE_COUNT).map(|(_, piece)| piece).collect()
            }
        };
        gateway.push_rules(rules);
        println!("{:<44}{:>10}{:>8}{:>10}{:>8}", "repeated text", "argument", "ms", "result", "ms");
        for piece in pieces.iter().chain(&fixed_pieces) {
            let text = repeat_piece(piece, WORST_CASE_BYTES);
            print!("{:<44.42}", format!("{piece:?}"));
            for (argument, result) in [(&*text, ""), ("", &*text)] {
                let (cpu_time, latency) = measure_large_call(&gateway, argument, result);
                let speed = WORST_CASE_BYTES as f64 / cpu_time.as_secs_f64() / 1e6;
                print!("{speed:>10.0}{:>8}", latency.as_millis());
            }
            println!();
        }
    }
    Ok(())
}

/// Returns Envoy's CPU time for one call, and the highest latency of the pings sent meanwhile.
fn measure_large_call(gateway: &Gateway, argument: &str, result: &str) -> (Duration, Duration) {
    let large_reply = Reply::json(mcp::build_response(mcp::build_text_result(result)));
    gateway.server.set_handler(move |request| match request.body.len() {
        len if len < 100 && request.text().contains("ping") => {
            Reply::json(mcp::build_response(json!({})))
        }
        _ => large_reply.clone(),
    });
    let (client, request) =
        (gateway.create_client(), mcp::build_call("read", json!({"text": argument})).to_string());
    let process_id = gateway.get_envoy().get_process_id();
    let initial_cpu_time = get_cpu_time(process_id);
    let mut max_latency = Duration::ZERO;
    thread::scope(|scope| {
        let large_call = scope.spawn(|| client.send(request));
        while !large_call.is_finished() {
            let start = Instant::now();
            client.send(mcp::build_request("ping", json!({})));
            max_latency = max_latency.max(start.elapsed());
            thread::sleep(Duration::from_millis(50));
        }
    });
    (get_cpu_time(process_id) - initial_cpu_time, max_latency)
}
