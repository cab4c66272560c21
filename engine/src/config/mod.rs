//! The primitives that every section of the rule file is built from.

mod error;
mod values;
mod window;
mod yaml;

use serde::Deserialize;

pub use error::{RuleError, format_suggestion};
pub use values::{Label, Located, deserialize_non_null};
pub use weir_audit::glob::{Glob, any_matches};
pub use window::Window;
pub use yaml::from_yaml;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Enforce,
    /// Forward every message unchanged, and record the action that `enforce` would have taken.
    Observe,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum DefaultAction {
    #[default]
    Allow,
    Deny,
}
