//! A stream's part in bounding unread results; see [`crate::large_outputs`].

use weir_engine::wire::headers::Headers;

use super::{Stream, StreamHandle};
use crate::large_outputs::MIN_LARGE_OUTPUT_BYTES;

/// The maximum number of ticks for which response headers are paused.
const MAX_PAUSE_TICKS: u32 = 50;

#[derive(Default)]
pub(super) struct ReaderState {
    /// The size of the last large output, until a later body callback. Envoy stops reading from the
    /// server while a client applies backpressure, so that callback implies that the client has
    /// read the output.
    unread_bytes: usize,
    has_paused_headers: bool,
    /// The number of ticks since that output or that pause.
    age_in_ticks: u32,
}

impl Stream {
    pub(super) fn is_http1(&self) -> bool {
        let protocol = self.host.get_string_property(&["request", "protocol"]);
        protocol.is_some_and(|protocol| protocol.starts_with("HTTP/1"))
    }

    /// Returns true if the response must wait. Paused headers apply backpressure to the server.
    pub(super) fn try_pause_headers(&mut self, headers: Headers<'_>) -> bool {
        self.reader.has_paused_headers = self.plugin.state.borrow().large_outputs.is_over_limit()
            && !self.response.has_ended
            && headers
                .get_number("content-length")
                .is_none_or(|length: u64| length >= MIN_LARGE_OUTPUT_BYTES as u64)
            && self.is_http1();
        self.subscribe_to_tick_if_needed();
        self.reader.has_paused_headers
    }

    /// Called in each response body callback, with the size of its output.
    pub(super) fn count_output(&mut self, bytes: usize) {
        if bytes >= MIN_LARGE_OUTPUT_BYTES && self.is_http1() {
            self.plugin.state.borrow_mut().large_outputs.add_output(bytes);
            self.reader = ReaderState { unread_bytes: bytes, ..ReaderState::default() };
        } else if self.reader.age_in_ticks > 1 {
            // An earlier callback may be for data that Envoy had read before the output.
            self.reader.unread_bytes = 0;
        }
    }

    pub(super) fn needs_reader_update(&self) -> bool {
        self.reader.has_paused_headers || (self.reader.unread_bytes > 0 && !self.response.has_ended)
    }

    /// Called on each tick. Resumes paused headers when the limit allows it.
    pub(super) fn update_reader(&mut self) {
        self.reader.age_in_ticks = self.reader.age_in_ticks.saturating_add(1);
        let must_wait = self.plugin.state.borrow().large_outputs.is_over_limit()
            && self.reader.age_in_ticks < MAX_PAUSE_TICKS;
        if !must_wait
            && std::mem::take(&mut self.reader.has_paused_headers)
            && self.host.select_stream(self.id)
        {
            self.host.resume_response();
        }
    }
}

/// Resets those of `streams` whose unread outputs exceed the limit: first the ones without a pending
/// request, oldest first. Envoy then closes the connection when its buffer is flushed, or when the
/// client has read nothing for one second.
pub fn drop_stalled_readers(
    streams: &[StreamHandle],
    count_retained: impl FnOnce(&[usize]) -> usize,
) {
    let mut readers: Vec<_> = streams.iter().map(|stream| stream.borrow_mut()).collect();
    readers.retain(|stream| stream.reader.unread_bytes > 0 && !stream.response.has_ended);
    readers.sort_by_key(|stream| {
        let has_pending_request =
            stream.exchange.as_ref().is_some_and(|exchange| exchange.has_pending_request());
        (!has_pending_request, stream.reader.age_in_ticks)
    });
    let sizes: Vec<_> = readers.iter().map(|stream| stream.reader.unread_bytes).collect();
    for stream in readers.iter_mut().skip(count_retained(&sizes)) {
        let bytes = std::mem::take(&mut stream.reader.unread_bytes);
        log::debug!("mcp-weir: resetting a stream with {bytes} unread bytes");
        if stream.host.select_stream(stream.id) {
            stream.host.reset_stream();
        }
    }
}
