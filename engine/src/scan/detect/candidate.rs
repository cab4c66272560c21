//! The input and the output of one run of a matcher.

use std::ops::Range;

/// An offset at which the prefilter found a detector's anchor.
///
/// A search creates one for each window and reuses it for every candidate in that window. A matcher
/// reads `text` around `offset`, appends to `spans`, and adds the bytes that it read to `cost`.
#[derive(Default)]
pub struct Candidate<'a> {
    pub text: &'a [u8],
    /// The end offset of the anchor.
    pub offset: usize,
    /// The end of the detector's previous match. No match may start before it.
    pub min_start: usize,
    /// The matcher sets this to skip the detector's candidates up to and including this offset.
    pub resume_offset: usize,
    /// The work done, in the units of `Budget`.
    pub cost: usize,
    /// The number of times that an automaton's state cache was found to have overflowed.
    pub cache_clear_count: usize,
    pub spans: Vec<Range<usize>>,
}

impl<'a> Candidate<'a> {
    /// Returns the byte at `offset`, or zero if `offset` is out of bounds.
    #[inline(always)]
    pub fn get_byte(&self, offset: usize) -> u8 {
        self.text.get(offset).copied().unwrap_or(0)
    }

    /// Returns the byte before `offset`, or zero at the start of the text.
    #[inline(always)]
    pub fn get_byte_before(&self, offset: usize) -> u8 {
        self.get_byte(offset.wrapping_sub(1))
    }

    #[inline]
    pub fn get_slice(&self, span: Range<usize>) -> &'a [u8] {
        self.text.get(span).unwrap_or_default()
    }

    #[inline]
    pub fn get_suffix(&self, start: usize) -> &'a [u8] {
        self.text.get(start..).unwrap_or_default()
    }

    /// Returns the end of the run of at most `limit` bytes from `start` that satisfy `predicate`.
    #[inline(always)]
    pub fn skip_forward(
        &mut self,
        start: usize,
        limit: usize,
        predicate: impl Fn(u8) -> bool,
    ) -> usize {
        let bytes = self.get_suffix(start).iter().take(limit);
        let len = bytes.take_while(|&&byte| predicate(byte)).count();
        self.cost += len;
        start + len
    }

    /// Returns the start of the run of at most `limit` bytes before `end` that satisfy `predicate`.
    #[inline(always)]
    pub fn skip_backward(
        &mut self,
        end: usize,
        limit: usize,
        predicate: impl Fn(u8) -> bool,
    ) -> usize {
        let bytes = self.get_slice(end.saturating_sub(limit)..end).iter().rev();
        let len = bytes.take_while(|&&byte| predicate(byte)).count();
        self.cost += len;
        end - len
    }
}
