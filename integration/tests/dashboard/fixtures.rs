//! Synthetic trails: a day of normal traffic, and a trail with errors.

use std::fs;

use weir_audit::{
    Digest, DigestKind,
    proto::{record::Event, *},
};
use weir_collector::time::{self, HOUR, MINUTE};
use weir_integration::{
    installation::Installation,
    traffic::{self, Chain, build_call_record, build_finding, build_name, compute_digest},
};

use crate::harness::{DASHBOARD, Replica};

pub const RULES: &str = "version: 1";
/// A name with an HTML, a SQL and a spreadsheet formula injection.
pub const INJECTION_NAME: &str =
    "=1+1\"><img src=x onerror=document.title='ran'>';DROP TABLE calls;--";

/// The server, the tool, and the share of its results that is trimmed.
const TOOLS: [(&str, &str, u64); 9] = [
    ("tracker", "get_issue", 78),
    ("code", "list_pull_requests", 84),
    ("tracker", "search_issues", 61),
    ("wiki", "get_page", 42),
    ("code", "get_file", 0),
    ("billing", "list_invoices", 0),
    ("helpdesk", "get_ticket", 55),
    ("billing", "get_customer", 0),
    ("tracker", "delete_issue", 0),
];
const USERS: [&str; 7] =
    ["support-agent", "release-bot", "triage-agent", "finance-agent", "docs-bot", "on-call", "qa"];

pub fn build_request(user: &str, server: &str, tool: &str, arguments: &str) -> Request {
    let mut request = traffic::generate_request(&mut fastrand::Rng::with_seed(0));
    let caller = request.caller.get_or_insert_default();
    (caller.user, caller.workspace) = (build_name(user), build_name("shop"));
    let fingerprint = compute_digest(DigestKind::Arguments, arguments);
    Request { server: build_name(server), target: build_name(tool), fingerprint, ..request }
}

pub fn with_approval_rule(request: Request) -> Request {
    let (decision, rule) = (Decision::Approve.into(), build_name("refunds"));
    Request { judgement: Some(Judgement { decision, rule, ..Judgement::default() }), ..request }
}

pub fn build_trimmed_outcome(cut: &[&str], asked: &[&str], bytes_saved: u64) -> Outcome {
    let names = |names: &[&str]| names.iter().filter_map(|text| build_name(text)).collect();
    let (status, groups_cut, groups_asked) = (TrimStatus::Trimmed.into(), names(cut), names(asked));
    let trim = Trim { status, groups_cut, groups_asked, bytes_saved, ..Trim::default() };
    Outcome { http_status: 200, duration_micros: 20_000, trim: Some(trim), ..Outcome::default() }
}

pub fn build_call(chain: &mut Chain, time: i64, request: Request, outcome: Outcome) -> [Record; 2] {
    let id = chain.next_id();
    [
        build_call_record(time, id, Some(request), None),
        build_call_record(time, id, None, Some(outcome)),
    ]
}

pub fn build_heartbeat(node: &str, rules: &str) -> Record {
    let (node, version, rules_hash) =
        (build_name(node), build_name("0.1.0"), Some(Digest::from_rule_file(rules)));
    let status = Status { node, version, rules_hash, ..Status::default() };
    traffic::build_record(time::now(), Event::Heartbeat(status))
}

fn append_random_call(chain: &mut Chain, time: i64, records: &mut Vec<Record>) {
    let mut random = chain.random.fork();
    let mut skewed = |count| random.usize(..count).min(random.usize(..count));
    let ((server, tool, share), user) = (TOOLS[skewed(TOOLS.len())], USERS[skewed(USERS.len())]);
    let arguments = random.u16(..).to_string();
    let mut request = build_request(&format!("{user}@example.com"), server, tool, &arguments);
    let bytes = random.u64(2_000..40_000);
    let mut outcome = build_trimmed_outcome(&["comments", "history"], &[], bytes * share / 100);
    outcome.trim.take_if(|_| share == 0);
    (outcome.bytes_received, outcome.bytes_delivered) = (bytes, bytes - bytes * share / 100);
    outcome.duration_micros = (4000.0 * 200f64.powf(random.f64() * random.f64())) as u64;
    outcome.tool_error = random.u8(..40) == 0;
    let kinds = ["email", "email", "email", "email", "phone", "phone", "secret", "injection"];
    outcome.judgement = kinds.get(random.usize(..80)).map(|kind| build_finding(kind));
    if tool == "delete_issue" {
        let (decision, refusal) = (Decision::Deny.into(), Refusal::Policy.into());
        let rule = build_name("no-deletes");
        request.judgement = Some(Judgement { decision, refusal, rule, ..Judgement::default() });
        outcome = Outcome { ending: Ending::Refused.into(), ..Outcome::default() };
    }
    records.extend(build_call(chain, time, request.clone(), outcome));
    if share > 0 && random.u64(..200) > 120 + share {
        let outcome = build_trimmed_outcome(&["history"], &["comments"], bytes / 4);
        records.extend(build_call(
            chain,
            time + 1,
            request,
            Outcome { bytes_received: bytes, ..outcome },
        ));
    }
}

/// Returns the id of the approval request that is pending afterwards.
pub fn populate_healthy_trail(installation: &Installation, replica: &Replica) -> CallId {
    let mut chains = [1, 2].map(|seed| Chain::new(seed, installation.read_key("signing")));
    let (now, mut records) = (time::now(), Vec::new());
    for minutes_ago in (0..24 * 60).rev() {
        let load = 1.2 - (minutes_ago as f64 * MINUTE as f64 / (3.6 * HOUR as f64) + 2.0).cos();
        for _ in 0..(load * 3.0 * chains[0].random.f64()).round() as u32 {
            append_random_call(&mut chains[0], now - minutes_ago * MINUTE, &mut records);
        }
    }
    records.push(build_heartbeat("gateway-a", RULES));
    replica.store(&mut chains[0], &records);
    let refund = with_approval_rule(build_request(
        "finance-agent@example.com",
        "billing",
        "refund_payment",
        "{}",
    ));
    let refused = Outcome { ending: Ending::Refused.into(), ..Outcome::default() };
    let id = chains[1].next_id();
    let asked = [
        build_call_record(now, id, Some(refund), None),
        build_call_record(now, id, None, Some(refused)),
    ];
    replica.store(&mut chains[1], &[&[build_heartbeat("gateway-b", RULES)], &asked[..]].concat());
    id
}

/// Starts a collector with a gap, a fork, gateways with different rules, and a failing sink.
pub fn start_with_damaged_trail(installation: &Installation, failing_receiver: &str) -> Replica {
    let sinks = installation.get_path("sinks.yaml");
    let text = format!(
        "version: 1\nsinks:\n  - {{ name: siem, type: otlp, url: \"{failing_receiver}\" }}\n"
    );
    fs::write(&sinks, text).unwrap();
    let replica =
        Replica::start_with(installation, &[DASHBOARD, "--sinks", sinks.to_str().unwrap()]);
    let [mut gap_chain, mut forked] =
        [3, 4].map(|seed| Chain::new(seed, installation.read_key("signing")));
    let untrusted = Request {
        server: build_name(INJECTION_NAME),
        ..build_request(INJECTION_NAME, "", INJECTION_NAME, "{}")
    };
    let outcome = Outcome {
        judgement: Some(build_finding(INJECTION_NAME)),
        ..build_trimmed_outcome(&[INJECTION_NAME], &[], 9)
    };
    let records = build_call(&mut gap_chain, time::now(), with_approval_rule(untrusted), outcome);
    replica.store(&mut gap_chain, &records);
    gap_chain.sign_records(&vec![build_heartbeat("lost", RULES); 3]);
    replica.store(&mut gap_chain, &[build_heartbeat("gateway-a", RULES)]);
    replica.store(&mut forked.clone(), &[build_heartbeat(INJECTION_NAME, "version: 1 # new")]);
    replica.store(&mut forked, &[build_heartbeat("gateway-c", RULES)]);
    replica
}
