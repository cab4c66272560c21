//! One YAML document as a tree, with aliases and merge keys resolved.

use std::collections::{BTreeMap, btree_map::Entry};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};

use crate::config::RuleError;

const MAX_DEPTH: usize = 100;
/// The size limit of the tree with every alias expanded.
const MAX_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(super) struct Node {
    pub line: u64,
    pub body: Rc<Body>,
    size: usize,
    depth: usize,
}

pub(super) enum Body {
    /// Only an unquoted scalar can be a number, a boolean or null.
    Scalar {
        text: String,
        is_plain: bool,
    },
    List(Vec<Node>),
    /// Alternating keys and values.
    Mapping(Vec<Node>),
}

impl Node {
    pub fn new(line: u64, body: Body) -> Self {
        let (size, depth) = match &body {
            Body::Scalar { text, .. } => (text.len(), 0),
            Body::List(nodes) | Body::Mapping(nodes) => {
                nodes.iter().fold((0, 0), |(size, depth), node| {
                    (node.size.saturating_add(size), depth.max(node.depth + 1))
                })
            }
        };
        Self { line, body: Rc::new(body), size: size.saturating_add(size_of::<Self>()), depth }
    }

    pub fn from_plain_scalar(line: u64, text: String) -> Self {
        Self::new(line, Body::Scalar { text, is_plain: true })
    }

    pub fn create_error(&self, message: impl Into<String>) -> RuleError {
        RuleError { line: self.line, message: message.into() }
    }

    /// Sets the line of `error` to this node's line if it is unset.
    pub fn attach_line(&self, error: RuleError) -> RuleError {
        if error.line == 0 { self.create_error(error.message) } else { error }
    }
}

/// A list or mapping whose end has not been read yet.
struct OpenCollection {
    line: u64,
    anchor: usize,
    nodes: Vec<Node>,
}

pub(super) fn parse(text: &str) -> Result<Node, RuleError> {
    let (mut open_collections, mut anchors, mut root) =
        (Vec::<OpenCollection>::new(), BTreeMap::new(), None);
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| convert_syntax_error(&error))?;
        let line = span.start.line() as u64;
        let error = |message: &str| RuleError { line, message: message.into() };
        let (node, anchor) = match event {
            // `- !admin` would otherwise be read as an empty value.
            Event::Scalar { tag: Some(_), .. } => {
                return Err(error(
                    "YAML tags are not supported; put a value that starts with `!` in quotes",
                ));
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. });
                (Node::new(line, Body::Scalar { text: value.into(), is_plain }), anchor_id)
            }
            Event::Alias { anchor_id, .. } => (
                anchors
                    .get(&anchor_id)
                    .cloned()
                    .ok_or_else(|| error("an alias refers to its own anchor"))?,
                0,
            ),
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                open_collections.push(OpenCollection {
                    line,
                    anchor: anchor_id,
                    nodes: Vec::new(),
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(OpenCollection { line, anchor, nodes }) = open_collections.pop() else {
                    continue;
                };
                let is_list = matches!(event, Event::SequenceEnd { .. });
                let body = if is_list {
                    Body::List(nodes)
                } else {
                    Body::Mapping(resolve_merge_keys(&nodes)?)
                };
                (Node::new(line, body), anchor)
            }
            _ => continue,
        };
        if node.size > MAX_BYTES || node.depth > MAX_DEPTH {
            return Err(error("the file is too large or too deeply nested, with aliases expanded"));
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open_collections.last_mut() {
            Some(parent) => parent.nodes.push(node),
            // A trailing `---` starts an empty document, which is ignored.
            None if root.is_some() && node.is_null() => {}
            None if root.replace(node).is_some() => {
                return Err(error("the file must contain only one document"));
            }
            None => {}
        }
    }
    Ok(root.unwrap_or_else(|| Node::from_plain_scalar(1, String::new())))
}

fn convert_syntax_error(error: &ScanError) -> RuleError {
    let mut message = error.info();
    if message.contains("anchor") || message.contains("alias") {
        message.push_str("; put a value that starts with `*` in quotes");
    }
    RuleError { line: error.marker().line() as u64, message }
}

/// Returns the mapping's own entries, then the entries of its `<<` mappings that are not overridden.
fn resolve_merge_keys(nodes: &[Node]) -> Result<Vec<Node>, RuleError> {
    let (mut lines, mut entries) = (BTreeMap::new(), Vec::with_capacity(nodes.len()));
    let mut sources = vec![nodes];
    let mut index = 0;
    while let Some(&source) = sources.get(index) {
        for [key, value] in source.as_chunks().0 {
            let Body::Scalar { text, is_plain } = &*key.body else {
                return Err(key.create_error("a mapping key must be a scalar"));
            };
            if *is_plain && text == "<<" {
                let bases = if let Body::List(bases) = &*value.body {
                    bases
                } else {
                    std::slice::from_ref(value)
                };
                for base in bases {
                    let Body::Mapping(base) = &*base.body else {
                        return Err(key.create_error("`<<` takes a mapping, or a list of them"));
                    };
                    sources.push(base);
                }
                continue;
            }
            match lines.entry(text.as_str()) {
                Entry::Vacant(entry) => {
                    entry.insert(key.line);
                    entries.extend([key.clone(), value.clone()]);
                }
                Entry::Occupied(first) if index == 0 => {
                    let (key_text, first) = (text.escape_debug(), first.get());
                    return Err(
                        key.create_error(format!("`{key_text}` is set on line {first} already"))
                    );
                }
                Entry::Occupied(_) => {}
            }
        }
        index += 1;
    }
    Ok(entries)
}
