//! The HTTP client that all HTTP receivers share.

use std::{fs, io::Read, path::Path, time::Duration};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use ureq::{
    Agent, Proxy,
    http::{HeaderName, HeaderValue, StatusCode, Uri, header},
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use super::{
    receiver::{DeliveryError, RetryAction},
    secret::ValueSource,
};
use crate::{Error, net};

const MAX_RESPONSE_BYTES: u64 = 64 << 10;
/// Caps `Retry-After`, so that one incorrect header cannot suspend a sink for days.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub struct Endpoint {
    agent: Agent,
    /// The URL may contain a secret and must not be logged.
    pub url: String,
    /// Each header's name, value prefix and value source.
    headers: Vec<(HeaderName, String, ValueSource)>,
}

pub struct HttpResponse {
    pub status: StatusCode,
    pub body: Vec<u8>,
    retry_after: Duration,
    is_html: bool,
}

impl Endpoint {
    /// Creates the client. `default_path` is appended if `url` has no path.
    pub fn new(
        url: &str,
        default_path: &str,
        timeout: Duration,
        ca_file: Option<&Path>,
    ) -> Result<Self, String> {
        let is_http = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https"));
        let uri = url
            .parse()
            .ok()
            .filter(is_http)
            .ok_or("`url` is not an http:// or https:// address")?;
        let roots = ca_file.map_or(Ok(RootCerts::PlatformVerifier), read_root_certificates)?;
        let config = Agent::config_builder()
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            // Credentials and records are sent only to the configured URL.
            .max_redirects(0)
            .proxy(Proxy::try_from_env().filter(|_| !uri.host().is_some_and(net::is_loopback)))
            .user_agent(concat!("mcp-weir/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        let url = match (uri.path(), uri.query()) {
            ("/", None) => format!("{}{default_path}", url.trim_end_matches('/')),
            _ => url.to_owned(),
        };
        Ok(Self { agent: config.build().into(), url, headers: Vec::new() })
    }

    pub fn add_header(
        &mut self,
        name: &str,
        prefix: &str,
        value: ValueSource,
    ) -> Result<(), String> {
        let name: HeaderName = name
            .parse()
            .map_err(|_| format!("`headers` key {name:?} is not a valid HTTP header name"))?;
        if self.headers.iter().any(|(earlier, ..)| *earlier == name) {
            return Err(format!("the header `{name}` is set twice"));
        }
        build_header_value(&name, prefix, &value)?;
        self.headers.push((name, prefix.to_owned(), value));
        Ok(())
    }

    pub fn post(
        &self,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<HttpResponse, DeliveryError> {
        self.post_to(&self.url, headers, body)
    }

    pub fn post_to(
        &self,
        url: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<HttpResponse, DeliveryError> {
        let mut request = self.agent.post(url);
        for (name, prefix, source) in &self.headers {
            request = request.header(name, build_header_value(name, prefix, source)?);
        }
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let (head, response_body) =
            request.send(body).map_err(convert_transport_error)?.into_parts();
        let mut body = Vec::new();
        let read = response_body.into_reader().take(MAX_RESPONSE_BYTES).read_to_end(&mut body);
        read.map_err(|cause| convert_transport_error(cause.into()))?;
        let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        Ok(HttpResponse {
            status: head.status,
            body,
            retry_after: text(header::RETRY_AFTER).and_then(parse_retry_after).unwrap_or_default(),
            is_html: text(header::CONTENT_TYPE).is_some_and(|kind| kind.starts_with("text/html")),
        })
    }
}

impl HttpResponse {
    /// Returns the default error for this status, whose action is to wait and retry.
    pub fn to_error(&self) -> DeliveryError {
        let hint = match self.status.as_u16() {
            200..=299 => " with a web page; check `url`",
            300..=399 => "; redirects are not followed, so correct `url`",
            401 | 403 => "; check the credentials",
            404 | 405 => "; check `url`",
            _ => "",
        };
        let reason = format!("the receiver returned status {}{hint}", self.status.as_u16());
        DeliveryError { action: RetryAction::Wait(self.retry_after.min(MAX_RETRY_AFTER)), reason }
    }

    pub fn to_error_with_action(&self, remedy: RetryAction) -> DeliveryError {
        DeliveryError { action: remedy, ..self.to_error() }
    }

    /// Checks the response to a batch request. An HTML body is an error, because a login page also
    /// has status 200.
    pub fn check_batch_status(&self) -> Result<(), DeliveryError> {
        match self.status {
            status if status.is_success() && !self.is_html => Ok(()),
            StatusCode::PAYLOAD_TOO_LARGE => {
                Err(self.to_error_with_action(RetryAction::SplitRequest))
            }
            _ => Err(self.to_error()),
        }
    }
}

fn build_header_value(
    name: &HeaderName,
    prefix: &str,
    source: &ValueSource,
) -> Result<HeaderValue, String> {
    let key = if prefix.is_empty() { name.as_str() } else { "token" };
    let text = source.read(key)?;
    // The stored token may already include the scheme prefix.
    let value = format!("{prefix}{}", text.strip_prefix(prefix).unwrap_or(&text));
    let mut value =
        HeaderValue::from_str(&value).map_err(|_| format!("`{key}` is not one line of text"))?;
    value.set_sensitive(true);
    Ok(value)
}

/// Parses `Retry-After`, which is a number of seconds or an HTTP date.
fn parse_retry_after(header: &str) -> Option<Duration> {
    header.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(header).ok()?;
        date.duration_since(Timestamp::now()).try_into().ok()
    })
}

/// Describes `error` without the variants whose text can contain the URL or the response.
fn convert_transport_error(error: ureq::Error) -> DeliveryError {
    use ureq::Error::{
        ConnectProxyFailed, ConnectionFailed, HostNotFound, Io, Rustls, Timeout, Tls,
    };
    match error {
        Timeout(_) => "the request to the receiver timed out".to_owned(),
        Io(_) | Rustls(_) | Tls(_) | HostNotFound | ConnectionFailed => {
            format!("the receiver cannot be reached ({error})")
        }
        ConnectProxyFailed(_) => "the proxy refused the connection".to_owned(),
        _ => "the receiver's response is not HTTP".to_owned(),
    }
    .into()
}

fn read_root_certificates(path: &Path) -> Result<RootCerts, String> {
    let pem = fs::read(path).map_err(|cause| Error::in_file(path, cause).to_string())?;
    let certificate =
        |item| if let Ok(PemItem::Certificate(found)) = item { Some(found) } else { None };
    let found: Vec<_> = parse_pem(&pem).filter_map(certificate).collect();
    if found.is_empty() {
        return Err(format!("{} contains no PEM certificate", path.display()));
    }
    Ok(RootCerts::new_with_certs(&found))
}
