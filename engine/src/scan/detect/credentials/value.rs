//! Delimits the value that follows an assignment operator, in code, configuration or prose.

use std::ops::Range;

use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::sets::{ByteSet, NAME_BYTES};

/// The maximum width of the indentation or alignment between two tokens.
pub const MAX_PADDING_BYTES: usize = 80;

pub const MIN_VALUE_BYTES: usize = 6;

/// The bytes that end an unquoted value are those outside this set.
static UNQUOTED_BYTES: ByteSet = ByteSet::from_alphanumeric(b"!#$%(*+-./:=?@[^_{|~");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    /// The value is a string literal.
    Quotes,
    /// The value extends to the end of its line, as in an environment file or in YAML.
    LineEnd,
    /// The value is followed by `,`, `;` or a closing bracket, as an expression is.
    Punctuation,
    /// The value is followed by other text.
    Other,
}

pub struct Value {
    pub span: Range<usize>,
    pub delimiter: Delimiter,
}

pub fn is_quote(byte: u8) -> bool {
    matches!(byte, b'"' | b'\'' | b'`')
}

pub fn skip_padding(candidate: &mut Candidate<'_>, start: usize) -> usize {
    candidate.skip_forward(start, MAX_PADDING_BYTES, |byte| matches!(byte, b' ' | b'\t'))
}

fn skip_whitespace(candidate: &mut Candidate<'_>, start: usize) -> usize {
    candidate.skip_forward(start, MAX_PADDING_BYTES, |byte| byte.is_ascii_whitespace())
}

/// Returns whether a line, the text, or the JSON string that contains the text ends at `offset`.
pub fn is_line_end(candidate: &Candidate<'_>, offset: usize) -> bool {
    matches!(
        candidate.get_suffix(offset),
        [] | [b'\n' | b'\r' | 0, ..]
            | [b'"']
            | [b'"', b',' | b'}' | b']' | b'\n', ..]
            | [b' ', b'#', ..]
    )
}

/// A fast test that rejects most assignments in source code before their name is classified.
pub fn is_value_too_short(candidate: &mut Candidate<'_>, operator_end: usize) -> bool {
    let start = skip_padding(candidate, operator_end);
    !matches!(candidate.get_byte(start), b'|' | b'>' | b'\r' | b'\n')
        && candidate.skip_forward(start, MIN_VALUE_BYTES, |byte| byte > b' ')
            < start + MIN_VALUE_BYTES
}

/// What a value may consist of, given its name and layout.
#[derive(Clone, Copy)]
pub struct ValueFormat {
    pub max_len: usize,
    /// True if an unquoted value that extends to the end of its line may contain any punctuation.
    pub may_fill_line: bool,
    /// True if a quoted value may contain spaces.
    pub may_have_spaces: bool,
}

/// Reads the value after an operator that ends at `operator_end`.
pub fn read_value(
    candidate: &mut Candidate<'_>,
    operator_end: usize,
    format: ValueFormat,
) -> Option<Value> {
    let ValueFormat { max_len, may_fill_line, .. } = format;
    let mut start = skip_padding(candidate, operator_end);
    match candidate.get_suffix(start) {
        // A YAML block scalar starts on the next line.
        [b'|' | b'>', b'\n' | b'\r', ..] | [b'|' | b'>', b'-', b'\n' | b'\r', ..] => {
            start = skip_whitespace(candidate, start + 2);
        }
        // A formatter moves a long string literal to the next line.
        [b'\n' | b'\r', ..] if candidate.get_byte_before(operator_end) == b'=' => {
            start = skip_whitespace(candidate, start);
            is_quote(candidate.get_byte(start)).then_some(())?;
        }
        // `NAME= command` assigns an empty value.
        _ if start > operator_end && is_tight_assignment(candidate, operator_end) => {
            is_quote(candidate.get_byte(start)).then_some(())?;
        }
        [b'b' | b'r' | b'u' | b'@', b'"' | b'\'', ..] => start += 1,
        _ => {}
    }
    if is_quote(candidate.get_byte(start)) {
        return read_quoted_value(candidate, start, format);
    }
    let mut end = candidate.skip_forward(start, max_len + 1, |byte| UNQUOTED_BYTES.contains(byte));
    if end - start > max_len {
        if start - candidate.offset < MAX_PADDING_BYTES {
            candidate.resume_offset = find_last_name_end(candidate, &(start..end)) - 1;
        }
        return None;
    }
    if may_fill_line && !is_line_end(candidate, end) {
        let line_end = find_unbroken_line_end(candidate, end, max_len - (end - start));
        end = line_end.unwrap_or(end);
    }
    let delimiter = match candidate.get_byte(end) {
        _ if is_line_end(candidate, end) => Delimiter::LineEnd,
        b',' | b';' | b')' | b']' | b'}' => Delimiter::Punctuation,
        b'<' if candidate.get_byte(end + 1) != b'/' => Delimiter::Punctuation,
        _ => Delimiter::Other,
    };
    // A full stop ends the sentence that contains the value.
    end -= usize::from(end > start && candidate.get_byte_before(end) == b'.');
    Some(Value { span: start..end, delimiter })
}

/// Returns the offset of the last operator inside `span`, or else its start. In a rejected value such
/// as `key=key=…`, only the last name can start another assignment, so the others are skipped.
pub fn find_last_name_end(candidate: &Candidate<'_>, span: &Range<usize>) -> usize {
    let value = candidate.get_slice(span.clone());
    let len = value.iter().rposition(|&byte| byte != b'=').unwrap_or(0);
    span.start + memchr::memrchr2(b'=', b':', value.get(..len).unwrap_or_default()).unwrap_or(0)
}

/// Returns whether the operator that ends at `operator_end` is `=` with no space before it.
pub fn is_tight_assignment(candidate: &Candidate<'_>, operator_end: usize) -> bool {
    matches!(candidate.get_slice(0..operator_end), [.., last, b'='] if NAME_BYTES.contains(*last))
}

fn read_quoted_value(
    candidate: &mut Candidate<'_>,
    opening: usize,
    format: ValueFormat,
) -> Option<Value> {
    let (quote, start) = (candidate.get_byte(opening), opening + 1);
    // This quote closes a string that ends with the label, as in `"Password:", next`.
    if matches!(candidate.get_byte(start), b',' | b';' | b':' | b')' | b']' | b'}') {
        return None;
    }
    let mut end = start;
    loop {
        let limit = format.max_len.checked_sub(end - start)?;
        end = candidate.skip_forward(end, limit, |byte| {
            byte != quote && (byte > b' ' || byte == b' ' && format.may_have_spaces)
        });
        (candidate.get_byte(end) == quote).then_some(())?;
        // Normalization has removed the backslash of an escaped quote inside the value.
        if end == start || !candidate.get_byte(end + 1).is_ascii_alphanumeric() {
            return Some(Value { span: start..end, delimiter: Delimiter::Quotes });
        }
        end += 1;
    }
}

/// Returns the end of the line, if the text from `start` to there continues an unquoted value.
fn find_unbroken_line_end(
    candidate: &mut Candidate<'_>,
    start: usize,
    limit: usize,
) -> Option<usize> {
    let end =
        candidate.skip_forward(start, limit, |byte| byte.is_ascii_graphic() && !is_quote(byte));
    let rest = candidate.get_slice(start..end);
    let has_next_assignment = rest.contains(&b'=')
        && matches!(
            rest,
            [b'&' | b';' | b',', b'A'..=b'Z' | b'a'..=b'z', b'A'..=b'Z' | b'a'..=b'z' | b'_', ..]
        );
    let ends_expression =
        matches!(rest, [.., b',' | b';' | b'\\'] | [b')' | b']' | b'}'] | [b'<', b'/', ..]);
    (is_line_end(candidate, end) && !has_next_assignment && !ends_expression).then_some(end)
}
