//! The placeholders that replace redacted values. No placeholder contains a character that JSON
//! escapes, so the same bytes are valid at every nesting level. `rules/detectors/placeholders.yaml`
//! detects them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::Write;
use std::net::IpAddr;

use super::resolver::{Leaf, LeafKind};
use crate::scan::detect::unescape_all_levels;

/// The type or format of the original value, which the placeholder preserves.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PlaceholderFormat {
    Word,
    Number,
    Email,
    Ipv4,
    Ipv6,
    Date,
    DateTime,
    Uuid,
    Url,
}

impl PlaceholderFormat {
    pub fn select(kind: &str, is_whole: bool, leaf: &Leaf<'_>) -> Self {
        match leaf.kind {
            LeafKind::Number => Self::Number,
            _ if kind == "email" => Self::Email,
            LeafKind::String if is_whole => Self::from_value(leaf.text),
            _ => Self::Word,
        }
    }

    fn from_value(text: &[u8]) -> Self {
        let starts_like = |template: &[u8]| {
            let is_match = |(byte, template): (&u8, &u8)| match template {
                b'0' => byte.is_ascii_digit(),
                b'f' => byte.is_ascii_hexdigit(),
                _ => byte == template,
            };
            text.len() >= template.len() && text.iter().zip(template).all(is_match)
        };
        match str::from_utf8(text).ok().and_then(|text| text.parse().ok()) {
            Some(IpAddr::V4(_)) => Self::Ipv4,
            Some(IpAddr::V6(_)) => Self::Ipv6,
            None if starts_like(b"0000-00-00T00:") => Self::DateTime,
            None if text.len() == 10 && starts_like(b"0000-00-00") => Self::Date,
            None if text.len() == 36 && starts_like(b"ffffffff-ffff-ffff-ffff-") => Self::Uuid,
            None if starts_like(b"https://") || starts_like(b"http://") => Self::Url,
            None if text.contains(&b'@') && text.contains(&b'.') && !text.contains(&b' ') => {
                Self::Email
            }
            None => Self::Word,
        }
    }

    /// Appends the placeholder to `output`. `number` must be less than one million.
    pub fn write(self, kind: &str, number: u32, output: &mut Vec<u8>) {
        let [_, high, middle, low] = number.to_be_bytes();
        // Writing to a vector cannot fail.
        let _ = match self {
            Self::Word => {
                let sanitize = |byte: u8| if byte.is_ascii_alphanumeric() { byte } else { b'-' };
                output.extend_from_slice(b"weir-redacted-");
                output.extend(kind.bytes().map(sanitize).skip_while(|&byte| byte == b'-').take(24));
                write!(output, "-{number}")
            }
            Self::Number => write!(output, "999909999{number:06}"),
            Self::Email => write!(output, "weir-redacted-{number}@redacted.invalid"),
            Self::Ipv4 => write!(output, "249.{}.{middle}.{low}", 240 + u32::from(high)),
            Self::Ipv6 => write!(output, "100::dead:{high:x}:{:x}", number & 0xffff),
            Self::Date => write!(output, "1111-11-11"),
            Self::DateTime => write!(output, "1111-11-11T11:11:11Z"),
            Self::Uuid => write!(output, "00000000-dead-4bad-8bad-{number:012}"),
            Self::Url => write!(output, "https://weir-redacted-{number}.invalid/"),
        };
    }
}

/// Numbers the distinct values of one message, so that equal values get equal placeholders and
/// distinct keys remain distinct. A hash would also do that, but a short value can be recovered
/// from its hash.
pub struct PlaceholderNumbers<'a>(HashMap<Cow<'a, [u8]>, usize>);

impl<'a> PlaceholderNumbers<'a> {
    pub fn with_capacity(value_count: usize) -> Self {
        Self(HashMap::with_capacity(value_count))
    }

    pub fn get_or_assign(&mut self, raw_value: &'a [u8]) -> u32 {
        let next_number = self.0.len() + 1;
        *self.0.entry(unescape_all_levels(raw_value)).or_insert(next_number) as u32
    }
}
