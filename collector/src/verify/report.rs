//! The result of a verification.

use std::fmt;

use jiff::Timestamp;

use crate::{
    proof::PruneStatement,
    verification::{Source, Verdict, Verification},
};

const MAX_LISTED: usize = 10;

/// The total number of findings, and the messages of the first `MAX_LISTED`.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub count: u64,
    pub first: Vec<String>,
}

impl Findings {
    pub(super) fn add(&mut self, finding: String) {
        self.count += 1;
        if self.first.len() < MAX_LISTED {
            self.first.push(finding);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub records: u64,
    pub chains: u64,
    /// The number of valid records whose removal would have been undetectable.
    pub newer_than_checkpoint: u64,
    /// The time of the newest verified manifest that the checkpoint covers.
    pub covered_until: Option<Timestamp>,
    pub pruned: Option<PruneStatement>,
    pub errors: Findings,
    /// Cases in which a key signed two different histories of one chain.
    pub forks: Findings,
    /// Records that never reached the store.
    pub gaps: Findings,
    /// The number of records that gateways dropped, according to their heartbeats.
    pub dropped_records: u64,
    /// The number of records before the first verified one of a sink's copy, other than pruned ones.
    pub absent_prefix: u64,
    /// The number of records at the edges of a sink's copy that could not be verified, because part
    /// of their batch or manifest is outside it.
    pub unverified_records: u64,
    /// The number of lines of a sink's copy that contain no event.
    pub ignored_lines: u64,
    /// The reason why a removed tail or chain is undetectable.
    pub unchecked: Option<&'static str>,
}

impl Report {
    pub fn get_verdict(&self) -> Verdict {
        if self.errors.count + self.forks.count > 0 {
            Verdict::Tampered
        } else if self.unchecked.is_some() {
            Verdict::Unchecked
        } else if [
            self.gaps.count,
            self.dropped_records,
            self.absent_prefix,
            self.unverified_records,
        ] != [0; 4]
        {
            Verdict::Incomplete
        } else {
            Verdict::Intact
        }
    }

    pub fn to_verification(&self, source: Source, time: Timestamp) -> Verification {
        let verification = Verification::new(source, time, self.get_verdict(), self.to_string());
        Verification {
            dropped_records: self.dropped_records,
            records: self.records,
            ..verification
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.get_verdict() {
            Verdict::Intact => "intact",
            Verdict::Tampered => "TAMPERED",
            Verdict::Unchecked => "could not check",
            Verdict::Incomplete => "incomplete",
        };
        writeln!(
            out,
            "{verdict}: read {} in {}",
            format_count(self.records, "record"),
            format_count(self.chains, "chain")
        )?;
        for (label, findings) in
            [("fault", &self.errors), ("fork", &self.forks), ("hole", &self.gaps)]
        {
            findings.first.iter().try_for_each(|finding| writeln!(out, "  {label}: {finding}"))?;
            let unlisted = findings.count - findings.first.len() as u64;
            if unlisted > 0 {
                writeln!(out, "  and {}", format_count(unlisted, &format!("more {label}")))?;
            }
        }
        for (label, count, noun, description) in [
            ("dropped", self.dropped_records, "record", "that the gateways could not deliver"),
            ("absent", self.absent_prefix, "record", "before the first one that was verified"),
            ("not verified", self.unverified_records, "record", "at the edges of the file"),
            ("ignored", self.ignored_lines, "line", "with no event"),
        ] {
            if count > 0 {
                writeln!(out, "  {label}: {} {description}", format_count(count, noun))?;
            }
        }
        if let Some(prune) = &self.pruned {
            let (records, stored_by) = (format_count(prune.records, "record"), prune.stored_by);
            writeln!(out, "  pruned by a signed statement: {records}, stored by {stored_by:.6}")?;
        }
        if let Some(reason) = self.unchecked {
            writeln!(out, "  {reason}, so a removed tail or chain would not show")?;
        } else if self.errors.count == 0 {
            if let Some(until) = self.covered_until {
                writeln!(out, "  the checkpoint covers what was stored by {until:.6}")?;
            }
            writeln!(
                out,
                "  {} newer than the checkpoint",
                format_count(self.newer_than_checkpoint, "record")
            )?;
        }
        Ok(())
    }
}

fn format_count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
