//! The call filter that `weir events`, the pages, the API and the downloads share.
//!
//! Each filter accepts its values in every form in which a page or an export displays them.

mod names;
mod time_range;

use std::collections::{BTreeMap, BTreeSet};

pub use names::{NameField, NameFilter};
use weir_audit::proto::{CallId, Decision};

use super::call_row::{CallRow, Cause, Status, StringEnum, iter_list};
use crate::time;

/// The maximum number of alternatives in one filter.
const MAX_TERMS: usize = 20;

/// A conjunction of conditions. A condition with several values matches any of them.
///
/// Start with `default`, which matches every call, and call `set` once for each user input.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter {
    pub since: Option<i64>,
    /// The exclusive end of the time range.
    pub until: Option<i64>,
    pub names: BTreeMap<NameField, NameFilter>,
    pub decisions: Vec<Decision>,
    pub statuses: Vec<Status>,
    pub causes: Vec<Cause>,
    /// The first 8 bytes of the digest of arguments, a URI, an API key, a session or a task.
    pub fingerprint: Option<i64>,
    pub id: Option<CallId>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the filter `{name}` cannot be {value:?}: expected {expected}")]
pub struct InvalidFilterError {
    name: String,
    value: String,
    expected: String,
}

impl Filter {
    pub const NAMES: [&str; 15] = [
        "since",
        "until",
        "workspace",
        "workload",
        "caller",
        "server",
        "method",
        "tool",
        "decision",
        "status",
        "cause",
        "rule",
        "finding",
        "fingerprint",
        "id",
    ];

    /// Parses `value`, from a flag or a URL, and sets the condition `name`.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), InvalidFilterError> {
        let result = self.parse_value(name, value.trim()).and_then(|()| self.check_time_order());
        result.map_err(|expected| InvalidFilterError {
            name: name.escape_debug().to_string(),
            value: value.to_owned(),
            expected,
        })
    }

    fn parse_value(&mut self, name: &str, value: &str) -> Result<(), String> {
        match name {
            "since" => self.since = Some(time_range::parse_time_range(value)?.start),
            "until" => self.until = Some(time_range::parse_time_range(value)?.end),
            "decision" => self.decisions = parse_choices(value, iter_variants())?,
            "status" => {
                let value = value.replace("outcome unknown", "unknown");
                self.statuses = parse_choices(&value, iter_variants())?;
            }
            "cause" => {
                let causes = Cause::iter_all().map(|cause| (cause, cause.to_string()));
                self.causes = parse_choices(value, causes)?;
            }
            "fingerprint" => {
                self.fingerprint = Some(parse_digest_prefix(value).ok_or("16 to 64 hex digits")?);
            }
            "id" => self.id = Some(value.parse().or(Err("16 hex digits, a dash and a number"))?),
            _ => {
                let field = NameField::from_name(name)
                    .ok_or_else(|| format!("one of the filters {}", Self::NAMES.join(", ")))?;
                self.names.insert(field, NameFilter::parse(field, value)?);
            }
        }
        Ok(())
    }

    fn check_time_order(&self) -> Result<(), String> {
        let Some((since, until)) = self.since.zip(self.until) else { return Ok(()) };
        if since >= until {
            let [since, until] = [since, until].map(time::format_rfc3339);
            return Err(format!("`since` ({since}) to be before `until` ({until})"));
        }
        Ok(())
    }

    /// Returns an error that names the first `finding` term which matches none of `known_names`.
    pub fn check_findings(&self, known_names: &BTreeSet<String>) -> Result<(), InvalidFilterError> {
        const EXAMPLE_COUNT: usize = 12;
        let filter = self.names.get(&NameField::Finding);
        let Some(term) = filter.and_then(|filter| filter.find_unknown_term(known_names)) else {
            return Ok(());
        };
        // Kinds have shorter names than detectors, and are more often what the user needs.
        let mut examples: Vec<_> = known_names.iter().map(String::as_str).collect();
        examples.sort_by_key(|name| (!name.contains(term), name.contains('-'), name.len()));
        examples.truncate(EXAMPLE_COUNT);
        let expected = format!(
            "`any`, or a kind or detector id that is built in or was recorded, such as {}",
            examples.join(", ")
        );
        Err(InvalidFilterError { name: "finding".into(), value: term.into(), expected })
    }

    /// Evaluates the conditions that depend on `CallRow::details`.
    pub fn matches_details(&self, row: &CallRow) -> bool {
        let matches_list = |field, list| {
            let filter = self.names.get(&field);
            filter.is_none_or(|filter| iter_list(list).any(|name| filter.matches(name)))
        };
        (self.decisions.is_empty() || self.decisions.contains(&row.get_decision()))
            && (self.causes.is_empty()
                || row.details.cause.is_some_and(|cause| self.causes.contains(&cause)))
            && matches_list(NameField::Rule, &row.details.rules)
            && matches_list(NameField::Finding, &row.details.finding_names)
    }
}

/// Splits `text` at commas and at the word `or`, and lowercases the terms.
fn split_terms(text: &str) -> Result<Vec<String>, String> {
    let text = text.to_ascii_lowercase().replace(" or ", ",");
    let terms = text.split(',').map(str::trim).filter(|term| !term.is_empty());
    let terms: Vec<_> = terms.map(str::to_owned).collect();
    if terms.len() > MAX_TERMS {
        return Err(format!("at most {MAX_TERMS} values"));
    }
    Ok(terms)
}

fn iter_variants<T: StringEnum>() -> impl Iterator<Item = (T, String)> {
    T::ALL.iter().map(|&(variant, name)| (variant, name.to_owned()))
}

fn parse_choices<T: Copy>(
    text: &str,
    choices: impl Iterator<Item = (T, String)>,
) -> Result<Vec<T>, String> {
    let (values, names): (Vec<_>, Vec<_>) = choices.unzip();
    let find_value = |term: String| {
        let term = term.replace([' ', '-'], "_");
        names.iter().position(|name| *name == term).map(|index| values[index])
    };
    let selected: Option<Vec<_>> = split_terms(text)?.into_iter().map(find_value).collect();
    selected
        .filter(|selected| !selected.is_empty())
        .ok_or_else(|| format!("one or more of {}", names.join(", ")))
}

/// Returns the hex digits of a digest, which may be abbreviated as on a page: `#0123456789abcdef…`.
fn extract_digest_digits(text: &str) -> Option<&str> {
    let digits = text.trim_start_matches('#').trim_end_matches(['…', '.']);
    let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    (is_hex && (16..=64).contains(&digits.len())).then_some(digits)
}

fn parse_digest_prefix(text: &str) -> Option<i64> {
    u64::from_str_radix(&extract_digest_digits(text)?[..16], 16).ok().map(u64::cast_signed)
}

#[cfg(test)]
mod tests;
