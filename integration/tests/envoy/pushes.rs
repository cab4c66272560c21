//! Rule updates through file-based ECDS under load.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use serde_json::json;
use weir_audit::Digest;

use crate::common::{process::get_resident_bytes, *};

#[test]
fn each_record_has_the_hash_of_the_rules_in_effect() {
    let mut gateway = Gateway::shared(DEFAULT_RULES);
    assert!(!gateway.create_client().call(DENIED_TOOL, json!({})).is_tool_error());
    gateway.push_rules(RULES);
    assert!(gateway.create_client().call(DENIED_TOOL, json!({})).is_tool_error());
    let hashes: Vec<_> =
        gateway.wait_for_calls(2).into_iter().map(|call| call.request.rules_hash).collect();
    assert_eq!(hashes, [DEFAULT_RULES, RULES].map(|rules| Some(Digest::from_rule_file(rules))));
}

#[test]
fn an_open_stream_applies_pushed_rules_and_a_rollback() {
    let mut gateway = Gateway::shared(DEFAULT_RULES);
    let gates = [(); 3].map(|()| Latch::default());
    let body =
        gates.iter().fold(Body::new(), |body, gate| body.wait(gate).event(build_progress(CARD)));
    gateway.server.set_reply(Reply::sse_body(body.hang()));
    let mut stream = gateway.create_client().request("GET").open();
    stream.wait_for_status();
    for (gate, rules) in gates.iter().zip([RULES, DEFAULT_RULES, RULES]) {
        gateway.push_rules(rules);
        gate.open();
        assert_eq!(stream.next_event().contains(CARD), rules == DEFAULT_RULES);
    }
}

#[test]
fn invalid_rules_are_rejected_with_their_line_number() {
    let mut gateway = Gateway::shared(RULES);
    gateway.filter.set_rules("version: 1\n\npolicy:\n  defualt: allow\n");
    assert!(gateway.push_filter().is_err());
    assert!(
        gateway.read_log().lines().any(|line| line.contains("line 4") && line.contains("defualt"))
    );
    assert!(gateway.create_client().call(DENIED_TOOL, json!({})).is_tool_error());
}

#[test]
fn two_hundred_pushes_under_load_fail_no_call_lose_no_record_and_leak_no_memory() {
    let mut gateway = Gateway::start_with(Options::new(RULES).workers(2));
    let (last_event, done) = (Latch::default(), Arc::new(AtomicBool::new(false)));
    gateway
        .server
        .set_reply(Reply::sse_body(Body::new().wait(&last_event).event(build_progress(CARD))));
    let mut stream = gateway.create_client().request("GET").open();
    stream.wait_for_status();
    gateway.server.set_handler(Reply::ok);
    gateway.server.disable_recording();

    let (address, stop) = (gateway.get_envoy().address, done.clone());
    let load = thread::spawn(move || {
        load::run_load(address, 4, &build_plain_call().to_string(), move || !stop.load(Relaxed))
    });
    let mut resident_after = |pushes: std::ops::Range<u32>| {
        pushes.for_each(|number| gateway.push_rules(&format!("{RULES}# push {number}\n")));
        get_resident_bytes(gateway.get_envoy().get_process_id())
    };
    let baseline_bytes = resident_after(0..20);
    let growth = resident_after(20..220).saturating_sub(baseline_bytes);
    done.store(true, Relaxed);
    let sent = load.join().unwrap().unwrap().len();
    assert!(growth < 16 << 20, "Envoy grew by {} KiB", growth >> 10);

    last_event.open();
    assert!(!stream.next_event().contains(CARD));
    let stored = poll_until("every record", || {
        let calls =
            gateway.list_calls().into_iter().filter(|call| call.get_method() == "tools/call");
        Some(calls.collect::<Vec<_>>()).filter(|calls| calls.len() >= sent)
    });
    assert_eq!(stored.len(), sent);
    let hashes: HashSet<_> =
        stored.iter().map(|call| format!("{:?}", call.request.rules_hash)).collect();
    assert!(hashes.len() > 1);
    assert_trail_verifies(&gateway);
}
