//! The compact format: its reserved keys, its legend, and the identifying member of an object.

use std::borrow::Cow;

use crate::wire::json::{Kind, Member, Value};

/// The first key of a compact document. Its value explains the encodings in use.
pub const LEGEND_KEY: &str = "_compact";
/// The members that every row of a list has.
pub const SHARED_KEY: &str = "_shared";
/// The rows of a list, without their shared members.
pub const ROWS_KEY: &str = "_rows";
/// The first character of the only key of a reference to an earlier object.
pub const REFERENCE_PREFIX: u8 = b'^';

/// Wraps a server's document that itself starts with a legend.
pub const VERBATIM_PREFIX: &[u8] = br#"{"_compact":"Verbatim.","_verbatim":"#;
pub const VERBATIM_LEGEND: &str = "Verbatim.";

pub const EMPTY_SENTENCE: &str = "Null/empty fields omitted.";
pub const SHARED_SENTENCE: &str = "_shared is deep-merged into each of _rows.";
pub const REFERENCE_SENTENCE: &str = "{^k:v} stands for the last object whose k is v.";

/// A set of the encodings that need a sentence in the legend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Encodings {
    pub omits_empty: bool,
    pub shares_members: bool,
    pub references_repeats: bool,
}

impl Encodings {
    pub const ALL: Self = Self::from_bits(0b111);
    pub const NONE: Self = Self::from_bits(0);

    const fn from_bits(bits: u8) -> Self {
        Self {
            omits_empty: bits & 1 != 0,
            shares_members: bits & 2 != 0,
            references_repeats: bits & 4 != 0,
        }
    }

    fn format_legend(self) -> String {
        let sentences = [
            self.omits_empty.then_some(EMPTY_SENTENCE),
            self.shares_members.then_some(SHARED_SENTENCE),
            self.references_repeats.then_some(REFERENCE_SENTENCE),
        ];
        sentences.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}

/// Returns true if the first member of `root` is a legend that compaction writes.
pub fn is_compact(root: Value<'_>) -> bool {
    root.members().next().is_some_and(|Member { key, value }| {
        let mut legends = (1..8).map(|bits| Encodings::from_bits(bits).format_legend());
        key.equals_str(LEGEND_KEY)
            && (value.equals_str(VERBATIM_LEGEND) || legends.any(|it| value.equals_str(&it)))
    })
}

/// Inserts the legend for `encodings` as the first member of `body`. An array becomes `_rows`.
pub fn add_legend(mut body: Vec<u8>, encodings: Encodings) -> Vec<u8> {
    if encodings == Encodings::NONE {
        return body;
    }
    let legend = format!(r#"{{"{LEGEND_KEY}":"{}""#, encodings.format_legend());
    let (replaced_count, separator) = match body.as_slice() {
        b"{}" => (1, String::new()),
        [b'{', ..] => (1, ",".to_owned()),
        _ => {
            body.push(b'}');
            (0, format!(r#","{ROWS_KEY}":"#))
        }
    };
    [legend.as_bytes(), separator.as_bytes(), body.get(replaced_count..).unwrap_or_default()]
        .concat()
}

/// Returns true if a server's decoded `key` could be mistaken for a key of the format.
#[inline]
pub fn is_reserved_key(key: &[u8]) -> bool {
    match key.first() {
        Some(&REFERENCE_PREFIX) => true,
        Some(b'_') => [LEGEND_KEY, SHARED_KEY, ROWS_KEY].iter().any(|it| it.as_bytes() == key),
        _ => false,
    }
}

/// Selects the member that identifies an object, from the members that are written for it.
#[derive(Default)]
pub struct IdentifierSelector<'a> {
    best: Option<Member<'a>>,
    best_rank: u8,
    member_count: usize,
}

impl<'a> IdentifierSelector<'a> {
    /// Adds the next member. `key` is its decoded key.
    #[inline(always)]
    pub fn add_member(&mut self, key: &[u8], member: Member<'a>) {
        self.member_count += 1;
        // A readable name is preferred, because it often makes resolving the reference unnecessary.
        let rank = match key {
            b"login" | b"username" | b"full_name" => 6,
            b"displayName" | b"display_name" => 5,
            b"name" | b"Name" => 4,
            b"key" | b"title" | b"summary" | b"email" | b"slug" => 3,
            b"id" | b"Id" | b"uuid" | b"uid" | b"sha" | b"number" => 2,
            b"value" | [.., b'_', b'i', b'd'] | [.., b'I', b'd'] => 1,
            _ => return,
        };
        if rank > self.best_rank && matches!(member.value.kind(), Kind::String | Kind::Number) {
            (self.best, self.best_rank) = (Some(member), rank);
        }
    }

    /// Returns the identifying member, unless the object has no other member.
    #[inline]
    pub fn finish(&self) -> Option<Member<'a>> {
        self.best.filter(|_| self.member_count > 1)
    }
}

/// Returns the decoded text of a string, or the bytes of any other value.
#[inline]
pub fn decode_scalar(value: Value<'_>) -> Cow<'_, [u8]> {
    value.text().unwrap_or(Cow::Borrowed(value.raw()))
}
