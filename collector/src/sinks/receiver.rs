//! The interface between the sender and each sink format.

use std::time::Duration;

use crate::{Error, model::view::event::Event, store::sinks::SinkCursor};

pub trait Receiver: Send {
    fn encode(&self, event: &Event<'_>) -> serde_json::Result<Vec<u8>>;

    /// Sends `events` in one request. Returns the number that the receiver rejected in a partial
    /// success.
    fn send(&self, events: &[EncodedEvent]) -> Result<u64, DeliveryError>;

    fn max_events(&self) -> usize {
        usize::MAX
    }
}

/// An encoded event.
pub struct EncodedEvent {
    pub id: String,
    /// The cursor after this event. Each part that the event does not advance is 0.
    pub cursor: SinkCursor,
    pub bytes: Vec<u8>,
}

pub fn join_lines(events: &[EncodedEvent]) -> Vec<u8> {
    events.iter().flat_map(|event| [&event.bytes[..], b"\n"]).collect::<Vec<_>>().concat()
}

pub struct DeliveryError {
    pub action: RetryAction,
    /// The message is logged and stored, so it contains no URL, secret or response body.
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RetryAction {
    /// Retry after at least this delay.
    Wait(Duration),
    SplitRequest,
    /// The request contains an invalid event. Halve it until that event is isolated.
    Bisect,
    /// The receiver has unsubscribed. Send nothing until the collector restarts.
    Stop,
}

impl From<String> for DeliveryError {
    fn from(reason: String) -> Self {
        Self { action: RetryAction::Wait(Duration::ZERO), reason }
    }
}

impl From<Error> for DeliveryError {
    fn from(error: Error) -> Self {
        error.to_string().into()
    }
}
