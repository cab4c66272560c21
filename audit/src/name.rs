//! The only string type in a record.

use crate::{DigestKey, DigestKind};

const MAX_PEER_BYTES: usize = 128;
const MAX_IDENTITY_BYTES: usize = 512;
const DIGEST_PREFIX: char = '#';

/// Text that is safe to store permanently. Each constructor documents why its input is not payload.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, prost::Message)]
pub struct Name {
    #[prost(string, tag = "1")]
    text: String,
}

/// The characters that a peer's name may use.
#[derive(Clone, Copy, Debug)]
pub enum Alphabet {
    /// The alphabet of method, tool and prompt names.
    Identifier,
    /// Client names and versions, such as `Visual Studio Code (1.2+beta)`.
    Product,
}

impl Alphabet {
    fn contains_byte(self, byte: u8) -> bool {
        let punctuation: &[u8] = match self {
            Self::Identifier => b"_-./:",
            Self::Product => b"_-./ ()+",
        };
        byte.is_ascii_alphanumeric() || punctuation.contains(&byte)
    }
}

impl Name {
    /// Creates a name that the operator or this project defined. `clippy.toml` restricts the
    /// callers.
    pub fn configured(text: &str) -> Self {
        Self { text: text.to_owned() }
    }

    /// Creates a name from an `identity` that Envoy or the collector verified. `clippy.toml`
    /// restricts the callers.
    pub fn verified(identity: &[u8], key: &DigestKey) -> Self {
        let is_printable = |text: &&str| {
            text.len() <= MAX_IDENTITY_BYTES
                && !text.starts_with(DIGEST_PREFIX)
                && !text.contains(char::is_control)
        };
        match str::from_utf8(identity).ok().filter(is_printable) {
            Some(text) => Self { text: text.to_owned() },
            None => Self::digested(identity, key),
        }
    }

    /// Wraps a name supplied by a peer. It is replaced by its digest unless it has at most
    /// `MAX_PEER_BYTES` bytes, uses only `alphabet`, and `is_clean` returns true.
    pub fn from_peer(
        name: &[u8],
        alphabet: Alphabet,
        is_clean: impl FnOnce(&[u8]) -> bool,
        key: &DigestKey,
    ) -> Self {
        let is_well_formed = (1..=MAX_PEER_BYTES).contains(&name.len())
            && name.iter().all(|&byte| alphabet.contains_byte(byte));
        match str::from_utf8(name) {
            Ok(text) if is_well_formed && is_clean(name) => Self { text: text.to_owned() },
            _ => Self::digested(name, key),
        }
    }

    /// Returns `#` followed by the keyed digest of `name`.
    pub fn digested(name: &[u8], key: &DigestKey) -> Self {
        Self { text: format!("{DIGEST_PREFIX}{}", key.compute_digest(DigestKind::Name, name)) }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl std::fmt::Display for Name {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(&self.text)
    }
}
