//! The rule file's `scan` and `detectors` lists.

use serde::Deserialize;
use weir_audit::proto;

use super::Direction;
use super::fields::FieldPattern;
use crate::config::{Glob, Label, Located, deserialize_non_null};

/// What to do about some findings. A condition that is left out always holds. Where several rules
/// apply to a finding, the strongest action is taken.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ActionRule {
    /// Names the rule in records and refusals.
    pub(super) id: Option<Label>,
    pub(super) action: Action,
    /// `arguments` is all that a client sends, and `results` all that a server sends.
    #[serde(rename = "in", default, deserialize_with = "deserialize_non_null")]
    pub(super) direction: Option<Direction>,
    /// Kinds, such as `secret`, or the ids of single detectors, such as `jwt`.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub(super) kinds: Option<Vec<Located<String>>>,
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub(super) servers: Option<Vec<Glob>>,
    /// The rule also applies to a result whose tool is not known.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub(super) tools: Option<Vec<Glob>>,
    /// Keys joined by dots, at any depth of the arguments or the result.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub(super) fields: Option<Vec<FieldPattern>>,
    /// The rule does not apply to a finding that meets all the conditions of one of these.
    #[serde(default)]
    pub(super) except: Vec<Located<Exception>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ScanAction"))]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    /// Only name the finding in the audit record.
    Record,
    /// Tell the model that the result holds untrusted instructions.
    Warn,
    /// Replace the value with a placeholder.
    Redact,
    /// Refuse the call, or withhold the result.
    Block,
}

impl From<Action> for proto::Action {
    fn from(action: Action) -> Self {
        match action {
            Action::Record => Self::Record,
            Action::Warn => Self::Warn,
            Action::Redact => Self::Redact,
            Action::Block => Self::Block,
        }
    }
}

/// The findings that a rule exempts.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Exception {
    /// Kinds, or the ids of single detectors.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub kinds: Option<Vec<Located<String>>>,
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub servers: Option<Vec<Glob>>,
    /// Never exempts a result whose tool is unknown.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub tools: Option<Vec<Glob>>,
    /// Keys joined by dots, at any depth of the arguments or the result.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub fields: Option<Vec<FieldPattern>>,
    /// The value found, such as `*@example.com`.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub values: Option<Vec<Glob>>,
    /// The unbroken text around the value, such as the URL that it is part of.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pub within: Option<Vec<Glob>>,
}

/// A custom detector. It needs at least one of `pattern`, `words` and `fields`.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CustomDetector {
    /// Names the detector in records and rules.
    pub(super) id: Label,
    /// A built-in kind or a new one. The default is `personal` with `fields`, and else `custom`.
    pub(super) kind: Option<Label>,
    /// A regular expression, with ASCII classes and without look-around.
    pub(super) pattern: Option<Located<String>>,
    /// Whole words or phrases, in any letter case.
    #[serde(default)]
    pub(super) words: Vec<Located<String>>,
    /// Fields whose every value is a finding, such as `last_name` or `billing.address`.
    #[serde(default)]
    pub(super) fields: Vec<FieldPattern>,
}
