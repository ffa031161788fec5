//! What the trials of a variant, or of a tag, add up to.

use serde::Serialize;

use super::stats::{self, Passes};
use super::{CaseResult, Status, Trial};
use crate::chat::Usd;
use crate::trace::Tally;

/// Trials by status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub pass: usize,
    pub fail: usize,
    pub stale: usize,
    pub missing: usize,
    pub error: usize,
}

impl Counts {
    pub fn of<'a>(trials: impl IntoIterator<Item = &'a Trial>) -> Self {
        let mut counts = Self::default();
        for trial in trials {
            *match trial.status {
                Status::Pass => &mut counts.pass,
                Status::Fail => &mut counts.fail,
                Status::Stale => &mut counts.stale,
                Status::Missing => &mut counts.missing,
                Status::Error => &mut counts.error,
            } += 1;
        }
        counts
    }

    pub fn unmeasured(&self) -> usize {
        self.stale + self.missing + self.error
    }

    pub fn total(&self) -> usize {
        self.pass + self.fail + self.unmeasured()
    }

    /// Such as "3 stale, 1 in error".
    pub fn unmeasured_in_words(&self) -> String {
        let parts = [(self.stale, "stale"), (self.missing, "missing"), (self.error, "in error")];
        let words =
            parts.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!("{count} {kind}"));
        words.collect::<Vec<_>>().join(", ")
    }
}

/// Exists only when every trial is measured: the trials that happen to be are no fair sample.
#[derive(Clone, Debug, PartialEq)]
pub struct Metrics {
    pub pass_rate: f64,
    /// 95%, with a case's trials as one cluster.
    pub interval: [f64; 2],
    pub pass_hat_k: Vec<f64>,
    pub pass_at_k: Vec<f64>,
    pub mean_rounds: f64,
    /// The agent's rounds, over all trials.
    pub total: Tally,
    pub tokens_per_task: Option<f64>,
    pub cost_per_task: Option<Usd>,
    /// `None` also when nothing passed.
    pub cost_per_pass: Option<Usd>,
    pub latency_p50_ms: Option<f64>,
    pub latency_p95_ms: Option<f64>,
}

impl Metrics {
    pub(super) fn of<'a>(
        cases: impl Iterator<Item = &'a CaseResult> + Clone,
        counts: Counts,
    ) -> Option<Self> {
        if counts.unmeasured() > 0 || counts.total() == 0 {
            return None;
        }
        let trials = cases.clone().flat_map(|case| &case.trials);
        let cases: Vec<Passes> = cases.filter_map(CaseResult::passes).collect();
        let total = trials.clone().fold(Tally::default(), |sum, trial| sum + trial.figures.spent());
        let latencies: Option<Vec<u64>> = trials.map(|trial| trial.figures.latency_ms).collect();
        let mut latencies = latencies.unwrap_or_default();
        latencies.sort_unstable();
        let cost_per = |count: usize| {
            total.cost.filter(|_| count > 0).map(|cost| Usd::from(cost.dollars() / count as f64))
        };
        Some(Self {
            pass_rate: stats::pass_rate(&cases),
            interval: stats::interval(&cases),
            pass_hat_k: stats::pass_hat_k(&cases),
            pass_at_k: stats::pass_at_k(&cases),
            mean_rounds: total.calls as f64 / counts.total() as f64,
            total,
            tokens_per_task: total.usage.map(|usage| usage.total() as f64 / counts.total() as f64),
            cost_per_task: cost_per(counts.total()),
            cost_per_pass: cost_per(counts.pass),
            latency_p50_ms: stats::percentile(&latencies, 0.5),
            latency_p95_ms: stats::percentile(&latencies, 0.95),
        })
    }
}
