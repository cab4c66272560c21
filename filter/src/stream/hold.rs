//! Holds a response until the flags that it sets are stored.
//!
//! A paused body must fit Envoy's buffer limit. So of a large final message only the last byte is
//! held, and it is written in the callback for the end of the stream.

use super::{MAX_SAFE_PAUSE_BYTES, MIN_BUFFER_LIMIT_BYTES, Stream};
use crate::host::{Direction, Flow};

#[derive(Default)]
pub(super) enum HoldState {
    #[default]
    Idle,
    /// The rest of a message whose prefix has been forwarded.
    Tail(Vec<u8>),
    /// Envoy's buffer has `buffered_bytes`: `output_bytes` of output, and then padding.
    Paused { buffered_bytes: usize, output_bytes: usize },
    /// After a resume, Envoy still moves the next chunk to its buffer, and forwards it only after
    /// another pause. A callback without output ends this state.
    Resumed,
    /// The response cannot be delivered, and the next tick resets the stream.
    Failed,
}

impl HoldState {
    /// Returns the number of bytes that a body callback receives a second time.
    pub fn get_buffered_bytes(&self) -> usize {
        if let Self::Paused { buffered_bytes, .. } = self { *buffered_bytes } else { 0 }
    }
}

impl Stream {
    pub(super) fn is_response_held(&self) -> bool {
        self.exchange.as_ref().is_some_and(|exchange| exchange.is_response_held())
    }

    /// Writes the held output and then `new_output` in place of the callback's `size` bytes.
    pub(super) fn write_held_output(&mut self, new_output: Vec<u8>, size: usize) -> Flow {
        let state = std::mem::take(&mut self.hold);
        let mut output = match &state {
            HoldState::Tail(tail) => [tail, &new_output[..]].concat(),
            HoldState::Paused { output_bytes, .. } => {
                [self.host.read_body(Direction::Response, 0..*output_bytes), new_output].concat()
            }
            _ => new_output,
        };
        let output_bytes = output.len();
        // A write that makes Envoy's buffer exceed its limit would crash Envoy.
        let may_overflow = output_bytes > size.max(MIN_BUFFER_LIMIT_BYTES);
        let (is_held, prefix_length) =
            (self.is_response_held(), self.find_forwardable_prefix(&output));
        self.hold = match (state, prefix_length) {
            (HoldState::Failed, _) => HoldState::Failed,
            (HoldState::Paused { .. } | HoldState::Resumed, _) if may_overflow => HoldState::Failed,
            (HoldState::Resumed, _) if output.is_empty() => HoldState::Idle,
            (HoldState::Idle | HoldState::Tail(_) | HoldState::Paused { .. }, _) if !is_held => {
                HoldState::Idle
            }
            (HoldState::Idle, Some(length)) => HoldState::Tail(output.split_off(length)),
            (HoldState::Paused { .. } | HoldState::Resumed, _) => {
                // The padding reserves the capacity for an event that is still incomplete.
                output.resize(output_bytes.max(size), b'\n');
                HoldState::Paused { buffered_bytes: output.len(), output_bytes }
            }
            _ => HoldState::Paused { buffered_bytes: output_bytes, output_bytes },
        };
        let has_failed = matches!(self.hold, HoldState::Failed);
        self.host.replace_body(Direction::Response, size, if has_failed { &[] } else { &output });
        self.subscribe_to_tick_if_needed();
        if let HoldState::Idle | HoldState::Tail(_) = self.hold {
            Flow::Continue
        } else {
            Flow::Pause
        }
    }

    fn find_forwardable_prefix(&self, output: &[u8]) -> Option<usize> {
        let has_next_callback = !self.response.has_ended && !self.response.announces_trailers;
        let exchange = self
            .exchange
            .as_ref()
            .filter(|_| has_next_callback && output.len() > MAX_SAFE_PAUSE_BYTES);
        exchange?.find_incomplete_prefix(output)
    }

    pub(super) fn hold_trailers(&mut self) -> Flow {
        if let HoldState::Tail(_) = self.hold {
            // No body callback follows in which the tail could be written.
            self.hold = HoldState::Failed;
            self.subscribe_to_tick_if_needed();
        }
        if let HoldState::Idle | HoldState::Resumed = self.hold {
            Flow::Continue
        } else {
            Flow::Pause
        }
    }

    /// Returns true if `update_hold` has an action to apply.
    pub(super) fn needs_hold_update(&self) -> bool {
        match self.hold {
            HoldState::Paused { .. } => !self.is_response_held(),
            HoldState::Failed => true,
            _ => false,
        }
    }

    /// Resumes or resets a paused response, from a root callback.
    pub(super) fn update_hold(&mut self) {
        if !self.needs_hold_update() || !self.host.select_stream(self.id) {
            return;
        }
        if let HoldState::Failed = self.hold {
            log::warn!(
                "mcp-weir: a response that waited for the collector cannot be delivered; resetting its stream"
            );
            self.host.reset_stream();
        } else {
            self.hold = HoldState::Resumed;
            self.host.resume_response();
        }
    }
}
