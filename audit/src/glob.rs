//! Glob patterns with the `*` wildcard, shared by the rules and the collector's settings.

use memchr::memmem;
use serde::Deserialize;

/// A pattern in which `*` matches any substring. Matching takes linear time.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline, with = "String"))]
#[serde(from = "String")]
pub struct Glob {
    prefix: String,
    /// The text after each `*`.
    segments: Vec<String>,
}

impl From<String> for Glob {
    fn from(pattern: String) -> Self {
        let mut pieces = pattern.split('*').map(str::to_owned);
        Self { prefix: pieces.next().unwrap_or_default(), segments: pieces.collect() }
    }
}

impl Glob {
    pub fn matches(&self, name: impl AsRef<[u8]>) -> bool {
        let Some(rest) = name.as_ref().strip_prefix(self.prefix.as_bytes()) else { return false };
        let Some((suffix, middle)) = self.segments.split_last() else { return rest.is_empty() };
        let Some(rest) = rest.strip_suffix(suffix.as_bytes()) else { return false };
        middle
            .iter()
            .try_fold(rest, |rest, segment| {
                rest.get(memmem::find(rest, segment.as_bytes())? + segment.len()..)
            })
            .is_some()
    }

    /// Returns the literal text before the first `*`.
    pub fn get_prefix(&self) -> &str {
        &self.prefix
    }

    /// Returns the pattern if it has no wildcard.
    pub fn as_literal(&self) -> Option<&str> {
        self.segments.is_empty().then_some(&self.prefix)
    }
}

impl std::fmt::Display for Glob {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.prefix)?;
        self.segments.iter().try_for_each(|segment| write!(formatter, "*{segment}"))
    }
}

pub fn any_matches(globs: &[Glob], name: impl AsRef<[u8]>) -> bool {
    globs.iter().any(|glob| glob.matches(name.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcard_matches_any_substring() {
        for (pattern, name, expected) in [
            ("get", "get", true),
            ("get", "gets", false),
            ("delete_*", "delete_", true),
            ("delete_*", "undelete_x", false),
            ("a*a", "a", false),
            ("*a*b*", "xbxaxbx", true),
            ("*a*b", "ba", false),
            ("*", "", true),
        ] {
            assert_eq!(Glob::from(pattern.to_owned()).matches(name), expected, "{pattern} {name}");
        }
    }
}
