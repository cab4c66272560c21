//! Identifies an event that is too large or too malformed to parse, from its first and last bytes.

use memchr::memmem;

use crate::wire::json::Document;
use crate::wire::sse::Event;

/// The size of the head and of the tail. Envelope members are at one end of a message.
const EXCERPT_BYTES: usize = 512;

pub(super) enum EventKind {
    Notification,
    /// A response, and its id if the excerpt contains it.
    Response(Option<Vec<u8>>),
    Unknown,
}

/// The first and last bytes of one event, to which `append` adds chunks in order.
pub(super) struct Excerpt {
    /// `None` if the start of the event was evicted.
    head: Option<Vec<u8>>,
    tail: Vec<u8>,
}

impl Excerpt {
    pub fn new(prefix: &[u8]) -> Self {
        let mut excerpt = Self { head: Some(Vec::new()), tail: Vec::new() };
        excerpt.append(prefix);
        excerpt
    }

    pub fn without_head() -> Self {
        Self { head: None, tail: Vec::new() }
    }

    pub fn append(&mut self, chunk: &[u8]) {
        if let Some(head) = &mut self.head {
            head.extend(chunk.iter().take(EXCERPT_BYTES - head.len()));
        }
        self.tail.extend(chunk.iter().skip(chunk.len().saturating_sub(EXCERPT_BYTES)));
        self.tail.drain(..self.tail.len().saturating_sub(EXCERPT_BYTES));
    }

    /// Classifies the event. The tail is used only if the event `is_complete`.
    pub fn classify(&self, is_complete: bool) -> EventKind {
        let Some(head) = &self.head else { return EventKind::Response(None) };
        let data = Event::parse(head).data;
        // The members before the first `result`, `error` or `params` form a valid object.
        for key in [&b"\"result\""[..], b"\"error\"", b"\"params\""] {
            let Some(members) = memmem::find(&data, key).and_then(|end| data.get(..end)) else {
                continue;
            };
            let object = [members, key, b":0}"].concat();
            let Ok(document) = Document::parse(&object) else { continue };
            let (id, method) = (document.root().get("id"), document.root().get("method"));
            return match method.and_then(|method| method.string()) {
                Some(method) if method.starts_with("notifications/") => EventKind::Notification,
                None if key != b"\"params\"" => {
                    let id = id.map(|id| id.raw().to_vec());
                    EventKind::Response(
                        id.or_else(|| self.find_trailing_id().filter(|_| is_complete)),
                    )
                }
                _ => EventKind::Unknown,
            };
        }
        EventKind::Unknown
    }

    /// Returns the value of an `id` member that the last closing brace encloses directly.
    fn find_trailing_id(&self) -> Option<Vec<u8>> {
        let (start, end) =
            (memmem::rfind(&self.tail, b"\"id\"")?, memchr::memrchr(b'}', &self.tail)?);
        let object = [b"{", self.tail.get(start..=end)?].concat();
        Some(Document::parse(&object).ok()?.root().get("id")?.raw().to_vec())
    }
}
