//! One caller cannot starve the others, or make Envoy's memory grow without bound.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::common::{load::Connection, process::measure_peak_growth, *};

/// One worker buffers at most 72 MiB. The remainder covers Envoy's buffers and allocator overhead.
const MAX_GROWTH_BYTES: u64 = 256 << 20;

/// Sends `body` on 16 connections until a quiet caller has been served 20 times and at least 1,000
/// requests have been sent. Returns the request count.
fn send_flood(gateway: &Gateway, body: &'static str) -> u64 {
    let (address, served) = (gateway.get_envoy().address, Arc::new(AtomicBool::new(false)));
    let flooder = |_| {
        let served = served.clone();
        RUNTIME.spawn(async move {
            let mut connection = Connection::open(address).await.unwrap();
            let mut sent = 0;
            while sent < 63 || !served.load(Relaxed) && sent < 5000 {
                connection.post(body.into()).await.unwrap();
                sent += 1;
            }
            sent
        })
    };
    let flooders: Vec<_> = (0..16).map(flooder).collect();
    for _ in 0..20 {
        assert_eq!(gateway.create_client().send(build_plain_call()).get_result_text(), "ok");
    }
    served.store(true, Relaxed);
    flooders.into_iter().map(|flooder| RUNTIME.block_on(flooder).unwrap()).sum()
}

#[test]
fn a_flood_of_pings_is_counted_and_a_quiet_caller_is_served() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    gateway.server.disable_recording();
    gateway.server.set_handler(|request| match request.json()["method"].as_str() {
        Some("ping") => Reply::json(mcp::build_response(json!({}))),
        _ => Reply::ok(request),
    });
    let sent = send_flood(&gateway, r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#);
    wait_until("the count", || {
        gateway.list_heartbeats().iter().map(|it| it.pings).sum::<u64>() >= sent
    });
    assert_eq!(gateway.wait_for_calls(20).len(), 20);
}

#[test]
fn a_flood_of_malformed_requests_is_counted_and_a_quiet_caller_is_served() {
    // The flood exhausts the record rate limit, so this test does not use the shared gateway.
    let gateway = Gateway::start(DEFAULT_RULES);
    gateway.server.disable_recording();
    let sent = send_flood(&gateway, r#"{"jsonrpc":"2.0","id":1,"method":"#);
    let counted = || gateway.list_heartbeats().iter().map(|it| it.malformed).sum::<u64>();
    wait_until("each to be counted or recorded", || {
        counted() + gateway.list_calls().len() as u64 == sent + 20
    });
    assert!(counted() > 0);
}

#[test]
fn stalled_uploads_do_not_starve_other_callers_and_memory_is_bounded() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let prefix = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"text":""#;
    let upload = Body::from(format!("{prefix}{}", ".".repeat(20 * MIB))).hang();
    let received =
        || gateway.get_admin().get_stat("http.mcp.downstream_cx_rx_bytes_total").unwrap();
    let growth = measure_peak_growth(gateway.get_envoy().get_process_id(), || {
        let mut uploads = Vec::new();
        for _ in 0..20 {
            let before = received();
            let stream = gateway.create_client().post(upload.clone()).open();
            wait_until("the upload to stall", || {
                stream.has_headers() || received() - before > 20 * MIB as u64
            });
            uploads.push(stream);
            assert_eq!(gateway.create_client().send(build_plain_call()).get_result_text(), "ok");
        }
        let large = json!({ "text": ".".repeat(5 * MIB) });
        assert_eq!(gateway.create_client().call("store", large).get_result_text(), "ok");
    });
    assert!(growth < MAX_GROWTH_BYTES, "Envoy grew by {} MiB", growth >> 20);
    gateway.find_call(|call| call.get_request_judgement().refusal() == Refusal::Overloaded);
}

#[test]
fn a_stalled_reader_applies_backpressure_to_its_stream() {
    let gateway = Gateway::shared(DEFAULT_RULES);
    let event = Body::new().event(build_progress(&".".repeat(MIB / 4)));
    gateway.server.set_reply(Reply::sse_body(event.repeat(1024)));
    let growth = measure_peak_growth(gateway.get_envoy().get_process_id(), || {
        let open =
            |http| gateway.create_client().http(http).post(build_plain_call().to_string()).open();
        let mut readers = [HTTP_VERSIONS, HTTP_VERSIONS]
            .as_flattened()
            .iter()
            .copied()
            .map(open)
            .collect::<Vec<_>>();
        readers.iter_mut().for_each(|reader| assert_eq!(reader.wait_for_status(), 200));
        let mut received_bytes = 0;
        wait_until("Envoy to stop reading", || {
            thread::sleep(Duration::from_millis(300));
            let now = gateway
                .get_admin()
                .get_stat("cluster.mcp-server.upstream_cx_rx_bytes_total")
                .unwrap();
            std::mem::replace(&mut received_bytes, now) == now
        });
        assert_gateway_healthy(&gateway);
    });
    assert!(growth < MAX_GROWTH_BYTES, "Envoy grew by {} MiB", growth >> 20);
}

#[test]
fn large_results_of_stalled_http2_readers_are_released() {
    const RESULTS: usize = 32;
    let gateway = Gateway::start(DEFAULT_RULES);
    let large = Reply::json(mcp::build_response(mcp::build_text_result(".".repeat(20 * MIB))));
    let heap = || {
        let memory: Value =
            serde_json::from_str(&gateway.get_admin().get("/memory").unwrap()).unwrap();
        memory["allocated"].as_str().unwrap().parse::<usize>().unwrap()
    };
    gateway.server.set_reply(large);
    let is_upstream_complete =
        || gateway.get_admin().get_stat("cluster.mcp-server.upstream_rq_active").unwrap() == 0;
    let open_reader = |count| {
        let reader = gateway
            .create_client()
            .http(HttpVersion::Two)
            .post(build_plain_call().to_string())
            .open();
        wait_until("the result", || {
            gateway.server.list_requests().len() == count && is_upstream_complete()
        });
        reader
    };
    let _readers: Vec<_> = (1..=RESULTS).map(open_reader).collect();
    wait_until("Envoy to release 640 MiB", || heap() < 400 * MIB);
    assert_gateway_healthy(&gateway);
}

#[test]
fn stalled_http1_readers_are_dropped_and_other_callers_are_served() {
    println!("{}", isolation::stall_readers(&Gateway::start(DEFAULT_RULES), 27));
}

#[test]
fn floods_and_large_bursts_lose_no_record_and_refuse_no_quiet_call() {
    let gateway = Gateway::start_with(Options::new(DEFAULT_RULES).workers(4));
    println!("{}", isolation::flood_with_notifications(&gateway, 20_000));
    println!("{}", isolation::flood_with_batches(&gateway, Duration::from_secs(2)));
    gateway.find_call(|call| {
        call.get_request_judgement().refusal() == Refusal::Throttled && call.outcome.summarized > 0
    });
    println!("{}", isolation::send_large_bursts(&gateway, 2));
    println!("{}", isolation::send_too_many_values(&gateway));
    assert!(gateway.list_heartbeats().iter().all(|status| status.gap == 0));
}
