//! The result of evaluating the policy on one message.

use weir_audit::proto::{Check, Refusal, Request};

use super::{Action, conditions::Conditions, limit::Limit, rule::Rule};
use crate::config::{Label, Mode};

/// The gateway's part of a decision, which borrows from the policy.
///
/// Unless [`Self::is_denied`] is true, the caller puts the result of [`Self::build_checks`] in the
/// start record, and the collector completes the decision.
pub struct PolicyDecision<'a> {
    /// The action if no `after` condition holds.
    pub action: Action,
    /// The rule that has `action`, or `None` if the default decided.
    pub rule: Option<&'a Label>,
    /// The first rule in `observe` mode that would have decided.
    pub observed_rule: Option<&'a Label>,
    /// The rules before `rule` whose conditions all hold, except that `after` is not evaluated.
    pub(super) conditional_rules: Vec<&'a Rule>,
    pub(super) limits: Vec<&'a Limit>,
}

impl<'a> PolicyDecision<'a> {
    pub(super) fn new(action: Action) -> Self {
        Self {
            action,
            rule: None,
            observed_rule: None,
            conditional_rules: Vec::new(),
            limits: Vec::new(),
        }
    }

    /// Returns true if the message is denied regardless of earlier calls.
    pub fn is_denied(&self) -> bool {
        let may_pass = |rule: &&Rule| rule.mode == Mode::Enforce && rule.action == Action::Approve;
        self.action == Action::Deny && !self.conditional_rules.iter().any(may_pass)
    }

    /// Adds the decision on another subject of the same message. A denial of any subject denies it.
    pub fn merge(&mut self, other: Self) {
        fn extend_unique<'a, T>(items: &mut Vec<&'a T>, others: Vec<&'a T>) {
            for other in others {
                if !items.iter().any(|item| std::ptr::eq(*item, other)) {
                    items.push(other);
                }
            }
        }
        if self.action != Action::Deny && (other.action == Action::Deny || self.rule.is_none()) {
            (self.action, self.rule) = (other.action, other.rule);
        }
        self.observed_rule = self.observed_rule.or(other.observed_rule);
        extend_unique(&mut self.conditional_rules, other.conditional_rules);
        extend_unique(&mut self.limits, other.limits);
    }

    /// Lists the conditions that the collector must evaluate for `request`: rules first, in order.
    pub fn build_checks(&self, request: &Request) -> Vec<Check> {
        let Some(caller) = &request.caller else { return Vec::new() };
        let build_check = |id: &Label, mode, conditions: &Conditions, refusal: Refusal| Check {
            rule: Some(id.to_name()),
            refusal: refusal.into(),
            observed: mode == Mode::Observe,
            after: conditions.after.as_ref().map(|after| after.build_query(caller)),
            limit: None,
        };
        let rules = self.conditional_rules.iter().map(|rule| {
            let refusal = match rule.action {
                Action::Approve if caller.user.is_some() => Refusal::ApprovalPending,
                Action::Approve => Refusal::NoVerifiedUser,
                Action::Allow | Action::Deny => Refusal::After,
            };
            build_check(&rule.id, rule.mode, &rule.conditions, refusal)
        });
        let denial = (self.action == Action::Deny).then(|| Check {
            rule: self.rule.map(Label::to_name),
            refusal: Refusal::Policy.into(),
            ..Check::default()
        });
        let limits = self.limits.iter().map(|limit| Check {
            limit: Some(limit.build_record(request, caller)),
            ..build_check(&limit.id, limit.mode, &limit.conditions, Refusal::RateLimit)
        });
        rules.chain(denial).chain(limits).collect()
    }
}
