//! Normalizes keys and words so that letter case and separators do not affect comparisons.

use super::tables::GOLDEN_RATIO;

/// The 64-bit FNV-1a hash of a normalized word, phrase or key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(u64);

impl Term {
    const EMPTY: Self = Self(0xcbf2_9ce4_8422_2325);

    /// The word "and", which also represents punctuation that ends a clause.
    pub const AND: Self = Self::EMPTY.push(b'a').push(b'n').push(b'd');

    const fn push(self, byte: u8) -> Self {
        Self((self.0 ^ byte.to_ascii_lowercase() as u64).wrapping_mul(0x100_0000_01b3))
    }

    fn of(bytes: &[u8]) -> Self {
        bytes.iter().copied().fold(Self::EMPTY, Self::push)
    }

    /// Hashes `key` so that `due_date`, `dueDate` and `duedate` are equal. `_links` and `links`
    /// remain distinct.
    pub fn key(key: &[u8]) -> Self {
        let is_plain = |at: usize| key.get(at).is_some_and(u8::is_ascii_alphanumeric);
        key.iter().enumerate().fold(Self::EMPTY, |term, (at, &byte)| match byte {
            b'_' | b'-' if is_plain(at.wrapping_sub(1)) && is_plain(at + 1) => term,
            _ => term.push(byte),
        })
    }

    /// Hashes `word` so that it equals its plural. Other suffixes change the meaning of a question
    /// (`assign`, `assigned`), so they are not removed.
    pub fn word(word: &[u8]) -> Self {
        let mut ending = [0; 4];
        for (slot, byte) in ending.iter_mut().rev().zip(word.iter().rev()) {
            *slot = byte.to_ascii_lowercase();
        }
        let without = |count| Self::of(word.get(..word.len() - count).unwrap_or_default());
        match ending {
            // "news", "ours" and "theirs" are not plurals.
            [b'n', b'e', b'w', b's'] | [b'o', b'u', b'r', b's'] if word.len() == 4 => without(0),
            [b'e', b'i', b'r', b's'] => without(0),
            [1..=255, b'i', b'e', b's'] => without(3).push(b'y'),
            [b'c' | b's', b'h', b'e', b's'] | [_, b'x', b'e', b's'] => without(2),
            [b's', b's', b'e', b's'] | [b'u', b's', b'e', b's'] if word.len() > 6 => without(2),
            [_, _, b's' | b'u' | b'i', b's'] => without(0),
            [_, 1..=255, _, b's'] => without(1),
            _ => without(0),
        }
    }

    /// Returns the hash of this phrase followed by the word `next`.
    pub fn then(self, next: Self) -> Self {
        Self(self.0.rotate_left(23).wrapping_mul(GOLDEN_RATIO) ^ next.0)
    }
}

/// Splits `text` at separators and camel-case boundaries. Non-ASCII bytes count as letters.
pub fn split_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric())
        .flat_map(|run| run.chunk_by(|&last, &next| !starts_word(last, next)))
}

pub fn split_terms(text: &[u8]) -> impl Iterator<Item = Term> {
    split_words(text).map(Term::word)
}

fn starts_word(last: u8, next: u8) -> bool {
    last.is_ascii_lowercase() && next.is_ascii_uppercase()
}

/// Writes the form of `key` that wildcards match, so that `*_id` matches `accountId` but not `paid`.
pub fn write_snake_case(key: &[u8], output: &mut Vec<u8>) {
    output.clear();
    let mut last = 0;
    for &byte in key {
        if starts_word(last, byte) || (last == b'*' && byte.is_ascii_uppercase()) {
            output.push(b'_');
        }
        output.push(if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() });
        last = byte;
    }
}
