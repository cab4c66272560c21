//! One client message, from its inspection until its last record is written.

use weir_audit::outbox::Priority;
use weir_audit::proto::{Call, CallId, Ending, Judgement, Outcome, Refusal, Request};
use weir_audit::{Digest, Timestamp};

use super::request_info::RequestInfo;
use crate::exchange::types::{EventContext, PermitRequest, build_rpc_error, build_tool_error};
use crate::reshape::IntentQuery;
use crate::rules::Delivery;
use crate::wire::method::Method;

pub struct RpcId {
    /// The id as the client encoded it.
    pub raw: Vec<u8>,
    pub canonical: Vec<u8>,
}

/// A client message that has no end record yet.
///
/// Request inspection creates it, and [`super::PendingCalls`] owns it. `write_start_record` is called
/// if the request is admitted, and `write_end_record` is always called last.
pub struct OpenCall {
    pub id: CallId,
    /// Present if the message is a request.
    pub rpc_id: Option<RpcId>,
    /// Empty for the client's response to a server request.
    pub method: String,
    pub tool: Option<String>,
    pub query: Option<IntentQuery>,
    pub has_intent: bool,
    pub revision: u32,
    /// Present until it is written to a record.
    pub request: Option<Request>,
    pub outcome: Outcome,
    /// True until the start record is acknowledged, if the call waits for that.
    pub is_blocked: bool,
    pub permit: PermitRequest,
    /// True if the call must wait until the flags in its start record are stored.
    pub has_blocking_flags: bool,
    /// True for a ping or its response without findings, which is counted instead of recorded.
    pub is_only_counted: bool,
    pub rules_hash: Digest,
    pub start_time: Timestamp,
}

impl OpenCall {
    pub fn get_method(&self) -> Method {
        Method::from_name(&self.method)
    }

    pub fn has_start_record(&self) -> bool {
        self.request.is_none()
    }

    /// Writes the start record, if the method has one or the collector has checks to evaluate.
    pub fn write_start_record(&mut self, context: &mut EventContext<'_>) {
        let is_needed = self.get_method().has_start_record() || self.permit.has_checks();
        let Some(request) = self.request.take_if(|_| is_needed) else { return };
        let waits_for_storage =
            context.rules.delivery == Delivery::Confirmed || self.has_blocking_flags;
        self.is_blocked =
            self.permit.is_required() || (context.is_enforcing() && waits_for_storage);
        if !self.is_blocked && self.permit.has_checks() {
            context.records.observe_permit(self.id, self.permit.clone(), self.start_time);
        }
        let priority = if self.is_blocked { Priority::Blocking } else { select_priority(context) };
        let record = Call { id: Some(self.id), request: Some(request), outcome: None };
        context.records.records.push((record, priority));
    }

    /// Returns the judgement of the server's messages, or of a refusal after the start record.
    pub fn get_outcome_judgement(&mut self, context: &EventContext<'_>) -> &mut Judgement {
        self.is_only_counted = false;
        self.outcome.judgement.get_or_insert_with(|| context.create_judgement())
    }

    /// Builds an error response with `text`, or returns `None` if the message is not a request.
    pub fn build_error_response(&self, text: &str) -> Option<Vec<u8>> {
        let id = &self.rpc_id.as_ref()?.raw;
        Some(match self.get_method() {
            Method::CallTool => build_tool_error(id, text, self.revision),
            _ => build_rpc_error(Some(id), text),
        })
    }

    /// Sets and returns `outcome.cancelled`: whether the client sent `notifications/cancelled` for
    /// this request. That costs a host call, so it is checked only for calls without a result.
    pub fn check_cancellation(&mut self, info: &RequestInfo, context: &EventContext<'_>) -> bool {
        let time = self.rpc_id.as_ref().and_then(|id| {
            let key = info.compute_cancellation_key(&id.canonical, context);
            context.environment.get_cancellation_time(&key)
        });
        self.outcome.cancelled = time.is_some_and(|time| time >= self.start_time);
        self.outcome.cancelled
    }

    pub fn write_end_record(
        self,
        ending: Ending,
        http_status: u32,
        context: &mut EventContext<'_>,
    ) {
        self.write_end_record_with(ending, http_status, select_priority(context), context);
    }

    pub fn write_end_record_with(
        mut self,
        ending: Ending,
        http_status: u32,
        priority: Priority,
        context: &mut EventContext<'_>,
    ) {
        if self.is_only_counted {
            context.records.counts.pings += 1;
            return;
        }
        self.outcome.set_ending(ending);
        self.outcome.http_status = http_status;
        self.outcome.duration_micros =
            context.get_time().duration_since(self.start_time).as_micros() as u64;
        if context.rules.hash != self.rules_hash {
            self.outcome.rules_hash = Some(context.rules.hash.clone());
        }
        let refusal = self.outcome.judgement.as_ref().map(Judgement::refusal);
        let is_refused_locally =
            ending == Ending::Refused && !refusal.is_some_and(Refusal::is_from_permit);
        if self.has_start_record() && (is_refused_locally || self.is_blocked) {
            self.outcome.released = self.permit.list_limits();
        }
        match self.request {
            Some(request)
                if priority != Priority::Blocking
                    && context.is_enforcing()
                    && context.records.backlog.is_full() =>
            {
                context.records.summarize_message(request, self.outcome);
            }
            request => {
                let record = Call { id: Some(self.id), request, outcome: Some(self.outcome) };
                context.records.write_end_record(record, priority);
            }
        }
    }
}

/// In `enforce` mode, admission bounds the backlog, so no record is dropped.
fn select_priority(context: &EventContext<'_>) -> Priority {
    if context.is_enforcing() { Priority::Required } else { Priority::BestEffort }
}
