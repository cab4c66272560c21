//! Tests that every acknowledged batch is stored exactly once.

use std::{sync::Mutex, thread, time::Duration};

use tonic::Code;
use weir_audit::{MAX_BATCH_BYTES, proto::*};
use weir_collector::{
    ingest,
    store::{batches, cursors},
    time,
};
use weir_integration::{
    RUNTIME, installation,
    installation::fixture::{Backend, format_chain_id},
    traffic::{build_call_record, build_name},
    wait_until,
};

pub fn duplicates_are_ignored_and_forks_and_gaps_are_stored(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let first = collector.store_calls(&mut chain, 2);
    let mut forked_chain = chain.clone();
    let second = collector.store_calls(&mut chain, 0);
    for duplicate in [&second, &first] {
        assert_eq!(collector.get_receipt(duplicate), Receipt::Stored);
    }
    installation.assert_verdict(0, "read 4 records");

    let lost = chain.generate_records(time::now(), 3);
    chain.sign_records(&lost);
    collector.store_calls(&mut chain, 0);
    installation.assert_verdict(
        3,
        &format!("records 5 to 7 of chain {} are missing", format_chain_id(&chain)),
    );

    let fork = collector.store_calls(&mut forked_chain, 1);
    assert_eq!(collector.get_receipt(&fork), Receipt::Stored);
    collector.store_calls(&mut chain, 1);
    collector.stop();
    installation
        .assert_verdict(1, &format!("fork: records 3 to 5 of chain {}", format_chain_id(&chain)));
    assert!(!installation.run_command(&["verify"]).1.contains("fault"));
    assert_eq!(
        (
            installation.count_records(),
            installation
                .open_store()
                .read(|transaction| batches::list_forks_and_gaps(transaction, 9))
                .unwrap()
                .len()
        ),
        (11, 2)
    );
}

pub fn a_failed_commit_is_not_acknowledged(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let records = chain.generate_records(time::now(), 2);
    let batch = chain.sign_records(&records);
    // On SQLite this fails late in the transaction, after the batch itself has been written.
    let table = if installation.url.is_some() { "inbox" } else { "calls" };
    installation.execute_sql(&format!("ALTER TABLE {table} RENAME TO renamed"));
    assert_eq!(collector.submit_batch(&batch).unwrap_err().code(), Code::Unavailable);
    installation.execute_sql(&format!("ALTER TABLE renamed RENAME TO {table}"));
    assert_eq!(installation.count_records(), 0);
    assert_eq!(collector.get_receipt(&batch), Receipt::Stored);
    collector.stop();
    installation.assert_verdict(0, "read 2 records");
}

pub fn killing_a_replica_under_load_loses_and_duplicates_no_record(backend: &Backend) {
    const CHAINS: u64 = 6;
    const BATCH_COUNT: u64 = 30;
    const RECORDS: u64 = CHAINS * BATCH_COUNT * 3 * 2;
    let installation = backend.create_installation();
    let ((first, first_address), (second, second_address)) =
        (installation.spawn_collector(&[]), installation.spawn_collector(&[]));
    let replicas =
        Mutex::new([first_address, second_address].map(installation::connect_to_collector));
    let submit_chain = |seed| {
        let mut chain = installation.create_chain(seed);
        for batch_index in 0..=BATCH_COUNT {
            let records =
                chain.generate_records(time::now(), if batch_index < BATCH_COUNT { 3 } else { 0 });
            let batch = chain.sign_records(&records);
            // Submit to both replicas concurrently, as when a retry overtakes a slow first attempt.
            wait_until("an acknowledgement", || {
                let [one, other] = replicas
                    .lock()
                    .unwrap()
                    .clone()
                    .map(|replica| ingest::submit_batch(replica, batch.clone()));
                let responses = RUNTIME.block_on(async { tokio::join!(one, other) });
                [responses.0, responses.1]
                    .into_iter()
                    .flatten()
                    .any(|ack| ack.receipt() == Receipt::Stored)
            });
        }
    };
    let store = installation.open_store();
    let mut followed = 0;
    // A sink's cursor must yield every position once, in order.
    let mut follow_to = |target_position| {
        wait_until("records", || {
            let cursor =
                store.read(|transaction| cursors::get_cursor(transaction, "sink")).unwrap();
            for stored in store
                .read(|transaction| batches::list_batches_after(transaction, cursor, 50))
                .unwrap()
            {
                assert_eq!(stored.entry.position, followed + 1);
                followed = stored.entry.get_last_position();
            }
            store
                .write(|transaction| cursors::advance_cursor(transaction, "sink", followed))
                .unwrap();
            followed >= target_position
        });
    };
    let third = thread::scope(|scope| {
        (0..CHAINS).for_each(|seed| _ = scope.spawn(move || submit_chain(seed)));
        follow_to(RECORDS / 8);
        drop(first);
        let (third, address) = installation.spawn_collector(&[]);
        replicas.lock().unwrap()[0] = installation::connect_to_collector(address);
        follow_to(RECORDS / 2);
        drop(second);
        follow_to(RECORDS);
        third
    });
    drop(replicas);
    installation::stop_collector(third);
    installation.assert_verdict(0, &format!("intact: read {RECORDS} records in {CHAINS} chains"));
    let calls = installation.list_events(&[]);
    assert_eq!(calls.len() as u64, RECORDS / 2);
    assert!(calls.iter().all(|call| call["status"] != "unknown"));
}

pub fn approvals_get_permits_and_a_signed_record(backend: &Backend) {
    let installation = backend.create_installation();
    let (running, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let ids = [chain.next_id(), chain.next_id()];
    let create_start_record = |id, observed| {
        let judgement =
            Judgement { decision: Decision::Approve.into(), observed, ..Judgement::default() };
        build_call_record(
            1,
            id,
            Some(Request { judgement: Some(judgement), ..Request::default() }),
            None,
        )
    };
    let batch = chain
        .sign_records(&[create_start_record(ids[0], false), create_start_record(ids[1], true)]);
    let pending = Permit {
        call: Some(ids[0]),
        state: PermitState::Pending.into(),
        request: Some(ids[0]),
        ..Permit::default()
    };
    for _ in 0..2 {
        assert_eq!(running.submit_batch(&batch).unwrap().permits, [pending]);
    }
    let approval = Approval {
        request: Some(ids[0]),
        approved: true,
        approver: build_name("admin"),
        expires_micros: 9,
    };
    let by_gateway = chain.sign_records(&[weir_integration::traffic::build_record(
        1,
        record::Event::Approval(approval.clone()),
    )]);
    assert_eq!(running.get_receipt(&by_gateway), Receipt::KeyRefused);
    let shared = running.collector.get_state();
    for _ in 0..2 {
        shared
            .store
            .write(|transaction| shared.record_approval(transaction, approval.clone()))
            .unwrap();
    }
    running.stop();
    installation.assert_verdict(0, "read 4 records in 2 chains");
    installation.assert_command(&["export"], 0, "\"approver\":\"admin\"");
}

pub fn newer_schema_is_not_modified(backend: &Backend) {
    let installation = backend.create_installation();
    installation.start_collector().stop();
    installation.execute_sql("INSERT INTO migrations SELECT max(version) + 1 FROM migrations");
    for command in [&["collect", "--listen=127.0.0.1:0"][..], &["events"], &["verify"]] {
        installation.assert_command(command, 2, "needs a newer `weir`");
    }
}

#[test]
fn invalid_batches_are_rejected_and_not_stored() {
    let installation = Backend::Sqlite.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let records = chain.generate_records(time::now(), 2);
    let good = chain.clone().sign_records(&records);
    let sign_bytes = |bytes: Vec<u8>| chain.clone().head.sign_batch(vec![bytes], &chain.key);
    for bad in [
        Batch { first: 2, ..good.clone() },
        Batch { records: good.records[..1].to_vec(), ..good.clone() },
        Batch { records: Vec::new(), ..good.clone() },
        Batch { chain_id: vec![1], ..good.clone() },
        Batch { signature: Vec::new(), ..good.clone() },
        sign_bytes(vec![0xff; 20]),
        sign_bytes(Vec::new()),
    ] {
        assert_eq!(collector.get_receipt(&bad), Receipt::Rejected);
    }
    let of_size = |size: usize| {
        let padded =
            |padding| Record { workload: build_name(&"w".repeat(padding)), ..records[0].clone() };
        let remaining_bytes =
            size - prost::Message::encoded_len(&chain.clone().sign_records(&[padded(size / 2)]));
        chain.clone().sign_records(&[padded(size / 2 + remaining_bytes)])
    };
    assert_eq!(
        collector.submit_batch(&of_size(MAX_BATCH_BYTES + 1)).unwrap_err().code(),
        Code::OutOfRange
    );
    assert_eq!(installation.count_records(), 0);
    assert_eq!(collector.get_receipt(&of_size(MAX_BATCH_BYTES)), Receipt::Stored);
    installation.assert_verdict(0, "read 1 record in");
}

#[test]
fn idle_collector_signs_checkpoints_and_serves_probes() {
    let installation = Backend::Sqlite.create_installation();
    let running = installation.start_collector_with(|settings| {
        settings.checkpoint_interval = Duration::from_millis(20);
        settings.health = Some(([127, 0, 0, 1], 0).into());
    });
    running.store_calls(&mut installation.create_chain(1), 1);
    wait_until("idle checkpoints", || {
        let checkpoint = installation.read_checkpoint();
        checkpoint.records == 1 && checkpoint.tree.size > checkpoint.settled.size + 2
    });
    installation.assert_verdict(0, "0 records newer");
    for probe in ["healthz", "readyz"] {
        let url = format!("http://{}/{probe}", running.collector.get_health_address().unwrap());
        assert_eq!(ureq::get(url).config().proxy(None).build().call().unwrap().status(), 200);
    }
}
