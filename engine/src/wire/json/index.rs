//! Validates and indexes a document in a single pass.

use super::{Value, byte_at, next_token};
use crate::limits::{MAX_DEPTH, MAX_ENTRIES};
use crate::wire::simd::{Block, EscapeScanner, Vector, iterate_set_bits};

/// Set in a string's entry when the string holds a backslash.
pub(super) const HAS_ESCAPES: u32 = 1 << 31;
/// A member adds a key and a container before its own items are indexed.
const MAX_ENTRIES_PER_ITEM: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonError {
    #[error("not valid JSON at byte {0}")]
    Syntax(usize),
    #[error("nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("larger than 2 GiB, or made of more than {MAX_ENTRIES} parts")]
    TooLarge,
}

/// A valid JSON document with an index that skips any value in constant time.
///
/// It borrows the input and owns the index. Create it with `parse` or `parse_prefix`, and navigate
/// from `root`.
pub struct Document<'a> {
    pub(super) bytes: &'a [u8],
    /// The index, in document order. A container has two entries: its end offset, and the index of
    /// the first entry after its contents. Any other value has one, its end offset, except that
    /// numbers and literals outside objects have none. The index is typically a quarter of the
    /// input's size, and at most four times that size.
    pub(super) entries: Vec<u32>,
}

impl<'a> Document<'a> {
    /// Parses `bytes` as one value with optional surrounding whitespace.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, JsonError> {
        let document = Self::parse_prefix(bytes)?;
        match next_token(bytes, document.root().span().end) {
            (_, offset) if offset == bytes.len() => Ok(document),
            (_, offset) => Err(JsonError::Syntax(offset)),
        }
    }

    /// Parses the value at the start of `bytes`, and ignores trailing bytes.
    pub fn parse_prefix(bytes: &'a [u8]) -> Result<Self, JsonError> {
        if bytes.len() >= HAS_ESCAPES as usize {
            return Err(JsonError::TooLarge);
        }
        let entries = Vec::with_capacity((bytes.len() / 12).clamp(16, 1 << 14));
        let mut indexer = Indexer { bytes, entries, block_end: 0, special_mask: 0 };
        let (first, offset) = next_token(bytes, 0);
        indexer.index_value(first, offset, 0, false)?;
        if indexer.entries.len() > MAX_ENTRIES {
            return Err(JsonError::TooLarge);
        }
        Ok(Self { bytes, entries: indexer.entries })
    }

    pub fn root(&self) -> Value<'_> {
        let (first, start) = next_token(self.bytes, 0);
        Value::from_token(self, first, start, 0).0
    }

    /// Returns the input, which all spans refer to.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }
}

struct Indexer<'a> {
    bytes: &'a [u8],
    entries: Vec<u32>,
    /// The end offset of the last classified block. `special_mask` caches its classification for
    /// all strings that start in it.
    block_end: usize,
    special_mask: u64,
}

/// Each method takes the start offset of its token and returns the token's end offset.
impl Indexer<'_> {
    #[inline(always)]
    fn index_value(
        &mut self,
        first: u8,
        offset: usize,
        depth: usize,
        is_member: bool,
    ) -> Result<usize, JsonError> {
        let end = match first {
            b'"' => return self.index_string(offset),
            b'{' | b'[' => return self.index_container(first, offset, depth + 1),
            _ => match self.bytes.get(offset..).unwrap_or_default() {
                rest if rest.starts_with(b"null") || rest.starts_with(b"true") => offset + 4,
                rest if rest.starts_with(b"false") => offset + 5,
                _ => find_number_end(self.bytes, offset).ok_or(JsonError::Syntax(offset))?,
            },
        };
        if is_member {
            self.entries.push(end as u32);
        }
        Ok(end)
    }

    fn index_container(
        &mut self,
        opener: u8,
        offset: usize,
        depth: usize,
    ) -> Result<usize, JsonError> {
        if depth > MAX_DEPTH {
            return Err(JsonError::TooDeep);
        }
        let (bytes, entry) = (self.bytes, self.entries.len());
        let closer = if opener == b'{' { b'}' } else { b']' };
        self.entries.extend([0, 0]);
        let (mut token, mut offset) = next_token(bytes, offset + 1);
        if token != closer {
            loop {
                if self.entries.capacity() - self.entries.len() < MAX_ENTRIES_PER_ITEM {
                    self.reserve_entries(offset)?;
                }
                if opener == b'{' {
                    (token, offset) = self.index_key(token, offset)?;
                }
                (token, offset) =
                    next_token(bytes, self.index_value(token, offset, depth, opener == b'{')?);
                if token != b',' {
                    break;
                }
                (token, offset) = next_token(bytes, offset + 1);
            }
            if token != closer {
                return Err(JsonError::Syntax(offset));
            }
        }
        let after = self.entries.len() as u32;
        if let Some([end, next]) = self.entries.get_mut(entry..entry + 2) {
            (*end, *next) = (offset as u32 + 1, after);
        }
        Ok(offset + 1)
    }

    /// Grows `entries` by extrapolating the density of the first `read_bytes` bytes. Doubling the
    /// capacity would leave as much memory again unused.
    #[cold]
    fn reserve_entries(&mut self, read_bytes: usize) -> Result<(), JsonError> {
        let len = self.entries.len();
        if len > MAX_ENTRIES {
            return Err(JsonError::TooLarge);
        }
        let expected =
            (len as u64 * self.bytes.len() as u64 / (read_bytes as u64 + 1)).min(len as u64 * 1024);
        let capacity = expected.max(len as u64 * 3 / 2).min(MAX_ENTRIES as u64) as usize;
        self.entries
            .reserve_exact((capacity + capacity / 6).min(MAX_ENTRIES) + MAX_ENTRIES_PER_ITEM - len);
        Ok(())
    }

    /// Indexes a key, skips its colon, and returns the first byte and the offset of its value.
    #[inline(always)]
    fn index_key(&mut self, first: u8, offset: usize) -> Result<(u8, usize), JsonError> {
        if first != b'"' {
            return Err(JsonError::Syntax(offset));
        }
        match next_token(self.bytes, self.index_string(offset)?) {
            (b':', colon) => Ok(next_token(self.bytes, colon + 1)),
            (_, offset) => Err(JsonError::Syntax(offset)),
        }
    }

    #[inline(always)]
    fn index_string(&mut self, opening: usize) -> Result<usize, JsonError> {
        let mut offset = opening + 1;
        loop {
            if offset < self.block_end {
                let remaining_mask = self.special_mask >> (offset + Block::LEN - self.block_end);
                if remaining_mask != 0 {
                    offset += remaining_mask.trailing_zeros() as usize;
                    break;
                }
                offset = self.block_end;
            }
            if offset >= self.bytes.len() {
                return Err(JsonError::Syntax(self.bytes.len()));
            }
            self.special_mask = Block::load(self.bytes, offset).build_mask(Vector::match_special);
            self.block_end = offset + Block::LEN;
        }
        let (end, flag) = match byte_at(self.bytes, offset) {
            b'"' => (offset + 1, 0),
            _ => (find_escaped_string_end(self.bytes, offset)?, HAS_ESCAPES),
        };
        self.entries.push(end as u32 | flag);
        Ok(end)
    }
}

/// Returns the end offset of a string that contains escapes. JSON inside a string has an escape
/// every few bytes, so this processes whole blocks and validates only escapes other than `\"` and
/// `\\` individually.
#[inline(never)]
fn find_escaped_string_end(bytes: &[u8], start: usize) -> Result<usize, JsonError> {
    let mut escapes = EscapeScanner::default();
    for offset in (start..bytes.len()).step_by(Block::LEN) {
        let block = Block::load(bytes, offset);
        let (quotes, backslashes) = (block.match_byte(b'"'), block.match_byte(b'\\'));
        let escaped = escapes.find_escaped(backslashes);
        let closing = quotes & !escaped;
        let inside = closing.wrapping_sub(1) & !closing;
        let unvalidated =
            (escaped & !quotes & !backslashes) | block.build_mask(Vector::match_control);
        for position in iterate_set_bits(unvalidated & inside).map(|bit| offset + bit) {
            match bytes.get(position..).unwrap_or_default() {
                [b'n' | b'r' | b't' | b'/' | b'b' | b'f', ..] => {}
                [b'u', a, b, c, d, ..] if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) => {}
                _ => return Err(JsonError::Syntax(position.min(bytes.len()))),
            }
        }
        if closing != 0 {
            return Ok(offset + closing.trailing_zeros() as usize + 1);
        }
    }
    Err(JsonError::Syntax(bytes.len()))
}

/// Returns the end offset of the number that starts at `offset`.
#[inline(never)]
pub(super) fn find_number_end(bytes: &[u8], offset: usize) -> Option<usize> {
    let digits = |start: usize| {
        let count = bytes.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    };
    let mut offset = offset + usize::from(byte_at(bytes, offset) == b'-');
    offset = if byte_at(bytes, offset) == b'0' { offset + 1 } else { digits(offset)? };
    if byte_at(bytes, offset) == b'.' {
        offset = digits(offset + 1)?;
    }
    if matches!(byte_at(bytes, offset), b'e' | b'E') {
        offset =
            digits(offset + 1 + usize::from(matches!(byte_at(bytes, offset + 1), b'+' | b'-')))?;
    }
    Some(offset)
}
