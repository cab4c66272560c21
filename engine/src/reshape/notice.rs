//! The notices that tell a model what was omitted, and their cost in tokens.
//!
//! The module is too small for a tokenizer, so savings are underestimated and costs overestimated.

use super::raw_intent::OFFSET_ARGUMENT;
use crate::config::Label;
use crate::wire::INTENT_ARGUMENT;
use crate::wire::json::quote_string;

/// The key of the trim notice inside `structuredContent`.
pub const NOTICE_KEY: &str = "_weir";
/// The key of the page notice inside `structuredContent`.
pub const PAGE_NOTICE_KEY: &str = "_weir_page";

/// The tokens of a trim notice without its group names, including `NOTICE_KEY`.
const NOTICE_TOKENS: u32 = 19;

/// A lower bound of a token count.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tokens(u32);

impl Tokens {
    /// Returns true once the count exceeds the cost of any notice, so that counting can stop.
    #[inline]
    pub fn is_saturated(self) -> bool {
        self.0 >= 256
    }

    /// Tokenizers start a token at every word, and at the punctuation after a key.
    pub fn add_member(&mut self, key: &[u8], value: &[u8]) {
        if !self.is_saturated() {
            self.0 += count_word_starts(key) + count_word_starts(value) + 1;
        }
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }

    pub fn exceeds_cost_of(self, notice: &Notice) -> bool {
        self.is_saturated() || self > notice.cost
    }
}

/// Counts the words in the first 4 KiB of `text`, which is usually enough to saturate `Tokens`.
fn count_word_starts(text: &[u8]) -> u32 {
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() | !byte.is_ascii();
    let pairs = text.iter().zip(text.iter().skip(1)).take(4 << 10);
    let later: u32 = pairs.map(|(&a, &b)| u32::from(!is_letter(a) & is_letter(b))).sum();
    later + u32::from(text.first().is_some_and(|&first| is_letter(first)))
}

/// The trim notice, which lists the omitted groups and describes how to request them.
pub struct Notice {
    /// The text as a JSON string.
    pub quoted: Vec<u8>,
    cost: Tokens,
}

impl Notice {
    /// Returns `None` if `groups` is empty.
    pub fn new(groups: &[&Label]) -> Option<Self> {
        groups.first()?;
        let names: Vec<_> = groups.iter().map(|group| group.as_str()).collect();
        let text = format!(
            "Omitted: {}. Call again with {INTENT_ARGUMENT} naming any, or all.",
            names.join(", ")
        );
        let name_tokens: u32 = names.iter().map(|name| 1 + estimate_max_tokens(name)).sum();
        Some(Self {
            quoted: quote_string(text.as_bytes()),
            cost: Tokens(NOTICE_TOKENS + name_tokens),
        })
    }

    pub fn format_member(&self, has_leading_comma: bool) -> Vec<u8> {
        let comma: &[u8] = if has_leading_comma { b"," } else { b"" };
        [comma, b"\"", NOTICE_KEY.as_bytes(), b"\":", &self.quoted].concat()
    }
}

/// Returns, as a JSON string, the notice for `page_row_count` rows from index `offset`.
pub fn format_page_notice(offset: usize, page_row_count: usize, row_count: usize) -> Vec<u8> {
    let end = offset + page_row_count;
    let range = format!("Rows {}-{end} of {row_count}.", offset + 1);
    let text = match end < row_count {
        true => {
            format!("{range} For the next page, repeat the call with {OFFSET_ARGUMENT}: {end}.")
        }
        false => format!("{range} This is the last page."),
    };
    quote_string(text.as_bytes())
}

pub fn format_text_block(quoted_text: &[u8]) -> Vec<u8> {
    [br#"{"type":"text","text":"#, quoted_text, b"}"].concat()
}

fn estimate_max_tokens(name: &str) -> u32 {
    let is_lower_case = name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    1 + name.len() as u32 / if is_lower_case { 4 } else { 1 }
}
