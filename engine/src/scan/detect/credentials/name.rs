//! Decides from a name, such as `DB_PASSWORD` or `cacheKey`, whether its value is a credential.

use std::ops::Range;

use crate::scan::detect::candidate::Candidate;
use crate::scan::detect::sets::{NAME_BYTES, WordHash, WordList};

/// The maximum length of a name on each side of its keyword.
const MAX_AFFIX_BYTES: usize = 48;

/// The words that make a `key` a credential.
static CREDENTIAL_KEY_QUALIFIERS: WordList = WordList::new(
    "api access secret private account auth signing master encryption decryption crypt \
     subscription license licence app application admin shared hmac jwt aes webhook",
);

/// The words that make a `token` a credential. The anchor of `assigned-key` has the same list.
static CREDENTIAL_TOKEN_QUALIFIERS: WordList =
    WordList::new("api access auth oauth refresh private session bot bearer security secret");

/// The words that make `pass` a password.
static ACCOUNT_QUALIFIERS: WordList = WordList::new(
    "db database sql mysql mssql mail email smtp imap ftp ssh admin root user default redis \
     mongo mongodb postgres pg ldap proxy auth login store key",
);

/// Qualifiers that indicate a value derived from, or referring to, a `password` or a `secret`.
static INDIRECT_QUALIFIERS: WordList = WordList::new("hashed existing");

/// The words that make a `key` or a `token` public, or the identifier of a record or a page.
static IDENTIFIER_QUALIFIERS: WordList = WordList::new(
    "public pub publishable site verifying verification gpg pgp host cache idempotency dedup \
     partition sort range row hash shard primary foreign unique index lookup object s3 file \
     storage routing message project issue item record entity resource group map websocket \
     socket page next prev previous start end last evaluated continuation pagination paging \
     cursor sync delta skip resume change progress request lock cancellation",
);

/// The words after a keyword that select a variant of the credential.
static VARIANT_SUFFIXES: WordList = WordList::new(
    "s base base64 b64 hex value string data plain raw prod production staging dev test live \
     old new primary secondary confirmation",
);

/// The words after a keyword that name an attribute of the credential.
static ATTRIBUTE_SUFFIXES: WordList = WordList::new(
    "id ids name file path dir url uri arn ref hash sha sha1 sha256 digest fingerprint \
     checksum version type prefix header field param label pattern regex chars charset \
     alphabet address public pub oid guid uuid key token",
);

/// The word that makes a name a candidate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    Password,
    Secret,
    Key,
    Token,
}

const KEYWORDS: [(&[u8], Keyword); 9] = [
    (b"key", Keyword::Key),
    (b"token", Keyword::Token),
    (b"password", Keyword::Password),
    (b"secret", Keyword::Secret),
    (b"credential", Keyword::Secret),
    (b"passwd", Keyword::Password),
    (b"passphrase", Keyword::Password),
    (b"pass", Keyword::Password),
    (b"pwd", Keyword::Password),
];

pub struct Name {
    pub span: Range<usize>,
    pub keyword: Keyword,
    /// True if the name has no lowercase letter, like an environment variable.
    pub is_uppercase: bool,
    /// True if the name alone identifies a credential, like `api_key` and unlike `vendor_key`.
    pub is_explicit: bool,
}

/// Returns the end of the name whose keyword ends at `candidate.offset`.
pub fn find_name_end(candidate: &mut Candidate<'_>) -> usize {
    candidate.skip_forward(candidate.offset, MAX_AFFIX_BYTES, |byte| NAME_BYTES.contains(byte))
}

impl Name {
    /// Returns the name that ends at `end`, unless it denotes something other than a credential.
    pub fn parse(candidate: &mut Candidate<'_>, end: usize) -> Option<Self> {
        let before = candidate.get_slice(0..candidate.offset);
        let (word, keyword) =
            KEYWORDS.into_iter().find(|(word, _)| ends_with_word(before, word))?;
        let keyword_start = candidate.offset - word.len();
        let start = candidate
            .skip_backward(keyword_start, MAX_AFFIX_BYTES, |byte| NAME_BYTES.contains(byte));
        let is_uppercase = !candidate.get_slice(start..end).iter().any(u8::is_ascii_lowercase);
        // In a label such as `API key`, the qualifier is the preceding word.
        let is_phrase = start == keyword_start && candidate.get_byte_before(start) == b' ';
        let prefix_start = if is_phrase { start.saturating_sub(16) } else { start };
        let prefix = candidate.get_slice(prefix_start..keyword_start);
        let qualifier = WordHash::new(get_last_word(prefix));
        candidate.cost += 24;

        let is_explicit = match keyword {
            Keyword::Password | Keyword::Secret => true,
            Keyword::Key => CREDENTIAL_KEY_QUALIFIERS.contains(qualifier),
            Keyword::Token => CREDENTIAL_TOKEN_QUALIFIERS.contains(qualifier),
        };
        // `monkey` and `bypass` do not contain a keyword as a word, but `apikey` and `dbpass` do.
        let starts_word = !candidate.get_byte_before(keyword_start).is_ascii_alphabetic()
            || candidate.get_byte_before(keyword_start).is_ascii_lowercase()
                && candidate.get_byte(keyword_start).is_ascii_uppercase();
        let is_credential = match (keyword, word) {
            (Keyword::Password, b"pass") => {
                ACCOUNT_QUALIFIERS.contains(qualifier) || start == keyword_start
            }
            (Keyword::Password | Keyword::Secret, _) => !INDIRECT_QUALIFIERS.contains(qualifier),
            _ if is_explicit => true,
            (Keyword::Key, _) if start == keyword_start && !is_uppercase => false,
            _ => starts_word && (is_phrase || !IDENTIFIER_QUALIFIERS.contains(qualifier)),
        };
        let suffix = candidate.get_slice(candidate.offset..end);
        (is_credential && is_variant_suffix(suffix, is_uppercase)).then_some(Self {
            span: start..end,
            keyword,
            is_uppercase,
            is_explicit,
        })
    }
}

/// Returns whether `text` ends with the lowercase `word`, in any case.
#[inline]
pub fn ends_with_word(text: &[u8], word: &[u8]) -> bool {
    let suffix = text.len().checked_sub(word.len()).and_then(|start| text.get(start..));
    suffix.is_some_and(|suffix| {
        suffix.iter().zip(word).all(|(byte, expected)| byte | 0x20 == *expected)
    })
}

/// Returns whether `value` contains a keyword, as the name of a variable that holds a secret does.
pub fn contains_keyword(value: &[u8]) -> bool {
    (3..=value.len()).filter_map(|len| value.get(..len)).any(|prefix| {
        matches!(prefix.last().map(u8::to_ascii_lowercase), Some(b'y' | b'n' | b's' | b't' | b'd'))
            && KEYWORDS.iter().any(|(word, _)| ends_with_word(prefix, word))
    })
}

/// Returns the last word of a name in `snake_case`, `camelCase` or `UPPER_CASE`.
pub fn get_last_word(name: &[u8]) -> &[u8] {
    let end = name.iter().rposition(u8::is_ascii_alphanumeric).map_or(0, |index| index + 1);
    let name = name.get(..end).unwrap_or_default();
    let mut len =
        name.iter().rev().take_while(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9')).count();
    let has_lowercase = name.iter().rev().take(len).any(u8::is_ascii_lowercase);
    let capitals = name.iter().rev().skip(len).take_while(|byte| byte.is_ascii_uppercase());
    len += capitals.take(if has_lowercase { 1 } else { usize::MAX }).count();
    name.get(end - len..).unwrap_or_default()
}

/// Returns whether the text after the keyword selects a variant of the credential, as in
/// `SECRET_KEY_BASE`, rather than an attribute of it, as in `secret_name`.
fn is_variant_suffix(suffix: &[u8], is_uppercase: bool) -> bool {
    match get_last_word(suffix) {
        [] => !suffix.contains(&b'.'),
        [b'v' | b'V' | b'0'..=b'9', digits @ ..] if digits.iter().all(u8::is_ascii_digit) => true,
        word if VARIANT_SUFFIXES.contains(WordHash::new(word)) => true,
        word => {
            is_uppercase
                && suffix.starts_with(b"_")
                && !ATTRIBUTE_SUFFIXES.contains(WordHash::new(word))
        }
    }
}
