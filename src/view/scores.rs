//! A run's score as the page reads it, in the same words as the terminal's report.

use serde::Serialize;

use super::plot::Plot;
use crate::chat::Usd;
use crate::check::Finding;
use crate::report::phrases::{self, change, percent};
use crate::report::summary::{Grid, Summary, answer, footnotes, tables};
use crate::report::text::or_unknown;
use crate::report::weakening;
use crate::score::{
    CaseResult, CaseScore, Counts, Figure, Metrics, Problem, RunScore, SinceBaseline, Status, SuiteScore,
    Trial, VariantResult, VariantScore, Verdict,
};

/// The terminal's blocks about single cases, which the grid shows instead.
const IN_THE_GRID: [&str; 4] = ["FAIL", "LOWER", "KNOWN", "FLAKY"];

#[derive(Serialize)]
pub struct Scores<'a> {
    verdict: Verdict,
    label: &'static str,
    headline: String,
    gate: bool,
    /// The most pressing first.
    notices: Vec<Notice>,
    remarks: Vec<String>,
    ranking_remarks: Vec<String>,
    suites: Vec<SuiteView<'a>>,
}

#[derive(Serialize)]
struct Notice {
    label: &'static str,
    heading: String,
    /// With the terminal's styles.
    lines: Vec<String>,
}

#[derive(Serialize)]
struct SuiteView<'a> {
    name: &'a str,
    variants: Vec<VariantView<'a>>,
    /// The variants' indices, best first: the order of the ranking's rows.
    order: &'a [usize],
    ranking: Grid,
    plot: Plot,
    disagreements: &'a [usize],
}

#[derive(Serialize)]
struct VariantView<'a> {
    name: &'a str,
    verdict: Verdict,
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

#[derive(Serialize)]
struct CaseView<'a> {
    name: &'a str,
    standing: &'static str,
    why: Option<String>,
    /// Then the extra samples of the present agent.
    trials: Vec<TrialView<'a>>,
}

#[derive(Serialize)]
struct TrialView<'a> {
    status: Status,
    trace: Option<&'a str>,
    rounds: u64,
    output: &'a str,
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stale_round: Option<usize>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    confirms: bool,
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
            .filter(|block| !IN_THE_GRID.contains(&block.label) || is_lost_suite(&block.heading));
        let mut notices: Vec<_> = blocks
            .map(|block| Notice { label: block.label, heading: block.heading, lines: block.lines })
            .collect();
        // Reversed, the causes of one kind would read narrowest first.
        notices.chunk_by_mut(|one, other| one.label == other.label).for_each(<[_]>::reverse);
        Self {
            verdict: run.verdict,
            label: summary.label,
            headline: summary.headline,
            gate: run.gate,
            notices,
            remarks: summary.remarks,
            ranking_remarks: [
                answer::of_comparison(run),
                footnotes::on_ranking(run),
                footnotes::on_money(run),
            ]
            .concat(),
            suites: run.suites.iter().map(SuiteView::of).collect(),
        }
    }
}

/// The accepted trace to set beside a trial, unless the trial is that very trace.
pub fn accepted_trace<'a>(
    suite: &'a SuiteScore,
    variant: &VariantResult,
    case: &CaseResult,
    trial: &Trial,
) -> Option<&'a str> {
    let id = suite.baseline.as_ref()?.trace_of(suite.scores.len() == 1, &variant.name, case, trial.number)?;
    (Some(id) != trial.trace.as_deref()).then_some(id)
}

impl<'a> SuiteView<'a> {
    fn of(suite: &'a SuiteScore) -> Self {
        let variants = suite.variants().map(|(variant, score)| VariantView {
            name: &variant.name,
            verdict: score.verdict,
            counts: score.counts,
            figures: figures(variant, score),
            failures: score
                .baseline
                .iter()
                .flat_map(phrases::suite_failures)
                .map(|(_, sentence)| sentence)
                .collect(),
            cases: variant
                .cases
                .iter()
                .zip(&score.cases)
                .map(|(case, score)| CaseView::of(suite, variant, case, score))
                .collect(),
        });
        Self {
            name: &suite.result.name,
            variants: variants.collect(),
            order: &suite.comparison.order,
            ranking: tables::ranking(suite),
            plot: Plot::of(suite),
            disagreements: &suite.comparison.disagreements,
        }
    }
}

impl<'a> CaseView<'a> {
    fn of(suite: &'a SuiteScore, variant: &VariantResult, case: &'a CaseResult, score: &CaseScore) -> Self {
        let trials = case.samples().enumerate().map(|(at, trial)| TrialView {
            status: trial.status,
            trace: trial.trace.as_deref(),
            rounds: trial.figures.rounds.calls,
            output: &trial.output,
            findings: &trial.findings,
            accepted: accepted_trace(suite, variant, case, trial),
            problem: phrases::problem(trial),
            stale_round: match trial.problem {
                Some(Problem::Stale { round, .. }) => Some(round),
                _ => None,
            },
            confirms: at >= case.trials.len(),
        });
        Self {
            name: &case.name,
            standing: score.standing.name(),
            why: phrases::standing(case, score),
            trials: trials.collect(),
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
