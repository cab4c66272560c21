//! Finds the packs' objects in a document, and collects the spans to remove.

use super::automaton::{Action, Automaton, MatchedObject, StateId, UsageId};
use super::catalog::Catalog;
use super::cuts::Cuts;
use super::evidence::{Evidence, WordVerdict};
use super::intent::{Intent, IntentContext};
use super::intent_query::IntentQuery;
use super::notice::Tokens;
use super::pack::{Class, Pack};
use super::pattern::{Parent, ValueTest};
use super::recognize::Recognizer;
use super::schema::Guard;
use super::vocabulary::Vocabulary;
use crate::wire::json::{Kind, Member, Value};

/// The query of a call and the rules that apply to its result.
#[derive(Clone, Copy)]
pub struct TrimPlan<'p, 'r> {
    pub query: &'r IntentQuery,
    pub vocabulary: &'r Vocabulary,
    pub catalog: &'r Catalog,
    /// The packs that name the tool.
    pub packs: &'p [&'r Pack],
    /// True if the distinctive shapes of all built-in packs apply too.
    pub uses_known_shapes: bool,
    /// True if the generic noise rules apply to objects that are not recognized.
    pub removes_generic_noise: bool,
    /// False if the copy cannot carry a notice, so that every group is kept.
    pub cuts_groups: bool,
    pub verdict: Option<&'p WordVerdict>,
}

/// Traverses the documents of one copy of a result.
///
/// Create one for each traversal of a copy, and call `walk` for each of its documents. The public
/// fields then describe what was recognized and cut.
pub struct Walker<'p, 'r> {
    pub plan: TrimPlan<'p, 'r>,
    recognizers: Vec<Recognizer<'r>>,
    generic_state: Option<StateId>,
    cuts: Cuts,
    /// True once the traversal has entered a list, so that keys are likely to repeat.
    in_list: bool,
    pub automaton: Automaton<'r>,
    pub evidence: Evidence,
    pub unknown_fields: u32,
    pub saved_on_groups: Tokens,
    pub saved_on_noise: Tokens,
}

impl<'p, 'r> Walker<'p, 'r> {
    pub fn new(plan: TrimPlan<'p, 'r>) -> Self {
        let Catalog { known_shapes, known_packs, generic, .. } = plan.catalog;
        let named = plan.packs.iter().map(|&pack| Recognizer::new(&pack.shapes, vec![pack]));
        let known = plan.uses_known_shapes.then(|| {
            Recognizer::new(known_shapes, known_packs.iter().map(AsRef::as_ref).collect())
        });
        let mut automaton = Automaton::new(plan.query);
        let generic_state = plan.removes_generic_noise.then(|| {
            let intent = Intent::for_generic_noise(plan.query, plan.vocabulary);
            automaton.add_start_state(MatchedObject { pack: generic, object_index: 0, intent })
        });
        Self {
            plan,
            recognizers: named.chain(known).collect(),
            generic_state,
            cuts: Cuts::default(),
            in_list: false,
            automaton,
            evidence: Evidence::default(),
            unknown_fields: 0,
            saved_on_groups: Tokens::default(),
            saved_on_noise: Tokens::default(),
        }
    }

    pub fn walk(&mut self, root: Value<'_>, guard: &impl Guard) -> Cuts {
        self.search_objects(root, guard);
        self.in_list = true;
        self.evidence.search_document(root, &self.cuts, self.plan.query);
        std::mem::take(&mut self.cuts)
    }

    /// Returns the objects that were recognized by their shapes.
    pub fn list_recognized(&self) -> impl Iterator<Item = &MatchedObject<'r>> {
        self.automaton.matched_objects.iter().skip(self.generic_state.iter().len())
    }

    /// Descends through envelopes and lists, which lose at most generic noise.
    fn search_objects(&mut self, value: Value<'_>, guard: &impl Guard) {
        if value.kind() == Kind::Array {
            let guard = self.enter_list(value, guard);
            value.items().for_each(|item| self.search_objects(item, &guard));
        } else if value.kind() != Kind::Object {
        } else if let Some(state) = self.recognize_object(value) {
            self.trim_object::<false>(value, state, guard);
        } else if let Some(state) = self.generic_state {
            self.trim_object::<true>(value, state, guard);
        } else {
            for Member { key, value } in value.members().filter(|it| is_container(it.value)) {
                self.search_objects(value, &guard.member(key));
            }
        }
    }

    fn enter_list<G: Guard>(&mut self, list: Value<'_>, guard: &G) -> G {
        let is_row = |item: Value<'_>| item.kind() == Kind::Object;
        self.in_list = self.in_list || list.items().nth(2).is_some_and(is_row);
        guard.item()
    }

    fn recognize_object(&mut self, value: Value<'_>) -> Option<StateId> {
        let mut recognizers = self.recognizers.iter_mut();
        let (pack, object_index) =
            recognizers.find_map(|it| it.recognize_object(value, self.in_list))?;
        if let Some(state) = self.automaton.find_start_state(pack, object_index) {
            return Some(state);
        }
        let TrimPlan { query, vocabulary, verdict, cuts_groups, .. } = self.plan;
        let object = pack.objects.get(object_index)?;
        let context = IntentContext { query, vocabulary, pack, object, verdict };
        let intent = Intent::resolve(context, &mut self.evidence);
        let intent = if cuts_groups { intent } else { intent.with_every_group() };
        Some(self.automaton.add_start_state(MatchedObject { pack, object_index, intent }))
    }

    /// Returns true if any member is kept, at any depth of a list. Array items are never cut.
    fn trim_value(&mut self, value: Value<'_>, state: StateId, guard: &impl Guard) -> bool {
        match value.kind() {
            Kind::Object => self.trim_object::<false>(value, state, guard),
            Kind::Array => {
                let guard = self.enter_list(value, guard);
                value.items().fold(false, |any, item| self.trim_value(item, state, &guard) | any)
            }
            _ => false,
        }
    }

    /// Returns true if any member is kept. A member is cut with its preceding comma, or with its
    /// following comma if no earlier member is kept. If `IS_GENERIC`, the object was not recognized,
    /// and the search for objects continues in its members.
    fn trim_object<const IS_GENERIC: bool>(
        &mut self,
        object: Value<'_>,
        state: StateId,
        guard: &impl Guard,
    ) -> bool {
        let (mut is_any_kept, mut last_end) = (false, None);
        let parent = &mut Parent::new(object);
        for member in object.members() {
            let span = member.span();
            let start = match last_end.replace(span.end) {
                Some(end) if is_any_kept => end,
                Some(end) => {
                    self.cuts.push(end..span.start);
                    span.start
                }
                None => span.start,
            };
            let first_inner_cut = self.cuts.len();
            match self.trim_member::<IS_GENERIC>(member, parent, state, guard) {
                Some(usage) if guard.may_remove(member.key) => {
                    let inner_bytes = self.cuts.undo_from(first_inner_cut);
                    self.cuts.push(start..span.end);
                    self.count_cut(usage, member, span.end - start - inner_bytes, inner_bytes == 0);
                }
                _ => is_any_kept = true,
            }
        }
        is_any_kept
    }

    /// Trims inside the member, and returns the rule that removes the whole member, if any.
    #[inline(always)]
    fn trim_member<const IS_GENERIC: bool>(
        &mut self,
        Member { key, value }: Member<'_>,
        parent: &mut Parent<'_>,
        state: StateId,
        guard: &impl Guard,
    ) -> Option<UsageId> {
        let step = self.automaton.get_step(state, key, self.in_list);
        self.unknown_fields =
            self.unknown_fields.saturating_add((step.is_unknown && !IS_GENERIC).into());
        let action = match step.tested {
            Some((test, action)) if test.matches(value, parent) => action,
            _ => step.action,
        };
        match action {
            Action::Keep if IS_GENERIC && is_container(value) => {
                self.search_objects(value, &guard.member(key));
                None
            }
            Action::Keep => None,
            Action::Cut(usage) => Some(usage),
            Action::Enter(_) if !is_container(value) => None,
            Action::Enter(state) => {
                let is_emptied = !self.trim_value(value, state, &guard.member(key));
                match step.tested {
                    Some((ValueTest::Empty, Action::Cut(usage))) if is_emptied => {
                        (value.kind() == Kind::Object).then_some(usage)
                    }
                    _ => None,
                }
            }
            Action::Filter(state, usage) => {
                (!self.trim_value(value, state, &guard.member(key))).then_some(usage)
            }
        }
    }

    #[inline(always)]
    fn count_cut(&mut self, usage: UsageId, member: Member<'_>, bytes: usize, is_whole: bool) {
        let Some(usage) = self.automaton.usages.get_mut(usage) else { return };
        usage.bytes += bytes;
        if usage.rule.class != Class::Noise {
            usage.has_value = usage.has_value || has_value(member.value);
            if self.evidence.has_words()
                && !usage.rule.needs_explicit_request
                && let Some(group) = usage.pack.get_group(usage.rule)
            {
                self.evidence.add_group_cut(member.span(), group.term);
            }
        }
        if !self.saved_on_groups.is_saturated() {
            let saved = match usage.rule.class {
                Class::Noise => &mut self.saved_on_noise,
                _ => &mut self.saved_on_groups,
            };
            saved.add_member(member.key.raw(), if is_whole { member.value.raw() } else { b"" });
        }
    }
}

#[inline]
fn is_container(value: Value<'_>) -> bool {
    matches!(value.kind(), Kind::Object | Kind::Array)
}

/// Returns true if `value` contains anything other than `null`, `false` and empty values.
fn has_value(value: Value<'_>) -> bool {
    match value.kind() {
        Kind::Object => value.members().any(|member| has_value(member.value)),
        Kind::Array => value.items().any(has_value),
        _ => !matches!(value.raw(), b"null" | b"false" | b"\"\""),
    }
}
