//! The messages of one request that have no end record yet.

use std::ops::{Deref, DerefMut};

use super::call::OpenCall;

/// The open calls of one exchange, in request order. A call is removed when it ends.
#[derive(Default)]
pub struct PendingCalls {
    calls: Vec<OpenCall>,
    /// True if the request body is an array, so that a response must be an array too.
    pub is_batch: bool,
}

impl PendingCalls {
    pub fn new(calls: Vec<OpenCall>, is_batch: bool) -> Self {
        Self { calls, is_batch }
    }

    /// Whether any call is a JSON-RPC request, which needs a response.
    pub fn has_request(&self) -> bool {
        self.iter().any(|call| call.rpc_id.is_some())
    }

    /// Whether any call is waiting for the acknowledgement of its start record.
    pub fn is_blocked(&self) -> bool {
        self.iter().any(|call| call.is_blocked)
    }

    /// Whether two requests have the same id, so that one tool's result could be taken for another's.
    pub fn has_duplicate_id(&self) -> bool {
        let iter_ids = || self.iter().filter_map(|call| Some(&call.rpc_id.as_ref()?.canonical));
        iter_ids()
            .enumerate()
            .any(|(index, id)| iter_ids().take(index).any(|earlier| earlier == id))
    }

    pub fn take_first(&mut self, predicate: impl FnMut(&mut OpenCall) -> bool) -> Option<OpenCall> {
        self.calls.extract_if(.., predicate).next()
    }

    pub fn take_requests(&mut self) -> Vec<OpenCall> {
        self.calls.extract_if(.., |call| call.rpc_id.is_some()).collect()
    }

    pub fn take_all(&mut self) -> Vec<OpenCall> {
        std::mem::take(&mut self.calls)
    }

    /// Builds one body from `responses`, or returns `None` if there are none.
    pub fn join_responses(&self, mut responses: Vec<Vec<u8>>) -> Option<Vec<u8>> {
        if self.is_batch && !responses.is_empty() {
            return Some([b"[", &*responses.join(&b','), b"]"].concat());
        }
        responses.pop()
    }
}

impl Deref for PendingCalls {
    type Target = [OpenCall];

    fn deref(&self) -> &[OpenCall] {
        &self.calls
    }
}

impl DerefMut for PendingCalls {
    fn deref_mut(&mut self) -> &mut [OpenCall] {
        &mut self.calls
    }
}
