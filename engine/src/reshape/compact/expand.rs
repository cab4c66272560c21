//! Restores the original shape of a compact document.

use std::collections::HashMap;
use std::rc::Rc;

use super::format::{
    IdentifierSelector, REFERENCE_PREFIX, ROWS_KEY, SHARED_KEY, VERBATIM_LEGEND, decode_scalar,
    is_compact,
};
use crate::limits::{MAX_DEPTH, MAX_MESSAGE_BYTES};
use crate::reshape::embedded::EmbeddedJson;
use crate::wire::json::{Document, JsonError, Kind, Member, Value};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ExpandError {
    #[error(transparent)]
    Json(#[from] JsonError),
    #[error("the reference at byte {0} matches no earlier object")]
    UnresolvedReference(usize),
    #[error("`{SHARED_KEY}` and `{ROWS_KEY}` at byte {0} are not an object and a list of objects")]
    InvalidList(usize),
    #[error("the expanded document exceeds {MAX_MESSAGE_BYTES} bytes or {MAX_DEPTH} levels")]
    TooLarge,
}

/// Returns `text` with its compact JSON in the original shape. Any other JSON, and any prose around
/// it, is returned unchanged. Omitted nulls and empty values are not restored.
pub fn expand(text: &[u8]) -> Result<Vec<u8>, ExpandError> {
    let Some(json) = EmbeddedJson::find(text) else {
        Document::parse(text)?;
        return Ok(text.to_vec());
    };
    let root = json.document.root();
    if !is_compact(root) {
        return Ok(text.to_vec());
    }
    let mut members: Vec<_> = root.members().collect();
    let is_verbatim = members.remove(0).value.equals_str(VERBATIM_LEGEND);
    let mut expander = Expander::default();
    let expanded = match members.as_slice() {
        [only] if is_verbatim => Node::from_raw(only.value),
        [only] if only.key.equals_str(ROWS_KEY) => expander.expand_value(only.value)?,
        members => expander.expand_object(members)?,
    };
    let span = json.get_span();
    let mut output = text.get(..span.start).unwrap_or_default().to_vec();
    expanded.write(&mut output);
    output.extend_from_slice(text.get(span.end..).unwrap_or_default());
    Ok(output)
}

/// An expanded value. Repeated values are shared, so memory stays proportional to the input.
struct Node<'a> {
    contents: Contents<'a>,
    byte_count: usize,
    depth: usize,
}

enum Contents<'a> {
    Raw(&'a [u8]),
    Array(Vec<Rc<Node<'a>>>),
    Object(Vec<(Value<'a>, Rc<Node<'a>>)>),
}

type Expanded<'a> = Result<Rc<Node<'a>>, ExpandError>;

impl<'a> Node<'a> {
    fn from_raw(value: Value<'a>) -> Rc<Self> {
        let raw = value.raw();
        Rc::new(Self { contents: Contents::Raw(raw), byte_count: raw.len(), depth: 0 })
    }

    fn from_items(items: impl Iterator<Item = Expanded<'a>>) -> Expanded<'a> {
        let (mut nodes, mut size) = (Vec::new(), Size::default());
        for item in items {
            size.add(nodes.push_mut(item?), 0)?;
        }
        Ok(size.into_node(Contents::Array(nodes)))
    }

    fn from_members(members: Vec<(Value<'a>, Rc<Self>)>) -> Expanded<'a> {
        let mut size = Size::default();
        members.iter().try_for_each(|(key, value)| size.add(value, key.raw().len()))?;
        Ok(size.into_node(Contents::Object(members)))
    }

    /// Merges the object `row` into a copy of the object `shared`. Returns `None` for other values.
    fn merge(shared: &Self, row: &Self) -> Option<Expanded<'a>> {
        let (Contents::Object(shared), Contents::Object(row)) = (&shared.contents, &row.contents)
        else {
            return None;
        };
        let indices: HashMap<_, _> =
            shared.iter().enumerate().map(|(index, (key, _))| (key.raw(), index)).collect();
        let mut members = shared.clone();
        for (key, value) in row {
            let existing = indices.get(key.raw()).and_then(|&index| members.get_mut(index));
            match existing.and_then(|(_, node)| Some((Self::merge(node, value)?, node))) {
                Some((Ok(merged), node)) => *node = merged,
                Some((Err(error), _)) => return Some(Err(error)),
                None => members.push((*key, value.clone())),
            }
        }
        Some(Self::from_members(members))
    }

    fn write(&self, output: &mut Vec<u8>) {
        match &self.contents {
            Contents::Raw(raw) => output.extend_from_slice(raw),
            Contents::Array(items) => {
                output.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    output.extend((index > 0).then_some(b','));
                    item.write(output);
                }
                output.push(b']');
            }
            Contents::Object(members) => {
                output.push(b'{');
                for (index, (key, value)) in members.iter().enumerate() {
                    output.extend((index > 0).then_some(b','));
                    output.extend_from_slice(key.raw());
                    output.push(b':');
                    value.write(output);
                }
                output.push(b'}');
            }
        }
    }
}

/// The size of a container. References can make it exponential in the input, so it is limited.
#[derive(Default)]
struct Size {
    byte_count: usize,
    depth: usize,
}

impl Size {
    fn add(&mut self, child: &Node<'_>, key_bytes: usize) -> Result<(), ExpandError> {
        self.byte_count += child.byte_count + key_bytes + 1;
        self.depth = self.depth.max(child.depth + 1);
        let is_within_limits = self.byte_count <= MAX_MESSAGE_BYTES && self.depth <= MAX_DEPTH;
        is_within_limits.ok_or(ExpandError::TooLarge)
    }

    fn into_node(self, contents: Contents<'_>) -> Rc<Node<'_>> {
        Rc::new(Node { contents, byte_count: self.byte_count, depth: self.depth })
    }
}

#[derive(Default)]
struct Expander<'a> {
    /// The last object for each identifying key and value.
    objects: HashMap<(Vec<u8>, Vec<u8>), Rc<Node<'a>>>,
}

impl<'a> Expander<'a> {
    fn expand_value(&mut self, value: Value<'a>) -> Expanded<'a> {
        match value.kind() {
            Kind::Array => Node::from_items(value.items().map(|item| self.expand_value(item))),
            Kind::Object => self.expand_object(&value.members().collect::<Vec<_>>()),
            _ => Ok(Node::from_raw(value)),
        }
    }

    fn expand_object(&mut self, members: &[Member<'a>]) -> Expanded<'a> {
        if let [shared, rows] = members
            && shared.key.equals_str(SHARED_KEY)
            && rows.key.equals_str(ROWS_KEY)
        {
            return self.expand_list(shared.value, rows.value);
        }
        if let [Member { key, value }] = members
            && let [REFERENCE_PREFIX, name @ ..] = &*decode_scalar(*key)
        {
            let object = self.objects.get(&(name.to_vec(), decode_scalar(*value).into_owned()));
            return object.cloned().ok_or(ExpandError::UnresolvedReference(key.span().start));
        }
        let (mut expanded, mut selector) = (Vec::new(), IdentifierSelector::default());
        for &member in members {
            selector.add_member(&decode_scalar(member.key), member);
            expanded.push((member.key, self.expand_value(member.value)?));
        }
        let object = Node::from_members(expanded)?;
        if let Some(Member { key, value }) = selector.finish() {
            let identifier = (decode_scalar(key).into_owned(), decode_scalar(value).into_owned());
            self.objects.insert(identifier, object.clone());
        }
        Ok(object)
    }

    fn expand_list(&mut self, shared: Value<'a>, rows: Value<'a>) -> Expanded<'a> {
        let invalid_list = || ExpandError::InvalidList(shared.span().start);
        (rows.kind() == Kind::Array).ok_or_else(invalid_list)?;
        let shared = self.expand_value(shared)?;
        Node::from_items(
            rows.items().map(|row| {
                Node::merge(&shared, &*self.expand_value(row)?).ok_or_else(invalid_list)?
            }),
        )
    }
}
