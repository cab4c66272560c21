//! Extracts the intents of a request, and removes them from it.

use crate::wire::INTENT_ARGUMENT;
use crate::wire::json::{Edits, Kind, Value};

/// The argument that selects a page of an oversized list. It never reaches the server.
pub const OFFSET_ARGUMENT: &str = "weir_offset";
const INTENT_META_KEY: &str = "mcp-weir/intent";
/// A call with more than `MAX_INTENTS` intents is treated as intent `all`.
const MAX_INTENTS: usize = 64;

/// The intents of one request, from all sources, before they are interpreted.
#[derive(Default)]
pub struct RawIntents {
    /// The intents that were sent as strings.
    pub(super) questions: Vec<String>,
    /// The items of the intents that were sent as arrays.
    pub(super) items: Vec<String>,
    /// True if some intent is an array, or a string that encodes one.
    pub(super) has_list: bool,
    /// True if `weir_intent` is a JSON array. Only the filter's tool list declares that type.
    pub(super) has_array_argument: bool,
    pub(super) exceeds_limit: bool,
    pub(super) row_offset: usize,
}

impl RawIntents {
    /// Reads the intents, and adds the edits that remove them from `meta` and `arguments`. They are
    /// removed whatever they hold: a strict model sends `null`, and a strict server refuses it.
    pub fn extract(
        header_values: &[String],
        meta: Option<Value<'_>>,
        arguments: Option<Value<'_>>,
        edits: &mut Edits,
    ) -> Self {
        let mut intents = Self::default();
        header_values.iter().for_each(|text| intents.add_text(text, false));
        if let Some(meta) = meta {
            edits.remove_members(meta, |member| {
                member
                    .key
                    .equals_str(INTENT_META_KEY)
                    .then(|| intents.add_value(member.value))
                    .is_some()
            });
        }
        if let Some(arguments) = arguments {
            edits.remove_members(arguments, |member| {
                if member.key.equals_str(INTENT_ARGUMENT) {
                    intents.has_array_argument = member.value.kind() == Kind::Array;
                    intents.add_value(member.value);
                } else if member.key.equals_str(OFFSET_ARGUMENT) {
                    intents.row_offset = parse_offset(member.value).unwrap_or(0);
                } else {
                    return false;
                }
                true
            });
        }
        intents
    }

    pub fn is_empty(&self) -> bool {
        self.questions.is_empty() && !self.has_list
    }

    fn add_value(&mut self, value: Value<'_>) {
        self.has_list |= value.kind() == Kind::Array;
        if let Some(text) = value.string() {
            self.add_text(&text, false);
        }
        value.items().filter_map(Value::string).for_each(|item| self.add_text(&item, true));
    }

    /// Reads `["a", "b"]`, `['a']` and `[a, b]` in a string as arrays too.
    fn add_text(&mut self, text: &str, is_item: bool) {
        let text = text.trim();
        let contents = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        if let Some(contents) = contents.filter(|contents| !contents.contains(['[', ']'])) {
            self.has_list = true;
            let items = contents.split(',').map(|item| item.trim().trim_matches(['"', '\'']));
            items.for_each(|item| self.add_text(item, true));
        } else if !text.is_empty() {
            self.exceeds_limit |= self.questions.len() + self.items.len() == MAX_INTENTS;
            let list = if is_item { &mut self.items } else { &mut self.questions };
            list.extend((!self.exceeds_limit).then(|| text.to_owned()));
        }
    }
}

/// Accepts `40`, `40.0` and `"40"`.
fn parse_offset(value: Value<'_>) -> Option<usize> {
    let text = str::from_utf8(value.raw()).ok()?.trim_matches('"');
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}
