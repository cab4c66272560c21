//! Relaxes an `outputSchema` so that it accepts a trimmed `structuredContent`.
//!
//! The filter does not remember a tool's schema, and the rules may change before a call. The relaxed
//! schema therefore accepts the removal of any member or row, and the notices at the root.

use super::traverse::{Keyword, collect_references};
use crate::wire::json::{Edits, Kind, Value};

/// The keywords that can reject a value because members or rows were removed from it.
const REMOVAL_SENSITIVE: &[&str] = &[
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "discriminator",
    "else",
    "if",
    "maxContains",
    "minContains",
    "minItems",
    "minProperties",
    "not",
    "required",
    "then",
    "unevaluatedItems",
    "unevaluatedProperties",
    "uniqueItems",
];
/// The keywords that can reject an object because a notice was added to it.
const ADDITION_SENSITIVE: &[&str] =
    &["additionalProperties", "maxProperties", "patternProperties", "propertyNames"];

pub struct Relaxer {
    /// True if subschemas apply to the root object too, so that any of them may reject a notice.
    has_composite_root: bool,
}

impl Relaxer {
    /// Returns `None` if relaxing could remove or rename the target of a reference.
    pub fn new(root: Value<'_>) -> Option<Self> {
        let has_composite_root =
            ["$ref", "allOf", "anyOf", "oneOf"].into_iter().any(|key| root.get(key).is_some());
        let mut targets = Vec::new();
        collect_references(root, &mut targets);
        let is_unstable = |segment: &str| {
            segment == "oneOf"
                || REMOVAL_SENSITIVE.contains(&segment)
                || ADDITION_SENSITIVE.contains(&segment)
        };
        let is_stable = |target: &str| {
            target == "#" || (target.starts_with("#/") && !target.split('/').any(is_unstable))
        };
        targets.iter().all(|target| is_stable(target)).then_some(Self { has_composite_root })
    }

    /// Returns true if `keyword` must be removed. Renames `oneOf` to `anyOf`, because a smaller
    /// object may match several alternatives.
    pub fn relax_keyword(&self, keyword: &Keyword<'_, '_>, edits: &mut Edits) -> bool {
        let Keyword { name, member, position, is_definition } = *keyword;
        let is_in = |list: &[&str]| list.iter().any(|it| it.as_bytes() == name);
        let is_container = |value: Value<'_>| matches!(value.kind(), Kind::Array | Kind::Object);
        match name {
            _ if is_definition => false,
            b"oneOf" if position.has_any_of => true,
            b"oneOf" => {
                edits.replace(member.key.span(), br#""anyOf""#);
                false
            }
            b"const" => is_container(member.value),
            b"enum" => member.value.items().any(is_container),
            // The string of `{"result": "…"}` is JSON text that is trimmed and compacted.
            b"minLength" | b"pattern" => position.key.is_some_and(|key| key.equals_str("result")),
            _ if is_in(ADDITION_SENSITIVE) => {
                (position.depth == 0 || self.has_composite_root) && !member.value.is_true()
            }
            _ => is_in(REMOVAL_SENSITIVE),
        }
    }
}
