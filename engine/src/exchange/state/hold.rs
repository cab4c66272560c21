//! Sets the collector's flags for a server message, and holds the message until they are stored.
//!
//! Without the hold, a caller could receive a result and make its next call, through another
//! gateway, before the collector knows of the result.

use std::time::Duration;

use weir_audit::Timestamp;
use weir_audit::outbox::Priority;
use weir_audit::proto::{Call, CallId, Ending, FlagUpdate, Judgement, Outcome, Request};

use super::{ExchangeState, OpenCall};
use crate::exchange::types::{AckAction, AuditAck, EventContext};
use crate::policy::Event;

/// A stream repeats a flag update at most this often, so that a flood of messages with findings is
/// subject to the rate limit of records.
const FLAG_REPEAT_INTERVAL: Duration = Duration::from_secs(1);

/// What happens to a held message if its record is not acknowledged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hold {
    /// It is delivered. A list result omits its changed tools in any case.
    FailOpen,
    /// The stream is reset.
    FailClosed,
}

/// The records that the response of one exchange waits for.
#[derive(Default)]
pub struct ResponseHold {
    records: Vec<(CallId, Hold)>,
    /// True if the held message is the response to the request's last call, so that the end of the
    /// stream follows it.
    pub is_final: bool,
    recent_flags: Vec<FlagUpdate>,
    recent_flags_time: Timestamp,
}

impl ResponseHold {
    pub fn is_active(&self) -> bool {
        !self.records.is_empty()
    }

    pub fn handle_audit_ack(&mut self, id: CallId, ack: AuditAck) -> AckAction {
        let Some(index) = self.records.iter().position(|(held, _)| *held == id) else {
            return AckAction::Wait;
        };
        if matches!(
            (ack, self.records.get(index)),
            (AuditAck::CollectorUnavailable, Some((_, Hold::FailClosed)))
        ) {
            return AckAction::ResetStream;
        }
        self.records.swap_remove(index);
        if self.is_active() { AckAction::Wait } else { AckAction::ResumeResponse }
    }

    /// Removes from `flags` the updates that this stream has just made.
    fn remove_repeated_flags(&mut self, flags: &mut Vec<FlagUpdate>, now: Timestamp) {
        if now.abs_diff(self.recent_flags_time) >= FLAG_REPEAT_INTERVAL {
            (self.recent_flags, self.recent_flags_time) = (Vec::new(), now);
        }
        flags.retain(|update| !self.recent_flags.contains(update));
        self.recent_flags.retain(|recent| flags.iter().all(|update| update.flag != recent.flag));
        self.recent_flags.extend(&*flags);
    }
}

impl ExchangeState {
    /// Adds to `outcome` the flags for the findings of a delivered message, and returns the hold
    /// that they and the pins' flags in `outcome` require.
    pub fn flag_findings(
        &self,
        judgement: &Judgement,
        outcome: &mut Outcome,
        context: &EventContext<'_>,
    ) -> Option<Hold> {
        let is_reachable = !context.records.backlog.is_collector_unavailable;
        let mut hold = (!outcome.flags.is_empty() && is_reachable).then_some(Hold::FailOpen);
        if !judgement.findings.is_empty() {
            let flags = context
                .rules
                .policy
                .list_flags(&self.info.caller, Event::Findings(&judgement.findings));
            outcome.flags.extend(flags.updates);
            hold = flags.is_blocking.then_some(Hold::FailClosed).or(hold);
        }
        hold.filter(|_| context.is_enforcing())
    }

    /// Writes the end record of a call whose response is delivered after `hold`.
    pub fn end_call(
        &mut self,
        mut call: OpenCall,
        ending: Ending,
        hold: Option<Hold>,
        context: &mut EventContext<'_>,
    ) {
        call.is_only_counted &= call.outcome.flags.is_empty();
        let Some(hold) = hold else {
            return call.write_end_record(ending, self.http_status, context);
        };
        self.hold.records.push((call.id, hold));
        self.hold.is_final = self.calls.is_empty();
        call.write_end_record_with(ending, self.http_status, Priority::Blocking, context);
    }

    /// Like `record_server_message`, but a message with new flags always has a record of its own.
    pub fn record_flagging_message(
        &mut self,
        request: Request,
        mut outcome: Outcome,
        hold: Option<Hold>,
        context: &mut EventContext<'_>,
    ) {
        if !outcome.flags.is_empty() {
            self.hold.remove_repeated_flags(&mut outcome.flags, context.get_time());
        }
        // The outbox could drop a record of its own, whereas a summary record is never dropped.
        if outcome.flags.is_empty() || (hold.is_none() && context.records.backlog.is_full()) {
            return self.record_server_message(request, outcome, context);
        }
        let id = context.records.allocate_id();
        self.hold.records.extend(hold.map(|hold| (id, hold)));
        let priority = if hold.is_some() { Priority::Blocking } else { Priority::BestEffort };
        let record = Call { id: Some(id), request: Some(request), outcome: Some(outcome) };
        context.records.records.push((record, priority));
    }
}
