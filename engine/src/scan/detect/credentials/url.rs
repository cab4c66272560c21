//! Finds the password in a URL's authority.

use super::literal::is_stand_in;

use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::sets::{ByteSet, WordHash, WordList};

const MAX_USER_INFO_BYTES: usize = 2 << 10;
const MAX_HOST_BYTES: usize = 64;

static USER_INFO_BYTES: ByteSet = ByteSet::from_alphanumeric(b"!$%&'()*+,-.:;=[]^_{|}~");

/// What documentation writes in the position of the password.
static FIELD_NAMES: WordList = WordList::new("password pass passwd pwd secret token x-oauth-basic");

/// Parses `://user:password@host` around the first `@`, which ends at `candidate.offset`.
pub fn parse_url_password(candidate: &mut Candidate<'_>) -> Option<()> {
    let mut end = candidate.offset.checked_sub(1)?;
    let is_user_info = |byte: u8| USER_INFO_BYTES.contains(byte) || !byte.is_ascii();
    let start = candidate.skip_backward(end, MAX_USER_INFO_BYTES, is_user_info);
    candidate.get_slice(0..start).ends_with(b"://").then_some(())?;
    // The user name and the password may each contain an unescaped `@`.
    for _ in 0..2 {
        let next = candidate
            .skip_forward(end + 1, MAX_HOST_BYTES, |byte| is_user_info(byte) && byte != b',');
        end = if candidate.get_byte(next) == b'@' { next } else { end };
    }
    let start = start + memchr::memchr(b':', candidate.get_slice(start..end))? + 1;
    let password = candidate.get_slice(start..end);
    candidate.cost += 4 * password.len();
    let is_field_name = password.is_empty() || FIELD_NAMES.contains(WordHash::new(password));
    let has_host = matches!(candidate.get_byte(end + 1), b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'[' | b'$' | b'/');
    if has_host && !is_field_name && !is_stand_in(password) {
        candidate.resume_offset = end + 1;
        candidate.spans.push(start..end);
    }
    Some(())
}
