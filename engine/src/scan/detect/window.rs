//! Splits the normalized text into overlapping windows, which bounds the memory of a scan.

use std::ops::Range;

use super::normalize::{TextNormalizer, skip_control_sequences};
use crate::wire::simd::Block;

/// The maximum number of bytes that a matcher reads before a candidate.
pub const MAX_LOOKBEHIND: usize = 4 << 10;
/// The maximum number of bytes that a matcher reads after a candidate.
pub const MAX_LOOKAHEAD: usize = 32 << 10;

const WINDOW_BYTES: usize = 256 << 10;

/// A byte range that a detector matched.
#[derive(Clone, Copy)]
pub struct Match {
    /// The index in the `Catalog`, which lists the built-in detectors before the custom ones.
    pub detector: u32,
    pub start: u32,
    pub end: u32,
}

impl Match {
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Returns the start and end offsets of `matches` in ascending order, as `map_offsets` requires.
pub fn sort_offsets<'a>(
    matches: impl ExactSizeIterator<Item = &'a mut Match>,
) -> impl Iterator<Item = &'a mut u32> {
    let mut offsets = Vec::with_capacity(2 * matches.len());
    matches.for_each(|found| offsets.extend([&mut found.start, &mut found.end]));
    offsets.sort_unstable();
    offsets.into_iter()
}

/// Maps the offsets of `matches` from the normalized text to `raw`.
pub fn map_to_raw_offsets(raw: &[u8], matches: &mut [Match]) {
    TextNormalizer::new(raw).map_offsets(sort_offsets(matches.iter_mut()));
    // A colour code in front of a value is not part of it.
    for found in matches {
        found.start = (skip_control_sequences(raw, found.start as usize) as u32).min(found.end);
    }
}

/// A slice of the normalized text.
pub struct Window<'a> {
    pub text: &'a [u8],
    /// The offset of `text` in the whole normalized text.
    pub offset: usize,
    /// The range of `text` to search for candidates. The rest is lookbehind and lookahead.
    pub unscanned: Range<usize>,
}

impl<'a> Window<'a> {
    /// Returns a single window over `text`, which is already normalized.
    pub fn from_text(text: &'a [u8]) -> Self {
        Self { text, offset: 0, unscanned: 0..text.len() }
    }

    pub fn is_last(&self) -> bool {
        self.unscanned.end == self.text.len()
    }

    /// Returns a match for `span`, which is relative to `text`.
    pub fn build_match(&self, detector: usize, span: Range<usize>) -> Match {
        let (start, end) = ((self.offset + span.start) as u32, (self.offset + span.end) as u32);
        Match { detector: detector as u32, start, end }
    }
}

/// Normalizes `raw` into `buffer`, and calls `visit` for each window in order.
pub fn visit_windows(raw: &[u8], buffer: &mut Vec<u8>, visit: &mut dyn FnMut(&Window<'_>)) {
    buffer.resize(WINDOW_BYTES + Block::OUTPUT_BYTES, 0);
    let mut normalizer = TextNormalizer::new(raw);
    let (mut offset, mut scanned_len, mut len) = (0, 0, 0);
    loop {
        len = normalizer.fill(buffer, len);
        let unscanned = scanned_len..if normalizer.is_done() { len } else { len - MAX_LOOKAHEAD };
        visit(&Window { text: buffer.get(..len).unwrap_or_default(), offset, unscanned });
        if normalizer.is_done() {
            return;
        }
        let dropped_len = len - MAX_LOOKAHEAD - MAX_LOOKBEHIND;
        buffer.copy_within(dropped_len..len, 0);
        (offset, scanned_len, len) = (offset + dropped_len, MAX_LOOKBEHIND, len - dropped_len);
    }
}
