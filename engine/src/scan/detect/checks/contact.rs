//! Validators for e-mail addresses, phone numbers and IP addresses.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::{accept_if, iterate_digits, parse_number};

/// File extensions that occur after `@`, as in `icon@2x.png`. None is a top-level domain.
const FILE_EXTENSIONS: [&[u8]; 28] = [
    b"png", b"jpg", b"jpeg", b"gif", b"svg", b"webp", b"js", b"ts", b"css", b"json", b"html",
    b"yaml", b"tgz", b"service", b"socket", b"timer", b"avif", b"ico", b"pdf", b"txt", b"xml",
    b"yml", b"mjs", b"tsx", b"po", b"patch", b"conf", b"log",
];

pub fn validate_email(text: &[u8]) -> Option<usize> {
    let extension = text.rsplit(|&byte| byte == b'.').next()?;
    let is_file = FILE_EXTENSIONS.contains(&extension);
    accept_if(text, !is_file && !text.starts_with(b"git@") && !text.ends_with(b"@redacted.invalid"))
}

/// Accepts `text` up to its last digit, which excludes a trailing label.
pub fn validate_phone(text: &[u8]) -> Option<usize> {
    let main_number = strip_extension(text);
    let is_phone =
        (7..=15).contains(&iterate_digits(main_number).count()) && !is_date_or_decimal(main_number);
    is_phone.then_some(text.iter().rposition(u8::is_ascii_digit)? + 1)
}

/// Rejects most ungrouped digits, which after a weak label are more often an id or a timestamp.
pub fn validate_grouped_phone(text: &[u8]) -> Option<usize> {
    let main_number = strip_extension(text);
    let has_dialling_format = matches!(
        (main_number.first(), main_number.len()),
        (Some(b'0'), 10 | 11) | (Some(b'2'..=b'9'), 10)
    );
    validate_phone(text)
        .filter(|_| split_digit_groups(main_number).count() > 1 || has_dialling_format)
}

pub fn validate_international_phone(text: &[u8]) -> Option<usize> {
    let main_number = strip_extension(text);
    let count = iterate_digits(main_number).count();
    let is_long_enough = match iterate_digits(main_number).next()? {
        1 | 7 => count >= 11 && (count == 11 || split_digit_groups(main_number).count() > 1),
        _ => count >= if split_digit_groups(main_number).count() > 1 { 8 } else { 10 },
    };
    validate_phone(text).filter(|_| is_long_enough)
}

/// Requires a trunk prefix, and a single kind of separator after the area code.
pub fn validate_national_phone(text: &[u8]) -> Option<usize> {
    let mut separators = text.iter().filter(|byte| b" .-".contains(byte)).skip(1);
    let is_regular = separators.next().is_none_or(|first| separators.all(|next| next == first));
    let is_bytes = split_digit_groups(text).filter(|group| matches!(group, [b'0', _])).count() > 3;
    validate_phone(text)
        .filter(|_| is_regular && !is_bytes && (10..=11).contains(&iterate_digits(text).count()))
}

fn strip_extension(text: &[u8]) -> &[u8] {
    text.split(u8::is_ascii_alphabetic).next().unwrap_or_default()
}

fn split_digit_groups(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|byte| !byte.is_ascii_digit()).filter(|group| !group.is_empty())
}

fn is_date_or_decimal(text: &[u8]) -> bool {
    let mut split_digit_groups =
        split_digit_groups(text).map(|group| (group.len(), parse_number(iterate_digits(group))));
    match [split_digit_groups.next(), split_digit_groups.next(), split_digit_groups.next()] {
        [Some((4, 1900..2100)), Some((2, 1..=12)), Some((2, 1..=31))] => true,
        [Some((..=2, 1..=31)), Some((..=2, 1..=31)), Some((4, 1900..2100))] => true,
        [Some(_), Some((..=8, _)), None] => text.contains(&b'.'),
        _ => text.iter().filter(|&&byte| byte == b'.').count() == 3 && parse_ipv4(text).is_some(),
    }
}

/// Parses an address, and rejects unspecified, loopback, multicast and reserved addresses and
/// netmasks.
fn parse_ipv4(text: &[u8]) -> Option<[u8; 4]> {
    let octets = str::from_utf8(text).ok()?.parse::<Ipv4Addr>().ok()?.octets();
    Some(octets).filter(|[first, ..]| !matches!(first, 0 | 127 | 224..))
}

/// Most four-part versions, section numbers and OIDs have octets this small, as do fewer than one
/// in a thousand addresses. Public resolvers (`8.8.4.4`) and sample addresses (`1.2.3.4`) are still
/// treated as addresses.
fn resembles_version([a, b, c, d]: [u8; 4]) -> bool {
    let is_low = a < 10 && b < 32 && c < 100 && d < 100;
    is_low && (a, c) != (b, d) && [b, c, d] != [a + 1, a + 2, a + 3]
}

pub fn validate_version_like_ipv4(text: &[u8]) -> Option<usize> {
    accept_if(text, resembles_version(parse_ipv4(text)?))
}

pub fn validate_ipv4(text: &[u8]) -> Option<usize> {
    accept_if(text, !resembles_version(parse_ipv4(text)?))
}

/// Requires a digit, which excludes source code paths such as `face::add`.
pub fn validate_ipv6(text: &[u8]) -> Option<usize> {
    str::from_utf8(text).ok()?.parse::<Ipv6Addr>().ok()?;
    accept_if(text, text.iter().any(u8::is_ascii_digit))
}
