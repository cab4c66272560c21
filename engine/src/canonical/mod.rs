//! The canonical form of JSON, which does not depend on how a value was encoded.
//!
//! The canonical form is JSON without white space: members sorted by the bytes of their decoded
//! keys, strings escaped in one way, and each number as its digits without leading or trailing
//! zeros, then `e` and the exponent. So `1.50`, `15e-1` and `0.15E1` are all `15e-1`.

pub mod decimal;
pub mod fingerprint;
pub mod state_key;

use crate::wire::json::{Kind, Value, escape_into, is_number, split_between_escapes, unescape};

/// Returns the canonical form of a JSON-RPC id. `"2"` equals `2`, as it does for clients.
pub fn canonicalize_id(id: Value<'_>) -> Vec<u8> {
    let text = id.text().unwrap_or_else(|| id.raw().into());
    canonicalize_number(&text).unwrap_or_else(|| text.into_owned())
}

/// Returns the canonical form of `text`, or `None` if it is not a JSON number.
pub(crate) fn canonicalize_number(text: &[u8]) -> Option<Vec<u8>> {
    is_number(text).then(|| {
        let mut canonical = Vec::new();
        write_number(text, &mut canonical);
        canonical
    })
}

fn write_canonical(value: Option<Value<'_>>, excluded_key: &str, sink: &mut dyn FnMut(&[u8])) {
    let mut writer = CanonicalWriter { sink, buffer: Vec::with_capacity(256) };
    match value.map(|value| (value.kind(), value)) {
        None | Some((Kind::Null, _)) => writer.buffer.extend(*b"{}"),
        Some((Kind::Object, object)) => writer.write_object(object, Some(excluded_key)),
        Some((_, other)) => writer.write_value(other),
    }
    (writer.sink)(&writer.buffer);
}

/// Writes to `sink` in chunks of `CHUNK_BYTES`, so that large arguments are not copied whole.
struct CanonicalWriter<'a> {
    sink: &'a mut dyn FnMut(&[u8]),
    buffer: Vec<u8>,
}

impl CanonicalWriter<'_> {
    const CHUNK_BYTES: usize = 16 << 10;

    fn write_value(&mut self, value: Value<'_>) {
        match value.kind() {
            Kind::Object => self.write_object(value, None),
            Kind::Array => {
                self.buffer.push(b'[');
                for (index, item) in value.items().enumerate() {
                    self.buffer.extend((index > 0).then_some(b','));
                    self.write_value(item);
                }
                self.buffer.push(b']');
            }
            Kind::String => self.write_string(value.raw()),
            Kind::Number => write_number(value.raw(), &mut self.buffer),
            Kind::Null | Kind::Bool => self.buffer.extend_from_slice(value.raw()),
        }
        self.flush_if_full();
    }

    /// Duplicate keys are kept in input order, because receivers differ on which value wins.
    fn write_object(&mut self, object: Value<'_>, excluded_key: Option<&str>) {
        // Keys share one buffer and only their cursors are sorted, which bounds memory use.
        let (mut keys, mut cursors) = (Vec::new(), Vec::with_capacity(object.members().count()));
        let mut rest = object.members();
        while let (cursor, Some(member)) = (rest.clone(), rest.next()) {
            let (start, key) = (keys.len(), member.key.text().unwrap_or_default());
            if excluded_key.is_none_or(|excluded_key| *key != *excluded_key.as_bytes()) {
                keys.extend_from_slice(&key);
                cursors.push((start..keys.len(), cursor));
                // The separator gives an empty key a unique start offset.
                keys.push(0);
            }
        }
        cursors.sort_unstable_by_key(|(key, _)| (keys.get(key.clone()), key.start));
        self.buffer.push(b'{');
        for (index, member) in
            cursors.into_iter().filter_map(|(_, mut cursor)| cursor.next()).enumerate()
        {
            self.buffer.extend((index > 0).then_some(b','));
            self.write_value(member.key);
            self.buffer.push(b':');
            self.write_value(member.value);
        }
        self.buffer.push(b'}');
    }

    /// A string without escapes is already canonical and is copied unchanged.
    fn write_string(&mut self, encoded: &[u8]) {
        let [_, contents @ .., _] = encoded else { return };
        self.buffer.push(b'"');
        for chunk in split_between_escapes(contents, Self::CHUNK_BYTES) {
            match memchr::memchr(b'\\', chunk) {
                None => self.buffer.extend_from_slice(chunk),
                Some(_) => escape_into(&unescape(chunk), &mut self.buffer),
            }
            self.flush_if_full();
        }
        self.buffer.push(b'"');
    }

    fn flush_if_full(&mut self) {
        if self.buffer.len() >= Self::CHUNK_BYTES {
            (self.sink)(&self.buffer);
            self.buffer.clear();
        }
    }
}

/// Operates on decimal digits without converting to a float, so distinct values stay distinct.
fn write_number(number: &[u8], output: &mut Vec<u8>) {
    let mut parts = number.splitn(2, |byte| matches!(byte, b'e' | b'E'));
    let mantissa = parts.next().unwrap_or_default();
    let exponent = parts.next().map_or(Some(0), |digits| {
        str::from_utf8(digits).ok().and_then(|digits| digits.parse::<i64>().ok())
    });
    // A number whose exponent overflows `i64` is copied unchanged.
    let Some(exponent) = exponent else { return output.extend_from_slice(number) };
    let fraction = mantissa.split(|&byte| byte == b'.').nth(1).map_or(0, <[u8]>::len);
    let digits = mantissa.iter().filter(|byte| byte.is_ascii_digit());
    let trailing_zeros = digits.clone().rev().take_while(|&&digit| digit == b'0').count();
    let significant = digits.skip_while(|&&digit| digit == b'0');
    if significant.clone().next().is_none() {
        return output.push(b'0');
    }
    output.extend(mantissa.first().filter(|&&sign| sign == b'-'));
    output.extend(significant);
    output.truncate(output.len() - trailing_zeros);
    let exponent = i128::from(exponent) + trailing_zeros as i128 - fraction as i128;
    if exponent != 0 {
        output.extend_from_slice(format!("e{exponent}").as_bytes());
    }
}
