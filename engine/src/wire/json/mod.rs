//! A zero-copy JSON reader. One pass validates a document and records the end offsets of its
//! strings and containers. No tree is built, and output is written by copying spans of the input.
//!
//! Invalid UTF-8 and lone surrogates inside strings are accepted, because some MCP clients accept
//! them.

mod edits;
mod end;
mod index;
mod run;
mod text;
mod value;

pub use edits::Edits;
pub use end::DocumentEnd;
pub use index::{Document, JsonError};
pub use run::{OffsetMapping, Run, SegmentLengths, decode_control_escape, map_offsets};
pub use text::{escape_into, quote_string, split_between_escapes, translate_offsets, unescape};
pub use value::{Items, Kind, Member, Members, Value};

#[inline]
pub fn is_whitespace(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
}

pub fn is_number(text: &[u8]) -> bool {
    index::find_number_end(text, 0) == Some(text.len())
}

/// Returns zero if `offset` is out of bounds. No JSON token starts with that byte.
#[inline(always)]
fn byte_at(bytes: &[u8], offset: usize) -> u8 {
    bytes.get(offset).copied().unwrap_or(0)
}

/// Returns the first non-whitespace byte at or after `offset`, and its offset.
#[inline(always)]
fn next_token(bytes: &[u8], offset: usize) -> (u8, usize) {
    match byte_at(bytes, offset) {
        byte @ b'!'.. => (byte, offset),
        _ => {
            let offset = skip_whitespace(bytes, offset);
            (byte_at(bytes, offset), offset)
        }
    }
}

/// This is separate from `next_token`, because V8 aligns a loop and spills registers for it even if
/// it runs zero times.
#[inline]
fn skip_whitespace(bytes: &[u8], mut offset: usize) -> usize {
    while is_whitespace(byte_at(bytes, offset)) {
        offset += 1;
    }
    offset
}

#[cfg(test)]
mod tests;
