//! Filters lists of tools, prompts and resources: removes denied entries, checks pins, and advertises
//! `weir_intent`. Cursors are not modified, so a page may be shorter but is never skipped.

use std::collections::BTreeMap;

use weir_audit::Alphabet;
use weir_audit::proto::{FlagUpdate, Outcome, Refusal};

use crate::exchange::state::RequestInfo;
use crate::exchange::types::EventContext;
use crate::policy::{Call, Subject};
use crate::wire::json::{Edits, Value};
use crate::wire::rpc;

const MAX_RECORDED_CHANGES: usize = 64;

struct ListKind {
    method: &'static str,
    key: &'static str,
    /// The JSON key of an entry's name.
    name: &'static str,
    /// The method that uses an entry, for which the policy is evaluated.
    used_by: &'static str,
    subject: fn(&str) -> Subject<'_>,
}

const LIST_KINDS: [ListKind; 4] = [
    ListKind {
        method: "tools/list",
        key: "tools",
        name: "name",
        used_by: "tools/call",
        subject: |name| Subject::Tool(name),
    },
    ListKind {
        method: "prompts/list",
        key: "prompts",
        name: "name",
        used_by: "prompts/get",
        subject: |name| Subject::Prompt(name),
    },
    ListKind {
        method: "resources/list",
        key: "resources",
        name: "uri",
        used_by: "resources/read",
        subject: |uri| Subject::Resource(uri),
    },
    ListKind {
        method: "resources/templates/list",
        key: "resourceTemplates",
        name: "uriTemplate",
        used_by: "resources/read",
        subject: |uri| Subject::Resource(uri),
    },
];

/// `method` is `None` for a result whose request was sent on another stream.
pub(super) fn filter_lists(
    result: Value<'_>,
    method: Option<&str>,
    outcome: &mut Outcome,
    edits: &mut Edits,
    info: &RequestInfo,
    context: &EventContext<'_>,
) -> Result<(), Refusal> {
    let (policy, pins) = (&context.rules.policy, &context.rules.pins);
    for list in LIST_KINDS.iter().filter(|list| method.is_none_or(|method| method == list.method)) {
        let [Some(entries)] = rpc::get_fields(Some(result), [list.key])? else { continue };
        let (mut hidden_flags, mut flag_lifetimes) = (Vec::new(), BTreeMap::new());
        for entry in entries.items() {
            let [name] = rpc::get_fields(Some(entry), [list.name])?;
            let name = name.and_then(Value::string).unwrap_or_default();
            let subject = (list.subject)(&name);
            let call =
                Call { identity: &info.identity, method: list.used_by, subject, from_client: true };
            let mut is_hidden = policy.always_denies(&call);
            if let Subject::Tool(tool) = subject {
                let has_changed = pins.has_changed(tool, entry);
                if let Some(update) =
                    pins.build_flag_update(info.identity.server.as_str(), tool, has_changed)
                {
                    // If a tool is listed twice, one changed definition is enough.
                    let lifetime = flag_lifetimes.entry(update.flag).or_default();
                    *lifetime = update.lifetime_micros.max(*lifetime);
                }
                if has_changed {
                    is_hidden |= pins.hides_changed();
                    if outcome.changed_tools.len() < MAX_RECORDED_CHANGES {
                        outcome
                            .changed_tools
                            .push(context.build_peer_name(tool.as_bytes(), Alphabet::Identifier));
                    }
                }
                is_hidden |= pins.refuses_call(tool);
                if !is_hidden && method.is_some() {
                    context.rules.reshaper.advertise(entry, edits);
                }
            }
            outcome.hidden += u32::from(is_hidden);
            hidden_flags.push(is_hidden);
        }
        outcome.flags.extend(
            flag_lifetimes
                .into_iter()
                .map(|(flag, lifetime_micros)| FlagUpdate { flag, lifetime_micros }),
        );
        let mut hidden_flags = hidden_flags.into_iter();
        edits.remove_items(entries, |_| hidden_flags.next().unwrap_or(false));
    }
    if policy.depends_on_caller() {
        make_private(result, edits);
    }
    Ok(())
}

/// Keeps a shared cache from serving a result to a caller for whom the policy decides differently.
/// That includes a list page from which nothing was removed.
fn make_private(result: Value<'_>, edits: &mut Edits) {
    let mut scopes =
        result.members().filter(|member| member.key.equals_str("cacheScope")).peekable();
    if scopes.peek().is_none() && result.get("ttlMs").is_some() {
        edits.append(result, br#""cacheScope":"private""#);
    }
    scopes.for_each(|scope| edits.replace(scope.value.span(), br#""private""#));
}
