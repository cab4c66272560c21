//! Distinguishes generated values from words, identifiers and paths.

use super::sets::{NAME_BYTES, UUID_BYTES};
use crate::wire::simd::{Block, iterate_set_bits};

/// For each letter, the letters that commonly follow it in English and in identifiers. These 43% of
/// all pairs make up over 98% of the pairs in source code and its documentation.
const COMMON_SUCCESSORS: &[u8] = b"bcdfgiklmnprstuvwy aeijlorsuy acefhiklorstuy abdegilorsuy \
    abcdefgilmnpqrstvwxy aefgilortu aehilnorsu aeiortu abcdefgklmnoprstvxz es eins adefilostuy \
    abegilmopsu acdefgiklnopstuvwy abcdefgijklmnoprstuvw aehiloprstuy lu acdefgiklmnorstuvwy \
    acehilmoprstuvwy acdefhilmoprstuwy abcdefgilmnprst aegio aehinorsw aceipt inopst e";

/// `COMMON_SUCCESSORS` as bit masks, indexed by the low five bits of a letter.
#[expect(clippy::indexing_slicing, reason = "runs at compile time")]
static SUCCESSOR_MASKS: [u32; 32] = {
    let (mut masks, mut letter, mut index) = ([0; 32], 1, 0);
    while index < COMMON_SUCCESSORS.len() {
        match COMMON_SUCCESSORS[index] {
            b' ' => letter += 1,
            successor => masks[letter] |= 1 << (successor % 32),
        }
        index += 1;
    }
    masks
};

/// The character statistics of the first 64 bytes of a value, which is split into words at
/// separators, digits and changes of case.
pub struct Composition {
    pub lowercase_count: usize,
    pub uppercase_count: usize,
    pub digit_count: usize,
    /// The number of letters in pronounceable words of three or more letters.
    pub word_letter_count: usize,
    pub word_count: usize,
    /// True if twelve consecutive bytes are letters or digits.
    has_long_run: bool,
}

impl Composition {
    pub fn new(value: &[u8]) -> Self {
        let block = Block::load(value, 0);
        let [lowercase, uppercase, digits] = [b'a'..=b'z', b'A'..=b'Z', b'0'..=b'9']
            .map(|range| block.build_mask(|vector| vector.match_ranges([range.clone()])));
        let letters = lowercase | uppercase;
        // The letters that belong to the same word as the preceding byte.
        let continuations =
            lowercase & letters << 1 | uppercase & uppercase << 1 & !(lowercase >> 1);
        let (mut word_letter_count, mut word_count) = (0, 0);
        for start in
            iterate_set_bits(letters & !continuations & continuations >> 1 & continuations >> 2)
        {
            let len = 1 + (continuations >> (start + 1)).trailing_ones() as usize;
            let word = value.get(start..start + len).unwrap_or_default();
            // A long run of lowercase letters after a capital is rare in random mixed-case text.
            let is_capitalized = (uppercase & lowercase >> 1) >> start & 1 == 1;
            if count_rare_pairs(word) <= len / if is_capitalized { 4 } else { 6 } {
                word_letter_count += len;
                word_count += 1;
            }
        }
        let long_runs =
            [1, 2, 4, 4].iter().fold(letters | digits, |runs, shift| runs & runs >> shift);
        Self {
            lowercase_count: lowercase.count_ones() as usize,
            uppercase_count: uppercase.count_ones() as usize,
            digit_count: digits.count_ones() as usize,
            word_letter_count,
            word_count,
            has_long_run: long_runs != 0,
        }
    }

    pub fn count_letters(&self) -> usize {
        self.lowercase_count + self.uppercase_count
    }

    /// Returns whether at least 70% of the letters are in words.
    pub fn is_word_like(&self) -> bool {
        self.word_count > 0 && 10 * self.word_letter_count >= 7 * self.count_letters()
    }

    /// Returns whether each case accounts for more than an eighth of the letters.
    pub fn has_mixed_case(&self) -> bool {
        8 * self.lowercase_count.min(self.uppercase_count) > self.count_letters()
    }
}

fn count_rare_pairs(word: &[u8]) -> usize {
    let is_rare = |[first, second]: &[u8; 2]| {
        let successors = SUCCESSOR_MASKS.get(usize::from(first % 32)).unwrap_or(&0);
        (!successors >> (second % 32) & 1) as usize
    };
    word.array_windows().map(is_rare).sum()
}

pub fn is_hexadecimal(value: &[u8]) -> bool {
    value.iter().all(|&byte| UUID_BYTES.contains(byte))
}

/// Returns whether `value` looks generated, with or without a readable prefix.
pub fn is_random(value: &[u8]) -> bool {
    let composition = Composition::new(value);
    let (letter_count, digit_count) = (composition.count_letters(), composition.digit_count);
    if is_hexadecimal(value) {
        return letter_count > 1 && digit_count > 1;
    }
    let other_letter_count = letter_count - composition.word_letter_count;
    // Acronyms, as in `ecdsa_p256_pkcs8`, are not words either, but they are short and in one case.
    (composition.has_mixed_case() || composition.has_long_run)
        && other_letter_count + digit_count >= 9
        && 4 * other_letter_count >= letter_count
        && 6 * other_letter_count >= digit_count
}

/// Returns whether `value` reads like a name in source code, such as `hashedPassword2` or
/// `base64_key`. A password that a person chooses tends to have a longer number or a symbol.
pub fn is_identifier_like(value: &[u8]) -> bool {
    let is_technical_number = |number: &[u8]| {
        matches!(
            number,
            [] | [_]
                | b"16"
                | b"32"
                | b"64"
                | b"128"
                | b"256"
                | b"384"
                | b"509"
                | b"512"
                | b"25519"
        )
    };
    let composition = Composition::new(value);
    // A name may have an acronym next to a longer word, as `jwtSecret` does.
    let has_long_words =
        composition.word_letter_count >= composition.count_letters().div_ceil(2).max(6);
    (composition.is_word_like() || has_long_words)
        && value.iter().all(|&byte| NAME_BYTES.contains(byte))
        && value.split(|byte| !byte.is_ascii_digit()).all(is_technical_number)
}

/// Returns whether another occurrence of the secret `value` is the same secret. A weak password
/// such as `postgres` is also an ordinary word, a user name or a host name.
pub fn is_distinctive_secret(value: &[u8]) -> bool {
    let is_name_byte = |byte: &&u8| byte.is_ascii_lowercase() || b"_.- ".contains(byte);
    let is_name = matches!(
        value.get(value.iter().take_while(is_name_byte).count()..),
        Some([] | [b'0'..=b'9'])
    );
    let is_number = value.iter().all(u8::is_ascii_digit);
    let escape_count = value.iter().filter(|&&byte| byte == b'%').count();
    // A percent-encoded byte counts as one character.
    value.len() >= 8 + 2 * escape_count
        && !is_number
        && !is_identifier_like(value)
        && (!is_name || is_random(value))
}
