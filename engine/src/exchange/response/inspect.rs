//! Inspects a server's responses: trims or filters the result, scans it, and ends the call.

use weir_audit::proto::{Ending, Judgement, Outcome, Refusal, Sender, Trim, TrimStatus};

use super::lists::filter_lists;
use super::outcome::{fill_outcome, has_tool_output};
use super::server_message::{evaluate_input_requests, handle_server_message};
use crate::canonical::canonicalize_id;
use crate::exchange::inspect::{MessageRewriter, merge_findings, rewrite_messages};
use crate::exchange::state::{ExchangeState, OpenCall, RequestInfo};
use crate::exchange::types::{Denial, EventContext, build_rpc_error};
use crate::policy::Event;
use crate::scan::Direction;
use crate::wire::json::{Document, Edits, Kind, Value};
use crate::wire::rpc::Message;

/// Returns the rewritten `body`, or `None` if it is unchanged.
pub(super) fn inspect_response<'a>(
    body: &'a Document<'a>,
    messages: &[Message<'a>],
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    rewrite_messages(body, messages, |message, rewriter| match &message.method {
        None => handle_rpc_response(message, rewriter, state, context),
        Some(method) => handle_server_message(method, message, rewriter, state, context),
    })
}

/// Scans text that is not JSON-RPC, such as an error page, and returns its replacement, if any.
pub(super) fn inspect_text(
    text: &[u8],
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let (method, tool) = get_method_and_tool(state.calls.first());
    let scan = state.info.build_scan_context(Direction::Results, method, tool, context);
    let mut report = context.rules.scanner.scan_text(text, &scan);
    let edits = std::mem::take(&mut report.edits);
    for call in state.calls.iter_mut() {
        call.outcome.message_withheld |= state.http_status >= 400;
    }
    if report.findings.is_empty() {
        return None;
    }
    if let Some(call) = state.calls.first_mut().filter(|_| !report.blocked) {
        let flags =
            context.rules.policy.list_flags(&state.info.caller, Event::Findings(&report.findings));
        call.outcome.flags.extend(flags.updates);
    }
    let mut unattributed = context.create_judgement();
    let judgement = state
        .calls
        .first_mut()
        .map_or(&mut unattributed, |call| call.get_outcome_judgement(context));
    let denial = merge_findings(report, judgement).inspect(|denial| denial.write_to(judgement));
    if state.calls.is_empty() {
        state.record_text_findings(unattributed, context);
    }
    match denial {
        _ if !context.is_enforcing() => None,
        Some(denial) => Some(denial.format_response_error().into_bytes()),
        None => (!edits.is_empty()).then(|| edits.apply(text)),
    }
}

fn get_method_and_tool(call: Option<&OpenCall>) -> (&str, Option<&str>) {
    call.map_or(("", None), |call| (&*call.method, call.tool.as_deref()))
}

/// Removes and returns the pending call that `message` responds to.
fn take_matching_call(message: &Message<'_>, state: &mut ExchangeState) -> Option<OpenCall> {
    let id = message.id.filter(|id| id.kind() != Kind::Null).map(canonicalize_id);
    let call = id.as_ref().and_then(|id| {
        state.calls.take_first(|call| call.rpc_id.as_ref().is_some_and(|own| own.canonical == *id))
    });
    // A server that rejects a request before parsing it uses no id, or in Python an id of its own.
    let is_rejection = message.error.is_some() && (id.is_none() || state.http_status >= 400);
    call.or_else(|| state.calls.take_first(|_| is_rejection))
}

/// Handles a result or an error, for a call of this exchange or of another one.
fn handle_rpc_response(
    message: &Message<'_>,
    rewriter: &MessageRewriter<'_>,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let mut call = take_matching_call(message, state);
    let mut outcome =
        call.as_mut().map(|call| std::mem::take(&mut call.outcome)).unwrap_or_default();
    let mut judgement = outcome.judgement.take().unwrap_or_else(|| context.create_judgement());
    let mut edits = Edits::default();
    fill_outcome(message, &mut outcome, context);
    let result_denial = message.result.and_then(|result| {
        trim_or_filter_result(
            result,
            call.as_ref(),
            &mut outcome,
            &mut judgement,
            &mut edits,
            &state.info,
            context,
        )
    });
    if !context.is_enforcing() {
        edits = Edits::default();
    }
    let (method, tool) = get_method_and_tool(call.as_ref());
    let scan = state.info.build_scan_context(Direction::Results, method, tool, context);
    let scanned = rewriter.edit_and_scan(edits, &scan, context);
    let denial = merge_findings(scanned.report, &mut judgement).or(result_denial);

    let (mut ending, mut bytes) = (Ending::Answered, scanned.bytes);
    if let Some(denial) = &denial {
        denial.write_to(&mut judgement);
        if context.is_enforcing() {
            let text = denial.format_response_error();
            let error = call.as_ref().and_then(|call| call.build_error_response(&text));
            bytes = error.or_else(|| Some(build_rpc_error(message.id.map(Value::raw), &text)));
            ending = Ending::Withheld;
        }
    }
    let hold = match ending {
        Ending::Withheld => None,
        _ => state.flag_findings(&judgement, &mut outcome, context),
    };
    if let Some((call, trim)) = call.as_ref().zip(outcome.trim.as_mut()) {
        trim.has_intent = call.has_intent;
        if denial.is_none() && !outcome.tool_error && context.is_enforcing() {
            bytes = encode_result(message, bytes, call, trim, context);
        }
    }
    let has_judgement = judgement != context.create_judgement();
    outcome.bytes_received = message.root.raw().len() as u64;
    outcome.bytes_delivered =
        bytes.as_ref().map_or(outcome.bytes_received, |bytes| bytes.len() as u64);
    outcome.judgement = has_judgement.then_some(judgement);
    match call {
        Some(mut call) => {
            call.outcome = outcome;
            call.is_only_counted &= !has_judgement;
            // Some servers respond to a cancelled request with an error.
            if message.error.is_some()
                && call.check_cancellation(&state.info, context)
                && ending == Ending::Answered
            {
                ending = Ending::Abandoned;
            }
            state.end_call(call, ending, hold, context);
        }
        // On the 2024-11-05 transport, a ping's response cannot be told from other empty results.
        None if message.is_empty_result()
            && !has_judgement
            && !context.records.try_acquire_record_token(context.get_time()) => {}
        None => {
            let request = state.info.describe_message(Sender::Server, message, context);
            let outcome =
                Outcome { ending: ending.into(), http_status: state.http_status, ..outcome };
            state.record_flagging_message(request, outcome, hold, context);
        }
    }
    bytes
}

/// Compacts and pages a tool result. `scanned` is the message after trimming and redaction, or
/// `None` if they left it unchanged. Returns the message to deliver in the same form.
fn encode_result(
    message: &Message<'_>,
    scanned: Option<Vec<u8>>,
    call: &OpenCall,
    trim: &mut Trim,
    context: &EventContext<'_>,
) -> Option<Vec<u8>> {
    let Some(query) = call.query.as_ref().filter(|query| query.needs_encoding()) else {
        return scanned;
    };
    let schema = call.tool.as_deref().and_then(|tool| context.rules.pins.get_output_schema(tool));
    let mut encode = |root: Value<'_>| {
        let (result, mut edits) = (root.get("result")?, Edits::default());
        context.rules.reshaper.encode(query, result, schema.map(|it| &it.json), trim, &mut edits);
        (!edits.is_empty()).then(|| edits.apply_to_value(root))
    };
    match scanned {
        Some(bytes) => {
            Document::parse(&bytes).ok().and_then(|it| encode(it.root())).or(Some(bytes))
        }
        None => encode(message.root),
    }
}

/// Trims a tool result or filters a list result. Returns the denial if the result is withheld.
fn trim_or_filter_result(
    result: Value<'_>,
    call: Option<&OpenCall>,
    outcome: &mut Outcome,
    judgement: &mut Judgement,
    edits: &mut Edits,
    info: &RequestInfo,
    context: &EventContext<'_>,
) -> Option<Denial> {
    if outcome.input_required
        && let Some(denial) = evaluate_input_requests(result, judgement, info, context)
    {
        return Some(denial);
    }
    let Some((call, tool)) = call.and_then(|call| Some((call, call.tool.as_deref()?))) else {
        // Without its call, a list is recognized by its keys, and a tool result is not trimmed.
        let method = call.map(|call| call.method.as_str());
        return filter_lists(result, method, outcome, edits, info, context).err().map(Into::into);
    };
    let (schema, reshaper) = (context.rules.pins.get_output_schema(tool), &context.rules.reshaper);
    let build_untrimmed = |status: TrimStatus| Trim { status: status.into(), ..Trim::default() };
    // An older client ignores `resultType` and `task`, so a result with output is always validated.
    let is_interim = (outcome.input_required || outcome.task.is_some()) && !has_tool_output(result);
    if outcome.tool_error {
        outcome.trim = Some(build_untrimmed(TrimStatus::Error));
    } else if !is_interim {
        if let Some(detail) = schema.and_then(|schema| schema.describe_mismatch(result)) {
            return Some(Denial::with_detail(Refusal::Schema, detail));
        }
        outcome.trim = Some(match &call.query {
            Some(query) => reshaper.trim(query, result, schema.map(|schema| &schema.json), edits),
            None => build_untrimmed(TrimStatus::NoRule),
        });
    }
    None
}
