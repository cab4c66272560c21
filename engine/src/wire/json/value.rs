//! Views into an indexed document.

use std::{borrow::Cow, ops::Range};

use super::index::{HAS_ESCAPES, find_number_end};
use super::{Document, next_token, unescape};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

/// A copyable view of one value, which borrows its `Document`. It does not implement `Debug`, so
/// payload cannot reach a log through it.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    start: u32,
    /// The end offset, combined with the `HAS_ESCAPES` flag as in the index.
    end: u32,
    entry: u32,
    first: u8,
}

impl<'a> Value<'a> {
    /// Returns the value at offset `start`, whose first byte is `first`, and the index of the next
    /// entry.
    #[inline(always)]
    pub(super) fn from_token(
        document: &'a Document<'a>,
        first: u8,
        start: usize,
        entry: u32,
    ) -> (Self, u32) {
        let end = match first {
            b'"' | b'{' | b'[' => return Self::from_entry(document, first, start, entry),
            b'n' | b't' => start + 4,
            b'f' => start + 5,
            _ => find_number_end(document.bytes, start).unwrap_or(start),
        };
        (Self { document, start: start as u32, end: end as u32, entry, first }, entry)
    }

    /// Like `from_token`, for a value that has an index entry.
    #[inline(always)]
    fn from_entry(document: &'a Document<'a>, first: u8, start: usize, entry: u32) -> (Self, u32) {
        let read = |entry: u32| document.entries.get(entry as usize).copied().unwrap_or(0);
        let next = if matches!(first, b'{' | b'[') { read(entry + 1) } else { entry + 1 };
        (Self { document, start: start as u32, end: read(entry), entry, first }, next)
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.first {
            b'"' => Kind::String,
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' | b'f' => Kind::Bool,
            _ => Kind::Number,
        }
    }

    /// Returns the value's byte range in its document, including quotes and brackets.
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.start as usize..(self.end & !HAS_ESCAPES) as usize
    }

    /// Returns the value's bytes in the input.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        self.document.bytes.get(self.span()).unwrap_or_default()
    }

    /// Returns true for a string that contains a backslash.
    #[inline]
    pub fn has_escapes(self) -> bool {
        self.end & HAS_ESCAPES != 0
    }

    pub fn is_true(self) -> bool {
        self.first == b't'
    }

    /// Returns a string's decoded contents, which may be invalid UTF-8.
    #[inline]
    pub fn text(self) -> Option<Cow<'a, [u8]>> {
        let [b'"', contents @ .., _] = self.raw() else { return None };
        Some(match self.end & HAS_ESCAPES {
            0 => Cow::Borrowed(contents),
            _ => Cow::Owned(unescape(contents)),
        })
    }

    /// Returns a string's decoded contents, with invalid UTF-8 replaced by U+FFFD.
    pub fn string(self) -> Option<Cow<'a, str>> {
        Some(match self.text()? {
            Cow::Borrowed(text) => String::from_utf8_lossy(text),
            Cow::Owned(text) => Cow::Owned(String::from_utf8_lossy(&text).into_owned()),
        })
    }

    /// Returns whether this is a string that decodes to `text`.
    #[inline]
    pub fn equals_str(self, text: &str) -> bool {
        // An escape encodes one byte in at most six, so a longer string need not be decoded.
        self.span().len() <= text.len() * 6 + 2
            && self.text().is_some_and(|decoded| *decoded == *text.as_bytes())
    }

    /// Iterates over an object's members in order. The iterator is empty for any other kind.
    #[inline]
    pub fn members(self) -> Members<'a> {
        Members(self.contents(b'{'))
    }

    /// Iterates over an array's items in order. The iterator is empty for any other kind.
    #[inline]
    pub fn items(self) -> Items<'a> {
        self.contents(b'[')
    }

    /// Returns the value of `key`. If the key is repeated, the last value is returned, as most
    /// parsers do.
    pub fn get(self, key: &str) -> Option<Value<'a>> {
        self.members().filter(|member| member.key.equals_str(key)).last().map(|member| member.value)
    }

    #[inline]
    fn contents(self, opener: u8) -> Items<'a> {
        let end = if self.first == opener { self.end - 1 } else { 0 };
        Items { document: self.document, offset: self.start, end, entry: self.entry + 2 }
    }
}

#[derive(Clone)]
pub struct Items<'a> {
    document: &'a Document<'a>,
    /// The offset of the opening bracket, or the end offset of the previous value.
    offset: u32,
    /// The offset of the closing bracket.
    end: u32,
    entry: u32,
}

impl<'a> Iterator for Items<'a> {
    type Item = Value<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Value<'a>> {
        let (first, start) = self.next_start()?;
        Some(self.advance_past(Value::from_token(self.document, first, start, self.entry)))
    }
}

impl<'a> Items<'a> {
    #[inline(always)]
    fn next_start(&self) -> Option<(u8, usize)> {
        Some(self.read_token_after_separator()).filter(|&(_, offset)| offset < self.end as usize)
    }

    /// Returns the first byte and the offset of the token after the next bracket, comma or colon.
    #[inline(always)]
    fn read_token_after_separator(&self) -> (u8, usize) {
        let (bytes, offset) = (self.document.bytes, self.offset as usize);
        next_token(bytes, next_token(bytes, offset).1 + 1)
    }

    #[inline(always)]
    fn advance_past(&mut self, (value, next_entry): (Value<'a>, u32)) -> Value<'a> {
        (self.offset, self.entry) = (value.span().end as u32, next_entry);
        value
    }
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub key: Value<'a>,
    pub value: Value<'a>,
}

impl Member<'_> {
    /// Returns the range from the key's opening quote to the end of the value.
    #[inline]
    pub fn span(self) -> Range<usize> {
        self.key.span().start..self.value.span().end
    }
}

#[derive(Clone)]
pub struct Members<'a>(Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = Member<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Member<'a>> {
        let Self(items) = self;
        let (_, start) = items.next_start()?;
        let key = items.advance_past(Value::from_entry(items.document, b'"', start, items.entry));
        let (first, start) = items.read_token_after_separator();
        let value =
            items.advance_past(Value::from_entry(items.document, first, start, items.entry));
        Some(Member { key, value })
    }
}
