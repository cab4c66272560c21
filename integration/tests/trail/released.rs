//! Tests that the files written by release 0.1.0 open completely and verify.

use std::{
    fs,
    path::{Path, PathBuf},
};

use rusqlite::{Connection, types::Value as SqlValue};
use serde_json::Value;
use tokio_postgres::NoTls;
use weir_integration::{
    RUNTIME, create_weir_command, find_shared_data, installation::Installation,
    installation::fixture::Backend,
};

const RECORD_COUNT: u64 = 17;

fn find_release() -> Option<PathBuf> {
    find_shared_data("released/a68ce6a")
}

/// Creates an installation with the released store, at schema version 2, and its checkpoint and keys.
fn create_released_installation(backend: &Backend, release: &Path) -> Installation {
    let installation = backend.create_installation();
    for file in ["trail.db", "checkpoint"] {
        fs::write(installation.get_path(file), fs::read(release.join(file)).unwrap()).unwrap();
    }
    let released_keys = fs::read_to_string(release.join("trusted-keys.yaml")).unwrap();
    let (_, entries) = released_keys.split_once("\nkeys:\n").unwrap();
    installation
        .write_file("trusted-keys.yaml", &(installation.read_file("trusted-keys.yaml") + entries));
    if let Some(url) = &installation.url {
        let script = dump_for_postgres(&installation.get_path("trail.db"));
        fs::remove_file(installation.get_path("trail.db")).unwrap();
        RUNTIME.block_on(async {
            let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
            tokio::spawn(connection);
            client.batch_execute(&script).await.unwrap();
        });
    }
    installation
}

/// Translates the schema and the rows of the SQLite database `path` to PostgreSQL statements.
fn dump_for_postgres(path: &Path) -> String {
    let database = Connection::open(path).unwrap();
    let query = |query: &str| -> Vec<Vec<SqlValue>> {
        let mut statement = database.prepare(query).unwrap();
        let width = statement.column_count();
        let rows = statement.query_map([], |row| (0..width).map(|index| row.get(index)).collect());
        rows.unwrap().map(Result::unwrap).collect()
    };
    let format_literal = |value: &SqlValue| match value {
        SqlValue::Null => "NULL".to_owned(),
        SqlValue::Integer(number) => number.to_string(),
        SqlValue::Real(number) => number.to_string(),
        SqlValue::Text(text) => format!("'{}'", text.replace('\'', "''")),
        SqlValue::Blob(bytes) => format!("'\\x{}'", hex::encode(bytes)),
    };
    let mut script = String::new();
    for object in query("SELECT name, sql FROM sqlite_schema WHERE sql IS NOT NULL") {
        let [SqlValue::Text(name), SqlValue::Text(definition)] = &object[..] else { panic!() };
        let definition = definition.replace("INTEGER", "BIGINT").replace("BLOB", "BYTEA");
        script += &format!("{};\n", definition.replace("WITHOUT ROWID", ""));
        if definition.starts_with("CREATE TABLE") {
            for row in query(&format!("SELECT * FROM {name}")) {
                let values: Vec<_> = row.iter().map(format_literal).collect();
                script += &format!("INSERT INTO {name} VALUES ({});\n", values.join(", "));
            }
        }
    }
    script
}

/// Asserts that `actual` has every field of `released` with the same value. It may have more.
#[track_caller]
fn assert_contains_fields(actual: &Value, released: &Value, path: &str) {
    match (actual, released) {
        (Value::Object(actual), Value::Object(released)) => {
            for (key, value) in released {
                assert!(actual.contains_key(key), "{path}/{key} is missing");
                assert_contains_fields(&actual[key], value, &format!("{path}/{key}"));
            }
        }
        (Value::Array(actual), Value::Array(released)) => {
            assert_eq!(actual.len(), released.len(), "length of {path}");
            for (index, (actual, released)) in actual.iter().zip(released).enumerate() {
                assert_contains_fields(actual, released, &format!("{path}/{index}"));
            }
        }
        _ => assert_eq!(actual, released, "{path}"),
    }
}

#[track_caller]
fn assert_matches_release(installation: &Installation, release: &Path) {
    let parse_lines = |text: &str| -> Value {
        text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    };
    for (arguments, file) in
        [(&["events", "--json"][..], "events.jsonl"), (&["export"], "export.jsonl")]
    {
        let released = parse_lines(&fs::read_to_string(release.join(file)).unwrap());
        assert_contains_fields(
            &parse_lines(&installation.assert_command(arguments, 0, "")),
            &released,
            file,
        );
    }
    let intact = format!("intact: read {RECORD_COUNT} records");
    installation.assert_verdict(0, &intact);
    let [checkpoint, export] =
        ["checkpoint", "export.jsonl"].map(|file| release.join(file).display().to_string());
    installation.assert_command(&["verify", "--checkpoint", &checkpoint], 0, &intact);
    installation.assert_command(&["verify", "--file", &export], 0, &intact);
}

pub fn released_store_verifies_before_and_after_migration(backend: &Backend) {
    let Some(release) = find_release() else { return };
    let installation = create_released_installation(backend, &release);
    assert_matches_release(&installation, &release);

    installation.start_collector().stop();
    assert_matches_release(&installation, &release);

    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    collector.store_calls(&mut chain, 2);
    collector.store_calls(&mut chain, 0);
    collector.stop();
    installation.assert_verdict(0, &format!("intact: read {} records", RECORD_COUNT + 4));
}

#[test]
fn released_rule_file_is_valid() {
    let Some(release) = find_release() else { return };
    let mut command = create_weir_command();
    let output = command.args(["rules", "check"]).arg(release.join("rules.yaml")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
