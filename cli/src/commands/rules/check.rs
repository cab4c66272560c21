//! The `weir rules check` command.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde_json::Value;
use weir_audit::proto::TrimStatus;
use weir_engine::config::{Located, RuleError, format_suggestion};
use weir_engine::reshape::Example;
use weir_engine::rules::Rules;

use super::{fields::Fields, read_input, sample::Reshaped, sample::Sample};
use crate::support::terminal::print_line;

/// Checks rule files and runs their examples. Exits with 1 if a file is invalid, a policy rule
/// cannot act, or an example fails.
#[derive(clap::Args)]
pub struct Args {
    /// The rule files. `-` is standard input.
    #[arg(value_name = "FILE", required_unless_present_any = ["rules", "schema"])]
    files: Vec<PathBuf>,
    /// The same as FILE.
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// Prints the rule file's JSON Schema, for editors.
    #[arg(long, exclusive = true)]
    schema: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    if args.schema {
        write!(stdout(), "{}", include_str!("../../../../rules/schema.json"))?;
    }
    let mut code = ExitCode::SUCCESS;
    for path in args.files.iter().chain(&args.rules) {
        let (example_count, errors) = match Rules::compile(&read_input(path)?) {
            Ok(rules) => {
                let examples = rules.reshaper.get_examples();
                let mut errors = rules.find_policy_errors();
                errors.extend(
                    examples.iter().flat_map(|example| check_example(&rules, example, path)),
                );
                (examples.len() + rules.policy.examples.len(), errors)
            }
            Err(error) => (0, vec![error]),
        };
        for error in &errors {
            eprintln!("{}: {error}", path.display());
            code = ExitCode::FAILURE;
        }
        if errors.is_empty() {
            print_line!("{}: valid; examples passed: {example_count}", path.display())?;
        }
    }
    Ok(code)
}

fn check_example(rules: &Rules, example: &Located<Example>, file: &Path) -> Vec<RuleError> {
    let (before, after) = match list_fields_before_and_after(rules, &example.value, file) {
        Ok(fields) => fields,
        Err(error) => return vec![example.create_error(format!("{error:#}"))],
    };
    let Example { survive, cut, question, .. } = &example.value;
    let expected = survive.iter().map(|it| (it, true)).chain(cut.iter().map(|it| (it, false)));
    let error = |(field, survives): (&Located<String>, bool)| {
        let name = field.value.as_str();
        let message = if before.list_paths_under(name).next().is_none() {
            format!("the sample has no `{name}`{}", format_suggestion(name, before.list_paths()))
        } else if survives {
            let lost = before
                .list_paths_under(name)
                .find(|path| after.count_values(path) < before.count_values(path))?;
            format!("`{}` is lost for {question:?}", lost.escape_debug())
        } else {
            format!(
                "`{}` is kept for {question:?}",
                after.list_paths_under(name).next()?.escape_debug()
            )
        };
        Some(field.create_error(message))
    };
    expected.filter_map(error).collect()
}

fn list_fields_before_and_after(
    rules: &Rules,
    example: &Example,
    file: &Path,
) -> anyhow::Result<(Fields, Fields)> {
    let Example { tool, question, .. } = example;
    anyhow::ensure!(
        !example.survive.is_empty() || !example.cut.is_empty(),
        "an example needs `survive` or `cut`"
    );
    let sample = Sample::new(&match (&example.sample, &example.sample_file) {
        (Some(Value::String(text)), None) => text.clone(),
        (Some(sample), None) => sample.to_string(),
        (None, Some(name)) => read_input(&file.with_file_name(name))?,
        _ => anyhow::bail!("an example needs either `sample` or `sample_file`"),
    });
    let Reshaped { trimmed, run, .. } =
        sample.reshape(rules, tool, &example.arguments, question)?;
    if matches!(run.record.status(), TrimStatus::NoRule | TrimStatus::UnexpectedShape) {
        anyhow::bail!(super::r#try::describe_status(&run.record, tool, &sample));
    }
    Ok((
        Fields::from_documents(&sample.parse_documents()),
        Fields::from_documents(&trimmed.parse_documents()),
    ))
}
