//! Caches a value for each pair of automaton state and undecoded JSON key.
//!
//! This lookup dominates the time of a traversal. `HashMap` has no SIMD path in WebAssembly and
//! would hash and compare a key byte by byte, so this module implements its own table.

use super::tables::GOLDEN_RATIO;

const SLOT_BITS: u32 = 12;
/// Bounds the table for results whose keys never repeat or are chosen to collide. The value for a
/// key without a free slot is recomputed on each lookup.
const MAX_ENTRIES: usize = 1 << (SLOT_BITS - 1);

/// Every byte of a key, as 64-bit words that may overlap, with the key's length and state.
#[derive(Clone, Copy, PartialEq, Eq)]
struct CacheKey {
    words: (u64, u64, u64, u64),
    state_and_length: u64,
}

impl CacheKey {
    /// Returns `None` if `key` is shorter than 4 bytes or longer than 32 bytes.
    #[inline(always)]
    fn new(state: usize, key: &[u8]) -> Option<Self> {
        let read_word =
            |offset: usize| Some(u64::from_le_bytes(*key.get(offset..)?.first_chunk()?));
        let read_half_word = |bytes: Option<&[u8; 4]>| Some(u32::from_le_bytes(*bytes?).into());
        let words = match key.len() {
            ..8 => (read_half_word(key.first_chunk())?, 0, 0, read_half_word(key.last_chunk())?),
            length @ 8..16 => (read_word(0)?, 0, 0, read_word(length - 8)?),
            length @ 16..=32 => {
                (read_word(0)?, read_word(8)?, read_word(length - 16)?, read_word(length - 8)?)
            }
            _ => return None,
        };
        Some(Self { words, state_and_length: (state as u64) << 32 | key.len() as u64 })
    }

    /// Returns the index of the first of the two slots to probe.
    #[inline(always)]
    fn get_slot_index(self) -> usize {
        let (head, second, _, tail) = self.words;
        let mixed =
            (head ^ self.state_and_length).wrapping_mul(GOLDEN_RATIO).rotate_left(29) ^ tail;
        (mixed.wrapping_add(second).wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SLOT_BITS)) as usize
    }
}

/// A bounded cache that lives for one traversal. `get` may miss even after `insert`.
pub struct Memo<T> {
    /// Indices into `entries`; `u16::MAX` marks an empty slot.
    slots: Vec<u16>,
    entries: Vec<(CacheKey, T)>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), entries: Vec::new() }
    }
}

impl<T> Memo<T> {
    #[inline(always)]
    pub fn get(&self, state: usize, key: &[u8]) -> Option<&T> {
        let cache_key = CacheKey::new(state, key)?;
        let &[first, second] = self.slots.get(cache_key.get_slot_index()..)?.first_chunk()?;
        match self.entries.get(usize::from(first))? {
            (known, value) if *known == cache_key => Some(value),
            _ => {
                self.entries.get(usize::from(second)).filter(|it| it.0 == cache_key).map(|it| &it.1)
            }
        }
    }

    pub fn insert(&mut self, state: usize, key: &[u8], value: T) {
        let Some(cache_key) = CacheKey::new(state, key) else { return };
        self.slots.resize((1 << SLOT_BITS) + 1, u16::MAX);
        let mut slots = self.slots.iter_mut().skip(cache_key.get_slot_index()).take(2);
        if let Some(slot) = slots.find(|slot| **slot == u16::MAX)
            && self.entries.len() < MAX_ENTRIES
        {
            *slot = self.entries.len() as u16;
            self.entries.push((cache_key, value));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_differ_in_any_byte_or_state_are_distinct() {
        for length in 4..=32 {
            let (mut memo, key) = (Memo::default(), vec![b'a'; length]);
            memo.insert(1, &key, 7);
            assert_eq!([memo.get(1, &key), memo.get(2, &key)], [Some(&7), None]);
            assert_eq!(memo.get(1, &key[1..]), None);
            for at in 0..length {
                let mut other = key.clone();
                other[at] = b'b';
                assert_eq!(memo.get(1, &other), None, "{length} {at}");
            }
        }
    }
}
