//! The sentences under the table.

use std::collections::BTreeSet;

use super::is_overview;
use super::tables::interval;
use crate::report::phrases::{self, percent, points, some_of};
use crate::report::text::{self, one_line};
use crate::score::{CaseResult, Metrics, RunScore};
use crate::trace::{NO_STREAM_USAGE, Tally};

/// How sure each pass rate is, and how small a fall the gate can see.
pub fn on_noise(run: &RunScore) -> Vec<String> {
    if is_overview(run) {
        let more = "Run one suite to see its known failures, notes, interval and latency.".to_owned();
        return detectable_falls(run).into_iter().chain([more]).collect();
    }
    let mut remarks = Vec::new();
    for suite in &run.suites {
        for (variant, score) in suite.variants() {
            let Some(metrics) = &score.metrics else { continue };
            let subject = phrases::subject(suite, variant);
            let mut parts = vec![format!("95% interval {}", interval(metrics))];
            parts.extend(reliability(metrics));
            if let Some((p50, p95)) = metrics.latency_p50_ms.zip(metrics.latency_p95_ms) {
                let [p50, p95] = [p50, p95].map(|ms| text::duration(ms.round() as u64));
                parts.push(format!("latency p50 {p50}, p95 {p95}"));
            }
            if let Some(since) = score.baseline.as_ref().filter(|since| since.pass_rates.is_some()) {
                parts.push(match since.detectable_fall {
                    Some(fall) if fall == 1.0 / since.compared as f64 => {
                        format!("the gate can detect a pass rate drop of {} (one case)", points(fall))
                    }
                    Some(fall) => {
                        format!(
                            "the gate can detect a pass rate drop of about {}",
                            points((fall * 100.0).ceil() / 100.0)
                        )
                    }
                    None if suite.result.confirm != Some(0) && metrics.pass_rate > 0.0 => {
                        "with so few cases, the gate detects only a broken case".into()
                    }
                    None => "too few passes to detect a pass rate drop reliably".into(),
                });
            }
            remarks.push(format!("{subject}: {}.", parts.join("; ")));
        }
    }
    remarks
}

/// Says so where the changes in the table cover fewer cases than its figures.
pub fn on_coverage(run: &RunScore) -> impl Iterator<Item = String> {
    let variants = run.suites.iter().flat_map(|suite| suite.variants().map(move |variant| (suite, variant)));
    variants.filter_map(|(suite, (variant, score))| {
        let since = score.baseline.as_ref().filter(|_| score.metrics.is_some())?;
        let ([before, after], coverage) = (since.pass_rates?.map(percent), phrases::coverage(variant, since));
        (!coverage.is_empty()).then(|| {
            let subject = phrases::subject(suite, variant);
            format!("{subject}: the changes are based{coverage}, those in the baseline. Their pass rate was {before}, and is now {after}.")
        })
    })
}

/// For each suite, that of its least sensitive variant.
fn detectable_falls(run: &RunScore) -> Option<String> {
    let falls = run.suites.iter().filter_map(|suite| {
        let falls = suite.scores.iter().filter_map(|score| score.baseline.as_ref()?.detectable_fall);
        Some(format!("{} {:.0}", suite.result.name, (falls.reduce(f64::max)? * 100.0).max(1.0)))
    });
    let falls = some_of(falls);
    (!falls.is_empty())
        .then(|| format!("Smallest pass rate drop that the gate can detect, in points: {falls}."))
}

fn reliability(metrics: &Metrics) -> Option<String> {
    let k = metrics.pass_hat_k.len();
    let (all, any) = (percent(*metrics.pass_hat_k.last()?), percent(*metrics.pass_at_k.last()?));
    (k > 1).then(|| format!("pass^{k} {all}, pass@{k} {any}"))
}

pub fn on_ranking(run: &RunScore) -> Vec<String> {
    let mut remarks = vec![
        "Rounds and tokens are means for a task; p50 and p95 are its latency.".to_owned(),
        "Frontier: no other variant passes as often for less, or more often for as much.".to_owned(),
    ];
    for suite in &run.suites {
        remarks.extend(suite.variants().filter_map(|(variant, score)| {
            Some(format!("{}: {}.", phrases::subject(suite, variant), reliability(score.metrics.as_ref()?)?))
        }));
    }
    remarks
}

/// Why a figure is unknown, what the table leaves out, and what this run itself spent.
pub fn on_money(run: &RunScore) -> Vec<String> {
    let cases =
        || run.suites.iter().flat_map(|suite| &suite.result.variants).flat_map(|variant| &variant.cases);
    let measured = cases().flat_map(|case| &case.trials).filter(|trial| trial.status.is_measured());
    let (mut unpriced, mut uncounted) = (BTreeSet::new(), BTreeSet::new());
    let models = measured.flat_map(|trial| trial.figures.models.iter().chain(&trial.figures.start));
    for used in models.clone().filter(|used| used.tally.cost.is_none()) {
        match (used.tally.usage, &used.unknown_endpoint) {
            (Some(_), _) => unpriced.insert(used.priced_as()),
            (None, Some(endpoint)) => uncounted.insert(endpoint.to_string()),
            (None, None) => uncounted.insert(used.priced_as()),
        };
    }
    let mut remarks = Vec::new();
    if let Some(first) = unpriced.first() {
        remarks.push(format!(
            "No price is known for {}. Add it to the suite in USD per million tokens: `prices: {{ {:?}: {{ input: 0.10, output: 0.40 }} }}`",
            some_of(unpriced.iter().cloned()),
            one_line(first, 200),
        ));
    }
    if !uncounted.is_empty() {
        let why =
            models.clone().any(|used| used.streams_without_usage).then(|| format!(": {NO_STREAM_USAGE}"));
        let models = some_of(uncounted.iter().cloned());
        remarks.push(format!(
            "No token usage was reported for some calls to {models}{}.",
            why.unwrap_or_default()
        ));
    }
    for suite in &run.suites {
        let starts = suite.result.variants.iter().map(|variant| (variant, variant.start()));
        remarks.extend(starts.filter(|(_, start)| start.calls > 0).map(|(variant, start)| {
            format!(
                "{}: the table leaves out the worker's start-up calls: {}.",
                phrases::subject(suite, variant),
                in_words(start, "call")
            )
        }));
    }
    let extra = cases().flat_map(CaseResult::extra_samples);
    let apart =
        cases().flat_map(|case| &case.trials).chain(extra.clone()).map(|trial| trial.figures.overhead);
    let settling = phrases::plural(extra.clone().count(), "extra sample");
    let others = [
        ("judges and simulated users", total(apart)),
        (&settling, total(extra.map(|trial| trial.figures.spent()))),
    ];
    for (what, tally) in others.into_iter().filter(|(_, tally)| tally.calls > 0) {
        remarks.push(format!("The table leaves out {what}: {}.", in_words(tally, "call")));
    }
    remarks.extend(on_spending(run));
    remarks
}

/// What this very run bought.
pub fn on_spending(run: &RunScore) -> Vec<String> {
    let mut remarks = Vec::new();
    remarks.push(match run.spending.bought {
        Tally { calls: 0, .. } if run.runner.is_some() => "No recorded test made a live call.".into(),
        // A program can reach this machine's own servers unseen, and on some systems any other.
        Tally { calls: 0, .. } if run.spending.ran_programs => "No live call went through the proxy.".into(),
        Tally { calls: 0, .. } => "This run made no live call and spent nothing.".into(),
        bought => format!("This run spent: {}.", in_words(bought, "live call")),
    });
    if run.spending.was_unguarded {
        remarks.push("This system cannot block a program's calls that bypass the proxy.".into());
    }
    if run.spending.capped {
        remarks.push(
            "It stopped at --max-spend; all that it recorded is kept, and --record goes on from there."
                .into(),
        );
    }
    remarks
}

fn total(tallies: impl Iterator<Item = Tally>) -> Tally {
    tallies.fold(Tally::default(), |sum, tally| sum + tally)
}

fn in_words(tally: Tally, noun: &str) -> String {
    let cost = text::listed_cost(tally.cost);
    format!("{}, {} tokens, {cost}", text::plural(tally.calls, noun), text::tokens(tally.usage))
}
