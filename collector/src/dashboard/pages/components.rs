//! The elements that several pages share.

use jiff::Timestamp;
use maud::{Markup, Render, html};

use super::format::{format_relative_time, format_time};
use crate::dashboard::reports::period::{PERIOD_OPTIONS, Period};

/// The number of digits displayed of a digest, which the filters accept as a prefix.
const SHORT_DIGEST_LENGTH: usize = 16;

/// The color of a badge or a notice. The text must convey the same information.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Neutral,
    Success,
    Warning,
    Error,
}

impl Severity {
    fn get_class(self) -> &'static str {
        ["plain", "good", "warning", "bad"][self as usize]
    }
}

pub fn render_badge(severity: Severity, content: impl Render) -> Markup {
    html! { span.badge.(severity.get_class()) { (content) } }
}

/// Renders a message, in which text between backticks is code.
pub fn render_message(message: &str) -> Markup {
    html! { @for (index, piece) in message.split('`').enumerate() {
        @if index % 2 == 0 { (piece) } @else { code { (piece) } }
    } }
}

pub fn render_notice(severity: Severity, message: &str) -> Markup {
    let role = if severity == Severity::Error { "alert" } else { "status" };
    html! { p.notice.(severity.get_class()) role=(role) { (render_message(message)) } }
}

pub fn render_empty_state(message: &str) -> Markup {
    html! { p.empty { (render_message(message)) } }
}

pub fn render_card(title: &str, hint: &str, content: Markup) -> Markup {
    html! {
        section.card { h2 { (title) } @if !hint.is_empty() { p.hint { (render_message(hint)) } } (content) }
    }
}

pub fn render_tile(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { .tile { .label { (label) } .value { (value) } .note { (note) } } }
}

/// A table column, with its heading.
#[derive(Clone, Copy)]
pub enum Column {
    Text(&'static str),
    Number(&'static str),
    /// Cells from `render_bar`.
    Bar,
}

impl Column {
    fn get_class_and_heading(self) -> (&'static str, &'static str) {
        match self {
            Self::Text(heading) => ("text", heading),
            Self::Number(heading) => ("number", heading),
            Self::Bar => ("bar", ""),
        }
    }
}

/// On a narrow screen, the stylesheet shows each row as a block of labeled cells.
pub fn render_table<const WIDTH: usize>(
    columns: [Column; WIDTH],
    rows: impl Iterator<Item = [Markup; WIDTH]>,
    empty_message: &str,
) -> Markup {
    let (columns, mut rows) = (columns.map(Column::get_class_and_heading), rows.peekable());
    if rows.peek().is_none() {
        return render_empty_state(empty_message);
    }
    html! {
        .scrolls { table {
            thead { tr { @for (class, heading) in columns { th.(class) scope="col" { (heading) } } } }
            tbody { @for cells in rows {
                tr { @for ((class, heading), cell) in columns.into_iter().zip(cells) {
                    td.(class) data-label=(heading) { (cell) }
                } }
            } }
        } }
    }
}

pub fn render_bar(value: i64, maximum: i64) -> Markup {
    let percent = (100.0 * value as f64 / maximum.max(1) as f64).clamp(0.0, 100.0);
    html! { svg aria-hidden="true" { rect width=(format!("{percent:.1}%")) height="100%" rx="3" {} } }
}

/// Renders an untrusted name, which may be long, right-to-left or a digest.
pub fn render_name(name: &str) -> Markup {
    let digits = name.strip_prefix('#').unwrap_or(name);
    if digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit()) {
        let length = name.len() - digits.len() + SHORT_DIGEST_LENGTH;
        return html! { code.digest title=(name) { (name[..length]) "…" } };
    }
    html! { bdi.name title=(name) { (name) } }
}

pub fn render_time(time: Timestamp) -> Markup {
    html! { time datetime=(time) { (format_time(time, "%F %T")) } }
}

pub fn render_relative_time(time: Timestamp, now: Timestamp) -> Markup {
    html! {
        time datetime=(time) title=(format_time(time, "%F %T UTC")) { (format_relative_time(time, now)) }
    }
}

pub fn render_period_selector(path: &str, period: &Period) -> Markup {
    html! {
        .actions {
            span.quiet { "Since " (format_time(period.since, "%F %R")) }
            nav.choices aria-label="Period" { @for option in &PERIOD_OPTIONS {
                a href={ (path) "?period=" (option.name) }
                    aria-current=[(option.name == period.name).then_some("true")] { (option.label) }
            } }
        }
    }
}
