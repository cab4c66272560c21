//! Frames a request body, which is one JSON-RPC message or batch, and buffers it until it is complete.

mod describe;
mod inspect;
mod param_headers;
mod params;
mod policy;

use weir_audit::proto::{Ending, Refusal, Sender};

use super::state::ExchangeState;
use super::types::{
    BodyChunk, BufferPool, Denial, EventContext, HeaderAction, HeaderEdit, LocalReply,
    MessageBuffer, RequestAction,
};
use crate::config::any_matches;
use crate::limits::{MAX_DEFAULT_PASS_BYTES, MAX_MESSAGE_BYTES};
use crate::policy::has_parent_segment;
use crate::wire::count_padding_bytes;
use crate::wire::headers::{Coding, Headers, split_once};
use crate::wire::json::{DocumentEnd, is_whitespace};
use inspect::{RequestHeaderInfo, RequestVerdict, inspect_request};
use param_headers::ParamHeaderScan;

const INTENT_HEADER: &str = "x-weir-intent";

enum Phase {
    /// The body has contained only whitespace so far.
    DetectFormat,
    Framing(DocumentEnd),
    /// The message is complete, and the host withholds its end. Trailing data refuses it.
    Paused,
    /// The server may have the complete message, so it can no longer be refused.
    Forwarded,
    /// The body is not inspected, and is refused if it exceeds `MAX_DEFAULT_PASS_BYTES`.
    LimitedPassthrough,
    Passthrough,
    /// The rest of the body is dropped.
    Discard,
}

/// The request side of an exchange: `handle_headers`, then `handle_body` for each chunk.
pub(super) struct RequestReader {
    phase: Phase,
    buffer: MessageBuffer,
    header_info: RequestHeaderInfo,
    is_post: bool,
    is_upgrade: bool,
    /// True if `content-length` was forwarded, so that the output must have that length.
    keeps_length: bool,
    may_be_mcp: bool,
}

impl RequestReader {
    pub fn new(pool: &BufferPool) -> Self {
        Self {
            phase: Phase::DetectFormat,
            buffer: MessageBuffer::new(pool),
            header_info: RequestHeaderInfo::default(),
            is_post: false,
            is_upgrade: false,
            keeps_length: false,
            may_be_mcp: true,
        }
    }

    pub fn needs_chunk(&self, is_empty: bool) -> bool {
        match self.phase {
            Phase::DetectFormat | Phase::Framing(_) => true,
            Phase::Passthrough => false,
            _ => !is_empty,
        }
    }

    pub fn may_be_mcp(&self) -> bool {
        self.may_be_mcp
    }

    fn is_incomplete(&self) -> bool {
        matches!(self.phase, Phase::DetectFormat | Phase::Framing(_))
    }

    /// Whether an MCP message was expected and has not arrived completely.
    pub fn is_truncated(&self) -> bool {
        self.is_post && !self.header_info.is_pass_path && self.is_incomplete()
    }

    pub fn is_buffering(&self) -> bool {
        !self.buffer.is_empty() && self.is_incomplete()
    }

    pub fn release_paused_message(&mut self) {
        self.buffer.take();
    }

    /// Refuses a stalled upload whose buffer was evicted, without waiting for its next chunk.
    pub fn refuse_if_evicted(
        &mut self,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> Option<LocalReply> {
        self.buffer.is_evicted().then(|| self.refuse(&Refusal::Overloaded.into(), state, context))
    }

    pub fn handle_headers(
        &mut self,
        headers: Headers<'_>,
        has_body: bool,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> HeaderAction {
        let method = headers.get_first(":method").unwrap_or_default();
        let url = headers.get_first(":path").unwrap_or_default();
        let path = split_once(url, b'?').map_or(url, |(path, _)| path);
        let is_pass_path =
            any_matches(&context.rules.pass_paths, path) && !has_parent_segment(path);
        self.header_info.is_pass_path = is_pass_path;
        self.is_post = method == b"POST";
        self.is_upgrade = method == b"CONNECT" || headers.get_first("upgrade").is_some();
        self.buffer.content_length =
            headers.get_number::<u64>("content-length").map(|length| length.min(1 << 31) as usize);

        let mut edits = Vec::new();
        if headers.get_first(INTENT_HEADER).is_some() {
            let intents = headers.get_all(INTENT_HEADER).map(String::from_utf8_lossy);
            self.header_info.intents = intents.map(Into::into).collect();
            edits.push(HeaderEdit::Remove(INTENT_HEADER.into()));
        }
        self.header_info.param_headers =
            ParamHeaderScan::scan_headers(headers, &mut edits, &state.info, context);
        // Without this header, a server may use any content coding.
        if has_body || headers.has_event_stream_type("accept") {
            edits.push(HeaderEdit::Set("accept-encoding", "identity"));
        }
        // Some servers cannot read a chunked request, so the length is kept unless the body may grow.
        self.keeps_length = is_pass_path || !context.rules.scanner.has_argument_redaction();
        if !self.keeps_length && self.buffer.content_length.is_some() && has_body {
            edits.push(HeaderEdit::Remove("content-length".into()));
        }

        let denial = match headers.get_coding() {
            _ if self.is_upgrade || (self.is_post && !has_body) => Some(Refusal::NotMcp.into()),
            _ if !has_body => {
                (self.phase, self.may_be_mcp) = (Phase::Passthrough, false);
                None
            }
            Coding::Gzip => Some(Denial::with_detail(Refusal::Coding, "gzip".into())),
            Coding::Unsupported(name) => Some(Denial::with_detail(Refusal::Coding, name)),
            Coding::Identity => {
                let is_too_large = self.buffer.content_length > Some(MAX_MESSAGE_BYTES);
                (is_too_large && !is_pass_path).then(|| Refusal::TooLarge.into())
            }
        };
        match denial.and_then(|denial| self.stop_inspection(denial, state, context)) {
            Some(reply) => HeaderAction::Reply(reply),
            None => HeaderAction::Forward(edits),
        }
    }

    pub fn handle_body(
        &mut self,
        chunk: Vec<u8>,
        is_last: bool,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> RequestAction {
        let is_last = self.buffer.count_chunk(&chunk) || is_last;
        let is_complete = self.find_message_end(&chunk, is_last);
        let chunk = BodyChunk::Unchanged(chunk);
        let is_complete = match (is_complete, &self.phase) {
            (Ok(is_complete), Phase::DetectFormat | Phase::Framing(_)) => is_complete,
            (Ok(_), Phase::Discard) => return RequestAction::Forward(BodyChunk::EMPTY),
            (Ok(_), Phase::LimitedPassthrough) => {
                let denial = self.check_default_pass_limits();
                let reply = denial.and_then(|denial| self.stop_inspection(denial, state, context));
                return reply.map_or(RequestAction::Forward(chunk), RequestAction::Reply);
            }
            (Ok(_), _) => return RequestAction::Forward(chunk),
            // The call may be running, so it continues, and only the trailing data is refused.
            (Err(refusal), Phase::Forwarded) if context.is_enforcing() => {
                self.phase = Phase::Discard;
                state.record_unparsed(
                    Sender::Client,
                    Some(&refusal.into()),
                    Ending::Refused,
                    0,
                    context,
                );
                return RequestAction::Forward(BodyChunk::EMPTY);
            }
            (Err(refusal), _) => return self.handle_parse_error(refusal, chunk, state, context),
        };
        let message =
            if is_complete && self.buffer.is_empty() && chunk.as_bytes().len() <= MAX_MESSAGE_BYTES
            {
                chunk
            } else if let Err(refusal) = self.buffer.push(chunk.as_bytes(), context) {
                return self.handle_parse_error(refusal, chunk, state, context);
            } else if is_complete {
                BodyChunk::Replaced(self.buffer.take().unwrap_or_default())
            } else {
                return RequestAction::Forward(BodyChunk::EMPTY);
            };
        self.handle_message(message, state, context)
    }

    /// Returns true if `chunk` completes the message.
    fn find_message_end(&mut self, chunk: &[u8], is_last: bool) -> Result<bool, Refusal> {
        if let Phase::DetectFormat = self.phase {
            match chunk.get(count_padding_bytes(chunk)) {
                Some(b'{' | b'[') => self.phase = Phase::Framing(DocumentEnd::default()),
                // These bytes start UTF-16 and UTF-32, which some servers decode as JSON.
                Some(0x00 | 0xfe | 0xff) => return Err(Refusal::Malformed),
                Some(_) => return Err(Refusal::NotMcp),
                None if is_last && self.is_post => return Err(Refusal::NotMcp),
                None if is_last => (self.phase, self.may_be_mcp) = (Phase::Passthrough, false),
                None => {}
            }
        }
        match &mut self.phase {
            Phase::Framing(end) => {
                Ok(is_last || (self.buffer.content_length.is_none() && end.find(chunk).is_some()))
            }
            Phase::Paused | Phase::Forwarded if !chunk.iter().copied().all(is_whitespace) => {
                Err(Refusal::Malformed)
            }
            _ => Ok(false),
        }
    }

    fn handle_message(
        &mut self,
        message: BodyChunk,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> RequestAction {
        let length = self.buffer.content_length.filter(|_| self.keeps_length);
        let message =
            match inspect_request(message.as_bytes(), &self.header_info, length, state, context) {
                Ok(RequestVerdict::Unchanged) => message,
                Ok(RequestVerdict::Rewritten(bytes)) => {
                    BodyChunk::Replaced(pad_to_content_length(bytes, length))
                }
                Ok(RequestVerdict::Refused(reply)) => {
                    self.phase = Phase::Discard;
                    return RequestAction::Reply(reply);
                }
                Err(refusal) => return self.handle_parse_error(refusal, message, state, context),
            };
        if !state.calls.is_blocked() {
            self.phase = Phase::Forwarded;
            return RequestAction::Forward(message);
        }
        self.phase = Phase::Paused;
        self.buffer.count_paused_message(message.as_bytes().len(), context);
        RequestAction::Pause(message)
    }

    /// `unbuffered` is the part of the body that has arrived and is not in the buffer.
    fn handle_parse_error(
        &mut self,
        refusal: Refusal,
        unbuffered: BodyChunk,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> RequestAction {
        let Some(mut buffered) = self.buffer.take() else {
            return RequestAction::Reply(self.refuse(&refusal.into(), state, context));
        };
        match self.stop_inspection(refusal.into(), state, context) {
            Some(reply) => RequestAction::Reply(reply),
            None if buffered.is_empty() => RequestAction::Forward(unbuffered),
            None => {
                buffered.extend_from_slice(unbuffered.as_bytes());
                RequestAction::Forward(BodyChunk::Replaced(buffered))
            }
        }
    }

    /// Returns the reply for `denial`, or `None` if the request is forwarded without inspection.
    fn stop_inspection(
        &mut self,
        mut denial: Denial,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> Option<LocalReply> {
        self.may_be_mcp &= denial.refusal != Refusal::NotMcp;
        self.phase = Phase::Passthrough;
        if self.header_info.is_pass_path && denial.refusal == Refusal::NotMcp {
            let is_limited = context.rules.has_default_pass_paths;
            match self.check_default_pass_limits().filter(|_| is_limited) {
                Some(limit_denial) => denial = limit_denial,
                None => {
                    self.phase =
                        if is_limited { Phase::LimitedPassthrough } else { Phase::Passthrough };
                    state.record_uninspected(self.buffer.content_length, context);
                    return None;
                }
            }
        }
        if !context.is_enforcing() {
            state.record_unparsed(Sender::Client, Some(&denial), Ending::Passed, 0, context);
            return None;
        }
        Some(self.refuse(&denial, state, context))
    }

    /// The default `pass_paths` are for OAuth, which needs neither large bodies nor upgrades.
    fn check_default_pass_limits(&self) -> Option<Denial> {
        if self.is_upgrade {
            return Some(Refusal::NotMcp.into());
        }
        (self.buffer.get_body_size() > MAX_DEFAULT_PASS_BYTES).then(|| {
            let detail = format!(
                "it is not JSON-RPC, and the default `pass_paths` allow at most {} KiB",
                MAX_DEFAULT_PASS_BYTES >> 10
            );
            Denial::with_detail(Refusal::TooLarge, detail)
        })
    }

    fn refuse(
        &mut self,
        denial: &Denial,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> LocalReply {
        self.phase = Phase::Discard;
        self.buffer.take();
        state.refuse_request(denial, context)
    }
}

/// Inserts spaces before the closing bracket of `message` until it has `length` bytes.
fn pad_to_content_length(mut message: Vec<u8>, length: Option<usize>) -> Vec<u8> {
    let padding = length.unwrap_or(0).saturating_sub(message.len());
    let bracket_offset = message.trim_ascii_end().len().saturating_sub(1);
    message.splice(bracket_offset..bracket_offset, std::iter::repeat_n(b' ', padding));
    message
}
