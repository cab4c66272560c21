//! Locates each match in the key, string or number that contains it, descending into JSON inside
//! strings.

use std::{cell::LazyCell, ops::Range};

use memchr::memchr2_iter;

use super::resolver::{ActionResolver, Leaf, LeafKind};
use super::rule::TokenCache;
use super::zone::{Protection, Zone};
use crate::limits::MAX_DEPTH;
use crate::scan::detect::{MAX_LEVELS, Match, sort_offsets};
use crate::scan::fields::FieldPath;
use crate::wire::json::{
    Document, JsonError, Kind, OffsetMapping, Value, is_whitespace, translate_offsets,
};

/// The maximum depth over all nested documents together, which bounds the stack usage.
const MAX_TOTAL_DEPTH: usize = MAX_DEPTH + 64;

/// The maximum total size of the decoded strings that are held at once.
const MAX_DECODED_BYTES: usize = 64 << 20;

/// The number of attempts to parse a document inside a string is limited to `MIN_PARSE_COUNT`, plus
/// one for each `BYTES_PER_PARSE` bytes of the segment.
const MIN_PARSE_COUNT: usize = 20_000;
const BYTES_PER_PARSE: usize = 24;

/// Failed attempts may read twice a string's length, plus this many bytes.
const MIN_FAILED_BYTES: usize = 64 << 10;

/// One traversal of a segment, which passes each match to the `ActionResolver` that it borrows.
pub struct Walker<'a, 'b> {
    resolver: &'a mut ActionResolver<'b>,
    path: FieldPath,
    /// When this reaches zero, further documents inside strings are treated as too deep.
    remaining_parse_count: usize,
}

/// The position of a value in the message, and what it inherits from its ancestors.
#[derive(Clone, Copy)]
struct ValueLocation {
    zone: Zone,
    protection: Protection,
    /// The field detector that matches this value or one of its ancestors.
    field_detector: Option<u32>,
    depth: usize,
    level: u32,
    decoded_bytes: usize,
}

impl ValueLocation {
    const TOP: Self = Self {
        zone: Zone::Top,
        protection: Protection::None,
        field_detector: None,
        depth: 0,
        level: 0,
        decoded_bytes: 0,
    };
}

/// In each method, `matches` is sorted by start offset. Its offsets, and those that the resolver
/// stores, refer to the same text as the span of the visited value.
impl<'a, 'b> Walker<'a, 'b> {
    pub fn walk_message(
        resolver: &'a mut ActionResolver<'b>,
        message: Value<'_>,
        matches: &[Match],
    ) {
        Self::new(resolver, message.raw().len()).visit_value(message, matches, ValueLocation::TOP);
    }

    pub fn walk_plain_text(resolver: &'a mut ActionResolver<'b>, text: &[u8], matches: &[Match]) {
        Self::new(resolver, text.len()).visit_text(text, matches, ValueLocation::TOP);
    }

    fn new(resolver: &'a mut ActionResolver<'b>, text_len: usize) -> Self {
        let remaining_parse_count = MIN_PARSE_COUNT + text_len / BYTES_PER_PARSE;
        Self { resolver, path: FieldPath::default(), remaining_parse_count }
    }

    fn can_skip(&self, matches: &[Match]) -> bool {
        matches.is_empty() && self.resolver.field_detectors().is_empty()
    }

    fn visit_value(&mut self, value: Value<'_>, mut matches: &[Match], location: ValueLocation) {
        if self.can_skip(matches) {
            return;
        }
        let inner = ValueLocation { depth: location.depth + 1, ..location };
        match value.kind() {
            Kind::Object | Kind::Array if location.depth > MAX_TOTAL_DEPTH => {
                self.visit_too_deep(value.raw(), value.span(), matches, location);
            }
            Kind::Object => self.visit_object(value, matches, inner),
            Kind::Array => {
                for item in value.items() {
                    if self.can_skip(matches) {
                        break;
                    }
                    self.visit_value(item, take_overlapping(&mut matches, item.span()), inner);
                }
            }
            Kind::String => self.visit_string(value, LeafKind::String, matches, location),
            Kind::Number => {
                self.visit_leaf(value.raw(), value.span(), LeafKind::Number, matches, location)
            }
            Kind::Null | Kind::Bool => {
                let location = ValueLocation {
                    protection: Protection::Immutable,
                    field_detector: None,
                    ..location
                };
                self.visit_leaf(value.raw(), value.span(), LeafKind::Substring, matches, location);
            }
        }
    }

    fn visit_object(&mut self, object: Value<'_>, mut matches: &[Match], location: ValueLocation) {
        let (outer_len, is_reply) =
            (self.path.len(), LazyCell::new(|| object.get("action").is_some()));
        for member in object.members() {
            let key_matches = take_overlapping(&mut matches, member.key.span());
            let value_matches = take_overlapping(&mut matches, member.value.span());
            if key_matches.is_empty() && self.can_skip(value_matches) {
                continue;
            }
            let key = member.key.text().unwrap_or_default();
            if !key_matches.is_empty() {
                let location = ValueLocation {
                    protection: location.zone.get_key_protection(&key),
                    field_detector: None,
                    ..location
                };
                self.visit_string(member.key, LeafKind::Key, key_matches, location);
            }
            let mut inner = ValueLocation {
                zone: location.zone.enter_member(&key, member.value, || *is_reply),
                ..location
            };
            let mut key = &*key;
            if location.zone == Zone::Payload {
                self.path.push(key);
                key = self.path.last_key();
                inner.field_detector =
                    location.field_detector.or_else(|| self.find_field_detector(outer_len));
            }
            if matches!(member.value.kind(), Kind::String | Kind::Number) {
                inner.protection = location.zone.get_value_protection(key, member.value);
            }
            self.visit_value(member.value, value_matches, inner);
            self.path.truncate(outer_len);
        }
    }

    /// Returns the field detector that matches one of the keys after the first `len` keys of the
    /// path.
    fn find_field_detector(&self, len: usize) -> Option<u32> {
        let mut detectors = self.resolver.field_detectors().iter();
        let lens = len + 1..=self.path.len();
        Some(
            detectors
                .find(|(field, _)| lens.clone().any(|len| field.matches_prefix(&self.path, len)))?
                .1,
        )
    }

    #[inline(never)]
    fn visit_string(
        &mut self,
        string: Value<'_>,
        kind: LeafKind,
        matches: &[Match],
        mut location: ValueLocation,
    ) {
        let [_, contents @ .., _] = string.raw() else { return };
        let span = string.span().start + 1..string.span().end - 1;
        if memchr::memchr3(b'{', b'[', b'\\', contents).is_none() {
            // The string needs no decoding and contains no nested document.
            return self.visit_leaf(contents, span, kind, matches, location);
        }
        location.decoded_bytes += contents.len();
        if location.level > MAX_LEVELS || location.decoded_bytes > MAX_DECODED_BYTES {
            return self.visit_too_deep(contents, span, matches, location);
        }
        let text = string.text().unwrap_or_default();
        let has_escapes = text.len() != contents.len();
        self.with_relative_offsets(
            span,
            has_escapes.then_some(contents),
            matches,
            |walker, matches| {
                if kind == LeafKind::Key || location.protection != Protection::None {
                    walker.visit_leaf(&text, 0..text.len(), kind, matches, location);
                } else {
                    walker.visit_text(&text, matches, location);
                }
            },
        );
    }

    /// Calls `visit` with offsets that are relative to `span`, and that refer to the decoded text
    /// if `escaped_text` is given. The offsets that the resolver stores during the call are mapped
    /// back.
    fn with_relative_offsets(
        &mut self,
        span: Range<usize>,
        escaped_text: Option<&[u8]>,
        matches: &[Match],
        visit: impl FnOnce(&mut Self, &[Match]),
    ) {
        let mut inner: Vec<_> =
            matches.iter().filter_map(|found| clip_to_span(*found, &span)).collect();
        if let Some(escaped_text) = escaped_text {
            translate_offsets(
                escaped_text,
                OffsetMapping::ToDecoded,
                sort_offsets(inner.iter_mut()),
            );
        }
        let first = self.resolver.resolved_count();
        visit(self, &inner);
        if let Some(escaped_text) = escaped_text {
            translate_offsets(
                escaped_text,
                OffsetMapping::ToEncoded,
                sort_offsets(self.resolver.matches_from(first)),
            );
        }
        for found in self.resolver.matches_from(first) {
            (found.start, found.end) =
                (found.start + span.start as u32, found.end + span.start as u32);
        }
    }

    /// Visits text that may be a JSON document or contain some.
    fn visit_text(&mut self, text: &[u8], mut matches: &[Match], location: ValueLocation) {
        let nested = ValueLocation { zone: Zone::Payload, level: location.level + 1, ..location };
        let (mut plain_start, mut resume_offset, mut failed_bytes) = (0, 0, 0);
        // A document that starts after the last match is irrelevant, unless fields are detected.
        let search_end = match self.resolver.field_detectors() {
            [] => matches.iter().map(|found| found.span().end).max().unwrap_or(0),
            _ => text.len(),
        };
        let string_start = text.starts_with(b"\"").then_some(0);
        for offset in string_start.into_iter().chain(memchr2_iter(b'{', b'[', text)) {
            let Some(rest) =
                text.get(offset..).filter(|rest| offset >= resume_offset && may_be_json(rest))
            else {
                continue;
            };
            if offset >= search_end {
                break;
            }
            self.remaining_parse_count = self.remaining_parse_count.saturating_sub(1);

            let parsed = match self.remaining_parse_count {
                0 => Err(JsonError::TooLarge),
                _ => Document::parse_prefix(rest),
            };
            match parsed {
                Ok(document)
                    if string_start != Some(offset) || document.root().span().end == text.len() =>
                {
                    self.visit_substring(text, plain_start..offset, &mut matches, location);
                    let span = offset..offset + document.root().span().end;
                    (plain_start, resume_offset) = (span.end, span.end);
                    self.with_relative_offsets(
                        span.clone(),
                        None,
                        take_overlapping(&mut matches, span),
                        |walker, matches| {
                            walker.visit_value(document.root(), matches, nested);
                        },
                    );
                }
                Ok(_) => {}
                // A truncated document contains complete ones, which are searched for as long as
                // the total time stays linear.
                Err(JsonError::Syntax(len)) => {
                    failed_bytes += len;
                    resume_offset = if failed_bytes > 2 * text.len() + MIN_FAILED_BYTES {
                        offset + len
                    } else {
                        resume_offset
                    };
                }
                Err(JsonError::TooDeep | JsonError::TooLarge) => {
                    self.visit_substring(text, plain_start..offset, &mut matches, location);
                    return self.visit_too_deep(rest, offset..text.len(), matches, location);
                }
            }
        }
        self.visit_substring(text, plain_start..text.len(), &mut matches, location);
    }

    fn visit_substring(
        &mut self,
        text: &[u8],
        span: Range<usize>,
        matches: &mut &[Match],
        location: ValueLocation,
    ) {
        let kind = if span.len() == text.len() { LeafKind::String } else { LeafKind::Substring };
        let substring = text.get(span.clone()).unwrap_or_default();
        self.visit_leaf(substring, span.clone(), kind, take_overlapping(matches, span), location);
    }

    fn visit_too_deep(
        &mut self,
        text: &[u8],
        span: Range<usize>,
        matches: &[Match],
        location: ValueLocation,
    ) {
        self.visit_leaf(text, span, LeafKind::TooDeep, matches, location);
    }

    #[inline(never)]
    fn visit_leaf(
        &mut self,
        text: &[u8],
        span: Range<usize>,
        kind: LeafKind,
        matches: &[Match],
        location: ValueLocation,
    ) {
        let mut leaf = Leaf {
            token_cache: TokenCache::default(),
            text,
            start: span.start,
            kind,
            protection: location.protection,
            path: &self.path,
        };
        if let Some(detector) = location.field_detector.filter(|_| !text.trim_ascii().is_empty()) {
            self.resolver.resolve_field_match(detector, &mut leaf);
        }
        for found in matches.iter().filter_map(|found| clip_to_span(*found, &span)) {
            self.resolver.resolve_match(found.detector, found.span(), &mut leaf);
        }
    }
}

/// Rejects most brackets in prose, code and colour codes without parsing.
fn may_be_json(text: &[u8]) -> bool {
    let [first, rest @ ..] = text else { return false };
    match (first, rest.trim_ascii_start()) {
        (b'"', _) | (b'{', [b'"', ..]) | (b'[', [b'{' | b'[' | b'"' | b'-', ..]) => true,
        (b'[', rest @ [b'0'..=b'9', ..]) => {
            let next = rest.iter().find(|byte| !byte.is_ascii_digit());
            next.is_some_and(|&byte| b",].eE".contains(&byte) || is_whitespace(byte))
        }
        (b'[', rest) => [&b"null"[..], b"true", b"fals"].iter().any(|word| rest.starts_with(word)),
        _ => false,
    }
}

/// Returns the matches that may overlap `span`, and removes from `matches` those that end before
/// it.
fn take_overlapping<'a>(matches: &mut &'a [Match], span: Range<usize>) -> &'a [Match] {
    while let [first, rest @ ..] = matches
        && first.span().end <= span.start
    {
        *matches = rest;
    }
    let len = matches.iter().take_while(|found| found.span().start < span.end).count();
    matches.get(..len).unwrap_or_default()
}

/// Returns the part of `found` inside `span`, with offsets relative to `span`.
fn clip_to_span(found: Match, span: &Range<usize>) -> Option<Match> {
    let clamp = |offset: u32| ((offset as usize).clamp(span.start, span.end) - span.start) as u32;
    let (start, end) = (clamp(found.start), clamp(found.end));
    (start < end).then_some(Match { start, end, ..found })
}
