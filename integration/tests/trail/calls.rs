//! Tests of joining records into calls and of querying calls.

use serde_json::{Value, json};
use weir_audit::{
    DigestKind,
    proto::{record::Event, *},
};
use weir_collector::{
    model::filter::Filter,
    query::{self, Page},
    store::{
        chains,
        totals::{self, DAY, Dimension, HOUR, MINUTE},
    },
    time,
};
use weir_integration::{
    installation::fixture::Backend,
    process::Daemon,
    traffic::{
        self, Chain, build_call_record, build_finding, build_name, build_record, compute_digest,
    },
    wait_until,
};

/// Returns the start, end and response records of a call whose error response arrives on another
/// stream.
pub fn create_deferred_call(chain: &mut Chain, time: i64) -> [Record; 3] {
    let (id, request) = (chain.next_id(), traffic::generate_request(&mut chain.random));
    let deferred =
        Outcome { ending: Ending::Deferred.into(), http_status: 202, ..Outcome::default() };
    let response =
        Request { shape: Shape::Answer.into(), link: request.link.clone(), ..Request::default() };
    let result = Outcome {
        rpc_code: Some(-32000),
        judgement: Some(build_finding("card")),
        ..Outcome::default()
    };
    [
        build_call_record(
            time,
            id,
            Some(Request { judgement: Some(build_finding("email")), ..request }),
            None,
        ),
        build_call_record(time + 10, id, None, Some(deferred)),
        build_call_record(time + 5000, chain.next_id(), Some(response), Some(result)),
    ]
}

pub fn records_join_in_any_order(backend: &Backend) {
    let installation = backend.create_installation();
    let collector = installation.start_collector();
    let mut chains = [1, 2, 3].map(|seed| installation.create_chain(seed));
    let mut random = fastrand::Rng::with_seed(7);
    let mut records = Vec::new();
    for call in 0..60 {
        let [start, end, answer] = create_deferred_call(&mut chains[call % 3], time::now());
        // Duplicate some records on different chains, as happens after an adoption.
        records.extend([start.clone(), end.clone()].into_iter().filter(|_| random.u8(..4) == 0));
        records.extend([start, end, answer]);
        records.extend(chains[call % 3].generate_records(time::now(), 1));
    }
    random.shuffle(&mut records);
    while !records.is_empty() {
        let batch = records.split_off(records.len().saturating_sub(random.usize(1..40)));
        collector.store_records(&mut chains[random.usize(..3)], &batch);
    }
    collector.stop();

    installation.assert_verdict(0, "intact");
    assert_eq!(installation.list_events(&[]).len(), 120);
    let joined = installation.list_events(&["--finding", "card"]);
    assert_eq!(joined.len(), 60);
    for call in joined {
        assert_eq!(
            (&call["status"], &call["outcome"]["ending"]),
            (&json!("error"), &json!("deferred"))
        );
        assert_eq!(call["answer"]["outcome"]["rpc_code"], -32000);
        assert_eq!(call["answer"]["request"]["link"], call["request"]["link"]);
    }
    let unknown = installation.assert_command(&["events", "--status", "unknown"], 0, "");
    assert_eq!(unknown.matches("outcome unknown").count(), 3);
    let kinds = installation
        .open_store()
        .read(|transaction| {
            totals::list_totals_by_name(transaction, Dimension::Finding, 0..i64::MAX)
        })
        .unwrap();
    let card = &kinds.iter().find(|(kind, _)| kind == "card").unwrap().1;
    assert_eq!(
        (card.calls, card.errors, card.latency[2], card.duration_micros),
        (60, 60, 60, 300_000)
    );
}

pub fn sessions_and_tasks_are_joined(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let (session, task) =
        (compute_digest(DigestKind::Session, "s"), compute_digest(DigestKind::Task, "t"));
    let create_request = |method| Request {
        method: build_name(method),
        session: session.clone(),
        ..Request::default()
    };
    let client = Caller { declared_client: build_name("Example IDE"), ..Caller::default() };
    let messages = [
        (create_request("tools/call"), Outcome { task: task.clone(), ..Outcome::default() }),
        (
            Request { session: None, caller: Some(client), ..create_request("initialize") },
            Outcome { session: session.clone(), ..Outcome::default() },
        ),
        (
            Request { task: task.clone(), ..create_request("tasks/result") },
            Outcome { tool_error: true, ..Outcome::default() },
        ),
        (Request { task, ..create_request("tasks/get") }, Outcome::default()),
    ];
    let mut records = Vec::from(messages.map(|(request, outcome)| {
        build_call_record(1, chain.next_id(), Some(request), Some(outcome))
    }));
    // A record of another workload with the same ids is a separate call.
    records.push(Record { workload: build_name("other"), ..records[0].clone() });
    records.push(build_record(2, Event::Heartbeat(Status { pings: 3, ..Status::default() })));
    collector.store_records(&mut chain, &records);
    collector.stop();

    let calls = installation.list_events(&[]);
    let clients: Vec<_> =
        calls.iter().map(|call| call["request"]["caller"]["declared_client"].as_str()).collect();
    assert_eq!(
        clients,
        [Some("Example IDE"), Some("Example IDE"), Some("Example IDE"), Some("Example IDE"), None]
    );
    assert_eq!(calls[0]["task_result"]["id"], calls[2]["id"]);
    assert_eq!(calls[0]["task_result"]["outcome"]["tool_error"], true);
    assert_eq!(calls[3]["task_of"], calls[0]["id"]);
    assert_eq!(calls[4]["task_result"], Value::Null);
    assert_eq!(
        installation
            .open_store()
            .read(|transaction| chains::list_newest_chains(transaction, 9))
            .unwrap()[0]
            .status_position,
        Some(6)
    );
    installation.assert_verdict(0, "intact");
}

pub fn filters_and_pagination_return_matching_calls(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let midnight = time::parse("2026-03-01").unwrap();
    for batch_index in 0..=110 {
        let records = chain.generate_records(
            midnight + batch_index * 41 * MINUTE,
            if batch_index < 110 { 10 } else { 0 },
        );
        collector.store_records(&mut chain, &records);
    }
    collector.stop();
    let all = installation.list_events(&[]);
    assert_eq!(all.len(), 1100);
    let matching = |predicate: &dyn Fn(&Value) -> bool| {
        all.iter().filter(|call| predicate(call)).cloned().collect::<Vec<_>>()
    };
    for (filter, field) in [
        ("--workspace", "/request/caller/workspace"),
        ("--caller", "/request/caller/user"),
        ("--server", "/server"),
        ("--tool", "/tool"),
        ("--fingerprint", "/request/fingerprint"),
        ("--fingerprint", "/request/session"),
        ("--id", "/id"),
    ] {
        let value = all[500].pointer(field).unwrap();
        let found = installation.list_events(&[filter, value.as_str().unwrap()]);
        assert_eq!(found, matching(&|call| call.pointer(field) == Some(value)), "{filter}");
    }
    let with_findings = matching(&|call| !call["outcome"]["judgement"].is_null());
    assert_eq!(installation.list_events(&["--finding", "any"]), with_findings);
    assert_eq!(
        installation.list_events(&["--finding", "email", "-n", "2"]),
        with_findings[with_findings.len() - 2..]
    );
    for unmatched_filter in ["--finding=ssn", "--decision=deny", "--tool=' OR 1=1 --", "--since=1h"]
    {
        assert!(installation.list_events(&[unmatched_filter]).is_empty(), "{unmatched_filter}");
    }
    let (since, until) = ("2026-03-01T05:00:00Z", "2026-03-03T07:00:00Z");
    let in_range = matching(&|call| (since..until).contains(&call["time"].as_str().unwrap()));
    assert_eq!(installation.list_events(&["--since", since, "--until", until]), in_range);

    let store = installation.open_store();
    let range = time::parse(since).unwrap()..time::parse(until).unwrap();
    for dimension in [Dimension::All, Dimension::Tool, Dimension::Caller] {
        let named = store
            .read(|transaction| totals::list_totals_by_name(transaction, dimension, range.clone()))
            .unwrap();
        assert_eq!(named.iter().map(|(_, sums)| sums.calls).sum::<i64>(), in_range.len() as i64);
    }
    // A failed call saves nothing.
    let successes = all.iter().filter(|call| call["outcome"]["tool_error"] != true);
    let saved: i64 =
        successes.filter_map(|call| call["outcome"]["trim"]["bytes_saved"].as_i64()).sum();
    for grain in [MINUTE, HOUR, DAY] {
        let series = store
            .read(|transaction| totals::list_time_series(transaction, grain, 0..i64::MAX))
            .unwrap();
        assert_eq!(series.iter().map(|(_, sums)| sums.bytes_saved).sum::<i64>(), saved);
    }
    let page = |from| {
        store
            .read(|transaction| {
                query::list_calls(transaction, &Filter::default(), Page::Before(from), 7)
            })
            .unwrap()
    };
    assert_eq!(json!(page(page(u64::MAX)[6].get_position())[0]), all[1100 - 8]);
}

#[test]
fn invalid_filter_error_names_the_parameter() {
    let installation = Backend::Sqlite.create_installation();
    for (name, value) in [
        ("since", "yesterday"),
        ("until", "2026-03-01T05:00"),
        ("decision", "maybe"),
        ("status", "fine"),
        ("cause", "weather"),
        ("fingerprint", "abc"),
        ("id", "7"),
    ] {
        installation.assert_command(
            &["events", &format!("--{name}"), value],
            2,
            &format!("`{name}` cannot be \"{value}\""),
        );
    }
    assert!(Filter::default().set("colour", "red").unwrap_err().to_string().contains("`colour`"));
}

pub fn follow_prints_each_call_as_it_ends(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    collector.store_calls(&mut chain, 1);
    collector.store_calls(&mut chain, 0);
    let follower =
        Daemon::start(installation.create_command("events").args(["--follow", "--json"]));
    wait_until("the earlier call", || follower.read_log().lines().count() == 1);
    collector.store_calls(&mut chain, 5);
    collector.store_calls(&mut chain, 1);
    for record in create_deferred_call(&mut chain, time::now()) {
        collector.store_records(&mut chain, &[record]);
    }
    // The last line belongs to the call that never ends.
    let sorted = |mut calls: Vec<Value>| {
        calls.sort_by_key(|call| call["id"].to_string());
        calls.dedup_by_key(|call| call["id"].clone());
        calls
    };
    let stored = sorted(installation.list_events(&[]));
    wait_until("every call in its last state", || {
        sorted(follower.read_log().lines().rev().flat_map(serde_json::from_str).collect()) == stored
    });
}

pub fn extreme_values_are_stored_and_escaped(backend: &Backend) {
    let installation = backend.create_installation();
    let (collector, mut chain) = (installation.start_collector(), installation.create_chain(1));
    let long: String = (0..20_000).map(|_| chain.random.char('a'..'\u{2fff}')).collect();
    for (serial, text) in (i64::MAX as u64 - 1..).zip([
        "a\0b",
        "\u{1b}[2J\nforged",
        "'); DROP TABLE calls; --",
        &long,
    ]) {
        let caller = Caller { user: build_name(text), ..Caller::default() };
        let request = Request {
            target: build_name(text),
            server: build_name(text),
            caller: Some(caller),
            shape: 99,
            ..Request::default()
        };
        let outcome = Outcome {
            ending: 99,
            duration_micros: u64::MAX,
            judgement: Some(build_finding(text)),
            ..Outcome::default()
        };
        let id = CallId { origin: u64::MAX, serial };
        collector.store_records(
            &mut chain,
            &[
                build_call_record(-1, id, Some(request), None),
                build_call_record(0, id, None, Some(outcome)),
            ],
        );
    }
    collector.stop();
    installation.assert_verdict(0, "intact");
    assert_eq!(installation.list_events(&[])[3]["request"]["target"], long);
    let table = installation.assert_command(&["events"], 0, "forged");
    assert_eq!((table.lines().count(), table.contains('\u{1b}')), (5, false));
}
