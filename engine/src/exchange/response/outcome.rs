//! Reads the outcome fields of a record from a server message.

use weir_audit::DigestKind;
use weir_audit::proto::Outcome;

use crate::exchange::types::EventContext;
use crate::wire::json::Value;
use crate::wire::rpc::{self, Message};

/// Sets the error and task fields. A completed task contains the result or error of its call.
pub(super) fn fill_outcome(
    message: &Message<'_>,
    outcome: &mut Outcome,
    context: &EventContext<'_>,
) {
    let body = message.result.or(message.params);
    let [mut task_id, mut inner_result, mut inner_error, mut is_error] = [None; 4];
    for member in body.into_iter().flat_map(Value::members) {
        match &*member.key.text().unwrap_or_default() {
            b"taskId" => task_id = Some(member.value),
            b"task" => task_id = member.value.get("taskId"),
            b"result" => inner_result = Some(member.value),
            b"error" => inner_error = Some(member.value),
            b"isError" if message.result.is_some() => is_error = Some(member.value),
            b"resultType" => outcome.input_required |= member.value.equals_str("input_required"),
            // A task has input requests without the result type `input_required`.
            b"inputRequests" => outcome.input_required |= member.value.members().next().is_some(),
            _ => {}
        }
    }
    let mut error = message.error;
    if task_id.is_some() && !body.is_some_and(has_tool_output) {
        is_error = inner_result.map_or(is_error, |result| result.get("isError"));
        error = inner_error.or(error);
    }
    outcome.task = context.digest_string(DigestKind::Task, task_id);
    outcome.tool_error = is_error.is_some_and(Value::is_true);
    outcome.rpc_code = error.and_then(rpc::get_error_code);
    outcome.message_withheld |= outcome.tool_error || error.is_some();
}

pub(super) fn has_tool_output(result: Value<'_>) -> bool {
    ["content", "structuredContent"].iter().any(|key| result.get(key).is_some())
}
