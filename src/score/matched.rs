//! A variant's cases beside their baseline entries, with the figures of both sides in the same terms.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::baseline::{AcceptedCase, AcceptedVariant, Paired};
use super::results::{ModelSeen, ModelSpend, spend_by_model};
use super::{Baseline, CaseResult, SuiteResult, Trial, VariantResult};
use crate::chat::{Rates, Usage, Usd};
use crate::trace::{BeyondTokens, ModelUse};

/// Rounds, tokens and dollars of one trial.
pub(super) type TrialFigures = [Option<f64>; 3];

pub(super) struct Matched<'a> {
    pub suite: &'a SuiteResult,
    pub variant: &'a VariantResult,
    /// The variant's name in the baseline.
    pub name: &'a Arc<str>,
    pub accepted: &'a AcceptedVariant,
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
    pub fn cases(&self) -> impl Iterator<Item = (usize, &'a CaseResult, &'a AcceptedCase)> + Clone {
        let sides = self.variant.cases.iter().zip(&self.pairs).enumerate();
        sides.filter_map(|(at, (case, pair))| {
            Some((at, case, pair.filter(|_| !case.trials.is_empty())?.entry))
        })
    }

    /// The trial's figures, as far as `entry` has the like.
    pub fn figures_now(&self, trial: &Trial, entry: &AcceptedCase) -> TrialFigures {
        let tally = if entry.has_all_tokens() { trial.figures.spent() } else { trial.figures.rounds };
        let cost = match entry.has_whole_cost() {
            true => self.whole_cost(&spend_by_model([trial]), entry),
            false => {
                let rounds = trial.figures.models.iter().filter(|used| !used.is_auxiliary);
                let cost = |used: &ModelUse| {
                    // Format 1 knows no service tiers.
                    let ordinary =
                        entry.holds_only_rounds.then(|| self.rates(&used.model.to_string())).flatten();
                    of_tokens(used.tally.usage, ordinary.or_else(|| self.rates(&used.priced_as())))
                };
                rounds.map(cost).sum()
            }
        };
        [Some(tally.calls as f64), tally.usage.map(|usage| usage.total() as f64), cost]
    }

    /// One for each accepted trial.
    pub fn figures_before(&self, entry: &AcceptedCase) -> Vec<TrialFigures> {
        // Usage is kept for the whole case, and each trial's part is that of its cost, or else its tokens.
        let costs: Option<Vec<f64>> = entry.trials.iter().map(|trial| trial.cost.map(Usd::dollars)).collect();
        let parts = costs.or_else(|| entry.trials.iter().map(|trial| Some(trial.tokens? as f64)).collect());
        let whole: f64 = parts.iter().flatten().sum();
        let cost = match entry.has_whole_cost() {
            true => self.whole_cost(&entry.usage, entry),
            false => cost_of_rounds(entry, |model| self.rates(model)),
        };
        let auxiliary = entry.usage.iter().filter(|spend| spend.is_auxiliary && entry.has_all_tokens());
        let auxiliary: f64 = auxiliary.filter_map(|spend| Some(spend.usage?.total() as f64)).sum();
        let figures = entry.trials.iter().enumerate().map(|(at, trial)| {
            let part = match &parts {
                Some(parts) if whole > 0.0 => parts[at] / whole,
                _ => 1.0 / entry.trials.len() as f64,
            };
            [
                Some(trial.rounds as f64),
                trial.tokens.map(|tokens| tokens as f64 + auxiliary * part),
                cost.map(|cost| cost * part),
            ]
        });
        figures.collect()
    }

    /// The tokens and the cost of a worker's start.
    pub fn figures_of_start(&self, start: &[ModelSpend], entry: &AcceptedCase) -> [Option<f64>; 2] {
        let tokens = start.iter().map(|spend| Some(spend.usage?.total() as f64)).sum();
        [tokens, self.whole_cost(start, entry)]
    }

    /// Both sides are priced at the run's rates, so that a change of price is no change of cost.
    fn rates(&self, model: &str) -> Option<Rates> {
        let now = self.models.get(model).and_then(|seen| seen.rates);
        Rates::first_known(now, self.accepted.rates.get(model).copied())
    }

    /// A provider's own charge stands, unless the other side was priced by rates.
    fn whole_cost(&self, spend: &[ModelSpend], entry: &AcceptedCase) -> Option<f64> {
        let cost = |ModelSpend { model, usage, cost, beyond_tokens, .. }: &ModelSpend| {
            let (cost, BeyondTokens { searches, extra, is_billed }) = ((*cost)?, *beyond_tokens);
            let is_billed_throughout = is_billed
                && self.models.get(model).is_none_or(|seen| seen.is_billed)
                && entry.usage.iter().all(|other| other.model != *model || other.beyond_tokens.is_billed);
            let rated = || {
                let rates = self.rates(model).filter(|_| !is_billed_throughout)?;
                Some(rates.cost((*usage)?) + rates.cost_of_searches(searches)? + extra)
            };
            Some(rated().unwrap_or(cost).dollars())
        };
        spend.iter().map(cost).sum()
    }

    /// Whether the trial lacks the tokens, and the cost, that `entry` has.
    pub fn lacks(&self, trial: &Trial, entry: &AcceptedCase) -> [bool; 2] {
        let [_, tokens, cost] = self.figures_now(trial, entry);
        let had_cost = entry.has_whole_cost()
            || !entry.usage.is_empty()
                && cost_of_rounds(entry, |model| self.accepted.rates.get(model).copied()).is_some();
        let mut rounds = trial.figures.models.iter().filter(|used| !used.is_auxiliary);
        let lost_price = rounds.any(|used| used.rates.is_none() && used.tally.cost.is_none());
        [
            tokens.is_none() && entry.trials.iter().all(|trial| trial.tokens.is_some()),
            had_cost && (cost.is_none() || lost_price),
        ]
    }
}

/// Where the baseline has no figure for the rest, the gate still holds the rounds' own tokens to theirs.
fn cost_of_rounds(entry: &AcceptedCase, rates: impl Fn(&str) -> Option<Rates>) -> Option<f64> {
    let rounds = entry.usage.iter().filter(|spend| !spend.is_auxiliary);
    rounds.map(|spend| of_tokens(spend.usage, rates(&spend.model))).sum()
}

fn of_tokens(usage: Option<Usage>, rates: Option<Rates>) -> Option<f64> {
    match usage? {
        usage if usage.total() == 0 => Some(0.0),
        usage => Some(rates?.cost(usage).dollars()),
    }
}
