//! The `chains` table: each chain's head and the position of its last heartbeat.

use std::collections::BTreeMap;

use weir_audit::{
    chain::{ChainId, Head},
    proto::{Record, record::Event},
};

use super::{Row, Transaction, Value};
use crate::{Result, proof::Entry};

const SELECT_CHAIN: &str = "SELECT * FROM chains WHERE chain = ?1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    pub head: Head,
    /// The position of the chain's newest batch.
    pub latest_position: u64,
    /// The position of the chain's newest `open` or `heartbeat` record.
    pub status_position: Option<u64>,
}

impl Chain {
    pub fn new(chain: ChainId) -> Self {
        Self { head: Head::before_first_record(chain), latest_position: 0, status_position: None }
    }

    /// Advances the head to `entry`, unless it is a fork: the first branch stays the head.
    pub fn apply_entry(&mut self, entry: &Entry, records: &[Record]) {
        self.latest_position = entry.position;
        if entry.placement.fork {
            return;
        }
        self.head = entry.head;
        let is_status =
            |record: &Record| matches!(record.event, Some(Event::Open(_) | Event::Heartbeat(_)));
        if let Some(index) = records.iter().rposition(is_status) {
            self.status_position = Some(entry.position.wrapping_add(index as u64));
        }
    }
}

fn read_chain(row: &mut Row<'_>) -> Result<Chain> {
    let head = Head { chain: row.take()?, number: row.take()?, hash: row.take()? };
    Ok(Chain { head, latest_position: row.take()?, status_position: row.take()? })
}

/// Returns the stored state of each of `ids`, or the empty chain if there is none.
pub fn get_chains(
    transaction: &mut Transaction,
    ids: impl Iterator<Item = ChainId>,
) -> Result<BTreeMap<ChainId, Chain>> {
    let mut chains: BTreeMap<_, _> = ids.map(|id| (id, Chain::new(id))).collect();
    let keys: Vec<_> = chains.keys().map(|id| [Value::Bytes(id)]).collect();
    let stored = transaction.query_each(SELECT_CHAIN, &keys, read_chain)?;
    chains.extend(stored.into_iter().map(|chain| (chain.head.chain, chain)));
    Ok(chains)
}

pub fn get_chain(transaction: &mut Transaction, chain: ChainId) -> Result<Chain> {
    let found = transaction.query_optional(SELECT_CHAIN, &[Value::Bytes(&chain)], read_chain)?;
    Ok(found.unwrap_or(Chain::new(chain)))
}

/// Returns up to `limit` chains, most recently written first.
pub fn list_newest_chains(transaction: &mut Transaction, limit: i64) -> Result<Vec<Chain>> {
    transaction.query_all(
        "SELECT * FROM chains ORDER BY latest_at DESC LIMIT ?1",
        &[limit.into()],
        read_chain,
    )
}

pub(super) fn save_chains<'a>(
    transaction: &mut Transaction,
    chains: impl Iterator<Item = &'a Chain>,
) -> Result<()> {
    let rows =
        chains.map(|Chain { head, latest_position: latest_at, status_position: status_at }| {
            [
                Value::Bytes(&head.chain),
                head.number.into(),
                Value::Bytes(&head.hash),
                (*latest_at).into(),
                (*status_at).into(),
            ]
        });
    let replace =
        "ON CONFLICT (chain) DO UPDATE SET number = excluded.number, head = excluded.head,
        latest_at = excluded.latest_at, status_at = excluded.status_at";
    transaction.insert("chains", &rows.collect::<Vec<_>>(), replace)
}
