//! Prints calls as a text table.

use std::io::{self, Write};

use weir_audit::proto::{Decision, Ending, Outcome, Shape};
use weir_collector::{
    model::{
        call_row::{Savings, Status, StringEnum},
        view::CallView,
    },
    time,
};

const HEADINGS: [&str; 8] =
    ["TIME (UTC)", "ID", "CALLER", "SERVER", "CALL", "OUTCOME", "TOOK", "NOTES"];
/// A longer cell misaligns only its own row.
const MAX_WIDTH: usize = 32;

#[derive(Default)]
pub struct Table {
    /// The column widths, which never shrink. They are 0 until the headings have been printed.
    widths: [usize; HEADINGS.len()],
}

impl Table {
    pub fn print(&mut self, out: &mut impl Write, calls: &[CallView]) -> io::Result<()> {
        let is_first = self.widths[0] == 0 && !calls.is_empty();
        let headings = is_first.then(|| HEADINGS.map(String::from));
        let rows: Vec<_> = headings.into_iter().chain(calls.iter().map(format_cells)).collect();
        for row in &rows {
            for (width, cell) in self.widths.iter_mut().zip(row) {
                *width = cell.chars().count().min(MAX_WIDTH).max(*width);
            }
        }
        for row in rows {
            let padded =
                row.iter().zip(self.widths).map(|(cell, width)| format!("{cell:width$}  "));
            writeln!(out, "{}", padded.collect::<String>().trim_end())?;
        }
        Ok(())
    }
}

fn format_cells(call: &CallView) -> [String; HEADINGS.len()] {
    let row = &call.row;
    let name =
        |name: Option<&String>| name.map_or("none".into(), |name| name.escape_debug().to_string());
    let target = match &row.tool {
        Some(_) if row.is_tool_call() => name(row.tool.as_ref()),
        Some(_) => format!("{} {}", name(row.method.as_ref()), name(row.tool.as_ref())),
        None if row.shape == Shape::Answer => "(answer)".to_owned(),
        None => name(row.method.as_ref()),
    };
    let status =
        if row.status == Status::Unknown { "outcome unknown" } else { row.status.as_str() };
    [
        time::format_rfc3339(row.time)
            .replace('T', " ")
            .chars()
            .take("2027-01-31 12:00:00".len())
            .collect(),
        row.id.to_string(),
        row.caller.as_ref().map_or("anonymous".into(), |caller| name(Some(caller))),
        name(row.server.as_ref()),
        target,
        status.to_owned(),
        row.duration.map_or("-".into(), |micros| format!("{:.1} ms", micros as f64 / 1000.0)),
        format_notes(call).join("; ").escape_debug().to_string(),
    ]
}

fn format_notes(call: &CallView) -> Vec<String> {
    let mut notes = call.list_outcome_notes();
    let (details, decision) = (&call.row.details, call.row.get_decision());
    if decision != Decision::Allow {
        let prefix = if details.observed { "would " } else { "" };
        let cause = details.cause.map(|cause| format!(": {cause}")).unwrap_or_default();
        let rule = call.get_rule().map(|rule| format!(" (rule {rule})")).unwrap_or_default();
        notes.push(format!("{prefix}{}{cause}{rule}", decision.as_str()));
    }
    notes.extend(call.list_observing_rules().iter().map(|rule| format!("observed by {rule}")));
    notes.extend(
        call.iter_outcomes()
            .last()
            .filter(|_| call.row.status == Status::Error)
            .map(format_failure),
    );
    if call.row.findings.is_some() {
        notes.push(format!(
            "found {}",
            call.row.iter_finding_kinds().collect::<Vec<_>>().join(", ")
        ));
    }
    match call.row.get_savings() {
        Savings { saved: bytes @ 1.., .. } => notes.push(format!("trimmed {bytes} bytes")),
        Savings { would_save: bytes @ 1.., .. } => notes.push(format!("would save {bytes} bytes")),
        _ => {}
    }
    notes
}

fn format_failure(outcome: &Outcome) -> String {
    match (outcome.rpc_code, outcome.ending()) {
        (Some(code), _) => format!("code {code}"),
        (_, Ending::UpstreamDown) => "server unreachable".into(),
        (_, Ending::TimedOut) => "timed out".into(),
        _ if outcome.tool_error => "tool error".into(),
        _ if outcome.http_status >= 400 => format!("HTTP {}", outcome.http_status),
        _ => "no answer".into(),
    }
}
