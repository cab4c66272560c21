//! Converts matches to actions. A match that no rule selects is only counted. The others are
//! located in the message's structure, resolved against the rules, and redacted or reported in a
//! warning.

mod counts;
mod notice;
mod placeholder;
mod resolver;
mod rule;
mod segment;
mod walker;
mod zone;

use std::collections::HashSet;

use weir_audit::proto::Action;

use super::detect::{
    Budget, Case, MAX_WORD_BYTES, SPECS, WordSet, is_distinctive_secret, normalize_text,
};
use super::media::{EncodedContent, visit_encoded_content};
use super::{Report, ScanContext, Scanner};
use crate::wire::json::{Document, Edits, Value};
use placeholder::PlaceholderNumbers;
use resolver::ActionResolver;
pub use rule::Rule;
use segment::Segment;

pub fn scan_message(scanner: &Scanner, message: Value<'_>, context: &ScanContext<'_>) -> Report {
    let mut resolver = ActionResolver::new(scanner, context);
    let (mut main_segment, mut blobs) = (Segment::from_message(message), Vec::new());
    let mut budget = Budget::default();
    visit_encoded_content(message, &mut |EncodedContent { span, text }| {
        main_segment.skip_span(span.clone());
        if let Some(text) = text {
            let mut blob = Segment::from_blob(text, span);
            blob.scan(&mut resolver, &mut budget);
            // Without rules, the decoded blob is not needed again and is freed.
            blobs.extend((!scanner.rules.is_empty()).then_some(blob));
        }
    });
    main_segment.scan(&mut resolver, &mut budget);
    build_report(resolver, main_segment, blobs, Some(message))
}

pub fn scan_text(scanner: &Scanner, text: &[u8], context: &ScanContext<'_>) -> Report {
    let (mut resolver, mut main_segment) =
        (ActionResolver::new(scanner, context), Segment::from_text(text));
    let mut budget = Budget::default();
    main_segment.scan(&mut resolver, &mut budget);
    build_report(resolver, main_segment, Vec::new(), None)
}

fn build_report<'a>(
    mut resolver: ActionResolver<'_>,

    main_segment: Segment<'a>,
    mut segments: Vec<Segment<'a>>,
    message: Option<Value<'_>>,
) -> Report {
    let mut edits = Edits::default();
    if resolver.counts.has_warning
        || segments.iter().chain([&main_segment]).any(|segment| !segment.resolved.is_empty())
    {
        segments.insert(0, main_segment);
        add_duplicate_matches(&mut resolver, &mut segments);
        for resolved in segments.iter().flat_map(|segment| &segment.resolved) {
            resolver.counts.increment(
                resolved.found.detector,
                resolved.action,
                resolved.rule_index,
            );
        }
        if resolver.counts.has_action(Action::Redact) {
            apply_redactions(&mut resolver, &segments, message, &mut edits);
        }
        let mut offsets: Vec<_> = segments.iter().flat_map(Segment::list_warning_offsets).collect();
        offsets.sort_unstable();
        if (resolver.counts.has_warning || !offsets.is_empty())
            && !message.is_some_and(|message| notice::add_warning(message, &offsets, &mut edits))
        {
            resolver.counts.replace_action(Action::Warn, Action::Record);
        }
    }
    Report { edits, ..resolver.counts.into_report(resolver.scanner) }
}

/// Finds the other occurrences of values that were detected by their label or their field.
fn add_duplicate_matches(resolver: &mut ActionResolver<'_>, segments: &mut [Segment<'_>]) {
    let mut raw_values = HashSet::new();
    let mut values = Vec::new();
    for segment in &*segments {
        for resolved in segment.redactions().filter(|resolved| resolved.needs_duplicate_search) {
            let (raw, detector) =
                (segment.slice(resolved.found.span()), resolved.found.detector as usize);
            if raw_values.insert(raw) {
                values.extend(
                    Some((normalize_text(raw), detector))
                        .filter(|(value, _)| is_distinctive(value, detector)),
                );
            }
        }
    }
    if let Some(values) = WordSet::new(values, Case::Exact) {
        resolver.start_duplicate_search();
        segments.iter_mut().for_each(|segment| segment.add_duplicate_matches(&values, resolver));
    }
}

/// Returns whether `value` is unlikely to occur with another meaning, as an age or a word does.
fn is_distinctive(value: &[u8], detector: usize) -> bool {
    let min_len = if value.iter().any(u8::is_ascii_digit) { 5 } else { 3 };
    let is_secret = SPECS.get(detector).is_some_and(|spec| spec.kind == "secret");
    (min_len..=MAX_WORD_BYTES).contains(&value.len())
        && (!is_secret || is_distinctive_secret(value))
}

fn apply_redactions(
    resolver: &mut ActionResolver<'_>,
    segments: &[Segment<'_>],
    message: Option<Value<'_>>,
    edits: &mut Edits,
) {
    let Some(main_segment) = segments.first() else { return };
    let catalog = &resolver.scanner.catalog;
    let mut numbers = PlaceholderNumbers::with_capacity(main_segment.resolved.len());
    let get_member = |outer, inner| message?.get(outer)?.get(inner);
    // A server may bind its request state to the arguments, so they are numbered first. They then
    // get the same placeholders in every round of a call.
    if let Some(arguments) = get_member("params", "arguments") {
        main_segment.write_redactions(
            arguments.span(),
            0,
            catalog,
            &mut numbers,
            &mut Edits::default(),
        );
    }
    segments.iter().for_each(|segment| segment.redact(catalog, &mut numbers, edits));

    let get_task_content = || get_member("result", "result")?.get("structuredContent");
    if let Some(pinned) = resolver.context.pinned_schema
        && let Some(old) = get_member("result", "structuredContent").or_else(get_task_content)
    {
        let mut edits = Edits::default();
        main_segment.write_redactions(
            old.span(),
            old.span().start,
            catalog,
            &mut numbers,
            &mut edits,
        );
        let new = edits.apply(old.raw());
        if !Document::parse(&new).is_ok_and(|new| pinned.allows_edit(old, new.root())) {
            resolver.counts.replace_action(Action::Redact, Action::Block);
        }
    }
}
