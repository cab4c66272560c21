//! Decodes JSON escapes at several levels of string nesting, without parsing the documents.

use std::borrow::Cow;

use crate::wire::json::decode_control_escape;

/// The maximum number of nested JSON string levels that are decoded.
pub const MAX_LEVELS: u32 = 8;

/// Set in a code point that represents an invalid UTF-8 byte.
const INVALID_UTF8_FLAG: u32 = 1 << 24;

/// Calls `decode_char` with `MAX_LEVELS`, with fast paths for punctuation and common escapes.
#[inline(always)]
pub fn decode_char_at_all_levels(raw: &[u8], offset: usize) -> (u32, usize) {
    let bits = |byte: u8| u32::from(byte & 0x3f);
    match *raw.get(offset..).unwrap_or_default() {
        [a @ (0xe2 | 0xe3 | 0xef), b @ 0x80..0xc0, c @ 0x80..0xc0, ..] => {
            (bits(a & 0xf) << 12 | bits(b) << 6 | bits(c), offset + 3)
        }
        [0xc2, second @ 0x80..0xc0, ..] => (second.into(), offset + 2),
        [byte @ ..0x80, ..] if byte != b'\\' => (byte.into(), offset + 1),
        ref rest => match parse_common_unicode_escape(rest) {
            Some((code_point, len)) => (code_point, offset + len),
            None => decode_char(raw, offset, MAX_LEVELS),
        },
    }
}

/// Returns the code point and length of a first- or second-level `\u` escape at the start of
/// `bytes`. Returns `None` for a backslash or a high surrogate, which start longer escapes.
#[inline(always)]
pub fn parse_common_unicode_escape(bytes: &[u8]) -> Option<(u32, usize)> {
    let (digits, len) = match *bytes.first_chunk::<7>()? {
        [b'\\', b'u', digits @ .., _] => (u32::from_be_bytes(digits), 6),
        [b'\\', b'\\', b'u', digits @ ..] => (u32::from_be_bytes(digits), 7),
        _ => return None,
    };
    // Decodes the four hex digits in parallel, without branches.
    let values = (digits & 0x0f0f_0f0f) + 9 * (digits >> 6 & 0x0101_0101);
    let is_letter = (values + 0x0606_0606) >> 4 & 0x0101_0101;
    let is_hex = values & 0xf0f0_f0f0 == 0
        && values + 0x3030_3030 + 0x27 * is_letter == digits | (is_letter << 5);
    let pairs = values | values >> 4;
    let code_point = pairs >> 8 & 0xff00 | pairs & 0xff;
    (is_hex && code_point != 0x5c && code_point >> 10 != 0x36).then_some((code_point, len))
}

/// Returns the code point at `offset` after decoding `levels` levels of escapes, and its end
/// offset. An escape that decodes to a backslash starts an escape of the next level.
fn decode_char(raw: &[u8], offset: usize, levels: u32) -> (u32, usize) {
    let mut unit = match raw.get(offset..).unwrap_or_default() {
        [] => return (0, offset),
        [byte @ ..0x80, ..] => (u32::from(*byte), offset + 1),
        rest @ [byte, ..] => {
            let len = byte.leading_ones() as usize;
            let text = rest.get(..len).and_then(|bytes| str::from_utf8(bytes).ok());
            let char = text.and_then(|text| text.chars().next());
            return char.map_or((INVALID_UTF8_FLAG | u32::from(*byte), offset + 1), |c| {
                (c.into(), offset + len)
            });
        }
    };
    for level in 0..levels {
        match (unit.0 == u32::from(b'\\')).then(|| decode_escape(raw, unit.1, level)).flatten() {
            Some(decoded) => unit = decoded,
            None => break,
        }
    }
    unit
}

/// Decodes the escape whose backslash ends at `offset`, and whose characters are themselves escaped
/// `level` times.
#[inline]
fn decode_escape(raw: &[u8], offset: usize, level: u32) -> Option<(u32, usize)> {
    let ascii = |offset: usize| match *raw.get(offset)? {
        b'\\' if level > 0 => {
            let (code_point, end) = decode_char(raw, offset, level);
            Some((u8::try_from(code_point).ok()?, end))
        }
        byte => Some((byte, offset + 1)),
    };
    let hex = |offset: usize| {
        (0..4).try_fold((0, offset), |(unit, offset), _| {
            let (digit, end) = ascii(offset)?;
            Some((unit << 4 | char::from(digit).to_digit(16)?, end))
        })
    };
    let (letter, end) = ascii(offset)?;
    let byte = match letter {
        b'"' | b'\\' | b'/' => letter,
        b'u' => {
            let (high, end) = hex(end)?;
            let pair = || {
                let (_, offset) = ascii(end).filter(|&(byte, _)| byte == b'\\')?;
                let (_, offset) = ascii(offset).filter(|&(byte, _)| byte == b'u')?;
                let (low, end) = hex(offset).filter(|(low, _)| (0xdc00..0xe000).contains(low))?;
                Some((0x10000 + ((high & 0x3ff) << 10 | low & 0x3ff), end))
            };
            return (0xd800..0xdc00).contains(&high).then(pair).flatten().or(Some((high, end)));
        }
        _ => decode_control_escape(letter)?,
    };
    Some((byte.into(), end))
}

/// Decodes escapes without normalizing characters, so that distinct texts remain distinct.
pub fn unescape_all_levels(raw: &[u8]) -> Cow<'_, [u8]> {
    let (mut output, mut offset) = (Vec::new(), 0);
    while let Some(literal_len) = raw.get(offset..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        output.extend_from_slice(raw.get(offset..offset + literal_len).unwrap_or_default());
        let (code_point, end) = decode_char(raw, offset + literal_len, MAX_LEVELS);
        let char = char::from_u32(code_point).unwrap_or(char::REPLACEMENT_CHARACTER);
        output.extend_from_slice(char.encode_utf8(&mut [0; 4]).as_bytes());
        offset = end;
    }
    match raw.get(offset..) {
        Some(rest) if offset > 0 => [&output, rest].concat().into(),
        _ => raw.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fast_paths_match_the_general_decoder() {
        let mut rng = fastrand::Rng::with_seed(6);
        for _ in 0..100_000 {
            let mut raw =
                rng.choice([&b"\\u"[..], b"\\\\u", b"\\", b"\\\\", b"\xe2"]).unwrap().to_vec();
            for _ in 0..5 {
                let usual = *rng.choice(b"00059acdfAF\\\"n\x80").unwrap();
                raw.push(if rng.u8(..8) == 0 { rng.u8(..) } else { usual });
            }
            let expected = decode_char(&raw, 0, MAX_LEVELS);
            assert_eq!(decode_char_at_all_levels(&raw, 0), expected, "{raw:?}");
            assert!(
                parse_common_unicode_escape(&raw).is_none_or(|unit| unit == expected),
                "{raw:?}"
            );
        }
    }
}
