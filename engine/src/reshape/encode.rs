//! Applies compaction to each JSON text of a result.

use super::compact::compact;
use super::embedded::{EmbeddedJson, get_wrapped_text, list_block_texts};
use super::result::ClientSchema;
use crate::wire::json::{Edits, Value, escape_into};

/// A larger result is not compacted: no model can read it, and the working copies would exceed the
/// memory budget.
const MAX_COMPACTED_BYTES: usize = 8 << 20;

/// The bytes that compaction removed from the texts of a result.
#[derive(Clone, Copy, Default)]
pub struct SavedBytes {
    pub total: usize,
    pub indentation: usize,
}

/// Adds the edits that compact the text blocks and the wrapped `structuredContent` of `result`.
pub fn compact_result(
    result: Value<'_>,
    schema: ClientSchema<'_>,
    edits: &mut Edits,
) -> SavedBytes {
    let mut saved = SavedBytes::default();
    if result.span().len() <= MAX_COMPACTED_BYTES {
        let blocks = result.get("content").into_iter().flat_map(list_block_texts);
        let structured =
            result.get("structuredContent").filter(|it| schema.allows_wrapped_edit(*it));
        for string in blocks.chain(structured.and_then(get_wrapped_text)) {
            compact_string(string, edits, &mut saved);
        }
    }
    saved
}

fn compact_string(string: Value<'_>, edits: &mut Edits, saved: &mut SavedBytes) -> Option<()> {
    let text = string.text()?;
    let json = EmbeddedJson::find(&text)?;
    let (root, span) = (json.document.root(), json.get_span());
    let compacted = compact(root)?;
    let parts = [text.get(..span.start)?, &compacted, text.get(span.end..)?];
    edits.replace_with(string.span().start + 1..string.span().end - 1, |output| {
        parts.into_iter().for_each(|part| escape_into(part, output));
    });
    let saved_bytes = span.len().saturating_sub(compacted.len());
    saved.total += saved_bytes;
    saved.indentation += count_indentation(root.raw()).min(saved_bytes);
    Some(())
}

/// Counts the line feeds of `json`, which cannot be inside strings, and the white space after them.
fn count_indentation(json: &[u8]) -> usize {
    let lines = memchr::memchr_iter(b'\n', json).filter_map(|offset| json.get(offset + 1..));
    lines.map(|line| 1 + line.iter().take_while(|byte| b" \t".contains(byte)).count()).sum()
}
