//! The `after` condition, on a caller's earlier calls and results.
//!
//! The gateway that sees an event sets a flag in the collector, and the gateway that evaluates the
//! condition queries it. A flag's key depends on the caller and the event but not on a rule's id,
//! so gateways with different rule files share flags.

use std::time::Duration;

use serde::Deserialize;
use weir_audit::proto::{Caller, Finding, FlagQuery, FlagUpdate};

use super::Policy;
use super::conditions::has_finding;
use crate::canonical::state_key::hash_state_key;
use crate::config::{Glob, Mode, Window};

/// This kind sets its flag under any rule file, because the rule that depends on it is often only
/// in the rule file of another server.
const ALWAYS_FLAGGED_KIND: &str = "injection";
const ALWAYS_FLAGGED_LIFETIME: Duration = Duration::from_hours(24);

/// Holds if the same caller, on any server, got one of `findings` or called one of `tools`.
#[derive(PartialEq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct After {
    /// Kinds or detector ids in a result that was delivered.
    #[serde(default)]
    pub findings: Vec<String>,
    /// Tools whose call was forwarded.
    #[serde(default)]
    pub tools: Vec<Glob>,
    within: Window,
}

/// An action of a caller, or a result that the caller received.
#[derive(Clone, Copy)]
pub enum Event<'a> {
    ToolCall(&'a str),
    Findings(&'a [Finding]),
}

/// The flags that an event sets.
#[derive(Default)]
pub struct Flags {
    pub updates: Vec<FlagUpdate>,
    /// True if an enforced rule queries one of the flags, so that the message must wait until the
    /// collector has stored them.
    pub is_blocking: bool,
}

impl After {
    pub fn build_query(&self, caller: &Caller) -> FlagQuery {
        let findings = self.findings.iter().map(|name| hash_finding_flag(caller, name));
        let tools = self.tools.iter().map(|glob| hash_tool_flag(caller, glob));
        FlagQuery { flags: findings.chain(tools).collect(), within_micros: self.within.as_micros() }
    }
}

impl Policy {
    pub fn list_flags(&self, caller: &Caller, event: Event<'_>) -> Flags {
        let mut flags = Flags::default();
        let rules = self.iterate_rules().map(|rule| (&rule.conditions.after, rule.mode));
        let limits = self.iterate_limits().map(|limit| (&limit.conditions.after, limit.mode));
        for (after, mode) in rules.chain(limits) {
            let Some(after) = after else { continue };
            let keys: Vec<_> = match event {
                Event::ToolCall(tool) => {
                    let globs = after.tools.iter().filter(|glob| glob.matches(tool));
                    globs.map(|glob| hash_tool_flag(caller, glob)).collect()
                }
                Event::Findings(findings) => {
                    let names = after.findings.iter().filter(|name| has_finding(findings, name));
                    names.map(|name| hash_finding_flag(caller, name)).collect()
                }
            };
            flags.is_blocking |= mode == Mode::Enforce && !keys.is_empty();
            keys.into_iter().for_each(|key| flags.set(key, after.within.as_micros()));
        }
        if matches!(event, Event::Findings(findings) if has_finding(findings, ALWAYS_FLAGGED_KIND))
        {
            let lifetime_micros = ALWAYS_FLAGGED_LIFETIME.as_micros() as u64;
            flags.set(hash_finding_flag(caller, ALWAYS_FLAGGED_KIND), lifetime_micros);
        }
        flags
    }
}

impl Flags {
    fn set(&mut self, flag: u64, lifetime_micros: u64) {
        match self.updates.iter_mut().find(|update| update.flag == flag) {
            Some(update) => update.lifetime_micros = update.lifetime_micros.max(lifetime_micros),
            None => self.updates.push(FlagUpdate { flag, lifetime_micros }),
        }
    }
}

fn hash_finding_flag(caller: &Caller, name: &str) -> u64 {
    hash_state_key([&b"finding"[..], get_caller_id(caller), name.as_bytes()])
}

fn hash_tool_flag(caller: &Caller, glob: &Glob) -> u64 {
    hash_state_key([&b"tool"[..], get_caller_id(caller), glob.to_string().as_bytes()])
}

/// Returns the user, or else the API key's digest, or else the peer, as `weir events --caller`
/// does. It is empty for every caller without an identity.
pub(super) fn get_caller_id(caller: &Caller) -> &[u8] {
    let [user, peer] =
        [&caller.user, &caller.peer].map(|name| Some(name.as_ref()?.as_str().as_bytes()));
    user.or(caller.api_key.as_ref().map(|key| key.as_bytes())).or(peer).unwrap_or_default()
}
