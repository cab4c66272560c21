//! A rule that allows a call, denies it, or requires an approval.

use serde::Deserialize;

use super::conditions::{Conditions, define_with_conditions};
use crate::config::{Label, Mode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "PolicyAction"))]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Allow,
    Deny,
    /// A verified user's tool call passes once, after an approver has agreed to it.
    Approve,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Deny => "deny",
            Self::Approve => "approve",
        }
    }
}

define_with_conditions! {
    /// It matches when every condition that it states holds. `*` is a wildcard.
    struct PolicyRule {
        /// Named in the record, and to a caller who is refused.
        id: Label,
        action: Action,
        /// With `observe`, a match is recorded and the later rules decide.
        #[serde(default)]
        mode: Mode,
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "PolicyRule"))]
#[serde(from = "PolicyRule")]
pub(super) struct Rule {
    pub id: Label,
    pub action: Action,
    pub mode: Mode,
    pub conditions: Conditions,
}

impl From<PolicyRule> for Rule {
    fn from(mut settings: PolicyRule) -> Self {
        let conditions = settings.take_conditions(settings.action);
        Self { id: settings.id, action: settings.action, mode: settings.mode, conditions }
    }
}

impl Rule {
    pub fn validate(&self, finding_names: &[&str]) -> Result<(), String> {
        let Conditions { methods, prompts, resources, after, .. } = &self.conditions;
        match self.action {
            Action::Approve if methods.is_some() || prompts.is_some() || resources.is_some() => {
                Err("`approve` covers tool calls only".into())
            }
            Action::Allow if after.is_some() => {
                Err("`after` requires the action `deny` or `approve`".into())
            }
            _ => self.conditions.validate(finding_names),
        }
    }
}
