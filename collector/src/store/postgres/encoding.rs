//! Converts values to and from PostgreSQL's binary format.
//!
//! Each parameter is sent with its type, so that a statement needs no round trip to be prepared.

use std::error::Error as StdError;

use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, private::BytesMut, to_sql_checked};

use crate::{Error, Result, store::Value};

type ConversionResult<T> = Result<T, Box<dyn StdError + Sync + Send>>;

/// A parameter that owns its encoded bytes, so that it can wait in the pipeline. `None` is NULL.
#[derive(Debug)]
pub struct EncodedParameter(Option<BytesMut>);

pub type Parameters = Vec<(Box<dyn ToSql + Send + Sync>, Type)>;

pub fn encode_parameters(values: &[Value<'_>]) -> Result<Parameters> {
    let encode_value =
        |value| encode(value, get_types(value).map_or(Type::UNKNOWN, |types| types.0));
    values.iter().map(encode_value).collect()
}

/// Encodes rows of `width` values as one array per column. Returns the arrays, and a select list
/// that turns them back into rows with the columns `p1`, `p2` and so on.
pub fn encode_columns(width: usize, values: &[Value<'_>]) -> Result<(String, Parameters)> {
    let (mut select_list, mut parameters) = (Vec::new(), Vec::new());
    for index in 0..width {
        let column: Vec<_> = values[index..].iter().step_by(width).collect();
        // A column of NULLs has no type, so the server infers it from the literal's context.
        let expression = match column.iter().find_map(|value| get_types(value)) {
            None => "NULL".to_owned(),
            Some((_, array_type)) => {
                parameters.push(encode(&column, array_type)?);
                format!("unnest(${})", parameters.len())
            }
        };
        select_list.push(format!("{expression} AS p{}", index + 1));
    }
    Ok((select_list.join(", "), parameters))
}

/// Returns the scalar type and the array type of `value`, unless it is NULL.
fn get_types(value: &Value<'_>) -> Option<(Type, Type)> {
    match value {
        Value::Null => None,
        Value::Int(_) => Some((Type::INT8, Type::INT8_ARRAY)),
        Value::Text(_) => Some((Type::TEXT, Type::TEXT_ARRAY)),
        Value::Bytes(_) => Some((Type::BYTEA, Type::BYTEA_ARRAY)),
    }
}

fn encode(value: &impl ToSql, sql_type: Type) -> Result<(Box<dyn ToSql + Send + Sync>, Type)> {
    let mut bytes = BytesMut::new();
    let is_null = value
        .to_sql(&sql_type, &mut bytes)
        .map_err(|cause| Error::Database(format!("cannot encode a parameter: {cause}")))?;
    Ok((Box::new(EncodedParameter(matches!(is_null, IsNull::No).then_some(bytes))), sql_type))
}

impl ToSql for EncodedParameter {
    fn to_sql(&self, _: &Type, output: &mut BytesMut) -> ConversionResult<IsNull> {
        let Some(bytes) = &self.0 else { return Ok(IsNull::Yes) };
        output.extend_from_slice(bytes);
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl ToSql for Value<'_> {
    fn to_sql(&self, sql_type: &Type, output: &mut BytesMut) -> ConversionResult<IsNull> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Int(number) => number.to_sql_checked(sql_type, output),
            Self::Text(text) => text.to_sql_checked(sql_type, output),
            Self::Bytes(bytes) => bytes.to_sql_checked(sql_type, output),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(sql_type: &Type, raw: &'a [u8]) -> ConversionResult<Self> {
        Ok(match *sql_type {
            Type::INT8 => Self::Int(i64::from_sql(sql_type, raw)?),
            Type::INT4 => Self::Int(i32::from_sql(sql_type, raw)?.into()),
            Type::TEXT => Self::Text(str::from_utf8(raw)?),
            _ => Self::Bytes(raw),
        })
    }

    fn from_sql_null(_: &Type) -> ConversionResult<Self> {
        Ok(Self::Null)
    }

    fn accepts(sql_type: &Type) -> bool {
        matches!(*sql_type, Type::INT8 | Type::INT4 | Type::TEXT | Type::BYTEA)
    }
}
