//! Compares the JSON index, string decoding and `DocumentEnd` with `serde_json`.

#![no_main]

use serde::de::IgnoredAny;
use serde_json::Value as Tree;
use weir_engine::wire::json::{Document, DocumentEnd, JsonError, Kind, Value, quote_string};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Like the index, `IgnoredAny` accepts invalid UTF-8, lone surrogates and very large numbers.
    let is_valid = serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
    let document = match Document::parse(bytes) {
        Ok(document) => document,
        Err(error) => return assert!(!is_valid || error == JsonError::TooDeep),
    };
    assert!(is_valid);

    let root = document.root();
    let actual = build_tree(root);
    if let Ok(expected) = serde_json::from_slice::<Tree>(bytes) {
        assert_eq!(actual, expected);
    }
    if matches!(root.kind(), Kind::Array | Kind::Object) {
        for size in [1, 7, 64, bytes.len()] {
            let mut end = DocumentEnd::default();
            let mut chunks = bytes.chunks(size).enumerate();
            let found = chunks.find_map(|(index, chunk)| Some(index * size + end.find(chunk)?));
            assert_eq!(found, Some(root.span().end));
        }
    }
});

fn build_tree(value: Value<'_>) -> Tree {
    match value.kind() {
        Kind::Array => value.items().map(build_tree).collect(),
        Kind::Object => value
            .members()
            .map(|member| (decode_string(member.key), build_tree(member.value)))
            .collect(),
        Kind::String => decode_string(value).into(),
        _ => serde_json::from_slice(value.raw()).unwrap_or_default(),
    }
}

fn decode_string(string: Value<'_>) -> String {
    let text = String::from_utf8_lossy(&string.text().unwrap()).into_owned();
    assert_eq!(serde_json::from_slice::<String>(&quote_string(text.as_bytes())).unwrap(), text);
    text
}
