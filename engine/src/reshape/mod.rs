//! Reduces a tool's result to what the call needs, and keeps whatever is in doubt.
//!
//! A request's intents become an [`IntentQuery`]. When the result arrives, `walk` finds the packs'
//! objects in each copy of the data, `intent` resolves the query for each object, `automaton`
//! classifies each key, and `result` emits the cuts and the notice. After the scanner has seen the
//! trimmed result, `encode` compacts it and `paging` selects a page. `tool_list` advertises the
//! intent argument.

mod automaton;
mod built_in;
mod catalog;
mod compact;
mod compile;
mod cuts;
mod dry_run;
mod embedded;
mod encode;
mod evidence;
mod intent;
mod intent_query;
mod memo;
mod normalize;
mod notice;
mod pack;
mod paging;
mod pattern;
mod raw_intent;
mod recognize;
mod report;
mod result;
mod schema;
mod settings;
mod tables;
mod tool_list;
mod tool_name;
mod vocabulary;
mod walk;

use weir_audit::proto::{Trim, TrimStatus};

pub use compact::{ExpandError, expand};
pub use dry_run::{DryCall, DryRun, KeyClass, PatternCut, split_key};
pub use embedded::EmbeddedJson;
pub use intent_query::IntentQuery;
pub use raw_intent::RawIntents;
pub use settings::{Example, Settings};

use crate::config::{Located, RuleError};
use crate::wire::json::{Document, Edits, Value};
use catalog::Catalog;
use encode::SavedBytes;
use pack::Pack;
use paging::PageRequest;
use report::Report;
use result::ClientSchema;
use settings::CompactMode;
use tool_list::Advertisement;
use tool_name::Access;
use vocabulary::Vocabulary;
use walk::TrimPlan;

/// The minimum result size: a page must fit its notices and a small row.
const MIN_RESULT_BYTES: usize = 1024;

/// The compiled `reshape` section of a rule file. It is owned by the rule set and is immutable.
///
/// For a `tools/call`, call `read_query` on the request. On the result, call `trim`, apply its
/// edits, scan, and then call `encode` if the query needs it. For a `tools/list` result, call
/// `advertise` on each tool.
pub struct Reshaper {
    catalog: Catalog,
    vocabulary: &'static Vocabulary,
    is_advertising: bool,
    compact_mode: CompactMode,
    max_result_bytes: Option<usize>,
    examples: Vec<Located<Example>>,
}

impl Reshaper {
    pub fn compile(settings: Settings) -> Result<Self, RuleError> {
        if let Some(limit) =
            settings.max_result_bytes.as_ref().filter(|it| it.value < MIN_RESULT_BYTES)
        {
            return Err(limit.create_error(format!(
                "`max_result_bytes` is {}, but must be at least {MIN_RESULT_BYTES}",
                limit.value
            )));
        }
        Ok(Self {
            catalog: Catalog::compile(&settings)?,
            vocabulary: built_in::get_vocabulary()?,
            is_advertising: settings.advertise.unwrap_or(true),
            compact_mode: settings.compact,
            max_result_bytes: settings.max_result_bytes.map(|limit| limit.value),
            examples: settings.examples,
        })
    }

    pub fn get_examples(&self) -> &[Located<Example>] {
        &self.examples
    }

    /// Returns `None` if the result of this call is to be delivered unchanged.
    pub fn read_query(
        &self,
        tool: &str,
        arguments: Option<Value<'_>>,
        intents: &RawIntents,
    ) -> Option<IntentQuery> {
        let bindings = self.catalog.find_bindings(tool);
        let is_opted_in =
            self.compact_mode == CompactMode::Always || self.max_result_bytes.is_some();
        let is_read_tool = match bindings.is_empty() {
            false => true,
            true if intents.is_empty() && !is_opted_in => return None,
            true => match self.classify_unknown_tool(tool, arguments) {
                Access::Read => true,
                Access::Unverified if intents.has_list => false,
                Access::Unverified | Access::Excluded => return None,
            },
        };
        let objects = bindings.iter().flat_map(|binding| binding.list_objects());
        let offered = objects.flat_map(|(pack, object)| pack.list_groups(object.groups));
        let mut query =
            IntentQuery::read(tool, arguments, intents, |it| self.catalog.is_group_name(it));
        query.set_offered_groups(offered.map(|group| group.term));
        query.is_read_tool = is_read_tool;
        query.has_relaxed_schema = intents.has_array_argument
            && is_read_tool
            && self.is_advertising
            && !self.catalog.returns_prose(tool);
        query.is_compacted = !query.requests_all
            && match self.compact_mode {
                CompactMode::Auto => intents.has_list,
                CompactMode::Always => true,
                CompactMode::Never => false,
            };
        query.is_paged = is_read_tool && self.max_result_bytes.is_some();
        Some(query)
    }

    /// Adds the edits that trim `result`, a `CallToolResult` that is not an error. The result keeps
    /// its shape.
    pub fn trim(
        &self,
        query: &IntentQuery,
        result: Value<'_>,
        pinned_schema: Option<&serde_json::Value>,
        edits: &mut Edits,
    ) -> Trim {
        self.trim_with_report(query, result, pinned_schema, edits).to_record()
    }

    fn trim_with_report<'r>(
        &'r self,
        query: &'r IntentQuery,
        result: Value<'_>,
        pinned_schema: Option<&serde_json::Value>,
        edits: &mut Edits,
    ) -> Report<'r> {
        let mut packs: Vec<&Pack> =
            self.catalog.find_bindings(&query.tool).into_iter().map(|it| &*it.pack).collect();
        packs.dedup_by(|one, other| std::ptr::eq(*one, *other));
        let has_rules = !packs.is_empty();
        // Without an intent the caller may be a program, so only the rules for the tool apply.
        let uses_fallback = match has_rules {
            true => query.has_list && !self.catalog.has_custom_rules(&query.tool),
            false => query.has_intent,
        };
        let mut report =
            Report { requests_all: query.requests_all, has_rules, ..Report::default() };
        if !query.requests_all && (has_rules || uses_fallback) {
            let plan = TrimPlan {
                query,
                vocabulary: self.vocabulary,
                catalog: &self.catalog,
                packs: &packs,
                // A notice invites a second call, which only a read tool may get.
                uses_known_shapes: uses_fallback && query.is_read_tool,
                removes_generic_noise: uses_fallback && query.has_list,
                cuts_groups: true,
                verdict: None,
            };
            result::trim_result(
                plan,
                result,
                get_client_schema(query, pinned_schema),
                edits,
                &mut report,
            );
        }
        report
    }

    /// Adds the edits that compact `result` and reduce it to a page, and updates `record`. `result`
    /// is already trimmed and scanned, so the scanner's input always has the original shape.
    pub fn encode(
        &self,
        query: &IntentQuery,
        result: Value<'_>,
        pinned_schema: Option<&serde_json::Value>,
        record: &mut Trim,
        edits: &mut Edits,
    ) {
        let schema = get_client_schema(query, pinned_schema);
        let compact = |result: Value<'_>, edits: &mut Edits| match query.is_compacted {
            true => encode::compact_result(result, schema, edits),
            false => SavedBytes::default(),
        };
        let compact_page = |page: Vec<u8>| {
            let mut edits = Edits::default();
            let saved = Document::parse(&page).map(|it| compact(it.root(), &mut edits));
            (edits.apply(&page), saved.unwrap_or_default())
        };
        let page = self.max_result_bytes.filter(|_| query.is_paged).and_then(|max_bytes| {
            let IntentQuery { row_offset: offset, has_relaxed_schema, .. } = *query;
            paging::select_page(
                result,
                PageRequest { offset, max_bytes, has_relaxed_schema },
                compact_page,
            )
        });
        let saved = match page {
            Some((page, saved)) => {
                edits.replace(result.span(), &page);
                saved
            }
            None => compact(result, edits),
        };
        if saved.total > 0 {
            record.bytes_saved += saved.total as u64;
            record.whitespace_bytes_saved = saved.indentation as u64;
            record.set_status(TrimStatus::Trimmed);
        }
    }

    /// Adds the edits for one entry of a `tools/list` result.
    pub fn advertise(&self, tool: Value<'_>, edits: &mut Edits) {
        let Some(name) = tool.get("name").and_then(Value::string).filter(|_| self.is_advertising)
        else {
            return;
        };
        let bindings = self.catalog.find_bindings(&name);
        let hint = tool.get("annotations").and_then(|it| it.get("readOnlyHint")).map(Value::raw);
        let properties = tool.get("inputSchema").and_then(|schema| schema.get("properties"));
        let access = match bindings.is_empty() {
            _ if self.catalog.returns_prose(&name) => Access::Excluded,
            true => self.classify_unknown_tool(&name, None),
            false => Access::Read,
        };
        let is_advertised = match access {
            Access::Excluded => false,
            _ if !bindings.is_empty() => true,
            _ if self.classify_unknown_tool(&name, properties) == Access::Excluded => false,
            Access::Read => hint != Some(b"false"),
            Access::Unverified => hint == Some(b"true"),
        };
        let advertisement = is_advertised.then(|| {
            let inferred = self.catalog.infer_object(&name, &self.vocabulary.tool_words);
            let inferred = inferred.filter(|_| bindings.is_empty() && access == Access::Read);
            let objects =
                bindings.iter().flat_map(|binding| binding.list_objects()).chain(inferred);
            Advertisement::new(objects, access == Access::Read && self.max_result_bytes.is_some())
        });
        // A call does not carry the tool's annotations, so the schema of every tool whose
        // `structuredContent` a call could have trimmed is relaxed, whether advertised or not.
        tool_list::rewrite_definition(
            tool,
            &name,
            advertisement.as_ref(),
            access == Access::Read,
            edits,
        );
    }

    fn classify_unknown_tool(&self, tool: &str, arguments: Option<Value<'_>>) -> Access {
        match self.catalog.is_disabled(tool) {
            true => Access::Excluded,
            false => self.vocabulary.tool_words.classify(tool, arguments),
        }
    }
}

fn get_client_schema<'a>(
    query: &IntentQuery,
    pinned_schema: Option<&'a serde_json::Value>,
) -> ClientSchema<'a> {
    match query.has_relaxed_schema {
        true => ClientSchema::Relaxed,
        false => pinned_schema.map_or(ClientSchema::Unknown, ClientSchema::Pinned),
    }
}

#[cfg(test)]
mod tests;
