//! The `weir rules try` command.

use std::io::{Write, stdout};
use std::{path::PathBuf, process::ExitCode};

use anyhow::Context;
use serde_json::{Map, Value, json};
use weir_audit::Name;
use weir_audit::proto::{Trim, TrimStatus};
use weir_engine::reshape::DryRun;
use weir_engine::rules::Rules;
use weir_engine::wire::INTENT_ARGUMENT;

use super::sample::{Reshaped, Sample, format_saving};
use super::{fields::Fields, load_rules, read_input};

/// The report shows this many characters of each delivered text.
const MAX_PREVIEW_CHARACTERS: usize = 2000;

/// Shows what the rules do to a sample result: the advertised argument, the fields that are kept
/// and cut, the compact form, and the tokens.
#[derive(clap::Args)]
pub struct Args {
    /// What the tool returned: its text, its result, or the whole response. `-` is standard input.
    #[arg(required_unless_present = "definition")]
    sample: Option<PathBuf>,
    /// The tool that returned it.
    #[arg(long)]
    tool: String,
    /// The intent: a JSON array of groups such as `[]` or `["comments"]`, a question, or `all`.
    #[arg(long, short, visible_alias = "intent", default_value = "", hide_default_value = true)]
    question: String,
    /// The call's arguments.
    #[arg(long, value_name = "JSON", default_value = "{}")]
    arguments: String,
    /// A rule file [default: only the built-in packs]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Prints only what the model would read.
    #[arg(long)]
    output: bool,
    /// Prints only the tool's definition as a client would receive it. SAMPLE is then the server's
    /// definition of the tool or its `tools/list` result, and is optional.
    #[arg(long, conflicts_with = "output")]
    definition: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (rules, tool) = (load_rules(args.rules.as_deref())?, args.tool.as_str());
    let text = args.sample.as_deref().map(read_input).transpose()?;
    let mut output = stdout().lock();
    if args.definition {
        let definition = text.map(|text| find_definition(&text, tool)).transpose()?;
        writeln!(output, "{}", advertise_tool(&rules, tool, definition)?)?;
        return Ok(ExitCode::SUCCESS);
    }
    let arguments: Map<_, _> =
        serde_json::from_str(&args.arguments).context("--arguments is not a JSON object")?;
    let sample = Sample::new(&text.unwrap_or_default());
    let reshaped @ Reshaped { delivered, run, .. } =
        &sample.reshape(&rules, tool, &arguments, &args.question)?;
    if args.output {
        delivered.list_texts().iter().try_for_each(|text| writeln!(output, "{text}"))?;
        return Ok(ExitCode::SUCCESS);
    }

    writeln!(output, "{}", describe_status(&run.record, tool, &sample))?;
    if run.record.in_doubt {
        writeln!(output, "{}, so every group is kept", describe_doubt(run))?;
    } else if !run.record.groups_asked.is_empty() {
        writeln!(output, "groups asked for: {}", join_names(&run.record.groups_asked))?;
    }
    writeln!(output, "{}", format_saving(sample.count_tokens(), delivered.count_tokens()))?;
    if !run.cuts.is_empty() {
        write_fields(&mut output, &sample, reshaped)?;
    }
    writeln!(output, "\nAdvertised argument:\n  {}", describe_argument(&rules, tool)?)?;
    // Without an array intent, the compact form shown is that of the basic result.
    let (intent, compact) = match run.result == run.trimmed && !args.question.starts_with('[') {
        true => ("[]", &sample.reshape(&rules, tool, &arguments, "[]")?.delivered),
        false => (args.question.as_str(), delivered),
    };
    let saving = format_saving(sample.count_tokens(), compact.count_tokens());
    writeln!(output, "\nCompact form, for the intent {intent}: {saving}")?;
    for text in compact.list_texts() {
        writeln!(output, "  {}", format_preview(&text))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write_fields(
    output: &mut impl Write,
    sample: &Sample,
    reshaped: &Reshaped,
) -> std::io::Result<()> {
    let [before, after] =
        [sample, &reshaped.trimmed].map(|it| Fields::from_documents(&it.parse_documents()));
    writeln!(output, "\nKept ({} fields that no rule names):", reshaped.run.record.unknown_fields)?;
    for path in before.list_paths().filter(|path| after.count_values(path) > 0) {
        let (kept, total) = (after.count_values(path), before.count_values(path));
        let fraction = if kept < total { format!(" ({kept} of {total})") } else { String::new() };
        writeln!(output, "  {}{fraction}", path.escape_debug())?;
    }
    writeln!(output, "\nCut:\n  {:>8}  {:<18}  pattern", "bytes", "group")?;
    reshaped.run.cuts.iter().try_for_each(|cut| {
        let group = cut.group.as_ref().map_or("(noise)", |group| group.as_str());
        writeln!(output, "  {:>8}  {group:<18}  {}", cut.bytes, cut.pattern)
    })
}

/// Returns the start of `text` on one line, without control characters.
pub fn format_preview(text: &str) -> String {
    let characters =
        text.chars().map(|it| if it.is_control() || is_line_break(it) { ' ' } else { it });
    let preview: String = characters.take(MAX_PREVIEW_CHARACTERS).collect();
    let is_cut_off = text.chars().nth(MAX_PREVIEW_CHARACTERS).is_some();
    preview + if is_cut_off { "..." } else { "" }
}

/// YAML parsers may end a comment at these characters too.
fn is_line_break(character: char) -> bool {
    matches!(character, '\u{2028}' | '\u{2029}')
}

/// Finds `tool` in `text`: a tool definition, a `tools/list` result, or a whole response.
fn find_definition(text: &str, tool: &str) -> anyhow::Result<Value> {
    let saved: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .context("the sample is not JSON")?;
    let lists = [&saved["tools"], &saved["result"]["tools"]];
    let mut candidates = lists.into_iter().filter_map(Value::as_array).flatten().chain([&saved]);
    let definition = candidates.find(|candidate| candidate["name"] == tool);
    definition.cloned().with_context(|| format!("the sample defines no tool `{tool}`"))
}

/// Without a `definition`, assumes a tool that has no arguments and no annotations.
fn advertise_tool(rules: &Rules, tool: &str, definition: Option<Value>) -> anyhow::Result<Value> {
    let definition =
        definition.unwrap_or(json!({ "name": tool, "inputSchema": { "type": "object" } }));
    Ok(serde_json::from_slice(&rules.reshaper.dry_advertise(definition.to_string().as_bytes())?)?)
}

pub fn describe_argument(rules: &Rules, tool: &str) -> anyhow::Result<String> {
    Ok(match &advertise_tool(rules, tool, None)?["inputSchema"]["properties"][INTENT_ARGUMENT] {
        Value::Null => "none, judging by the tool's name".into(),
        argument => format!("{INTENT_ARGUMENT}: {argument}"),
    })
}

pub fn describe_status(record: &Trim, tool: &str, sample: &Sample) -> String {
    let objects = join_names(&record.objects);
    match record.status() {
        TrimStatus::Trimmed if objects.is_empty() => "reduced without a pack".into(),
        TrimStatus::Trimmed => format!("trimmed as {objects}"),
        TrimStatus::NoRule => format!("no rule names the tool `{tool}`"),
        TrimStatus::AskedForAll => "not trimmed: the call asks for all".into(),
        TrimStatus::NothingToSave | TrimStatus::Error => {
            format!("recognized as {objects}, with too little to save")
        }
        TrimStatus::UnexpectedShape => match sample.find_syntax_error() {
            Some(error) => format!("the sample is {error}"),
            None => format!("the sample holds no object that the rules for `{tool}` describe"),
        },
    }
}

pub fn describe_doubt(run: &DryRun) -> String {
    match &run.unexplained {
        Some(word) => format!("the question is not understood at {word:?}"),
        None => "the question is vague".into(),
    }
}

fn join_names(names: &[Name]) -> String {
    names.iter().map(Name::as_str).collect::<Vec<_>>().join(", ")
}
