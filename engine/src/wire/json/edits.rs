//! Edits to a document, which are collected first and then applied in one copy.

use std::ops::Range;

use super::{Member, Value};

/// A list of replacements for byte ranges of one input.
///
/// The caller owns the input and adds edits in any order. `apply` or `apply_within` then consumes
/// the list, and copies every byte that no edit covers unchanged.
#[derive(Default)]
pub struct Edits {
    splices: Vec<Splice>,
    /// The concatenated replacement texts, which avoids one allocation for each edit.
    text: Vec<u8>,
}

struct Splice {
    span: Range<usize>,
    text: Range<usize>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.splices.is_empty()
    }

    /// Replaces `span` with `text`. An edit that starts inside another edit's span is discarded.
    pub fn replace(&mut self, span: Range<usize>, text: &[u8]) {
        self.replace_with(span, |output| output.extend_from_slice(text));
    }

    /// Replaces `span` with the bytes that `write` appends to its argument.
    pub fn replace_with(&mut self, span: Range<usize>, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.text.len();
        write(&mut self.text);
        self.splices.push(Splice { span, text: start..self.text.len() });
    }

    pub fn delete(&mut self, spans: impl Iterator<Item = Range<usize>>) {
        self.splices.extend(spans.map(|span| Splice { span, text: 0..0 }));
    }

    /// Adds an item to an array, or `"key":value` to an object. Call it at most once per
    /// `container`, and not after removing all of its entries.
    pub fn append(&mut self, container: Value<'_>, entry: &[u8]) {
        let closing_offset = container.span().end - 1;
        let is_empty = container.items().next().is_none() && container.members().next().is_none();
        self.replace_with(closing_offset..closing_offset, |output| {
            output.extend((!is_empty).then_some(b','));
            output.extend_from_slice(entry);
        });
    }

    pub fn remove_members<'a>(
        &mut self,
        object: Value<'a>,
        mut should_remove: impl FnMut(Member<'a>) -> bool,
    ) {
        self.remove(object.members().map(|member| (member.span(), should_remove(member))));
    }

    pub fn remove_items<'a>(
        &mut self,
        array: Value<'a>,
        mut should_remove: impl FnMut(Value<'a>) -> bool,
    ) {
        self.remove(array.items().map(|item| (item.span(), should_remove(item))));
    }

    /// Removes each flagged entry with its preceding comma. Entries before the first kept entry are
    /// removed with their following comma.
    fn remove(&mut self, entries: impl Iterator<Item = (Range<usize>, bool)>) {
        let mut leading: Option<Range<usize>> = None;
        let mut previous_end = None;
        for (span, should_remove) in entries {
            match (previous_end, should_remove) {
                (None, true) => {
                    leading = Some(leading.map_or(span.start, |run| run.start)..span.end);
                    continue;
                }
                (None, false) => {
                    if let Some(run) = leading.take() {
                        self.replace(run.start..span.start, b"");
                    }
                }
                (Some(end), true) => self.replace(end..span.end, b""),
                (Some(_), false) => {}
            }
            previous_end = Some(span.end);
        }
        if let Some(run) = leading {
            self.replace(run, b"");
        }
    }

    pub fn apply(self, input: &[u8]) -> Vec<u8> {
        self.apply_within(input, 0..input.len())
    }

    /// Returns the edited `part` of `input`. Every edit must be inside `part`.
    pub fn apply_within(self, input: &[u8], part: Range<usize>) -> Vec<u8> {
        self.apply_at(input.get(part.clone()).unwrap_or_default(), part.start)
    }

    /// Returns the edited `value`. Every edit must be inside `value`.
    pub fn apply_to_value(self, value: Value<'_>) -> Vec<u8> {
        self.apply_at(value.raw(), value.span().start)
    }

    /// Edits `part`, which starts at offset `origin` of the input that the spans refer to.
    fn apply_at(mut self, part: &[u8], origin: usize) -> Vec<u8> {
        self.splices.sort_by_key(|splice| (splice.span.start, !splice.span.is_empty()));
        let removed = self.splices.iter().map(|splice| splice.span.len()).sum();
        let mut output = Vec::with_capacity(part.len().saturating_sub(removed) + self.text.len());
        let mut copied = 0;
        for Splice { span, text } in self.splices {
            if let Some(kept) = part.get(copied..span.start.wrapping_sub(origin)) {
                output.extend_from_slice(kept);
                output.extend_from_slice(self.text.get(text).unwrap_or_default());
                copied = span.end - origin;
            }
        }
        output.extend_from_slice(part.get(copied..).unwrap_or_default());
        output
    }
}
