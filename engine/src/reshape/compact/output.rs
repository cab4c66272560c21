//! The output buffer of compaction.

use std::ops::Range;

use crate::wire::json::Value;

/// A byte buffer that merges adjacent spans of the input into one copy.
///
/// Its contents are `bytes` followed by the `pending` span of `input`. Most of a minified input is
/// written in long runs, and a copy per token would dominate the time in WebAssembly.
pub struct Output<'a> {
    input: &'a [u8],
    /// The offset of `input` in the document that spans refer to.
    origin: usize,
    bytes: Vec<u8>,
    pending: Range<usize>,
}

impl<'a> Output<'a> {
    pub fn new(root: Value<'a>) -> Self {
        let (input, origin) = (root.raw(), root.span().start);
        Self { input, origin, bytes: Vec::with_capacity(input.len()), pending: 0..0 }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() + (self.pending.end - self.pending.start)
    }

    #[inline]
    pub fn push(&mut self, byte: u8) {
        if self.input.get(self.pending.end) == Some(&byte) {
            self.pending.end += 1;
        } else {
            self.flush();
            self.bytes.push(byte);
        }
    }

    pub fn extend(&mut self, bytes: &[u8]) {
        self.flush();
        self.bytes.extend_from_slice(bytes);
    }

    /// Writes a key or a scalar, without needless escapes.
    #[inline(always)]
    pub fn write_scalar(&mut self, value: Value<'a>) {
        let span = value.span().start - self.origin..value.span().end - self.origin;
        if value.has_escapes() {
            self.write_escaped_string(span);
        } else {
            self.copy(span);
        }
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.pending.end = self.pending.start + len.saturating_sub(self.bytes.len());
        self.bytes.truncate(len);
    }

    pub fn into_bytes(mut self) -> Vec<u8> {
        self.flush();
        self.bytes
    }

    #[inline(always)]
    fn copy(&mut self, span: Range<usize>) {
        if span.start != self.pending.end {
            self.flush();
            self.pending.start = span.start;
        }
        self.pending.end = span.end;
    }

    #[inline]
    fn flush(&mut self) {
        if !self.pending.is_empty() {
            self.bytes.extend_from_slice(self.input.get(self.pending.clone()).unwrap_or_default());
            self.pending.start = self.pending.end;
        }
    }

    #[inline(never)]
    fn write_escaped_string(&mut self, span: Range<usize>) {
        let string = self.input.get(span.clone()).unwrap_or_default();
        let (mut copied, mut escape_end) = (0, 0);
        for index in memchr::memchr_iter(b'\\', string) {
            if index < escape_end {
                continue;
            }
            escape_end = index + 2;
            if let Some((character, length)) = string.get(index..).and_then(decode_needless_escape)
            {
                self.copy(span.start + copied..span.start + index);
                self.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
                (copied, escape_end) = (index + length, index + length);
            }
        }
        self.copy(span.start + copied..span.end);
    }
}

/// Returns the character and the length of the escape at the start of `bytes`, if JSON does not
/// require that escape. Invisible characters stay escaped, so that a reader can see them.
fn decode_needless_escape(bytes: &[u8]) -> Option<(char, usize)> {
    if bytes.starts_with(b"\\/") {
        return Some(('/', 2));
    }
    let parse_unit = |offset: usize| {
        let digits = bytes.get(offset..offset + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let character = char::decode_utf16([0, 6].into_iter().map_while(parse_unit)).next()?.ok()?;
    let must_stay_escaped = character.is_control()
        || matches!(
            character,
            '"' | '\\'
                | '\u{ad}'
                | '\u{200b}'..='\u{200f}'
                | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{206f}'
                | '\u{feff}'
                | '\u{e0000}'..='\u{e0fff}'
        );
    (!must_stay_escaped).then_some((character, 6 * character.len_utf16()))
}
