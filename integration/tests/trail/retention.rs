//! Tests that retention keeps the trail verifiable and that deletions are still detected.

use std::time::Duration;

use weir_audit::proto::Receipt;
use weir_collector::{
    proof::{Manifest, PruneStatement},
    store::{
        totals::{self, Dimension},
        trail,
    },
    time,
};
use weir_integration::{installation::Installation, installation::fixture::Backend, wait_until};

use crate::calls::create_deferred_call;

fn read_prune_statement(installation: &Installation) -> Option<PruneStatement> {
    installation
        .open_store()
        .read(trail::get_trail)
        .unwrap()
        .prune
        .map(|signed| PruneStatement::parse(&signed).unwrap())
}

pub fn pruning_at_any_point_leaves_a_trail_that_verifies(backend: &Backend) {
    let installation = backend.create_installation();
    let mut chains = [1, 2].map(|seed| installation.create_chain(seed));
    // Shuffling puts each call's records and duplicates on both sides of the prune positions.
    let mut records = Vec::new();
    for _ in 0..12 {
        let [start, end, answer] = create_deferred_call(&mut chains[0], time::now());
        records.extend([start.clone(), start, end, answer]);
    }
    fastrand::Rng::with_seed(3).shuffle(&mut records);
    for (index, records) in records.chunks(12).enumerate() {
        let collector = installation.start_collector();
        collector.store_records(&mut chains[index % 2], records);
        collector.stop();
    }
    let early = installation.write_file("early", &installation.read_file("checkpoint"));
    let manifests = installation
        .open_store()
        .read(|transaction| trail::list_manifests_after(transaction, 1))
        .unwrap();
    for (_, text) in manifests {
        let manifest = Manifest::parse(&text).unwrap();
        installation.start_collector().stop();
        let running = installation.start_collector();
        let shared = running.collector.get_state();
        shared
            .prune_manifests(|_, candidate| candidate.time_micros <= manifest.time_micros)
            .unwrap();
        // The trail also verifies while the pruned records are still stored.
        installation.assert_verdict(
            0,
            &format!("pruned by a signed statement: {} records", manifest.records),
        );
        while shared.delete_pruned_records().unwrap() {}
        running.stop();
        installation.assert_verdict(
            0,
            &format!("pruned by a signed statement: {} records", manifest.records),
        );
        let all = installation
            .open_store()
            .read(|transaction| {
                totals::list_totals_by_name(transaction, Dimension::All, 0..i64::MAX)
            })
            .unwrap();
        let listed =
            installation.list_events(&[]).iter().filter(|call| !call["request"].is_null()).count();
        assert_eq!(all.first().map_or(0, |(_, sums)| sums.calls), listed as i64);
    }
    assert!(installation.list_events(&[]).is_empty());

    // The `retain` setting prunes automatically.
    let collector = installation.start_collector_with(|settings| {
        settings.checkpoint_interval = Duration::from_millis(20);
        settings.retention_period = Some(Duration::from_millis(1));
    });
    collector.store_calls(&mut installation.create_chain(3), 2);
    wait_until("pruning", || {
        read_prune_statement(&installation).is_some_and(|prune| prune.records == 50)
    });
    collector.stop();
    installation.assert_command(&["verify", "--checkpoint", &early], 2, "has been pruned");

    // Deleting a batch after a prune, or deleting the prune statement, is detected.
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(4));
    (0..2).for_each(|_| _ = collector.store_calls(&mut chain, 1));
    collector.stop();
    installation.assert_verdict(0, "read 3 records");
    installation.back_up_tables();
    for statements in [
        "DELETE FROM batches WHERE position = 51",
        "UPDATE trail SET prune = NULL",
        "DELETE FROM batches WHERE position = 51; UPDATE trail SET prune = replace(prune, '\"records\":50', '\"records\":51')",
    ] {
        installation.execute_sql(statements);
        installation.assert_verdict(1, "TAMPERED");
        installation.restore_tables();
    }
}

pub fn idle_chain_continues_without_a_gap_after_it_was_pruned(backend: &Backend) {
    let installation = backend.create_installation();
    let collector = installation.start_collector_with(|settings| {
        settings.checkpoint_interval = Duration::from_millis(20);
        settings.retention_period = Some(Duration::from_millis(1));
    });
    let mut chain = installation.create_chain(1);
    let batch = collector.store_calls(&mut chain, 2);
    wait_until("pruning", || {
        read_prune_statement(&installation).is_some_and(|prune| prune.records == 2)
    });
    collector.stop();

    let collector = installation.start_collector();
    assert_eq!(collector.get_receipt(&batch), Receipt::Stored, "a retry is a duplicate");
    collector.store_calls(&mut chain, 0);
    collector.stop();
    installation.assert_verdict(0, "intact: read 2 records");

    // A real gap after a pruned chain is still reported.
    installation.start_collector().stop();
    let collector = installation.start_collector();
    collector.collector.get_state().prune_manifests(|_, _| true).unwrap();
    let lost_records = chain.generate_records(time::now(), 3);
    chain.sign_records(&lost_records);
    collector.store_calls(&mut chain, 0);
    collector.stop();
    installation.assert_verdict(3, "records 5 to 7 of chain");
}

pub fn one_large_manifest_is_deleted_in_several_transactions(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    (0..10).for_each(|_| _ = collector.store_calls(&mut chain, 150));
    collector.stop();
    installation.start_collector().stop();

    let collector = installation.start_collector();
    let state = collector.collector.get_state();
    assert_eq!(state.prune_manifests(|_, _| true).unwrap().unwrap().records, 2850);
    let mut transaction_count = 0;
    while state.delete_pruned_records().unwrap() {
        transaction_count += 1;
        installation.assert_command(&["verify"], 0, "intact: read 0 records");
    }
    assert_eq!(transaction_count, 3);
    assert!(installation.list_events(&[]).is_empty());
}
