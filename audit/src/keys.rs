//! Ed25519 keys and their ids.

use std::fmt;

use ed25519_dalek::{Signature, Signer, VerifyingKey};
use sha2::{Digest as _, Sha256};

/// The message omits the input, which may be a mistyped secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected a key of 64 hex digits, as written by `weir keygen`")]
pub struct InvalidKeyError;

pub(crate) fn parse_secret(text: &str) -> Result<[u8; 32], InvalidKeyError> {
    let mut secret = [0; 32];
    let digits = text.trim_start_matches('\u{feff}').trim();
    hex::decode_to_slice(digits, &mut secret).map_err(|_| InvalidKeyError)?;
    if secret == [0; 32] { Err(InvalidKeyError) } else { Ok(secret) }
}

/// A truncated hash of a key. It needs no configuration and cannot disagree with the key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct KeyId(pub u64);

impl KeyId {
    pub(crate) fn derive(label: &str, key: &[u8]) -> Self {
        let hash = Sha256::new().chain_update(label).chain_update(key).finalize();
        Self(hash.first_chunk().copied().map_or(0, u64::from_be_bytes))
    }
}

impl fmt::Display for KeyId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// A private key. It has no `Debug` or `Display`, so it cannot reach a log.
#[derive(Clone)]
pub struct SigningKey {
    pair: ed25519_dalek::SigningKey,
    id: KeyId,
}

impl SigningKey {
    /// Reads a key as `weir keygen` writes it: the seed, as 64 hex digits.
    pub fn parse(text: &str) -> Result<Self, InvalidKeyError> {
        let pair = ed25519_dalek::SigningKey::from_bytes(&parse_secret(text)?);
        Ok(Self { id: PublicKey(pair.verifying_key()).get_id(), pair })
    }

    pub fn get_id(&self) -> KeyId {
        self.id
    }

    pub fn get_public_key(&self) -> PublicKey {
        PublicKey(self.pair.verifying_key())
    }

    /// Signs `message`. Ed25519 is deterministic, so equal messages have equal signatures.
    pub fn sign(&self, message: &[u8]) -> [u8; 64] {
        self.pair.sign(message).to_bytes()
    }
}

/// An Ed25519 public key. Its text encoding is 64 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(VerifyingKey);

impl PublicKey {
    pub fn parse(text: &str) -> Result<Self, InvalidKeyError> {
        VerifyingKey::from_bytes(&parse_secret(text)?).map(Self).map_err(|_| InvalidKeyError)
    }

    pub fn get_id(&self) -> KeyId {
        KeyId::derive("mcp-weir/signing-key/v1\0", self.as_bytes())
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }

    pub fn verify_signature(&self, message: &[u8], signature: &[u8]) -> bool {
        Signature::from_slice(signature)
            .is_ok_and(|signature| self.0.verify_strict(message, &signature).is_ok())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&hex::encode(self.as_bytes()))
    }
}
