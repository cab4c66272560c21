//! The state of the trail, of the gateways that write it, and of the sinks that read it.

use jiff::Timestamp;
use serde::Serialize;

use super::gateways::{self, Gateway};
use crate::{
    CollectorState, Error, Result,
    dashboard::request_context::{HttpResult, RequestContext},
    proof::{self, Entry, Manifest, SignedNote},
    sinks::{self, SinkStatus},
    store::{Transaction, batches, health, trail},
    time,
    verification::Verification,
};

const MAX_CHAINS: i64 = 2000;
const MAX_CHAIN_BREAKS: u64 = 20;

#[derive(Serialize)]
pub struct Checkpoint {
    #[serde(with = "time::rfc3339")]
    pub time: Timestamp,
    pub records: u64,
    pub note: String,
}

/// Returns `None` unless a trusted key signed the store's checkpoint.
pub fn load_latest_checkpoint(
    transaction: &mut Transaction,
    collector: &CollectorState,
) -> Result<Option<Checkpoint>> {
    let Some(note) = trail::get_trail(transaction)?.checkpoint else { return Ok(None) };
    let keys = collector.keys.get_current();
    let Ok((signed, _)) = proof::Checkpoint::open(&note, &keys) else { return Ok(None) };
    let manifest = health::find_manifest(transaction, signed.tree.size)?
        .and_then(|text| Manifest::parse(&text));
    let time = manifest.map(|manifest| time::from_micros(manifest.time_micros));
    Ok(time.map(|time| Checkpoint { time, records: signed.records, note }))
}

/// A gap in a chain, or a fork.
#[derive(Serialize)]
pub struct ChainBreak {
    #[serde(with = "time::rfc3339")]
    pub time: Timestamp,
    pub position: u64,
    pub chain: String,
    /// The sequence number of the first record after the break.
    pub number: u64,
    pub missing: u64,
    pub fork: bool,
}

impl From<Entry> for ChainBreak {
    fn from(entry: Entry) -> Self {
        Self {
            time: time::from_micros(entry.received),
            position: entry.position,
            chain: hex::encode(entry.head.chain),
            number: entry.first,
            missing: entry.placement.missing,
            fork: entry.placement.fork,
        }
    }
}

#[derive(Serialize)]
pub struct Health {
    pub records: u64,
    pub takes_writes: bool,
    pub checkpoint: Option<Checkpoint>,
    pub verification: Verification,
    pub gateways: Vec<Gateway>,
    /// The workloads whose live gateways have different rules.
    pub mixed_workloads: Vec<String>,
    /// The reason why `weir run` rejected the latest edit of its rule file.
    pub rule_file_error: Option<String>,
    pub holes: u64,
    pub forks: u64,
    pub breaks: Vec<ChainBreak>,
    pub sinks: Vec<SinkStatus>,
    /// An error message for each corrupt part of the store that this report omits.
    pub unreadable: Vec<String>,
}

/// The messages of `Error::Corrupt` results. Corruption must not hide the verdict that reports it.
#[derive(Default)]
struct CorruptionLog(Vec<String>);

impl CorruptionLog {
    fn recover<T: Default>(&mut self, result: Result<T>) -> Result<T> {
        let Err(Error::Corrupt(message)) = result else { return result };
        self.0.push(message);
        Ok(T::default())
    }
}

impl Health {
    /// Yields the live gateways that rejected their latest rule file, each with that file's hash.
    pub fn iter_rejections(&self) -> impl Iterator<Item = (&Gateway, &str)> {
        let live_gateways = self.gateways.iter().filter(|gateway| gateway.live);
        live_gateways.filter_map(|gateway| Some((gateway, gateway.rejected_rules_hash.as_deref()?)))
    }

    pub fn load(context: &RequestContext) -> HttpResult<Self> {
        let (state, mut errors) = (&context.state, CorruptionLog::default());
        context.read(|transaction| {
            let heartbeats = errors.recover(health::list_heartbeats(transaction, MAX_CHAINS))?;
            errors.0.extend(heartbeats.iter().filter(|it| it.record.is_none()).map(|heartbeat| {
                format!("the heartbeat at position {} is unreadable", heartbeat.position)
            }));
            let gateways = gateways::list_gateways(&heartbeats, context.now);
            let (holes, forks) = errors.recover(health::count_gaps_and_forks(transaction))?;
            let breaks =
                errors.recover(batches::list_forks_and_gaps(transaction, MAX_CHAIN_BREAKS))?;
            Ok(Self {
                records: errors
                    .recover(trail::get_trail(transaction).map(|trail| trail.record_count))?,
                takes_writes: state.collector.store.is_writable(),
                checkpoint: errors
                    .recover(load_latest_checkpoint(transaction, &state.collector))?,
                verification: state.get_verification(),
                mixed_workloads: gateways::list_mixed_workloads(&gateways),
                gateways,
                rule_file_error: state.lock_local_gateway().rule_file_error.clone(),
                holes,
                forks,
                breaks: breaks.into_iter().map(ChainBreak::from).collect(),
                sinks: errors.recover(sinks::list_statuses(transaction))?,
                unreadable: errors.0,
            })
        })
    }
}
