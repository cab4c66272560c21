//! The error messages of the filter, in formats that every MCP client can handle.

use weir_audit::Name;
use weir_audit::proto::{Decision, Judgement, Refusal};

use crate::limits::{MAX_BATCH_MESSAGES, MAX_DEPTH, MAX_ENTRIES, MAX_MESSAGE_BYTES};
use crate::wire::json::quote_string;

/// Outside the reserved range -32768 to -32000, whose codes make clients reconnect.
const ERROR_CODE: i32 = -31000;
/// From this revision on, a result must have a `resultType`, and a server may send a log
/// notification only for a request that enables logging.
pub const REVISION_2026_07_28: u32 = 20260728;

/// The cause for which a message is refused or withheld.
#[derive(Clone)]
pub struct Denial {
    pub refusal: Refusal,
    pub rule: Option<Name>,
    /// Text for the caller's error message. It is never recorded.
    pub detail: String,
}

impl From<Refusal> for Denial {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, rule: None, detail: String::new() }
    }
}

impl Denial {
    pub fn from_rule(refusal: Refusal, rule: Option<Name>) -> Self {
        Self { rule, ..refusal.into() }
    }

    pub fn with_detail(refusal: Refusal, detail: String) -> Self {
        Self { detail, ..refusal.into() }
    }

    pub fn write_to(&self, judgement: &mut Judgement) {
        judgement.set_decision(Decision::Deny);
        judgement.set_refusal(self.refusal);
        judgement.rule.clone_from(&self.rule);
    }

    /// Returns the status for a refusal that cannot be sent as a JSON-RPC response.
    pub fn get_http_status(&self) -> u32 {
        match self.refusal {
            Refusal::TooLarge => 413,
            Refusal::Coding => 415,
            Refusal::Overloaded
            | Refusal::CollectorAway
            | Refusal::Throttled
            | Refusal::RateLimit => 429,
            Refusal::Malformed
            | Refusal::Ambiguous
            | Refusal::TooDeep
            | Refusal::BatchTooLong
            | Refusal::NotMcp => 400,
            _ => 403,
        }
    }

    /// Formats the error for a request that was not forwarded.
    pub fn format_request_error(&self) -> String {
        format!("mcp-weir refused this request: {}.", self.format_cause())
    }

    /// Formats the error for a server message. The server may have executed the request.
    pub fn format_response_error(&self) -> String {
        format!("mcp-weir withheld a message from the server: {}.", self.format_cause())
    }

    fn format_cause(&self) -> String {
        let detail = &self.detail;
        let cause = match self.refusal {
            Refusal::TooLarge | Refusal::Overloaded | Refusal::NotMcp if !detail.is_empty() => {
                detail.clone()
            }
            Refusal::None | Refusal::Policy => "the policy denies it".into(),
            Refusal::Finding => format!("a scan rule blocks its content{detail}"),
            Refusal::Placeholder => "it contains a placeholder for redacted text, which would \
                overwrite the real value"
                .into(),
            Refusal::Unpinned => "the tool is not among those that the operator pinned".into(),
            Refusal::Schema => format!("it does not match the tool's pinned schema: {detail}"),
            Refusal::Malformed => "it is not well-formed JSON-RPC in UTF-8".into(),
            Refusal::Ambiguous => "a key or id that determines its meaning is duplicated, or \
                differs only in letter case"
                .into(),
            Refusal::TooLarge => format!(
                "it is larger than {} MiB, or has more than {} million keys, values and brackets",
                MAX_MESSAGE_BYTES >> 20,
                MAX_ENTRIES / 1_000_000
            ),
            Refusal::TooDeep => format!("it is nested more than {MAX_DEPTH} levels deep"),
            Refusal::BatchTooLong => {
                format!("a batch may contain at most {MAX_BATCH_MESSAGES} messages")
            }
            Refusal::Coding => format!("its coding, `{detail}`, cannot be inspected"),
            Refusal::NotMcp => "it is not JSON-RPC, and its path is not in `pass_paths`".into(),
            Refusal::Overloaded => {
                "the gateway's memory budget for large messages is exhausted; try again".into()
            }
            Refusal::CollectorAway => "the audit collector is unreachable or rejects this \
                gateway's records, and no call runs unrecorded; try again later"
                .into(),
            Refusal::Throttled => "this caller is throttled because it sends messages faster than \
                they can be audited; try again at a lower rate"
                .into(),
            Refusal::Batch => "another message of its batch was refused".into(),
            Refusal::ApprovalPending => format!(
                "it needs approval. Request {detail} is pending; once it is approved, call again \
                 with the same arguments"
            ),
            Refusal::ApprovalDenied => format!("an approver denied request {detail}"),
            Refusal::NoVerifiedUser => "it needs approval, which needs a verified user".into(),
            Refusal::RateLimit => {
                let limit = self.rule.as_ref().map_or("", Name::as_str);
                return format!("it exceeds the rate limit `{limit}`; retry in {detail}");
            }
            Refusal::After => {
                "the policy denies it after this caller's recent calls or results".into()
            }
            Refusal::ToolChanged => {
                "the tool's definition has changed since the operator pinned it".into()
            }
        };
        match &self.rule {
            Some(rule) => format!("{cause} (rule `{rule}`)"),
            None => cause,
        }
    }
}

/// Builds a tool result with `isError`, which the model can read.
pub fn build_tool_error_result(text: &str, revision: u32) -> Vec<u8> {
    let result_type =
        if revision >= REVISION_2026_07_28 { r#","resultType":"complete""# } else { "" };
    let parts: [&[u8]; _] = [
        br#"{"content":[{"type":"text","text":"#,
        &quote_string(text.as_bytes()),
        br#"}],"isError":true"#,
        result_type.as_bytes(),
        b"}",
    ];
    parts.concat()
}

/// Builds the response to a `tools/call`. `id` is the request's id, as the client encoded it.
pub fn build_tool_error(id: &[u8], text: &str, revision: u32) -> Vec<u8> {
    let result = build_tool_error_result(text, revision);
    [br#"{"jsonrpc":"2.0","id":"#, id, br#","result":"#, &result, b"}"].concat()
}

pub fn build_rpc_error(id: Option<&[u8]>, text: &str) -> Vec<u8> {
    let error = format!(r#","error":{{"code":{ERROR_CODE},"message":"#);
    let (id, message) = (id.unwrap_or(b"null"), quote_string(text.as_bytes()));
    [br#"{"jsonrpc":"2.0","id":"#, id, error.as_bytes(), &message, b"}}"].concat()
}

pub fn build_log_notification(text: &str) -> Vec<u8> {
    let prefix = br#"{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"warning","logger":"mcp-weir","data":"#;
    [prefix, &*quote_string(text.as_bytes()), b"}}"].concat()
}
