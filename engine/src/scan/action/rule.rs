//! Decides whether a scan rule applies to a finding.

use std::ops::Range;

use weir_audit::proto::Action;

use crate::config::{Glob, Label, Located, RuleError, any_matches};
use crate::scan::catalog::Catalog;
use crate::scan::detect::normalize_text;
use crate::scan::fields::{FieldPath, FieldPattern};
use crate::scan::settings::{ActionRule, Exception};
use crate::scan::{Direction, ScanContext};

/// A longer token never matches `within`.
const MAX_TOKEN_BYTES: usize = 16 << 10;

/// A compiled entry of the `scan` list, which the `Scanner` owns.
pub struct Rule {
    pub action: Action,
    settings: ActionRule,
    /// For each detector, whether `kinds` selects it.
    selected: Vec<bool>,
    /// For each exception and each detector, whether the exception's `kinds` selects it.
    excepted: Vec<Vec<bool>>,
}

/// A match and its location in the message.
pub struct LocatedMatch<'a> {
    pub detector: u32,
    pub path: &'a FieldPath,
    /// The decoded string that contains the match.
    pub text: &'a [u8],
    /// The range of the match in `text`.
    pub span: Range<usize>,
}

/// Caches the evaluation of `within` for the matches in one string, so that a token with many
/// matches is read only once.
#[derive(Default)]
pub struct TokenCache {
    span: Range<usize>,
    /// The address of each list of globs that was evaluated for `span`, and whether it matched.
    results: Vec<(*const Glob, bool)>,
}

impl TokenCache {
    /// Returns whether the token around `located`, delimited by whitespace, quotes or brackets,
    /// matches one of `globs`.
    fn matches_token(&mut self, globs: &[Glob], located: &LocatedMatch<'_>) -> bool {
        let LocatedMatch { text, span, .. } = located;
        if span.start < self.span.start || span.end > self.span.end {
            let is_token_byte = |byte: &&u8| {
                !matches!(
                    byte,
                    0..=b' ' | b'"' | b'\'' | b'`' | b'<' | b'>' | b'(' | b')' | b'[' | b']'
                )
            };
            let (before, after) = (
                text.get(..span.start).unwrap_or_default(),
                text.get(span.end..).unwrap_or_default(),
            );
            self.span = span.start - before.iter().rev().take_while(is_token_byte).count()
                ..span.end + after.iter().take_while(is_token_byte).count();
            self.results.clear();
        }
        if let Some(&(_, is_match)) = self.results.iter().find(|(key, _)| *key == globs.as_ptr()) {
            return is_match;
        }
        let token = text.get(self.span.clone()).filter(|token| token.len() <= MAX_TOKEN_BYTES);
        let is_match = token.is_some_and(|token| any_matches(globs, normalize_text(token)));
        self.results.push((globs.as_ptr(), is_match));
        is_match
    }
}

impl Rule {
    pub fn compile(entry: Located<ActionRule>, catalog: &Catalog) -> Result<Self, RuleError> {
        let action = entry.value.action.into();
        if action == Action::Warn && entry.value.direction == Some(Direction::Arguments) {
            return Err(entry.create_error(
                "`warn` adds a notice for the model, so it applies to results only",
            ));
        }
        let excepted = |entry: &Located<Exception>| {
            let Exception { kinds, servers, tools, fields, values, within } = &entry.value;
            let globs = [servers, tools, values, within];
            if kinds.is_none() && fields.is_none() && globs.iter().all(|list| list.is_none()) {
                return Err(
                    entry.create_error("an exception with no condition would exempt every finding")
                );
            }
            catalog.select_detectors(kinds.as_deref())
        };
        Ok(Self {
            action,
            selected: catalog.select_detectors(entry.value.kinds.as_deref())?,
            excepted: entry.value.except.iter().map(excepted).collect::<Result<_, _>>()?,
            settings: entry.value,
        })
    }

    pub fn id(&self) -> Option<&Label> {
        self.settings.id.as_ref()
    }

    pub fn applies_to_direction(&self, direction: Direction) -> bool {
        self.settings.direction.is_none_or(|configured| configured == direction)
            && (self.action != Action::Warn || direction == Direction::Results)
    }

    pub fn has_field_condition(&self) -> bool {
        self.settings.fields.is_some()
    }

    /// Returns whether the rule has an action for some findings in a message with this `context`.
    pub fn applies_to_message(&self, context: &ScanContext<'_>) -> bool {
        let ActionRule { servers, tools, .. } = &self.settings;
        self.action != Action::Record
            && self.applies_to_direction(context.direction)
            && matches_name(servers, Some(context.server))
            && (matches_name(tools, context.tool) || context.is_unattributed_tool_result())
    }

    pub fn selects_detector(&self, detector: u32) -> bool {
        self.selected.get(detector as usize) == Some(&true)
    }

    pub fn matches_path(&self, path: &FieldPath) -> bool {
        matches_fields(&self.settings.fields, path)
    }

    pub fn is_excepted(
        &self,
        located: &LocatedMatch<'_>,
        context: &ScanContext<'_>,
        token_cache: &mut TokenCache,
    ) -> bool {
        let LocatedMatch { detector, path, text, span } = located;
        let get_value = || normalize_text(text.get(span.clone()).unwrap_or_default());
        self.settings.except.iter().zip(&self.excepted).any(|(exception, selected)| {
            let Exception { servers, tools, fields, values, within, .. } = &exception.value;
            selected.get(*detector as usize) == Some(&true)
                && matches_name(servers, Some(context.server))
                && matches_name(tools, context.tool)
                && matches_fields(fields, path)
                && values.as_ref().is_none_or(|globs| any_matches(globs, get_value()))
                && within.as_ref().is_none_or(|globs| token_cache.matches_token(globs, located))
        })
    }
}

fn matches_name(condition: &Option<Vec<Glob>>, name: Option<&str>) -> bool {
    condition.as_ref().is_none_or(|globs| name.is_some_and(|name| any_matches(globs, name)))
}

fn matches_fields(condition: &Option<Vec<FieldPattern>>, path: &FieldPath) -> bool {
    condition.as_ref().is_none_or(|fields| fields.iter().any(|field| field.matches_path(path)))
}
