//! A run's score as the page reads it, in the same words as the terminal's report.

use std::cmp::Reverse;

use serde::Serialize;

use super::cases::CaseView;
use super::causes::{self, CauseView};
use super::heading::tone;
use super::plot::Plot;
use crate::chat::Usd;
use crate::report::phrases::{self, change, percent};
use crate::report::summary::{Block, Grid, Summary, answer, breakdown, footnotes, tables};
use crate::report::text::or_unknown;
use crate::report::{graded, weakening};
use crate::score::{
    Counts, Figure, RunScore, SinceBaseline, SuiteScore, VariantResult, VariantScore, Verdict,
};
use crate::suite::traces_elsewhere;

/// A gate's blocks that the page shows in a form of its own: in the grid, or as a cause.
const SHOWN_OTHERWISE: [&str; 5] = ["FAIL", "LOWER", "KNOWN", "FLAKY", "CAUSE"];

#[derive(Serialize)]
pub struct Scores<'a> {
    verdict: Verdict,
    label: &'static str,
    pub headline: String,
    gate: bool,
    /// That a filter, a tag or a shard left cases out, which a report's reader cannot otherwise know.
    caveat: Option<String>,
    /// The most pressing first.
    notices: Vec<Notice>,
    /// Only why trials are not measured.
    unmeasured: Vec<Notice>,
    remarks: Vec<String>,
    ranking_remarks: Vec<String>,
    scores: Option<Grid>,
    tags: Option<Grid>,
    /// Those that fail first.
    suites: Vec<SuiteView<'a>>,
}

#[derive(Serialize)]
struct Notice {
    label: &'static str,
    tone: &'static str,
    heading: String,
    /// With the terminal's styles.
    lines: Vec<String>,
}

#[derive(Serialize)]
struct SuiteView<'a> {
    name: &'a str,
    /// Its trace file, if other commands find it only when given `--db`.
    db: Option<String>,
    variants: Vec<VariantView<'a>>,
    /// One for each case.
    inputs: Vec<&'a str>,
    causes: Vec<CauseView<'a>>,
    /// The variants' indices, best first: the order of the ranking's rows.
    order: &'a [usize],
    ranking: Grid,
    /// Which variant to take, and the `compare` that says the same.
    answer: Vec<String>,
    command: String,
    plot: Plot,
    disagreements: &'a [usize],
}

#[derive(Serialize)]
struct VariantView<'a> {
    name: &'a str,
    verdict: Verdict,
    /// The verdict as the terminal's table has it.
    label: &'static str,
    counts: Counts,
    /// Empty unless every trial is measured.
    figures: Vec<FigureView>,
    /// The ways in which it fails the gate as a whole.
    failures: Vec<String>,
    cases: Vec<CaseView<'a>>,
}

#[derive(Serialize)]
struct FigureView {
    name: &'static str,
    value: String,
    /// How it stands to the baseline: a change, if there is one, and the words that follow it.
    change: Option<String>,
    against: String,
    /// `regressed`, `worse`, `better` or `same`.
    trend: &'static str,
}

impl From<Block> for Notice {
    fn from(Block { label, style, heading, lines }: Block) -> Self {
        Self { label, tone: tone(style), heading, lines }
    }
}

impl<'a> Scores<'a> {
    pub fn of(run: &'a RunScore) -> Self {
        let summary = if run.gate { Summary::of_gate(run) } else { Summary::of_comparison(run) };
        let is_shown = |block: &Block| {
            !run.gate
                || !SHOWN_OTHERWISE.contains(&block.label)
                || run.lost_suites.iter().any(|suite| weakening::lost_suite(suite) == block.heading)
        };
        let mut notices: Vec<_> =
            summary.blocks.into_iter().rev().filter(is_shown).map(Notice::from).collect();
        // Reversed, the causes of one kind would read narrowest first.
        notices.chunk_by_mut(|one, other| one.label == other.label).for_each(<[_]>::reverse);
        let mut suites: Vec<_> = run.suites.iter().collect();
        suites.sort_by_key(|suite| Reverse(suite.scores.iter().map(|score| score.verdict).max()));
        let partial = suites.iter().map(|suite| &suite.result).filter(|result| result.partial);
        let partial = phrases::some_of(partial.map(|result| &result.name));
        Self {
            verdict: run.verdict,
            label: summary.label,
            headline: summary.headline,
            gate: run.gate,
            caveat: (!partial.is_empty())
                .then(|| format!("This run left out some cases of {partial}, and covers only the others.")),
            notices,
            remarks: summary.remarks,
            unmeasured: Summary::unmeasured(run).into_iter().map(Notice::from).collect(),
            ranking_remarks: [footnotes::on_ranking(run), footnotes::on_money(run)].concat(),
            scores: breakdown::scores(run),
            tags: breakdown::tags(run),
            suites: suites.into_iter().map(|suite| SuiteView::of(run, suite)).collect(),
        }
    }
}

impl<'a> SuiteView<'a> {
    fn of(run: &RunScore, suite: &'a SuiteScore) -> Self {
        let variants = suite.variants().map(|(variant, score)| VariantView {
            name: &variant.name,
            verdict: score.verdict,
            label: tables::gate(score),
            counts: score.counts,
            figures: figures(variant, score),
            failures: score
                .baseline
                .iter()
                .flat_map(graded::suite_failures)
                .map(|(_, sentence)| sentence)
                .collect(),
            cases: variant
                .cases
                .iter()
                .zip(&score.cases)
                .map(|(case, score)| CaseView::of(suite, variant, case, score))
                .collect(),
        });
        let first = suite.result.variants.iter().take(1);
        Self {
            name: &suite.result.name,
            db: traces_elsewhere(&suite.result.path).map(|path| path.display().to_string()),
            variants: variants.collect(),
            inputs: first.flat_map(|variant| &variant.cases).map(|case| &*case.input).collect(),
            causes: causes::of(suite),
            answer: if suite.scores.len() > 1 { answer::sentences(suite) } else { Vec::new() },
            command: phrases::command("compare", run, suite),
            order: &suite.comparison.order,
            ranking: tables::ranking(suite),
            plot: Plot::of(suite),
            disagreements: &suite.comparison.disagreements,
        }
    }
}

/// How a figure stands to the baseline's.
struct Since {
    before: String,
    change: String,
    trend: &'static str,
}

fn figures(variant: &VariantResult, score: &VariantScore) -> Vec<FigureView> {
    let Some(metrics) = &score.metrics else { return Vec::new() };
    let baseline = score.baseline.as_ref();
    let coverage = baseline.map(|since| phrases::coverage(variant, since)).unwrap_or_default();
    let view = |name, value, since: Option<Since>| {
        let (change, against, trend) = match since {
            None if baseline.is_none() => (None, "no baseline".into(), "same"),
            None => (None, "not compared".into(), "same"),
            Some(Since { trend: "same", .. }) => (None, format!("same as the baseline{coverage}"), "same"),
            Some(Since { before, change, trend }) => {
                (Some(change), format!("from {before}{coverage}"), trend)
            }
        };
        FigureView { name, value, change, against, trend }
    };
    let means = [
        ("Mean rounds", Figure::Rounds, Some(metrics.mean_rounds)),
        ("Cost per task", Figure::Cost, metrics.cost_per_task.map(Usd::dollars)),
        ("Tokens per task", Figure::Tokens, metrics.tokens_per_task),
    ];
    let means = means.map(|(name, figure, value)| {
        let value = or_unknown(value.map(|value| phrases::mean(figure, value)));
        view(name, value, baseline.and_then(|since| mean(figure, since)))
    });
    std::iter::once(view("Pass rate", percent(metrics.pass_rate), pass_rate(score))).chain(means).collect()
}

fn pass_rate(score: &VariantScore) -> Option<Since> {
    let since = score.baseline.as_ref()?;
    let [before, after] = since.pass_rates?;
    let regressed = since.fall_p.is_some() || score.cases.iter().any(|case| case.regression().is_some());
    Some(Since {
        before: percent(before),
        change: change(after - before, " pts"),
        trend: trend(before - after, regressed),
    })
}

fn mean(figure: Figure, since: &SinceBaseline) -> Option<Since> {
    let drift = since.drift(figure)?;
    Some(Since {
        before: phrases::mean(figure, drift.mean.before),
        change: drift.change().map_or("up".into(), |rise| change(rise, "%")),
        trend: trend(drift.change().unwrap_or(1.0), drift.mean.regressed),
    })
}

fn trend(worsening: f64, regressed: bool) -> &'static str {
    match worsening {
        1e-9.. if regressed => "regressed",
        1e-9.. => "worse",
        ..-1e-9 => "better",
        _ => "same",
    }
}
