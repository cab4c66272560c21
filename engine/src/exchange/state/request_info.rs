//! The attributes that all messages of one HTTP exchange have in common.

use weir_audit::proto::{Caller, Id128, Request, Sender, Shape};
use weir_audit::{Alphabet, Digest, DigestKind, Name};

use crate::canonical::canonicalize_id;
use crate::exchange::types::{EventContext, SenderKey};
use crate::identity::{Identity, VerifiedAttributes};
use crate::scan::{Direction, ScanContext};
use crate::wire::headers::{Headers, find_session_in_query};
use crate::wire::{json::Value, method::Method, rpc::Message};

pub const SESSION_HEADER: &str = "mcp-session-id";
const FIRST_STREAMABLE_REVISION: u32 = 20250326;

/// The caller, session and revision of an exchange, parsed once from its request headers.
pub struct RequestInfo {
    pub identity: Identity,
    pub caller: Caller,
    pub session: Option<Digest>,
    /// True for a POST of the 2024-11-05 transport, whose response arrives on another stream.
    pub is_legacy: bool,
    pub revision: u32,
    request_id: Option<Id128>,
    trace_id: Option<Id128>,
}

impl RequestInfo {
    pub fn new(
        headers: Headers<'_>,
        attributes: VerifiedAttributes,
        context: &EventContext<'_>,
    ) -> Self {
        let identity = Identity::new(attributes, &context.rules.identity);
        let api_key = headers.get_first(&context.rules.identity.api_key_header);
        let api_key = api_key.map(|value| context.key.compute_digest(DigestKind::ApiKey, value));
        let header_session = headers.get_first(SESSION_HEADER);
        let query_session = headers.get_first(":path").and_then(find_session_in_query);
        let session = header_session.or(query_session);
        let revision =
            headers.get_first("mcp-protocol-version").and_then(parse_revision).unwrap_or(0);
        // The URL of a Streamable HTTP server may have a session parameter too.
        let is_streamable = || {
            header_session.is_some()
                || (revision >= FIRST_STREAMABLE_REVISION
                    && headers.accepts_json_and_event_stream())
        };
        Self {
            caller: identity.to_caller(api_key, context.key),
            identity,
            session: session.map(|id| context.key.compute_digest(DigestKind::Session, id)),
            is_legacy: query_session.is_some() && !is_streamable(),
            revision,
            request_id: headers.get_first("x-request-id").and_then(Id128::from_uuid),
            trace_id: headers.get_first("traceparent").and_then(parse_trace_id),
        }
    }

    /// Builds the record fields that do not depend on the message.
    pub fn build_request(
        &self,
        sender: Sender,
        shape: Shape,
        context: &EventContext<'_>,
    ) -> Request {
        Request {
            sender: sender.into(),
            shape: shape.into(),
            server: Some(self.identity.server.to_name()),
            caller: Some(self.caller.clone()),
            digest_key_id: context.key.get_id().0,
            rules_hash: Some(context.rules.hash.clone()),
            session: self.session.clone(),
            request_id: self.request_id,
            trace_id: self.trace_id,
            revision: self.revision,
            ..Request::default()
        }
    }

    /// Builds the record fields that client messages and server messages both have.
    pub fn describe_message(
        &self,
        sender: Sender,
        message: &Message<'_>,
        context: &EventContext<'_>,
    ) -> Request {
        let receiver = if sender == Sender::Client { Sender::Server } else { Sender::Client };
        let get_param = |key| message.params?.get(key);
        let (shape, requester, id) =
            match (message.method.as_deref().map(Method::from_name), message.id) {
                (None, id) => (Shape::Answer, receiver, id),
                (Some(_), Some(id)) => (Shape::Request, sender, Some(id)),
                (Some(Method::Cancelled), None) => {
                    (Shape::Notification, sender, get_param("requestId"))
                }
                (Some(_), None) => (Shape::Notification, sender, None),
            };
        let method = message.method.as_deref().map(str::as_bytes);
        Request {
            method: method.map(|method| context.build_peer_name(method, Alphabet::Identifier)),
            link: id.and_then(|id| self.compute_link(requester, id, context)),
            task: context.digest_string(DigestKind::Task, get_param("taskId")),
            bytes: message.root.raw().len() as u64,
            ..self.build_request(sender, shape, context)
        }
    }

    /// Computes the digest that joins a request to a response on another stream. Without a session
    /// there is none, because ids are not unique.
    fn compute_link(
        &self,
        requester: Sender,
        id: Value<'_>,
        context: &EventContext<'_>,
    ) -> Option<Digest> {
        let session = self.session.as_ref()?;
        let mut link = context.key.create_digester(DigestKind::Link);
        for part in [session.as_bytes(), &[requester as u8], &canonicalize_id(id)] {
            link.update(part);
        }
        Some(link.finish())
    }

    /// Computes the key of this caller's request `canonical_id`. It is never recorded.
    pub fn compute_cancellation_key(
        &self,
        canonical_id: &[u8],
        context: &EventContext<'_>,
    ) -> Digest {
        let Caller { user, peer, api_key, .. } = &self.caller;
        let names = [user, peer].map(|name| name.as_ref().map(Name::as_str).map(str::as_bytes));
        let digests = [&self.session, api_key].map(|digest| digest.as_ref().map(Digest::as_bytes));
        let mut key = context.key.create_digester(DigestKind::Link);
        for part in names.into_iter().chain(digests).chain([Some(canonical_id)]) {
            key.update(part.unwrap_or_default());
            key.update(b"\0");
        }
        key.finish()
    }

    pub fn get_sender_key(&self, context: &EventContext<'_>) -> SenderKey {
        match &self.identity.user {
            Some(user) => SenderKey::User(user.clone()),
            None => SenderKey::Connection(context.environment.get_connection_id()),
        }
    }

    pub fn build_scan_context<'a>(
        &'a self,
        direction: Direction,
        method: &'a str,
        tool: Option<&'a str>,
        context: &EventContext<'a>,
    ) -> ScanContext<'a> {
        let pinned_schema = tool.and_then(|tool| context.rules.pins.get_output_schema(tool));
        ScanContext {
            direction,
            server: self.identity.server.as_str(),
            method,
            tool,
            pinned_schema,
        }
    }
}

/// Parses `2025-11-25` as 20251125. It accepts only a plausible date, so that no other digits from
/// the client reach a record.
pub fn parse_revision(text: &[u8]) -> Option<u32> {
    let mut parts = str::from_utf8(text).ok()?.split('-').map(str::parse::<u32>);
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(Ok(year @ 2024..2100)), Some(Ok(month @ 1..=12)), Some(Ok(day @ 1..=31)), None] => {
            Some(year * 10_000 + month * 100 + day)
        }
        _ => None,
    }
}

pub fn parse_trace_id(traceparent: &[u8]) -> Option<Id128> {
    let mut parts = traceparent.split(|&byte| byte == b'-');
    let is_well_formed = parts.clone().map(<[u8]>::len).eq([2, 32, 16, 2]);
    Id128::from_hex(parts.nth(1).filter(|_| is_well_formed)?)
}
