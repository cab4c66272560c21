//! Finds the matches of all detectors in a message's raw bytes.
//!
//! The text is normalized one window at a time. A prefilter automaton runs over each window and
//! reports candidates: offsets at which a detector's anchor, such as `@` or `ghp_`, may end. Only
//! there does the detector's own matcher run, and a `Budget` bounds the work of all matchers.

mod automaton;
mod base64_values;
mod block_masks;
mod budget;
mod built_in;
mod candidate;
mod checks;
mod coincidence;
mod credentials;
mod custom;
mod escapes;
mod matcher;
mod normalize;
mod phrase;
mod prefilter;
mod quotation;
mod randomness;
mod sets;
mod table;
mod terminal;
mod window;
mod words;

use std::cell::RefCell;

use base64_values::Base64Values;
pub use budget::Budget;
use built_in::{BuiltInMatchers, BuiltInSearch};
pub use built_in::{SPECS, WORK_LIMIT};
pub use custom::CustomMatchers;
pub use escapes::{MAX_LEVELS, unescape_all_levels};
pub use normalize::normalize_text;
pub use randomness::is_distinctive_secret;
pub use window::{Match, map_to_raw_offsets, sort_offsets};
use window::{Window, visit_windows};
pub use words::{Case, MAX_WORD_BYTES, WordSet};

/// The buffers and compiled matchers that a thread reuses for every scan.
#[derive(Default)]
struct Scratch {
    window_buffer: Vec<u8>,
    matchers: BuiltInMatchers,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// Calls `on_match` for every match in `raw`, with offsets into the normalized text.
pub fn find_matches(
    raw: &[u8],
    custom: &CustomMatchers,
    budget: &mut Budget,
    on_match: &mut dyn FnMut(Match),
) {
    budget.start_text(raw.len());
    SCRATCH.with_borrow_mut(|Scratch { window_buffer, matchers }| {
        let (mut search, mut base64_values) = (BuiltInSearch::default(), Base64Values::default());
        let mut custom_search = custom.start_search();
        visit_windows(raw, window_buffer, &mut |window| {
            search.find(window, matchers, budget);
            if let Some(decoded) = base64_values.decode(window) {
                let mut decoded_search = BuiltInSearch::default();
                decoded_search.find(&Window::from_text(decoded), matchers, budget);
                decoded_search.report(true, &mut |found| {
                    search.matches.extend(base64_values.map_to_encoded(found));
                });
            }
            search.report(window.is_last(), on_match);
            if let Some(custom_search) = &mut custom_search {
                custom_search.find(window, budget, on_match);
            }
            budget.advance(window.unscanned.len());
        });
    });
}

/// Calls `on_match` for each occurrence of one of `words` in `raw`.
pub fn find_words(raw: &[u8], words: &WordSet, on_match: &mut dyn FnMut(Match)) {
    SCRATCH.with_borrow_mut(|Scratch { window_buffer, .. }| {
        visit_windows(raw, window_buffer, &mut |window| words.find(window, on_match));
    });
}
