//! An approver's decision.

use std::collections::BTreeMap;

use weir_audit::{
    Name,
    keys::KeyId,
    proto::{Approval, CallId},
};

use super::{Request, State, get_request, signature};
use crate::{
    CollectorState, Result,
    model::call_row::StringEnum,
    store::{Transaction, approvals},
    time,
};

/// An authenticated approver, with the user names under which their own calls are recorded.
pub struct Approver<'a> {
    pub name: &'a str,
    pub aliases: &'a [String],
    /// `name` and `aliases` as `identity.digest_user` records them, keyed by digest key id.
    pub digests: &'a BTreeMap<String, Vec<String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum DecisionError {
    #[error("There is no approval request {0}.")]
    Unknown(CallId),
    #[error("Request {0} is {1} already.")]
    Closed(CallId, &'static str),
    #[error("This is your own request. Another approver must approve it.")]
    OwnRequest,
    #[error(
        "The caller's name is a digest under key {0}, and your entry in the access file has no \
         digest under that key, so this could be your own request. Make the entry again with \
         `weir keygen --approver`, on a machine that has that key."
    )]
    MayBeOwnRequest(KeyId),
}

impl Approver<'_> {
    /// Returns the approver's digests under the request's key, or `None` if its user is in clear.
    fn get_digests(&self, request: &Request) -> Option<&[String]> {
        let known = self.digests.get(&KeyId(request.call.digest_key_id).to_string());
        request.get_user().starts_with('#').then(|| known.map_or(&[][..], Vec::as_slice))
    }

    pub fn check_may_approve(&self, request: &Request) -> Result<(), DecisionError> {
        let is_caller = |name: &str| name.to_lowercase() == request.get_user().to_lowercase();
        let digests = self.get_digests(request);
        let mut others = self.aliases.iter().chain(digests.unwrap_or_default());
        if is_caller(self.name) || others.any(|name| is_caller(name)) {
            Err(DecisionError::OwnRequest)
        } else if digests.is_some_and(<[String]>::is_empty) {
            Err(DecisionError::MayBeOwnRequest(KeyId(request.call.digest_key_id)))
        } else {
            Ok(())
        }
    }

    /// Returns the approver's digest if the request's user is digested, and otherwise the name.
    #[expect(clippy::disallowed_methods, reason = "the operator wrote the access file")]
    fn get_recorded_name(&self, request: &Request) -> Name {
        let digest = self.get_digests(request).and_then(<[String]>::first);
        Name::configured(digest.map_or(self.name, String::as_str))
    }
}

impl CollectorState {
    /// Stores the decision and signs it into the trail. It is valid for `lifetime` microseconds.
    /// A denial revokes an unused approval.
    pub fn decide_request(
        &self,
        transaction: &mut Transaction,
        id: CallId,
        approver: &Approver<'_>,
        approved: bool,
        lifetime: i64,
    ) -> Result<Result<Request, DecisionError>> {
        transaction.lock_keys([super::APPROVALS_LOCK_KEY])?;
        let now = time::now();
        let Some(request) = get_request(transaction, id, now)? else {
            return Ok(Err(DecisionError::Unknown(id)));
        };
        let allowed = match (request.state, approved) {
            (State::Pending, true) => approver.check_may_approve(&request),
            (State::Pending | State::Approved, false) => Ok(()),
            (state, _) => Err(DecisionError::Closed(id, state.as_str())),
        };
        if let Err(error) = allowed {
            return Ok(Err(error));
        }
        let (name, expires_at) = (approver.get_recorded_name(&request), now + lifetime);
        let state = if approved { State::Approved } else { State::Denied };
        let request = Request {
            state,
            expires_at,
            approver: Some(name.to_string()),
            decided_at: Some(now),
            ..request
        };
        let message = signature::build_signed_message(&request.id, &request.call, expires_at);
        let signature = self.signing_key.sign(&message);
        approvals::save_decision(transaction, &request, approved.then_some(&signature[..]))?;
        let expires_micros = expires_at as u64;
        let record = Approval { request: Some(id), approved, approver: Some(name), expires_micros };
        self.record_approval(transaction, record)?;
        Ok(Ok(request))
    }
}
