//! Ends the calls of an exchange with an error, before or after they were forwarded.

use weir_audit::proto::{CallId, Ending, Outcome, Refusal, Sender};

use super::ExchangeState;
use crate::exchange::types::{
    AckAction, AuditAck, Denial, EventContext, LocalReply, REVISION_2026_07_28,
    build_log_notification, build_rpc_error,
};

/// The limit for one stream, because a notice can be much longer than the input that it replaces.
const MAX_NOTICES: u32 = 1000;

impl ExchangeState {
    pub fn handle_audit_ack(
        &mut self,
        id: CallId,
        ack: AuditAck,
        context: &mut EventContext<'_>,
    ) -> AckAction {
        let Some(call) = self.calls.iter_mut().find(|call| call.id == id && call.is_blocked) else {
            return self.hold.handle_audit_ack(id, ack);
        };
        call.is_blocked = false;
        let denial = match ack {
            AuditAck::Stored(Some(permit)) => call.permit.apply_permit(&permit, &mut call.outcome),
            AuditAck::Stored(None) if !call.permit.is_required() => None,
            _ => {
                return AckAction::Reply(
                    self.refuse_request(&Refusal::CollectorAway.into(), context),
                );
            }
        };
        match denial {
            None if self.calls.is_blocked() => AckAction::Wait,
            None => AckAction::Resume,
            Some(denial) => {
                let denials = self.calls.iter().map(|call| (call.id == id).then(|| denial.clone()));
                AckAction::Reply(self.refuse_calls(denials.collect(), context))
            }
        }
    }

    /// Refuses every call of the request for one cause, or the request itself if it has no calls.
    pub fn refuse_request(
        &mut self,
        denial: &Denial,
        context: &mut EventContext<'_>,
    ) -> LocalReply {
        if !self.calls.is_empty() {
            return self.refuse_calls(vec![Some(denial.clone()); self.calls.len()], context);
        }
        self.has_local_reply = true;
        let status = denial.get_http_status();
        self.record_unparsed(Sender::Client, Some(denial), Ending::Refused, status, context);
        LocalReply { status, body: build_rpc_error(None, &denial.format_request_error()) }
    }

    /// Refuses the request. `denials` has one entry for each call, and a call whose entry is `None`
    /// is refused because of its batch.
    pub fn refuse_calls(
        &mut self,
        denials: Vec<Option<Denial>>,
        context: &mut EventContext<'_>,
    ) -> LocalReply {
        self.has_local_reply = true;
        let first = denials.iter().flatten().next().cloned().unwrap_or(Refusal::Batch.into());
        let http_status = if self.expects_rpc_response() { 200 } else { first.get_http_status() };
        // These refusals protect the backlog, so they must not add a record for each message.
        let is_load_shedding = matches!(first.refusal, Refusal::Throttled | Refusal::CollectorAway);
        let mut responses = Vec::new();
        for (mut call, denial) in self.calls.take_all().into_iter().zip(denials) {
            let denial = denial.unwrap_or(Refusal::Batch.into());
            if call.rpc_id.is_some() {
                responses.extend(call.build_error_response(&denial.format_request_error()));
            }
            call.is_only_counted = false;
            match &mut call.request {
                Some(request) => denial.write_to(request.judgement.get_or_insert_default()),
                None => denial.write_to(call.get_outcome_judgement(context)),
            }
            if !call.has_start_record() && context.records.backlog.is_full() {
                context.records.counts.refused_unrecorded += 1;
            } else if let Some(request) = call.request.take_if(|_| is_load_shedding) {
                let outcome =
                    Outcome { ending: Ending::Refused.into(), http_status, ..call.outcome };
                context.records.summarize_message(request, outcome);
            } else {
                call.write_end_record(Ending::Refused, http_status, context);
            }
        }
        let body = self.calls.join_responses(responses).filter(|_| http_status == 200);
        let body = body.unwrap_or_else(|| build_rpc_error(None, &first.format_request_error()));
        LocalReply { status: http_status, body }
    }

    /// Ends every pending request, and returns their error responses. In `observe` mode it only
    /// records `denial` on them, and returns `None`.
    pub fn withhold_responses(
        &mut self,
        denial: &Denial,
        context: &mut EventContext<'_>,
    ) -> Option<Vec<u8>> {
        for call in self.calls.iter_mut().filter(|call| call.rpc_id.is_some()) {
            denial.write_to(call.get_outcome_judgement(context));
        }
        if !context.is_enforcing() {
            return None;
        }
        let mut responses = Vec::new();
        for call in self.calls.take_requests() {
            responses.extend(call.build_error_response(&denial.format_response_error()));
            call.write_end_record(Ending::Withheld, self.http_status, context);
        }
        self.calls.join_responses(responses)
    }

    /// Returns the replacement for server output that cannot be parsed; `None` in `observe` mode.
    pub fn withhold_unparsed(
        &mut self,
        denial: &Denial,
        context: &mut EventContext<'_>,
    ) -> Option<Vec<u8>> {
        if self.calls.has_request() {
            return self.withhold_responses(denial, context);
        }
        self.withhold_notification(denial, context)
    }

    /// Like `withhold_unparsed`, for output that is not the response to a pending request.
    pub fn withhold_notification(
        &mut self,
        denial: &Denial,
        context: &mut EventContext<'_>,
    ) -> Option<Vec<u8>> {
        let ending = if context.is_enforcing() { Ending::Withheld } else { Ending::Passed };
        self.record_unparsed(Sender::Server, Some(denial), ending, self.http_status, context);
        context.is_enforcing().then(|| self.build_notice(denial))
    }

    /// Builds the log notification that replaces a withheld server message. The result is empty if
    /// the message must be omitted instead, which in an event stream leaves a comment.
    pub fn build_notice(&mut self, denial: &Denial) -> Vec<u8> {
        self.notice_count = self.notice_count.saturating_add(1);
        if self.get_revision() >= REVISION_2026_07_28 || self.has_excess_notices() {
            return Vec::new();
        }
        build_log_notification(&denial.format_response_error())
    }

    pub fn has_excess_notices(&self) -> bool {
        self.notice_count >= MAX_NOTICES
    }

    pub fn get_revision(&self) -> u32 {
        self.calls.first().map_or(self.info.revision, |call| call.revision)
    }
}
