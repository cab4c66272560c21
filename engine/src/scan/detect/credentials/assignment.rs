//! Finds the value that is assigned to a credential's name.

use super::literal::{
    Syntax, decode_printable, is_passphrase, is_password, is_reference, is_weak_password,
};
use super::name::{Keyword, Name, find_name_end};
use super::record::{Key, find_member_value, find_sibling_value, read_key_of_name};
use super::value::{
    Delimiter, MAX_PADDING_BYTES, MIN_VALUE_BYTES, Value, ValueFormat, find_last_name_end,
    is_quote, is_tight_assignment, is_value_too_short, read_value, skip_padding,
};
use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::randomness::{Composition, is_hexadecimal, is_identifier_like, is_random};
use crate::scan::detect::sets::NAME_BYTES;

const MAX_PASSWORD_BYTES: usize = 256;
const MIN_KEY_BYTES: usize = 16;
const MAX_KEY_BYTES: usize = 8 << 10;

/// The cost of classifying a value, for each of its first `MAX_CLASSIFIED_BYTES` bytes.
const CLASSIFICATION_UNITS_PER_BYTE: usize = 10;
const MAX_CLASSIFIED_BYTES: usize = 64;

/// How a name is connected to its value.
enum Layout {
    /// `name = value` or `"name": value`. The operator ends at the offset.
    Operator(usize),
    /// `<name>value</name>`. The start tag ends at the offset.
    Element(usize),
    /// `"name": {"value": …}`. The members start at the offset.
    Wrapped(usize),
    /// `name: NAME` and `value: …` are members of one record. The key is the former's.
    Record(Key),
    /// The name and the value are adjacent cells or arguments. The separator ends at the offset.
    Adjacent(usize),
}

/// Finds the value of a password, secret or key, or of a token whose name is explicit.
pub fn parse_assignment(candidate: &mut Candidate<'_>) -> Option<()> {
    find_credential(candidate, |name| name.is_explicit || name.keyword != Keyword::Token)
}

/// Finds the value of a token whose name is not explicit, such as `DEPLOY_TOKEN`.
pub fn parse_token_assignment(candidate: &mut Candidate<'_>) -> Option<()> {
    find_credential(candidate, |name| !name.is_explicit)
}

fn find_credential(candidate: &mut Candidate<'_>, is_selected: fn(&Name) -> bool) -> Option<()> {
    let name_end = find_name_end(candidate);
    let layout = read_layout(candidate, name_end)?;
    if let Layout::Operator(offset) = layout
        && is_value_too_short(candidate, offset)
    {
        return None;
    }
    let name = Name::parse(candidate, name_end).filter(is_selected)?;
    let operator_end = match &layout {
        // The detector `tagged-password` matches this layout.
        Layout::Element(_) if name.keyword == Keyword::Password => return None,
        Layout::Operator(offset) | Layout::Element(offset) | Layout::Adjacent(offset) => *offset,
        Layout::Wrapped(offset) => find_member_value(candidate, *offset)?,
        Layout::Record(key) => find_sibling_value(candidate, key, name_end)?,
    };
    let is_record = matches!(layout, Layout::Record(_));
    let is_adjacent = matches!(layout, Layout::Adjacent(_));
    let may_fill_line = match layout {
        Layout::Operator(_) => name.is_uppercase || starts_line(candidate, name.span.start),
        Layout::Wrapped(_) | Layout::Record(_) => true,
        Layout::Element(_) | Layout::Adjacent(_) => false,
    };
    let max_len =
        if name.keyword == Keyword::Password { MAX_PASSWORD_BYTES } else { MAX_KEY_BYTES };
    let may_have_spaces = is_record && name.is_uppercase && name.keyword == Keyword::Password;
    let value = read_value(
        candidate,
        operator_end,
        ValueFormat { max_len, may_fill_line, may_have_spaces },
    )?;
    let text = candidate.get_slice(value.span.clone());
    if text.len() < MIN_VALUE_BYTES
        || matches!(layout, Layout::Element(_)) && candidate.get_byte(value.span.end) != b'<'
    {
        return None;
    }
    candidate.cost +=
        CLASSIFICATION_UNITS_PER_BYTE * text.len().min(MAX_CLASSIFIED_BYTES) + text.len();
    let syntax = classify_syntax(candidate, &name, &layout, &value);
    let is_credential = match name.keyword {
        Keyword::Password if is_adjacent => is_password(text) && !is_identifier_like(text),
        Keyword::Password => {
            let is_variable = name.is_uppercase
                && (is_record || is_tight_assignment(candidate, value.span.start));
            is_password(text)
                || syntax == Syntax::Literal && is_variable && is_passphrase(text)
                || decode_printable(text).is_some()
                || syntax == Syntax::Literal && is_weak_password(text)
        }
        _ if !name.is_explicit => {
            (name.is_uppercase || !is_adjacent) && is_implicit_key(candidate, &name, text)
        }
        // People choose values for variables such as `JWT_SECRET` as they choose passwords.
        Keyword::Secret if name.is_uppercase && !is_adjacent && !text.contains(&b'-') => {
            is_password(text) || decode_printable(text).is_some()
        }
        _ => text.len() >= MIN_KEY_BYTES && is_random(text) || decode_printable(text).is_some(),
    };
    if is_credential && !is_reference(text, value.delimiter == Delimiter::Quotes, syntax) {
        candidate.spans.push(value.span.clone());
    }
    // The value of a record may be far from its name, with other names in between.
    if !matches!(layout, Layout::Record(_) | Layout::Wrapped(_)) {
        candidate.resume_offset = if candidate.spans.is_empty() {
            find_last_name_end(candidate, &value.span) - 1
        } else {
            value.span.end
        };
    }
    Some(())
}

/// Reads the syntax after a name that ends at `name_end`.
fn read_layout(candidate: &mut Candidate<'_>, name_end: usize) -> Option<Layout> {
    let is_quoted = is_quote(candidate.get_byte(name_end));
    let mut offset = name_end + usize::from(is_quoted);
    offset += match candidate.get_suffix(offset) {
        [b'*', b'*', ..] => 2,
        [b']', ..] => 1,
        _ => 0,
    };
    let next = skip_padding(candidate, offset);
    let operator_end = match candidate.get_suffix(next) {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'*', b'*', b' ', ..] => next + 3,
        [b'=', b'>', ..] | [b':' | b'?', b'=', ..] => next + 2,
        [b':', ..] if !is_quoted => skip_type_annotation(candidate, next + 1),
        [b'=' | b':', ..] => next + 1,
        [b'>', ..] if next == name_end => return Some(Layout::Element(next + 1)),
        // A setter, as in `setPassword("…")`.
        [b'(', b'"' | b'\'', ..] if next == name_end => return Some(Layout::Adjacent(next + 1)),
        _ => {
            let record = read_key_of_name(candidate, name_end).map(Layout::Record);
            return record
                .or_else(|| read_separator(candidate, name_end, next).map(Layout::Adjacent));
        }
    };
    let value_start = skip_padding(candidate, operator_end);
    Some(match candidate.get_suffix(value_start) {
        [b'{', b'"' | b'\'' | b' ' | b'\n' | b'\r', ..] => Layout::Wrapped(value_start + 1),
        // The YAML form of a wrapped value.
        [b'\n' | b'\r', ..] => {
            let start = candidate
                .skip_forward(value_start, MAX_PADDING_BYTES, |byte| byte.is_ascii_whitespace());
            let is_wrapped = candidate.get_suffix(start - 1).starts_with(b" value: ");
            Layout::Operator(if is_wrapped { start + b"value:".len() } else { operator_end })
        }
        _ => Layout::Operator(operator_end),
    })
}

/// Returns the end of the `=` in `name: Type = "…"`, or else `colon_end`.
fn skip_type_annotation(candidate: &mut Candidate<'_>, colon_end: usize) -> usize {
    let is_type_byte = |byte: u8| byte.is_ascii_alphabetic() || b" &'[]<>|?".contains(&byte);
    let end = candidate.skip_forward(colon_end, 24, is_type_byte);
    let has_initializer = candidate.get_suffix(end - 1).starts_with(b" = ");
    if has_initializer { end + 1 } else { colon_end }
}

/// Returns the end of the separator between two cells of a table or two elements of a pair. `next`
/// is the offset of the first token after the name.
fn read_separator(candidate: &mut Candidate<'_>, name_end: usize, next: usize) -> Option<usize> {
    let is_uppercase = candidate.get_byte_before(name_end).is_ascii_uppercase();
    match candidate.get_byte(next) {
        b'|' if candidate.get_byte(next + 1) == b' ' => Some(next + 1),
        b',' if is_quote(candidate.get_byte(name_end)) => {
            let start = candidate.skip_backward(name_end, 64, |byte| NAME_BYTES.contains(byte));
            let before =
                candidate.skip_backward(start.checked_sub(1)?, MAX_PADDING_BYTES, |byte| {
                    byte.is_ascii_whitespace()
                });
            let value_start = candidate
                .skip_forward(next + 1, MAX_PADDING_BYTES, |byte| byte.is_ascii_whitespace());
            let is_first = matches!(candidate.get_byte_before(before), b'(' | b'[' | b'\n');
            (is_first && is_quote(candidate.get_byte(value_start))).then_some(value_start)
        }
        b',' if is_uppercase && candidate.get_byte(next + 1) > b' ' => Some(next + 1),
        _ if is_quote(candidate.get_byte(name_end)) => None,
        // A command-line option.
        _ if next > name_end && candidate.get_slice(0..name_end).ends_with(b"-password") => {
            let start = candidate.skip_backward(name_end, 64, |byte| NAME_BYTES.contains(byte));
            (candidate.get_byte(start) == b'-' && candidate.get_byte(next) != b'-').then_some(next)
        }
        // `ENV NAME value`, or columns that are aligned with spaces.
        _ => (next > name_end + usize::from(!is_uppercase)
            || candidate.get_byte(name_end) == b'\t')
            .then_some(next),
    }
}

fn starts_line(candidate: &mut Candidate<'_>, offset: usize) -> bool {
    let start = candidate.skip_backward(offset, MAX_PADDING_BYTES, |byte| b" \t-".contains(&byte));
    matches!(candidate.get_byte_before(start), b'\n' | b'"' | 0)
}

fn classify_syntax(
    candidate: &Candidate<'_>,
    name: &Name,
    layout: &Layout,
    value: &Value,
) -> Syntax {
    let is_tight = is_tight_assignment(candidate, value.span.start);
    let is_argument = matches!(
        candidate.get_suffix(value.span.end),
        [b')', ..] | [b',', b' ' | b'\n' | b'\r', ..]
    );
    // As in a connection string, a query string or a command-line option.
    let is_parameter = matches!(candidate.get_byte_before(name.span.start), b';' | b'?' | b'&')
        || candidate.get_byte(name.span.start) == b'-';
    match value.delimiter {
        Delimiter::Quotes => Syntax::Literal,
        _ if is_tight && (name.is_uppercase || is_parameter) && !is_argument => Syntax::Literal,
        Delimiter::LineEnd
            if matches!(layout, Layout::Record(_))
                && candidate.get_byte_before(name.span.start) == b' ' =>
        {
            Syntax::Literal
        }
        Delimiter::Punctuation if !is_tight && candidate.get_byte(value.span.end) == b';' => {
            Syntax::Statement
        }
        Delimiter::Punctuation => Syntax::Expression,
        _ => Syntax::Ambiguous,
    }
}

/// A name such as `vendor_key` is as likely to hold an id or a cursor, so both the name's context
/// and the value must be typical of a credential.
fn is_implicit_key(candidate: &mut Candidate<'_>, name: &Name, value: &[u8]) -> bool {
    let is_uuid = value.len() == 36 && is_hexadecimal(value) && value.contains(&b'-');
    if name.is_uppercase {
        return !is_uuid
            && (value.len() >= MIN_KEY_BYTES && is_random(value)
                || decode_printable(value).is_some());
    }
    // A cursor in base64 encodes a structure, but a token in a Kubernetes Secret encodes random text.
    let is_random_text = |text: Vec<u8>| {
        text.len() >= MIN_KEY_BYTES
            && text.iter().all(u8::is_ascii_alphanumeric)
            && is_random(&text)
    };
    if name.keyword == Keyword::Token && decode_printable(value).is_some_and(is_random_text) {
        return true;
    }
    // In JSON and in URLs, APIs use such names for handles that the client must send back.
    let is_api_field = is_quote(candidate.get_byte(name.span.end))
        || matches!(candidate.get_byte_before(name.span.start), b'?' | b'&' | b';');
    // In source code, a variable such as `server_key` holds a public key as often as a private one.
    let is_setting = name.keyword == Keyword::Token || starts_line(candidate, name.span.start);
    !is_api_field
        && is_setting
        && value.len() >= 20
        && Composition::new(value).has_mixed_case()
        && is_random(value)
}
