//! Detects conditions that are written in a syntax that the rule file does not have.

use super::reachability::{CLIENT_METHODS, SERVER_METHODS};
use crate::config::{Glob, format_suggestion};
use crate::policy::Action;
use crate::policy::arguments::ArgumentCondition;
use crate::policy::conditions::Conditions;
use crate::policy::uri::has_parent_segment;

/// The method prefixes that only the specification uses. Servers do define their own notifications.
const RESERVED_NAMESPACES: [&str; 8] = [
    "tools",
    "prompts",
    "resources",
    "completion",
    "sampling",
    "elicitation",
    "roots",
    "subscriptions",
];
const ONLY_WILDCARD: &str = "`*` is the only wildcard";

/// Describes the first condition that cannot match what its author meant.
pub(super) fn find_mistake(conditions: &Conditions) -> Option<String> {
    let Conditions { servers, methods, tools, prompts, workspaces, users, peers, .. } = conditions;
    let identities =
        [("servers", servers), ("workspaces", workspaces), ("users", users), ("peers", peers)];
    let mut required = identities
        .into_iter()
        .chain([("methods", methods)])
        .filter_map(|(key, globs)| Some((key, globs.as_ref()?)))
        .chain(conditions.claims.iter().flatten().map(|(claim, globs)| (claim.as_str(), globs)));
    let after_tools = conditions.after.iter().flat_map(|after| &after.tools);
    let mut names = tools.iter().chain(prompts).flatten().chain(after_tools);
    let mut resources =
        conditions.resources.iter().flatten().map(|pattern| pattern.glob.to_string());
    let mut arguments = conditions.arguments.iter().flatten();

    (required.find_map(|(key, globs)| check_values(key, globs.iter())))
        .or_else(|| {
            conditions.findings.as_ref()?.is_empty().then(|| "`findings` is an empty list".into())
        })
        .or_else(|| methods.iter().flatten().find_map(check_method))
        .or_else(|| names.find_map(check_name))
        .or_else(|| resources.find_map(|pattern| check_resource(&pattern, conditions.action)))
        .or_else(|| arguments.find_map(|(path, condition)| check_argument(path, condition)))
}

fn check_values<'a>(
    key: &str,
    mut globs: impl ExactSizeIterator<Item = &'a Glob>,
) -> Option<String> {
    if globs.len() == 0 {
        return Some(format!("`{key}` is an empty list"));
    }
    globs.find_map(|glob| check_value(&glob.to_string()))
}

/// Any character may occur in a value, so only an unmistakable regular expression is reported.
fn check_value(pattern: &str) -> Option<String> {
    let has_repetition = pattern.contains(".*") || pattern.contains(".+");
    let is_regex = match (pattern.starts_with('^'), pattern.ends_with('$')) {
        (true, true) => true,
        (true, false) | (false, true) => has_repetition || pattern.contains("\\."),
        (false, false) => pattern.starts_with(".*@") || pattern.starts_with(".+@"),
    };
    is_regex.then(|| describe_regex(pattern))
}

fn describe_regex(pattern: &str) -> String {
    format!("`{pattern}` is a regular expression, but is matched literally; {ONLY_WILDCARD}")
}

fn check_name(glob: &Glob) -> Option<String> {
    let pattern = glob.to_string();
    // `github.*` is a valid pattern for names such as `github.search`.
    let has_repetition =
        pattern.starts_with(".*") || pattern.contains("_.*") || pattern.contains("-.*");
    if pattern.is_empty() || pattern.trim() != pattern || pattern.contains(',') {
        Some(format!("{pattern:?} is not a name; write each name as an entry of the list"))
    } else if pattern.starts_with('!') {
        Some(format!("`{pattern}` is matched literally; to except a name, put a rule for it first"))
    } else {
        (has_repetition || pattern.contains(['^', '$', '|', '(', '[', '{', '?', '+', '\\']))
            .then(|| describe_regex(&pattern))
    }
}

/// A server may define its own methods, so an unknown one is reported only if it resembles MCP's.
fn check_method(glob: &Glob) -> Option<String> {
    let known = || CLIENT_METHODS.into_iter().chain(SERVER_METHODS);
    if known().any(|method| glob.matches(method)) {
        return None;
    }
    let pattern = glob.to_string();
    let namespace = pattern.split(['/', '.', '_']).next().unwrap_or_default().to_lowercase();
    let is_reserved =
        RESERVED_NAMESPACES.iter().any(|name| strsim::damerau_levenshtein(name, &namespace) <= 1);
    let is_misspelled = known().any(|method| {
        strsim::damerau_levenshtein(method, &pattern.to_lowercase()) <= method.len().div_ceil(8)
    });
    (is_reserved || is_misspelled)
        .then(|| {
            format!("`{pattern}` matches no MCP method{}", format_suggestion(&pattern, known()))
        })
        .or_else(|| check_name(glob))
}

fn check_resource(pattern: &str, action: Action) -> Option<String> {
    if action == Action::Allow && has_parent_segment(pattern.as_bytes()) {
        return Some(format!("`{pattern}` has a `..` segment, and such a URI is never allowed"));
    }
    check_value(pattern)
}

fn check_argument(path: &str, condition: &ArgumentCondition) -> Option<String> {
    if path.starts_with("$.") || path.ends_with(']') || path.contains("].") || path.contains('*') {
        return Some(format!(
            "the path `{path}` is matched literally; join keys with dots, and omit array indexes"
        ));
    }
    match condition {
        ArgumentCondition::Comparison(comparison) => {
            comparison.is_empty().then(|| format!("no number is within the bounds of `{path}`"))
        }
        ArgumentCondition::Patterns(patterns) => {
            let globs = || patterns.iter().map(|pattern| &pattern.glob);
            check_values(path, globs())
                .or_else(|| globs().find_map(|glob| check_comparison(path, &glob.to_string())))
        }
    }
}

fn check_comparison(path: &str, pattern: &str) -> Option<String> {
    let operators = [(">=", "gte"), ("<=", "lte"), (">", "gt"), ("<", "lt")];
    let (key, bound) = operators
        .into_iter()
        .find_map(|(operator, key)| Some((key, pattern.trim().strip_prefix(operator)?.trim())))?;
    bound.parse::<f64>().is_ok().then(|| {
        format!("`{pattern}` is matched as text; to compare, write `{path}: {{ {key}: {bound} }}`")
    })
}
