//! The keys of the counters and flags in the collector's policy state.

use sha2::{Digest, Sha256};

/// Hashes a sequence of values that a record may contain, so the hash needs no secret key.
pub fn hash_state_key<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u32).to_le_bytes());
        hash.update(part);
    }
    hash.finalize().first_chunk().copied().map_or(0, u64::from_le_bytes)
}
