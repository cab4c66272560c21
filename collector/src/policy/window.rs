//! The sliding-window counter of one rate limit key.

use prost::Message;
use weir_audit::{MAX_POLICY_WINDOW, proto::Limit};

use super::state::StateValue;
use crate::store::totals::MINUTE;

/// Above this many entries, the entries of each time bucket are merged.
const MAX_ENTRIES: usize = 128;
const BUCKETS_PER_WINDOW: i64 = 64;
/// A stored time further ahead than this came from a wrong clock. It is ignored, because it would
/// otherwise refuse calls until that time.
pub const MAX_CLOCK_SKEW: i64 = MINUTE;

/// The times of the calls in a window, as `(time, call count)` in ascending order.
///
/// Merging moves calls to a later time, never to an earlier one. So the counter has a bounded size
/// and never admits too many calls, but above `MAX_ENTRIES` calls it may admit one up to a bucket late.
#[derive(Debug, Default, PartialEq)]
pub struct SlidingWindow(Vec<(i64, u32)>);

/// Converts a duration from a record, which its gateway chose.
pub fn clamp_duration(micros: u64) -> i64 {
    micros.min(MAX_POLICY_WINDOW.as_micros() as u64) as i64
}

impl SlidingWindow {
    /// Returns the microseconds until `limit` admits a call, or `None` if it does at `now`.
    pub fn get_retry_delay(&self, limit: &Limit, now: i64) -> Option<u64> {
        let mut call_count = 0;
        let mut entries = self.0.iter().rev().skip_while(|(time, _)| *time > now + MAX_CLOCK_SKEW);
        let (time, _) = entries.find(|(_, count)| {
            call_count += u64::from(*count);
            call_count >= limit.max_calls.into()
        })?;
        let delay = time.saturating_add(clamp_duration(limit.window_micros) - now);
        (delay > 0).then_some(delay as u64)
    }

    /// Counts a call at `now`, and returns the time at which the counter is empty again.
    pub fn add_call(&mut self, limit: &Limit, now: i64) -> i64 {
        let window = clamp_duration(limit.window_micros);
        self.0.retain(|&(time, _)| now - window < time && time <= now + MAX_CLOCK_SKEW);
        // Another replica's clock may be ahead, so `now` is not always the latest time.
        let index = self.0.partition_point(|&(time, _)| time < now);
        match self.0.get_mut(index) {
            Some((time, count)) if *time == now => *count = count.saturating_add(1),
            _ => self.0.insert(index, (now, 1)),
        }
        if self.0.len() > MAX_ENTRIES {
            let bucket_width = window / BUCKETS_PER_WINDOW + 1;
            self.0.dedup_by(|later, earlier| {
                let is_same_bucket = later.0 / bucket_width == earlier.0 / bucket_width;
                if is_same_bucket {
                    *earlier = (later.0, earlier.1.saturating_add(later.1));
                }
                is_same_bucket
            });
        }
        self.0.last().map_or(now, |&(time, _)| time).saturating_add(window)
    }

    /// Removes a call that was counted at `counted_at`, unless it has left the window by `now`.
    pub fn remove_call(&mut self, limit: &Limit, counted_at: i64, now: i64) {
        let index = self.0.partition_point(|&(time, _)| time < counted_at);
        match self.0.get_mut(index) {
            _ if counted_at <= now - clamp_duration(limit.window_micros) => {}
            Some((_, count @ 2..)) => *count -= 1,
            Some(_) => _ = self.0.remove(index),
            None => {}
        }
    }
}

#[derive(Message)]
struct EncodedWindow {
    /// Each time minus the previous one, which takes fewer bytes.
    #[prost(int64, repeated, tag = "1")]
    time_deltas: Vec<i64>,
    #[prost(uint32, repeated, tag = "2")]
    call_counts: Vec<u32>,
}

impl StateValue for SlidingWindow {
    const KIND: u64 = 0;

    fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let EncodedWindow { time_deltas, call_counts } = EncodedWindow::decode(bytes).ok()?;
        let times = time_deltas.into_iter().scan(0i64, |time, delta| {
            *time = time.wrapping_add(delta);
            Some(*time)
        });
        Some(Self(times.zip(call_counts).collect()))
    }

    fn to_bytes(&self) -> Vec<u8> {
        let mut previous = 0;
        let entries = self.0.iter().map(|&(time, count)| {
            (time.wrapping_sub(std::mem::replace(&mut previous, time)), count)
        });
        let (time_deltas, call_counts) = entries.unzip();
        EncodedWindow { time_deltas, call_counts }.encode_to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares the counter with a log of every call, under random arrivals and removals.
    #[test]
    fn counter_never_exceeds_its_limit_and_is_at_most_one_bucket_late() {
        let mut random = fastrand::Rng::with_seed(7);
        for max_calls in [1, 5, 128, 129, 1000] {
            let window = 640_000;
            let limit = Limit { counter: 0, max_calls, window_micros: window as u64 };
            let tolerance =
                if max_calls as usize > MAX_ENTRIES { window / BUCKETS_PER_WINDOW + 1 } else { 0 };
            let (mut counter, mut passed, mut now) =
                (SlidingWindow::default(), Vec::new(), 1 << 50);
            for _ in 0..8000 {
                now += random.i64(0..=window / i64::from(max_calls));
                let count_within =
                    |length| passed.len() - passed.partition_point(|&time| time <= now - length);
                match counter.get_retry_delay(&limit, now) {
                    None => {
                        assert!(count_within(window) < max_calls as usize);
                        counter.add_call(&limit, now);
                        passed.push(now);
                    }
                    Some(delay) => {
                        assert!(count_within(window + tolerance) >= max_calls as usize);
                        assert_eq!(
                            counter.get_retry_delay(&limit, now + delay as i64 - 1),
                            Some(1)
                        );
                        assert_eq!(counter.get_retry_delay(&limit, now + delay as i64), None);
                    }
                }
                if random.u8(..20) == 0 && !passed.is_empty() {
                    let index =
                        passed.len() - 1 - random.usize(..passed.len().min(2 * max_calls as usize));
                    counter.remove_call(&limit, passed[index], now);
                    if passed[index] > now - window {
                        passed.remove(index);
                    }
                }
                assert!(counter.0.len() <= MAX_ENTRIES);
            }
            assert_eq!(SlidingWindow::from_bytes(&counter.to_bytes()), Some(counter));
        }
    }
}
