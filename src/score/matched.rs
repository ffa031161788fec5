//! A variant's cases beside their baseline entries, with the figures of both sides in the same terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::baseline::{Accepted, Entry, Paired};
use super::results::{ModelSeen, ModelSpend, spend_by_model};
use super::{Baseline, CaseResult, SuiteResult, Trial, VariantResult};
use crate::chat::{Rates, Usage, Usd};

/// Rounds, tokens and dollars of one trial.
pub(super) type TrialFigures = [Option<f64>; 3];

pub(super) struct Matched<'a> {
    pub suite: &'a SuiteResult,
    pub variant: &'a VariantResult,
    /// The variant's name in the baseline.
    pub name: &'a Arc<str>,
    pub accepted: &'a Accepted,
    pub is_committed: bool,
    /// One for each case.
    pub pairs: Vec<Option<Paired<'a>>>,
    pub models: BTreeMap<String, ModelSeen<'a>>,
}

impl<'a> Matched<'a> {
    /// `None` when the baseline does not have the variant.
    pub fn of(suite: &'a SuiteResult, variant: &'a VariantResult, baseline: &'a Baseline) -> Option<Self> {
        let (name, accepted) = baseline.variant(suite.variants.len() == 1, &variant.name)?;
        let (pairs, models) = (accepted.pair(&variant.cases), variant.models());
        Some(Self { suite, variant, name, accepted, is_committed: baseline.is_committed, pairs, models })
    }

    /// The cases that both sides have and the run did not skip, each with its index.
    pub fn cases(&self) -> impl Iterator<Item = (usize, &'a CaseResult, &'a Entry)> + Clone {
        let sides = self.variant.cases.iter().zip(&self.pairs).enumerate();
        sides.filter_map(|(at, (case, pair))| {
            Some((at, case, pair.filter(|_| !case.trials.is_empty())?.entry))
        })
    }

    pub fn figures_now(&self, trial: &Trial) -> TrialFigures {
        let rounds = trial.figures.rounds;
        let tokens = rounds.usage.map(|usage| Usage::total(usage) as f64);
        [Some(rounds.calls as f64), tokens, self.cost(&spend_by_model([trial]))]
    }

    /// One for each accepted trial.
    pub fn figures_before(&self, entry: &Entry) -> Vec<TrialFigures> {
        // Usage is kept for the whole case, and each trial's part is that of its cost, or else its tokens.
        let costs: Option<Vec<f64>> = entry.trials.iter().map(|trial| trial.cost.map(Usd::dollars)).collect();
        let parts = costs.or_else(|| entry.trials.iter().map(|trial| Some(trial.tokens? as f64)).collect());
        let whole: f64 = parts.iter().flatten().sum();
        let cost = self.cost(&entry.usage);
        let figures = entry.trials.iter().enumerate().map(|(at, trial)| {
            let part = match &parts {
                Some(parts) if whole > 0.0 => parts[at] / whole,
                _ => 1.0 / entry.trials.len() as f64,
            };
            [
                Some(trial.rounds as f64),
                trial.tokens.map(|tokens| tokens as f64),
                cost.map(|cost| cost * part),
            ]
        });
        figures.collect()
    }

    /// Both sides are priced at the run's rates, so that a change of price is no change of cost.
    fn cost(&self, spend: &[ModelSpend]) -> Option<f64> {
        let accepted = |model: &str| self.accepted.rates.get(model).copied();
        priced(spend, |model| self.models.get(model).and_then(|seen| seen.rates).or_else(|| accepted(model)))
    }

    /// Whether the case had a known cost when it was accepted.
    pub fn had_cost(&self, entry: &Entry) -> bool {
        !entry.usage.is_empty()
            && priced(&entry.usage, |model| self.accepted.rates.get(model).copied()).is_some()
    }
}

fn priced(spend: &[ModelSpend], rates: impl Fn(&str) -> Option<Rates>) -> Option<f64> {
    let cost = |ModelSpend { model, usage, .. }: &ModelSpend| match (*usage)? {
        usage if usage.total() == 0 => Some(0.0),
        usage => Some(rates(model)?.cost(usage).dollars()),
    };
    spend.iter().map(cost).sum()
}
