//! Distinguishes a literal credential from a placeholder and from code that refers to a credential.

use super::name::{contains_keyword, ends_with_word};
use crate::scan::detect::base64_values::append_decoded_text;
use crate::scan::detect::randomness::{Composition, is_identifier_like, is_random};
use crate::scan::detect::sets::{ByteSet, WordHash, WordList};

/// The text that documentation and masked output contain instead of a credential.
const STAND_IN_MARKERS: [&[u8]; 9] = [
    b"your",
    b"example",
    b"redacted",
    b"placeholder",
    b"changeme",
    b"xxxx",
    b"****",
    b"...",
    b"hidden",
];

#[expect(clippy::indexing_slicing, reason = "runs at compile time")]
const MARKER_SUFFIXES: [u32; STAND_IN_MARKERS.len()] = {
    let (mut suffixes, mut index) = ([0; _], 0);
    while index < STAND_IN_MARKERS.len() {
        if let [.., a, b, c] = *STAND_IN_MARKERS[index] {
            suffixes[index] = u32::from_be_bytes([0, a, b, c]);
        }
        index += 1;
    }
    suffixes
};

/// A longer value may contain one of `STAND_IN_MARKERS` by chance.
const MAX_STAND_IN_BYTES: usize = 35;

/// The words of eight or more letters that describe a password field.
static SCHEMA_WORDS: WordList = WordList::new(
    "required optional undefined disabled encrypted sensitive filtered nullable incorrect \
     unchanged generated",
);

static ALPHANUMERIC_BYTES: ByteSet = ByteSet::from_alphanumeric(b"");
static EXPRESSION_BYTES: ByteSet = ByteSet::from_alphanumeric(b"_$.:?");
static NON_WORD_BYTES: ByteSet = ByteSet::new(b"0123456789!@#$%^&*");

/// The classification of a value by its surrounding syntax.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// It is a string literal, or the value of an environment variable.
    Literal,
    /// It is unquoted, and may be a scalar in a configuration file or an expression.
    Ambiguous,
    /// It is unquoted, and terminated as an expression is.
    Expression,
    /// It is unquoted, follows an operator with spaces, and is terminated by a semicolon.
    Statement,
}

/// Returns whether `value` is a template, a variable reference or a masked value.
pub fn is_stand_in(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-:".contains(byte))
            && (!name.iter().any(u8::is_ascii_lowercase) || Composition::new(name).is_word_like())
    };
    let is_template = match value {
        [b'$' | b'#' | b'%' | b'{', b'{', ..] | [b'$' | b'%' | b'(', b'(', ..] => true,
        [b'<', .., b'>'] | [b'{', .., b'}'] | [b'[', .., b']'] | [b'+', .., b'+'] => true,
        [b'%', b's' | b'v'] | [b'<', b'%', ..] => true,
        [b'%', name @ .., b'%'] | [b'@', name @ .., b'@'] | [b'$', name @ ..] => is_name(name),
        // A YAML tag, such as `!vault`.
        [b'!', name @ ..] => name.iter().all(u8::is_ascii_alphabetic) && is_name(name),
        _ => false,
    };
    is_template
        || value.array_windows().any(|pair| pair == b"${")
        || is_masked(value)
        || is_constant_name(value)
        || value.starts_with(b"weir-redacted-")
        || value.len() <= MAX_STAND_IN_BYTES && contains_stand_in_marker(value)
}

/// Returns whether `value` has been overwritten with a long run of `x`, as in `ghp_xxxxxxxxxxxx…`.
pub fn is_masked(value: &[u8]) -> bool {
    const MIN_RUN: usize = 12;
    let is_mask = |byte: &u8| byte.eq_ignore_ascii_case(&b'x');
    // Every such run contains a whole aligned chunk of half its length.
    value.as_chunks::<{ MIN_RUN / 2 }>().0.iter().any(|chunk| chunk.iter().all(is_mask))
        && value.split(|byte| !is_mask(byte)).any(|run| run.len() >= MIN_RUN)
}

fn contains_stand_in_marker(value: &[u8]) -> bool {
    let (mut last_bytes, lowercase) = (0_u32, value.iter().map(|byte| byte | 0x20));
    // The last three bytes are compared as one integer before a marker is compared in full.
    (1..).zip(lowercase).any(|(len, byte)| {
        last_bytes = (last_bytes << 8 | u32::from(byte)) & 0xff_ffff;
        MARKER_SUFFIXES.contains(&last_bytes)
            && STAND_IN_MARKERS
                .iter()
                .any(|marker| ends_with_word(value.get(..len).unwrap_or_default(), marker))
    })
}

fn is_constant_name(value: &[u8]) -> bool {
    value.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        && value.contains(&b'_')
        && !is_random(value)
}

/// Returns whether `value` locates a credential, as a path, a URL or an ARN does.
fn is_location(value: &[u8]) -> bool {
    let is_path = matches!(
        value,
        [b'/', ..] | [b'.' | b'~', b'/', ..] | [b'.', b'.', b'/', ..] | [_, b':', b'\\' | b'/', ..]
    );
    (is_path || value.contains(&b'/') && Composition::new(value).is_word_like())
        && !is_random(value)
        || value.starts_with(b"arn:")
        || value.array_windows().any(|window| window == b"://")
}

/// Returns whether the unquoted `value` is a variable, a member access, a call or a type.
fn is_expression(value: &[u8], syntax: Syntax) -> bool {
    let is_bracketed = matches!(value, [b'(' | b'[' | b'{', ..]);
    let value = match value {
        [b'*' | b'@' | b'!' | b':' | b'#' | b'(' | b'[' | b'{' | b'-' | b'$', rest @ ..] => rest,
        _ => value,
    };
    let is_path_byte = |byte: &u8| EXPRESSION_BYTES.contains(*byte);
    let (path, rest) = value.split_at(value.iter().take_while(|byte| is_path_byte(byte)).count());
    let starts_like_identifier = |part: &[u8]| !part.first().is_some_and(u8::is_ascii_digit);
    let mut parts = path.split(|byte| matches!(byte, b'.' | b':'));
    if path.is_empty() || !parts.all(starts_like_identifier) {
        return false;
    }
    let composition = Composition::new(path);
    if composition.word_count == 0 && path.len() > 3 && syntax != Syntax::Statement {
        return false;
    }
    let has_member = path.contains(&b'.') || path.array_windows().any(|pair| pair == b"::");
    let is_readable = composition.is_word_like() || !is_random(path) && composition.word_count > 0;
    let is_variable_name = || is_readable || composition.word_count > 0 && contains_keyword(path);
    match (rest, syntax) {
        _ if is_readable && is_bracketed => true,
        ([], Syntax::Statement) => true,
        ([b'(' | b'[' | b'{' | b'<', ..] | [b'-', b'>', ..] | [b'-'] | [b'!', b'(', ..], _) => {
            is_readable || syntax != Syntax::Literal && path.len() <= 3
        }
        ([] | [b'!'], Syntax::Literal) => has_member && is_identifier_like(path),
        ([] | [b'!'], _) if has_member => is_variable_name(),
        ([], Syntax::Expression) => {
            composition.digit_count < 3 && is_variable_name() || is_identifier_like(path)
        }
        // `hunter2` and `SuperSecret1` are passwords, but `hashedPassword2` and `bytes32` are not.
        ([], Syntax::Ambiguous) => {
            let is_capitalized_with_digit =
                matches!(path, [b'A'..=b'Z', .., b'a'..=b'z', b'0'..=b'9']);
            let is_long_name = composition.word_count > 2
                && composition.digit_count < 3
                && path.first().is_some_and(u8::is_ascii_lowercase);
            is_long_name && contains_keyword(path)
                || is_identifier_like(path)
                    && !is_capitalized_with_digit
                    && (composition.word_count > 1
                        || composition.digit_count != 1
                        || path
                            .iter()
                            .skip(1)
                            .any(|byte| byte.is_ascii_uppercase() || *byte == b'_')
                        || contains_keyword(path))
        }
        _ => false,
    }
}

/// Returns whether `value` is not a literal credential, whatever its label is.
pub fn is_reference(value: &[u8], is_quoted: bool, syntax: Syntax) -> bool {
    // Most real credentials are decided here: they have neither punctuation nor a word.
    if syntax != Syntax::Statement
        && value.iter().all(|&byte| ALPHANUMERIC_BYTES.contains(byte))
        && Composition::new(value).word_count == 0
    {
        return memchr::memchr2(b'x', b'X', value).is_some() && is_stand_in(value);
    }
    let is_code = if is_quoted {
        value.contains(&b'.') && is_identifier_like(value)
    } else {
        is_expression(value, syntax)
    };
    is_code || is_stand_in(value) || is_location(value)
}

/// Returns whether `value` is unlike the words and numbers that follow a label in ordinary text.
pub fn is_password(value: &[u8]) -> bool {
    value.len() >= 6
        && value.iter().any(u8::is_ascii_alphabetic)
        && !value.starts_with(b"^")
        && !is_numeric_literal(value)
        && !is_version_or_date(value)
        && (value.iter().any(|byte| NON_WORD_BYTES.contains(*byte)) || is_random(value))
}

/// Returns whether `value` is hexadecimal, or a number with a type or a unit, such as `4096i32`.
fn is_numeric_literal(value: &[u8]) -> bool {
    let len =
        value.iter().take_while(|byte| byte.is_ascii_digit() || b"-_.".contains(byte)).count();
    match value.get(len..).unwrap_or_default() {
        _ if len == 0 => false,
        [b'x', digits @ ..] => {
            len == 1 && digits.iter().take(4).all(u8::is_ascii_hexdigit) && digits.len() < 20
        }
        [b'i' | b'u' | b'f', b'0'..=b'9', b'0'..=b'9'] => true,
        suffix => matches!(suffix, b"L" | b"UL" | b"u" | b"n" | b"s" | b"ms" | b"usize"),
    }
}

/// Returns whether `value` starts with three numbers, as `1.2.3-beta` and `2024-01-15T09:30` do.
fn is_version_or_date(value: &[u8]) -> bool {
    let value = value.strip_prefix(b"v").unwrap_or(value);
    let prefix = value.iter().take_while(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-'));
    prefix.filter(|byte| !byte.is_ascii_digit()).count() >= 2
}

/// Returns whether the value of a password's environment variable is a password. Any text is, unless
/// it describes or names one.
pub fn is_passphrase(value: &[u8]) -> bool {
    value.len() >= 8
        && value.iter().any(u8::is_ascii_alphabetic)
        && !SCHEMA_WORDS.contains(WordHash::new(value))
        && !contains_keyword(value)
}

/// Returns whether a literal that is only lowercase letters or only digits is a password, rather
/// than a type, a validation rule or a field name.
pub fn is_weak_password(value: &[u8]) -> bool {
    value.iter().all(u8::is_ascii_lowercase) && is_passphrase(value)
        || value.len() >= 8 && value.iter().all(u8::is_ascii_digit)
}

/// Returns the printable text that `value` encodes in base64, as in a Kubernetes Secret.
pub fn decode_printable(value: &[u8]) -> Option<Vec<u8>> {
    let mut decoded = Vec::new();
    (value.len() >= 8 && value.len().is_multiple_of(4) && append_decoded_text(value, &mut decoded))
        .then_some(())?;
    decoded.truncate(decoded.trim_ascii_end().len());
    decoded.iter().all(u8::is_ascii_graphic).then_some(decoded)
}
