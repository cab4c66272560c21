//! A call with its expected decision, which `weir rules check` evaluates.

use serde::Deserialize;
use serde_json::{Map, Value};
use weir_audit::proto::Finding;

use super::conditions::{Conditions, validate_finding_names};
use super::{Action, Call, Policy, PolicyDecision, Subject};
use crate::config::{Label, Mode, any_matches};
use crate::identity::{self, Claims, Identity, VerifiedAttributes};

/// A caller, a call and the expected decision.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "PolicyExample"))]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// Default: a caller with no identity.
    #[serde(default)]
    caller: ExampleCaller,
    server: Option<Label>,
    /// Default: the method that calls `tool`, gets `prompt` or reads `resource`.
    method: Option<String>,
    tool: Option<String>,
    prompt: Option<String>,
    resource: Option<String>,
    #[serde(default)]
    pub(crate) arguments: Map<String, Value>,
    /// What the caller got and called just before, for `after` conditions.
    #[serde(default)]
    after: History,
    /// The expected action.
    expect: Action,
    /// The id of the rule that is expected to decide.
    rule: Option<Label>,
    /// The ids of all limits that are expected to count the call.
    limits: Option<Vec<Label>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
struct ExampleCaller {
    user: Option<String>,
    workspace: Option<String>,
    peer: Option<String>,
    /// The claims of the verified JWT.
    claims: Map<String, Value>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ExampleHistory"))]
#[serde(deny_unknown_fields, default)]
struct History {
    /// Kinds or detector ids.
    findings: Vec<String>,
    tools: Vec<String>,
}

impl Example {
    pub(crate) fn build_identity(&self, settings: &identity::Settings) -> Identity {
        let ExampleCaller { user, workspace, peer, claims } = &self.caller;
        let attributes = VerifiedAttributes {
            server: self.server.clone().unwrap_or(Label::from_static("")),
            namespace: None,
            peer: peer.clone(),
            claims: Claims(claims.clone()),
        };
        let mut identity = Identity::new(attributes, settings);
        identity.user = user.clone().or(identity.user.take());
        identity.workspace = workspace.clone().or(identity.workspace.take());
        identity
    }

    pub(crate) fn build_call<'a>(&'a self, identity: &'a Identity) -> Result<Call<'a>, String> {
        let (default_method, subject) = match (&self.tool, &self.prompt, &self.resource) {
            (Some(name), None, None) => ("tools/call", Subject::Tool(name)),
            (None, Some(name), None) => ("prompts/get", Subject::Prompt(name)),
            (None, None, Some(uri)) => ("resources/read", Subject::Resource(uri)),
            (None, None, None) if self.method.is_some() => ("", Subject::None),
            _ => {
                return Err(
                    "it requires one of `tool`, `prompt` and `resource`, or a `method`".into()
                );
            }
        };
        let method = self.method.as_deref().unwrap_or(default_method);
        let from_client = !super::lint::SERVER_METHODS.contains(&method);
        Ok(Call { identity, method, subject, from_client })
    }

    pub(crate) fn validate(&self, finding_names: &[&str]) -> Result<(), String> {
        validate_finding_names(&self.after.findings, finding_names)
    }

    /// Evaluates `policy` as the gateway and the collector would after this example's history.
    pub(crate) fn evaluate<'a>(
        &self,
        policy: &'a Policy,
        call: &Call<'_>,
        arguments: Option<crate::wire::json::Value<'_>>,
        findings: &[Finding],
    ) -> Result<PolicyDecision<'a>, String> {
        let mut decision = (policy.evaluate(call, arguments, findings))
            .map_err(|_| "an argument's key differs from a rule's only in letter case")?;
        let holds = |conditions: &Conditions| {
            conditions.after.as_ref().is_none_or(|after| {
                self.after.findings.iter().any(|name| after.findings.contains(name))
                    || self.after.tools.iter().any(|tool| any_matches(&after.tools, tool))
            })
        };
        let mut rules = decision.conditional_rules.iter();
        if let Some(rule) = rules.find(|rule| rule.mode == Mode::Enforce && holds(&rule.conditions))
        {
            (decision.action, decision.rule) = (rule.action, Some(&rule.id));
        }
        if decision.action == Action::Approve && call.identity.user.is_none() {
            decision.action = Action::Deny;
        }
        decision.limits.retain(|limit| holds(&limit.conditions));
        Ok(decision)
    }

    /// Returns an error unless `decision` is the expected one. `denied_by` names a part of the rule
    /// file other than the policy that refuses the call.
    pub(crate) fn compare(
        &self,
        decision: &PolicyDecision<'_>,
        denied_by: Option<&str>,
    ) -> Result<(), String> {
        let (action, rule, source) = match (denied_by, decision.rule) {
            (Some(section), _) if decision.action != Action::Deny => {
                (Action::Deny, None, format!("`{section}`"))
            }
            (_, Some(id)) => (decision.action, Some(id), format!("rule `{id}`")),
            (_, None) => (decision.action, None, "the default".into()),
        };
        if action != self.expect || (self.rule.is_some() && self.rule.as_ref() != rule) {
            let expected_rule =
                self.rule.as_ref().map(|id| format!(" by rule `{id}`")).unwrap_or_default();
            let [expected, actual] = [self.expect, action].map(Action::as_str);
            return Err(format!(
                "expected `{expected}`{expected_rule}, but got `{actual}` by {source}"
            ));
        }
        let Some(expected) = &self.limits else { return Ok(()) };
        let counting = decision.limits.iter().filter(|_| action != Action::Deny);
        let [expected, actual] =
            [expected.iter().collect(), counting.map(|limit| &limit.id).collect()].map(
                |ids: std::collections::BTreeSet<&Label>| {
                    Vec::from_iter(ids.into_iter().map(Label::as_str)).join(", ")
                },
            );
        if expected == actual {
            Ok(())
        } else {
            Err(format!("expected the limits [{expected}], but got [{actual}]"))
        }
    }
}
