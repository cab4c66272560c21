//! Reshaping, through a real Envoy and from the command line.

mod clients;
mod commands;
mod compaction;
mod corpus;
mod intents;

use serde_json::Value;
use weir_integration::{Response, sample};

const TOOL: &str = "get_project_issue";
const GROUPS: [&str; 6] = ["history", "comments", "permissions", "links", "custom_fields", "id"];

fn get_text_block(response: &Response, index: usize) -> String {
    response.json()["result"]["content"][index]["text"].as_str().unwrap_or_default().to_owned()
}

/// Asserts that a trimmed `sample::build_issue()` has its basic result, and returns its groups.
#[track_caller]
fn list_groups_in(issue: &Value) -> Vec<&'static str> {
    for kept in ["/key", "/status/name", "/assignee/display_name", "/story_points"] {
        assert_eq!(issue.pointer(kept), sample::build_issue().pointer(kept), "{kept}");
    }
    GROUPS.into_iter().filter(|key| issue.get(key).is_some()).collect()
}
