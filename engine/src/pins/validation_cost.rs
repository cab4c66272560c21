//! Bounds the cost of a validation in advance, because the validator cannot be interrupted. A
//! recursive schema can overflow its stack, or make its run time exponential in the depth.

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use crate::limits::{MAX_VALIDATED_BYTES, MAX_VALIDATED_VALUES};
use crate::wire::json::Value;

/// The limit on subschema applications. Each one may allocate an error of about 300 bytes.
const MAX_STEPS: usize = 2 * MAX_VALIDATED_VALUES;
/// The limit on subschema nesting. The validator uses 2 KiB of stack per level.
const MAX_DEPTH: usize = 160;

pub fn is_bounded(schema: &Json, value: Value<'_>) -> bool {
    value.raw().len() <= MAX_VALIDATED_BYTES
        && count_values(value) <= MAX_VALIDATED_VALUES
        && CostEstimator { root: schema, remaining_steps: MAX_STEPS }
            .apply(schema, value, 0)
            .is_some()
}

fn iterate_children(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    value.items().chain(value.members().map(|member| member.value))
}

fn count_values(value: Value<'_>) -> usize {
    1 + iterate_children(value).map(count_values).sum::<usize>()
}

struct CostEstimator<'s> {
    root: &'s Json,
    remaining_steps: usize,
}

impl CostEstimator<'_> {
    /// Visits every subschema that a validator could apply. Returns `None` past either limit.
    fn apply(&mut self, schema: &Json, value: Value<'_>, depth: usize) -> Option<()> {
        // Each subschema rescans the value's bytes, so every KiB costs one more step.
        let steps = 1 + value.raw().len() / 1024;
        self.remaining_steps =
            self.remaining_steps.checked_sub(steps).filter(|_| depth < MAX_DEPTH)?;
        let root = self.root;
        let mut apply = |schema, value| self.apply(schema, value, depth + 1);
        for (keyword, inner) in schema.as_object().into_iter().flatten() {
            let array_subschemas = || inner.as_array().into_iter().flatten();
            let named_subschemas = || inner.as_object().into_iter().flat_map(|all| all.values());
            match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => {
                    let pointer = percent_decode_str(inner.as_str()?.strip_prefix('#')?);
                    apply(root.pointer(&pointer.decode_utf8().ok()?)?, value)
                }
                "not" | "if" | "then" | "else" => apply(inner, value),
                "allOf" | "anyOf" | "oneOf" => {
                    array_subschemas().try_for_each(|subschema| apply(subschema, value))
                }
                "dependentSchemas" | "dependencies" => {
                    named_subschemas().try_for_each(|subschema| apply(subschema, value))
                }
                "properties" => value.members().try_for_each(|member| {
                    apply(inner.get(&*member.key.string()?).unwrap_or(&Json::Null), member.value)
                }),
                "patternProperties" => named_subschemas().try_for_each(|subschema| {
                    value.members().try_for_each(|member| apply(subschema, member.value))
                }),
                "propertyNames" => value.members().try_for_each(|member| apply(inner, member.key)),
                "items" | "prefixItems" if inner.is_array() => array_subschemas()
                    .zip(value.items())
                    .try_for_each(|(subschema, item)| apply(subschema, item)),
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains"
                | "additionalProperties"
                | "unevaluatedProperties"
                    if inner.is_object() =>
                {
                    iterate_children(value).try_for_each(|child| apply(inner, child))
                }
                _ => Some(()),
            }?;
        }
        Some(())
    }
}
