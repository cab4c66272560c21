//! Trims each copy of the data in a tool result, and adds the notice to it.

use super::cuts::Cuts;
use super::embedded::{EmbeddedJson, get_wrapped_text, list_block_texts};
use super::notice::{NOTICE_KEY, Notice, format_text_block};
use super::report::{Report, list_announced_groups};
use super::schema::{Guard, Schemas, Unconstrained};
use super::walk::{TrimPlan, Walker};
use crate::wire::json::{Edits, Kind, Value, escape_into};

/// What is known about the `outputSchema` that the client validates `structuredContent` against.
#[derive(Clone, Copy)]
pub enum ClientSchema<'a> {
    Unknown,
    Pinned(&'a serde_json::Value),
    /// The client holds the filter's tool list, whose schema accepts any removal and the notices.
    Relaxed,
}

impl ClientSchema<'_> {
    /// Returns true if the string of `structured`, a `{"result": "…"}`, may be rewritten.
    pub fn allows_wrapped_edit(self, structured: Value<'_>) -> bool {
        match (self, structured.members().next()) {
            (Self::Pinned(schema), Some(first)) => {
                !Schemas::new(schema).member(first.key).is_frozen()
            }
            _ => true,
        }
    }
}

pub fn trim_result<'r>(
    plan: TrimPlan<'_, 'r>,
    result: Value<'_>,
    schema: ClientSchema<'_>,
    edits: &mut Edits,
    report: &mut Report<'r>,
) {
    let mut trimmer = CopyTrimmer { plan, edits, report };
    if let Some(content) = result.get("content") {
        trimmer.trim_text_blocks(content);
    }
    let Some(structured) = result.get("structuredContent") else { return };
    match (get_wrapped_text(structured), schema) {
        (Some(string), _) if schema.allows_wrapped_edit(structured) => {
            trimmer.trim_wrapped(structured, string, matches!(schema, ClientSchema::Relaxed));
        }
        (Some(_), _) | (None, ClientSchema::Unknown) => {}
        (None, ClientSchema::Relaxed) => trimmer.trim_structured(structured, &Unconstrained, true),
        (None, ClientSchema::Pinned(schema)) => {
            let schemas = Schemas::new(schema);
            trimmer.trim_structured(structured, &schemas, schemas.may_add(NOTICE_KEY));
        }
    }
}

struct CopyTrimmer<'a, 'p, 'r> {
    plan: TrimPlan<'p, 'r>,
    edits: &'a mut Edits,
    report: &'a mut Report<'r>,
}

impl<'r> CopyTrimmer<'_, '_, 'r> {
    fn trim_text_blocks(&mut self, content: Value<'_>) {
        let texts: Vec<_> =
            list_block_texts(content).filter_map(|it| Some((it, it.text()?))).collect();
        let (strings, documents): (Vec<_>, Vec<_>) = texts
            .iter()
            .filter_map(|(string, text)| Some((*string, EmbeddedJson::find(text)?)))
            .unzip();
        let roots: Vec<_> = documents.iter().map(|json| json.document.root()).collect();
        let (cuts, notice) = self.select_cuts(&roots, &Unconstrained, true);
        for ((string, json), mut cuts) in strings.into_iter().zip(&documents).zip(cuts) {
            json.map_to_message(string, cuts.offsets_mut());
            cuts.add_to(self.edits);
        }
        if let Some(notice) = notice {
            self.edits.append(content, &format_text_block(&notice.quoted));
        }
    }

    /// The wrapped string must stay JSON, so the notice is a member of that JSON. If that is a list,
    /// the notice is a member of `structured`, provided that the schema is relaxed.
    fn trim_wrapped(&mut self, structured: Value<'_>, string: Value<'_>, is_relaxed: bool) {
        let text = string.text().unwrap_or_default();
        let Some(json) = EmbeddedJson::find(&text) else { return };
        let root = json.document.root();
        let has_outer_room = is_relaxed && accepts_notice(structured);
        let (mut cuts, notice) =
            self.select_cuts(&[root], &Unconstrained, accepts_notice(root) || has_outer_room);
        let Some(mut cuts) = cuts.pop() else { return };
        match notice {
            Some(notice) if accepts_notice(root) => {
                let mut closing_brace = [root.span().end as u32 - 1];
                json.map_to_message(string, &mut closing_brace);
                let [offset] = closing_brace.map(|offset| offset as usize);
                let member = notice.format_member(cuts.keeps_any_member(root));
                self.edits.replace_with(offset..offset, |output| escape_into(&member, output));
            }
            Some(notice) => self.edits.append(structured, &notice.format_member(false)),
            None => {}
        }
        json.map_to_message(string, cuts.offsets_mut());
        cuts.add_to(self.edits);
    }

    fn trim_structured(&mut self, structured: Value<'_>, guard: &impl Guard, allows_notice: bool) {
        let (mut cuts, notice) =
            self.select_cuts(&[structured], guard, allows_notice && accepts_notice(structured));
        let Some(cuts) = cuts.pop() else { return };
        if let Some(notice) = notice {
            let offset = structured.span().end - 1;
            self.edits
                .replace(offset..offset, &notice.format_member(cuts.keeps_any_member(structured)));
        }
        cuts.add_to(self.edits);
    }

    /// Returns the cuts for each of one copy's documents: groups and noise, with a notice; only
    /// noise, if the copy cannot carry a notice or the notice costs more than the groups; or
    /// nothing, if it costs more than both.
    fn select_cuts(
        &mut self,
        roots: &[Value<'_>],
        guard: &impl Guard,
        cuts_groups: bool,
    ) -> (Vec<Cuts>, Option<Notice>) {
        let walk_all = |plan| {
            let mut walker = Walker::new(plan);
            (roots.iter().map(|&root| walker.walk(root, guard)).collect::<Vec<_>>(), walker)
        };
        let mut plan = TrimPlan { cuts_groups, ..self.plan };
        let (mut cuts, mut walker) = walk_all(plan);
        let verdict = std::mem::take(&mut walker.evidence).into_verdict();
        if verdict.is_some() {
            plan.verdict = verdict.as_ref();
            (cuts, walker) = walk_all(plan);
        }
        self.report.add_objects(&walker);
        let mut notice = Notice::new(&list_announced_groups(&walker));
        if let Some(notice) = notice.take_if(|it| !walker.saved_on_groups.exceeds_cost_of(it)) {
            if !walker.saved_on_groups.plus(walker.saved_on_noise).exceeds_cost_of(&notice) {
                return (Vec::new(), None);
            }
            (cuts, walker) = walk_all(TrimPlan { cuts_groups: false, ..plan });
        }
        self.report.add_cuts(&walker);
        self.report.bytes_saved += cuts.iter().map(Cuts::count_bytes).sum::<usize>();
        (cuts, notice)
    }
}

fn accepts_notice(root: Value<'_>) -> bool {
    root.kind() == Kind::Object && root.get(NOTICE_KEY).is_none()
}
