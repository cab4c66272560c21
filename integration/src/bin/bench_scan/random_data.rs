//! Counts the findings in random ids and encoded binary data, all of which are false.

use std::collections::BTreeMap;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use fastrand::Rng;
use weir_engine::rules::Rules;
use weir_integration::get_name_text;

use crate::native::{DEFAULT_RULES, list_findings};
use crate::samples::fill_template;

const ID_COUNT: usize = 1_000_000;
const IDS_PER_MESSAGE: usize = 1_000;
const BLOB_BYTES: usize = 5_000_000;

type Generator = fn(&mut Rng) -> String;

const ID_KINDS: [(&str, Generator); 8] = [
    ("UUIDs", |rng| fill_template("<h8>-<h4>-4<h3>-8<h3>-<h12>", rng)),
    ("UUIDs in upper case", |rng| fill_template("<h8>-<h4>-4<h3>-8<h3>-<h12>", rng).to_uppercase()),
    ("hex hashes of 16 to 64 digits", |rng| {
        fill_template(rng.choice(["<h16>", "<h24>", "<h32>", "<h40>", "<h64>"]).unwrap(), rng)
    }),
    ("SHA-512 in base64", |rng| format!("sha512-{}", STANDARD.encode(generate_bytes(64, rng)))),
    ("SHA-256 in base64url", |rng| URL_SAFE_NO_PAD.encode(generate_bytes(32, rng))),
    ("numbers of 64 bits", |rng| rng.u64(..).to_string()),
    ("numbers of 16 digits", |rng| rng.u64(10_u64.pow(15)..10_u64.pow(16)).to_string()),
    ("numbers of 6 to 19 digits", |rng| {
        fill_template(&format!("{}<d{}>", rng.u8(1..10), rng.u8(5..19)), rng)
    }),
];

/// A name, the number of blobs, and a generator of one blob.
const BLOB_KINDS: [(&str, usize, Generator); 4] = [
    ("base64", 200, |rng| STANDARD.encode(generate_bytes(BLOB_BYTES / 4 * 3, rng))),
    ("base64url", 200, |rng| URL_SAFE_NO_PAD.encode(generate_bytes(BLOB_BYTES / 4 * 3, rng))),
    ("base64 in lines", 200, |rng| {
        let bytes = generate_bytes(BLOB_BYTES / 77 * 57, rng);
        bytes.chunks(57).map(|line| STANDARD.encode(line) + "\n").collect()
    }),
    ("Ascii85", 20, |rng| (0..BLOB_BYTES).map(|_| char::from(rng.u8(b'!'..=b'u'))).collect()),
];

fn generate_bytes(len: usize, rng: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![0; len];
    rng.fill(&mut bytes);
    bytes
}

pub fn print_findings() -> Result<()> {
    let (rules, mut rng) = (Rules::compile(DEFAULT_RULES)?, Rng::with_seed(1));
    println!("\nFindings in random data. Ids are unlabelled, one on each line.");
    for (name, generate_id) in ID_KINDS {
        let generate_list =
            |_| (0..IDS_PER_MESSAGE).map(|_| generate_id(&mut rng) + "\n").collect();
        print_row(
            &format!("{ID_COUNT} {name}"),
            &rules,
            (0..ID_COUNT / IDS_PER_MESSAGE).map(generate_list),
        );
    }
    for (name, count, generate_blob) in BLOB_KINDS {
        let name = format!("{} MB of {name}", count * BLOB_BYTES / 1_000_000);
        print_row(&name, &rules, (0..count).map(|_| generate_blob(&mut rng)));
    }
    Ok(())
}

fn print_row(name: &str, rules: &Rules, texts: impl Iterator<Item = String>) {
    let mut counts = BTreeMap::<_, u32>::new();
    for finding in texts.flat_map(|text| list_findings(rules, &text)) {
        *counts.entry(get_name_text(&finding.detector).to_owned()).or_default() += finding.count;
    }
    let details = if counts.is_empty() { String::new() } else { format!("{counts:?}") };
    println!("{name:<42}{:>6}  {details}", counts.values().sum::<u32>());
}
