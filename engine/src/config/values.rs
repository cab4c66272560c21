//! Rule file values with source line numbers, and validated labels.

use std::{fmt, marker::PhantomData};

use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use weir_audit::Name;

use super::{RuleError, yaml::LOCATED};

/// A value and its line number, for errors that are detected after the whole file is parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(transparent))]
pub struct Located<T> {
    pub value: T,
    #[cfg_attr(test, schemars(skip))]
    pub line: u64,
}

impl<T> Located<T> {
    pub fn create_error(&self, message: impl Into<String>) -> RuleError {
        RuleError { line: self.line, message: message.into() }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple_struct(LOCATED, 2, LocatedVisitor(PhantomData))
    }
}

struct LocatedVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for LocatedVisitor<T> {
    type Value = Located<T>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a value read by `from_yaml`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Located<T>, A::Error> {
        match (pair.next_element()?, pair.next_element()?) {
            (Some(line), Some(value)) => Ok(Located { value, line }),
            _ => Err(de::Error::invalid_length(0, &self)),
        }
    }
}

/// Deserializes an optional condition and rejects an explicit null. An empty `tools:` is
/// ambiguous: it could mean all tools or none.
pub fn deserialize_non_null<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    let value = Option::deserialize(deserializer)?;
    value
        .map(Some)
        .ok_or_else(|| de::Error::custom("this key has no value; give one, or remove it"))
}

/// A name from the configuration or from a constant. It is not payload, so a record may contain it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(try_from = "String")]
pub struct Label(#[cfg_attr(test, schemars(with = "String"))] Name);

#[expect(clippy::disallowed_methods, reason = "the only conversion from configuration to `Name`")]
impl Label {
    const MAX_BYTES: usize = 200;

    /// Creates a label from a compile-time constant, such as a built-in detector's id.
    pub fn from_static(text: &'static str) -> Self {
        Self(Name::configured(text))
    }

    fn from_configuration(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() || text.len() > Self::MAX_BYTES || text.contains(char::is_control) {
            return Err("a name is one line of 1 to 200 bytes");
        }
        Ok(Self(Name::configured(text)))
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn to_name(&self) -> Name {
        self.0.clone()
    }
}

impl TryFrom<String> for Label {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::from_configuration(&text)
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
