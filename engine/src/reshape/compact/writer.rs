//! Writes the compact form of a document, without its legend.

use super::WorkBudget;
use super::format::{
    EMPTY_SENTENCE, Encodings, IdentifierSelector, REFERENCE_PREFIX, REFERENCE_SENTENCE, ROWS_KEY,
    SHARED_KEY, SHARED_SENTENCE, decode_scalar, is_reserved_key,
};
use super::output::Output;
use super::repeats::{Comparer, RepeatTable, WrittenObject};
use super::shared::{SharedMember, find_shared_members, is_empty_value};
use crate::limits::MAX_DEPTH;
use crate::wire::json::{Kind, Member, Value};

/// Each list with shared members adds a level, and the output must stay within `MAX_DEPTH`.
const MAX_ENCODED_DEPTH: usize = MAX_DEPTH / 2 - 1;
/// A reference that saves fewer bytes does not justify the indirection for the reader.
const MIN_REFERENCE_SAVED_BYTES: usize = 12;
/// The bytes of the legend's key and punctuation.
const LEGEND_BYTES: usize = 14;

pub struct Encoded {
    pub body: Vec<u8>,
    /// True if `body` could not be expanded reliably, as when the server uses a reserved key.
    pub is_ambiguous: bool,
    savings: Savings,
}

/// The bytes that each encoding saved.
#[derive(Default)]
struct Savings {
    empty: usize,
    shared: usize,
    references: usize,
}

impl Encoded {
    pub fn get_used(&self) -> Encodings {
        self.select_encodings(|_| 0)
    }

    /// Returns the encodings that saved more bytes than their legend sentence costs.
    pub fn get_profitable(&self) -> Encodings {
        self.select_encodings(|sentence| sentence.len() + LEGEND_BYTES)
    }

    fn select_encodings(&self, get_threshold: fn(&str) -> usize) -> Encodings {
        Encodings {
            omits_empty: self.savings.empty > get_threshold(EMPTY_SENTENCE),
            shares_members: self.savings.shared > get_threshold(SHARED_SENTENCE),
            references_repeats: self.savings.references > get_threshold(REFERENCE_SENTENCE),
        }
    }
}

/// Writes `root` without white space and needless escapes, and applies `encodings`.
pub fn encode(root: Value<'_>, encodings: Encodings) -> Encoded {
    let mut writer = Writer {
        encodings,
        output: Output::new(root),
        repeats: RepeatTable::default(),
        budget: WorkBudget::for_document(root.span().len()),
        savings: Savings::default(),
        depth: 0,
        is_ambiguous: false,
    };
    writer.write_value(root, &[]);
    let Writer { output, is_ambiguous, savings, .. } = writer;
    Encoded { body: output.into_bytes(), is_ambiguous, savings }
}

/// The members to leave out of an object because its list states them once.
type Mask<'s, 'a> = &'s [SharedMember<'a>];

struct Writer<'a> {
    encodings: Encodings,
    output: Output<'a>,
    repeats: RepeatTable<'a>,
    budget: WorkBudget,
    savings: Savings,
    depth: usize,
    is_ambiguous: bool,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    fn write_value(&mut self, value: Value<'a>, mask: Mask<'_, 'a>) {
        match value.kind() {
            Kind::Object | Kind::Array => self.write_container(value, mask),
            _ => self.output.write_scalar(value),
        }
    }

    fn write_container(&mut self, container: Value<'a>, mask: Mask<'_, 'a>) {
        self.depth += 1;
        self.is_ambiguous |= self.depth > MAX_ENCODED_DEPTH;
        if container.kind() == Kind::Object {
            self.write_object(container, mask);
        } else if self.encodings.shares_members
            && let Some((members, saved_bytes)) = find_shared_members(container, &mut self.budget)
        {
            self.savings.shared += saved_bytes;
            self.write_shared_list(container, &members);
        } else {
            self.write_items(container, &[]);
        }
        self.depth -= 1;
    }

    fn write_shared_list(&mut self, list: Value<'a>, members: &[SharedMember<'a>]) {
        self.output.extend(format!(r#"{{"{SHARED_KEY}":"#).as_bytes());
        self.write_shared_members(members);
        self.output.extend(format!(r#","{ROWS_KEY}":"#).as_bytes());
        self.write_items(list, members);
        self.output.push(b'}');
    }

    fn write_shared_members(&mut self, members: &[SharedMember<'a>]) {
        let mut selector = IdentifierSelector::default();
        self.output.push(b'{');
        let body_start = self.output.len();
        for SharedMember { member, nested } in members {
            self.write_member(*member, body_start, &mut selector, |writer| {
                match nested.is_empty() {
                    true => writer.write_value(member.value, &[]),
                    false => writer.write_shared_members(nested),
                }
            });
        }
        self.output.push(b'}');
        if let Some(identifier) = selector.finish() {
            self.repeats.set(RepeatTable::get_slot_index(identifier), None);
        }
    }

    fn write_items(&mut self, list: Value<'a>, mask: Mask<'_, 'a>) {
        self.output.push(b'[');
        for (index, item) in list.items().enumerate() {
            if index > 0 {
                self.output.push(b',');
            }
            self.write_value(item, mask);
        }
        self.output.push(b']');
    }

    fn write_object(&mut self, object: Value<'a>, mask: Mask<'_, 'a>) {
        let (start, checkpoint) = (self.output.len(), self.repeats.get_checkpoint());
        let (mut selector, mut remaining) = (IdentifierSelector::default(), mask);
        self.output.push(b'{');
        for member in object.members() {
            let mut nested_mask: Mask<'_, 'a> = &[];
            if let [next, rest @ ..] = remaining
                && next.member.key.raw() == member.key.raw()
            {
                remaining = rest;
                if next.nested.is_empty() {
                    // The values can differ only if the object has a duplicate key.
                    self.is_ambiguous |= next.member.value.raw() != member.value.raw();
                    continue;
                }
                self.is_ambiguous |= member.value.kind() != Kind::Object;
                nested_mask = &next.nested;
            }
            if self.encodings.omits_empty && is_empty_value(member.value) {
                self.savings.empty += member.key.span().len() + member.value.span().len() + 2;
                continue;
            }
            self.write_member(member, start + 1, &mut selector, |writer| {
                writer.write_value(member.value, nested_mask);
            });
        }
        self.output.push(b'}');
        self.is_ambiguous |= !remaining.is_empty();
        if let Some(identifier) = selector.finish().filter(|_| self.encodings.references_repeats) {
            let mask_offset = mask.first().map(|shared| shared.member.key.span().start);
            let object = WrittenObject { source: object, mask_offset };
            self.replace_if_repeated(object, identifier, start, checkpoint);
        }
    }

    /// Writes a member of the object whose contents start at the output offset `body_start`, and
    /// removes it again if its value turns out to be an empty container that can be omitted.
    #[inline(always)]
    fn write_member(
        &mut self,
        member: Member<'a>,
        body_start: usize,
        selector: &mut IdentifierSelector<'a>,
        write_value: impl FnOnce(&mut Self),
    ) {
        let (start, key) = (self.output.len(), decode_scalar(member.key));
        self.is_ambiguous |= is_reserved_key(&key);
        if start > body_start {
            self.output.push(b',');
        }
        self.output.write_scalar(member.key);
        self.output.push(b':');
        let value_start = self.output.len();
        write_value(self);
        if matches!(member.value.kind(), Kind::Object | Kind::Array)
            && self.output.len() == value_start + 2
            && self.encodings.omits_empty
        {
            self.savings.empty += self.output.len() - start;
            self.output.truncate(start);
        } else {
            selector.add_member(&key, member);
        }
    }

    /// Replaces the object that was written from the output offset `start` with a reference, if it
    /// repeats an earlier one. Otherwise records it.
    fn replace_if_repeated(
        &mut self,
        object: WrittenObject<'a>,
        identifier: Member<'a>,
        start: usize,
        checkpoint: usize,
    ) {
        let slot = RepeatTable::get_slot_index(identifier);
        let reference_bytes = identifier.key.span().len() + identifier.value.span().len() + 4;
        let saved_bytes = (self.output.len() - start).saturating_sub(reference_bytes);
        let comparer = Comparer {
            budget: &mut self.budget,
            ignores_empty_members: self.encodings.omits_empty,
        };
        if saved_bytes < MIN_REFERENCE_SAVED_BYTES || !self.repeats.contains(slot, object, comparer)
        {
            return self.repeats.set(slot, Some(object));
        }
        self.savings.references += saved_bytes;
        self.repeats.roll_back(checkpoint);
        self.output.truncate(start);
        self.output.extend(&[b'{', b'"', REFERENCE_PREFIX]);
        self.output.extend(identifier.key.raw().get(1..).unwrap_or_default());
        self.output.push(b':');
        self.output.write_scalar(identifier.value);
        self.output.push(b'}');
    }
}
