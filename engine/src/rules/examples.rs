//! Evaluates the policy's examples with the scanner, the policy and the pins of one rule file.

use serde_json::json;

use super::Rules;
use crate::config::RuleError;
use crate::policy::{Example, Subject};
use crate::scan::{Direction, ScanContext};
use crate::wire::json::Document;

impl Rules {
    /// Returns the errors that do not prevent the file from loading: rules that cannot act, and
    /// examples whose decision is not the expected one. The examples ignore the file's `mode`, so
    /// that a file can be tested before it is enforced.
    pub fn find_policy_errors(&self) -> Vec<RuleError> {
        let errors = self.policy.examples.iter().filter_map(|example| {
            let cause = self.check_policy_example(&example.value).err()?;
            Some(example.create_error(format!("policy example: {cause}")))
        });
        self.policy.find_ineffective_rules().into_iter().chain(errors).collect()
    }

    fn check_policy_example(&self, example: &Example) -> Result<(), String> {
        example.validate(&self.scanner.list_finding_names())?;
        let identity = example.build_identity(&self.identity);
        let call = example.build_call(&identity)?;
        let (mut params, tool) = match call.subject {
            Subject::Tool(name) => (json!({ "name": name }), Some(name)),
            Subject::Prompt(name) => (json!({ "name": name }), None),
            Subject::Resource(uri) => (json!({ "uri": uri }), None),
            Subject::None => (json!({}), None),
        };
        if let Some(params) = params.as_object_mut() {
            params.insert("arguments".into(), example.arguments.clone().into());
        }
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": call.method, "params": params })
            .to_string();
        let document = Document::parse(message.as_bytes()).map_err(|error| error.to_string())?;
        let context = ScanContext {
            direction: if call.from_client { Direction::Arguments } else { Direction::Results },
            server: identity.server.as_str(),
            method: call.method,
            tool,
            pinned_schema: None,
        };
        let report = self.scanner.scan_message(document.root(), &context);
        let arguments = document.root().get("params").and_then(|params| params.get("arguments"));
        let decision = example.evaluate(&self.policy, &call, arguments, &report.findings)?;
        let is_unpinned = tool.is_some_and(|tool| self.pins.refuses_call(tool));
        let is_blocked = report.blocked || report.contains_placeholder;
        example.compare(&decision, is_unpinned.then_some("pins").or(is_blocked.then_some("scan")))
    }
}
