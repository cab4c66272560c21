//! Tests the reports and the metrics on a known trail.

use serde_json::{Value, json};
use weir_audit::{Digest, DigestKind, proto::*};
use weir_collector::{
    dashboard::estimate_tokens,
    time::{self, DAY, MINUTE, SECOND},
};
use weir_integration::{
    MockServer, Reply,
    installation::{self, Installation},
    poll_until,
    postgres::Postgres,
    traffic::{Chain, build_call_record, build_finding, compute_digest},
    wait_until,
};

use crate::{
    fixtures::{self, INJECTION_NAME, build_call, build_request, build_trimmed_outcome},
    harness::{Replica, encode_query_value, extract_column},
};

#[test]
fn statistics_match_calls_on_sqlite() {
    assert_statistics_match_calls(&Installation::new(None));
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn statistics_match_calls_on_postgres() {
    let server = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    assert_statistics_match_calls(&Installation::new(Some(server.create_schema())));
}

fn assert_statistics_match_calls(installation: &Installation) {
    let (replica, mut chain) =
        (Replica::start(installation), Chain::new(1, installation.read_key("signing")));
    let (web, now, mut records) =
        (&replica.web, time::now(), vec![fixtures::build_heartbeat("a", "rules")]);
    let plain = Outcome { bytes_received: 7000, duration_micros: 2000, ..Outcome::default() };
    for (count, time, user, tool, outcome) in [
        (1200, now - 3 * DAY, "old", "get", build_trimmed_outcome(&[], &[], 1)),
        (5, now, "ann", "get", build_trimmed_outcome(&[], &[], 400)),
        (
            2,
            now,
            "bob",
            "dump",
            Outcome { judgement: Some(build_finding("card")), ..plain.clone() },
        ),
        (1, now, "bob", "dump", Outcome { tool_error: true, ..plain }),
        (1, now, "eve", "drop", Outcome { ending: Ending::Refused.into(), ..Outcome::default() }),
    ] {
        for _ in 0..count {
            records.extend(build_call(
                &mut chain,
                time,
                build_request(user, "db", tool, user),
                outcome.clone(),
            ));
        }
    }
    replica.store(&mut chain, &records);

    web.wait_for_json("overview?period=7d", |week| week["total"]["calls"] == 1209);
    let day = web.get_json("overview");
    let total = json!({
        "calls": 9, "refusals": 1, "errors": 1, "with_findings": 2, "bytes_saved": 2000,
        "estimated_tokens_saved": estimate_tokens(2000, 0), "bytes_unruled": 14000,
        "bytes_would_save": 0, "estimated_tokens_would_save": 0, "bytes_untrimmable": 0,
        "results": 7, "result_bytes": 14000, "results_with_intent": 0,
        "median_micros": 14000, "p95_micros": 28400,
    });
    assert_eq!((&day["period"]["name"], &day["total"]), (&json!("24h"), &total));
    assert_eq!(extract_column(&day["tools"], "name"), json!(["get", "dump", "drop"]));
    assert_eq!(extract_column(&day["callers"], "calls"), json!([5, 3, 1]));
    assert_eq!(extract_column(&day["findings"], "name"), json!(["card"]));
    assert_eq!(extract_column(&web.get_json("feedback")["unruled"], "name"), json!(["dump"]));

    let page = web.get_json("calls?caller=bob&limit=2");
    let rest = web.get_json(&format!("calls?caller=bob&limit=2&before={}", page["next"]));
    assert_eq!(extract_column(&page["calls"], "status"), json!(["error", "ok"]));
    assert_eq!(
        (extract_column(&rest["calls"], "status"), &rest["next"]),
        (json!(["ok"]), &Value::Null)
    );
    let bob = &page["calls"][0];
    let same_arguments =
        format!("calls?fingerprint={}", bob["request"]["fingerprint"].as_str().unwrap());
    assert_eq!(
        extract_column(&web.get_json(&same_arguments)["calls"], "tool"),
        json!(["dump", "dump", "dump"])
    );
    let path = format!("calls/{}", bob["id"].as_str().unwrap());
    let detail = web.wait_for_json(&path, |detail| detail["links"][1]["checkpointed"] == true);
    assert_eq!(detail["links"][1]["previous"], detail["links"][0]["hash"]);
    assert!(web.get_text(&format!("/{path}")).contains(&same_arguments));

    let listed = installation.create_command("events").arg("--json").output().unwrap().stdout;
    assert!(
        web.get_text("/calls.jsonl").lines().rev().eq(str::from_utf8(&listed).unwrap().lines())
    );
    assert_eq!(web.get_text("/calls.csv").lines().count(), 1 + 1209);
    assert_eq!(web.get_text("/calls.csv?since=1d&finding=card").lines().count(), 1 + 2);

    let health = web.get_json("health");
    assert_eq!(
        health["gateways"][0]["rules_hashes"],
        json!([Digest::from_rule_file("rules").to_string()])
    );
    assert_eq!((&health["checkpoint"]["records"], &health["holes"]), (&json!(2419), &json!(0)));
    // The counters lag behind the trail, so the test waits for each series.
    for line in [
        "weir_calls_total{server=\"db\",status=\"refused\"} 1",
        "weir_calls_total{server=\"db\",status=\"ok\"} 1207",
        "weir_saved_bytes_total{server=\"db\",tool=\"get\"} 3200",
        "weir_tool_calls_total{server=\"db\",tool=\"(other)\"} 1",
        "weir_findings_total{kind=\"card\"} 2",
        "weir_store_up 1",
    ] {
        wait_until(line, || web.get_text("/metrics").lines().any(|found| found == line));
    }
}

#[test]
fn every_figure_of_one_hour_covers_the_same_calls() {
    let installation = Installation::new(None);
    let (replica, mut chain) =
        (Replica::start(&installation), Chain::new(1, installation.read_key("signing")));
    let mut untrimmable = Outcome { bytes_received: 6000, ..build_trimmed_outcome(&[], &[], 0) };
    untrimmable.trim.as_mut().unwrap().set_status(TrimStatus::UnexpectedShape);
    let refused = Outcome { ending: Ending::Refused.into(), ..Outcome::default() };
    let mut records = Vec::new();
    for age_minutes in 0..130 {
        for (tool, outcome) in [
            ("get", build_trimmed_outcome(&["comments"], &[], 10)),
            ("search", untrimmable.clone()),
            ("search", refused.clone()),
        ] {
            let (time, request) =
                (time::now() - age_minutes * MINUTE, build_request("ann", "db", tool, ""));
            records.extend(build_call(&mut chain, time, request, outcome));
        }
    }
    records.reverse();
    replica.store(&mut chain, &records);
    let web = &replica.web;
    web.wait_for_json("overview?period=24h", |day| day["total"]["calls"] == 390);
    web.wait_for_json("feedback?period=24h", |day| day["returns"][0]["trimmed"] == 130);

    let overview = web.get_json("overview?period=1h");
    let call_count = overview["total"]["calls"].as_i64().unwrap();
    assert!((170..=180).contains(&call_count), "{call_count}");
    assert_eq!(extract_column(&overview["callers"], "calls"), json!([call_count]));
    assert_eq!(
        extract_column(&overview["tools"], "calls"),
        json!([call_count * 2 / 3, call_count / 3])
    );
    let feedback = web.get_json("feedback?period=1h");
    assert_eq!(feedback["returns"][0]["trimmed"], feedback["unruled"][0]["results"]);
    assert!(web.get_text("/feedback?period=1h").contains("\"Each\">6 kB<"));
}

#[test]
fn refetch_requires_a_recent_identical_call_and_a_cut_group() {
    let installation = Installation::new(None);
    let (replica, mut chain) =
        (Replica::start(&installation), Chain::new(1, installation.read_key("signing")));
    let (start, mut records) = (time::now() - 10 * MINUTE, Vec::new());
    let requesting = |group| build_trimmed_outcome(&[], &[group], 0);
    let mut all = build_trimmed_outcome(&[], &[], 0);
    all.trim.as_mut().unwrap().set_status(TrimStatus::AskedForAll);
    for (case, (user, arguments, later, second)) in [
        ("ann", "0", SECOND, requesting("history")),
        ("ann", "1", SECOND, all),
        ("bob", "2", SECOND, requesting("history")),
        ("ann", "other", SECOND, requesting("history")),
        ("ann", "4", 3 * MINUTE, requesting("history")),
        ("ann", "5", SECOND, requesting("links")),
        ("ann", "6", -SECOND, requesting("history")),
    ]
    .into_iter()
    .enumerate()
    {
        let first = build_trimmed_outcome(&["comments", "history"], &[], 10);
        records.extend(build_call(
            &mut chain,
            start,
            build_request("ann", "db", "get", &case.to_string()),
            first,
        ));
        records.extend(build_call(
            &mut chain,
            start + later,
            build_request(user, "db", "get", arguments),
            second,
        ));
    }
    // Anonymous calls are from one caller only within one session.
    for (arguments, sessions) in [("one session", ["a", "a"]), ("two sessions", ["a", "b"])] {
        let outcomes = [build_trimmed_outcome(&["comments"], &[], 10), requesting("comments")];
        for (session, outcome) in sessions.into_iter().zip(outcomes) {
            let session = compute_digest(DigestKind::Session, session);
            let request =
                Request { caller: None, session, ..build_request("", "db", "get", arguments) };
            records.extend(build_call(&mut chain, start, request, outcome));
        }
    }
    // A response on another stream, as the HTTP+SSE transport sends it.
    let deferred = Outcome { ending: Ending::Deferred.into(), ..Outcome::default() };
    let asked = build_request("ann", "db", "get", "legacy");
    records.extend(build_call(&mut chain, start, asked.clone(), deferred));
    let answer = Request { shape: Shape::Answer.into(), link: asked.link, ..Request::default() };
    records.push(build_call_record(
        start,
        chain.next_id(),
        Some(answer),
        Some(build_trimmed_outcome(&["comments"], &[], 5)),
    ));
    replica.store(&mut chain, &records);

    let expected = json!([{
        "server": "db", "tool": "get", "trimmed": 10, "came_back": 3,
        "groups": {
            "comments": {
                "trimmed": 10, "came_back": 1
            }, "history": { "trimmed": 7, "came_back": 1 }
        },
    }]);
    replica.web.wait_for_json("feedback", |feedback| feedback["returns"] == expected);
    installation::stop_collector(replica.daemon);
    let restarted = Replica::start(&installation);
    restarted.web.wait_for_json("feedback", |feedback| feedback["returns"] == expected);
    assert!(
        !restarted.web.get_text("/metrics").contains("weir_calls_total"),
        "counters start anew"
    );
}

#[test]
fn reports_trail_errors_and_escapes_untrusted_names() {
    let (installation, receiver) = (Installation::new(None), MockServer::start());
    receiver.set_reply(Reply::new(503, ""));
    let replica = fixtures::start_with_damaged_trail(&installation, &receiver.get_url());
    let web = &replica.web;
    assert_eq!(installation.create_command("verify").output().unwrap().status.code(), Some(1));
    let health = web.wait_for_json("health", |health| health["sinks"][0]["trouble"].is_string());
    assert_eq!(extract_column(&health["breaks"], "missing"), json!([0, 3]));
    assert_eq!([&health["holes"], &health["forks"], &health["verification"]["exit_code"]], [1; 3]);
    assert_eq!(health["mixed_workloads"], json!(["shop/tracker"]));

    web.wait_for_json("overview", |overview| overview["total"]["calls"] == 1);
    let encoded = encode_query_value(INJECTION_NAME);
    let found = web.get_json(&format!("calls?tool={encoded}&caller={encoded}&server={encoded}"));
    let id = found["calls"][0]["id"].as_str().unwrap();
    let own =
        [format!("/calls/{id}"), format!("/approvals/{id}"), format!("/calls?tool={encoded}")];
    for path in ["/", "/health", "/approvals"].into_iter().chain(own.iter().map(String::as_str)) {
        let page = web.get_text(path);
        assert!(page.contains("&lt;img src=x") && !page.contains("<img src=x"), "{path}");
    }
    let sheet = web.get_text("/calls.csv");
    assert!(sheet.contains(",\"'=1+1\"\"><img") && !sheet.contains(";-"), "{sheet}");
}

#[test]
fn metric_label_cardinality_is_bounded() {
    let installation = Installation::new(None);
    let (replica, mut chain) =
        (Replica::start(&installation), Chain::new(1, installation.read_key("signing")));
    let build_unique_call = |number| {
        let name = format!("name-\"{number}\n");
        let outcome = Outcome { judgement: Some(build_finding(&name)), ..Outcome::default() };
        build_call(&mut chain, time::now(), build_request(&name, &name, &name, ""), outcome)
    };
    let records: Vec<_> = (0..2000).flat_map(build_unique_call).collect();
    replica.store(&mut chain, &records);
    let last = "weir_calls_total{server=\"(other)\",status=\"ok\"} 1950\n";
    let metrics = poll_until(last, || {
        Some(replica.web.get_text("/metrics")).filter(|all| all.contains(last))
    });
    assert!(metrics.lines().count() < 2000);
    assert!(metrics.lines().all(|line| line.starts_with("weir_") || line.starts_with("# ")));
}
