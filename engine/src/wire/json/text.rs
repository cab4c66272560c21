//! Escapes and unescapes the contents of JSON strings. `escape_into` inverts `unescape` for every
//! string, so a lone surrogate is represented by the three-byte encoding of its code point.
//!
//! JSON inside a string has an escape every few bytes, so both functions process whole blocks. Each
//! step writes a full block into spare capacity, and the next step overwrites the excess.

use super::run::{OffsetMapping, Run, SegmentLengths, map_offsets};
use crate::wire::simd::{Block, EscapeScanner, low_bits_mask};

/// Decodes `contents`, the bytes between the quotes of a valid JSON string.
pub fn unescape(contents: &[u8]) -> Vec<u8> {
    let mut text = vec![0; contents.len() + Block::OUTPUT_BYTES];
    let (mut offset, mut length) = (0, 0);
    while offset < contents.len()
        && let Some(output_block) = text.get_mut(length..).and_then(<[u8]>::first_chunk_mut)
    {
        let (read, written) = match contents.get(offset..) {
            Some(escape @ [b'\\', b'u', ..]) => decode_unicode(escape, output_block),
            _ => {
                let run = read_run(contents, offset);
                (run.len, run.decode(output_block))
            }
        };
        (offset, length) = (offset + read, length + written);
    }
    text.truncate(length);
    text
}

/// Maps ascending `offsets` between the `contents` of a valid JSON string and its decoded text.
pub fn translate_offsets<'a>(
    contents: &[u8],
    mapping: OffsetMapping,
    offsets: impl Iterator<Item = &'a mut u32>,
) {
    let mut offset = 0;
    let segments = std::iter::from_fn(|| {
        let (read, segment) = match contents.get(offset..)? {
            [] => return None,
            escape @ [b'\\', b'u', ..] => {
                let (read, written) = decode_unicode(escape, &mut [0; Block::OUTPUT_BYTES]);
                (read, SegmentLengths::from_character(read, written))
            }
            _ => {
                let run = read_run(contents, offset);
                (run.len, run.segment_lengths())
            }
        };
        offset += read;
        Some(segment)
    });
    map_offsets(segments, mapping, offsets);
}

/// Splits a string's `contents` into slices of about `size` bytes that can be decoded
/// independently.
pub fn split_between_escapes(mut contents: &[u8], size: usize) -> impl Iterator<Item = &[u8]> {
    let is_between_escapes = |before: &[u8], after: &[u8]| match after {
        // This escape may be the low half of a surrogate pair.
        [b'\\', b'u', b'd' | b'D', b'c'..=b'f' | b'C'..=b'F', ..] => false,
        [b'\\', ..] => before.last() != Some(&b'\\'),
        _ => !before.iter().rev().take(5).any(|&byte| byte == b'\\'),
    };
    std::iter::from_fn(move || {
        let mut cuts = (size..contents.len()).map(|offset| contents.split_at(offset));
        let cut = cuts.find(|(before, after)| is_between_escapes(before, after));
        let piece;
        (piece, contents) = cut.unwrap_or((contents, &[]));
        (!piece.is_empty()).then_some(piece)
    })
}

/// Reads the run at `offset`, which ends before a `\u` escape or an escape that crosses the block
/// boundary.
#[inline(always)]
fn read_run(contents: &[u8], offset: usize) -> Run {
    let block = Block::load(contents, offset);
    let backslashes = block.match_byte(b'\\');
    let escaped = EscapeScanner::default().find_escaped(backslashes);
    let dropped = backslashes & !escaped;
    let mut stops = dropped & 1 << 63;
    let letters = escaped & !backslashes & !block.match_byte(b'"');
    if letters != 0 {
        stops |= (letters & block.match_byte(b'u')) >> 1;
    }
    Run {
        block,
        len: (stops.trailing_zeros() as usize).min(contents.len() - offset),
        dropped,
        letters,
    }
}

/// Decodes the `\u` escape, or the surrogate pair, that `bytes` starts with.
fn decode_unicode(bytes: &[u8], output_block: &mut [u8; Block::OUTPUT_BYTES]) -> (usize, usize) {
    let unit = |offset: usize| {
        let digits = bytes.get(offset..offset + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)?))
    };
    let first = unit(0).unwrap_or(0xfffd);
    let low = (0xd800..0xdc00).contains(&first).then(|| unit(6)).flatten();
    let (code_point, read) = match low.filter(|low| (0xdc00..0xe000).contains(low)) {
        Some(low) => (0x10000 + ((first & 0x3ff) << 10 | low & 0x3ff), 12),
        None => (first, 6),
    };
    [output_block[0], output_block[1], output_block[2]] =
        [0xed, 0x80 | (code_point >> 6 & 0x3f) as u8, 0x80 | (code_point & 0x3f) as u8];
    (read, char::from_u32(code_point).map_or(3, |char| char.encode_utf8(output_block).len()))
}

/// Appends `text` to `output`, escaped as the contents of a JSON string.
pub fn escape_into(text: &[u8], output: &mut Vec<u8>) {
    let (mut offset, mut length) = (0, output.len());
    while offset < text.len() {
        let Some(output_block) = output.get_mut(length..).and_then(<[u8]>::first_chunk_mut) else {
            let rest = text.len() - offset;
            output.resize(length + rest + rest / 6 + Block::OUTPUT_BYTES, 0);
            continue;
        };
        let (read, written) = match text.get(offset..) {
            Some(&[control @ ..0x20, ..]) => (1, encode_unit(control.into(), output_block)),
            Some(&[0xed, high @ 0xa0..=0xbf, low @ 0x80..=0xbf, ..]) => (
                3,
                encode_unit(
                    0xd000 | u16::from(high & 0x3f) << 6 | u16::from(low & 0x3f),
                    output_block,
                ),
            ),
            _ => encode_block(text, offset, output_block),
        };
        (offset, length) = (offset + read, length + written);
    }
    output.truncate(length);
}

/// Encodes up to the next control character or possible surrogate. Returns the numbers of bytes
/// read and written.
#[inline(always)]
fn encode_block(
    text: &[u8],
    offset: usize,
    output_block: &mut [u8; Block::OUTPUT_BYTES],
) -> (usize, usize) {
    let block = Block::load(text, offset);
    let stops = block.build_mask(|lanes| lanes.match_control() | lanes.match_byte(0xed)) & !1;
    let read = (stops.trailing_zeros() as usize).min(text.len() - offset);
    let specials = (block.match_byte(b'"') | block.match_byte(b'\\')) & low_bits_mask(read);
    block.expand(specials, b'\\', output_block);
    (read, read + specials.count_ones() as usize)
}

fn encode_unit(unit: u16, output_block: &mut [u8; Block::OUTPUT_BYTES]) -> usize {
    let letter = match unit {
        0x0a => b'n',
        0x0d => b'r',
        0x09 => b't',
        _ => b'u',
    };
    [output_block[0], output_block[1]] = [b'\\', letter];
    if letter == b'u' && hex::encode_to_slice(unit.to_be_bytes(), &mut output_block[2..6]).is_ok() {
        6
    } else {
        2
    }
}

/// Returns `text` as a quoted JSON string.
pub fn quote_string(text: &[u8]) -> Vec<u8> {
    let mut output = vec![b'"'];
    escape_into(text, &mut output);
    output.push(b'"');
    output
}
