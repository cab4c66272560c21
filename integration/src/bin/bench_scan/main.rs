//! Measures the detectors' error rates, and their speed inside Envoy. Arguments select parts by name.

mod accuracy;
mod native;
mod near_matches;
mod peer;
mod random_data;
mod real_files;
#[path = "../../../../engine/src/scan/tests/samples.rs"]
mod samples;
mod speed;

fn main() -> anyhow::Result<()> {
    let names: Vec<_> = std::env::args().skip(1).collect();
    let parts: [(_, fn() -> _); _] = [
        ("personal", accuracy::print_personal_data),
        ("bodies", accuracy::print_real_bodies),
        ("injection", accuracy::print_injection),
        ("random", random_data::print_findings),
        ("files", real_files::print_findings),
        ("planted", real_files::print_planted_secrets),
        ("speed", speed::print_throughput),
        ("worst", speed::print_worst_cases),
    ];
    let is_selected = |part: &str| names.is_empty() || names.iter().any(|name| name == part);
    parts.iter().filter(|(part, _)| is_selected(part)).try_for_each(|(_, print)| print())
}
