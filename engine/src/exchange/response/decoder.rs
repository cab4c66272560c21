//! Splits a response body into frames, and buffers each frame until it is complete.

use std::borrow::Cow;

use weir_audit::proto::Refusal;

use super::excerpt::Excerpt;
use crate::exchange::types::{EventContext, MessageBuffer};
use crate::limits::MAX_MESSAGE_BYTES;
use crate::wire::json::DocumentEnd;
use crate::wire::sse::FrameBoundaryFinder;

pub(super) enum Format {
    /// The frame is one JSON document.
    Json(DocumentEnd),
    /// Each frame is one server-sent event.
    Events(FrameBoundaryFinder),
    /// The frame is the rest of the body, such as an error page.
    Text,
}

pub(super) enum Decoded<'a> {
    /// The input was buffered, and the frame continues in the next chunk.
    Incomplete,
    /// A complete frame. It is borrowed if it is exactly the consumed input.
    Frame(Cow<'a, [u8]>),
    /// The frame does not fit in the buffer. `prefix` is its part before the consumed input, and is
    /// empty if that part was evicted.
    Overflow { refusal: Refusal, prefix: Vec<u8>, excerpt: Excerpt, is_complete: bool },
    /// The input continues a frame that overflowed.
    Skipped { is_complete: bool },
}

/// The framing state of one response. The reader creates it when it has detected the format, and
/// calls `decode` until each chunk is consumed.
pub(super) struct FrameDecoder {
    pub format: Format,
    is_skipping: bool,
}

impl FrameDecoder {
    pub fn new(format: Format) -> Self {
        Self { format, is_skipping: false }
    }

    /// Consumes `input` up to the end of the current frame, and returns the consumed length.
    pub fn decode<'a>(
        &mut self,
        input: &'a [u8],
        is_last: bool,
        buffer: &mut MessageBuffer,
        context: &EventContext<'_>,
    ) -> (usize, Decoded<'a>) {
        let frame_end = match &mut self.format {
            Format::Json(end) if !is_last && buffer.content_length.is_none() => end.find(input),
            Format::Events(finder) => finder.find(input),
            Format::Json(_) | Format::Text => None,
        };
        let is_complete = frame_end.is_some() || is_last;
        let consumed = frame_end.and_then(|end| input.get(..end)).unwrap_or(input);
        let decoded = if self.is_skipping {
            self.is_skipping = !is_complete;
            Decoded::Skipped { is_complete }
        } else if is_complete && buffer.is_empty() && consumed.len() <= MAX_MESSAGE_BYTES {
            Decoded::Frame(consumed.into())
        } else if let Err(refusal) = buffer.push(consumed, context) {
            self.is_skipping = !is_complete;
            let prefix = buffer.take();
            let mut excerpt = prefix.as_deref().map_or_else(Excerpt::without_head, Excerpt::new);
            excerpt.append(consumed);
            Decoded::Overflow { refusal, prefix: prefix.unwrap_or_default(), excerpt, is_complete }
        } else if is_complete {
            Decoded::Frame(buffer.take().unwrap_or_default().into())
        } else {
            Decoded::Incomplete
        };
        (consumed.len(), decoded)
    }
}
