//! Combines many patterns into one DFA transition table. The build script also includes this file.
//!
//! Each pattern is determinized and minimized separately, and the results are combined by the
//! product construction. Determinizing all patterns together takes a hundred times as long and
//! produces several times as many states.

use std::collections::HashMap;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, MatchKind, nfa::thompson};

/// A DFA that starts in state 0 and has no dead state. A state is represented by the byte offset of
/// its entry in a column, so it is always even.
pub struct Table {
    /// For each input byte, the offset of its column in `transitions`.
    pub columns: [u32; 256],
    /// The next states as little-endian `i16`, followed by `COLUMN_BYTES` of padding. The order is
    /// column-major, so that the few states that ordinary text visits share cache lines.
    pub transitions: Vec<u8>,
    /// The lowest state in which a pattern may end with the last byte read.
    pub first_match_state: i16,
    /// For each such state, its range in `patterns`.
    pub pattern_ranges: Vec<[u16; 2]>,
    pub patterns: Vec<u16>,
}

/// Every 16-bit state indexes a column of this length, so a transition needs no bounds check.
pub const COLUMN_BYTES: usize = (1 << 16) + 1;

/// Patterns match bytes, and their classes are ASCII, because a Unicode class needs hundreds of
/// states.
pub fn get_syntax_config() -> syntax::Config {
    syntax::Config::new().unicode(false).utf8(false)
}

/// An unanchored DFA under construction. Create one for each pattern, `join` them, and call
/// `build_table` on the result.
pub struct TableBuilder {
    /// The equivalence class of each byte.
    classes: Vec<usize>,
    /// The states in breadth-first order from the start state.
    states: Vec<State>,
}

struct State {
    /// The next state for each class.
    transitions: Vec<usize>,
    /// The patterns that may end in this state.
    patterns: Vec<u16>,
}

impl TableBuilder {
    /// Returns `None` if `pattern` is invalid or needs more than `max_states` states.
    pub fn new(pattern: &str, pattern_index: u16, max_states: usize) -> Option<Self> {
        let max_bytes = max_states << 10;
        // A search fails instead of clearing the cache, so state ids remain valid.
        let config = DFA::config()
            .match_kind(MatchKind::All)
            .cache_capacity(2 * max_bytes)
            .minimum_cache_clear_count(Some(0));
        let dfa = DFA::builder()
            .configure(config)
            .syntax(get_syntax_config())
            .thompson(thompson::Config::new().utf8(false).nfa_size_limit(Some(max_bytes)))
            .build(pattern)
            .ok()?;
        let cache = &mut dfa.create_cache();
        let classes =
            number_distinct((0..=255).map(|byte| vec![dfa.byte_classes().get(byte).into()]));
        let sample_bytes = find_first_indices(&classes);
        let start = dfa.start_state(cache, &start::Config::new().anchored(Anchored::No)).ok()?;
        let (mut queue, mut indices) = (vec![start], HashMap::from([(start, 0)]));
        let mut states = Vec::new();
        while let Some(&state) = queue.get(states.len()) {
            // The DFA enters a match state one byte after the end of the match.
            let mut is_match = dfa.next_eoi_state(cache, state).ok()?.is_match();
            let mut transitions = Vec::new();
            for &byte in &sample_bytes {
                let next = dfa.next_state(cache, state, byte as u8).ok()?;
                is_match |= next.is_match();
                transitions.push(*indices.entry(next).or_insert_with(|| {
                    queue.push(next);
                    queue.len() - 1
                }));
            }
            states.push(State {
                transitions,
                patterns: Vec::from_iter(is_match.then_some(pattern_index)),
            });
            (queue.len() <= 4 * max_states).then_some(())?;
        }
        Some(Self { classes, states }.minimize()).filter(|dfa| dfa.states.len() <= max_states)
    }

    /// Returns the product of both DFAs, or `None` if it needs more than `max_states` states.
    pub fn join(&self, other: &Self, max_states: usize) -> Option<Self> {
        let classes =
            number_distinct(self.classes.iter().zip(&other.classes).map(|(&a, &b)| vec![a, b]));
        let sample_bytes = find_first_indices(&classes);
        // For each pair of states, its position in `queue` counted from 1, or 0 if it is unvisited.
        let mut positions = vec![0_u16; self.states.len() * other.states.len()];
        *positions.first_mut()? = 1;
        let (mut queue, mut states) = (vec![(0, 0)], Vec::new());
        while let Some(&(left, right)) = queue.get(states.len()) {
            let (left, right) = (self.states.get(left)?, other.states.get(right)?);
            let mut transitions = Vec::new();
            for &byte in &sample_bytes {
                let next = (self.get_next(left, byte)?, other.get_next(right, byte)?);
                let position = positions.get_mut(next.0 * other.states.len() + next.1)?;
                if *position == 0 {
                    queue.push(next);
                    *position = (queue.len() <= max_states).then_some(queue.len() as u16)?;
                }
                transitions.push(usize::from(*position) - 1);
            }
            states
                .push(State { transitions, patterns: [&*left.patterns, &right.patterns].concat() });
        }
        Some(Self { classes, states })
    }

    fn get_next(&self, state: &State, byte: usize) -> Option<usize> {
        state.transitions.get(*self.classes.get(byte)?).copied()
    }

    /// Merges the equivalent states of a single pattern's DFA with Moore's algorithm. A long chain
    /// needs one round for each of its states, so the DFA is left unchanged after `MAX_ROUNDS`.
    fn minimize(self) -> Self {
        const MAX_ROUNDS: usize = 32;
        let mut partition =
            number_distinct(self.states.iter().map(|state| vec![state.patterns.len()]));
        for _ in 0..MAX_ROUNDS {
            let map_transitions = |state: &State| -> Vec<usize> {
                state.transitions.iter().filter_map(|&next| partition.get(next).copied()).collect()
            };
            let refined =
                number_distinct(self.states.iter().zip(&partition).map(|(state, &group)| {
                    let mut signature = map_transitions(state);
                    signature.push(group);
                    signature
                }));
            if refined == partition {
                let kept = find_first_indices(&partition)
                    .into_iter()
                    .filter_map(|index| self.states.get(index));
                let merge = |state: &State| State {
                    transitions: map_transitions(state),
                    patterns: state.patterns.clone(),
                };
                return Self { states: kept.map(merge).collect(), classes: self.classes };
            }
            partition = refined;
        }
        self
    }

    /// Returns `None` if the offsets of the states do not fit an `i16`.
    pub fn build_table(&self) -> Option<Table> {
        let (match_states, other_states): (Vec<_>, Vec<_>) =
            self.states.iter().enumerate().partition(|(_, state)| !state.patterns.is_empty());
        let list_states = || other_states.iter().chain(&match_states);
        let mut offsets = vec![0; self.states.len()];
        for (new_index, &(old_index, _)) in list_states().enumerate() {
            *offsets.get_mut(old_index)? = i16::try_from(2 * new_index).ok()?;
        }
        let list_column =
            |class: usize| list_states().filter_map(move |(_, state)| state.transitions.get(class));
        let classes = 0..find_first_indices(&self.classes).len();
        let column_indices =
            number_distinct(classes.map(|class| list_column(class).copied().collect()));
        let entries = find_first_indices(&column_indices).into_iter().flat_map(list_column);
        let mut transitions: Vec<_> = entries
            .filter_map(|&state| offsets.get(state))
            .flat_map(|offset| offset.to_le_bytes())
            .collect();
        transitions.resize(transitions.len() + COLUMN_BYTES, 0);
        let (mut pattern_ranges, mut patterns) = (Vec::new(), Vec::new());
        for (_, state) in &match_states {
            let start = u16::try_from(patterns.len()).ok()?;
            patterns.extend(&state.patterns);
            pattern_ranges.push([start, u16::try_from(patterns.len()).ok()?]);
        }
        let get_column =
            |byte| Some(column_indices.get(*self.classes.get(byte)?)? * 2 * self.states.len());
        let columns = std::array::from_fn(|byte| get_column(byte).unwrap_or(0) as u32);
        let first_match_state = 2 * other_states.len() as i16;
        Some(Table { columns, transitions, first_match_state, pattern_ranges, patterns })
    }
}

/// Assigns equal numbers to equal items, counting from zero in order of first occurrence.
fn number_distinct(items: impl Iterator<Item = Vec<usize>>) -> Vec<usize> {
    let mut numbers = HashMap::new();
    let get_number = |item| {
        let next_number = numbers.len();
        *numbers.entry(item).or_insert(next_number)
    };
    items.map(get_number).collect()
}

/// Returns the index at which each number of a result of `number_distinct` first occurs.
fn find_first_indices(numbers: &[usize]) -> Vec<usize> {
    let mut indices = Vec::new();
    for (index, &number) in numbers.iter().enumerate() {
        indices.extend((number == indices.len()).then_some(index));
    }
    indices
}
