//! Estimates which fields the given questions may need. It errs towards a match.

use serde_json::{Map, Value};
use weir_engine::reshape::{Reshaper, split_key};

/// A longer string is prose, which contains almost any word.
const MAX_MATCHED_VALUE_BYTES: usize = 60;
/// The words in keys that can answer a question with "who".
const PERSON_WORDS: &str = "actor agent assignee attendee author contact creator customer email \
    login member organizer owner participant person recipient reporter requester responder reviewer \
    sender team user username";

/// The content words of the questions.
pub struct Relevance<'a> {
    reshaper: &'a Reshaper,
    words: Vec<String>,
    requests_person: bool,
}

impl<'a> Relevance<'a> {
    pub fn new(questions: &[String], reshaper: &'a Reshaper) -> Self {
        let mut words: Vec<_> =
            questions.iter().flat_map(|it| reshaper.list_content_words(it)).collect();
        words.sort();
        words.dedup();
        let mut all_words = questions.iter().flat_map(|question| split_key(question));
        let requests_person = all_words.any(|word| matches!(&*word, "who" | "whom" | "whose"));
        Self { reshaper, words, requests_person }
    }

    pub fn matches_key(&self, key: &str) -> bool {
        let is_person = |word: &String| {
            word == "by" || PERSON_WORDS.split(' ').any(|it| it == word.trim_end_matches('s'))
        };
        self.words.iter().any(|word| self.reshaper.is_related(word, key))
            || (self.requests_person && split_key(key).iter().any(is_person))
    }

    /// Returns true if a word is related to a key, or occurs in a short string, at any depth of `value`.
    pub fn matches_value(&self, value: &Value) -> bool {
        self.words.iter().any(|word| self.contains_word(value, word))
    }

    /// Returns the words that match nothing in `objects`. The answer may then be in any field.
    pub fn list_unmatched(&self, objects: &[&Map<String, Value>]) -> Vec<String> {
        let is_matched = |word: &String| {
            let mut members = objects.iter().copied().flatten();
            members.any(|(key, value)| {
                self.reshaper.is_related(word, key) || self.contains_word(value, word)
            })
        };
        self.words.iter().filter(|word| !is_matched(word)).cloned().collect()
    }

    fn contains_word(&self, value: &Value, word: &str) -> bool {
        match value {
            Value::Object(members) => members.iter().any(|(key, value)| {
                self.reshaper.is_related(word, key) || self.contains_word(value, word)
            }),
            Value::Array(items) => items.iter().any(|item| self.contains_word(item, word)),
            Value::String(text) => {
                text.len() <= MAX_MATCHED_VALUE_BYTES && split_key(text).iter().any(|it| it == word)
            }
            _ => false,
        }
    }
}
