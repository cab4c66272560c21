//! Parses the JSON-RPC envelope, and rejects input that receivers could interpret differently.

use std::borrow::Cow;

use weir_audit::proto::Refusal;

use super::json::{Document, JsonError, Kind, Member, Value};
use super::method::Method;
use crate::limits::{MAX_BATCH_MESSAGES, MAX_NAME_BYTES};

pub struct Message<'a> {
    pub root: Value<'a>,
    /// Absent in a notification. It may be `null`.
    pub id: Option<Value<'a>>,
    /// Absent in a response.
    pub method: Option<Cow<'a, str>>,
    pub params: Option<Value<'a>>,
    pub result: Option<Value<'a>>,
    pub error: Option<Value<'a>>,
}

impl<'a> Message<'a> {
    pub fn parse(whole: Value<'a>) -> Result<Self, Refusal> {
        let [version, id, method, params, result, error] =
            get_fields(Some(whole), ["jsonrpc", "id", "method", "params", "result", "error"])?;
        // Some libraries serialize the unused member as `null`.
        let error = error.filter(|error| error.kind() != Kind::Null);
        // An OAuth error also has `error`, but neither `jsonrpc` nor `id`.
        let is_response =
            (result.is_some() || error.is_some()) && (version.is_some() || id.is_some());
        if method.is_none() && !is_response {
            return Err(if version.is_some() { Refusal::Malformed } else { Refusal::NotMcp });
        }
        if id.is_some_and(|id| id.raw().len() > MAX_NAME_BYTES) {
            return Err(Refusal::Malformed);
        }
        let method =
            if is_response { parse_name(method)? } else { parse_name(method)?.or(Some("".into())) };
        // Receivers would disagree on whether this is a request or a response.
        if method.is_some() && result.or(error).is_some_and(|it| it.kind() != Kind::Null) {
            return Err(Refusal::Ambiguous);
        }
        Ok(Self { root: whole, id, method, params, result, error })
    }

    /// Whether `result` is an empty object, as in the response to a ping.
    pub fn is_empty_result(&self) -> bool {
        self.result.is_some_and(|result| {
            result.kind() == Kind::Object && result.members().next().is_none()
        })
    }
}

/// Whether `body` is non-RPC JSON, such as an error page or a login form, even if it shares a key
/// with JSON-RPC. A lenient receiver does not require `jsonrpc`, but does require a known method.
pub fn is_non_rpc_json(body: Value<'_>) -> bool {
    let is_rpc_member = |Member { key, value }| {
        let key = key.text().unwrap_or_default();
        let is_known =
            || value.string().is_none_or(|name| Method::from_name(&name) != Method::Unknown);
        equals_case_folded(&key, "jsonrpc") || (equals_case_folded(&key, "method") && is_known())
    };
    body.kind() == Kind::Object
        && !body.members().any(is_rpc_member)
        && !Message::parse(body).is_ok_and(|message| message.method.is_none())
}

/// Returns `error.code` if it fits 32 bits, so an account or card number is never recorded.
pub fn get_error_code(error: Value<'_>) -> Option<i64> {
    str::from_utf8(error.get("code")?.raw()).ok()?.parse::<i32>().ok().map(i64::from)
}

/// Parses `body` as one message or as a batch.
pub fn parse_messages<'a>(body: &'a Document<'a>) -> Result<Vec<Message<'a>>, Refusal> {
    let root = body.root();
    if root.kind() != Kind::Array {
        return Ok(vec![Message::parse(root)?]);
    }
    let mut batch = Vec::new();
    for item in root.items() {
        match Message::parse(item) {
            Ok(_) if batch.len() == MAX_BATCH_MESSAGES => return Err(Refusal::BatchTooLong),
            Ok(message) => batch.push(message),
            Err(Refusal::NotMcp) if contains_messages(root) => return Err(Refusal::Malformed),
            Err(refusal) => return Err(refusal),
        }
    }
    if batch.is_empty() { Err(Refusal::NotMcp) } else { Ok(batch) }
}

fn contains_messages(array: Value<'_>) -> bool {
    array.items().any(|item| !matches!(Message::parse(item), Err(Refusal::NotMcp)))
}

impl From<JsonError> for Refusal {
    fn from(error: JsonError) -> Self {
        match error {
            JsonError::Syntax(_) => Self::Malformed,
            JsonError::TooDeep => Self::TooDeep,
            JsonError::TooLarge => Self::TooLarge,
        }
    }
}

/// Parses a name that the policy evaluates. It must be a string, because some servers coerce
/// `["wipe"]` to `"wipe"`.
pub fn parse_name(value: Option<Value<'_>>) -> Result<Option<Cow<'_, str>>, Refusal> {
    match value.filter(|value| value.kind() != Kind::Null) {
        None => Ok(None),
        Some(value) if value.raw().len() > MAX_NAME_BYTES => Err(Refusal::Malformed),
        Some(value) => value.string().map(Some).ok_or(Refusal::Malformed),
    }
}

/// Returns the values of `keys`. A duplicate or case-variant key is `Refusal::Ambiguous`, because
/// receivers differ on duplicates and Go's decoder matches keys case-insensitively.
#[inline]
pub fn get_fields<'a, const N: usize>(
    object: Option<Value<'a>>,
    keys: [&str; N],
) -> Result<[Option<Value<'a>>; N], Refusal> {
    let mut values = [None; N];
    for member in object.into_iter().flat_map(Value::members) {
        let text = member.key.text().unwrap_or_default();
        let is_ambiguous =
            match keys.iter().zip(&mut values).find(|(key, _)| *text == *key.as_bytes()) {
                Some((_, value)) => value.replace(member.value).is_some(),
                None => keys.iter().any(|key| equals_case_folded(&text, key)),
            };
        if is_ambiguous {
            return Err(Refusal::Ambiguous);
        }
    }
    Ok(values)
}

fn equals_case_folded(text: &[u8], key: &str) -> bool {
    if text.len() <= key.len() || text.len() > key.len() * 3 || text.is_ascii() {
        return text.eq_ignore_ascii_case(key.as_bytes());
    }
    // The long s and the Kelvin sign are the only non-ASCII letters that case-fold to ASCII.
    let folded = String::from_utf8_lossy(text).replace('\u{17f}', "s").replace('\u{212a}', "k");
    folded.eq_ignore_ascii_case(key)
}
