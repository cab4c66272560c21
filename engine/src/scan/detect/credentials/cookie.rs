//! Finds session values in `Cookie` and `Set-Cookie` headers.

use super::literal::{Syntax, is_reference};
use super::name::ends_with_word;
use super::record::{find_sibling_value, read_key_of_name};
use super::value::{MAX_PADDING_BYTES, is_quote, skip_padding};
use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::randomness::{is_hexadecimal, is_identifier_like, is_random};
use crate::scan::detect::sets::ByteSet;
use crate::scan::detect::window::MAX_LOOKAHEAD;

const MAX_NAME_BYTES: usize = 96;
const MAX_VALUE_BYTES: usize = 4 << 10;

static COOKIE_NAME_BYTES: ByteSet = ByteSet::from_alphanumeric(b"_-.!#$%*+|~");
static COOKIE_VALUE_BYTES: ByteSet = ByteSet::from_alphanumeric(b"_-.!#$%*+|~/:=@?^&");

/// A cookie whose name contains one of these authenticates its sender.
const SESSION_MARKERS: [&[u8]; 8] =
    [b"sess", b"sid", b"auth", b"token", b"jwt", b"login", b"remember", b"identity"];

/// The name prefixes of common analytics cookies, whose random values grant no access.
const ANALYTICS_PREFIXES: [&[u8]; 9] =
    [b"_ga", b"_gid", b"_gcl", b"_fb", b"_hj", b"__utm", b"ajs_", b"_pk_", b"_uet"];

/// Finds the session values in the list of cookies that follows the word `cookie`.
pub fn parse_cookie_header(candidate: &mut Candidate<'_>) -> Option<()> {
    let mut offset = find_header_value(candidate)?;
    while offset < candidate.offset + MAX_LOOKAHEAD - MAX_VALUE_BYTES {
        // Cookies are separated by semicolons, and several headers may be strings of an array.
        let is_separator = |byte| b" \t;,[".contains(&byte) || is_quote(byte);
        let mut name_start = candidate.skip_forward(offset, MAX_PADDING_BYTES, is_separator);
        if matches!(candidate.get_slice(offset..name_start), [.., b'['] | [.., b'"' | b'\'', b','])
        {
            let is_skipped = |byte: u8| byte.is_ascii_whitespace() || is_quote(byte);
            name_start = candidate.skip_forward(name_start, MAX_PADDING_BYTES, is_skipped);
        }
        let name_end = candidate
            .skip_forward(name_start, MAX_NAME_BYTES, |byte| COOKIE_NAME_BYTES.contains(byte));
        let name = candidate.get_slice(name_start..name_end);
        if name.is_empty() || candidate.get_byte(name_end) != b'=' {
            // An attribute without a value, such as `HttpOnly`.
            offset = name_end;
            (!name.is_empty() && b";,\"'".contains(&candidate.get_byte(offset))).then_some(())?;
            continue;
        }
        let start = name_end + 1 + usize::from(candidate.get_byte(name_end + 1) == b'"');
        offset = candidate
            .skip_forward(start, MAX_VALUE_BYTES, |byte| COOKIE_VALUE_BYTES.contains(byte));
        let value = candidate.get_slice(start..offset);
        if name.eq_ignore_ascii_case(b"expires") {
            offset = candidate.skip_forward(offset, 32, |byte| {
                byte.is_ascii_alphanumeric() || b" ,:-".contains(&byte)
            });
        } else if value.len() >= 6 {
            candidate.cost += 8 * (name.len() + value.len().min(96));
            if is_session_cookie(name, value) {
                candidate.spans.push(start..offset);
            }
        }
        candidate.resume_offset = offset;
    }
    Some(())
}

/// Returns the offset after the operator that separates the header's name from its value.
fn find_header_value(candidate: &mut Candidate<'_>) -> Option<usize> {
    let name_end =
        candidate.offset + usize::from(matches!(candidate.get_byte(candidate.offset), b's' | b'S'));
    let is_quoted = is_quote(candidate.get_byte(name_end));
    let next = skip_padding(candidate, name_end + usize::from(is_quoted));
    match candidate.get_suffix(next) {
        [b'=', b'>', ..] => Some(next + 2),
        [b':' | b'=', ..] => Some(next + 1),
        _ if ends_with_word(candidate.get_slice(0..name_end), b"--cookie") => Some(next),
        rest => match read_key_of_name(candidate, name_end) {
            Some(key) => find_sibling_value(candidate, &key, name_end),
            None => (is_quoted && rest.starts_with(b",")).then_some(next + 1),
        },
    }
}

fn is_session_cookie(name: &[u8], value: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    if matches!(&*name, b"path" | b"domain")
        || ANALYTICS_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    {
        return false;
    }
    let has_session_name = SESSION_MARKERS
        .iter()
        .any(|marker| name.windows(marker.len()).any(|window| window == *marker));
    let is_session_value = if has_session_name {
        let is_word = value.iter().all(u8::is_ascii_lowercase) && !is_random(value);
        !is_word
            && !is_identifier_like(value)
            && (value.len() >= 12 || value.iter().any(u8::is_ascii_alphabetic))
    } else {
        // Under another name, a UUID identifies a device or a visitor.
        value.len() >= 20 && is_random(value) && !(is_hexadecimal(value) && value.contains(&b'-'))
    };
    is_session_value && !is_reference(value, false, Syntax::Literal)
}
