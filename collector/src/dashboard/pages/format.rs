//! Formats numbers and times for display.

use jiff::Timestamp;

use crate::time::{DAY, HOUR, MINUTE, SECOND};

/// Inserts thousands separators, as in `12,345`.
pub fn format_count(number: impl ToString) -> String {
    let mut text = number.to_string();
    let sign_length = usize::from(text.starts_with('-'));
    for index in (sign_length + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(index, ',');
    }
    text
}

pub fn format_plural(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", format_count(count), if count == 1 { "" } else { "s" })
}

/// Uses the first of `units` in which `number` is below 1,000, with one decimal below 100.
fn format_scaled(number: i64, units: &[&str]) -> String {
    let (mut value, mut unit_index) = (number as f64, 0);
    while value >= 999.5 && unit_index + 1 < units.len() {
        (value, unit_index) = (value / 1000.0, unit_index + 1);
    }
    let digits = format!("{value:.*}", usize::from(value < 100.0));
    [digits.trim_end_matches(".0"), units[unit_index]].concat()
}

pub fn format_compact(number: i64) -> String {
    format_scaled(number, &["", "k", "M", "B", "T"])
}

pub fn format_bytes(byte_count: i64) -> String {
    format_scaled(byte_count, &[" B", " kB", " MB", " GB", " TB"])
}

pub fn format_duration(micros: i64) -> String {
    format_scaled(micros, &[" µs", " ms", " s"])
}

pub fn format_percent(numerator: i64, denominator: i64) -> String {
    match 100.0 * numerator as f64 / denominator.max(1) as f64 {
        percent if percent > 0.0 && percent < 0.1 => "under 0.1%".into(),
        percent => format!("{}%", format!("{percent:.1}").trim_end_matches(".0")),
    }
}

pub fn format_time(time: Timestamp, pattern: &str) -> String {
    time.strftime(pattern).to_string()
}

/// Formats `time` as in `5 min ago` or `in 2 h`.
pub fn format_relative_time(time: Timestamp, now: Timestamp) -> String {
    let distance = (now.as_microsecond() - time.as_microsecond()).abs();
    let units = [(DAY, "days"), (HOUR, "h"), (MINUTE, "min")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| distance >= 2 * size).unwrap_or((SECOND, "s"));
    match (distance + size / 2) / size {
        0 => "just now".into(),
        amount if time > now => format!("in {amount} {unit}"),
        amount => format!("{amount} {unit} ago"),
    }
}

/// Converts a field name such as `bytes_saved` to `Bytes saved`.
pub fn format_label(name: &str) -> String {
    let format_word = |(index, word): (usize, &str)| match word {
        "api" | "http" | "rpc" => word.to_uppercase(),
        _ if index == 0 && word.is_char_boundary(1) => word[..1].to_uppercase() + &word[1..],
        _ => word.into(),
    };
    name.split('_').enumerate().map(format_word).collect::<Vec<_>>().join(" ")
}
