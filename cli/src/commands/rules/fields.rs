//! Counts a sample's values by path, which is their keys joined by dots without array indices.

use std::collections::BTreeMap;

use serde_json::Value;

/// The number of values at each path. Trimming never changes or moves a value, so comparing counts
/// finds every loss.
pub struct Fields(BTreeMap<String, usize>);

impl Fields {
    pub fn from_documents(documents: &[Value]) -> Self {
        let mut fields = Self(BTreeMap::new());
        documents.iter().for_each(|document| fields.add_value("", document));
        fields
    }

    fn add_value(&mut self, path: &str, value: &Value) {
        match value {
            Value::Object(members) if !members.is_empty() => {
                let dot = if path.is_empty() { "" } else { "." };
                members
                    .iter()
                    .for_each(|(key, value)| self.add_value(&format!("{path}{dot}{key}"), value));
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|item| self.add_value(path, item));
            }
            _ => *self.0.entry(path.to_owned()).or_default() += 1,
        }
    }

    pub fn list_paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns the paths at or below `field`.
    pub fn list_paths_under<'a>(&'a self, field: &'a str) -> impl Iterator<Item = &'a str> {
        self.list_paths().filter(move |path| {
            path.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        })
    }

    pub fn count_values(&self, path: &str) -> usize {
        self.0.get(path).copied().unwrap_or(0)
    }
}
