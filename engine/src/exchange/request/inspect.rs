//! Inspects a request body: removes the intent, scans, evaluates the policy and opens the calls.

use weir_audit::proto::{Outcome, Refusal, Request};

use super::describe::describe_request;
use super::param_headers::ParamHeaderScan;
use super::params::Params;
use super::policy::{add_checks, evaluate_policy};
use crate::canonical::canonicalize_id;
use crate::exchange::inspect::{MessageRewriter, apply_decision, merge_findings, rewrite_messages};
use crate::exchange::state::{ExchangeState, OpenCall, PendingCalls, RequestInfo, RpcId};
use crate::exchange::types::{Denial, EventContext, LocalReply, PermitRequest};
use crate::reshape::RawIntents;
use crate::rules::Delivery;
use crate::scan::Direction;
use crate::wire::json::{Document, Edits, Kind};
use crate::wire::method::Method;
use crate::wire::rpc::{self, Message};
use crate::wire::strip_bom;

/// The inputs to the inspection that come from the request headers.
#[derive(Default)]
pub(super) struct RequestHeaderInfo {
    pub intents: Vec<String>,
    pub param_headers: ParamHeaderScan,
    pub is_pass_path: bool,
}

pub(super) enum RequestVerdict {
    Unchanged,
    Rewritten(Vec<u8>),
    Refused(LocalReply),
}

/// Inspects a complete body, whose rewritten form must not exceed `max_length`. It fails, without
/// opening a call, if the body is not unambiguous JSON-RPC.
pub(super) fn inspect_request(
    body: &[u8],
    headers: &RequestHeaderInfo,
    max_length: Option<usize>,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Result<RequestVerdict, Refusal> {
    // Servers repair invalid UTF-8 in different ways, so its meaning is not defined.
    str::from_utf8(body).map_err(|_| Refusal::Malformed)?;
    let document = Document::parse(strip_bom(body))?;
    if headers.is_pass_path && rpc::is_non_rpc_json(document.root()) {
        return Err(Refusal::NotMcp);
    }
    let messages = rpc::parse_messages(&document)?;
    let (mut calls, mut denials) = (Vec::with_capacity(messages.len()), Vec::new());
    let mut result = Ok(());
    let rewritten = rewrite_messages(&document, &messages, |message, rewriter| {
        let inspected = inspect_message(message, rewriter, headers, &state.info, context);
        let InspectedMessage { call, denial, bytes } =
            inspected.map_err(|error| result = Err(error)).ok()?;
        calls.push(call);
        denials.push(denial);
        bytes
    });
    result?;
    let calls = PendingCalls::new(calls, document.root().kind() == Kind::Array);
    if calls.has_duplicate_id() {
        return Err(Refusal::Ambiguous);
    }
    state.calls = calls;
    if context.is_enforcing() {
        let is_denied = denials.iter().any(Option::is_some);
        if let Some(denial) = check_admission(is_denied, state, context) {
            return Ok(RequestVerdict::Refused(state.refuse_request(&denial, context)));
        }
        if is_denied {
            return Ok(RequestVerdict::Refused(state.refuse_calls(denials, context)));
        }
        if rewritten.as_ref().zip(max_length).is_some_and(|(bytes, limit)| bytes.len() > limit) {
            return Ok(RequestVerdict::Refused(
                state.refuse_request(&Refusal::Finding.into(), context),
            ));
        }
    }
    state.calls.iter_mut().for_each(|call| call.write_start_record(context));
    for message in messages.iter().filter(|message| message.id.is_none()) {
        store_cancellation(message, &state.info, context);
    }
    Ok(rewritten.map_or(RequestVerdict::Unchanged, RequestVerdict::Rewritten))
}

/// Returns the denial if the backlog has no capacity for the request's records.
///
/// A batch is always rate limited, because it multiplies the records of one request. A single
/// message is limited only under congestion, and not if it waits for its own acknowledgement.
fn check_admission(
    is_denied: bool,
    state: &ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Denial> {
    let (backlog, delivery) = (context.records.backlog, context.rules.delivery);
    let is_congested = backlog.is_congested(delivery);
    let record_count = state.calls.iter().filter(|call| !call.is_only_counted).count() as u32;
    if record_count == 0 || (record_count == 1 && !is_congested) {
        return None;
    }
    let denial = if backlog.is_full() {
        let detail = "the audit backlog is full, because the collector stores records more slowly \
            than this gateway writes them; try again later";
        // A denied request keeps its own cause, and is only counted.
        (!is_denied).then(|| Denial::with_detail(Refusal::Overloaded, detail.into()))?
    } else {
        let will_block = matches!(&*state.calls, [call] if call.get_method().has_start_record())
            && delivery == Delivery::Confirmed
            && !is_denied;
        let (sender, now) = (state.info.get_sender_key(context), context.get_time());
        if will_block || context.records.try_admit_sender(sender, record_count, is_congested, now) {
            return None;
        }
        Refusal::Throttled.into()
    };
    let is_outage = is_congested && backlog.is_collector_unavailable;
    Some(if is_outage { Refusal::CollectorAway.into() } else { denial })
}

/// Makes a `notifications/cancelled` visible to the exchange of the cancelled request.
fn store_cancellation(message: &Message<'_>, info: &RequestInfo, context: &EventContext<'_>) {
    if message.method.as_deref().map(Method::from_name) == Some(Method::Cancelled)
        && let Some(id) = message.params.and_then(|params| params.get("requestId"))
    {
        let key = info.compute_cancellation_key(&canonicalize_id(id), context);
        context.environment.store_cancellation(&key);
    }
}

struct InspectedMessage {
    call: OpenCall,
    denial: Option<Denial>,
    /// The rewritten message, or `None` if it is unchanged.
    bytes: Option<Vec<u8>>,
}

fn inspect_message(
    message: &Message<'_>,
    rewriter: &MessageRewriter<'_>,
    headers: &RequestHeaderInfo,
    info: &RequestInfo,
    context: &mut EventContext<'_>,
) -> Result<InspectedMessage, Refusal> {
    let rules = context.rules;
    let method_name = message.method.as_deref().unwrap_or_default();
    let method = Method::from_name(method_name);
    let params = Params::parse(message.params, method)?;
    let tool = params.name.as_deref().filter(|_| method == Method::CallTool);

    let (mut edits, arguments) = (Edits::default(), params.arguments);
    let intents =
        RawIntents::extract(&headers.intents, params.meta, tool.and(arguments), &mut edits);
    let query = tool.and_then(|tool| rules.reshaper.read_query(tool, arguments, &intents));

    let mut judgement = context.create_judgement();
    let scan = info.build_scan_context(Direction::Arguments, method_name, tool, context);
    let scanned = rewriter.edit_and_scan(edits, &scan, context);
    let scan_denial = merge_findings(scanned.report, &mut judgement);
    let scan_denial = headers.param_headers.merge_findings(&mut judgement).or(scan_denial);
    let evaluate =
        || evaluate_policy(&rules.policy, method_name, &params, &judgement.findings, info);
    let decision = message.method.is_some().then(evaluate).transpose()?;
    let policy_denial = decision
        .as_ref()
        .and_then(|decision| apply_decision(decision, &info.identity, &mut judgement));
    let is_unpinned = tool.is_some_and(|tool| rules.pins.refuses_call(tool));
    let denial = policy_denial.or(is_unpinned.then(|| Refusal::Unpinned.into())).or(scan_denial);
    if let Some(denial) = &denial {
        denial.write_to(&mut judgement);
    }

    let is_ping = method == Method::Ping || message.is_empty_result();
    let is_only_counted = is_ping && denial.is_none() && judgement.findings.is_empty();
    let rpc_id = message.id.filter(|_| message.method.is_some());
    let rpc_id = rpc_id.map(|id| RpcId { raw: id.raw().to_vec(), canonical: canonicalize_id(id) });
    let mut request =
        Request { judgement: Some(judgement), ..describe_request(message, &params, info, context) };
    let has_blocking_flags = decision
        .filter(|_| denial.is_none())
        .is_some_and(|decision| add_checks(&mut request, &decision, tool, rules, info));
    let is_only_counted = is_only_counted && request.checks.is_empty();
    let call = OpenCall {
        id: context.records.allocate_id(),
        rpc_id,
        method: method_name.into(),
        tool: tool.map(Into::into),
        query,
        has_intent: !intents.is_empty(),
        revision: request.revision,
        permit: PermitRequest::new(&request),
        has_blocking_flags,
        request: Some(request),
        outcome: Outcome {
            rpc_code: message.error.and_then(rpc::get_error_code),
            message_withheld: message.error.is_some(),
            ..Outcome::default()
        },
        is_blocked: false,
        is_only_counted,
        rules_hash: rules.hash.clone(),
        start_time: context.get_time(),
    };
    Ok(InspectedMessage { call, denial, bytes: scanned.bytes })
}
