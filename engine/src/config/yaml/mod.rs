//! Deserializes YAML, including JSON, into typed settings with line numbers.
//!
//! The parser is a library's. The bridge to serde is written here because version 1 of the rule
//! file allows forms that `serde-saphyr` rejects: an empty or `null` section, and a trailing `---`.
//! That library also makes the module about 270 KB larger.

mod bridge;
mod tree;

use serde::de::DeserializeOwned;

pub(super) use bridge::LOCATED;

use super::RuleError;

pub fn from_yaml<T: DeserializeOwned>(text: &str) -> Result<T, RuleError> {
    tree::parse(text.trim_start_matches('\u{feff}'))
        .and_then(|root| T::deserialize(&root).map_err(|error| root.attach_line(error)))
        .map_err(|error| add_no_break_space_hint(error, text))
}

/// Reports a no-break space (U+00A0) before the error. Pasted text often contains one, and the
/// parser may fail several lines later.
fn add_no_break_space_hint(mut error: RuleError, text: &str) -> RuleError {
    let has_no_break_space =
        |line: &str| line.split('#').next().is_some_and(|it| it.contains('\u{a0}'));
    if let Some(index) = text.lines().take(error.line as usize).position(has_no_break_space) {
        error.message += &format!(
            " (line {} has a no-break space, which YAML does not treat as white space)",
            index + 1
        );
    }
    error
}
