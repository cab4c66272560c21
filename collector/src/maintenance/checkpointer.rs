//! Signs checkpoints, and refuses to sign a history that does not extend the previous checkpoint.
//!
//! Every replica runs one checkpointer, serialized by the store's write lock. The first to find the
//! latest manifest expired writes the next one; the others verify it and copy its checkpoint.

use std::{path::PathBuf, time::Duration};

use jiff::Timestamp;

use super::clock::ManifestClock;
use crate::{
    CollectorState, Error, Result, files,
    proof::{Checkpoint, Manifest, ManifestBuilder, PruneStatement, SignedNote, Tree},
    store::{Transaction, batches, trail},
};

/// Owns one collector's checkpoint file. The maintenance thread calls `renew_checkpoint`
/// periodically and once at shutdown.
pub struct Checkpointer {
    file: PathBuf,
    /// The latest checkpoint that this collector has written to `file`.
    published: Option<Checkpoint>,
    verified: VerifiedHistory,
}

/// The prefix of the manifest tree that this collector has verified.
#[derive(Clone, Default)]
struct VerifiedHistory {
    tree: Tree,
    clock: ManifestClock,
}

impl VerifiedHistory {
    fn add_manifest(&mut self, text: &str, time: Option<Timestamp>) {
        self.tree.push(text.as_bytes());
        if let Some(time) = time {
            self.clock.add_manifest(self.tree.get_size(), time);
        }
    }
}

impl Checkpointer {
    pub fn open(file: PathBuf) -> Result<Self> {
        let read = || Checkpoint::read_file(&file).map(|(checkpoint, _)| checkpoint);
        let published = file.exists().then(read).transpose()?;
        Ok(Self { file, published, verified: VerifiedHistory::default() })
    }

    /// Ensures that the file contains a checkpoint no older than `max_age`.
    pub fn renew_checkpoint(&mut self, state: &CollectorState, max_age: Duration) -> Result<()> {
        if self.verified.tree.get_size() == 0 {
            // The initial scan reads every manifest, so it runs outside the write lock.
            self.verified =
                state.store.read(|transaction| self.verify_new_manifests(transaction, state))?.0;
        }
        let (history, signed) = state.store.write(|transaction| {
            let (mut history, stored) = self.verify_new_manifests(transaction, state)?;
            // The absolute value prevents a manifest with a future time from delaying the next one.
            let age =
                history.clock.get_latest_time().map(|time| Timestamp::now().duration_since(time));
            let is_fresh = age.is_some_and(|age| age.unsigned_abs() < max_age);
            let signed = match stored {
                Some((_, signed)) if is_fresh => signed,
                last => append_manifest(
                    transaction,
                    state,
                    &mut history,
                    last.map(|(checkpoint, _)| checkpoint),
                )?,
            };
            Ok((history, signed))
        })?;
        self.verified = history;
        // After a crash here the file is older than the database. The next call rewrites it.
        let checkpoint = Checkpoint::parse(&signed).ok();
        if checkpoint != self.published {
            files::replace_atomically(&self.file, &signed)?;
            self.published = checkpoint;
        }
        Ok(())
    }

    /// Returns the time of the latest verified manifest, with the jumps since the previous call.
    pub fn take_clock_jumps(&mut self) -> ManifestClock {
        self.verified.clock.take_jumps()
    }

    /// Reads the manifests that are new to this collector, and the checkpoint that covers them.
    fn verify_new_manifests(
        &self,
        transaction: &mut Transaction,
        state: &CollectorState,
    ) -> Result<(VerifiedHistory, Option<(Checkpoint, String)>)> {
        let trail = trail::get_trail(transaction)?;
        let mut history = self.verified.clone();
        if let Some(prune) = trail.prune.as_deref() {
            let prune: PruneStatement = state.open_note("prune statement", prune)?;
            if prune.tree.get_size() > history.tree.get_size() {
                history.tree = prune.tree;
            }
        }
        let published = self.published.as_ref().map(|checkpoint| checkpoint.tree);
        let mut extends = published.is_none_or(|head| {
            head.size < history.tree.get_size() || head == history.tree.compute_head()
        });
        let mut after = history.tree.get_size();
        loop {
            let manifests = trail::list_manifests_after(transaction, after)?;
            let Some((number, _)) = manifests.last() else { break };
            after = *number;
            for (_, manifest) in &manifests {
                history.add_manifest(
                    manifest,
                    Manifest::parse(manifest).as_ref().map(Manifest::get_time),
                );
                extends |= published.is_some_and(|head| {
                    head.size == history.tree.get_size() && head == history.tree.compute_head()
                });
            }
        }
        let open = |note: String| {
            state.open_note::<Checkpoint>("checkpoint", &note).map(|checkpoint| (checkpoint, note))
        };
        let stored = trail.checkpoint.map(open).transpose()?;
        let is_consistent = match &stored {
            Some((stored, _)) => {
                stored.tree == history.tree.compute_head() && stored.records <= trail.record_count
            }
            None => history.tree.get_size() == 0,
        };
        let hint = match (&self.published, &stored) {
            (Some(published), Some((stored, _))) if published.origin != stored.origin => {
                "That checkpoint belongs to another database. If you changed databases"
            }
            _ if extends && is_consistent => return Ok((history, stored)),
            (Some(_), None) => {
                "The store has none of its own, so it was emptied, or that checkpoint belongs to \
                 another database. If you changed databases"
            }
            _ => "If a backup was restored",
        };
        Err(Error::Config(format!(
            "the store's history does not extend the checkpoint in {}, so no new one is signed. \
             {hint}, move that file to a safe place and restart",
            self.file.display()
        )))
    }
}

impl CollectorState {
    /// Verifies a `note` that was read from the store. `description` names it in the error.
    pub(super) fn open_note<T: SignedNote>(&self, description: &str, note: &str) -> Result<T> {
        let to_error = |cause| Error::Corrupt(format!("its {description} {cause}"));
        Ok(T::open(note, &self.keys.get_current()).map_err(to_error)?.0)
    }
}

/// Writes the next manifest, and the checkpoint over it.
fn append_manifest(
    transaction: &mut Transaction,
    state: &CollectorState,
    history: &mut VerifiedHistory,
    last: Option<Checkpoint>,
) -> Result<String> {
    let covered = last.as_ref().map_or(0, |last| last.records);
    let mut builder = ManifestBuilder::default();
    batches::for_each_entry_after(transaction, covered, |entry| builder.add_entry(&entry))?;
    let records = trail::get_trail(transaction)?.record_count;
    let time = Timestamp::now();
    let manifest = builder.into_manifest(time.as_microsecond(), records).to_json();
    history.add_manifest(&manifest, Some(time));
    let tree = history.tree.compute_head();
    let checkpoint = match last {
        Some(last) if records == covered => Checkpoint { tree, ..last },
        Some(last) => Checkpoint { tree, records, settled: tree, ..last },
        None => {
            let origin = format!("mcp-weir/{}", hex::encode(state.instance_id));
            Checkpoint { origin, tree, records, settled: tree }
        }
    };
    let signed = checkpoint.sign(&state.signing_key);
    trail::insert_manifest(transaction, tree.size, &manifest, &signed)?;
    Ok(signed)
}
