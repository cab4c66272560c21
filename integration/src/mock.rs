//! A scriptable MCP server, on HTTP/1.1 and HTTP/2.

use std::{
    fmt::Display,
    io,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use http_body_util::BodyExt;
use hyper::{HeaderMap, body::Incoming};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use crate::{Body, body::BoxedBody, mcp, server::Server};

/// A request as the mock server received it.
#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: String,
    /// The path, including the query string.
    pub path: String,
    pub version: hyper::Version,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub trailers: HeaderMap,
}

impl ReceivedRequest {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Parses the body, and returns `Null` if it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.text().trim_start_matches('\u{feff}')).unwrap_or_default()
    }

    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Builds the JSON-RPC response to this request.
    pub fn build_response(&self, result: Value) -> Value {
        json!({ "jsonrpc": "2.0", "id": self.json()["id"], "result": result })
    }
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: Vec<(String, String)>,
    body: Body,
    delay: Duration,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Body>) -> Self {
        Self { status, headers: Vec::new(), body: body.into(), delay: Duration::ZERO }
    }

    pub fn accepted() -> Self {
        Self::new(202, Body::new())
    }

    pub fn json(message: impl Display) -> Self {
        Self::json_body(message.to_string())
    }

    pub fn json_body(body: impl Into<Body>) -> Self {
        Self::new(200, body).header("content-type", "application/json")
    }

    /// Builds an SSE response with one event per message.
    pub fn sse(messages: impl IntoIterator<Item = impl Display>) -> Self {
        Self::sse_body(messages.into_iter().fold(Body::new(), Body::event))
    }

    pub fn sse_body(body: impl Into<Body>) -> Self {
        Self::new(200, body).header("content-type", "text/event-stream")
    }

    pub fn status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    /// Replaces an earlier header of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.retain(|(earlier, _)| earlier != name);
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Delays the response headers by `delay`.
    pub fn delay(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// The default handler: returns the text `ok` for a request, and 202 for any other message.
    pub fn ok(request: &ReceivedRequest) -> Self {
        let message = request.json();
        if message.get("id").is_some() && message.get("method").is_some() {
            Self::json(request.build_response(mcp::build_text_result("ok")))
        } else {
            Self::accepted()
        }
    }
}

type Handler = Arc<dyn Fn(&ReceivedRequest) -> Reply + Send + Sync>;

struct State {
    handler: Handler,
    /// `None` when recording is disabled.
    received: Option<Vec<ReceivedRequest>>,
    aborted: Vec<ReceivedRequest>,
}

impl Default for State {
    fn default() -> Self {
        Self { handler: Arc::new(Reply::ok), received: Some(Vec::new()), aborted: Vec::new() }
    }
}

/// A mock MCP server. Like real servers, it reads the complete request before it responds.
pub struct MockServer {
    pub address: SocketAddr,
    state: Arc<Mutex<State>>,
    _server: Server,
}

impl MockServer {
    pub fn start() -> Self {
        Self::listen(None)
    }

    pub fn start_tls(config: rustls::ServerConfig) -> Self {
        Self::listen(Some(TlsAcceptor::from(Arc::new(config))))
    }

    fn listen(tls: Option<TlsAcceptor>) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let server = Server::start(tls, move |request| handle_request(shared.clone(), request));
        Self { address: server.address, state, _server: server }
    }

    pub fn get_url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub fn set_handler(&self, handler: impl Fn(&ReceivedRequest) -> Reply + Send + Sync + 'static) {
        self.state.lock().unwrap().handler = Arc::new(handler);
    }

    /// Sends `reply` in response to every request.
    pub fn set_reply(&self, reply: Reply) {
        self.set_handler(move |_| reply.clone());
    }

    /// Responds to every request with `result`, under the request's id.
    pub fn set_result(&self, result: Value) {
        self.set_handler(move |request| Reply::json(request.build_response(result.clone())));
    }

    pub fn list_requests(&self) -> Vec<ReceivedRequest> {
        self.state.lock().unwrap().received.clone().unwrap_or_default()
    }

    #[track_caller]
    pub fn get_last_request(&self) -> ReceivedRequest {
        self.list_requests().pop().expect("the server received nothing")
    }

    /// Lists the requests that were aborted, with their partial bodies.
    pub fn list_aborted_requests(&self) -> Vec<ReceivedRequest> {
        self.state.lock().unwrap().aborted.clone()
    }

    /// Stops recording requests until the next `reset`, to bound memory under load.
    pub fn disable_recording(&self) {
        self.state.lock().unwrap().received = None;
    }

    pub fn reset(&self) {
        *self.state.lock().unwrap() = State::default();
    }
}

async fn handle_request(
    state: Arc<Mutex<State>>,
    request: hyper::Request<Incoming>,
) -> io::Result<hyper::Response<BoxedBody>> {
    let (head, mut body) = request.into_parts();
    let mut received = ReceivedRequest {
        method: head.method.to_string(),
        path: head.uri.path_and_query().map(ToString::to_string).unwrap_or_default(),
        version: head.version,
        headers: head.headers,
        body: Vec::new(),
        trailers: HeaderMap::new(),
    };
    while let Some(frame) = body.frame().await {
        match frame.map(hyper::body::Frame::into_data) {
            Ok(Ok(data)) => received.body.extend_from_slice(&data),
            Ok(Err(frame)) => received.trailers = frame.into_trailers().unwrap_or_default(),
            Err(error) => {
                let mut state = state.lock().unwrap();
                if state.received.is_some() {
                    state.aborted.push(received);
                }
                return Err(io::Error::other(error));
            }
        }
    }
    // The request is recorded before the handler runs, so it is visible with the handler's effects.
    let handler = {
        let mut state = state.lock().unwrap();
        state.received.iter_mut().for_each(|requests| requests.push(received.clone()));
        state.handler.clone()
    };
    let reply = handler(&received);
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let mut response = hyper::Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    let body = reply.body.into_boxed(response.headers_mut().unwrap());
    Ok(response.body(body).unwrap())
}
