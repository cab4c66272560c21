//! Inspects the requests and notifications that a server sends.

use weir_audit::DigestKind;
use weir_audit::proto::{Ending, Judgement, Outcome, Sender};

use super::outcome::fill_outcome;
use crate::exchange::inspect::{MessageRewriter, apply_decision, merge_findings};
use crate::exchange::state::{ExchangeState, RequestInfo};
use crate::exchange::types::{Denial, EventContext, build_tool_error_result};
use crate::policy::Event;
use crate::policy::{self, Subject};
use crate::scan::Direction;
use crate::wire::json::{Edits, Value};
use crate::wire::method::Method;
use crate::wire::rpc::Message;

/// Returns the replacement for `message`, or `None` if it is unchanged.
pub(super) fn handle_server_message(
    method_name: &str,
    message: &Message<'_>,
    rewriter: &MessageRewriter<'_>,
    state: &mut ExchangeState,
    context: &mut EventContext<'_>,
) -> Option<Vec<u8>> {
    let ExchangeState { info, calls, unattributed_notification_count, .. } = state;
    let method = Method::from_name(method_name);
    let tool = calls.first().filter(|_| calls.len() == 1).and_then(|call| call.tool.as_deref());
    let scan = info.build_scan_context(Direction::Results, method_name, tool, context);
    let scanned = rewriter.edit_and_scan(Edits::default(), &scan, context);
    let is_progress_or_log = method == Method::ProgressOrLog && message.id.is_none();

    // A call without a start record may last for days, so findings are not deferred to its end.
    if is_progress_or_log
        && !scanned.report.findings.is_empty()
        && !scanned.report.blocked
        // A flag must be set before the notification is delivered, and not at the end of the call.
        && (context.rules.policy)
            .list_flags(&info.caller, Event::Findings(&scanned.report.findings))
            .updates
            .is_empty()
        && let Some(call) = calls.first_mut().filter(|call| call.has_start_record())
    {
        merge_findings(scanned.report, call.get_outcome_judgement(context));
        call.outcome.notifications = call.outcome.notifications.saturating_add(1);
        return scanned.bytes;
    }
    let mut judgement = context.create_judgement();
    let scan_denial = merge_findings(scanned.report, &mut judgement);
    let params = message.params.filter(|_| !is_progress_or_log);
    let policy_denial = evaluate_server_method(method_name, &mut judgement, info, context)
        .or_else(|| evaluate_input_requests(params?, &mut judgement, info, context));
    let is_allowed_by_policy = policy_denial.is_none();
    let denial = policy_denial.or(scan_denial);
    if denial.is_none() && judgement.findings.is_empty() {
        if is_progress_or_log {
            let count = calls
                .first_mut()
                .map_or(unattributed_notification_count, |call| &mut call.outcome.notifications);
            *count = count.saturating_add(1);
            return scanned.bytes;
        } else if method == Method::Ping {
            context.records.counts.pings += 1;
            return scanned.bytes;
        }
    }

    let mut outcome = Outcome { http_status: state.http_status, ..Outcome::default() };
    fill_outcome(message, &mut outcome, context);
    let mut request = state.info.describe_message(Sender::Server, message, context);
    let uri = message.params.and_then(|params| params.get("uri"));
    request.resource = context.digest_string(DigestKind::Uri, uri);
    let denial = denial.inspect(|denial| denial.write_to(&mut judgement));
    let denial = denial.filter(|_| context.is_enforcing());
    let hold = match denial {
        None => state.flag_findings(&judgement, &mut outcome, context),
        Some(_) => None,
    };
    request.judgement = Some(judgement);
    outcome.set_ending(if denial.is_some() { Ending::Withheld } else { Ending::Passed });
    state.record_flagging_message(request, outcome, hold, context);
    let Some(denial) = denial else { return scanned.bytes };
    let replacement = match message.id {
        // The server would wait for the client's response, and the client for the server's.
        Some(_) if !state.calls.is_batch => state.withhold_responses(&denial, context),
        None if is_allowed_by_policy => {
            replace_task_result(message, rewriter, &denial, state, context)
        }
        _ => None,
    };
    replacement.or_else(|| Some(state.build_notice(&denial)))
}

/// Returns a blocked task notification with an error as its result, so that the client sees the
/// task end. Returns `None` for another notification, or if its other members are blocked too.
fn replace_task_result(
    message: &Message<'_>,
    rewriter: &MessageRewriter<'_>,
    denial: &Denial,
    state: &ExchangeState,
    context: &EventContext<'_>,
) -> Option<Vec<u8>> {
    let task = message.params.filter(|params| params.get("taskId").is_some())?;
    let error = build_tool_error_result(&denial.format_response_error(), state.get_revision());
    let mut edits = Edits::default();
    edits.replace(task.get("result")?.span(), &error);
    edits.remove_members(task, |member| member.key.equals_str("statusMessage"));
    let method = message.method.as_deref().unwrap_or_default();
    let scan = state.info.build_scan_context(Direction::Results, method, None, context);
    let scanned = rewriter.edit_and_scan(edits, &scan, context);
    scanned.bytes.filter(|_| !scanned.report.blocked)
}

/// Evaluates the policy for each request in the `inputRequests` of `body`.
pub(super) fn evaluate_input_requests(
    body: Value<'_>,
    judgement: &mut Judgement,
    info: &RequestInfo,
    context: &EventContext<'_>,
) -> Option<Denial> {
    let requests = body.get("inputRequests").into_iter().flat_map(Value::members);
    let mut methods = requests.filter_map(|request| request.value.get("method")?.string());
    methods.find_map(|method| evaluate_server_method(&method, judgement, info, context))
}

fn evaluate_server_method(
    method: &str,
    judgement: &mut Judgement,
    info: &RequestInfo,
    context: &EventContext<'_>,
) -> Option<Denial> {
    let identity = &info.identity;
    let call = policy::Call { identity, method, subject: Subject::None, from_client: false };
    match context.rules.policy.evaluate(&call, None, &judgement.findings) {
        Ok(decision) => apply_decision(&decision, identity, judgement),
        Err(refusal) => Some(refusal.into()),
    }
}
