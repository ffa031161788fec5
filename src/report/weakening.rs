//! What a suite no longer asks, and what accepting a run lowers, in the words of every format.

use super::graded;
use super::phrases::{self, grouped, name, plural, share, some_of};
use crate::score::{LostSuite, SinceBaseline, Standing, SuiteScore, Weakening};

/// A sentence for each weakening, with the cases that share one together.
pub fn weakened(since: &SinceBaseline) -> Vec<String> {
    let confirm = |most: &Option<u32>| most.map_or("its default".into(), |most| most.to_string());
    let each = since.weakened.iter().map(|weakening| match weakening {
        Weakening::Tolerance { figure, before, after } => (
            format!(
                "the tolerance for {} rose from {} to {}",
                phrases::figure(*figure),
                share(*before),
                share(*after)
            ),
            None,
        ),
        Weakening::ScoreTolerance { score, before, after } => (
            format!("the tolerance for `{}` rose from {} to {}", name(score), share(*before), share(*after)),
            None,
        ),
        Weakening::Score { case, score } => {
            (format!("the score `{}` is no longer given by any check", name(score)), Some(case))
        }
        Weakening::Confirm { before, after } => {
            (format!("`confirm` went from {} to {}", confirm(before), confirm(after)), None)
        }
        Weakening::Check { case, check: Some(check) } => {
            (format!("the check `{}` was edited or removed", name(check)), Some(case))
        }
        Weakening::Check { case, check: None } => ("the checks changed".into(), Some(case)),
        Weakening::FewerTrials { case } => ("fewer trials than were accepted".into(), Some(case)),
        Weakening::NoLongerCritical { case } => ("no longer critical".into(), Some(case)),
        Weakening::Rerolled { case, failures } => (
            format!("passes after --rerecord replaced {}", plural(*failures as usize, "failing sample")),
            Some(case),
        ),
    });
    let sentence = |(what, cases): (String, Vec<Option<_>>)| match some_of(cases.into_iter().flatten()) {
        cases if cases.is_empty() => what,
        cases => format!("{what}: {cases}"),
    };
    grouped(each).into_iter().map(sentence).collect()
}

/// The same, after the cases that are gone, for a format that has no other place for those.
pub fn removed_or_weakened(since: &SinceBaseline) -> Vec<String> {
    let removed = (!since.removed.is_empty()).then(|| format!("removed: {}", some_of(&since.removed)));
    removed.into_iter().chain(weakened(since)).collect()
}

pub fn lost_suite(LostSuite { path, moved_to, critical }: &LostSuite) -> String {
    match moved_to {
        Some(suite) => {
            format!("{} is now {}, and is compared with the old baseline", name(path), name(suite))
        }
        None if critical.is_empty() => format!("{} has a baseline, and is gone", name(path)),
        None => format!("{} is gone, with the critical {}", name(path), some_of(critical)),
    }
}

/// A line for each way in which accepting this score lowers its baseline.
pub fn lowered(suite: &SuiteScore) -> Vec<String> {
    let mut lines = Vec::new();
    for (variant, score) in suite.variants() {
        let Some(since) = &score.baseline else { continue };
        let cases = variant.cases.iter().zip(&score.cases).filter_map(|(case, score)| {
            let now = case.passes()?;
            let what = match score.before {
                None if now.passes < now.trials => format!("new, and passes {now}"),
                Some(before) if now.rate() < before.rate() && score.standing == Standing::Flaky => {
                    format!("{before} → {now}, and is marked flaky, so the gate still checks it")
                }
                Some(before) if now.rate() < before.rate() => format!("{before} → {now}"),
                _ if !score.new_failures.is_empty() => {
                    format!("now also fails {}", some_of(&score.new_failures))
                }
                _ => return None,
            };
            Some((what, &case.name))
        });
        let cases = grouped(cases).into_iter().map(|(what, cases)| format!("{what}: {}", some_of(cases)));
        let risen = since.figures.iter().filter(|drift| drift.is_past_tolerance());
        let figures = risen.map(|drift| {
            format!(
                "mean {} {}",
                phrases::figure(drift.figure),
                phrases::from_to(drift.figure, drift.mean.of_trials())
            )
        });
        let figures =
            figures.chain(since.scores.iter().filter(|change| change.is_past_tolerance()).map(graded::went));
        let subject =
            if suite.scores.len() > 1 { format!("[{}] ", name(&variant.name)) } else { String::new() };
        lines.extend(
            cases.chain(figures).chain(removed_or_weakened(since)).map(|line| format!("{subject}{line}")),
        );
    }
    if !suite.result.partial && !suite.removed_variants.is_empty() {
        lines.push(format!("variants removed: {}", some_of(&suite.removed_variants)));
    }
    lines
}
