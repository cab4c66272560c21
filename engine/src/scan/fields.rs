//! Matches fields by key path, at any depth and in any naming convention.

use serde::Deserialize;

use crate::config::Glob;

/// Keys joined by dots, in which `*` is a wildcard. It matches at any depth, in `snake_case` and
/// `camelCase` alike, and covers all that the field holds.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "String"))]
#[serde(try_from = "String")]
pub struct FieldPattern(Vec<Glob>);

impl TryFrom<String> for FieldPattern {
    type Error = &'static str;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        let keys = pattern.strip_prefix("*.").unwrap_or(&pattern).split('.');
        let glob = |key: &str| {
            let key = String::from_utf8(normalize_key(key.as_bytes()).collect()).ok()?;
            (!key.is_empty() && !key.contains(['[', '$'])).then(|| Glob::from(key))
        };
        let globs = keys.map(glob).collect::<Option<_>>();
        globs.map(Self).ok_or("a field is keys joined by dots, such as `owner.name`, with no index")
    }
}

impl FieldPattern {
    /// Returns whether `path` is this field or a descendant of it.
    pub fn matches_path(&self, path: &FieldPath) -> bool {
        (1..=path.ends.len()).any(|len| self.matches_prefix(path, len))
    }

    /// Returns whether the first `len` keys of `path` end with this pattern's keys.
    pub fn matches_prefix(&self, path: &FieldPath, len: usize) -> bool {
        self.0.len() <= len
            && (self.0.iter().rev().zip((0..len).rev()))
                .all(|(glob, index)| glob.matches(path.get_key(index)))
    }
}

/// The stack of normalized keys from the root of a tool's payload to the current value. The
/// `Walker` owns it, calls `push` on entering a member and `truncate` on leaving it.
#[derive(Default)]
pub struct FieldPath {
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl FieldPath {
    /// Longer keys are truncated, which bounds the cost of matching.
    const MAX_KEY_BYTES: usize = 128;

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Appends `key`. A dotted key such as `user.name` is split into its components.
    pub fn push(&mut self, key: &[u8]) {
        for part in key.get(..Self::MAX_KEY_BYTES).unwrap_or(key).splitn(4, |&byte| byte == b'.') {
            self.text.extend(normalize_key(part));
            self.ends.push(self.text.len());
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
    }

    /// Returns the last key, in lower case and without separators.
    pub fn last_key(&self) -> &[u8] {
        self.get_key(self.len().wrapping_sub(1))
    }

    fn get_key(&self, index: usize) -> &[u8] {
        let start = self.ends.get(index.wrapping_sub(1)).copied().unwrap_or(0);
        self.ends.get(index).and_then(|&end| self.text.get(start..end)).unwrap_or_default()
    }
}

fn normalize_key(key: &[u8]) -> impl Iterator<Item = u8> {
    key.iter().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(u8::to_ascii_lowercase)
}
