//! Validators for what a pattern cannot express, such as checksums. A detector with `check: NAME`
//! uses the function `validate_NAME`.

mod contact;
mod credentials;
mod numbers;

pub use contact::*;
pub use credentials::*;
pub use numbers::*;

/// Takes the text that a pattern matched, and returns the length of the prefix that is a finding,
/// or `None` to reject the match.
pub type Check = fn(&[u8]) -> Option<usize>;

pub fn validate_any(text: &[u8]) -> Option<usize> {
    Some(text.len())
}

/// Accepts Unicode tag characters, except those of a regional flag emoji, which has up to six
/// letters or digits and a cancel tag.
pub fn validate_hidden_tags(text: &[u8]) -> Option<usize> {
    let is_flag = text.len() <= 7 * 4 && text.ends_with("\u{e007f}".as_bytes());
    accept_if(text, !is_flag)
}

fn accept_if(text: &[u8], is_valid: bool) -> Option<usize> {
    is_valid.then_some(text.len())
}

/// Iterates over the numeric values of the digits in `text`.
fn iterate_digits(text: &[u8]) -> impl DoubleEndedIterator<Item = u32> + Clone {
    text.iter().filter(|byte| byte.is_ascii_digit()).map(|byte| u32::from(byte - b'0'))
}

fn parse_number(digits: impl Iterator<Item = u32>) -> u64 {
    digits.fold(0, |number: u64, digit| number.wrapping_mul(10).wrapping_add(digit.into()))
}
