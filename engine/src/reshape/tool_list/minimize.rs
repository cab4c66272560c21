//! Identifies the keywords of a schema that carry no information.

use std::collections::BTreeMap;

use super::traverse::{Keyword, collect_references, has_keyword, is_definitions_keyword};
use crate::wire::json::{Kind, Member, Value};

/// Definitions by name. `$defs` and `definitions` may both have a name.
type Definitions<'a> = BTreeMap<Vec<u8>, Vec<Value<'a>>>;

/// Decides for the keywords of one root schema whether removing them changes nothing.
pub struct Minimizer<'a> {
    tool: &'a str,
    /// The root's definitions that no reference reaches.
    unreferenced: Definitions<'a>,
    depends_on_dialect: bool,
}

impl<'a> Minimizer<'a> {
    pub fn new(root: Value<'a>, tool: &'a str) -> Self {
        let (unreferenced, has_references) =
            find_unreferenced(root).unwrap_or((BTreeMap::new(), true));
        let depends_on_dialect = root.get("$schema").is_some()
            && (has_references || has_keyword(root, depends_on_dialect));
        Self { tool, unreferenced, depends_on_dialect }
    }

    pub fn is_redundant(&self, keyword: &Keyword<'_, '_>) -> bool {
        let (value, is_root) = (keyword.member.value, keyword.position.depth == 0);
        let is_unreferenced = |name: &[u8]| self.unreferenced.contains_key(name);
        match keyword.name {
            name if keyword.is_definition => is_unreferenced(name),
            name if is_root && is_definitions_keyword(name) => {
                value.members().all(|it| is_unreferenced(&it.key.text().unwrap_or_default()))
            }
            b"$schema" => is_root && !self.depends_on_dialect,
            b"title" => value.text().is_some_and(|title| match keyword.position.key {
                Some(key) => {
                    normalize_name(&title).eq(normalize_name(&key.text().unwrap_or_default()))
                }
                None => is_root && self.repeats_tool_name(&title),
            }),
            _ => false,
        }
    }

    /// Python servers generate root titles such as `list_tablesArguments`.
    fn repeats_tool_name(&self, title: &[u8]) -> bool {
        ["", "arguments", "output"].iter().any(|suffix| {
            normalize_name(title).eq(normalize_name(self.tool.as_bytes()).chain(suffix.bytes()))
        })
    }
}

fn normalize_name(name: &[u8]) -> impl Iterator<Item = u8> {
    name.iter().filter(|byte| !b" _-".contains(byte)).map(u8::to_ascii_lowercase)
}

/// Returns the unreferenced definitions of `root`, and whether any reference remains without them.
/// Returns `None` if some reference is not a plain JSON pointer, so that its target is unknown.
fn find_unreferenced(root: Value<'_>) -> Option<(Definitions<'_>, bool)> {
    let (mut unreferenced, mut targets) = (Definitions::new(), Vec::new());
    for Member { key, value } in root.members() {
        if is_definitions_keyword(&key.text()?) {
            for Member { key, value } in value.members() {
                unreferenced.entry(key.text()?.into_owned()).or_default().push(value);
            }
        } else {
            targets.extend(key.equals_str("$ref").then(|| value.string()).flatten());
            collect_references(value, &mut targets);
        }
    }
    let is_dynamic = |it: &Keyword<'_, '_>| matches!(it.name, b"$dynamicRef" | b"$recursiveRef");
    if !unreferenced.is_empty() && has_keyword(root, is_dynamic) {
        return None;
    }
    let has_references = !targets.is_empty();
    while let Some(target) = targets.pop() {
        let mut segments = target.split('/');
        (segments.next() == Some("#") && !target.contains(['%', '~'])).then_some(())?;
        if segments.next().is_some_and(|segment| is_definitions_keyword(segment.as_bytes())) {
            for definition in unreferenced.remove(segments.next()?.as_bytes()).unwrap_or_default() {
                collect_references(definition, &mut targets);
            }
        }
    }
    Some((unreferenced, has_references))
}

/// Returns true for a keyword that validators read differently without `$schema`.
fn depends_on_dialect(keyword: &Keyword<'_, '_>) -> bool {
    let kind = keyword.member.value.kind();
    match keyword.name {
        b"items" => kind == Kind::Array,
        b"exclusiveMaximum" | b"exclusiveMinimum" | b"required" => kind == Kind::Bool,
        b"$anchor"
        | b"$id"
        | b"additionalItems"
        | b"dependencies"
        | b"dependentRequired"
        | b"dependentSchemas"
        | b"id"
        | b"maxContains"
        | b"minContains"
        | b"prefixItems"
        | b"unevaluatedItems"
        | b"unevaluatedProperties" => true,
        _ => false,
    }
}
