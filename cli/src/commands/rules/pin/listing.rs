//! Fetches a server's tool definitions and preserves their exact bytes.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use weir_engine::limits::MAX_MESSAGE_BYTES;
use weir_engine::wire::sse::{Event, FrameBoundaryFinder};
use weir_engine::wire::strip_bom;

use crate::envoy::Upstream;

const STATEFUL_REVISION: &str = "2025-11-25";
const STATELESS_REVISION: &str = "2026-07-28";
const MAX_PAGES: usize = 1_000;

type Tools = Vec<Box<RawValue>>;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Tools,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct RpcResponse {
    result: Option<Box<RawValue>>,
    error: Option<Value>,
}

pub fn parse_tools(text: &str) -> anyhow::Result<Tools> {
    let document: &RawValue = serde_json::from_slice(strip_bom(text.as_bytes()))
        .context("the list of tools is not JSON")?;
    if document.get().starts_with('[') {
        return Ok(serde_json::from_str(document.get())?);
    }
    let result = serde_json::from_str::<RpcResponse>(document.get())?.result;
    let page: Page = serde_json::from_str(result.as_deref().unwrap_or(document).get())
        .context("the input is not a `tools/list` response")?;
    ensure!(page.next_cursor.is_none(), "this is one page of a longer list; use --upstream");
    Ok(page.tools)
}

pub fn fetch_tools(url: &str, headers: &[String]) -> anyhow::Result<Tools> {
    url.parse::<Upstream>().context("--upstream")?;
    let mut client = Client::new(url, headers)?;
    // The newest MCP revision has no handshake, so its servers may reject `initialize`.
    let initialize_error = client.initialize().err();
    let tools = client.list_tools().map_err(|error| initialize_error.unwrap_or(error));
    tools.context("cannot list the server's tools")
}

struct Client<'a> {
    agent: ureq::Agent,
    url: &'a str,
    headers: Vec<(String, String)>,
    revision: Option<String>,
}

impl<'a> Client<'a> {
    fn new(url: &'a str, headers: &[String]) -> anyhow::Result<Self> {
        let header = |line: &String| {
            let (name, value) = line.split_once(':').context("a header is `Name: value`")?;
            Ok((name.trim().into(), value.trim().into()))
        };
        let headers = headers.iter().map(header).collect::<anyhow::Result<_>>()?;
        Ok(Self { agent: crate::support::http::build_agent(url), url, headers, revision: None })
    }

    fn initialize(&mut self) -> anyhow::Result<()> {
        let params = json!({"protocolVersion": STATEFUL_REVISION, "capabilities": {}, "clientInfo": build_client_info()});
        let result: Value = serde_json::from_str(self.send_request("initialize", params)?.get())?;
        self.revision =
            Some(result["protocolVersion"].as_str().unwrap_or(STATEFUL_REVISION).into());
        self.post(&json!({"jsonrpc": "2.0", "method": "notifications/initialized"})).map(drop)
    }

    fn list_tools(&mut self) -> anyhow::Result<Tools> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        if self.revision.is_none() {
            self.revision = Some(STATELESS_REVISION.into());
            self.headers.push(("mcp-method".into(), "tools/list".into()));
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS_REVISION,
                "io.modelcontextprotocol/clientInfo": build_client_info(),
                "io.modelcontextprotocol/clientCapabilities": {},
            });
        }
        for _ in 0..MAX_PAGES {
            let page: Page =
                serde_json::from_str(self.send_request("tools/list", params.clone())?.get())?;
            tools.extend(page.tools);
            let Some(cursor) = page.next_cursor else { return Ok(tools) };
            params["cursor"] = cursor.into();
        }
        bail!("the list has more than {MAX_PAGES} pages")
    }

    fn send_request(&mut self, method: &str, params: Value) -> anyhow::Result<Box<RawValue>> {
        let id = format!("{method}{}", params["cursor"].as_str().unwrap_or_default());
        let response =
            self.post(&json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}))?;
        let is_stream = response.body().mime_type() == Some("text/event-stream");
        let body =
            BufReader::new(response.into_body().into_reader().take(MAX_MESSAGE_BYTES as u64));
        match if is_stream { read_first_response(body)? } else { serde_json::from_reader(body)? } {
            RpcResponse { result: Some(result), .. } => Ok(result),
            RpcResponse { error, .. } => bail!("{method} failed: {}", error.unwrap_or_default()),
        }
    }

    fn post(&mut self, message: &Value) -> anyhow::Result<ureq::http::Response<ureq::Body>> {
        let mut request =
            self.agent.post(self.url).header("accept", "application/json, text/event-stream");
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        if let Some(revision) = &self.revision {
            request = request.header("mcp-protocol-version", revision);
        }
        let response = request.content_type("application/json").send(message.to_string())?;
        ensure!(response.status().is_success(), "the server returned status {}", response.status());
        let session = response.headers().get("mcp-session-id").filter(|_| self.revision.is_none());
        if let Some(session) = session {
            self.headers.push(("mcp-session-id".into(), session.to_str()?.into()));
        }
        Ok(response)
    }
}

fn build_client_info() -> Value {
    json!({"name": "weir", "version": env!("CARGO_PKG_VERSION")})
}

/// Reads SSE events up to the first JSON-RPC response, skipping notifications.
fn read_first_response(mut stream: impl BufRead) -> anyhow::Result<RpcResponse> {
    let (mut ends, mut frame) = (FrameBoundaryFinder::default(), Vec::new());
    loop {
        let chunk = stream.fill_buf()?;
        ensure!(!chunk.is_empty(), "the server's stream ended without a response");
        let end = ends.find(chunk);
        let used = end.unwrap_or(chunk.len());
        frame.extend_from_slice(&chunk[..used]);
        stream.consume(used);
        if end.is_some() {
            match serde_json::from_slice::<RpcResponse>(&Event::parse(&frame).data) {
                Ok(response) if response.result.is_some() || response.error.is_some() => {
                    return Ok(response);
                }
                _ => frame.clear(),
            }
        }
    }
}
