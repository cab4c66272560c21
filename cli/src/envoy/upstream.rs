//! The URL of an MCP server.

use std::str::FromStr;

use anyhow::{Context, bail, ensure};
use ureq::http::Uri;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Upstream {
    pub tls: bool,
    /// A host name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
    /// The value for the `Host` header.
    pub authority: String,
    /// The path and query, which are only displayed: request paths are forwarded unchanged.
    pub path: String,
}

impl Upstream {
    pub fn is_loopback(&self) -> bool {
        weir_collector::net::is_loopback(&self.host)
    }
}

impl FromStr for Upstream {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        const EXPECTED: &str = "expected a URL such as http://localhost:3000/mcp";
        let uri: Uri = text.parse().context(EXPECTED)?;
        let (tls, default_port) = match uri.scheme_str() {
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            _ => bail!(EXPECTED),
        };
        let authority = uri.authority().filter(|it| !it.host().is_empty()).context(EXPECTED)?;
        ensure!(!authority.as_str().contains('@'), "the URL must not contain credentials");
        let port = if authority.as_str() == authority.host() {
            default_port
        } else {
            authority.port_u16().filter(|&port| port != 0).context("port must be 1 to 65535")?
        };
        Ok(Self {
            tls,
            host: authority.host().trim_matches(['[', ']']).to_ascii_lowercase(),
            port,
            authority: authority.to_string(),
            path: uri.path_and_query().map_or_else(String::new, ToString::to_string),
        })
    }
}

#[cfg(test)]
#[path = "upstream_tests.rs"]
mod tests;
