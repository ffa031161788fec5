//! Settling: which further samples a verdict needs, and what the samples at hand show.
//!
//! Think of each case as two endless lists of samples, one of the present agent and one of the accepted
//! agent. Four rules read those lists from the start, each as far as it needs: one for single cases,
//! one for the pass rate, one for rounds, tokens and cost, and one for graded scores. A rule that reads
//! past what is bought is in doubt, and what it tried to read is the next batch. So the verdict depends on
//! the samples alone, never on the order or the run in which they were bought.

mod case;
mod figures;
mod pass_rate;
mod scores;
mod supply;

pub use case::{CaseFinding, Question};
pub use figures::{RiseFinding, allowed_ratio};
pub use pass_rate::FallFinding;
pub use scores::{Cap, SampledCase, ScoreEvidence, ScoreFinding, allowed_fall, judge_unconfirmed};
pub use supply::{Need, ceiling};

use super::stats::{Passes, Stratum};
use supply::Supply;

/// So many cases in doubt are each settled even when the suite has fallen, to tell which of them broke.
const FEW_CASES: usize = 4;

/// One measured run of a case.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub passed: bool,
    /// It fails no check that the accepted trials passed.
    pub fails_nothing_new: bool,
    /// Rounds, tokens and cost.
    pub figures: [Option<f64>; 3],
}

/// All that is known of a case that the baseline has and the run sampled anew.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// Its index among the variant's cases.
    pub at: usize,
    /// The baseline's trials.
    pub accepted: Vec<Sample>,
    /// The trials of earlier accepted runs.
    pub earlier: Passes,
    /// The extra samples that the accepted run took.
    pub extra: Passes,
    /// The run's trials, then its extra samples.
    pub present: Vec<Sample>,
    pub trials: usize,
    /// The trials of both sides, without any that they share.
    pub unshared: Stratum,
    /// New samples of the accepted agent.
    pub reruns: Vec<Sample>,
    /// Whether the accepted agent can be run; `None` until that is tried.
    pub can_rerun: Option<bool>,
    /// It fails the gate whatever more samples would show.
    pub is_decided: bool,
}

/// What the rules know of the suite.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// The cases of the whole baseline, so that a shard holds each case to the same standard.
    pub cases: usize,
    /// Hardly any accepted case has both passed and failed.
    pub is_quiet: bool,
    /// The most extra samples of a case on each side, if the suite sets that.
    pub confirm: Option<usize>,
    /// No more samples can be had, so each rule decides on what there is.
    pub is_closed: bool,
    /// Some trials are not measured, so more samples would not give the suite a verdict.
    pub is_incomplete: bool,
    /// The share of the suite's false alarms that these cases may raise: less than 1 in a shard.
    pub share: f64,
    /// For rounds, tokens and cost.
    pub tolerances: [f64; 3],
    /// The sum of each figure over the cases that were not sampled anew.
    pub unchanged: [f64; 3],
}

#[derive(Clone, Debug)]
pub struct Settled {
    /// One for each case given.
    pub cases: Vec<CaseFinding>,
    pub fall: FallFinding,
    pub rises: [RiseFinding; 3],
    /// One for each score given.
    pub scores: Vec<ScoreFinding>,
    /// What each case given still lacks.
    pub needs: Vec<Need>,
}

pub fn settle(cases: &[Evidence], scores: &[ScoreEvidence], terms: &Terms) -> Settled {
    let supply = || Supply::new(cases, terms);
    let (mut for_cases, mut for_fall, mut for_rises) = (supply(), supply(), supply());
    let findings: Vec<_> = (0..cases.len()).map(|at| case::settle(at, &mut for_cases)).collect();
    let fall = pass_rate::settle(&mut for_fall);
    let rises = [0, 1, 2].map(|figure| figures::settle(figure, &mut for_rises));
    let mut for_scores = supply();
    let mut extra = |at, count| for_scores.extra(cases.partition_point(|case| case.at < at), count);
    let cap = if terms.confirm.is_some() { Cap::Confirm } else { Cap::Ceiling };
    let share = terms.share / scores.len() as f64;
    let scores: Vec<_> = scores.iter().map(|score| score.settle(share, cap, &mut extra)).collect();

    // Once the gate is red, only single cases are worth more samples, and not if many fell together.
    let has_fallen = matches!(fall, FallFinding::Fell { .. });
    let is_red = has_fallen
        || cases.iter().any(|case| case.is_decided)
        || findings.iter().any(|finding| matches!(finding, CaseFinding::Broken { .. }))
        || rises.iter().any(|rise| matches!(rise, RiseFinding::Rose { .. }))
        || scores.iter().any(|score| matches!(score, ScoreFinding::Fell { .. }));
    let suspects = findings
        .iter()
        .filter(|finding| matches!(finding, CaseFinding::InDoubt(_) | CaseFinding::Broken { .. }));
    let are_cases_open = !has_fallen || terms.confirm.is_some() || suspects.count() <= FEW_CASES;
    let is_open = !is_red && !terms.is_incomplete;
    let counted = [
        (for_cases, are_cases_open),
        (for_fall, is_open || has_fallen),
        (for_rises, is_open),
        (for_scores, is_open),
    ];
    let mut needs = vec![Need::default(); cases.len()];
    for (supply, _) in counted.into_iter().filter(|(_, counts)| *counts) {
        needs.iter_mut().zip(supply.needs).for_each(|(need, more)| *need = need.or(more));
    }
    Settled { cases: findings, fall, rises, scores, needs }
}

fn passes(samples: &[Sample]) -> Passes {
    samples.iter().map(|sample| sample.passed).collect()
}
