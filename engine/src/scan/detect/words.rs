//! Finds whole words from a large set, at a cost that does not depend on the size of the set.

use std::collections::HashMap;

use super::window::{Match, Window};
use crate::wire::simd::{Block, iterate_set_bits, load_padded, low_bits_mask};

/// The maximum length of a word.
pub const MAX_WORD_BYTES: usize = 256;

const FILTER_BITS: u32 = 18;

/// An immutable map from words to detector indices, with a one-hash Bloom filter over the words'
/// prefixes.
pub struct WordSet {
    words: HashMap<Vec<u8>, usize>,
    /// The sorted pairs of a prefix hash and the length of a word that has it.
    lengths: Vec<(usize, usize)>,
    /// The bit set of the prefix hashes.
    filter: Box<[u64; 1 << FILTER_BITS >> 6]>,
    /// Selects the prefix, which is as long as the shortest word and at most four bytes.
    prefix_mask: u32,
    case: Case,
}

#[derive(Clone, Copy)]
pub enum Case {
    Exact,
    AsciiInsensitive,
}

impl Case {
    fn normalize(self, word: &mut [u8]) {
        if let Self::AsciiInsensitive = self {
            word.make_ascii_lowercase();
        }
    }
}

impl WordSet {
    /// Returns `None` if `words` is empty.
    pub fn new(words: impl IntoIterator<Item = (Vec<u8>, usize)>, case: Case) -> Option<Self> {
        let normalized = words.into_iter().map(|(mut word, detector)| {
            case.normalize(&mut word);
            (word, detector)
        });
        let words: HashMap<_, _> = normalized.collect();
        let prefix_mask = u32::MAX >> (32 - 8 * words.keys().map(Vec::len).min()?.clamp(1, 4));
        let (mut lengths, mut filter) = (Vec::new(), Box::new([0; _]));
        for word in words.keys() {
            let slot = hash_prefix(load_padded(word, 0), prefix_mask);
            *filter.get_mut(slot / 64)? |= 1 << (slot % 64);
            lengths.push((slot, word.len()));
        }
        lengths.sort_unstable();
        lengths.dedup();
        Some(Self { words, lengths, filter, prefix_mask, case })
    }

    /// Calls `on_match` for the longest word at each offset of `window` where one starts.
    pub fn find(&self, window: &Window<'_>, on_match: &mut dyn FnMut(Match)) {
        let (text, starts) = (window.text, &window.unscanned);
        let mut resume_offset = 0;
        for start in starts.clone().step_by(Block::LEN) {
            let bytes: [u8; Block::LEN + 3] = load_padded(text, start);
            let get_slot = |offset: usize| {
                hash_prefix(load_padded(&bytes, offset % Block::LEN), self.prefix_mask)
            };
            let is_listed =
                |slot| self.filter.get(slot / 64).map_or(0, |&set| set >> (slot % 64) & 1);
            let candidates =
                (0..Block::LEN).rfold(0, |all, offset| all << 1 | is_listed(get_slot(offset)));
            for offset in iterate_set_bits(candidates & low_bits_mask(starts.end - start)) {
                if start + offset >= resume_offset
                    && let Some((detector, end)) =
                        self.find_longest_at(text, start + offset, get_slot(offset))
                {
                    on_match(window.build_match(detector, start + offset..end));
                    resume_offset = end;
                }
            }
        }
    }

    #[inline(never)]
    fn find_longest_at(&self, text: &[u8], offset: usize, slot: usize) -> Option<(usize, usize)> {
        let is_word = |offset: usize| text.get(offset).is_some_and(u8::is_ascii_alphanumeric);
        let is_boundary = |offset: usize| !(is_word(offset) && is_word(offset.wrapping_sub(1)));
        if !is_boundary(offset) {
            return None;
        }
        let mut buffer = [0; MAX_WORD_BYTES];
        let preceding = self
            .lengths
            .get(..self.lengths.partition_point(|&(other_slot, _)| other_slot <= slot))?;
        let lengths = preceding
            .iter()
            .rev()
            .take_while(|&&(other_slot, _)| other_slot == slot)
            .map(|(_, len)| len);
        lengths.filter(|&len| is_boundary(offset + len)).find_map(|&len| {
            let word = buffer.get_mut(..len)?;
            word.copy_from_slice(text.get(offset..offset + len)?);
            self.case.normalize(word);
            Some((*self.words.get(&*word)?, offset + len))
        })
    }
}

#[inline(always)]
fn hash_prefix(first: [u8; 4], prefix_mask: u32) -> usize {
    let hash = ((u32::from_le_bytes(first) | 0x2020_2020) & prefix_mask).wrapping_mul(0x9e37_79b1);
    (hash >> (32 - FILTER_BITS)) as usize
}
