//! Interprets the intents and the arguments of a call, independently of any object.

use super::normalize::{Term, split_terms, split_words};
use super::raw_intent::RawIntents;
use super::vocabulary::parse_phrase;
use crate::wire::INTENT_ARGUMENT;
use crate::wire::json::{Kind, Member, Value};

/// If the questions of a call are longer in total, they are in doubt.
const MAX_QUESTION_BYTES: usize = 2048;
/// Argument values after the first `MAX_VALUE_BYTES` explain no word of the question.
const MAX_VALUE_BYTES: usize = 2048;
/// A call whose selecting arguments are longer in total is treated as intent `all`.
const MAX_SELECTOR_BYTES: usize = 16 << 10;

/// What a call requests of its result.
///
/// `Reshaper::read_query` creates it, and the pending call owns it until the result arrives. Its size
/// is bounded, and it borrows nothing from the rules, which may be replaced in the meantime.
#[derive(Default)]
pub struct IntentQuery {
    pub(super) tool: String,
    /// False if only the call's array intent suggests that the tool only reads.
    pub(super) is_read_tool: bool,
    /// True if the client holds the filter's tool list, and so the relaxed `outputSchema`.
    pub(super) has_relaxed_schema: bool,
    pub(super) is_compacted: bool,
    pub(super) is_paged: bool,
    pub(super) row_offset: usize,
    pub(super) has_intent: bool,
    pub(super) has_list: bool,
    pub(super) has_question: bool,
    pub(super) requests_all: bool,
    pub(super) requests_every_group: bool,
    pub(super) is_unreadable: bool,
    /// The groups that an array intent names.
    pub(super) group_names: Vec<Term>,
    /// The question's words in order, without identifiers.
    pub(super) question: Vec<Term>,
    /// The words of the call's argument values, sorted.
    pub(super) argument_terms: Vec<Term>,
    /// The words of the tool's name and of its selecting arguments.
    pub(super) selector_terms: Vec<Term>,
    /// The keys that the call names, sorted.
    pub(super) keys: Vec<Term>,
    /// The question's distinct words that the result may explain, sorted by term.
    words: Vec<QuestionWord>,
    question_bytes: usize,
    value_bytes: usize,
    selector_bytes: usize,
}

pub(super) struct QuestionWord {
    pub term: Term,
    pub text: Vec<u8>,
    /// True if the word is quoted, or is capitalized other than as the start of a sentence.
    pub is_name: bool,
}

impl IntentQuery {
    /// `arguments` may still contain `weir_intent`. An array item for which `is_group_name` is
    /// false is read as a question.
    pub(super) fn read(
        tool: &str,
        arguments: Option<Value<'_>>,
        intents: &RawIntents,
        is_group_name: impl Fn(Term) -> bool,
    ) -> Self {
        let mut query = Self {
            tool: tool.to_owned(),
            row_offset: intents.row_offset,
            has_intent: !intents.is_empty(),
            has_list: intents.has_list,
            requests_all: intents.exceeds_limit,
            selector_terms: split_terms(tool.as_bytes()).take(16).collect(),
            ..Self::default()
        };
        for item in &intents.items {
            match parse_phrase(item).filter(|&term| is_group_name(term)) {
                Some(term) => query.group_names.push(term),
                None => query.read_question(item),
            }
        }
        intents.questions.iter().for_each(|question| query.read_question(question));
        for member in arguments.into_iter().flat_map(Value::members) {
            if !member.key.equals_str(INTENT_ARGUMENT) {
                query.read_argument(member);
            }
        }
        query.keys.sort_unstable();
        query.argument_terms.sort_unstable();
        query
    }

    /// Returns true if `Reshaper::encode` may change the result.
    pub fn needs_encoding(&self) -> bool {
        self.is_compacted || self.is_paged
    }

    /// A call that names every group in the tool's definition also gets the groups of any other
    /// object that the tool returns, which it could not name.
    pub(super) fn set_offered_groups(&mut self, offered: impl Iterator<Item = Term>) {
        let mut offered = offered.peekable();
        self.requests_every_group |=
            offered.peek().is_some() && offered.all(|term| self.group_names.contains(&term));
    }

    pub(super) fn find_word(&self, term: Term) -> Option<&QuestionWord> {
        self.words.get(self.words.binary_search_by_key(&term, |word| word.term).ok()?)
    }

    fn read_question(&mut self, question: &str) {
        self.has_question = true;
        let is_all = |name: &str| name.trim_matches(is_padding).eq_ignore_ascii_case("all");
        self.requests_all |= question.split(',').any(is_all);
        self.question_bytes = self.question_bytes.saturating_add(question.len());
        if self.question_bytes > MAX_QUESTION_BYTES {
            self.is_unreadable = true;
            return;
        }
        // Typographic quotes and apostrophes become ASCII, and other typographic marks separators.
        let question: String = question.chars().map(normalize_punctuation).collect();
        let mut names = NameDetector::new(&question);
        for raw_token in question.split_whitespace() {
            let token = raw_token.trim_matches(is_padding).as_bytes();
            let is_name = names.read_token(raw_token);
            if let [b'+' | b'-', b'1'] = token {
                self.question.push(Term::word(b"reaction"));
            } else if matches!(raw_token, "->" | "=>") {
                self.question.push(Term::word(b"set"));
            } else if is_date(token) {
                self.question.push(Term::word(b"dated"));
            } else if !is_identifier(token) {
                let previous_count = self.question.len();
                for word in split_words(token).filter(|word| !word.iter().all(u8::is_ascii_digit)) {
                    self.add_word(word, is_name);
                }
                // A compound such as `avatar_url` may be a key.
                if self.question.len() > previous_count + 1 || token.contains(&b'_') {
                    self.keys.extend(token.split(|&byte| byte == b'.').map(Term::key));
                }
            }
            // A phrase does not continue past punctuation.
            if raw_token.ends_with([',', ';', ':', '.', '?', '!']) {
                self.question.push(Term::AND);
            }
        }
    }

    fn add_word(&mut self, text: &[u8], is_name: bool) {
        let term = Term::word(text);
        self.question.push(term);
        if let Err(index) = self.words.binary_search_by_key(&term, |word| word.term) {
            self.words.insert(index, QuestionWord { term, text: text.to_vec(), is_name });
        }
    }

    fn read_argument(&mut self, Member { key, value }: Member<'_>) {
        let key = key.text().unwrap_or_default();
        let is_disabled = matches!(value.raw(), b"false" | b"null" | b"0" | b"\"\"" | b"[]");
        let has_word = |names: &[&str]| {
            split_words(&key)
                .any(|word| names.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(word)))
        };
        if has_word(&["minimal", "compact"]) {
            self.requests_every_group |= value.raw() == b"false";
        } else if has_word(SELECTOR_WORDS) && !is_disabled {
            // In `include_history: true` and `comment_limit: 5`, the key itself is the selector.
            if split_words(&key).nth(1).is_some() || has_word(&["associations"]) {
                self.read_selector(&key);
            }
            self.read_value(value, true);
        } else {
            self.read_value(value, false);
        }
    }

    fn read_value(&mut self, value: Value<'_>, is_selector: bool) {
        match value.kind() {
            Kind::Array => value.items().for_each(|item| self.read_value(item, is_selector)),
            Kind::Object if is_selector => value.members().for_each(|member| {
                self.read_value(member.key, true);
                self.read_value(member.value, true);
            }),
            Kind::Object => value.members().for_each(|member| self.read_argument(member)),
            Kind::String if is_selector || is_query_with_field_list(value.raw()) => {
                self.read_selector(&value.text().unwrap_or_default());
            }
            Kind::String if self.has_question => {
                self.value_bytes = self.value_bytes.saturating_add(value.span().len());
                if self.value_bytes <= MAX_VALUE_BYTES {
                    self.read_query_values(&value.text().unwrap_or_default());
                }
            }
            _ => {}
        }
    }

    fn read_selector(&mut self, list: &[u8]) {
        self.selector_bytes = self.selector_bytes.saturating_add(list.len() + 1);
        if self.selector_bytes > MAX_SELECTOR_BYTES {
            self.requests_all = true;
            return;
        }
        let names = list.split(|&byte| !byte.is_ascii_alphanumeric() && !b"_-".contains(&byte));
        for name in names.filter(|name| !name.is_empty()) {
            let equals_name = |word: &&str| word.as_bytes().eq_ignore_ascii_case(name);
            self.requests_every_group |= ["all", "full", "navigable"].iter().any(equals_name);
            self.keys.push(Term::key(name));
            self.selector_terms.extend(split_terms(name));
        }
        self.requests_every_group |= list == b"*";
    }

    /// Only a query's values explain words. In `severity = high`, `severity in (high)` and
    /// `order by severity`, the answer may need that field; and `text ~ cache` may have matched in
    /// any field, such as a comment.
    fn read_query_values(&mut self, text: &[u8]) {
        let is_operator = |byte: &u8| b"=~<>:".contains(byte);
        let mut is_full_text_term = false;
        for clause in text.split_inclusive(is_operator) {
            let clause_start = self.argument_terms.len();
            for word in split_words(clause) {
                let is_keyword = |keyword: &str| keyword.as_bytes().eq_ignore_ascii_case(word);
                if is_keyword("order") {
                    return;
                } else if ["in", "is", "not", "was", "changed"].into_iter().any(is_keyword) {
                    self.remove_field_term(clause_start);
                } else if is_full_text_term {
                    self.words.retain(|known| known.term != Term::word(word));
                } else {
                    self.argument_terms.push(Term::word(word));
                }
            }
            if clause.last().is_some_and(is_operator) {
                self.remove_field_term(clause_start);
            }
            is_full_text_term = clause.ends_with(b"~");
        }
    }

    fn remove_field_term(&mut self, clause_start: usize) {
        self.argument_terms.truncate(self.argument_terms.len().saturating_sub(1).max(clause_start));
    }
}

/// The words in the names of arguments that select what a result contains.
const SELECTOR_WORDS: &[&str] = &[
    "associations",
    "columns",
    "detail",
    "expand",
    "fields",
    "include",
    "limit",
    "method",
    "mode",
    "properties",
    "select",
    "sort",
    "sorts",
];

/// Recognizes the names and quoted phrases of one question. Pass its tokens to `read_token` in order.
struct NameDetector {
    /// True if most words are capitalized, so that capitalization does not indicate a name.
    is_title_case: bool,
    is_sentence_start: bool,
    is_in_quotes: bool,
}

impl NameDetector {
    fn new(question: &str) -> Self {
        let count_words = |has_case: fn(char) -> bool| {
            question.split_whitespace().skip(1).filter(|token| token.starts_with(has_case)).count()
        };
        let is_title_case = count_words(char::is_uppercase) > 2 + count_words(char::is_lowercase);
        Self { is_title_case, is_sentence_start: true, is_in_quotes: false }
    }

    fn read_token(&mut self, raw_token: &str) -> bool {
        const QUOTES: [char; 3] = ['"', '\'', '`'];
        let token = raw_token.trim_matches(is_padding);
        let is_quoted = self.is_in_quotes || raw_token.starts_with(QUOTES);
        // An acronym is as likely to name a field as a person or a project.
        let is_capitalized =
            token.starts_with(char::is_uppercase) && token.contains(char::is_lowercase);
        let is_name = is_quoted
            || raw_token.starts_with('@')
            || (is_capitalized
                && !self.is_title_case
                && (!self.is_sentence_start || token.ends_with("'s")));
        self.is_in_quotes = is_quoted
            && !raw_token.trim_end_matches([',', ';', ':', '.', '?', '!', ')']).ends_with(QUOTES);
        self.is_sentence_start = raw_token.ends_with([':', '.', '?', '!']);
        is_name
    }
}

fn normalize_punctuation(character: char) -> char {
    match character {
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        '\u{2010}'..='\u{2027}' => ' ',
        _ => character,
    }
}

fn is_padding(char: char) -> bool {
    char.is_ascii() && !char.is_ascii_alphanumeric() && !matches!(char, '+' | '-' | '_')
}

/// Returns true if `raw`, an undecoded JSON string, is an SQL, SOQL or SOSL query.
fn is_query_with_field_list(raw: &[u8]) -> bool {
    let mut text = raw.get(1..).unwrap_or_default().trim_ascii_start();
    while let [b'\\', b'n' | b'r' | b't', rest @ ..] = text {
        text = rest.trim_ascii_start();
    }
    let starts_with =
        |prefix: &[u8]| text.get(..6).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
    starts_with(b"select") || starts_with(b"find {")
}

/// Returns true for a year, alone or in a date: `2026`, `2026-03-04`, `4/3/2026`.
fn is_date(token: &[u8]) -> bool {
    let mut parts = token.split(|byte| b"-/.".contains(byte));
    let is_year = |part: &[u8]| matches!(part, [b'1', b'9', _, _] | [b'2', b'0', _, _]);
    parts.clone().flatten().all(u8::is_ascii_digit) && parts.any(is_year)
}

/// Returns true for `PROJ-12`, `#4`, a commit hash or a URL, but not `2fa` or `customfield_10016`.
fn is_identifier(token: &[u8]) -> bool {
    let digits = token.iter().filter(|byte| byte.is_ascii_digit()).count();
    let ends_in_number = token
        .rsplit(|byte| b"-#".contains(byte))
        .next()
        .is_some_and(|last| !last.is_empty() && last.iter().all(u8::is_ascii_digit));
    let is_code = (digits >= 3 || ends_in_number) && !token.contains(&b'_');
    token.is_ascii() && (is_code || token.starts_with(b"https://") || token.starts_with(b"http://"))
}
