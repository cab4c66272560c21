//! A segment is the message itself, or a text blob that was decoded from it.

use std::{borrow::Cow, cmp::Reverse, ops::Range};

use base64::{Engine, engine::general_purpose::STANDARD};
use weir_audit::proto::Action;

use super::placeholder::PlaceholderNumbers;
use super::resolver::{ActionResolver, ResolvedAction};
use super::walker::Walker;
use crate::scan::Direction;
use crate::scan::catalog::Catalog;
use crate::scan::detect::{self, Budget, Match, WORK_LIMIT, WordSet};
use crate::wire::json::{Edits, Value};

/// A text that is scanned as a unit, and its resolved matches. Call `skip_span` for any ranges to
/// exclude, then `scan`, then optionally `add_duplicate_matches`, and finally `redact`.
pub struct Segment<'a> {
    bytes: Cow<'a, [u8]>,
    origin: Origin<'a>,
    /// The ranges that are not scanned, in ascending order.
    skipped: Vec<Range<usize>>,
    /// The resolved matches, sorted by start offset.
    pub resolved: Vec<ResolvedAction>,
}

enum Origin<'a> {
    /// A message, whose offsets are relative to the start of its document.
    Message(Value<'a>),
    Text,
    /// A decoded blob, with the range of its base64 in the message's document.
    Blob(Range<usize>),
}

impl<'a> Segment<'a> {
    pub fn from_message(message: Value<'a>) -> Self {
        Self::new(message.raw().into(), Origin::Message(message))
    }

    pub fn from_text(text: &'a [u8]) -> Self {
        Self::new(text.into(), Origin::Text)
    }

    pub fn from_blob(text: Vec<u8>, base64: Range<usize>) -> Self {
        Self::new(text.into(), Origin::Blob(base64))
    }

    fn new(bytes: Cow<'a, [u8]>, origin: Origin<'a>) -> Self {
        Self { bytes, origin, skipped: Vec::new(), resolved: Vec::new() }
    }

    pub fn skip_span(&mut self, span: Range<usize>) {
        self.skipped.push(span);
    }

    fn span(&self) -> Range<usize> {
        match self.origin {
            Origin::Message(message) => message.span(),
            Origin::Text | Origin::Blob(_) => 0..self.bytes.len(),
        }
    }

    pub fn slice(&self, span: Range<usize>) -> &[u8] {
        let base = self.span().start;
        self.bytes.get(span.start - base..span.end - base).unwrap_or_default()
    }

    pub fn scan(&mut self, resolver: &mut ActionResolver<'_>, budget: &mut Budget) {
        let scanner = resolver.scanner;
        let refuses_placeholders =
            scanner.has_redact_rule && resolver.context.direction == Direction::Arguments;
        let matches = self.search(&mut |raw, matches| {
            detect::find_matches(raw, &scanner.catalog.custom, budget, &mut |found| {
                if Catalog::is_placeholder(found.detector) {
                    resolver.counts.has_placeholder = refuses_placeholders;
                } else if resolver.try_admit(found.detector) {
                    matches.push(found);
                }
            });
            // A skipped candidate may have been a finding, so the rules of its detector apply.
            for detector in
                budget.skipped_detectors.drain(..).filter(|&index| !Catalog::is_placeholder(index))
            {
                resolver.count_unlocated(detector, WORK_LIMIT);
            }
            // The locations are irrelevant once the message cannot be delivered.
            if resolver.counts.has_action(Action::Block) {
                matches
                    .drain(..)
                    .for_each(|found| resolver.count_unlocated(found.detector, found.detector));
            }
        });
        self.resolve_matches(&matches, resolver);
    }

    pub fn add_duplicate_matches(&mut self, values: &WordSet, resolver: &mut ActionResolver<'_>) {
        let mut matches = self.search(&mut |raw, matches| {
            detect::find_words(raw, values, &mut |found| {
                matches.extend(resolver.try_admit(found.detector).then_some(found));
            });
        });
        let mut redacted = self.redactions().map(|resolved| resolved.found).peekable();
        let mut covered = 0;
        matches.retain(|found| {
            while let Some(earlier) = redacted.next_if(|other| other.start <= found.start) {
                covered = covered.max(earlier.end);
            }
            found.end > covered
        });
        drop(redacted);
        self.resolve_matches(&matches, resolver);
    }

    /// Runs `search` on each range that is not skipped, and maps the resulting matches to offsets
    /// in this segment.
    fn search(&self, search: &mut dyn FnMut(&[u8], &mut Vec<Match>)) -> Vec<Match> {
        let (mut matches, Range { mut start, end }) = (Vec::new(), self.span());
        for skipped in self.skipped.iter().chain([&(end..end)]) {
            let (raw, first) = (self.slice(start..skipped.start), matches.len());
            search(raw, &mut matches);
            if let Some(new @ [_, ..]) = matches.get_mut(first..) {
                detect::map_to_raw_offsets(raw, new);
                for found in new {
                    (found.start, found.end) =
                        (found.start + start as u32, found.end + start as u32);
                }
            }
            start = skipped.end;
        }
        matches.sort_unstable_by_key(|found| found.start);
        matches
    }

    fn resolve_matches(&mut self, matches: &[Match], resolver: &mut ActionResolver<'_>) {
        if matches.is_empty() && resolver.field_detectors().is_empty() {
            return;
        }
        match self.origin {
            Origin::Message(message) => Walker::walk_message(resolver, message, matches),
            Origin::Text | Origin::Blob(_) => {
                Walker::walk_plain_text(resolver, &self.bytes, matches)
            }
        }
        self.resolved.append(&mut resolver.resolved);
        let get_position = |ResolvedAction { found, .. }: &ResolvedAction| {
            (found.start, Reverse(found.end), found.detector)
        };
        self.resolved
            .sort_unstable_by_key(|resolved| (get_position(resolved), Reverse(resolved.action)));
        self.resolved.dedup_by_key(|resolved| get_position(resolved));
    }

    pub fn redactions(&self) -> impl Iterator<Item = &ResolvedAction> {
        self.resolved.iter().filter(|resolved| resolved.action == Action::Redact)
    }

    /// Returns the offsets in the message's document of the findings that need a warning.
    pub fn list_warning_offsets(&self) -> impl Iterator<Item = usize> {
        self.resolved.iter().filter(|resolved| resolved.has_warning).map(|resolved| {
            match &self.origin {
                Origin::Blob(base64) => base64.start,
                Origin::Message(_) | Origin::Text => resolved.found.span().start,
            }
        })
    }

    /// Adds this segment's redactions to the message's `edits`.
    pub fn redact<'s>(
        &'s self,
        catalog: &Catalog,
        numbers: &mut PlaceholderNumbers<'s>,
        edits: &mut Edits,
    ) {
        let Origin::Blob(base64) = &self.origin else {
            return self.write_redactions(self.span(), 0, catalog, numbers, edits);
        };
        let mut blob_edits = Edits::default();
        self.write_redactions(self.span(), 0, catalog, numbers, &mut blob_edits);
        if !blob_edits.is_empty() {
            edits
                .replace(base64.clone(), STANDARD.encode(blob_edits.apply(&self.bytes)).as_bytes());
        }
    }

    /// Adds the redactions that start in `bounds` to `edits`, with offsets relative to `base`.
    /// Overlapping redactions are merged.
    pub fn write_redactions<'s>(
        &'s self,
        bounds: Range<usize>,
        base: usize,
        catalog: &Catalog,
        numbers: &mut PlaceholderNumbers<'s>,
        edits: &mut Edits,
    ) {
        let is_in_bounds =
            |resolved: &&ResolvedAction| bounds.contains(&resolved.found.span().start);
        let mut redactions = self.redactions().filter(is_in_bounds).peekable();
        while let Some(ResolvedAction { found, format, .. }) = redactions.next() {
            let Range { start, mut end } = found.span();
            while let Some(next) = redactions.next_if(|next| next.found.span().start < end) {
                end = end.max(next.found.span().end);
            }
            let kind = catalog.get(found.detector).map_or("", |detector| detector.kind.as_str());
            let number = numbers.get_or_assign(self.slice(start..end));
            edits.replace_with(start - base..end - base, |output| {
                format.write(kind, number, output)
            });
        }
    }
}
