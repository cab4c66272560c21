//! Approval requests. A gateway's start record opens one, an approver decides it, and the same
//! caller's next identical call consumes it.
//!
//! Requests are opened, decided and consumed under a lock key, so replicas agree.

mod decision;
mod permits;
mod signature;

pub use decision::{Approver, DecisionError};
pub(crate) use permits::{APPROVALS_LOCK_KEY, PermitIssuer};
use serde::{Serialize, Serializer};
use weir_audit::{Name, keys::KeyId};

pub use crate::store::approvals::{
    Request, State, count_pending, delete_expired, get_request, list_decided, list_pending,
};
use crate::{
    model::{call_row::StringEnum, view::AsJson},
    time,
};

impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({
            "id": self.id,
            "state": self.state.as_str(),
            "asked": time::format_rfc3339(self.requested_at),
            "expires": time::format_rfc3339(self.expires_at),
            "user": self.get_user(),
            "workspace": self.get_workspace().map(Name::as_str),
            "server": AsJson(&self.call.server),
            "tool": AsJson(&self.call.target),
            "rule": self.get_rule().map(Name::as_str),
            "fingerprint": AsJson(&self.call.fingerprint),
            "digest_key_id": KeyId(self.call.digest_key_id).to_string(),
            "approver": self.approver,
            "decided": self.decided_at.map(time::format_rfc3339),
            "used_by": self.used_by,
        })
        .serialize(serializer)
    }
}
