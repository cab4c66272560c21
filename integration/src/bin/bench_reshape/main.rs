//! Scores reshaping on the shared data, against its goals and beside the peers.

mod peers;
mod scoring;
mod speed;

use std::{env, fs, path::Path};

use serde_json::{Value, json};
use weir_engine::rules::{DEFAULT_RULES, Rules};
use weir_integration::{Gateway, find_shared_data};

use scoring::figures::{Figure, Figures};
use scoring::{Proxy, Saving, Score, cases, count_tokens};

fn main() -> anyhow::Result<()> {
    let has_flag = |flag| env::args().any(|argument| argument == flag);
    if has_flag(peers::SERVE_FLAG) {
        return peers::serve_echo();
    }
    let Some(corpus) = find_shared_data("corpus") else { return Ok(()) };
    // `--no-envoy` is quicker while editing a pack, and `--goals` and `--speed` print one table each.
    let gateway = (!has_flag("--no-envoy")).then(|| Gateway::start(DEFAULT_RULES));
    let reshaper = Rules::compile(DEFAULT_RULES)?.reshaper;
    let proxy = gateway.as_ref().map_or(Proxy::Native(&reshaper), Proxy::Envoy);

    if let Some(gateway) = gateway.as_ref().filter(|_| !has_flag("--goals")) {
        speed::print_cpu_times(gateway, &corpus)?;
    }
    if has_flag("--speed") {
        return Ok(());
    }

    let Figures { figures, losses } = Figures::measure(&proxy, corpus.parent().unwrap())?;
    println!("\nReshaping, in o200k_base tokens with notices included (model-labelled questions)");
    for Figure { name, percent, goal } in figures {
        let verdict = if percent >= goal { "met" } else { "NOT MET" };
        println!("{name:<60} {percent:>6.1}%   goal {goal:>3}%  {verdict}");
    }
    losses.iter().for_each(|loss| println!("LOST {loss}"));
    if has_flag("--goals") {
        return Ok(());
    }

    let titles = ["The corpus's questions", "Further questions"];
    for (title, cases) in titles.into_iter().zip(cases::load_corpus_cases(&corpus)?) {
        println!("\n{title}, as strings (model-labelled)");
        println!(
            "{:<28} {:>15} {:>14} {:>12}",
            "", "answers survive", "saved, pooled", "median case"
        );
        let scores: Vec<_> =
            cases.iter().map(|case| proxy.score_case(case, json!(case.question))).collect();
        print_row("mcp-weir", &scores);
        if gateway.is_some() {
            print_peer_row("mcp-compressor --shrinkfit", peers::score_mcp_compressor(&cases));
            print_peer_row("Headroom", peers::score_headroom(&cases));
        }
        scores.iter().filter_map(Score::describe_loss).for_each(|loss| println!("LOST {loss}"));
    }
    print_argument_cost(&proxy, &corpus)
}

fn print_row(name: &str, scores: &[Score<'_>]) {
    let kept_count = scores.iter().filter(|score| score.lost.is_none()).count();
    let (answers, Saving { pooled, median }) =
        (format!("{kept_count}/{}", scores.len()), Saving::from_scores(scores));
    println!("{name:<28} {answers:>15} {pooled:>13.1}% {median:>11.1}%");
}

fn print_peer_row(name: &str, scores: anyhow::Result<Vec<Score<'_>>>) {
    match scores {
        Ok(scores) => print_row(name, &scores),
        Err(error) => println!("{name:<28} SKIPPED: {error:#}"),
    }
}

fn print_argument_cost(proxy: &Proxy<'_>, corpus: &Path) -> anyhow::Result<()> {
    let list: Value =
        serde_json::from_slice(&fs::read(corpus.join("tools-list/github-mcp-server.json"))?)?;
    let listed = proxy.list_tools(&list["tools"]);
    let tools = || listed.as_array().into_iter().flatten();
    let arguments = tools().filter_map(|tool| tool["inputSchema"]["properties"].get("weir_intent"));
    let costs: Vec<_> = arguments.map(|argument| count_tokens(&argument.to_string())).collect();
    println!(
        "\nweir_intent on GitHub's {} tools: {} get it, at most {} tokens each; the list goes from {} \
         to {} tokens",
        tools().count(),
        costs.len(),
        costs.iter().max().unwrap_or(&0),
        count_tokens(&list["tools"].to_string()),
        count_tokens(&listed.to_string()),
    );
    Ok(())
}
