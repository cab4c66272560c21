//! Traverses a JSON Schema, and distinguishes its keywords from property names and example data.

use std::borrow::Cow;

use crate::wire::json::{Edits, Kind, Member, Value};

/// One member of a schema object, or one entry of the root's definitions.
pub struct Keyword<'k, 'a> {
    pub name: &'k [u8],
    pub member: Member<'a>,
    pub position: Position<'a>,
    /// True for an entry of the root's `$defs` or `definitions`, whose name is then `name`.
    pub is_definition: bool,
}

/// The position of a schema object in its root schema.
#[derive(Clone, Copy)]
pub struct Position<'a> {
    pub depth: usize,
    /// The name of the property or definition that the schema describes.
    pub key: Option<Value<'a>>,
    /// True if the schema object has an `anyOf`.
    pub has_any_of: bool,
}

pub fn is_definitions_keyword(name: &[u8]) -> bool {
    matches!(name, b"$defs" | b"definitions")
}

/// Removes each keyword for which `should_remove` returns true, at any depth. Returns true if the
/// root keeps any member.
pub fn remove_keywords<'a>(
    root: Value<'a>,
    edits: &mut Edits,
    mut should_remove: impl FnMut(&Keyword<'_, 'a>, &mut Edits) -> bool,
) -> bool {
    visit_schema(root, 0, None, edits, &mut should_remove)
}

/// Returns true if `predicate` holds for any keyword at any depth.
pub fn has_keyword<'a>(root: Value<'a>, predicate: impl Fn(&Keyword<'_, 'a>) -> bool) -> bool {
    let mut is_found = false;
    remove_keywords(root, &mut Edits::default(), |keyword, _| {
        is_found |= !keyword.is_definition && predicate(keyword);
        false
    });
    is_found
}

/// Appends the target of every `$ref` at any depth of `value`, including those in example data.
pub fn collect_references<'a>(value: Value<'a>, targets: &mut Vec<Cow<'a, str>>) {
    value.items().for_each(|item| collect_references(item, targets));
    for Member { key, value } in value.members() {
        targets.extend(key.equals_str("$ref").then(|| value.string()).flatten());
        collect_references(value, targets);
    }
}

type Visitor<'v, 'a> = &'v mut dyn FnMut(&Keyword<'_, 'a>, &mut Edits) -> bool;

fn visit_schema<'a>(
    schema: Value<'a>,
    depth: usize,
    key: Option<Value<'a>>,
    edits: &mut Edits,
    visitor: Visitor<'_, 'a>,
) -> bool {
    if schema.kind() == Kind::Array {
        schema.items().for_each(|item| _ = visit_schema(item, depth, None, edits, visitor));
    }
    let position = Position { depth, key, has_any_of: schema.get("anyOf").is_some() };
    visit_members(schema, position, false, edits, visitor)
}

fn visit_members<'a>(
    object: Value<'a>,
    position: Position<'a>,
    is_definition: bool,
    edits: &mut Edits,
    visitor: Visitor<'_, 'a>,
) -> bool {
    let (mut removals, depth) = (Vec::new(), position.depth + 1);
    for member @ Member { key, value } in object.members() {
        let name = key.text().unwrap_or_default();
        let is_removed = visitor(&Keyword { name: &name, member, position, is_definition }, edits);
        removals.push(is_removed);
        match &*name {
            _ if is_removed => {}
            _ if is_definition => _ = visit_schema(value, depth, Some(key), edits, visitor),
            name if position.depth == 0 && is_definitions_keyword(name) => {
                visit_members(value, position, true, edits, visitor);
            }
            b"properties" | b"patternProperties" | b"dependentSchemas" | b"$defs"
            | b"definitions" => {
                for Member { key, value } in value.members() {
                    visit_schema(value, depth, Some(key), edits, visitor);
                }
            }
            b"additionalItems"
            | b"additionalProperties"
            | b"allOf"
            | b"anyOf"
            | b"contains"
            | b"else"
            | b"if"
            | b"items"
            | b"not"
            | b"oneOf"
            | b"prefixItems"
            | b"then" => {
                visit_schema(value, depth, None, edits, visitor);
            }
            _ => {}
        }
    }
    let mut flags = removals.iter();
    edits.remove_members(object, |_| flags.next() == Some(&true));
    removals.contains(&false)
}
