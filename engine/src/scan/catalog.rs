//! Lists the built-in detectors, followed by the rule file's custom detectors.

use super::CustomDetector;
use super::detect::{CustomMatchers, SPECS};
use super::fields::FieldPattern;
use crate::config::{Label, Located, RuleError, format_suggestion};

/// The kind of the detectors that match redaction placeholders. It is never recorded.
const PLACEHOLDER_KIND: &str = "placeholder";

/// The detectors that a `Scanner` owns. A `Match` refers to one by its index.
pub struct Catalog {
    detectors: Vec<Detector>,
    pub custom: CustomMatchers,
    /// The fields whose every value is a finding, each with the index of its detector.
    pub field_detectors: Vec<(FieldPattern, u32)>,
}

pub struct Detector {
    pub id: Label,
    pub kind: Label,
}

impl Catalog {
    pub fn compile(mut entries: Vec<Located<CustomDetector>>) -> Result<Self, RuleError> {
        let built_in = SPECS.iter().map(|spec| Detector {
            id: Label::from_static(spec.id),
            kind: Label::from_static(spec.kind),
        });
        let mut detectors: Vec<_> = built_in.collect();
        let (mut patterns, mut words, mut field_detectors) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &mut entries {
            validate_detector(entry, &detectors)?;
            let CustomDetector { id, kind, pattern, words: list, fields } = &mut entry.value;
            let index = detectors.len();
            let default_kind =
                Label::from_static(if fields.is_empty() { "custom" } else { "personal" });
            detectors.push(Detector { id: id.clone(), kind: kind.clone().unwrap_or(default_kind) });
            patterns.extend(pattern.as_ref().map(|pattern| (pattern, index)));
            words.extend(list.iter().map(|word| (word, index)));
            field_detectors.extend(fields.drain(..).map(|field| (field, index as u32)));
        }
        Ok(Self { detectors, custom: CustomMatchers::compile(&patterns, &words)?, field_detectors })
    }

    pub fn get(&self, index: u32) -> Option<&Detector> {
        self.detectors.get(index as usize)
    }

    pub fn is_placeholder(index: u32) -> bool {
        SPECS.get(index as usize).is_some_and(|spec| spec.kind == PLACEHOLDER_KIND)
    }

    /// Returns every kind and every id, sorted.
    pub fn list_names(&self) -> Vec<&str> {
        let recorded =
            self.detectors.iter().filter(|detector| detector.kind.as_str() != PLACEHOLDER_KIND);
        let mut names: Vec<_> =
            recorded.flat_map(|detector| [detector.kind.as_str(), detector.id.as_str()]).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Returns, for each detector, whether `names` contains its kind or its id. `None` selects all
    /// detectors.
    pub fn select_detectors(
        &self,
        names: Option<&[Located<String>]>,
    ) -> Result<Vec<bool>, RuleError> {
        let Some(names) = names else { return Ok(vec![true; self.detectors.len()]) };
        let known = self.list_names();
        if let Some(name) = names.iter().find(|name| !known.contains(&name.value.as_str())) {
            let hint = format_suggestion(&name.value, known);
            return Err(
                name.create_error(format!("no kind or detector is called `{}`{hint}", name.value))
            );
        }
        let is_named = |label: &Label| names.iter().any(|name| name.value == label.as_str());
        Ok(self
            .detectors
            .iter()
            .map(|detector| is_named(&detector.kind) || is_named(&detector.id))
            .collect())
    }
}

fn validate_detector(
    entry: &Located<CustomDetector>,
    existing: &[Detector],
) -> Result<(), RuleError> {
    let CustomDetector { id, kind, pattern, words, fields } = &entry.value;
    let message = if pattern.is_none() && words.is_empty() && fields.is_empty() {
        format!("detector `{id}` needs `pattern`, `words` or `fields`")
    } else if existing.iter().any(|other| other.id == *id) {
        format!("there is already a detector called `{id}`")
    } else if kind.as_ref().is_some_and(|kind| kind.as_str() == PLACEHOLDER_KIND) {
        format!("the kind `{PLACEHOLDER_KIND}` is reserved")
    } else {
        return Ok(());
    };
    Err(entry.create_error(message))
}
