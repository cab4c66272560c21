//! Searches for the slowest inputs, by repeating fragments of every detector's samples.

use std::collections::BTreeSet;
use std::time::Instant;

use fastrand::Rng;

use weir_engine::rules::Rules;

use crate::native::{build_message, scan_message};
use crate::samples::{self, PlantedSecret, fill_template, list_cases};

/// Each stage times the remaining pieces on texts of this size, and keeps this many of the slowest.
const STAGES: [(usize, usize); 3] = [(4_000, 600), (500_000, 40), (4_000_000, 40)];

/// Pieces that load the stages before and after the detectors: decoding, locating and editing.
const STRUCTURAL_PIECES: [&str; 20] = [
    "\\",
    "\\\\u005c",
    "\\u0041",
    "\\ud83d",
    "\\\\\\\\\\\\\\\\u005cu00",
    "\u{200b}",
    "a\u{ad}",
    "’",
    "Ａ",
    "\u{1}",
    "\u{1b}[",
    "\u{1b}[1m1",
    "[",
    "[1]",
    "{\"",
    "{\"a\":[1,",
    "\"",
    "\n```",
    "`",
    "@",
];

/// Returns a text of about `len` bytes that repeats `piece` and ends with a real finding.
pub fn repeat_piece(piece: &str, len: usize) -> String {
    // JSON escaping expands some pieces several times.
    let escaped_len = build_message(piece).len() - build_message("").len();
    piece.repeat(len / escaped_len) + " 4111 1111 1111 1111"
}

fn list_samples() -> Vec<String> {
    let mut rng = Rng::with_seed(1);
    let mut texts: Vec<_> =
        samples::PERSONAL_DATA.iter().map(|(_, text)| text.to_string()).collect();
    texts.extend(
        samples::list_secret_formats().map(|(_, template)| fill_template(template, &mut rng)),
    );
    texts.extend(
        list_cases(samples::INJECTION_CASES)
            .filter_map(|case| Some(case.strip_prefix("+ ")?.into())),
    );
    for layout in list_cases(samples::SECRET_LAYOUTS) {
        let PlantedSecret { before, secret, after } = samples::plant_secret(layout, &mut rng);
        texts.push(before + &secret + &after);
    }
    texts
}

/// Returns each sample, and random substrings of it, with each of several separators.
fn list_pieces() -> BTreeSet<String> {
    const FRAGMENTS_PER_SAMPLE: usize = 24;
    let (mut rng, mut pieces) =
        (Rng::with_seed(2), BTreeSet::from(STRUCTURAL_PIECES.map(String::from)));
    for sample in list_samples() {
        let finding = sample.split(['«', '»']).nth(1).unwrap_or(&sample).to_owned();
        let chars: Vec<_> = sample.chars().filter(|char| !matches!(char, '«' | '»')).collect();
        let generate_fragment = |index| {
            let start = if index % 2 == 0 { 0 } else { rng.usize(..chars.len()) };
            chars.iter().skip(start).take(rng.usize(2..=chars.len().clamp(2, 40))).collect()
        };
        let fragments = (0..FRAGMENTS_PER_SAMPLE).map(generate_fragment);
        for fragment in fragments.chain([String::from_iter(&chars), finding]) {
            pieces.extend(["", " ", ","].map(|separator| format!("{fragment}{separator}")));
        }
    }
    pieces
}

/// Returns the slowest pieces under `rules`, each with the native scanner's speed in MB/s.
pub fn find_slowest_pieces(rules: &Rules) -> Vec<(f64, String)> {
    let mut pieces: Vec<_> = list_pieces().into_iter().map(|piece| (0.0, piece)).collect();
    let piece_count = pieces.len();
    for (len, kept_count) in STAGES {
        for (speed, piece) in &mut pieces {
            let message = build_message(&repeat_piece(piece, len));
            let measure_speed = |_| {
                let start = Instant::now();
                scan_message(rules, &message).edits.apply(&message);
                message.len() as f64 / start.elapsed().as_secs_f64() / 1e6
            };
            // The faster of two runs excludes compiling the matchers, and most preemptions.
            *speed = (0..2).map(measure_speed).fold(0.0, f64::max);
        }
        pieces.sort_by(|(left, _), (right, _)| left.total_cmp(right));
        pieces.truncate(kept_count);
    }
    println!("The slowest of {piece_count} generated inputs:");
    pieces
}
