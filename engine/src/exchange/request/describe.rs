//! Builds the record fields of a client message, except for its judgement.

use weir_audit::proto::{self, Request, Sender};
use weir_audit::{Alphabet, DigestKind};

use super::params::Params;
use crate::canonical::fingerprint;
use crate::exchange::state::{RequestInfo, parse_revision, parse_trace_id};
use crate::exchange::types::EventContext;
use crate::wire::{json::Value, method::Method, rpc::Message};

const MAX_RECORDED_REPLIES: usize = 32;

pub(super) fn describe_request(
    message: &Message,
    params: &Params,
    info: &RequestInfo,
    context: &EventContext,
) -> Request {
    let method = Method::from_name(message.method.as_deref().unwrap_or_default());
    let get_param = |key| message.params?.get(key);
    let get_meta = |key| params.meta?.get(key);
    let mut request = info.describe_message(Sender::Client, message, context);
    request.target = params
        .name
        .as_ref()
        .map(|name| context.build_peer_name(name.as_bytes(), Alphabet::Identifier));
    request.resource =
        params.uri.as_ref().map(|uri| context.key.compute_digest(DigestKind::Uri, uri.as_bytes()));
    request.fingerprint = match method {
        Method::CallTool | Method::GetPrompt => {
            Some(fingerprint::digest_arguments(context.key, params.arguments))
        }
        _ => message.params.map(|params| fingerprint::digest_parameters(context.key, Some(params))),
    };

    let (client, revision) = match method {
        Method::Initialize => (get_param("clientInfo"), get_param("protocolVersion")),
        _ => (
            get_meta("io.modelcontextprotocol/clientInfo"),
            get_meta("io.modelcontextprotocol/protocolVersion"),
        ),
    };
    if let (Some(client), Some(caller)) = (client, &mut request.caller) {
        let get_declared =
            |key| Some(context.build_peer_name(&client.get(key)?.text()?, Alphabet::Product));
        (caller.declared_client, caller.declared_version) =
            (get_declared("name"), get_declared("version"));
    }
    request.revision =
        revision.and_then(|text| parse_revision(&text.text()?)).unwrap_or(request.revision);
    request.trace_id =
        request.trace_id.or_else(|| parse_trace_id(&get_meta("traceparent")?.text()?));

    let responses =
        get_param("inputResponses").into_iter().flat_map(Value::members).map(|member| member.value);
    let replies = message.result.into_iter().chain(responses).filter_map(parse_user_reply);
    request.replies = replies.take(MAX_RECORDED_REPLIES).map(i32::from).collect();
    request
}

fn parse_user_reply(response: Value<'_>) -> Option<proto::Reply> {
    match &*response.get("action")?.text()? {
        b"accept" => Some(proto::Reply::Accept),
        b"decline" => Some(proto::Reply::Decline),
        b"cancel" => Some(proto::Reply::Cancel),
        _ => None,
    }
}
