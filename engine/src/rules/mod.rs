//! Parses, validates and compiles the rule file, so that matching cannot fail at run time.

mod examples;

use serde::Deserialize;
use weir_audit::Digest;

use crate::config::{Glob, Located, Mode, RuleError, deserialize_non_null, from_yaml};
use crate::{identity, pins, policy, reshape, scan};

/// The rules that apply when the operator configures none.
pub const DEFAULT_RULES: &str = "version: 1\n";

/// The OAuth endpoints that clients post to, including login and consent forms.
const DEFAULT_PASS_PATHS: [&str; 9] = [
    "*/token",
    "*/register",
    "*/revoke",
    "*/introspect",
    "*/authorize",
    "*/consent",
    "*/callback",
    "/oauth/*",
    "/oauth2/*",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// A call is forwarded once its start record is stored.
    #[default]
    Confirmed,
    /// A call is forwarded at once. Records that are not yet stored are lost if the proxy exits.
    Background,
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
struct Audit {
    delivery: Delivery,
}

/// An mcp-weir rule file.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct RuleFile {
    /// Always 1. Required, so that an empty file cannot mean "allow everything".
    version: Located<u32>,
    /// Lets an editor find the JSON Schema of a rule file written in JSON.
    #[serde(default, rename = "$schema")]
    _schema: String,
    #[serde(default)]
    mode: Mode,
    #[serde(default)]
    reshape: reshape::Settings,
    /// The actions on findings. They override the default, which records every kind.
    #[serde(default)]
    scan: Vec<Located<scan::ActionRule>>,
    /// The operator's own patterns and word lists.
    #[serde(default)]
    detectors: Vec<Located<scan::CustomDetector>>,
    #[serde(default)]
    policy: policy::Policy,
    #[serde(default)]
    pins: pins::Settings,
    #[serde(default)]
    identity: identity::Settings,
    /// Paths on which a POST that is not JSON-RPC, or an upgrade, may pass uninspected.
    /// Default: the usual OAuth endpoints.
    #[serde(default, deserialize_with = "deserialize_non_null")]
    pass_paths: Option<Vec<Glob>>,
    #[serde(default)]
    audit: Audit,
}

/// A compiled rule file.
///
/// `compile` builds it once per configuration. It is immutable, and every exchange that started
/// under that configuration shares it.
pub struct Rules {
    pub hash: Digest,
    pub mode: Mode,
    pub delivery: Delivery,
    pub reshaper: reshape::Reshaper,
    pub scanner: scan::Scanner,
    pub policy: policy::Policy,
    pub pins: pins::Pins,
    pub identity: identity::Settings,
    pub pass_paths: Vec<Glob>,
    /// The default paths allow only small bodies, and no upgrades.
    pub has_default_pass_paths: bool,
}

impl Rules {
    pub fn compile(text: &str) -> Result<Self, RuleError> {
        let mut file: RuleFile = from_yaml(text)?;
        if file.version.value != 1 {
            return Err(file.version.create_error("this release reads `version: 1` only"));
        }
        let scanner = scan::Scanner::compile(file.scan, file.detectors)?;
        file.policy.validate(&scanner.list_finding_names())?;
        file.identity.api_key_header.make_ascii_lowercase();
        let default_paths = || DEFAULT_PASS_PATHS.map(|path| path.to_owned().into()).into();
        Ok(Self {
            hash: Digest::from_rule_file(text),
            mode: file.mode,
            delivery: file.audit.delivery,
            reshaper: reshape::Reshaper::compile(file.reshape)?,
            pins: pins::Pins::compile(file.pins, scanner.has_redact_rule())?,
            scanner,
            policy: file.policy,
            identity: file.identity,
            has_default_pass_paths: file.pass_paths.is_none(),
            pass_paths: file.pass_paths.unwrap_or_else(default_paths),
        })
    }

    pub fn is_enforcing(&self) -> bool {
        self.mode == Mode::Enforce
    }
}

#[cfg(test)]
mod tests;
