//! The sentences that every format uses for a score. Users' text in them is safe and on one line.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use unicode_width::UnicodeWidthStr;

use super::text::{self, one_line};
use crate::chat::Usd;
use crate::check::Finding;
use crate::score::{
    CaseResult, CaseScore, Drift, Figure, Passes, Problem, Regression, RunScore, SinceBaseline, Standing,
    Status, SuiteScore, Trial, VariantResult,
};
use crate::suite::traces_elsewhere;

pub const NOTHING_RAN: &str = "no case was run: none is selected, or every one is skipped";

pub fn name(text: &str) -> String {
    one_line(text, 72)
}

/// On one line, with its spacing kept where it fits: spacing may be all that failed a check.
pub fn verbatim(text: &str, width: usize) -> String {
    let shown = text::safe(text).replace('\n', "\\n").replace('\t', "\\t");
    if shown.width() <= width { shown } else { one_line(&shown, width) }
}

pub fn plural(number: usize, noun: &str) -> String {
    text::plural(number as u64, noun)
}

/// The first few of `names`, and how many more there are.
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(8).map(|each| name(each.as_ref())).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {} more", shown.join(", "), text::count(more as u64)),
    }
}

/// The first `limit` items, then a line that counts the rest.
pub fn first_of(items: impl IntoIterator<Item = String>, limit: usize, noun: &str) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(limit).collect();
    if let more @ 1.. = items.count() {
        shown.push(format!("({}; --json has it all)", plural(more, &format!("more {noun}"))));
    }
    shown
}

pub fn checks(names: &[Arc<str>]) -> String {
    some_of(names.iter().map(|check| format!("`{}`", one_line(check, 60))))
}

/// The suite, with the variant where there are several.
pub fn subject(suite: &SuiteScore, variant: &VariantResult) -> String {
    match suite.result.variants.len() {
        1 => name(&suite.result.name),
        _ => format!("{} [{}]", name(&suite.result.name), name(&variant.name)),
    }
}

/// One decimal, and none where it is 0.
fn tenths(value: f64) -> String {
    let shown = format!("{value:.1}");
    shown.strip_suffix(".0").unwrap_or(&shown).to_owned()
}

/// Rounding never shows a rate with a failure in it as 100%, nor one with a pass as 0%.
pub fn percent(rate: f64) -> String {
    let is_between = rate > 0.0 && rate < 1.0 - 1e-12;
    format!("{}%", tenths(if is_between { (rate * 100.0).clamp(0.1, 99.9) } else { rate * 100.0 }))
}

/// A difference of rates, in percentage points.
pub fn points(fraction: f64) -> String {
    let shown = tenths((fraction * 100.0).max(0.1));
    format!("{shown} point{}", if shown == "1" { "" } else { "s" })
}

/// A fraction as a signed number of hundredths.
pub fn change(fraction: f64, unit: &str) -> String {
    let sign = if fraction > 0.0 { '+' } else { '-' };
    match fraction.abs() * 100.0 {
        ..1e-7 => "±0".into(),
        size @ ..0.05 => format!("{sign}{:.2}{unit}", size.max(0.01)),
        size => format!("{sign}{}{unit}", tenths(size)),
    }
}

pub fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".into() } else { format!("p = {p:.3}") }
}

/// A command on `suite` as it could be pasted into a shell, with the run's own selection.
pub fn command(verb: &str, run: &RunScore, suite: &SuiteScore) -> String {
    let path = suite.result.path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    if let Some(runner) = &run.runner {
        return text::safe(&runner.replace("{mode}", verb).replace("{file}", &text::quoted(&path)))
            .into_owned();
    }
    let words: Vec<_> = std::iter::once(&path).chain(&run.flags).map(|word| text::quoted(word)).collect();
    format!("evalharness {verb} {}", text::safe(&words.join(" ")).replace('\n', "\\n"))
}

/// The `run` that gave this score, against the same baseline.
pub fn rerun_command(run: &RunScore, suite: &SuiteScore) -> String {
    gated_command("run", run, suite) + if run.only_failed { " --failed" } else { "" }
}

/// A command on some of the suite's traces, as it could be pasted into a shell.
pub fn trace_command(verb: &str, ids: &[&str], suite: &SuiteScore) -> String {
    let file = traces_elsewhere(&suite.result.path).map(|path| {
        let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        format!(" --db {}", text::safe(&text::quoted(&path)).replace('\n', "\\n"))
    });
    let ids: Vec<_> = ids.iter().map(|id| name(id)).collect();
    format!("evalharness {verb} {}{}", ids.join(" "), file.unwrap_or_default())
}

/// A command against the same baseline as the run.
pub fn gated_command(verb: &str, run: &RunScore, suite: &SuiteScore) -> String {
    let revision = run
        .baseline_ref
        .as_ref()
        .map(|revision| format!(" --baseline-ref {}", text::safe(&text::quoted(revision))));
    command(verb, run, suite) + &revision.unwrap_or_default()
}

/// Why a case has the standing that it has; `None` when there is nothing to say.
pub fn standing(case: &CaseResult, score: &CaseScore) -> Option<String> {
    let measured = case.trials.iter().filter(|trial| trial.status.is_measured());
    let now: Passes = measured.map(|trial| trial.status == Status::Pass).collect();
    let before = score.before.unwrap_or_default();
    let fails = match case.trials.len() {
        1 => "fails".into(),
        trials => format!("fails {} of {trials} trials", now.trials - now.passes),
    };
    let then_and_now = format!("passed {before} in the baseline, {now} now");
    if let Some(sentence) =
        score.learnt.as_ref().and_then(|learnt| super::settling::learnt(case, score, learnt))
    {
        return Some(sentence);
    }
    let others = || checks(&score.new_failures);
    Some(match score.standing {
        Standing::Passed => return None,
        Standing::Skipped => {
            format!("skipped: {}", one_line(case.skip.as_deref().unwrap_or("no trials"), 200))
        }
        Standing::Unmeasured => case.samples().find_map(problem)?,
        Standing::Improved | Standing::Lower | Standing::Flaky | Standing::Drifted => then_and_now,
        Standing::KnownFailure if !score.new_failures.is_empty() => {
            format!("{fails}, as in the baseline, and this time also {}", others())
        }
        Standing::KnownFailure => format!("{fails}, as in the baseline"),
        Standing::Failed => fails,
        Standing::Regressed(Regression::New) => format!("{fails}, and is not in the baseline"),
        Standing::Regressed(Regression::Critical) => format!("{fails}, and is critical"),
        Standing::Regressed(Regression::SameSample) => {
            format!("{fails} on a recording that passed in the baseline")
        }
        Standing::Regressed(Regression::Flipped) => format!("passed in the baseline, {fails} now"),
        Standing::Regressed(Regression::WithSuite) => {
            format!("passed in the baseline, {fails} now, and the suite's pass rate fell too")
        }
        Standing::Regressed(Regression::NewCheck) => {
            format!("fails {}, which it did not fail in the baseline", others())
        }
        Standing::Regressed(Regression::SkippedCritical) => {
            "is skipped, and the baseline has it as critical".into()
        }
        Standing::Regressed(Regression::Collapsed(p)) => format!("{then_and_now} ({})", p_value(p)),
    })
}

/// The tools that a failing trial called, if its case's accepted trials called others.
pub fn other_tools(score: &CaseScore, trial: &Trial) -> Option<String> {
    let [before, now] = [score.tools_before.as_ref()?, &trial.tools].map(|tools| match &tools[..] {
        [] => "none".into(),
        tools => some_of(tools),
    });
    Some(format!("{now} (baseline: {before})"))
}

/// What stopped a trial in error from being measured.
pub fn error(trial: &Trial) -> &str {
    match &trial.problem {
        Some(Problem::Error(message)) => message,
        _ => trial
            .findings
            .iter()
            .find(|finding| finding.is_error)
            .map_or("unknown error", |found| &found.actual),
    }
}

/// Why a trial is not measured; `None` when it is.
pub fn problem(trial: &Trial) -> Option<String> {
    let said = match (trial.status, &trial.problem) {
        (Status::Pass | Status::Fail, _) => return None,
        (Status::Error, _) => error(trial).into(),
        (_, Some(Problem::Stale { round, difference, .. })) => {
            format!("stale from round {round}: {} changed", difference.subject)
        }
        (_, Some(Problem::Missing(Some(why)))) => format!("missing: {why}"),
        (Status::Stale, _) => "stale".into(),
        (Status::Missing, _) => "missing: nothing is recorded".into(),
    };
    Some(one_line(&said, 600))
}

pub fn finding(finding: &Finding) -> String {
    let place = finding.place.as_ref().map(|place| format!("{}:{}: ", name(&place.file), place.line));
    let (expected, actual) = (verbatim(&finding.expected, 300), verbatim(&finding.actual, 300));
    format!("{}expected: {expected}; actual: {actual}", place.unwrap_or_default())
}

pub fn figure(figure: Figure) -> &'static str {
    match figure {
        Figure::Rounds => "rounds",
        Figure::Tokens => "tokens",
        Figure::Cost => "cost",
        Figure::StartTokens => "tokens of a worker's start",
        Figure::StartCost => "cost of a worker's start",
    }
}

/// Each way other than a score in which a variant fails the gate as a whole: what it is about, and a sentence.
pub fn figure_failures(since: &SinceBaseline) -> impl Iterator<Item = (String, String)> {
    let fall = since.fall_p.zip(since.pass_rates).map(|(p, [before, after])| {
        let (before, after, p) = (percent(before), percent(after), p_value(p));
        ("pass rate", format!("the pass rate fell from {before} to {after}, more than noise explains ({p})"))
    });
    let removed = (!since.removed_critical.is_empty()).then(|| {
        let names = some_of(&since.removed_critical);
        ("critical cases", format!("the baseline has {names} as critical, and the suite has no such case"))
    });
    let fixed =
        fall.into_iter().chain(since.risen().map(|drift| (figure(drift.figure), rise(drift)))).chain(removed);
    fixed.map(|(what, why)| (what.to_owned(), why))
}

/// A figure's mean for one trial.
pub fn mean(figure: Figure, value: f64) -> String {
    match figure {
        Figure::Rounds => format!("{value:.2}"),
        Figure::Tokens | Figure::StartTokens => text::count(value.round() as u64),
        Figure::Cost | Figure::StartCost => Usd::from(value).to_string(),
    }
}

/// "from 1,000 to 1,250 (+25%)"
pub fn from_to(figure: Figure, [before, after]: [f64; 2]) -> String {
    let relative =
        if before > 0.0 { format!(" ({})", change(after / before - 1.0, "%")) } else { String::new() };
    format!("from {} to {}{relative}", mean(figure, before), mean(figure, after))
}

pub fn share(fraction: f64) -> String {
    format!("{}%", tenths(fraction * 100.0))
}

fn rise(drift: &Drift) -> String {
    format!(
        "mean {} rose {}{}, past the tolerance of {}",
        figure(drift.figure),
        from_to(drift.figure, drift.mean.settled.unwrap_or(drift.mean.of_trials())),
        if drift.mean.settled.is_some() { " with extra samples counted" } else { "" },
        share(drift.mean.tolerance),
    )
}

/// What to put after a change that covers fewer cases than the figure beside it.
pub fn coverage(variant: &VariantResult, since: &SinceBaseline) -> String {
    let run = variant.cases.iter().filter(|case| !case.trials.is_empty()).count();
    if since.compared < run {
        format!(" on {} of {}", since.compared, plural(run, "case"))
    } else {
        String::new()
    }
}

pub fn lacking(since: &SinceBaseline) -> Option<String> {
    let figures: Vec<_> = since.lacking.iter().copied().map(figure).collect();
    (!figures.is_empty())
        .then(|| format!("the baseline has {}, and this run has no figure to compare", figures.join(" and ")))
}

pub fn unfinished_rerecord(variant: &VariantResult) -> Option<String> {
    let waiting = variant.trials().filter(|trial| trial.awaits_rerecord).count();
    (waiting > 0)
        .then(|| format!("--rerecord has not yet replaced the old sample of {}", plural(waiting, "trial")))
}

/// The values under each key, with the keys in the order first seen.
pub fn grouped<K: Hash + Eq + Clone, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut places = HashMap::new();
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        let place = *places.entry(key.clone()).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(value);
    }
    groups
}
