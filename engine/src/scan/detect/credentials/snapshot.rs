//! Finds the value of a password field in a browser's accessibility snapshot.

use super::literal::is_stand_in;

use super::value::{MAX_PADDING_BYTES, is_line_end};
use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::sets::{WordHash, WordList};

const MAX_LABEL_BYTES: usize = 96;
const MAX_ATTRIBUTE_BYTES: usize = 128;
const MAX_VALUE_BYTES: usize = 512;

static CREDENTIAL_WORDS: WordList = WordList::new(
    "password passphrase passcode pin secret token passwort kennwort passe contraseña senha \
     密码 パスワード",
);

static KEY_QUALIFIERS: WordList = WordList::new("api access private license");

/// As in "Token name", "Password hint" and "E-mail for password reset".
static OTHER_FIELD_WORDS: WordList =
    WordList::new("name hint description question length search reset");

/// Parses what follows `textbox "`: `Password" [ref=e12]: value` in Playwright's format, or
/// `Password" value="value"` in that of Chrome DevTools.
pub fn parse_snapshot_field(candidate: &mut Candidate<'_>) -> Option<()> {
    let label_end = candidate
        .skip_forward(candidate.offset, MAX_LABEL_BYTES, |byte| byte != b'"' && byte != b'\n');
    let label = candidate.get_slice(candidate.offset..label_end);
    candidate.cost += 4 * label.len();
    (candidate.get_byte(label_end) == b'"' && is_credential_label(label)).then_some(())?;

    let is_attribute_byte = |byte| !matches!(byte, b':' | b'"' | b'\n');
    let attributes_end =
        candidate.skip_forward(label_end + 1, MAX_ATTRIBUTE_BYTES, is_attribute_byte);
    let mut start = match candidate.get_suffix(attributes_end) {
        [b':', b' ', ..] => attributes_end + 2,
        [b':', b'\r' | b'\n', ..] => find_text_child(candidate, attributes_end + 1)?,
        [b'"', ..] if candidate.get_slice(0..attributes_end).ends_with(b" value=") => {
            attributes_end
        }
        _ => return None,
    };
    let is_quoted = candidate.get_byte(start) == b'"';
    start += usize::from(is_quoted);
    let is_end = |&offset: &usize| match candidate.get_suffix(offset) {
        [b'"', b' ' | b'"' | b'\r', ..] => is_quoted,
        [b' ', ..] => false,
        _ => is_line_end(candidate, offset),
    };
    let end = (start..start + MAX_VALUE_BYTES).find(is_end);
    candidate.cost += 4 * end.map_or(MAX_VALUE_BYTES, |end| end - start);
    let value = candidate.get_slice(start..end?);
    // Browsers mask a value with bullets or asterisks.
    if value.iter().any(u8::is_ascii_alphanumeric) && !is_stand_in(value) {
        candidate.resume_offset = start + value.len();
        candidate.spans.push(start..start + value.len());
    }
    Some(())
}

/// A field with a placeholder lists its properties and its text on the following lines.
fn find_text_child(candidate: &mut Candidate<'_>, mut offset: usize) -> Option<usize> {
    for _ in 0..3 {
        offset = candidate
            .skip_forward(offset, 2 * MAX_PADDING_BYTES, |byte| byte.is_ascii_whitespace());
        if candidate.get_suffix(offset).starts_with(b"- text: ") {
            return Some(offset + b"- text: ".len());
        }
        candidate.get_suffix(offset).starts_with(b"- /").then_some(())?;
        offset = candidate.skip_forward(offset, MAX_ATTRIBUTE_BYTES, |byte| byte != b'\n') + 1;
    }
    None
}

fn is_credential_label(label: &[u8]) -> bool {
    let mut is_credential = false;
    let mut is_after_qualifier = false;
    for word in label.split(|byte| byte.is_ascii() && !byte.is_ascii_alphabetic()) {
        let hash = WordHash::new(word);
        if OTHER_FIELD_WORDS.contains(hash) {
            return false;
        }
        is_credential |= CREDENTIAL_WORDS.contains(hash)
            || is_after_qualifier && word.eq_ignore_ascii_case(b"key");
        is_after_qualifier = KEY_QUALIFIERS.contains(hash);
    }
    is_credential
}
