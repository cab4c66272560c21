//! Compiles a pack file into tries of keys, shapes and word tables.

use super::normalize::{Term, split_terms};
use super::pack::{Class, FieldWord, Group, Groups, Node, Object, Pack, Rule, Shape, ShapeKey};
use super::pattern::{Key, Pattern, ValueTest};
use super::settings::{self, PackFile};
use super::tables::FastSet;
use super::vocabulary::{MAX_PHRASE_WORDS, Vocabulary, iterate_bits, parse_phrase};
use crate::config::{Label, Located, RuleError, format_suggestion};

pub fn compile(file: &PackFile, vocabulary: &Vocabulary) -> Result<Pack, RuleError> {
    let sources: Vec<_> = file.objects.iter().chain(&file.parts).collect();
    let mut compiler = Compiler { pack: Pack::default(), vocabulary, sources: &sources };
    for term in parse_checked_phrases(&file.everyday)? {
        compiler.pack.words.entry(term).or_default().is_everyday = true;
    }
    let mut inner = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        inner.push(compiler.add_object(source, index >= file.objects.len())?);
    }
    for (group, signals) in &file.when {
        compiler.add_group(group, signals, 1)?;
    }
    for (index, source) in file.objects.iter().enumerate() {
        compiler.add_shapes(index, source)?;
    }
    compiler.resolve_inheritance(&inner)?;
    Ok(compiler.pack)
}

struct Compiler<'a> {
    pack: Pack,
    vocabulary: &'a Vocabulary,
    sources: &'a [&'a settings::Object],
}

/// The root nodes of one object's patterns.
struct Roots {
    anchored: usize,
    any_depth: Option<usize>,
}

impl Compiler<'_> {
    /// Adds an object, and returns the indices of the objects in its `holds` and `like`.
    fn add_object(
        &mut self,
        source: &settings::Object,
        is_part: bool,
    ) -> Result<Vec<usize>, RuleError> {
        let mut roots = Roots { anchored: self.add_node(false), any_depth: None };
        let mut kept_words = FastSet::default();
        kept_words.extend(split_terms(source.object.as_str().as_bytes()).filter(|_| !is_part));
        let mut lists = vec![
            (&source.keep, Class::Keep, false),
            (&source.noise, Class::Noise, false),
            (&source.noise_if_scalar, Class::Noise, true),
        ];
        let mut groups = 0;
        for (name, group) in &source.on_demand {
            let line = group.fields.first().map_or(1, |field| field.line);
            let index = self.add_group(name, &group.when, line)?;
            groups |= 1 << index;
            lists.push((&group.fields, Class::OnDemand(index), false));
        }
        for (patterns, class, only_scalars) in lists {
            for text in patterns {
                let pattern = Pattern::parse(text)?;
                if class == Class::Keep && pattern.test.is_some() {
                    return Err(text.create_error("a field in `keep` is kept whatever its value"));
                } else if class == Class::Keep {
                    kept_words
                        .extend(pattern.keys.iter().flat_map(|key| split_terms(key.as_bytes())));
                }
                let words =
                    self.list_field_words(&pattern, class, is_part.then_some(&source.object));
                let end = self.add_path(&mut roots, &pattern);
                let test = pattern.test.or(only_scalars.then_some(ValueTest::Scalar));
                let needs_explicit_request = self.needs_explicit_request(class, test.is_some());
                let pattern = text.value.clone();
                let rule = Rule { pattern, class, test, needs_explicit_request, words };
                self.update_node(end, |node| node.rules.push(rule));
            }
        }
        let mut inner = self.resolve_base_objects(source)?;
        for (name, patterns) in &source.holds {
            for text in patterns {
                let held = self.find_object(name, text.line)?;
                let end = self.add_path(&mut roots, &Pattern::parse(text)?);
                self.update_node(end, |node| node.nested_objects.push(held));
                inner.push(held);
            }
        }
        let roots = [roots.anchored].into_iter().chain(roots.any_depth).collect();
        let (name, everyday) = (source.object.clone(), parse_checked_phrases(&source.everyday)?);
        let summary = source.summary.clone().unwrap_or_else(|| summarize_patterns(&source.keep));
        self.pack.objects.push(Object {
            name,
            is_part,
            summary,
            roots,
            groups,
            kept_words,
            everyday,
        });
        Ok(inner)
    }

    /// A value test in a `formatting` group matches a default or a second copy.
    fn needs_explicit_request(&self, class: Class, has_test: bool) -> bool {
        let Class::OnDemand(index) = class else { return false };
        let has_role = |name| {
            self.pack
                .groups
                .get(index)
                .is_some_and(|it| it.roles & self.vocabulary.find_roles(name) != 0)
        };
        has_role("avatars") || (has_test && has_role("formatting"))
    }

    fn resolve_base_objects(&self, source: &settings::Object) -> Result<Vec<usize>, RuleError> {
        source.like.iter().map(|name| self.find_object(&name.value, name.line)).collect()
    }

    fn find_object(&self, name: &str, line: u64) -> Result<usize, RuleError> {
        let names = || self.sources.iter().map(|source| source.object.as_str());
        names().position(|known| known == name).ok_or_else(|| RuleError {
            line,
            message: format!(
                "no object `{name}` is known here{}",
                format_suggestion(name, names())
            ),
        })
    }

    /// Gives each object the rules of its `like` objects, and the groups of all objects in `inner`.
    fn resolve_inheritance(&mut self, inner: &[Vec<usize>]) -> Result<(), RuleError> {
        let bases = self
            .sources
            .iter()
            .map(|it| self.resolve_base_objects(it))
            .collect::<Result<Vec<_>, _>>()?;
        let objects = std::mem::take(&mut self.pack.objects);
        for (index, object) in objects.iter().enumerate() {
            let list_reached =
                |links| list_reachable(index, links).into_iter().filter_map(|it| objects.get(it));
            self.pack.objects.push(Object {
                name: object.name.clone(),
                is_part: object.is_part,
                summary: object.summary.clone(),
                everyday: object.everyday.clone(),
                roots: list_reached(&bases).flat_map(|like| &like.roots).copied().collect(),
                groups: list_reached(inner).fold(0, |groups, held| groups | held.groups),
                kept_words: list_reached(&bases)
                    .flat_map(|like| &like.kept_words)
                    .copied()
                    .collect(),
            });
        }
        Ok(())
    }

    /// Returns the group's index. Its name signals it, so that a question can quote a notice.
    fn add_group(
        &mut self,
        name: &Label,
        when: &[Located<String>],
        line: u64,
    ) -> Result<usize, RuleError> {
        let groups = &mut self.pack.groups;
        let index = groups.iter().position(|group| group.name == *name).unwrap_or(groups.len());
        let name_term = parse_checked_phrase(&Located { value: name.to_string(), line })?;
        if index == Groups::BITS as usize {
            return Err(RuleError { line, message: "an object has at most 64 groups".into() });
        } else if name.as_str().eq_ignore_ascii_case("all") {
            let message = "`all` asks for everything, so no group can have that name".into();
            return Err(RuleError { line, message });
        } else if index == groups.len() {
            let parts = split_terms(name.as_str().as_bytes()).chain([name_term]);
            let roles =
                parts.fold(0, |all, term| all | self.vocabulary.get_term_info(term).group_roles);
            groups.push(Group { name: name.clone(), term: name_term, roles });
        }
        self.pack.words.entry(name_term).or_default().signals |= 1 << index;
        for signal in when {
            if signal.value == "*" {
                self.pack.on_any_signal |= 1 << index;
            } else if let Some(group) = groups.get_mut(index) {
                let term = parse_checked_phrase(signal)?;
                group.roles |= self.vocabulary.get_term_info(term).named_role_mask;
                self.pack.words.entry(term).or_default().signals |= 1 << index;
            }
        }
        Ok(index)
    }

    /// Returns the words of the last two keys; a part's name stands for the key that holds it.
    fn list_field_words(
        &self,
        pattern: &Pattern<'_>,
        class: Class,
        part: Option<&Label>,
    ) -> Vec<FieldWord> {
        let keys = pattern.keys.iter().rev().copied().chain(part.map(Label::as_str)).take(2);
        let mut words = Vec::new();
        for (from_end, key) in keys.enumerate().filter(|_| class != Class::Keep) {
            for term in split_terms(key.as_bytes()) {
                let info = self.vocabulary.get_term_info(term);
                let is_common = info.is_ordinary()
                    || info.is_filler
                    || self.pack.words.get(&term).is_some_and(|word| word.is_everyday);
                let is_distinctive = from_end == 0 && class != Class::Noise && !is_common;
                let word = FieldWord { term, topics: info.answered_topic_mask, is_distinctive };
                words.push((word, info.is_filler || info.is_function));
            }
        }
        let are_all_filler = words.iter().all(|&(_, is_filler)| is_filler);
        words
            .into_iter()
            .filter(|(_, is_filler)| are_all_filler || !is_filler)
            .map(|pair| pair.0)
            .collect()
    }

    fn add_shapes(&mut self, object: usize, source: &settings::Object) -> Result<(), RuleError> {
        for (shapes, is_distinctive) in [(&source.shapes, true), (&source.ambiguous_shapes, false)]
        {
            for shape in shapes {
                let keys = shape.iter().map(parse_shape_key).collect::<Result<Vec<_>, _>>()?;
                self.add_shape(object, keys.len(), keys, is_distinctive);
            }
        }
        if source.shapes.is_empty() && source.ambiguous_shapes.is_empty() {
            let kept = list_first_keys(&source.keep);
            let fields = source.on_demand.values().flat_map(|group| &group.fields);
            let (required_count, keys) = match kept.len() {
                0 => {
                    (1, list_first_keys(fields.chain(&source.noise).chain(&source.noise_if_scalar)))
                }
                count => (count.min(u64::BITS as usize).div_ceil(3).max(2), kept),
            };
            self.add_shape(
                object,
                required_count,
                keys.into_iter().map(|key| (key, None)).collect(),
                false,
            );
        }
        Ok(())
    }

    fn add_shape(
        &mut self,
        object_index: usize,
        required_count: usize,
        keys: Vec<(Term, Option<ValueTest>)>,
        is_distinctive: bool,
    ) {
        let index = &mut self.pack.shapes;
        let (shape_index, required_count) =
            (index.shapes.len(), required_count.min(keys.len()).min(64) as u32);
        index.shapes.push(Shape { pack_index: 0, object_index, required_count, is_distinctive });
        for ((key, test), bit) in keys.into_iter().zip(iterate_bits()) {
            index.keys.entry(key).or_default().push(ShapeKey { shape_index, bit, test });
        }
    }

    /// Returns the index of the node at which `pattern` ends.
    fn add_path(&mut self, roots: &mut Roots, pattern: &Pattern<'_>) -> usize {
        let root = match pattern.at_any_depth {
            true => *roots.any_depth.get_or_insert_with(|| self.add_node(true)),
            false => roots.anchored,
        };
        pattern.keys.iter().fold(root, |parent, key| self.add_child(parent, Key::parse(key)))
    }

    fn add_child(&mut self, parent: usize, key: Key) -> usize {
        let new_index = self.pack.nodes.len();
        let mut child = new_index;
        self.update_node(parent, |parent| match key {
            Key::Exact(term) => child = *parent.exact.entry(term).or_insert(new_index),
            Key::Wildcard(glob) => {
                match parent.wildcards.iter().find(|(known, _)| *known == glob) {
                    Some(&(_, known)) => child = known,
                    None => parent.wildcards.push((glob, new_index)),
                }
            }
        });
        if child == new_index { self.add_node(false) } else { child }
    }

    fn add_node(&mut self, is_any_depth: bool) -> usize {
        self.pack.nodes.push(Node { is_any_depth, ..Node::default() });
        self.pack.nodes.len() - 1
    }

    fn update_node(&mut self, node: usize, edit: impl FnOnce(&mut Node)) {
        self.pack.nodes.get_mut(node).map(edit);
    }
}

/// Lists the first key of the first few `patterns`.
fn summarize_patterns(patterns: &[Located<Label>]) -> String {
    const MAX_KEYS: usize = 12;
    let mut keys = Vec::new();
    for key in patterns.iter().filter_map(|text| Pattern::parse(text).ok()?.keys.first().copied()) {
        keys.extend((!keys.contains(&key)).then_some(key));
    }
    if keys.len() > MAX_KEYS {
        keys.splice(MAX_KEYS.., ["etc"]);
    }
    keys.join(", ")
}

fn list_reachable(from: usize, links: &[Vec<usize>]) -> Vec<usize> {
    let (mut reached, mut next) = (vec![from], 0);
    while let Some(linked) = reached.get(next).and_then(|&object| links.get(object)) {
        for object in linked {
            reached.extend((!reached.contains(object)).then_some(*object));
        }
        next += 1;
    }
    reached
}

fn parse_shape_key(text: &Located<Label>) -> Result<(Term, Option<ValueTest>), RuleError> {
    let Pattern { at_any_depth, keys, test } = Pattern::parse(text)?;
    match keys.into_iter().map(Key::parse).collect::<Vec<_>>()[..] {
        [Key::Exact(key)] if !at_any_depth => Ok((key, test)),
        [Key::Exact(key), Key::Exact(inner)] if !at_any_depth => {
            Ok((key, Some(ValueTest::Has(inner, test.map(Box::new)))))
        }
        _ => Err(text.create_error("a shape's pattern has one key or two, and no wildcard")),
    }
}

fn get_first_key(pattern: &Pattern<'_>) -> Option<Term> {
    match Key::parse(pattern.keys.first()?) {
        Key::Exact(term) if !pattern.at_any_depth => Some(term),
        _ => None,
    }
}

fn list_first_keys<'a>(patterns: impl IntoIterator<Item = &'a Located<Label>>) -> Vec<Term> {
    let keys = patterns.into_iter().filter_map(|text| get_first_key(&Pattern::parse(text).ok()?));
    let mut seen = FastSet::default();
    keys.filter(|&key| seen.insert(key)).collect()
}

fn parse_checked_phrases(list: &[Located<String>]) -> Result<Vec<Term>, RuleError> {
    list.iter().map(parse_checked_phrase).collect()
}

fn parse_checked_phrase(text: &Located<String>) -> Result<Term, RuleError> {
    parse_phrase(&text.value)
        .filter(|_| split_terms(text.value.as_bytes()).count() <= MAX_PHRASE_WORDS)
        .ok_or_else(|| {
            text.create_error(format!("`{}` must have one to {MAX_PHRASE_WORDS} words", text.value))
        })
}
