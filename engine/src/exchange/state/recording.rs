//! Writes the records of messages that belong to no pending call, within their rate limits.

use weir_audit::proto::{Ending, Judgement, Outcome, Request, Sender, Shape};

use super::ExchangeState;
use crate::exchange::types::{Denial, EventContext};

impl ExchangeState {
    /// Records input that could not be parsed as JSON-RPC.
    pub fn record_unparsed(
        &self,
        sender: Sender,
        denial: Option<&Denial>,
        ending: Ending,
        http_status: u32,
        context: &mut EventContext<'_>,
    ) {
        let mut judgement = context.create_judgement();
        if let Some(denial) = denial {
            denial.write_to(&mut judgement);
        }
        if context.records.try_acquire_record_token(context.get_time()) {
            let request = self.info.build_request(sender, Shape::Unreadable, context);
            let outcome = self.build_outcome(ending, http_status, context);
            context
                .records
                .write_message(Request { judgement: Some(judgement), ..request }, outcome);
        } else {
            context.records.counts.malformed += 1;
        }
    }

    /// Records a request body or an upgrade that `pass_paths` exempts from inspection.
    pub fn record_uninspected(
        &self,
        content_length: Option<usize>,
        context: &mut EventContext<'_>,
    ) {
        let request = self.info.build_request(Sender::Client, Shape::Uninspected, context);
        self.record_limited(
            Request { bytes: content_length.unwrap_or(0) as u64, ..request },
            context,
        );
    }

    /// Records the findings in server text that is not JSON-RPC.
    pub fn record_text_findings(&self, judgement: Judgement, context: &mut EventContext<'_>) {
        let request = self.info.build_request(Sender::Server, Shape::Unreadable, context);
        self.record_limited(Request { judgement: Some(judgement), ..request }, context);
    }

    fn record_limited(&self, request: Request, context: &mut EventContext<'_>) {
        let outcome = self.build_outcome(Ending::Passed, self.http_status, context);
        if context.records.try_acquire_record_token(context.get_time()) {
            context.records.write_message(request, outcome);
        } else {
            context.records.summarize_message(request, outcome);
        }
    }

    /// Records a server's notification or request, or its response to a call of another stream.
    pub fn record_server_message(
        &mut self,
        request: Request,
        outcome: Outcome,
        context: &mut EventContext<'_>,
    ) {
        let is_congested = context.records.backlog.is_congested(context.rules.delivery);
        // A request or response needs its own record to be linked, so it is limited last.
        let has_own_record = (request.shape() != Shape::Notification && !is_congested)
            || context.records.try_acquire_stream_token(
                &mut self.record_tokens,
                is_congested,
                context.get_time(),
            );
        if has_own_record {
            context.records.write_message(request, outcome);
        } else {
            context.records.summarize_message(request, outcome);
        }
    }

    pub(super) fn build_outcome(
        &self,
        ending: Ending,
        http_status: u32,
        context: &EventContext<'_>,
    ) -> Outcome {
        let duration_micros = context.get_time().duration_since(self.start_time).as_micros() as u64;
        Outcome { ending: ending.into(), http_status, duration_micros, ..Outcome::default() }
    }
}
