//! The `reshape` section of a rule file. The built-in packs use the same types.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::config::{Glob, Label, Located, deserialize_non_null};

/// How tool results are trimmed to what the question needs.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Reshape"))]
#[serde(deny_unknown_fields, default)]
pub struct Settings {
    /// The built-in packs to use. By default, all of them.
    #[serde(deserialize_with = "deserialize_non_null")]
    pub(super) packs: Option<Vec<Located<String>>>,
    /// Built-in packs to switch off.
    pub(super) packs_off: Vec<Located<String>>,
    /// Whether `tools/list` offers the `weir_intent` argument. By default, it does.
    pub(super) advertise: Option<bool>,
    /// When results are compacted.
    pub(super) compact: CompactMode,
    /// A read tool's list is delivered in pages if its result would be longer. By default, never.
    #[serde(deserialize_with = "deserialize_non_null")]
    pub(super) max_result_bytes: Option<Located<usize>>,
    /// Additions to built-in packs.
    pub(super) extend: Vec<Located<Extension>>,
    /// Your own objects. The built-in packs leave a tool alone that one of these names.
    pub(super) objects: Vec<Located<Object>>,
    /// Cases that `weir rules check` runs.
    pub(super) examples: Vec<Located<Example>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ReshapeCompact"))]
#[serde(rename_all = "snake_case")]
pub(super) enum CompactMode {
    /// For calls whose intent is an array.
    #[default]
    Auto,
    /// Also for calls with a string intent or none.
    Always,
    Never,
}

/// Keys joined by dots, from the object, with arrays stepped through. A leading `*.` means at any
/// depth, and `*` within a key is a wildcard.
pub(super) type Patterns = Vec<Located<Label>>;

/// One kind of object that tools return, at any position in a result.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ReshapeObject"))]
#[serde(deny_unknown_fields)]
pub(super) struct Object {
    /// Its name in records.
    pub object: Label,
    /// The tools that return it. Naming a tool here declares that it only reads.
    #[serde(default)]
    pub tools: Vec<Glob>,
    /// How to recognise it: it has every key of one of these lists. By default, it has at least
    /// two, and a third, of the keys that `keep` starts with.
    #[serde(default)]
    pub shapes: Vec<Patterns>,
    /// Shapes of a built-in object that count only in the results of its pack's own tools.
    #[serde(default)]
    #[cfg_attr(test, schemars(skip))]
    pub ambiguous_shapes: Vec<Patterns>,
    /// Tells a model what the basic result contains. By default, the first keys of `keep`.
    pub summary: Option<String>,
    /// The fields of the basic result, which are never cut. Their names count as everyday words.
    #[serde(default)]
    pub keep: Patterns,
    /// Groups of fields that are delivered only if the intent requests them, or is not understood.
    #[serde(default)]
    pub on_demand: BTreeMap<Label, Group>,
    /// Fields that answer no question.
    #[serde(default)]
    pub noise: Patterns,
    /// Noise too, unless the field turns out to hold an object or an array.
    #[serde(default)]
    pub noise_if_scalar: Patterns,
    /// Further words that the basic result answers.
    #[serde(default)]
    pub everyday: Vec<Located<String>>,
    /// Objects inside this one: for each name, the fields where its rules apply.
    #[serde(default)]
    pub holds: BTreeMap<String, Patterns>,
    /// Parts of the same built-in pack whose rules apply here too.
    #[serde(default)]
    #[cfg_attr(test, schemars(skip))]
    pub like: Vec<Located<String>>,
}

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ReshapeGroup"))]
#[serde(deny_unknown_fields)]
pub(super) struct Group {
    #[serde(default)]
    pub fields: Patterns,
    /// Words and phrases that signal the group, beyond the built-in ones for a group of its name.
    /// The name of a built-in role brings all its words; `*` is any question beyond the everyday.
    #[serde(default)]
    pub when: Vec<Located<String>>,
}

/// Additions to one built-in pack.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ReshapeExtension"))]
#[serde(deny_unknown_fields)]
pub(super) struct Extension {
    pub pack: Located<String>,
    /// Further tools that return the pack's objects. Naming one declares that it only reads.
    #[serde(default)]
    pub tools: Vec<Glob>,
    /// The object or part that the fields below belong to. By default, each of the pack's objects.
    pub object: Option<Located<String>>,
    #[serde(default)]
    pub keep: Patterns,
    #[serde(default)]
    pub on_demand: BTreeMap<Label, Group>,
    #[serde(default)]
    pub noise: Patterns,
    /// Further words that the basic result answers.
    #[serde(default)]
    pub everyday: Vec<Located<String>>,
}

/// A sample, a question, and the expected outcome for the sample's fields.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "ReshapeExample"))]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub tool: String,
    /// The call's arguments.
    #[serde(default)]
    pub arguments: serde_json::Map<String, serde_json::Value>,
    /// The intent: a question, or a list in a string such as `"[comments]"`. By default, none.
    #[serde(default)]
    pub question: String,
    /// The result, inline.
    pub sample: Option<serde_json::Value>,
    /// Or a file that holds the result, relative to the rule file.
    pub sample_file: Option<String>,
    /// Fields that must be delivered unchanged: keys joined by dots, from the top of the sample.
    #[serde(default)]
    pub survive: Vec<Located<String>>,
    /// Fields that must be removed.
    #[serde(default)]
    pub cut: Vec<Located<String>>,
}

/// The rules for one connector: a file of `rules/packs`.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct PackFile {
    /// The tools that are not advertised, because their results are not JSON.
    pub prose_tools: Vec<String>,
    /// The tools that may return any of the objects. Each object lists its own tools too.
    pub tools: Vec<Glob>,
    pub everyday: Vec<Located<String>>,
    /// Each group's further signals, as in `Group::when`.
    pub when: BTreeMap<Label, Vec<Located<String>>>,
    pub objects: Vec<Object>,
    /// Objects that are not looked for, and apply only where another holds them.
    pub parts: Vec<Object>,
}
