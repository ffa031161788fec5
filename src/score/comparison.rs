//! The variants of one suite against each other.

use serde::Serialize;

use super::stats::{self, Stratum};
use super::{Metrics, SuiteResult, VariantResult, VariantScore};

const FALSE_ALARMS: f64 = 0.05;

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
            let p = (!best).then(|| p_of_worse(&suite.variants[at], &suite.variants[order[0]]));
            let p_against_best = p.map(|p| (p * ordered_pairs).min(1.0));
            Some(Rank {
                best,
                frontier: own.cost_per_task.map(|_| !measured.iter().any(|other| dominates(other, own))),
                p_against_best,
                worse_than_best: p_against_best.is_some_and(|p| p <= FALSE_ALARMS),
            })
        };
        let ranks = scores.iter().enumerate().map(rank).collect();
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

fn p_of_worse(variant: &VariantResult, best: &VariantResult) -> f64 {
    let sides = best.cases.iter().zip(&variant.cases);
    let strata =
        sides.filter_map(|(best, own)| Some(Stratum { before: best.passes()?, after: own.passes()? }));
    stats::p_of_fall(&strata.collect::<Vec<_>>())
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
