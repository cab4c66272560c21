//! The latest verification results, as the dashboard and the metrics show them.

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Result, files, time};

/// The age after which the collector's own verification no longer counts as intact.
const MAX_COLLECTOR_RESULT_AGE: Duration = Duration::from_mins(1);
/// The age after which a result of `weir verify` is ignored, unless it found tampering.
const MAX_COMMAND_RESULT_AGE: Duration = Duration::from_hours(24);

/// The result of a verification. The discriminants are the exit codes of `weir verify`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Intact = 0,
    Tampered = 1,
    Unchecked = 2,
    Incomplete = 3,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// The collector's incremental verification.
    Collector,
    /// A run of `weir verify`.
    #[default]
    Command,
}

/// The summary of one verification, and the format of `verification.json`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Verification {
    pub version: u32,
    #[serde(with = "time::rfc3339")]
    pub time: Timestamp,
    pub exit_code: u8,
    pub report: String,
    /// The number of records that were verified.
    #[serde(default)]
    pub records: u64,
    #[serde(default)]
    pub dropped_records: u64,
    #[serde(default)]
    pub source: Source,
}

impl Verification {
    pub fn new(source: Source, time: Timestamp, verdict: Verdict, report: String) -> Self {
        let exit_code = verdict as u8;
        Self { version: 1, time, exit_code, report, records: 0, dropped_records: 0, source }
    }

    /// Creates the result of a verification that reached no verdict because of `cause`.
    pub fn from_failure(source: Source, cause: impl std::fmt::Display) -> Self {
        let report = format!("could not check: {cause}\n");
        Self::new(source, Timestamp::now(), Verdict::Unchecked, report)
    }

    pub fn get_verdict(&self) -> Verdict {
        let verdicts = [Verdict::Intact, Verdict::Tampered, Verdict::Incomplete];
        let verdict = verdicts.into_iter().find(|&verdict| verdict as u8 == self.exit_code);
        verdict.unwrap_or(Verdict::Unchecked)
    }

    /// Writes the result to a file, because the database is what it describes.
    pub fn save(&self, path: &Path) -> Result<()> {
        files::replace_atomically(path, &format!("{}\n", serde_json::json!(self)))
    }

    fn is_older_than(&self, age: Duration, now: Timestamp) -> bool {
        now.duration_since(self.time).unsigned_abs() > age
    }

    fn get_severity(&self) -> u8 {
        match self.get_verdict() {
            Verdict::Intact => 0,
            Verdict::Unchecked => 1,
            Verdict::Incomplete => 2,
            Verdict::Tampered => 3,
        }
    }
}

/// The latest result of the collector's own verification. The verifying thread calls `publish`, and
/// any thread may call `get_latest`.
pub struct VerificationStatus(Mutex<Verification>);

impl Default for VerificationStatus {
    fn default() -> Self {
        let cause = "the collector has not finished its first verification";
        Self(Mutex::new(Verification::from_failure(Source::Collector, cause)))
    }
}

impl VerificationStatus {
    pub fn publish(&self, verification: Verification) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = verification;
    }

    /// Returns the more severe of the collector's result and the one that `weir verify` saved in
    /// `path`. It is `Verdict::Intact` only if the collector has verified the trail recently.
    pub fn get_latest(&self, path: &Path) -> Verification {
        let saved = files::read_text(path).ok().and_then(|text| serde_json::from_str(&text).ok());
        self.combine_with(saved, Timestamp::now())
    }

    fn combine_with(&self, saved: Option<Verification>, now: Timestamp) -> Verification {
        let mut own = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        if own.get_verdict() == Verdict::Intact && own.is_older_than(MAX_COLLECTOR_RESULT_AGE, now)
        {
            own.exit_code = Verdict::Unchecked as u8;
            own.report = format!(
                "could not check: records stored after {:.0} have not been verified yet\n",
                own.time
            );
        }
        let is_current = |saved: &Verification| {
            saved.get_verdict() == Verdict::Tampered
                || !saved.is_older_than(MAX_COMMAND_RESULT_AGE, now)
        };
        let is_more_severe = |saved: &Verification| saved.get_severity() > own.get_severity();
        saved.filter(is_current).filter(is_more_severe).unwrap_or(own)
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    #[test]
    fn result_is_intact_only_if_recent_and_not_contradicted() {
        const DAYS: u64 = 200_000;
        let now = Timestamp::now();
        let create = |source, (verdict, age)| {
            Verification::new(source, now - Duration::from_secs(age), verdict, String::new())
        };
        for (own, saved, expected) in [
            ((Intact, 5), None, Intact),
            ((Intact, 61), None, Unchecked),
            ((Intact, 61), Some((Intact, 1)), Unchecked),
            ((Intact, 5), Some((Unchecked, 60)), Unchecked),
            ((Intact, 5), Some((Unchecked, DAYS)), Intact),
            ((Intact, 5), Some((Tampered, DAYS)), Tampered),
            ((Tampered, DAYS), Some((Intact, 1)), Tampered),
            ((Unchecked, 5), Some((Incomplete, 60)), Incomplete),
        ] {
            let status = VerificationStatus::default();
            status.publish(create(Source::Collector, own));
            let combined =
                status.combine_with(saved.map(|saved| create(Source::Command, saved)), now);
            assert_eq!(combined.get_verdict(), expected, "{own:?} and {saved:?}");
        }
    }
}
