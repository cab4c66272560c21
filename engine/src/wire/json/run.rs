//! Decodes escaped text one block at a time, and maps offsets between the encoded and the decoded
//! text.

use crate::wire::simd::{Block, iterate_set_bits, low_bits_mask};

/// The first `len` bytes of a block, which contain only single-character escapes.
pub struct Run {
    pub block: Block,
    pub len: usize,
    /// The mask of the backslashes that decoding removes.
    pub dropped: u64,
    /// The mask of the escape letters, such as the `n` of `\n`.
    pub letters: u64,
}

impl Run {
    /// Writes the decoded text to the start of `output`, and returns its length.
    #[inline(always)]
    pub fn decode(&self, output: &mut [u8; Block::OUTPUT_BYTES]) -> usize {
        if self.dropped == 0 {
            self.block.store(output);
            return self.len;
        }
        let kept = !self.dropped & low_bits_mask(self.len);
        self.block.compress(kept, output);
        for bit in iterate_set_bits(self.letters & kept) {
            if let Some(letter) = output.get_mut((kept & low_bits_mask(bit)).count_ones() as usize)
            {
                *letter = decode_control_escape(*letter).unwrap_or(*letter);
            }
        }
        kept.count_ones() as usize
    }

    #[inline(always)]
    pub fn segment_lengths(&self) -> SegmentLengths {
        let dropped = self.dropped & low_bits_mask(self.len);
        let decoded = self.len - dropped.count_ones() as usize;
        SegmentLengths { encoded: self.len, decoded, dropped: Some(dropped) }
    }
}

/// Returns the control character that a backslash followed by `letter` encodes.
#[inline]
pub fn decode_control_escape(letter: u8) -> Option<u8> {
    match letter {
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b't' => Some(b'\t'),
        b'b' => Some(0x08),
        b'f' => Some(0x0c),
        _ => None,
    }
}

/// The encoded and decoded lengths of a `Run` or of a single character.
#[derive(Clone, Copy, Default)]
pub struct SegmentLengths {
    encoded: usize,
    pub decoded: usize,
    /// The mask of removed bytes, or `None` for a single character, which has no interior offsets.
    dropped: Option<u64>,
}

impl SegmentLengths {
    pub fn from_character(encoded: usize, decoded: usize) -> Self {
        Self { encoded, decoded, dropped: None }
    }

    #[inline(always)]
    fn to_decoded_offset(self, offset: usize) -> usize {
        self.dropped.map_or(self.decoded, |dropped| {
            offset - (dropped & low_bits_mask(offset)).count_ones() as usize
        })
    }

    /// Returns the lowest encoded offset that has `offset` decoded bytes before it.
    #[inline(always)]
    fn to_encoded_offset(self, offset: usize) -> usize {
        let Some(dropped) = self.dropped else { return self.encoded };
        let mut position = offset;
        loop {
            let next_position = offset + (dropped & low_bits_mask(position)).count_ones() as usize;
            if next_position == std::mem::replace(&mut position, next_position) {
                return position;
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OffsetMapping {
    /// Maps offsets in the escaped string to offsets in the decoded text.
    ToDecoded,
    ToEncoded,
}

/// Maps ascending `offsets` in place. `segments` must cover the whole text in order.
#[inline(always)]
pub fn map_offsets<'a>(
    mut segments: impl Iterator<Item = SegmentLengths>,
    mapping: OffsetMapping,
    offsets: impl Iterator<Item = &'a mut u32>,
) {
    let (mut encoded, mut decoded, mut current) = (0, 0, SegmentLengths::default());
    for offset in offsets {
        let target = *offset as usize;
        *offset = loop {
            match mapping {
                OffsetMapping::ToDecoded if target <= encoded + current.encoded => {
                    break decoded + current.to_decoded_offset(target.saturating_sub(encoded));
                }
                OffsetMapping::ToEncoded if target <= decoded + current.decoded => {
                    break encoded + current.to_encoded_offset(target.saturating_sub(decoded));
                }
                _ => (encoded, decoded) = (encoded + current.encoded, decoded + current.decoded),
            }
            let Some(next) = segments.next() else { return };
            current = next;
        } as u32;
    }
}
