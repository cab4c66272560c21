//! Array intents through Envoy: compaction after scanning, `structuredContent`, and paging.

use serde_json::{Value, json};
use weir_engine::reshape::expand;
use weir_integration::{Gateway, Reply, mcp, sample};

use crate::{TOOL, get_text_block, list_groups_in};

fn expand_text(text: &str) -> Value {
    serde_json::from_slice(&expand(text.as_bytes()).unwrap()).unwrap()
}

fn build_orders(count: usize) -> Value {
    let owner = |id: usize| {
        let name = ["Ada Quill", "Bo Marsh"][id % 2];
        json!({ "name": name, "email": format!("user{}@example.com", id % 2),
            "team": format!("Fulfilment and returns, region {}", id % 2) })
    };
    let build_order = |id| json!({ "id": id, "owner": owner(id), "billing": { "reference": "the same for all", "line": id } });
    (0..count).map(build_order).collect()
}

#[test]
fn scanning_and_redaction_act_on_the_original_shape() {
    let rules = "version: 1\nscan:\n  - { kinds: [email], action: redact }\n\
        detectors:\n  - { id: billing, kind: billing, fields: [billing.reference] }\n";
    let rules = rules.replace("[email]", "[email, billing]");
    let mut gateway = Gateway::shared(&rules);
    let [plain, compact] = [json!(null), json!([])].map(|intent| {
        gateway.clear_calls();
        gateway.server.set_result(mcp::build_text_result(format!("{:#}", build_orders(6))));
        let response =
            gateway.create_client().call("list_orders", json!({ "weir_intent": intent }));
        (get_text_block(&response, 0), gateway.wait_for_call().outcome)
    });
    assert!(compact.0.contains("\"_shared\"") && compact.0.contains("\"^name\""), "{}", compact.0);
    assert!(!compact.0.contains("user0@") && !compact.0.contains("same for all"), "{}", compact.0);
    assert_eq!(expand_text(&compact.0), expand_text(&plain.0));
    assert_eq!(compact.1.judgement, plain.1.judgement);
    let trim = compact.1.trim.unwrap();
    assert_eq!(trim.bytes_saved as usize, plain.0.len() - compact.0.len());
    assert!(trim.has_intent && (1..trim.bytes_saved).contains(&trim.whitespace_bytes_saved));
}

#[test]
fn only_an_array_argument_trims_structured_content() {
    let gateway = Gateway::shared(sample::RULES);
    let mut result = mcp::build_text_result(sample::build_issue());
    result["structuredContent"] = sample::build_issue();
    gateway.server.set_reply(Reply::sse([mcp::build_response(result)]));
    let call = |header: &str, intent: Value| {
        let client = gateway.create_client().header("x-weir-intent", header);
        let response = client.call(TOOL, json!({ "weir_intent": intent }));
        assert_eq!(list_groups_in(&expand_text(&get_text_block(&response, 0))), ["links"]);
        response.json()["result"]["structuredContent"].take()
    };
    assert_eq!(list_groups_in(&call("", json!(["links"]))), ["links"]);
    assert_eq!(call("", json!(r#"["links"]"#)), sample::build_issue());
    assert_eq!(call(r#"["links"]"#, json!(null)), sample::build_issue());
}

#[test]
fn following_the_page_notices_delivers_every_row_once() {
    let gateway = Gateway::shared("version: 1\nreshape: { max_result_bytes: 4000 }\n");
    gateway.server.set_result(mcp::build_text_result(build_orders(200)));
    let (mut rows, mut next_offset) = (Vec::new(), Some(json!(null)));
    while let Some(offset) = next_offset {
        let arguments = json!({ "weir_intent": [], "weir_offset": offset });
        let response = gateway.create_client().call("list_orders", arguments);
        assert!(response.json()["result"].to_string().len() <= 4000);
        assert_eq!(gateway.server.get_last_request().json()["params"]["arguments"], json!({}));
        rows.append(expand_text(&get_text_block(&response, 0)).as_array_mut().unwrap());
        let notice = get_text_block(&response, 1);
        let offset = notice.trim_end_matches('.').split_once("weir_offset: ");
        next_offset = offset.map(|(_, offset)| offset.parse().unwrap());
    }
    assert_eq!(json!(rows), build_orders(200));
}
