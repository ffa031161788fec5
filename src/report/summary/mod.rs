//! What people read of a run, before it is laid out for a terminal or as Markdown.

pub mod answer;
mod blame;
pub mod breakdown;
mod failures;
pub mod footnotes;
mod notices;
pub mod tables;
mod unmeasured;

use anstyle::Style;

use super::phrases::{self, NOTHING_RAN, grouped, plural};
use super::text::{self, DIM};
use crate::report::graded;
use crate::score::{CaseScore, Counts, RunScore, SinceBaseline, Standing, Verdict};

pub struct Summary {
    pub verdict: Verdict,
    /// `PASS`, `FAIL`, `INCOMPLETE`, or `DONE` for a whole comparison.
    pub label: &'static str,
    pub headline: String,
    /// What needs attention, the most pressing last.
    pub blocks: Vec<Block>,
    pub grids: Vec<Grid>,
    /// Sentences that qualify the figures.
    pub remarks: Vec<String>,
    /// What a comparison comes to.
    pub answer: Vec<String>,
}

/// A labelled heading with lines beneath. Users' text in it is safe, and the lines may be styled.
pub struct Block {
    pub label: &'static str,
    pub style: Style,
    pub heading: String,
    pub lines: Vec<String>,
}

#[derive(serde::Serialize)]
pub struct Grid {
    pub title: Option<String>,
    pub header: Vec<String>,
    /// The columns that are set flush right.
    pub figures: Vec<usize>,
    pub rows: Vec<Vec<String>>,
}

impl Summary {
    pub fn of_gate(run: &RunScore) -> Self {
        let mut summary = Self::new(run, vec![tables::against_baseline(run)]);
        summary.remarks.splice(0..0, footnotes::on_coverage(run).chain(footnotes::on_noise(run)));
        summary
    }

    /// Only why trials are stale, missing or in error.
    pub fn unmeasured(run: &RunScore) -> Vec<Block> {
        let mut blocks = Vec::new();
        unmeasured::add(run, &mut blocks);
        blocks
    }

    pub fn of_comparison(run: &RunScore) -> Self {
        let grids =
            run.suites.iter().flat_map(|suite| [Some(tables::ranking(suite)), tables::disagreements(suite)]);
        let mut summary = Self::new(run, grids.flatten().collect());
        summary.remarks.splice(0..0, footnotes::on_ranking(run));
        Self { answer: answer::of_comparison(run), ..summary }
    }

    fn new(run: &RunScore, grids: Vec<Grid>) -> Self {
        let grids = grids.into_iter().chain(breakdown::briefly(run)).collect();
        let mut blocks = Vec::new();
        blocks.extend(notices::known_across(run));
        for suite in &run.suites {
            notices::add(run, suite, &mut blocks);
        }
        for suite in &run.suites {
            failures::add(run, suite, &mut blocks);
            blame::add_causes(suite, &mut blocks);
            blocks.extend(failures::ways_out(run, suite));
        }
        blocks.extend(run.lost_suites.iter().map(failures::lost_suite));
        unmeasured::add(run, &mut blocks);
        let label = match run.verdict {
            Verdict::Pass if run.gate => "PASS",
            Verdict::Pass => "DONE",
            Verdict::Fail => "FAIL",
            Verdict::Incomplete => "INCOMPLETE",
        };
        let remarks = footnotes::on_money(run);
        Self {
            verdict: run.verdict,
            label,
            headline: headline(run),
            blocks,
            grids,
            remarks,
            answer: Vec::new(),
        }
    }
}

/// With several suites, what needs no action is only counted, so that what does stands out.
fn is_overview(run: &RunScore) -> bool {
    run.suites.len() > 1
}

fn headline(run: &RunScore) -> String {
    if run.ran_nothing() && run.verdict != Verdict::Fail {
        return NOTHING_RAN.into();
    }
    let variants = || run.suites.iter().flat_map(|suite| suite.variants());
    let cases = || variants().flat_map(|(_, score)| &score.cases);
    let baselines = || variants().filter_map(|(_, score)| score.baseline.as_ref());
    let counts = Counts::of(variants().flat_map(|(variant, _)| variant.trials()));
    let mut parts = Vec::new();

    let failing = cases().filter(|case| case.regression().is_some()).count();
    if failing > 0 {
        parts.push(format!(
            "{} {} the gate",
            plural(failing, "case"),
            if failing == 1 { "fails" } else { "fail" }
        ));
    }
    let worse = grouped(baselines().flat_map(graded::suite_failures));
    if !worse.is_empty() {
        parts.push(format!("{} regressed", phrases::some_of(worse.iter().map(|(what, _)| what))));
    }
    let passed = format!("{} of {} passed", text::count(counts.pass as u64), plural(counts.total(), "trial"));
    if counts.unmeasured() > 0 {
        let [pass, fail] = [counts.pass, counts.fail].map(|count| text::count(count as u64));
        let rest = counts.unmeasured_in_words();
        parts.push(format!("{}: {pass} passed, {fail} failed, {rest}", plural(counts.total(), "trial")));
    } else if run.gate && run.verdict == Verdict::Pass && counts.fail > 0 {
        parts.push(format!("{passed}, with no regression"));
    } else {
        parts.push(passed);
    }
    let is_in_doubt = cases().any(CaseScore::is_in_doubt) || baselines().any(SinceBaseline::is_in_doubt);
    if run.verdict == Verdict::Incomplete && is_in_doubt {
        parts.push("the verdict needs more samples".into());
    }
    if run.lost_suites.iter().any(|suite| !suite.critical.is_empty()) {
        parts.push("a suite with critical cases is gone".into());
    }
    if baselines().any(|since| !since.lacking.is_empty()) {
        parts.push("the baseline's tokens or cost cannot be compared".into());
    }
    if variants().any(|(_, score)| graded::unscored(score).next().is_some()) {
        parts.push("a score is unknown".into());
    }
    let mut variants = run.suites.iter().flat_map(|suite| &suite.result.variants);
    if variants.any(|variant| phrases::unfinished_rerecord(variant).is_some()) {
        parts.push("--rerecord is unfinished".into());
    }
    let skipped = cases().filter(|case| case.standing == Standing::Skipped).count();
    if skipped > 0 {
        parts.push(format!("{} skipped", plural(skipped, "case")));
    }
    parts.join("; ")
}

impl Block {
    fn new(label: &'static str, style: Style, heading: String) -> Self {
        Self { label, style, heading, lines: Vec::new() }
    }

    /// Adds a line for each of the first `limit` items, and says how many were left out.
    fn list<T>(
        mut self,
        items: impl IntoIterator<Item = T>,
        limit: usize,
        line: impl Fn(T) -> String,
    ) -> Self {
        let mut items = items.into_iter();
        self.lines.extend(items.by_ref().take(limit).map(|item| format!("{DIM}·{DIM:#} {}", line(item))));
        let more = items.count();
        if more > 0 {
            self.lines
                .push(format!("{DIM}and {} more; --json lists them all{DIM:#}", text::count(more as u64)));
        }
        self
    }
}
