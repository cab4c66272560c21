//! Tests that replicas commit concurrently on PostgreSQL, and keep one ordered trail.

use std::{net::SocketAddr, thread, time::Duration};

use weir_audit::proto::{Ack, Batch, Check, Decision, Limit, PermitState, Receipt, Refusal};
use weir_collector::{ingest, time};
use weir_integration::{
    RUNTIME,
    database_proxy::DatabaseProxy,
    installation::{self, Installation},
    poll_until,
    postgres::PgBouncer,
    postgres::Postgres,
    traffic::{self, Chain},
    wait_until,
};

/// Signs a batch that ends the chain's open calls and starts `call_count` new ones.
fn sign_calls(chain: &mut Chain, call_count: usize) -> Batch {
    let records = chain.generate_records(time::now(), call_count);
    chain.sign_records(&records)
}

/// Signs a batch with one call that counts towards a limit of 3 calls per hour on `counter`.
fn sign_limited_call(chain: &mut Chain, counter: u64, decision: Decision) -> Batch {
    let limit = Some(Limit { counter, max_calls: 3, window_micros: 3600 * time::SECOND as u64 });
    let mut request = traffic::generate_request(&mut chain.random);
    request.checks.push(Check { refusal: Refusal::RateLimit.into(), limit, ..Check::default() });
    request.judgement.get_or_insert_default().set_decision(decision);
    let record = traffic::build_call_record(time::now(), chain.next_id(), Some(request), None);
    chain.sign_records(&[record])
}

#[track_caller]
fn store_batch(address: SocketAddr, batch: Batch) -> Ack {
    let ack = RUNTIME
        .block_on(ingest::submit_batch(installation::connect_to_collector(address), batch))
        .unwrap();
    assert_eq!(ack.receipt(), Receipt::Stored);
    ack
}

fn create_installation() -> (Postgres, String, Installation) {
    let server = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    let database = server.create_database();
    let installation = Installation::new(Some(server.get_url(&database)));
    (server, database, installation)
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn acknowledgement_takes_at_most_three_round_trips() {
    let (server, database, installation) = create_installation();
    let proxy = DatabaseProxy::start(&server, Duration::from_millis(2));
    let (_replica, address) =
        installation.spawn_collector(&["--database", &proxy.get_url(&database)]);
    let mut chain = installation.create_chain(1);
    store_batch(address, sign_calls(&mut chain, 1));
    store_batch(address, sign_limited_call(&mut chain, 1, Decision::Allow));
    store_batch(address, sign_limited_call(&mut chain, 1, Decision::Approve));
    assert_eq!(proxy.take_round_trip_counts(), [1, 2, 3]);
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn limit_stays_exact_while_a_stalled_replica_holds_its_lock() {
    let (server, database, installation) = create_installation();
    let proxy = DatabaseProxy::start(&server, Duration::ZERO);
    let (_stalled_replica, stalled_address) =
        installation.spawn_collector(&["--database", &proxy.get_url(&database)]);
    let (_replica, address) = installation.spawn_collector(&[]);
    let mut chain = installation.create_chain(1);
    let stalled_batch = sign_limited_call(&mut chain, 1, Decision::Allow);
    // The stall is in the middle of a message, so the lock is held until a waiter ends the session.
    proxy.stall_at("INSERT INTO inbox", "get_thing");
    RUNTIME.spawn(ingest::submit_batch(
        installation::connect_to_collector(stalled_address),
        stalled_batch.clone(),
    ));
    wait_until("the stall", || proxy.has_stalled());
    let count_key_locks = || {
        let query =
            "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND granted";
        server.run_sql(&database, query)
    };
    wait_until("the lock", || count_key_locks() == ["1"]);

    let mut other_chain = installation.create_chain(2);
    store_batch(address, sign_calls(&mut other_chain, 1));
    store_batch(address, sign_limited_call(&mut other_chain, 2, Decision::Allow));
    assert_eq!(count_key_locks(), ["1"], "other batches do not wait for the lock");

    let retry = || {
        RUNTIME.block_on(ingest::submit_batch(
            installation::connect_to_collector(address),
            stalled_batch.clone(),
        ))
    };
    let mut acks = vec![poll_until("the retry to succeed", || retry().ok())];
    acks.extend(
        (0..3).map(|_| store_batch(address, sign_limited_call(&mut chain, 1, Decision::Allow))),
    );
    let is_granted = acks.iter().map(|ack| ack.permits[0].state() == PermitState::Granted);
    assert_eq!(is_granted.collect::<Vec<_>>(), [true, true, true, false]);
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn stalled_transaction_does_not_stop_other_replicas() {
    let (server, database, installation) = create_installation();
    let (healthy_replica, healthy_address) = installation.spawn_collector(&[]);
    let (mut stalled_chain, mut other_chain) =
        (installation.create_chain(1), installation.create_chain(2));
    for (statement, marker) in [
        // An ingest transaction stalls before its commit.
        ("INSERT INTO inbox", "COMMIT\0"),
        // A sequencer stalls with the trail lock, in the middle of a message.
        ("INSERT INTO batches", "get_thing"),
    ] {
        let proxy = DatabaseProxy::start(&server, Duration::ZERO);
        let (_replica, address) =
            installation.spawn_collector(&["--database", &proxy.get_url(&database)]);
        proxy.stall_at(statement, marker);
        let last_batch = loop {
            let batch = sign_calls(&mut stalled_chain, 1);
            let submission = RUNTIME.spawn(ingest::submit_batch(
                installation::connect_to_collector(address),
                batch.clone(),
            ));
            wait_until("an acknowledgement or a stall", || {
                submission.is_finished() || proxy.has_stalled()
            });
            if proxy.has_stalled() {
                break batch;
            }
        };
        // The gateway retries at the healthy replica, which also serves another chain.
        store_batch(healthy_address, last_batch);
        for chain in [&mut stalled_chain, &mut other_chain] {
            store_batch(healthy_address, sign_calls(chain, 1));
        }
        if statement == "INSERT INTO batches" {
            let query = "SELECT count(*) FROM pg_stat_activity
                WHERE state = 'active' AND query LIKE 'INSERT INTO batches%'";
            assert_eq!(server.run_sql(&database, query), ["1"], "the transaction is still open");
        }
        let record_count = stalled_chain.head.number + other_chain.head.number;
        wait_until("the trail to advance", || installation.count_records() == record_count);
    }
    installation::stop_collector(healthy_replica);
    installation.assert_verdict(0, "in 2 chains");
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn commands_see_the_batches_that_a_killed_replica_acknowledged() {
    let (server, database, installation) = create_installation();
    let (replica, address) = installation.spawn_collector(&[]);
    wait_until("a checkpoint", || installation.get_path("checkpoint").exists());
    // The sequencer fails without this table, so the batch stays in the inbox.
    server.run_sql(&database, "ALTER TABLE calls RENAME TO renamed");
    store_batch(address, sign_calls(&mut installation.create_chain(1), 3));
    drop(replica);
    server.run_sql(
        &database,
        "ALTER TABLE renamed RENAME TO calls; CREATE ROLE auditor LOGIN;
         GRANT SELECT ON ALL TABLES IN SCHEMA public TO auditor",
    );
    let read_only_url = server.get_url(&database).replace("user=weir", "user=auditor");
    installation.assert_command(
        &["events", "--database", &read_only_url],
        0,
        "records are omitted",
    );
    assert_eq!(installation.list_events(&[]).len(), 3);

    server.run_sql(&database, r"INSERT INTO inbox (batches) VALUES ('\xff')");
    installation.assert_command(&["verify"], 1, "row 2 of the table `inbox` cannot be decoded");
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn closed_idle_connection_does_not_fail_a_batch() {
    let (server, database, installation) = create_installation();
    let (_replica, address) = installation.spawn_collector(&[]);
    let mut chain = installation.create_chain(1);
    store_batch(address, sign_calls(&mut chain, 1));
    server.run_sql(
        &database,
        "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
         WHERE datname = current_database() AND pid <> pg_backend_pid()",
    );
    store_batch(address, sign_calls(&mut chain, 1));
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer: scripts/tools.sh postgres pgbouncer"]
fn replicas_work_through_pgbouncer_in_transaction_mode() {
    const CHAIN_COUNT: u64 = 6;
    const BATCH_COUNT: usize = 20;
    let (server, database, mut installation) = create_installation();
    let pooler = PgBouncer::start(&server);
    installation.url = Some(pooler.get_url(&database));
    let replicas = [(); 2].map(|()| installation.spawn_collector(&[]));
    thread::scope(|scope| {
        for seed in 0..CHAIN_COUNT {
            let (mut chain, replicas) = (installation.create_chain(seed), &replicas);
            scope.spawn(move || {
                for (_, address) in replicas.iter().cycle().take(BATCH_COUNT) {
                    store_batch(*address, sign_calls(&mut chain, 1));
                }
            });
        }
    });
    for (replica, _) in replicas {
        assert!(!replica.read_log().contains("failed"), "{}", replica.read_log());
        installation::stop_collector(replica);
    }
    installation.assert_verdict(0, "0 records newer");
    assert_eq!(installation.list_events(&[]).len(), CHAIN_COUNT as usize * BATCH_COUNT);
}
