//! Counts a message's findings by detector and action.

use weir_audit::proto::{Action, Finding};

use crate::scan::{Report, Scanner};

#[derive(Default)]
pub struct FindingCounts {
    rows: Vec<Row>,
    pub has_warning: bool,
    pub has_placeholder: bool,
}

struct Row {
    detector: u32,
    action: Action,
    /// The index of the rule that applied to the first finding. It is unused for `Action::Record`.
    rule_index: u32,
    count: u32,
}

impl FindingCounts {
    pub fn increment(&mut self, detector: u32, action: Action, rule_index: u32) {
        match self.rows.iter_mut().find(|row| row.detector == detector && row.action == action) {
            Some(row) => row.count = row.count.saturating_add(1),
            None => self.rows.push(Row { detector, action, rule_index, count: 1 }),
        }
    }

    /// Counts the findings of the action `planned` under `taken`, when `planned` proves impossible.
    pub fn replace_action(&mut self, planned: Action, taken: Action) {
        for mut row in std::mem::take(&mut self.rows) {
            row.action = if row.action == planned { taken } else { row.action };
            let is_same_row = |existing: &&mut Row| {
                existing.detector == row.detector && existing.action == row.action
            };
            match self.rows.iter_mut().find(is_same_row) {
                Some(existing) => existing.count = existing.count.saturating_add(row.count),
                None => self.rows.push(row),
            }
        }
    }

    pub fn has_action(&self, action: Action) -> bool {
        self.rows.iter().any(|row| row.action == action)
    }

    /// Returns the report, without its edits.
    pub fn into_report(mut self, scanner: &Scanner) -> Report {
        self.rows.sort_unstable_by_key(|row| (row.detector, row.action));
        let applied = self.rows.iter().filter(|row| row.action != Action::Record);
        let strongest = applied.max_by_key(|row| (row.action, std::cmp::Reverse(row.rule_index)));
        let finding = |row: &Row| {
            let detector = scanner.catalog.get(row.detector)?;
            Some(Finding {
                kind: Some(detector.kind.to_name()),
                detector: Some(detector.id.to_name()),
                count: row.count,
                action: row.action.into(),
            })
        };
        Report {
            findings: self.rows.iter().filter_map(finding).collect(),
            blocked: self.has_action(Action::Block),
            rule: strongest
                .and_then(|row| Some(scanner.rules.get(row.rule_index as usize)?.id()?.to_name())),
            contains_placeholder: self.has_placeholder,
            ..Report::default()
        }
    }
}
