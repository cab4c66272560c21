//! Determines which members a pinned `outputSchema` allows to be removed.
//!
//! A client throws if `structuredContent` fails its schema, so a value is left unchanged if any
//! keyword that applies to it could reject a removal.

use serde_json::{Map, Value as Json};

use crate::wire::json::Value;

/// Decides which keys may be removed from the value at the current position of a traversal.
pub trait Guard: Sized {
    fn may_remove(&self, key: Value<'_>) -> bool;
    fn member(&self, key: Value<'_>) -> Self;
    fn item(&self) -> Self;
}

/// The guard for JSON that no schema constrains.
pub struct Unconstrained;

impl Guard for Unconstrained {
    fn may_remove(&self, _: Value<'_>) -> bool {
        true
    }

    fn member(&self, _: Value<'_>) -> Self {
        Self
    }

    fn item(&self) -> Self {
        Self
    }
}

/// Keywords with constraints that this module does not evaluate. Every other keyword is evaluated,
/// remains satisfied when members are removed, or is an annotation.
const UNSUPPORTED_KEYWORDS: &[&str] = &[
    "$dynamicRef",
    "$recursiveRef",
    "additionalItems",
    "const",
    "contains",
    "contentSchema",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "enum",
    "if",
    "minLength",
    "minProperties",
    "not",
    "oneOf",
    "pattern",
    "patternProperties",
    "prefixItems",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];

/// Every schema that may apply to one value. Every alternative of an `anyOf` is respected.
pub struct Schemas<'s> {
    root: &'s Json,
    applicable: Vec<&'s Map<String, Json>>,
    is_frozen: bool,
}

impl<'s> Schemas<'s> {
    pub fn new(root: &'s Json) -> Self {
        Self { root, applicable: Vec::new(), is_frozen: false }.collect_applicable([root])
    }

    pub fn is_frozen(&self) -> bool {
        self.is_frozen
    }

    /// Returns true if a string member named `key` may be added to the object.
    pub fn may_add(&self, key: &str) -> bool {
        let is_open = |schema: &&Map<String, Json>| {
            let allows_any =
                |rule: &Json| *rule == true || rule.as_object().is_some_and(Map::is_empty);
            schema.get("additionalProperties").is_none_or(allows_any)
                && schema.get("properties").is_none_or(|known| known.get(key).is_none())
                && !schema.contains_key("maxProperties")
                && !schema.contains_key("propertyNames")
        };
        !self.is_frozen && self.applicable.iter().all(is_open)
    }

    fn collect_applicable(&self, schemas: impl IntoIterator<Item = &'s Json>) -> Self {
        let mut found = Self { root: self.root, applicable: Vec::new(), is_frozen: self.is_frozen };
        let mut pending: Vec<_> = schemas.into_iter().collect();
        while let Some(schema) = pending.pop().filter(|_| !found.is_frozen) {
            let Some(keywords) = schema.as_object() else {
                found.is_frozen |= !schema.is_boolean();
                continue;
            };
            if found.applicable.iter().any(|known| std::ptr::eq(*known, keywords)) {
                continue;
            }
            found.applicable.push(keywords);
            for (keyword, value) in keywords {
                match keyword.as_str() {
                    "allOf" | "anyOf" => pending.extend(value.as_array().into_iter().flatten()),
                    "$ref" => {
                        let pointer = value.as_str().and_then(|target| target.strip_prefix('#'));
                        let target = pointer.and_then(|pointer| self.root.pointer(pointer));
                        pending.push(target.unwrap_or(&Json::Null));
                    }
                    // A nested `$id` changes the base URI of the `$ref` keywords below it.
                    "$id" => found.is_frozen |= !std::ptr::eq(schema, self.root),
                    other => found.is_frozen |= UNSUPPORTED_KEYWORDS.contains(&other),
                }
            }
        }
        found
    }
}

impl Guard for Schemas<'_> {
    fn may_remove(&self, key: Value<'_>) -> bool {
        let required = self.applicable.iter().filter_map(|it| it.get("required")?.as_array());
        !self.is_frozen
            && !required.flatten().filter_map(Json::as_str).any(|name| key.equals_str(name))
    }

    fn member(&self, key: Value<'_>) -> Self {
        let key = key.string().unwrap_or_default();
        self.collect_applicable(self.applicable.iter().filter_map(|schema| {
            let declared = schema.get("properties").and_then(|known| known.get(key.as_ref()));
            declared.or(schema.get("additionalProperties"))
        }))
    }

    fn item(&self) -> Self {
        self.collect_applicable(self.applicable.iter().filter_map(|schema| schema.get("items")))
    }
}
