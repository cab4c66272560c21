//! Rate limits that keep one sender from filling the audit backlog.

use std::{collections::BTreeMap, time::Duration};

use weir_audit::Timestamp;

/// The refill time of the buckets below. A bucket's burst size is this divided by the record cost.
const THROTTLE_WINDOW: Duration = Duration::from_secs(2);
/// A sender may write 2,000 records per second in batches, after a burst of 4,000.
const SENDER_RECORD_COST: Duration = Duration::from_micros(500);
/// All senders of a worker may together write 4,000 records per second at the normal cost.
const WORKER_RECORD_COST: Duration = Duration::from_micros(250);
/// Under congestion, a sender may write 50 records per second, after a burst of 100.
const CONGESTED_RECORD_COST: Duration = Duration::from_millis(20);

/// A token bucket, stored as the time at which it is full again (GCRA).
#[derive(Clone, Copy, Default)]
pub struct TokenBucket {
    full_time: Timestamp,
}

impl TokenBucket {
    /// Takes `cost` from a bucket with a capacity of `window`, or returns false if it has less.
    pub fn try_acquire(&mut self, cost: Duration, window: Duration, now: Timestamp) -> bool {
        // The upper bound keeps a backward clock step from emptying the bucket for its duration.
        self.full_time = self.full_time.clamp(now, now + window);
        let is_acquired = self.full_time + cost <= now + window;
        if is_acquired {
            self.full_time = self.full_time + cost;
        }
        is_acquired
    }
}

/// The identity that a rate limit applies to. A client cannot choose it with a header.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum SenderKey {
    User(String),
    Connection(u64),
}

/// The record rates of a worker's senders. Only senders with a partly empty bucket are stored.
#[derive(Default)]
pub(super) struct Throttle {
    senders: BTreeMap<SenderKey, TokenBucket>,
    worker: TokenBucket,
}

impl Throttle {
    pub fn try_admit(
        &mut self,
        sender: SenderKey,
        record_count: u32,
        is_congested: bool,
        now: Timestamp,
    ) -> bool {
        let mut worker = self.worker;
        let has_capacity = !is_congested
            && worker.try_acquire(WORKER_RECORD_COST * record_count, THROTTLE_WINDOW, now);
        let cost = if has_capacity { SENDER_RECORD_COST } else { CONGESTED_RECORD_COST };
        let bucket = self.senders.entry(sender).or_default();
        let is_admitted = bucket.try_acquire(cost * record_count, THROTTLE_WINDOW, now);
        if is_admitted {
            self.worker = worker;
        }
        is_admitted
    }

    pub fn remove_idle_senders(&mut self, now: Timestamp) {
        self.senders.retain(|_, bucket| bucket.full_time > now);
    }
}
