//! Produces the text that detectors match. JSON escapes are decoded at every nesting level,
//! invisible characters and terminal colour codes are removed, and variants such as full-width
//! letters become ASCII.

use std::cell::Cell;

use super::block_masks::BlockMasks;
use super::escapes::{decode_char_at_all_levels, parse_common_unicode_escape};
use super::terminal::{ESCAPE, parse_control_sequence};
use crate::wire::json::{OffsetMapping, Run, SegmentLengths, map_offsets};
use crate::wire::simd::{Block, low_bits_mask};

/// In a longer run of invisible characters, each further one becomes a zero-width space, which a
/// detector matches.
const MAX_DROPPED_INVISIBLE_CHARS: u32 = 7;

/// A cursor over one raw text. Either call `fill` until `is_done`, or call `map_offsets` once.
pub struct TextNormalizer<'a> {
    raw: &'a [u8],
    offset: usize,
    /// The end offset of the last invisible character, and the length of its run.
    invisible: (usize, u32),
    /// The masks of the most recently classified block.
    masks: BlockMasks,
}

impl<'a> TextNormalizer<'a> {
    pub fn new(raw: &'a [u8]) -> Self {
        Self { raw, offset: 0, invisible: (0, 0), masks: BlockMasks::default() }
    }

    pub fn is_done(&self) -> bool {
        self.offset >= self.raw.len()
    }

    /// Appends normalized text to `output` at offset `len` until the input ends or `output` is
    /// full, and returns the new length.
    pub fn fill(&mut self, output: &mut [u8], mut len: usize) -> usize {
        while !self.is_done()
            && let Some(block_output) = output.get_mut(len..).and_then(<[u8]>::first_chunk_mut)
        {
            len += match self.next_run() {
                Some(run) => run.decode(block_output),
                None => self.normalize_scalar(block_output),
            };
        }
        len
    }

    /// Consumes the next run that needs only its backslashes removed. Returns `None` if the next
    /// character needs the scalar path.
    #[inline(always)]
    fn next_run(&mut self) -> Option<Run> {
        if self.offset >= self.masks.end {
            self.masks = BlockMasks::compute(self.raw, self.offset);
        }
        let BlockMasks { start, end, dropped, letters, stops } = self.masks;
        let consumed = self.offset - start;
        let len = match stops >> consumed {
            0 => end - self.offset,
            stops if stops & 1 == 1 => return None,
            stops => stops.trailing_zeros() as usize,
        };
        let block = Block::load(self.raw, self.offset);
        self.offset += len;
        Some(Run {
            block,
            len,
            dropped: dropped >> consumed & low_bits_mask(len),
            letters: letters >> consumed,
        })
    }

    /// Normalizes one character at a time until `MAX_PLAIN_BYTES` consecutive bytes need no change,
    /// and returns the number of bytes written. Python escapes every non-ASCII character, for example,
    /// and returning to the block path after each would be slower.
    #[inline(never)]
    fn normalize_scalar(&mut self, block_output: &mut [u8; Block::OUTPUT_BYTES]) -> usize {
        const MAX_PLAIN_BYTES: usize = 4;
        let (mut written, mut plain_len) = (0, 0);
        while plain_len < MAX_PLAIN_BYTES
            && let Some(slot) =
                block_output.get_mut(written..).and_then(<[u8]>::first_chunk_mut::<4>)
            && let Some(rest @ &[byte, ..]) = self.raw.get(self.offset..)
        {
            if byte.is_ascii() && byte != b'\\' && byte != ESCAPE {
                slot[0] = byte;
                (written, plain_len, self.offset) = (written + 1, plain_len + 1, self.offset + 1);
            } else if let Some((code_point, len)) = parse_common_unicode_escape(rest)
                && let Some(char) =
                    char::from_u32(code_point).filter(|_| is_unchanged_char(code_point))
            {
                written += char.encode_utf8(slot).len();
                (plain_len, self.offset) = (0, self.offset + len);
            } else if matches!(byte, 0xc3..=0xe1 | 0xe4..=0xee) && written > 0 {
                // The block path copies these characters faster.
                break;
            } else {
                written += self.normalize_char(slot);
                plain_len = 0;
            }
        }
        written
    }

    /// Normalizes one character or control sequence, and returns the number of bytes written.
    #[inline(always)]
    fn normalize_char(&mut self, output: &mut [u8; 4]) -> usize {
        let start = self.offset;
        let (code_point, end) = decode_char_at_all_levels(self.raw, start);
        self.offset = end;
        if let Some(sequence) =
            parse_control_sequence(code_point, self.raw.get(end..).unwrap_or_default())
        {
            self.offset += sequence.len;
            output[0] = b' ';
            return usize::from(sequence.moves_cursor);
        }
        let Some(char) = char::from_u32(code_point) else {
            *output = [code_point as u8 | 0x80; 4];
            return 1;
        };
        if let Some(visible) = map_to_visible_char(char) {
            return visible.encode_utf8(output).len();
        }
        let (last_end, run_len) = self.invisible;
        self.invisible = (end, if last_end == start { run_len + 1 } else { 1 });
        if self.invisible.1 > MAX_DROPPED_INVISIBLE_CHARS {
            '\u{200b}'.encode_utf8(output).len()
        } else {
            0
        }
    }

    /// Maps ascending offsets in the normalized text to offsets in the raw text.
    pub fn map_offsets<'o>(mut self, offsets: impl Iterator<Item = &'o mut u32>) {
        let (next_offset, mut normalized_len) = (Cell::new(0), 0);
        let mut discarded_output = [0; Block::OUTPUT_BYTES];
        let segments = std::iter::from_fn(|| {
            let start = (!self.is_done()).then_some(self.offset)?;
            let segment = match self.next_run() {
                Some(run) => run.segment_lengths(),
                None => {
                    // Characters need segments of their own only near an offset.
                    let written = if normalized_len + Block::OUTPUT_BYTES < next_offset.get() {
                        self.normalize_scalar(&mut discarded_output)
                    } else {
                        self.normalize_char(&mut [0; 4])
                    };
                    SegmentLengths::from_character(self.offset - start, written)
                }
            };
            normalized_len += segment.decoded;
            Some(segment)
        });
        let offsets = offsets.inspect(|offset| next_offset.set(**offset as usize));
        map_offsets(segments, OffsetMapping::ToEncoded, offsets);
    }
}

/// Returns the normalized form of a short text.
pub fn normalize_text(raw: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    append_normalized(raw, &mut text);
    text
}

pub fn append_normalized(raw: &[u8], output: &mut Vec<u8>) {
    let start = output.len();
    // A two-byte invisible character may become a three-byte zero-width space.
    output.resize(start + raw.len() + raw.len() / 2 + Block::OUTPUT_BYTES, 0);
    let len = TextNormalizer::new(raw).fill(output, start);
    output.truncate(len);
}

/// Returns the offset after the terminal control sequences at `offset` of `raw`.
pub fn skip_control_sequences(raw: &[u8], mut offset: usize) -> usize {
    while let Some(&(b'\\' | ESCAPE)) = raw.get(offset)
        && let (first, end) = decode_char_at_all_levels(raw, offset)
        && let Some(sequence) = parse_control_sequence(first, raw.get(end..).unwrap_or_default())
    {
        offset = end + sequence.len;
    }
    offset
}

/// A fast test that accepts most of the characters that normalization leaves unchanged.
#[inline(always)]
fn is_unchanged_char(code_point: u32) -> bool {
    code_point != u32::from(ESCAPE) && matches!(code_point, ..0xa0 | 0xae..0x2000 | 0x3001..0xfe00)
}

/// Returns the character that `char` is displayed as, or `None` if it is invisible.
#[inline]
fn map_to_visible_char(char: char) -> Option<char> {
    let code_point = u32::from(char);
    Some(match code_point {
        0xad | 0x200b..=0x200f | 0x202a..=0x202d | 0x2060..=0x2069 | 0xfeff => return None,
        0xfe00..=0xfe0f | 0xe0100..=0xe01ef => return None,
        0xa0 | 0x2000..=0x200a | 0x202f | 0x205f | 0x3000 => ' ',
        0x2010..=0x2013 | 0x2212 => '-',
        0x2018 | 0x2019 => '\'',
        0x2028 | 0x2029 => '\n',
        0xff01..=0xff5e => char::from((code_point - 0xfee0) as u8),
        0x1d400..=0x1d6a3 => match ((code_point - 0x1d400) % 52) as u8 {
            upper @ ..26 => char::from(b'A' + upper),
            lower => char::from(b'a' + lower - 26),
        },
        0x1d7ce..=0x1d7ff => char::from(b'0' + ((code_point - 0x1d7ce) % 10) as u8),
        _ => char,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reference implementation. Returns the text, and the normalized and raw offset of each
    /// character.
    fn normalize_char_by_char(raw: &[u8]) -> (Vec<u8>, Vec<(u32, u32)>) {
        let (mut normalizer, mut text, mut starts) =
            (TextNormalizer::new(raw), Vec::new(), Vec::new());
        while !normalizer.is_done() {
            starts.push((text.len() as u32, normalizer.offset as u32));
            let mut bytes = [0; 4];
            let len = normalizer.normalize_char(&mut bytes);
            text.extend(&bytes[..len]);
        }
        starts.dedup_by_key(|start| start.0);
        (text, starts)
    }

    #[test]
    fn block_path_matches_scalar_path() {
        let pieces = [
            "a",
            "plain words ",
            "\\",
            "\\\"",
            "\\\\",
            "n",
            "\\n",
            "\\t",
            "/",
            "\\u0041",
            "\\u005c",
            "u00e9",
            "\\ud83d\\ude00",
            "\\ud83d",
            "é",
            "\u{a0}",
            "\u{ad}",
            "\u{200b}",
            "Ａ",
            "\u{3000}",
            "。",
            "𝐚",
            "\u{e0101}",
            "\u{1b}[1;32m",
            "\\u001b[K",
            "\\u001b[2A",
            "\\x1b[0m",
            "\u{1b}",
            "\"",
        ];
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..3_000 {
            let raw: String = {
                let pieces =
                    if rng.bool() { &pieces[..] } else { &["a", "words", "\\\"", "\\", "r"] };
                (0..rng.usize(..90)).map(|_| *rng.choice(pieces).unwrap()).collect()
            };
            let (text, starts) = normalize_char_by_char(raw.as_bytes());
            assert_eq!(normalize_text(raw.as_bytes()), text, "{raw}");
            let (mut offsets, expected): (Vec<_>, Vec<_>) =
                starts.into_iter().filter(|_| rng.u8(..8) == 0).unzip();
            TextNormalizer::new(raw.as_bytes()).map_offsets(offsets.iter_mut());
            assert_eq!(offsets, expected, "{raw}");
        }
    }

    #[test]
    fn every_level_of_escapes_is_decoded() {
        let text = "a\nb \"é\" 😀/";
        let mut rng = fastrand::Rng::with_seed(3);
        for _ in 0..500 {
            let mut raw = text.to_owned();
            for _ in 0..rng.usize(1..5) {
                let encode = |char: char| match rng.u8(..4) {
                    0 => (char.encode_utf16(&mut [0; 2]).iter())
                        .map(|unit| format!("\\u{unit:04x}"))
                        .collect(),
                    _ if matches!(char, '"' | '\\' | '\n') => char.escape_default().to_string(),
                    _ => char.to_string(),
                };
                raw = raw.chars().map(encode).collect();
            }
            assert_eq!(normalize_text(raw.as_bytes()), text.as_bytes(), "{raw}");
        }
    }
}
