//! Finds rules and limits that load but cannot act. `weir rules check` rejects them, and `weir sync`
//! warns of them; the filter does not run this module.

mod patterns;
mod reachability;

pub(super) use reachability::SERVER_METHODS;

use super::Policy;
use crate::config::{Mode, RuleError};

impl Policy {
    /// Returns one error for each rule or limit that cannot act as it is written, in file order.
    pub fn find_ineffective_rules(&self) -> Vec<RuleError> {
        let rules = self.rules.iter().enumerate().map(|(index, rule)| {
            let earlier =
                self.rules.iter().take(index).filter(|rule| rule.value.mode == Mode::Enforce);
            let conditions = &rule.value.conditions;
            let cause = patterns::find_mistake(conditions)
                .or_else(|| reachability::find_obstacle(conditions, earlier));
            Some(rule.create_error(format!("rule `{}` cannot act: {}", rule.value.id, cause?)))
        });
        let limits = self.limits.iter().map(|limit| {
            let conditions = &limit.value.conditions;
            let cause = patterns::find_mistake(conditions)
                .or_else(|| reachability::find_limit_obstacle(conditions));
            Some(limit.create_error(format!("limit `{}` cannot act: {}", limit.value.id, cause?)))
        });
        let mut errors: Vec<_> = rules.chain(limits).flatten().collect();
        errors.sort_by_key(|error| error.line);
        errors
    }
}

#[cfg(test)]
mod tests;
