//! Two Envoys and two collector replicas on PostgreSQL, of which one is killed under load.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use serde_json::json;
use tokio::net::TcpSocket;
use weir_collector::{Store, store::policy_state, time};
use weir_integration::{
    Gateway, Options,
    installation::{self, Installation},
    mcp,
    postgres::Postgres,
    wait_until,
};

const CALLER_COUNT: usize = 4;
const MAX_CALLS: usize = 150;
const RULES: &str = "version: 1
audit: { delivery: background }
policy:
  rules:
    - { id: no-upload, action: deny, tools: [upload], after: { tools: [search], within: 1h } }
  limits:
    - { id: searches, tools: [search], max_calls: 150, window: 1h, per: [caller] }
";

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn limits_stay_exact_when_a_replica_is_killed_under_load() {
    let postgres = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    let installation = Installation::new(Some(postgres.create_schema()));
    let [(killed, killed_address), (survivor, survivor_address)] =
        [(); 2].map(|()| installation.spawn_collector(&[]));
    let gateways = [(); 2].map(|()| {
        let mut gateway = Gateway::with_keys_only(
            Options::new(RULES).workers(2).keys_from(&installation.get_path("")),
        );
        gateway.connect_collectors(&[killed_address, survivor_address]);
        gateway
    });
    let call = |gateway: &Gateway, caller: usize, tool| {
        let client = gateway.create_client().header("x-api-key", &caller.to_string());
        client.send(mcp::build_call(tool, json!({ "caller": caller }))).get_result_text()
    };

    let passed_count = AtomicUsize::new(0);
    let reserved_port = TcpSocket::new_v4().unwrap();
    thread::scope(|scope| {
        for index in 0..4 * CALLER_COUNT {
            let (gateway, passed_count) = (&gateways[index % 2], &passed_count);
            // Each thread calls until its caller's limit refuses it. A call that timed out while it
            // waited for the collector is refused too, and must not count.
            scope.spawn(move || {
                loop {
                    match call(gateway, index / 4, "search") {
                        text if text == "ok" => _ = passed_count.fetch_add(1, Ordering::Relaxed),
                        text if text.contains("`searches`") => break,
                        text => assert!(text.contains("collector"), "{text}"),
                    }
                }
            });
        }
        wait_until("a third of the calls", || {
            passed_count.load(Ordering::Relaxed) >= CALLER_COUNT * MAX_CALLS / 3
        });
        drop(killed);
        reserved_port.set_reuseaddr(true).unwrap();
        reserved_port.bind(killed_address).unwrap();
    });

    let mut received_counts = [0; CALLER_COUNT];
    for request in gateways.iter().flat_map(|gateway| gateway.server.list_requests()) {
        received_counts
            [request.json()["params"]["arguments"]["caller"].as_u64().unwrap() as usize] += 1;
    }
    assert_eq!(received_counts, [MAX_CALLS; CALLER_COUNT]);
    assert!(gateways.iter().any(|gateway| gateway.get_stat("weir_delivery_failures") > 0));
    assert!(call(&gateways[1], 0, "upload").contains("`no-upload`"));
    assert_eq!(call(&gateways[1], CALLER_COUNT, "upload"), "ok");

    installation::stop_collector(survivor);
    let store = Store::open(installation.get_database()).unwrap();
    let count_rows_after = |minutes: i64| {
        policy_state::sweep_expired_rows(&store, time::now() + minutes * 60 * time::SECOND)
            .unwrap();
        store
            .read(|transaction| {
                transaction.query_all("SELECT key FROM policy_state", &[], |_| Ok(()))
            })
            .unwrap()
            .len()
    };
    assert_eq!(
        [30, 62].map(count_rows_after),
        [2 * CALLER_COUNT, 0],
        "one counter and one flag for each caller"
    );
}
