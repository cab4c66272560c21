//! Classifies the samples' fields by their names, their size and the questions that may need them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use serde_json::{Map, Value};
use weir_engine::reshape::{Reshaper, split_key};

use super::relevance::Relevance;
use crate::commands::rules::sample::count_tokens;

/// Omitting a field of at most this many tokens per object saves too little to risk an answer.
const MAX_CHEAP_TOKENS: usize = 20;
/// Noise that the vocabulary has no word for, since no question uses one.
const NOISE_KEYS: [&str; 6] =
    ["self", "selfLink", "_links", "_expandable", "etag", "schema_version"];
/// The last words of the keys that hold identifiers.
const IDENTIFIER_WORDS: [&str; 8] = ["id", "ids", "uid", "uuid", "guid", "key", "number", "slug"];
/// Further groups would make the advertised argument too long, so their fields are kept.
const MAX_GROUPS: usize = 16;
const MAX_NESTING_DEPTH: usize = 2;
const MAX_PATH_BYTES: usize = 200;

/// A field's path, and its tokens in an average object.
type SizedField = (String, usize);

/// The rules for one object. `new` classifies the fields, and `to_yaml` writes the rule file.
#[derive(Default)]
pub struct Draft {
    /// The fields that a question may need, the identifiers, and the everyday fields.
    needed: Vec<SizedField>,
    cheap: Vec<SizedField>,
    groups: BTreeMap<String, Group>,
    noise: BTreeSet<String>,
    /// The words of the questions that match no field. They signal every group.
    pub unmatched_words: Vec<String>,
}

#[derive(Default)]
struct Group {
    fields: Vec<SizedField>,
    /// The role whose signals request the group. Without one, any signal does.
    role: Option<&'static str>,
}

struct Context<'a> {
    relevance: Relevance<'a>,
    reshaper: &'a Reshaper,
    object_count: usize,
}

impl Draft {
    pub fn new(objects: &[&Map<String, Value>], questions: &[String], reshaper: &Reshaper) -> Self {
        let relevance = Relevance::new(questions, reshaper);
        let mut draft =
            Self { unmatched_words: relevance.list_unmatched(objects), ..Self::default() };
        draft.classify_fields(
            "",
            objects,
            &Context { relevance, reshaper, object_count: objects.len() },
        );
        draft
    }

    fn classify_fields(
        &mut self,
        parent: &str,
        objects: &[&Map<String, Value>],
        context: &Context<'_>,
    ) {
        let mut fields: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        for (key, value) in objects.iter().copied().flatten().filter(|(key, _)| is_plain_key(key)) {
            fields.entry(key).or_default().push(value);
        }
        for (key, values) in fields {
            let path = format!("{parent}{key}");
            let total: usize =
                values.iter().map(|value| count_tokens(&format!("{key}:{value}"))).sum();
            let token_count = total.div_ceil(context.object_count);
            let class = context.reshaper.classify_key(key);
            let nested: Vec<_> = values.iter().filter_map(|value| value.as_object()).collect();
            let is_named = context.relevance.matches_key(key) || is_identifier_key(key);
            let has_match = is_named || values.iter().any(|it| context.relevance.matches_value(it));
            let can_split = !nested.is_empty() && parent.matches('.').count() < MAX_NESTING_DEPTH;
            let group = format_group_name(key);
            if !has_match && is_noise_key(key, context) {
                self.noise.insert(path);
            } else if token_count <= MAX_CHEAP_TOKENS {
                let list =
                    if has_match || class.is_everyday { &mut self.needed } else { &mut self.cheap };
                list.push((path, token_count));
            } else if can_split
                && !is_named
                && (class.role.is_none() || has_match || class.is_everyday)
            {
                self.classify_fields(&format!("{path}."), &nested, context);
            } else if has_match || class.is_everyday {
                self.needed.push((path, token_count));
            } else if self.groups.len() < MAX_GROUPS || self.groups.contains_key(&group) {
                values.iter().for_each(|value| self.collect_noise(&path, value, context));
                let group = self.groups.entry(group).or_default();
                group.fields.push((path, token_count));
                group.role = class.role;
            }
        }
    }

    fn collect_noise(&mut self, path: &str, value: &Value, context: &Context<'_>) {
        for item in value.as_array().into_iter().flatten() {
            self.collect_noise(path, item, context);
        }
        for (key, value) in value.as_object().into_iter().flatten().filter(|it| is_plain_key(it.0))
        {
            match format!("{path}.{key}") {
                path if path.len() > MAX_PATH_BYTES => {}
                path if is_noise_key(key, context) => _ = self.noise.insert(path),
                path => self.collect_noise(&path, value, context),
            }
        }
    }

    pub fn to_yaml(&self, tool: &str) -> String {
        let name =
            ["get", "list", "search", "read"].iter().find_map(|verb| tool.strip_prefix(verb));
        let name = name.map(|name| name.trim_matches(['_', '-'])).filter(|name| !name.is_empty());
        let (name, tool) = (Value::from(name.unwrap_or(tool).replace('_', "-")), Value::from(tool));
        let mut yaml = format!(
            "version: 1\nreshape:\n  objects:\n    - object: {name}\n      tools: [{tool}]\n"
        );
        if !self.needed.is_empty() || !self.cheap.is_empty() {
            yaml += "      keep:\n";
            write_fields(
                &mut yaml,
                8,
                "Identifiers, everyday fields, and what the questions may need.",
                &self.needed,
            );
            write_fields(&mut yaml, 8, "Cheap, so kept anyway.", &self.cheap);
        }
        if !self.groups.is_empty() {
            yaml += "      on_demand:\n";
        }
        for (name, group) in &self.groups {
            let role = std::iter::once(group.role.unwrap_or("*"));
            let signals = role.chain(self.unmatched_words.iter().map(String::as_str));
            let _ = writeln!(yaml, "        {}:", quote_if_ambiguous(name));
            let _ =
                writeln!(yaml, "          when: {}\n          fields:", Value::from_iter(signals));
            write_fields(&mut yaml, 12, "Large, and no question matches them.", &group.fields);
        }
        if !self.noise.is_empty() {
            yaml += "      noise:\n";
            yaml.extend(
                self.noise.iter().map(|path| format!("        - {}\n", quote_if_ambiguous(path))),
            );
        }
        yaml
    }
}

fn is_noise_key(key: &str, context: &Context<'_>) -> bool {
    NOISE_KEYS.contains(&key) || context.reshaper.classify_key(key).is_noise
}

fn is_identifier_key(key: &str) -> bool {
    split_key(key).last().is_some_and(|word| IDENTIFIER_WORDS.contains(&word.as_str()))
}

/// A group's name has at most four words, and cannot be `all`.
fn format_group_name(key: &str) -> String {
    let name = split_key(key).into_iter().take(4).collect::<Vec<_>>().join("_");
    if matches!(name.as_str(), "" | "all") { "other_fields".into() } else { name }
}

fn write_fields(yaml: &mut String, indent: usize, comment: &str, fields: &[SizedField]) {
    if !fields.is_empty() {
        let _ = writeln!(yaml, "{:indent$}# {comment}", "");
    }
    for (path, token_count) in fields {
        let _ = writeln!(
            yaml,
            "{:indent$}- {:<32} # {token_count} tokens",
            "",
            quote_if_ambiguous(path)
        );
    }
}

/// Any other key was probably chosen by a user, or cannot be written in a pattern. No rule names
/// it, so it is kept.
fn is_plain_key(key: &str) -> bool {
    let is_allowed = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '-');
    (1..=60).contains(&key.len()) && key.chars().all(is_allowed)
}

/// Quotes `text` if YAML might read it as a number, a boolean or a null.
fn quote_if_ambiguous(text: &str) -> String {
    let is_word = text.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
    let keywords = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    match is_word && !keywords.contains(&&*text.to_lowercase()) {
        true => text.to_owned(),
        false => format!("\"{text}\""),
    }
}
