//! Finds the packs and objects that apply to a tool.

use std::sync::Arc;

use super::built_in::{self, PackBinding};
use super::normalize::{Term, split_terms, split_words};
use super::pack::{Object, ObjectSet, Pack, ShapeIndex};
use super::settings::{PackFile, Settings};
use super::tables::{FastMap, FastSet};
use super::tool_name::{ToolWords, WordClass};
use crate::config::{Glob, RuleError};

/// The compiled packs of one rule file, indexed by tool name. It is immutable after `compile`.
pub struct Catalog {
    pub(super) custom: ToolIndex,
    pub(super) built_in: ToolIndex,
    /// The enabled built-in packs, in the order that `known_shapes` refers to.
    pub known_packs: Vec<Arc<Pack>>,
    /// The shapes that identify a built-in object under any tool's name.
    pub known_shapes: ShapeIndex,
    /// The noise rules for objects that no pack describes.
    pub generic: &'static Pack,
    prose_tools: FastSet<String>,
    /// The tools of the packs that are switched off.
    disabled_tools: FastSet<String>,
    group_terms: FastSet<Term>,
}

/// A pack that names a tool, and the objects that the tool returns.
#[derive(Clone)]
pub struct ToolBinding {
    pub pack: Arc<Pack>,
    objects: ObjectSet,
}

impl Catalog {
    pub fn compile(settings: &Settings) -> Result<Self, RuleError> {
        let (enabled, disabled) = built_in::select_packs(settings)?;
        let custom = settings.objects.iter().map(|object| {
            if object.value.tools.is_empty() {
                let message = "an object needs `tools`: the tools that return it";
                return Err(object.create_error(message));
            }
            built_in::bind_pack(PackFile {
                objects: vec![object.value.clone()],
                ..PackFile::default()
            })
        });
        let custom = custom.collect::<Result<Vec<_>, _>>()?;
        let known_packs: Vec<_> = enabled.iter().map(|binding| binding.pack.clone()).collect();
        let groups = enabled.iter().chain(&custom).flat_map(|binding| &binding.pack.groups);
        let disabled_tools = disabled.iter().flat_map(|binding| &binding.tools);
        Ok(Self {
            known_shapes: ShapeIndex::merge_distinctive(known_packs.iter().map(|it| &it.shapes)),
            known_packs,
            generic: built_in::get_generic_pack()?,
            prose_tools: enabled.iter().flat_map(|it| it.prose_tools.iter().cloned()).collect(),
            disabled_tools: disabled_tools
                .filter_map(|it| it.0.as_literal().map(Into::into))
                .collect(),
            group_terms: groups.map(|group| group.term).collect(),
            custom: ToolIndex::new(custom),
            built_in: ToolIndex::new(enabled),
        })
    }

    /// Returns the operator's objects for `tool` or, if there are none, the built-in packs.
    pub fn find_bindings(&self, tool: &str) -> Vec<&ToolBinding> {
        let custom = self.custom.find_bindings(tool);
        if custom.is_empty() { self.built_in.find_bindings(tool) } else { custom }
    }

    /// Returns the built-in object whose name is `tool` without its verb, as in `github-issue-get`.
    pub fn infer_object(&self, tool: &str, words: &ToolWords) -> Option<(&Pack, &Object)> {
        let is_verb =
            |word| matches!(words.get_class(word), Some(WordClass::Read | WordClass::List));
        let nouns = || split_words(tool.as_bytes()).filter(|word| !is_verb(word)).map(Term::word);
        self.known_packs.iter().find_map(|pack| {
            let mut objects = pack.objects.iter().filter(|object| !object.is_part);
            let object = objects.find(|it| split_terms(it.name.as_str().as_bytes()).eq(nouns()))?;
            Some((&**pack, object))
        })
    }

    pub fn has_custom_rules(&self, tool: &str) -> bool {
        !self.custom.find_bindings(tool).is_empty()
    }

    pub fn returns_prose(&self, tool: &str) -> bool {
        self.prose_tools.contains(tool) && !self.has_custom_rules(tool)
    }

    pub fn is_disabled(&self, tool: &str) -> bool {
        self.disabled_tools.contains(tool)
    }

    pub fn is_group_name(&self, term: Term) -> bool {
        self.group_terms.contains(&term)
    }
}

impl ToolBinding {
    pub fn list_objects(&self) -> impl Iterator<Item = (&Pack, &Object)> {
        let objects = self.pack.objects.iter().zip(0..ObjectSet::BITS);
        objects
            .filter(|&(object, index)| !object.is_part && self.objects >> index & 1 != 0)
            .map(|(object, _)| (&*self.pack, object))
    }
}

#[derive(Default)]
pub(super) struct ToolIndex {
    pub by_name: FastMap<String, Vec<ToolBinding>>,
    pub by_glob: Vec<(Glob, ToolBinding)>,
}

impl ToolIndex {
    fn new(packs: Vec<PackBinding>) -> Self {
        let mut index = Self::default();
        for PackBinding { pack, tools, .. } in packs {
            for (tool, objects) in tools {
                let binding = ToolBinding { pack: pack.clone(), objects };
                match tool.as_literal() {
                    Some(name) => index.by_name.entry(name.into()).or_default().push(binding),
                    None => index.by_glob.push((tool, binding)),
                }
            }
        }
        index
    }

    pub fn find_bindings(&self, tool: &str) -> Vec<&ToolBinding> {
        let by_glob = self.by_glob.iter().filter(|(glob, _)| glob.matches(tool));
        let by_name = self.by_name.get(tool).into_iter().flatten();
        by_name.chain(by_glob.map(|(_, binding)| binding)).collect()
    }
}
