//! What settling learnt, and what it still doubts, in the words of every format.

use super::graded;
use super::phrases::{self, percent, plural};
use super::text::one_line;
use crate::score::{
    CaseResult, CaseScore, Drift, Learnt, Passes, Regression, RunScore, SinceBaseline, Standing, SuiteScore,
    VariantScore, Verdict, ceiling,
};

pub fn of(Passes { passes, trials }: Passes) -> String {
    format!("{passes} of {trials}")
}

/// `None` where the trials alone say as much.
pub fn learnt(case: &CaseResult, score: &CaseScore, learnt: &Learnt) -> Option<String> {
    let has_reruns = learnt.accepted.trials > 0;
    let before = match has_reruns {
        true => format!("{} with the accepted prompt", of(learnt.accepted)),
        false => format!("{} in accepted runs", of(learnt.record)),
    };
    let counts = format!("{} now, {before}", of(learnt.now));
    let thin = match (&learnt.no_reruns, learnt.thin) {
        (_, false) => String::new(),
        (Some(why), true) => {
            format!("; the evidence is weak, as the accepted agent cannot be run: {}", one_line(why, 200))
        }
        (None, true) => "; the evidence is weak, as no more samples are allowed".into(),
    };
    let others = || phrases::checks(&score.new_failures);
    Some(match score.standing {
        Standing::Regressed(Regression::Flipped | Regression::Collapsed(_)) => {
            format!("broken: {counts}{thin}")
        }
        Standing::Regressed(Regression::NewCheck) => {
            format!("fails {}, which it did not fail in the baseline: that passes {counts}{thin}", others())
        }
        Standing::Unmeasured => match case.confirmations.iter().find_map(phrases::problem) {
            Some(problem) => problem,
            None if score.new_failures.is_empty() => format!("in doubt: {counts}"),
            None => format!("in doubt: it now fails {} as well", others()),
        },
        Standing::Drifted => {
            format!(
                "fails with the accepted prompt too, so the model has drifted or its pass was luck: {} now, and {}",
                of(learnt.now),
                of(learnt.accepted)
            )
        }
        Standing::Flaky | Standing::Lower if learnt.now.is_mixed() && learnt.accepted.is_mixed() => {
            format!("flaky on both sides: {counts}")
        }
        Standing::Flaky => format!("flaky: {counts}"),
        Standing::Lower if has_reruns => format!("within noise: {counts}"),
        Standing::Lower if learnt.record.is_mixed() => format!("within noise, on weak evidence: {counts}"),
        _ => return None,
    })
}

/// The open doubts about a variant as a whole, unless it fails the gate anyway.
pub fn doubts(score: &VariantScore) -> Vec<String> {
    let Some(since) = score.baseline.as_ref().filter(|_| score.verdict != Verdict::Fail) else {
        return Vec::new();
    };
    let fall = since.pass_rates.filter(|_| since.fall_in_doubt).map(|[before, after]| {
        format!("the pass rate went from {} to {}, which may be noise", percent(before), percent(after))
    });
    let rises = since.figures.iter().filter(|drift| drift.mean.in_doubt).map(|drift| {
        let change = phrases::from_to(drift.figure, drift.mean.of_trials());
        format!("mean {} went {change}, which may be noise", phrases::figure(drift.figure))
    });
    let scores = since.scores.iter().filter(|change| change.mean.in_doubt);
    let scores = scores.map(|change| format!("{}, which may be noise", graded::went(change)));
    fall.into_iter().chain(rises).chain(scores).collect()
}

/// The changes of the whole variant that look like regressions and are not.
pub fn cleared(since: &SinceBaseline) -> Vec<String> {
    if since.is_left_to_merge {
        return vec![
            "this shard did worse than its baseline, which may be noise; `merge` judges the whole suite"
                .into(),
        ];
    }
    let drift = since
        .has_drifted
        .then(|| "the pass rate fell with the accepted prompt too, so the model has drifted".to_owned());
    let is_cleared = |drift: &&Drift| drift.is_past_tolerance() && drift.mean.is_cleared();
    let rises = since.figures.iter().filter(is_cleared).map(|drift| {
        let more = drift
            .mean
            .settled
            .map(|means| format!("; with extra samples, {}", phrases::from_to(drift.figure, means)));
        format!("the rise in {} is within noise{}", phrases::figure(drift.figure), more.unwrap_or_default())
    });
    let scores = since.scores.iter().filter(|change| change.is_past_tolerance() && change.mean.is_cleared());
    drift.into_iter().chain(rises).chain(scores.map(graded::cleared)).collect()
}

/// How to settle a suite's doubts, and the most that it takes.
pub fn remedy(run: &RunScore, suite: &SuiteScore) -> String {
    format!(
        "To settle it (at most {}): {} --record",
        plural(room(suite), "more sample"),
        phrases::rerun_command(run, suite)
    )
}

/// How many more samples settling may take in a suite.
pub fn room(suite: &SuiteScore) -> usize {
    let gated = suite.variants().filter(|(_, score)| score.baseline.is_some());
    let room = gated.map(|(variant, _)| {
        let cases = variant.cases.len();
        let most = suite.result.confirm.map_or(usize::MAX, |most| 2 * most as usize * cases);
        let taken = variant.cases.iter().flat_map(CaseResult::extra_samples).count();
        ceiling(cases).min(most).saturating_sub(taken)
    });
    room.sum()
}
