//! Loads the embedded packs and vocabulary, and applies the operator's extensions to them.

use std::sync::{Arc, LazyLock};

use super::compile::compile;
use super::pack::{ObjectSet, Pack};
use super::settings::{Extension, PackFile, Settings};
use super::vocabulary::{Vocabulary, iterate_bits};
use crate::config::{Glob, Located, RuleError, format_suggestion, from_yaml};

macro_rules! packs {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../rules/packs/", $name, ".yaml")))),*]
    };
}

const PACKS: &[(&str, &str)] = packs!(
    "coda",
    "confluence",
    "github",
    "gitlab",
    "hubspot",
    "jira",
    "notion",
    "salesforce",
    "slack",
    "zendesk"
);

/// A compiled pack, and the tools that it applies to.
#[derive(Clone)]
pub struct PackBinding {
    pub pack: Arc<Pack>,
    /// Each tool pattern, with the objects that those tools return.
    pub tools: Vec<(Glob, ObjectSet)>,
    pub prose_tools: Vec<String>,
}

static VOCABULARY: LazyLock<Result<Vocabulary, RuleError>> =
    LazyLock::new(|| Vocabulary::parse(include_str!("../../../rules/vocabulary.yaml")));

/// The packs without extensions, compiled once for all the rule files that a VM loads.
static DEFAULT_PACKS: LazyLock<Result<Vec<PackBinding>, RuleError>> =
    LazyLock::new(|| PACKS.iter().map(|&(name, text)| load_pack(name, text, &[])).collect());

static GENERIC_PACK: LazyLock<Result<PackBinding, RuleError>> =
    LazyLock::new(|| load_pack("generic", include_str!("../../../rules/packs/generic.yaml"), &[]));

pub fn get_vocabulary() -> Result<&'static Vocabulary, RuleError> {
    VOCABULARY.as_ref().map_err(Clone::clone)
}

pub fn get_generic_pack() -> Result<&'static Pack, RuleError> {
    Ok(&GENERIC_PACK.as_ref().map_err(Clone::clone)?.pack)
}

pub fn bind_pack(file: PackFile) -> Result<PackBinding, RuleError> {
    let pack = Arc::new(compile(&file, get_vocabulary()?)?);
    let by_object = file.objects.into_iter().zip(iterate_bits());
    let by_object =
        by_object.flat_map(|(it, bit)| it.tools.into_iter().map(move |tool| (tool, bit)));
    let tools =
        by_object.chain(file.tools.into_iter().map(|tool| (tool, ObjectSet::MAX))).collect();
    Ok(PackBinding { pack, tools, prose_tools: file.prose_tools })
}

/// Returns the packs that `settings` enables, and those that it disables.
pub fn select_packs(
    settings: &Settings,
) -> Result<(Vec<PackBinding>, Vec<PackBinding>), RuleError> {
    let extended = settings.extend.iter().map(|extension| &extension.value.pack);
    for name in settings.packs.iter().flatten().chain(&settings.packs_off).chain(extended) {
        check_known("pack", name, PACKS.iter().map(|&(name, _)| name).collect())?;
    }
    let (mut enabled, mut disabled) = (Vec::new(), Vec::new());
    for (&(name, text), default) in PACKS.iter().zip(DEFAULT_PACKS.as_ref().map_err(Clone::clone)?)
    {
        let has_name = |names: &Vec<Located<String>>| names.iter().any(|it| it.value == name);
        let is_enabled =
            settings.packs.as_ref().is_none_or(has_name) && !has_name(&settings.packs_off);
        let extensions = settings.extend.iter().map(|extension| &extension.value);
        let extensions: Vec<_> = extensions.filter(|it| it.pack.value == name).collect();
        match (is_enabled, extensions.first()) {
            (true, None) => enabled.push(default.clone()),
            (true, Some(_)) => enabled.push(load_pack(name, text, &extensions)?),
            (false, None) => disabled.push(default.clone()),
            (false, Some(first)) => {
                return Err(first.pack.create_error(format!("the pack `{name}` is switched off")));
            }
        }
    }
    Ok((enabled, disabled))
}

fn load_pack(name: &str, text: &str, extensions: &[&Extension]) -> Result<PackBinding, RuleError> {
    let mut file: PackFile = from_yaml(text).map_err(|error| RuleError {
        message: format!("in the built-in pack `{name}`: {}", error.message),
        ..error
    })?;
    for extension in extensions {
        apply_extension(&mut file, extension)?;
    }
    bind_pack(file)
}

fn apply_extension(file: &mut PackFile, extension: &Extension) -> Result<(), RuleError> {
    file.tools.extend_from_slice(&extension.tools);
    file.everyday.extend_from_slice(&extension.everyday);
    // A name that signals other groups, such as `details`, passes its new signals on to them.
    for (name, added) in &extension.on_demand {
        for signals in
            file.when.values_mut().filter(|it| it.iter().any(|it| it.value == name.as_str()))
        {
            signals.extend_from_slice(&added.when);
        }
    }
    let targets: Vec<_> = match &extension.object {
        Some(name) => {
            let known = file.objects.iter().chain(&file.parts).map(|it| it.object.as_str());
            check_known("object", name, known.collect())?;
            let all = file.objects.iter_mut().chain(&mut file.parts);
            all.filter(|it| it.object.as_str() == name.value).collect()
        }
        None => file.objects.iter_mut().collect(),
    };
    for object in targets {
        object.keep.extend_from_slice(&extension.keep);
        object.noise.extend_from_slice(&extension.noise);
        for (name, added) in &extension.on_demand {
            let group = object.on_demand.entry(name.clone()).or_default();
            group.fields.extend_from_slice(&added.fields);
            group.when.extend_from_slice(&added.when);
        }
    }
    Ok(())
}

fn check_known(kind: &str, name: &Located<String>, known: Vec<&str>) -> Result<(), RuleError> {
    if known.contains(&name.value.as_str()) {
        return Ok(());
    }
    let hint = Some(format_suggestion(&name.value, known.iter().copied()))
        .filter(|hint| !hint.is_empty())
        .unwrap_or_else(|| format!("; there are: {}", known.join(", ")));
    Err(name.create_error(format!("there is no built-in {kind} `{}`{hint}", name.value)))
}
