//! The access policy: ordered allow, deny and approve rules, and rate limits.
//!
//! The gateway evaluates every condition on the message itself. Conditions on earlier calls become
//! `Check`s in the call's start record, which the collector evaluates.

mod after;
mod arguments;
mod conditions;
mod decision;
mod example;
mod limit;
mod lint;
mod rule;
mod uri;

use std::collections::BTreeMap;

use serde::Deserialize;
use weir_audit::proto::{Finding, Refusal};

pub use after::{Event, Flags};
pub use decision::PolicyDecision;
pub use example::Example;
pub use rule::Action;
pub(crate) use uri::has_parent_segment;

use crate::config::{DefaultAction, Located, Mode, RuleError};
use crate::identity::Identity;
use crate::wire::{json::Value, method::Method};
use conditions::{Conditions, Matcher};
use limit::Limit;
use rule::Rule;

/// Who may call what, and how often.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub struct Policy {
    /// Decides calls that no rule matches. It never stops a session from opening or listing.
    default: DefaultAction,
    /// The first rule that matches decides.
    rules: Vec<Located<Rule>>,
    /// Every limit that matches a call applies to it.
    limits: Vec<Located<Limit>>,
    /// Calls with their expected decisions, which `weir rules check` evaluates.
    pub examples: Vec<Located<Example>>,
}

/// The tool, prompt or resource that a message addresses.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    None,
    Tool(&'a str),
    Prompt(&'a str),
    Resource(&'a str),
}

/// The attributes of a call that are available before its arguments are parsed.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub identity: &'a Identity,
    pub method: &'a str,
    pub subject: Subject<'a>,
    /// True if the client sent the message. A server's message matches only rules with `methods`.
    pub from_client: bool,
}

impl Policy {
    /// Reports the errors that prevent a rule file from loading. `finding_names` lists the kinds
    /// and the detector ids.
    pub fn validate(&self, finding_names: &[&str]) -> Result<(), RuleError> {
        let rules = self.rules.iter().map(|Located { value, line }| {
            (*line, "rule", &value.id, value.validate(finding_names))
        });
        let limits = self.limits.iter().map(|Located { value, line }| {
            (*line, "limit", &value.id, value.conditions.validate(finding_names))
        });
        let mut lines = BTreeMap::new();
        for (line, noun, id, result) in rules.chain(limits) {
            let message = match (result, lines.insert(id, (noun, line))) {
                (Err(cause), _) => format!("{noun} `{id}`: {cause}"),
                (_, Some((noun, line))) => {
                    format!("the {noun} on line {line} has the id `{id}` too")
                }
                (Ok(()), None) => continue,
            };
            return Err(RuleError { line, message });
        }
        Ok(())
    }

    /// Returns an error if a rule depends on an argument key that is duplicated or differs in case.
    pub fn evaluate(
        &self,
        call: &Call<'_>,
        arguments: Option<Value<'_>>,
        findings: &[Finding],
    ) -> Result<PolicyDecision<'_>, Refusal> {
        let matcher = Matcher::new(call);
        let matches = |conditions: &Conditions, mode| {
            if !matcher.matches(conditions) {
                return Ok(false);
            }
            // An ambiguous key counts as a match in `observe` mode, which refuses nothing.
            let result = conditions.matches_contents(arguments, findings);
            if mode == Mode::Observe { result.or(Ok(true)) } else { result }
        };
        let mut decision = PolicyDecision::new(self.get_default_action(call));
        for rule in self.iterate_rules() {
            if !matches(&rule.conditions, rule.mode)? {
                continue;
            }
            if rule.conditions.after.is_some() {
                decision.conditional_rules.push(rule);
            } else if rule.mode == Mode::Observe {
                decision.observed_rule.get_or_insert(&rule.id);
            } else {
                (decision.action, decision.rule) = (rule.action, Some(&rule.id));
                break;
            }
        }
        if call.from_client && !decision.is_denied() {
            for limit in self.iterate_limits() {
                decision.limits.extend(matches(&limit.conditions, limit.mode)?.then_some(limit));
            }
        }
        Ok(decision)
    }

    /// Returns true if `call` is denied for all arguments and after any earlier calls, so that list
    /// results should omit it.
    pub fn always_denies(&self, call: &Call<'_>) -> bool {
        let matcher = Matcher::new(call);
        let deciding = self.iterate_rules().find(|rule| {
            rule.mode == Mode::Enforce
                && (rule.action != Action::Deny || !rule.conditions.varies_between_calls())
                && matcher.matches(&rule.conditions)
        });
        deciding.map_or_else(|| self.get_default_action(call), |rule| rule.action) == Action::Deny
    }

    /// Returns true if a rule's decision can differ between callers.
    pub fn depends_on_caller(&self) -> bool {
        self.iterate_rules()
            .any(|rule| rule.mode == Mode::Enforce && rule.conditions.depends_on_caller())
    }

    fn iterate_rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|rule| &rule.value)
    }

    fn iterate_limits(&self) -> impl Iterator<Item = &Limit> {
        self.limits.iter().map(|limit| &limit.value)
    }

    fn get_default_action(&self, call: &Call<'_>) -> Action {
        if self.default == DefaultAction::Deny && call.is_subject_to_default_action() {
            Action::Deny
        } else {
            Action::Allow
        }
    }
}

impl Call<'_> {
    fn is_subject_to_default_action(&self) -> bool {
        self.from_client && Method::from_name(self.method).is_subject_to_default_action()
    }
}

#[cfg(test)]
mod tests;
