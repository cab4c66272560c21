//! Evaluates the policy for a client message, and lists what the collector must check.

use weir_audit::proto::{Finding, Refusal, Request};

use super::params::Params;
use crate::exchange::state::RequestInfo;
use crate::policy::{Call, Event, Flags, Policy, PolicyDecision, Subject};
use crate::rules::Rules;
use crate::wire::method::Method;

/// Evaluates the message itself, and each resource that it subscribes to as a `resources/subscribe`.
/// It fails if a value that a rule reads is ambiguous or has the wrong type.
pub(super) fn evaluate_policy<'a>(
    policy: &'a Policy,
    method: &str,
    params: &Params<'_>,
    findings: &[Finding],
    info: &RequestInfo,
) -> Result<PolicyDecision<'a>, Refusal> {
    let subject = params.get_subject(Method::from_name(method));
    let call = Call { identity: &info.identity, method, subject, from_client: true };
    let mut decision = policy.evaluate(&call, params.arguments, findings)?;
    for uri in params.iterate_subscriptions() {
        let uri = uri.string().ok_or(Refusal::Malformed)?;
        let call = Call { method: "resources/subscribe", subject: Subject::Resource(&uri), ..call };
        decision.merge(policy.evaluate(&call, None, findings)?);
    }
    Ok(decision)
}

/// Adds the checks and flags of an admitted message to `request`. Returns true if the call must wait
/// until its flags are stored.
pub(super) fn add_checks(
    request: &mut Request,
    decision: &PolicyDecision<'_>,
    tool: Option<&str>,
    rules: &Rules,
    info: &RequestInfo,
) -> bool {
    request.checks = decision.build_checks(request);
    let Some(tool) = tool else { return false };
    // A changed tool is refused before any rule can ask for its approval.
    request.checks.splice(..0, rules.pins.build_check(info.identity.server.as_str(), tool));
    let Flags { updates, is_blocking } =
        rules.policy.list_flags(&info.caller, Event::ToolCall(tool));
    request.flags = updates;
    is_blocking
}
