//! Access to the Kubernetes API, and the resources that hold the filter and its rules.

mod client;
mod config_map;
mod plugin;

pub use client::{ClusterArgs, describe_error};
pub use config_map::{ValidRules, extract_valid_rules, fetch_valid_rules};
pub use plugin::{
    PluginKind, PluginSelector, STATUS_ANNOTATION, get_config_map_name, is_resource_name,
};
