//! Validators for card numbers, bank accounts and national identity numbers.

use super::{accept_if, iterate_digits, parse_number};

/// Each IBAN length, with the concatenated codes of the countries that use it.
const IBAN_COUNTRIES: [(usize, &str); 18] = [
    (15, "NO"),
    (16, "BE"),
    (18, "DKFIFKFOGLNLSD"),
    (19, "MKSI"),
    (20, "ATBAEEKZLTLUMNXK"),
    (21, "CHHRLILV"),
    (22, "BGBHCRDEGBGEIEMERSVA"),
    (23, "AEGIILIQOMSOTL"),
    (24, "ADCZESMDPKROSASESKTNVG"),
    (25, "LYPTST"),
    (26, "ISTR"),
    (27, "BIDJFRGRITMCMRSM"),
    (28, "ALAZBYCYDOGTHNHULBNIPLSV"),
    (29, "BREGPSQAUA"),
    (30, "JOKWMUYE"),
    (31, "MTSC"),
    (32, "LC"),
    (33, "RU"),
];

fn passes_luhn(digits: impl DoubleEndedIterator<Item = u32>) -> bool {
    let doubled = |digit: u32| digit * 2 - 9 * u32::from(digit > 4);
    let terms =
        digits.rev().enumerate().map(|(index, d)| if index % 2 == 1 { doubled(d) } else { d });
    terms.sum::<u32>().is_multiple_of(10)
}

pub fn validate_luhn(text: &[u8]) -> Option<usize> {
    accept_if(
        text,
        passes_luhn(iterate_digits(text)) && iterate_digits(text).any(|digit| digit != 0),
    )
}

/// Validates `text`, or else `text` without its last group, which may be a security code.
fn validate_with_optional_last_group(
    text: &[u8],
    is_valid: impl Fn(&[u8]) -> bool,
) -> Option<usize> {
    accept_if(text, is_valid(text)).or_else(|| {
        let space = text.iter().rposition(|&byte| byte == b' ')?;
        let shorter = text.get(..space).filter(|shorter| shorter.len() >= 16)?;
        accept_if(shorter, is_valid(shorter))
    })
}

pub fn validate_card(text: &[u8]) -> Option<usize> {
    validate_with_optional_last_group(text, |text| {
        (12..=19).contains(&iterate_digits(text).count()) && validate_luhn(text).is_some()
    })
}

/// Requires a prefix and a length that a card network issues, because one in ten numbers passes the
/// Luhn check.
pub fn validate_issued_card(text: &[u8]) -> Option<usize> {
    validate_with_optional_last_group(text, |text| {
        let is_grouped = text.get(4).is_some_and(|byte| !byte.is_ascii_digit());
        let is_issued =
            match (parse_number(iterate_digits(text).take(4)), iterate_digits(text).count()) {
                (2200..=2204 | 2221..=2720 | 3528..=3589 | 4000..=5899, 16) => true,
                (6011 | 6200..=6599 | 6759..=6763, 16) => true,
                (3400..=3499 | 3700..=3799, 15) => true,
                (3000..=3059 | 3600..=3699 | 3800..=3999, 14) => true,
                // Without separators, 19 digits are more often a 64-bit id.
                (4000..=4999 | 6200..=6299, 19) => is_grouped,
                _ => false,
            };
        is_issued && passes_luhn(iterate_digits(text))
    })
}

pub fn validate_iban(text: &[u8]) -> Option<usize> {
    let country = text.first_chunk::<2>()?.map(|letter| letter.to_ascii_uppercase());
    let issues = |list: &str| list.as_bytes().as_chunks().0.contains(&country);
    let (len, _) = IBAN_COUNTRIES.into_iter().find(|(_, list)| issues(list))?;
    let mut characters = text.iter().enumerate().filter(|(_, byte)| byte.is_ascii_alphanumeric());
    let end = characters.nth(len - 1)?.0 + 1;
    let (head, account) =
        text.get(..end).filter(|iban| is_iban_layout(iban))?.split_at_checked(4)?;
    let values = account.iter().chain(head).filter_map(|&byte| char::from(byte).to_digit(36));
    let remainder =
        values.fold(0, |sum, value| (sum * if value > 9 { 100 } else { 10 } + value) % 97);
    (remainder == 1 && !text.get(end).is_some_and(u8::is_ascii_alphanumeric)).then_some(end)
}

/// Rejects the layouts of hashes and ids, one in 97 of which has a valid IBAN checksum.
fn is_iban_layout(iban: &[u8]) -> bool {
    let is_lowercase = iban.iter().any(u8::is_ascii_lowercase);
    let has_mixed_case = is_lowercase && iban.iter().skip(2).any(u8::is_ascii_uppercase);
    let has_regular_dashes =
        iban.split(|&byte| byte == b'-').rev().skip(1).all(|group| group.len() == 4);
    // The countries whose codes are hex digits have numeric accounts. A 64-bit id has 16 hex digits.
    let is_hex_id = iban.iter().all(u8::is_ascii_hexdigit)
        && (iban.iter().skip(2).any(u8::is_ascii_alphabetic) || is_lowercase && iban.len() == 16);
    !has_mixed_case && has_regular_dashes && !is_hex_id
}

pub fn validate_us_ssn(text: &[u8]) -> Option<usize> {
    let all = parse_number(iterate_digits(text));
    let (area, group, serial) = (all / 1_000_000, all / 10_000 % 100, all % 10_000);
    accept_if(text, !matches!(area, 0 | 666 | 900..) && group != 0 && serial != 0)
}

fn compute_weighted_sum(text: &[u8], weights: impl IntoIterator<Item = u32>) -> u32 {
    iterate_digits(text).zip(weights).map(|(digit, weight)| digit * weight).sum()
}

pub fn validate_au_tfn(text: &[u8]) -> Option<usize> {
    accept_if(text, compute_weighted_sum(text, [1, 4, 3, 7, 5, 8, 6, 9, 10]).is_multiple_of(11))
}

pub fn validate_br_cpf(text: &[u8]) -> Option<usize> {
    let has_check_digit = |len: u32| {
        iterate_digits(text).nth(len as usize)
            == Some(compute_weighted_sum(text, (2..=len + 1).rev()) * 10 % 11 % 10)
    };
    accept_if(
        text,
        has_check_digit(9)
            && has_check_digit(10)
            && iterate_digits(text).min() != iterate_digits(text).max(),
    )
}

/// Validates the ISO 7064 MOD 11-2 check character.
pub fn validate_cn_resident_id(text: &[u8]) -> Option<usize> {
    let values = text.iter().map(|&byte| char::from(byte).to_digit(10).unwrap_or(10));
    accept_if(text, values.fold(0, |sum, value| (sum * 2 + value) % 11) == 1)
}

/// Validates the ISO 7064 MOD 11,10 check digit.
pub fn validate_de_tax_id(text: &[u8]) -> Option<usize> {
    let step = |product: u32, digit: u32| ((product + digit + 9) % 10 + 1) * 2 % 11;
    accept_if(
        text,
        (iterate_digits(text).take(10).fold(10, step) + iterate_digits(text).next_back()?) % 10
            == 1,
    )
}

/// A foreign resident's number starts with X, Y or Z, which represent 0, 1 and 2.
pub fn validate_es_dni(text: &[u8]) -> Option<usize> {
    let prefix = text.first()?.checked_sub(b'X').map(u32::from);
    let remainder = parse_number(prefix.into_iter().chain(iterate_digits(text))) % 23;
    accept_if(text, b"TRWAGMYFPDXBNJZSQVHLCKE".get(remainder as usize) == text.last())
}

pub fn validate_fr_nir(text: &[u8]) -> Option<usize> {
    let all = parse_number(iterate_digits(text));
    accept_if(text, 97 - all / 100 % 97 == all % 100)
}

pub fn validate_it_fiscal_code(text: &[u8]) -> Option<usize> {
    const ODD: &[u8; 26] = b"BAFHJNPRTVCESULDGIMOQKWZYX";
    let (check, body) = text.get(..16)?.split_last()?;
    let value = |(position, &byte): (usize, &u8)| {
        let index = byte - if byte.is_ascii_digit() { b'0' } else { b'A' };
        Some(u32::from(if position % 2 == 0 { ODD.get(usize::from(index))? - b'A' } else { index }))
    };
    let sum: u32 = body.iter().enumerate().map(value).sum::<Option<_>>()?;
    (u32::from(*check) == u32::from(b'A') + sum % 26).then_some(16)
}

/// The last digit's weight is -1, which is 10 modulo 11.
pub fn validate_nl_bsn(text: &[u8]) -> Option<usize> {
    accept_if(text, compute_weighted_sum(text, [9, 8, 7, 6, 5, 4, 3, 2, 10]).is_multiple_of(11))
}

pub fn validate_pl_pesel(text: &[u8]) -> Option<usize> {
    accept_if(
        text,
        compute_weighted_sum(text, [1, 3, 7, 9, 1, 3, 7, 9, 1, 3, 1]).is_multiple_of(10),
    )
}

/// The century is not part of the checksum.
pub fn validate_se_personnummer(text: &[u8]) -> Option<usize> {
    let short = if iterate_digits(text).count() > 10 { text.get(2..)? } else { text };
    accept_if(text, passes_luhn(iterate_digits(short)))
}

pub fn validate_uk_nhs(text: &[u8]) -> Option<usize> {
    accept_if(text, compute_weighted_sum(text, (1..=10).rev()).is_multiple_of(11))
}

/// Validates the Verhoeff checksum, which is computed in the dihedral group D5.
pub fn validate_verhoeff(text: &[u8]) -> Option<usize> {
    const PERMUTATION: [u32; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let product = iterate_digits(text).rev().enumerate().try_fold(0, |left, (index, digit)| {
        let right = (0..index % 8).try_fold(digit, |d, _| PERMUTATION.get(d as usize).copied())?;
        let rotation = if left < 5 { left + right } else { left + 10 - right } % 5;
        Some(rotation + if (left < 5) == (right < 5) { 0 } else { 5 })
    })?;
    accept_if(text, product == 0)
}
