//! The records that exchanges have written and the host has not yet moved to its outbox.

use std::time::Duration;

use weir_audit::Timestamp;
use weir_audit::outbox::{ADMISSION_LIMIT_BYTES, Counts, Priority};
use weir_audit::proto::{Call, CallId, Outcome, Permit, Request};

use super::permits::{ObservedCalls, PermitRequest};
use super::summaries::Summaries;
use super::throttle::{SenderKey, Throttle, TokenBucket};
use crate::rules::Delivery;

/// Rate-limited messages have their own records up to 10 per second, after a burst of 200.
const RECORD_TOKEN_COST: Duration = Duration::from_millis(100);
const RECORD_TOKEN_WINDOW: Duration = Duration::from_secs(20);
const SUMMARY_INTERVAL: Duration = Duration::from_secs(1);
/// With `confirmed` delivery, a larger backlog noticeably delays the calls that are queued after it.
const CONFIRMED_CONGESTION_BYTES: usize = 1 << 20;
/// With `background` delivery no call waits, so the backlog can absorb a collector outage.
const BACKGROUND_CONGESTION_BYTES: usize = 12 << 20;

/// The state of the host's outbox.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub bytes: usize,
    /// True if the most recent submission failed.
    pub is_collector_unavailable: bool,
}

impl Backlog {
    pub fn is_full(self) -> bool {
        self.bytes >= ADMISSION_LIMIT_BYTES
    }

    pub fn is_congested(self, delivery: Delivery) -> bool {
        self.bytes
            >= match delivery {
                Delivery::Confirmed => CONFIRMED_CONGESTION_BYTES,
                Delivery::Background => BACKGROUND_CONGESTION_BYTES,
            }
    }
}

/// The record output of all exchanges of one plugin on one worker.
///
/// The host owns it. It sets `backlog` before each event, and takes `records` and `counts` after
/// it. It also calls `handle_permits` for each acknowledgement, `handle_tick` periodically, and
/// `flush` before the VM terminates.
pub struct RecordBuffer {
    pub records: Vec<(Call, Priority)>,
    pub counts: Counts,
    pub backlog: Backlog,
    last_id: CallId,
    /// The rate limit for records of input that is not JSON-RPC.
    unparsed_tokens: TokenBucket,
    throttle: Throttle,
    summaries: Summaries,
    observed_calls: ObservedCalls,
    last_summary_time: Timestamp,
}

impl RecordBuffer {
    /// `origin` must be random, because it makes call ids unique among all workers.
    pub fn new(origin: u64) -> Self {
        Self {
            records: Vec::new(),
            counts: Counts::default(),
            backlog: Backlog::default(),
            last_id: CallId { origin, serial: 0 },
            unparsed_tokens: TokenBucket::default(),
            throttle: Throttle::default(),
            summaries: Summaries::default(),
            observed_calls: ObservedCalls::default(),
            last_summary_time: Timestamp::default(),
        }
    }

    pub fn get_origin(&self) -> u64 {
        self.last_id.origin
    }

    pub fn handle_tick(&mut self, now: Timestamp) {
        if now.abs_diff(self.last_summary_time) >= SUMMARY_INTERVAL {
            self.last_summary_time = now;
            self.throttle.remove_idle_senders(now);
            self.records.extend(self.observed_calls.take_expired(Some(now)));
            if !self.backlog.is_full() {
                self.flush_summaries();
            }
        }
    }

    pub fn handle_permits(&mut self, permits: &[Permit]) {
        for permit in permits {
            // An adopted record has another VM's origin.
            if let Some(id) = permit.call.filter(|id| id.origin == self.last_id.origin) {
                self.records.extend(self.observed_calls.handle_permit(id.serial, permit));
            }
        }
    }

    /// Moves every record that is waiting for more information to `records`.
    pub fn flush(&mut self) {
        self.records.extend(self.observed_calls.take_expired(None));
        self.flush_summaries();
    }

    fn flush_summaries(&mut self) {
        for (request, outcome) in self.summaries.take_records() {
            self.write_message(request, outcome);
        }
    }

    pub(in crate::exchange) fn allocate_id(&mut self) -> CallId {
        self.last_id.serial += 1;
        self.last_id
    }

    /// Registers a call that has checks and does not wait for its permit.
    pub(in crate::exchange) fn observe_permit(
        &mut self,
        id: CallId,
        request: PermitRequest,
        now: Timestamp,
    ) {
        self.observed_calls.insert(id.serial, request, now);
    }

    pub(in crate::exchange) fn write_end_record(&mut self, record: Call, priority: Priority) {
        let serial = record.id.unwrap_or_default().serial;
        self.records.extend(self.observed_calls.handle_end_record(serial, (record, priority)));
    }

    /// Writes the single record of a message. The caller has checked its rate limit.
    pub(in crate::exchange) fn write_message(&mut self, request: Request, outcome: Outcome) {
        let id = Some(self.allocate_id());
        let call = Call { id, request: Some(request), outcome: Some(outcome) };
        self.records.push((call, Priority::Required));
    }

    /// Counts a message in the next summary record instead of writing a record for it.
    pub(in crate::exchange) fn summarize_message(&mut self, request: Request, outcome: Outcome) {
        self.summaries.add(request, outcome);
    }

    /// Returns true if input that is not JSON-RPC may have a record of its own.
    pub(in crate::exchange) fn try_acquire_record_token(&mut self, now: Timestamp) -> bool {
        !self.backlog.is_full()
            && self.unparsed_tokens.try_acquire(RECORD_TOKEN_COST, RECORD_TOKEN_WINDOW, now)
    }

    /// Returns true if a server message may have a record of its own. `tokens` belongs to its
    /// stream. Congestion reduces the rate and the burst to one tenth.
    pub(in crate::exchange) fn try_acquire_stream_token(
        &self,
        tokens: &mut TokenBucket,
        is_congested: bool,
        now: Timestamp,
    ) -> bool {
        let cost = RECORD_TOKEN_COST * if is_congested { 10 } else { 1 };
        !self.backlog.is_full() && tokens.try_acquire(cost, RECORD_TOKEN_WINDOW, now)
    }

    /// Returns true if `sender` may write `record_count` more records.
    pub(in crate::exchange) fn try_admit_sender(
        &mut self,
        sender: SenderKey,
        record_count: u32,
        is_congested: bool,
        now: Timestamp,
    ) -> bool {
        // A client without a verified user is a new sender on each connection, so under congestion
        // it must not be able to write a batch of records for each connection.
        (record_count == 1 || !is_congested)
            && self.throttle.try_admit(sender, record_count, is_congested, now)
    }
}
