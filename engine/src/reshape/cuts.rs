//! The spans that trimming removes from a document.

use std::ops::Range;

use crate::wire::json::{Edits, Value};

/// Disjoint spans in ascending order, each as its start and end offset.
#[derive(Default)]
pub struct Cuts(Vec<[u32; 2]>);

impl Cuts {
    #[inline]
    pub fn push(&mut self, span: Range<usize>) {
        match self.0.last_mut() {
            Some([_, end]) if *end as usize == span.start => *end = span.end as u32,
            _ => self.0.push([span.start as u32, span.end as u32]),
        }
    }

    /// Removes the spans from `first_index` on, and returns their total length.
    #[inline]
    pub fn undo_from(&mut self, first_index: usize) -> usize {
        let byte_count = sum_lengths(self.0.get(first_index..).unwrap_or_default());
        self.0.truncate(first_index);
        byte_count
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn count_bytes(&self) -> usize {
        sum_lengths(&self.0)
    }

    pub fn contains(&self, offset: usize) -> bool {
        let index = self.0.partition_point(|&[_, end]| end as usize <= offset);
        self.0.get(index).is_some_and(|&[start, _]| start as usize <= offset)
    }

    pub fn keeps_any_member(&self, object: Value<'_>) -> bool {
        object.members().any(|member| !self.contains(member.key.span().start))
    }

    /// Returns the start and end offsets of all spans.
    pub fn offsets_mut(&mut self) -> &mut [u32] {
        self.0.as_flattened_mut()
    }

    pub fn add_to(self, edits: &mut Edits) {
        edits.delete(self.0.into_iter().map(|[start, end]| start as usize..end as usize));
    }
}

#[inline]
fn sum_lengths(spans: &[[u32; 2]]) -> usize {
    spans.iter().map(|[start, end]| (end - start) as usize).sum()
}
