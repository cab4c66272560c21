//! Finds the messages in one complete frame of a response. Each function returns the replacement
//! for the frame, or `None` if it is unchanged.

use weir_audit::DigestKind;
use weir_audit::proto::{Ending, Outcome, Refusal, Sender};

use super::excerpt::{EventKind, Excerpt};
use super::inspect::{inspect_response, inspect_text};
use crate::exchange::state::ExchangeState;
use crate::exchange::types::{Denial, EventContext, build_rpc_error};
use crate::wire::headers::find_session_in_query;
use crate::wire::json::{Document, DocumentEnd, JsonError};
use crate::wire::rpc::{self, Message};
use crate::wire::sse::Event;
use crate::wire::{count_padding_bytes, strip_bom};

/// `is_indented` is true if whitespace or a byte order mark precedes the frame on its first line.
pub(super) fn inspect_event(
    frame: &[u8],
    is_indented: bool,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let event = Event::parse(frame);
    state.is_event_stream = true;
    state.is_resumable |= event.has_id;
    let data = strip_bom(&event.data);
    let mut inspect_data = |is_strict| match inspect_document(
        data,
        Document::parse(data),
        is_strict,
        state,
        context,
    ) {
        DocumentResult::Inspected(replacement) => replacement,
        DocumentResult::Unparsable(refusal) => {
            withhold_event(Excerpt::new(frame).classify(true), refusal, state, context)
        }
    };
    let rewritten = match data.trim_ascii_start() {
        [] => None,
        // No client parses `[DONE]` or similar data as a message.
        [b'[', rest @ ..] if !rest.trim_ascii_start().starts_with(b"{") => inspect_data(false),
        [b'{' | b'[', ..] => inspect_data(true),
        // The endpoint URL contains the session id, so redacting it would break the session.
        _ if event.name == b"endpoint" && state.expects_endpoint_event() => {
            let id = find_session_in_query(data);
            state.info.session = id.map(|id| context.key.compute_digest(DigestKind::Session, id));
            None
        }
        _ => inspect_text(data, state, context),
    };
    // Some clients skip an indented line, and would then parse other data than was inspected.
    let is_ambiguous = (is_indented || event.has_bom) && data.contains(&b'\n');
    let data =
        rewritten.or_else(|| (is_ambiguous && context.is_enforcing()).then(|| data.into()))?;
    let mut frame = replace_event_data(&event, data, state);
    if is_indented {
        frame.insert(0, b'\n');
    }
    Some(frame)
}

/// Returns `event` with `data`. If `data` is empty, a comment replaces the data lines.
pub(super) fn replace_event_data(
    event: &Event<'_>,
    data: Vec<u8>,
    state: &ExchangeState,
) -> Vec<u8> {
    match data.is_empty() {
        false => event.with_data(data),
        true if state.has_excess_notices() => event.with_comment(""),
        true => event.with_comment(" mcp-weir withheld a message from the server"),
    }
}

/// Returns the data that replaces an unparsable event, or `None` in `observe` mode.
pub(super) fn withhold_event(
    kind: EventKind,
    refusal: Refusal,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let denial = Denial::from(refusal);
    match kind {
        // The responses to the pending requests may still arrive.
        EventKind::Notification => state.withhold_notification(&denial, context),
        // The request was sent on another stream, and its client must not wait for a timeout.
        EventKind::Response(id) if !state.calls.has_request() && context.is_enforcing() => {
            let error = id.and_then(|id| withhold_detached_response(&id, &denial, state, context));
            state.needs_reset |= error.is_none();
            error.or_else(|| state.withhold_notification(&denial, context))
        }
        _ => state.withhold_unparsed(&denial, context),
    }
}

/// Builds and records an error response for request `id` of another stream.
fn withhold_detached_response(
    id: &[u8],
    denial: &Denial,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let error = build_rpc_error(Some(id), &denial.format_response_error());
    let document = Document::parse(&error).ok()?;
    let request = state.info.describe_message(
        Sender::Server,
        &Message::parse(document.root()).ok()?,
        context,
    );
    let mut outcome = Outcome { http_status: state.http_status, ..Outcome::default() };
    outcome.set_ending(Ending::Withheld);
    denial.write_to(outcome.judgement.get_or_insert_default());
    state.record_server_message(request, outcome, context);
    Some(error)
}

/// Inspects a body that starts like JSON. If `is_strict`, the client parses it as a message.
pub(super) fn inspect_json_body(
    frame: &[u8],
    is_strict: bool,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let parsed = Document::parse(frame);
    // Data after the document is dropped, as it is when it arrives in a later chunk.
    if is_strict
        && context.is_enforcing()
        && let Err(JsonError::Syntax(_)) = parsed
        && let Some(end) = DocumentEnd::default().find(frame)
        && let Some((document, rest @ [_, ..])) = frame.split_at_checked(end)
    {
        let document =
            inspect_json_body(document, true, state, context).unwrap_or_else(|| document.to_vec());
        return Some(
            [&document, rest.get(..count_padding_bytes(rest)).unwrap_or_default()].concat(),
        );
    }
    match inspect_document(frame, parsed, is_strict, state, context) {
        DocumentResult::Inspected(replacement) => replacement,
        DocumentResult::Unparsable(refusal) => state.withhold_unparsed(&refusal.into(), context),
    }
}

/// Inspects a body that is not JSON. If `is_strict`, the client expects a message instead.
pub(super) fn inspect_text_body(
    frame: &[u8],
    is_strict: bool,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    match is_strict {
        true => state.withhold_unparsed(&Refusal::Malformed.into(), context),
        false => inspect_text(frame, state, context),
    }
}

enum DocumentResult {
    /// The replacement, or `None` if the document is unchanged.
    Inspected(Option<Vec<u8>>),
    Unparsable(Refusal),
}

fn inspect_document(
    bytes: &[u8],
    parsed: Result<Document<'_>, JsonError>,
    is_strict: bool,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> DocumentResult {
    let refusal = match &parsed {
        Ok(body) if !is_strict && rpc::is_non_rpc_json(body.root()) => Refusal::NotMcp,
        Ok(body) => match rpc::parse_messages(body) {
            Ok(messages) => {
                return DocumentResult::Inspected(inspect_response(
                    body, &messages, state, context,
                ));
            }
            Err(refusal) => refusal,
        },
        Err(error) => (*error).into(),
    };
    match refusal {
        Refusal::NotMcp => DocumentResult::Inspected(inspect_text(bytes, state, context)),
        Refusal::Malformed if !is_strict => {
            DocumentResult::Inspected(inspect_text(bytes, state, context))
        }
        refusal => DocumentResult::Unparsable(refusal),
    }
}
