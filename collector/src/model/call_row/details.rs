//! The query columns that describe a call's rules, refusal and result.

use std::fmt;

use weir_audit::{
    Name,
    proto::{Decision, Ending, Judgement, Outcome, Refusal, TrimStatus},
};

use super::{Status, StringEnum, clamp_amount, extend_list, iter_list, truncate_for_storage};

/// The columns that schema version 2 lacks. A row from such a store has the default values, with
/// which the totals are the same as that version computed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallDetails {
    /// The ids of all rules that matched, as a lowercase list.
    pub rules: Option<String>,
    /// The kinds and detector ids of all findings, as a lowercase list.
    pub finding_names: Option<String>,
    /// The cause of the first refusal, whether it was enforced or only observed.
    pub cause: Option<Cause>,
    /// True if the rule file was in `observe` mode, so that no decision or trim was applied.
    pub observed: bool,
    pub has_intent: bool,
    pub result: Option<ResultKind>,
    /// The size of the server's response, or 0 unless it delivered a successful result.
    pub result_bytes: i64,
    /// The part of `CallRow::bytes_saved` that was indentation.
    pub whitespace_bytes: i64,
    /// The number of messages that a summary record stands for, and otherwise 0.
    pub summarized: i64,
}

impl CallDetails {
    pub(super) fn add_request(&mut self, judgement: Option<&Judgement>) {
        // The outcome record may have been merged first.
        self.cause = judgement.and_then(Cause::from_judgement).or(self.cause);
        self.add_judgement(judgement);
    }

    pub(super) fn add_outcome(&mut self, outcome: &Outcome) {
        let judgement = outcome.judgement.as_ref();
        self.cause = self.cause.or(judgement.and_then(Cause::from_judgement));
        self.add_judgement(judgement);
        let result = ResultKind::from_outcome(outcome);
        self.result = Some(result);
        self.summarized = clamp_amount(outcome.summarized);
        if result != ResultKind::Failed {
            self.result_bytes = clamp_amount(outcome.bytes_received);
        }
        if let Some(trim) = &outcome.trim {
            // Release 0.1.0 does not record `has_intent`.
            self.has_intent = trim.has_intent || trim.status() == TrimStatus::AskedForAll;
            self.whitespace_bytes = clamp_amount(trim.whitespace_bytes_saved);
        }
    }

    /// Merges the details of a response that arrived on another stream.
    pub(super) fn merge_response(&mut self, response: &Self) {
        extend_list(&mut self.rules, iter_list(&response.rules));
        extend_list(&mut self.finding_names, iter_list(&response.finding_names));
        self.cause = self.cause.or(response.cause);
        self.observed |= response.observed;
        self.has_intent |= response.has_intent;
        self.whitespace_bytes += response.whitespace_bytes;
        (self.result, self.result_bytes) = (response.result, response.result_bytes);
    }

    fn add_judgement(&mut self, judgement: Option<&Judgement>) {
        let Some(judgement) = judgement else { return };
        self.observed |= judgement.observed;
        add_names(&mut self.rules, judgement.rule.iter().chain(&judgement.observing_rule));
        let findings = judgement.findings.iter();
        let names = findings.flat_map(|finding| finding.kind.iter().chain(&finding.detector));
        add_names(&mut self.finding_names, names);
    }
}

fn add_names<'a>(list: &mut Option<String>, names: impl Iterator<Item = &'a Name>) {
    let names: Vec<_> =
        names.map(|name| truncate_for_storage(name.as_str()).to_ascii_lowercase()).collect();
    extend_list(list, names.iter().flat_map(|name| name.split(',')));
}

/// Why a message was refused: a `Refusal` number, or `DEFAULT_DENY`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause(pub i32);

impl Cause {
    /// `Refusal::Policy` without a rule, which means that no rule allowed the call.
    pub const DEFAULT_DENY: Self = Self(-1);
    pub const FINDING: Self = Self(Refusal::Finding as i32);
    pub const APPROVAL_PENDING: Self = Self(Refusal::ApprovalPending as i32);
    pub const APPROVAL_DENIED: Self = Self(Refusal::ApprovalDenied as i32);

    pub fn from_judgement(judgement: &Judgement) -> Option<Self> {
        if judgement.refusal <= 0 || judgement.decision() == Decision::Allow {
            None
        } else if judgement.refusal() == Refusal::Policy && judgement.rule.is_none() {
            Some(Self::DEFAULT_DENY)
        } else {
            Some(Self(judgement.refusal))
        }
    }

    /// Yields every cause that has a name.
    pub fn iter_all() -> impl Iterator<Item = Self> {
        let refusals = (1..=i8::MAX.into()).filter(|&number| Refusal::is_valid(number));
        [Self::DEFAULT_DENY].into_iter().chain(refusals.map(Self))
    }
}

/// Writes a name such as `default_deny`. A refusal from a newer gateway is written as its number.
impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Refusal::try_from(self.0) {
            Ok(refusal) => {
                let name = refusal.as_str_name().trim_start_matches("REFUSAL_");
                out.write_str(&name.to_ascii_lowercase())
            }
            Err(_) if *self == Self::DEFAULT_DENY => out.write_str("default_deny"),
            Err(_) => self.0.fmt(out),
        }
    }
}

/// How the trimming rules applied to a call's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultKind {
    /// No successful result was delivered.
    Failed,
    /// No rule names the tool.
    NoRule,
    /// A rule names the tool, but could remove nothing from this result.
    Untrimmable,
    /// The result was trimmed, or the caller requested all of it.
    Handled,
}

impl StringEnum for ResultKind {
    const ALL: &[(Self, &str)] = &[
        (Self::Failed, "failed"),
        (Self::NoRule, "no_rule"),
        (Self::Untrimmable, "untrimmable"),
        (Self::Handled, "handled"),
    ];
}

impl ResultKind {
    fn from_outcome(outcome: &Outcome) -> Self {
        if outcome.ending() != Ending::Answered || Status::from_outcome(outcome) != Status::Ok {
            return Self::Failed;
        }
        match outcome.trim.as_ref().map_or(TrimStatus::NoRule, |trim| trim.status()) {
            TrimStatus::NoRule => Self::NoRule,
            TrimStatus::UnexpectedShape | TrimStatus::NothingToSave => Self::Untrimmable,
            _ => Self::Handled,
        }
    }
}
