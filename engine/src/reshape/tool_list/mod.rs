//! Rewrites one tool definition of a `tools/list` result.
//!
//! `arguments` adds the filter's arguments to the input schema, `minimize` removes keywords that
//! carry no information, and `relax` makes the output schema accept a trimmed `structuredContent`.
//! The output depends only on the definition and the rules, because clients pin it by hash.

mod arguments;
mod minimize;
mod relax;
mod traverse;

pub use arguments::Advertisement;

use crate::wire::json::{Edits, Kind, Value};
use minimize::Minimizer;
use relax::Relaxer;

/// Adds the edits for the definition `tool`, whose name is `name`.
pub fn rewrite_definition(
    tool: Value<'_>,
    name: &str,
    advertisement: Option<&Advertisement<'_>>,
    relaxes_output: bool,
    edits: &mut Edits,
) {
    let get_schema = |key| tool.get(key).filter(|schema| schema.kind() == Kind::Object);
    if let Some(schema) = get_schema("inputSchema") {
        let minimizer = Minimizer::new(schema, name);
        let is_any_kept =
            traverse::remove_keywords(schema, edits, |it, _| minimizer.is_redundant(it));
        if let Some(advertisement) = advertisement {
            advertisement.add_to_schema(schema, is_any_kept, edits);
        }
    }
    let Some(schema) = get_schema("outputSchema") else { return };
    let minimizer = Minimizer::new(schema, name);
    if !relaxes_output {
        traverse::remove_keywords(schema, edits, |keyword, _| minimizer.is_redundant(keyword));
    } else if let Some(relaxer) = Relaxer::new(schema) {
        traverse::remove_keywords(schema, edits, |keyword, edits| {
            minimizer.is_redundant(keyword) || relaxer.relax_keyword(keyword, edits)
        });
    } else {
        edits.replace(schema.span(), br#"{"type":"object"}"#);
    }
}
