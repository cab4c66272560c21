//! The documented limits. Input that exceeds one is refused before further work is done.

use std::time::Duration;

/// The maximum nesting depth of a JSON document, which bounds every recursive traversal.
pub const MAX_DEPTH: usize = 256;
/// The maximum number of entries in the index of a JSON document.
pub const MAX_ENTRIES: usize = 8_000_000;

pub const MAX_MESSAGE_BYTES: usize = 32 << 20;
pub const MAX_VALIDATED_VALUES: usize = 100_000;
pub const MAX_BATCH_MESSAGES: usize = 100;
/// The maximum size of an id, a method or a tool name, which are retained until the call ends.
pub const MAX_NAME_BYTES: usize = 4 << 10;
/// The maximum size of a `structuredContent` that is validated, since validation builds a tree.
pub const MAX_VALIDATED_BYTES: usize = 2 << 20;

/// The maximum size of a body that passes uninspected under the default `pass_paths`.
pub const MAX_DEFAULT_PASS_BYTES: usize = 64 << 10;

/// The size of the incomplete messages that every worker may buffer: one of the maximum size, and a
/// reserve for messages of up to `SMALL_MESSAGE_BYTES`.
pub const WORKER_BUFFER_BYTES: usize = MAX_MESSAGE_BYTES + (8 << 20);
/// The additional buffer capacity that all workers of one Envoy share.
pub const SHARED_BUFFER_BYTES: usize = 32 << 20;
pub const SMALL_MESSAGE_BYTES: usize = 256 << 10;

/// The timeout for the acknowledgement of a start record. It is longer than a collector restart.
pub const AUDIT_ACK_TIMEOUT: Duration = Duration::from_secs(10);
