//! Loads the cases: a body of the shared corpus, a question, and the values that its answer needs.

use std::{collections::BTreeMap, fs, path::Path, rc::Rc};

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;
use weir_engine::config::from_yaml;

/// Questions about each body of a connector in which some path matches `applies_if`.
#[derive(Clone, Deserialize)]
struct Row {
    connector: String,
    kind: String,
    /// If `tool` is absent, these three fields are those of the corpus's row of the same kind.
    tool: Option<String>,
    applies_if: Option<String>,
    #[serde(default)]
    needs: Vec<String>,
    questions: Vec<String>,
}

/// An entry of `natural-questions.json`.
#[derive(Deserialize)]
struct NaturalQuestion {
    body: String,
    tool: String,
    kind: String,
    question: String,
    needs: Vec<Vec<String>>,
}

pub struct Body {
    pub name: String,
    pub minified: String,
    /// Sorted by path.
    leaves: Vec<Leaf>,
}

/// A value that is not `null`, `false` or empty.
pub struct Leaf {
    /// The leaf's keys joined by dots, without array indices.
    pub path: String,
    pub pointer: String,
    pub value: Value,
}

pub struct Case {
    pub tool: String,
    pub question: String,
    pub is_everyday: bool,
    pub body: Rc<Body>,
    /// The answer needs, for each requirement, all the values that one of its alternatives matches.
    requirements: Vec<Vec<Regex>>,
}

impl Case {
    /// Returns a value of the first requirement that `is_delivered` does not satisfy.
    pub fn find_lost(&self, is_delivered: impl Fn(&Leaf) -> bool) -> Option<&Leaf> {
        self.requirements.iter().find_map(|alternatives| {
            let find_lost = |paths| self.body.list_leaves(paths).find(|leaf| !is_delivered(leaf));
            alternatives.iter().map(find_lost).collect::<Option<Vec<_>>>()?.pop()
        })
    }
}

pub fn load_natural_cases(corpus: &Path) -> anyhow::Result<Vec<Case>> {
    let file = fs::read(corpus.with_file_name("natural-questions.json"))?;
    let (mut bodies, mut cases) = (BTreeMap::new(), Vec::new());
    for entry in serde_json::from_slice::<Vec<NaturalQuestion>>(&file)? {
        if !bodies.contains_key(&entry.body) {
            bodies.insert(entry.body.clone(), Body::read(corpus, &entry.body)?);
        }
        let compile_all =
            |patterns: &Vec<String>| patterns.iter().map(|it| compile_paths(it)).collect();
        cases.push(Case {
            requirements: entry.needs.iter().map(compile_all).collect::<Result<_, _>>()?,
            body: bodies[&entry.body].clone(),
            is_everyday: entry.kind == "everyday",
            tool: entry.tool,
            question: entry.question,
        });
    }
    Ok(cases)
}

/// Returns the cases of the corpus's `questions.json`, and those of this project's `questions.yaml`.
pub fn load_corpus_cases(corpus: &Path) -> anyhow::Result<[Vec<Case>; 2]> {
    let shared: Vec<Row> = serde_json::from_slice(&fs::read(corpus.join("questions.json"))?)?;
    let mut further = Vec::new();
    for row in from_yaml::<Vec<Row>>(include_str!("questions.yaml"))? {
        let is_same_kind = |it: &&Row| it.connector == row.connector && it.kind == row.kind;
        let reword = |it: &Row| Row { questions: row.questions.clone(), ..it.clone() };
        match row.tool {
            Some(_) => further.push(row),
            None => further.push(shared.iter().find(is_same_kind).map(reword).expect(&row.kind)),
        }
    }
    let mut bodies = BTreeMap::new();
    for row in shared.iter().chain(&further) {
        if !bodies.contains_key(&row.connector) {
            let names = list_files(corpus, &row.connector)?;
            let read = names.iter().map(|name| Body::read(corpus, name));
            bodies.insert(row.connector.clone(), read.collect::<Result<Vec<_>, _>>()?);
        }
    }
    Ok([build_cases(&shared, &bodies)?, build_cases(&further, &bodies)?])
}

fn build_cases(
    rows: &[Row],
    bodies: &BTreeMap<String, Vec<Rc<Body>>>,
) -> anyhow::Result<Vec<Case>> {
    let mut cases = Vec::new();
    for row in rows {
        let applies_if = compile_paths(row.applies_if.as_deref().unwrap_or_default())?;
        let needs = compile_paths(&row.needs.join("|"))?;
        let bodies = bodies[&row.connector].iter();
        let previous_count = cases.len();
        for body in bodies.filter(|body| body.list_leaves(&applies_if).next().is_some()) {
            cases.extend(row.questions.iter().map(|question| Case {
                tool: row.tool.clone().unwrap_or_default(),
                question: question.clone(),
                is_everyday: row.kind == "everyday",
                body: body.clone(),
                requirements: vec![vec![needs.clone()]],
            }));
        }
        if cases.len() == previous_count {
            eprintln!("no {} body fits {:?}", row.connector, row.questions[0]);
        }
    }
    Ok(cases)
}

fn compile_paths(pattern: &str) -> Result<Regex, regex_lite::Error> {
    Regex::new(&format!("^(?:{pattern})$"))
}

/// Returns the sorted paths, relative to `root`, of the JSON files at any depth of `directory`.
pub fn list_files(root: &Path, directory: &str) -> anyhow::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(root.join(directory))? {
        let name = format!("{directory}/{}", entry?.file_name().display());
        if root.join(&name).is_dir() {
            names.extend(list_files(root, &name)?);
        } else if name.ends_with(".json") {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

/// Preserves the order of keys and the encoding of values, which parsing would not.
fn minify(json: &str) -> String {
    let (mut in_string, mut is_escaped) = (false, false);
    let mut minified = json.to_owned();
    minified.retain(|char| {
        in_string ^= char == '"' && !is_escaped;
        is_escaped = char == '\\' && !is_escaped;
        in_string || !char.is_ascii_whitespace()
    });
    minified
}

fn add_leaves(path: &str, pointer: &str, value: &Value, leaves: &mut Vec<Leaf>) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, value)| {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
            add_leaves(&path, &pointer, value, leaves);
        }),
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| {
            add_leaves(path, &format!("{pointer}/{index}"), item, leaves);
        }),
        Value::Null | Value::Bool(false) => {}
        _ if value == "" => {}
        _ => leaves.push(Leaf { path: path.into(), pointer: pointer.into(), value: value.clone() }),
    }
}

impl Body {
    pub fn read(root: &Path, name: &str) -> anyhow::Result<Rc<Self>> {
        let minified = minify(&fs::read_to_string(root.join(name))?);
        let mut leaves = Vec::new();
        add_leaves("", "", &serde_json::from_str(&minified)?, &mut leaves);
        leaves.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(Rc::new(Self { name: name.to_owned(), minified, leaves }))
    }

    fn list_leaves<'a>(&'a self, paths: &'a Regex) -> impl Iterator<Item = &'a Leaf> {
        let by_path = self.leaves.chunk_by(|one, other| one.path == other.path);
        by_path.filter(|leaves| paths.is_match(&leaves[0].path)).flatten()
    }
}
