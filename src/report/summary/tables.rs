//! The figures of a run, as rows of cells.

use super::Grid;
use crate::report::phrases::{self, change, name, percent, plural};
use crate::report::text::{self, UNKNOWN, or_unknown};
use crate::score::{CaseResult, Counts, Figure, Metrics, Rank, RunScore, SuiteScore, VariantScore, Verdict};

/// Stands for a figure of a variant that is not fully measured.
pub(super) const NOT_MEASURED: &str = "–";
const DISAGREEMENTS: usize = 20;

impl Grid {
    /// Leaves out the columns that have no heading and no value, and sets `figures` flush right.
    pub(super) fn new(header: &[&str], figures: std::ops::Range<usize>, mut rows: Vec<Vec<String>>) -> Self {
        let is_used = |at: &usize| !header[*at].is_empty() || rows.iter().any(|row| !row[*at].is_empty());
        let used: Vec<usize> = (0..header.len()).filter(is_used).collect();
        for row in &mut rows {
            *row = used.iter().map(|&at| std::mem::take(&mut row[at])).collect();
        }
        let is_figure =
            |column: &usize| figures.contains(&used[*column]) && !header[used[*column]].is_empty();
        Self {
            title: None,
            header: used.iter().map(|&at| header[at].into()).collect(),
            figures: (0..used.len()).filter(is_figure).collect(),
            rows,
        }
    }
}

fn cell(score: &VariantScore, show: impl Fn(&Metrics) -> String) -> String {
    score.metrics.as_ref().map_or_else(|| NOT_MEASURED.into(), show)
}

pub fn passed(counts: Counts) -> String {
    match counts.pass + counts.fail {
        0 => NOT_MEASURED.into(),
        measured if counts.unmeasured() > 0 => format!("{}/{measured} of {}", counts.pass, counts.total()),
        measured => format!("{}/{measured}", counts.pass),
    }
}

/// A variant's verdict in a word or two.
pub fn gate(score: &VariantScore) -> &'static str {
    match score.verdict {
        Verdict::Pass if score.counts.total() == 0 => "not run",
        Verdict::Pass => "pass",
        Verdict::Fail => "FAIL",
        Verdict::Incomplete => "incomplete",
    }
}

pub fn against_baseline(run: &RunScore) -> Grid {
    let header =
        ["suite", "variant", "passed", "pass rate", "", "mean rounds", "", "tokens", "", "cost", "", "gate"];
    let mut rows = Vec::new();
    for suite in &run.suites {
        for (variant, score) in suite.variants() {
            let since = score.baseline.as_ref().filter(|_| score.metrics.is_some());
            let rate = since
                .and_then(|since| Some((since.pass_rates?, phrases::coverage(variant, since))))
                .map(|([before, after], coverage)| change(after - before, " pts") + &coverage);
            let bracketed =
                |change: Option<String>| change.map(|change| format!("({change})")).unwrap_or_default();
            let drift = |figure: Figure| {
                let drift = since.and_then(|since| since.drift(figure));
                bracketed(drift.map(|drift| drift.change().map_or("from 0".into(), |rise| change(rise, "%"))))
            };
            rows.push(vec![
                name(&suite.result.name),
                name(&variant.name),
                passed(score.counts),
                cell(score, |metrics| percent(metrics.pass_rate)),
                bracketed(rate),
                cell(score, |metrics| format!("{:.2}", metrics.mean_rounds)),
                drift(Figure::Rounds),
                cell(score, |metrics| text::tokens(metrics.total.usage)),
                drift(Figure::Tokens),
                cell(score, |metrics| text::cost(metrics.total.cost)),
                drift(Figure::Cost),
                gate(score).into(),
            ]);
        }
    }
    Grid::new(&header, 2..11, rows)
}

pub fn interval(metrics: &Metrics) -> String {
    let [low, high] = metrics.interval.map(|bound| bound * 100.0);
    format!("{low:.0}–{high:.0}%")
}

pub fn ranking(suite: &SuiteScore) -> Grid {
    let header = [
        "variant",
        "pass rate",
        "95% interval",
        "rounds",
        "tokens",
        "cost/task",
        "cost/pass",
        "p50",
        "p95",
        "frontier",
        "against best",
    ];
    let latency = |ms: Option<f64>| or_unknown(ms.map(|ms| text::duration(ms.round() as u64)));
    let row = |&at: &usize| {
        let (score, rank) = (&suite.scores[at], suite.comparison.ranks[at]);
        let frontier = rank.map(|rank| rank.frontier.map_or(UNKNOWN, |on| if on { "yes" } else { "no" }));
        vec![
            name(&suite.result.variants[at].name),
            cell(score, |metrics| percent(metrics.pass_rate)),
            cell(score, interval),
            cell(score, |metrics| format!("{:.2}", metrics.mean_rounds)),
            cell(score, |metrics| {
                or_unknown(metrics.tokens_per_task.map(|mean| text::count(mean.round() as u64)))
            }),
            cell(score, |metrics| text::cost(metrics.cost_per_task)),
            cell(score, |metrics| {
                if score.counts.pass == 0 { "no pass".into() } else { text::cost(metrics.cost_per_pass) }
            }),
            cell(score, |metrics| latency(metrics.latency_p50_ms)),
            cell(score, |metrics| latency(metrics.latency_p95_ms)),
            frontier.unwrap_or(NOT_MEASURED).into(),
            rank.map_or_else(|| score.counts.unmeasured_in_words(), against_best),
        ]
    };
    let cases = suite
        .result
        .variants
        .first()
        .map_or(0, |first| first.cases.iter().filter(|case| case.skip.is_none()).count());
    let trials = suite.scores.first().map_or(0, |score| score.counts.total());
    let title = format!(
        "{}: {}, {} for each variant",
        name(&suite.result.name),
        plural(cases, "case"),
        plural(trials, "trial")
    );
    Grid { title: Some(title), ..Grid::new(&header, 1..9, suite.comparison.order.iter().map(row).collect()) }
}

fn against_best(rank: Rank) -> String {
    match rank.p_against_best {
        None => "best".into(),
        Some(p) if rank.worse_than_best => format!("worse ({})", phrases::p_value(p)),
        Some(_) => "within noise".into(),
    }
}

pub fn disagreements(suite: &SuiteScore) -> Option<Grid> {
    let cases = &suite.comparison.disagreements;
    let variants = || suite.comparison.order.iter().map(|&at| &suite.result.variants[at]);
    let outcome = |case: &CaseResult| match case.passes() {
        None => NOT_MEASURED.into(),
        Some(passes) if passes.trials > 1 => passes.to_string(),
        Some(passes) => if passes.passes > 0 { "pass" } else { "fail" }.into(),
    };
    let row = |&at: &usize| {
        let outcomes = variants().map(|variant| variant.cases.get(at).map(outcome).unwrap_or_default());
        std::iter::once(name(&suite.result.variants[0].cases[at].name)).chain(outcomes).collect()
    };
    let widest = if cases.len() > DISAGREEMENTS {
        format!("; the {DISAGREEMENTS} widest gaps")
    } else {
        String::new()
    };
    (!cases.is_empty()).then(|| Grid {
        title: Some(format!("They disagree on {}{widest}", plural(cases.len(), "case"))),
        header: std::iter::once("case".into()).chain(variants().map(|variant| name(&variant.name))).collect(),
        figures: (1..=suite.result.variants.len()).collect(),
        rows: cases.iter().take(DISAGREEMENTS).map(row).collect(),
    })
}
