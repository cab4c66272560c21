//! A serde `Deserializer` over the YAML tree. A scalar takes the type that the field requests, so
//! `no` and `1.10` stay strings where a string is expected.

use std::fmt::Display;

use serde::de::{
    self, DeserializeSeed, Deserializer, Expected, IntoDeserializer, Unexpected, Visitor,
};

use super::tree::{Body, Node};
use crate::config::{RuleError, format_suggestion};

/// A tuple struct with this name is deserialized from the node's line number and its value.
pub(in crate::config) const LOCATED: &str = "weir::Located";

/// Line 0 means unset: `attach_line` fills in the line of the nearest enclosing node.
impl de::Error for RuleError {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        Self { line: 0, message: message.to_string() }
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!("expected {expected}, but found {found}"))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        create_unknown_name_error("key", key, known)
    }

    fn unknown_variant(value: &str, known: &'static [&'static str]) -> Self {
        create_unknown_name_error("value", value, known)
    }

    #[cold]
    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("`{key}` is required"))
    }
}

fn create_unknown_name_error(name_kind: &str, given: &str, known: &[&str]) -> RuleError {
    let hint =
        Some(format_suggestion(given, known.iter().copied())).filter(|hint| !hint.is_empty());
    let hint = hint.unwrap_or_else(|| format!("; expected one of `{}`", known.join("`, `")));
    de::Error::custom(format!("unknown {name_kind} `{}`{hint}", given.escape_debug()))
}

enum Scalar<'a> {
    Null,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(&'a str),
}

impl<'a> Scalar<'a> {
    fn infer(text: &'a str) -> Self {
        let float = || text.parse().ok().filter(|float: &f64| float.is_finite()).map(Self::Float);
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "true" | "True" | "TRUE" => Self::Bool(true),
            "false" | "False" | "FALSE" => Self::Bool(false),
            _ => {
                (text.parse().map(Self::Unsigned).or_else(|_| text.parse().map(Self::Signed)).ok())
                    .or_else(float)
                    .unwrap_or(Self::Text(text))
            }
        }
    }

    fn visit<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        match self {
            Self::Null => visitor.visit_unit(),
            Self::Bool(flag) => visitor.visit_bool(flag),
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Signed(number) => visitor.visit_i64(number),
            Self::Float(number) => visitor.visit_f64(number),
            Self::Text(text) => visitor.visit_str(text),
        }
    }
}

impl Node {
    pub(super) fn is_null(&self) -> bool {
        matches!(&*self.body, Body::Scalar { text, is_plain: true } if matches!(Scalar::infer(text), Scalar::Null))
    }

    fn get_text(&self) -> Result<&str, RuleError> {
        match &*self.body {
            Body::Scalar { text, .. } if !self.is_null() => Ok(text),
            _ => Err(self.create_type_error("one value")),
        }
    }

    /// Returns the children of a list or mapping. A null node has none.
    fn get_entries(&self, is_list: bool) -> Result<Entries<'_>, RuleError> {
        match (&*self.body, is_list) {
            (Body::List(nodes), true) | (Body::Mapping(nodes), false) => Ok(Entries(nodes.iter())),
            _ if self.is_null() => Ok(Entries([].iter())),
            (_, true) => Err(self.create_type_error("a list, as in `[a, b]`")),
            (_, false) => Err(self.create_type_error("keys with values")),
        }
    }

    fn create_type_error(&self, expected: &str) -> RuleError {
        let found = match &*self.body {
            _ if self.is_null() => "nothing".into(),
            Body::Scalar { text, .. } => format!("`{:.60}`", text.escape_debug().to_string()),
            Body::List(_) => "a list".into(),
            Body::Mapping(_) => "keys with values".into(),
        };
        self.create_error(format!("expected {expected}, but found {found}"))
    }
}

/// Infers the type of quoted scalars too, because templates quote numbers and booleans.
macro_rules! read_inferred {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
            Scalar::infer(self.get_text()?).visit(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &Node {
    type Error = RuleError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        match &*self.body {
            Body::Scalar { text, is_plain: true } => Scalar::infer(text).visit(visitor),
            Body::Scalar { text, .. } => visitor.visit_str(text),
            Body::List(nodes) => visitor.visit_seq(Entries(nodes.iter())),
            Body::Mapping(nodes) => visitor.visit_map(Entries(nodes.iter())),
        }
    }

    read_inferred!(deserialize_bool deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        visitor.visit_str(self.get_text()?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        visitor.visit_seq(self.get_entries(true)?)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, RuleError> {
        visitor.visit_map(self.get_entries(false)?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, RuleError> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _values: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, RuleError> {
        visitor.visit_enum(self.get_text()?.into_deserializer())
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, RuleError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        _length: usize,
        visitor: V,
    ) -> Result<V::Value, RuleError> {
        let located = [Node::from_plain_scalar(self.line, self.line.to_string()), self.clone()];
        visitor.visit_seq(if name == LOCATED {
            Entries(located.iter())
        } else {
            self.get_entries(true)?
        })
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 f32 f64 char bytes byte_buf unit unit_struct tuple ignored_any
    }
}

struct Entries<'a>(std::slice::Iter<'a, Node>);

impl<'de> de::SeqAccess<'de> for Entries<'_> {
    type Error = RuleError;

    /// Not inlined, so that the module contains one instance per type.
    #[inline(never)]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, RuleError> {
        self.0
            .next()
            .map(|node| seed.deserialize(node).map_err(|error| node.attach_line(error)))
            .transpose()
    }
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = RuleError;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, RuleError> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    #[inline(never)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, RuleError> {
        self.next_key_seed(seed)?.ok_or_else(|| de::Error::custom("a key has no value"))
    }
}
