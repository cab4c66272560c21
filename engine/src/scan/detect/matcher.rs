//! Verifies a candidate by matching outward from the end of its anchor.

use std::ops::Range;

use super::automaton::Automaton;
use super::candidate::Candidate;
use super::checks::Check;
use super::phrase::allow_spacing;
use super::window::{MAX_LOOKAHEAD, MAX_LOOKBEHIND};

/// The maximum length of the text that `only_after`, `not_after` and `not_before` match.
const MAX_CONTEXT_BYTES: usize = 256;

/// The maximum length of a phrase on each side of its anchor, not counting whitespace.
const MAX_PHRASE_BYTES: usize = 320;

/// The fixed cost of each automaton run after the first, and of a check, in the units of `Budget`.
const STAGE_UNITS: usize = 6;

/// If a token's pattern fails after reading a longer run than this, only the candidates in this many
/// final bytes of the run are verified. Encoded data would otherwise be read once for each anchor
/// that it contains by chance.
const MAX_REREAD_BYTES: usize = 256;

/// A detector's definition. The build script generates one for each built-in detector.
pub struct Spec<'a> {
    pub id: &'a str,
    pub kind: &'a str,
    pub shape: Shape,
    pub forward: &'a str,
    pub backward: &'a str,
    pub only_after: Option<&'a str>,
    pub not_after: Option<&'a str>,
    pub not_before: Option<&'a str>,
    pub check: Check,
    /// The probability that the patterns match at the start of random base64 text.
    pub chance_probability: f32,
}

#[derive(Clone, Copy)]
pub enum Shape {
    /// `backward` and `forward` both start at the end of the anchor.
    Token,
    /// Like `Token`, with any spacing allowed between letters.
    Phrase,
    /// The anchor is a label. `forward` starts at its end, and `backward` at the end of that match.
    Labelled,
    /// The anchor is the whole pattern. `backward` starts at its end, and `forward` at its start.
    Whole,
    /// The anchor is a label, and a function finds the values in the syntax around it.
    Parsed(fn(&mut Candidate<'_>) -> Option<()>),
}

impl Spec<'_> {
    /// Returns whether the detector recognizes a value by its label rather than by its format.
    pub fn has_label(&self) -> bool {
        matches!(self.shape, Shape::Labelled | Shape::Parsed(_))
    }

    /// Returns whether a match depends on the surrounding text, so that the detector may miss
    /// another occurrence of the same value.
    pub fn depends_on_context(&self) -> bool {
        let has_context = self.only_after.or(self.not_after).is_some() && self.kind != "email";
        self.has_label() || matches!(self.shape, Shape::Token) && has_context
    }
}

/// A detector's compiled patterns. It is mutable because its automata build states lazily.
pub struct Matcher {
    shape: Shape,
    forward: Automaton,
    backward: Automaton,
    only_after: Option<Automaton>,
    not_after: Option<Automaton>,
    not_before: Option<Automaton>,
    check: Check,
}

impl Matcher {
    #[cold]
    pub fn new(spec: &Spec<'_>) -> Option<Box<Self>> {
        let compile = |pattern: &str, is_backward| match spec.shape {
            Shape::Phrase => Automaton::new(&allow_spacing(pattern), is_backward, MAX_PHRASE_BYTES),
            _ => Automaton::new(pattern, is_backward, usize::MAX),
        };
        let compile_context = |pattern: Option<&str>, is_backward| match pattern {
            Some(pattern) => compile(pattern, is_backward).map(Some),
            None => Some(None),
        };
        Some(Box::new(Self {
            shape: spec.shape,
            forward: compile(spec.forward, false)?,
            backward: compile(spec.backward, true)?,
            only_after: compile_context(spec.only_after, true)?,
            not_after: compile_context(spec.not_after, true)?,
            not_before: compile_context(spec.not_before, false)?,
            check: spec.check,
        }))
    }

    /// Appends the matches whose anchor ends at `candidate.offset` to `candidate.spans`.
    #[inline(always)]
    pub fn verify(&mut self, candidate: &mut Candidate<'_>) {
        let Candidate { offset, cost: initial_cost, .. } = *candidate;
        let end = match self.shape {
            Shape::Parsed(parse) => return parse(candidate).unwrap_or_default(),
            Shape::Whole => Some(offset),
            _ => self.forward.find_end(candidate, offset..offset + MAX_LOOKAHEAD),
        };
        if let Shape::Token = self.shape {
            let read_len = candidate.cost - initial_cost;
            candidate.resume_offset = offset + read_len.saturating_sub(MAX_REREAD_BYTES);
        }
        if let Some(span) = end.and_then(|end| self.complete_match(candidate, end)) {
            candidate.resume_offset = span.end;
            candidate.spans.push(span);
        }
    }

    /// Returns whether the `only_after` pattern ends at `candidate.offset`.
    pub fn matches_before(&mut self, candidate: &mut Candidate<'_>) -> bool {
        let offset = candidate.offset;
        self.only_after.as_mut().is_some_and(|pattern| ends_at(pattern, candidate, offset))
    }

    /// Finds the start of a match that ends at `end`, and applies the check and the context patterns.
    #[inline(never)]
    fn complete_match(
        &mut self,
        candidate: &mut Candidate<'_>,
        mut end: usize,
    ) -> Option<Range<usize>> {
        let offset = candidate.offset;
        let backward_bounds = match self.shape {
            Shape::Labelled => offset..end,
            _ => candidate.min_start.max(offset.saturating_sub(MAX_LOOKBEHIND))..offset,
        };
        candidate.cost += STAGE_UNITS;
        let mut start = self.backward.find_start(candidate, backward_bounds)?;
        match self.shape {
            Shape::Phrase => start = end - candidate.get_slice(start..end).trim_ascii_start().len(),
            Shape::Whole => {
                end = self.forward.find_end(candidate, start..offset + MAX_LOOKAHEAD)?
            }
            _ => {}
        }
        if self.only_after.as_mut().is_some_and(|pattern| !ends_at(pattern, candidate, start)) {
            return None;
        }
        candidate.cost += STAGE_UNITS + (end - start);
        let end = start + (self.check)(candidate.get_slice(start..end))?;
        let is_excluded =
            self.not_after.as_mut().is_some_and(|pattern| ends_at(pattern, candidate, start))
                || self.not_before.as_mut().is_some_and(|pattern| {
                    candidate.cost += STAGE_UNITS;
                    pattern.find_end(candidate, end..end + MAX_CONTEXT_BYTES).is_some()
                });
        (!is_excluded && start < end).then_some(start..end)
    }
}

fn ends_at(pattern: &mut Automaton, candidate: &mut Candidate<'_>, end: usize) -> bool {
    candidate.cost += STAGE_UNITS;
    pattern.find_start(candidate, end.saturating_sub(MAX_CONTEXT_BYTES)..end).is_some()
}
