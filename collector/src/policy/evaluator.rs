//! Evaluates the checks of start records against the policy state. It performs no I/O.

use weir_audit::proto::{
    Check, Decision, FlagQuery, FlagUpdate, Limit, Outcome, Permit, PermitState, Refusal, Request,
};

use super::{
    decisions::{CallDecision, DECISION_LIFETIME, DecisionPage, locate_decision},
    state::{StateCache, StateValue},
    window::{MAX_CLOCK_SKEW, SlidingWindow, clamp_duration},
};
use crate::{Result, model::call_row::CallPart, store::policy_state::StateRow};

/// The time at which a flag was last set, or `None` after it was cleared.
#[derive(Default)]
struct Flag(Option<i64>);

impl StateValue for Flag {
    const KIND: u64 = 1;

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        Some(Self(Some(i64::from_le_bytes(bytes.try_into().ok()?))))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.map_or_else(Vec::new, |time| time.to_le_bytes().into())
    }
}

/// Adds the keys of the rows that [`Evaluator`] reads or writes for `call`.
pub fn list_state_keys(call: &CallPart<'_>, keys: &mut Vec<i64>) {
    let checks = call.request.map_or(&[][..], |request| &request.checks);
    let released = call.outcome.map_or(&[][..], |outcome| &outcome.released);
    if !checks.is_empty() || !released.is_empty() {
        keys.push(DecisionPage::get_key(locate_decision(call).0));
    }
    let limits = iterate_limits(checks).chain(released);
    keys.extend(limits.map(|limit| SlidingWindow::get_key(limit.counter)));
    let queried =
        checks.iter().flat_map(|check| &check.after).flat_map(|query| query.flags.iter().copied());
    let updates = call
        .request
        .iter()
        .flat_map(|request| &request.flags)
        .chain(call.outcome.iter().flat_map(|outcome| &outcome.flags));
    keys.extend(queried.chain(updates.map(|update| update.flag)).map(Flag::get_key));
}

fn iterate_limits(checks: &[Check]) -> impl Iterator<Item = &Limit> {
    checks.iter().filter_map(|check| check.limit.as_ref())
}

/// The policy state of one transaction, at one instant.
///
/// It is created from the rows that [`list_state_keys`] names, which must stay locked until the
/// result of `into_changed_rows` is committed. Call `handle_outcome` for every record first, so
/// that a call that has already ended does not take capacity from one that is waiting.
pub struct Evaluator {
    counters: StateCache<SlidingWindow>,
    flags: StateCache<Flag>,
    pages: StateCache<DecisionPage>,
    now: i64,
}

impl Evaluator {
    pub fn new(rows: &[StateRow], now: i64) -> Self {
        Self {
            counters: StateCache::new(rows),
            flags: StateCache::new(rows),
            pages: StateCache::new(rows),
            now,
        }
    }

    pub fn into_changed_rows(self) -> Vec<StateRow> {
        let rows = self.counters.into_changed_rows().chain(self.flags.into_changed_rows());
        rows.chain(self.pages.into_changed_rows()).collect()
    }

    pub fn handle_outcome(&mut self, call: &CallPart<'_>, outcome: &Outcome) {
        self.update_flags(&outcome.flags);
        if !outcome.released.is_empty() {
            let location = locate_decision(call);
            let mut decision = self.get_decision(location).unwrap_or_default();
            self.remove_from_counters(&mut decision, outcome.released.iter());
            self.save_decision(location, CallDecision { is_released: true, ..decision });
        }
    }

    /// Decides a start record. `request_approval` is called only if nothing else refuses the call,
    /// with the check that requires the approval, and must be idempotent.
    pub fn handle_request(
        &mut self,
        call: &CallPart<'_>,
        request: &Request,
        request_approval: impl FnOnce(Option<&Check>) -> Result<Permit>,
    ) -> Result<Permit> {
        let checks = &request.checks;
        let location = (!checks.is_empty()).then(|| locate_decision(call));
        let mut decision = location
            .and_then(|location| self.get_decision(location))
            .unwrap_or_else(|| self.evaluate_rules(checks));
        let rule_check = decision.rule_check.and_then(|index| checks.get(index as usize));
        let mut is_refused = decision.is_released
            || decision.limit_check.is_some()
            || rule_check.is_some_and(|check| check.refusal() != Refusal::ApprovalPending);
        if !is_refused {
            // A retried call is forwarded only now, so it is counted now and not at its first attempt.
            self.remove_from_counters(&mut decision, iterate_limits(checks));
            self.evaluate_limits(checks, &mut decision);
            is_refused = decision.limit_check.is_some();
        }
        let needs_approval = request.judgement.as_ref().is_some_and(|judgement| {
            !judgement.observed
                && (rule_check.is_some() || judgement.decision() == Decision::Approve)
        });
        let permit = match (is_refused, needs_approval) {
            (true, _) => Permit { state: PermitState::Denied.into(), ..Permit::default() },
            (false, true) => request_approval(rule_check)?,
            (false, false) => Permit { state: PermitState::Granted.into(), ..Permit::default() },
        };
        if permit.state() == PermitState::Granted {
            self.add_to_counters(&mut decision, iterate_limits(checks));
            self.update_flags(&request.flags);
        }
        let permit = Permit {
            call: Some(call.id),
            check: decision.limit_check.or(decision.rule_check),
            observed_check: decision.observed_check,
            retry_after_micros: decision.retry_after_micros,
            ..permit
        };
        if let Some(location) = location {
            self.save_decision(location, decision);
        }
        Ok(permit)
    }

    /// Finds the first rule whose check matches.
    fn evaluate_rules(&self, checks: &[Check]) -> CallDecision {
        let mut decision = CallDecision::default();
        for (index, check) in
            (0..).zip(checks).filter(|(_, check)| check.limit.is_none() && self.holds(&check.after))
        {
            if !check.observed {
                decision.rule_check = Some(index);
                break;
            }
            decision.observed_check.get_or_insert(index);
        }
        decision
    }

    /// Finds the exceeded limit that takes longest to admit the call.
    fn evaluate_limits(&self, checks: &[Check], decision: &mut CallDecision) {
        decision.skipped_counters.clear();
        for (index, check) in (0..).zip(checks) {
            let Some(limit) = &check.limit else { continue };
            match self
                .counters
                .get(limit.counter)
                .and_then(|counter| counter.get_retry_delay(limit, self.now))
            {
                _ if !self.holds(&check.after) => decision.skipped_counters.push(limit.counter),
                Some(_) if check.observed => {
                    decision.observed_check.get_or_insert(index);
                    decision.skipped_counters.push(limit.counter);
                }
                Some(delay) if delay > decision.retry_after_micros => {
                    (decision.limit_check, decision.retry_after_micros) = (Some(index), delay);
                }
                _ => {}
            }
        }
    }

    fn holds(&self, after: &Option<FlagQuery>) -> bool {
        after.as_ref().is_none_or(|query| {
            let since = self.now - clamp_duration(query.within_micros);
            query
                .flags
                .iter()
                .filter_map(|&flag| self.flags.get(flag)?.0)
                .any(|set_at| since < set_at && set_at <= self.now + MAX_CLOCK_SKEW)
        })
    }

    fn update_flags(&mut self, updates: &[FlagUpdate]) {
        for &FlagUpdate { flag, lifetime_micros } in updates {
            let previous = self.flags.get(flag).and_then(|flag| flag.0);
            let set_at = (lifetime_micros > 0).then_some(self.now);
            if set_at.or(previous).is_some() {
                self.flags.update(flag, |flag| {
                    flag.0 = set_at;
                    self.now + clamp_duration(lifetime_micros)
                });
            }
        }
    }

    fn add_to_counters<'a>(
        &mut self,
        decision: &mut CallDecision,
        limits: impl Iterator<Item = &'a Limit>,
    ) {
        for limit in limits.filter(|limit| !decision.skipped_counters.contains(&limit.counter)) {
            self.counters.update(limit.counter, |counter| counter.add_call(limit, self.now));
            decision.counted_at = Some(self.now);
        }
    }

    fn remove_from_counters<'a>(
        &mut self,
        decision: &mut CallDecision,
        limits: impl Iterator<Item = &'a Limit>,
    ) {
        let Some(counted_at) = decision.counted_at.take() else { return };
        for limit in limits.filter(|limit| !decision.skipped_counters.contains(&limit.counter)) {
            self.counters.update(limit.counter, |counter| {
                counter.remove_call(limit, counted_at, self.now);
                self.now
            });
        }
    }

    fn get_decision(&self, (page, key): (u64, u64)) -> Option<CallDecision> {
        self.pages.get(page)?.decisions.get(&key).cloned()
    }

    fn save_decision(&mut self, (page, key): (u64, u64), decision: CallDecision) {
        self.pages.update(page, |page| {
            page.decisions.insert(key, decision);
            self.now + DECISION_LIFETIME
        });
    }
}
