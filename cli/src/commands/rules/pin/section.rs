//! Replaces `pins.tools` in a rule file's text, and preserves its comments and layout.

use std::ops::Range;

use anyhow::ensure;
use serde_json::{Map, Value};
use weir_engine::config::from_yaml;
use weir_engine::wire::json::{Document, Edits};

type Pins = Map<String, Value>;

/// Returns the updated text and the previous pins.
pub fn replace_tools(text: &str, tools: &Pins) -> anyhow::Result<(String, Pins)> {
    let mut expected: Value = from_yaml(text)?;
    let old = std::mem::replace(&mut expected["pins"]["tools"], tools.clone().into());
    let (bom, body) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let body = match Document::parse(body.as_bytes()) {
        Ok(document) => replace_in_json(&document, &expected["pins"])?,
        Err(_) => replace_in_yaml(body, &expected["pins"]),
    };
    let new =
        if text.contains("\r\n") { body.replace("\r\n", "\n").replace('\n', "\r\n") } else { body };
    ensure!(
        from_yaml::<Value>(&new).is_ok_and(|written| written == expected),
        "the pins cannot be written into this layout; start each section on a line of its own"
    );
    Ok((format!("{bom}{new}"), old.as_object().cloned().unwrap_or_default()))
}

fn replace_in_json(document: &Document<'_>, pins: &Value) -> anyhow::Result<String> {
    let (mut edits, pins) = (Edits::default(), format!("{pins:#}").replace('\n', "\n  "));
    match document.root().get("pins") {
        Some(old) => edits.replace(old.span(), pins.as_bytes()),
        None => edits.append(document.root(), format!("\n  \"pins\": {pins}\n").as_bytes()),
    }
    Ok(String::from_utf8(edits.apply(document.bytes()))?)
}

fn replace_in_yaml(text: &str, pins: &Value) -> String {
    let mut lines: Vec<String> = text.lines().map(Into::into).collect();
    let is_content =
        |line: &&String| !is_blank_or_comment(line) && !["---", "..."].contains(&line.trim_end());
    let end = lines.iter().rposition(|line| is_content(&line)).map_or(0, |last| last + 1);
    let section = find_block(&lines, 0..lines.len(), 0, "pins").unwrap_or(end..end);
    let first_child = lines[section.clone()].iter().skip(1).find(is_content);
    let is_block = lines
        .get(section.start)
        .is_some_and(|line| line.strip_prefix("pins:").is_some_and(is_blank_or_comment));
    let (indent, replaced_range, mut new) =
        match first_child.map(|line| get_indentation(line)).filter(|_| is_block) {
            Some(indent) => {
                let tools = find_block(&lines, section.clone(), indent, "tools");
                (" ".repeat(indent), tools.unwrap_or(section.end..section.end), Vec::new())
            }
            None => {
                let settings = iterate_entries(pins).filter(|(key, _)| *key != "tools");
                let settings = settings.map(|(key, value)| format!("  {key}: {value}"));
                ("  ".into(), section, ["pins:".into()].into_iter().chain(settings).collect())
            }
        };
    new.push(format!("{indent}tools:"));
    for (name, pin) in iterate_entries(&pins["tools"]) {
        // JSON strings are valid YAML, and their quoting prevents injection by a tool name.
        new.push(format!("{indent}  {}:", Value::from(name.as_str())));
        new.extend(iterate_entries(pin).map(|(key, value)| format!("{indent}    {key}: {value}")));
    }
    lines.splice(replaced_range, new);
    lines.join("\n") + "\n"
}

fn iterate_entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Returns the line range of `key` at `indent`, excluding the comments before the next key.
fn find_block(
    lines: &[String],
    within: Range<usize>,
    indent: usize,
    key: &str,
) -> Option<Range<usize>> {
    let key_prefix = format!("{}{key}:", " ".repeat(indent));
    let start = within.clone().find(|&index| lines[index].starts_with(&key_prefix))?;
    let content = (start + 1..within.end).filter(|&index| !is_blank_or_comment(&lines[index]));
    let last = content.take_while(|&index| get_indentation(&lines[index]) > indent).last();
    Some(start..last.unwrap_or(start) + 1)
}

fn get_indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_blank_or_comment(line: &str) -> bool {
    line.trim().is_empty() || line.trim_start().starts_with('#')
}

#[cfg(test)]
#[path = "section_tests.rs"]
mod tests;
