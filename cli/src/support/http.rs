//! HTTP clients.

use std::time::Duration;

use anyhow::Context;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use ureq::{
    Agent, Proxy,
    http::{HeaderName, HeaderValue, Request, Response, header::HOST},
    tls::{RootCerts, TlsConfig},
};

/// Builds a client that sends credentials only to `url`: it follows no redirects, and uses a proxy
/// only for `https` URLs.
pub fn build_agent(url: &str) -> Agent {
    Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(Proxy::try_from_env().filter(|_| url.starts_with("https://")))
        .timeout_global(Some(Duration::from_secs(30)))
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .build()
        .into()
}

pub type Header = (HeaderName, HeaderValue);

/// Parses a `--header` argument.
pub fn parse_header(text: &str) -> anyhow::Result<Header> {
    let (name, value) = text.split_once(':').context("expected a header as `Name: value`")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

/// Sends one HTTP/1.1 request to `localhost` over `stream`, such as a Unix socket.
pub async fn send_over_stream(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    mut request: Request<String>,
    timeout: Duration,
) -> anyhow::Result<Response<String>> {
    request.headers_mut().insert(HOST, HeaderValue::from_static("localhost"));
    let exchange = async {
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let (parts, body) = sender.send_request(request).await?.into_parts();
        let body = String::from_utf8(body.collect().await?.to_bytes().into())?;
        Ok(Response::from_parts(parts, body))
    };
    tokio::time::timeout(timeout, exchange).await?
}
