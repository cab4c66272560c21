//! Properties that hold however a server's JSON drifts from what the rules expect.

use fastrand::Rng;

use super::samples::build_samples;
use super::*;

const MARKER: &str = "drifted";
const INTENTS: [&str; 6] = ["", "Who owns it?", "history", "ids", "Update it", "Что нового?"];

/// Collects the parent pointer and the key of every member.
fn collect_members(value: &Json, pointer: &str, found: &mut Vec<(String, String)>) {
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        collect_members(item, &format!("{pointer}/{index}"), found);
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        found.push((pointer.to_owned(), key.clone()));
        collect_members(inner, &format!("{pointer}/{key}"), found);
    }
}

fn generate_unexpected_value(random: &mut Rng) -> Json {
    match random.u8(..8) {
        0 => Json::Null,
        1 => json!([]),
        2 => json!({}),
        3 => json!(false),
        4 => json!(random.u64(..)),
        5 => json!([[{ MARKER: "\u{0}\"\\ é" }], 1]),
        6 => json!({ MARKER: { "self": "https://example.com", "id": 1, "url": "u" } }),
        _ => json!(MARKER),
    }
}

fn is_subset(part: &Json, whole: &Json) -> bool {
    match (part, whole) {
        (Json::Object(part), Json::Object(whole)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| is_subset(part, whole))),
        (Json::Array(part), Json::Array(whole)) => {
            part.len() == whole.len()
                && part.iter().zip(whole).all(|(one, other)| is_subset(one, other))
        }
        _ => part == whole,
    }
}

/// Trims, and checks what must hold of any result: valid JSON, a subset of the input, and no more tokens.
fn trim(call: &Call<'_>, body: &Json, random: &mut Rng) -> Json {
    let text = if random.bool() { format!("{body:#}") } else { body.to_string() };
    let trimmed = call.run_with_text(&text);
    assert!(is_subset(&trimmed.parse_body(), body), "{text}");
    let tokens = |text| tiktoken_rs::o200k_base_singleton().encode_ordinary(text).len();
    if !trimmed.get_text(1).is_empty() {
        assert!(
            tokens(trimmed.get_text(0)) + tokens(trimmed.get_text(1)) <= tokens(&text),
            "{text}"
        );
    }
    trimmed.parse_body()
}

/// Runs `check` on members of each sample whose object the undrifted sample delivers.
fn for_each_member(seed: u64, check: impl Fn(&Call<'_>, &Json, &str, &str, &mut Rng)) {
    let (reshaper, mut random) = (compile("{}"), Rng::with_seed(seed));
    for sample in build_samples() {
        let mut found = Vec::new();
        collect_members(&sample.body, "", &mut found);
        for (parent, key) in found {
            let call = Call::new(&reshaper, sample.tool, random.choice(INTENTS).unwrap());
            if call.run_with_text(&sample.body).parse_body().pointer(&parent).is_some() {
                check(&call, &sample.body, &parent, &key, &mut random);
            }
        }
    }
}

#[test]
fn an_added_field_survives() {
    for_each_member(1, |call, body, parent, _, random| {
        let (mut body, value) = (body.clone(), generate_unexpected_value(random));
        body.pointer_mut(parent).unwrap()[MARKER] = value.clone();
        let pointer = format!("{parent}/{MARKER}");
        let trimmed = trim(call, &body, random);
        assert_eq!(trimmed.pointer(&pointer), Some(&value), "{} {pointer}", call.tool);
    });
}

#[test]
fn a_renamed_field_survives() {
    for_each_member(2, |call, body, parent, key, random| {
        let mut body = body.clone();
        let object = body.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        let value = object.remove(key).unwrap();
        object.insert(MARKER.into(), value.clone());
        let pointer = format!("{parent}/{MARKER}");
        let trimmed = trim(call, &body, random);
        // A renamed envelope still contains objects to trim, so its value may change.
        let holds_objects = value.is_array() || value.is_object();
        let survives =
            trimmed.pointer(&pointer).is_some_and(|kept| holds_objects || *kept == value);
        assert!(survives, "{} {pointer}", call.tool);
    });
}

#[test]
fn a_changed_type_loses_nothing_that_a_notice_does_not_name() {
    let reshaper = compile("{}");
    for_each_member(3, |call, body, parent, key, random| {
        let (mut body, pointer) = (body.clone(), format!("{parent}/{key}"));
        let was_scalar = body.pointer(&pointer).is_some_and(|it| !it.is_object() && !it.is_array());
        *body.pointer_mut(&pointer).unwrap() = generate_unexpected_value(random);
        trim(call, &body, random);

        *body.pointer_mut(&pointer).unwrap() = json!({ MARKER: 1 });
        let in_doubt = trim(&Call::new(&reshaper, call.tool, "¿Qué?"), &body, random);
        let is_avatar = matches!(key, "avatar_url" | "PhotoUrl");
        let is_kept = in_doubt.pointer(&pointer) == body.pointer(&pointer);
        assert!(!was_scalar || is_avatar || is_kept, "{pointer}");
    });
}

#[test]
fn a_new_envelope_changes_nothing_inside() {
    let (reshaper, mut random) = (compile("{}"), Rng::with_seed(4));
    for sample in build_samples() {
        let call = Call::new(&reshaper, sample.tool, "");
        let wrap = |body: &Json| json!({"data": {"nodes": [body, body, body, body]}, "self": "s", "id": 1});
        let alone = call.run_with_text(&sample.body).parse_body();
        assert_eq!(trim(&call, &wrap(&sample.body), &mut random), wrap(&alone), "{}", sample.tool);
    }
}

#[test]
fn notice_never_costs_more_tokens_than_it_saves() {
    let (reshaper, mut random) = (compile("{}"), Rng::with_seed(5));
    for sample in build_samples().iter().cycle().take(44) {
        let (call, mut body) = (Call::new(&reshaper, sample.tool, ""), sample.body.clone());
        loop {
            let mut found = Vec::new();
            collect_members(&body, "", &mut found);
            let Some((parent, key)) = random.choice(found) else { break };
            body.pointer_mut(&parent).unwrap().as_object_mut().unwrap().remove(&key);
            trim(&call, &body, &mut random);
        }
    }
}
