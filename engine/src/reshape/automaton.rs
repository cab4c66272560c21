//! Maps a traversal state and a member's key to the action for that member.

use super::intent::Intent;
use super::intent_query::IntentQuery;
use super::memo::Memo;
use super::normalize::{Term, write_snake_case};
use super::pack::{Class, Node, Pack, Rule};
use super::pattern::ValueTest;
use super::tables::{FastMap, insert_sorted};
use crate::wire::json::Value;

pub type StateId = usize;
/// An index into `Automaton::usages`.
pub type UsageId = usize;

#[derive(Clone, Copy)]
pub enum Action {
    Keep,
    Cut(UsageId),
    Enter(StateId),
    /// Cut the value, except for the fields inside it that are kept or requested.
    Filter(StateId, UsageId),
}

#[derive(Clone, Copy)]
pub struct Step<'r> {
    /// The test of a rule that applies only to some values, and the action for those values.
    pub tested: Option<(&'r ValueTest, Action)>,
    pub action: Action,
    pub is_unknown: bool,
}

/// A rule that cuts for this call, and what it has cut so far.
pub struct RuleUsage<'r> {
    pub pack: &'r Pack,
    pub rule: &'r Rule,
    pub bytes: usize,
    /// True if it has cut anything other than `null`, `false` and empty values.
    pub has_value: bool,
}

/// Determines the action for a member at which no pattern ends.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    Open,
    /// Inside a group that was requested, where only noise is cut.
    Requested,
    Filtering(UsageId),
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    /// An index into `Automaton::matched_objects`.
    object_id: usize,
    mode: Mode,
    nodes: Vec<usize>,
}

/// A kind of object that the result contains, and what the call requests of it.
#[derive(Clone, Copy)]
pub struct MatchedObject<'r> {
    pub pack: &'r Pack,
    pub object_index: usize,
    pub intent: Intent,
}

/// A deterministic automaton over keys, built lazily for one traversal with the call's intent applied.
///
/// A `Walker` owns it, calls `add_start_state` for each kind of object that it recognizes, and
/// `get_step` for each member. A list repeats its keys, so after its first row each costs one lookup.
pub struct Automaton<'r> {
    query: &'r IntentQuery,
    pub matched_objects: Vec<MatchedObject<'r>>,
    /// The start state of each entry of `matched_objects`.
    start_states: Vec<StateId>,
    pub usages: Vec<RuleUsage<'r>>,
    usage_ids: FastMap<*const Rule, UsageId>,
    states: Vec<State>,
    state_ids: FastMap<State, StateId>,
    steps: Memo<Step<'r>>,
    matched: Vec<usize>,
    snake_case_key: Vec<u8>,
}

impl<'r> Automaton<'r> {
    pub fn new(query: &'r IntentQuery) -> Self {
        Self {
            query,
            matched_objects: Vec::new(),
            start_states: Vec::new(),
            usages: Vec::new(),
            usage_ids: FastMap::default(),
            states: Vec::new(),
            state_ids: FastMap::default(),
            steps: Memo::default(),
            matched: Vec::new(),
            snake_case_key: Vec::new(),
        }
    }

    pub fn find_start_state(&self, pack: &Pack, object_index: usize) -> Option<StateId> {
        let is_match =
            |it: &MatchedObject<'_>| std::ptr::eq(it.pack, pack) && it.object_index == object_index;
        self.start_states.get(self.matched_objects.iter().position(is_match)?).copied()
    }

    pub fn add_start_state(&mut self, matched: MatchedObject<'r>) -> StateId {
        let object = matched.pack.objects.get(matched.object_index);
        let nodes = object.map(|object| object.roots.clone()).unwrap_or_default();
        let object_id = self.matched_objects.len();
        let state = self.intern_state(State { object_id, mode: Mode::Open, nodes });
        self.matched_objects.push(matched);
        self.start_states.push(state);
        state
    }

    /// `is_repeated` is true if the key is likely to occur again, so that its step is cached.
    #[inline(always)]
    pub fn get_step(&mut self, state: StateId, key: Value<'_>, is_repeated: bool) -> Step<'r> {
        match self.steps.get(state, key.raw()) {
            Some(&step) => step,
            None => self.compute_and_cache_step(state, key, is_repeated),
        }
    }

    #[cold]
    fn compute_and_cache_step(
        &mut self,
        state: StateId,
        key: Value<'_>,
        is_repeated: bool,
    ) -> Step<'r> {
        let keep = Step { tested: None, action: Action::Keep, is_unknown: true };
        let step = self.compute_step(state, &key.text().unwrap_or_default()).unwrap_or(keep);
        if is_repeated {
            self.steps.insert(state, key.raw(), step);
        }
        step
    }

    fn compute_step(&mut self, from: StateId, key: &[u8]) -> Option<Step<'r>> {
        let term = Term::key(key);
        let State { object_id, mode, .. } = *self.states.get(from)?;
        let MatchedObject { pack, intent, .. } = *self.matched_objects.get(object_id)?;
        self.match_key(pack, from, term, key);

        let is_named = self.query.keys.binary_search(&term).is_ok();
        let mut is_requested = is_named;
        // `first` is the first applicable rule; `untested` is the first that has no value test.
        let (mut first, mut untested) = (None::<&Rule>, None::<&Rule>);
        for rule in list_nodes(pack, &self.matched).flat_map(|node| &node.rules) {
            if rule.class == Class::Keep {
                return Some(Step { tested: None, action: Action::Keep, is_unknown: false });
            }
            is_requested |= (mode == Mode::Requested
                && rule.class != Class::Noise
                && !rule.needs_explicit_request)
                || intent.requests_rule(rule, self.query);
            let rank = |rule: &Rule| (rule.class == Class::Noise, rule.test.is_some());
            let has_precedence =
                |other: Option<&Rule>| other.is_none_or(|other| rank(rule) < rank(other));
            if has_precedence(first) {
                first = Some(rule);
            }
            if rule.test.is_none() && has_precedence(untested) {
                untested = Some(rule);
            }
        }
        if is_requested {
            let action = self.build_action(from, Mode::Requested)?;
            return Some(Step { tested: None, action, is_unknown: false });
        }
        let tested = match first.and_then(|rule| Some((rule, rule.test.as_ref()?))) {
            Some((rule, test)) => Some((test, self.build_cut_action(from, pack, rule)?)),
            None => None,
        };
        let action = match untested {
            Some(rule) => self.build_cut_action(from, pack, rule)?,
            None => self.build_action(from, mode)?,
        };
        let is_described =
            list_nodes(pack, &self.states.get(from)?.nodes).any(|node| !node.is_any_depth);
        let is_unknown = mode == Mode::Open && is_described && self.matched.is_empty();
        Some(Step { tested, action, is_unknown })
    }

    fn match_key(&mut self, pack: &Pack, from: StateId, term: Term, key: &[u8]) {
        self.matched.clear();
        self.snake_case_key.clear();
        let state = self.states.get(from).map_or(&[][..], |state| &state.nodes);
        for node in list_nodes(pack, state) {
            self.matched.extend(node.exact.get(&term));
            if !node.wildcards.is_empty() && self.snake_case_key.is_empty() {
                write_snake_case(key, &mut self.snake_case_key);
            }
            let wildcards =
                node.wildcards.iter().filter(|(glob, _)| glob.matches(&self.snake_case_key));
            self.matched.extend(wildcards.map(|&(_, child)| child));
        }
    }

    fn build_cut_action(
        &mut self,
        from: StateId,
        pack: &'r Pack,
        rule: &'r Rule,
    ) -> Option<Action> {
        let id = *self.usage_ids.entry(rule).or_insert_with(|| {
            self.usages.push(RuleUsage { pack, rule, bytes: 0, has_value: false });
            self.usages.len() - 1
        });
        self.build_action(from, Mode::Filtering(id))
    }

    /// Returns the action for the value under the key that `match_key` matched last.
    fn build_action(&mut self, from: StateId, mode: Mode) -> Option<Action> {
        let state = self.states.get(from)?;
        let MatchedObject { pack, intent, .. } = *self.matched_objects.get(state.object_id)?;
        let get_node = |index: &usize| pack.nodes.get(*index);
        let any_depth =
            state.nodes.iter().filter(|index| get_node(index).is_some_and(|it| it.is_any_depth));
        let inner =
            self.matched.iter().filter(|index| get_node(index).is_some_and(|it| !it.is_leaf()));
        let mut next = Vec::new();
        if let Mode::Filtering(usage) = mode {
            // A group's `*.email` must not retain the enclosing objects of every other group.
            let is_requested =
                |rule: &Rule| rule.class != Class::Noise && intent.requests_rule(rule, self.query);
            let is_kept = |rule: &Rule| rule.class == Class::Keep;
            if !inner.clone().any(|&index| has_descendant_rule(pack, index, &is_requested))
                && !any_depth.clone().any(|&index| has_descendant_rule(pack, index, &is_kept))
            {
                return Some(Action::Cut(usage));
            }
        } else {
            let nested = list_nodes(pack, &self.matched).flat_map(|node| &node.nested_objects);
            let roots =
                nested.filter_map(|&nested| pack.objects.get(nested)).flat_map(|it| &it.roots);
            roots.for_each(|&root| insert_sorted(&mut next, root));
        }
        inner.chain(any_depth).for_each(|&node| insert_sorted(&mut next, node));
        if next.is_empty() {
            return Some(Action::Keep);
        }
        let next = self.intern_state(State { object_id: state.object_id, mode, nodes: next });
        Some(match mode {
            Mode::Filtering(usage) => Action::Filter(next, usage),
            Mode::Open | Mode::Requested => Action::Enter(next),
        })
    }

    fn intern_state(&mut self, state: State) -> StateId {
        *self.state_ids.entry(state).or_insert_with_key(|state| {
            self.states.push(state.clone());
            self.states.len() - 1
        })
    }
}

fn list_nodes<'r>(pack: &'r Pack, indices: &[usize]) -> impl Iterator<Item = &'r Node> {
    indices.iter().filter_map(|&index| pack.nodes.get(index))
}

fn has_descendant_rule(pack: &Pack, node: usize, predicate: &impl Fn(&Rule) -> bool) -> bool {
    pack.nodes.get(node).into_iter().flat_map(Node::list_children).any(|child| {
        pack.nodes.get(child).is_some_and(|child| child.rules.iter().any(predicate))
            || has_descendant_rule(pack, child, predicate)
    })
}
