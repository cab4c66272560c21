//! Checks the token estimate against `o200k_base`, on the results of real MCP servers.

use std::fs;

use serde_json::{Value, json};
use tiktoken_rs::CoreBPE;
use weir_audit::proto::Trim;
use weir_collector::dashboard::estimate_tokens;
use weir_integration::{Gateway, find_shared_data};

const MAX_RELATIVE_ERROR: f64 = 0.15;

/// Counts the tokens of each text block and of `structuredContent`.
fn count_tokens(tokenizer: &CoreBPE, result: &Value) -> i64 {
    let blocks = result["content"].as_array().into_iter().flatten();
    let texts = blocks.filter_map(|block| Some(block["text"].as_str()?.to_owned()));
    let texts = texts.chain(result.get("structuredContent").map(Value::to_string));
    texts.map(|text| tokenizer.encode_ordinary(&text).len() as i64).sum()
}

#[test]
fn estimate_is_within_15_percent_of_the_tokens_saved() {
    let Some(directory) = find_shared_data("servers") else { return };
    let files =
        fs::read_dir(directory).unwrap().flat_map(|server| fs::read_dir(server.unwrap().path()));
    let texts = files.flatten().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let samples = texts.map(|text| serde_json::from_str::<Value>(&text).unwrap());
    let samples: Vec<_> = samples.filter(|sample| sample["tool"].is_string()).collect();
    let tokenizer = tiktoken_rs::o200k_base().unwrap();
    let original_counts: Vec<_> =
        samples.iter().map(|sample| count_tokens(&tokenizer, &sample["result"])).collect();
    let gateway = Gateway::start("version: 1\n");

    let mut errors = Vec::new();
    for (round, intent) in [Value::Null, json!([])].into_iter().enumerate() {
        let mut counted = 0;
        for (sample, original_count) in samples.iter().zip(&original_counts) {
            gateway.server.set_result(sample["result"].clone());
            let tool = sample["tool"].as_str().unwrap();
            let response = gateway.create_client().call(tool, json!({ "weir_intent": intent }));
            counted += original_count - count_tokens(&tokenizer, &response.json()["result"]);
        }
        let calls =
            gateway.wait_for_calls((round + 1) * samples.len()).split_off(round * samples.len());
        let trims = calls.iter().map(|call| call.outcome.trim.clone().unwrap_or_default());
        let sum = |measure: fn(Trim) -> u64| trims.clone().map(measure).sum::<u64>() as i64;
        let (bytes, whitespace) =
            (sum(|trim| trim.bytes_saved), sum(|trim| trim.whitespace_bytes_saved));
        let estimated = estimate_tokens(bytes, whitespace);
        println!("intent {intent}: {bytes} bytes saved, {whitespace} of them indentation");
        println!("  estimated {estimated} tokens, counted {counted}");
        errors.push((estimated as f64 / counted as f64 - 1.0).abs());
    }
    assert!(errors.iter().all(|&error| error <= MAX_RELATIVE_ERROR), "{errors:?}");
}
