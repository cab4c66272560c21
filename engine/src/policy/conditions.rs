//! The conditions that rules and limits share, and their evaluation.

use std::{cell::OnceCell, collections::BTreeMap};

use weir_audit::proto::{Finding, Refusal};

use super::after::After;
use super::arguments::ArgumentCondition;
use super::uri::{UriForms, UriPattern};
use super::{Action, Call, Subject};
use crate::config::{Glob, any_matches, format_suggestion};
use crate::wire::json::Value;

pub(super) type Globs = Option<Vec<Glob>>;

/// The conditions of one rule or limit. An absent condition always holds.
pub(super) struct Conditions {
    /// The effect of a match. If a receiver could interpret a value in several ways, `Allow`
    /// requires every interpretation to match, and the other actions require one.
    pub action: Action,
    pub servers: Globs,
    pub methods: Globs,
    pub tools: Globs,
    pub prompts: Globs,
    pub resources: Option<Vec<UriPattern>>,
    pub workspaces: Globs,
    pub users: Globs,
    pub peers: Globs,
    pub claims: Option<BTreeMap<String, Vec<Glob>>>,
    pub arguments: Option<BTreeMap<String, ArgumentCondition>>,
    pub findings: Option<Vec<String>>,
    pub after: Option<After>,
}

/// Defines a rule file mapping that has the given keys and the keys of [`Conditions`].
/// `serde(flatten)` would lose line numbers and accept unknown keys.
macro_rules! define_with_conditions {
    ($(#[$meta:meta])* struct $name:ident { $($fields:tt)* }) => {
        define_with_conditions! { @expand $(#[$meta])* $name { $($fields)* }
            servers: Vec<crate::config::Glob>,
            /// Default: tools, prompts, resources, completions and unknown methods.
            methods: Vec<crate::config::Glob>,
            /// `tools`, `prompts` and `resources` are alternatives: one of them has to match.
            tools: Vec<crate::config::Glob>,
            prompts: Vec<crate::config::Glob>,
            /// URIs, which are also compared in the normalized forms that a server may derive.
            resources: Vec<super::uri::UriPattern>,
            workspaces: Vec<crate::config::Glob>,
            /// Users that a verified JWT names.
            users: Vec<crate::config::Glob>,
            /// Client certificates' identities, such as SPIFFE ids.
            peers: Vec<crate::config::Glob>,
            /// Claims of the verified JWT. If a claim is an array, one element has to match.
            claims: std::collections::BTreeMap<String, Vec<crate::config::Glob>>,
            /// Patterns or comparisons for argument values, by keys joined with dots. To allow,
            /// every element of an array has to match; otherwise one.
            arguments: std::collections::BTreeMap<String, super::arguments::ArgumentCondition>,
            /// Kinds or detector ids, one of which the scan found in the message.
            findings: Vec<String>,
            after: super::after::After,
        }
    };
    (@expand $(#[$meta:meta])* $name:ident { $($fields:tt)* } $($(#[$doc:meta])* $key:ident: $value:ty,)*) => {
        $(#[$meta])*
        #[derive(Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        struct $name {
            $($fields)*
            $(
                $(#[$doc])*
                #[serde(default, deserialize_with = "crate::config::deserialize_non_null")]
                $key: Option<$value>,
            )*
        }

        impl $name {
            fn take_conditions(&mut self, action: super::Action) -> Conditions {
                Conditions { action, $($key: self.$key.take()),* }
            }
        }
    };
}
pub(super) use define_with_conditions;

impl Conditions {
    pub fn validate(&self, finding_names: &[&str]) -> Result<(), String> {
        if self.claims.as_ref().is_some_and(BTreeMap::is_empty)
            || self.arguments.as_ref().is_some_and(BTreeMap::is_empty)
        {
            return Err("empty `claims` or `arguments` would match every call".into());
        }
        if self
            .after
            .as_ref()
            .is_some_and(|after| after.findings.is_empty() && after.tools.is_empty())
        {
            return Err("`after` requires `findings` or `tools`".into());
        }
        let after_findings = self.after.iter().flat_map(|after| &after.findings);
        validate_finding_names(self.findings.iter().flatten().chain(after_findings), finding_names)
    }

    pub fn depends_on_caller(&self) -> bool {
        let lists = [&self.workspaces, &self.users, &self.peers];
        lists.into_iter().any(Option::is_some) || self.claims.is_some() || self.after.is_some()
    }

    /// Returns true if two calls of one tool by one caller can match differently.
    pub fn varies_between_calls(&self) -> bool {
        self.arguments.is_some() || self.findings.is_some() || self.after.is_some()
    }

    /// Evaluates `arguments` and `findings`.
    pub fn matches_contents(
        &self,
        arguments: Option<Value<'_>>,
        findings: &[Finding],
    ) -> Result<bool, Refusal> {
        let is_found = |name: &String| has_finding(findings, name);
        if self.findings.as_ref().is_some_and(|names| !names.iter().any(is_found)) {
            return Ok(false);
        }
        for (path, condition) in self.arguments.iter().flatten() {
            if !condition.matches(arguments, path, self.action)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

/// Returns an error for the first of `names` that is not in `known_names`.
pub(super) fn validate_finding_names<'a>(
    names: impl IntoIterator<Item = &'a String>,
    known_names: &[&str],
) -> Result<(), String> {
    names.into_iter().find(|name| !known_names.contains(&name.as_str())).map_or(Ok(()), |name| {
        let hint = format_suggestion(name, known_names.iter().copied());
        Err(format!("no detector finds `{name}`{hint}"))
    })
}

/// Returns true if `name` is the kind or the detector id of one of `findings`.
pub(super) fn has_finding(findings: &[Finding], name: &str) -> bool {
    let names = findings.iter().flat_map(|finding| [&finding.kind, &finding.detector]);
    names.flatten().any(|found| found.as_str() == name)
}

/// A call and the derived values that are computed once for all rules.
pub(super) struct Matcher<'a> {
    call: &'a Call<'a>,
    is_subject_to_default_action: bool,
    uri_forms: OnceCell<UriForms<'a>>,
}

impl<'a> Matcher<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        let is_subject_to_default_action = call.is_subject_to_default_action();
        Self { call, is_subject_to_default_action, uri_forms: OnceCell::new() }
    }

    /// Evaluates every condition except `arguments`, `findings` and `after`.
    pub fn matches(&self, conditions: &Conditions) -> bool {
        let identity = self.call.identity;
        self.matches_operation(conditions)
            && matches_optional(&conditions.servers, Some(identity.server.as_str()))
            && matches_optional(&conditions.workspaces, identity.workspace.as_deref())
            && matches_optional(&conditions.users, identity.user.as_deref())
            && matches_optional(&conditions.peers, identity.peer.as_deref())
            && conditions.claims.iter().flatten().all(|(claim, globs)| {
                identity.claims.get_values(claim).any(|value| any_matches(globs, &*value))
            })
    }

    /// Evaluates the conditions on the method and the subject.
    pub fn matches_operation(&self, conditions: &Conditions) -> bool {
        self.matches_method(conditions) && self.matches_subject(conditions)
    }

    fn matches_method(&self, conditions: &Conditions) -> bool {
        let Call { method, subject, from_client, .. } = *self.call;
        match &conditions.methods {
            // Only a client's message waits for the collector.
            _ if conditions.after.is_some() && !from_client => false,
            Some(methods) => any_matches(methods, method),
            None if conditions.action == Action::Approve => matches!(subject, Subject::Tool(_)),
            None => {
                self.is_subject_to_default_action || (from_client && conditions.findings.is_some())
            }
        }
    }

    fn matches_subject(&self, conditions: &Conditions) -> bool {
        let Conditions { tools, prompts, resources, action, .. } = conditions;
        match self.call.subject {
            _ if tools.is_none() && prompts.is_none() && resources.is_none() => true,
            Subject::None => false,
            Subject::Tool(name) => tools.as_ref().is_some_and(|globs| any_matches(globs, name)),
            Subject::Prompt(name) => prompts.as_ref().is_some_and(|globs| any_matches(globs, name)),
            Subject::Resource(uri) => resources.iter().flatten().any(|pattern| {
                pattern
                    .matches(self.uri_forms.get_or_init(|| UriForms::new(uri.as_bytes())), *action)
            }),
        }
    }
}

/// Returns true if `globs` is absent or matches `value`. An absent `value` matches no pattern.
fn matches_optional(globs: &Globs, value: Option<&str>) -> bool {
    globs.as_ref().is_none_or(|globs| value.is_some_and(|value| any_matches(globs, value)))
}
