//! The diagnoses of `weir doctor`, their output format and the exit code.

use std::process::ExitCode;

use anyhow::Result;

use crate::support::terminal::print_line;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
enum Severity {
    #[default]
    Ok,
    Warning,
    /// The check could not run, for example because RBAC denied a request.
    Unknown,
    Error,
}

pub struct Diagnosis {
    severity: Severity,
    message: String,
    fix: Option<String>,
}

impl Diagnosis {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { severity: Severity::Ok, message: message.into(), fix: None }
    }

    pub fn warning(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, message: message.into(), fix: Some(fix.into()) }
    }

    pub fn error(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { severity: Severity::Error, message: message.into(), fix: Some(fix.into()) }
    }
}

/// Returns `problems`, or one passing diagnosis with `message` if there is none.
pub fn default_to_ok(problems: Vec<Diagnosis>, message: impl Into<String>) -> Vec<Diagnosis> {
    if problems.is_empty() { vec![Diagnosis::ok(message)] } else { problems }
}

/// Prints each check's diagnoses as soon as it has run. Call `finish` last, for the exit code.
#[derive(Default)]
pub struct Report {
    max_severity: Severity,
}

impl Report {
    /// Runs `check`. If it fails, its error is reported and later checks still run.
    pub fn run_check(
        &mut self,
        name: &str,
        check: impl FnOnce() -> Result<Vec<Diagnosis>>,
    ) -> Result<()> {
        let diagnoses = check().unwrap_or_else(|error| {
            vec![Diagnosis {
                severity: Severity::Unknown,
                message: format!("{error:#}"),
                fix: None,
            }]
        });
        for Diagnosis { severity, message, fix } in diagnoses {
            self.max_severity = self.max_severity.max(severity);
            let label = match severity {
                Severity::Ok => "ok",
                Severity::Warning => "warning",
                Severity::Unknown => "unknown",
                Severity::Error => "error",
            };
            print_line!("{label:<8} {name}: {}", replace_control_characters(&message))?;
            if let Some(fix) = fix {
                print_line!("{:<8} fix: {}", "", replace_control_characters(&fix))?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<ExitCode> {
        let (summary, exit_code) = match self.max_severity {
            Severity::Ok => ("All checks passed.", 0),
            Severity::Warning => ("No errors were found, but see the warnings.", 0),
            Severity::Unknown => ("No errors were found, but some checks could not run.", 2),
            Severity::Error => ("Fix the first error, and then run `weir doctor` again.", 1),
        };
        print_line!("\n{summary}")?;
        Ok(ExitCode::from(exit_code))
    }
}

/// Messages quote annotations and log lines, which must not control the terminal.
fn replace_control_characters(text: &str) -> String {
    text.replace(char::is_control, " ")
}
