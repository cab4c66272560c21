//! Detects personal data, secrets and prompt injection in a message, and resolves the action for
//! each finding.

mod action;
mod catalog;
mod detect;
mod fields;
mod media;
mod settings;
mod unlocated;

use serde::Deserialize;
use weir_audit::Name;
use weir_audit::proto::{Action, Finding};

use crate::config::{Located, RuleError};
use crate::pins::OutputSchema;
use crate::wire::json::{Edits, Value};
use action::Rule;
use catalog::Catalog;
pub use settings::{ActionRule, CustomDetector};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Side"))]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// All that a client sends.
    Arguments,
    /// All that a server sends.
    Results,
}

/// The message's direction and origin, which select the applicable rules.
#[derive(Clone, Copy)]
pub struct ScanContext<'a> {
    pub direction: Direction,
    pub server: &'a str,
    /// The method of the message, or of the request that it responds to. It is empty if unknown.
    pub method: &'a str,
    /// The tool's name. It is `None` for a result that arrives on a different stream than its call.
    pub tool: Option<&'a str>,
    pub pinned_schema: Option<&'a OutputSchema>,
}

impl ScanContext<'_> {
    /// Returns whether the message may be the result of an unknown tool.
    fn is_unattributed_tool_result(&self) -> bool {
        let is_tool_method = matches!(self.method, "" | "tools/call")
            || ["tasks/", "notifications/"].iter().any(|prefix| self.method.starts_with(prefix));
        self.direction == Direction::Results && self.tool.is_none() && is_tool_method
    }
}

/// The result of scanning one message. It contains no part of the payload.
#[derive(Default)]
pub struct Report {
    /// One entry for each combination of detector and action.
    pub findings: Vec<Finding>,
    /// The redactions and the warning, as edits of the message's document.
    pub edits: Edits,
    /// True if the message must not be delivered.
    pub blocked: bool,
    /// The rule with the strongest action, if it has an id.
    pub rule: Option<Name>,
    /// True if a rule redacts and the client's message contains a redaction placeholder.
    pub contains_placeholder: bool,
}

/// The compiled `detectors` and `scan` sections of a rule file.
///
/// `Rules` owns it. It is immutable after `compile`, keeps no state between messages, and never
/// modifies a message: the caller applies `Report::edits` and enforces `Report::blocked`.
pub struct Scanner {
    catalog: Catalog,
    rules: Vec<Rule>,
    /// True if any rule redacts, in which case clients may have received placeholders.
    has_redact_rule: bool,
}

impl Scanner {
    pub fn compile(
        rules: Vec<Located<ActionRule>>,
        detectors: Vec<Located<CustomDetector>>,
    ) -> Result<Self, RuleError> {
        let catalog = Catalog::compile(detectors)?;
        let rules = rules.into_iter().map(|rule| Rule::compile(rule, &catalog));
        let rules: Vec<_> = rules.collect::<Result<_, _>>()?;
        let has_redact_rule = rules.iter().any(|rule| rule.action == Action::Redact);
        Ok(Self { catalog, rules, has_redact_rule })
    }

    /// Scans one whole JSON-RPC message, which may be an item of a batch.
    pub fn scan_message(&self, message: Value<'_>, context: &ScanContext<'_>) -> Report {
        action::scan_message(self, message, context)
    }

    /// Scans text that is not JSON-RPC, such as a header or an error page. The edits refer to
    /// `text`.
    pub fn scan_text(&self, text: &[u8], context: &ScanContext<'_>) -> Report {
        action::scan_text(self, text, context)
    }

    /// Returns whether no detector matches `name`, in which case a record may contain it.
    pub fn is_clean(&self, name: &[u8]) -> bool {
        let (mut is_clean, mut budget) = (true, detect::Budget::default());
        detect::find_matches(name, &self.catalog.custom, &mut budget, &mut |_| is_clean = false);
        is_clean && budget.skipped_detectors.is_empty()
    }

    pub fn has_redact_rule(&self) -> bool {
        self.has_redact_rule
    }

    /// Returns whether any rule may modify or block a server's message.
    pub fn has_result_action(&self) -> bool {
        self.rules.iter().any(|rule| {
            rule.action != Action::Record && rule.applies_to_direction(Direction::Results)
        })
    }

    /// Returns whether any rule redacts a client's message, which may make it longer.
    pub fn has_argument_redaction(&self) -> bool {
        self.rules.iter().any(|rule| {
            rule.action == Action::Redact && rule.applies_to_direction(Direction::Arguments)
        })
    }

    /// Returns the kinds and ids of all built-in and custom detectors.
    pub fn list_finding_names(&self) -> Vec<&str> {
        self.catalog.list_names()
    }
}

#[cfg(test)]
mod tests;
