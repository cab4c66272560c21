//! Delivery of oversized lists in pages.

use super::*;
use crate::reshape::expand;

const MAX_BYTES: usize = 3000;

fn build_rows() -> Vec<Json> {
    let build_row = |id: usize| json!({ "id": id, "kind": "a \"shared\" value é", "text": "x".repeat(id % 7 * 20 + 1) });
    (0..150).map(build_row).collect()
}

/// Follows the notices, and returns the rows that `get_rows` finds in the pages.
fn read_all_pages(result: &Json, intent: &Json, get_rows: fn(&Json) -> Vec<Json>) -> Vec<Json> {
    let reshaper = compile(&format!("max_result_bytes: {MAX_BYTES}"));
    let mut rows = Vec::new();
    loop {
        let arguments = json!({ "weir_offset": rows.len() });
        let page = Call { arguments, ..Call::new(&reshaper, "list_things", intent.clone()) }
            .run_with_result(result);
        let first_row = rows.len() + 1;
        rows.extend(get_rows(&page.result));
        let notice =
            page.result["content"].as_array().unwrap().last().unwrap()["text"].as_str().unwrap();
        assert!(page.bytes.len() <= MAX_BYTES, "{}", page.bytes.len());
        assert!(
            notice.starts_with(&format!("Rows {first_row}-{} of 150.", rows.len())),
            "{notice}"
        );
        if notice.ends_with("last page.") {
            return rows;
        }
        assert!(notice.ends_with(&format!("weir_offset: {}.", rows.len())), "{notice}");
        assert!(page.bytes.len() > MAX_BYTES * 3 / 4, "{}", page.bytes.len());
    }
}

fn expand_json(text: &Json) -> Json {
    serde_json::from_slice(&expand(text.as_str().unwrap().as_bytes()).unwrap()).unwrap()
}

#[test]
fn the_pages_hold_every_row_once_in_every_copy() {
    let body = json!({ "total": 150, "data": { "items": build_rows() } });
    let build_block = |value: &Json| json!({ "type": "text", "text": format!("{value:#}") });
    for intent in [json!([]), json!(null), json!("all")] {
        let result = json!({ "content": [build_block(&body)], "structuredContent": body });
        let rows = read_all_pages(&result, &intent, |page| {
            let text = expand_json(&page["content"][0]["text"]);
            assert_eq!(
                (&text["data"], &text["total"]),
                (&page["structuredContent"]["data"], &json!(150))
            );
            text["data"]["items"].as_array().unwrap().clone()
        });
        assert_eq!(rows, build_rows());

        let blocks: Vec<_> = build_rows().iter().map(build_block).collect();
        let result = json!({ "content": blocks, "structuredContent": { "result": json!(build_rows()).to_string() } });
        let rows = read_all_pages(&result, &intent, |page| {
            let (_, blocks) = page["content"].as_array().unwrap().split_last().unwrap();
            let rows: Vec<_> = blocks.iter().map(|block| expand_json(&block["text"])).collect();
            assert_eq!(expand_json(&page["structuredContent"]["result"]), json!(rows));
            rows
        });
        assert_eq!(rows, build_rows());
    }
}

#[test]
fn only_a_read_tools_list_is_paged() {
    let (list, limited) = (json!(build_rows()), compile("max_result_bytes: 1024"));
    let document = json!({ "body": "x".repeat(5000), "labels": ["a", "b"] });
    for (reshaper, tool, body) in [
        (&compile("{}"), "list_things", &list),
        (&limited, "create_things", &list),
        (&limited, "get_thing", &document),
    ] {
        let delivered = Call::new(reshaper, tool, "").run_with_text(body);
        assert_eq!((&delivered.parse_body(), delivered.get_text(1)), (body, ""), "{tool}");
    }
    let large_rows = json!([document, document]);
    let call =
        Call { arguments: json!({ "weir_offset": "9" }), ..Call::new(&limited, "list_things", "") };
    assert_eq!(call.run_with_text(large_rows).get_text(1), "Rows 2-2 of 2. This is the last page.");
    assert!(try_compile("max_result_bytes: 10").is_err());
}

#[test]
fn a_list_after_a_metadata_block_is_paged() {
    let build_block = |value: Json| json!({ "type": "text", "text": value.to_string() });
    let blocks = [build_block(json!({ "total": 150 })), build_block(json!(build_rows()))];
    let rows = read_all_pages(&json!({ "content": blocks }), &json!(null), |page| {
        assert_eq!(expand_json(&page["content"][0]["text"]), json!({ "total": 150 }));
        expand_json(&page["content"][1]["text"]).as_array().unwrap().clone()
    });
    assert_eq!(rows, build_rows());
}

#[test]
fn a_result_is_delivered_whole_if_no_page_can_fit() {
    let reshaper = compile(&format!("max_result_bytes: {MAX_BYTES}"));
    let texts = ["word ".repeat(MAX_BYTES), json!(build_rows()).to_string()];
    let result = json!({ "content": texts.map(|text| json!({ "type": "text", "text": text })) });
    let delivered = Call::new(&reshaper, "list_things", json!(null)).run_with_result(&result);
    assert_eq!(delivered.result, result);
}
