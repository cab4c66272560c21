//! Tests that lost records are reported in the trail, the metrics and the log.

use prost::Message;
use serde_json::{Value, json};
use weir_audit::proto::{Ack, Batch, Receipt, Record, Status, record::Event};
use weir_collector::ingest;
use weir_integration::{
    Body, Gateway, LinkState, MockServer, Options, RUNTIME, ReceivedRequest, Reply, installation,
    mcp, poll_until, process::Daemon, wait_until,
};

use crate::drill::{self, BACKGROUND, Drill};

/// A compression flag and a length come before each gRPC message.
const GRPC_PREFIX: usize = 5;

fn decode_batch(request: &ReceivedRequest) -> Batch {
    Batch::decode(&request.body[GRPC_PREFIX..]).unwrap()
}

fn sum_heartbeat_counter(
    records: impl IntoIterator<Item = Record>,
    count: fn(Status) -> u64,
) -> u64 {
    let in_record = |record: Record| match record.event {
        Some(Event::Heartbeat(status)) => count(status),
        _ => 0,
    };
    records.into_iter().map(in_record).sum()
}

/// Uses a mock collector, because the real one rejects no batch that this filter writes.
#[test]
fn permanently_rejected_batch_is_reported_and_does_not_block_its_chain() {
    let mock_collector = MockServer::start();
    mock_collector.set_handler(|request| {
        let receipt =
            if decode_batch(request).first == 1 { Receipt::Rejected } else { Receipt::Stored };
        let ack = Ack { receipt: receipt.into(), permits: Vec::new() }.encode_to_vec();
        let body = Body::new().chunk([&[0, 0, 0, 0, ack.len() as u8], &ack[..]].concat());
        Reply::new(200, body.trailer("grpc-status", "0")).header("content-type", "application/grpc")
    });
    let mut gateway = drill::create_gateway_without_collector();
    gateway.connect_collectors(&[mock_collector.address]);

    assert!(gateway.create_client().call("first", json!({})).is_tool_error());
    assert_eq!(gateway.create_client().call("second", json!({})).get_result_text(), "ok");
    assert_eq!(gateway.server.list_requests().len(), 1);
    wait_until("the metric", || gateway.get_stat("weir_batches_rejected") == 1);
    assert_eq!(gateway.get_stat("weir_delivery_failures"), 0);
    wait_until("the log line", || {
        gateway.read_log().contains("rejected an invalid batch; 2 records")
    });

    let accepted =
        || mock_collector.list_requests().iter().skip(1).map(decode_batch).collect::<Vec<_>>();
    wait_until("a heartbeat that counts the loss", || {
        let records = accepted().into_iter().flat_map(|batch| batch.records);
        sum_heartbeat_counter(records.map(|bytes| Record::decode(&bytes[..]).unwrap()), |status| {
            status.gap
        }) == 2
    });
    let mut collector = Daemon::start(&mut drill::build_command(
        &gateway,
        None,
        &["collect", "--listen=127.0.0.1:0"],
    ));
    let channel = installation::connect_to_collector(collector.wait_for_address("listening on"));
    for batch in accepted() {
        let ack = RUNTIME.block_on(ingest::submit_batch(channel.clone(), batch)).unwrap();
        assert_eq!(ack.receipt(), Receipt::Stored);
    }
    drop(channel);
    installation::stop_collector(collector);
    let report = gateway.run_weir(&["verify"]);
    assert_eq!(report.status.code(), Some(3), "{report:?}");
}

#[test]
fn calls_refused_for_a_full_backlog_are_counted_after_recovery() {
    // Long names fill the backlog with fewer calls.
    let long = "x".repeat(200);
    let options =
        Options::new(BACKGROUND).setting("workload", &long[..]).setting("server", &long[..]);
    let gateway = Gateway::start_with(options);
    let drill = Drill::begin(&gateway);
    gateway.server.set_reply(Reply::accepted());
    gateway.tap.set_link_state(LinkState::Down);
    let call = |id| mcp::with_id(mcp::build_call(&long[..128], json!({})), id);
    let hundred = (0..100).map(call).collect::<Value>().to_string();
    let (mut sent, mut refused) = (0, 0);
    while refused < 300 {
        assert!(sent < 100_000, "the backlog never filled");
        sent += 100;
        if gateway.create_client().send(&hundred).text().contains("collector is unreachable") {
            refused += 100;
        }
    }
    let forwarded_count = gateway.server.list_requests().len() as u64 * 100;
    assert_eq!(forwarded_count + refused, sent);

    gateway.tap.set_link_state(LinkState::Up);
    // A summary record represents several refused calls.
    let count_calls = |record: &Record| match &record.event {
        Some(Event::Call(call)) if call.request.is_some() => {
            call.outcome.as_ref().map_or(1, |outcome| outcome.summarized.max(1))
        }
        Some(Event::Heartbeat(status)) => status.refused_unrecorded,
        _ => 0,
    };
    wait_until("the backlog to clear", || gateway.get_stat("weir_backlog_bytes") == 0);
    let records = poll_until("every call to be counted", || {
        let records = drill.read_records();
        (records.iter().map(count_calls).sum::<u64>() == sent).then_some(records)
    });
    assert_eq!(sum_heartbeat_counter(records, |status| status.gap), 0);
}
