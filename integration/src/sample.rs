//! A fictional issue tracker and synthetic text, for the demo, the tests and the benchmarks.

use serde_json::{Value, json};

use crate::{ReceivedRequest, Reply, mcp};

/// Trims `get_project_issue`, redacts cards in results, and denies `delete_*`.
pub const RULES: &str = include_str!("../sample/rules.yaml");

/// A test card number that card networks publish.
pub const CARD: &str = "4111 1111 1111 1111";

fn build_person(name: &str) -> Value {
    let avatar = |size| format!("https://tracker.example.com/avatars/{name}?size={size}");
    json!({
        "account_id": format!("account-{name}-5f2c81d7"),
        "display_name": format!("Sample {name}"),
        "email": format!("{name}@example.com"),
        "avatar_small": avatar(24),
        "avatar_large": avatar(192),
    })
}

pub fn build_issue() -> Value {
    let day = |day: usize| format!("2026-03-{:02}T09:30:00Z", day + 2);
    let changes = [
        ("status", "Backlog", "Ready"),
        ("priority", "Medium", "High"),
        ("assignee", "Sample reporter", "Sample developer"),
        ("status", "Ready", "In progress"),
        ("status", "In progress", "In review"),
    ];
    let history = changes.iter().enumerate().map(|(number, (field, from, to))| {
        json!({ "at": day(number), "by": build_person("manager"), "field": field, "from": from, "to": to })
    });
    let remarks = [
        ("reporter", "It happens on every export of more than ten thousand rows."),
        ("developer", "The query sorts in memory. An index on the date should fix it."),
        ("tester", "With the index, the largest account exports in four seconds."),
    ];
    let comments = remarks.iter().enumerate().map(|(number, (author, body))| {
        json!({ "at": day(number), "author": build_person(author), "body": body })
    });
    json!({
        "self": "https://tracker.example.com/api/v3/projects/PROJ/issues/10412",
        "schema_version": "3.4",
        "id": 10412,
        "key": "PROJ-12",
        "title": "Large exports time out",
        "description": "Exporting a year of invoices fails after thirty seconds.",
        "status": { "name": "In review" },
        "priority": { "name": "High" },
        "assignee": build_person("developer"),
        "due_date": "2026-03-20",
        "story_points": 5,
        "history": history.collect::<Value>(),
        "comments": comments.collect::<Value>(),
        "permissions": { "transition": ["developer", "manager"], "edit": ["manager"], "delete": [] },
        "watchers": [build_person("reporter"), build_person("manager"), build_person("tester")],
        "links": [{ "type": "blocks", "key": "PROJ-19", "title": "Ship the yearly report" }],
        "custom_fields": { "team": "Billing", "release_train": "spring", "customer_tier": "gold" },
    })
}

/// Builds a list whose rows have null, shared and repeated values, and that no rule describes.
fn build_sprint_list() -> Value {
    let sprints = (21..27).map(|number| {
        json!({
            "name": format!("Sprint {number}"),
            "state": if number < 26 { "closed" } else { "active" },
            "board": { "id": 7, "name": "Billing", "type": "scrum" },
            "lead": build_person(if number % 3 == 0 { "developer" } else { "manager" }),
            "goal": null,
            "labels": [],
        })
    });
    json!({ "sprints": sprints.collect::<Value>() })
}

/// The tracker's MCP server, as a handler for [`crate::MockServer::set_handler`].
pub fn handle_request(request: &ReceivedRequest) -> Reply {
    let message = request.json();
    let tool = |name| {
        json!({
            "name": name,
            "inputSchema": { "type": "object", "properties": { "key": { "type": "string" } } },
        })
    };
    let result = match (message["method"].as_str(), message["params"]["name"].as_str()) {
        _ if request.method != "POST" => return Reply::new(405, ""),
        _ if message.get("id").is_none() => return Reply::accepted(),
        (Some("initialize"), _) => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "sample-tracker", "version": "1.0.0" },
        }),
        (Some("tools/list"), _) => {
            let tools =
                ["get_project_issue", "list_sprints", "get_billing_note", "delete_issue"].map(tool);
            json!({ "tools": tools })
        }
        (Some("tools/call"), Some("get_project_issue")) => mcp::build_text_result(build_issue()),
        (Some("tools/call"), Some("list_sprints")) => mcp::build_text_result(build_sprint_list()),
        (Some("tools/call"), Some("get_billing_note")) => {
            mcp::build_text_result(format!("Refund card {CARD} and tell billing@example.com."))
        }
        (Some("tools/call"), Some("delete_issue")) => mcp::build_text_result("Deleted."),
        _ => {
            return Reply::json(mcp::with_id(
                mcp::build_error(-32601, "Unknown"),
                message["id"].clone(),
            ));
        }
    };
    Reply::json(request.build_response(result))
}

pub const ENGLISH: &str = "the export of a large report failed after we moved its query to another \
    region and nobody could say why since all previous runs had finished in 45 seconds with \
    room to spare so please look at the system logs for March before you ignore this warning";

pub const NOT_ASCII: &str = "der größere Bericht schlägt fehl l'équipe a déjà vérifié les données \
    экспорт отчёта завершился ошибкой после переноса 报告导出 在迁移之后 失败了 レポートの 書き出しに \
    失敗しました فشل تصدير التقرير 보고서 내보내기 실패 🙂 45";

/// Generates about `bytes` bytes of sentences from `words`, with a fixed seed.
pub fn generate_prose(words: &str, bytes: usize) -> String {
    let words: Vec<_> = words.split(' ').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = String::with_capacity(bytes);
    while text.len() < bytes {
        text += words[random.usize(..words.len())];
        text += match random.u8(..60) {
            0 => ".\n",
            1..4 => ". ",
            4..8 => ", ",
            _ => " ",
        };
    }
    text
}
