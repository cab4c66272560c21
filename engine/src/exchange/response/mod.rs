//! Processes a response body. One frame is buffered at a time, and is forwarded when it is complete.

mod decoder;
mod excerpt;
mod frames;
mod inspect;
mod lists;
mod outcome;
mod server_message;
mod splicer;

use std::borrow::Cow;

use weir_audit::DigestKind;
use weir_audit::proto::Refusal;

use super::state::{ExchangeState, SESSION_HEADER};
use super::types::{
    BodyChunk, BufferPool, Denial, EventContext, HeaderAction, HeaderEdit, LocalReply,
    MessageBuffer,
};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::wire::count_padding_bytes;
use crate::wire::gzip::{GzipDecoder, GzipError};
use crate::wire::headers::{Coding, Headers};
use crate::wire::json::DocumentEnd;
use crate::wire::sse::{Event, FrameBoundaryFinder};
use decoder::{Decoded, Format, FrameDecoder};
use excerpt::{EventKind, Excerpt};
use splicer::Splicer;

enum Phase {
    Passthrough,
    /// The first byte that is not whitespace determines the format, regardless of `content-type`.
    DetectFormat,
    Decode(FrameDecoder),
    /// Text that no rule can modify. It is forwarded immediately, and a copy is scanned at the end.
    StreamAndScan,
    /// Only whitespace is forwarded after the JSON document.
    AfterDocument,
    /// `final_bytes` are forwarded once, and the server's bytes are dropped.
    Discard {
        final_bytes: Vec<u8>,
    },
}

/// The response side of an exchange: `handle_headers`, then `handle_body` for each chunk.
pub(super) struct ResponseReader {
    phase: Phase,
    buffer: MessageBuffer,
    gzip_decoder: Option<Box<GzipDecoder>>,
    /// True for a GET that accepts events. Clients parse its response as events, whatever its type.
    client_expects_events: bool,
    may_be_events: bool,
    /// True if the padding before the first frame does not end with a line terminator.
    is_indented: bool,
    /// An event that overflowed, and that cannot be replaced until its last bytes reveal its id.
    skipped_response: Option<Box<(Refusal, Excerpt)>>,
}

impl ResponseReader {
    pub fn new(request: Headers<'_>, pool: &BufferPool) -> Self {
        let is_get = request.get_first(":method") == Some(b"GET");
        Self {
            phase: Phase::Passthrough,
            buffer: MessageBuffer::new(pool),
            gzip_decoder: None,
            client_expects_events: is_get && request.has_event_stream_type("accept"),
            may_be_events: false,
            is_indented: false,
            skipped_response: None,
        }
    }

    pub fn needs_chunk(&self, is_empty: bool) -> bool {
        match self.phase {
            Phase::Passthrough => false,
            Phase::AfterDocument => !is_empty,
            _ => true,
        }
    }

    pub fn is_buffering_text(&self) -> bool {
        matches!(self.phase, Phase::Decode(FrameDecoder { format: Format::Text, .. }))
            && !self.buffer.is_empty()
            && self.buffer.content_length.is_none()
    }

    pub fn has_unscanned_text(&self) -> bool {
        matches!(self.phase, Phase::StreamAndScan)
    }

    pub fn scan_forwarded_text(
        &mut self,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) {
        if self.has_unscanned_text() {
            self.phase = Phase::Passthrough;
            inspect::inspect_text(&self.buffer.take().unwrap_or_default(), state, context);
        }
    }

    pub fn handle_headers(
        &mut self,
        headers: Headers<'_>,
        has_body: bool,
        may_be_mcp: bool,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> HeaderAction {
        state.http_status = headers.get_number(":status").unwrap_or(0);
        if let (None, Some(id)) = (&state.info.session, headers.get_first(SESSION_HEADER)) {
            let session = Some(context.key.compute_digest(DigestKind::Session, id));
            state.calls.iter_mut().for_each(|call| call.outcome.session = session.clone());
            state.info.session = session;
        }
        self.may_be_events = headers.has_event_stream_type("content-type")
            || (self.client_expects_events && state.is_success());
        if state.has_local_reply || !has_body || !(may_be_mcp || self.may_be_events) {
            return HeaderAction::Forward(Vec::new());
        }

        let length = headers.get_number::<u64>("content-length");
        let mut edits = Vec::new();
        if headers.get_first("content-length").is_some() {
            edits.push(HeaderEdit::Remove("content-length".into()));
        }
        let denial = match headers.get_coding() {
            Coding::Unsupported(name) => Some(Denial::with_detail(Refusal::Coding, name)),
            Coding::Gzip => {
                self.gzip_decoder = Some(Box::default());
                edits.push(HeaderEdit::Remove("content-encoding".into()));
                None
            }
            Coding::Identity => {
                self.buffer.content_length = length.and_then(|length| usize::try_from(length).ok());
                let is_too_large = !self.may_be_events && length > Some(MAX_MESSAGE_BYTES as u64);
                is_too_large.then(|| Refusal::TooLarge.into())
            }
        };
        let Some(denial) = denial else {
            self.phase = Phase::DetectFormat;
            return HeaderAction::Forward(edits);
        };
        let status = if state.expects_rpc_response() { 200 } else { 502 };
        let Some(body) = state.withhold_unparsed(&denial, context) else {
            return HeaderAction::Forward(Vec::new());
        };
        if state.is_success() {
            state.has_local_reply = true;
            return HeaderAction::Reply(LocalReply { status, body });
        }
        // The client needs the status and headers of an error: for example, 401 starts a login.
        self.phase = Phase::Discard { final_bytes: body };
        edits.push(HeaderEdit::Remove("content-encoding".into()));
        edits.push(HeaderEdit::Set("content-type", "application/json"));
        HeaderAction::Forward(edits)
    }

    pub fn handle_body(
        &mut self,
        chunk: Vec<u8>,
        is_last: bool,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> BodyChunk {
        let is_last = self.buffer.count_chunk(&chunk) || is_last;
        let input = match self.gzip_decoder.as_mut().map(|decoder| decoder.decode(&chunk)) {
            None => BodyChunk::Unchanged(chunk),
            Some(Ok(decoded)) => BodyChunk::Replaced(decoded),
            Some(Err(error)) => {
                let refusal = match error {
                    GzipError::TooLarge => Refusal::TooLarge,
                    GzipError::Corrupt => Refusal::Malformed,
                };
                // No later response can be delivered, so a client must not keep waiting for one.
                state.needs_reset = self.is_decoding_events() && !state.calls.has_request();
                let final_bytes =
                    self.build_replacement_frame(EventKind::Unknown, refusal, state, context);
                self.phase = Phase::Discard { final_bytes: final_bytes.unwrap_or_default() };
                self.gzip_decoder = None;
                self.buffer.take();
                BodyChunk::EMPTY
            }
        };
        let mut output = Splicer::new(input.as_bytes());
        let mut rest = input.as_bytes();
        loop {
            let (length, replacement) = self.process_input(rest, is_last, state, context);
            output.advance(length, replacement);
            rest = rest.get(length..).unwrap_or_default();
            if rest.is_empty() {
                break;
            }
        }
        output.finish().map_or(input, BodyChunk::Replaced)
    }

    /// Processes `input` up to the end of one frame. Returns the consumed length, and the
    /// replacement for the consumed bytes unless they are unchanged.
    fn process_input(
        &mut self,
        input: &[u8],
        is_last: bool,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> (usize, Option<Vec<u8>>) {
        match &mut self.phase {
            Phase::Passthrough => (input.len(), None),
            Phase::Discard { final_bytes } => (input.len(), Some(std::mem::take(final_bytes))),
            Phase::DetectFormat | Phase::AfterDocument => {
                (self.skip_padding(input, state, context), None)
            }
            Phase::StreamAndScan => {
                let Err(refusal) = self.buffer.push(input, context) else {
                    return (input.len(), None);
                };
                self.scan_forwarded_text(state, context);
                let replacement =
                    self.build_replacement_frame(EventKind::Unknown, refusal, state, context);
                self.stop_decoding(replacement.is_some());
                (input.len(), replacement)
            }
            Phase::Decode(decoder) => {
                let (length, decoded) = decoder.decode(input, is_last, &mut self.buffer, context);
                let consumed = input.get(..length).unwrap_or_default();
                (length, self.handle_decoded(decoded, consumed, state, context))
            }
        }
    }

    /// Returns the length of the padding at the start of `input`. The byte after it, if any,
    /// selects the next phase.
    fn skip_padding(
        &mut self,
        input: &[u8],
        state: &ExchangeState,
        context: &EventContext<'_>,
    ) -> usize {
        let length = count_padding_bytes(input);
        if let Some([.., last]) = input.get(..length) {
            self.is_indented = !matches!(last, b'\r' | b'\n');
        }
        let Some(first) = input.get(length) else { return length };
        let decode = |format| Phase::Decode(FrameDecoder::new(format));
        self.phase = match first {
            _ if matches!(self.phase, Phase::AfterDocument) => {
                Phase::Discard { final_bytes: Vec::new() }
            }
            b'{' | b'[' => decode(Format::Json(DocumentEnd::default())),
            _ if self.may_be_events => decode(Format::Events(FrameBoundaryFinder::default())),
            _ if state.expects_rpc_body() || context.rules.scanner.has_result_action() => {
                decode(Format::Text)
            }
            _ => Phase::StreamAndScan,
        };
        length
    }

    /// Returns the replacement for the `consumed` input, or `None` if it is unchanged.
    fn handle_decoded(
        &mut self,
        decoded: Decoded<'_>,
        consumed: &[u8],
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> Option<Vec<u8>> {
        match decoded {
            Decoded::Incomplete => Some(Vec::new()),
            Decoded::Frame(Cow::Borrowed(frame)) => self.inspect_frame(frame, state, context),
            Decoded::Frame(Cow::Owned(frame)) => {
                Some(self.inspect_frame(&frame, state, context).unwrap_or(frame))
            }
            Decoded::Overflow { refusal, mut prefix, excerpt, is_complete } => {
                let kind = excerpt.classify(is_complete);
                if matches!(kind, EventKind::Response(None))
                    && !is_complete
                    && self.is_decoding_events()
                    && !state.calls.has_request()
                    && context.is_enforcing()
                {
                    self.skipped_response = Some(Box::new((refusal, excerpt)));
                    return Some(Vec::new());
                }
                let replacement = self.build_replacement_frame(kind, refusal, state, context);
                if !self.is_decoding_events() {
                    self.stop_decoding(replacement.is_some());
                }
                replacement.or_else(|| {
                    prefix.extend_from_slice(consumed);
                    Some(prefix)
                })
            }
            Decoded::Skipped { is_complete } => {
                if let Some(skipped) = &mut self.skipped_response {
                    skipped.1.append(consumed);
                }
                match self.skipped_response.take_if(|_| is_complete).as_deref() {
                    Some((refusal, excerpt)) => self.build_replacement_frame(
                        excerpt.classify(true),
                        *refusal,
                        state,
                        context,
                    ),
                    None => context.is_enforcing().then(Vec::new),
                }
            }
        }
    }

    fn inspect_frame(
        &mut self,
        frame: &[u8],
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> Option<Vec<u8>> {
        let Phase::Decode(decoder) = &mut self.phase else { return None };
        match decoder.format {
            _ if frame.is_empty() => None,
            Format::Events(_) => {
                frames::inspect_event(frame, std::mem::take(&mut self.is_indented), state, context)
            }
            Format::Text => {
                frames::inspect_text_body(frame, state.expects_rpc_body(), state, context)
            }
            Format::Json(_) => {
                let is_strict = state.expects_rpc_body() || self.may_be_events;
                decoder.format = Format::Text;
                if is_strict && context.is_enforcing() {
                    self.phase = Phase::AfterDocument;
                }
                frames::inspect_json_body(frame, is_strict, state, context)
            }
        }
    }

    fn is_decoding_events(&self) -> bool {
        match &self.phase {
            Phase::DetectFormat => self.may_be_events,
            phase => matches!(phase, Phase::Decode(FrameDecoder { format: Format::Events(_), .. })),
        }
    }

    fn stop_decoding(&mut self, is_replaced: bool) {
        self.phase = if is_replaced {
            Phase::Discard { final_bytes: Vec::new() }
        } else {
            Phase::Passthrough
        };
    }

    /// Returns the replacement for a frame that cannot be inspected, or `None` in `observe` mode.
    fn build_replacement_frame(
        &self,
        kind: EventKind,
        refusal: Refusal,
        state: &mut ExchangeState,
        context: &mut EventContext<'_>,
    ) -> Option<Vec<u8>> {
        if !self.is_decoding_events() {
            return state.withhold_unparsed(&refusal.into(), context);
        }
        let data = frames::withhold_event(kind, refusal, state, context)?;
        Some(frames::replace_event_data(&Event::parse(b"data:\n\n"), data, state))
    }
}
