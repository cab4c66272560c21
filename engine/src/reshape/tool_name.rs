//! Classifies a tool that no rule names, from the words of its name and of its arguments.

use serde::Deserialize;

use super::normalize::{Term, split_words};
use super::tables::FastMap;
use crate::wire::json::{Member, Value};

/// Only the start of a statement is examined for its first word.
const MAX_STATEMENT_PREFIX_BYTES: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// The name indicates a read-only tool.
    Read,
    /// The name is inconclusive. The tool is advertised only if it has `readOnlyHint`.
    Unverified,
    /// The tool may write, or may return a file's contents or a command's output.
    Excluded,
}

/// The classes of words, which `rules/vocabulary.yaml` describes under `tool_names`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WordClass {
    Read,
    List,
    Write,
    Action,
    NounOrAction,
    Content,
    Conjunction,
}

/// The word lists that classify tools. It is part of the `Vocabulary`.
#[derive(Default)]
pub struct ToolWords {
    pub name_words: FastMap<Term, WordClass>,
    pub content_arguments: Vec<Term>,
    pub statement_arguments: Vec<Term>,
}

impl ToolWords {
    /// `arguments` is the call's arguments, or the `properties` of the tool's input schema.
    pub fn classify(&self, tool: &str, arguments: Option<Value<'_>>) -> Access {
        let (mut has_read_verb, mut is_listing, mut is_after_read_verb) = (false, false, false);
        let (mut has_content_noun, mut has_noun_or_action, mut word_count) = (false, false, 0);
        for word in split_words(tool.as_bytes()) {
            word_count += 1;
            // `split_words` does not split after an acronym or a digit, as in `JSONFile`.
            let suffix =
                word.iter().rposition(u8::is_ascii_uppercase).and_then(|it| word.get(it..));
            match self.get_class(word).or_else(|| self.get_class(suffix?)) {
                Some(class @ (WordClass::Read | WordClass::List)) => {
                    (has_read_verb, is_after_read_verb) = (true, true);
                    is_listing |= class == WordClass::List;
                }
                Some(WordClass::Write) => return Access::Excluded,
                Some(WordClass::Action) if !is_after_read_verb => return Access::Excluded,
                Some(WordClass::NounOrAction) if has_read_verb && !is_after_read_verb => {
                    return Access::Excluded;
                }
                Some(WordClass::NounOrAction) => has_noun_or_action = true,
                Some(WordClass::Content) => has_content_noun = true,
                Some(WordClass::Conjunction) => is_after_read_verb = false,
                Some(WordClass::Action) | None => {}
            }
        }
        let mut arguments = arguments.into_iter().flat_map(Value::members);
        let is_bare_verb = has_read_verb && word_count == 1;
        // In `list_push` and `query_execute`, the first word is a noun and the second is the verb.
        let last_class = split_words(tool.as_bytes()).last().and_then(|word| self.get_class(word));
        let is_noun_and_action =
            is_listing && word_count == 2 && last_class == Some(WordClass::Action);
        let is_excluded = is_noun_and_action
            || (!is_listing && (has_content_noun || is_bare_verb))
            || (has_noun_or_action && !has_read_verb)
            || arguments.any(|argument| self.is_excluding_argument(argument, is_listing));
        match (is_excluded, has_read_verb) {
            (true, _) => Access::Excluded,
            (false, true) => Access::Read,
            (false, false) => Access::Unverified,
        }
    }

    pub fn get_class(&self, word: &[u8]) -> Option<WordClass> {
        self.name_words.get(&Term::key(word)).copied()
    }

    /// Returns true for an argument that names a file, or that holds a statement that writes.
    fn is_excluding_argument(&self, Member { key, value }: Member<'_>, is_listing: bool) -> bool {
        let key = key.text().unwrap_or_default();
        let Some(last_word) = split_words(&key).last().map(Term::key) else { return false };
        if self.statement_arguments.contains(&last_word) {
            let text = value.text().unwrap_or_default();
            let text = text.trim_ascii_start();
            let verb = split_words(text.get(..MAX_STATEMENT_PREFIX_BYTES).unwrap_or(text)).next();
            let is_any_of = |word: &[u8], names: &[&str]| {
                names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
            };
            // A comment, a `WITH` clause or another statement can precede the verb that writes.
            let is_compound = matches!(text.first(), Some(b'-' | b'/' | b'#'))
                || text.contains(&b';')
                || verb.is_some_and(|verb| is_any_of(verb, &["with", "merge"]));
            let is_write = |word: &[u8]| is_any_of(word, &["insert", "update", "delete"]);
            if is_compound && split_words(text).any(is_write) {
                return true;
            }
            return verb.is_some_and(|verb| {
                verb.eq_ignore_ascii_case(b"post") || self.get_class(verb) == Some(WordClass::Write)
            });
        }
        !is_listing && self.content_arguments.contains(&last_word)
    }
}
