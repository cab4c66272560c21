//! Runs a `Table` over text in four interleaved lanes.
//!
//! Each DFA transition depends on the previous load, so a sequential scan leaves the processor
//! mostly idle. Three of the four lanes therefore start speculatively in state 0, and are corrected
//! afterwards: the true scan continues into each lane until its state equals the speculative one,
//! which usually takes about one word.

use std::ops::Range;

use wide::i16x8;

use super::table::{COLUMN_BYTES, Table};
use super::window::Window;
use crate::wire::simd::{iterate_set_bits, low_bits_mask};

const TRACE_BYTES: usize = 2 << 10;

/// The DFA state after each byte of a chunk of text.
pub type Trace = [i16; TRACE_BYTES];

/// A borrowed `Table` with a precomputed column reference for each byte.
pub struct Prefilter<'a> {
    columns: [&'a [u8; COLUMN_BYTES]; 256],
    table: &'a Table,
}

impl<'a> Prefilter<'a> {
    pub fn new(table: &'a Table) -> Option<Self> {
        let mut columns = [table.transitions.first_chunk()?; 256];
        for (column, &start) in columns.iter_mut().zip(&table.columns) {
            *column = table.transitions.get(start as usize..)?.first_chunk()?;
        }
        Some(Self { columns, table })
    }

    /// Calls `on_candidate`, in order, with each offset of `window` at which a pattern may end, and
    /// with that pattern's index. `state` carries over from the previous window.
    #[inline(always)]
    pub fn find_candidates(
        &self,
        window: &Window<'_>,
        state: &mut i16,
        trace: &mut Trace,
        mut on_candidate: impl FnMut(usize, usize),
    ) {
        let Range { mut start, end } = window.unscanned;
        while let Some(rest @ [_, ..]) = window.text.get(start..end) {
            let len = self.fill_trace(rest, state, trace);
            let blocks = trace.as_chunks::<64>().0.iter().take(len.div_ceil(64));
            for (block_start, block) in (0..).step_by(64).zip(blocks) {
                let mask = self.find_match_states(block) & low_bits_mask(len - block_start);
                for bit in iterate_set_bits(mask) {
                    let patterns = block.get(bit).and_then(|&state| self.list_patterns(state));
                    for &pattern in patterns.unwrap_or_default() {
                        on_candidate(start + block_start + bit + 1, pattern.into());
                    }
                }
            }
            start += len;
        }
    }

    /// Writes the states for a prefix of `text` to `trace`, and returns the length of that prefix.
    #[inline(never)]
    fn fill_trace(&self, text: &[u8], state: &mut i16, trace: &mut Trace) -> usize {
        let len = match text.len() {
            TRACE_BYTES.. => self.run_interleaved::<{ TRACE_BYTES / 4 }>(text, *state, trace),
            256.. => self.run_interleaved::<64>(text, *state, trace),
            64.. => self.run_interleaved::<16>(text, *state, trace),
            _ => None,
        };
        let len = len.unwrap_or_else(|| self.run_sequential(text, *state, trace));
        *state = trace.get(len - 1).copied().unwrap_or(0);
        len
    }

    #[inline(always)]
    fn list_patterns(&self, state: i16) -> Option<&[u16]> {
        let Table { first_match_state, pattern_ranges, patterns, .. } = self.table;
        let &[start, end] = pattern_ranges.get((state - first_match_state) as usize / 2)?;
        patterns.get(start.into()..end.into())
    }

    #[inline(always)]
    fn find_match_states(&self, states: &[i16; 64]) -> u64 {
        let last_non_match_state = i16x8::splat(self.table.first_match_state - 1);
        let lanes = states.as_chunks().0.iter().map(|&lanes| i16x8::from_array(lanes));
        if !lanes.clone().fold(last_non_match_state, i16x8::max).simd_gt(last_non_match_state).any()
        {
            return 0;
        }
        let masks = lanes.map(|lanes| u64::from(lanes.simd_gt(last_non_match_state).to_bitmask()));
        masks.rev().fold(0, |mask, part| mask << 8 | part)
    }

    /// The array types make every lookup here infallible, so the compiler removes the bounds
    /// checks.
    #[inline(always)]
    fn get_next_state(&self, state: i16, byte: u8) -> i16 {
        let column = self.columns.get(usize::from(byte));
        let entry =
            column.and_then(|column| column.get(usize::from(state as u16)..)?.first_chunk());
        entry.map_or(0, |&entry| i16::from_le_bytes(entry))
    }

    fn run_sequential(&self, text: &[u8], mut state: i16, trace: &mut Trace) -> usize {
        for (slot, &byte) in trace.iter_mut().zip(text) {
            state = self.get_next_state(state, byte);
            *slot = state;
        }
        text.len().min(trace.len())
    }

    /// Scans `4 * LANE_BYTES` bytes, and returns that length.
    #[inline(never)]
    fn run_interleaved<const LANE_BYTES: usize>(
        &self,
        text: &[u8],
        state: i16,
        trace: &mut Trace,
    ) -> Option<usize> {
        let texts: &[[u8; LANE_BYTES]; 4] = text.as_chunks().0.first_chunk()?;
        let traces: &mut [[i16; LANE_BYTES]; 4] = trace.as_chunks_mut().0.first_chunk_mut()?;
        let mut states = [state, 0, 0, 0];
        for round in 0..LANE_BYTES / 8 {
            // Without this barrier, the loop optimizer computes a separate address for each of the
            // 64 accesses. With it, V8 folds a constant offset into each load.
            let round = std::hint::black_box(round) % (LANE_BYTES / 8);
            for index in (0..8).map(|index| 8 * round + index) {
                for ((state, text), trace) in states.iter_mut().zip(texts).zip(traces.iter_mut()) {
                    *state = self.get_next_state(*state, *text.get(index)?);
                    *trace.get_mut(index)? = *state;
                }
            }
        }
        let [mut state, ..] = states;
        for (text, trace) in texts.iter().zip(traces).skip(1) {
            for (slot, &byte) in trace.iter_mut().zip(text) {
                state = self.get_next_state(state, byte);
                if std::mem::replace(slot, state) == state {
                    break;
                }
            }
            state = *trace.last()?;
        }
        Some(4 * LANE_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scan::detect::table::TableBuilder;

    #[test]
    fn candidates_match_a_naive_search() {
        let builders = ["abc", "b+d", "x[^y]*y"].into_iter().zip(0..);
        let builders =
            builders.map(|(pattern, number)| TableBuilder::new(pattern, number, 99).unwrap());
        let table =
            builders.reduce(|all, one| all.join(&one, 99).unwrap()).unwrap().build_table().unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut trace = [0; TRACE_BYTES];
        let prefilter = Prefilter::new(&table).unwrap();
        for _ in 0..200 {
            let alphabet = rng.choice([&b"abcd"[..], b"abcdxy", b"b"]).unwrap();
            let mut text: Vec<u8> =
                (0..rng.usize(2..6_000)).map(|_| *rng.choice(alphabet).unwrap()).collect();
            text[0] = b'x';
            text.extend(b"dy");
            let (mut expected, mut is_open) = (Vec::new(), false);
            for end in 1..=text.len() {
                let prefix = &text[..end];
                let closes = prefix.ends_with(b"y") && std::mem::take(&mut is_open);
                is_open |= prefix.ends_with(b"x");
                let ends = [prefix.ends_with(b"abc"), prefix.ends_with(b"bd"), closes];
                expected.extend((0..3).filter(|&n| ends[n]).map(|n| (end, n)));
            }
            let (mut found, mut state, split) = (Vec::new(), 0, rng.usize(..text.len()));
            for unscanned in [0..split, split..text.len()] {
                let window = Window { text: &text, offset: 0, unscanned };
                prefilter.find_candidates(&window, &mut state, &mut trace, |end, n| {
                    found.push((end, n))
                });
            }
            assert_eq!(found, expected);
        }
    }
}
