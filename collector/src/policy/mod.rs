//! The collector's part of the policy: rate limits, `after` conditions, enforced pins and approvals.
//!
//! The collector does not read the rule file. A gateway describes each condition as a `Check` in the
//! call's start record, and gets the result as a `Permit` in the batch's acknowledgement.

mod decisions;
mod evaluator;
mod state;
mod window;

use std::collections::HashSet;

use weir_audit::proto::{Ack, Decision, Ending, Outcome, Permit, PermitState, Refusal, Request};

use self::evaluator::{Evaluator, list_state_keys};
use crate::{
    CollectorState, Result,
    approvals::{APPROVALS_LOCK_KEY, PermitIssuer},
    model::call_row::CallPart,
    state::IngestHook,
    store::{LockKey, Transaction, approvals, ledger::AdmittedBatch, policy_state},
    time,
};

/// Decides the calls of a group commit with one query for the policy state and one for approvals.
/// It makes neither if no record needs it.
pub(crate) struct PolicyHook;

impl IngestHook for PolicyHook {
    fn list_lock_keys(&self, batch: &AdmittedBatch, keys: &mut Vec<LockKey>) {
        let mut state_keys = Vec::new();
        for call in iterate_calls(batch) {
            list_state_keys(&call, &mut state_keys);
            keys.extend(
                get_start_request(&call)
                    .is_some_and(may_need_approval)
                    .then_some(APPROVALS_LOCK_KEY),
            );
        }
        keys.extend(state_keys.into_iter().map(LockKey::from_hash));
    }

    fn decide(
        &self,
        state: &CollectorState,
        transaction: &mut Transaction,
        batches: &[&AdmittedBatch],
        acks: &mut [Ack],
    ) -> Result<()> {
        let calls = || batches.iter().flat_map(|batch| iterate_calls(batch));
        let (mut keys, mut unforwarded, mut candidates) = (Vec::new(), HashSet::new(), Vec::new());
        for call in calls() {
            list_state_keys(&call, &mut keys);
            candidates.extend(
                get_start_request(&call)
                    .filter(|request| may_need_approval(request))
                    .map(|request| (call, request)),
            );
            if call.request.is_none() && call.outcome.is_some_and(may_have_unused_permit) {
                approvals::restore_approval(transaction, &call.id.to_string(), call.workload)?;
                unforwarded.insert((call.id, call.workload));
            }
        }
        if keys.is_empty() && candidates.is_empty() {
            return Ok(());
        }
        let rows = policy_state::load_rows(transaction, keys)?;
        let mut issuer = PermitIssuer::load(state, transaction, &candidates)?;
        // The first query has waited for the locks, so the time is read after it.
        let now = time::now();
        let mut evaluator = Evaluator::new(&rows, now);
        for call in calls() {
            call.outcome.inspect(|outcome| evaluator.handle_outcome(&call, outcome));
        }
        for (batch, ack) in batches.iter().zip(acks) {
            for call in iterate_calls(batch) {
                let Some(request) = get_start_request(&call) else { continue };
                let needs_permit = !request.checks.is_empty() || may_need_approval(request);
                if !needs_permit && request.flags.is_empty() {
                    continue;
                }
                let permit = match unforwarded.contains(&(call.id, call.workload)) {
                    true => Permit {
                        call: Some(call.id),
                        state: PermitState::Denied.into(),
                        ..Permit::default()
                    },
                    false => evaluator.handle_request(&call, request, |check| {
                        issuer.issue_permit(transaction, &call, request, check, now)
                    })?,
                };
                ack.permits.extend(needs_permit.then_some(permit));
            }
        }
        policy_state::save_rows(transaction, evaluator.into_changed_rows())
    }
}

fn iterate_calls(batch: &AdmittedBatch) -> impl Iterator<Item = CallPart<'_>> {
    batch.records.iter().filter_map(|record| CallPart::from_record(0, record))
}

fn get_start_request<'a>(call: &CallPart<'a>) -> Option<&'a Request> {
    call.request.filter(|_| call.outcome.is_none())
}

fn may_need_approval(request: &Request) -> bool {
    request.judgement.as_ref().is_some_and(|judgement| {
        let has_approval_check =
            request.checks.iter().any(|check| check.refusal() == Refusal::ApprovalPending);
        !judgement.observed && (judgement.decision() == Decision::Approve || has_approval_check)
    })
}

/// Returns true if the gateway did not forward the call although its permit may be a grant.
fn may_have_unused_permit(outcome: &Outcome) -> bool {
    let refusal = outcome.judgement.as_ref().map(|judgement| judgement.refusal());
    match outcome.ending() {
        Ending::Refused => {
            refusal.map_or(outcome.approval.is_some(), |cause| !cause.is_from_permit())
        }
        Ending::Abandoned | Ending::TimedOut => outcome.approval.is_none(),
        _ => false,
    }
}

#[cfg(test)]
mod tests;
