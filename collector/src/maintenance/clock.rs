//! Measures the age of manifests so that a step of the system clock cannot inflate it.
//!
//! A running collector writes a manifest every few seconds. A larger difference between the times
//! of consecutive manifests is a jump: either the clock was stepped or no collector was running.
//! The two are indistinguishable, so a jump counts towards an age only if that cannot prune records
//! much too early.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

const MIN_JUMP: Duration = Duration::from_mins(1);
/// A jump never counts if it exceeds the retention period divided by this.
const MAX_JUMP_DIVISOR: u32 = 10;
/// A forward jump counts only after this many further manifests, which take about an hour.
const CONFIRMING_MANIFESTS: u64 = 720;

/// The time of the latest manifest, and the jumps before it. `add_manifest` is called for each
/// manifest in order.
#[derive(Clone, Default)]
pub struct ManifestClock {
    /// The number and the time of the latest manifest.
    latest: Option<(u64, Timestamp)>,
    latest_jump_size: SignedDuration,
    jumps: Vec<Jump>,
}

#[derive(Clone)]
struct Jump {
    /// The number of the manifest after the jump.
    next_number: u64,
    size: SignedDuration,
    /// True if the jump reverses a backward jump, so that it is a correction and not downtime.
    is_correction: bool,
}

impl ManifestClock {
    pub fn add_manifest(&mut self, number: u64, time: Timestamp) {
        if let Some((_, previous)) = self.latest.replace((number, time))
            && time.duration_since(previous).unsigned_abs() > MIN_JUMP
        {
            let size = time.duration_since(previous);
            let previous_size = std::mem::replace(&mut self.latest_jump_size, size);
            let is_correction = size.is_positive()
                && previous_size.is_negative()
                && (size + previous_size).unsigned_abs() <= 2 * MIN_JUMP;
            self.jumps.push(Jump { next_number: number, size, is_correction });
        }
    }

    pub fn get_latest_time(&self) -> Option<Timestamp> {
        self.latest.map(|(_, time)| time)
    }

    /// Moves the recorded jumps out of this clock, so that cloning it does not copy them.
    pub fn take_jumps(&mut self) -> Self {
        Self { jumps: std::mem::take(&mut self.jumps), ..*self }
    }

    /// Appends a later result of `take_jumps`.
    pub fn append(&mut self, later: Self) {
        (self.latest, self.latest_jump_size) = (later.latest, later.latest_jump_size);
        self.jumps.extend(later.jumps);
    }

    /// Discards the jumps that affect only the manifests before `number`.
    pub fn discard_jumps_before(&mut self, number: u64) {
        self.jumps.retain(|jump| jump.next_number > number);
    }

    /// Returns true if manifest `number`, which has `time`, is at least `period` old.
    pub fn is_expired(&self, number: u64, time: Timestamp, period: Duration) -> bool {
        let Some((latest_number, latest_time)) = self.latest else { return false };
        let is_ignored = |&&Jump { next_number, size, is_correction }: &&Jump| {
            let is_confirmed =
                size.is_negative() || latest_number - next_number >= CONFIRMING_MANIFESTS;
            next_number > number
                && (is_correction
                    || !is_confirmed
                    || size.unsigned_abs() > period / MAX_JUMP_DIVISOR)
        };
        let ignored: SignedDuration =
            self.jumps.iter().filter(is_ignored).map(|jump| jump.size).sum();
        let age = latest_time.duration_since(time) - ignored;
        number < latest_number && age.is_positive() && age.unsigned_abs() >= period
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 86_400;
    const YEAR: i64 = 365 * DAY;
    const INTERVAL: i64 = 50;
    const PERIOD: Duration = Duration::from_hours(240);

    /// Writes a manifest every `INTERVAL` seconds for 21 days, while the clock is wrong by
    /// `get_offset(true_time)`, and returns the true age of each manifest when it expired.
    fn simulate(get_offset: impl Fn(i64) -> i64) -> Vec<i64> {
        let get_time = |number: u64| {
            let true_time = number as i64 * INTERVAL;
            Timestamp::from_second(50 * YEAR + true_time + get_offset(true_time)).unwrap()
        };
        let (mut clock, mut ages) = (ManifestClock::default(), Vec::new());
        for latest in 1..(21 * DAY / INTERVAL) as u64 {
            clock.add_manifest(latest, get_time(latest));
            while let oldest = ages.len() as u64 + 1
                && clock.is_expired(oldest, get_time(oldest), PERIOD)
            {
                ages.push((latest - oldest) as i64 * INTERVAL);
                clock.discard_jumps_before(oldest + 1);
            }
        }
        ages
    }

    #[test]
    fn clock_step_neither_advances_nor_stops_pruning() {
        for offset in [YEAR, -YEAR, 2 * DAY, -2 * DAY, DAY / 2, 600, -600] {
            for start in [DAY, 10 * DAY + 1000] {
                for is_permanent in [false, offset.abs() > DAY] {
                    let end = if is_permanent { i64::MAX } else { start + 3 * INTERVAL };
                    let ages =
                        simulate(|time| if (start..end).contains(&time) { offset } else { 0 });
                    let context = format!("offset {offset} s from {start} s to {end} s");
                    assert!(ages.len() as i64 * INTERVAL > 10 * DAY, "{context}");
                    assert!(
                        ages.iter().all(|age| (10 * DAY..=11 * DAY).contains(age)),
                        "{context}"
                    );
                }
            }
        }
    }

    #[test]
    fn short_downtime_counts_towards_the_age() {
        let ages = simulate(|time| if time > DAY { DAY / 2 } else { 0 });
        assert_eq!(ages[0], 10 * DAY - DAY / 2);
    }
}
