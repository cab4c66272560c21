//! The benchmark workloads.

use std::{fs, path::Path};

use serde_json::{Value, json};
use weir_integration::{
    Body, Reply, find_shared_data, mcp,
    sample::{self, ENGLISH, NOT_ASCII, generate_prose},
};

pub const GITHUB_SEARCH: &str = "corpus/github/issue-search-2.json";

/// The largest body of each connector, with a tool that its pack covers.
const CONNECTORS: [(&str, &str, &str); 5] = [
    ("notion", "query-1", "API-post-search"),
    ("confluence", "custom-content-list-1", "getConfluencePage"),
    ("hubspot", "company-list-v2-1", "crm_search_objects"),
    ("salesforce", "describe-1", "run_soql_query"),
    ("coda", "row-list-1", "coda_list_rows"),
];

pub struct Workload {
    pub name: String,
    /// The rule file's content after `version: 1`.
    pub rules: String,
    pub request: String,
    pub reply: Reply,
    /// The size of the arguments or the result, excluding the JSON-RPC envelope.
    pub bytes: usize,
}

impl Workload {
    pub fn from_result(name: &str, tool: &str, text: impl ToString) -> Self {
        let text = text.to_string();
        Self {
            name: name.into(),
            rules: String::new(),
            request: mcp::build_call(tool, json!({ "query": "exports that time out" })).to_string(),
            bytes: text.len(),
            reply: Reply::json(mcp::build_response(mcp::build_text_result(text))),
        }
    }

    pub fn build_small() -> Self {
        let note =
            json!({ "id": 7, "title": "Large exports", "body": generate_prose(ENGLISH, 970) });
        Self::from_result("1kb", "read_note", note)
    }

    pub fn load_github() -> anyhow::Result<Option<Self>> {
        let Some(path) = find_shared_data(GITHUB_SEARCH) else { return Ok(None) };
        Ok(Some(Self::from_result("github-85kb", "search_issues", read_minified(&path)?)))
    }
}

pub fn build_workloads() -> anyhow::Result<Vec<Workload>> {
    let mut rows = vec![Workload::build_small()];
    rows.extend(Workload::load_github()?);
    rows.extend(Workload::load_github()?.map(|row| Workload {
        name: "github-85kb-compact".into(),
        request: mcp::build_call("search_issues", json!({ "weir_intent": [] })).to_string(),
        ..row
    }));
    if let Some(corpus) = find_shared_data("corpus") {
        let mut search: Value =
            serde_json::from_slice(&fs::read(corpus.join("jira/issue-search-1.json"))?)?;
        while search.to_string().len() > 105_000 {
            search["issues"].as_array_mut().and_then(Vec::pop);
        }
        rows.push(Workload::from_result("jira-100kb", "getJiraIssue", search));
        for (connector, body, tool) in CONNECTORS {
            let body = read_minified(&corpus.join(format!("{connector}/{body}.json")))?;
            rows.push(Workload::from_result(&format!("connector-{connector}"), tool, body));
        }
        let tools = read_minified(&corpus.join("tools-list/github-mcp-server.json"))?;
        rows.push(Workload {
            request: mcp::build_request("tools/list", json!({})).to_string(),
            reply: Reply::json(format!(r#"{{"jsonrpc":"2.0","id":1,"result":{tools}}}"#)),
            ..Workload::from_result("tools-list", "", tools)
        });
    }
    rows.extend([
        Workload::from_result("prose-ascii", "read_note", generate_prose(ENGLISH, 100_000)),
        Workload::from_result("prose-not-ascii", "read_note", generate_prose(NOT_ASCII, 100_000)),
        Workload {
            request: mcp::build_call(
                "write_note",
                json!({ "text": generate_prose(ENGLISH, 100_000) }),
            )
            .to_string(),
            bytes: 100_000,
            ..Workload::from_result("large-arguments", "", "ok")
        },
        build_sse_workload(),
        build_redaction_workload(),
        build_policy_workload(),
    ]);
    Ok(rows)
}

fn build_sse_workload() -> Workload {
    let progress = |done| {
        let params = json!({ "progressToken": 1, "progress": done, "message": "reading rows" });
        mcp::build_notification("notifications/progress", params)
    };
    let messages =
        (0..1000).map(progress).chain([mcp::build_response(mcp::build_text_result("done"))]);
    let stream: String = messages.map(|message| format!("data: {message}\n\n")).collect();
    let reply = Reply::sse_body(Body::chunks(&stream, 4096));
    Workload { reply, ..Workload::from_result("sse-1000-events", "export", stream) }
}

fn build_redaction_workload() -> Workload {
    let customer = |id| json!({ "id": id, "email": format!("customer{id}@example.com"), "card": sample::CARD });
    Workload {
        rules: "scan: [{ in: results, kinds: [email, card], action: redact }]\n".into(),
        ..Workload::from_result(
            "redact-2600-findings",
            "export",
            (0..1300).map(customer).collect::<Value>(),
        )
    }
}

/// No rule matches, so every rule is evaluated.
fn build_policy_workload() -> Workload {
    let rule =
        |n| format!("    - {{ id: r{n}, action: deny, tools: [\"team{n}_*\", \"*_{n}\"] }}\n");
    let rules = format!("policy:\n  rules:\n{}", (0..500).map(rule).collect::<String>());
    Workload { name: "policy-500-rules".into(), rules, ..Workload::build_small() }
}

/// Reads a JSON file and removes whitespace between tokens, preserving key order.
pub fn read_minified(path: &Path) -> anyhow::Result<String> {
    let (mut in_string, mut escaped) = (false, false);
    let mut text = fs::read_to_string(path)?;
    text.retain(|character| {
        in_string ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        in_string || !character.is_ascii_whitespace()
    });
    Ok(text)
}
