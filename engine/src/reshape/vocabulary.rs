//! The meanings of words that all packs share, from `rules/vocabulary.yaml`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::normalize::{Term, split_terms, split_words};
use super::tables::FastMap;
use super::tool_name::{ToolWords, WordClass};
use crate::config::{RuleError, from_yaml};

/// The maximum number of words in a phrase.
pub const MAX_PHRASE_WORDS: usize = 4;

/// The vocabulary file. Each list is one comma-separated string of words and phrases, which parses
/// many times faster than a YAML sequence.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VocabularyFile {
    function: String,
    everyday: String,
    bare: String,
    open_ended: String,
    topics: BTreeMap<String, String>,
    vague: String,
    noise: String,
    filler: String,
    past: String,
    accounts_for_past: String,
    roles: BTreeMap<String, Role>,
    tool_names: BTreeMap<WordClass, String>,
    content_arguments: String,
    statement_arguments: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Role {
    /// The other names that give a group this role.
    #[serde(default)]
    groups: String,
    /// The roles that each of its signals requests too.
    #[serde(default)]
    implies: String,
    signals: String,
}

/// The meaning of one word or phrase. Each `u64` is a bit set of roles or of topics.
#[derive(Clone, Copy, Default)]
pub struct TermInfo {
    pub is_function: bool,
    pub is_everyday: bool,
    /// True if it names or requests the whole object, and no part of it.
    pub is_bare: bool,
    /// True if it requests some part of the object without naming it.
    pub is_open_ended: bool,
    pub is_vague: bool,
    pub requests_noise: bool,
    pub is_past: bool,
    /// True if, in a key, it adds no meaning to the other words.
    pub is_filler: bool,
    pub signals: u64,
    pub implied_roles: u64,
    /// The bit of the role whose name is this term.
    pub named_role_mask: u64,
    /// The bit mask of the roles of a group whose name is this term.
    pub group_roles: u64,
    /// The bit mask of the topics that this term requests when it occurs in a question.
    pub requested_topic_mask: u64,
    /// The bit mask of the topics that this term answers when it occurs in a key.
    pub answered_topic_mask: u64,
}

impl TermInfo {
    pub fn is_ordinary(self) -> bool {
        self.is_function || self.is_everyday
    }

    pub fn applies_to_questions(self) -> bool {
        self.is_ordinary() || self.is_vague || self.requests_noise || self.signals != 0
    }
}

/// The parsed vocabulary. It is created once per process and is immutable.
pub struct Vocabulary {
    term_infos: FastMap<Term, TermInfo>,
    roles: Vec<String>,
    /// The roles that the past tense signals, and those whose signals account for it.
    pub past_signals: u64,
    pub accounts_for_past: u64,
    pub tool_words: ToolWords,
}

impl Vocabulary {
    pub fn parse(text: &str) -> Result<Self, RuleError> {
        let file: VocabularyFile = from_yaml(text)?;
        let mut vocabulary = Self {
            term_infos: FastMap::default(),
            roles: file.roles.keys().cloned().collect(),
            past_signals: 0,
            accounts_for_past: 0,
            tool_words: ToolWords {
                name_words: (file.tool_names.iter())
                    .flat_map(|(&class, list)| {
                        parse_exact_words(list).map(move |term| (term, class))
                    })
                    .collect(),
                content_arguments: parse_exact_words(&file.content_arguments).collect(),
                statement_arguments: parse_exact_words(&file.statement_arguments).collect(),
            },
        };
        vocabulary.update_terms(&file.function, &|word| word.is_function = true);
        vocabulary.update_terms(&file.everyday, &|word| word.is_everyday = true);
        vocabulary.update_terms(&file.bare, &|word| word.is_bare = true);
        vocabulary.update_terms(&file.open_ended, &|word| word.is_open_ended = true);
        vocabulary.update_terms(&file.vague, &|word| word.is_vague = true);
        vocabulary.update_terms(&file.noise, &|word| word.requests_noise = true);
        vocabulary.update_terms(&file.filler, &|word| word.is_filler = true);
        vocabulary.update_terms(&file.past, &|word| word.is_past = true);
        for ((keys, question_words), bit) in file.topics.iter().zip(iterate_bits()) {
            vocabulary.update_terms(keys, &|word| word.answered_topic_mask |= bit);
            vocabulary.update_terms(question_words, &|word| word.requested_topic_mask |= bit);
            vocabulary.update_terms(question_words, &|word| word.is_everyday = true);
        }
        for (name, bit) in file.roles.keys().zip(iterate_bits()) {
            vocabulary.update_terms(name, &|word| word.named_role_mask = bit);
        }
        for ((name, role), bit) in file.roles.iter().zip(iterate_bits()) {
            let implied_roles = vocabulary.find_roles(&role.implies);
            for names in [name, &role.groups] {
                vocabulary.update_terms(names, &|word| word.group_roles |= bit);
            }
            for signals in [name, &role.signals] {
                vocabulary.update_terms(signals, &|word| word.signals |= bit);
                vocabulary.update_terms(signals, &|word| word.implied_roles |= implied_roles);
            }
        }
        vocabulary.past_signals = vocabulary.find_roles("history");
        vocabulary.accounts_for_past = vocabulary.find_roles(&file.accounts_for_past);
        Ok(vocabulary)
    }

    pub fn find_roles(&self, list: &str) -> u64 {
        parse_phrases(list).fold(0, |roles, name| roles | self.get_term_info(name).named_role_mask)
    }

    fn update_terms(&mut self, list: &str, update: &dyn Fn(&mut TermInfo)) {
        parse_phrases(list).for_each(|phrase| update(self.term_infos.entry(phrase).or_default()));
    }

    pub fn get_term_info(&self, term: Term) -> TermInfo {
        self.term_infos.get(&term).copied().unwrap_or_default()
    }

    pub fn get_first_role(&self, roles: u64) -> Option<&str> {
        self.roles.get(roles.trailing_zeros() as usize).map(String::as_str)
    }
}

/// Keeps plural endings, because `comment` can be a verb and `comments` cannot.
fn parse_exact_words(list: &str) -> impl Iterator<Item = Term> {
    split_words(list.as_bytes()).map(Term::key)
}

pub fn iterate_bits() -> impl Iterator<Item = u64> {
    (0..u64::BITS).map(|index| 1 << index)
}

pub fn parse_phrase(text: &str) -> Option<Term> {
    split_terms(text.as_bytes()).reduce(Term::then)
}

fn parse_phrases(list: &str) -> impl Iterator<Item = Term> {
    list.split(',').filter_map(parse_phrase)
}
