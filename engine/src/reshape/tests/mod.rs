mod compaction;
mod drift;
mod objects;
mod packs;
mod paging;
mod results;
mod samples;
mod tools;

use serde_json::{Value as Json, json};
use weir_audit::proto::Trim;

use super::{DryCall, DryRun, Reshaper, Settings};
use crate::config::{RuleError, from_yaml};
use crate::wire::json::Document;

const PROJECT_ISSUE: &str = r#"
objects:
  - object: project-issue
    tools: [get_project_issue]
    keep: [key, title, status.name, assignee.display_name, due_date, priority.name, description]
    on_demand:
      history:     { fields: [history] }
      comments:    { fields: [comments], when: [banter] }
      permissions: { fields: [permissions, watchers] }
      links:       { fields: [links] }
      custom:      { fields: [custom_fields] }
      ids:         { fields: [id, "*.account_id", "*.email"] }
    noise: [self, schema_version, "*.avatar_*"]
"#;

fn build_project_issue() -> Json {
    let person = |name: &str| {
        json!({"display_name": name, "account_id": "a-17", "email": format!("{name}@example.com"),
            "avatar_small": "https://example.com/small.png"})
    };
    let prose = "Sign-in fails after the session cookie expires, on every browser that we tried.";
    json!({
        "id": 10012, "key": "PROJ-12", "self": "https://example.com/api/issue/10012",
        "schema_version": 4, "title": "Sign-in fails", "description": prose, "due_date": null,
        "status": {"name": "In Review"}, "priority": {"name": "High"}, "assignee": person("ada"),
        "history": [{"by": person("bo"), "from": "Open", "to": "In Review", "note": prose}],
        "comments": [{"by": person("cy"), "text": prose}],
        "permissions": {"transition": ["developers"], "note": prose}, "watchers": [person("di")],
        "links": [{"blocks": "PROJ-13", "note": prose}], "custom_fields": {"sprint": "S4"},
        "risk": {"score": 7},
    })
}

fn try_compile(settings: &str) -> Result<Reshaper, RuleError> {
    Reshaper::compile(from_yaml::<Settings>(settings)?)
}

fn compile(settings: &str) -> Reshaper {
    try_compile(settings).unwrap_or_else(|error| panic!("{error}"))
}

struct Call<'a> {
    reshaper: &'a Reshaper,
    tool: &'a str,
    arguments: Json,
    intent: Json,
    schema: Option<Json>,
}

struct Trimmed {
    bytes: Vec<u8>,
    result: Json,
    record: Trim,
}

impl<'a> Call<'a> {
    fn new(reshaper: &'a Reshaper, tool: &'a str, intent: impl Into<Json>) -> Self {
        Self { reshaper, tool, arguments: json!({}), intent: intent.into(), schema: None }
    }

    fn run_with_result(&self, result: &Json) -> Trimmed {
        let Self { reshaper, tool, ref intent, ref arguments, ref schema } = *self;
        let mut arguments = arguments.clone();
        arguments["weir_intent"] = intent.clone();
        let call = DryCall { tool, arguments: &arguments, pinned_schema: schema.as_ref() };
        let DryRun { result: bytes, record, .. } =
            reshaper.dry_run(call, result.to_string().as_bytes()).unwrap();
        Trimmed { result: serde_json::from_slice(&bytes).unwrap(), bytes, record }
    }

    fn run_with_text(&self, text: impl ToString) -> Trimmed {
        self.run_with_result(&json!({"content": [{"type": "text", "text": text.to_string()}]}))
    }
}

impl Trimmed {
    fn get_text(&self, block: usize) -> &str {
        self.result["content"][block]["text"].as_str().unwrap_or_default()
    }

    fn parse_body(&self) -> Json {
        serde_json::from_str(self.get_text(0)).unwrap()
    }
}
