//! The caller's identity, built from attributes that the proxy verified and never from a header.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value};
use weir_audit::{Digest, DigestKey, Name, proto::Caller};

use crate::config::Label;

/// How the caller's identity is derived.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Identity"))]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// The workspace of callers whose JWT names none. Default: the proxy's namespace.
    workspace: Option<Label>,
    /// The claim of the verified JWT that names the workspace.
    workspace_claim: Option<String>,
    /// The claim of the verified JWT that names the user.
    user_claim: String,
    /// The header whose value is recorded as a keyed digest.
    pub api_key_header: String,
    /// Record a keyed digest instead of the user name, since the trail cannot be erased.
    digest_user: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            workspace: None,
            workspace_claim: None,
            user_claim: "sub".into(),
            api_key_header: "x-api-key".into(),
            digest_user: false,
        }
    }
}

/// The payload of a JWT that the proxy verified.
#[derive(Default)]
pub struct Claims(pub Map<String, Value>);

impl Claims {
    /// Returns the value of claim `name`, or each element if it is an array. `a.b` is a nested path
    /// unless a claim has exactly that name, as URL-named claims do.
    pub fn get_values(&self, name: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let nested = || {
            let mut keys = name.split('.');
            let first = self.0.get(keys.next()?)?;
            keys.try_fold(first, |value, key| value.get(key))
        };
        let values = match self.0.get(name).or_else(nested) {
            Some(Value::Array(values)) => values.as_slice(),
            other => other.map(std::slice::from_ref).unwrap_or_default(),
        };
        values.iter().filter_map(|value| match value {
            Value::String(text) => Some(text.into()),
            Value::Number(_) | Value::Bool(_) => Some(value.to_string().into()),
            _ => None,
        })
    }

    fn get_first_value(&self, name: &str) -> Option<String> {
        self.get_values(name).find(|value| !value.is_empty()).map(Cow::into_owned)
    }
}

/// The attributes of one HTTP request that the proxy verified or was configured with.
pub struct VerifiedAttributes {
    pub server: Label,
    pub namespace: Option<Label>,
    pub peer: Option<String>,
    pub claims: Claims,
}

/// The caller and the server of one HTTP request.
///
/// It is built once from the request's [`VerifiedAttributes`] and owned by the exchange. Policy
/// conditions read it, and `to_caller` converts it for the record.
pub struct Identity {
    pub server: Label,
    pub workspace: Option<String>,
    pub user: Option<String>,
    pub peer: Option<String>,
    pub claims: Claims,
    digest_user: bool,
}

impl Identity {
    pub fn new(verified: VerifiedAttributes, settings: &Settings) -> Self {
        let VerifiedAttributes { server, namespace, peer, claims } = verified;
        let claimed =
            settings.workspace_claim.as_deref().and_then(|claim| claims.get_first_value(claim));
        let configured = settings.workspace.as_ref().or(namespace.as_ref());
        Self {
            server,
            workspace: claimed.or_else(|| configured.map(|label| label.as_str().into())),
            user: claims.get_first_value(&settings.user_claim),
            peer,
            claims,
            digest_user: settings.digest_user,
        }
    }

    #[expect(clippy::disallowed_methods, reason = "every field was verified or configured")]
    pub(crate) fn to_caller(&self, api_key: Option<Digest>, key: &DigestKey) -> Caller {
        let verified = |text: &String| Name::verified(text.as_bytes(), key);
        let user = |user: &String| match self.digest_user {
            true => Name::digested(user.as_bytes(), key),
            false => verified(user),
        };
        Caller {
            workspace: self.workspace.as_ref().map(verified),
            user: self.user.as_ref().map(user),
            peer: self.peer.as_ref().map(verified),
            api_key,
            declared_client: None,
            declared_version: None,
        }
    }
}
