//! The request callbacks, which withhold the end of a call until its start record is acknowledged.

use weir_audit::proto::CallId;
use weir_engine::exchange::{AckAction, AuditAck, BodyChunk, Exchange, RequestAction};
use weir_engine::wire::headers::Headers;

use super::{HoldState, MAX_SAFE_PAUSE_BYTES, Stream};
use crate::host::{Direction, Flow};
use crate::identity::read_verified_attributes;

#[derive(Default)]
pub(super) struct RequestState {
    paused: Option<PausedRequest>,
    announces_trailers: bool,
    has_ended: bool,
}

/// A complete message that is forwarded after both its acknowledgement and the end of the request.
/// Until then the server lacks its last byte, so a refusal is always true.
struct PausedRequest {
    /// The size of Envoy's buffer, whose contents each later callback receives again.
    buffered_bytes: usize,
    /// The closing bracket of a large message, whose other bytes have been forwarded.
    tail: Vec<u8>,
    is_acknowledged: bool,
}

impl Stream {
    pub fn handle_request_headers(&mut self, is_last: bool) -> Flow {
        let pairs = self.host.get_headers(Direction::Request);
        let headers = Headers(&pairs);
        let attributes = read_verified_attributes(self.host, &self.plugin.config);
        self.request.announces_trailers = headers.get_first("trailer").is_some();
        self.plugin.state.borrow_mut().large_outputs.handle_request();
        let pool = self.plugin.state.borrow().budget.pool.clone();
        let (exchange, action) = self.plugin.dispatch_event(|context| {
            Exchange::handle_request_headers(headers, !is_last, attributes, &pool, context)
        });
        self.exchange = Some(exchange);
        self.apply_header_action(Direction::Request, action)
    }

    pub fn handle_request_body(&mut self, size: usize, is_last: bool) -> Flow {
        self.request.has_ended = is_last;
        let offset = self.request.paused.as_ref().map_or(0, |paused| paused.buffered_bytes);
        let exchange =
            self.exchange.as_mut().filter(|exchange| exchange.needs_request_chunk(size == offset));
        let action = exchange.map(|exchange| {
            let chunk = self.host.read_body(Direction::Request, offset..size);
            self.plugin
                .dispatch_event(|context| exchange.handle_request_body(chunk, is_last, context))
        });
        self.subscribe_to_tick_if_needed();
        match (action, self.request.paused.take()) {
            (Some(RequestAction::Reply(reply)), _) => self.send_local_reply(&reply),
            (Some(RequestAction::Pause(message)), _) => self.pause_request(message, size),
            (_, Some(paused)) => self.continue_pause(paused, size),
            (Some(RequestAction::Forward(output)), None) => {
                self.write_chunk(Direction::Request, size, &output);
                Flow::Continue
            }
            (None, None) => Flow::Continue,
        }
    }

    /// A paused body must fit Envoy's buffer. On HTTP/1.1 the end of the stream has a callback of its
    /// own, so a large message is forwarded except for its closing bracket, which is written then.
    fn pause_request(&mut self, message: BodyChunk, size: usize) -> Flow {
        let length = message.as_bytes().len();
        let forwards_prefix = length > MAX_SAFE_PAUSE_BYTES
            && !self.request.has_ended
            && !self.request.announces_trailers
            && self.is_http1();
        let (buffered_bytes, tail, flow) = if forwards_prefix {
            let mut bytes = message.into_bytes();
            let tail = bytes.split_off(bytes.trim_ascii_end().len().saturating_sub(1));
            self.host.replace_body(Direction::Request, size, &bytes);
            (0, tail, Flow::Continue)
        } else {
            self.write_chunk(Direction::Request, size, &message);
            (length, Vec::new(), Flow::Pause)
        };
        self.request.paused = Some(PausedRequest { buffered_bytes, tail, is_acknowledged: false });
        flow
    }

    fn continue_pause(&mut self, mut paused: PausedRequest, size: usize) -> Flow {
        paused.buffered_bytes = size + paused.tail.len();
        if !paused.tail.is_empty() {
            let mut bytes = std::mem::take(&mut paused.tail);
            bytes.extend(self.host.read_body(Direction::Request, 0..size));
            self.host.replace_body(Direction::Request, size, &bytes);
        }
        if paused.is_acknowledged && self.request.has_ended {
            return Flow::Continue;
        }
        self.request.paused = Some(paused);
        Flow::Pause
    }

    pub fn handle_request_trailers(&mut self) -> Flow {
        self.request.has_ended = true;
        let Some(exchange) = &mut self.exchange else { return Flow::Continue };
        let reply = match &self.request.paused {
            // No body callback follows in which the tail could be written.
            Some(paused) if !paused.tail.is_empty() => {
                self.plugin.dispatch_event(|context| exchange.refuse_paused_request(context))
            }
            Some(paused) if !paused.is_acknowledged => return Flow::Pause,
            _ if !exchange.needs_request_chunk(true) => return Flow::Continue,
            _ => match self
                .plugin
                .dispatch_event(|context| exchange.handle_request_body(Vec::new(), true, context))
            {
                RequestAction::Reply(reply) => reply,
                RequestAction::Forward(_) | RequestAction::Pause(_) => return Flow::Continue,
            },
        };
        self.send_local_reply(&reply)
    }

    pub fn handle_audit_ack(&mut self, call: CallId, ack: AuditAck) {
        let Some(exchange) = &mut self.exchange else { return };
        match ack {
            AuditAck::Stored(_) => log::debug!("mcp-weir: call {call}: record stored"),
            AuditAck::CollectorUnavailable => {
                log::debug!("mcp-weir: call {call}: record not acknowledged")
            }
        }
        let action =
            self.plugin.dispatch_event(|context| exchange.handle_audit_ack(call, ack, context));
        match (action, &mut self.request.paused) {
            (AckAction::Wait, _) => {}
            (AckAction::ResumeResponse, _) => self.update_hold(),
            (AckAction::ResetStream, _) => {
                self.hold = HoldState::Failed;
                self.update_hold();
            }
            (AckAction::Resume, Some(paused)) if !self.request.has_ended => {
                paused.is_acknowledged = true
            }
            _ if self.response.has_ended || !self.host.select_stream(self.id) => {}
            (AckAction::Resume, _) => self.host.resume_request(),
            (AckAction::Reply(reply), _) => self.host.send_local_reply(&reply),
        }
    }
}
