//! Describes what trimming did, using only names from the rules.

use weir_audit::proto::{Trim, TrimStatus};

use super::automaton::MatchedObject;
use super::normalize::Term;
use super::tables::insert_sorted;
use super::walk::Walker;
use crate::config::Label;

/// A record names at most this many patterns: those that cut the most bytes.
const MAX_RECORDED_PATTERNS: usize = 32;

/// The outcome of trimming all copies of one result. It borrows its names from the packs.
#[derive(Default)]
pub struct Report<'r> {
    pub objects: Vec<&'r Label>,
    pub requested_groups: Vec<&'r Label>,
    /// The groups that a notice names, sorted.
    pub announced_groups: Vec<&'r Label>,
    /// In descending order of bytes.
    pub cuts: Vec<Cut<'r>>,
    pub unknown_fields: u32,
    pub bytes_saved: usize,
    pub in_doubt: bool,
    pub unexplained: Option<Term>,
    pub requests_all: bool,
    /// True if some pack or object names the tool.
    pub has_rules: bool,
}

/// The bytes that one pattern cut.
pub struct Cut<'r> {
    pub pattern: &'r Label,
    /// The group's name, or `None` for a noise field.
    pub group: Option<&'r Label>,
    pub bytes: usize,
}

impl<'r> Report<'r> {
    pub fn add_objects(&mut self, walker: &Walker<'_, 'r>) {
        for &MatchedObject { pack, object_index, intent } in walker.list_recognized() {
            extend_distinct(&mut self.objects, pack.objects.get(object_index).map(|it| &it.name));
            let requested = pack.list_groups(intent.named_groups).map(|group| &group.name);
            extend_distinct(&mut self.requested_groups, requested);
            self.in_doubt |= intent.in_doubt;
            self.unexplained = self.unexplained.or(intent.unexplained);
        }
        self.unknown_fields = self.unknown_fields.max(walker.unknown_fields);
    }

    pub fn add_cuts(&mut self, walker: &Walker<'_, 'r>) {
        for usage in walker.automaton.usages.iter().filter(|usage| usage.bytes > 0) {
            let group = usage.pack.get_group(usage.rule).map(|group| &group.name);
            let index = self.cuts.partition_point(|larger| larger.bytes >= usage.bytes);
            self.cuts
                .insert(index, Cut { pattern: &usage.rule.pattern, group, bytes: usage.bytes });
        }
        for group in list_announced_groups(walker) {
            insert_sorted(&mut self.announced_groups, group);
        }
    }

    fn get_status(&self) -> TrimStatus {
        match self {
            Self { requests_all: true, .. } => TrimStatus::AskedForAll,
            Self { bytes_saved: 1.., .. } => TrimStatus::Trimmed,
            Self { objects, .. } if !objects.is_empty() => TrimStatus::NothingToSave,
            Self { has_rules: true, .. } => TrimStatus::UnexpectedShape,
            _ => TrimStatus::NoRule,
        }
    }

    pub fn to_record(&self) -> Trim {
        let to_names = |labels: &[&Label]| labels.iter().map(|label| label.to_name()).collect();
        let mut patterns = Vec::new();
        for cut in self.cuts.iter().take(MAX_RECORDED_PATTERNS) {
            insert_sorted(&mut patterns, cut.pattern);
        }
        Trim {
            status: self.get_status().into(),
            objects: to_names(&self.objects),
            groups_cut: to_names(&self.announced_groups),
            groups_asked: to_names(&self.requested_groups),
            patterns_cut: to_names(&patterns),
            unknown_fields: self.unknown_fields,
            bytes_saved: self.bytes_saved as u64,
            in_doubt: self.in_doubt,
            ..Trim::default()
        }
    }
}

/// Returns the sorted names of the groups that lost a value. Default formatting and second copies
/// are not values. Avatars are named only to a caller that chooses groups, and never alone.
pub fn list_announced_groups<'r>(walker: &Walker<'_, 'r>) -> Vec<&'r Label> {
    let usages = || walker.automaton.usages.iter().filter(|usage| usage.has_value);
    let names_avatars =
        walker.plan.query.has_list && usages().any(|usage| !usage.rule.needs_explicit_request);
    let mut names = Vec::new();
    for usage in usages() {
        if let Some(group) = usage.pack.get_group(usage.rule)
            && (!usage.rule.needs_explicit_request || (names_avatars && usage.rule.test.is_none()))
        {
            insert_sorted(&mut names, &group.name);
        }
    }
    names
}

pub fn extend_distinct<'r>(list: &mut Vec<&'r Label>, labels: impl IntoIterator<Item = &'r Label>) {
    for label in labels {
        if !list.contains(&label) {
            list.push(label);
        }
    }
}
