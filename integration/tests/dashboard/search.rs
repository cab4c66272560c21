//! Tests that the page, the API, the CSV export and `weir events` find the same, expected calls.

use std::thread;

use serde_json::{Value, json};
use weir_audit::{DigestKind, proto::*};
use weir_collector::{
    Store,
    time::{self, MINUTE},
};
use weir_integration::{
    RUNTIME,
    installation::Installation,
    postgres::Postgres,
    traffic::{self, Chain, build_name, compute_digest},
    wait_until,
};

use crate::{
    fixtures::{self, build_call},
    harness::{Replica, assert_response, encode_query_value, extract_column},
};

const MAX_MATCH_COUNT: usize = 1000;

#[test]
fn every_interface_finds_the_expected_calls_on_sqlite() {
    assert_searches(&Installation::new(None));
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn every_interface_finds_the_expected_calls_on_postgres() {
    let server = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    assert_searches(&Installation::new(Some(server.create_schema())));
}

fn build_judgement(decision: Decision, refusal: Refusal, rule: Option<&str>) -> Option<Judgement> {
    let (decision, refusal, rule) = (decision.into(), refusal.into(), rule.and_then(build_name));
    Some(Judgement { decision, refusal, rule, ..Judgement::default() })
}

/// Returns one call of each rare kind. Its tool is named after the kind.
fn build_rare_calls() -> Vec<(Request, Outcome)> {
    use {Decision::*, Refusal as R};
    let build = |tool, request_judgement, outcome_judgement: Option<Judgement>| {
        let request = fixtures::build_request("Émile@example.com", "db", tool, tool);
        let is_refused =
            [&request_judgement, &outcome_judgement].iter().any(|it: &&Option<Judgement>| {
                it.as_ref().is_some_and(|judgement| judgement.decision() == Deny)
            });
        let ending = if is_refused { Ending::Refused } else { Ending::Answered }.into();
        let outcome = Outcome { ending, judgement: outcome_judgement, ..Outcome::default() };
        (Request { judgement: request_judgement, ..request }, outcome)
    };
    let with_finding = |judgement: Option<Judgement>, kind, detector: &str| {
        let finding =
            Finding { kind: build_name(kind), detector: build_name(detector), count: 1, action: 0 };
        let mut judgement = judgement.unwrap_or_default();
        judgement.findings.push(finding);
        Some(judgement)
    };
    let with_caller = |tool, caller| {
        let (request, outcome) = build(tool, None, None);
        (Request { caller, ..request }, outcome)
    };
    let allowed = || build_judgement(Allow, R::None, Some("readers-allowed"));
    let needs_approval = || build_judgement(Approve, R::None, Some("Refunds"));
    let blocked = with_finding(build_judgement(Deny, R::Finding, None), "secret", "github-token");
    // These detector ids do not fit in an index key, and sort before the finding that is searched.
    let many_findings = (0..200).fold(None, |judgement, index| {
        with_finding(judgement, "injection", &format!("a-detector-with-a-long-id-{index}"))
    });
    let api_key = compute_digest(DigestKind::Arguments, "an API key");
    vec![
        build("blocked", allowed(), blocked),
        build("card", allowed(), with_finding(many_findings, "card", "card")),
        build("delete_issue", build_judgement(Deny, R::Policy, Some("no-deletes")), None),
        build("deleted", build_judgement(Deny, R::Policy, None), None),
        build("denied", needs_approval(), build_judgement(Deny, R::ApprovalDenied, None)),
        build("malformed", build_judgement(Deny, R::Malformed, None), None),
        build("pending", needs_approval(), build_judgement(Deny, R::ApprovalPending, None)),
        with_caller("no_caller", None),
        with_caller("with_key", Some(Caller { api_key, ..Caller::default() })),
    ]
}

/// Stores the rare calls three times in distant index segments, with many common calls between.
fn populate_trail(installation: &Installation, replica: &Replica, start_time: i64) {
    let (mut chain, store) = (
        Chain::new(1, installation.read_key("signing")),
        Store::open(installation.get_database()).unwrap(),
    );
    for (round, common_count) in [(0, 2100), (1, 30), (2, 0)] {
        let mut calls = build_rare_calls();
        let common = fixtures::build_request("bot@example.com", "db", "common", "{}");
        calls.extend(vec![(common, Outcome::default()); common_count]);
        let time = start_time + round * MINUTE;
        let calls = calls
            .into_iter()
            .map(|(request, outcome)| build_call(&mut chain, time, request, outcome));
        let (requests, outcomes): (Vec<_>, Vec<_>) = calls.map(|[start, end]| (start, end)).unzip();
        replica.store(&mut chain, &requests);
        replica.store(&mut chain, &outcomes);
        wait_until("the outcomes", || {
            let newest = replica.web.get_json("calls?limit=1");
            newest["calls"][0]["time"] == time::format_rfc3339(time)
                && newest["calls"][0]["status"] == "ok"
        });
        store
            .write(|transaction| {
                transaction.execute("UPDATE trail SET records = records + 400000", &[])
            })
            .unwrap();
    }
}

fn assert_searches(installation: &Installation) {
    let replica = Replica::start(installation);
    let start_time = time::parse("2026-03-01T06:16:03.5Z").unwrap();
    populate_trail(installation, &replica, start_time);
    let list_events = |arguments: &[String]| -> Vec<Value> {
        let output =
            installation.create_command("events").arg("--json").args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        let lines = str::from_utf8(&output.stdout).unwrap().lines().rev();
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    };
    let all_calls = list_events(&[]);
    let find_call = |tool: &str| all_calls.iter().find(|call| call["tool"] == tool).unwrap();
    let key_prefix = &find_call("with_key")["request"]["caller"]["api_key"].as_str().unwrap()[..16];
    let fingerprint = &find_call("card")["request"]["fingerprint"].as_str().unwrap()[..16];

    for (query, expected_tools) in [
        ("finding=Secret", "blocked"),
        ("finding=secrets", "blocked"),
        ("finding=github-token", "blocked"),
        ("finding=secret or card", "blocked card"),
        ("finding=secret,card", "blocked card"),
        ("finding=any", "blocked card"),
        ("finding=ssn", ""),
        ("tool=delete_*", "delete_issue"),
        ("tool=*ED", "blocked deleted denied malformed"),
        ("tool=%", ""),
        ("caller=anonymous", "no_caller"),
        ("workspace=none", "no_caller with_key"),
        (&format!("caller={key_prefix}…"), "with_key"),
        (&format!("fingerprint={key_prefix}"), "with_key"),
        (&format!("fingerprint={fingerprint}…"), "card"),
        ("caller=Émile@*&rule=readers-allowed", "blocked card"),
        ("rule=refunds", "denied pending"),
        ("decision=deny", "blocked delete_issue deleted denied malformed"),
        ("decision=approve", "pending"),
        ("cause=default deny, malformed", "deleted malformed"),
        ("tool=common,card&since=2026-03-01&until=2026-03-01", "common card"),
        ("caller=bot@example.com", "common"),
        ("caller=bot@example.com&tool=card", ""),
    ] {
        let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap());
        let flags: Vec<_> =
            pairs.clone().map(|(name, value)| format!("--{name}={value}")).collect();
        let encoded: Vec<_> =
            pairs.map(|(name, value)| format!("{name}={}", encode_query_value(value))).collect();
        let encoded = encoded.join("&");
        let is_expected =
            |call: &&Value| expected_tools.split(' ').any(|tool| call["tool"] == tool);
        let expected: Vec<_> = all_calls.iter().filter(is_expected).cloned().collect();
        let expected_ids: Vec<_> =
            expected.iter().map(|call| call["id"].as_str().unwrap()).collect();

        assert!(list_events(&flags) == expected, "weir events {flags:?}");
        let csv = replica.web.get_text(&format!("/calls.csv?{encoded}"));
        let csv_ids: Vec<_> =
            csv.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect();
        assert_eq!(csv_ids, expected_ids, "{query}");
        let results = replica.web.get_json(&format!("calls?{encoded}&limit=2"));
        assert_eq!(results["count"], expected.len().min(MAX_MATCH_COUNT), "{query}");
        assert_eq!(results["count_is_exact"], expected.len() <= MAX_MATCH_COUNT, "{query}");
        if let Some(next) = results["next"].as_u64() {
            let older = replica.web.get_json(&format!("calls?{encoded}&limit=1&before={next}"));
            assert_eq!(extract_column(&older["calls"], "id"), json!([expected_ids[2]]), "{query}");
        }
        let page = replica.web.get_text(&format!("/calls?{encoded}"));
        assert_eq!(page.matches("class=\"call\"").count(), expected.len().min(50), "{query}");
    }

    let second = "2026-03-01+06:17:03";
    assert_eq!(replica.web.get_json(&format!("calls?since={second}&until={second}"))["count"], 39);
    let csv = replica.web.get_text("/calls.csv?status=refused");
    for (tool, decision, cause, rule) in [
        ("blocked", "deny", "finding", None),
        ("delete_issue", "deny", "policy", Some("no-deletes")),
        ("deleted", "deny", "default_deny", None),
        ("denied", "deny", "approval_denied", Some("Refunds")),
        ("malformed", "deny", "malformed", None),
        ("pending", "approve", "approval_pending", Some("Refunds")),
    ] {
        let call = find_call(tool);
        assert_eq!(
            json!([call["decision"], call["cause"], call["rule"]]),
            json!([decision, cause, rule])
        );
        let cells = format!(",{tool},{decision},{},refused,", rule.unwrap_or(""));
        assert!(csv.lines().any(|line| line.contains(&cells) && line.contains(cause)), "{cells}");
    }
}

#[test]
fn error_names_the_invalid_parameter() {
    let installation = Installation::new(None);
    let replica = Replica::start(&installation);
    for (query, expected_text) in [
        ("since=yesterday", "since"),
        ("since=2027-01-07&until=2027-01-06", "to be before"),
        ("decision=maybe", "maybe"),
        ("finding=secret,sekret", "sekret"),
        ("fingerprint=xyz", "xyz"),
        ("tol=get", "tol"),
        ("tool=a&tool=b", "is given twice"),
        ("limit=0", "limit"),
        ("before=-1", "before"),
    ] {
        for path in ["/calls", "/calls.csv", "/api/v1/calls"] {
            assert_response(&replica.web.get(&format!("{path}?{query}")), 400, expected_text);
        }
    }
    let output = installation.create_command("events").arg("--finding=sekret").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("\"sekret\"") && message.contains("secret"), "{message}");
    assert_response(&replica.web.get("/?period=2y"), 400, "<code>period</code>");
    assert_response(&replica.web.get("/calls/12"), 400, "<code>id</code>");
    assert_response(&replica.web.get("/api/v2/calls"), 404, "{\"error\":");
    let redirect = replica.web.get("/calls?since=&tool=a+b");
    assert_eq!(redirect.get_header("location"), Some("/calls?tool=a+b"));
}

#[test]
#[ignore = "needs PostgreSQL: set WEIR_POSTGRES_BIN"]
fn blocked_searches_do_not_delay_the_metrics() {
    let server = Postgres::start().expect("WEIR_POSTGRES_BIN is set");
    let installation = Installation::new(Some(server.create_schema()));
    let replica = Replica::start(&installation);
    let connect =
        tokio_postgres::connect(installation.url.as_ref().unwrap(), tokio_postgres::NoTls);
    let (client, connection) = RUNTIME.block_on(connect).unwrap();
    RUNTIME.spawn(connection);
    RUNTIME.block_on(client.batch_execute("BEGIN; LOCK TABLE calls")).unwrap();
    let (web, workload) = (&replica.web, traffic::WORKLOAD);
    thread::scope(|scope| {
        let search = move || web.get_json(&format!("calls?workload={workload}"));
        let searches = [search; 12].map(|search| scope.spawn(search));
        wait_until("searches that wait for the lock", || {
            let query = "SELECT 1 FROM pg_locks WHERE NOT granted";
            RUNTIME.block_on(client.query(query, &[])).unwrap().len() >= 3
        });
        assert!(web.get_text("/metrics").contains("weir_trail_records"));
        assert!(searches.iter().all(|search| !search.is_finished()));
        drop(client);
    });
}
