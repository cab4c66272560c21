//! Detects rules that match no message, or only messages that earlier rules decide.
//!
//! The rule's own patterns serve as the names of sample calls. Only a wildcard matches a `*`, so
//! another pattern that matches such a name matches every name that it stands for.

use std::collections::BTreeSet;

use crate::config::{Glob, Label, Located, any_matches};
use crate::identity::{Claims, Identity, Settings, VerifiedAttributes};
use crate::policy::arguments::ArgumentCondition;
use crate::policy::conditions::{Conditions, Globs, Matcher};
use crate::policy::{Action, Call, Subject, rule::Rule};
use crate::wire::method::Method;

/// The methods that a client sends, across all protocol revisions.
pub(super) const CLIENT_METHODS: [&str; 24] = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "tools/call",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "completion/complete",
    "logging/setLevel",
    "tasks/get",
    "tasks/list",
    "tasks/result",
    "tasks/cancel",
    "tasks/update",
    "notifications/initialized",
    "notifications/cancelled",
    "notifications/progress",
    "notifications/roots/list_changed",
];
/// The methods that only a server sends.
pub(in crate::policy) const SERVER_METHODS: [&str; 12] = [
    "roots/list",
    "sampling/createMessage",
    "elicitation/create",
    "notifications/message",
    "notifications/tools/list_changed",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
    "notifications/elicitation/complete",
    "notifications/subscriptions/acknowledged",
    "notifications/tasks",
    "notifications/tasks/status",
];
const NO_MATCH: &str = "no message meets all of its conditions";

/// Describes why a rule with `conditions` never decides after the rules in `earlier`.
pub(super) fn find_obstacle<'a>(
    conditions: &Conditions,
    earlier: impl Iterator<Item = &'a Located<Rule>>,
) -> Option<String> {
    let wider: Vec<_> = earlier.filter(|rule| covers(&rule.value.conditions, conditions)).collect();
    let deciding = map_sample_calls(conditions, |call| {
        let matcher = Matcher::new(call);
        let rule = wider.iter().find(|rule| matcher.matches_operation(&rule.value.conditions))?;
        Some((rule.line, &rule.value.id))
    });
    let deciding: BTreeSet<_> = deciding.into_iter().collect::<Option<_>>()?;
    let rules: Vec<_> =
        deciding.iter().map(|(line, id)| format!("`{id}` on line {line}")).collect();
    Some(match rules.is_empty() {
        true => NO_MATCH.into(),
        false => format!(
            "the first matching rule decides, and every call that it matches also matches {}",
            rules.join(" or ")
        ),
    })
}

pub(super) fn find_limit_obstacle(conditions: &Conditions) -> Option<String> {
    match &*map_sample_calls(conditions, |call| call.from_client) {
        [] => Some(NO_MATCH.into()),
        from_client => {
            (!from_client.contains(&true)).then(|| "a limit counts only a client's messages".into())
        }
    }
}

/// Calls `convert` for one call of each method and subject pattern that `conditions` match.
fn map_sample_calls<T>(conditions: &Conditions, convert: impl Fn(&Call<'_>) -> T) -> Vec<T> {
    fn list_patterns<'a>(globs: Option<impl IntoIterator<Item = &'a Glob>>) -> Vec<String> {
        globs.map_or_else(
            || vec!["*".into()],
            |globs| globs.into_iter().map(Glob::to_string).collect(),
        )
    }
    let [methods, tools, prompts] = [&conditions.methods, &conditions.tools, &conditions.prompts]
        .map(|globs| list_patterns(globs.as_ref()));
    let resources = list_patterns(
        conditions.resources.as_ref().map(|patterns| patterns.iter().map(|pattern| &pattern.glob)),
    );
    let tools = || tools.iter().map(|name| Subject::Tool(name));
    let prompts = || prompts.iter().map(|name| Subject::Prompt(name));
    let resources = || resources.iter().map(|uri| Subject::Resource(uri));

    let attributes = VerifiedAttributes {
        server: Label::from_static(""),
        namespace: None,
        peer: None,
        claims: Claims::default(),
    };
    let identity = &Identity::new(attributes, &Settings::default());
    let known = (CLIENT_METHODS.map(|method| (method, true)).into_iter())
        .chain(SERVER_METHODS.map(|method| (method, false)));
    let custom = methods.iter().filter(|method| !known.clone().any(|(known, _)| known == *method));
    let custom = custom.flat_map(|method| [(method.as_str(), true), (method.as_str(), false)]);
    let mut results = Vec::new();
    for (method, from_client) in known.clone().chain(custom) {
        let subjects: Vec<_> = match Method::from_name(method) {
            Method::CallTool => tools().collect(),
            Method::GetPrompt => prompts().collect(),
            // No other method has `arguments`.
            _ if conditions.arguments.is_some() => Vec::new(),
            Method::ReadResource | Method::Subscribe => resources().collect(),
            Method::Complete => prompts().chain(resources()).collect(),
            _ => vec![Subject::None],
        };
        let calls =
            subjects.into_iter().map(|subject| Call { identity, method, subject, from_client });
        results.extend(
            calls
                .filter(|call| Matcher::new(call).matches_operation(conditions))
                .map(|call| convert(&call)),
        );
    }
    results
}

/// Returns true if `wider` holds for every caller and content for which `narrower` holds.
fn covers(wider: &Conditions, narrower: &Conditions) -> bool {
    let covers_list = |wider: &[Glob], narrower: &[Glob]| {
        narrower.iter().all(|glob| any_matches(wider, glob.to_string()))
    };
    let covers_globs = |wider: &Globs, narrower: &Globs| {
        wider.as_ref().is_none_or(|wider| {
            narrower.as_ref().is_some_and(|narrower| covers_list(wider, narrower))
        })
    };
    let covers_argument = |(path, condition): (&String, &ArgumentCondition)| {
        let matches_all = matches!(condition, ArgumentCondition::Patterns(patterns) if patterns.iter().any(|pattern| pattern.glob.matches("*")));
        let is_as_strict = wider.action != Action::Allow || narrower.action == Action::Allow;
        let other = narrower.arguments.as_ref().and_then(|arguments| arguments.get(path));
        other.is_some_and(|other| matches_all || (other == condition && is_as_strict))
    };
    // Every call has a server, but its caller may have no identity.
    (covers_globs(&wider.servers, &narrower.servers)
        || wider.servers.iter().flatten().any(|glob| glob.matches("*")))
        && covers_globs(&wider.workspaces, &narrower.workspaces)
        && covers_globs(&wider.users, &narrower.users)
        && covers_globs(&wider.peers, &narrower.peers)
        && wider.claims.iter().flatten().all(|(claim, globs)| {
            let other = narrower.claims.as_ref().and_then(|claims| claims.get(claim));
            other.is_some_and(|other| covers_list(globs, other))
        })
        && wider.arguments.iter().flatten().all(covers_argument)
        && wider.findings.as_ref().is_none_or(|names| {
            narrower
                .findings
                .as_ref()
                .is_some_and(|others| others.iter().all(|name| names.contains(name)))
        })
        && (wider.after.is_none() || wider.after == narrower.after)
}
