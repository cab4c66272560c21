//! The Merkle tree of RFC 6962, kept as the roots of its complete subtrees.

use sha2::{Digest, Sha256};
use weir_audit::chain::Hash;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeHead {
    pub size: u64,
    pub root: Hash,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    size: u64,
    /// The root hash of one complete subtree for each set bit of `size`, largest first.
    subtrees: Vec<Hash>,
}

fn hash_children(left: Hash, right: Hash) -> Hash {
    Sha256::new().chain_update([1]).chain_update(left).chain_update(right).finalize().into()
}

impl Tree {
    pub fn from_hex_subtrees(size: u64, subtrees: &[String]) -> Option<Self> {
        let subtrees = subtrees.iter().map(|hash| hex::FromHex::from_hex(hash).ok());
        let tree = Self { size, subtrees: subtrees.collect::<Option<_>>()? };
        // The limit keeps `push` from overflowing.
        (tree.subtrees.len() == size.count_ones() as usize && size < 1 << 62).then_some(tree)
    }

    pub fn get_size(&self) -> u64 {
        self.size
    }

    pub fn to_hex_subtrees(&self) -> Vec<String> {
        self.subtrees.iter().map(hex::encode).collect()
    }

    pub fn push(&mut self, leaf: &[u8]) {
        let leaf = Sha256::new().chain_update([0]).chain_update(leaf).finalize().into();
        let completed = self.subtrees.len() - self.size.trailing_ones() as usize;
        let subtree =
            self.subtrees.drain(completed..).rfold(leaf, |right, left| hash_children(left, right));
        self.subtrees.push(subtree);
        self.size += 1;
    }

    pub fn compute_head(&self) -> TreeHead {
        let root =
            self.subtrees.iter().copied().rev().reduce(|right, left| hash_children(left, right));
        TreeHead { size: self.size, root: root.unwrap_or_else(|| Sha256::digest([]).into()) }
    }
}
