//! Graded scores: their means, how they stand to the baseline, and which variant has the best.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::comparison::FALSE_ALARMS;
use super::drift::MeanChange;
use super::matched::Matched;
use super::results::measured;
use super::settle::{SampledCase, ScoreEvidence, ScoreFinding, allowed_fall};
use super::standing::{is_replayed, why_no_reruns};
use super::stats::{Shuffle, Sides, mean, rounded};
use super::{CaseResult, Trial, VariantResult};
use crate::check::CheckStatus;

/// How many of the cases that fell most a report names.
const NAMED_CASES: usize = 3;

/// One score over some cases, each of which weighs the same.
#[derive(Clone, Debug, PartialEq)]
pub struct ScoreMean {
    pub name: Arc<str>,
    /// `None` while a trial is not measured, or passed without it.
    pub mean: Option<f64>,
    /// The trials that gave it.
    pub scored: usize,
    /// The trials whose program printed none, and passed or failed.
    pub passed_without: usize,
    pub failed_without: usize,
}

/// One score's mean on both sides, over the cases that have it on both.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ScoreChange {
    pub score: Arc<str>,
    pub cases: usize,
    #[serde(flatten)]
    pub mean: MeanChange,
    /// A test runner's samples are too few to tell the fall from noise.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub too_few_samples: bool,
    /// The cases that fell most, if it regressed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fell_most: Vec<Arc<str>>,
}

/// How one variant's score stands to the best variant's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ScoreRank {
    pub best: bool,
    /// Two-sided, and corrected for the number of pairs.
    pub p_against_best: Option<f64>,
    pub worse_than_best: bool,
}

impl ScoreChange {
    /// Whether the trials alone are past the tolerance, by noise or not.
    pub fn is_past_tolerance(&self) -> bool {
        self.mean.before - self.mean.after > allowed_fall(self.mean.before, self.mean.tolerance)
    }
}

fn scores(trials: &[Trial], name: &str) -> Vec<f64> {
    trials.iter().filter_map(|trial| trial.score(name)).collect()
}

/// The scores that some trial of `cases` gave or that are `expected`, by name.
pub(super) fn means<'a>(
    cases: impl Iterator<Item = &'a CaseResult> + Clone,
    expected: &BTreeSet<Arc<str>>,
) -> Vec<ScoreMean> {
    let trials = || cases.clone().flat_map(|case| &case.trials);
    let mut all = BTreeMap::<&Arc<str>, (Vec<f64>, ScoreMean)>::new();
    for case in cases.clone() {
        let results = case.trials.iter().flat_map(|trial| &trial.checks);
        let mut names = BTreeSet::new();
        for check in results.filter(|check| check.score.is_some() || check.unscored) {
            let blank = ScoreMean {
                name: check.name.clone(),
                mean: None,
                scored: 0,
                passed_without: 0,
                failed_without: 0,
            };
            let (of_cases, sums) = all.entry(&check.name).or_insert((Vec::new(), blank));
            match (check.score, check.status) {
                (Some(_), _) => sums.scored += 1,
                (None, CheckStatus::Pass) => sums.passed_without += 1,
                (None, CheckStatus::Fail) => sums.failed_without += 1,
                (None, CheckStatus::Error) => {}
            }
            if names.insert(&check.name) {
                of_cases.extend(mean(scores(&case.trials, &check.name)));
            }
        }
    }
    let is_measured = all.is_empty() || trials().all(|trial| trial.status.is_measured());
    let given = all.into_values().filter(|(_, score)| score.scored > 0 || expected.contains(&score.name));
    let whole = |(of_cases, score): (Vec<f64>, ScoreMean)| ScoreMean {
        mean: mean(of_cases).filter(|_| is_measured && score.passed_without == 0),
        ..score
    };
    given.map(whole).collect()
}

/// One case's accepted scores of one name, as the run calls it, beside those of its trials.
struct Paired<'a> {
    at: usize,
    name: &'a Arc<str>,
    before: Vec<f64>,
    /// Empty if the case is not measured, or no longer gives the score.
    after: Vec<f64>,
}

fn paired<'a>(matched: &Matched<'a>) -> impl Iterator<Item = Paired<'a>> {
    matched.cases().flat_map(|(at, case, entry)| {
        entry.scores.iter().filter_map(move |(name, accepted)| {
            // A run of fewer trials is held to the same samples alone.
            let count = if is_replayed(case, entry) { case.trials.len() } else { accepted.len() };
            let (name, before): (_, Vec<f64>) =
                (entry.name_now(case, name), accepted.iter().take(count).flatten().copied().collect());
            let after = if case.passes().is_some() { scores(&case.trials, name) } else { Vec::new() };
            (!before.is_empty()).then_some(Paired { at, name, before, after })
        })
    })
}

/// The names of the scores that the baseline has for the run's cases.
pub(super) fn accepted(matched: &Matched<'_>) -> BTreeSet<Arc<str>> {
    paired(matched).map(|case| case.name.clone()).collect()
}

/// A case that gives no score now counts as unchanged, so the few that do cannot speak for the suite.
pub(super) fn evidence(matched: &Matched<'_>) -> Vec<ScoreEvidence> {
    let mut all = BTreeMap::<&Arc<str>, (ScoreEvidence, bool)>::new();
    for Paired { at, name, before, after } in paired(matched) {
        let (case, Some(pair)) = (&matched.variant.cases[at], matched.pairs[at]) else { continue };
        let (score, is_given) = all.entry(name).or_insert_with(|| {
            let tolerance = matched.suite.tolerance.of_score(name);
            (ScoreEvidence { name: name.clone(), tolerance, ..ScoreEvidence::default() }, false)
        });
        *is_given |= !after.is_empty();
        if after.is_empty() || is_replayed(case, pair.entry) {
            let [before, after] =
                Sides([before.clone(), if after.is_empty() { before } else { after }]).means();
            let (sums, count) = score.fixed;
            score.fixed = ([sums[0] + before, sums[1] + after], count + 1);
            continue;
        }
        let reruns = if why_no_reruns(case, pair.entry).is_none() { &case.reruns[..] } else { &[] };
        let extra = [reruns, &case.confirmations]
            .map(|side| measured(side).iter().map(|one| one.score(name)).collect());
        score.sampled.push(SampledCase { at, trials: Sides([before, after]), extra });
    }
    all.into_values().filter_map(|(score, is_given)| is_given.then_some(score)).collect()
}

pub(super) fn changes(
    matched: &Matched<'_>,
    evidence: Vec<ScoreEvidence>,
    findings: &[ScoreFinding],
) -> Vec<ScoreChange> {
    let change = |(score, finding): (ScoreEvidence, &ScoreFinding)| {
        let [before, after] = score.means(score.sampled.iter().map(|case| &case.trials)).map(rounded);
        let regressed = matches!(finding, ScoreFinding::Fell { .. });
        let settled = match finding {
            ScoreFinding::Noise { means } | ScoreFinding::Fell { means } => {
                means.map(|means| means.map(rounded))
            }
            ScoreFinding::InDoubt | ScoreFinding::Untold => None,
        };
        let in_doubt = *finding == ScoreFinding::InDoubt;
        ScoreChange {
            cases: score.fixed.1 + score.sampled.len(),
            mean: MeanChange { before, after, tolerance: score.tolerance, regressed, settled, in_doubt },
            too_few_samples: *finding == ScoreFinding::Untold,
            fell_most: if regressed { fell_most(matched, &score.name) } else { Vec::new() },
            score: score.name,
        }
    };
    evidence.into_iter().zip(findings).map(change).collect()
}

fn fell_most(matched: &Matched<'_>, name: &str) -> Vec<Arc<str>> {
    let own = paired(matched).filter(|case| **case.name == *name);
    let falls = own.filter_map(|case| Some((mean(case.before)? - mean(case.after)?, case.at)));
    let mut falls: Vec<_> = falls.filter(|(fall, _)| *fall > 0.0).collect();
    falls.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    falls.iter().take(NAMED_CASES).map(|(_, at)| matched.variant.cases[*at].name.clone()).collect()
}

/// For each variant, the rank of each of its `means` that another variant has too.
pub(super) fn ranks(
    variants: &[VariantResult],
    means: &[&[ScoreMean]],
) -> Vec<BTreeMap<Arc<str>, ScoreRank>> {
    let mut holders = BTreeMap::<&Arc<str>, Vec<(usize, f64)>>::new();
    for (at, score) in means.iter().enumerate().flat_map(|(at, all)| all.iter().map(move |score| (at, score)))
    {
        holders.entry(&score.name).or_default().extend(score.mean.map(|mean| (at, mean)));
    }
    let mut ranks = vec![BTreeMap::new(); variants.len()];
    for (name, holders) in holders.into_iter().filter(|(_, holders)| holders.len() > 1) {
        let (top, highest) =
            holders.iter().fold(holders[0], |best, one| if one.1 > best.1 { *one } else { best });
        let ordered_pairs = (holders.len() * (holders.len() - 1)) as f64;
        for (at, own) in holders {
            let p = (own < highest).then(|| {
                let pairs = variants[top].cases.iter().zip(&variants[at].cases);
                let sides =
                    pairs.map(|(best, own)| Sides([best, own].map(|case| scores(&case.trials, name))));
                let sides: Vec<_> =
                    sides.filter(|sides| sides.0.iter().all(|side| !side.is_empty())).collect();
                (Shuffle::of(&sides).p() * ordered_pairs).min(1.0)
            });
            let worse_than_best = p.is_some_and(|p| p <= FALSE_ALARMS);
            ranks[at]
                .insert(name.clone(), ScoreRank { best: p.is_none(), p_against_best: p, worse_than_best });
        }
    }
    ranks
}
