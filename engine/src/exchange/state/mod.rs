//! The state that the request side and the response side of an exchange share.

mod call;
mod hold;
mod pending_calls;
mod recording;
mod refusal;
mod request_info;

use weir_audit::Timestamp;
use weir_audit::proto::{Ending, Outcome, Sender, Shape};

pub(super) use call::{OpenCall, RpcId};
pub(super) use pending_calls::PendingCalls;
pub(super) use request_info::{RequestInfo, SESSION_HEADER, parse_revision, parse_trace_id};

use super::types::{EventContext, TokenBucket};
use crate::identity::VerifiedAttributes;
use crate::wire::headers::Headers;

/// The calls of one HTTP exchange, and the properties of its response.
///
/// [`super::Exchange`] owns it and lends it to both readers. The request reader adds the calls, the
/// response reader removes each one that has a response, and `finish` records the remainder. The
/// methods that deny messages are in `refusal`, and those that write records are in `recording`.
pub(super) struct ExchangeState {
    pub info: RequestInfo,
    pub calls: PendingCalls,
    pub hold: hold::ResponseHold,
    /// True if the response is a local reply, which is not inspected.
    pub has_local_reply: bool,
    /// Zero until the response headers arrive.
    pub http_status: u32,
    pub is_event_stream: bool,
    /// True if an event had an id, so that the client can resume the stream.
    pub is_resumable: bool,
    /// True if the stream must be reset, because a response with an unknown id was withheld.
    pub needs_reset: bool,
    /// The number of progress and log notifications that belong to no pending call.
    pub unattributed_notification_count: u32,
    /// The number of notices that have replaced withheld messages on this stream.
    notice_count: u32,
    /// The rate limit for the records of server messages on this stream.
    record_tokens: TokenBucket,
    start_time: Timestamp,
}

impl ExchangeState {
    pub fn new(
        headers: Headers<'_>,
        attributes: VerifiedAttributes,
        context: &EventContext<'_>,
    ) -> Self {
        Self {
            info: RequestInfo::new(headers, attributes, context),
            calls: PendingCalls::default(),
            hold: hold::ResponseHold::default(),
            has_local_reply: false,
            http_status: 0,
            is_event_stream: false,
            is_resumable: false,
            needs_reset: false,
            unattributed_notification_count: 0,
            notice_count: 0,
            record_tokens: TokenBucket::default(),
            start_time: context.get_time(),
        }
    }

    /// Whether the client expects a JSON-RPC response on this stream.
    pub fn expects_rpc_response(&self) -> bool {
        !self.info.is_legacy && self.calls.has_request()
    }

    /// Whether the client will parse the response body as its JSON-RPC response.
    pub fn expects_rpc_body(&self) -> bool {
        self.is_success() && self.http_status != 202 && self.expects_rpc_response()
    }

    /// Whether this may be a stream of the 2024-11-05 transport before its `endpoint` event.
    pub fn expects_endpoint_event(&self) -> bool {
        self.calls.is_empty() && self.info.session.is_none()
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.http_status)
    }

    pub fn is_unfinished(&self) -> bool {
        !self.calls.is_empty() || self.unattributed_notification_count > 0
    }

    pub fn finish(
        &mut self,
        details: &str,
        is_complete: bool,
        is_request_truncated: bool,
        context: &mut EventContext<'_>,
    ) {
        let ending = self.classify_ending(details, is_complete);
        if is_request_truncated {
            self.record_unparsed(Sender::Client, None, ending, self.http_status, context);
        }
        for mut call in self.calls.take_all() {
            let ending = if call.rpc_id.is_none() && self.is_success() {
                Ending::Passed
            } else if call.check_cancellation(&self.info, context) {
                Ending::Abandoned
            } else {
                ending
            };
            call.write_end_record(ending, self.http_status, context);
        }
        if self.unattributed_notification_count > 0 {
            let request = self.info.build_request(Sender::Server, Shape::Notification, context);
            let notifications = std::mem::take(&mut self.unattributed_notification_count);
            let outcome = self.build_outcome(Ending::Passed, self.http_status, context);
            context.records.write_message(request, Outcome { notifications, ..outcome });
        }
    }

    /// Returns the ending of a call that has no response when its stream ends.
    fn classify_ending(&self, details: &str, is_complete: bool) -> Ending {
        const UPSTREAM_FAILURES: [&str; 4] =
            ["upstream_reset", "no_healthy_upstream", "cluster_not_found", "upstream_overflow"];
        let may_respond_later = self.info.is_legacy || self.is_resumable || self.http_status == 202;
        if UPSTREAM_FAILURES.iter().any(|failure| details.starts_with(failure)) {
            Ending::UpstreamDown
        } else if details.contains("timeout") {
            Ending::TimedOut
        } else if !is_complete {
            Ending::Abandoned
        } else if self.is_success() && may_respond_later {
            Ending::Deferred
        } else {
            Ending::Unanswered
        }
    }
}
