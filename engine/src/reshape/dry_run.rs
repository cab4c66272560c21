//! Runs the filter's reshaping without a proxy, and exposes the vocabulary, for rule authors.

use serde_json::Value as Json;
use weir_audit::proto::Trim;

use super::normalize::{Term, split_terms, split_words};
use super::vocabulary::parse_phrase;
use super::{RawIntents, Reshaper};
use crate::config::Label;
use crate::wire::json::{Document, Edits, JsonError};

/// Two words with a common prefix of this length are assumed to share their stem.
const MIN_STEM_BYTES: usize = 5;

/// A simulated `tools/call`.
#[derive(Clone, Copy)]
pub struct DryCall<'a> {
    pub tool: &'a str,
    /// The arguments, including `weir_intent`.
    pub arguments: &'a Json,
    pub pinned_schema: Option<&'a Json>,
}

#[derive(Default)]
pub struct DryRun {
    /// The result as the client would receive it.
    pub result: Vec<u8>,
    /// The result after trimming, before compaction and paging.
    pub trimmed: Vec<u8>,
    pub record: Trim,
    /// In descending order of bytes.
    pub cuts: Vec<PatternCut>,
    /// The first word of the question that nothing explains.
    pub unexplained: Option<String>,
}

pub struct PatternCut {
    pub pattern: Label,
    /// The group's name, or `None` for a noise field.
    pub group: Option<Label>,
    pub bytes: usize,
}

/// The classification of a key by the words of its name.
pub struct KeyClass {
    pub is_noise: bool,
    pub is_everyday: bool,
    /// The role of the group that the field would belong to.
    pub role: Option<&'static str>,
}

/// Returns the words of `key` in lower case.
pub fn split_key(key: &str) -> Vec<String> {
    split_words(key.as_bytes())
        .map(|word| String::from_utf8_lossy(word).to_ascii_lowercase())
        .collect()
}

impl Reshaper {
    /// Reshapes `result`, a `CallToolResult`, as the filter would.
    pub fn dry_run(&self, call: DryCall<'_>, result: &[u8]) -> Result<DryRun, JsonError> {
        let arguments = call.arguments.to_string();
        let (arguments, document) =
            (Document::parse(arguments.as_bytes())?, Document::parse(result)?);
        let intents = RawIntents::extract(&[], None, Some(arguments.root()), &mut Edits::default());
        let Some(query) = self.read_query(call.tool, Some(arguments.root()), &intents) else {
            return Ok(DryRun {
                result: result.to_vec(),
                trimmed: result.to_vec(),
                ..DryRun::default()
            });
        };
        let mut edits = Edits::default();
        let report = self.trim_with_report(&query, document.root(), call.pinned_schema, &mut edits);
        let (trimmed, mut record, mut edits) =
            (edits.apply(result), report.to_record(), Edits::default());
        if query.needs_encoding() {
            let document = Document::parse(&trimmed)?;
            self.encode(&query, document.root(), call.pinned_schema, &mut record, &mut edits);
        }
        let cuts = report.cuts.iter().map(|cut| PatternCut {
            pattern: cut.pattern.clone(),
            group: cut.group.cloned(),
            bytes: cut.bytes,
        });
        let unexplained = report.unexplained.and_then(|term| query.find_word(term));
        Ok(DryRun {
            unexplained: unexplained.map(|word| String::from_utf8_lossy(&word.text).into_owned()),
            cuts: cuts.collect(),
            record,
            result: edits.apply(&trimmed),
            trimmed,
        })
    }

    /// Returns the tool definition `tool` as a client would receive it.
    pub fn dry_advertise(&self, tool: &[u8]) -> Result<Vec<u8>, JsonError> {
        let mut edits = Edits::default();
        self.advertise(Document::parse(tool)?.root(), &mut edits);
        Ok(edits.apply(tool))
    }

    pub fn classify_key(&self, key: &str) -> KeyClass {
        let terms = || parse_phrase(key).into_iter().chain(split_terms(key.as_bytes()));
        let infos = || terms().map(|term| self.vocabulary.get_term_info(term));
        let by_name = infos().flat_map(|info| [info.named_role_mask, info.group_roles]);
        let mut roles = by_name.chain(infos().filter(|it| !it.is_ordinary()).map(|it| it.signals));
        KeyClass {
            is_noise: infos().any(|info| info.requests_noise),
            is_everyday: infos().any(|info| info.answered_topic_mask != 0),
            role: roles.find_map(|roles| self.vocabulary.get_first_role(roles)),
        }
    }

    /// Returns the words of `question` that can refer to a field, in lower case.
    pub fn list_content_words(&self, question: &str) -> Vec<String> {
        let has_content = |word: &String| {
            let info = self.vocabulary.get_term_info(Term::word(word.as_bytes()));
            let is_specific = !info.is_ordinary() || info.requested_topic_mask != 0;
            is_specific && !word.bytes().all(|byte| byte.is_ascii_digit())
        };
        split_key(question).into_iter().filter(has_content).collect()
    }

    /// Returns true if some word of `key` has the stem, the topic or the role of `word`.
    pub fn is_related(&self, word: &str, key: &str) -> bool {
        let (term, word) = (Term::word(word.as_bytes()), word.as_bytes());
        let info = self.vocabulary.get_term_info(term);
        split_words(key.as_bytes()).any(|key_word| {
            let key_info = self.vocabulary.get_term_info(Term::word(key_word));
            let pairs = word.iter().zip(key_word);
            let prefix_length = pairs.take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
            !key_info.is_function
                && (Term::word(key_word) == term
                    || prefix_length >= MIN_STEM_BYTES.min(word.len().min(key_word.len()).max(4))
                    || info.requested_topic_mask
                        & (key_info.requested_topic_mask | key_info.answered_topic_mask)
                        != 0
                    || info.signals & key_info.group_roles != 0)
        })
    }
}
