//! Reads and validates the rule file in a ConfigMap.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use weir_engine::rules::Rules;

use super::plugin::is_resource_name;

const DEFAULT_KEY: &str = "rules.yaml";

pub struct ValidRules {
    pub text: String,
    /// The problems that `weir rules check` rejects and the filter accepts.
    pub warnings: Vec<String>,
}

/// The outer error is a failed API request. The inner error describes an invalid ConfigMap.
pub async fn fetch_valid_rules(
    config_maps: &Api<ConfigMap>,
    name: &str,
) -> kube::Result<Result<ValidRules, String>> {
    if !is_resource_name(name) {
        return Ok(Err(format!("{name:?} is not the name of a ConfigMap in this namespace")));
    }
    let rules = match config_maps.get_opt(name).await {
        Ok(Some(config_map)) => extract_valid_rules(config_map),
        Ok(None) => Err("it does not exist".into()),
        Err(kube::Error::Api(status)) if status.is_forbidden() => Err(status.message),
        Err(error) => return Err(error),
    };
    Ok(rules.map_err(|error| format!("ConfigMap {name}: {error}")))
}

pub fn extract_valid_rules(config_map: ConfigMap) -> Result<ValidRules, String> {
    // kubectl stores files that are not valid UTF-8 in `binaryData`.
    let binary = config_map.binary_data.unwrap_or_default();
    let mut files = config_map.data.unwrap_or_default();
    let mut keys = files.keys().chain(binary.keys());
    // `kubectl create configmap --from-file=strict.yaml` names the key after the file.
    let key = match (keys.next(), keys.next()) {
        (None, _) => return Err("it is empty".into()),
        (Some(only), None) => only.clone(),
        (Some(_), Some(_)) => DEFAULT_KEY.into(),
    };
    if binary.contains_key(&key) {
        return Err(format!("{key} is in `binaryData`; save it as UTF-8 and put it in `data`"));
    }
    let text =
        files.remove(&key).ok_or(format!("it has several keys, and none is {DEFAULT_KEY}"))?;
    let describe = |error| format!("{key}, {error}");
    let warnings = Rules::compile(&text).map_err(describe)?.find_policy_errors();
    Ok(ValidRules { text, warnings: warnings.into_iter().map(describe).collect() })
}
