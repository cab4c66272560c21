//! The gateways that write the trail, from the heartbeats of their chains.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use weir_audit::proto::{Status, record::Event};

use crate::{
    store::health::Heartbeat,
    time::{self, SECOND},
};

/// An idle chain has a heartbeat every 30 seconds.
const LIVENESS_TIMEOUT: i64 = 75 * SECOND;

/// One Envoy process. Each of its workers has a chain.
#[derive(Default, Serialize)]
pub struct Gateway {
    pub workload: String,
    pub node: String,
    pub live: bool,
    #[serde(with = "time::rfc3339")]
    pub last_heard: Timestamp,
    #[serde(with = "time::rfc3339")]
    pub last_heartbeat: Timestamp,
    /// The values of its live chains, or else of its newest chain.
    pub rules_hashes: BTreeSet<String>,
    pub versions: BTreeSet<String>,
    pub backlog_bytes: u64,
    /// The hash of a rule file that it rejected, if it has accepted none since.
    pub rejected_rules_hash: Option<String>,
    pub live_chains: u64,
    /// Envoy cannot close a chain at shutdown, so every chain becomes silent eventually.
    pub silent_chains: u64,
}

fn format_optional(value: &Option<impl ToString>) -> String {
    value.as_ref().map(ToString::to_string).unwrap_or_default()
}

impl Gateway {
    /// `chains` must have the most recently written chain first.
    fn from_chains(
        (workload, node): (String, String),
        chains: &[(&Heartbeat, &Status)],
        now: i64,
    ) -> Self {
        let rejected_rules_hash = chains
            .first()
            .and_then(|(_, status)| Some(status.rejected_rules_hash.as_ref()?.to_string()));
        let mut gateway = Self { workload, node, rejected_rules_hash, ..Self::default() };
        for &(chain, status) in chains {
            // After a restart with other rules, the chains of the old process stay recent for a while.
            let is_replaced = || {
                chains.iter().any(|(other, other_status)| {
                    other.first_received > chain.last_received
                        && other_status.rules_hash != status.rules_hash
                })
            };
            let is_live = now - chain.last_received < LIVENESS_TIMEOUT && !is_replaced();
            if is_live || gateway.rules_hashes.is_empty() {
                gateway.rules_hashes.insert(format_optional(&status.rules_hash));
                gateway.versions.insert(format_optional(&status.version));
                gateway.backlog_bytes = gateway.backlog_bytes.saturating_add(status.backlog_bytes);
            }
            gateway.live |= is_live;
            *if is_live { &mut gateway.live_chains } else { &mut gateway.silent_chains } += 1;
            gateway.last_heard = gateway.last_heard.max(time::from_micros(chain.last_received));
            gateway.last_heartbeat = gateway.last_heartbeat.max(time::from_micros(chain.received));
        }
        gateway
    }
}

/// Returns the live gateways by name, and then the silent ones, most recent first.
pub fn list_gateways(heartbeats: &[Heartbeat], now: Timestamp) -> Vec<Gateway> {
    let mut chains_by_gateway: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for heartbeat in heartbeats {
        if let Some(record) = &heartbeat.record
            && let Some(Event::Open(status) | Event::Heartbeat(status)) = &record.event
        {
            let name = (format_optional(&record.workload), format_optional(&status.node));
            chains_by_gateway.entry(name).or_default().push((heartbeat, status));
        }
    }
    let mut gateways: Vec<_> = chains_by_gateway
        .into_iter()
        .map(|(name, chains)| Gateway::from_chains(name, &chains, now.as_microsecond()))
        .collect();
    gateways
        .sort_by_key(|gateway| (!gateway.live).then_some(std::cmp::Reverse(gateway.last_heard)));
    gateways
}

/// Returns the workloads whose live gateways have different rules.
pub fn list_mixed_workloads(gateways: &[Gateway]) -> Vec<String> {
    let mut hashes: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for gateway in gateways.iter().filter(|gateway| gateway.live) {
        hashes.entry(&gateway.workload).or_default().extend(&gateway.rules_hashes);
    }
    hashes.retain(|_, hashes| hashes.len() > 1);
    hashes.into_keys().cloned().collect()
}
