//! Tests of the collector's continuous verification.

use std::{fs, time::Duration};

use weir_audit::proto::{Status, record::Event};
use weir_collector::{
    Settings, time,
    verification::{Source, Verdict, Verification},
};
use weir_integration::{
    installation::Installation,
    installation::fixture::{Backend, RunningCollector},
    poll_until, traffic, wait_until,
};

use crate::calls::create_deferred_call;

fn sign_frequently(settings: &mut Settings) {
    settings.checkpoint_interval = Duration::from_millis(100);
}

fn get_latest(installation: &Installation, running: &RunningCollector) -> Verification {
    running
        .collector
        .get_state()
        .verification
        .get_latest(&installation.get_path("verification.json"))
}

#[track_caller]
fn wait_for_verdict(
    installation: &Installation,
    running: &RunningCollector,
    verdict: Verdict,
) -> Verification {
    poll_until(&format!("the verdict {verdict:?}"), || {
        Some(get_latest(installation, running)).filter(|latest| latest.get_verdict() == verdict)
    })
}

pub fn new_records_are_verified_and_dropped_records_are_counted(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) =
        (installation.start_collector_with(sign_frequently), installation.create_chain(1));
    // The end records arrive after the rows of their calls were verified.
    for (calls, record_count) in [(3, 3), (0, 6)] {
        collector.store_calls(&mut chain, calls);
        wait_until("verification", || {
            get_latest(&installation, &collector).records == record_count
        });
        assert_eq!(get_latest(&installation, &collector).get_verdict(), Verdict::Intact);
    }

    installation.assert_command(&["verify"], 0, "intact");
    installation.assert_command(&["verify", "--trusted-keys", "/nonexistent"], 2, "/nonexistent");
    let failed = get_latest(&installation, &collector);
    assert_eq!((failed.get_verdict(), failed.source), (Verdict::Unchecked, Source::Command));
    assert!(failed.report.contains("/nonexistent"), "{}", failed.report);
    fs::remove_file(installation.get_path("verification.json")).unwrap();

    let heartbeat = |gap| {
        traffic::build_record(time::now(), Event::Heartbeat(Status { gap, ..Status::default() }))
    };
    collector.store_records(&mut chain, &[heartbeat(4000), heartbeat(85)]);
    assert_eq!(
        wait_for_verdict(&installation, &collector, Verdict::Incomplete).dropped_records,
        4085
    );
    installation.assert_verdict(3, "dropped: 4085 records");
}

pub fn modification_of_a_verified_record_is_detected(backend: &Backend) {
    let modifications = [
        ("UPDATE calls SET tool = 'other' WHERE position = 2", "the column `tool`"),
        ("DELETE FROM calls WHERE position = 3", "lacks call"),
        ("DELETE FROM batches WHERE position = 5", "position 5 should come next"),
        (
            "UPDATE batches SET signature = previous WHERE position = 1",
            "do not match their signature",
        ),
        ("UPDATE chains SET number = 99", "the row of chain"),
        ("UPDATE totals SET errors = errors + 1", "the totals for the day"),
    ];
    let runs = modifications.map(|(statement, expected_message)| {
        let installation = backend.create_installation();
        installation.store_sample();
        installation.back_up_tables();
        let collector = installation.start_collector();
        wait_for_verdict(&installation, &collector, Verdict::Intact);
        installation.execute_sql(statement);
        (collector, installation, expected_message)
    });
    for (collector, installation, expected_message) in &runs {
        let report = wait_for_verdict(installation, collector, Verdict::Tampered).report;
        assert!(report.contains(expected_message), "{report}");
    }
    let (collector, installation, _) = &runs[0];
    installation.restore_tables();
    wait_for_verdict(installation, collector, Verdict::Intact);
}

pub fn concurrent_ingest_and_pruning_cause_no_false_finding(backend: &Backend) {
    let installation = backend.create_installation();
    let collector = installation.start_collector_with(|settings| {
        sign_frequently(settings);
        settings.retention_period = Some(Duration::from_millis(700));
    });
    let mut chains = [1, 2, 3].map(|seed| installation.create_chain(seed));
    let (mut random, mut unsent) = (fastrand::Rng::with_seed(5), Vec::new());
    for _ in 0..150 {
        let chain = &mut chains[random.usize(..3)];
        let [start, end, response] = create_deferred_call(chain, time::now());
        unsent.extend([start.clone(), start, end, response]);
        // A call's records arrive in any order, and on both sides of checkpoints and prunes.
        random.shuffle(&mut unsent);
        collector.store_records(chain, &unsent.split_off(unsent.len() * 9 / 10));
        std::thread::sleep(Duration::from_millis(20));
        let latest = get_latest(&installation, &collector);
        assert!(
            matches!(latest.get_verdict(), Verdict::Intact | Verdict::Unchecked),
            "{}",
            latest.report
        );
    }
    let end = time::from_micros(time::now());
    wait_until("the last records", || {
        wait_for_verdict(&installation, &collector, Verdict::Intact).time > end
    });
}
