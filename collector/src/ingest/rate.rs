//! Limits the number of records per second that each signing key may submit.

use std::{
    collections::HashMap,
    num::NonZeroU32,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::{store::ledger::AdmittedBatch, trust::TrustedKey};

const DEFAULT_RECORDS_PER_SECOND: u32 = 250_000;
/// A record costs one token per started `BYTES_PER_RECORD`, so the limit also bounds bytes.
const BYTES_PER_RECORD: usize = 1024;
const BURST_TOLERANCE: Duration = Duration::from_secs(1);

/// GCRA state: the theoretical arrival time for each `key_id`.
#[derive(Default)]
pub struct RateLimiter(Mutex<HashMap<u64, Instant>>);

impl RateLimiter {
    /// A key within `BURST_TOLERANCE` may send a batch of any size, so no batch starves.
    /// Only verified batches are counted, so a client cannot exhaust another key's limit.
    pub fn try_acquire(
        &self,
        key: &TrustedKey,
        AdmittedBatch { batch, .. }: &AdmittedBatch,
    ) -> bool {
        let rate = key.records_per_second.map_or(DEFAULT_RECORDS_PER_SECOND, NonZeroU32::get);
        let records: usize =
            batch.records.iter().map(|bytes| bytes.len().div_ceil(BYTES_PER_RECORD)).sum();
        let now = Instant::now();
        let mut arrival_times = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let arrival_time = arrival_times.entry(batch.key_id).or_insert(now);
        let allowed = *arrival_time <= now + BURST_TOLERANCE;
        if allowed {
            *arrival_time = now.max(*arrival_time) + Duration::from_secs(records as u64) / rate;
        }
        allowed
    }
}
