//! The parameters of a client message that the policy evaluates.

use std::borrow::Cow;

use weir_audit::proto::Refusal;

use crate::policy::Subject;
use crate::wire::json::{Kind, Value};
use crate::wire::{method::Method, rpc};

pub(super) struct Params<'a> {
    /// The name of the tool or prompt.
    pub name: Option<Cow<'a, str>>,
    pub uri: Option<Cow<'a, str>>,
    pub arguments: Option<Value<'a>>,
    pub meta: Option<Value<'a>>,
    /// The arrays of URIs in a `subscriptions/listen`.
    subscriptions: [Option<Value<'a>>; 2],
}

impl<'a> Params<'a> {
    pub fn parse(params: Option<Value<'a>>, method: Method) -> Result<Self, Refusal> {
        let [meta] = rpc::get_fields(params, ["_meta"])?;
        let container = match method {
            Method::CallTool | Method::GetPrompt | Method::ReadResource | Method::Subscribe => {
                params
            }
            Method::Complete => rpc::get_fields(params, ["ref"])?.into_iter().flatten().next(),
            _ => {
                let subscriptions =
                    parse_subscriptions(params.filter(|_| method == Method::Listen))?;
                return Ok(Self { name: None, uri: None, arguments: None, meta, subscriptions });
            }
        };
        // Positional parameters could name a tool without the key that the policy reads.
        require_kind(container, Kind::Object)?;
        let [name, uri, arguments] = rpc::get_fields(container, ["name", "uri", "arguments"])?;
        let is_named = matches!(method, Method::CallTool | Method::GetPrompt);
        let name = rpc::parse_name(name.filter(|_| is_named || method == Method::Complete))?;
        let uri = uri.filter(|uri| !is_named && uri.kind() != Kind::Null);
        let uri = uri.map(|uri| uri.string().ok_or(Refusal::Malformed)).transpose()?;
        // The policy would evaluate the prompt, while a server may complete the resource.
        if method == Method::Complete && name.is_some() && uri.is_some() {
            return Err(Refusal::Ambiguous);
        }
        Ok(Self {
            name,
            uri,
            arguments: arguments.filter(|_| is_named),
            meta,
            subscriptions: [None; 2],
        })
    }

    pub fn iterate_subscriptions(&self) -> impl Iterator<Item = Value<'a>> {
        self.subscriptions.into_iter().flatten().flat_map(Value::items)
    }

    pub fn get_subject(&self, method: Method) -> Subject<'_> {
        match (&self.name, &self.uri) {
            (Some(name), _) if method == Method::CallTool => Subject::Tool(name),
            (Some(name), _) => Subject::Prompt(name),
            (None, Some(uri)) => Subject::Resource(uri),
            (None, None) => Subject::None,
        }
    }
}

fn parse_subscriptions(params: Option<Value<'_>>) -> Result<[Option<Value<'_>>; 2], Refusal> {
    let [filter] = rpc::get_fields(require_kind(params, Kind::Object)?, ["notifications"])?;
    // The Python SDK's models also accept their field names.
    let keys = ["resourceSubscriptions", "resource_subscriptions"];
    let [first, second] = rpc::get_fields(require_kind(filter, Kind::Object)?, keys)?;
    Ok([require_kind(first, Kind::Array)?, require_kind(second, Kind::Array)?])
}

/// Returns `value` if it is absent, `null` or of type `kind`.
fn require_kind(value: Option<Value<'_>>, kind: Kind) -> Result<Option<Value<'_>>, Refusal> {
    let is_valid = value.is_none_or(|value| [kind, Kind::Null].contains(&value.kind()));
    if is_valid { Ok(value) } else { Err(Refusal::Malformed) }
}
