//! Reads the manifests that make a sink's copy of the trail verifiable.

use crate::{
    Result,
    model::view::event::ManifestList,
    proof::{Manifest, Tree},
    store::{
        Transaction,
        trail::{self, Trail},
    },
};

const MAX_LIST_MANIFESTS: u64 = 100;
/// A list ends with the manifest that takes it beyond this size.
const TARGET_LIST_BYTES: usize = 16 << 10;

/// Keeps the tree of the manifests that one sink has sent.
#[derive(Default)]
pub struct ManifestReader {
    tree: Tree,
    /// The position of the last record that the manifests in `tree` cover.
    position: u64,
}

impl ManifestReader {
    /// Returns the next manifests after number `cursor` that cover no record beyond `max_position`.
    pub fn read_list(
        &mut self,
        transaction: &mut Transaction,
        trail: &Trail,
        cursor: u64,
        max_position: u64,
    ) -> Result<Option<ManifestList>> {
        let prune = trail.parse_prune();
        let has_unsent_pruned = prune.as_ref().is_some_and(|prune| prune.tree.get_size() > cursor);
        if let Some(prune) = prune.filter(|prune| prune.tree.get_size() > self.tree.get_size()) {
            (self.tree, self.position) = (prune.tree, prune.records);
        }
        self.extend_tree(transaction, cursor)?;
        let (mut texts, mut size) = (Vec::new(), 0);
        for (_, text) in
            trail::list_manifests(transaction, self.tree.get_size(), MAX_LIST_MANIFESTS)?
        {
            if size >= TARGET_LIST_BYTES || get_last_position(&text) > max_position {
                break;
            }
            size += text.len();
            texts.push(text);
        }
        Ok((!texts.is_empty()).then(|| ManifestList {
            first: self.tree.get_size() + 1,
            texts,
            previous_position: self.position,
            subtrees: self.tree.to_hex_subtrees(),
            prune: trail.prune.clone().filter(|_| has_unsent_pruned),
        }))
    }

    fn extend_tree(&mut self, transaction: &mut Transaction, size: u64) -> Result<()> {
        while let limit @ 1.. =
            size.saturating_sub(self.tree.get_size()).min(trail::MANIFESTS_PER_PAGE)
            && let page = trail::list_manifests(transaction, self.tree.get_size(), limit)?
            && let Some((_, last)) = page.last()
        {
            self.position = get_last_position(last);
            page.iter().for_each(|(_, text)| self.tree.push(text.as_bytes()));
        }
        Ok(())
    }
}

fn get_last_position(manifest: &str) -> u64 {
    Manifest::parse(manifest).map_or(0, |manifest| manifest.records)
}
