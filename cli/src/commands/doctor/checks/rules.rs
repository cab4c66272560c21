//! Checks that the plugin holds valid rules, and that they are those of its ConfigMap.

use anyhow::Result;
use kube::ResourceExt;
use weir_audit::Digest;
use weir_engine::rules::Rules;

use crate::{
    commands::doctor::{
        cluster::CONFIG_MAP,
        release::Release,
        report::{Diagnosis, default_to_ok},
    },
    kubernetes::{STATUS_ANNOTATION, extract_valid_rules, get_config_map_name},
};

pub fn check_rules(release: &Release) -> Result<Vec<Diagnosis>> {
    let active_rules = release.settings["rules"].as_str();
    let status = release.plugin.annotations().get(STATUS_ANNOTATION);
    if let Some(name) = get_config_map_name(&release.plugin) {
        if let Some(reason) = status.and_then(|status| status.strip_prefix("rejected: ")) {
            return Ok(vec![Diagnosis::error(
                format!("the rules were rejected: {reason}"),
                format!("correct the ConfigMap {name}; `weir rules check` validates a file"),
            )]);
        }
        let config_map = release.cluster.get_object(CONFIG_MAP, release.get_namespace(), name)?;
        let config_map = config_map.map(|object| object.try_parse()).transpose()?;
        let rules = config_map.and_then(|config_map| extract_valid_rules(config_map).ok());
        if rules.is_none_or(|rules| Some(rules.text.as_str()) != active_rules) {
            return Ok(vec![Diagnosis::error(
                format!(
                    "`weir sync` has not processed the current version of the ConfigMap {name}"
                ),
                format!(
                    "check that it runs: kubectl -n {} logs deploy/{}-sync",
                    release.get_namespace(),
                    release.plugin.name_any()
                ),
            )]);
        }
    }
    let rules = active_rules.unwrap_or_default();
    Ok(match Rules::compile(rules) {
        Ok(compiled) => {
            let warnings = compiled.find_policy_errors().into_iter().map(|error| {
                Diagnosis::warning(
                    error.to_string(),
                    "correct the rule file; `weir rules check` validates it",
                )
            });
            let hash = Digest::from_rule_file(rules);
            default_to_ok(warnings.collect(), format!("the plugin holds valid rules, {hash}"))
        }
        Err(error) => vec![Diagnosis::error(
            format!("the rules in the plugin are invalid: {error}"),
            "correct rules.inline; `weir rules check` validates a file",
        )],
    })
}
