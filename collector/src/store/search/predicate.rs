//! Translates a filter into an exact SQL condition on a row of `calls`.

use super::format_in_list;
use crate::{
    model::{
        call_row::{Cause, StringEnum},
        filter::{Filter, NameField, NameFilter},
    },
    store::{Value, sql::Dialect},
};

/// The columns that the `fingerprint` filter searches.
pub const DIGEST_COLUMNS: [&str; 5] = ["fingerprint", "resource", "api_key", "session", "task"];

/// SQL with its text parameters. Text from a user is always a parameter; integers are literals.
#[derive(Default)]
pub struct SqlText {
    pub text: String,
    parameters: Vec<String>,
}

impl SqlText {
    /// Adds a parameter, and returns its placeholder.
    pub fn bind(&mut self, value: impl Into<String>) -> String {
        self.parameters.push(value.into());
        format!("?{}", self.parameters.len())
    }

    pub fn get_parameters(&self) -> Vec<Value<'_>> {
        self.parameters.iter().map(|parameter| parameter.as_str().into()).collect()
    }
}

/// Returns the expression that has the lowercase name or names of `field`. The indexes in the
/// migration must have the same expressions.
pub fn format_name_key(field: NameField, dialect: Dialect) -> String {
    // With this collation PostgreSQL lowercases only ASCII and compares bytes, as SQLite does.
    let collation = if dialect == Dialect::Postgres { " COLLATE \"C\"" } else { "" };
    match field {
        NameField::Rule => "rules".into(),
        NameField::Finding => "finding_names".into(),
        _ => format!("lower(coalesce({}, ''){collation})", field.as_str()),
    }
}

pub fn format_time_condition(filter: &Filter) -> Option<String> {
    let (since, until) = (filter.since.unwrap_or(0), filter.until.unwrap_or(i64::MAX));
    filter.since.or(filter.until).map(|_| format!("time >= {since} AND time < {until}"))
}

pub fn format_id_condition(filter: &Filter) -> Option<String> {
    let (origin, serial) =
        filter.id.map(|id| (id.origin.cast_signed(), id.serial.cast_signed()))?;
    Some(format!("origin = {origin} AND serial = {serial}"))
}

/// Unless `has_details`, the conditions of `Filter::matches_details` are omitted.
pub fn build_predicate(filter: &Filter, dialect: Dialect, has_details: bool) -> SqlText {
    let mut predicate = SqlText::default();
    let mut conditions = vec!["TRUE".to_owned()];
    conditions.extend(format_time_condition(filter));
    conditions.extend(format_id_condition(filter));
    if let Some(digest) = filter.fingerprint {
        conditions.push(format_in_list(&digest.to_string(), DIGEST_COLUMNS));
    }
    conditions.extend(format_enum_condition("status", &filter.statuses));
    if has_details {
        // This is `CallRow::get_decision`.
        let decision = format!(
            "CASE WHEN cause IS NULL THEN decision WHEN cause = {} THEN 'approve' ELSE 'deny' END",
            Cause::APPROVAL_PENDING.0
        );
        conditions.extend(format_enum_condition(&decision, &filter.decisions));
        if !filter.causes.is_empty() {
            conditions.push(format_in_list("cause", filter.causes.iter().map(|cause| cause.0)));
        }
    }
    for (&field, names) in filter.names.iter().filter(|(field, _)| has_details || !field.is_list())
    {
        conditions.push(format_name_condition(&mut predicate, field, names, dialect));
    }
    predicate.text = conditions.join(" AND ");
    predicate
}

fn format_enum_condition<T: StringEnum>(expression: &str, values: &[T]) -> Option<String> {
    let literals = values.iter().map(|value| format!("'{}'", value.as_str()));
    (!values.is_empty()).then(|| format_in_list(expression, literals))
}

fn format_name_condition(
    transaction: &mut SqlText,
    field: NameField,
    names: &NameFilter,
    dialect: Dialect,
) -> String {
    let key = format_name_key(field, dialect);
    let format_alternative = |pattern: &String| {
        let escaped = pattern.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        let like_pattern = escaped.replace('*', "%");
        if field.is_list() {
            format!("{key} LIKE {} ESCAPE '!'", transaction.bind(format!("%,{like_pattern},%")))
        } else if pattern.contains('*') {
            format!("{key} <> '' AND {key} LIKE {} ESCAPE '!'", transaction.bind(like_pattern))
        } else {
            format!("{key} = {}", transaction.bind(pattern))
        }
    };
    let alternatives: Vec<_> = names.get_patterns().iter().map(format_alternative).collect();
    format!("({})", alternatives.join(" OR "))
}
