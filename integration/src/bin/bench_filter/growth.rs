//! Measures CPU time and memory for one message as a function of its size.

use serde_json::{Value, json};
use weir_integration::{
    Body, Reply, mcp,
    process::{get_cpu_time, measure_peak_growth},
    sample::{self, ENGLISH, generate_prose},
};

use crate::{
    Args, compute_quantile,
    per_call::{Column, start_gateway},
    to_microseconds,
};

const SIZES: [usize; 3] = [320_000, 3_200_000, 32_000_000];

#[derive(Clone, Copy)]
enum Framing {
    Whole,
    TinyChunks,
    Event,
}

/// Builds a request and its result text, one of which has approximately the given size in bytes.
type MessageBuilder = fn(usize) -> (Value, String);

const ROWS: [(&str, MessageBuilder, Framing); 7] = [
    ("prose", build_prose_result, Framing::Whole),
    ("prose, in 256-byte chunks", build_prose_result, Framing::TinyChunks),
    ("a list, mostly trimmed", |bytes| build_issue_list("", bytes), Framing::Whole),
    ("a list, mostly kept", |bytes| build_issue_list("Anything odd?", bytes), Framing::Whole),
    ("the same, as an event", |bytes| build_issue_list("Anything odd?", bytes), Framing::Event),
    ("arguments", build_prose_arguments, Framing::Whole),
    ("arguments, in 256-byte chunks", build_prose_arguments, Framing::TinyChunks),
];

fn build_prose_result(bytes: usize) -> (Value, String) {
    (mcp::build_call("note", json!({})), generate_prose(ENGLISH, bytes))
}

fn build_prose_arguments(bytes: usize) -> (Value, String) {
    (mcp::build_call("note", json!({ "text": generate_prose(ENGLISH, bytes) })), String::new())
}

fn build_issue_list(intent: &str, bytes: usize) -> (Value, String) {
    let issue = sample::build_issue().to_string();
    let count = bytes / json!(issue).to_string().len();
    let call = mcp::build_call("get_project_issue", json!({ "weir_intent": intent }));
    (call, format!("[{}]", vec![issue; count].join(",")))
}

pub fn print_growth(args: &Args) -> anyhow::Result<()> {
    println!("\nEnvoy's CPU in ms for one message, and its peak memory as a multiple of the last");
    println!(
        "{:<30}{:>9}{:>9}{:>9}{:>14}{:>8}",
        "", "320 KB", "3.2 MB", "32 MB", "each step", "peak"
    );
    for (name, build_message, framing) in ROWS {
        // WebAssembly memory never shrinks, so each peak measurement needs a new VM.
        let mut gateway = start_gateway(Column::Confirmed);
        gateway.push_rules(sample::RULES);
        let envoy = gateway.get_envoy().get_process_id();
        let body = |message: Value| match framing {
            Framing::TinyChunks => Body::chunks(message.to_string(), 256),
            Framing::Whole | Framing::Event => message.to_string().into(),
        };
        let time = |size| {
            let (call, text) = build_message(size);
            let response_message = mcp::build_response(mcp::build_text_result(text));
            gateway.server.set_reply(match framing {
                Framing::Event => Reply::sse([response_message]),
                Framing::Whole | Framing::TinyChunks => Reply::json_body(body(response_message)),
            });
            let request = gateway.create_client().post(body(call));
            let once = |_| {
                let before = get_cpu_time(envoy);
                let response = request.clone().send();
                assert!(!response.text().contains("isError"), "the message was refused");
                get_cpu_time(envoy) - before
            };
            to_microseconds(compute_quantile(
                &mut (0..args.rounds).map(once).collect::<Vec<_>>(),
                0.5,
            )) / 1e3
        };
        time(4000);
        let mut times = [0.0; 3];
        let peak = measure_peak_growth(envoy, || times = SIZES.map(time));
        let [small, medium, large] = times;
        println!(
            "{name:<30}{small:>9.1}{medium:>9.1}{large:>9.1}{:>7.1}{:>7.1}{:>8.1}",
            medium / small,
            large / medium,
            peak as f64 / SIZES[2] as f64,
        );
    }
    Ok(())
}
