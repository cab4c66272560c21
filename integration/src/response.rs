//! HTTP responses, buffered or streamed.

use std::{fmt, mem};

use anyhow::Context;
use http_body_util::BodyExt;
use hyper::{HeaderMap, body::Incoming};
use serde_json::Value;
use tokio::task::{AbortHandle, JoinHandle};

use crate::{RUNTIME, TEST_TIMEOUT};

#[derive(Clone, Default)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
    pub trailers: HeaderMap,
}

impl Response {
    pub fn get_header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// Returns the non-empty data of each complete SSE event.
    pub fn parse_events(&self) -> Vec<String> {
        let text = self.text().replace("\r\n", "\n").replace('\r', "\n");
        let complete = text.rsplit_once("\n\n").map_or("", |(complete, _)| complete);
        let data = |event: &str| {
            let lines = event.lines().filter_map(|line| line.strip_prefix("data:"));
            lines.map(|data| data.strip_prefix(' ').unwrap_or(data)).collect::<Vec<_>>().join("\n")
        };
        let events = complete.trim_start_matches('\u{feff}').split("\n\n");
        events.map(data).filter(|data| !data.is_empty()).collect()
    }

    /// Parses the body as JSON, or else the data of each SSE event.
    pub fn parse_messages(&self) -> Vec<Value> {
        match serde_json::from_str(self.text().trim_start_matches('\u{feff}')) {
            Ok(message) => vec![message],
            Err(_) => {
                self.parse_events().iter().flat_map(|data| serde_json::from_str(data)).collect()
            }
        }
    }

    /// Returns the last message, which is the JSON-RPC response.
    #[track_caller]
    pub fn json(&self) -> Value {
        let Some(message) = self.parse_messages().pop() else { panic!("no JSON in {self:?}") };
        message
    }

    /// Returns the first text block of a tool result.
    #[track_caller]
    pub fn get_result_text(&self) -> String {
        let message = self.json();
        let Some(text) = message["result"]["content"][0]["text"].as_str() else {
            panic!("no text result in {self:?}")
        };
        text.to_owned()
    }

    #[track_caller]
    pub fn is_tool_error(&self) -> bool {
        self.json()["result"]["isError"] == true
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {:?} {:.2000}", self.status, self.headers, self.text())
    }
}

/// A connection task that is aborted on drop.
pub(crate) struct Connection(pub AbortHandle);

impl Drop for Connection {
    fn drop(&mut self) {
        self.0.abort();
    }
}

type Head = anyhow::Result<(hyper::Response<Incoming>, Connection)>;

/// An in-flight request whose response is read on demand.
pub struct Stream {
    head: JoinHandle<Head>,
    body: Option<(Incoming, Connection)>,
    /// The part of the response that has been read so far.
    pub response: Response,
    consumed_event_count: usize,
}

impl Stream {
    pub(crate) fn new(head: JoinHandle<Head>) -> Self {
        Self { head, body: None, response: Response::default(), consumed_event_count: 0 }
    }

    /// Returns true once the response headers have arrived or the request has failed.
    pub fn has_headers(&self) -> bool {
        self.head.is_finished()
    }

    /// Reads until the partial response satisfies `predicate`.
    #[track_caller]
    pub fn read_until(&mut self, predicate: impl Fn(&Response) -> bool) -> &Response {
        while !predicate(&self.response) {
            let read = self.read();
            assert!(matches!(read, Ok(true)), "{read:?} after {:?}", self.response);
        }
        &self.response
    }

    /// Waits for the response's headers.
    #[track_caller]
    pub fn wait_for_status(&mut self) -> u16 {
        self.read_until(|response| response.status != 0).status
    }

    /// Waits for the next SSE event that has data.
    #[track_caller]
    pub fn next_event(&mut self) -> String {
        let next = self.consumed_event_count;
        self.consumed_event_count += 1;
        self.read_until(|response| response.parse_events().len() > next).parse_events().remove(next)
    }

    #[track_caller]
    pub fn next_message(&mut self) -> Value {
        serde_json::from_str(&self.next_event()).expect("JSON in the event")
    }

    /// Reads to the end and returns the complete response, including consumed events.
    pub fn finish(mut self) -> anyhow::Result<Response> {
        while self.read().with_context(|| format!("after {:?}", self.response))? {}
        Ok(mem::take(&mut self.response))
    }

    /// Reads the headers or one frame. Returns false at the end of the stream.
    fn read(&mut self) -> anyhow::Result<bool> {
        let step = async {
            let Some((body, _)) = &mut self.body else {
                let (response, connection) = (&mut self.head).await??;
                let (head, body) = response.into_parts();
                (self.response.status, self.response.headers) = (head.status.into(), head.headers);
                self.body = Some((body, connection));
                return Ok(true);
            };
            let Some(frame) = body.frame().await else { return Ok(false) };
            match frame?.into_data() {
                Ok(data) => self.response.body.extend_from_slice(&data),
                Err(frame) => self.response.trailers = frame.into_trailers().unwrap_or_default(),
            }
            Ok(true)
        };
        RUNTIME.block_on(async { tokio::time::timeout(TEST_TIMEOUT, step).await })?
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.head.abort();
    }
}
