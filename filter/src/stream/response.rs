//! The response callbacks.

use weir_engine::exchange::BodyChunk;
use weir_engine::wire::headers::Headers;

use super::{HoldState, MAX_SAFE_PAUSE_BYTES, MIN_BUFFER_LIMIT_BYTES, Stream};
use crate::host::{Direction, Flow};

/// The padding of a paused text body, which lets redaction lengthen the text by this much.
const REDACTION_RESERVE_BYTES: usize = 4 << 10;

#[derive(Default)]
pub(super) struct ResponseState {
    paused: Option<PausedResponse>,
    pub announces_trailers: bool,
    /// True after the body became too large to pause.
    exceeds_pause_limit: bool,
    pub has_ended: bool,
}

/// A text body, such as an error page, that is inspected at its end. It is paused in Envoy's buffer
/// because only a paused body can still be written in the trailers callback.
struct PausedResponse {
    /// The size of Envoy's buffer, whose contents each later callback receives again.
    buffered_bytes: usize,
    /// The exchange's output so far, which replaces that buffer.
    output: Vec<u8>,
}

impl Stream {
    pub fn handle_response_headers(&mut self, is_last: bool) -> Flow {
        self.response.has_ended = is_last;
        let Some(exchange) = &mut self.exchange else { return Flow::Continue };
        let pairs = self.host.get_headers(Direction::Response);
        let headers = Headers(&pairs);
        self.response.announces_trailers = headers.get_first("trailer").is_some();
        let action = self
            .plugin
            .dispatch_event(|context| exchange.handle_response_headers(headers, !is_last, context));
        match self.apply_header_action(Direction::Response, action) {
            Flow::Continue if self.try_pause_headers(headers) => Flow::Pause,
            flow => flow,
        }
    }

    pub fn handle_response_body(&mut self, size: usize, is_last: bool) -> Flow {
        self.response.has_ended = is_last;
        if !matches!(self.hold, HoldState::Idle) {
            return self.continue_hold(size, is_last);
        }
        let paused = self.response.paused.take();
        let offset = paused.as_ref().map_or(0, |paused| paused.buffered_bytes);
        let Some(exchange) =
            self.exchange.as_mut().filter(|exchange| exchange.needs_response_chunk(size == 0))
        else {
            return Flow::Continue;
        };
        let chunk = self.host.read_body(Direction::Response, offset..size);
        let mut output = self
            .plugin
            .dispatch_event(|context| exchange.handle_response_body(chunk, is_last, context));
        let needs_end = !is_last && exchange.needs_response_end();
        self.count_output(output.as_bytes().len());
        self.subscribe_to_tick_if_needed();
        if let Some(PausedResponse { output: mut bytes, .. }) = paused {
            bytes.extend_from_slice(output.as_bytes());
            // A write that makes a paused body exceed the buffer limit would crash Envoy.
            bytes.truncate(size.max(MIN_BUFFER_LIMIT_BYTES));
            output = BodyChunk::Replaced(bytes);
        }
        if self.is_response_held() {
            return self.write_held_output(output.into_bytes(), size);
        }
        // `output` exceeds `size` if this chunk completes a document that began in earlier chunks.
        let required_bytes = size.max(output.as_bytes().len());
        let buffered_bytes =
            if offset == 0 { required_bytes + REDACTION_RESERVE_BYTES } else { size };
        self.response.exceeds_pause_limit |= needs_end
            && buffered_bytes > MAX_SAFE_PAUSE_BYTES + REDACTION_RESERVE_BYTES
            && !self.response.announces_trailers;
        if needs_end && !self.response.exceeds_pause_limit {
            if offset == 0 {
                // The body is not paused yet, so this write is safe at any size.
                self.host.replace_body(Direction::Response, size, &vec![b' '; buffered_bytes]);
            }
            self.response.paused =
                Some(PausedResponse { buffered_bytes, output: output.into_bytes() });
            return Flow::Pause;
        }
        self.write_chunk(Direction::Response, size, &output);
        Flow::Continue
    }

    fn continue_hold(&mut self, size: usize, is_last: bool) -> Flow {
        let mut output =
            self.host.read_body(Direction::Response, self.hold.get_buffered_bytes()..size);
        if let Some(exchange) = self
            .exchange
            .as_mut()
            .filter(|exchange| exchange.needs_response_chunk(output.is_empty()))
        {
            output = self
                .plugin
                .dispatch_event(|context| exchange.handle_response_body(output, is_last, context))
                .into_bytes();
        }
        self.write_held_output(output, size)
    }

    pub fn handle_response_trailers(&mut self) -> Flow {
        self.response.has_ended = true;
        match &self.response.paused {
            Some(paused) => self.handle_response_body(paused.buffered_bytes, true),
            None => self.hold_trailers(),
        }
    }
}
