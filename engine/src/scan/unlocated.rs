//! Evaluates the rules for a value whose field is not known.

use weir_audit::proto::Action;

use super::{ScanContext, Scanner, detect};

impl Scanner {
    /// Returns whether a rule or a detector with `fields` would redact or block `value` if it were
    /// in one of those fields. Exceptions are not evaluated.
    pub fn may_act_in_some_field(&self, value: &[u8], context: &ScanContext<'_>) -> bool {
        let rules =
            self.rules.iter().filter(|rule| matches!(rule.action, Action::Redact | Action::Block));
        rules.filter(|rule| rule.applies_to_message(context)).any(|rule| {
            let mut is_match = self
                .catalog
                .field_detectors
                .iter()
                .any(|&(_, detector)| rule.selects_detector(detector));
            if rule.has_field_condition() {
                detect::find_matches(
                    value,
                    &self.catalog.custom,
                    &mut detect::Budget::default(),
                    &mut |found| {
                        is_match |= rule.selects_detector(found.detector);
                    },
                );
            }
            is_match
        })
    }
}
