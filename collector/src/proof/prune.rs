//! A signed statement that retention removed a prefix of the trail.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_audit::keys::SigningKey;

use super::{InvalidNoteError, SignedNote, Tree, note};
use crate::time;

const LABEL: &str = "mcp-weir/prune/v1\n";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PruneStatement {
    pub origin: String,
    pub time: Timestamp,
    /// An upper bound on the time at which the pruned records were stored.
    pub stored_by: Timestamp,
    /// The position of the last pruned record.
    pub records: u64,
    /// The tree of the pruned manifests, from which verification resumes.
    pub tree: Tree,
}

#[derive(Serialize, Deserialize)]
struct PruneJson {
    origin: String,
    time_micros: i64,
    stored_by_micros: i64,
    records: u64,
    manifests: u64,
    subtrees: Vec<String>,
}

impl PruneStatement {
    pub fn sign(&self, key: &SigningKey) -> String {
        let fields = PruneJson {
            origin: self.origin.clone(),
            time_micros: self.time.as_microsecond(),
            stored_by_micros: self.stored_by.as_microsecond(),
            records: self.records,
            manifests: self.tree.get_size(),
            subtrees: self.tree.to_hex_subtrees(),
        };
        let json = serde_json::to_string(&fields).expect("it has only strings and numbers");
        note::sign(&format!("{LABEL}{json}\n"), &self.origin, key)
    }

    /// Parses a statement without verifying its signature.
    pub fn parse(signed: &str) -> Result<Self, InvalidNoteError> {
        note::parse(signed)
    }
}

impl SignedNote for PruneStatement {
    fn get_origin(&self) -> &str {
        &self.origin
    }

    fn from_text(text: &str) -> Option<Self> {
        let fields: PruneJson = serde_json::from_str(text.strip_prefix(LABEL)?).ok()?;
        Some(Self {
            tree: Tree::from_hex_subtrees(fields.manifests, &fields.subtrees)?,
            origin: fields.origin,
            time: time::from_micros(fields.time_micros),
            stored_by: time::from_micros(fields.stored_by_micros),
            records: fields.records,
        })
    }
}
