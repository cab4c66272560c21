//! Tests that delivery is at-least-once, ordered, and from one replica at a time.

use std::{collections::BTreeSet, fs, time::Duration};

use serde_json::{Value, json};
use weir_audit::proto::{Decision, Ending, Judgement, Outcome, Refusal, Request, Shape};
use weir_collector::{Store, proof::Checkpoint, store::trail, time};
use weir_integration::{
    Reply, TEST_TIMEOUT,
    installation::Installation,
    postgres::Postgres,
    traffic::{self, build_call_record, build_finding, build_name},
    wait_until,
};

use crate::fixture::*;

#[test]
fn receivers_get_every_record_after_errors_and_timeouts() {
    let receivers = Format::ALL.map(Receiver::start);
    let healthy = Receiver::start(Format::Splunk);
    let sinks =
        receivers.iter().map(|receiver| receiver.build_config_with(json!({ "timeout": "2s" })));
    let mut fixture =
        Fixture::new(sinks.chain([healthy.build_config_with(json!({ "name": "healthy" }))]));
    let collector = fixture.start_collector();
    let faults = [
        (Reply::new(500, TOKEN), "returned status 500"),
        (Reply::new(401, TOKEN), "check the credentials"),
        (Reply::accepted().delay(TEST_TIMEOUT), "timed out"),
    ];
    for (fault, expected_message) in faults {
        receivers.iter().for_each(|receiver| receiver.fail(fault.clone()));
        let before = fixture.chain.head.number;
        let last = fixture.store_calls(&collector, 5);
        healthy.wait_for_records(last);
        for receiver in &receivers {
            assert_eq!(
                fixture.wait_for_error(&receiver.format.get_name(), expected_message).position,
                before
            );
        }
        fixture.wait_for_status("otlp", |status| {
            status.behind == last - before && status.lag_seconds > 0
        });
        receivers.iter().for_each(Receiver::recover);
        for receiver in &receivers {
            receiver.wait_for_records(last);
            let status = fixture.wait_for_status(&receiver.format.get_name(), |it| {
                it.behind == 0 && it.trouble.is_none()
            });
            assert_eq!((status.rejected, status.lag_seconds), (0, 0));
        }
    }
    let log = collector.daemon.read_log();
    assert!(log.contains("sink otlp recovered") && !log.contains(TOKEN), "{log}");
}

#[test]
fn restart_resumes_inside_a_batch() {
    let receiver = Receiver::start(Format::Webhook);
    receiver.reject_with(|request| {
        (get_position(&request.json()["data"]) > Some(7)).then(|| Reply::new(503, ""))
    });
    let mut fixture = Fixture::new([receiver.build_config()]);
    let collector = fixture.start_collector();
    fixture.store_calls(&collector, 10);
    let last = fixture.store_calls(&collector, 0);
    fixture.wait_for_error("webhook", "503");
    collector.stop();

    receiver.recover();
    let _collector = fixture.start_collector();
    receiver.wait_for_records(last);
    assert!(receiver.list_positions().into_iter().eq(1..=last));
    // Most of the matching start records were sent before the restart.
    let ends = receiver.list_events().into_iter().filter(|event| event["type"] == "call.ended");
    assert_eq!(ends.filter(|event| event["call"]["tool"].is_string()).count(), 10);
    let requests = receiver.mock.list_requests();
    let eighth = requests.iter().filter(|request| get_position(&request.json()["data"]) == Some(8));
    assert_eq!(
        BTreeSet::from_iter(eighth.map(|request| request.get_header("webhook-id"))).len(),
        1
    );
}

#[test]
fn stalled_receiver_blocks_neither_ingest_nor_shutdown() {
    let receiver = Receiver::start(Format::Otlp);
    receiver.fail(Reply::accepted().delay(10 * TEST_TIMEOUT));
    let mut fixture = Fixture::new([receiver.build_config_with(json!({ "timeout": "1h" }))]);
    let collector = fixture.start_collector();
    wait_until("a request", || !receiver.mock.list_requests().is_empty());
    let last = (0..20).map(|_| fixture.store_calls(&collector, 5)).max().unwrap();
    collector.stop();

    receiver.recover();
    let _collector = fixture.start_collector();
    receiver.wait_for_records(last);
}

fn assert_lease_failover(installation: Installation) {
    let receivers = [Format::Splunk; 2].map(Receiver::start);
    let mut fixture = Fixture::from_installation(installation, [receivers[0].build_config()]);
    let first = fixture.start_collector();
    // Use the same sink with a different address to identify the replica that sends.
    fixture.set_sinks([receivers[1].build_config()]);
    let second = fixture.start_collector();
    fixture.store_calls(&first, 5);
    let sent = fixture.store_calls(&second, 5);
    receivers[0].wait_for_records(sent);
    fixture.wait_for_status("splunk", |status| status.position == sent);

    receivers[0].fail(Reply::accepted().delay(TEST_TIMEOUT));
    let last = fixture.store_calls(&second, 5);
    fixture.wait_for_status("splunk", |status| status.lag_seconds > 1);
    assert!(receivers[1].mock.list_requests().is_empty());
    drop(first);
    wait_until("the other replica", || {
        receivers[1].list_positions().into_iter().eq(sent + 1..=last)
    });
}

#[test]
fn sink_lease_fails_over_on_sqlite() {
    assert_lease_failover(Installation::new(None));
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn sink_lease_fails_over_on_postgres() {
    let postgres = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    assert_lease_failover(Installation::new(Some(postgres.create_schema())));
}

#[test]
fn retention_waits_for_a_sink() {
    let receiver = Receiver::start(Format::Splunk);
    receiver.fail(Reply::new(503, ""));
    let mut fixture = Fixture::new([receiver.build_config()]);
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 5);
    collector.stop();

    let _collector = fixture.start_collector_with(&["--retain=1ms"], "info");
    let store = Store::open(fixture.installation.get_database()).unwrap();
    let size = || {
        Checkpoint::parse(&store.read(trail::get_trail).unwrap().checkpoint.unwrap())
            .unwrap()
            .tree
            .size
    };
    let covering = size();
    wait_until("the records to be due for pruning", || size() > covering);
    std::thread::sleep(Duration::from_millis(500));
    let is_pruned = || {
        fixture
            .installation
            .create_command("events")
            .arg("--json")
            .output()
            .unwrap()
            .stdout
            .is_empty()
    };
    assert!(!is_pruned());
    receiver.recover();
    receiver.wait_for_records(last);
    wait_until("pruning", is_pruned);
}

#[test]
fn each_sink_receives_the_records_that_match_its_filter() {
    let cases = [
        (json!({ "filter": [{ "tools": ["delete_*"] }] }), vec![2, 5]),
        (json!({ "filter": [{ "statuses": ["refused"] }, { "findings": ["*"] }] }), vec![4, 5]),
        (json!({ "filter": [{ "types": ["call.ended"], "tools": ["get_*"] }] }), vec![4, 6, 7]),
        (json!({ "filter": [{ "statuses": ["error"], "tools": ["get_slow"] }] }), vec![7]),
        (json!({ "filter": [{ "workloads": ["other/*"] }] }), vec![]),
        (json!({ "filter": [{ "decisions": ["deny"] }], "checkpoints": false }), vec![]),
        (json!({ "from": "now" }), vec![4, 5, 6, 7]),
    ];
    let mut fixture = Fixture::new([]);
    let collector = fixture.start_collector();
    let ids = [(); 4].map(|()| fixture.chain.next_id());
    let requests = ["get_user", "delete_user", "get_slow"].map(|tool| Request {
        target: build_name(tool),
        ..traffic::generate_request(&mut fixture.chain.random)
    });
    let start = |index: usize| {
        build_call_record(time::now(), ids[index], Some(requests[index].clone()), None)
    };
    fixture.store_records(&collector, &[0, 1, 2].map(start));
    collector.stop();

    let sink = |(index, (overrides, _)): (usize, &(Value, _))| {
        let mut sink = overrides.clone();
        sink["name"] = index.to_string().into();
        (sink["type"], sink["path"]) = ("ocsf".into(), format!("{index}.jsonl").into());
        sink
    };
    fixture.set_sinks(cases.iter().enumerate().map(sink));
    let collector = fixture.start_collector();
    let ended = |ending: Ending| Outcome { ending: ending.into(), ..Outcome::default() };
    let end =
        |index: usize, outcome| build_call_record(time::now(), ids[index], None, Some(outcome));
    let response = Request {
        shape: Shape::Answer.into(),
        link: requests[2].link.clone(),
        ..Request::default()
    };
    let failed = Outcome { tool_error: true, ..Outcome::default() };
    let last = fixture.store_records(
        &collector,
        &[
            end(0, Outcome { judgement: Some(build_finding("email")), ..Outcome::default() }),
            end(1, ended(Ending::Refused)),
            end(2, ended(Ending::Deferred)),
            build_call_record(time::now(), ids[3], Some(response), Some(failed)),
        ],
    );
    for index in 0..cases.len() {
        fixture.wait_for_status(&index.to_string(), |status| status.position == last);
    }
    // Stop first, so that no file is read while a checkpoint line is partially written.
    collector.stop();
    for (index, (settings, expected)) in cases.iter().enumerate() {
        let lines = parse_json_lines(fixture.read_file(&format!("{index}.jsonl")).as_bytes());
        let positions: Vec<_> =
            lines.iter().filter_map(|line| get_position(&line["unmapped"])).collect();
        assert_eq!(&positions, expected, "{settings}");
        assert_eq!(lines.len() > positions.len(), settings["checkpoints"] != false, "{settings}");
    }
}

#[test]
fn file_sink_handles_a_partial_line_and_rotation() {
    let mut fixture = Fixture::new([
        json!({ "name": "lake", "type": "ocsf", "path": "out.jsonl", "checkpoints": false }),
    ]);
    fixture.write_file("out.jsonl", r#"{"class_uid":60"#);
    let collector = fixture.start_collector();
    let first = fixture.store_calls(&collector, 3);
    fixture.wait_for_status("lake", |status| status.position == first);
    fs::rename(
        fixture.installation.get_path("out.jsonl"),
        fixture.installation.get_path("old.jsonl"),
    )
    .unwrap();
    let last = fixture.store_calls(&collector, 3);
    fixture.wait_for_status("lake", |status| status.position == last);

    let both = fixture.read_file("old.jsonl") + &fixture.read_file("out.jsonl");
    let lines = parse_json_lines(both.split_once('\n').unwrap().1.as_bytes());
    assert!(lines.iter().filter_map(|line| get_position(&line["unmapped"])).eq(1..=last));
}

fn execute_sql(fixture: &Fixture, statement: &str) {
    let store = Store::open(fixture.installation.get_database()).unwrap();
    store.write(|transaction| transaction.execute(statement, &[])).unwrap();
}

#[test]
fn lease_from_before_a_backward_clock_step_is_taken_over() {
    let receiver = Receiver::start(Format::Splunk);
    let mut fixture = Fixture::new([receiver.build_config()]);
    fixture.start_collector().stop();
    execute_sql(
        &fixture,
        &format!("UPDATE sinks SET turn_ends = turn_ends + {}", 365 * 86_400 * time::SECOND),
    );
    let collector = fixture.start_collector();
    receiver.wait_for_records(fixture.store_calls(&collector, 2));
}

#[test]
fn sink_follows_its_stored_cursor_back_after_a_database_rollback() {
    let receiver = Receiver::start(Format::Splunk);
    let mut fixture = Fixture::new([receiver.build_config()]);
    let collector = fixture.start_collector();
    let last = fixture.store_calls(&collector, 4);
    fixture.wait_for_status("splunk", |status| status.position == last);
    execute_sql(&fixture, "UPDATE cursors SET position = 2 WHERE name = 'sink/splunk'");
    wait_until("the records after the cursor", || receiver.list_positions() == [1, 2, 3, 4, 3, 4]);
}

#[test]
fn refusal_is_reported_with_its_own_cause_and_rule() {
    let receivers = [Format::Splunk; 2].map(Receiver::start);
    let by_rule = json!({ "name": "limits", "filter": [{ "rules": ["hourly-*"] }] });
    let mut fixture =
        Fixture::new([receivers[0].build_config(), receivers[1].build_config_with(by_rule)]);
    let collector = fixture.start_collector();
    let allowed = Judgement { rule: build_name("readers"), ..Judgement::default() };
    let mut records = Vec::new();
    for (refusal, rule) in
        [(Refusal::RateLimit, build_name("hourly-limit")), (Refusal::Finding, None)]
    {
        let request = Request { judgement: Some(allowed.clone()), ..Request::default() };
        let (decision, refusal) = (Decision::Deny.into(), refusal.into());
        let judgement = Some(Judgement { decision, refusal, rule, ..Judgement::default() });
        let outcome = Outcome { ending: Ending::Refused.into(), judgement, ..Outcome::default() };
        let id = fixture.chain.next_id();
        records.extend([
            build_call_record(1, id, Some(request), None),
            build_call_record(2, id, None, Some(outcome)),
        ]);
    }
    receivers[0].wait_for_records(fixture.store_records(&collector, &records));
    collector.stop();
    let events = receivers[0].list_events();
    let calls = events.iter().filter_map(|event| event.get("call"));
    let expected = json!([
        ["allow", null, "readers"],
        ["deny", "rate_limit", "hourly-limit"],
        ["allow", null, "readers"],
        ["deny", "finding", null],
    ]);
    let summarize = |call: &Value| json!([call["decision"], call["cause"], call["rule"]]);
    assert_eq!(calls.map(summarize).collect::<Value>(), expected);
    assert_eq!(receivers[1].list_positions(), [2]);
}
