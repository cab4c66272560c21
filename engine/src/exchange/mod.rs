//! One HTTP request and its response, as a state machine with no I/O.
//!
//! Each module imports only those before it: `types`, `state`, `inspect`, `request`, `response`.

mod inspect;
mod request;
mod response;
mod state;
mod types;

use weir_audit::proto::{CallId, Refusal};

pub use types::{
    AckAction, AuditAck, Backlog, BodyChunk, BufferPool, Environment, EventContext, HeaderAction,
    HeaderEdit, LocalReply, RecordBuffer, RequestAction, TickAction,
};

use crate::identity::VerifiedAttributes;
use crate::wire::{headers::Headers, sse::FrameBoundaryFinder};
use request::RequestReader;
use response::ResponseReader;
use state::ExchangeState;

/// The inspection of one HTTP stream.
///
/// The host owns one for each stream. It calls `handle_request_headers` first and `finish` last, and
/// the other `handle_*` methods as their events occur. After each call it applies the returned
/// action and sends the records that were added to the [`RecordBuffer`].
pub struct Exchange {
    state: ExchangeState,
    request: RequestReader,
    response: ResponseReader,
}

impl Exchange {
    /// Creates the exchange. `finish` must be called even if the action is a local reply.
    pub fn handle_request_headers(
        headers: Headers<'_>,
        has_body: bool,
        attributes: VerifiedAttributes,
        pool: &BufferPool,
        context: &mut EventContext<'_>,
    ) -> (Self, HeaderAction) {
        let mut exchange = Self {
            state: ExchangeState::new(headers, attributes, context),
            request: RequestReader::new(pool),
            response: ResponseReader::new(headers, pool),
        };
        let action =
            exchange.request.handle_headers(headers, has_body, &mut exchange.state, context);
        (exchange, action)
    }

    /// Returns false if the next request chunk is forwarded unchanged without being read.
    pub fn needs_request_chunk(&self, is_empty: bool) -> bool {
        self.request.needs_chunk(is_empty)
    }

    /// Trailers are passed as an empty chunk with `is_last` set.
    pub fn handle_request_body(
        &mut self,
        chunk: Vec<u8>,
        is_last: bool,
        context: &mut EventContext<'_>,
    ) -> RequestAction {
        self.request.handle_body(chunk, is_last, &mut self.state, context)
    }

    /// Handles the acknowledgement, or its timeout, of the blocking record of `call`.
    pub fn handle_audit_ack(
        &mut self,
        call: CallId,
        ack: AuditAck,
        context: &mut EventContext<'_>,
    ) -> AckAction {
        let action = self.state.handle_audit_ack(call, ack, context);
        if !matches!(action, AckAction::Wait) {
            self.request.release_paused_message();
        }
        action
    }

    /// Refuses a paused request whose remaining bytes the host cannot write.
    pub fn refuse_paused_request(&mut self, context: &mut EventContext<'_>) -> LocalReply {
        self.state.refuse_request(&Refusal::TooLarge.into(), context)
    }

    pub fn handle_response_headers(
        &mut self,
        headers: Headers<'_>,
        has_body: bool,
        context: &mut EventContext<'_>,
    ) -> HeaderAction {
        let may_be_mcp = self.request.may_be_mcp();
        self.response.handle_headers(headers, has_body, may_be_mcp, &mut self.state, context)
    }

    /// Returns false if the next response chunk is forwarded unchanged without being read.
    pub fn needs_response_chunk(&self, is_empty: bool) -> bool {
        self.response.needs_chunk(is_empty)
    }

    pub fn handle_response_body(
        &mut self,
        chunk: Vec<u8>,
        is_last: bool,
        context: &mut EventContext<'_>,
    ) -> BodyChunk {
        self.response.handle_body(chunk, is_last, &mut self.state, context)
    }

    /// Whether the output so far must not reach the client before [`AckAction::ResumeResponse`].
    pub fn is_response_held(&self) -> bool {
        self.state.hold.is_active()
    }

    /// Returns the length of the prefix of held `output` that is not yet a complete message, or
    /// `None` if no later chunk is certain to follow, in which the remainder could be written.
    pub fn find_incomplete_prefix(&self, output: &[u8]) -> Option<usize> {
        let first_event =
            self.state.is_event_stream.then(|| FrameBoundaryFinder::default().find(output));
        let message = first_event.flatten().and_then(|end| output.get(..end)).unwrap_or(output);
        self.state.hold.is_final.then(|| message.trim_ascii_end().len().saturating_sub(1))
    }

    /// Whether the response has output that only the end of the stream can release. If that end is
    /// a trailers frame, the host must pass it as an empty last chunk and write the output.
    pub fn needs_response_end(&self) -> bool {
        self.response.is_buffering_text()
    }

    /// Whether the host must call `handle_tick` periodically.
    pub fn needs_tick(&self) -> bool {
        self.request.is_buffering() || self.state.needs_reset
    }

    /// Returns the action for a stream that may have no further event of its own.
    pub fn handle_tick(&mut self, context: &mut EventContext<'_>) -> Option<TickAction> {
        if std::mem::take(&mut self.state.needs_reset) {
            return Some(TickAction::Reset);
        }
        self.request.refuse_if_evicted(&mut self.state, context).map(TickAction::Reply)
    }

    /// Whether any request of this stream still has no response.
    pub fn has_pending_request(&self) -> bool {
        self.state.calls.has_request()
    }

    /// Whether `finish` has anything to record.
    pub fn is_unfinished(&self) -> bool {
        self.state.is_unfinished()
            || self.request.is_truncated()
            || self.response.has_unscanned_text()
    }

    /// Records every call that has no response. `details` is Envoy's `response.code_details`, and
    /// `is_complete` is true if the response reached its end.
    pub fn finish(&mut self, details: &str, is_complete: bool, context: &mut EventContext<'_>) {
        self.response.scan_forwarded_text(&mut self.state, context);
        self.state.finish(details, is_complete, self.request.is_truncated(), context);
    }
}

#[cfg(test)]
mod tests;
