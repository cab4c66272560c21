use weir_audit::proto::{record::Event, *};

use super::evaluator::{Evaluator, list_state_keys};
use crate::{model::call_row::CallPart, store::policy_state::StateRow, time::SECOND};

const LIMIT: Limit = Limit { counter: 1, max_calls: 2, window_micros: 10 * SECOND as u64 };
const FLAG: u64 = 7;

/// Runs each record in a transaction of its own, which sees only the rows that the record names.
#[derive(Default)]
struct Simulation {
    rows: Vec<StateRow>,
    seconds: i64,
    approval: PermitState,
}

impl Simulation {
    fn run(&mut self, serial: u64, request: Option<Request>, outcome: Option<Outcome>) -> Permit {
        let call = Call { id: Some(CallId { origin: 1, serial }), request, outcome };
        let record = Record { event: Some(Event::Call(call)), ..Record::default() };
        let (call, mut keys) = (CallPart::from_record(0, &record).unwrap(), Vec::new());
        list_state_keys(&call, &mut keys);
        let loaded: Vec<_> =
            self.rows.iter().filter(|row| keys.contains(&row.key)).cloned().collect();
        let mut evaluator = Evaluator::new(&loaded, (1000 + self.seconds) * SECOND);
        call.outcome.inspect(|outcome| evaluator.handle_outcome(&call, outcome));
        let approval = Permit { state: self.approval.into(), ..Permit::default() };
        let permit = call
            .request
            .map(|request| evaluator.handle_request(&call, request, |_| Ok(approval)).unwrap());
        for changed in evaluator.into_changed_rows() {
            assert!(keys.contains(&changed.key), "a row was written without its lock");
            self.rows.retain(|row| row.key != changed.key);
            self.rows.push(changed);
        }
        permit.unwrap_or_default()
    }

    fn start(&mut self, serial: u64, checks: &[Check]) -> Permit {
        let request = Request {
            checks: checks.into(),
            judgement: Some(Judgement::default()),
            ..Request::default()
        };
        self.run(serial, Some(request), None)
    }

    fn passes(&mut self, serial: u64, checks: &[Check]) -> bool {
        self.start(serial, checks).state() == PermitState::Granted
    }

    fn release(&mut self, serial: u64) {
        self.run(serial, None, Some(Outcome { released: vec![LIMIT], ..Outcome::default() }));
    }

    fn update_flag(&mut self, lifetime_micros: u64) {
        let flags = vec![FlagUpdate { flag: FLAG, lifetime_micros }];
        self.run(0, None, Some(Outcome { flags, ..Outcome::default() }));
    }
}

fn build_limit(limit: Limit) -> Check {
    Check { refusal: Refusal::RateLimit.into(), limit: Some(limit), ..Check::default() }
}

fn build_after(refusal: Refusal) -> Check {
    let after = Some(FlagQuery { flags: vec![FLAG], within_micros: 5 * SECOND as u64 });
    Check { refusal: refusal.into(), after, ..Check::default() }
}

#[test]
fn refused_call_is_not_counted_by_any_limit() {
    let (mut simulation, wide) =
        (Simulation::default(), build_limit(Limit { counter: 2, max_calls: 3, ..LIMIT }));
    let both = [wide.clone(), build_limit(LIMIT)];
    assert!(simulation.passes(1, &both) && simulation.passes(2, &both));
    simulation.seconds = 4;
    let refused = simulation.start(3, &both);
    assert_eq!((refused.check, refused.retry_after_micros), (Some(1), 6 * SECOND as u64));
    assert!(simulation.passes(4, &[wide]));
    simulation.seconds = 10;
    assert_eq!(simulation.start(3, &both), refused, "a retry of a refused call stays refused");
    assert!(
        simulation.passes(5, &both) && simulation.passes(6, &both) && !simulation.passes(7, &both)
    );
}

#[test]
fn retried_call_counts_once_at_the_time_of_its_last_attempt() {
    let (mut simulation, checks) = (Simulation::default(), [build_limit(LIMIT)]);
    assert!([1, 1, 1, 2].into_iter().all(|serial| simulation.passes(serial, &checks)));
    simulation.seconds = 8;
    assert!(simulation.passes(1, &checks));
    simulation.seconds = 12;
    assert!(simulation.passes(3, &checks) && !simulation.passes(4, &checks));
}

#[test]
fn released_call_frees_its_capacity_once() {
    let (mut simulation, checks) = (Simulation::default(), [build_limit(LIMIT)]);
    assert!(
        simulation.passes(1, &checks)
            && simulation.passes(2, &checks)
            && !simulation.passes(3, &checks)
    );
    [1, 1, 3, 9].into_iter().for_each(|serial| simulation.release(serial));
    assert!(!simulation.passes(1, &checks) && !simulation.passes(9, &checks));
    assert!(simulation.passes(4, &checks) && !simulation.passes(5, &checks));
}

#[test]
fn flag_holds_until_it_is_too_old_or_cleared() {
    let (mut simulation, checks) = (Simulation::default(), [build_after(Refusal::After)]);
    simulation.update_flag(0);
    assert!(simulation.rows.is_empty() && simulation.passes(1, &checks));
    simulation.update_flag(60 * SECOND as u64);
    assert!(simulation.passes(1, &checks) && !simulation.passes(2, &checks));
    simulation.seconds = 5;
    assert!(simulation.passes(3, &checks));
    simulation.update_flag(60 * SECOND as u64);
    simulation.update_flag(0);
    assert!(simulation.passes(4, &checks));
}

#[test]
fn call_that_waits_for_approval_is_not_counted() {
    let mut simulation = Simulation::default();
    let denial = Check { refusal: Refusal::Policy.into(), ..Check::default() };
    let checks = [build_after(Refusal::ApprovalPending), denial, build_limit(LIMIT)];
    assert_eq!(simulation.start(1, &checks).check, Some(1));
    simulation.update_flag(60 * SECOND as u64);
    assert!((2..6).all(|serial| simulation.start(serial, &checks).state() == PermitState::Pending));
    simulation.approval = PermitState::Granted;
    assert!(simulation.passes(6, &checks) && simulation.passes(7, &checks));
    assert_eq!(simulation.start(8, &checks).check, Some(2));
}

#[test]
fn observed_check_is_reported_and_refuses_nothing() {
    let mut simulation = Simulation::default();
    let checks = [Check { observed: true, ..build_limit(LIMIT) }];
    let permits = [1, 2, 3].map(|serial| simulation.start(serial, &checks));
    assert!(permits.iter().all(|permit| permit.state() == PermitState::Granted));
    assert_eq!(permits.map(|permit| permit.observed_check), [None, None, Some(0)]);
    simulation.release(3);
    assert_eq!(simulation.start(4, &checks).observed_check, Some(0));
}

#[test]
fn state_from_a_clock_that_was_far_ahead_is_ignored() {
    let mut simulation = Simulation { seconds: 1 << 25, ..Simulation::default() };
    let checks = [build_after(Refusal::After), build_limit(LIMIT)];
    assert!(simulation.passes(1, &checks) && simulation.passes(2, &checks));
    simulation.update_flag(60 * SECOND as u64);
    simulation.seconds = 0;
    assert_eq!([3, 4, 5].map(|serial| simulation.passes(serial, &checks)), [true, true, false]);
}
