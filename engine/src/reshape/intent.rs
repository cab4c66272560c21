//! Resolves a call's query, for one kind of object, to the fields that are delivered.

use super::evidence::{Evidence, MAX_UNKNOWN_WORDS, WordVerdict};
use super::intent_query::IntentQuery;
use super::normalize::Term;
use super::pack::{Class, FieldWord, Groups, Object, Pack, Rule, Word};
use super::vocabulary::{MAX_PHRASE_WORDS, TermInfo, Vocabulary};

/// What a call requests of one kind of object. The automaton consults it once for each key.
#[derive(Clone, Copy, Default)]
pub struct Intent {
    /// The groups that the call named or that a word of its question signalled.
    pub named_groups: Groups,
    /// `named_groups`, and the groups that are added as a precaution.
    requested_groups: Groups,
    /// True if the question was not understood.
    pub in_doubt: bool,
    /// The first word of the question that nothing explains.
    pub unexplained: Option<Term>,
    keeps_every_group: bool,
    keeps_noise: bool,
    topics: u64,
}

/// The inputs of `Intent::resolve`.
#[derive(Clone, Copy)]
pub struct IntentContext<'a> {
    pub query: &'a IntentQuery,
    pub vocabulary: &'a Vocabulary,
    pub pack: &'a Pack,
    pub object: &'a Object,
    /// `None` until the result has been searched for the question's unknown words.
    pub verdict: Option<&'a WordVerdict>,
}

impl Intent {
    /// Without a verdict, assumes that the result explains the question's unknown words, and adds
    /// them to `evidence` so that the caller can check that.
    pub fn resolve(context: IntentContext<'_>, evidence: &mut Evidence) -> Self {
        let IntentContext { query, pack, object, verdict, .. } = context;
        let mut intent = Self { in_doubt: query.is_unreadable, ..Self::default() };
        for &term in &query.selector_terms {
            let info = context.vocabulary.get_term_info(term);
            if !info.is_function && !pack.get_word(term).is_everyday {
                intent.named_groups |= pack.select_signalled(term, info);
            }
        }
        for &term in &query.group_names {
            intent.named_groups |= match pack.select_groups(|group| group.term == term) {
                0 => pack.select_signalled(term, context.vocabulary.get_term_info(term)),
                named => named,
            };
        }
        let unknown = intent.read_question(context);
        intent.in_doubt |= unknown.len() > MAX_UNKNOWN_WORDS;
        match verdict {
            _ if unknown.is_empty() => {}
            _ if intent.in_doubt => {
                intent.unexplained = intent.unexplained.or(unknown.first().copied())
            }
            None => unknown
                .iter()
                .filter_map(|&it| query.find_word(it))
                .for_each(|it| evidence.add_word(it)),
            Some(verdict) => {
                (intent.in_doubt, intent.unexplained) =
                    (verdict.unexplained.is_some(), verdict.unexplained);
                intent.requested_groups |=
                    pack.on_any_signal | pack.select_groups(|it| verdict.groups.contains(&it.term));
            }
        }
        intent.named_groups &= object.groups;
        intent.requested_groups |= intent.named_groups;
        intent.keeps_every_group = intent.in_doubt || query.requests_every_group;
        intent
    }

    /// Applies the question's known words and phrases, and returns its other words.
    fn read_question(&mut self, context: IntentContext<'_>) -> Vec<Term> {
        let IntentContext { query, vocabulary, pack, object, .. } = context;
        let is_pack_phrase =
            |term| pack.words.contains_key(&term) || object.everyday.contains(&term);
        let (mut scope, mut tense) = (QuestionScope::default(), Tense::default());
        let (mut unknown, mut signalled_roles) = (Vec::new(), 0);
        let mut rest = query.question.as_slice();
        while let Some((term, info, length)) = find_longest_phrase(rest, vocabulary, is_pack_phrase)
        {
            let (phrase, after) = rest.split_at(length);
            let Word { is_everyday, signals } = pack.get_word(term);
            let is_everyday = is_everyday || object.everyday.contains(&term);
            let signalled = pack.select_signalled(term, info) & object.groups;
            let is_ordinary = is_everyday || info.is_ordinary();
            let is_kept = object.kept_words.contains(&term);
            // A signal for a group that this object lacks may refer to any of its other groups.
            let is_explained = is_ordinary
                || is_kept
                || signalled != 0
                || (info.signals == 0 && query.argument_terms.binary_search(&term).is_ok());
            let word = query.find_word(term).filter(|_| !is_explained);
            if info.is_vague || (!is_explained && word.is_none()) {
                self.in_doubt = true;
                self.unexplained = self.unexplained.or(phrase.first().copied());
            }
            unknown.extend(word.map(|word| word.term).filter(|term| !unknown.contains(term)));
            let is_unknown_subject = word.is_some_and(|word| !word.is_name);
            if is_unknown_subject {
                // Custom fields have opaque keys, so the result cannot rule them out.
                self.requested_groups |= pack.select_by_roles(vocabulary.find_roles("custom"));
            }
            self.keeps_noise |= info.requests_noise;
            self.topics |= info.requested_topic_mask;
            self.named_groups |= signalled;
            self.requested_groups |= pack.select_by_roles(info.implied_roles);
            self.requested_groups |=
                phrase.iter().fold(0, |all, &it| all | pack.get_word(it).signals);
            if !is_ordinary && (info.signals != 0 || signals != 0) {
                self.requested_groups |= pack.on_any_signal;
                signalled_roles |= info.signals;
            }
            tense.read(term, info, vocabulary);
            let has_content = info.is_everyday || is_kept || signalled != 0 || is_unknown_subject;
            scope.read(info, is_everyday || (has_content && !info.is_function));
            rest = after;
        }
        if tense != Tense::Present {
            self.requested_groups |= pack.select_by_roles(vocabulary.past_signals);
            if signalled_roles & vocabulary.past_signals == 0 && self.topics == 0 {
                self.requested_groups |= pack.select_by_roles(vocabulary.accounts_for_past);
            }
        }
        self.in_doubt |= query.has_question && !scope.is_clear();
        unknown
    }

    /// Returns the intent for objects that no pack describes. Only their noise fields are removed,
    /// unless `query` requests those.
    pub fn for_generic_noise(query: &IntentQuery, vocabulary: &Vocabulary) -> Self {
        let mut keeps_noise = query.is_unreadable;
        for mut rest in [&*query.question, &query.selector_terms, &query.group_names] {
            while let Some((_, info, length)) = find_longest_phrase(rest, vocabulary, |_| false) {
                keeps_noise |= info.requests_noise;
                rest = rest.split_at(length).1;
            }
        }
        Self { keeps_noise, ..Self::default() }
    }

    /// Returns the intent for a copy of the result that cannot carry a notice.
    pub fn with_every_group(self) -> Self {
        Self { keeps_every_group: true, ..self }
    }

    pub fn requests_rule(&self, rule: &Rule, query: &IntentQuery) -> bool {
        match rule.class {
            Class::Keep => true,
            _ if self.keeps_noise => true,
            Class::OnDemand(_) if self.keeps_every_group && !rule.needs_explicit_request => true,
            Class::OnDemand(group) if self.requested_groups >> group & 1 != 0 => true,
            Class::OnDemand(_) | Class::Noise => self.mentions_field(rule, query),
        }
    }

    fn mentions_field(&self, rule: &Rule, query: &IntentQuery) -> bool {
        let is_mentioned = |word: &FieldWord| {
            word.topics & self.topics != 0 || query.question.contains(&word.term)
        };
        !rule.words.is_empty()
            && (rule.words.iter().all(is_mentioned)
                || rule.words.iter().any(|word| word.is_distinctive && is_mentioned(word)))
    }
}

/// Tracks whether a question names the object, or a part of it.
#[derive(Default)]
struct QuestionScope {
    names_object: bool,
    names_part: bool,
    is_open_ended: bool,
}

impl QuestionScope {
    fn read(&mut self, word: TermInfo, has_content: bool) {
        self.names_object |= has_content && word.is_bare;
        self.names_part |= has_content && !word.is_bare;
        self.is_open_ended |= word.is_open_ended;
    }

    fn is_clear(&self) -> bool {
        self.names_part || (self.names_object && !self.is_open_ended)
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Tense {
    #[default]
    Present,
    /// A past-tense word was read, which a later word of the clause may explain.
    PossiblyPast,
    Past,
}

impl Tense {
    fn read(&mut self, term: Term, word: TermInfo, vocabulary: &Vocabulary) {
        let explains_past = !word.is_ordinary() && word.signals & vocabulary.accounts_for_past != 0;
        *self = match *self {
            Self::Present if word.is_past => Self::PossiblyPast,
            Self::PossiblyPast if word.requested_topic_mask != 0 || term == Term::AND => Self::Past,
            Self::PossiblyPast if explains_past => Self::Present,
            unchanged => unchanged,
        };
    }
}

/// Returns the longest known phrase that `words` start with, or else their first word, with its
/// length in words.
fn find_longest_phrase(
    words: &[Term],
    vocabulary: &Vocabulary,
    is_pack_phrase: impl Fn(Term) -> bool,
) -> Option<(Term, TermInfo, usize)> {
    let (&first, rest) = words.split_first()?;
    let mut longest = (first, vocabulary.get_term_info(first), 1);
    let mut phrase = first;
    for (&word, length) in rest.iter().zip(2..=MAX_PHRASE_WORDS) {
        phrase = phrase.then(word);
        let info = vocabulary.get_term_info(phrase);
        if info.applies_to_questions() || is_pack_phrase(phrase) {
            longest = (phrase, info, length);
        }
    }
    Some(longest)
}
