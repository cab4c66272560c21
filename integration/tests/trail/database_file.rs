//! Tests that no batch is acknowledged after the SQLite file was deleted or replaced.

use std::{fs, time::SystemTime};

use tonic::Code;
use weir_collector::time;
use weir_integration::{installation::Installation, installation::fixture::Backend};

/// Stores 12 records and then 200, applies `modify`, and asserts that the next batch fails. Returns
/// the installation after the collector has stopped.
#[track_caller]
fn assert_ingest_stops(modify: impl FnOnce(&Installation)) -> Installation {
    let installation = Backend::Sqlite.create_installation();
    installation.store_sample();
    fs::copy(installation.get_path("trail.db"), installation.get_path("backup.db")).unwrap();
    fs::copy(installation.get_path("checkpoint"), installation.get_path("backup-checkpoint"))
        .unwrap();
    let mut chain = installation.create_chain(3);
    let collector = installation.start_collector();
    collector.store_calls(&mut chain, 100);
    collector.stop();
    let running = installation.start_collector();
    running.store_calls(&mut chain, 0);

    modify(&installation);
    let records = chain.generate_records(time::now(), 1);
    let batch = chain.sign_records(&records);
    for _ in 0..2 {
        assert_eq!(running.submit_batch(&batch).unwrap_err().code(), Code::Unavailable);
    }
    assert!(!running.collector.get_state().store.is_writable());
    let error = running.collector.stop().unwrap_err().to_string();
    assert!(error.contains("while the collector was running"), "{error}");
    installation
}

#[test]
fn deleted_database_is_not_recreated() {
    let installation = assert_ingest_stops(|installation| {
        fs::remove_file(installation.get_path("trail.db")).unwrap()
    });
    assert!(!installation.get_path("trail.db").exists());
}

#[test]
fn deleted_log_is_merged_into_the_database() {
    let installation = assert_ingest_stops(|installation| {
        fs::remove_file(installation.get_path("trail.db-wal")).unwrap()
    });
    installation.assert_command(&["verify"], 0, "intact: read 212 records");
}

#[test]
fn replaced_database_and_its_replacement_both_verify() {
    let installation = assert_ingest_stops(|installation| {
        fs::rename(installation.get_path("trail.db"), installation.get_path("old.db")).unwrap();
        fs::rename(installation.get_path("backup.db"), installation.get_path("trail.db")).unwrap();
    });
    let checkpoint = installation.get_path("backup-checkpoint").display().to_string();
    installation.assert_command(
        &["verify", "--checkpoint", &checkpoint],
        0,
        "intact: read 12 records",
    );
    fs::rename(installation.get_path("old.db"), installation.get_path("trail.db")).unwrap();
    installation.assert_command(&["verify"], 0, "intact: read 212 records");
}

#[test]
fn overwritten_database_is_detected() {
    assert_ingest_stops(|installation| {
        _ = fs::copy(installation.get_path("backup.db"), installation.get_path("trail.db")).unwrap()
    });
}

#[test]
fn changed_modification_time_does_not_stop_ingest() {
    let installation = Backend::Sqlite.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    collector.store_calls(&mut chain, 1);
    fs::File::open(installation.get_path("trail.db"))
        .unwrap()
        .set_modified(SystemTime::UNIX_EPOCH)
        .unwrap();
    collector.store_calls(&mut chain, 0);
    collector.stop();
    installation.assert_verdict(0, "intact: read 2 records");
}
