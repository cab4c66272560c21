//! The compact format, and its round trip through `expand`.

use fastrand::Rng;

use super::*;
use crate::reshape::compact::compact;
use crate::reshape::{ExpandError, expand};

const PROSE: &str = "Exports time out after thirty seconds in every region";

fn compact_text(text: &str) -> String {
    let compacted = compact(Document::parse(text.as_bytes()).unwrap().root());
    compacted.map_or_else(|| text.to_owned(), |bytes| String::from_utf8(bytes).unwrap())
}

fn compact_json(value: &Json) -> Json {
    serde_json::from_str(&compact_text(&value.to_string())).unwrap()
}

fn expand_text(text: &str) -> Json {
    serde_json::from_slice(&expand(text.as_bytes()).unwrap()).unwrap()
}

/// Removes the members that compaction may leave out.
fn remove_empty(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(remove_empty).collect(),
        Json::Object(members) => {
            let members = members.iter().map(|(key, value)| (key.clone(), remove_empty(value)));
            let empty_values = [json!(null), json!(""), json!([]), json!({})];
            Json::Object(members.filter(|(_, value)| !empty_values.contains(value)).collect())
        }
        scalar => scalar.clone(),
    }
}

/// Draws from few keys and values, and reuses earlier values, so that every encoding occurs.
fn generate_value(random: &mut Rng, depth: usize, earlier: &mut Vec<Json>) -> Json {
    const KEYS: [&str; 8] =
        ["id", "name", "login", "state", "owner", "tags", "é\"", "a_long_key_name"];
    let value = match random.u8(..if depth == 0 { 6 } else { 14 }) {
        0 => random.choice([json!(null), json!(""), json!([]), json!({})]).unwrap(),
        1 => {
            random.choice([json!(true), json!(false), json!(0), json!(7), json!(u64::MAX)]).unwrap()
        }
        2 | 3 => {
            json!(random.choice(["ada", "bo", PROSE, "<a/>\n\"\\u0041\" 😀\u{200b}"]).unwrap())
        }
        4..=6 => random.choice(earlier.iter()).cloned().unwrap_or_default(),
        7..=10 => {
            let keys: Vec<_> = KEYS.into_iter().filter(|_| random.bool()).collect();
            keys.into_iter().map(|key| (key, generate_value(random, depth - 1, earlier))).collect()
        }
        11 => (0..random.usize(..4)).map(|_| generate_value(random, depth - 1, earlier)).collect(),
        _ => {
            let row = json!({ "name": PROSE, "owner": generate_value(random, depth - 1, earlier), "state": PROSE });
            (0..random.usize(2..6)).map(|_| mutate_value(&row, random, earlier)).collect()
        }
    };
    if value.is_object() && value.to_string().len() < 600 {
        earlier.push(value.clone());
    }
    value
}

fn mutate_value(value: &Json, random: &mut Rng, earlier: &mut Vec<Json>) -> Json {
    let Json::Object(members) = value else { return value.clone() };
    let members = members.iter().filter_map(|(key, value)| match random.u8(..16) {
        0 => None,
        1 | 2 => Some((key, generate_value(random, 0, earlier))),
        _ => Some((key, mutate_value(value, random, earlier))),
    });
    members.collect()
}

fn escape_non_ascii(text: &str) -> String {
    let escape_unit = |unit: u16| match u8::try_from(unit) {
        Ok(b'/') => "\\/".to_owned(),
        Ok(byte) if byte.is_ascii() && byte != b'<' => char::from(byte).to_string(),
        _ => format!("\\u{unit:04x}"),
    };
    text.encode_utf16().map(escape_unit).collect()
}

#[test]
fn expanding_restores_every_value_at_its_position() {
    let mut marker_counts = [0; 3];
    for seed in 0..1500 {
        let (mut random, mut earlier) = (Rng::with_seed(seed), Vec::new());
        let mut values: Vec<_> =
            (0..3).map(|_| generate_value(&mut random, 3, &mut earlier)).collect();
        let original = match values.pop_if(|value| value.is_array() && random.bool()) {
            Some(list) => list,
            None => json!({ "data": values }),
        };
        let text = if random.bool() { format!("{original:#}") } else { original.to_string() };
        let text = if random.bool() {
            escape_non_ascii(&text).replace("\"name\"", "\"n\\u0061me\"")
        } else {
            text
        };
        let compacted = compact_text(&text);
        assert!(compacted.len() <= text.len(), "seed {seed}");
        let expanded = expand_text(&compacted);
        assert_eq!(remove_empty(&expanded), remove_empty(&original), "seed {seed}: {compacted}");
        assert!(expanded == original || compacted.contains("omitted"), "seed {seed}");
        for (count, marker) in marker_counts.iter_mut().zip(["omitted", "\"_shared\"", "{\"^"]) {
            *count += usize::from(compacted.contains(marker));
        }
    }
    assert!(marker_counts.iter().all(|&count| count > 100), "{marker_counts:?}");
}

#[test]
fn the_format_states_shared_members_and_repeated_objects_once() {
    let build_row = |id: u32, owner: &str| {
        json!({ "id": id, "closed_at": null, "owner": { "bio": format!("{owner}: {PROSE}"), "login": owner },
            "repo": { "id": id, "topic": PROSE } })
    };
    let rows =
        json!([build_row(1, "ada"), build_row(2, "bo"), build_row(3, "ada"), build_row(4, "bo")]);
    let owner = |row: usize| rows[row]["owner"].clone();
    let expected = json!({
        "_compact": "Null/empty fields omitted. _shared is deep-merged into each of _rows. \
            {^k:v} stands for the last object whose k is v.",
        "_shared": { "repo": { "topic": PROSE } },
        "_rows": [
            { "id": 1, "owner": owner(0), "repo": { "id": 1 } },
            { "id": 2, "owner": owner(1), "repo": { "id": 2 } },
            { "id": 3, "owner": { "^login": "ada" }, "repo": { "id": 3 } },
            { "id": 4, "owner": { "^login": "bo" }, "repo": { "id": 4 } },
        ],
    });
    assert_eq!(compact_json(&rows), expected);
}

#[test]
fn only_needless_escapes_and_white_space_are_removed() {
    let text = r#"{ "a" : [ 1.10e+400, 12345678901234567890123, false, null ],
        "b\u00e9": "\u003c\/ \ud83d\ude00 \\u0041 \u0022 \u000a \u202e \ud800" }"#;
    let expected = r#"{"a":[1.10e+400,12345678901234567890123,false,null],"bé":"</ 😀 \\u0041 \u0022 \u000a \u202e \ud800"}"#;
    assert_eq!(compact_text(text), expected);
    for text in [r#"{"a":null,"b":1}"#, "[]", r#"[{"a":1},{"a":1}]"#] {
        assert_eq!(compact_text(text), text);
    }
}

#[test]
fn a_server_cannot_imitate_the_format() {
    let row = json!({ "name": "ada", "bio": PROSE, "notes": PROSE, "a_long_unused_field": null });
    let compacted = compact_json(&json!([row, row, row]));
    assert!(compacted.get("_shared").is_some());
    for imitation in [json!({ "^name": "ada" }), json!({ "_shared": { "a": 1 }, "_rows": [{}] })] {
        let original = json!([row, row, row, imitation]);
        assert_eq!(compact_json(&original), original);
        assert_eq!(expand_text(&original.to_string()), original);
    }
    let text = compact_text(&json!([row, row, row]).to_string());
    assert_eq!(expand(compact_text(&text).as_bytes()).unwrap(), text.as_bytes());
}

#[test]
fn duplicate_keys_lose_no_value() {
    let build_row =
        |id: u32| format!(r#"{{"state":"{id}","id":{id},"state":"{PROSE}","note":"{PROSE}"}}"#);
    let text = format!("[{}]", [1, 2, 3, 4].map(build_row).join(","));
    let expanded = String::from_utf8(expand(compact_text(&text).as_bytes()).unwrap()).unwrap();
    assert_eq!(expanded.len(), text.len());
}

#[test]
fn the_deepest_document_round_trips() {
    let nest = |inner: String, _| {
        format!(r#"[{{"a":"{PROSE}{PROSE}","b":1}},{{"a":"{PROSE}{PROSE}","b":{inner}}}]"#)
    };
    for depth in [60, 127] {
        let text = (0..depth).fold("2".to_owned(), nest);
        assert_eq!(expand(compact_text(&text).as_bytes()).unwrap(), text.as_bytes());
    }
}

#[test]
fn expand_rejects_what_it_cannot_restore() {
    let legend = r#""_compact":"{^k:v} stands for the last object whose k is v.""#;
    let unresolved = format!(r#"{{{legend},"a":{{"^id":1}}}}"#);
    assert!(matches!(expand(unresolved.as_bytes()), Err(ExpandError::UnresolvedReference(_))));
    let doubling =
        (1..60).map(|id| format!(r#"{{"id":{id},"a":{{"^id":{0}}},"b":{{"^id":{0}}}}}"#, id - 1));
    let bomb = format!(
        r#"{{{legend},"_rows":[{{"id":0,"a":1}},{}]}}"#,
        doubling.collect::<Vec<_>>().join(",")
    );
    assert_eq!(expand(bomb.as_bytes()), Err(ExpandError::TooLarge));
    assert!(matches!(expand(b"{\"a\":"), Err(ExpandError::Json(_))));
}

#[test]
fn only_an_array_intent_compacts_unless_the_rules_override_it() {
    let text = format!("Found:\n```json\n{:#}\n```\n", json!({ "title": PROSE, "items": [1, 2] }));
    for (settings, intent, expected) in [
        ("{}", json!([]), true),
        ("{}", json!("[]"), true),
        ("{}", json!("['comments']"), true),
        ("{}", json!(["all"]), false),
        ("{}", json!("Who owns it?"), false),
        ("{}", json!(null), false),
        ("compact: never", json!([]), false),
        ("compact: always", json!(null), true),
        ("compact: always", json!("all"), false),
    ] {
        let reshaper = compile(settings);
        let delivered = Call::new(&reshaper, "list_things", intent.clone()).run_with_text(&text);
        let compacted =
            format!("Found:\n```json\n{}\n```\n", json!({ "title": PROSE, "items": [1, 2] }));
        assert_eq!(
            delivered.get_text(0),
            if expected { &compacted } else { &text },
            "{settings} {intent}"
        );
    }
}

#[test]
fn a_fence_that_compaction_made_shorter_than_its_prose_is_expanded() {
    let build_row = |id| json!({ "id": id, "state": "waiting for a review", "team": "Platform" });
    let rows = Json::from_iter((0..8).map(build_row));
    let text = format!("{}\n\n```json\n{rows:#}\n```", "These are the widgets. ".repeat(16));
    let reshaper = compile("{}");
    let delivered = Call::new(&reshaper, "list_widgets", json!([])).run_with_text(&text);
    assert!(delivered.get_text(0).contains("_shared"), "{}", delivered.get_text(0));
    let expanded = crate::reshape::expand(delivered.get_text(0).as_bytes()).unwrap();
    assert_eq!(String::from_utf8(expanded).unwrap().matches("Platform").count(), 8);
}
