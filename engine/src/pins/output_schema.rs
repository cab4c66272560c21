//! Validates a tool result against its pinned `outputSchema`, on a `serde_json::Value` tree.

use boon::{Compiler, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value as Json;

use super::validation_cost;
use crate::wire::json::Value;

const MAX_EXPLANATION_CHARS: usize = 300;
const SCHEMA_URI: &str = "urn:mcp-weir:schema";

pub struct OutputSchema {
    pub json: Json,
    result_validator: Option<Validator>,
    edit_validator: Option<Validator>,
}

struct Validator {
    schemas: Schemas,
    root: SchemaIndex,
}

impl OutputSchema {
    /// Compiles only the requested validators. If the edit validator fails to compile, every edit
    /// is rejected.
    pub fn new(json: Json, checks_results: bool, checks_edits: bool) -> Result<Self, String> {
        let for_results = checks_results.then(|| Validator::new(&json, false)).transpose()?;
        // Some clients validate `format`, so a redaction placeholder must satisfy it too.
        let for_edits = checks_edits.then(|| Validator::new(&json, true).ok()).flatten();
        Ok(Self { json, result_validator: for_results, edit_validator: for_edits })
    }

    /// Describes why `result` violates the schema. Returns `None` if validation is off.
    pub fn describe_mismatch(&self, result: Value<'_>) -> Option<String> {
        let validator = self.result_validator.as_ref()?;
        let Some(content) = result.get("structuredContent") else {
            return Some("it has no `structuredContent`".into());
        };
        let Some(tree) = self.parse_tree(content) else {
            return Some("it is too large or too complex to be validated".into());
        };
        validator.schemas.validate(&tree, validator.root).err().map(|error| describe_error(&error))
    }

    /// Returns true if `new` has no more validation errors than `old`; false if either is too costly.
    pub fn allows_edit(&self, old: Value<'_>, new: Value<'_>) -> bool {
        let count_value_errors = |value| {
            let (Validator { schemas, root }, tree) =
                (self.edit_validator.as_ref()?, self.parse_tree(value)?);
            Some(schemas.validate(&tree, *root).err().map_or(0, |error| count_errors(&error)))
        };
        old.raw() == new.raw()
            || count_value_errors(new)
                .is_some_and(|after| after == 0 || Some(after) <= count_value_errors(old))
    }

    fn parse_tree(&self, value: Value<'_>) -> Option<Json> {
        validation_cost::is_bounded(&self.json, value)
            .then(|| serde_json::from_slice(value.raw()).ok())?
    }
}

impl Validator {
    fn new(schema: &Json, checks_formats: bool) -> Result<Self, String> {
        let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
        // The schema is untrusted input, so the loader resolves no external `$ref`.
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        if checks_formats {
            compiler.enable_format_assertions();
        }
        let mut schema = schema.clone();
        remove_lookaround_patterns(&mut schema);
        let describe = |error| format!("{error:#}").replace(SCHEMA_URI, "").replace('\n', " ");
        compiler.add_resource(SCHEMA_URI, schema).map_err(describe)?;
        let root = compiler.compile(SCHEMA_URI, &mut schemas).map_err(describe)?;
        Ok(Self { schemas, root })
    }
}

/// Removes `pattern` keywords with lookaround, which linear-time regex engines do not support.
/// TypeScript servers generate one for every e-mail address.
fn remove_lookaround_patterns(schema: &mut Json) {
    let has_lookaround =
        |text: &str| ["(?=", "(?!", "(?<=", "(?<!"].iter().any(|it| text.contains(it));
    match schema {
        Json::Array(items) => items.iter_mut().for_each(remove_lookaround_patterns),
        Json::Object(keywords) => keywords.retain(|keyword, value| {
            remove_lookaround_patterns(value);
            keyword != "pattern" || !value.as_str().is_some_and(has_lookaround)
        }),
        _ => {}
    }
}

fn count_errors(error: &ValidationError<'_, '_>) -> usize {
    error.causes.iter().map(count_errors).sum::<usize>().max(1)
}

/// Names the failed keyword and its JSON pointer. The message quotes nothing from the result,
/// because the message itself is not scanned.
fn describe_error(error: &ValidationError<'_, '_>) -> String {
    if let Some(cause) = error.causes.first() {
        return describe_error(cause);
    }
    let pointer = error.schema_url.split_once('#').map_or("", |(_, place)| place);
    let keyword = error.kind.keyword_path().map(|path| path.to_string()).unwrap_or_default();
    let missing = match &error.kind {
        boon::ErrorKind::Required { want } => format!(" (missing: {})", want.join(", ")),
        _ => String::new(),
    };
    format!("`{pointer}/{keyword}` is not met{missing}")
        .chars()
        .take(MAX_EXPLANATION_CHARS)
        .collect()
}
