//! Finds the members that every row of a list has with the same value.

use super::WorkBudget;
use crate::wire::json::{Kind, Member, Value};

/// The maximum number of members, at all depths, that are compared for one list.
const MAX_CANDIDATES: usize = 4096;
/// The bytes of `{"_shared":{},"_rows":}`.
const WRAPPER_BYTES: usize = 23;
/// A smaller saving does not justify the indirection for the reader.
const MIN_SAVED_BYTES: usize = 24;

/// A member of the first row that all rows have.
pub struct SharedMember<'a> {
    pub member: Member<'a>,
    /// The shared part of an object that differs between rows. Empty if the whole value is shared.
    pub nested: Vec<SharedMember<'a>>,
}

/// Returns the shared members of `list` in the order of its first row, and an estimate of the bytes
/// that stating them once saves. Returns `None` if the saving is too small.
pub fn find_shared_members<'a>(
    list: Value<'a>,
    budget: &mut WorkBudget,
) -> Option<(Vec<SharedMember<'a>>, usize)> {
    let mut rows = list.items();
    let first_row = rows.next().filter(|row| row.kind() == Kind::Object)?;
    rows.clone().next()?;
    let mut finder = Finder { budget, remaining_candidates: MAX_CANDIDATES };
    let (mut shared, mut other_row_count) = (finder.list_candidates(first_row), 0);
    for row in rows {
        finder.intersect(&mut shared, row);
        shared.first()?;
        other_row_count += 1;
    }
    let (value_bytes, path_bytes) = measure_shared(&shared, budget);
    let saved_bytes = value_bytes.saturating_mul(other_row_count);
    let saved_bytes = saved_bytes.checked_sub(path_bytes + WRAPPER_BYTES)?;
    (saved_bytes >= MIN_SAVED_BYTES).then_some((shared, saved_bytes))
}

#[inline(always)]
pub fn is_empty_value(value: Value<'_>) -> bool {
    match value.kind() {
        Kind::Null => true,
        Kind::Bool | Kind::Number => false,
        Kind::String | Kind::Array | Kind::Object => value.span().len() == 2,
    }
}

struct Finder<'b> {
    budget: &'b mut WorkBudget,
    remaining_candidates: usize,
}

impl Finder<'_> {
    fn list_candidates<'a>(&mut self, object: Value<'a>) -> Vec<SharedMember<'a>> {
        let members = object.members().filter(|member| !is_empty_value(member.value));
        let candidates: Vec<_> = members
            .take(self.remaining_candidates)
            .map(|member| SharedMember { member, nested: Vec::new() })
            .collect();
        self.remaining_candidates -= candidates.len();
        candidates
    }

    /// Retains the candidates that `object` has too, in the same order.
    fn intersect(&mut self, candidates: &mut Vec<SharedMember<'_>>, object: Value<'_>) {
        let mut cursor = object.members();
        candidates.retain_mut(|SharedMember { member, nested }| {
            let mut lookahead = cursor.clone();
            let found = lookahead
                .by_ref()
                .take_while(|_| self.budget.try_spend(WorkBudget::MEMBER_COST))
                .find(|other| other.key.raw() == member.key.raw());
            let Some(Member { value, .. }) = found else { return false };
            cursor = lookahead;
            if nested.is_empty() {
                if self.budget.are_identical(member.value, value) {
                    return true;
                }
                *nested = self.list_candidates(member.value);
            }
            self.intersect(nested, value);
            !nested.is_empty()
        });
    }
}

/// Returns the bytes of the shared values with their keys, and of the keys that lead to them.
fn measure_shared(shared: &[SharedMember<'_>], budget: &mut WorkBudget) -> (usize, usize) {
    shared.iter().fold((0, 0), |(value_bytes, path_bytes), SharedMember { member, nested }| {
        if nested.is_empty() {
            return (value_bytes + measure_member(*member, budget), path_bytes);
        }
        let (nested_values, nested_paths) = measure_shared(nested, budget);
        (value_bytes + nested_values, path_bytes + nested_paths + member.key.span().len() + 4)
    })
}

fn measure_member(Member { key, value }: Member<'_>, budget: &mut WorkBudget) -> usize {
    match measure_value(value, budget) {
        0 => 0,
        value_bytes => key.span().len() + value_bytes + 2,
    }
}

/// Returns a lower bound of the bytes of `value` without white space and empty values.
fn measure_value(value: Value<'_>, budget: &mut WorkBudget) -> usize {
    match value.kind() {
        _ if is_empty_value(value) || !budget.try_spend(WorkBudget::MEMBER_COST) => 0,
        Kind::Object => value.members().map(|member| measure_member(member, budget)).sum(),
        Kind::Array => value.items().map(|item| measure_value(item, budget)).sum(),
        _ => value.span().len(),
    }
}
