//! Explains the words of a question that the vocabulary lacks, by finding them in the result.

use std::ops::Range;

use memchr::memmem;

use super::cuts::Cuts;
use super::intent_query::{IntentQuery, QuestionWord};
use super::normalize::{Term, split_words};
use super::tables::insert_sorted;
use crate::wire::json::Value;

/// A question with more unknown words is in doubt without a search.
pub const MAX_UNKNOWN_WORDS: usize = 6;
/// A word explains itself only in a key or a short value. Long prose contains almost any word.
const MAX_QUOTE_DISTANCE: usize = 40;

/// Indicates that the answer may be in an omitted field: a name in the question occurs in no kept
/// field, or another unknown word occurs in no kept key.
#[derive(Default)]
pub struct WordVerdict {
    /// The first word that is not a name and is in no kept key or short value.
    pub unexplained: Option<Term>,
    /// The names of the omitted groups that contain a word which kept fields do not fully explain.
    pub groups: Vec<Term>,
}

/// Collects the occurrences of unknown words while a `Walker` traverses one copy of a result.
///
/// The walker calls `add_word` as it recognizes objects, `add_group_cut` for each member that it
/// cuts, and `search_document` after each document. `into_verdict` is called last.
#[derive(Default)]
pub struct Evidence {
    words: Vec<UnknownWord>,
    /// The spans that groups cut from the current document, ascending, with each group's name.
    group_cuts: Vec<(Range<u32>, Term)>,
}

struct UnknownWord {
    term: Term,
    is_name: bool,
    is_in_kept_key: bool,
    is_in_kept_value: bool,
    /// The names of the omitted groups that contain the word, sorted.
    groups: Vec<Term>,
}

impl UnknownWord {
    fn is_explained(&self) -> bool {
        self.is_in_kept_key || (self.is_name && self.is_in_kept_value)
    }
}

impl Evidence {
    pub fn add_word(&mut self, &QuestionWord { term, is_name, .. }: &QuestionWord) {
        if self.words.iter().all(|word| word.term != term) {
            let (is_in_kept_key, is_in_kept_value, groups) = Default::default();
            self.words.push(UnknownWord {
                term,
                is_name,
                is_in_kept_key,
                is_in_kept_value,
                groups,
            });
        }
    }

    #[inline]
    pub fn has_words(&self) -> bool {
        !self.words.is_empty()
    }

    pub fn add_group_cut(&mut self, span: Range<usize>, group: Term) {
        let span = span.start as u32..span.end as u32;
        while self.group_cuts.pop_if(|(inner, _)| inner.start >= span.start).is_some() {}
        self.group_cuts.push((span, group));
    }

    pub fn search_document(&mut self, root: Value<'_>, cuts: &Cuts, query: &IntentQuery) {
        let (text, origin) = (root.raw(), root.span().start);
        for word in self.words.iter_mut().filter(|word| !word.is_explained()) {
            let occurrences = query.find_word(word.term).map(|it| find_occurrences(text, it));
            for offset in occurrences.into_iter().flatten() {
                let position = (origin + offset) as u32;
                let index = self.group_cuts.partition_point(|(span, _)| span.end <= position);
                match self.group_cuts.get(index).filter(|(span, _)| span.start <= position) {
                    Some(&(_, group)) => insert_sorted(&mut word.groups, group),
                    None if cuts.contains(origin + offset) => {}
                    None => match find_text_after_short_string(text, offset) {
                        Some([b':', ..]) => word.is_in_kept_key = true,
                        Some(_) => word.is_in_kept_value = true,
                        None => {}
                    },
                }
                if word.is_explained() {
                    break;
                }
            }
        }
        self.group_cuts.clear();
    }

    /// Returns `None` if the traversal's assumption holds: kept fields explain every word.
    pub fn into_verdict(self) -> Option<WordVerdict> {
        let mut outcome = None;
        for word in self.words {
            if word.is_explained() {
                continue;
            }
            let verdict: &mut WordVerdict = outcome.get_or_insert_default();
            verdict.groups.extend(word.groups);
            if !word.is_name && !word.is_in_kept_value {
                verdict.unexplained = verdict.unexplained.or(Some(word.term));
            }
        }
        outcome
    }
}

/// Returns the offsets at which `word` occurs in `text` as a whole word, singular or plural, in
/// lower case, capitalized, or as the question wrote it.
fn find_occurrences(text: &[u8], word: &QuestionWord) -> impl Iterator<Item = usize> {
    // The needle omits the first letter, whose case varies, and a plural ending.
    let stem =
        word.text.strip_suffix(b"ies").or(word.text.strip_suffix(b"s")).unwrap_or(&word.text);
    let written = stem.get(1..).unwrap_or_default().to_vec();
    let lower = Some(written.to_ascii_lowercase()).filter(|lower| *lower != written);
    let needles = lower.into_iter().chain([written]).filter(|needle| !needle.is_empty());
    let matches = needles.flat_map(|needle| memmem::find_iter(text, &needle).into_owned());
    let (term, max_length) = (word.term, word.text.len() + 3);
    matches.filter_map(|offset| offset.checked_sub(1)).filter(move |&start| {
        let (before, rest) = text.split_at_checked(start).unwrap_or_default();
        let is_word_start = match (before, rest) {
            ([.., b'\\', _], _) => true,
            ([.., last], [first, ..]) if last.is_ascii_lowercase() => first.is_ascii_uppercase(),
            _ => !before.last().is_some_and(u8::is_ascii_uppercase),
        };
        let candidate = rest.get(..max_length).unwrap_or(rest);
        is_word_start && split_words(candidate).next().map(Term::word) == Some(term)
    })
}

/// Returns the text after the string that contains `offset`, if that string is short.
fn find_text_after_short_string(text: &[u8], offset: usize) -> Option<&[u8]> {
    let (before, after) = text.split_at_checked(offset)?;
    before.iter().rev().take(MAX_QUOTE_DISTANCE).find(|&&byte| byte == b'"')?;
    let closing_quote = after.iter().take(MAX_QUOTE_DISTANCE).position(|&byte| byte == b'"')?;
    after.get(closing_quote + 1..)
}
