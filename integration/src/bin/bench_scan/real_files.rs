//! Measures the secret detectors and a peer on installed source files, which are read in place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use fastrand::Rng;
use weir_engine::rules::Rules;
use weir_integration::{get_name_text, get_repository_root, report_skipped};

use crate::native::{list_findings, redact_text};
use crate::peer::scan_with_peer;
use crate::samples::{PlantedSecret, SECRET_LAYOUTS, list_cases, plant_secret};

const REDACT_SECRETS: &str = "version: 1\nscan: [{action: redact, kinds: [secret]}]";

const EXTENSIONS: [&str; 22] = [
    "rs", "py", "pyi", "js", "mjs", "cjs", "ts", "mts", "cts", "c", "h", "cc", "go", "sh", "md",
    "rst", "txt", "yaml", "yml", "toml", "json", "lock",
];

const SECRETS_PER_LAYOUT: usize = 10;

/// The number of lines of a real file on each side of a planted secret.
const CONTEXT_LINES: usize = 15;

/// Returns the directories in `WEIR_SCAN_PATH`, or else those of the project's dependencies.
fn list_directories() -> Vec<PathBuf> {
    if let Some(paths) = env::var_os("WEIR_SCAN_PATH") {
        return env::split_paths(&paths).collect();
    }
    let cargo_home = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cargo")));
    let tools = ["sdk-node", "sdk-python-1", "sdk-python-2"]
        .map(|name| get_repository_root().join(".tools").join(name));
    let directories = cargo_home.map(|home| home.join("registry/src")).into_iter().chain(tools);
    directories.filter_map(|directory| directory.canonicalize().ok()).collect()
}

fn collect_files(directory: &Path, files: &mut BTreeSet<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let (path, file_type) = (entry.path(), entry.file_type()?);
        if file_type.is_dir() {
            collect_files(&path, files)?;
        } else if file_type.is_file()
            && path
                .extension()
                .is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        {
            files.insert(path);
        }
    }
    Ok(())
}

fn list_files() -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    list_directories().iter().try_for_each(|directory| collect_files(directory, &mut files))?;
    if files.is_empty() {
        report_skipped("no source files were found (see WEIR_SCAN_PATH)");
    }
    Ok(files)
}

/// Prints the number of findings. False positives require manual review, so `WEIR_SCAN_LIST=1` also
/// prints the line of each finding.
pub fn print_findings() -> Result<()> {
    let (rules, files) = (Rules::compile(REDACT_SECRETS)?, list_files()?);
    let is_listing = env::var_os("WEIR_SCAN_LIST").is_some();
    let (mut total_bytes, mut counts) = (0, BTreeMap::<_, u32>::new());
    for path in &files {
        let text = String::from_utf8_lossy(&fs::read(path)?).into_owned();
        total_bytes += text.len();
        let mut findings = list_findings(&rules, &text);
        findings.retain(|finding| matches!(get_name_text(&finding.kind), "secret" | "unscanned"));
        for finding in &findings {
            *counts.entry(get_name_text(&finding.detector).to_owned()).or_default() +=
                finding.count;
        }
        if is_listing && !findings.is_empty() {
            let detectors: Vec<_> =
                findings.iter().map(|finding| get_name_text(&finding.detector)).collect();
            println!("{} {detectors:?}", path.display());
            print_changed_lines(&text, &redact_text(&rules, &text)?);
        }
    }
    println!("\nSecret findings in {} real files, {} MB.", files.len(), total_bytes / 1_000_000);
    print_counts("mcp-weir", &counts);

    let Some(findings) = scan_with_peer(&list_directories())? else { return Ok(()) };
    counts.clear();
    for finding in findings.into_iter().filter(|finding| files.contains(&finding.path)) {
        if is_listing {
            let text = String::from_utf8_lossy(&fs::read(&finding.path)?).into_owned();
            let line = text.lines().nth(finding.line - 1).unwrap_or_default().trim();
            println!("{} {}\n    {line:.200}", finding.path.display(), finding.rule);
        }
        *counts.entry(finding.rule).or_default() += 1;
    }
    print_counts("Kingfisher", &counts);
    Ok(())
}

/// Prints each line of `original` that `redacted` lacks, from shortly before the first difference.
fn print_changed_lines(original: &str, redacted: &str) {
    let original_lines: BTreeSet<_> = original.lines().collect();
    for line in redacted.lines().filter(|line| !original_lines.contains(line)) {
        let offset = line.find("weir-redacted").unwrap_or(0);
        let prefix = &line[..offset];
        let redacted_lines: BTreeSet<_> = redacted.lines().collect();
        let source = original
            .lines()
            .find(|source| source.starts_with(prefix) && !redacted_lines.contains(source));
        let (start, source) =
            (prefix.floor_char_boundary(offset.saturating_sub(70)), source.unwrap_or(line));
        println!("    {}«{:.90}", prefix[start..].trim_start(), &source[offset..]);
    }
}

fn print_counts(scanner: &str, counts: &BTreeMap<String, u32>) {
    println!("{scanner}: {}", counts.values().sum::<u32>());
    counts.iter().for_each(|(detector, count)| println!("  {detector:<44}{count:>6}"));
}

/// Plants each layout in excerpts of real files. The peer is credited with any finding on the
/// layout's lines, and mcp-weir only if the secret is absent from the delivered text.
pub fn print_planted_secrets() -> Result<()> {
    let (rules, mut rng) = (Rules::compile(REDACT_SECRETS)?, Rng::with_seed(7));
    let (files, directory) = (Vec::from_iter(list_files()?), tempfile::tempdir()?);
    let (mut planted_lines, mut miss_count) = (BTreeMap::new(), 0);
    for layout in list_cases(SECRET_LAYOUTS).flat_map(|layout| [layout; SECRETS_PER_LAYOUT]) {
        let Some(source) = rng.choice(&files) else { return Ok(()) };
        let source = String::from_utf8_lossy(&fs::read(source)?).into_owned();
        let mut lines = source.lines().map(|line| format!("{line:.200}\n"));
        let [head, tail]: [String; 2] =
            [(); 2].map(|()| lines.by_ref().take(CONTEXT_LINES).collect());
        let PlantedSecret { before, secret, after } = plant_secret(layout, &mut rng);
        let planted = format!("{before}{secret}{after}\n");
        let text = format!("{head}{planted}{tail}");
        if redact_text(&rules, &text)?.contains(&secret) {
            miss_count += 1;
            println!("missed: {planted:?}");
        }
        let path = directory.path().join(format!("output-{}.txt", planted_lines.len()));
        fs::write(&path, text)?;
        let first_line = head.lines().count() + 1;
        planted_lines.insert(path, first_line..first_line + planted.lines().count());
    }
    println!(
        "\nMisses among {} secrets planted in the layouts of the scanner's tests.",
        planted_lines.len()
    );
    println!("mcp-weir: {miss_count}");
    if let Some(findings) = scan_with_peer(&[directory.path().into()])? {
        planted_lines.retain(|path, lines| {
            !findings.iter().any(|finding| finding.path == *path && lines.contains(&finding.line))
        });
        println!("Kingfisher: {}", planted_lines.len());
    }
    Ok(())
}
