//! Serializes the record's types under the names of `record.proto`: every field, absent ones as
//! `null`, digests in hex, and enums as lower-case words.

use serde::{
    Serialize, Serializer,
    ser::{Error as _, SerializeMap},
};
use weir_audit::{Digest, Name, keys::KeyId, proto::*};

pub trait JsonView {
    fn show<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error>;
}

/// Serializes a part of a record.
pub struct AsJson<'a, T>(pub &'a T);

impl<T: JsonView> Serialize for AsJson<'_, T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.0.show(out)
    }
}

/// Serializes bytes as hex with one allocation, since each record has several hashes.
pub(super) struct Hex<'a>(pub &'a [u8]);

impl Serialize for Hex<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut digits = vec![0; 2 * self.0.len()];
        hex::encode_to_slice(self.0, &mut digits).map_err(S::Error::custom)?;
        out.serialize_str(str::from_utf8(&digits).map_err(S::Error::custom)?)
    }
}

macro_rules! shown_as {
    ($($($source:ty),+ => |$value:ident| $shown:expr;)*) => {$($(
        impl JsonView for $source {
            fn show<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                $shown.serialize(out)
            }
        }
    )+)*};
}

shown_as! {
    bool, u32, u64, i64 => |plain| plain;
    Name => |name| name.as_str();
    Digest => |digest| Hex(digest.as_bytes());
    CallId => |id| id.to_string();
}

impl<T: JsonView> JsonView for Option<T> {
    fn show<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.as_ref().map(AsJson).serialize(out)
    }
}

impl<T: JsonView> JsonView for Vec<T> {
    fn show<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.iter().map(AsJson))
    }
}

/// `UpstreamDown` becomes `upstream_down`. A value from a newer gateway is shown as its number.
fn format_enum<T: TryFrom<i32> + std::fmt::Debug>(number: &i32) -> String {
    let Ok(value) = T::try_from(*number) else { return number.to_string() };
    let mut word = String::new();
    for character in format!("{value:?}").chars() {
        if character.is_uppercase() && !word.is_empty() {
            word.push('_');
        }
        word.push(character.to_ascii_lowercase());
    }
    word
}

/// Formats a key of the policy state in hex, because many JSON readers round a 64-bit number.
fn format_state_key(key: &u64) -> String {
    format!("{key:016x}")
}

/// Implements `JsonView` for each message. A field is serialized according to its type, or
/// converted by the function in parentheses.
macro_rules! messages {
    ($($message:ty { $($field:ident $(($convert:expr))?),* $(,)? })*) => {$(
        impl JsonView for $message {
            fn show<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
                let mut fields = out.serialize_map(None)?;
                $(fields.serialize_entry(stringify!($field), &messages!(@ &self.$field $(, $convert)?))?;)*
                fields.end()
            }
        }
    )*};
    (@ $value:expr) => { AsJson($value) };
    (@ $value:expr, $convert:expr) => { $convert($value) };
}

messages! {
    Status {
        node, version, rules_hash, backlog_bytes, pings, malformed, refused_unrecorded, gap,
        rejected_rules_hash,
    }
    Call { id, request, outcome }
    Request {
        sender(format_enum::<Sender>), shape(format_enum::<Shape>), method, target, resource, server, caller,
        fingerprint, digest_key_id(|id: &u64| KeyId(*id).to_string()), rules_hash, session, link,
        task, request_id(|id: &Option<Id128>| id.map(Id128::to_uuid)),
        trace_id(|id: &Option<Id128>| id.map(Id128::to_hex)), revision, bytes, judgement,
        replies(|replies: &[i32]| replies.iter().map(format_enum::<Reply>).collect::<Vec<_>>()),
        checks, flags,
    }
    Check { rule, refusal(format_enum::<Refusal>), observed, after, limit }
    FlagQuery {
        flags(|flags: &[u64]| flags.iter().map(format_state_key).collect::<Vec<_>>()),
        within_micros,
    }
    FlagUpdate { flag(format_state_key), lifetime_micros }
    Limit { counter(format_state_key), max_calls, window_micros }
    Caller { workspace, user, peer, api_key, declared_client, declared_version }
    Judgement {
        decision(format_enum::<Decision>), rule,
        refusal(|refusal: &i32| (*refusal != 0).then(|| format_enum::<Refusal>(refusal))),
        observed, findings, observing_rule,
    }
    Finding { kind, detector, count, action(format_enum::<Action>) }
    Outcome {
        ending(format_enum::<Ending>), http_status, rpc_code, tool_error, message_withheld,
        duration_micros, bytes_received, bytes_delivered, judgement, trim, notifications, session,
        task, input_required, approval, hidden, changed_tools, rules_hash, summarized, cancelled,
        flags, released,
    }
    Trim {
        status(format_enum::<TrimStatus>), objects, groups_cut, groups_asked, patterns_cut,
        unknown_fields, bytes_saved, in_doubt, has_intent, whitespace_bytes_saved,
    }
    Approval { request, approved, approver, expires_micros }
}
