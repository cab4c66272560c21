//! Issues permits for calls that require an approval.

use std::collections::HashMap;

use weir_audit::proto::{self, CallId, Check, Decision, Permit, PermitState};

use super::{State, signature};
use crate::{
    CollectorState, Result,
    model::call_row::CallPart,
    store::{
        LockKey, Transaction,
        approvals::{self, RequestStatus},
        totals::DAY,
    },
    time,
};

/// Held by every transaction that opens, decides or consumes an approval request.
pub const APPROVALS_LOCK_KEY: LockKey = LockKey::from_hash(0);
/// The lifetime of a pending request, and of the permit that is kept for a retried batch.
const APPROVAL_REQUEST_TTL: i64 = DAY;

/// The approval requests that the calls of one transaction may meet.
///
/// `load` reads them in one query, under `APPROVALS_LOCK_KEY`. `issue_permit` then decides in
/// memory and only writes, which takes no round trip.
pub struct PermitIssuer<'a> {
    state: &'a CollectorState,
    /// The unused requests, by the hash of their subject.
    active_requests: HashMap<[u8; 32], Vec<RequestStatus>>,
    /// The request that each call met at its first attempt, in its state at that time.
    met_requests: HashMap<(CallId, &'a str), RequestStatus>,
}

impl<'a> PermitIssuer<'a> {
    pub fn load(
        state: &'a CollectorState,
        transaction: &mut Transaction,
        calls: &[(CallPart<'a>, &proto::Request)],
    ) -> Result<Self> {
        let keys: Vec<_> = (calls.iter())
            .map(|(call, request)| {
                (
                    signature::hash_subject(request).unwrap_or_default(),
                    call.id.to_string(),
                    call.workload,
                )
            })
            .collect();
        let mut issuer =
            Self { state, active_requests: HashMap::new(), met_requests: HashMap::new() };
        for (index, was_met, status) in
            approvals::list_request_statuses(transaction, &keys, time::now())?
        {
            if was_met {
                issuer.met_requests.insert((calls[index].0.id, calls[index].0.workload), status);
            } else {
                let requests = issuer.active_requests.entry(keys[index].0).or_default();
                requests.retain(|request| request.id != status.id);
                requests.push(status);
            }
        }
        Ok(issuer)
    }

    /// Returns the permit for `call`, which requires approval because of `check` or its own
    /// judgement. It is idempotent: a retry of the call receives the same permit.
    pub fn issue_permit(
        &mut self,
        transaction: &mut Transaction,
        call: &CallPart<'a>,
        request: &proto::Request,
        check: Option<&Check>,
        now: i64,
    ) -> Result<Permit> {
        let status = match self.met_requests.remove(&(call.id, call.workload)) {
            Some(status) => status,
            None => {
                let id = call.id.to_string();
                let status = self.consume_or_open_request(transaction, &id, request, check, now)?;
                approvals::insert_permit(
                    transaction,
                    &id,
                    call.workload,
                    &status,
                    now + APPROVAL_REQUEST_TTL,
                )?;
                status
            }
        };
        let state = match status.state {
            State::Approved if signature::verify_signature(self.state, &status, request, now) => {
                PermitState::Granted
            }
            State::Pending => PermitState::Pending,
            _ => PermitState::Denied,
        };
        let permit =
            Permit { state: state.into(), request: status.id.parse().ok(), ..Permit::default() };
        self.met_requests.insert((call.id, call.workload), status);
        Ok(permit)
    }

    /// Consumes a matching approval or opens a request, and returns the request in its prior state.
    fn consume_or_open_request(
        &mut self,
        transaction: &mut Transaction,
        call_id: &str,
        request: &proto::Request,
        check: Option<&Check>,
        now: i64,
    ) -> Result<RequestStatus> {
        let expires_at = now + APPROVAL_REQUEST_TTL;
        let opened = RequestStatus {
            id: call_id.into(),
            state: State::Pending,
            expires_at,
            signature: None,
        };
        // Without a verified user, no approval request is opened, so the call can never be
        // approved.
        let Some(subject) = signature::hash_subject(request) else { return Ok(opened) };
        let requests = self.active_requests.entry(subject).or_default();
        let find_index = |state| requests.iter().position(|request| request.state == state);
        match [State::Denied, State::Approved, State::Pending].into_iter().find_map(find_index) {
            Some(index) if requests[index].state == State::Approved => {
                approvals::consume_approval(transaction, &requests[index].id, call_id)?;
                Ok(requests.swap_remove(index))
            }
            Some(index) => Ok(requests[index].clone()),
            None => {
                // The request shown to the approver must name the rule that requires the approval.
                let mut request = request.clone();
                if let (Some(check), Some(judgement)) = (check, &mut request.judgement) {
                    judgement.set_decision(Decision::Approve);
                    judgement.rule.clone_from(&check.rule);
                }
                approvals::insert_request(
                    transaction,
                    call_id,
                    &subject,
                    &request,
                    now..expires_at,
                )?;
                requests.push(opened.clone());
                Ok(opened)
            }
        }
    }
}
