//! The structures that the collector signs, as specified in `docs/trail-format.md`.

mod checkpoint;
mod entry;
mod manifest;
mod note;
#[cfg(test)]
mod oracle_tests;
mod prune;
mod tree;

pub use checkpoint::Checkpoint;
pub use entry::{Entry, Placement};
pub use manifest::{Manifest, ManifestBuilder, Segment};
pub use note::{InvalidNoteError, SignedNote};
pub use prune::PruneStatement;
pub use tree::{Tree, TreeHead};
