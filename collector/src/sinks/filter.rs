//! The conditions that select a sink's records.

use serde::{Deserialize, Deserializer, de::Error as _};
use weir_audit::{
    glob::{Glob, any_matches},
    proto::Decision,
};

use crate::{
    model::call_row::{Status, StringEnum},
    model::view::event::{Event, EventKind},
};

/// Matches an event if every non-empty list has a matching entry.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Condition {
    #[serde(deserialize_with = "deserialize_enums")]
    types: Vec<EventKind>,
    #[serde(deserialize_with = "deserialize_enums")]
    decisions: Vec<Decision>,
    #[serde(deserialize_with = "deserialize_enums")]
    statuses: Vec<Status>,
    workloads: Patterns,
    workspaces: Patterns,
    callers: Patterns,
    servers: Patterns,
    methods: Patterns,
    tools: Patterns,
    findings: Patterns,
    rules: Patterns,
}

impl Condition {
    pub fn matches_event(&self, event: &Event<'_>) -> bool {
        let call = event.call.as_ref();
        let row = call.map(|call| &call.row);
        is_allowed(&self.types, Some(event.kind))
            && is_allowed(&self.decisions, row.map(|row| row.decision))
            && is_allowed(&self.statuses, call.and_then(|call| call.get_status()))
            && self.workloads.matches_any(event.get_workload())
            && self.workspaces.matches_any(row.and_then(|row| row.workspace.as_deref()))
            && self.callers.matches_any(row.and_then(|row| row.caller.as_deref()))
            && self.servers.matches_any(row.and_then(|row| row.server.as_deref()))
            && self.methods.matches_any(row.and_then(|row| row.method.as_deref()))
            && self.tools.matches_any(row.and_then(|row| row.tool.as_deref()))
            && self.rules.matches_any(call.and_then(|call| call.get_rule()))
            && self.findings.matches_any(row.into_iter().flat_map(|row| row.iter_finding_kinds()))
    }
}

fn is_allowed<T: StringEnum>(allowed_values: &[T], value: Option<T>) -> bool {
    allowed_values.is_empty() || value.is_some_and(|value| allowed_values.contains(&value))
}

/// Glob patterns, in which `*` matches any sequence of characters.
#[derive(Default, Deserialize)]
struct Patterns(#[serde(deserialize_with = "deserialize_non_empty")] Vec<Glob>);

impl Patterns {
    fn matches_any<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> bool {
        self.0.is_empty() || names.into_iter().any(|name| any_matches(&self.0, name))
    }
}

/// Rejects an empty list, which could mean either all or none.
pub fn deserialize_non_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    list: D,
) -> Result<Vec<T>, D::Error> {
    let empty = || D::Error::custom("this list is empty; omit it to match every value");
    Some(Vec::deserialize(list)?).filter(|list| !list.is_empty()).ok_or_else(empty)
}

fn deserialize_enums<'de, D: Deserializer<'de>, T: StringEnum>(
    list: D,
) -> Result<Vec<T>, D::Error> {
    let parse_variant = |text: String| {
        T::from_name(&text)
            .ok_or_else(|| D::Error::custom(format!("{text:?} is not {}", T::format_choices())))
    };
    deserialize_non_empty(list)?.into_iter().map(parse_variant).collect()
}
