//! Reads each stored record once, for the metrics and the refetch counts.

use std::{sync::Arc, time::Duration};

use weir_audit::proto::{Decision, Judgement, Record, Trim, record::Event};

use super::{AppState, ReaderPool, bounded_map::BoundedMap};
use crate::{
    Error, Result,
    error::ErrorLogDeduplicator,
    model::call_row::{CallPart, CallRow, PendingJoin, Status},
    store::{Transaction, batches, trail},
};

/// The number of existing records that are read after a start, which is about a million calls.
const RECORDS_AT_START: u64 = 2_000_000;
const RECORDS_PER_PAGE: u64 = 2000;
const IDLE_POLL_INTERVAL: Duration = Duration::from_millis(250);

/// The records of one call that have been read so far.
struct JoinedCall {
    row: CallRow,
    trim: Option<Trim>,
    /// The judgements of the call that are not a plain `allow`.
    judgements: Vec<Judgement>,
}

/// A cursor in the trail, which joins records into calls whichever replica stored them.
///
/// `Dashboard::start` creates it and spawns `run`. Its state is not stored.
pub struct Follower {
    position: u64,
    /// The last position before the start. Counters start from zero, so they skip earlier records.
    start_position: u64,
    unfinished: BoundedMap<(u64, u64, String), Box<JoinedCall>>,
    /// Requests and responses on separate streams, keyed by link and by whether it is the response.
    unpaired: BoundedMap<(Option<i64>, bool), Box<JoinedCall>>,
}

impl Follower {
    pub fn new(transaction: &mut Transaction) -> Result<Self> {
        let start_position = trail::get_trail(transaction)?.record_count;
        let (unfinished, unpaired) = Default::default();
        let position = start_position.saturating_sub(RECORDS_AT_START);
        Ok(Self { position, start_position, unfinished, unpaired })
    }

    pub async fn run(mut self, state: Arc<AppState>) {
        let mut error_log = ErrorLogDeduplicator::default();
        loop {
            let result;
            let process = move |state: &Arc<AppState>| (self.process_page(state), self);
            (result, self) = state.clone().run_blocking(ReaderPool::Monitoring, process).await;
            error_log.log_result("following the trail", &result);
            if !result.is_ok_and(|record_count| record_count >= RECORDS_PER_PAGE) {
                tokio::time::sleep(IDLE_POLL_INTERVAL).await;
            }
        }
    }

    /// Returns the number of positions that it advanced. Corrupt batches and records are skipped,
    /// since verification reports them.
    fn process_page(&mut self, state: &AppState) -> Result<u64> {
        let start = self.position;
        let read_page = |limit| {
            state
                .collector
                .store
                .read(|transaction| batches::list_batches_after(transaction, start, limit))
        };
        let page = match read_page(RECORDS_PER_PAGE) {
            Err(Error::Corrupt(_)) => read_page(1).inspect_err(|error| {
                self.position += u64::from(matches!(error, Error::Corrupt(_)));
            }),
            result => result,
        }?;
        for stored in &page {
            self.position = stored.entry.position;
            for (position, bytes) in stored.records() {
                self.position = position;
                if let Ok(record) = batches::decode_record(position, bytes) {
                    self.process_record(state, &record);
                }
            }
        }
        if self.position - start < RECORDS_PER_PAGE {
            state.lock_refetches().is_current = true;
        }
        Ok(self.position - start)
    }

    fn process_record(&mut self, state: &AppState, record: &Record) {
        let is_new = self.position > self.start_position;
        if let (Some(Event::Heartbeat(status)), true) = (&record.event, is_new) {
            state.metrics.count_heartbeat(status);
        }
        let Some(part) = CallPart::from_record(self.position, record) else { return };
        let Some(call) = self.join_parts(&part).and_then(|call| self.pair_response(call)) else {
            return;
        };
        if is_new {
            state.metrics.count_call(&call.row, &call.judgements);
        }
        state.lock_refetches().add_call(&call.row, call.trim);
    }

    /// Returns the call once it has both its request and its outcome.
    fn join_parts(&mut self, part: &CallPart<'_>) -> Option<Box<JoinedCall>> {
        let key = (part.id.origin, part.id.serial, part.workload.to_owned());
        let mut call = self.unfinished.remove(&key).unwrap_or_else(|| {
            Box::new(JoinedCall { row: CallRow::new(part), trim: None, judgements: Vec::new() })
        });
        call.row.merge_part(part);
        call.trim = call.trim.take().or_else(|| part.outcome?.trim.clone());
        let is_notable =
            |it: &&Judgement| it.decision() != Decision::Allow || it.observing_rule.is_some();
        let request_judgement = part.request.and_then(|request| request.judgement.as_ref());
        let outcome_judgement = part.outcome.and_then(|outcome| outcome.judgement.as_ref());
        call.judgements.splice(..0, request_judgement.filter(is_notable).cloned());
        call.judgements.extend(outcome_judgement.filter(is_notable).cloned());
        if call.row.request_at.and(call.row.outcome_at).is_some() {
            return Some(call);
        }
        self.unfinished.insert(key, call);
        None
    }

    /// Returns the call unless it waits for its counterpart on another stream.
    fn pair_response(&mut self, call: Box<JoinedCall>) -> Option<Box<JoinedCall>> {
        let is_response = match call.row.get_pending_join() {
            Some(PendingJoin::NeedsRequest) => true,
            Some(PendingJoin::NeedsResponse) if call.row.status == Status::Deferred => false,
            _ => return Some(call),
        };
        let Some(other) = self.unpaired.remove(&(call.row.link, !is_response)) else {
            self.unpaired.insert((call.row.link, is_response), call);
            return None;
        };
        let (mut call, response) = if is_response { (other, call) } else { (call, other) };
        call.row.merge_response(&response.row);
        call.trim = response.trim;
        call.judgements.extend(response.judgements);
        Some(call)
    }
}
