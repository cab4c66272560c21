//! Finds objects that repeat the nearest earlier object with the same identifying member.

use std::hash::Hasher;

use super::WorkBudget;
use super::format::decode_scalar;
use super::shared::is_empty_value;
use crate::reshape::tables::FastHasher;
use crate::wire::json::{Kind, Member, Value};

const SLOT_COUNT: usize = 1024;

/// An object as it is written: its source, without the members that its list states once.
#[derive(Clone, Copy)]
pub struct WrittenObject<'a> {
    pub source: Value<'a>,
    /// The input offset of the first shared member that was left out, in the first row of its list.
    pub mask_offset: Option<usize>,
}

/// A direct-mapped cache of the last object that was written for each identifying member.
///
/// The writer records every object that has an identifying member. Equal identifiers map to the
/// same slot, so an entry is always the nearest such object, and losing one only loses a saving.
#[derive(Default)]
pub struct RepeatTable<'a> {
    slots: Vec<Option<WrittenObject<'a>>>,
    /// The slots in the order in which they were set.
    journal: Vec<u16>,
}

impl<'a> RepeatTable<'a> {
    pub fn get_slot_index(identifier: Member<'_>) -> u16 {
        let mut hasher = FastHasher::default();
        hasher.write(&decode_scalar(identifier.key));
        hasher.write(&decode_scalar(identifier.value));
        (hasher.finish() % SLOT_COUNT as u64) as u16
    }

    pub fn contains(
        &self,
        slot: u16,
        object: WrittenObject<'a>,
        mut comparer: Comparer<'_>,
    ) -> bool {
        self.slots.get(usize::from(slot)).copied().flatten().is_some_and(|earlier| {
            earlier.mask_offset == object.mask_offset
                && comparer.are_equal(earlier.source, object.source)
        })
    }

    /// Sets `slot` to `object`. `None` represents a written object that must not be referenced.
    pub fn set(&mut self, slot: u16, object: Option<WrittenObject<'a>>) {
        self.slots.resize(SLOT_COUNT, None);
        if let Some(entry) = self.slots.get_mut(usize::from(slot)) {
            *entry = object;
        }
        self.journal.push(slot);
    }

    #[inline]
    pub fn get_checkpoint(&self) -> usize {
        self.journal.len()
    }

    /// Clears the slots that were set after `checkpoint`, because their output was discarded.
    pub fn roll_back(&mut self, checkpoint: usize) {
        for slot in self.journal.drain(checkpoint..) {
            self.slots.get_mut(usize::from(slot)).map(Option::take);
        }
    }
}

/// Compares values as they are written, which is without their indentation.
pub struct Comparer<'b> {
    pub budget: &'b mut WorkBudget,
    pub ignores_empty_members: bool,
}

impl Comparer<'_> {
    fn are_equal<'a>(&mut self, left: Value<'a>, right: Value<'a>) -> bool {
        if self.budget.are_identical(left, right) {
            return true;
        }
        // Skipped members are not compared, so the budget is charged for the whole span.
        if left.kind() != right.kind()
            || !self.budget.try_spend(left.span().len().max(right.span().len()))
        {
            return false;
        }
        let ignores_empty = self.ignores_empty_members;
        let list_parts = |object: Value<'a>| {
            let members =
                object.members().filter(move |it| !(ignores_empty && is_empty_value(it.value)));
            members.flat_map(|member| [member.key, member.value])
        };
        match left.kind() {
            Kind::Object => self.are_all_equal(list_parts(left), list_parts(right)),
            Kind::Array => self.are_all_equal(left.items(), right.items()),
            _ => false,
        }
    }

    fn are_all_equal<'a, I: Iterator<Item = Value<'a>>>(
        &mut self,
        mut left: I,
        mut right: I,
    ) -> bool {
        left.all(|value| right.next().is_some_and(|other| self.are_equal(value, other)))
            && right.next().is_none()
    }
}
