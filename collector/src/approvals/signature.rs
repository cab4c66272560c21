//! The collector's signature on an approval's row, which prevents forging an approval with write
//! access to the database.

use prost::Message;
use sha2::{Digest, Sha256};
use weir_audit::proto::{Caller, Request};

use crate::{
    CollectorState,
    store::{approvals::RequestStatus, totals::MINUTE},
    time,
};

const DOMAIN_SEPARATOR: &[u8] = b"mcp-weir/approval/v1\0";
/// Covers a batch that is retried just after its approval expired, while the call is still paused.
const EXPIRY_GRACE_PERIOD: i64 = MINUTE;

/// Hashes the fields that an approval is bound to. The workspace is included because equal user
/// names in two workspaces may be different people.
pub fn hash_subject(call: &Request) -> Option<[u8; 32]> {
    let Caller { workspace, user, .. } = call.caller.clone()?;
    let subject = Request {
        caller: Some(Caller { workspace, user: Some(user?), ..Caller::default() }),
        server: call.server.clone(),
        target: Some(call.target.clone()?),
        fingerprint: Some(call.fingerprint.clone()?),
        ..Request::default()
    };
    Some(Sha256::digest(subject.encode_to_vec()).into())
}

pub fn build_signed_message(id: &str, call: &Request, expires: i64) -> Vec<u8> {
    [
        DOMAIN_SEPARATOR,
        &hash_subject(call).unwrap_or_default(),
        &expires.to_be_bytes(),
        id.as_bytes(),
    ]
    .concat()
}

/// Returns true if a trusted collector key signed `approval` for the subject of `call`.
pub fn verify_signature(
    state: &CollectorState,
    approval: &RequestStatus,
    call: &Request,
    now: i64,
) -> bool {
    let Some(signature) = &approval.signature else { return false };
    let message = build_signed_message(&approval.id, call, approval.expires_at);
    let keys = state.keys.get_current();
    let mut active_keys =
        keys.list_collector_keys().filter(|listed| !listed.is_retired_at(time::from_micros(now)));
    now - EXPIRY_GRACE_PERIOD < approval.expires_at
        && active_keys.any(|listed| listed.key.verify_signature(&message, signature))
}
