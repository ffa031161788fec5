//! Pass rates. Every case weighs the same, however many trials it has.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Add;

use serde::{Deserialize, Serialize};
use statrs::function::factorial::ln_binomial;

/// The 97.5th percentile of the normal distribution.
const Z_95: f64 = 1.959_963_984_540_054;

/// How often one case passed. `trials` is at least 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Passes {
    pub passes: usize,
    pub trials: usize,
}

impl Passes {
    pub fn rate(self) -> f64 {
        self.passes as f64 / self.trials as f64
    }

    pub fn is_mixed(self) -> bool {
        self.passes > 0 && self.passes < self.trials
    }

    /// In how many orders these outcomes can come.
    pub(crate) fn orders(self) -> f64 {
        ln_binomial(self.trials as u64, self.passes as u64).exp()
    }
}

impl Add for Passes {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { passes: self.passes + other.passes, trials: self.trials + other.trials }
    }
}

/// A Beta law for the chances with which cases pass.
#[derive(Clone, Copy, Debug)]
pub struct Chances(pub f64, pub f64);

impl Chances {
    /// How likely such a case is to give these outcomes in one given order.
    pub fn of(self, Passes { passes, trials }: Passes) -> f64 {
        let next = |seen: usize| {
            let alike = if seen < passes { self.0 + seen as f64 } else { self.1 + (seen - passes) as f64 };
            alike / (self.0 + self.1 + seen as f64)
        };
        (0..trials).map(next).product()
    }

    /// How likely such a case is to pass after these outcomes.
    pub fn next(self, Passes { passes, trials }: Passes) -> f64 {
        (self.0 + passes as f64) / (self.0 + self.1 + trials as f64)
    }
}

impl FromIterator<bool> for Passes {
    fn from_iter<I: IntoIterator<Item = bool>>(outcomes: I) -> Self {
        outcomes.into_iter().fold(Self::default(), |sum, passed| Self {
            passes: sum.passes + usize::from(passed),
            trials: sum.trials + 1,
        })
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.passes, self.trials)
    }
}

/// The mean of the cases' rates; exactly passes over trials when all have as many trials.
pub fn pass_rate(cases: &[Passes]) -> f64 {
    let mut by_trials = BTreeMap::<usize, usize>::new();
    for case in cases {
        *by_trials.entry(case.trials).or_default() += case.passes;
    }
    by_trials.into_iter().map(|(trials, passes)| passes as f64 / (trials * cases.len()) as f64).sum()
}

/// A 95% Wilson interval, with the trials discounted by how alike those of one case are.
pub fn interval(cases: &[Passes]) -> [f64; 2] {
    let rate = pass_rate(cases);
    let clusters = cases.len() as f64;
    let size = if cases.len() > 1 && rate > 0.0 && rate < 1.0 {
        let squares: f64 = cases.iter().map(|case| (case.rate() - rate).powi(2)).sum();
        let variance = squares / (clusters * (clusters - 1.0));
        let trials: usize = cases.iter().map(|case| case.trials).sum();
        (rate * (1.0 - rate) / variance).clamp(clusters, trials as f64)
    } else {
        clusters
    };
    let pull = Z_95 * Z_95 / size;
    let centre = (rate + pull / 2.0) / (1.0 + pull);
    let reach = Z_95 * ((rate * (1.0 - rate) + pull / 4.0) / size).sqrt() / (1.0 + pull);
    [(centre - reach).clamp(0.0, rate), (centre + reach).clamp(rate, 1.0)]
}

/// For each k from 1 up to the fewest trials of any case: the chance that k trials all pass.
pub fn pass_hat_k(cases: &[Passes]) -> Vec<f64> {
    starting_at_rate(all_drawn(cases, |case| case.passes), cases)
}

/// Likewise, the chance that at least one of k trials passes.
pub fn pass_at_k(cases: &[Passes]) -> Vec<f64> {
    let all_fail = all_drawn(cases, |case| case.trials - case.passes);
    starting_at_rate(all_fail.into_iter().map(|chance| 1.0 - chance).collect(), cases)
}

/// Keeps rounding from making k = 1 differ from the pass rate.
fn starting_at_rate(mut chances: Vec<f64>, cases: &[Passes]) -> Vec<f64> {
    if let Some(first) = chances.first_mut() {
        *first = pass_rate(cases);
    }
    chances
}

/// The mean over cases of C(marked, k) / C(trials, k).
fn all_drawn(cases: &[Passes], marked: impl Fn(&Passes) -> usize) -> Vec<f64> {
    let mut sums = vec![0.0; cases.iter().map(|case| case.trials).min().unwrap_or(0)];
    for case in cases {
        let mut chance = 1.0;
        for (drawn, sum) in sums.iter_mut().enumerate() {
            chance *= marked(case).saturating_sub(drawn) as f64 / (case.trials - drawn) as f64;
            *sum += chance;
        }
    }
    sums.into_iter().map(|sum| sum / cases.len() as f64).collect()
}

/// Interpolates linearly between the two nearest of `sorted`.
pub fn percentile(sorted: &[u64], fraction: f64) -> Option<f64> {
    let rank = sorted.len().checked_sub(1)? as f64 * fraction;
    let (below, above) = (sorted[rank.floor() as usize] as f64, sorted[rank.ceil() as usize] as f64);
    Some(below + (above - below) * rank.fract())
}
