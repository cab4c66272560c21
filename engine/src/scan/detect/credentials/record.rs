//! Finds the value in a record that has the name and the value as separate members, such as
//! `{"name": "DB_PASSWORD", "value": "…"}`.
//!
//! The search follows brackets, quotes and indentation instead of one grammar. It therefore covers
//! JSON, YAML, TOML, HCL, XML and the literals of programming languages, also when they are
//! truncated or have line numbers. It never leaves the record.

use super::name::get_last_word;
use super::value::{MAX_PADDING_BYTES, is_quote};
use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::sets::{ByteSet, NAME_BYTES, WordHash, WordList};
use crate::scan::detect::window::{MAX_LOOKAHEAD, MAX_LOOKBEHIND};

const MAX_KEY_BYTES: usize = 32;
const MAX_NAME_BYTES: usize = 128;

/// The bytes of a name that is a member's value, such as `/prod/db/password`.
static PATH_BYTES: ByteSet = ByteSet::from_alphanumeric(b"_-./");

/// The bytes that the search skips without further checks.
static PLAIN_BYTES: ByteSet = ByteSet::from_alphanumeric(b" \t\r_-.,/@+*#$%&!?;|~^\\");

static NAME_KEYS: WordList =
    WordList::new("name key variable var field label setting property attribute parameter");

/// A property list has `<key>` and `<string>`, and AWS Secrets Manager has `SecretString`.
static VALUE_KEYS: WordList = WordList::new("value val string");

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Name,
    Value,
    Other,
}

/// The key of a record's member.
pub struct Key {
    role: Role,
    /// The offset of the key, including its opening quote.
    start: usize,
    /// The key's last word, which distinguishes `name` from `key`.
    word: WordHash,
    /// `:`, `=`, or the `>` that ends an XML start tag.
    operator: u8,
    is_quoted: bool,
}

/// The position of a key that is the first token on its line.
#[derive(Clone, Copy)]
struct Indentation {
    column: usize,
    /// True if the line starts an item of a YAML sequence.
    has_dash: bool,
}

/// If the name that ends at `name_end` is the value of a member such as `name`, returns its key.
pub fn read_key_of_name(candidate: &mut Candidate<'_>, name_end: usize) -> Option<Key> {
    let quote = candidate.get_byte(name_end);
    let start = if is_quote(quote) {
        let is_name_byte = |byte| PATH_BYTES.contains(byte) || byte == b' ' || byte == b':';
        let start = candidate.skip_backward(name_end, MAX_NAME_BYTES, is_name_byte);
        (candidate.get_byte_before(start) == quote).then(|| start - 1)
    } else {
        None
    };
    let start = start.unwrap_or_else(|| {
        candidate.skip_backward(name_end, MAX_NAME_BYTES, |byte| PATH_BYTES.contains(byte))
    });
    let operator_end = candidate.skip_backward(start, MAX_PADDING_BYTES, |byte| byte == b' ');
    let operator = match candidate.get_slice(0..operator_end) {
        [.., b'=', b'>'] => operator_end - 2,
        [.., b':' | b'=' | b'>'] => operator_end - 1,
        _ => return None,
    };
    read_key(candidate, operator).filter(|key| key.role == Role::Name)
}

/// Reads the key before the operator at `operator_offset`.
fn read_key(candidate: &mut Candidate<'_>, operator_offset: usize) -> Option<Key> {
    let operator = candidate.get_byte(operator_offset);
    let mut end = candidate.skip_backward(operator_offset, MAX_PADDING_BYTES, |byte| byte == b' ');
    let is_quoted = is_quote(candidate.get_byte_before(end));
    end -= usize::from(is_quoted);
    let start = candidate.skip_backward(end, MAX_KEY_BYTES, |byte| NAME_BYTES.contains(byte));
    if start == end || operator == b'>' && candidate.get_byte_before(start) != b'<' {
        return None;
    }
    candidate.cost += 12;
    let word = WordHash::new(get_last_word(candidate.get_slice(start..end)));
    let role = if NAME_KEYS.contains(word) {
        Role::Name
    } else if VALUE_KEYS.contains(word) {
        Role::Value
    } else {
        Role::Other
    };
    Some(Key {
        role,
        start: start.saturating_sub(usize::from(is_quoted)),
        word,
        operator,
        is_quoted,
    })
}

/// Returns `None` if anything but indentation, a dash or a line number precedes `key` on its line.
fn read_indentation(candidate: &mut Candidate<'_>, key: &Key) -> Option<Indentation> {
    let is_margin =
        |byte: u8| byte.is_ascii_digit() || !byte.is_ascii() || b" \t-+:|".contains(&byte);
    let line_start = candidate.skip_backward(key.start, 2 * MAX_PADDING_BYTES, is_margin);
    let margin = candidate.get_slice(line_start..key.start);
    // `grep` and `diff` also write a dash, but further from the key.
    let has_dash = margin.ends_with(b"- ") || margin.ends_with(b" -   ");
    matches!(candidate.get_byte_before(line_start), b'\n' | b'"' | 0)
        .then_some(Indentation { column: margin.len(), has_dash })
}

/// Returns the end of the operator of the `value` member in the record of `name_key`.
pub fn find_sibling_value(
    candidate: &mut Candidate<'_>,
    name_key: &Key,
    name_end: usize,
) -> Option<usize> {
    let indentation = read_indentation(candidate, name_key).filter(|_| name_key.operator != b'>');
    let search = Search { name_key: Some(name_key), indentation, is_forward: true };
    let start = name_end + usize::from(is_quote(candidate.get_byte(name_end)));
    search.find_value(candidate, start).or_else(|| {
        let is_first_member = indentation.is_some_and(|indentation| indentation.has_dash);
        (!is_first_member).then_some(())?;
        Search { is_forward: false, ..search }.find_value(candidate, name_key.start)
    })
}

/// Returns the end of the operator of the `value` member in the object whose members follow `start`.
pub fn find_member_value(candidate: &mut Candidate<'_>, start: usize) -> Option<usize> {
    Search { name_key: None, indentation: None, is_forward: true }.find_value(candidate, start)
}

/// A scan over the members of a record in one direction.
#[derive(Clone, Copy)]
struct Search<'a> {
    name_key: Option<&'a Key>,
    /// The indentation of `name_key`.
    indentation: Option<Indentation>,
    is_forward: bool,
}

impl Search<'_> {
    /// A backward search accepts a value only when it reaches the start of the record. If it reaches
    /// another name first, the value belongs to that name.
    fn find_value(self, candidate: &mut Candidate<'_>, start: usize) -> Option<usize> {
        let operator = self.name_key.map_or(b':', |key| key.operator);
        // In YAML, an apostrophe inside an unquoted scalar does not start a string.
        let has_strings = operator == b'='
            || self.name_key.is_none_or(|key| key.is_quoted)
            || self.indentation.is_none() && operator == b':';
        let (mut offset, mut depth, mut value) = (start, 0_usize, None);
        loop {
            let position =
                self.find_next(candidate, start, &mut offset, |byte| PLAIN_BYTES.contains(byte));
            let Some(position) = position else { return value.filter(|_| offset == 0) };
            match candidate.get_byte(position) {
                quote @ (b'"' | b'\'') if has_strings => {
                    self.find_next(candidate, start, &mut offset, |byte| {
                        byte != quote && byte != 0
                    })?;
                }
                bracket @ (b'{' | b'[' | b'(' | b'}' | b']' | b')') => {
                    if matches!(bracket, b'{' | b'[' | b'(') == self.is_forward {
                        depth += 1;
                    } else if depth > 0 {
                        depth -= 1;
                    } else {
                        return value;
                    }
                }
                // A blank line ends a TOML table, and an angle bracket ends a tag's attributes.
                b'\n'
                    if operator == b'='
                        && depth == 0
                        && candidate.get_byte(position + 1) == b'\n' =>
                {
                    return value;
                }
                b'<' if operator == b'=' && depth == 0 => return value,
                0 => return value,
                byte if byte == operator && depth == 0 => {
                    let Some(key) = read_key(candidate, position) else { continue };
                    let (mut is_sibling, mut starts_record) = (true, false);
                    if let Some(expected) = self.indentation
                        && let Some(actual) = read_indentation(candidate, &key)
                    {
                        // One column of tolerance allows for line numbers of different widths.
                        if actual.column + 1 < expected.column {
                            return value;
                        }
                        is_sibling = actual.column <= expected.column + 1;
                        starts_record = is_sibling && actual.has_dash;
                    }
                    let is_next_name =
                        self.name_key.is_some_and(|name_key| name_key.word == key.word);
                    if is_sibling && is_next_name || starts_record && self.is_forward {
                        return None;
                    }
                    if is_sibling && key.role == Role::Value {
                        value = Some(
                            position
                                + 1
                                + usize::from(candidate.get_suffix(position).starts_with(b"=>")),
                        );
                    }
                    if starts_record || value.is_some() && self.is_forward {
                        return value;
                    }
                }
                _ => {}
            }
        }
    }

    /// Moves `offset` past the next byte that `is_skipped` rejects, and returns that byte's offset.
    #[inline(always)]
    fn find_next(
        self,
        candidate: &mut Candidate<'_>,
        start: usize,
        offset: &mut usize,
        is_skipped: impl Fn(u8) -> bool,
    ) -> Option<usize> {
        candidate.cost += 4;
        if self.is_forward {
            let limit = (MAX_LOOKAHEAD / 2).checked_sub(*offset - start)?;
            *offset = candidate.skip_forward(*offset, limit, is_skipped) + 1;
            (*offset <= candidate.text.len()).then(|| *offset - 1)
        } else {
            let limit = MAX_LOOKBEHIND.checked_sub(start - *offset)?;
            *offset = candidate.skip_backward(*offset, limit, is_skipped);
            *offset = offset.checked_sub(1)?;
            Some(*offset)
        }
    }
}
