//! Compaction: a shorter encoding of a JSON document that loses no value, and its inverse.
//!
//! `format` defines the encoding. `writer` produces it in one traversal, using `shared` to find the
//! members that all rows of a list have and `repeats` to find repeated objects. `expand` restores
//! the original shape.

mod expand;
mod format;
mod output;
mod repeats;
mod shared;
mod writer;

pub use expand::{ExpandError, expand};
pub use format::is_compact;

use crate::wire::json::Value;
use format::{Encodings, VERBATIM_PREFIX};
use writer::{Encoded, encode};

/// The size limit for a second encoding pass. A larger document is not re-encoded to remove a
/// legend sentence that costs more than it saves.
const MAX_REENCODED_BYTES: usize = 16 << 10;

/// Returns the compact form of `root`, or `None` if `root` should be delivered unchanged.
pub fn compact(root: Value<'_>) -> Option<Vec<u8>> {
    if format::is_compact(root) {
        // `expand` would otherwise decode the server's own document.
        return Some([VERBATIM_PREFIX, root.raw(), b"}"].concat());
    }
    let mut encoded = encode(root, Encodings::ALL);
    let (used, profitable) = (encoded.get_used(), encoded.get_profitable());
    if encoded.is_ambiguous {
        encoded = encode(root, Encodings::NONE);
    } else if used != profitable && encoded.body.len() <= MAX_REENCODED_BYTES {
        encoded =
            Some(encode(root, profitable)).filter(|second| !second.is_ambiguous).unwrap_or(encoded);
    }
    let used = encoded.get_used();
    let Encoded { body, .. } = encoded;
    Some(format::add_legend(body, used)).filter(|compact| compact.len() < root.raw().len())
}

/// Limits the total work of comparisons, so that compaction takes linear time on any input.
struct WorkBudget(usize);

impl WorkBudget {
    /// The cost of visiting one member, in compared bytes.
    const MEMBER_COST: usize = 8;

    fn for_document(byte_count: usize) -> Self {
        Self(byte_count.saturating_mul(32))
    }

    /// Returns false if the budget is exhausted.
    #[inline]
    fn try_spend(&mut self, cost: usize) -> bool {
        self.0 = self.0.saturating_sub(cost);
        self.0 > 0
    }

    /// Returns true if both values have the same bytes and the budget covers the comparison.
    #[inline]
    fn are_identical(&mut self, left: Value<'_>, right: Value<'_>) -> bool {
        let (left, right) = (left.raw(), right.raw());
        left.len() == right.len() && self.try_spend(left.len()) && left == right
    }
}
