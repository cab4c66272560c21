//! Rejects matches that occur by chance inside machine-generated data.
//!
//! A short prefix or a checksum is weak evidence in a large volume of random text: a five-character
//! prefix occurs about once in each gigabyte of base64, and one in ten numbers passes the Luhn check.

use std::ops::Range;

use super::candidate::Candidate;
use super::matcher::{Shape, Spec};
use super::randomness::{Composition, is_hexadecimal};
use super::sets::{BASE64_BYTES, UUID_BYTES};
use crate::wire::simd::Block;

/// A detector with a lower `Spec::chance_probability` is trusted even inside encoded data.
const NEGLIGIBLE_PROBABILITY: f32 = 1e-13;

/// A detector with a higher `Spec::chance_probability` matches some of a million random digests.
const FREQUENT_PROBABILITY: f32 = 5e-8;

/// The number of bytes on each side of a match that are examined for base64.
const BASE64_CONTEXT_BYTES: usize = 48;

/// The number of bytes on each side of a match that are examined for base85.
const BASE85_CONTEXT_BYTES: usize = 96;

/// How far on each side of a number, and how many, other numbers of its length are examined.
const SIBLING_CONTEXT_BYTES: usize = 2 << 10;
const MAX_SIBLINGS: usize = 18;

/// Returns whether the first match of `candidate` is part of generated data.
pub fn is_coincidental(spec: &Spec<'_>, candidate: &mut Candidate<'_>) -> bool {
    let Some(span) = candidate.spans.first().cloned() else { return false };
    if matches!(spec.shape, Shape::Phrase) || spec.kind == "placeholder" {
        return false;
    }
    spec.chance_probability > NEGLIGIBLE_PROBABILITY && is_inside_base64(spec, candidate, &span)
        || is_inside_base85(candidate)
        || spec.kind != "secret" && is_inside_uuid(candidate, &span)
        || !spec.has_label() && is_among_numeric_ids(spec, candidate, &span)
}

fn is_inside_base64(spec: &Spec<'_>, candidate: &mut Candidate<'_>, span: &Range<usize>) -> bool {
    let is_base64 = |byte| BASE64_BYTES.contains(byte);
    let start = candidate.skip_backward(span.start, BASE64_CONTEXT_BYTES, is_base64);
    let end = candidate.skip_forward(span.end, BASE64_CONTEXT_BYTES, is_base64);
    let value = candidate.get_slice(span.clone());
    let may_be_digest = spec.chance_probability > FREQUENT_PROBABILITY
        && is_digest(candidate.get_slice(start..end));
    if (end - start == span.len() && !may_be_digest) || !value.iter().copied().all(is_base64) {
        return false;
    }
    let context =
        [candidate.get_slice(start..span.start), candidate.get_slice(span.end..end)].concat();
    candidate.cost += 2 * context.len() + span.len();
    let composition = Composition::new(&context);
    if may_be_digest && context.len() < 12 {
        // A long prefix, as in `sk-proj-…`, does not occur by chance.
        return composition.word_letter_count < 4
            && value.iter().skip(4).all(u8::is_ascii_alphanumeric);
    }
    // A path or a name next to a real token consists of words, or is in one case.
    context.len() >= 8 && composition.has_mixed_case() && !composition.is_word_like()
}

/// Returns whether `text` has the length and the zero padding bits of 256 or 512 bits in base64.
fn is_digest(text: &[u8]) -> bool {
    match (text.len(), text.last()) {
        (43, Some(last)) => b"AEIMQUYcgkosw048".contains(last),
        (86, Some(last)) => b"AQgw".contains(last),
        _ => false,
    }
}

/// Base85, as in a Git binary patch, uses most punctuation and repeats no character often.
fn is_inside_base85(candidate: &mut Candidate<'_>) -> bool {
    let offset = candidate.offset;
    let block = Block::load(candidate.text, offset.saturating_sub(Block::LEN / 2));
    if block.match_any(*b"!#$%^*;<>?`").count_ones() < 2 {
        return false;
    }
    let is_encoded = |byte: u8| byte.is_ascii() && byte != b' ';
    let start = candidate.skip_backward(offset, 2 * BASE85_CONTEXT_BYTES, is_encoded);
    let end = candidate.skip_forward(offset, 2 * BASE85_CONTEXT_BYTES, is_encoded);
    // The sample is centred on the match, unless the match is near one end of the data.
    let start = start
        .max((offset + BASE85_CONTEXT_BYTES).min(end).saturating_sub(2 * BASE85_CONTEXT_BYTES));
    let sample =
        candidate.get_slice(start..end).get(..2 * BASE85_CONTEXT_BYTES).unwrap_or_default();
    let byte_set = sample.iter().fold(0_u128, |set, byte| set | 1 << (byte % 128));
    candidate.cost += sample.len();
    // 192 random characters include about 76 of the 85, and at most 62 are letters and digits.
    let quote_count = sample.iter().filter(|&&byte| byte == b'"').count();
    byte_set.count_ones() >= 67 && quote_count < 10 && {
        let is_punctuation = |byte: &u8| byte.is_ascii_punctuation() && byte_set >> byte & 1 == 1;
        (0..128).filter(is_punctuation).count() >= 15
    }
}

fn is_inside_uuid(candidate: &mut Candidate<'_>, span: &Range<usize>) -> bool {
    const GROUP_LENGTHS: [usize; 5] = [8, 4, 4, 4, 12];
    const UUID_LEN: usize = 36;
    let Some(max_context) = UUID_LEN.checked_sub(span.len()) else { return false };
    let start = candidate.skip_backward(span.start, max_context, |byte| UUID_BYTES.contains(byte));
    let end = candidate.skip_forward(span.end, max_context, |byte| UUID_BYTES.contains(byte));
    candidate.get_slice(start..end).windows(UUID_LEN).any(|uuid| {
        is_hexadecimal(uuid) && uuid.split(|&byte| byte == b'-').map(<[u8]>::len).eq(GROUP_LENGTHS)
    })
}

/// Returns whether `span` is a run of digits in a list or column of equally long numbers, most of
/// which fail the detector's check. Such numbers are ids, some of which pass by chance.
fn is_among_numeric_ids(
    spec: &Spec<'_>,
    candidate: &mut Candidate<'_>,
    span: &Range<usize>,
) -> bool {
    const MIN_SIBLINGS: usize = 6;
    const MAX_VALID_SIBLINGS: usize = MAX_SIBLINGS / 3;
    if !candidate.get_slice(span.clone()).iter().all(u8::is_ascii_digit) {
        return false;
    }
    if is_in_id_list(spec, candidate, span) {
        return true;
    }
    let is_separator = |byte: &u8| !byte.is_ascii_digit();
    let before = candidate.get_slice(span.start.saturating_sub(SIBLING_CONTEXT_BYTES)..span.start);
    let after = candidate.get_suffix(span.end);
    let after = after.get(..SIBLING_CONTEXT_BYTES).unwrap_or(after);
    let (mut sibling_count, mut valid_count, mut previous) = (0, 0, &[][..]);
    for number in before.rsplit(is_separator).chain(after.split(is_separator)) {
        candidate.cost += number.len() + 1;
        if number.len() == span.len() && std::mem::replace(&mut previous, number) != number {
            candidate.cost += number.len();
            sibling_count += 1;
            valid_count += usize::from((spec.check)(number).is_some());
            // A clear majority of valid numbers ends the search early.
            if sibling_count == MAX_SIBLINGS
                || valid_count > MAX_VALID_SIBLINGS.min(sibling_count / 2 + 2)
            {
                break;
            }
        }
    }
    sibling_count >= MIN_SIBLINGS && 3 * valid_count <= sibling_count
}

/// Returns whether `span` is in a flat list of numbers or hashes of any length, such as one on each
/// line, in which at most a few of the adjacent items pass the detector's check.
fn is_in_id_list(spec: &Spec<'_>, candidate: &mut Candidate<'_>, span: &Range<usize>) -> bool {
    const ITEM_COUNT: usize = 16;
    const MAX_VALID_ITEMS: usize = 3;
    const ITEM_LENGTHS: Range<usize> = 6..128;
    let is_item_byte = |byte: u8| UUID_BYTES.contains(byte);
    let is_separator_byte = |byte: u8| matches!(byte, b'\n' | b'\r' | b' ' | b',' | b'"');
    let (mut separator, mut item_count, mut valid_count) = (None, 0, 0);
    for is_forward in [false, true] {
        let mut offset = if is_forward { span.end } else { span.start };
        while item_count < ITEM_COUNT && valid_count <= MAX_VALID_ITEMS {
            let (gap, item);
            if is_forward {
                let start = candidate.skip_forward(offset, ITEM_LENGTHS.end, is_separator_byte);
                let end = candidate.skip_forward(start, ITEM_LENGTHS.end, is_item_byte);
                (gap, item, offset) = (offset..start, start..end, end);
            } else {
                let end = candidate.skip_backward(offset, ITEM_LENGTHS.end, is_separator_byte);
                let start = candidate.skip_backward(end, ITEM_LENGTHS.end, is_item_byte);
                (gap, item, offset) = (end..offset, start..end, start);
            }
            let (gap, item) = (candidate.get_slice(gap), candidate.get_slice(item));
            // A table has different separators between its cells and between its rows.
            if !ITEM_LENGTHS.contains(&item.len()) || *separator.get_or_insert(gap) != gap {
                break;
            }
            candidate.cost += item.len();
            item_count += 1;
            valid_count +=
                usize::from(item.iter().all(u8::is_ascii_digit) && (spec.check)(item).is_some());
        }
    }
    item_count == ITEM_COUNT && valid_count <= MAX_VALID_ITEMS
}
