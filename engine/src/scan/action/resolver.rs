//! Resolves the action for each match from the rules and the match's location.

use std::{cell::OnceCell, ops::Range};

use weir_audit::proto::Action;

use super::counts::FindingCounts;
use super::placeholder::PlaceholderFormat;
use super::rule::{LocatedMatch, Rule, TokenCache};
use super::zone::Protection;
use crate::scan::detect::{Match, SPECS};
use crate::scan::fields::{FieldPath, FieldPattern};
use crate::scan::{ScanContext, Scanner};

/// The maximum number of matches in one message that are resolved individually, which takes memory
/// for each. Further matches are passed to `count_unlocated`.
const MAX_RESOLVED_MATCHES: usize = 250_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LeafKind {
    Key,
    Number,
    /// A whole string.
    String,
    /// A part of a string.
    Substring,
    /// Text that is nested too deeply to be edited safely.
    TooDeep,
}

/// The innermost key, number or text that contains a match.
pub struct Leaf<'a> {
    pub text: &'a [u8],
    pub start: usize,
    pub kind: LeafKind,
    pub protection: Protection,
    pub path: &'a FieldPath,
    pub token_cache: TokenCache,
}

pub struct ResolvedAction {
    pub found: Match,
    pub action: Action,
    /// The index of the rule that selected `action`.
    pub rule_index: u32,
    /// True if a `warn` rule applies, even if another rule has a stronger action.
    pub has_warning: bool,
    pub format: PlaceholderFormat,
    /// True if the detector may have missed other occurrences of the value.
    pub needs_duplicate_search: bool,
}

/// Resolves the actions for the matches of one message, and counts them.
///
/// Each match is first passed to `try_admit`, and if that returns true, to `resolve_match` once the
/// `Walker` has located it. `start_duplicate_search` begins a second round of the same calls.
pub struct ActionResolver<'a> {
    pub scanner: &'a Scanner,
    pub context: &'a ScanContext<'a>,
    pub counts: FindingCounts,
    /// The results for the segment that is being walked.
    pub resolved: Vec<ResolvedAction>,
    /// The rules that apply to `context`, with their indices. They are selected at the first match.
    rules: OnceCell<Vec<(&'a Rule, u32)>>,
    /// True if the matches are further occurrences of values that are already redacted.
    is_duplicate_search: bool,
    remaining_capacity: usize,
}

impl<'a> ActionResolver<'a> {
    pub fn new(scanner: &'a Scanner, context: &'a ScanContext<'a>) -> Self {
        let (counts, resolved, rules) = Default::default();
        Self {
            scanner,
            context,
            counts,
            resolved,
            rules,
            is_duplicate_search: false,
            remaining_capacity: MAX_RESOLVED_MATCHES,
        }
    }

    pub fn field_detectors(&self) -> &'a [(FieldPattern, u32)] {
        if self.is_duplicate_search { &[] } else { &self.scanner.catalog.field_detectors }
    }

    pub fn resolved_count(&self) -> usize {
        self.resolved.len()
    }

    pub fn matches_from(
        &mut self,
        first_index: usize,
    ) -> impl ExactSizeIterator<Item = &mut Match> {
        self.resolved.iter_mut().skip(first_index).map(|resolved| &mut resolved.found)
    }

    #[inline]
    fn list_applicable_rules(&self, detector: u32) -> impl Iterator<Item = (&'a Rule, u32)> {
        let rules = self.rules.get_or_init(|| {
            let rules = self.scanner.rules.iter().zip(0..);
            rules.filter(|(rule, _)| rule.applies_to_message(self.context)).collect()
        });
        rules.iter().copied().filter(move |(rule, _)| rule.selects_detector(detector))
    }

    /// Returns whether a match of `detector` must be located. Otherwise, it is counted here.
    pub fn try_admit(&mut self, detector: u32) -> bool {
        let is_admitted =
            self.remaining_capacity > 0 && self.list_applicable_rules(detector).next().is_some();
        if is_admitted {
            self.remaining_capacity -= 1;
        } else {
            self.count_unlocated(detector, detector);
        }
        is_admitted
    }

    /// Counts a finding of `reported_detector` that has no location, with the strongest action of
    /// the rules for `detector`. Exceptions cannot be evaluated, and redaction becomes a block.
    pub fn count_unlocated(&mut self, detector: u32, reported_detector: u32) {
        let strongest = self.list_applicable_rules(detector).max_by_key(|(rule, _)| rule.action);
        let (action, rule_index) =
            strongest.map_or((Action::Record, 0), |(rule, index)| (rule.action, index));
        self.counts.has_warning |= action == Action::Warn;
        let action = if action == Action::Redact { Action::Block } else { action };
        self.counts.increment(reported_detector, action, rule_index);
    }

    /// Resets the capacity, because the duplicate search also finds each value's first occurrence.
    pub fn start_duplicate_search(&mut self) {
        (self.is_duplicate_search, self.remaining_capacity) = (true, MAX_RESOLVED_MATCHES);
    }

    /// Resolves the whole of `leaf` as a finding of the field detector `detector`.
    pub fn resolve_field_match(&mut self, detector: u32, leaf: &mut Leaf<'_>) {
        if self.try_admit(detector) {
            self.resolve_match(detector, 0..leaf.text.len(), leaf);
            if let Some(resolved) = self.resolved.last_mut() {
                resolved.needs_duplicate_search = true;
            }
        }
    }

    /// Appends the action for the match at `span` of `leaf` to `resolved`.
    pub fn resolve_match(&mut self, detector: u32, span: Range<usize>, leaf: &mut Leaf<'_>) {
        let located =
            LocatedMatch { detector, path: leaf.path, text: leaf.text, span: span.clone() };
        let (mut action, mut rule_index) = (Action::Record, 0);
        let (mut has_warning, mut needs_duplicate_search) = (false, false);
        for (rule, index) in self.list_applicable_rules(detector) {
            let is_applicable = match (leaf.protection, rule.action) {
                (Protection::Opaque, _) | (Protection::Immutable, Action::Redact) => false,
                _ if self.is_duplicate_search => rule.action == Action::Redact,
                _ => leaf.kind == LeafKind::TooDeep || rule.matches_path(leaf.path),
            };
            if is_applicable && !rule.is_excepted(&located, self.context, &mut leaf.token_cache) {
                has_warning |= rule.action == Action::Warn;
                if rule.action > action {
                    (action, rule_index) = (rule.action, index);
                    needs_duplicate_search = rule.has_field_condition()
                        || SPECS
                            .get(detector as usize)
                            .is_some_and(|spec| spec.depends_on_context());
                }
            }
        }
        if action == Action::Redact && leaf.kind == LeafKind::TooDeep {
            action = Action::Block;
        }
        if self.is_duplicate_search && action == Action::Record {
            return;
        }
        let span = if leaf.kind == LeafKind::Number { 0..leaf.text.len() } else { span };
        let kind = self.scanner.catalog.get(detector).map_or("", |detector| detector.kind.as_str());
        let format = PlaceholderFormat::select(kind, span.len() == leaf.text.len(), leaf);
        let (start, end) = ((leaf.start + span.start) as u32, (leaf.start + span.end) as u32);
        let found = Match { detector, start, end };
        self.resolved.push(ResolvedAction {
            found,
            action,
            rule_index,
            has_warning,
            format,
            needs_duplicate_search,
        });
    }
}
