//! Locates the base64 fields that MCP defines. Images and audio are skipped, and text is decoded
//! before it is scanned.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};

use crate::wire::json::{Kind, Member, Value};

/// The length of the prefix that is checked to decide that a string is base64.
const BASE64_SAMPLE_BYTES: usize = 256;

const BINARY_MIME_PREFIXES: [&str; 4] = ["image/", "audio/", "video/", "font/"];

pub struct EncodedContent {
    /// The range of the string's contents, excluding the quotes.
    pub span: Range<usize>,
    /// The decoded bytes, or `None` for binary content.
    pub text: Option<Vec<u8>>,
}

/// Calls `visit` for each base64 field in document order. Only the locations that MCP defines are
/// visited, so a tool's payload cannot avoid scanning by imitating an image block.
pub fn visit_encoded_content(value: Value<'_>, visit: &mut dyn FnMut(EncodedContent)) {
    let mut is_content = None;
    for Member { key, value: inner } in value.members() {
        match (&*key.text().unwrap_or_default(), inner.kind()) {
            (key @ (b"blob" | b"data"), Kind::String) => {
                let (is_media, is_text) =
                    *is_content.get_or_insert_with(|| classify_mime_type(value));
                let may_be_text = key == b"blob" && !is_media;
                if is_media || may_be_text {
                    decode_content(inner, may_be_text, is_text).into_iter().for_each(&mut *visit);
                }
            }
            (b"result" | b"params" | b"content" | b"resource", Kind::Object) => {
                visit_encoded_content(inner, visit);
            }
            (b"content" | b"contents" | b"messages", Kind::Array) => {
                inner.items().for_each(|item| visit_encoded_content(item, visit));
            }
            (b"inputRequests" | b"inputResponses", Kind::Object) => {
                inner.members().for_each(|member| visit_encoded_content(member.value, visit));
            }
            _ => {}
        }
    }
}

/// Returns whether the `mimeType` of `block` is binary media, and whether it is text.
fn classify_mime_type(block: Value<'_>) -> (bool, bool) {
    let mime =
        block.get("mimeType").and_then(Value::string).unwrap_or_default().to_ascii_lowercase();
    (BINARY_MIME_PREFIXES.iter().any(|prefix| mime.starts_with(prefix)), mime.starts_with("text/"))
}

/// Returns `None` if `string` is not base64, in which case it is scanned undecoded.
fn decode_content(string: Value<'_>, may_be_text: bool, is_text: bool) -> Option<EncodedContent> {
    let [_, contents @ .., _] = string.raw() else { return None };
    let span = string.span().start + 1..string.span().end - 1;
    if !may_be_text {
        let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=\\".contains(byte);
        return contents
            .iter()
            .take(BASE64_SAMPLE_BYTES)
            .all(is_base64)
            .then_some(EncodedContent { span, text: None });
    }
    let mut base64 = string.text()?;
    // MIME encoders wrap base64 in lines.
    if memchr::memchr3(b'\n', b'\r', b' ', &base64).is_some() {
        base64.to_mut().retain(|byte| !byte.is_ascii_whitespace());
    }
    let bytes = STANDARD_PAD_INDIFFERENT.decode(base64).ok()?;
    // Servers often label text as `application/…`, or omit the type.
    let is_text = is_text || str::from_utf8(&bytes).is_ok();
    Some(EncodedContent { span, text: is_text.then_some(bytes) })
}
