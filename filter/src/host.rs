//! The interface to the proxy that runs the module.

use std::{ops::Range, time::Duration};

use weir_audit::{Timestamp, outbox::SharedMemory};
use weir_engine::exchange::{HeaderEdit, LocalReply};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Request,
    Response,
}

/// The return value of a stream callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The proxy buffers the body, and passes it to the next body callback again.
    Pause,
}

#[derive(Clone, Copy)]
pub enum MetricKind {
    Counter,
    Gauge,
}

/// The proxy's functions. Those for streams apply to the stream whose callback is running, or to the
/// one that `select_stream` selected during a root callback.
pub trait Host: SharedMemory {
    fn get_time(&self) -> Timestamp;
    /// Returns `None` for a missing or empty property.
    fn get_property(&self, path: &[&str]) -> Option<Vec<u8>>;
    fn get_environment_variable(&self, name: &str) -> Option<String>;
    fn generate_random_bytes(&self) -> Option<[u8; 16]>;

    /// Returns all headers, because a lookup by name returns only the first of repeated values.
    fn get_headers(&self, direction: Direction) -> Vec<(String, Vec<u8>)>;
    fn edit_header(&self, direction: Direction, edit: &HeaderEdit);
    fn read_body(&self, direction: Direction, range: Range<usize>) -> Vec<u8>;
    /// Replaces the `size` bytes that the callback received. A call from a root callback, or one that
    /// makes a paused body exceed the buffer limit, re-enters the VM and crashes Envoy.
    fn replace_body(&self, direction: Direction, size: usize, bytes: &[u8]);
    fn send_local_reply(&self, reply: &LocalReply);
    /// Returns false if the stream no longer exists.
    fn select_stream(&self, id: u32) -> bool;
    fn resume_request(&self);
    fn resume_response(&self);
    fn reset_stream(&self);

    /// Starts a `Submit` call to the serialized `GrpcService`. It returns false, and no callback
    /// follows, if the cluster is unknown or has no endpoints.
    fn submit_batch(&self, service: &str, batch: &[u8], timeout: Duration) -> bool;
    fn define_metric(&self, kind: MetricKind, name: &str) -> Option<u32>;
    fn increment_metric(&self, id: u32, amount: i64);

    /// Returns the id of the stream's downstream connection.
    fn get_connection_id(&self) -> u64 {
        let id = self.get_property(&["connection", "id"]).and_then(|id| id.try_into().ok());
        id.map_or(0, u64::from_le_bytes)
    }

    fn get_string_property(&self, path: &[&str]) -> Option<String> {
        String::from_utf8(self.get_property(path)?).ok()
    }
}
