//! The access file: users, their roles and the hashes of their tokens.

use std::{
    collections::{BTreeMap, HashSet},
    path::Path,
};

use axum::http::HeaderName;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use sha2::{Digest, Sha256};

use crate::{Error, Result, approvals::Approver, files};

#[derive(Clone, Copy, Debug, Deserialize, Serialize, PartialEq, Eq)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Reader,
    /// May only view and decide approval requests.
    Approver,
}

/// The hash of a token. Tokens are long and random, so a plain hash is sufficient, and comparing
/// hashes does not leak the token.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TokenHash(pub [u8; 32]);

impl TokenHash {
    pub fn from_token(token: &str) -> Self {
        Self(Sha256::digest(token.trim()).into())
    }
}

impl<'de> Deserialize<'de> for TokenHash {
    fn deserialize<D: Deserializer<'de>>(text: D) -> Result<Self, D::Error> {
        let mut hash = Self([0; 32]);
        hex::decode_to_slice(String::deserialize(text)?, &mut hash.0)
            .map_err(|_| D::Error::custom("`token_sha256` is 64 hex digits"))?;
        // `sha256sum` produces this hash from an unset shell variable.
        if hash == Self::from_token("") {
            return Err(D::Error::custom("`token_sha256` is the hash of an empty token"));
        }
        Ok(hash)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    roles: Vec<Role>,
    token_sha256: Option<TokenHash>,
    #[serde(default)]
    aliases: Vec<String>,
    #[serde(default)]
    digests: BTreeMap<String, Vec<String>>,
}

impl User {
    pub fn has_role(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn as_approver(&self) -> Option<Approver<'_>> {
        let Self { name, aliases, digests, .. } = self;
        self.has_role(Role::Approver).then_some(Approver { name, aliases, digests })
    }
}

/// An authenticating reverse proxy. It presents a token, because a source address would not
/// distinguish it from an agent on the same host.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    pub user_header: String,
    pub token_sha256: TokenHash,
    #[serde(default)]
    everyone_reads: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Access {
    #[serde(rename = "version")]
    _version: files::Version,
    pub proxy: Option<Proxy>,
    users: Option<Vec<User>>,
}

impl Access {
    /// Reads `path`. A missing file is equivalent to one with no users.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.try_exists().map_err(|cause| Error::in_file(path, cause))? {
            return Ok(Self::default());
        }
        Self::parse(&files::read_text(path)?).map_err(|cause| Error::in_file(path, cause))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let access: Self = files::parse_yaml(text)?;
        let (mut names, mut tokens) = (HashSet::new(), HashSet::new());
        if let Some(Proxy { user_header, token_sha256, .. }) = &access.proxy {
            HeaderName::try_from(user_header).or(Err("`user_header` is not a header's name"))?;
            tokens.insert(*token_sha256);
        }
        for User { name, token_sha256, .. } in access.users() {
            if name.is_empty() || name.contains(char::is_control) {
                return Err(format!("{name:?} is not a name"));
            }
            if !names.insert(name.to_lowercase()) {
                return Err(format!("{name:?} is listed twice"));
            }
            if token_sha256.is_some_and(|token| !tokens.insert(token)) {
                return Err(format!("{name:?} has the same token as another entry"));
            }
        }
        Ok(access)
    }

    fn users(&self) -> &[User] {
        self.users.as_deref().unwrap_or_default()
    }

    pub fn has_credentials(&self) -> bool {
        self.proxy.is_some() || self.users().iter().any(|user| user.token_sha256.is_some())
    }

    pub fn has_approvers(&self) -> bool {
        self.users().iter().any(|user| user.has_role(Role::Approver))
    }

    pub fn find_user_by_token(&self, token: &str) -> Option<&User> {
        let hash = Some(TokenHash::from_token(token));
        self.users().iter().find(|user| user.token_sha256 == hash)
    }

    pub fn find_user_by_name(&self, name: &str) -> Option<&User> {
        self.users().iter().find(|user| user.name.to_lowercase() == name.to_lowercase())
    }

    /// Returns the user that the proxy authenticated as `name`.
    pub fn resolve_proxy_user(&self, name: &str) -> User {
        let unlisted = || User { name: name.into(), ..User::default() };
        let mut user = self.find_user_by_name(name).cloned().unwrap_or_else(unlisted);
        if self.proxy.as_ref().is_some_and(|proxy| proxy.everyone_reads) {
            user.roles.push(Role::Reader);
        }
        user
    }
}
