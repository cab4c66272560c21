//! Conditions on names. They ignore ASCII letter case, and `*` matches any substring.

use std::collections::BTreeSet;

use weir_audit::glob::{Glob, any_matches};

use super::{MAX_TERMS, extract_digest_digits, split_terms};
use crate::model::call_row::{StringEnum, truncate_for_storage};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NameField {
    Workspace,
    Workload,
    Caller,
    Server,
    Method,
    Tool,
    Rule,
    Finding,
}

impl StringEnum for NameField {
    const ALL: &[(Self, &str)] = &[
        (Self::Workspace, "workspace"),
        (Self::Workload, "workload"),
        (Self::Caller, "caller"),
        (Self::Server, "server"),
        (Self::Method, "method"),
        (Self::Tool, "tool"),
        (Self::Rule, "rule"),
        (Self::Finding, "finding"),
    ];
}

impl NameField {
    /// Returns true if a call can have several names in this field.
    pub fn is_list(self) -> bool {
        matches!(self, Self::Rule | Self::Finding)
    }

    /// Returns the text that is displayed, and accepted as a filter, if a call has no such name.
    pub fn get_placeholder(self) -> &'static str {
        if self == Self::Caller { "anonymous" } else { "none" }
    }
}

/// The alternatives of one name condition.
#[derive(Clone, Debug, PartialEq)]
pub struct NameFilter {
    field: NameField,
    /// The whole input, in lowercase. A name may itself contain a separator.
    text: String,
    terms: Vec<String>,
    /// The lowercase glob patterns of `text` and `terms`. An empty one matches an absent name.
    patterns: Vec<String>,
    globs: Vec<Glob>,
}

impl NameFilter {
    pub(super) fn parse(field: NameField, text: &str) -> Result<Self, String> {
        let text = truncate_for_storage(text).to_ascii_lowercase();
        let mut terms = split_terms(&text)?;
        if field == NameField::Finding {
            // The CSV export separates kinds with spaces.
            let words = terms.iter().flat_map(|term| term.split_whitespace());
            terms = words.map(str::to_owned).collect();
        }
        if !(1..=MAX_TERMS).contains(&terms.len()) {
            return Err(format!("1 to {MAX_TERMS} names"));
        }
        // In a stored list, an inner wildcard could match across two names.
        if field.is_list() && terms.iter().any(|term| term.trim_matches('*').contains('*')) {
            return Err("`*` only at the start or the end of a name".into());
        }
        let whole = Some(&text).filter(|text| !(field.is_list() && text.contains([',', '*'])));
        let patterns = terms.iter().chain(whole).flat_map(|term| expand_term(field, term));
        let patterns: Vec<_> = patterns.collect::<BTreeSet<_>>().into_iter().collect();
        let globs = patterns.iter().cloned().map(Glob::from).collect();
        Ok(Self { field, text, terms, patterns, globs })
    }

    pub fn get_patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Returns true if a pattern matches `name`, which must be in lowercase.
    pub fn matches(&self, name: &str) -> bool {
        any_matches(&self.globs, name)
    }

    pub(super) fn find_unknown_term(&self, known_names: &BTreeSet<String>) -> Option<&str> {
        let is_unknown = |term: &&String| {
            let globs: Vec<_> = expand_term(self.field, term).into_iter().map(Glob::from).collect();
            *term != "any" && !known_names.iter().any(|name| any_matches(&globs, name))
        };
        self.terms.iter().find(is_unknown).filter(|_| is_unknown(&&self.text)).map(String::as_str)
    }
}

/// Returns `term` and the patterns of the stored names that are displayed as `term`.
fn expand_term(field: NameField, term: &str) -> Vec<String> {
    let mut patterns = vec![term.to_owned()];
    if let Some(digits) = extract_digest_digits(term) {
        patterns.extend([format!("{digits}*"), format!("#{digits}*")]);
    }
    match field {
        NameField::Finding | NameField::Rule if term == "any" => patterns.push("*".into()),
        NameField::Finding => patterns.extend(term.strip_suffix('s').map(str::to_owned)),
        NameField::Rule => {}
        _ if term == field.get_placeholder() => patterns.push(String::new()),
        _ => {}
    }
    patterns
}
