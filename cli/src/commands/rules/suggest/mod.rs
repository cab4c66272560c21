//! The `weir rules suggest` command.

mod draft;
mod relevance;

use std::io::{Write, stdout};
use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use serde_json::{Map, Value};
use weir_engine::rules::Rules;

use super::sample::{Reshaped, Sample, format_saving};
use super::r#try::{describe_argument, describe_doubt, format_preview};
use super::{load_rules, read_input};
use draft::Draft;

/// Keys that mark an object as an entity, and not an envelope.
const IDENTITY_KEYS: [&str; 8] =
    ["id", "key", "uuid", "number", "name", "title", "subject", "slug"];

/// Drafts a rule file from sample results and a few typical questions.
#[derive(clap::Args)]
pub struct Args {
    /// Results of one tool. `-` is standard input.
    #[arg(value_name = "SAMPLE", required = true)]
    samples: Vec<PathBuf>,
    /// The tool that returned them. It must only read.
    #[arg(long)]
    tool: String,
    /// A question that users ask. Repeat it for each.
    #[arg(long = "question", short, value_name = "QUESTION")]
    questions: Vec<String>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (mut samples, mut documents) = (Vec::new(), Vec::new());
    for path in &args.samples {
        let sample = Sample::new(&read_input(path)?);
        let found = sample.parse_documents();
        if found.is_empty() {
            let error = sample.find_syntax_error().unwrap_or("not JSON".into());
            anyhow::bail!("{} is {error}", path.display());
        }
        documents.extend(found);
        samples.push(sample);
    }
    let objects: Vec<_> = documents.iter().flat_map(list_objects).collect();
    anyhow::ensure!(!objects.is_empty(), "the samples hold no JSON object");

    let reshaper = load_rules(None)?.reshaper;
    let draft = Draft::new(&objects, &args.questions, &reshaper);
    let yaml = draft.to_yaml(&args.tool);
    let rules = Rules::compile(&yaml).context("these samples give no valid draft")?;
    let tokens_before = samples.iter().map(Sample::count_tokens).sum();
    let mut output = stdout().lock();
    writeln!(output, "# A draft: read it before you use it. On the samples, it gives:")?;
    for intent in ["[]", ""].into_iter().chain(args.questions.iter().map(String::as_str)) {
        let (mut tokens_after, mut doubt) = (0, String::new());
        for sample in &samples {
            let Reshaped { delivered, run, .. } =
                sample.reshape(&rules, &args.tool, &Map::new(), intent)?;
            tokens_after += delivered.count_tokens();
            if run.record.in_doubt {
                doubt = format!("; {}", describe_doubt(&run));
            }
        }
        let label = if intent.is_empty() { "no intent".into() } else { format!("{intent:?}") };
        writeln!(output, "#   {label}: {}{doubt}", format_saving(tokens_before, tokens_after))?;
    }
    if !draft.unmatched_words.is_empty() {
        let words = draft.unmatched_words.join(", ");
        writeln!(
            output,
            "# These words match no field, so they request every group: {}",
            format_preview(&words)
        )?;
    }
    writeln!(output, "# Advertised argument:\n#   {}", describe_argument(&rules, &args.tool)?)?;
    writeln!(output, "# Compact form of the first sample, for the intent []:")?;
    for text in samples[0].reshape(&rules, &args.tool, &Map::new(), "[]")?.delivered.list_texts() {
        writeln!(output, "#   {}", format_preview(&text))?;
    }
    write!(output, "{yaml}")?;
    Ok(ExitCode::SUCCESS)
}

/// Returns the objects that `value` is about, inside any lists and envelopes.
fn list_objects(value: &Value) -> Vec<&Map<String, Value>> {
    match value {
        Value::Array(items) => items.iter().flat_map(list_objects).collect(),
        Value::Object(members) => {
            let is_entity = members.keys().any(|key| IDENTITY_KEYS.contains(&&*key.to_lowercase()));
            let half_length = value.to_string().len() / 2;
            let payload =
                members.values().find(|it| !is_entity && it.to_string().len() > half_length);
            payload.map(list_objects).filter(|inner| !inner.is_empty()).unwrap_or(vec![members])
        }
        _ => Vec::new(),
    }
}
