//! A field pattern: a path of keys, and an optional test of the field's value.

use super::normalize::{Term, write_snake_case};
use crate::config::{Glob, Label, Located, RuleError};
use crate::wire::json::{Kind, Member, Value};

/// The number of members that are searched for the original of a copy, which keeps the time linear.
const MAX_SIBLINGS: usize = 48;
/// The number of such searches in one object, whose keys may be duplicated any number of times.
const MAX_SEARCHES: u8 = 16;

pub struct Pattern<'a> {
    pub at_any_depth: bool,
    pub keys: Vec<&'a str>,
    pub test: Option<ValueTest>,
}

impl<'a> Pattern<'a> {
    pub fn parse(source: &'a Located<Label>) -> Result<Self, RuleError> {
        let text = source.value.as_str();
        let build_error =
            |cause| Err(source.create_error(format!("in the pattern `{text}`, {cause}")));
        let (path, test) = match text.split_once('=') {
            None => (text, None),
            Some((_, "" | "=")) => return build_error("a value or a key must follow `=`"),
            Some((path, test)) => (path.trim_end(), Some(ValueTest::parse(test))),
        };
        let relative_path = path.strip_prefix("*.");
        let keys: Vec<_> = relative_path.unwrap_or(path).split('.').collect();
        if keys.contains(&"") {
            return build_error("a key is missing; join keys with single dots");
        }
        if path.contains(['[', ']']) || path.starts_with("$.") {
            return build_error(
                "write only keys and dots, as in `labels.name`; arrays need no index",
            );
        }
        if path.contains("**") {
            return build_error("`**` means nothing; a leading `*.` matches at any depth");
        }
        Ok(Self { at_any_depth: relative_path.is_some(), keys, test })
    }
}

/// One key of a pattern.
#[derive(PartialEq)]
pub enum Key {
    Exact(Term),
    /// Matches the `snake_case` form of a key.
    Wildcard(Glob),
}

impl Key {
    pub fn parse(key: &str) -> Self {
        if !key.contains('*') {
            return Self::Exact(Term::key(key.as_bytes()));
        }
        let mut snake_case_key = Vec::new();
        write_snake_case(key.as_bytes(), &mut snake_case_key);
        Self::Wildcard(String::from_utf8_lossy(&snake_case_key).into_owned().into())
    }
}

#[derive(Clone)]
pub enum ValueTest {
    /// Neither an object nor an array.
    Scalar,
    /// `key=empty`: `null`, `""`, `[]`, `{}`, or an object whose every member was cut.
    Empty,
    /// `key=value`: a scalar whose text, without quotes, matches.
    Equals(Glob),
    /// `key==other`: a value that only repeats the sibling member `other`.
    CopyOf(String),
    /// `key=api_self_link`: the URL of an API that ends with the value of a sibling, such as `id`.
    ApiSelfLink,
    /// In a shape, `key.inner`: an object with such a member.
    Has(Term, Option<Box<ValueTest>>),
}

/// The object whose members are being tested.
pub struct Parent<'a> {
    object: Value<'a>,
    search_count: u8,
}

impl<'a> Parent<'a> {
    #[inline(always)]
    pub fn new(object: Value<'a>) -> Self {
        Self { object, search_count: 0 }
    }

    /// Returns the members to search, which are none after `MAX_SEARCHES` calls.
    fn list_siblings(&mut self) -> impl Iterator<Item = Member<'a>> {
        self.search_count = self.search_count.saturating_add(1);
        self.object.members().take(if self.search_count > MAX_SEARCHES { 0 } else { MAX_SIBLINGS })
    }
}

impl ValueTest {
    fn parse(text: &str) -> Self {
        match text.strip_prefix('=') {
            Some(sibling) => Self::CopyOf(sibling.trim().to_owned()),
            None if text.trim() == "empty" => Self::Empty,
            None if text.trim() == "api_self_link" => Self::ApiSelfLink,
            None => Self::Equals(text.trim().to_owned().into()),
        }
    }

    #[inline(always)]
    pub fn matches(&self, value: Value<'_>, parent: &mut Parent<'_>) -> bool {
        let is_scalar = !matches!(value.kind(), Kind::Object | Kind::Array);
        match self {
            Self::Scalar => is_scalar,
            Self::Empty => matches!(value.raw(), b"null" | b"\"\"" | b"[]" | b"{}"),
            Self::Equals(glob) => match value.raw() {
                [b'"', contents @ .., _] => glob.matches(contents),
                raw => is_scalar && glob.matches(raw),
            },
            Self::CopyOf(sibling) => is_copy(value, parent, sibling),
            Self::ApiSelfLink => is_api_self_link(value, parent),
            Self::Has(key, test) => has_member(value, *key, test.as_deref()),
        }
    }
}

#[inline(never)]
fn has_member(object: Value<'_>, key: Term, test: Option<&ValueTest>) -> bool {
    let parent = &mut Parent::new(object);
    object.members().any(|member| {
        member.key.text().is_some_and(|text| Term::key(&text) == key)
            && test.is_none_or(|test| test.matches(member.value, parent))
    })
}

#[inline(never)]
fn is_copy(value: Value<'_>, parent: &mut Parent<'_>, sibling: &str) -> bool {
    let mut siblings = parent.list_siblings();
    let Some(first) = siblings.find(|member| member.key.equals_str(sibling)) else { return false };
    let is_identical = |value: Value<'_>| value.raw() == first.value.raw();
    let is_redundant = |value: Value<'_>| value.kind() == Kind::Null || is_identical(value);
    value.span() != first.value.span()
        && (is_identical(value)
            || value.kind() == Kind::Object
                && value.members().all(|member| is_redundant(member.value)))
}

#[inline(never)]
fn is_api_self_link(value: Value<'_>, parent: &mut Parent<'_>) -> bool {
    let Some(url) = value.string().filter(|url| url.starts_with("http")) else { return false };
    let last_segment = url.rsplit('/').next().unwrap_or_default().trim_end_matches(".json");
    let is_identifier = |Member { key, value }: Member<'_>| {
        ["id", "value", "sys_id", "uuid", "key", "number"].iter().any(|name| key.equals_str(name))
            && (value.equals_str(last_segment) || value.raw() == last_segment.as_bytes())
    };
    ["//api.", "/api/", "/apis/"].iter().any(|marker| url.contains(marker))
        && parent.list_siblings().any(is_identifier)
}
