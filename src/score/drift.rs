//! Rounds, tokens and cost against the baseline, over the cases that both sides have.

use serde::Serialize;

use super::matched::{Matched, TrialFigures};
use super::results::spend_at_start;
use super::settle::{RiseFinding, allowed_ratio};
use super::standing::has_same_figures;
use super::stats::{Mean, Rise};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Rounds,
    Tokens,
    Cost,
    /// Of the calls that a worker makes as it starts.
    StartTokens,
    StartCost,
}

/// How a mean stands to the baseline's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct MeanChange {
    pub before: f64,
    pub after: f64,
    pub tolerance: f64,
    pub regressed: bool,
    /// Both means with the extra samples, where settling looked at the change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settled: Option<[f64; 2]>,
    /// Settling wants samples that are not recorded.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_doubt: bool,
}

impl MeanChange {
    /// Before and after, from the trials alone.
    pub fn of_trials(&self) -> [f64; 2] {
        [self.before, self.after]
    }

    /// It neither fails the gate nor waits for samples.
    pub fn is_cleared(&self) -> bool {
        !self.regressed && !self.in_doubt
    }
}

/// One figure's mean for a trial, on both sides. Cost is in dollars, both sides at the same rates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Drift {
    pub figure: Figure,
    #[serde(flatten)]
    pub mean: MeanChange,
}

impl Drift {
    /// Whether the trials alone are past the tolerance, by noise or not.
    pub fn is_past_tolerance(&self) -> bool {
        self.mean.after > self.mean.before * allowed_ratio(self.mean.tolerance)
    }

    /// As a fraction of the baseline; `None` for a rise from nothing.
    pub fn change(&self) -> Option<f64> {
        let [before, after] = self.mean.of_trials();
        if before > 0.0 { Some(after / before - 1.0) } else { (after == 0.0).then_some(0.0) }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    rise: Rise,
    cases: usize,
    lacking: bool,
}

/// The three figures, added up case by case.
pub(super) struct Drifts {
    sums: [Sum; 3],
    tolerances: [f64; 3],
    /// In the order of `START_FIGURES`. They count no case if no worker makes a call as it starts.
    starts: [Sum; 2],
}

const START_FIGURES: [Figure; 2] = [Figure::StartTokens, Figure::StartCost];

fn start_sums(matched: &Matched<'_>) -> [Sum; 2] {
    let mut sums = [Sum::default(); 2];
    for (_, case, entry) in
        matched.cases().filter(|(_, case, entry)| case.passes().is_some() && !entry.holds_only_rounds)
    {
        let now = spend_at_start(case);
        if now.is_empty() && entry.start.is_empty() {
            continue;
        }
        let [before, after] = [&entry.start, &now].map(|start| matched.figures_of_start(start, entry));
        for (sum, sides) in sums.iter_mut().zip(before.into_iter().zip(after)) {
            match sides {
                (Some(before), Some(after)) => {
                    (sum.rise.before, sum.rise.after) = (sum.rise.before + before, sum.rise.after + after);
                    sum.cases += 1;
                }
                (before, _) => sum.lacking |= before.is_some() && !entry.start.is_empty(),
            }
        }
    }
    sums
}

pub(super) const FIGURES: [Figure; 3] = [Figure::Rounds, Figure::Tokens, Figure::Cost];

pub(super) fn means(trials: &[TrialFigures]) -> [Option<Mean>; 3] {
    [0, 1, 2].map(|at| Mean::of(trials.iter().map(|figures| figures[at])))
}

impl Drifts {
    /// A case that is not measured counts as unchanged, so the few that are cannot speak for the suite.
    pub fn of(matched: &Matched<'_>) -> Self {
        let mut sums = [Sum::default(); 3];
        for (_, case, entry) in matched.cases() {
            let before = means(&matched.figures_before(entry));
            let is_measured = case.passes().is_some();
            let after = (is_measured && !has_same_figures(case, entry)).then(|| {
                means(&case.trials.iter().map(|trial| matched.figures_now(trial, entry)).collect::<Vec<_>>())
            });
            for (at, sum) in sums.iter_mut().enumerate() {
                match (before[at], after.map(|after| after[at])) {
                    (Some(before), None) => sum.rise.add_unchanged(before.value),
                    (Some(before), Some(Some(after))) => sum.rise.add(before, after),
                    _ => continue,
                }
                sum.cases += 1;
            }
            for trial in case.trials.iter().filter(|_| is_measured) {
                let lacks = matched.lacks(trial, entry);
                sums[1..].iter_mut().zip(lacks).for_each(|(sum, lacks)| sum.lacking |= lacks);
            }
        }
        Self { sums, tolerances: matched.suite.tolerance.each(), starts: start_sums(matched) }
    }

    /// The figures that the baseline has and the run lacks.
    pub fn lacking(&self) -> Vec<Figure> {
        let all = FIGURES.into_iter().zip(&self.sums).chain(START_FIGURES.into_iter().zip(&self.starts));
        all.filter(|(_, sum)| sum.lacking).map(|(figure, _)| figure).collect()
    }

    /// With settling's findings, or else judged on the trials alone.
    pub fn judged(&self, findings: Option<[RiseFinding; 3]>) -> Vec<Drift> {
        let drift = |at: usize| {
            let (Sum { rise, cases, .. }, tolerance) = (self.sums[at], self.tolerances[at]);
            let per_case = |totals: [f64; 2]| totals.map(|total| total / cases as f64);
            let [before, after] = per_case([rise.before, rise.after]);
            let finding = findings.map(|findings| findings[at]);
            let regressed = match finding {
                Some(finding) => matches!(finding, RiseFinding::Rose { .. }),
                None => after > before * allowed_ratio(tolerance) && rise.is_beyond_noise(),
            };
            let settled = match finding {
                Some(RiseFinding::Noise { totals } | RiseFinding::Rose { totals }) => totals.map(per_case),
                _ => None,
            };
            let in_doubt = finding == Some(RiseFinding::InDoubt);
            let mean = MeanChange { before, after, tolerance, regressed, settled, in_doubt };
            Drift { figure: FIGURES[at], mean }
        };
        // Every trial shares one start, so more samples could not settle a rise in it.
        let of_start = |at: usize| {
            let (Sum { rise, cases, .. }, tolerance) = (self.starts[at], self.tolerances[at + 1]);
            let [before, after] = [rise.before, rise.after].map(|total| total / cases as f64);
            let regressed = after > before * allowed_ratio(tolerance);
            let mean = MeanChange { before, after, tolerance, regressed, settled: None, in_doubt: false };
            Drift { figure: START_FIGURES[at], mean }
        };
        let starts = (0..START_FIGURES.len()).filter(|at| self.starts[*at].cases > 0).map(of_start);
        (0..FIGURES.len()).filter(|at| self.sums[*at].cases > 0).map(drift).chain(starts).collect()
    }
}
