//! An HTTP client for the dashboard's approvals API.

use std::env;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;
use weir_collector::files;

use super::{Args, escape_text};

const TOKEN_VARIABLE: &str = "WEIR_TOKEN";

pub struct ApiClient {
    url: String,
    token: Option<String>,
}

impl ApiClient {
    pub fn new(args: &Args) -> Result<Self> {
        let find_running_url = || {
            crate::commands::dashboard::find_running_url(&args.data).context(
                "no dashboard runs on this data directory; specify one with --dashboard URL",
            )
        };
        let url = args.dashboard.clone().map_or_else(find_running_url, Ok)?;
        let url = url.trim().trim_end_matches('/');
        ensure!(url.contains("://"), "--dashboard is a URL, such as http://127.0.0.1:7412");
        let token = args.token_file.as_deref().map(files::read_text).transpose()?;
        let token =
            token.or(env::var(TOKEN_VARIABLE).ok()).filter(|token| !token.trim().is_empty());
        Ok(Self { url: url.into(), token })
    }

    pub fn send(&self, path: &str, body: Option<Value>) -> Result<Value> {
        ensure!(
            body.is_none() || self.token.is_some(),
            "give an approver's token in {TOKEN_VARIABLE} or --token-file"
        );
        let mut request = ureq::http::Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{}/api/v1/approvals{path}", self.url))
            .header("content-type", "application/json");
        if let Some(token) = &self.token {
            request = request.header("authorization", format!("Bearer {}", token.trim()));
        }
        let request = request.body(body.map(|body| body.to_string()).unwrap_or_default());
        let request = request.context("the dashboard's URL or the token is malformed")?;
        let sent = crate::support::http::build_agent(&self.url).run(request);
        let mut response = sent.with_context(|| format!("cannot reach {}", self.url))?;
        let status = response.status();
        let reply: Value = (response.body_mut().read_json())
            .map_err(|_| anyhow!("{} returned status {status} with a non-JSON body", self.url))?;
        match status.as_u16() {
            200 => Ok(reply),
            401 if self.token.is_none() => {
                bail!("give your token in {TOKEN_VARIABLE} or --token-file")
            }
            _ => bail!("{}", escape_text(&reply["error"])),
        }
    }
}
