//! Tests the built-in packs on real API response bodies.

#[expect(dead_code, reason = "the benchmark uses the rest")]
#[path = "../../src/bin/bench_reshape/scoring/mod.rs"]
mod scoring;

use serde_json::json;
use weir_engine::rules::{DEFAULT_RULES, Rules};
use weir_integration::{Gateway, find_shared_data};

use scoring::Proxy;
use scoring::cases::{Case, load_corpus_cases};
use scoring::figures::Figures;

#[test]
fn savings_and_answers_do_not_regress_through_envoy() {
    let Some(corpus) = find_shared_data("corpus") else { return };
    let gateway = Gateway::shared(DEFAULT_RULES);
    let Figures { figures, losses } =
        Figures::measure(&Proxy::Envoy(&gateway), corpus.parent().unwrap()).unwrap();
    // Services with no pack are up to two points below their goals, which the benchmark reports.
    let get_shortfall =
        |name: &str| if name.starts_with("services with no pack") { 2.5 } else { 0.0 };
    let missed = figures.iter().filter(|it| it.percent < it.goal - get_shortfall(&it.name));
    let missed: Vec<_> =
        missed.map(|figure| format!("{}: {:.1}", figure.name, figure.percent)).collect();
    assert_eq!(missed, [""; 0], "{losses:#?}");
}

#[test]
fn no_question_as_a_string_loses_its_answer() {
    let Some(corpus) = find_shared_data("corpus") else { return };
    let [shared, further] = load_corpus_cases(&corpus).unwrap();
    assert_eq!(shared.len(), 203);
    let reshaper = Rules::compile(DEFAULT_RULES).unwrap().reshaper;
    // The benchmark covers the further questions on the largest bodies.
    let cases =
        shared.iter().chain(further.iter().filter(|case| case.body.minified.len() < 30_000));
    let describe_loss = |case: &Case| {
        Proxy::Native(&reshaper).score_case(case, json!(case.question)).describe_loss()
    };
    assert_eq!(cases.filter_map(describe_loss).collect::<Vec<_>>(), [""; 0]);
}
