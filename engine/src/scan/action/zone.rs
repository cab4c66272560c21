//! Classifies each location in a message by its meaning in the protocol.

use crate::wire::json::{Kind, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    /// The top-level members of the JSON-RPC message.
    Top,
    Params,
    /// Any other structure that MCP defines.
    Envelope,
    /// A JSON Schema, whose keys are not matched by field patterns.
    Schema,
    /// A tool's arguments or result, where field patterns apply.
    Payload,
}

/// Restricts the actions that may be applied to a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protection {
    None,
    /// Modifying the value would break the protocol, so it is never redacted.
    Immutable,
    /// A token that only its issuer interprets. It may match any detector by chance, so findings in
    /// it are only recorded.
    Opaque,
}

/// The suffixes of keys that contain pagination cursors.
const CURSOR_KEYS: [&[u8]; 4] = [b"cursor", b"pagetoken", b"nexttoken", b"continuationtoken"];

impl Zone {
    /// Returns the zone of a member's `value`. `key` is the decoded key, and `is_reply` returns
    /// whether the enclosing object is an elicitation response.
    pub fn enter_member(
        self,
        key: &[u8],
        value: Value<'_>,
        is_reply: impl FnOnce() -> bool,
    ) -> Self {
        let is_object = value.kind() == Kind::Object;
        match (self, key) {
            (Self::Payload | Self::Schema, _) => self,
            (Self::Top, b"params") => Self::Params,
            (_, b"inputSchema" | b"outputSchema" | b"requestedSchema") => Self::Schema,
            (_, b"structuredContent" | b"data") => Self::Payload,
            (_, b"arguments" | b"input") if is_object => Self::Payload,
            (_, b"content") if is_object && is_reply() => Self::Payload,
            _ => Self::Envelope,
        }
    }

    /// Returns the protection of the string or number `value`. In the payload, `key` must be
    /// normalized as in a `FieldPath`.
    pub fn get_value_protection(self, key: &[u8], value: Value<'_>) -> Protection {
        let consists_of = |other: &[u8]| {
            value.raw().iter().all(|byte| byte.is_ascii_alphabetic() || other.contains(byte))
        };
        match (self, key) {
            (Self::Payload, _) => {
                let is_cursor = CURSOR_KEYS.iter().any(|end| key.ends_with(end));
                if is_cursor && !value.raw().contains(&b' ') {
                    Protection::Opaque
                } else {
                    Protection::None
                }
            }
            (Self::Top, b"jsonrpc" | b"id" | b"method") | (Self::Params, b"name") => {
                Protection::Immutable
            }
            (Self::Schema, b"type" | b"format") if consists_of(b"\"-") => Protection::Immutable,
            (Self::Schema, _) => Protection::None,
            (_, b"cursor" | b"nextCursor" | b"requestState") => Protection::Opaque,
            (_, b"progressToken" | b"taskId" | b"requestId" | b"elicitationId") => {
                Protection::Immutable
            }
            (_, b"protocolVersion" | b"code") if value.raw().len() <= 12 => Protection::Immutable,
            (
                _,
                b"type" | b"role" | b"mimeType" | b"resultType" | b"action" | b"status" | b"method",
            ) if consists_of(b"\"/_-") => Protection::Immutable,
            _ => Protection::None,
        }
    }

    /// Returns the protection of a key. Keys that the protocol defines contain only letters and
    /// underscores.
    pub fn get_key_protection(self, key: &[u8]) -> Protection {
        let is_word = key.iter().all(|byte| byte.is_ascii_alphabetic() || *byte == b'_');
        if self != Self::Payload && is_word { Protection::Immutable } else { Protection::None }
    }
}
