//! Compares the reader with `serde_json` on seeded random documents.

use fastrand::Rng;
use serde_json::{Value as Tree, json};

use super::*;
use crate::limits::MAX_DEPTH;

fn generate_text(rng: &mut Rng) -> String {
    let length = if rng.u8(..8) == 0 { rng.usize(..300) } else { rng.usize(..12) };
    let chars = ['a', 'z', ' ', '"', '\\', '\n', '\u{1}', '/', 'é', '한', '😀', '{', ']', 'u'];
    (0..length).map(|_| chars[rng.usize(..chars.len())]).collect()
}

fn generate_tree(rng: &mut Rng, depth: usize) -> Tree {
    match rng.u8(..if depth == 0 { 5 } else { 8 }) {
        0 => Tree::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.i64(..)),
        3 => json!(f64::from(rng.i16(..)) / 8.0),
        4 => json!(generate_text(rng)),
        5 => (0..rng.usize(..5)).map(|_| generate_tree(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..5))
            .map(|_| (generate_text(rng), generate_tree(rng, depth - 1)))
            .collect(),
    }
}

fn generate_document(rng: &mut Rng) -> (Tree, Vec<u8>) {
    let tree = generate_tree(rng, 4);
    let text = if rng.bool() { format!("{tree}") } else { format!(" {tree:#}\r\n") };
    (tree, text.into_bytes())
}

fn to_tree(value: Value<'_>) -> Tree {
    match value.kind() {
        Kind::String => json!(value.string().unwrap()),
        Kind::Array => value.items().map(to_tree).collect(),
        Kind::Object => {
            value.members().map(|m| (m.key.string().unwrap(), to_tree(m.value))).collect()
        }
        _ => serde_json::from_slice(value.raw()).unwrap(),
    }
}

#[test]
fn reads_what_serde_json_wrote() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3_000 {
        let (tree, bytes) = generate_document(&mut rng);
        assert_eq!(to_tree(Document::parse(&bytes).unwrap().root()), tree);
    }
}

#[test]
fn accepts_a_mutated_document_only_if_serde_json_does() {
    let mut rng = Rng::with_seed(2);
    let replacement_bytes = b"\"\\{}[],:0-.eEu \n\0tx";
    for _ in 0..10_000 {
        let (_, mut bytes) = generate_document(&mut rng);
        let offset = rng.usize(..bytes.len());
        match rng.u8(..3) {
            0 => bytes.truncate(offset),
            1 => bytes[offset] = replacement_bytes[rng.usize(..replacement_bytes.len())],
            _ => drop(bytes.remove(offset)),
        }
        let oracle = serde_json::from_slice::<serde::de::IgnoredAny>(&bytes);
        let text = String::from_utf8_lossy(&bytes);
        assert_eq!(Document::parse(&bytes).is_ok(), oracle.is_ok(), "{text}");
    }
}

#[test]
fn a_streamed_document_ends_at_its_last_bracket_however_it_is_split() {
    let mut rng = Rng::with_seed(5);
    for _ in 0..2_000 {
        let document = json!([generate_tree(&mut rng, 4)]).to_string();
        let (stream, chunk_size) = (format!("{document} ]\"}}"), rng.usize(1..100));
        let mut end = DocumentEnd::default();
        let mut chunks = stream.as_bytes().chunks(chunk_size).enumerate();
        let found = chunks.find_map(|(index, chunk)| Some(index * chunk_size + end.find(chunk)?));
        assert_eq!(found, Some(document.len()));
    }
}

#[test]
fn depth_is_limited_exactly() {
    let nested = |depth| ["[".repeat(depth), "]".repeat(depth)].concat();
    assert!(Document::parse(nested(MAX_DEPTH).as_bytes()).is_ok());
    assert_eq!(Document::parse(nested(MAX_DEPTH + 1).as_bytes()).err(), Some(JsonError::TooDeep));
}

#[test]
fn escaping_round_trips() {
    let mut rng = Rng::with_seed(3);
    for _ in 0..3_000 {
        let text = generate_text(&mut rng);
        assert_eq!(serde_json::from_slice::<String>(&quote_string(text.as_bytes())).unwrap(), text);
    }
    assert_eq!(unescape(br"\ud83d\ude00\u00e9\/\b\f"), "😀é/\u{8}\u{c}".as_bytes());
    assert_eq!(quote_string(&unescape(br"a\ud800b\udfff")), br#""a\ud800b\udfff""#);
}

#[test]
fn pieces_of_a_string_decode_to_the_same_text_as_the_whole() {
    let parts = ["a", "udc00", r"\\", r#"\""#, r"\n", r"\u00e9", r"\ud83d\ude00", r"\ud800"];
    let mut rng = Rng::with_seed(6);
    for _ in 0..3_000 {
        let contents: String =
            (0..rng.usize(..40)).map(|_| parts[rng.usize(..parts.len())]).collect();
        let decoded =
            split_between_escapes(contents.as_bytes(), rng.usize(1..20)).flat_map(unescape);
        assert_eq!(Vec::from_iter(decoded), unescape(contents.as_bytes()), "{contents}");
    }
}

#[test]
fn offsets_translate_both_ways_as_decoded_prefixes_measure() {
    let parts = ["a", "words ", "é", r"\\", r#"\""#, r"\n", r"\u00e9", r"\ud83d\ude00"];
    let mut rng = Rng::with_seed(7);
    for _ in 0..2_000 {
        let (mut contents, mut encoded, mut decoded) = (Vec::new(), Vec::new(), Vec::new());
        let parts = &parts[..rng.usize(2..=parts.len())];
        for _ in 0..rng.usize(..80) {
            contents.extend(rng.choice(parts).unwrap().as_bytes());
            if rng.u8(..6) == 0 {
                encoded.push(contents.len() as u32);
                decoded.push(unescape(&contents).len() as u32);
            }
        }
        let mut offsets = encoded.clone();
        translate_offsets(&contents, OffsetMapping::ToDecoded, offsets.iter_mut());
        assert_eq!(offsets, decoded);
        translate_offsets(&contents, OffsetMapping::ToEncoded, offsets.iter_mut());
        assert_eq!(offsets, encoded);
    }
}

#[test]
fn a_repeated_or_escaped_key_reads_as_receivers_read_it() {
    let document = Document::parse(br#"{"name":1,"n\u0061me":2}"#).unwrap();
    assert_eq!(document.root().get("name").unwrap().raw(), b"2");
}

#[test]
fn removing_any_members_leaves_the_rest_as_valid_json() {
    let mut rng = Rng::with_seed(4);
    for _ in 0..3_000 {
        let (Tree::Object(mut tree), bytes) = generate_document(&mut rng) else { continue };
        let document = Document::parse(&bytes).unwrap();
        let mut edits = Edits::default();
        edits.remove_members(document.root(), |member| {
            rng.bool() && tree.remove(&*member.key.string().unwrap()).is_some()
        });
        assert_eq!(serde_json::from_slice::<Tree>(&edits.apply(&bytes)).unwrap(), json!(tree));
    }
}

#[test]
fn appends_to_empty_and_full_containers() {
    let bytes = br#"{"a":[ ],"b":[1]}"#;
    let document = Document::parse(bytes).unwrap();
    let mut edits = Edits::default();
    edits.append(document.root(), br#""c":3"#);
    document.root().members().for_each(|member| edits.append(member.value, b"2"));
    assert_eq!(edits.apply(bytes), br#"{"a":[ 2],"b":[1,2],"c":3}"#);
}
