//! C2SP signed notes, with Ed25519.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use weir_audit::keys::{PublicKey, SigningKey};

use crate::trust::{TrustedKey, TrustedKeys};

const SIGNATURE_PREFIX: &str = "\u{2014} ";
const ED25519: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidNoteError {
    #[error("is not in the expected form")]
    Malformed,
    #[error("is not signed by a trusted key with `role: collector`")]
    Untrusted,
}

/// A value that the collector signs as a note, with its origin as the key name.
pub trait SignedNote: Sized {
    fn from_text(text: &str) -> Option<Self>;
    fn get_origin(&self) -> &str;

    /// Parses `note` and verifies its signature. Returns the value and the key that signed it.
    fn open<'k>(
        note: &str,
        keys: &'k TrustedKeys,
    ) -> Result<(Self, &'k TrustedKey), InvalidNoteError> {
        let content: Self = parse(note)?;
        let signer = find_signer(note, content.get_origin(), keys)?;
        Ok((content, signer))
    }
}

pub fn parse<T: SignedNote>(note: &str) -> Result<T, InvalidNoteError> {
    T::from_text(split_note(note)?.0).ok_or(InvalidNoteError::Malformed)
}

fn compute_key_hash(name: &str, key: &PublicKey) -> [u8; 4] {
    let hash = Sha256::new().chain_update(name).chain_update([b'\n', ED25519]);
    let hash = hash.chain_update(key.as_bytes()).finalize();
    [hash[0], hash[1], hash[2], hash[3]]
}

/// Appends a signature line to `text`, which must end with a newline.
pub fn sign(text: &str, name: &str, key: &SigningKey) -> String {
    let signature =
        [&compute_key_hash(name, &key.get_public_key())[..], &key.sign(text.as_bytes())].concat();
    format!("{text}\n{SIGNATURE_PREFIX}{name} {}\n", BASE64_STANDARD.encode(signature))
}

/// Splits `note` into its text and its signature lines.
fn split_note(note: &str) -> Result<(&str, &str), InvalidNoteError> {
    let note = note.trim();
    Ok(note.split_at(note.rfind("\n\n").ok_or(InvalidNoteError::Malformed)? + 1))
}

/// Returns the trusted key that signed `note`. Signatures by other keys, such as a witness's, are
/// ignored.
fn find_signer<'k>(
    note: &str,
    name: &str,
    keys: &'k TrustedKeys,
) -> Result<&'k TrustedKey, InvalidNoteError> {
    let (text, signatures) = split_note(note)?;
    let verify_line = |line: &str| {
        let encoded = line.strip_prefix(SIGNATURE_PREFIX)?.strip_prefix(name)?.strip_prefix(' ')?;
        let bytes = BASE64_STANDARD.decode(encoded).ok()?;
        let (hash, signature) = bytes.split_first_chunk()?;
        keys.list_collector_keys().find(|trusted| {
            compute_key_hash(name, &trusted.key) == *hash
                && trusted.key.verify_signature(text.as_bytes(), signature)
        })
    };
    signatures.lines().find_map(verify_line).ok_or(InvalidNoteError::Untrusted)
}
