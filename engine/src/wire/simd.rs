//! SIMD byte classification. Bit `i` of a mask corresponds to byte `i`.

use std::ops::RangeInclusive;

use wide::u8x16;

/// Sixteen bytes of input. Bytes past the end of the input are spaces, which JSON ignores.
#[derive(Clone, Copy)]
pub struct Vector(u8x16);

impl Vector {
    #[inline(always)]
    pub fn load(bytes: &[u8], offset: usize) -> Self {
        Self(u8x16::from_array(load_padded(bytes, offset)))
    }

    #[inline(always)]
    pub fn match_byte(self, byte: u8) -> u32 {
        self.0.simd_eq(u8x16::splat(byte)).to_bitmask()
    }

    #[inline(always)]
    pub fn match_any<const N: usize>(self, bytes: [u8; N]) -> u32 {
        let add = |any, byte| any | self.0.simd_eq(u8x16::splat(byte));
        bytes.into_iter().fold(u8x16::splat(0), add).to_bitmask()
    }

    /// Matches the bytes that are in any of `ranges`.
    #[inline(always)]
    pub fn match_ranges<const N: usize>(self, ranges: [RangeInclusive<u8>; N]) -> u32 {
        let add_range = |any, range: RangeInclusive<u8>| {
            let distance = self.0 - u8x16::splat(*range.start());
            any | distance.min(u8x16::splat(range.end() - range.start())).simd_eq(distance)
        };
        ranges.into_iter().fold(u8x16::splat(0), add_range).to_bitmask()
    }

    #[inline(always)]
    pub fn match_control(self) -> u32 {
        self.is_control().to_bitmask()
    }

    /// Matches the bytes that a JSON string must escape: quotes, backslashes and control
    /// characters.
    #[inline(always)]
    pub fn match_special(self) -> u32 {
        let quote = self.0.simd_eq(u8x16::splat(b'"'));
        let backslash = self.0.simd_eq(u8x16::splat(b'\\'));
        (quote | backslash | self.is_control()).to_bitmask()
    }

    #[inline(always)]
    fn is_control(self) -> u8x16 {
        (self.0 & u8x16::splat(0xe0)).simd_eq(u8x16::splat(0))
    }
}

/// A 64-byte block of input.
#[derive(Clone, Copy)]
pub struct Block([Vector; 4]);

impl Block {
    pub const LEN: usize = 64;
    /// The size of the output buffer of `store`, `compress` and `expand`.
    pub const OUTPUT_BYTES: usize = 128;

    #[inline(always)]
    pub fn load(bytes: &[u8], offset: usize) -> Self {
        let load = |block: &[u8; 64]| {
            let lanes = |offset| Vector::load(block, offset);
            Self([lanes(0), lanes(16), lanes(32), lanes(48)])
        };
        let rest = bytes.get(offset..).unwrap_or_default();
        match rest.first_chunk() {
            Some(block) => load(block),
            None => load(&pad_with_spaces(rest)),
        }
    }

    #[inline(always)]
    pub fn match_byte(&self, byte: u8) -> u64 {
        self.build_mask(|lanes| lanes.match_byte(byte))
    }

    #[inline(always)]
    pub fn match_any<const N: usize>(&self, bytes: [u8; N]) -> u64 {
        self.build_mask(|lanes| lanes.match_any(bytes))
    }

    #[inline(always)]
    pub fn is_ascii(&self) -> bool {
        let [a, b, c, d] = self.0;
        (a.0 | b.0 | c.0 | d.0).to_bitmask() == 0
    }

    /// Writes the block to the start of `output`.
    #[inline(always)]
    pub fn store(&self, output: &mut [u8; Self::OUTPUT_BYTES]) {
        for (slot, lanes) in output.as_chunks_mut().0.iter_mut().zip(self.0) {
            *slot = lanes.0.to_array();
        }
    }

    /// Writes the bytes selected by `kept` contiguously to the start of `output`.
    #[inline(always)]
    pub fn compress(&self, kept: u64, output: &mut [u8; Self::OUTPUT_BYTES]) {
        self.shuffle(kept, &COMPRESS_SHUFFLES, 0, 0, output);
    }

    /// Writes the block to the start of `output`, inserting `filler` before each byte in `marked`.
    #[inline(always)]
    pub fn expand(&self, marked: u64, filler: u8, output: &mut [u8; Self::OUTPUT_BYTES]) {
        self.shuffle(marked, &EXPAND_SHUFFLES, 8, filler, output);
    }

    /// Shuffles groups of eight bytes. Each group produces `unmarked` bytes, plus one for each of
    /// its set bits in `mask`.
    #[inline(always)]
    #[expect(
        clippy::indexing_slicing,
        reason = "a `u8` indexes 256 shuffles, and `offset` is at most 112"
    )]
    fn shuffle(
        &self,
        mask: u64,
        shuffles: &ShuffleTable,
        unmarked: usize,
        filler: u8,
        output: &mut [u8; Self::OUTPUT_BYTES],
    ) {
        let mut offset = 0;
        let mut shuffle_half = |lanes: Vector, index: usize| {
            let marks = (mask >> (index * 8)) as u8;
            let indices = u8x16::from_array(shuffles[usize::from(marks)]);
            let mut bytes = lanes.0.shuffle_zeroing(indices | u8x16::splat(index as u8 % 2 * 8));
            if filler != 0 {
                bytes |= indices.simd_eq(u8x16::splat(ZERO_LANE)) & u8x16::splat(filler);
            }
            output[offset..offset + 16].copy_from_slice(&bytes.to_array());
            offset += unmarked + marks.count_ones() as usize;
        };
        let [a, b, c, d] = self.0;
        for (index, lanes) in [a, a, b, b, c, c, d, d].into_iter().enumerate() {
            shuffle_half(lanes, index);
        }
    }

    #[inline(always)]
    pub fn build_mask(&self, classify: impl Fn(Vector) -> u32) -> u64 {
        let [a, b, c, d] = self.0;
        u64::from(classify(a) | classify(b) << 16)
            | u64::from(classify(c) | classify(d) << 16) << 32
    }
}

/// The shuffle indices for each 8-bit mask.
type ShuffleTable = [[u8; 16]; 256];
const ZERO_LANE: u8 = 0x80;
static COMPRESS_SHUFFLES: ShuffleTable = build_shuffle_table(false);
static EXPAND_SHUFFLES: ShuffleTable = build_shuffle_table(true);

#[expect(clippy::indexing_slicing, reason = "runs at compile time")]
const fn build_shuffle_table(is_expansion: bool) -> ShuffleTable {
    let mut shuffles = [[ZERO_LANE; 16]; 256];
    let mut step = 0;
    while step < 256 * 8 {
        let (mask, byte) = (step / 8, step % 8);
        let marks_before = (mask & ((1 << byte) - 1_usize)).count_ones() as usize;
        let mark = mask >> byte & 1;
        if is_expansion {
            shuffles[mask][byte + marks_before + mark] = byte as u8;
        } else if mark == 1 {
            shuffles[mask][marks_before] = byte as u8;
        }
        step += 1;
    }
    shuffles
}

/// Returns `N` bytes from `offset`, padded with spaces past the end of `bytes`.
#[inline(always)]
pub fn load_padded<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    let rest = bytes.get(offset..).unwrap_or_default();
    rest.first_chunk().copied().unwrap_or_else(|| pad_with_spaces(rest))
}

#[cold]
#[inline(never)]
fn pad_with_spaces<const N: usize>(rest: &[u8]) -> [u8; N] {
    let mut window = [b' '; N];
    window.iter_mut().zip(rest).for_each(|(slot, &byte)| *slot = byte);
    window
}

/// Computes which bytes are escaped, carrying the backslash state across consecutive blocks.
#[derive(Clone, Copy, Default)]
pub struct EscapeScanner {
    first_is_escaped: u64,
}

impl EscapeScanner {
    /// Returns the mask of the next block's bytes that follow an odd number of backslashes.
    #[inline(always)]
    pub fn find_escaped(&mut self, backslashes: u64) -> u64 {
        const ODD: u64 = 0xaaaa_aaaa_aaaa_aaaa;
        let openers = backslashes & !self.first_is_escaped;
        // The subtraction propagates a borrow through each run of backslashes, which sets alternate
        // bits.
        let marks = ((openers << 1) | ODD).wrapping_sub(openers) ^ ODD;
        let escaped = marks ^ (backslashes | self.first_is_escaped);
        self.first_is_escaped = (marks & backslashes) >> 63;
        escaped
    }

    /// Corrects the carry after a block that had only `length` bytes of input, when more input
    /// follows.
    #[inline(always)]
    pub fn truncate_block(&mut self, escaped: u64, length: usize) {
        if length < Block::LEN {
            self.first_is_escaped = escaped >> length & 1;
        }
    }
}

/// Returns a mask with the lowest `count` bits set.
#[inline]
pub fn low_bits_mask(count: usize) -> u64 {
    1_u64.unbounded_shl(count as u32).wrapping_sub(1)
}

/// Iterates over the indices of the set bits of `mask` in ascending order.
#[inline]
pub fn iterate_set_bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lowest
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compress_and_expand_match_scalar_implementations() {
        let mut rng = fastrand::Rng::with_seed(2);
        for round in 0..2_000 {
            let bytes: [u8; 64] = std::array::from_fn(|_| rng.u8(..));
            let mask = [0, u64::MAX].get(round).copied().unwrap_or(rng.u64(..));
            let marked = bytes.iter().enumerate().map(|(bit, &byte)| (mask >> bit & 1 == 1, byte));
            let (block, mut output) = (Block::load(&bytes, 0), [0; Block::OUTPUT_BYTES]);
            block.compress(mask, &mut output);
            assert!(output.starts_with(&Vec::from_iter(
                marked.clone().filter_map(|(is, byte)| is.then_some(byte))
            )));
            block.expand(mask, b'!', &mut output);
            let expanded = marked.flat_map(|(is, byte)| [is.then_some(b'!'), Some(byte)]).flatten();
            assert!(output.starts_with(&Vec::from_iter(expanded)));
        }
    }

    #[test]
    fn masks_match_scalar_implementations() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let bytes: Vec<u8> = (0..rng.usize(..200))
                .map(|_| if rng.bool() { b'\\' } else { rng.u8(..) })
                .collect();
            let (mut escapes, mut is_escaped) = (EscapeScanner::default(), false);
            for offset in (0..bytes.len()).step_by(Block::LEN) {
                let block = Block::load(&bytes, offset);
                let escaped = escapes.find_escaped(block.match_byte(b'\\'));
                for bit in 0..Block::LEN {
                    let byte = bytes.get(offset + bit).copied().unwrap_or(b' ');
                    let set = |mask: u64| iterate_set_bits(mask).any(|set| set == bit);
                    assert_eq!(set(block.match_byte(b'"')), byte == b'"');
                    assert_eq!(set(block.match_any([1, 0xe2])), byte == 1 || byte == 0xe2);
                    assert!(byte.is_ascii() || !block.is_ascii());
                    assert_eq!(set(block.build_mask(Vector::match_control)), byte < 0x20);
                    let special = byte < 0x20 || byte == b'"' || byte == b'\\';
                    assert_eq!(set(block.build_mask(Vector::match_special)), special);
                    assert_eq!(set(escaped), is_escaped);
                    is_escaped = byte == b'\\' && !is_escaped;
                }
            }
        }
    }
}
