//! HTTP headers as the host provides them: names are lowercase and may repeat.

#[derive(Clone, Copy)]
pub struct Headers<'a>(pub &'a [(String, Vec<u8>)]);

/// The content coding of a body, classified by whether the filter can decode it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Coding {
    Identity,
    Gzip,
    /// A content coding or a charset, reduced to characters that are safe to quote.
    Unsupported(String),
}

/// Name prefixes of ASCII-compatible charsets. In UTF-7, by contrast, `+ACI-` encodes a quote.
const SUPPORTED_CHARSETS: [&str; 7] =
    ["utf-8", "utf8", "ascii", "us-ascii", "iso-8859-", "latin", "windows-125"];

impl<'a> Headers<'a> {
    pub fn get_all(self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_slice())
    }

    pub fn get_first(self, name: &str) -> Option<&'a [u8]> {
        self.get_all(name).next()
    }

    pub fn get_number<T: std::str::FromStr>(self, name: &str) -> Option<T> {
        str::from_utf8(self.get_first(name)?).ok()?.parse().ok()
    }

    /// Iterates over the comma- or semicolon-separated tokens in all values of header `name`.
    pub fn iter_tokens(self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.get_all(name)
            .flat_map(|value| value.split(|byte| matches!(byte, b',' | b';')))
            .map(<[u8]>::trim_ascii)
            .filter(|token| !token.is_empty())
    }

    fn has_token(self, name: &str, expected: &str) -> bool {
        self.iter_tokens(name).any(|token| token.eq_ignore_ascii_case(expected.as_bytes()))
    }

    pub fn has_event_stream_type(self, name: &str) -> bool {
        self.has_token(name, "text/event-stream")
    }

    /// Whether `accept` lists both media types, as Streamable HTTP requires of a client.
    pub fn accepts_json_and_event_stream(self) -> bool {
        self.has_event_stream_type("accept") && self.has_token("accept", "application/json")
    }

    pub fn get_coding(self) -> Coding {
        let unsupported_charset =
            self.iter_tokens("content-type").filter_map(parse_charset).find(|charset| {
                let charset = charset.to_ascii_lowercase();
                !SUPPORTED_CHARSETS.iter().any(|known| charset.starts_with(known.as_bytes()))
            });
        let mut codings = self
            .iter_tokens("content-encoding")
            .filter(|name| !name.eq_ignore_ascii_case(b"identity"));
        let is_gzip = |name: &[u8]| {
            name.eq_ignore_ascii_case(b"gzip") || name.eq_ignore_ascii_case(b"x-gzip")
        };
        match (unsupported_charset, codings.next(), codings.next()) {
            (None, None, _) => Coding::Identity,
            (None, Some(only), None) if is_gzip(only) => Coding::Gzip,
            (Some(name), ..) | (_, _, Some(name)) | (_, Some(name), _) => {
                let safe =
                    name.iter().filter(|byte| byte.is_ascii_alphanumeric() || **byte == b'-');
                Coding::Unsupported(safe.take(32).map(|&byte| char::from(byte)).collect())
            }
        }
    }
}

fn parse_charset(parameter: &[u8]) -> Option<&[u8]> {
    let (name, value) = split_once(parameter, b'=')?;
    let value = value.trim_ascii();
    let unquoted = value.strip_prefix(b"\"").and_then(|value| value.strip_suffix(b"\""));
    name.trim_ascii().eq_ignore_ascii_case(b"charset").then_some(unquoted.unwrap_or(value))
}

pub fn split_once(bytes: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let (before, after) = bytes.split_at_checked(memchr::memchr(separator, bytes)?)?;
    Some((before, after.get(1..)?))
}

/// Returns the session id (`sessionId`, `session_id`) in a URL of the 2024-11-05 transport.
pub fn find_session_in_query(url: &[u8]) -> Option<&[u8]> {
    let (_, query) = split_once(url, b'?')?;
    query.split(|&byte| byte == b'&').filter_map(|pair| split_once(pair, b'=')).find_map(
        |(name, value)| {
            let letters = name.iter().filter(|byte| byte.is_ascii_alphabetic());
            letters.map(u8::to_ascii_lowercase).eq(*b"sessionid").then_some(value)
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coding_is_parsed_from_every_value_of_both_headers() {
        let unsupported = |name: &str| Coding::Unsupported(name.into());
        let (kind, coding) = ("content-type", "content-encoding");
        for (headers, expected) in [
            (vec![(kind, "Application/JSON;Charset=\"UTF-8\"")], Coding::Identity),
            (vec![(kind, "text/html; charset=Windows-1252")], Coding::Identity),
            (vec![(coding, "identity, GZIP")], Coding::Gzip),
            (vec![(coding, "identity"), (coding, "br")], unsupported("br")),
            (vec![(coding, "gzip, zstd")], unsupported("zstd")),
            (vec![(coding, "\"<b>\"")], unsupported("b")),
            (vec![(kind, "application/json; charset = utf-7")], unsupported("utf-7")),
        ] {
            let owned: Vec<_> = headers.iter().map(|&(k, v)| (k.into(), v.into())).collect();
            assert_eq!(Headers(&owned).get_coding(), expected, "{headers:?}");
        }
    }

    #[test]
    fn session_id_is_found_under_each_sdk_parameter_name() {
        assert_eq!(find_session_in_query(b"/messages/?a=1&session_id=7f"), Some(&b"7f"[..]));
        assert_eq!(find_session_in_query(b"http://h/m?sessionId=7f"), Some(&b"7f"[..]));
        assert_eq!(find_session_in_query(b"/mcp?key=7f"), None);
    }
}
