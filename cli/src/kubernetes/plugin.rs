//! The Kubernetes resource kinds that load the filter, and the location of the rules in each.

use std::str::FromStr;

use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::Value;

/// The annotation that holds the name of the plugin's rule ConfigMap.
const RULES_FROM_ANNOTATION: &str = "mcp-weir/rules-from";
/// The annotation in which `weir sync` reports whether it applied the rules.
pub const STATUS_ANNOTATION: &str = "mcp-weir/status";
/// The name that identifies the filter when an `EnvoyExtensionPolicy` lists several modules.
const MODULE_NAME: &str = "mcp-weir";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PluginKind {
    TrafficExtension,
    WasmPlugin,
    EnvoyExtensionPolicy,
}

impl PluginKind {
    pub const ALL: [Self; 3] =
        [Self::TrafficExtension, Self::WasmPlugin, Self::EnvoyExtensionPolicy];

    pub fn get_api_resource(self) -> ApiResource {
        let group = match self {
            Self::TrafficExtension | Self::WasmPlugin => "extensions.istio.io",
            Self::EnvoyExtensionPolicy => "gateway.envoyproxy.io",
        };
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", &format!("{self:?}")))
    }

    /// Returns the description of the filter module inside `spec`.
    pub fn module_mut(self, spec: &mut Value) -> Option<&mut Value> {
        match self {
            Self::TrafficExtension => spec.get_mut("wasm"),
            Self::WasmPlugin => Some(spec),
            Self::EnvoyExtensionPolicy => find_listed_module(spec),
        }
    }

    /// Returns the filter's configuration object inside `spec`, creating it if it is absent.
    pub fn settings_mut(self, spec: &mut Value) -> Result<&mut Value, String> {
        let key = if self == Self::EnvoyExtensionPolicy { "config" } else { "pluginConfig" };
        let module = self.module_mut(spec).and_then(Value::as_object_mut).ok_or_else(|| {
            format!("`spec.wasm` has no module, or several and none named {MODULE_NAME}")
        })?;
        Some(module.entry(key).or_insert_with(|| serde_json::json!({})))
            .filter(|settings| settings.is_object())
            .ok_or_else(|| format!("the module's `{key}` is not an object"))
    }
}

fn find_listed_module(spec: &mut Value) -> Option<&mut Value> {
    match spec.get_mut("wasm")?.as_array_mut()?.as_mut_slice() {
        [only] => Some(only),
        several => several.iter_mut().find(|module| module["name"] == MODULE_NAME),
    }
}

pub fn get_config_map_name(plugin: &DynamicObject) -> Option<&str> {
    plugin.annotations().get(RULES_FROM_ANNOTATION).map(String::as_str)
}

/// Selects one plugin by `name`, or all plugins of `kind`.
#[derive(Clone, Debug)]
pub struct PluginSelector {
    pub kind: PluginKind,
    pub name: Option<String>,
}

impl FromStr for PluginSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (kind, name) = text.split_once('/').map_or((text, None), |(a, b)| (a, Some(b)));
        let kind = PluginKind::ALL
            .into_iter()
            .find(|known| known.get_api_resource().kind.eq_ignore_ascii_case(kind))
            .ok_or_else(|| format!("KIND must be one of {:?}", PluginKind::ALL))?;
        if name.is_some_and(|name| !is_resource_name(name)) {
            return Err("NAME is not a valid Kubernetes resource name".into());
        }
        Ok(Self { kind, name: name.map(String::from) })
    }
}

/// Returns whether `text` can be used unescaped in a URL path and a field selector.
pub fn is_resource_name(text: &str) -> bool {
    let is_alphanumeric =
        |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    text.starts_with(is_alphanumeric)
        && text.chars().all(|character| is_alphanumeric(character) || "-.".contains(character))
}
