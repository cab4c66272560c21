//! Matches URIs and paths in each normalized form that a server may derive from them.

use memchr::memmem;
use percent_encoding::percent_decode;
use serde::Deserialize;
use url::{Position, Url};

use super::Action;
use crate::config::Glob;

/// Proxies and frameworks may each decode once.
const MAX_DECODING_PASSES: usize = 3;
/// Normalization copies a URI several times, so a longer one is not normalized.
const MAX_NORMALIZED_BYTES: usize = 1 << 20;

/// The interpretations of one URI.
pub(super) struct UriForms<'a> {
    original: &'a [u8],
    /// Decoded and resolved as a file path.
    normalized: Vec<u8>,
    /// The same after WHATWG URL parsing, without the credentials, the query and the fragment.
    parsed: Option<Vec<u8>>,
    /// True if the URI has a `..` segment or a NUL byte, whose effect depends on the server.
    is_ambiguous: bool,
    /// True if the URI is too long to normalize, and could therefore denote any location.
    is_unknown: bool,
}

impl<'a> UriForms<'a> {
    pub fn new(uri: &'a [u8]) -> Self {
        if uri.len() > MAX_NORMALIZED_BYTES {
            // A `data:` URL is its own content, and denotes no location.
            let is_unknown = !uri.starts_with(b"data:");
            return Self {
                original: uri,
                normalized: uri.into(),
                parsed: None,
                is_ambiguous: is_unknown,
                is_unknown,
            };
        }
        let parsed = Url::parse(&String::from_utf8_lossy(uri)).ok().map(|mut url| {
            // Both setters fail for a URL that cannot have credentials.
            let _ = (url.set_username(""), url.set_password(None));
            normalize(url[..Position::AfterPath].as_bytes())
        });
        let is_ambiguous = has_parent_segment(uri) || percent_decode(uri).any(|byte| byte == 0);
        Self { original: uri, normalized: normalize(uri), parsed, is_ambiguous, is_unknown: false }
    }
}

/// A pattern with the `*` wildcard.
#[derive(PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline, with = "String"))]
#[serde(from = "String")]
pub(super) struct UriPattern {
    pub glob: Glob,
    /// True for a URL or an absolute path.
    pub is_absolute: bool,
    /// The pattern as a client encodes it, such as `%20` for a space.
    encoded: Option<Glob>,
    normalized: Glob,
    parsed: Option<Glob>,
    /// The scheme and the authority, if they contain a wildcard as in `https://*.example.com`.
    origin: Option<Glob>,
}

impl From<String> for UriPattern {
    fn from(pattern: String) -> Self {
        let to_glob = |bytes: &[u8]| Glob::from(String::from_utf8_lossy(bytes).into_owned());
        let forms = UriForms::new(pattern.as_bytes());
        let has_authority = find_authority(forms.original).is_some();
        let origin = get_origin(&forms.normalized);
        let has_host_wildcard = has_authority && origin.contains(&b'*') && !origin.ends_with(b"*");
        Self {
            glob: to_glob(forms.original),
            is_absolute: has_authority || pattern.starts_with('/'),
            encoded: Url::parse(&pattern).ok().map(|url| to_glob(url.as_str().as_bytes())),
            normalized: to_glob(&forms.normalized),
            parsed: forms.parsed.as_deref().map(to_glob),
            origin: has_host_wildcard.then(|| to_glob(origin)),
        }
    }
}

impl UriPattern {
    /// To allow, every form of `uri` has to match. For any other action, one form is enough.
    pub fn matches(&self, uri: &UriForms<'_>, action: Action) -> bool {
        let mut forms = [uri.original, &uri.normalized].into_iter().chain(uri.parsed.as_deref());
        if action != Action::Allow {
            return uri.is_unknown
                || forms.any(|form| self.glob.matches(form) || self.normalized.matches(form));
        }
        let matches_optional =
            |glob: &Option<Glob>, form| glob.as_ref().is_some_and(|glob| glob.matches(form));
        !uri.is_ambiguous
            && (self.glob.matches(uri.original) || matches_optional(&self.encoded, uri.original))
            && self.normalized.matches(&uri.normalized)
            && uri.parsed.as_deref().is_none_or(|form| self.normalized.matches(form) || matches_optional(&self.parsed, form))
            // A wildcard in the host must not match the text up to `/.example.com` in a path.
            && self.origin.as_ref().is_none_or(|origin| {
                [uri.original, &uri.normalized].iter().all(|form| origin.matches(get_origin(form).to_ascii_lowercase()))
            })
    }
}

/// Returns the offset after `scheme://`.
fn find_authority(uri: &[u8]) -> Option<usize> {
    let scheme_length = memmem::find(uri, b"://")?;
    (!uri.iter().take(scheme_length).copied().any(is_separator)).then_some(scheme_length + 3)
}

/// Returns the scheme and the authority, as RFC 3986 delimits them.
fn get_origin(uri: &[u8]) -> &[u8] {
    split_origin(uri, |byte| b"/?#".contains(&byte)).0
}

fn split_origin(uri: &[u8], is_delimiter: fn(u8) -> bool) -> (&[u8], &[u8]) {
    let start = find_authority(uri).unwrap_or(0);
    let length = uri.iter().skip(start).copied().position(is_delimiter);
    uri.split_at(length.map_or(uri.len(), |length| start + length))
}

/// Decodes percent escapes, converts the scheme and the host to lower case, and resolves the path's
/// empty, `.` and `..` segments.
fn normalize(uri: &[u8]) -> Vec<u8> {
    let (origin, path) = split_origin(uri, is_separator);
    let mut normalized = percent_decode_text(origin);
    if find_authority(uri).is_some() {
        normalized.make_ascii_lowercase();
    }
    let path = percent_decode_text(path);
    let root = normalized.len();
    for segment in path.split(|&byte| is_separator(byte)) {
        match segment {
            b"" | b"." => {}
            b".." => {
                let parent = normalized.get(root..).and_then(|path| memchr::memrchr(b'/', path));
                normalized.truncate(root + parent.unwrap_or(0));
            }
            _ => normalized.extend([b"/", segment].into_iter().flatten()),
        }
    }
    normalized.extend(path.last().filter(|&&byte| is_separator(byte)).map(|_| b'/'));
    normalized
}

/// Returns true if `path` has a `..` segment in any encoding.
pub fn has_parent_segment(path: &[u8]) -> bool {
    let ends_segment = |&byte: &u8| is_separator(byte) || b"?#;".contains(&byte);
    let decode_again = |text: &Vec<u8>| text.contains(&b'%').then(|| percent_decode_text(text));
    std::iter::successors(Some(percent_decode_text(path)), decode_again)
        .take(MAX_DECODING_PASSES)
        .any(|text| text.split(ends_segment).any(|segment| segment.trim_ascii() == b".."))
}

/// Decodes percent escapes, and removes tabs and line breaks as URL parsers do.
fn percent_decode_text(text: &[u8]) -> Vec<u8> {
    percent_decode(text).filter(|byte| !matches!(byte, b'\t' | b'\r' | b'\n')).collect()
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b'/' | b'\\')
}
