//! Scenarios in which one caller or server overloads a gateway while a quiet caller uses it.
//!
//! Each panics if a quiet call fails or a limit is exceeded, and returns a line that describes the
//! run. The tests run them at a small scale, and `make soak` at full scale.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use http_body_util::{BodyExt, Full};
use hyper::{body::Bytes, client::conn::http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::{Value, json};
use tokio::net::TcpStream;

use crate::process::{get_resident_bytes, measure_peak_growth};
use crate::{Body, Gateway, RUNTIME, Reply, Stream, mcp, wait_until};

const LARGE_MESSAGE_BYTES: usize = 30_000_000;

/// Responds to `/path` with its entry of `replies`, and to other paths with a small result.
fn set_replies<const N: usize>(gateway: &Gateway, replies: [(&'static str, Reply); N]) {
    gateway.server.disable_recording();
    gateway.server.set_handler(move |request| {
        let reply = replies.iter().find(|(path, _)| *path == request.path);
        reply.map_or_else(|| Reply::ok(request), |(_, reply)| reply.clone())
    });
}

/// Runs `work` while another client makes small calls, all of which must succeed.
fn run_with_quiet_caller(gateway: &Gateway, work: impl FnOnce() -> String + Send) -> String {
    let (client, is_finished) = (gateway.create_client(), AtomicBool::new(false));
    thread::scope(|scope| {
        let quiet_caller = scope.spawn(|| {
            let mut latencies = Vec::new();
            while latencies.is_empty() || !is_finished.load(Relaxed) {
                let start = Instant::now();
                assert_eq!(client.call("quiet", json!({})).get_result_text(), "ok");
                latencies.push(start.elapsed());
                thread::sleep(Duration::from_millis(20));
            }
            latencies
        });
        let result = scope.spawn(work).join();
        is_finished.store(true, Relaxed);
        let latencies = quiet_caller.join().expect("every quiet call succeeds");
        let slowest = latencies.iter().max().unwrap();
        format!(
            "{}; {} quiet calls succeeded, the slowest in {slowest:.0?}",
            result.unwrap(),
            latencies.len()
        )
    })
}

fn build_call() -> String {
    mcp::build_call("large", json!({})).to_string()
}

fn build_large_result() -> String {
    mcp::build_response(mcp::build_text_result(".".repeat(LARGE_MESSAGE_BYTES))).to_string()
}

/// One HTTP/2 connection posts batches of 100 notifications on 32 streams for `duration`.
pub fn flood_with_batches(gateway: &Gateway, duration: Duration) -> String {
    set_replies(gateway, [("/flood", Reply::accepted())]);
    let notification = mcp::build_notification("notifications/roots/list_changed", json!({}));
    let batch = Bytes::from(Value::from(vec![notification; 100]).to_string());
    let (address, deadline) = (gateway.get_envoy().address, Instant::now() + duration);
    let send_batches = async |mut sender: http2::SendRequest<Full<Bytes>>| {
        let mut statuses = Vec::new();
        while Instant::now() < deadline {
            let request = hyper::Request::post(format!("http://{address}/flood"));
            let response =
                sender.send_request(request.body(batch.clone().into()).unwrap()).await.unwrap();
            statuses.push(response.status().as_u16());
            let body = response.collect().await.unwrap().to_bytes();
            assert!(
                body.is_empty() || String::from_utf8_lossy(&body).contains("throttled"),
                "{body:?}"
            );
        }
        statuses
    };
    run_with_quiet_caller(gateway, || {
        let statuses = RUNTIME.block_on(async {
            let socket = TokioIo::new(TcpStream::connect(address).await.unwrap());
            let (sender, connection) =
                http2::handshake(TokioExecutor::new(), socket).await.unwrap();
            tokio::spawn(connection);
            futures::future::join_all((0..32).map(|_| send_batches(sender.clone()))).await.concat()
        });
        let [accepted, throttled] = [202, 429]
            .map(|expected| statuses.iter().filter(|&&status| status == expected).count());
        assert!(
            accepted > 0 && throttled > 0 && accepted + throttled == statuses.len(),
            "{statuses:?}"
        );
        format!("batch flood: {accepted} batches accepted, {throttled} throttled")
    })
}

/// A server sends `count` notifications on one stream. The trail must account for each one.
pub fn flood_with_notifications(gateway: &Gateway, count: usize) -> String {
    const METHOD: &str = "notifications/resources/updated";
    let event = format!("data: {}\n\n", mcp::build_notification(METHOD, json!({ "uri": "a://b" })));
    set_replies(gateway, [("/flood", Reply::sse_body(Body::from(event.repeat(count)).hang()))]);
    let client = gateway.create_client();
    let count_in_trail = || {
        let events =
            gateway.list_events().into_iter().filter(|event| event["request"]["method"] == METHOD);
        events
            .map(|event| event["outcome"]["summarized"].as_u64().unwrap().max(1) as usize)
            .collect::<Vec<_>>()
    };
    let mut stream = client.request("GET").path("/flood").open();
    let description = run_with_quiet_caller(gateway, || {
        stream.read_until(|response| response.body.len() == event.len() * count);
        format!("notification flood: {count} delivered")
    });
    let mut counts = Vec::new();
    wait_until("the trail to count every notification", || {
        counts = count_in_trail();
        counts.iter().sum::<usize>() == count
    });
    assert!(counts.len() < count / 10);
    format!("{description}; counted in {} records", counts.len())
}

/// `count` HTTP/1.1 clients each request a 30 MB result and never read it. The results alternate
/// between JSON, an event stream that ends, and one that stays open.
pub fn stall_readers(gateway: &Gateway, count: usize) -> String {
    const MAX_RESIDENT_BYTES: u64 = 700 << 20;
    let (result, paths) = (build_large_result(), ["/json", "/events", "/open-events"]);
    let events = Body::new().event(&result);
    set_replies(
        gateway,
        [
            (paths[0], Reply::json(&result)),
            (paths[1], Reply::sse_body(events.clone())),
            (paths[2], Reply::sse_body(events.hang())),
        ],
    );
    let (client, process) = (gateway.create_client(), gateway.get_envoy().get_process_id());
    let get_received_bytes =
        || gateway.get_admin().get_stat("cluster.mcp-server.upstream_cx_rx_bytes_total").unwrap();
    let mut description = String::new();
    let peak = get_resident_bytes(process)
        + measure_peak_growth(process, || {
            description = run_with_quiet_caller(gateway, || {
                let open_reader = |path: &&str| {
                    let expected_bytes = get_received_bytes() + LARGE_MESSAGE_BYTES as u64;
                    let mut reader = client.post(build_call()).path(path).open();
                    assert_eq!(reader.wait_for_status(), 200);
                    wait_until("Envoy to receive the result", || {
                        get_received_bytes() >= expected_bytes
                    });
                    reader
                };
                let _readers: Vec<Stream> =
                    paths.iter().cycle().take(count).map(open_reader).collect();
                assert!(client.post(build_call()).path(paths[0]).send().body == result.as_bytes());
                format!("{count} stalled readers")
            });
        });
    assert!(peak < MAX_RESIDENT_BYTES, "Envoy reached {} MiB", peak >> 20);
    format!("{description}; peak RSS {} MiB", peak >> 20)
}

/// Sends `burst_count` bursts of 16 concurrent 30 MB messages, as results and as requests in turn.
pub fn send_large_bursts(gateway: &Gateway, burst_count: usize) -> String {
    const MAX_RESIDENT_BYTES: u64 = 600 << 20;
    let small_result = mcp::build_response(mcp::build_text_result("ok"));
    set_replies(
        gateway,
        [("/download", Reply::json(build_large_result())), ("/upload", Reply::json(small_result))],
    );
    let upload =
        mcp::build_call("large", json!({ "text": ".".repeat(LARGE_MESSAGE_BYTES) })).to_string();
    let client = gateway.create_client();
    let requests =
        [client.post(build_call()).path("/download"), client.post(upload).path("/upload")];
    let description = run_with_quiet_caller(gateway, || {
        let mut served = 0;
        for request in requests.iter().cycle().take(burst_count) {
            let is_served = || {
                let response = request.clone().try_send();
                response.is_ok_and(|response| {
                    !String::from_utf8_lossy(&response.body[..response.body.len().min(200)])
                        .contains("mcp-weir")
                })
            };
            let burst_served = thread::scope(|scope| {
                let senders: Vec<_> = (0..16).map(|_| scope.spawn(is_served)).collect();
                senders.into_iter().map(|sender| usize::from(sender.join().unwrap())).sum::<usize>()
            });
            assert!(burst_served > 0);
            served += burst_served;
        }
        format!("large bursts: {served} of {} served", 16 * burst_count)
    });
    let resident = get_resident_bytes(gateway.get_envoy().get_process_id());
    assert!(resident < MAX_RESIDENT_BYTES, "Envoy keeps {} MiB", resident >> 20);
    format!("{description}; RSS {} MiB", resident >> 20)
}

/// Sends an array of 11 million empty strings, which is within the size limit.
pub fn send_too_many_values(gateway: &Gateway) -> String {
    set_replies(gateway, []);
    let body = format!(r#"{{"id":1,"method":"ping","params":[{}0]}}"#, r#""","#.repeat(11_000_000));
    let client = gateway.create_client();
    run_with_quiet_caller(gateway, || {
        let response = client.post(body).send();
        assert!(response.status == 413 && response.text().contains("8 million"), "{response:?}");
        "11 million values: refused".into()
    })
}
