//! Replays a trail and reports where it differs from what was signed. No I/O.

mod final_checks;

use std::{
    collections::{HashMap, HashSet},
    mem,
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use prost::Message;
use weir_audit::{
    chain::{ChainId, Span},
    proto::{Record, record::Event},
};

use super::{Report, signatures::CheckedItem};
use crate::{
    Error, Result,
    proof::{
        Checkpoint, Entry, InvalidNoteError, Manifest, ManifestBuilder, Placement, PruneStatement,
        Segment, SignedNote, Tree,
    },
    store::{batches::StoredBatch, chains::Chain, walk::TrailItem},
    time,
    trust::{TrustedKey, TrustedKeys},
};

/// The time allowed for a key retirement to propagate to every collector, for example through a
/// ConfigMap. It applies only to records that a checkpoint covers.
const RETIREMENT_GRACE_PERIOD: Duration = Duration::from_mins(2);

/// Verifies the items of one trail in order, and accumulates the report.
///
/// The owner calls `set_checkpoint`, then `resume_after_prune` or `resume_after_prefix` if the
/// input does not start at the first record, then `verify_item` for each item, and finally one of
/// the end checks. To follow a growing trail, it sets a newer checkpoint and continues.
pub struct Verifier {
    pub keys: Arc<TrustedKeys>,
    checkpoint: Option<(Checkpoint, TrustedKey)>,
    tree: Tree,
    manifest_builder: ManifestBuilder,
    chains: HashMap<ChainId, Chain>,
    /// The position of the last verified record.
    position: u64,
    /// The number of records that precede the input.
    prefix_length: u64,
    pub report: Report,
}

impl Verifier {
    pub fn new(keys: Arc<TrustedKeys>) -> Self {
        let (checkpoint, tree, manifest_builder, chains, report) = Default::default();
        Self {
            keys,
            checkpoint,
            tree,
            manifest_builder,
            chains,
            position: 0,
            prefix_length: 0,
            report,
        }
    }

    pub fn set_checkpoint(&mut self, note: Option<&str>) -> Result<()> {
        match note.map(|note| Checkpoint::open(note, &self.keys)) {
            Some(Ok((checkpoint, signer))) => self.checkpoint = Some((checkpoint, signer.clone())),
            Some(Err(cause @ InvalidNoteError::Malformed)) => {
                return Err(Error::Config(format!("the checkpoint {cause}")));
            }
            Some(Err(cause @ InvalidNoteError::Untrusted)) => {
                self.report.errors.add(format!("the checkpoint {cause}"));
            }
            None => self.report.unchecked = Some("there is no checkpoint"),
        }
        Ok(())
    }

    /// Returns the number of manifests up to and including the last verified one.
    pub fn get_manifest_count(&self) -> u64 {
        self.tree.get_size()
    }

    /// Returns the number of manifests that the checkpoint covers, or 0 without a checkpoint.
    pub fn get_checkpoint_size(&self) -> u64 {
        self.checkpoint.as_ref().map_or(0, |(checkpoint, _)| checkpoint.tree.size)
    }

    pub fn get_position(&self) -> u64 {
        self.position
    }

    pub fn has_no_errors(&self) -> bool {
        self.report.errors.count == 0
    }

    fn report_error(&mut self, message: String) {
        self.report.errors.add(message);
    }

    /// Compares the origins first, because another trail's checkpoint would cause many misleading
    /// errors.
    pub fn check_origin(&mut self, in_store: &str) {
        let Ok((own, _)) = Checkpoint::open(in_store, &self.keys) else { return };
        if let Some((given, _)) = self.checkpoint.take_if(|(given, _)| given.origin != own.origin) {
            self.report_error(format!(
                "the checkpoint is of the trail {}, but the store holds {}: the checkpoint belongs \
                 to another database, or the store was replaced",
                given.origin, own.origin
            ));
        }
    }

    /// Verifies the prune statement `note` and applies it. If it is ahead of the verified items,
    /// verification resumes from its tree and position.
    pub fn resume_after_prune(&mut self, note: &str) -> Result<()> {
        let keys = self.keys.clone();
        let (prune, signer) = PruneStatement::open(note, &keys)
            .map_err(|cause| Error::Corrupt(format!("the prune statement {cause}")))?;
        if signer.is_retired_at(time::subtract_duration(prune.time, RETIREMENT_GRACE_PERIOD)) {
            let id = signer.key.get_id();
            self.report_error(format!("the prune statement is signed by the retired key {id}"));
        }
        if self.checkpoint.as_ref().is_some_and(|(checkpoint, _)| checkpoint.origin != prune.origin)
        {
            self.report_error("the prune statement belongs to another trail".into());
        } else if self.checkpoint.take_if(|(it, _)| it.tree.size < prune.tree.get_size()).is_some()
        {
            self.report.unchecked = Some("all that the checkpoint covers has been pruned");
        }
        if prune.tree.get_size() > self.tree.get_size() {
            self.restart_at(prune.tree.clone(), prune.records);
        } else {
            self.prefix_length = prune.records;
            self.report.records = self.position.saturating_sub(prune.records);
            self.chains.retain(|_, chain| {
                chain.status_position.take_if(|position| *position <= prune.records);
                chain.latest_position > prune.records
            });
        }
        self.report.pruned = Some(prune);
        Ok(())
    }

    /// Resumes after the manifests in `tree`, which cover `position` records that the input lacks.
    /// The checkpoint authenticates `tree` when the verified manifests reach it.
    pub fn resume_after_prefix(&mut self, tree: Tree, position: u64) {
        if self.checkpoint.take_if(|(it, _)| it.tree.size <= tree.get_size()).is_some() {
            self.report.unchecked = Some("the checkpoint is older than the file's first manifest");
        }
        self.report.absent_prefix = position;
        self.restart_at(tree, position);
    }

    fn restart_at(&mut self, tree: Tree, position: u64) {
        (self.tree, self.position, self.prefix_length) = (tree, position, position);
        (self.manifest_builder, self.chains, self.report.records) = Default::default();
        self.compare_tree();
    }

    /// For a batch, returns its position and its records.
    pub fn verify_item(&mut self, (item, span): CheckedItem) -> (u64, Vec<Record>) {
        match item {
            TrailItem::Batch(stored) => (stored.entry.position, self.verify_batch(&stored, span)),
            TrailItem::Manifest { number, text } => {
                self.verify_manifest(number, &text);
                (0, Vec::new())
            }
        }
    }

    fn verify_batch(&mut self, stored: &StoredBatch, span: Option<Span>) -> Vec<Record> {
        let entry = &stored.entry;
        // Retention deletes records some time after it has signed their prune statement.
        if self.report.pruned.is_some() && (1..=self.prefix_length).contains(&entry.position) {
            return self.check_records(stored, span);
        }
        let expected = self.position.wrapping_add(1);
        if entry.position != expected {
            self.report_error(format!("position {expected} should come next, but {entry} do"));
        }
        self.position = entry.get_last_position();
        self.manifest_builder.add_entry(entry);
        let count = stored.batch.records.len() as u64;
        self.report.records += count;
        if !self.is_covered(entry) {
            self.report.newer_than_checkpoint += count;
        }
        let records = self.check_records(stored, span);
        for record in &records {
            if let Some(Event::Heartbeat(status)) = &record.event {
                self.report.dropped_records =
                    self.report.dropped_records.saturating_add(status.gap);
            }
        }
        if let Some(span) = span {
            self.check_placement(entry, span);
        }
        let chain = entry.head.chain;
        self.chains.entry(chain).or_insert(Chain::new(chain)).apply_entry(entry, &records);
        records
    }

    /// Returns the records of `stored`, or reports why they are not authentic and returns none.
    fn check_records(&mut self, stored: &StoredBatch, span: Option<Span>) -> Vec<Record> {
        self.decode_signed_records(stored, span).unwrap_or_else(|message| {
            self.report_error(format!("{} {message}", stored.entry));
            Vec::new()
        })
    }

    fn is_covered(&self, entry: &Entry) -> bool {
        self.checkpoint.as_ref().is_some_and(|(checkpoint, _)| entry.position <= checkpoint.records)
    }

    fn decode_signed_records(
        &self,
        stored: &StoredBatch,
        span: Option<Span>,
    ) -> Result<Vec<Record>, String> {
        let Entry { key: id, received, .. } = stored.entry;
        let key = self.keys.get(id).ok_or_else(|| format!("are signed by the unknown key {id}"))?;
        span.ok_or("do not match their signature")?;
        // `received` can be forged, but the batch was stored after the preceding manifest.
        let stored_at =
            time::from_micros(received).max(self.report.covered_until.unwrap_or(Timestamp::MIN));
        let grace =
            if self.is_covered(&stored.entry) { RETIREMENT_GRACE_PERIOD } else { Duration::ZERO };
        if key.is_retired_at(time::subtract_duration(stored_at, grace)) {
            return Err(format!("were stored after their key, {id}, was retired"));
        }
        let mut records = Vec::with_capacity(stored.batch.records.len());
        for bytes in &stored.batch.records {
            let record = Record::decode(&bytes[..]).or(Err("are not all records"))?;
            if !key.may_sign(&record) {
                return Err(format!(
                    "include one that key {id} may not sign, as for another workload"
                ));
            }
            records.push(record);
        }
        Ok(records)
    }

    fn check_placement(&mut self, entry: &Entry, span: Span) {
        let placement = match self.chains.get(&entry.head.chain) {
            Some(chain) if chain.head.number > 0 => {
                Placement::classify_batch(&span.base, &chain.head)
            }
            // The chain's earlier batches precede the input, so the manifest's value is used.
            _ if self.prefix_length > 0 => entry.placement,
            _ => Placement::classify_batch(&span.base, &Chain::new(entry.head.chain).head),
        };
        let fork_or_gap = Entry { placement, ..*entry }.describe_fork_or_gap();
        match fork_or_gap {
            _ if placement != entry.placement && placement.fork => {
                self.report_error(format!("{entry} are replayed or out of order"));
            }
            None if placement != entry.placement => {
                self.report_error(format!("{entry} are wrongly flagged"))
            }
            Some(gap) if placement != entry.placement => self.report_error(gap),
            Some(fork) if placement.fork => self.report.forks.add(fork),
            Some(gap) => self.report.gaps.add(gap),
            None => {}
        }
    }

    fn verify_manifest(&mut self, number: u64, text: &str) {
        self.tree.push(text.as_bytes());
        let manifest_builder = mem::take(&mut self.manifest_builder);
        if number != self.tree.get_size() && self.has_no_errors() {
            self.report_error(format!(
                "manifest {} should come next, but {number} does",
                self.tree.get_size()
            ));
        }
        let Some(listed) = Manifest::parse(text) else {
            return self.report_error(format!("manifest {number} is unreadable"));
        };
        let computed = manifest_builder.into_manifest(listed.time_micros, self.position);
        if computed != listed {
            self.report_manifest_difference(number, &listed, &computed);
            self.position = listed.records;
        }
        if self
            .checkpoint
            .as_ref()
            .is_some_and(|(checkpoint, _)| self.tree.get_size() <= checkpoint.tree.size)
        {
            self.report.covered_until = Some(listed.get_time());
        }
        self.compare_tree();
    }

    fn report_manifest_difference(&mut self, number: u64, listed: &Manifest, computed: &Manifest) {
        fn subtract_segments<'a>(
            one: &'a Manifest,
            other: &'a Manifest,
        ) -> impl Iterator<Item = &'a Segment> {
            let other: HashSet<_> = other.heads.iter().collect();
            one.heads.iter().filter(move |segment| !other.contains(segment))
        }
        for segment in subtract_segments(listed, computed) {
            self.report_error(format!(
                "manifest {number} lists {segment}, which are not all there"
            ));
        }
        for segment in subtract_segments(computed, listed) {
            self.report_error(format!("{segment} are not as manifest {number} lists them"));
        }
        if self.has_no_errors() {
            self.report_error(format!(
                "the order, times or keys of the batches in manifest {number} were changed"
            ));
        }
    }

    fn compare_tree(&mut self) {
        let Some((checkpoint, signer)) = &self.checkpoint else { return };
        let size = self.tree.get_size();
        let Some(head) =
            [checkpoint.tree, checkpoint.settled].into_iter().find(|head| head.size == size)
        else {
            return;
        };
        let signed_at = self.report.covered_until.unwrap_or(Timestamp::MIN);
        if head != self.tree.compute_head() && self.has_no_errors() {
            self.report_error(format!(
                "manifests 1 to {size} are not the history that the checkpoint signs"
            ));
        } else if signer.is_retired_at(time::subtract_duration(signed_at, RETIREMENT_GRACE_PERIOD))
        {
            self.report_error(format!(
                "the checkpoint is signed by the retired key {}",
                signer.key.get_id()
            ));
        }
    }

    pub fn build_report(&self) -> Report {
        Report { chains: self.chains.len() as u64, ..self.report.clone() }
    }
}
