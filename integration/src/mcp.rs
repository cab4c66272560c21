//! Builders of MCP's JSON-RPC messages. Requests and responses have id 1.

use serde_json::{Value, json};

pub fn build_request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

pub fn build_call(tool: &str, arguments: Value) -> Value {
    build_request("tools/call", json!({ "name": tool, "arguments": arguments }))
}

pub fn build_notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

pub fn build_response(result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "result": result })
}

pub fn build_error(code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "error": { "code": code, "message": message } })
}

/// Builds a tool result with one text block.
pub fn build_text_result(text: impl ToString) -> Value {
    json!({ "content": [{ "type": "text", "text": text.to_string() }] })
}

pub fn with_id(mut message: Value, id: impl Into<Value>) -> Value {
    message["id"] = id.into();
    message
}
