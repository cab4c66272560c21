//! The audit trail's data: the payload-free record, its hash chain and its signed batches.
//!
//! Nothing here does I/O. The time and random seeds are arguments.

#![deny(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

pub mod chain;
mod digest;
pub mod glob;
mod ids;
pub mod keys;
mod name;
pub mod outbox;
mod timestamp;

/// The types generated from `proto/`.
#[expect(clippy::large_enum_variant, reason = "nearly every record is the large variant, a call")]
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/weir.v1.rs"));
}

pub use digest::{Digest, DigestKey, DigestKind, Digester};
pub use ids::InvalidIdError;
pub use name::{Alphabet, Name};
pub use timestamp::Timestamp;

/// The maximum size of an encoded batch, enforced by both the filter and the collector.
pub const MAX_BATCH_BYTES: usize = 1 << 20;

/// The longest window of a rate limit or an `after` condition, and so the longest time for which the
/// collector keeps a counter or a flag.
pub const MAX_POLICY_WINDOW: std::time::Duration = std::time::Duration::from_hours(31 * 24);

impl proto::Refusal {
    /// Returns true if a refusal with this cause, after a start record, is the collector's decision.
    pub fn is_from_permit(self) -> bool {
        use proto::Refusal::*;
        matches!(
            self,
            Policy
                | After
                | RateLimit
                | ToolChanged
                | NoVerifiedUser
                | ApprovalPending
                | ApprovalDenied
        )
    }
}
