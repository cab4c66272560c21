//! Tests of `weir verify --file` on the events that sinks have sent.

use std::fs;

use serde_json::{Value, json};
use weir_integration::{create_weir_command, wait_until};

use crate::fixture::*;

fn build_file_sink(name: &str) -> Value {
    json!({ "name": name, "type": "ocsf", "path": name })
}

/// Verifies `lines` as an auditor does, with only the trusted keys.
#[track_caller]
fn assert_verdict(fixture: &Fixture, lines: &[Value], code: i32, expected_message: &str) {
    fixture.write_file("dump", &lines.iter().map(|line| format!("{line}\r\n")).collect::<String>());
    assert_file_verdict(fixture, "dump", code, expected_message);
}

#[track_caller]
fn assert_file_verdict(fixture: &Fixture, file: &str, code: i32, expected_message: &str) {
    let mut command = create_weir_command();
    command
        .args(["verify", "--data", "/nonexistent", "--file"])
        .arg(fixture.installation.get_path(file));
    let output = command
        .arg("--trusted-keys")
        .arg(fixture.installation.get_path("trusted-keys.yaml"))
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(code) && text.contains(expected_message),
        "expected {code} and {expected_message:?}, got {}:\n{text}",
        output.status
    );
}

/// Runs a collector that stores two batches of two records.
fn store_two_calls(fixture: &mut Fixture) {
    let collector = fixture.start_collector();
    fixture.store_calls(&collector, 2);
    fixture.store_calls(&collector, 0);
    collector.stop();
}

fn read_lines(fixture: &Fixture, file: &str) -> Vec<Value> {
    parse_json_lines(fixture.read_file(file).as_bytes())
}

#[test]
fn each_removal_from_an_ocsf_file_is_detected() {
    let mut fixture = Fixture::new([build_file_sink("lake")]);
    (0..2).for_each(|_| store_two_calls(&mut fixture));
    assert_file_verdict(&fixture, "lake", 0, "intact: read 8 records");
    let lines = read_lines(&fixture, "lake");
    let find_record = |position| {
        lines.iter().position(|line| get_position(&line["unmapped"]) == Some(position)).unwrap()
    };
    let remove_lines = |is_removed: &dyn Fn(&Value) -> bool| {
        Vec::from_iter(lines.iter().filter(|line| !is_removed(&line["unmapped"])).cloned())
    };
    for position in 1..=8 {
        let remaining = remove_lines(&|event| get_position(event) == Some(position));
        assert_verdict(&fixture, &remaining, 1, "are missing");
    }
    let remaining = remove_lines(&|event| matches!(get_position(event), Some(3..=4)));
    assert_verdict(&fixture, &remaining, 1, "the records at positions 3 to 4 are missing");
    // The last records are removed with their manifest.
    let remaining = remove_lines(&|event| {
        get_position(event) > Some(4) || event["manifests"].to_string().contains(r#"records\":8"#)
    });
    assert_verdict(&fixture, &remaining, 1, "the checkpoint covers position 8");
    assert_verdict(
        &fixture,
        &remove_lines(&|event| event["type"] == "manifests.written"),
        2,
        "`filter`",
    );
    assert_verdict(
        &fixture,
        &remove_lines(&|event| event["type"] == "checkpoint.signed"),
        2,
        "no checkpoint",
    );

    for (position, pointer, path) in [
        (1, "/unmapped/record/call/request/target", "`call.request.target`"),
        (3, "/unmapped/call/tool", "`unmapped.call.tool`"),
        (3, "/actor/user/uid", "`actor.user.uid`"),
    ] {
        let (mut modified, index) = (lines.clone(), find_record(position));
        *modified[index].pointer_mut(pointer).unwrap() = "other".into();
        assert_verdict(&fixture, &modified, 1, &format!("line {}: {path}", index + 1));
        // A modified duplicate is detected too.
        let duplicated = [&lines[..], &modified[index..=index]].concat();
        assert_verdict(&fixture, &duplicated, 1, &format!("line {}: ", duplicated.len()));
    }
}

#[test]
fn dump_of_each_format_verifies_in_any_order_and_with_duplicates() {
    let receivers = Format::ALL.map(Receiver::start);
    let mut fixture = Fixture::new(receivers.iter().map(Receiver::build_config));
    (0..2).for_each(|_| store_two_calls(&mut fixture));
    let mut random = fastrand::Rng::with_seed(1);
    for receiver in &receivers {
        let mut lines: Vec<Value> = match receiver.format {
            // The OpenTelemetry Collector's file exporter writes the OTLP JSON encoding.
            Format::Otlp => (receiver.list_events().iter())
                .map(|event| json!({ "body": { "stringValue": event.to_string() } }))
                .map(|record| json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": [record] }] }] }))
                .collect(),
            _ => (receiver.mock.list_requests().iter())
                .flat_map(|request| parse_json_lines(&request.body))
                .collect(),
        };
        lines.extend_from_within(..lines.len() / 2);
        random.shuffle(&mut lines);
        assert_verdict(&fixture, &lines, 0, "intact: read 8 records");
        let mut events = receiver.list_events();
        events.retain(|event| get_position(event) != Some(6));
        assert_verdict(&fixture, &events, 1, "positions 6 to 6 are missing");
    }
}

#[test]
fn copy_that_starts_after_the_first_record_reports_its_start() {
    let mut fixture = Fixture::new([build_file_sink("rotated")]);
    store_two_calls(&mut fixture);
    let mut recent = build_file_sink("recent");
    recent["from"] = "now".into();
    fixture.set_sinks([build_file_sink("rotated"), recent]);
    let collector = fixture.start_collector();
    let position = fixture.store_calls(&collector, 2);
    fixture.wait_for_status("rotated", |status| status.position == position);
    fs::rename(
        fixture.installation.get_path("rotated"),
        fixture.installation.get_path("rotated.1"),
    )
    .unwrap();
    fixture.store_calls(&collector, 0);
    collector.stop();
    store_two_calls(&mut fixture);

    assert_file_verdict(&fixture, "recent", 3, "absent: 4 records");
    assert_file_verdict(&fixture, "rotated", 3, "incomplete");
    let both = fixture.read_file("rotated") + "{\"partial\n" + &fixture.read_file("rotated.1");
    fixture.write_file("both", &both);
    assert_file_verdict(&fixture, "both", 0, "intact: read 12 records");
    let mut lines = read_lines(&fixture, "recent");
    lines.retain(|line| get_position(&line["unmapped"]) != Some(7));
    assert_verdict(&fixture, &lines, 1, "positions 7 to 7 are missing");
}

#[test]
fn sink_that_was_added_after_a_prune_verifies() {
    let mut fixture = Fixture::new([]);
    store_two_calls(&mut fixture);
    let collector = fixture.start_collector_with(&["--retain=1ms"], "info");
    let list_calls =
        || fixture.installation.create_command("events").arg("--json").output().unwrap().stdout;
    wait_until("pruning", || list_calls().is_empty());
    collector.stop();
    fixture.set_sinks([build_file_sink("lake")]);
    store_two_calls(&mut fixture);
    assert_file_verdict(&fixture, "lake", 0, "pruned by a signed statement: 4 records");
}

#[test]
fn file_with_two_trails_cannot_be_checked() {
    let mut fixtures = [(); 2].map(|()| Fixture::new([build_file_sink("lake")]));
    fixtures.iter_mut().for_each(store_two_calls);
    let lines = fixtures.each_ref().map(|fixture| read_lines(fixture, "lake")).concat();
    assert_verdict(&fixtures[0], &lines, 2, "2 different trails");
}
