//! Tests of verifying an export with only the public keys and a checkpoint.

use serde_json::Value;
use weir_integration::{
    create_weir_command,
    installation::fixture::{Backend, format_chain_id},
};

#[test]
fn each_export_modification_is_detected_and_located() {
    let installation = Backend::Sqlite.create_installation();
    let [a, b] = installation.store_sample().each_ref().map(format_chain_id);
    let export = installation.assert_command(&["export"], 0, "");
    // Line 1 is manifest 1; lines 2 to 9 are positions 1 to 8; line 10 is manifest 2.
    let lines: Vec<String> = export.lines().map(String::from).collect();
    let assert_detected = |expected_message: &str, modify: &dyn Fn(&mut Vec<String>)| {
        let mut lines = lines.clone();
        modify(&mut lines);
        installation.assert_command(
            &["verify", "--file", &installation.write_file("export.jsonl", &lines.join("\n"))],
            1,
            expected_message,
        );
    };
    let edit = |line: &mut String, pointer: &str, value: Value| {
        let mut parsed: Value = serde_json::from_str(line).unwrap();
        *parsed.pointer_mut(pointer).unwrap() = value;
        *line = parsed.to_string();
    };
    let bytes_of = |line: &str| serde_json::from_str::<Value>(line).unwrap()["bytes"].clone();

    assert_detected("line 3: `call.request.target`", &|lines| {
        edit(&mut lines[2], "/call/request/target", "x".into())
    });
    assert_detected("line 3: `call.request.caller`", &|lines| {
        edit(&mut lines[2], "/call/request/caller", Value::Null)
    });
    assert_detected("line 3: `note`", &|lines| {
        lines[2] = lines[2].replacen('{', "{\"note\":1,", 1)
    });
    assert_detected("line 3: `workload`", &|lines| {
        lines[2] = lines[2].replace("\"workload\":\"shop/tracker\",", "")
    });
    assert_detected("line 3: `batch.fork`", &|lines| {
        edit(&mut lines[2], "/batch/fork", true.into())
    });
    assert_detected("line 3: ", &|lines| {
        let other = bytes_of(&lines[1]);
        edit(&mut lines[2], "/bytes", other);
    });
    assert_detected(&format!("line 3: record 2 of chain {a} should come next"), &|lines| {
        _ = lines.remove(2)
    });
    assert_detected(&format!("line 2: record 1 of chain {a} should come next"), &|lines| {
        lines.swap(1, 2)
    });
    assert_detected("line 3: record 2", &|lines| lines.insert(2, lines[1].clone()));
    assert_detected(&format!("chain {a} (position 1) are replayed"), &|lines| {
        lines.extend(lines[1..3].to_vec())
    });
    assert_detected(&format!("manifest 2 lists records 1 to 4 of chain {b}"), &|lines| {
        lines.retain(|line| !line.contains(&format!("\"chain\":\"{b}\"")));
    });
    assert_detected("line 5: it is not a whole line", &|lines| lines[4].truncate(100));
    assert_detected("its first line is not a whole line", &|lines| lines[0].truncate(20));
    for index in 0..lines.len() {
        assert_detected("", &|lines| lines.truncate(index));
        assert_detected("", &|lines| _ = lines.remove(index));
    }
}

#[test]
fn export_verifies_offline_with_any_whitespace() {
    let installation = Backend::Sqlite.create_installation();
    let [mut chain, _] = installation.store_sample();
    let saved = installation.write_file("saved", "");
    let export = installation.assert_command(&["export", "--save-checkpoint", &saved], 0, "");
    let respaced = |line| format!(" {}\r\n\r\n", serde_json::from_str::<Value>(line).unwrap());
    let file = installation.write_file(
        "export.jsonl",
        &format!("\u{feff}{}", export.lines().map(respaced).collect::<String>()),
    );

    // Idle checkpoints keep the export valid. After a new record it is reported as truncated.
    installation.start_collector().stop();
    installation.assert_command(&["verify", "--file", &file], 0, "intact: read 12 records");
    let collector = installation.start_collector();
    collector.store_calls(&mut chain, 1);
    installation.assert_verdict(0, "3 records newer than the checkpoint");
    collector.stop();
    installation.assert_command(
        &["verify", "--file", &file],
        1,
        "the export is older than the checkpoint",
    );

    let mut offline = create_weir_command();
    offline.args(["verify", "--data", "/nonexistent", "--file", &file, "--checkpoint", &saved]);
    assert!(
        offline
            .arg("--trusted-keys")
            .arg(installation.get_path("trusted-keys.yaml"))
            .output()
            .unwrap()
            .status
            .success()
    );
}
