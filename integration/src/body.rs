//! A scripted HTTP body, for requests and responses.

use std::{io, time::Duration};

use futures::{StreamExt, stream};
use http_body_util::{BodyExt, Full, StreamBody, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap,
    body::{Bytes, Frame},
    header::{HeaderName, HeaderValue},
};
use tokio::sync::watch;

pub(crate) type BoxedBody = UnsyncBoxBody<Bytes, io::Error>;

/// A latch that blocks a body's `wait` step until `open` is called.
#[derive(Clone, Default)]
pub struct Latch(watch::Sender<bool>);

impl Latch {
    pub fn open(&self) {
        self.0.send_replace(true);
    }
}

#[derive(Clone)]
enum Step {
    Chunk(Bytes),
    Pause(Duration),
    Wait(Latch),
    Trailers(HeaderMap),
    Abort,
}

/// A body of one chunk is sent with `content-length`; any other is streamed.
#[derive(Clone, Default)]
pub struct Body(Vec<Step>);

impl<T: Into<Vec<u8>>> From<T> for Body {
    fn from(bytes: T) -> Self {
        Self::new().chunk(bytes)
    }
}

impl Body {
    pub fn new() -> Self {
        Self::default()
    }

    /// Chunks of `size` bytes. Each is an HTTP chunk or a frame of its own, though Envoy may
    /// coalesce those that arrive in one read.
    pub fn chunks(bytes: impl AsRef<[u8]>, size: usize) -> Self {
        bytes.as_ref().chunks(size).fold(Self::new(), Self::chunk)
    }

    /// Splits `bytes` at `offset`, with a pause so that the two chunks arrive separately.
    pub fn split(bytes: impl AsRef<[u8]>, offset: usize) -> Self {
        let (head, tail) = bytes.as_ref().split_at(offset);
        Self::from(head).pause(Duration::from_millis(2)).chunk(tail)
    }

    pub fn chunk(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.append_step(Step::Chunk(bytes.into().into()))
    }

    /// Appends one SSE event.
    pub fn event(self, data: impl std::fmt::Display) -> Self {
        self.chunk(format!("event: message\ndata: {data}\n\n"))
    }

    pub fn pause(self, duration: Duration) -> Self {
        self.append_step(Step::Pause(duration))
    }

    pub fn wait(self, latch: &Latch) -> Self {
        self.append_step(Step::Wait(latch.clone()))
    }

    /// Repeats the steps `count` times without copying their bytes.
    pub fn repeat(self, count: usize) -> Self {
        Self(vec![self.0; count].concat())
    }

    /// Keeps the body open indefinitely.
    pub fn hang(self) -> Self {
        self.wait(&Latch::default())
    }

    pub fn trailer(self, name: &'static str, value: &'static str) -> Self {
        let field = (HeaderName::from_static(name), HeaderValue::from_static(value));
        self.append_step(Step::Trailers(HeaderMap::from_iter([field])))
    }

    /// Resets the stream, or closes the connection, after a pause that flushes earlier chunks.
    pub fn abort(self) -> Self {
        self.pause(Duration::from_millis(50)).append_step(Step::Abort)
    }

    fn append_step(mut self, step: Step) -> Self {
        self.0.push(step);
        self
    }

    /// Adds the `trailer` header, without which HTTP/1.1 trailers are not sent.
    pub(crate) fn into_boxed(self, headers: &mut HeaderMap) -> BoxedBody {
        if let Some(Step::Trailers(trailers)) = self.0.last() {
            for name in trailers.keys() {
                headers.append("trailer", name.clone().into());
            }
        }
        let single_chunk = match self.0.as_slice() {
            [] => Bytes::new(),
            [Step::Chunk(bytes)] => bytes.clone(),
            _ => return StreamBody::new(stream::iter(self.0).filter_map(run_step)).boxed_unsync(),
        };
        Full::new(single_chunk).map_err(|never| match never {}).boxed_unsync()
    }
}

async fn run_step(step: Step) -> Option<io::Result<Frame<Bytes>>> {
    match step {
        Step::Chunk(bytes) => return Some(Ok(Frame::data(bytes))),
        Step::Trailers(trailers) => return Some(Ok(Frame::trailers(trailers))),
        Step::Abort => return Some(Err(io::ErrorKind::ConnectionAborted.into())),
        Step::Pause(time) => tokio::time::sleep(time).await,
        Step::Wait(latch) => drop(latch.0.subscribe().wait_for(|&open| open).await),
    }
    None
}
