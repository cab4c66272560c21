//! Keyed digests, which let records be searched and joined by a value that they do not contain.

use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest as _, Sha256};

use crate::keys::{InvalidKeyError, KeyId, parse_secret};

/// The only bytes type in a record. `Display` formats it as hex.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct Digest {
    #[prost(bytes = "vec", tag = "1")]
    value: Vec<u8>,
}

impl Digest {
    /// Returns the unkeyed SHA-256 of `rule_file`, so that `sha256sum` identifies the active file.
    pub fn from_rule_file(rule_file: &str) -> Self {
        Self { value: Sha256::digest(rule_file).to_vec() }
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.value
    }
}

impl std::fmt::Display for Digest {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&hex::encode(&self.value))
    }
}

/// The domain separator of a digest. Equal values of different kinds have different digests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DigestKind {
    Arguments,
    Uri,
    ApiKey,
    Session,
    Task,
    Link,
    /// A user, tool, method or client name that cannot be stored as text.
    Name,
}

impl DigestKind {
    fn get_label(self) -> &'static str {
        match self {
            Self::Arguments => "mcp-weir/arguments/v1\0",
            Self::Uri => "mcp-weir/uri/v1\0",
            Self::ApiKey => "mcp-weir/api-key/v1\0",
            Self::Session => "mcp-weir/session/v1\0",
            Self::Task => "mcp-weir/task/v1\0",
            Self::Link => "mcp-weir/link/v1\0",
            Self::Name => "mcp-weir/name/v1\0",
        }
    }
}

/// The operator's HMAC key. It prevents recovering a short value from its digest by brute force.
#[derive(Clone)]
pub struct DigestKey {
    mac: Hmac<Sha256>,
    id: KeyId,
}

impl DigestKey {
    /// Reads a key as `weir keygen` writes it: 64 hex digits.
    pub fn parse(text: &str) -> Result<Self, InvalidKeyError> {
        let secret = parse_secret(text)?;
        let mac = Hmac::new_from_slice(&secret).map_err(|_| InvalidKeyError)?;
        Ok(Self { mac, id: KeyId::derive("mcp-weir/digest-key/v1\0", &secret) })
    }

    pub fn get_id(&self) -> KeyId {
        self.id
    }

    pub fn compute_digest(&self, kind: DigestKind, value: &[u8]) -> Digest {
        let mut digester = self.create_digester(kind);
        digester.update(value);
        digester.finish()
    }

    /// Returns an incremental hasher, for a value that is available in chunks.
    pub fn create_digester(&self, kind: DigestKind) -> Digester {
        Digester(self.mac.clone().chain_update(kind.get_label()))
    }
}

pub struct Digester(Hmac<Sha256>);

impl Digester {
    pub fn update(&mut self, chunk: &[u8]) {
        self.0.update(chunk);
    }

    pub fn finish(self) -> Digest {
        Digest { value: self.0.finalize().into_bytes().to_vec() }
    }
}
