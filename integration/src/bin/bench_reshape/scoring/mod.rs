//! Scores reshaping on the shared data: the answers that survive, and the tokens saved.

pub mod cases;
pub mod figures;

use std::{cell::RefCell, collections::HashMap};

use serde_json::{Value, json};
use tiktoken_rs::o200k_base_singleton;
use weir_engine::reshape::{DryCall, Reshaper, expand};
use weir_integration::{Gateway, mcp};

use cases::{Case, Leaf};

/// The filter under test.
pub enum Proxy<'a> {
    Envoy(&'a Gateway),
    /// The engine's dry run, which is quicker.
    Native(&'a Reshaper),
}

impl Proxy<'_> {
    /// Returns what the client receives when the server returns `result`.
    pub fn call_tool(&self, tool: &str, arguments: Value, result: Value) -> Value {
        match self {
            Self::Envoy(gateway) => {
                gateway.server.set_result(result);
                gateway.create_client().call(tool, arguments).json()["result"].take()
            }
            Self::Native(reshaper) => {
                let call = DryCall { tool, arguments: &arguments, pinned_schema: None };
                let run = reshaper.dry_run(call, result.to_string().as_bytes()).unwrap();
                serde_json::from_slice(&run.result).unwrap()
            }
        }
    }

    /// Returns the array of definitions that the client receives when the server lists `tools`.
    pub fn list_tools(&self, tools: &Value) -> Value {
        match self {
            Self::Envoy(gateway) => {
                gateway.server.set_result(json!({ "tools": tools }));
                let request = mcp::build_request("tools/list", json!({}));
                gateway.create_client().send(request).json()["result"]["tools"].take()
            }
            Self::Native(reshaper) => {
                let advertise = |tool: &Value| -> Value {
                    let definition = reshaper.dry_advertise(tool.to_string().as_bytes()).unwrap();
                    serde_json::from_slice(&definition).unwrap()
                };
                tools.as_array().unwrap().iter().map(advertise).collect()
            }
        }
    }

    /// Returns the advertised groups of `tool`, without `all`.
    pub fn list_groups(&self, tool: &str) -> Value {
        let listed =
            self.list_tools(&json!([{ "name": tool, "inputSchema": { "type": "object" } }]));
        let names =
            listed[0]["inputSchema"]["properties"]["weir_intent"]["items"]["enum"].as_array();
        names.into_iter().flatten().filter(|name| *name != "all").cloned().collect()
    }

    pub fn score_case<'c>(&self, case: &'c Case, intent: Value) -> Score<'c> {
        let result = mcp::build_text_result(&case.body.minified);
        let blocks =
            list_text_blocks(&self.call_tool(&case.tool, json!({ "weir_intent": intent }), result));
        let expanded: Value =
            serde_json::from_slice(&expand(blocks[0].as_bytes()).unwrap()).unwrap();
        let lost = case.find_lost(|leaf| expanded.pointer(&leaf.pointer) == Some(&leaf.value));
        Score { case, lost, blocks }
    }
}

/// The outcome of one case.
pub struct Score<'c> {
    pub case: &'c Case,
    /// A value that the answer needs and that was not delivered.
    pub lost: Option<&'c Leaf>,
    /// The delivered text blocks.
    pub blocks: Vec<String>,
}

impl Score<'_> {
    pub fn describe_loss(&self) -> Option<String> {
        let Case { body, question, .. } = self.case;
        Some(format!("{}: {question:?} loses {}", body.name, self.lost?.path))
    }

    /// Returns the groups that the notice names.
    pub fn list_omitted_groups(&self) -> Value {
        let names = self.blocks.get(1).and_then(|it| it.strip_prefix("Omitted: ")?.split_once('.'));
        names.into_iter().flat_map(|(names, _)| names.split(", ")).collect()
    }
}

/// The share of tokens saved, in percent.
#[derive(Clone, Copy)]
pub struct Saving {
    pub pooled: f64,
    pub median: f64,
}

impl Saving {
    /// `counts` holds the tokens of each case, before and after.
    pub fn from_counts(counts: &[(usize, usize)]) -> Self {
        let to_percent =
            |(before, after): (usize, usize)| 100.0 - 100.0 * after as f64 / before.max(1) as f64;
        let mut shares: Vec<_> = counts.iter().copied().map(to_percent).collect();
        shares.sort_by(f64::total_cmp);
        let get_share = |index: usize| shares.get(index).copied().unwrap_or(0.0);
        Self {
            pooled: to_percent(counts.iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1))),
            median: get_share(shares.len().saturating_sub(1) / 2)
                .midpoint(get_share(shares.len() / 2)),
        }
    }

    /// Counts only the everyday cases.
    pub fn from_scores(scores: &[Score<'_>]) -> Self {
        let counts = scores.iter().filter(|score| score.case.is_everyday).map(|score| {
            (count_tokens(&score.case.body.minified), count_block_tokens(&score.blocks))
        });
        Self::from_counts(&counts.collect::<Vec<_>>())
    }
}

/// Counts `o200k_base` tokens. Many cases deliver the same text, so counts are cached.
pub fn count_tokens(text: &str) -> usize {
    thread_local!(static COUNTS: RefCell<HashMap<String, usize>> = RefCell::default());
    COUNTS.with_borrow_mut(|counts| {
        *counts
            .entry(text.to_owned())
            .or_insert_with(|| o200k_base_singleton().encode_ordinary(text).len())
    })
}

pub fn count_block_tokens(blocks: &[String]) -> usize {
    blocks.iter().map(|block| count_tokens(block)).sum()
}

pub fn list_text_blocks(result: &Value) -> Vec<String> {
    let blocks = result["content"].as_array().into_iter().flatten();
    blocks.filter_map(|block| Some(block["text"].as_str()?.to_owned())).collect()
}
