//! An HTTP client that sends exactly the specified headers and body.

use std::{fmt::Display, net::SocketAddr, sync::Arc};

use hyper::{
    body::Incoming,
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_util::either::Either;

use crate::{Body, RUNTIME, Response, Stream, mcp, response::Connection};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HttpVersion {
    #[default]
    One,
    Two,
}

/// A blocking client that opens a new connection for each request.
#[derive(Clone)]
pub struct Client {
    pub address: SocketAddr,
    http: HttpVersion,
    tls: Option<TlsConnector>,
    headers: Vec<(String, String)>,
}

impl Client {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, http: HttpVersion::One, tls: None, headers: Vec::new() }
            .header("accept", "application/json, text/event-stream")
    }

    pub fn http(self, http: HttpVersion) -> Self {
        Self { http, ..self }
    }

    pub fn tls(self, config: rustls::ClientConfig) -> Self {
        Self { tls: Some(Arc::new(config).into()), ..self }
    }

    /// Sets a header for every request. Replaces an earlier header of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(earlier, _)| earlier != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends a `tools/call` request with id 1.
    pub fn call(&self, tool: &str, arguments: Value) -> Response {
        self.send(mcp::build_call(tool, arguments))
    }

    pub fn send(&self, message: impl Display) -> Response {
        self.post(message.to_string()).send()
    }

    pub fn post(&self, body: impl Into<Body>) -> Request {
        Request { body: body.into(), ..self.request("POST") }
            .header("content-type", "application/json")
    }

    /// Builds a request to `/mcp` with no body.
    pub fn request(&self, method: &'static str) -> Request {
        Request { client: self.clone(), method, path: "/mcp".into(), body: Body::new() }
    }
}

#[derive(Clone)]
#[must_use]
pub struct Request {
    client: Client,
    method: &'static str,
    path: String,
    body: Body,
}

impl Request {
    pub fn path(self, path: &str) -> Self {
        Self { path: path.into(), ..self }
    }

    pub fn body(self, body: impl Into<Body>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Replaces an earlier header of that name.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { client: self.client.header(name, value), ..self }
    }

    pub fn repeat_header(mut self, name: &str, value: &str) -> Self {
        self.client.headers.push((name.into(), value.into()));
        self
    }

    /// Reads the response to its end, and panics if it is missing or truncated.
    #[track_caller]
    pub fn send(self) -> Response {
        self.try_send().expect("a complete response")
    }

    pub fn try_send(self) -> anyhow::Result<Response> {
        self.open().finish()
    }

    /// Starts sending and returns at once. Dropping the stream disconnects.
    pub fn open(self) -> Stream {
        Stream::new(RUNTIME.spawn(self.send_on_new_connection()))
    }

    async fn send_on_new_connection(
        self,
    ) -> anyhow::Result<(hyper::Response<Incoming>, Connection)> {
        let Client { address, http, tls, headers } = self.client;
        let mut request = hyper::Request::builder().method(self.method);
        request = match http {
            HttpVersion::One if headers.iter().any(|(name, _)| name == "host") => {
                request.uri(self.path)
            }
            HttpVersion::One => request.uri(self.path).header("host", address.to_string()),
            HttpVersion::Two => request.uri(format!("http://{address}{}", self.path)),
        };
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let body = self.body.into_boxed(request.headers_mut().expect("a valid request"));
        let request = request.body(body)?;

        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        let stream = TokioIo::new(match tls {
            Some(tls) => Either::Left(tls.connect("localhost".try_into()?, socket).await?),
            None => Either::Right(socket),
        });
        match http {
            HttpVersion::One => {
                let (mut sender, driver) = http1::handshake(stream).await?;
                let connection = Connection(tokio::spawn(driver).abort_handle());
                Ok((sender.send_request(request).await?, connection))
            }
            HttpVersion::Two => {
                let (mut sender, driver) = http2::handshake(TokioExecutor::new(), stream).await?;
                let connection = Connection(tokio::spawn(driver).abort_handle());
                Ok((sender.send_request(request).await?, connection))
            }
        }
    }
}
