//! SQL parameter and column values, shared by both database drivers.

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value<'a> {
    Null,
    Int(i64),
    Text(&'a str),
    Bytes(&'a [u8]),
}

impl From<i64> for Value<'_> {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

/// The cast preserves the bits, so values above `i64::MAX` are stored as negative numbers.
impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Int(number as i64)
    }
}

impl From<bool> for Value<'_> {
    fn from(flag: bool) -> Self {
        Self::Int(flag.into())
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a, T: Into<Self>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub trait FromValue: Sized {
    fn from_value(value: Value<'_>) -> Option<Self>;
}

macro_rules! from_value {
    ($($target:ty: $pattern:pat => $converted:expr;)*) => {$(
        impl FromValue for $target {
            fn from_value(value: Value<'_>) -> Option<Self> {
                if let $pattern = value { $converted } else { None }
            }
        }
    )*};
}

from_value! {
    i64: Value::Int(number) => Some(number);
    u64: Value::Int(number) => Some(number as u64);
    bool: Value::Int(flag @ (0 | 1)) => Some(flag == 1);
    String: Value::Text(text) => Some(text.to_owned());
    Vec<u8>: Value::Bytes(bytes) => Some(bytes.to_vec());
    [u8; 16]: Value::Bytes(bytes) => bytes.try_into().ok();
    [u8; 32]: Value::Bytes(bytes) => bytes.try_into().ok();
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value<'_>) -> Option<Self> {
        if value == Value::Null { Some(None) } else { T::from_value(value).map(Some) }
    }
}

/// One result row. Each call to `take` reads the next column.
pub struct Row<'a> {
    values: &'a [Value<'a>],
    column: usize,
}

impl<'a> Row<'a> {
    pub(super) fn new(values: &'a [Value<'a>]) -> Self {
        Self { values, column: 0 }
    }

    pub fn count_remaining(&self) -> usize {
        self.values.len().saturating_sub(self.column)
    }

    pub fn take<T: FromValue>(&mut self) -> Result<T> {
        let value = self.values.get(self.column).copied().and_then(T::from_value);
        self.column += 1;
        value.ok_or_else(|| {
            let row = match self.values.first() {
                Some(Value::Int(key)) => format!("row {key}"),
                _ => "a row".to_owned(),
            };
            Error::Corrupt(format!("column {} of {row} has an invalid type or value", self.column))
        })
    }
}
