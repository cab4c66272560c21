//! Applies the collector's permits to the records of calls.

use std::collections::BTreeMap;

use weir_audit::outbox::Priority;
use weir_audit::proto::{
    Call, Check, Decision, Judgement, Limit, Outcome, Permit, PermitState, Refusal, Request,
};
use weir_audit::{Name, Timestamp};

use super::Denial;
use crate::limits::AUDIT_ACK_TIMEOUT;

/// Bounds the memory of [`ObservedCalls`] while the collector is unavailable.
const MAX_OBSERVED_CALLS: usize = 8192;

/// The checks that a call's start record requests from the collector, retained to interpret the
/// [`Permit`].
#[derive(Clone, Default)]
pub struct PermitRequest {
    checks: Vec<Check>,
    /// The rule that requires an approval regardless of the checks.
    approval_rule: Option<Name>,
    /// True under `mode: observe`.
    is_observed: bool,
}

impl PermitRequest {
    pub fn new(request: &Request) -> Self {
        let Some(judgement) = &request.judgement else { return Self::default() };
        let approval_rule =
            judgement.rule.as_ref().filter(|_| judgement.decision() == Decision::Approve).cloned();
        Self { checks: request.checks.clone(), approval_rule, is_observed: judgement.observed }
    }

    pub fn has_checks(&self) -> bool {
        !self.checks.is_empty()
    }

    /// Returns true if the call must not be forwarded without a granted permit.
    pub fn is_required(&self) -> bool {
        !self.is_observed
            && (self.approval_rule.is_some() || self.checks.iter().any(|check| !check.observed))
    }

    pub fn list_limits(&self) -> Vec<Limit> {
        self.checks.iter().filter_map(|check| check.limit).collect()
    }

    /// Writes the collector's decision to `outcome`, and returns the denial if it refuses the call.
    pub fn apply_permit(&self, permit: &Permit, outcome: &mut Outcome) -> Option<Denial> {
        let [check, observed_check] =
            [permit.check, permit.observed_check].map(|index| self.checks.get(index? as usize));
        let rule = check.map_or(&self.approval_rule, |check| &check.rule).clone();
        let request_id = || permit.request.or(permit.call).unwrap_or_default().to_string();
        let refusal = match (permit.state(), check.map(Check::refusal)) {
            (PermitState::Granted, _) => None,
            (PermitState::Pending, _) => Some((Refusal::ApprovalPending, request_id())),
            (PermitState::Denied, None | Some(Refusal::ApprovalPending)) => {
                Some((Refusal::ApprovalDenied, request_id()))
            }
            (PermitState::Denied, Some(refusal)) => {
                Some((refusal, format_delay(permit.retry_after_micros)))
            }
        };
        let denial =
            refusal.map(|(refusal, detail)| Denial { refusal, rule: rule.clone(), detail });
        outcome.approval = permit.request;
        if denial.is_some() || check.is_some() || observed_check.is_some() {
            let judgement = outcome
                .judgement
                .get_or_insert(Judgement { observed: self.is_observed, ..Judgement::default() });
            judgement.observing_rule = observed_check
                .and_then(|check| check.rule.clone())
                .or(judgement.observing_rule.take());
            if let Some(denial) = &denial {
                denial.write_to(judgement);
            } else if check.is_some() && judgement.refusal() == Refusal::None {
                judgement.set_decision(Decision::Approve);
                judgement.rule = rule;
            }
        }
        denial
    }
}

/// Rounds up, so that a retry after that time is not too early.
fn format_delay(micros: u64) -> String {
    match micros.div_ceil(1_000_000) {
        1 => "1 second".into(),
        seconds => format!("{seconds} seconds"),
    }
}

struct ObservedCall {
    request: PermitRequest,
    start_time: Timestamp,
    permit: Option<Permit>,
    end_record: Option<(Call, Priority)>,
}

/// The calls whose checks are only observed, by serial. Such a call does not wait for its permit, so
/// its end record waits here instead, in order to include the collector's decision.
#[derive(Default)]
pub(super) struct ObservedCalls(BTreeMap<u64, ObservedCall>);

impl ObservedCalls {
    pub fn insert(&mut self, serial: u64, request: PermitRequest, start_time: Timestamp) {
        if self.0.len() < MAX_OBSERVED_CALLS {
            self.0.insert(
                serial,
                ObservedCall { request, start_time, permit: None, end_record: None },
            );
        }
    }

    /// Returns `record` if it is complete, and otherwise keeps it until its permit arrives.
    pub fn handle_end_record(
        &mut self,
        serial: u64,
        mut record: (Call, Priority),
    ) -> Option<(Call, Priority)> {
        let Some(mut call) = self.0.remove(&serial) else { return Some(record) };
        match (&call.permit, &mut record) {
            (Some(permit), (Call { outcome: Some(outcome), .. }, _)) => {
                drop(call.request.apply_permit(permit, outcome))
            }
            // A paused response waits for this record.
            (_, (_, Priority::Blocking)) => {}
            _ => {
                call.end_record = Some(record);
                self.0.insert(serial, call);
                return None;
            }
        }
        Some(record)
    }

    /// Returns the end record that waited for `permit`, if there is one.
    pub fn handle_permit(&mut self, serial: u64, permit: &Permit) -> Option<(Call, Priority)> {
        let call = self.0.get_mut(&serial)?;
        call.permit = Some(*permit);
        let record = call.end_record.take()?;
        self.handle_end_record(serial, record)
    }

    /// Removes the calls whose permit has timed out at `now`, or all calls without a permit if
    /// `now` is `None`, and returns their end records.
    pub fn take_expired(
        &mut self,
        now: Option<Timestamp>,
    ) -> impl Iterator<Item = (Call, Priority)> {
        let expired = self.0.extract_if(.., move |_, call| {
            call.permit.is_none()
                && now.is_none_or(|now| now.abs_diff(call.start_time) >= AUDIT_ACK_TIMEOUT)
        });
        expired.filter_map(|(_, call)| call.end_record)
    }
}
