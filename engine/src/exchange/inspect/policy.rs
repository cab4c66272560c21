//! Applies a policy decision to a client message or a server message.

use weir_audit::proto::{Decision, Judgement, Refusal};

use crate::config::Label;
use crate::exchange::types::Denial;
use crate::identity::Identity;
use crate::policy::{Action, PolicyDecision};

/// Writes `decision` to `judgement`, and returns the denial if the message is denied.
pub fn apply_decision(
    decision: &PolicyDecision<'_>,
    identity: &Identity,
    judgement: &mut Judgement,
) -> Option<Denial> {
    let rule = decision.rule.map(Label::to_name);
    judgement.observing_rule = decision.observed_rule.map(Label::to_name);
    match decision.action {
        // The collector denies it otherwise, unless an `after` rule sends it to approval.
        Action::Deny => {
            return decision.is_denied().then(|| Denial::from_rule(Refusal::Policy, rule));
        }
        Action::Approve if identity.user.is_none() => {
            return Some(Denial::from_rule(Refusal::NoVerifiedUser, rule));
        }
        Action::Approve => judgement.set_decision(Decision::Approve),
        Action::Allow => {}
    }
    judgement.rule = rule.or(judgement.rule.take());
    None
}
