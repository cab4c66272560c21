//! The two trimmers that mcp-weir is compared with. `scripts/tools.sh peers` installs them.

use std::fs;
use std::io::{BufRead, BufReader, Write, stdin};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};
use tiktoken_rs::o200k_base_singleton;
use weir_integration::{get_repository_root, mcp};

use crate::scoring::{Score, cases::Case, list_text_blocks};

/// The flag that runs this program as the upstream server of mcp-compressor.
pub const SERVE_FLAG: &str = "--echo-server";

/// The name under which `tiktoken` caches `o200k_base`.
const CACHED_VOCABULARY: &str = "fb374d419588a4632f3f557e76b4b70aebbca790";

const HEADROOM: &str = "
import json, sys
from headroom.integrations.mcp.server import compress_tool_result
for line in sys.stdin:
    print(json.dumps(compress_tool_result(**json.loads(line))), flush=True)
";

/// A child process that responds to each line of JSON with one line.
struct Peer {
    child: Child,
    responses: BufReader<ChildStdout>,
    _home: TempDir,
}

impl Peer {
    fn start(program: &str, arguments: &[&str], home: TempDir) -> anyhow::Result<Self> {
        let program = get_repository_root().join(".tools/peers/bin").join(program);
        anyhow::ensure!(program.exists(), "not installed; run `scripts/tools.sh peers`");
        let mut child = Command::new(program)
            .args(arguments)
            .current_dir(&home)
            .envs(["HOME", "TMPDIR", "TIKTOKEN_CACHE_DIR"].map(|name| (name, home.path())))
            .envs([("HEADROOM_BEACON", "off"), ("HEADROOM_OFFLINE", "1")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let responses = BufReader::new(child.stdout.take().unwrap());
        Ok(Self { child, responses, _home: home })
    }

    fn send_message(&mut self, message: &Value) -> anyhow::Result<()> {
        Ok(self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes())?)
    }

    fn send_request(&mut self, message: &Value) -> anyhow::Result<Value> {
        self.send_message(message)?;
        let mut line = String::new();
        self.responses.read_line(&mut line)?;
        serde_json::from_str(&line).context("the peer exited without a response")
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn score_mcp_compressor<'c>(cases: &'c [Case]) -> anyhow::Result<Vec<Score<'c>>> {
    let server = std::env::current_exe()?.display().to_string();
    let mut peer =
        Peer::start("mcp-compressor", &["--shrinkfit", "--", &server, SERVE_FLAG], tempdir()?)?;
    let client = json!({ "name": "bench", "version": "1" });
    let parameters =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    peer.send_request(&mcp::build_request("initialize", parameters))?;
    peer.send_message(&mcp::build_notification("notifications/initialized", json!({})))?;
    let tools = peer.send_request(&mcp::build_request("tools/list", json!({})))?;
    let mut names = tools["result"]["tools"].as_array().into_iter().flatten();
    let invoke = names
        .find_map(|tool| tool["name"].as_str().filter(|name| name.ends_with("invoke_tool")))
        .context("the peer lists no `invoke_tool`")?;
    let score = |case: &'c Case| {
        let input = json!({ "tool_name": "echo", "tool_input": { "text": case.body.minified } });
        let response = peer.send_request(&mcp::build_call(invoke, input))?;
        Ok(score_reshaped(case, list_text_blocks(&response["result"])))
    };
    cases.iter().map(score).collect()
}

pub fn score_headroom<'c>(cases: &'c [Case]) -> anyhow::Result<Vec<Score<'c>>> {
    let home = tempdir()?;
    fs::write(home.path().join(CACHED_VOCABULARY), format_tokenizer_vocabulary())?;
    let mut peer = Peer::start("python", &["-c", HEADROOM], home)?;
    let score = |case: &'c Case| {
        let Case { body, tool, question, .. } = case;
        let call = json!({ "content": body.minified, "tool_name": tool, "user_query": question });
        Ok(score_reshaped(case, vec![serde_json::from_value(peer.send_request(&call)?)?]))
    };
    cases.iter().map(score).collect()
}

/// Headroom's tokenizer would download this vocabulary, even in offline mode.
fn format_tokenizer_vocabulary() -> String {
    let token = |rank| Some((rank, o200k_base_singleton().decode_bytes(&[rank]).ok()?));
    let line = |(rank, bytes)| format!("{} {rank}\n", BASE64_STANDARD.encode(bytes));
    (0..).map_while(token).map(line).collect()
}

/// The peers change the shape, so a value counts as kept if it is_in_output anywhere.
fn score_reshaped(case: &Case, blocks: Vec<String>) -> Score<'_> {
    let output = blocks.concat();
    let is_in_output = |value: &Value| {
        let encoded = value.to_string();
        value.as_str().is_some_and(|text| output.contains(text) || case.body.minified == output)
            || output.contains(encoded.trim_matches('"'))
    };
    Score { case, lost: case.find_lost(|leaf| is_in_output(&leaf.value)), blocks }
}

/// An MCP server on standard input, whose one tool returns its argument.
pub fn serve_echo() -> anyhow::Result<()> {
    for line in stdin().lines() {
        let message: Value = serde_json::from_str(&line?)?;
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
        let response = match message["method"].as_str() {
            _ if message.get("id").is_none() => continue,
            Some("initialize") => mcp::build_response(json!({
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "echo", "version": "1" },
            })),
            Some("tools/list") => {
                mcp::build_response(json!({ "tools": [{ "name": "echo", "inputSchema": schema }] }))
            }
            Some("tools/call") => {
                let text = message["params"]["arguments"]["text"].as_str().unwrap_or_default();
                mcp::build_response(mcp::build_text_result(text))
            }
            _ => mcp::build_error(-32601, "Unknown method"),
        };
        println!("{}", mcp::with_id(response, message["id"].clone()));
    }
    Ok(())
}
