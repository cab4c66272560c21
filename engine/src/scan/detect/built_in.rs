//! The detectors of `rules/detectors/`, which the build script compiles.

use std::sync::LazyLock;

use super::budget::{Budget, Progress};
use super::candidate::Candidate;
use super::coincidence::is_coincidental;
use super::matcher::{Matcher, Shape, Spec};
use super::prefilter::{Prefilter, Trace};
use super::quotation::FenceTracker;
use super::table::Table;
use super::window::{Match, Window};
use super::{checks, credentials};

// Defines `SPECS`, `load_table`, and the indices `QUOTED_INJECTION` and `WORK_LIMIT`.
include!(concat!(env!("OUT_DIR"), "/detectors.rs"));

static PREFILTER: LazyLock<Option<Prefilter<'static>>> = LazyLock::new(|| {
    static TABLE: LazyLock<Option<Table>> = LazyLock::new(load_table);
    Prefilter::new(TABLE.as_ref()?)
});

fn inflate_table(deflated: &[u8], len: usize) -> Option<Vec<u8>> {
    let (mut bytes, finish) = (vec![0; len], flate2::FlushDecompress::Finish);
    flate2::Decompress::new(false).decompress(deflated, &mut bytes, finish).ok()?;
    Some(bytes)
}

/// A thread's matchers, each of which is compiled when its detector first has a candidate.
pub struct BuiltInMatchers {
    matchers: [Option<Box<Matcher>>; DETECTOR_COUNT],
    trace: Box<Trace>,
}

impl Default for BuiltInMatchers {
    fn default() -> Self {
        Self { matchers: [const { None }; _], trace: Box::new([0; _]) }
    }
}

#[inline(always)]
fn get_matcher(matchers: &mut [Option<Box<Matcher>>], detector: usize) -> Option<&mut Matcher> {
    let matcher = matchers.get_mut(detector)?;
    if matcher.is_none() {
        *matcher = Matcher::new(SPECS.get(detector)?);
    }
    matcher.as_deref_mut()
}

/// The search of one text. Call `find` and then `report` for each window, in order.
pub struct BuiltInSearch {
    prefilter_state: i16,
    progress: [Progress; DETECTOR_COUNT],
    fences: FenceTracker,
    /// The matches that have not been reported yet.
    pub matches: Vec<Match>,
}

impl Default for BuiltInSearch {
    fn default() -> Self {
        let (prefilter_state, fences, matches) = Default::default();
        Self { prefilter_state, progress: [Progress::default(); _], fences, matches }
    }
}

impl BuiltInSearch {
    #[inline(never)]
    pub fn find(
        &mut self,
        window: &Window<'_>,
        compiled: &mut BuiltInMatchers,
        budget: &mut Budget,
    ) {
        let Some(prefilter) = &*PREFILTER else { return };
        let BuiltInMatchers { matchers, trace } = compiled;
        let Self { prefilter_state, progress, fences, matches } = self;
        let mut candidate = Candidate { text: window.text, ..Candidate::default() };
        prefilter.find_candidates(window, prefilter_state, trace, |offset, detector| {
            let Some(progress) = progress.get_mut(detector) else { return };
            let mut reported_detector = detector;
            candidate.offset = offset;
            if budget.try_candidate(detector, progress, window, &mut candidate, |candidate| {
                if let Some(matcher) = get_matcher(matchers, detector) {
                    matcher.verify(candidate);
                }
                if !candidate.spans.is_empty() {
                    reported_detector =
                        classify_match(detector, candidate, window, matchers, fences);
                }
            }) {
                let spans = candidate.spans.drain(..);
                matches.extend(spans.map(|span| window.build_match(reported_detector, span)));
            }
        });
        if !window.is_last() {
            fences.advance(window, window.unscanned.end);
        }
    }

    /// Passes the matches to `on_match`. Overlapping matches of one kind, as in `api_key=ghp_…`,
    /// become one match, of the detector that recognized the value rather than its label.
    pub fn report(&mut self, is_last_window: bool, on_match: &mut dyn FnMut(Match)) {
        let get_spec = |found: &Match| SPECS.get(found.detector as usize);
        let get_kind = |found: &Match| get_spec(found).map(|spec| spec.kind);
        let get_rank =
            |found: &Match| (get_spec(found).map(Spec::has_label), found.start, found.detector);
        self.matches.sort_unstable_by_key(|found| found.start);
        self.matches.dedup_by(|next, kept| {
            let is_same_value = next.start < kept.end && get_kind(next) == get_kind(kept);
            if is_same_value {
                if get_rank(next) < get_rank(kept) {
                    kept.detector = next.detector;
                }
                kept.end = kept.end.max(next.end);
            }
            is_same_value
        });
        // The last match may overlap the first match of the next window.
        let count = self.matches.len().saturating_sub(usize::from(!is_last_window));
        self.matches.drain(..count).for_each(on_match);
    }
}

/// Returns the detector to report for the matches of `candidate`, and removes coincidental ones.
#[inline(never)]
fn classify_match(
    detector: usize,
    candidate: &mut Candidate<'_>,
    window: &Window<'_>,
    matchers: &mut [Option<Box<Matcher>>],
    fences: &mut FenceTracker,
) -> usize {
    let Some(spec) = SPECS.get(detector) else { return detector };
    if is_coincidental(spec, candidate) {
        candidate.spans.clear();
    } else if matches!(spec.shape, Shape::Phrase) {
        let lead_in = get_matcher(matchers, QUOTED_INJECTION as usize);
        if fences.is_fenced(window, candidate.offset)
            || lead_in.is_some_and(|lead_in| lead_in.matches_before(candidate))
        {
            return QUOTED_INJECTION as usize;
        }
    }
    detector
}
