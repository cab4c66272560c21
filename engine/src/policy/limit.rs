//! A rate limit over a sliding window.

use std::{collections::BTreeSet, num::NonZeroU32};

use serde::Deserialize;
use weir_audit::proto::{self, Caller, Request};
use weir_audit::{Digest, Name};

use super::Action;
use super::after::get_caller_id;
use super::conditions::{Conditions, define_with_conditions};
use crate::canonical::state_key::hash_state_key;
use crate::config::{Label, Mode, Window};

/// The discriminants are part of a counter's key, so they must not change.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "LimitDimension"))]
#[serde(rename_all = "snake_case")]
enum Dimension {
    /// The verified user, or else the API key, or else the peer.
    Caller = 1,
    Peer = 2,
    Workspace = 3,
    Session = 4,
    Server = 5,
    /// The name of the tool or the prompt.
    Tool = 6,
    /// The fingerprint of the arguments.
    Arguments = 7,
}

define_with_conditions! {
    /// At most `max_calls` calls that match the conditions pass in any `window`.
    struct PolicyLimit {
        /// Named in the record, and to a caller who is refused. Limits with the same `id`, `window`
        /// and `per` share their counts on all gateways.
        id: Label,
        max_calls: NonZeroU32,
        window: Window,
        /// Each combination of these values has its own count. Default: one count for all calls.
        #[serde(default)]
        per: BTreeSet<Dimension>,
        /// With `observe`, a call above the limit is recorded and forwarded.
        #[serde(default)]
        mode: Mode,
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "PolicyLimit"))]
#[serde(from = "PolicyLimit")]
pub(super) struct Limit {
    pub id: Label,
    pub mode: Mode,
    pub conditions: Conditions,
    max_calls: NonZeroU32,
    window: Window,
    per: BTreeSet<Dimension>,
}

impl From<PolicyLimit> for Limit {
    fn from(mut settings: PolicyLimit) -> Self {
        // As for a deny rule, no encoding of a value may evade the limit.
        let conditions = settings.take_conditions(Action::Deny);
        let PolicyLimit { id, mode, max_calls, window, per, .. } = settings;
        Self { id, mode, conditions, max_calls, window, per }
    }
}

impl Limit {
    /// Selects the counter for `request`. Calls that lack a value share the count of the empty one.
    pub fn build_record(&self, request: &Request, caller: &Caller) -> proto::Limit {
        fn get_name_bytes(name: &Option<Name>) -> &[u8] {
            name.as_ref().map_or(b"", |name| name.as_str().as_bytes())
        }
        fn get_digest_bytes(digest: &Option<Digest>) -> &[u8] {
            digest.as_ref().map_or(b"", Digest::as_bytes)
        }
        let values = self.per.iter().map(|dimension| match dimension {
            Dimension::Caller => get_caller_id(caller),
            Dimension::Peer => get_name_bytes(&caller.peer),
            Dimension::Workspace => get_name_bytes(&caller.workspace),
            Dimension::Session => get_digest_bytes(&request.session),
            Dimension::Server => get_name_bytes(&request.server),
            Dimension::Tool => get_name_bytes(&request.target),
            Dimension::Arguments => get_digest_bytes(&request.fingerprint),
        });
        let window_micros = self.window.as_micros();
        let dimensions = self.per.iter().fold(0u8, |bits, &dimension| bits | 1 << dimension as u8);
        let definition: [&[u8]; 4] =
            [b"limit", self.id.as_str().as_bytes(), &window_micros.to_le_bytes(), &[dimensions]];
        let counter = hash_state_key(definition.into_iter().chain(values));
        proto::Limit { counter, max_calls: self.max_calls.get(), window_micros }
    }
}
