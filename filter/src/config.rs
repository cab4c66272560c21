//! The plugin's configuration, and the keys from the VM's environment.

use serde::Deserialize;
use weir_audit::keys::{InvalidKeyError, SigningKey};
use weir_audit::{Digest, DigestKey, outbox::RecordSource};
use weir_engine::config::{Label, RuleError};
use weir_engine::rules::Rules;

use crate::host::Host;

/// The longest name for which both protobuf length prefixes are single ASCII bytes.
const MAX_GRPC_NAME_BYTES: usize = 125;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("the plugin's configuration is invalid: {0}")]
    Invalid(#[from] serde_json::Error),
    #[error("the plugin has no `rules` yet; under `weir sync`, see its mcp-weir/status annotation")]
    NoRules,
    #[error("the rule file is invalid: {cause}")]
    Rules { cause: Box<RuleError>, hash: Digest, server: Option<Label> },
    #[error("the collector's `{0}` must have 1 to {MAX_GRPC_NAME_BYTES} bytes")]
    Collector(&'static str),
    #[error("{0} is not set in the VM's environment; add it to `host_env_keys`")]
    MissingKey(&'static str),
    #[error("{0} is invalid: {1}")]
    InvalidKey(&'static str, InvalidKeyError),
    #[error("the host provides no random numbers")]
    NoRandomness,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    rules: Option<String>,
    collector: Collector,
    server: Option<Label>,
    workload: Option<Label>,
    jwt_key: Option<String>,
    /// Makes each push a new configuration for Envoy, so that a rollback takes effect too.
    #[serde(default, rename = "revision")]
    _revision: serde::de::IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Collector {
    cluster: String,
    authority: Option<String>,
}

/// One configuration push. It is immutable, and its root and streams share it.
pub struct Config {
    pub rules: Rules,
    /// A serialized `GrpcService`: Envoy aborts on some bare cluster names.
    pub collector: String,
    pub server: Option<Label>,
    pub workload: Label,
    /// The `payload_in_metadata` setting of `jwt_authn`.
    pub jwt_key: String,
    pub node: Node,
}

impl Config {
    pub fn parse(host: &dyn Host, json: &[u8]) -> Result<Self, ConfigError> {
        let settings: Settings = serde_json::from_slice(json)?;
        let node = Node::read(host);
        let text = settings.rules.ok_or(ConfigError::NoRules)?;
        let rules = Rules::compile(&text).map_err(|cause| ConfigError::Rules {
            cause: cause.into(),
            hash: Digest::from_rule_file(&text),
            server: settings.server.clone(),
        })?;
        Ok(Self {
            rules,
            collector: settings.collector.encode_grpc_service()?,
            server: settings.server,
            workload: settings.workload.unwrap_or_else(|| node.workload.clone()),
            jwt_key: settings.jwt_key.unwrap_or_else(|| "payload".into()),
            node,
        })
    }

    pub fn to_record_source(&self) -> RecordSource {
        RecordSource {
            workload: self.workload.to_name(),
            node: self.node.id.to_name(),
            version: Label::from_static(env!("CARGO_PKG_VERSION")).to_name(),
            rules_hash: self.rules.hash.clone(),
        }
    }
}

impl Collector {
    /// The SDK takes these bytes as a `&str`, so no length in them may reach 128. `envoy_grpc` is
    /// therefore written twice, with one field each, and protobuf merges the two.
    fn encode_grpc_service(&self) -> Result<String, ConfigError> {
        let encode_field = |setting, tag: char, name: &str| {
            let length = Some(name.len()).filter(|n| (1..=MAX_GRPC_NAME_BYTES).contains(n));
            let length = length.ok_or(ConfigError::Collector(setting))? as u8;
            Ok::<_, ConfigError>(format!(
                "\x0a{}{tag}{}{name}",
                char::from(length + 2),
                char::from(length)
            ))
        };
        let authority = self.authority.as_deref().unwrap_or("weir-collector");
        Ok(encode_field("cluster", '\x0a', &self.cluster)?
            + &encode_field("authority", '\x12', authority)?)
    }
}

/// The identity of this Envoy.
pub struct Node {
    pub id: Label,
    /// Only Istio sets it.
    pub namespace: Option<Label>,
    pub workload: Label,
}

impl Node {
    fn read(host: &dyn Host) -> Self {
        let parse_label = |text: String| Label::try_from(text).ok();
        let id = host.get_string_property(&["xds", "node", "id"]).and_then(parse_label);
        let id = id.unwrap_or(Label::from_static("envoy"));
        let [namespace, name] = ["NAMESPACE", "WORKLOAD_NAME"]
            .map(|key| host.get_string_property(&["xds", "node", "metadata", key]));
        let workload =
            namespace.as_ref().zip(name).map(|(namespace, name)| format!("{namespace}/{name}"));
        Self {
            workload: workload.and_then(parse_label).unwrap_or_else(|| id.clone()),
            namespace: namespace.and_then(parse_label),
            id,
        }
    }
}

pub struct Keys {
    pub signing: SigningKey,
    pub digest: DigestKey,
}

impl Keys {
    pub fn read(host: &dyn Host) -> Result<Self, ConfigError> {
        Ok(Self {
            signing: read_key(host, "WEIR_SIGNING_KEY", SigningKey::parse)?,
            digest: read_key(host, "WEIR_DIGEST_KEY", DigestKey::parse)?,
        })
    }
}

fn read_key<K>(
    host: &dyn Host,
    variable: &'static str,
    parse: fn(&str) -> Result<K, InvalidKeyError>,
) -> Result<K, ConfigError> {
    let text = host.get_environment_variable(variable).filter(|text| !text.is_empty());
    parse(&text.ok_or(ConfigError::MissingKey(variable))?)
        .map_err(|error| ConfigError::InvalidKey(variable, error))
}
