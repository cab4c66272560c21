//! Rule file errors, with a line number and a suggested correction.

/// An error in a rule file. `message` may quote the file, which is configuration and not payload.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct RuleError {
    pub line: u64,
    pub message: String,
}

/// Returns "; did you mean `x`?" for the entry of `known` closest to `given` by edit distance, or
/// an empty string if none is close.
pub fn format_suggestion<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    known
        .into_iter()
        .map(|name| (strsim::damerau_levenshtein(&given.to_lowercase(), name), name))
        .filter(|&(distance, name)| distance <= name.len().div_ceil(3))
        .min()
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
