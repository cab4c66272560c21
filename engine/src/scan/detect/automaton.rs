//! Matches one pattern forward or backward from a given offset.

use std::ops::Range;

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::{Anchored, MatchKind, nfa::thompson, util::start};

use super::candidate::Candidate;
use super::table::get_syntax_config;

/// The capacity of an automaton's state cache, which is cleared when it overflows.
const CACHE_BYTES: usize = 256 << 10;

/// Bounds the NFA, whose size multiplies with nested counted repetitions.
const MAX_NFA_BYTES: usize = 2 << 20;

/// An anchored lazy DFA with its cache. States are built when a text first reaches them.
pub struct Automaton {
    dfa: DFA,
    cache: Cache,
    /// The start states after a non-word byte and after a word byte. Most runs end within a few
    /// bytes, so computing the start state each time would be much of their cost.
    start_states: [Option<LazyStateID>; 2],
    /// The value of `Cache::clear_count` for which `start_states` are valid.
    clear_count: usize,
    /// A run stops after this many bytes other than whitespace.
    max_visible_bytes: usize,
}

impl Automaton {
    pub fn new(pattern: &str, is_backward: bool, max_visible_bytes: usize) -> Option<Self> {
        let config = DFA::config()
            .match_kind(if is_backward { MatchKind::All } else { MatchKind::LeftmostFirst })
            .cache_capacity(CACHE_BYTES)
            .skip_cache_capacity_check(true);
        let nfa_config = thompson::Config::new()
            .utf8(false)
            .reverse(is_backward)
            .nfa_size_limit(Some(MAX_NFA_BYTES));
        let dfa = DFA::builder()
            .configure(config)
            .syntax(get_syntax_config())
            .thompson(nfa_config)
            .build(pattern)
            .ok()?;
        Some(Self {
            cache: dfa.create_cache(),
            dfa,
            start_states: [None; 2],
            clear_count: 0,
            max_visible_bytes,
        })
    }

    /// Returns the end of the match that starts at `bounds.start` and lies within `bounds`.
    #[inline(never)]
    pub fn find_end(
        &mut self,
        candidate: &mut Candidate<'_>,
        bounds: Range<usize>,
    ) -> Option<usize> {
        let (before, after) = candidate.text.split_at_checked(bounds.start)?;
        Some(
            bounds.start
                + self.match_prefix(before.last(), after.iter(), bounds.len(), candidate)?,
        )
    }

    /// Returns the start of the longest match that ends at `bounds.end` and lies within `bounds`.
    #[inline(never)]
    pub fn find_start(
        &mut self,
        candidate: &mut Candidate<'_>,
        bounds: Range<usize>,
    ) -> Option<usize> {
        let (before, after) = candidate.text.split_at_checked(bounds.end)?;
        Some(
            bounds.end
                - self.match_prefix(after.first(), before.iter().rev(), bounds.len(), candidate)?,
        )
    }

    #[inline(always)]
    fn get_start_state(
        &mut self,
        previous_byte: Option<&u8>,
        candidate: &mut Candidate<'_>,
    ) -> Option<LazyStateID> {
        if self.clear_count != self.cache.clear_count() {
            (self.clear_count, self.start_states) = (self.cache.clear_count(), [None; 2]);
            candidate.cache_clear_count += 1;
        }
        let is_word = previous_byte.map(|&byte| byte.is_ascii_alphanumeric() | (byte == b'_'));
        let cached = is_word.and_then(|is_word| self.start_states.get_mut(usize::from(is_word)));
        if let Some(&mut Some(state)) = cached {
            return Some(state);
        }
        let config =
            start::Config::new().anchored(Anchored::Yes).look_behind(previous_byte.copied());
        let state = self.dfa.start_state(&mut self.cache, &config).ok()?;
        if let Some(cached) = cached {
            *cached = Some(state);
        }
        Some(state)
    }

    /// Returns the length of the match at the start of `bytes`, which is at most `max_len`.
    #[inline(always)]
    fn match_prefix<'a>(
        &mut self,
        previous_byte: Option<&u8>,
        bytes: impl ExactSizeIterator<Item = &'a u8>,
        max_len: usize,
        candidate: &mut Candidate<'_>,
    ) -> Option<usize> {
        let mut state = self.get_start_state(previous_byte, candidate)?;
        let Self { dfa, cache, .. } = self;
        let (len, mut read_len, mut match_len) = (bytes.len(), 0, None);
        let mut remaining_visible_bytes = self.max_visible_bytes;
        // The DFA enters a match state one byte after the end of the match.
        for &byte in bytes.take(max_len + 1) {
            state = dfa.next_state(cache, state, byte).ok()?;
            if state.is_tagged() {
                if state.is_dead() {
                    break;
                }
                match_len = Some(read_len);
            }
            read_len += 1;
            remaining_visible_bytes -= usize::from(byte > b' ');
            if remaining_visible_bytes == 0 {
                break;
            }
        }
        candidate.cost += read_len;
        if read_len == len && len <= max_len && dfa.next_eoi_state(cache, state).ok()?.is_match() {
            return Some(len);
        }
        match_len
    }
}
