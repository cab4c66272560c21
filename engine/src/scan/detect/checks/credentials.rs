//! Validators for the credentials that patterns match.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::accept_if;
use crate::scan::detect::credentials::{is_masked, is_password, is_stand_in};
use crate::scan::detect::randomness::is_random;

/// Rejects a masked token, such as `ghp_xxxxxxxxxxxx…`.
pub fn validate_unmasked(text: &[u8]) -> Option<usize> {
    accept_if(text, !is_masked(text))
}

pub fn validate_random(text: &[u8]) -> Option<usize> {
    accept_if(text, is_random(text) && !is_stand_in(text))
}

/// Accepts a password without the full stop that may end its sentence.
pub fn validate_password(text: &[u8]) -> Option<usize> {
    let text = text.strip_suffix(b".").unwrap_or(text);
    accept_if(text, is_password(text) && !is_stand_in(text))
}

/// For the text after "the password is", where prose has `Base64-encoded` or `wrong!`.
pub fn validate_strong_password(text: &[u8]) -> Option<usize> {
    let classes = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
    let is_strong = classes.iter().all(|class| text.iter().any(class));
    validate_password(text).filter(|_| is_strong && !text.iter().any(|byte| b"-()".contains(byte)))
}

/// Accepts the base64 of `user:password`.
pub fn validate_basic_credentials(text: &[u8]) -> Option<usize> {
    let pair = STANDARD.decode(text).ok()?;
    accept_if(text, pair.contains(&b':') && pair.iter().all(u8::is_ascii_graphic))
}
