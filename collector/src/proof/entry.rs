//! The metadata that the collector stores with each signed batch.

use std::fmt;

use weir_audit::{chain::Head, keys::KeyId};

/// The relation of a batch to the previous head of its chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The number of records missing before the batch.
    pub missing: u64,
    /// True if the batch conflicts with or overlaps stored records of the chain.
    pub fork: bool,
}

impl Placement {
    /// Classifies a batch that follows `base`, on a chain whose stored head is `head`.
    pub fn classify_batch(base: &Head, head: &Head) -> Self {
        let missing = base.number.saturating_sub(head.number);
        Self { missing, fork: missing == 0 && base != head }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The position of the first record. Positions number all records in commit order, from 1.
    pub position: u64,
    pub received: i64,
    /// The sequence number of the first record within its chain.
    pub first: u64,
    pub head: Head,
    pub key: KeyId,
    pub placement: Placement,
}

impl Entry {
    pub fn get_last_position(&self) -> u64 {
        self.position.wrapping_add(self.head.number.wrapping_sub(self.first))
    }

    /// Describes the fork or the gap, if there is one.
    pub fn describe_fork_or_gap(&self) -> Option<String> {
        match self.placement {
            Placement { fork: true, .. } => Some(format!("{self} fork the chain")),
            Placement { missing: 0, .. } => None,
            Placement { missing, .. } => Some(format!(
                "records {} to {} of chain {} are missing before position {}",
                self.first.wrapping_sub(missing),
                self.first.wrapping_sub(1),
                hex::encode(self.head.chain),
                self.position,
            )),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { first, position, head, .. } = self;
        let (last, chain) = (head.number, hex::encode(head.chain));
        write!(formatter, "records {first} to {last} of chain {chain} (position {position})")
    }
}
