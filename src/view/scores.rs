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
    Counts, Figure, Metrics, RunScore, SinceBaseline, SuiteScore, VariantResult, VariantScore, Verdict,
};

/// The terminal's blocks that the page shows in a form of its own: in the grid, or as a cause.
const SHOWN_OTHERWISE: [&str; 5] = ["FAIL", "LOWER", "KNOWN", "FLAKY", "CAUSE"];

#[derive(Serialize)]
pub struct Scores<'a> {
    verdict: Verdict,
    label: &'static str,
    pub headline: String,
    gate: bool,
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
    before: Option<String>,
    change: Option<String>,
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
        let is_lost_suite =
            |heading: &str| run.lost_suites.iter().any(|suite| weakening::lost_suite(suite) == heading);
        let blocks = summary
            .blocks
            .into_iter()
            .rev()
            .filter(|block| !SHOWN_OTHERWISE.contains(&block.label) || is_lost_suite(&block.heading));
        let mut notices: Vec<_> = blocks.map(Notice::from).collect();
        // Reversed, the causes of one kind would read narrowest first.
        notices.chunk_by_mut(|one, other| one.label == other.label).for_each(<[_]>::reverse);
        let mut suites: Vec<_> = run.suites.iter().collect();
        suites.sort_by_key(|suite| Reverse(suite.scores.iter().map(|score| score.verdict).max()));
        Self {
            verdict: run.verdict,
            label: summary.label,
            headline: summary.headline,
            gate: run.gate,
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

fn figures(variant: &VariantResult, score: &VariantScore) -> Vec<FigureView> {
    let Some(metrics) = &score.metrics else { return Vec::new() };
    let since = score.baseline.as_ref();
    let means = [
        ("Mean rounds", Figure::Rounds, Some(metrics.mean_rounds)),
        ("Cost per task", Figure::Cost, metrics.cost_per_task.map(Usd::dollars)),
        ("Tokens per task", Figure::Tokens, metrics.tokens_per_task),
    ];
    let means = means.map(|(name, figure, value)| mean(name, figure, value, since));
    let coverage = since.map(|since| phrases::coverage(variant, since)).unwrap_or_default();
    let covered =
        |figure: FigureView| FigureView { change: figure.change.map(|change| change + &coverage), ..figure };
    std::iter::once(pass_rate(score, metrics, since)).chain(means).map(covered).collect()
}

fn pass_rate(score: &VariantScore, metrics: &Metrics, since: Option<&SinceBaseline>) -> FigureView {
    let rates = since.and_then(|since| since.pass_rates);
    let regressed = since.is_some_and(|since| since.fall_p.is_some())
        || score.cases.iter().any(|case| case.regression().is_some());
    FigureView {
        name: "Pass rate",
        value: percent(metrics.pass_rate),
        before: rates.map(|[before, _]| percent(before)),
        change: rates.map(|[before, after]| change(after - before, " pts")),
        trend: trend(rates.map_or(0.0, |[before, after]| before - after), regressed),
    }
}

fn mean(name: &'static str, figure: Figure, value: Option<f64>, since: Option<&SinceBaseline>) -> FigureView {
    let since = since.filter(|since| !since.lacking.contains(&figure));
    let drift = since.and_then(|since| since.figures.iter().find(|drift| drift.figure == figure));
    FigureView {
        name,
        value: or_unknown(value.map(|value| phrases::mean(figure, value))),
        before: drift.map(|drift| phrases::mean(figure, drift.before)),
        change: drift.map(|drift| drift.change().map_or("from 0".into(), |rise| change(rise, "%"))),
        trend: drift.map_or("same", |drift| trend(drift.change().unwrap_or(1.0), drift.regressed)),
    }
}

fn trend(worsening: f64, regressed: bool) -> &'static str {
    match worsening {
        1e-9.. if regressed => "regressed",
        1e-9.. => "worse",
        ..-1e-9 => "better",
        _ => "same",
    }
}
