//! Classifies the bytes of a block for `TextNormalizer`. The tests in `normalize` compare the
//! result with a scalar implementation.

use super::terminal::ESCAPE;
use crate::wire::simd::Block;

#[derive(Clone, Copy, Default)]
pub struct BlockMasks {
    pub start: usize,
    pub end: usize,
    /// The backslashes of common escapes at the first two nesting levels.
    pub dropped: u64,
    /// The escape letters that follow those backslashes.
    pub letters: u64,
    /// The bytes that need the scalar path: other backslashes, and the first bytes of characters
    /// that normalization may change.
    pub stops: u64,
}

impl BlockMasks {
    #[inline(always)]
    pub fn compute(raw: &[u8], start: usize) -> Self {
        let block = Block::load(raw, start);
        let backslashes = block.match_byte(b'\\');
        let before = |marks: u64| backslashes & marks >> 1;
        let (mut dropped, mut letters) = (0, 0);
        if backslashes != 0 {
            let is_quote_next = raw.get(start + Block::LEN) == Some(&b'"');
            dropped =
                backslashes & (block.match_any(*b"\"/") >> 1 | u64::from(is_quote_next) << 63);
        }
        if dropped != backslashes {
            let lettered = before(block.match_any(*b"nrt"));
            letters = lettered << 1;
            dropped |= before(dropped) | before(before(dropped)) | lettered | before(lettered);
        }
        let mut stops = backslashes & !dropped | block.match_byte(ESCAPE);
        if !block.is_ascii() {
            // Bytes past the end of the block are unknown, so they are assumed to match.
            let match_ahead = |byte, distance: u32| !(!block.match_byte(byte) >> distance);
            let ideographic_space =
                block.match_byte(0xe3) & match_ahead(0x80, 1) & match_ahead(0x80, 2);
            let mathematical = block.match_byte(0xf0) & match_ahead(0x9d, 1);
            stops |= block.match_any([0xc2, 0xe2, 0xef, 0xf3]) | ideographic_space | mathematical;
        }
        Self { start, end: raw.len().min(start + Block::LEN), dropped, letters, stops }
    }
}
