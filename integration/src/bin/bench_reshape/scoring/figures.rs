//! Measures the figures that reshaping has goals for.

use std::{fs, path::Path};

use serde_json::{Value, json};
use weir_integration::mcp;

use super::cases::{Body, Case, list_files, load_natural_cases};
use super::{Proxy, Saving, Score, count_block_tokens, count_tokens, list_text_blocks};

/// One measured percentage and its goal.
pub struct Figure {
    pub name: String,
    pub percent: f64,
    pub goal: f64,
}

#[derive(Default)]
pub struct Figures {
    pub figures: Vec<Figure>,
    /// Describes each answer that was lost.
    pub losses: Vec<String>,
}

impl Figures {
    /// `shared` is the directory of the shared data.
    pub fn measure(proxy: &Proxy<'_>, shared: &Path) -> anyhow::Result<Self> {
        let mut figures = Self::default();
        figures.measure_questions(proxy, &load_natural_cases(&shared.join("corpus"))?);
        figures.measure_servers(proxy, shared)?;
        figures.measure_long_tail(proxy, shared)?;
        Ok(figures)
    }

    fn measure_questions(&mut self, proxy: &Proxy<'_>, cases: &[Case]) {
        let everyday = cases.iter().filter(|case| case.is_everyday);
        let scores: Vec<_> = everyday.map(|case| proxy.score_case(case, json!([]))).collect();
        self.add_saving("[], everyday questions", Saving::from_scores(&scores), [85.0, 70.0]);
        self.add_answers("[], everyday answers on the first call", &scores, 97.0);
        let scores = scores.into_iter().map(|score| match score.lost {
            Some(_) => proxy.score_case(score.case, score.list_omitted_groups()),
            None => score,
        });
        let scores: Vec<_> = scores.collect();
        self.add_answers("[], everyday answers after following the notice", &scores, 100.0);

        let scores: Vec<_> =
            cases.iter().map(|it| proxy.score_case(it, proxy.list_groups(&it.tool))).collect();
        self.add_saving("every group requested", Saving::from_scores(&scores), [60.0, 30.0]);
        self.add_answers("every group requested, all answers", &scores, 100.0);

        let scores: Vec<_> =
            cases.iter().map(|it| proxy.score_case(it, json!(it.question))).collect();
        self.add_saving(
            "the question as a string, everyday",
            Saving::from_scores(&scores),
            [60.0, 40.0],
        );
        self.add_answers("the question as a string, all answers", &scores, 100.0);
    }

    fn measure_servers(&mut self, proxy: &Proxy<'_>, shared: &Path) -> anyhow::Result<()> {
        let (mut texts, mut structured, mut lists) = (Vec::new(), Vec::new(), Vec::new());
        let count_json_tokens = |value: &Value| count_tokens(&value.to_string());
        for name in list_files(shared, "servers")? {
            let file: Value = serde_json::from_slice(&fs::read(shared.join(name))?)?;
            if let Some(tools) = file.get("tools") {
                lists.push((count_json_tokens(tools), count_json_tokens(&proxy.list_tools(tools))));
                continue;
            }
            let (tool, mut arguments) =
                (file["tool"].as_str().unwrap_or_default(), file["arguments"].clone());
            arguments["weir_intent"] = json!([]);
            let results =
                [&file["result"], &proxy.call_tool(tool, arguments, file["result"].clone())];
            texts.push(results.map(|result| count_block_tokens(&list_text_blocks(result))).into());
            if file["result"].get("structuredContent").is_some() {
                structured.push(
                    results.map(|result| count_json_tokens(&result["structuredContent"])).into(),
                );
            }
        }
        self.add_saving("servers with [], text", Saving::from_counts(&texts), [70.0, 50.0]);
        self.add(
            "servers with [], structuredContent: saved, pooled",
            Saving::from_counts(&structured).pooled,
            55.0,
        );
        self.add("servers' tool lists: saved, net", Saving::from_counts(&lists).pooled, 5.0);
        Ok(())
    }

    fn measure_long_tail(&mut self, proxy: &Proxy<'_>, shared: &Path) -> anyhow::Result<()> {
        let mut counts = Vec::new();
        for name in list_files(shared, "longtail")? {
            // A file is named after its tool, as in `stripe/list_invoices-1.json`.
            let tool = name.rsplit('/').next().and_then(|file| file.rsplit_once('-')).unwrap().0;
            let text = &Body::read(shared, &name)?.minified;
            let result =
                proxy.call_tool(tool, json!({ "weir_intent": [] }), mcp::build_text_result(text));
            counts.push((count_tokens(text), count_block_tokens(&list_text_blocks(&result))));
        }
        self.add_saving("services with no pack", Saving::from_counts(&counts), [30.0, 22.0]);
        Ok(())
    }

    fn add(&mut self, name: &str, percent: f64, goal: f64) {
        self.figures.push(Figure { name: name.to_owned(), percent, goal });
    }

    fn add_saving(&mut self, name: &str, saving: Saving, [pooled_goal, median_goal]: [f64; 2]) {
        self.add(&format!("{name}: saved, pooled"), saving.pooled, pooled_goal);
        self.add(&format!("{name}: saved, median"), saving.median, median_goal);
    }

    fn add_answers(&mut self, name: &str, scores: &[Score<'_>], goal: f64) {
        let losses: Vec<_> = scores.iter().filter_map(Score::describe_loss).collect();
        let (count, kept_count) = (scores.len(), scores.len() - losses.len());
        self.add(
            &format!("{name} ({kept_count}/{count})"),
            100.0 * kept_count as f64 / count as f64,
            goal,
        );
        self.losses.extend(losses.iter().map(|loss| format!("{name}: {loss}")));
    }
}
