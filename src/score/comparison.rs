//! The variants of one suite against each other.

use serde::Serialize;

use super::stats::{self, Stratum};
use super::{Metrics, SuiteResult, VariantResult, VariantScore};
use crate::chat::Usd;

pub(super) const FALSE_ALARMS: f64 = 0.05;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    /// One for each variant, in the result's order; `None` for one that is not fully measured.
    pub ranks: Vec<Option<Rank>>,
    /// The indices of the variants: highest pass rate first, then cheapest, with unknowns last.
    pub order: Vec<usize>,
    /// The indices of the cases that some variants pass more often than others, widest gap first.
    pub disagreements: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rank {
    pub best: bool,
    /// No other variant is as good and as cheap, and better in one. `None` when its cost is unknown.
    pub frontier: Option<bool>,
    /// Two-sided, and corrected for the number of pairs, since the best is picked after the fact.
    pub p_against_best: Option<f64>,
    /// It passes less often than the best by more than noise explains.
    pub worse_than_best: bool,
    /// Present for the cheapest variant that is within noise of the best.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Choice {
    /// Against the best.
    pub saving_per_task_usd: Usd,
    /// `None` for the best itself.
    pub to_separate: Option<Separation>,
}

/// What it would take to show that the choice is worse than the best, if their gap is as it was measured.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Separation {
    pub trials_per_case: usize,
    /// For each of the two.
    pub more_trials: usize,
    /// For both.
    pub cost_usd: Usd,
}

impl Comparison {
    pub(super) fn of(suite: &SuiteResult, scores: &[VariantScore]) -> Self {
        let key = |at: &usize| {
            let metrics = scores[*at].metrics.as_ref();
            let cost = metrics.and_then(|metrics| metrics.cost_per_task);
            // The bits of non-negative floats sort as the floats do.
            (std::cmp::Reverse(metrics.map(|metrics| rate(metrics).to_bits())), cost.is_none(), cost)
        };
        let mut order: Vec<usize> = (0..scores.len()).collect();
        order.sort_by_key(key);
        let measured: Vec<&Metrics> = scores.iter().filter_map(|score| score.metrics.as_ref()).collect();
        let ordered_pairs = (measured.len() * measured.len().saturating_sub(1)) as f64;
        let rank = |(at, score): (usize, &VariantScore)| {
            let own = score.metrics.as_ref()?;
            let best = at == order[0];
            let p =
                (!best).then(|| stats::p_of_fall(&strata(&suite.variants[at], &suite.variants[order[0]])));
            let p_against_best = p.map(|p| (p * ordered_pairs).min(1.0));
            Some(Rank {
                best,
                frontier: own.cost_per_task.map(|_| !measured.iter().any(|other| dominates(other, own))),
                p_against_best,
                worse_than_best: p_against_best.is_some_and(|p| p <= FALSE_ALARMS),
                choice: None,
            })
        };
        let mut ranks: Vec<_> = scores.iter().enumerate().map(rank).collect();
        if let Some((at, choice)) = choose(suite, scores, &order, &ranks, FALSE_ALARMS / ordered_pairs) {
            ranks[at] = ranks[at].map(|rank| Rank { choice: Some(choice), ..rank });
        }
        Self { ranks, order, disagreements: disagreements(&suite.variants) }
    }
}

/// Rounded, so that the order of a sum cannot break a tie.
fn rate(metrics: &Metrics) -> f64 {
    (metrics.pass_rate * 1e12).round()
}

fn dominates(one: &Metrics, other: &Metrics) -> bool {
    let (Some(cost), Some(other_cost)) = (one.cost_per_task, other.cost_per_task) else { return false };
    cost <= other_cost && rate(one) >= rate(other) && (cost < other_cost || rate(one) > rate(other))
}

fn strata(variant: &VariantResult, best: &VariantResult) -> Vec<Stratum> {
    let sides = best.cases.iter().zip(&variant.cases);
    sides.filter_map(|(best, own)| Some(Stratum { before: best.passes()?, after: own.passes()? })).collect()
}

/// There is no choice while a variant that could be it is not measured, or has no known cost.
fn choose(
    suite: &SuiteResult,
    scores: &[VariantScore],
    order: &[usize],
    ranks: &[Option<Rank>],
    level: f64,
) -> Option<(usize, Choice)> {
    let best = *order.first().filter(|best| scores[**best].counts.pass > 0)?;
    let cost = |at: usize| scores[at].metrics.as_ref()?.cost_per_task;
    let rivals = order.iter().copied().filter(|at| ranks[*at].is_none_or(|rank| !rank.worse_than_best));
    // On a small suite, even a variant that passes nothing is within noise.
    let rivals = rivals.filter(|at| ranks[*at].is_none() || scores[*at].counts.pass > 0);
    if rivals.clone().eq([best]) && ranks.iter().all(Option::is_some) {
        // Its cost decides nothing, so it need not be known.
        return Some((best, Choice { saving_per_task_usd: Usd::default(), to_separate: None }));
    }
    let rivals: Vec<(usize, Usd)> = rivals.map(|at| Some((at, cost(at)?))).collect::<Option<_>>()?;
    let (at, own_cost) = rivals.into_iter().min_by_key(|(_, cost)| *cost)?;
    let (best_cost, strata) = (cost(best)?, strata(&suite.variants[at], &suite.variants[best]));
    let to_separate = stats::trials_to_reveal(&strata, level).map(|trials_per_case| {
        let more_trials = strata.iter().map(|case| trials_per_case.saturating_sub(case.after.trials)).sum();
        let cost_usd = Usd::from((best_cost + own_cost).dollars() * more_trials as f64);
        Separation { trials_per_case, more_trials, cost_usd }
    });
    Some((at, Choice { saving_per_task_usd: best_cost.saturating_sub(own_cost), to_separate }))
}

fn disagreements(variants: &[VariantResult]) -> Vec<usize> {
    let [first, _, ..] = variants else { return Vec::new() };
    let gap = |at: usize| {
        let rates = variants.iter().filter_map(|variant| Some(variant.cases.get(at)?.passes()?.rate()));
        let gap = rates.clone().reduce(f64::max)? - rates.reduce(f64::min)?;
        (gap > 0.0).then_some((at, gap))
    };
    let mut gaps: Vec<(usize, f64)> = (0..first.cases.len()).filter_map(gap).collect();
    gaps.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    gaps.into_iter().map(|(at, _)| at).collect()
}
