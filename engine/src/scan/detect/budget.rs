//! Bounds the work that matchers spend on one message to a constant for each of its bytes.
//!
//! The unit is one byte read by a matcher. Ordinary text costs a fraction of a unit per byte, so
//! only text that consists of near-matches exhausts the budget. The skipped detectors are reported,
//! which lets the caller refuse the message instead of delivering text that was not inspected.

use super::candidate::Candidate;
use super::window::Window;

/// The units that every message receives, which cover dense text of a few dozen KiB.
const BASE_UNITS: usize = 256 << 10;

/// The units per byte that are available from the start of a text, for a dense region anywhere.
const INITIAL_UNITS_PER_BYTE: usize = 2;

/// The units per byte that accrue as the scan advances, so that it recovers after a dense region.
const ACCRUED_UNITS_PER_BYTE: usize = 1;

/// Each detector may spend one unit for this many bytes even if the shared budget is exhausted.
/// The near-matches of one detector therefore cannot disable the others.
const BYTES_PER_RESERVED_UNIT: usize = 256;
const MIN_RESERVED_UNITS: usize = 512;

/// The fixed cost of running a matcher.
const CANDIDATE_UNITS: usize = 12;

/// A successful verification is charged to this separate budget until it is exhausted, so that a
/// list of about 100,000 true findings is redacted completely.
const MATCH_UNITS: usize = 24 << 20;

/// Refilling an automaton's state cache costs about this much. The first overflows are free,
/// because earlier messages may have filled the caches.
const CACHE_CLEAR_UNITS: usize = 2 << 20;
const FREE_CACHE_CLEARS: usize = 4;

/// The work account of one message. Create one for each message, pass it to `find_matches` for each
/// of the message's texts, and read `skipped_detectors` after each.
#[derive(Default)]
pub struct Budget {
    granted_units: usize,
    spent_units: usize,
    reserved_units: usize,
    match_units: usize,
    cache_clear_count: usize,
    /// The indices of the detectors for which at least one candidate was not verified.
    pub skipped_detectors: Vec<u32>,
}

/// One detector's state within one text. Offsets refer to the whole normalized text.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    resume_offset: u32,
    min_start: u32,
    spent_units: u32,
    is_skipped: bool,
}

impl Budget {
    pub(super) fn start_text(&mut self, text_len: usize) {
        self.granted_units += INITIAL_UNITS_PER_BYTE * text_len;
        self.reserved_units = text_len / BYTES_PER_RESERVED_UNIT;
        // The minimum is for a message's first text only, since a message may have very many.
        if self.granted_units == INITIAL_UNITS_PER_BYTE * text_len {
            self.granted_units += BASE_UNITS;
            self.reserved_units += MIN_RESERVED_UNITS;
        }
    }

    pub(super) fn advance(&mut self, scanned_len: usize) {
        self.granted_units += ACCRUED_UNITS_PER_BYTE * scanned_len;
    }

    /// Runs `verify` on `candidate` and charges its cost, unless `progress` or the budget excludes
    /// it. Returns whether it matched, in which case `candidate.spans` holds the matches.
    #[inline(always)]
    pub(super) fn try_candidate<'a>(
        &mut self,
        detector: usize,
        progress: &mut Progress,
        window: &Window<'_>,
        candidate: &mut Candidate<'a>,
        verify: impl FnOnce(&mut Candidate<'a>),
    ) -> bool {
        if window.offset + candidate.offset <= progress.resume_offset as usize {
            return false;
        }
        if self.spent_units > self.granted_units + ACCRUED_UNITS_PER_BYTE * candidate.offset
            && progress.spent_units as usize >= self.reserved_units
        {
            if !std::mem::replace(&mut progress.is_skipped, true) {
                self.record_skip(detector as u32);
            }
            return false;
        }
        candidate.min_start = (progress.min_start as usize).saturating_sub(window.offset);
        (candidate.resume_offset, candidate.cost) = (0, CANDIDATE_UNITS);
        candidate.spans.clear();
        verify(candidate);
        progress.resume_offset = (window.offset + candidate.resume_offset) as u32;
        if let Some(span) = candidate.spans.last() {
            progress.min_start = (window.offset + span.end) as u32;
            if self.match_units < MATCH_UNITS {
                self.match_units += std::mem::take(&mut candidate.cost);
            }
        }
        if candidate.cache_clear_count > 0 {
            self.cache_clear_count += std::mem::take(&mut candidate.cache_clear_count);
            if self.cache_clear_count > FREE_CACHE_CLEARS {
                candidate.cost += CACHE_CLEAR_UNITS;
            }
        }
        self.spent_units += candidate.cost;
        progress.spent_units += candidate.cost as u32;
        !candidate.spans.is_empty()
    }

    #[cold]
    fn record_skip(&mut self, detector: u32) {
        if !self.skipped_detectors.contains(&detector) {
            self.skipped_detectors.push(detector);
        }
    }
}
