//! Compiles `rules/detectors/` into the crate: one prefilter table for all anchors, and each
//! detector's patterns as text, which a VM compiles on first use.

use std::collections::{BTreeMap, HashMap};
use std::{env, error::Error, fs, io::Write, path::Path};

use flate2::{Compression, write::DeflateEncoder};
use regex_automata::hybrid::dfa::DFA;
use regex_automata::util::{start, syntax};
use regex_automata::{Anchored, nfa::thompson};
use serde::Deserialize;

#[path = "src/scan/detect/phrase.rs"]
mod phrase;
#[path = "src/scan/detect/table.rs"]
mod table;

use phrase::allow_spacing;
use table::{Table, TableBuilder, get_syntax_config};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const DETECTOR_DIRECTORY: &str = "../rules/detectors";
const FILES: [&str; 5] = ["personal", "secrets", "injection", "placeholders", "limits"];

/// Each state takes about 170 bytes of memory in each VM.
const MAX_STATES: usize = 12_000;

/// `kind`, `check` and `phrase` are defaults for the file's detectors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    kind: Option<String>,
    check: Option<String>,
    #[serde(default)]
    phrase: bool,
    #[serde(default)]
    fragments: BTreeMap<String, String>,
    detectors: Vec<Detector>,
}

/// docs/scanning.md describes the fields under "Built-in detectors".
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Detector {
    id: String,
    kind: Option<String>,
    check: Option<String>,
    parser: Option<String>,
    phrase: Option<bool>,
    #[serde(default)]
    before: String,
    anchor: Option<String>,
    prefilter: Option<String>,
    gap: Option<String>,
    #[serde(default)]
    rest: String,
    only_after: Option<String>,
    not_after: Option<String>,
    not_before: Option<String>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed={DETECTOR_DIRECTORY}");
    let (mut prefilters, mut specs, mut code) = (Vec::new(), Vec::new(), String::new());
    for name in FILES {
        let path = format!("{DETECTOR_DIRECTORY}/{name}.yaml");
        let file: File = serde_saphyr::from_str(&fs::read_to_string(&path)?)
            .map_err(|error| format!("{path}: {error}"))?;
        for detector in &file.detectors {
            let index = specs.len();
            let (prefilter, spec) = compile_detector(detector, &file, index as u16)
                .map_err(|error| format!("{path}: {}: {error}", detector.id))?;
            // The scanner reports a detector without an anchor itself, so it needs its index.
            if prefilter.is_none() {
                let name = detector.id.to_uppercase().replace('-', "_");
                code += &format!("pub const {name}: u32 = {index};\n");
            }
            prefilters.extend(prefilter);
            specs.push(spec);
        }
    }
    let Table { columns, transitions, first_match_state, pattern_ranges, patterns } =
        join_all(prefilters)
            .and_then(|builder| builder.build_table())
            .ok_or(format!("the anchors need more than {MAX_STATES} states"))?;
    let mut deflated = DeflateEncoder::new(Vec::new(), Compression::best());
    deflated.write_all(&transitions)?;
    let output_directory = env::var("OUT_DIR")?;
    fs::write(Path::new(&output_directory).join("prefilter.deflate"), deflated.finish()?)?;
    code += &format!(
        r#"const DETECTOR_COUNT: usize = {};
        pub static SPECS: [Spec<'static>; DETECTOR_COUNT] = [{}];
        fn load_table() -> Option<Table> {{
            const PATTERN_RANGES: &[[u16; 2]] = &{pattern_ranges:?};
            const PATTERNS: &[u16] = &{patterns:?};
            const COLUMNS: &[u32; 256] = &{columns:?};
            Some(Table {{
                columns: *COLUMNS,
                transitions: inflate_table(include_bytes!("prefilter.deflate"), {})?,
                first_match_state: {first_match_state},
                pattern_ranges: PATTERN_RANGES.to_vec(),
                patterns: PATTERNS.to_vec(),
            }})
        }}"#,
        specs.len(),
        specs.join(",\n"),
        transitions.len(),
    );
    Ok(fs::write(Path::new(&output_directory).join("detectors.rs"), code)?)
}

fn join_all(mut builders: Vec<TableBuilder>) -> Option<TableBuilder> {
    if builders.len() < 2 {
        return builders.pop();
    }
    let second_half = builders.split_off(builders.len() / 2);
    join_all(builders)?.join(&join_all(second_half)?, MAX_STATES)
}

/// Returns the detector's prefilter DFA, and its `Spec` as Rust source.
fn compile_detector(
    detector: &Detector,
    file: &File,
    index: u16,
) -> Result<(Option<TableBuilder>, String)> {
    let is_phrase = detector.phrase.unwrap_or(file.phrase);
    let expand = |pattern: &str| -> Result<String> {
        let pattern = expand_fragments(pattern, &file.fragments).replace('\n', "");
        let pattern = format!("(?{}:{pattern})", if is_phrase { "i" } else { "" });
        let compiled = if is_phrase { allow_spacing(&pattern) } else { pattern.clone() };
        syntax::parse_with(&compiled, &get_syntax_config())?;
        Ok(pattern)
    };
    let expand_optional = |pattern: &Option<String>| pattern.as_deref().map(expand).transpose();
    let prefilter = expand_optional(&detector.prefilter)?.or(expand_optional(&detector.anchor)?);
    let prefilter = prefilter.map(|pattern| {
        // The prefilter ignores letter case and a phrase's word boundaries, to keep its table small.
        let pattern = if is_phrase {
            allow_spacing(&pattern.replace(r"\b", ""))
        } else {
            format!("(?i:{pattern})")
        };
        TableBuilder::new(&pattern, index, MAX_STATES).ok_or("`anchor` needs too many states")
    });
    let anchor = expand_optional(&detector.anchor)?.unwrap_or_default();
    let (rest, prefix) = (expand(&detector.rest)?, expand(&detector.before)? + &anchor);
    let (shape, forward, backward, probability) = match (&detector.parser, &detector.gap) {
        (Some(parser), _) => {
            (format!("Parsed(credentials::parse_{parser})"), String::new(), String::new(), 0.0)
        }
        (None, Some(gap)) => {
            let forward = expand(gap)? + &rest;
            let probability = compute_chance_probability(&format!("(?i:{anchor}){forward}"))?;
            ("Labelled".into(), forward, rest, probability)
        }
        (None, None) if is_phrase => ("Phrase".into(), rest, prefix, 0.0),
        (None, None) => {
            let probability = compute_chance_probability(&format!("{prefix}{rest}"))?;
            ("Token".into(), rest, prefix, probability)
        }
    };
    let only_after = expand_optional(&detector.only_after)?;
    let not_after = expand_optional(&detector.not_after)?;
    let not_before = expand_optional(&detector.not_before)?;
    let kind = detector.kind.as_ref().or(file.kind.as_ref()).ok_or("`kind` is missing")?;
    let check = detector.check.as_deref().or(file.check.as_deref()).unwrap_or("any");
    let spec = format!(
        "Spec {{ id: {:?}, kind: {kind:?}, shape: Shape::{shape}, forward: {forward:?}, \
         backward: {backward:?}, only_after: {only_after:?}, not_after: {not_after:?}, \
         not_before: {not_before:?}, check: checks::validate_{check}, \
         chance_probability: {probability:.0e} }}",
        detector.id
    );
    Ok((prefilter.transpose()?, spec))
}

fn expand_fragments(pattern: &str, fragments: &BTreeMap<String, String>) -> String {
    let expanded = fragments.iter().fold(pattern.to_owned(), |pattern, (name, fragment)| {
        pattern.replace(&format!("<{name}>"), &format!("(?:{fragment})"))
    });
    if expanded == pattern { expanded } else { expand_fragments(&expanded, fragments) }
}

/// Returns the probability that `pattern` matches at the start of random base64 text, in either
/// alphabet, by propagating a probability distribution over the states of its DFA.
fn compute_chance_probability(pattern: &str) -> Result<f64> {
    const MIN_PROBABILITY: f64 = 1e-18;
    const MAX_STEPS: usize = 256;
    let dfa = DFA::builder()
        .configure(DFA::config().cache_capacity(1 << 30))
        .syntax(get_syntax_config())
        .thompson(thompson::Config::new().utf8(false))
        .build(pattern)?;
    let cache = &mut dfa.create_cache();
    let alphabet: Vec<_> =
        (0..128_u8).filter(|byte| byte.is_ascii_alphanumeric() || b"+/-_".contains(byte)).collect();
    let start = dfa.start_state(cache, &start::Config::new().anchored(Anchored::Yes))?;
    let (mut distribution, mut match_probability) = (HashMap::from([(start, 1.0)]), 0.0);
    for _ in 0..MAX_STEPS {
        for (state, probability) in std::mem::take(&mut distribution) {
            for &byte in &alphabet {
                let next = dfa.next_state(cache, state, byte)?;
                if next.is_match() {
                    match_probability += probability / 64.0;
                } else if !next.is_dead() && probability > MIN_PROBABILITY {
                    *distribution.entry(next).or_default() += probability / 64.0;
                }
            }
        }
    }
    Ok(match_probability)
}
