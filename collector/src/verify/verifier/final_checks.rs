//! Checks that run after the last item of the trail has been read.

use std::collections::HashSet;

use super::Verifier;
use crate::{
    Error, Result,
    proof::{Checkpoint, SignedNote, Tree},
    store::{chains::Chain, trail::Trail},
};

impl Verifier {
    fn check_length(&mut self, manifests: fn(&Checkpoint) -> u64, likely_cause: &str) {
        let Some((checkpoint, _)) = &self.checkpoint else { return };
        let (records, manifests) = (checkpoint.records, manifests(checkpoint));
        let (position, size) = (self.position, self.tree.get_size());
        if position < records || size < manifests {
            self.report_error(format!(
                "it ends at position {position} and manifest {size}, but the checkpoint covers \
                 position {records} and manifest {manifests}: {likely_cause}"
            ));
        }
    }

    pub fn check_export_end(&mut self) {
        let cause =
            "the tail was cut, or the export is older than the checkpoint or of another trail";
        // Only trailing idle manifests may be omitted, because a manifest timestamps later records.
        match self.report.newer_than_checkpoint {
            0 => self.check_length(|checkpoint| checkpoint.settled.size, cause),
            _ => self.check_length(|checkpoint| checkpoint.tree.size, "manifests were removed"),
        }
    }

    pub fn check_store_end(&mut self, trail: &Trail) {
        let cause = match trail.checkpoint {
            Some(_) => "it was cut, emptied or rolled back",
            None => "it was emptied, or the checkpoint belongs to another database",
        };
        self.check_length(|checkpoint| checkpoint.tree.size, cause);
        if self.has_no_errors() && trail.record_count != self.position {
            let (records, position) = (trail.record_count, self.position);
            self.report_error(format!(
                "it counts {records} records, but ends at position {position}"
            ));
        }
        let own = trail.checkpoint.as_deref().map(|signed| Checkpoint::open(signed, &self.keys));
        let newest =
            own.map_or(Ok(Tree::default().compute_head()), |own| own.map(|(own, _)| own.tree));
        if self.has_no_errors() && newest != Ok(self.tree.compute_head()) {
            self.report_error(
                "the checkpoint inside the store is not a trusted one over its manifests".into(),
            );
        }
    }

    /// Compares the rows of `chains` with the verified batches. `record_count` is the length of
    /// the trail in the snapshot of `stored`.
    pub fn compare_chains(&self, stored: &[Chain], record_count: u64) -> Result<()> {
        let is_valid = |row: &&Chain| match self.chains.get(&row.head.chain) {
            _ if (self.position + 1..=record_count).contains(&row.latest_position) => true,
            // After a prune, the head is unknown if every remaining batch is a fork.
            Some(chain) => chain == *row || (self.prefix_length > 0 && chain.head.number == 0),
            None => (1..=self.prefix_length).contains(&row.latest_position),
        };
        let stored_ids: HashSet<_> = stored.iter().map(|row| &row.head.chain).collect();
        let modified = stored.iter().find(|row| !is_valid(row)).map(|row| &row.head.chain);
        match modified.or_else(|| self.chains.keys().find(|id| !stored_ids.contains(id))) {
            Some(id) => {
                Err(Error::Corrupt(format!("the row of chain {} was changed", hex::encode(id))))
            }
            None => Ok(()),
        }
    }
}
