//! Adds the filter's arguments to a tool's input schema.

use serde_json::Value as Json;

use crate::config::Label;
use crate::reshape::pack::{Object, Pack};
use crate::reshape::raw_intent::OFFSET_ARGUMENT;
use crate::reshape::report::extend_distinct;
use crate::wire::INTENT_ARGUMENT;
use crate::wire::json::{Edits, Kind, Value};

/// The number of objects whose basic result the description lists.
const MAX_DESCRIBED_OBJECTS: usize = 3;

/// The content of the `weir_intent` definition for one tool.
pub struct Advertisement<'r> {
    groups: Vec<&'r Label>,
    summaries: Vec<&'r str>,
    offers_paging: bool,
}

impl<'r> Advertisement<'r> {
    /// `objects` are the objects that the tool is known to return.
    pub fn new(objects: impl Iterator<Item = (&'r Pack, &'r Object)>, offers_paging: bool) -> Self {
        let (mut groups, mut summaries) = (Vec::new(), Vec::new());
        for (pack, object) in objects {
            extend_distinct(&mut groups, pack.list_groups(object.groups).map(|group| &group.name));
            if !object.summary.is_empty() && !summaries.contains(&&*object.summary) {
                summaries.push(&*object.summary);
            }
        }
        summaries.truncate(MAX_DESCRIBED_OBJECTS);
        Self { groups, summaries, offers_paging }
    }

    /// Adds the arguments to `schema`, unless it already has `weir_intent`. `is_any_kept` is true
    /// if `schema` keeps any of its own members.
    pub fn add_to_schema(&self, schema: Value<'_>, is_any_kept: bool, edits: &mut Edits) {
        let (properties, required) = (schema.get("properties"), schema.get("required"));
        if properties
            .is_some_and(|it| it.kind() != Kind::Object || it.get(INTENT_ARGUMENT).is_some())
        {
            return;
        }
        let (definitions, mut new_members) = (self.format_definitions(), Vec::new());
        match properties {
            Some(properties) => edits.append(properties, definitions.as_bytes()),
            None => new_members.push(format!(r#""properties":{{{definitions}}}"#)),
        }
        // Models often omit an optional argument. The filter itself never requires it.
        match required {
            Some(required) if required.kind() == Kind::Array => {
                edits.append(required, format!(r#""{INTENT_ARGUMENT}""#).as_bytes());
            }
            Some(_) => {}
            None => new_members.push(format!(r#""required":["{INTENT_ARGUMENT}"]"#)),
        }
        if !new_members.is_empty() {
            let (end, comma) = (schema.span().end - 1, if is_any_kept { "," } else { "" });
            edits.replace(end..end, format!("{comma}{}", new_members.join(",")).as_bytes());
        }
    }

    fn format_definitions(&self) -> String {
        let names = Json::from_iter(self.groups.iter().map(|group| group.as_str()).chain(["all"]));
        let description = Json::from(match (self.groups.is_empty(), self.summaries.is_empty()) {
            (true, _) => "Send []. all gives the raw, longer result.".to_owned(),
            (false, true) => "Parts to add to the basic result; [] for none.".to_owned(),
            (false, false) => {
                format!("Parts to add, only if needed. [] gives {}.", self.summaries.join("; or "))
            }
        });
        let items = format!(r#"{{"type":"string","enum":{names}}}"#);
        let intent = format!(
            r#""{INTENT_ARGUMENT}":{{"type":"array","items":{items},"description":{description}}}"#
        );
        match self.offers_paging {
            true => format!(
                r#"{intent},"{OFFSET_ARGUMENT}":{{"type":"integer","description":"Only when a result's notice gives it."}}"#
            ),
            false => intent,
        }
    }
}
