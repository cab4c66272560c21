//! Finds short base64 values that encode text, such as the `data` of a Kubernetes Secret.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};

use super::built_in::SPECS;
use super::normalize::append_normalized;
use super::sets::BASE64_BYTES;
use super::window::{Match, Window};
use crate::wire::simd::{Block, Vector, iterate_set_bits, load_padded, low_bits_mask};

/// A shorter value cannot hold a credential that is recognizable without its label.
const MIN_ENCODED_BYTES: usize = 24;

/// A longer value is a file rather than a setting, and is not decoded.
const MAX_ENCODED_BYTES: usize = 16 << 10;

/// The line lengths of Ruby's, PEM's and MIME's encoders.
const LINE_LENGTHS: [usize; 3] = [60, 64, 76];

/// Separates decoded values. It ends every token and every record.
const SEPARATOR: &[u8] = b"\n\0";

/// The base64 values of one text. For each window in order, call `decode`, search the result, and
/// pass each match to `map_to_encoded`.
#[derive(Default)]
pub struct Base64Values {
    /// The normalized text of the current window's values, each followed by `SEPARATOR`.
    decoded: Vec<u8>,
    values: Vec<DecodedValue>,
    /// The offset in the whole text of the end of the last value.
    resume_offset: usize,
}

struct DecodedValue {
    /// The range of the base64 in the whole text.
    encoded_span: Range<u32>,
    /// The value's end offset in `Base64Values::decoded`.
    decoded_end: u32,
}

impl Base64Values {
    /// Returns the decoded text of the values that start in `window`, or `None` if there are none.
    pub fn decode(&mut self, window: &Window<'_>) -> Option<&[u8]> {
        self.decoded.clear();
        self.values.clear();
        let classify_block = |start| Block::load(window.text, start).build_mask(match_base64);
        let previous_byte = window.text.get(window.unscanned.start.wrapping_sub(1));
        let mut carry = u64::from(previous_byte.is_some_and(|&byte| BASE64_BYTES.contains(byte)));
        let mut next_mask = classify_block(window.unscanned.start);
        for block_start in window.unscanned.clone().step_by(Block::LEN) {
            let mask = std::mem::replace(&mut next_mask, classify_block(block_start + Block::LEN));
            // After these shifts, a bit is set if the `MIN_ENCODED_BYTES` bits from it are all set.
            let mut long_runs = u128::from(mask) | u128::from(next_mask) << 64;
            for shift in [1, 2, 4, 8, MIN_ENCODED_BYTES - 16] {
                long_runs &= long_runs >> shift;
            }
            let starts = long_runs as u64 & !(mask << 1 | carry);
            for bit in iterate_set_bits(starts & low_bits_mask(window.unscanned.end - block_start))
            {
                self.decode_value(window, block_start + bit);
            }
            carry = mask >> 63;
        }
        (!self.values.is_empty()).then_some(&self.decoded)
    }

    /// Maps a secret in the decoded text to the whole base64 value that contains it. Other kinds are
    /// ignored, because APIs encode them in opaque ids that a client must send back unchanged.
    pub fn map_to_encoded(&self, found: Match) -> Option<Match> {
        SPECS.get(found.detector as usize).filter(|spec| spec.kind == "secret")?;
        let index = self.values.partition_point(|value| value.decoded_end <= found.start);
        let Range { start, end } = self.values.get(index)?.encoded_span;
        Some(Match { start, end, ..found })
    }

    #[inline(never)]
    fn decode_value(&mut self, window: &Window<'_>, start: usize) {
        if window.offset + start < self.resume_offset || !may_encode_text(window.text, start) {
            return;
        }
        let text = window.text.get(start..).unwrap_or_default();
        let len = measure_value(text);
        self.resume_offset = window.offset + start + len;
        let Some(encoded) = text.get(..len).filter(|_| len <= MAX_ENCODED_BYTES) else { return };
        let (mut plain_text, mut end) = (Vec::new(), 0);
        // The last line may be unrelated text that happens to use the base64 alphabet.
        for line in encoded.split_inclusive(|&byte| byte == b'\n') {
            if !append_decoded_text(line.trim_ascii(), &mut plain_text) {
                break;
            }
            end += line.len();
        }
        if end > 0 {
            append_normalized(&plain_text, &mut self.decoded);
            self.decoded.extend_from_slice(SEPARATOR);
            let len = encoded.get(..end).unwrap_or_default().trim_ascii_end().len();
            let start = (window.offset + start) as u32;
            let decoded_end = self.decoded.len() as u32;
            self.values.push(DecodedValue { encoded_span: start..start + len as u32, decoded_end });
        }
    }
}

#[inline(always)]
fn match_base64(vector: Vector) -> u32 {
    vector.match_ranges([
        b'a'..=b'z',
        b'A'..=b'Z',
        b'/'..=b'9',
        b'+'..=b'+',
        b'-'..=b'-',
        b'_'..=b'_',
    ])
}

/// The first character of each group of four encodes the high six bits of a byte. For printable
/// ASCII and whitespace, only 26 of the 64 characters are possible.
#[inline(always)]
fn may_encode_text(text: &[u8], start: usize) -> bool {
    let prefix: [u8; MIN_ENCODED_BYTES] = load_padded(text, start);
    prefix.iter().step_by(4).all(|byte| matches!(byte, b'C' | b'D' | b'I'..=b'Z' | b'a'..=b'f'))
}

/// Returns the length of the base64 at the start of `text`, including padding and wrapped lines.
fn measure_value(text: &[u8]) -> usize {
    let count_from = |start: usize, predicate: fn(u8) -> bool| {
        text.get(start..).unwrap_or_default().iter().take_while(|&&byte| predicate(byte)).count()
    };
    let find_line_end = |start| {
        let end = start + count_from(start, |byte| BASE64_BYTES.contains(byte));
        end + count_from(end, |byte| byte == b'=').min(2)
    };
    let mut line = 0..find_line_end(0);
    let line_len = line.len();
    while line.len() == line_len
        && LINE_LENGTHS.contains(&line_len)
        && matches!(text.get(line.end - 1..=line.end), Some([last, b'\r' | b'\n']) if *last != b'=')
    {
        let start = line.end + count_from(line.end, |byte| byte.is_ascii_whitespace());
        let next_line = start..find_line_end(start);
        let is_whole_line = matches!(text.get(next_line.end), None | Some(b'\r' | b'\n' | b'"'));
        if !is_whole_line || !(1..=line_len).contains(&next_line.len()) {
            break;
        }
        line = next_line;
    }
    line.end
}

/// Appends the bytes that `encoded` decodes to, if they are text. Returns whether they are.
pub fn append_decoded_text(encoded: &[u8], output: &mut Vec<u8>) -> bool {
    let start = output.len();
    let is_url_safe = memchr::memchr2(b'-', b'_', encoded).is_some();
    let engine = if is_url_safe { &URL_SAFE_PAD_INDIFFERENT } else { &STANDARD_PAD_INDIFFERENT };
    let is_text = engine.decode_vec(encoded, output).is_ok() && {
        let decoded = output.get(start..).unwrap_or_default();
        // A line may start or end inside a multi-byte character, so UTF-8 is not validated.
        decoded.iter().all(|byte| matches!(byte, b'\t' | b'\n' | b'\r' | b' '..=b'~' | 0x80..0xf5))
    };
    if !is_text {
        output.truncate(start);
    }
    is_text
}
