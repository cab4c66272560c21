//! The compiled form of a connector's rules, or of one of the operator's objects.

use super::normalize::Term;
use super::pattern::ValueTest;
use super::tables::{FastMap, FastSet};
use super::vocabulary::TermInfo;
use crate::config::{Glob, Label};

/// A bit set of indices into `Pack::groups`.
pub type Groups = u64;
/// A bit set of indices into `Pack::objects`.
pub type ObjectSet = u64;

/// The objects, groups and field patterns of one connector.
///
/// `compile` builds it, and it is immutable afterwards. A built-in pack without extensions is shared
/// by all rule files of a VM.
#[derive(Default)]
pub struct Pack {
    pub objects: Vec<Object>,
    pub groups: Vec<Group>,
    /// The nodes of the tries that the patterns form.
    pub nodes: Vec<Node>,
    pub shapes: ShapeIndex,
    /// The meanings of words in this pack, in addition to the shared vocabulary.
    pub words: FastMap<Term, Word>,
    /// The groups that any signal, or any unknown word, requests.
    pub on_any_signal: Groups,
}

pub struct Object {
    pub name: Label,
    /// True if the object has no shape, and applies only where another object holds it.
    pub is_part: bool,
    /// Describes the basic result in the advertised argument.
    pub summary: String,
    /// The indices of the nodes in which its members' keys are looked up.
    pub roots: Vec<usize>,
    /// Its own groups and those of the objects that it holds.
    pub groups: Groups,
    /// The words of its name and of its `keep` patterns.
    pub kept_words: FastSet<Term>,
    /// The words and phrases that its basic result answers, in addition to those of its pack.
    pub everyday: Vec<Term>,
}

pub struct Group {
    pub name: Label,
    /// The name as a phrase.
    pub term: Term,
    pub roles: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Word {
    pub is_everyday: bool,
    pub signals: Groups,
}

#[derive(Default)]
pub struct Node {
    pub exact: FastMap<Term, usize>,
    pub wildcards: Vec<(Glob, usize)>,
    /// The rules whose patterns end at this node.
    pub rules: Vec<Rule>,
    /// The indices of the objects whose rules apply to the value at this node.
    pub nested_objects: Vec<usize>,
    /// True for the root of the patterns that start with `*.`, which stays active at every depth.
    pub is_any_depth: bool,
}

impl Node {
    pub fn list_children(&self) -> impl Iterator<Item = usize> {
        self.exact.values().copied().chain(self.wildcards.iter().map(|&(_, child)| child))
    }

    pub fn is_leaf(&self) -> bool {
        self.exact.is_empty() && self.wildcards.is_empty()
    }
}

pub struct Rule {
    pub pattern: Label,
    pub class: Class,
    pub test: Option<ValueTest>,
    /// True for avatars, default formatting and second copies, which doubt does not keep.
    pub needs_explicit_request: bool,
    /// The words by which a question can name the field.
    pub words: Vec<FieldWord>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Keep,
    /// Holds an index into `Pack::groups`.
    OnDemand(usize),
    Noise,
}

pub struct FieldWord {
    pub term: Term,
    pub topics: u64,
    /// True if the word is rare enough to name the field without the other words.
    pub is_distinctive: bool,
}

/// The shapes of one or more packs, indexed by their keys.
#[derive(Default)]
pub struct ShapeIndex {
    pub shapes: Vec<Shape>,
    pub keys: FastMap<Term, Vec<ShapeKey>>,
}

/// An object is recognized once `required_count` of its shape's keys have been seen.
#[derive(Clone, Copy)]
pub struct Shape {
    /// The index of the pack among those that the `ShapeIndex` covers.
    pub pack_index: usize,
    pub object_index: usize,
    pub required_count: u32,
    /// True if the shape identifies the object under any tool's name.
    pub is_distinctive: bool,
}

#[derive(Clone)]
pub struct ShapeKey {
    pub shape_index: usize,
    pub bit: u64,
    pub test: Option<ValueTest>,
}

impl ShapeIndex {
    /// Combines the distinctive shapes of several packs, so that a key needs only one lookup.
    pub fn merge_distinctive<'a>(indices: impl Iterator<Item = &'a Self>) -> Self {
        let mut merged = Self::default();
        for (pack_index, index) in indices.enumerate() {
            for (&term, key) in
                index.keys.iter().flat_map(|(term, keys)| keys.iter().map(move |key| (term, key)))
            {
                if index.shapes.get(key.shape_index).is_some_and(|shape| shape.is_distinctive) {
                    let shape_index = merged.shapes.len() + key.shape_index;
                    merged
                        .keys
                        .entry(term)
                        .or_default()
                        .push(ShapeKey { shape_index, ..key.clone() });
                }
            }
            merged.shapes.extend(index.shapes.iter().map(|&shape| Shape { pack_index, ..shape }));
        }
        merged
    }
}

impl Pack {
    pub fn get_word(&self, term: Term) -> Word {
        self.words.get(&term).copied().unwrap_or_default()
    }

    pub fn get_group(&self, rule: &Rule) -> Option<&Group> {
        match rule.class {
            Class::OnDemand(index) => self.groups.get(index),
            Class::Keep | Class::Noise => None,
        }
    }

    pub fn select_groups(&self, predicate: impl Fn(&Group) -> bool) -> Groups {
        self.groups.iter().rev().fold(0, |set, group| set << 1 | Groups::from(predicate(group)))
    }

    pub fn select_by_roles(&self, roles: u64) -> Groups {
        if roles == 0 { 0 } else { self.select_groups(|group| group.roles & roles != 0) }
    }

    /// Returns the groups that `term`, whose vocabulary entry is `info`, signals.
    pub fn select_signalled(&self, term: Term, info: TermInfo) -> Groups {
        self.get_word(term).signals | self.select_by_roles(info.signals)
    }

    pub fn list_groups(&self, set: Groups) -> impl Iterator<Item = &Group> {
        let groups = self.groups.iter().enumerate();
        groups.filter(move |(index, _)| set >> index & 1 != 0).map(|(_, group)| group)
    }
}
