//! Tests that `weir verify` detects direct modifications of the database.

use std::fs;

use weir_audit::{chain::Span, keys::SigningKey};
use weir_collector::{
    store::{
        Value,
        call_columns::COLUMNS,
        ledger::{self, AdmittedBatch},
    },
    time,
};
use weir_integration::{
    installation::Installation,
    installation::fixture::{Backend, format_chain_id},
    traffic::Chain,
};

/// Appends a batch and its derived rows without checking its key.
pub fn append_unchecked_batch(installation: &Installation, chain: &mut Chain, received: i64) {
    let (base, records) = (chain.head, chain.generate_records(received, 1));
    let batch = chain.sign_records(&records);
    let admitted =
        AdmittedBatch { batch, span: Span { base, head: chain.head }, records, received };
    installation
        .open_store()
        .write(|transaction| ledger::append_batches(transaction, [&admitted]))
        .unwrap();
}

fn modify_record(installation: &Installation) {
    let changed = installation.open_store().write(|transaction| {
        let query = "SELECT records FROM batches WHERE position = 3";
        let mut bytes: Vec<u8> = transaction.query_optional(query, &[], |row| row.take())?.unwrap();
        let offset = bytes.windows(9).position(|window| window == b"get_thing").unwrap();
        bytes[offset] = b's';
        transaction
            .execute("UPDATE batches SET records = ?1 WHERE position = 3", &[Value::Bytes(&bytes)])
    });
    changed.unwrap();
}

pub fn each_store_modification_is_detected_and_located(backend: &Backend) {
    let installation = backend.create_installation();
    let chains = installation.store_sample();
    let [a, b] = chains.each_ref().map(format_chain_id);
    installation.assert_verdict(0, "intact: read 12 records in 2 chains");
    installation.back_up_tables();
    let assert_detected = |says: &str| {
        installation.assert_command(&["verify"], 1, says);
        installation.restore_tables();
    };
    let copy =
        "received, chain, first, last, head, key_id, missing, fork, previous, signature, records";
    let of_b = "chain = (SELECT chain FROM old_batches WHERE position = 3)";
    let table = [
        // A batch is deleted, with and without renumbering the positions.
        ("DELETE FROM batches WHERE position = 5".to_owned(), format!("records 3 to 4 of chain {a} are missing")),
        (
            "DELETE FROM batches WHERE position = 9; UPDATE batches SET position = 9 WHERE position = 11".into(),
            format!("manifest 3 lists records 5 to 6 of chain {a}"),
        ),
        // A deletion is disguised as a gap.
        (
            "DELETE FROM batches WHERE position = 5; UPDATE batches SET missing = 2 WHERE position = 9".into(),
            format!("manifest 2 lists records 1 to 4 of chain {a}"),
        ),
        // Batches are reordered within a chain and between chains.
        (build_swap_sql(1, 5), format!("records 1 to 2 of chain {a} (position 5) are replayed or out of order")),
        (build_swap_sql(1, 3), "batches in manifest 2 were changed".into()),
        // A batch is replayed.
        (
            format!("INSERT INTO batches SELECT 13, {copy} FROM batches WHERE position = 3; UPDATE trail SET records = 14"),
            format!("records 1 to 2 of chain {b} (position 13) are replayed"),
        ),
        (
            format!("INSERT INTO batches SELECT -2, {copy} FROM batches WHERE position = 3"),
            "position 1 should come next".into(),
        ),
        // The trail is truncated, with and without its last manifest.
        ("DELETE FROM batches WHERE position > 10".into(), format!("manifest 3 lists records 5 to 6 of chain {b}")),
        (
            "DELETE FROM batches WHERE position > 8; DELETE FROM calls WHERE position > 8;
             DELETE FROM manifests WHERE number = 3; UPDATE trail SET records = 8".into(),
            "ends at position 8 and manifest 2, but the checkpoint covers position 12".into(),
        ),
        // A chain is deleted.
        (format!("DELETE FROM batches WHERE {of_b}; DELETE FROM chains WHERE {of_b}"), format!("manifest 2 lists records 1 to 4 of chain {b}")),
        // All rows are deleted.
        (
            "DELETE FROM batches; DELETE FROM calls; DELETE FROM chains; DELETE FROM manifests;
             DELETE FROM totals; UPDATE trail SET records = 0, checkpoint = NULL".into(),
            "ends at position 0".into(),
        ),
        ("DELETE FROM trail".into(), "`trail` was emptied".into()),
        // The collector's metadata is modified.
        ("UPDATE batches SET received = 5 WHERE position = 9".into(), "batches in manifest 3 were changed".into()),
        ("DELETE FROM manifests WHERE number = 1".into(), "manifest 1 should come next".into()),
        (
            "UPDATE manifests SET body = replace(body, 'micros\":1', 'micros\":2') WHERE number = 2".into(),
            "not the history that the checkpoint signs".into(),
        ),
        ("UPDATE trail SET checkpoint = NULL".into(), "the checkpoint inside the store".into()),
        ("UPDATE trail SET prune = checkpoint".into(), "the prune statement".into()),
        // The derived tables are modified.
        ("DELETE FROM calls WHERE position = 3".into(), "lacks call".into()),
        ("UPDATE calls SET position = 40 WHERE position = 3".into(), "(position 3)".into()),
        ("INSERT INTO calls SELECT 40, ".to_owned() + &COLUMNS[1..].join(", ") + " FROM calls WHERE position = 3", "(position 40)".into()),
        ("UPDATE calls SET outcome_at = NULL, status = 'unknown' WHERE position = 2".into(), "(position 2)".into()),
        ("UPDATE totals SET errors = errors + 1 WHERE dimension = 1".into(), "the totals for the day".into()),
        ("UPDATE totals SET name = name || 'x' WHERE dimension = 2".into(), "the totals for the day".into()),
        (format!("UPDATE chains SET number = 99 WHERE {of_b}"), format!("the row of chain {b}")),
    ];
    for (statements, says) in table {
        println!("{statements}");
        installation.execute_sql(&statements);
        assert_detected(&says);
    }

    modify_record(&installation);
    assert_detected(&format!(
        "records 1 to 2 of chain {b} (position 3) do not match their signature"
    ));

    let untrusted_key = SigningKey::parse(&"5a".repeat(32)).unwrap();
    append_unchecked_batch(&installation, &mut Chain::new(3, untrusted_key.clone()), time::now());
    assert_detected(&format!(
        "(position 13) are signed by the unknown key {}",
        untrusted_key.get_id()
    ));

    append_unchecked_batch(
        &installation,
        &mut Chain::new(3, installation.read_key("checkpoint")),
        time::now(),
    );
    assert_detected("may not sign");

    // A retired key is rejected even if the batch has a backdated timestamp.
    let before = time::now();
    installation.assert_command(
        &["keygen", "--retire", &installation.read_key("signing").get_id().to_string()],
        0,
        "Retired",
    );
    installation.start_collector().stop();
    installation.assert_verdict(0, "intact");
    append_unchecked_batch(&installation, &mut installation.create_chain(3), before);
    installation.assert_verdict(1, "(position 13) were stored after their key");
    let export = installation.read_file("export.jsonl");
    let without_idle_manifests: Vec<_> =
        export.lines().filter(|line| !is_idle_manifest(line)).collect();
    let without_idle_manifests =
        installation.write_file("export.jsonl", &without_idle_manifests.join("\n"));
    installation.assert_command(
        &["verify", "--file", &without_idle_manifests],
        1,
        "manifests were removed",
    );
}

fn is_idle_manifest(line: &str) -> bool {
    line.contains(r#"records\":12}"#)
}

fn build_swap_sql(one: u64, other: u64) -> String {
    let moves = [(one, 99), (other, one), (99, other)];
    moves
        .map(|(from, to)| format!("UPDATE batches SET position = {to} WHERE position = {from}"))
        .join(";")
}

pub fn modification_of_any_column_is_detected(backend: &Backend) {
    let installation = backend.create_installation();
    installation.store_sample();
    installation.back_up_tables();
    for column in &COLUMNS[1..] {
        let value = match *column {
            "tool" | "caller" | "workspace" | "server" | "method" | "workload" | "findings" => {
                "'other'"
            }
            "rules" | "finding_names" => "',other,'",
            "result" => "'untrimmable'",
            "decision" => "'deny'",
            "status" => "'refused'",
            "shape" | "unanswered" | "observed" | "has_intent" => "1",
            _ => "11",
        };
        installation
            .execute_sql(&format!("UPDATE calls SET {column} = {value} WHERE position = 2"));
        let expected_message = if column.ends_with("_at") { "" } else { column };
        assert!(
            installation.assert_command(&["verify"], 1, expected_message).contains("(position "),
            "{column}"
        );
        installation.restore_tables();
    }
    installation.assert_command(&["verify"], 0, "intact");
}

pub fn rolled_back_store_is_detected_and_never_signed(backend: &Backend) {
    let installation = backend.create_installation();
    let [mut chain, _] = installation.store_sample();
    installation.back_up_tables();
    let collector = installation.start_collector();
    collector.store_calls(&mut chain, 1);
    collector.stop();
    let last_good = installation.read_file("checkpoint");
    installation.restore_tables();
    installation.assert_command(&["verify"], 1, "rolled back");

    // Ingest continues while checkpoint signing fails.
    let restored_collector = installation.start_collector();
    restored_collector.store_calls(&mut chain, 0);
    assert!(
        restored_collector.collector.stop().unwrap_err().to_string().contains("does not extend")
    );
    assert_eq!(installation.read_file("checkpoint"), last_good);

    // The operator accepts the restored backup. The lost records are still reported.
    fs::remove_file(installation.get_path("checkpoint")).unwrap();
    installation.assert_command(&["verify"], 2, "there is no checkpoint");
    installation.start_collector().stop();
    installation.assert_verdict(
        3,
        &format!("records 7 to 9 of chain {} are missing", format_chain_id(&chain)),
    );
    let kept = installation.write_file("kept", &last_good);
    installation.assert_command(
        &["verify", "--checkpoint", &kept],
        1,
        "not the history that the checkpoint signs",
    );

    // A different history of the same length is not signed either.
    installation.write_file("checkpoint", &last_good);
    assert!(installation.start_collector().collector.stop().is_err());
}

#[test]
fn checkpoint_requires_a_trusted_signature() {
    let (installation, other) =
        (Backend::Sqlite.create_installation(), Backend::Sqlite.create_installation());
    installation.store_sample();
    other.store_sample();
    let genuine = installation.read_file("checkpoint");
    let by_gateway = installation.read_checkpoint().sign(&installation.read_key("signing"));
    for forged in
        [other.read_file("checkpoint"), by_gateway, genuine.replace("records 12", "records 8")]
    {
        installation.write_file("checkpoint", &forged);
        installation.assert_command(
            &["verify"],
            1,
            "the checkpoint is not signed by a trusted key",
        );
    }
    installation.write_file("checkpoint", "hello");
    installation.assert_command(&["verify"], 2, "the checkpoint is not in the expected form");
    installation
        .write_file("checkpoint", &format!("\u{feff}{}\r\n", genuine.replace('\n', "\r\n")));
    installation.assert_command(&["verify"], 0, "intact");
}

#[test]
fn empty_database_file_is_tampering_and_missing_file_is_unchecked() {
    let installation = Backend::Sqlite.create_installation();
    installation.store_sample();
    installation.write_file("trail.db", "");
    installation.assert_command(&["verify"], 1, "no trail at all");
    fs::remove_file(installation.get_path("trail.db")).unwrap();
    installation.assert_command(&["verify"], 2, "trail.db");
}
