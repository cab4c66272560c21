//! Finds the end of a streamed object or array without validating it.
//!
//! A body that ends with trailers has no end-of-stream flag, so this is the only sign that its
//! message is complete.

use crate::wire::simd::{Block, EscapeScanner, iterate_set_bits};

/// The bracket and string state of one stream. Pass each chunk to `find` in order, until it
/// returns `Some`.
#[derive(Default)]
pub struct DocumentEnd {
    depth: usize,
    in_string: bool,
    escapes: EscapeScanner,
}

impl DocumentEnd {
    /// Returns the length of the prefix of `chunk` that completes the document, if there is one.
    pub fn find(&mut self, chunk: &[u8]) -> Option<usize> {
        for offset in (0..chunk.len()).step_by(Block::LEN) {
            let block = Block::load(chunk, offset);
            let escaped = self.escapes.find_escaped(block.match_byte(b'\\'));
            self.escapes.truncate_block(escaped, chunk.len() - offset);
            let quotes = block.match_byte(b'"') & !escaped;
            if self.in_string && quotes == 0 {
                continue;
            }
            let openers = block.match_byte(b'{') | block.match_byte(b'[');
            let closers = block.match_byte(b'}') | block.match_byte(b']');
            for bit in iterate_set_bits(quotes | openers | closers) {
                if quotes >> bit & 1 == 1 {
                    self.in_string = !self.in_string;
                } else if self.in_string {
                } else if openers >> bit & 1 == 1 {
                    self.depth += 1;
                } else if self.depth <= 1 {
                    return Some(offset + bit + 1);
                } else {
                    self.depth -= 1;
                }
            }
        }
        None
    }
}
