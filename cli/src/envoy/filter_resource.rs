//! The ECDS resource that carries the filter and its rules, as in `envoy/filter.yaml`.

use std::{fs, path::Path};

use anyhow::Context;
use serde_json::{Map, Value};
use weir_engine::config::from_yaml;

const PLUGIN_POINTER: &str = "/resources/0/typed_config/config";
const SETTINGS_POINTER: &str = "/resources/0/typed_config/config/configuration/value";

#[derive(Clone)]
pub struct FilterResource {
    resource: Value,
    /// The plugin configuration, which the resource stores as one JSON string.
    pub settings: Map<String, Value>,
}

impl FilterResource {
    pub fn load_default() -> Self {
        Self::parse(include_str!("../../../envoy/filter.yaml")).expect("envoy/filter.yaml is valid")
    }

    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let resource: Value = from_yaml(text)?;
        let settings = resource.pointer(SETTINGS_POINTER).and_then(Value::as_str).context(
            "expected the structure of envoy/filter.yaml, with a string at \
             resources[0].typed_config.config.configuration.value",
        )?;
        let settings = serde_json::from_str(settings).context("in `configuration.value`")?;
        Ok(Self { resource, settings })
    }

    /// Returns Envoy's `PluginConfig` message.
    pub fn plugin_mut(&mut self) -> &mut Value {
        self.resource.pointer_mut(PLUGIN_POINTER).expect("`parse` found the settings inside it")
    }

    pub fn set_module(&mut self, module: &Path) {
        self.plugin_mut()["vm_config"]["code"]["local"]["filename"] =
            module.to_string_lossy().into();
    }

    /// Sets the rules and a new `revision`. The revision makes Envoy reconfigure the filter even
    /// for rules that it has loaded before, so a rollback also applies to open streams.
    pub fn set_rules(&mut self, rules: &str) {
        self.settings.insert("rules".into(), rules.into());
        self.settings.insert("revision".into(), jiff::Timestamp::now().to_string().into());
    }

    /// Writes the resource as JSON, which is valid YAML. The file is renamed atomically, so Envoy
    /// never reads a partial write.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let mut copy = self.clone();
        copy.plugin_mut()["configuration"]["value"] = serde_json::to_string(&self.settings)?.into();
        let temporary_path = path.with_added_extension("new");
        fs::write(&temporary_path, format!("{:#}\n", copy.resource))
            .and_then(|()| fs::rename(&temporary_path, path))
            .with_context(|| format!("cannot write {}", path.display()))
    }
}
