//! The inputs and outputs of an exchange, and the state that the exchanges of one worker share.

mod buffer_pool;
mod denial;
mod permits;
mod record_buffer;
mod summaries;
mod throttle;

use weir_audit::proto::{Judgement, Permit};
use weir_audit::{Alphabet, Digest, DigestKey, DigestKind, Name, Timestamp};

pub use buffer_pool::BufferPool;
pub(super) use buffer_pool::MessageBuffer;
pub(super) use denial::{Denial, build_log_notification, build_rpc_error, build_tool_error};
pub(super) use denial::{REVISION_2026_07_28, build_tool_error_result};
pub(super) use permits::PermitRequest;
pub use record_buffer::{Backlog, RecordBuffer};
pub(super) use summaries::merge_finding;
pub(super) use throttle::{SenderKey, TokenBucket};

use crate::rules::Rules;
use crate::wire::json::Value;

/// Host queries that an exchange makes on demand, because each one costs a host call.
pub trait Environment {
    fn get_time(&self) -> Timestamp;
    /// Returns the id of the current stream's downstream connection.
    fn get_connection_id(&self) -> u64;
    /// Sets this worker's share of `SHARED_BUFFER_BYTES` to `bytes`, if that much is available.
    fn try_claim_buffer_bytes(&self, bytes: usize) -> bool;
    /// Stores the time at which the request `key` was cancelled, for all workers to read.
    fn store_cancellation(&self, key: &Digest);
    fn get_cancellation_time(&self, key: &Digest) -> Option<Timestamp>;
}

/// The dependencies of an exchange during one event.
///
/// The host builds one for each event, so `rules` may differ between the events of one exchange.
pub struct EventContext<'a> {
    pub rules: &'a Rules,
    pub key: &'a DigestKey,
    pub records: &'a mut RecordBuffer,
    pub environment: &'a dyn Environment,
}

impl EventContext<'_> {
    pub(super) fn get_time(&self) -> Timestamp {
        self.environment.get_time()
    }

    pub(super) fn is_enforcing(&self) -> bool {
        self.rules.is_enforcing()
    }

    /// Converts a name that a client or server chose, using its digest if it may contain payload.
    pub(super) fn build_peer_name(&self, name: &[u8], alphabet: Alphabet) -> Name {
        Name::from_peer(name, alphabet, |name| self.rules.scanner.is_clean(name), self.key)
    }

    pub(super) fn digest_string(
        &self,
        kind: DigestKind,
        value: Option<Value<'_>>,
    ) -> Option<Digest> {
        Some(self.key.compute_digest(kind, &value?.text()?))
    }

    /// Returns the judgement of a message that matched no rule.
    pub(super) fn create_judgement(&self) -> Judgement {
        Judgement { observed: !self.is_enforcing(), ..Judgement::default() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum HeaderEdit {
    Remove(String),
    Set(&'static str, &'static str),
}

/// A JSON response that the filter sends instead of the server's.
#[derive(Debug)]
pub struct LocalReply {
    pub status: u32,
    pub body: Vec<u8>,
}

pub enum HeaderAction {
    Forward(Vec<HeaderEdit>),
    Reply(LocalReply),
}

/// The output for one input chunk.
pub enum BodyChunk {
    /// The input chunk, which the host does not need to write back.
    Unchanged(Vec<u8>),
    Replaced(Vec<u8>),
}

impl BodyChunk {
    pub const EMPTY: Self = Self::Replaced(Vec::new());

    pub fn as_bytes(&self) -> &[u8] {
        let (Self::Unchanged(bytes) | Self::Replaced(bytes)) = self;
        bytes
    }

    pub fn into_bytes(self) -> Vec<u8> {
        let (Self::Unchanged(bytes) | Self::Replaced(bytes)) = self;
        bytes
    }
}

pub enum RequestAction {
    Forward(BodyChunk),
    /// The complete message. The host must not forward its last byte until it has received both
    /// [`AckAction::Resume`] and the end of the request, because until then it may be refused.
    Pause(BodyChunk),
    Reply(LocalReply),
}

/// The result of submitting the record that a paused request or response waits for.
#[derive(Clone, Copy, Debug)]
pub enum AuditAck {
    Stored(Option<Permit>),
    CollectorUnavailable,
}

pub enum AckAction {
    /// Another call of the request has no acknowledgement yet, or the request is no longer paused.
    Wait,
    Resume,
    Reply(LocalReply),
    /// The flags that the paused response sets are stored.
    ResumeResponse,
    /// They could not be stored, so the response must not be delivered.
    ResetStream,
}

pub enum TickAction {
    Reply(LocalReply),
    Reset,
}
