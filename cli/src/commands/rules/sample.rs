//! A tool result that a rule author saved to a file.

use serde_json::{Map, Value, json};
use tiktoken_rs::o200k_base_singleton;
use weir_engine::reshape::{DryCall, DryRun, EmbeddedJson};
use weir_engine::rules::Rules;
use weir_engine::wire::{INTENT_ARGUMENT, json::Document};

/// A sample tool result, as an MCP `CallToolResult`.
pub struct Sample(Value);

/// A sample after a dry run.
pub struct Reshaped {
    /// The result after trimming, in its original shape.
    pub trimmed: Sample,
    /// The result as the client would receive it.
    pub delivered: Sample,
    pub run: DryRun,
}

impl Sample {
    /// Accepts a whole JSON-RPC response, a tool result, or only the text that the tool returned.
    pub fn new(text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}');
        let saved: Value = serde_json::from_str(text).unwrap_or_default();
        let is_block = |block: &Value| block["type"] == "text" && block["text"].is_string();
        let is_result = |result: &&Value| {
            result["content"].as_array().is_some_and(|blocks| blocks.iter().any(is_block))
                || result.get("structuredContent").is_some()
        };
        let result = [&saved, &saved["result"]].into_iter().find(is_result).cloned();
        Self(result.unwrap_or_else(|| json!({ "content": [{ "type": "text", "text": text }] })))
    }

    /// Simulates a call of `tool`. `intent` is a question, or a JSON array of group names.
    pub fn reshape(
        &self,
        rules: &Rules,
        tool: &str,
        arguments: &Map<String, Value>,
        intent: &str,
    ) -> anyhow::Result<Reshaped> {
        anyhow::ensure!(
            self.0["isError"] != true,
            "the sample is an error, which is never trimmed"
        );
        let mut arguments = Value::Object(arguments.clone());
        if !intent.is_empty() {
            arguments[INTENT_ARGUMENT] =
                serde_json::from_str(intent).map_or(intent.into(), Value::Array);
        }
        let pinned_schema = rules.pins.get_output_schema(tool).map(|schema| &schema.json);
        let call = DryCall { tool, arguments: &arguments, pinned_schema };
        let run = rules.reshaper.dry_run(call, self.0.to_string().as_bytes())?;
        Ok(Reshaped {
            trimmed: Self(serde_json::from_slice(&run.trimmed)?),
            delivered: Self(serde_json::from_slice(&run.result)?),
            run,
        })
    }

    fn list_block_texts(&self) -> impl Iterator<Item = &str> {
        self.0["content"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|block| block["text"].as_str())
    }

    /// Returns every text that a model may read: the text blocks, then `structuredContent`.
    pub fn list_texts(&self) -> Vec<String> {
        let structured = self.0.get("structuredContent").map(Value::to_string);
        self.list_block_texts().map(str::to_owned).chain(structured).collect()
    }

    pub fn count_tokens(&self) -> usize {
        self.list_texts().iter().map(|text| count_tokens(text)).sum()
    }

    /// Returns the JSON in the text blocks, or else the `structuredContent`.
    pub fn parse_documents(&self) -> Vec<Value> {
        let embedded =
            self.list_block_texts().filter_map(|text| EmbeddedJson::find(text.as_bytes()));
        let mut documents: Vec<_> = embedded
            .filter_map(|json| serde_json::from_slice(json.document.root().raw()).ok())
            .collect();
        if documents.is_empty() {
            documents.extend(self.0.get("structuredContent").cloned());
        }
        documents
    }

    /// Returns the parse error of the first text that starts like JSON.
    pub fn find_syntax_error(&self) -> Option<String> {
        let text =
            self.list_block_texts().find(|text| text.trim_start().starts_with(['{', '[']))?;
        Some(Document::parse(text.as_bytes()).err()?.to_string())
    }
}

pub fn count_tokens(text: &str) -> usize {
    o200k_base_singleton().encode_ordinary(text).len()
}

/// Returns a text such as `1200 -> 300 tokens (75% saved)`.
pub fn format_saving(tokens_before: usize, tokens_after: usize) -> String {
    let percent = 100 * tokens_before.saturating_sub(tokens_after) / tokens_before.max(1);
    format!("{tokens_before} -> {tokens_after} tokens ({percent}% saved)")
}
