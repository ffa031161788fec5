//! Rounds, tokens and cost against the baseline, over the cases that both sides have.

use std::collections::BTreeMap;

use serde::Serialize;

use super::CaseResult;
use super::baseline::{Accepted, Entry};
use super::results::{ModelSeen, ModelSpend, spend_by_model};
use super::standing::is_replayed;
use super::stats::{Mean, Rise};
use crate::chat::{Rates, Usage};
use crate::suite::Tolerance;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Figure {
    Rounds,
    Tokens,
    Cost,
}

/// One figure's mean for a trial, on both sides. Cost is in dollars, both sides at the same rates.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Drift {
    pub figure: Figure,
    pub before: f64,
    pub after: f64,
    pub tolerance: f64,
    pub regressed: bool,
}

impl Drift {
    /// As a fraction of the baseline; `None` for a rise from nothing.
    pub fn change(&self) -> Option<f64> {
        if self.before > 0.0 {
            Some(self.after / self.before - 1.0)
        } else {
            (self.after == 0.0).then_some(0.0)
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    rise: Rise,
    cases: usize,
    lacking: bool,
}

/// Adds up the three figures, case by case.
pub(super) struct Drifts<'a> {
    accepted: &'a Accepted,
    models: &'a BTreeMap<String, ModelSeen<'a>>,
    sums: [Sum; 3],
}

const FIGURES: [Figure; 3] = [Figure::Rounds, Figure::Tokens, Figure::Cost];

impl<'a> Drifts<'a> {
    pub fn new(accepted: &'a Accepted, models: &'a BTreeMap<String, ModelSeen<'a>>) -> Self {
        Self { accepted, models, sums: Default::default() }
    }

    /// A case that is not measured counts as unchanged, so the few that are cannot speak for the suite.
    pub fn add(&mut self, case: &CaseResult, entry: &Entry) {
        let before = self.means(entry.trials.iter().map(|trial| (trial.rounds, trial.tokens)), &entry.usage);
        let is_measured = case.passes().is_some();
        let tallies = || case.trials.iter().map(|trial| trial.figures.rounds);
        let after = if is_measured && !is_replayed(case, entry) {
            let trials = tallies().map(|tally| (tally.calls, tally.usage.map(Usage::total)));
            Some(self.means(trials, &spend_by_model(&case.trials)))
        } else {
            None
        };
        for (at, sum) in self.sums.iter_mut().enumerate() {
            match (before[at], after.map(|after| after[at])) {
                (Some(before), None) => sum.rise.add_unchanged(before.value),
                (Some(before), Some(Some(after))) => sum.rise.add(before, after),
                _ => continue,
            }
            sum.cases += 1;
        }
        if is_measured {
            let [_, tokens, cost] = &mut self.sums;
            tokens.lacking |= before[1].is_some() && tallies().any(|tally| tally.usage.is_none());
            cost.lacking |= tallies().any(|tally| tally.cost.is_none())
                && !entry.usage.is_empty()
                && priced(&entry.usage, |model| self.accepted.rates.get(model).copied()).is_some();
        }
    }

    /// In the order of `FIGURES`, from each trial's rounds and tokens and the usage of them all.
    fn means(
        &self,
        trials: impl Iterator<Item = (u64, Option<u64>)> + Clone,
        usage: &[ModelSpend],
    ) -> [Option<Mean>; 3] {
        let rounds = Mean::of(trials.clone().map(|(rounds, _)| Some(rounds)));
        let tokens = Mean::of(trials.map(|(_, tokens)| tokens));
        let rates = |model: &str| {
            self.models
                .get(model)
                .and_then(|seen| seen.rates)
                .or_else(|| self.accepted.rates.get(model).copied())
        };
        let cost =
            tokens.zip(priced(usage, rates)).map(|(tokens, cost)| tokens.scaled_to(cost / tokens.count()));
        [rounds, tokens, cost]
    }

    /// The figures that the baseline has and the run lacks.
    pub fn lacking(&self) -> Vec<Figure> {
        FIGURES.into_iter().zip(&self.sums).filter(|(_, sum)| sum.lacking).map(|(figure, _)| figure).collect()
    }

    pub fn against(&self, tolerance: Tolerance) -> Vec<Drift> {
        let tolerances = [tolerance.rounds, tolerance.tokens, tolerance.cost];
        let compared = FIGURES.into_iter().zip(tolerances).zip(self.sums).filter(|(_, sum)| sum.cases > 0);
        compared
            .map(|((figure, tolerance), Sum { rise, cases, .. })| Drift {
                figure,
                before: rise.before / cases as f64,
                after: rise.after / cases as f64,
                tolerance,
                // The margin keeps rounding from failing a rise of exactly the tolerance.
                regressed: rise.after > rise.before * (1.0 + tolerance + 1e-9) && rise.is_beyond_noise(),
            })
            .collect()
    }
}

fn priced(usage: &[ModelSpend], rates: impl Fn(&str) -> Option<Rates>) -> Option<f64> {
    let cost = |ModelSpend { model, usage, .. }: &ModelSpend| match (*usage)? {
        usage if usage.total() == 0 => Some(0.0),
        usage => Some(rates(model)?.cost(usage).dollars()),
    };
    usage.iter().map(cost).sum()
}
