//! Checks that `serde_json` reads every message that the filter accepts as JSON-RPC in the same
//! way.

#![no_main]

use serde_json::Value as Tree;
use weir_engine::wire::{
    json::{Document, Value},
    rpc,
};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(document) = Document::parse(bytes) else { return };
    let Ok(messages) = rpc::parse_messages(&document) else { return };
    let expected = match serde_json::from_slice(bytes) {
        Ok(Tree::Array(batch)) => batch,
        Ok(message) => vec![message],
        Err(_) => return,
    };
    assert_eq!(messages.len(), expected.len());
    let build_tree = |value: Option<Value<'_>>| {
        value.map(|value| serde_json::from_slice::<Tree>(value.raw()).unwrap())
    };
    for (message, expected) in messages.iter().zip(&expected) {
        assert_eq!(
            message.method.as_deref().unwrap_or(""),
            expected["method"].as_str().unwrap_or("")
        );
        for (actual, key) in
            [(message.id, "id"), (message.params, "params"), (message.result, "result")]
        {
            assert_eq!(build_tree(actual).as_ref(), expected.get(key));
        }
        assert_eq!(build_tree(message.error).unwrap_or_default(), expected["error"]);
    }
});
