//! Puts a run's results before the settling rules, and says which samples they want next.

use super::baseline::AcceptedCase;
use super::drift::means;
use super::graded;
use super::matched::Matched;
use super::results::measured;
pub use super::settle::ceiling;
use super::settle::{self, CaseFinding, Evidence, Need, Sample, Settled, Terms};
use super::standing::{has_same_figures, is_replayed, strict_regression, unshared, why_no_reruns};
use super::stats::Stratum;
use super::{AcceptedAgent, Baseline, CaseResult, Passes, Status, SuiteResult, Trial, Want, Wanted};

/// Each shard tests its own cases and `merge` tests them all, so the shards together get this share.
const SHARE_OF_SHARDS: f64 = 0.25;

/// What the rules make of one variant.
pub(super) struct Settling {
    /// The index of each case that the rules were given.
    pub cases: Vec<usize>,
    pub settled: Settled,
    /// How many more samples the ceiling allows.
    room: usize,
}

/// The next batch of a run whose trials are done. It is empty when nothing more is needed or can be had.
pub fn wanted(result: &SuiteResult, baseline: &Baseline) -> Vec<Wanted> {
    let mut wanted = Vec::new();
    for (variant, cases, settling) in settlings(result, baseline) {
        let mut room = settling.room;
        for (&case, need) in settling.cases.iter().zip(&settling.settled.needs) {
            for want in wants(&cases[case], *need) {
                if want == Want::Proof || room > 0 {
                    room -= usize::from(want != Want::Proof);
                    wanted.push(Wanted { variant, case, want });
                }
            }
        }
    }
    wanted
}

/// The next sample of each case on each side. A shard cannot know which of them `merge` will want, so a
/// replay reads on for as long as they are recorded.
pub fn stored_samples(result: &SuiteResult, baseline: &Baseline) -> Vec<Wanted> {
    let mut wanted = Vec::new();
    for (variant, cases, settling) in settlings(result, baseline) {
        for case in settling.cases {
            let own = &cases[case];
            let reruns = if own.accepted_agent == AcceptedAgent::Runs { own.reruns.len() + 1 } else { 0 };
            let need = Need { proof: true, present: own.samples().count() + 1, reruns };
            wanted.extend(wants(own, need).map(|want| Wanted { variant, case, want }));
        }
    }
    wanted
}

fn settlings<'a>(
    result: &'a SuiteResult,
    baseline: &'a Baseline,
) -> impl Iterator<Item = (usize, &'a [CaseResult], Settling)> {
    result.variants.iter().enumerate().filter_map(|(at, variant)| {
        Some((at, &variant.cases[..], Settling::of(&Matched::of(result, variant, baseline)?)?))
    })
}

/// A side whose last sample was not measured is not asked again: it is unrecorded, or out of order.
fn wants(case: &CaseResult, need: Need) -> impl Iterator<Item = Want> {
    let numbers = |taken: &[Trial], before: usize, needed: usize| {
        let needed = if measured(taken).len() < taken.len() { 0 } else { needed };
        (before + taken.len() + 1..=needed).map(|number| number as u32)
    };
    let proof = (need.proof && case.accepted_agent == AcceptedAgent::Untried).then_some(Want::Proof);
    let confirmations = numbers(&case.confirmations, case.trials.len(), need.present).map(Want::Confirmation);
    proof.into_iter().chain(confirmations).chain(numbers(&case.reruns, 0, need.reruns).map(Want::Rerun))
}

impl Settling {
    /// `None` under `confirm: 0`.
    pub fn of(matched: &Matched<'_>) -> Option<Self> {
        let Matched { suite, variant, accepted, .. } = matched;
        if suite.confirm == Some(0) {
            return None;
        }
        let (new, old): (Vec<_>, Vec<_>) = matched
            .cases()
            .partition(|(_, case, entry)| case.passes().is_some() && !has_same_figures(case, entry));
        let mut unchanged = [0.0; 3];
        for (.., entry) in old.iter().filter(|_| !new.is_empty()) {
            let means = means(&matched.figures_before(entry));
            unchanged
                .iter_mut()
                .zip(means)
                .for_each(|(sum, mean)| *sum += mean.map_or(0.0, |mean| mean.value));
        }
        let bought = new
            .iter()
            .flat_map(|(_, case, _)| case.extra_samples())
            .filter(|sample| sample.status.is_measured());
        let room = ceiling(variant.cases.len()).saturating_sub(bought.count());
        let mixed =
            accepted.cases.values().filter(|entry| (entry.outcomes() + entry.earlier_outcomes()).is_mixed());
        let terms = Terms {
            cases: accepted.cases.len(),
            is_quiet: mixed.count() <= 1 + accepted.cases.len() / 10,
            confirm: suite.confirm.map(|most| most as usize),
            is_closed: room == 0,
            is_incomplete: variant.trials().any(|trial| !trial.status.is_measured() || trial.awaits_rerecord),
            share: share_of_alarms(suite),
            tolerances: suite.tolerance.each(),
            unchanged,
        };
        let evidence: Vec<_> =
            new.iter().map(|(at, case, entry)| evidence(matched, *at, case, entry)).collect();
        Some(Self {
            cases: new.iter().map(|(at, ..)| *at).collect(),
            settled: settle::settle(&evidence, &graded::evidence(matched), &terms),
            room,
        })
    }

    pub fn findings(&self) -> impl Iterator<Item = (usize, CaseFinding)> {
        self.cases.iter().copied().zip(self.settled.cases.iter().copied())
    }
}

/// The part of the suite's false alarms that this run may raise.
pub(super) fn share_of_alarms(suite: &SuiteResult) -> f64 {
    suite.shard.filter(|shard| shard.count > 1).map_or(1.0, |shard| SHARE_OF_SHARDS / f64::from(shard.count))
}

fn evidence(matched: &Matched<'_>, at: usize, case: &CaseResult, entry: &AcceptedCase) -> Evidence {
    let sample = |trial: &Trial| Sample {
        passed: trial.status == Status::Pass,
        fails_nothing_new: entry.new_failures(case, trial).next().is_none(),
        figures: matched.figures_now(trial, entry),
    };
    let accepted = entry.trials.iter().zip(matched.figures_before(entry));
    let can_rerun = match why_no_reruns(case, entry) {
        Some(_) => Some(false),
        None => (case.accepted_agent == AcceptedAgent::Runs).then_some(true),
    };
    let reruns = if can_rerun == Some(true) { measured(&case.reruns) } else { &[] };
    Evidence {
        at,
        accepted: accepted
            .map(|(trial, figures)| Sample { passed: trial.passed, fails_nothing_new: true, figures })
            .collect(),
        earlier: entry.earlier_outcomes(),
        // Format 1 kept only that an extra sample passed.
        extra: if entry.flaky && entry.extra.passes == 0 {
            Passes { passes: 1, trials: 1 }
        } else {
            entry.extra
        },
        present: case.trials.iter().chain(measured(&case.confirmations)).map(sample).collect(),
        trials: case.trials.len(),
        // A replayed case is here for its figures alone, and shows no change in passes.
        unshared: match case.passes().filter(|_| is_replayed(case, entry)) {
            Some(same) => Stratum { before: same, after: same },
            None => unshared(case, entry),
        },
        reruns: reruns.iter().map(sample).collect(),
        can_rerun,
        is_decided: strict_regression(case, entry, matched.is_committed).is_some(),
    }
}
