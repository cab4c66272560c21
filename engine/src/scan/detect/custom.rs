//! The patterns and word lists of the rule file's `detectors`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use regex_automata::util::syntax;

use super::budget::{Budget, Progress};
use super::candidate::Candidate;
use super::checks;
use super::matcher::{Matcher, Shape, Spec};
use super::normalize::normalize_text;
use super::prefilter::{Prefilter, Trace};
use super::table::{Table, TableBuilder, get_syntax_config};
use super::window::{Match, Window};
use super::words::{Case, MAX_WORD_BYTES, WordSet};
use crate::config::{Located, RuleError};

/// The maximum number of states in one table, which bounds the time to load the rules.
const MAX_STATES: usize = 1_500;

/// Each table costs one more pass over every message.
const MAX_TABLES: usize = 4;

const MAX_PATTERNS: usize = 64;
const MAX_PATTERN_BYTES: usize = 2_000;
const MAX_WORDS: usize = 20_000;

/// The compiled custom detectors, which the `Catalog` owns. `start_search` locks them for one text.
pub struct CustomMatchers {
    groups: Mutex<Vec<PatternGroup>>,
    words: Option<WordSet>,
    is_empty: bool,
}

/// Patterns that share a prefilter table.
struct PatternGroup {
    table: Table,
    prefilter_state: i16,
    trace: Box<Trace>,
    patterns: Vec<Pattern>,
}

struct Pattern {
    detector: usize,
    matcher: Box<Matcher>,
    progress: Progress,
}

/// A pattern or a word, and the index of its detector.
pub type Entry<'a> = (&'a Located<String>, usize);

impl CustomMatchers {
    pub fn compile(patterns: &[Entry<'_>], words: &[Entry<'_>]) -> Result<Self, RuleError> {
        if let Some((pattern, _)) = patterns.get(MAX_PATTERNS) {
            return Err(pattern
                .create_error(format!("`detectors` may have at most {MAX_PATTERNS} patterns")));
        }
        if let Some((word, _)) = words.get(MAX_WORDS) {
            return Err(word.create_error(format!(
                "all `words` lists together may have at most {MAX_WORDS} words"
            )));
        }
        let groups = Mutex::new(build_groups(patterns)?);
        let mut variants = Vec::new();
        for &(word, detector) in words {
            variants.extend(list_case_variants(word)?.into_iter().map(|word| (word, detector)));
        }
        let is_empty = patterns.is_empty() && words.is_empty();
        Ok(Self { groups, words: WordSet::new(variants, Case::AsciiInsensitive), is_empty })
    }

    pub(super) fn start_search(&self) -> Option<CustomSearch<'_>> {
        let groups = (!self.is_empty).then_some(&self.groups)?;
        let mut groups = groups.lock().unwrap_or_else(PoisonError::into_inner);
        for group in groups.iter_mut() {
            group.prefilter_state = 0;
            group.patterns.iter_mut().for_each(|pattern| pattern.progress = Progress::default());
        }
        Some(CustomSearch { groups, words: self.words.as_ref() })
    }
}

/// The search of one text. Call `find` for each window, in order.
pub(super) struct CustomSearch<'a> {
    groups: MutexGuard<'a, Vec<PatternGroup>>,
    words: Option<&'a WordSet>,
}

impl CustomSearch<'_> {
    pub fn find(
        &mut self,
        window: &Window<'_>,
        budget: &mut Budget,
        on_match: &mut dyn FnMut(Match),
    ) {
        let mut candidate = Candidate { text: window.text, ..Candidate::default() };
        for PatternGroup { table, prefilter_state, trace, patterns } in self.groups.iter_mut() {
            let Some(prefilter) = Prefilter::new(table) else { continue };
            prefilter.find_candidates(window, prefilter_state, trace, |offset, index| {
                let Some(Pattern { detector, matcher, progress }) = patterns.get_mut(index) else {
                    return;
                };
                candidate.offset = offset;
                let verify = |candidate: &mut Candidate<'_>| matcher.verify(candidate);
                if budget.try_candidate(*detector, progress, window, &mut candidate, verify) {
                    candidate
                        .spans
                        .drain(..)
                        .for_each(|span| on_match(window.build_match(*detector, span)));
                }
            });
        }
        if let Some(words) = self.words {
            words.find(window, on_match);
        }
    }
}

fn validate_pattern(pattern: &Located<String>) -> Result<(), RuleError> {
    let text = &pattern.value;
    if text.len() > MAX_PATTERN_BYTES {
        return Err(pattern.create_error(format!(
            "a pattern may have at most {MAX_PATTERN_BYTES} bytes; put a list of words in `words`"
        )));
    }
    let mut flags =
        text.split("(?").skip(1).filter_map(|rest| rest.split([':', ')', '-', '<']).next());
    if flags.any(|flags| flags.contains('u') && flags.bytes().all(|b| b.is_ascii_alphabetic())) {
        return Err(pattern.create_error("the flag `u` is not supported: classes are ASCII"));
    }
    let parsed = syntax::parse_with(text, &get_syntax_config()).map_err(|error| {
        let error = error.to_string();
        let cause = error.rsplit("error: ").next().unwrap_or_default();
        pattern.create_error(format!("`{text}` is not a valid pattern: {cause}"))
    })?;
    let properties = parsed.properties();
    if properties.minimum_len() == Some(0) {
        return Err(pattern.create_error(format!(
            "`{text}` matches the empty text, so it matches at every offset"
        )));
    }
    if properties.look_set().contains_anchor() {
        return Err(pattern.create_error(format!(
            "`{text}` contains `^` or `$`, but a pattern is matched against the whole message; use `\\b`"
        )));
    }
    Ok(())
}

/// Adds each pattern to the last table, or to a new one if that would exceed `MAX_STATES`.
fn build_groups(entries: &[Entry<'_>]) -> Result<Vec<PatternGroup>, RuleError> {
    let mut builders: Vec<(TableBuilder, Vec<_>)> = Vec::new();
    for &(source, detector) in entries {
        validate_pattern(source)?;
        let create_size_error = |subject: &str| {
            source.create_error(format!(
                "{subject} would be too slow or too large; start a pattern with `\\b` and fixed \
                 text, and shorten counted repeats such as `{{100}}`"
            ))
        };
        let create_error = || create_size_error(&format!("`{}`", source.value));
        let determinize =
            |index| TableBuilder::new(&source.value, index, MAX_STATES).ok_or_else(create_error);
        let matcher = compile_matcher(&source.value).ok_or_else(create_error)?;
        let pattern = Pattern { detector, matcher, progress: Progress::default() };
        if let Some((builder, patterns)) = builders.last_mut()
            && let Some(joined) = builder.join(&determinize(patterns.len() as u16)?, MAX_STATES)
        {
            *builder = joined;
            patterns.push(pattern);
        } else if builders.len() < MAX_TABLES {
            builders.push((determinize(0)?, vec![pattern]));
        } else {
            return Err(create_size_error("this pattern and the preceding ones together"));
        }
    }
    let build_group = |(builder, patterns): (TableBuilder, _)| {
        Some(PatternGroup {
            table: builder.build_table()?,
            prefilter_state: 0,
            trace: Box::new([0; _]),
            patterns,
        })
    };
    Ok(builders.into_iter().filter_map(build_group).collect())
}

fn compile_matcher(pattern: &str) -> Option<Box<Matcher>> {
    Matcher::new(&Spec {
        id: "",
        kind: "",
        shape: Shape::Whole,
        forward: pattern,
        backward: pattern,
        only_after: None,
        not_after: None,
        not_before: None,
        check: checks::validate_any,
        chance_probability: 0.0,
    })
}

/// The search ignores only ASCII case, so a non-ASCII word is listed in each of its common cases.
fn list_case_variants(word: &Located<String>) -> Result<Vec<Vec<u8>>, RuleError> {
    let text = word.value.trim();
    let mut variants = vec![normalize_text(text.as_bytes())];
    if !text.is_ascii() {
        let capitalize = |word: &str| {
            let mut chars = word.chars();
            chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect::<String>()
        };
        let lowercase = text.to_lowercase();
        let title_case = lowercase.split_inclusive(' ').map(capitalize).collect();
        let cases = [text.to_uppercase(), capitalize(&lowercase), title_case, lowercase];
        variants.extend(cases.map(|case| normalize_text(case.as_bytes())));
    }
    if variants.iter().any(|variant| !(2..=MAX_WORD_BYTES).contains(&variant.len())) {
        return Err(word
            .create_error(format!("each entry of `words` must have 2 to {MAX_WORD_BYTES} bytes")));
    }
    Ok(variants)
}
