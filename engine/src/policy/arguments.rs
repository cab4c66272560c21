//! Conditions on a call's argument values.

use std::{cell::LazyCell, fmt};

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use weir_audit::proto::Refusal;

use super::Action;
use super::uri::{UriForms, UriPattern, has_parent_segment};
use crate::canonical::{canonicalize_number, decimal::Decimal};
use crate::config::deserialize_non_null;
use crate::wire::json::{Kind, Value};
use crate::wire::rpc::get_fields;

/// A list of patterns, one of which has to match, or bounds on a number.
#[derive(PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(untagged))]
pub(super) enum ArgumentCondition {
    Patterns(Vec<UriPattern>),
    Comparison(Box<Comparison>),
}

/// Every bound has to hold, by exact decimal value. A value that is not a JSON number matches a rule
/// that denies or requires an approval, and never one that allows.
#[derive(Default, PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, default)]
pub(super) struct Comparison {
    #[serde(deserialize_with = "deserialize_non_null")]
    gt: Option<Decimal>,
    #[serde(deserialize_with = "deserialize_non_null")]
    gte: Option<Decimal>,
    #[serde(deserialize_with = "deserialize_non_null")]
    lt: Option<Decimal>,
    #[serde(deserialize_with = "deserialize_non_null")]
    lte: Option<Decimal>,
}

impl Comparison {
    fn contains(&self, number: &Decimal) -> bool {
        self.gt.as_ref().is_none_or(|bound| number > bound)
            && self.gte.as_ref().is_none_or(|bound| number >= bound)
            && self.lt.as_ref().is_none_or(|bound| number < bound)
            && self.lte.as_ref().is_none_or(|bound| number <= bound)
    }

    /// Returns true if no number satisfies all bounds.
    pub fn is_empty(&self) -> bool {
        match (self.gt.as_ref().max(self.gte.as_ref()), self.lt.iter().chain(&self.lte).min()) {
            (Some(lower), Some(upper)) => lower >= upper && !self.contains(lower),
            _ => false,
        }
    }
}

impl ArgumentCondition {
    /// Evaluates the condition on the values at `path`. It never holds if there is none. To allow,
    /// every value has to match, so that one matching element cannot admit the rest of an array.
    pub fn matches(
        &self,
        arguments: Option<Value<'_>>,
        path: &str,
        action: Action,
    ) -> Result<bool, Refusal> {
        let (mut has_match, mut has_mismatch) = (false, false);
        visit_values(arguments, Some(path), &mut |value| {
            let is_match = value.is_some_and(|value| self.matches_value(value, action));
            (has_match, has_mismatch) = (has_match || is_match, has_mismatch || !is_match);
        })?;
        Ok(has_match && !(action == Action::Allow && has_mismatch))
    }

    fn matches_value(&self, value: Value<'_>, action: Action) -> bool {
        match self {
            Self::Patterns(patterns) => {
                value.kind() != Kind::Array && matches_patterns(value, patterns, action)
            }
            Self::Comparison(comparison) => Decimal::parse(value.raw())
                .map_or(action != Action::Allow, |number| comparison.contains(&number)),
        }
    }
}

/// Calls `callback` for each value at `path`, and with `None` for a missing key. It flattens arrays,
/// except an empty one at the end of `path`.
fn visit_values<'a>(
    value: Option<Value<'a>>,
    path: Option<&str>,
    callback: &mut impl FnMut(Option<Value<'a>>),
) -> Result<(), Refusal> {
    match (value, path) {
        (Some(array), _) if array.items().next().is_some() => {
            array.items().try_for_each(|item| visit_values(Some(item), path, callback))
        }
        (Some(_), Some(path)) => {
            let (key, rest) = path.split_once('.').map_or((path, None), |(k, r)| (k, Some(r)));
            let [next] = get_fields(value, [key])?;
            visit_values(next, rest, callback)
        }
        _ => {
            callback(value);
            Ok(())
        }
    }
}

fn matches_patterns(value: Value<'_>, patterns: &[UriPattern], action: Action) -> bool {
    let text = value.text().unwrap_or_else(|| value.raw().into());
    let forms = LazyCell::new(|| UriForms::new(&text));
    let number = canonicalize_number(&text);
    patterns.iter().any(|pattern| {
        let glob = &pattern.glob;
        if pattern.is_absolute {
            pattern.matches(&forms, action)
        } else if glob.matches(&*text) {
            // A wildcard that allows `docs/*` does not allow `docs/../keys`.
            action != Action::Allow || glob.get_prefix().is_empty() || !has_parent_segment(&text)
        } else {
            // Compare numerically, because servers parse `1e3`, `1000.0` and often `"1000"` as
            // 1000.
            number.is_some()
                && number
                    == glob.as_literal().and_then(|literal| canonicalize_number(literal.as_bytes()))
        }
    })
}

impl<'de> Deserialize<'de> for ArgumentCondition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ConditionVisitor)
    }
}

/// Unlike `serde(untagged)`, it keeps the text of numbers and the line numbers of errors.
struct ConditionVisitor;

impl<'de> Visitor<'de> for ConditionVisitor {
    type Value = ArgumentCondition;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list, as in `[a, b]`, or a comparison, as in `{ gt: 100 }`")
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(ArgumentCondition::Patterns(Vec::new()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(ArgumentCondition::Patterns)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        let comparison = Comparison::deserialize(MapAccessDeserializer::new(entries))?;
        if comparison == Comparison::default() {
            return Err(de::Error::custom("a comparison requires `gt`, `gte`, `lt` or `lte`"));
        }
        Ok(ArgumentCondition::Comparison(Box::new(comparison)))
    }
}
