//! Locates the JSON in a tool result: in text blocks, and in a wrapped `structuredContent`.

use std::ops::Range;

use memchr::memmem;

use super::notice::NOTICE_KEY;
use crate::wire::json::{Document, Kind, OffsetMapping, Value, translate_offsets};
use crate::wire::strip_bom;

/// The maximum length of the prose before the JSON, and of the prose after a code fence.
const MAX_PROSE_BYTES: usize = 512;
/// Further text blocks of one result are delivered unchanged.
const MAX_TEXT_BLOCKS: usize = 10_000;
const FENCE: &[u8] = b"```";

/// The JSON object or array that makes up a text: alone, after one line of prose, or in a Markdown
/// code fence. It borrows the decoded text.
pub struct EmbeddedJson<'a> {
    /// The offset of the document's bytes in the text.
    pub offset: usize,
    pub document: Document<'a>,
}

impl<'a> EmbeddedJson<'a> {
    pub fn find(text: &'a [u8]) -> Option<Self> {
        let head = text.get(..MAX_PROSE_BYTES).unwrap_or(text);
        let parse_at = |offset: usize| {
            Some(Self { offset, document: Document::parse(text.get(offset..)?).ok()? })
        };
        parse_at(text.len() - strip_bom(text).len())
            .or_else(|| parse_at(memchr::memchr(b'\n', head)?))
            .or_else(|| Self::find_in_fence(text, memmem::find(head, FENCE)? + FENCE.len()))
            .filter(|json| matches!(json.document.root().kind(), Kind::Object | Kind::Array))
    }

    /// A text that is mostly prose, or has several fences, is a document with an example in it.
    fn find_in_fence(text: &'a [u8], tag_offset: usize) -> Option<Self> {
        let has_tag = text.get(tag_offset..tag_offset + 4)?.eq_ignore_ascii_case(b"json");
        let offset = tag_offset + if has_tag { 4 } else { 0 };
        let json = Self { offset, document: Document::parse_prefix(text.get(offset..)?).ok()? };
        let span = json.get_span();
        let suffix = text.get(span.end..)?.trim_ascii_start().strip_prefix(FENCE)?;
        let is_only_content = suffix.len() <= MAX_PROSE_BYTES
            && memmem::find(suffix, FENCE).is_none()
            && (span.len() > text.len() / 2 || super::compact::is_compact(json.document.root()));
        is_only_content.then_some(json)
    }

    /// Returns the span of the JSON value in the text.
    pub fn get_span(&self) -> Range<usize> {
        let span = self.document.root().span();
        self.offset + span.start..self.offset + span.end
    }

    /// Converts ascending offsets in the document to offsets in the message that holds `string`,
    /// the JSON string that the text was decoded from.
    pub fn map_to_message(&self, string: Value<'_>, offsets: &mut [u32]) {
        let ([_, contents @ .., _], [_, ..]) = (string.raw(), &*offsets) else { return };
        offsets.iter_mut().for_each(|offset| *offset += self.offset as u32);
        translate_offsets(contents, OffsetMapping::ToEncoded, offsets.iter_mut());
        offsets.iter_mut().for_each(|offset| *offset += string.span().start as u32 + 1);
    }
}

/// Returns the string of a text block; `None` for any other block.
pub fn get_block_text(block: Value<'_>) -> Option<Value<'_>> {
    block.get("type").filter(|kind| kind.equals_str("text")).and_then(|_| block.get("text"))
}

/// Returns the strings of the text blocks in `content`.
pub fn list_block_texts(content: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    content.items().filter_map(get_block_text).take(MAX_TEXT_BLOCKS)
}

/// Returns the string of a `structuredContent` of the form `{"result": "…"}`, which may also hold
/// the filter's notices.
pub fn get_wrapped_text(structured: Value<'_>) -> Option<Value<'_>> {
    let is_notice = |key: Value<'_>| key.string().is_some_and(|key| key.starts_with(NOTICE_KEY));
    let mut members = structured.members();
    let first = members.next()?;
    (first.key.equals_str("result")
        && first.value.kind() == Kind::String
        && members.all(|member| is_notice(member.key)))
    .then_some(first.value)
}
