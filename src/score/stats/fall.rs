//! Whether passes fell by more than noise explains.
//!
//! If nothing changed, a case's passes are as likely to lie in any of its trials as in any other,
//! before or after. Every chance here is exact under that shuffling, so it holds at any number of
//! trials and however unlike the cases are.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::factorial::ln_binomial;

use super::Passes;

/// The chance of a false alarm from all the tests together.
const FALSE_ALARMS: f64 = 0.05;
/// How much of it the rules for one, two and three collapsed cases may take. What they cannot use,
/// since counts are whole numbers, goes to the test across the suite.
const COLLAPSE_SHARES: [f64; 3] = [0.02, 0.005, 0.005];
/// Past this many possible totals the normal curve is as good as the exact sum, and far cheaper.
const EXACT_TOTALS: usize = 2000;
/// Lets a chance that equals its limit, such as 1/20, count as within it.
const SLACK: f64 = 1.0 + 1e-9;

/// One case on both sides.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stratum {
    pub before: Passes,
    pub after: Passes,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fall {
    /// The p-value of a fall across the suite, when it is significant.
    pub across_suite: Option<f64>,
    /// The index and p-value of each stratum that fell by itself.
    pub collapsed: Vec<(usize, f64)>,
}

impl Fall {
    pub fn of(strata: &[Stratum]) -> Self {
        let shuffles = Shuffles::of(strata);
        let own: Vec<f64> = strata.iter().map(|stratum| shuffles.p_of(stratum)).collect();
        let mut thresholds: Vec<f64> = shuffles.0.values().flat_map(|kind| &kind.at_most).copied().collect();
        thresholds.sort_by(f64::total_cmp);

        let (mut level, mut cutoff) = (FALSE_ALARMS, f64::NEG_INFINITY);
        for (others, share) in COLLAPSE_SHARES.into_iter().enumerate() {
            let size = |threshold| shuffles.chance_of_more_than(others, threshold);
            let allowed = thresholds.partition_point(|&threshold| size(threshold) <= share * SLACK);
            let Some(&threshold) = thresholds[..allowed].last() else { continue };
            level -= size(threshold);
            if own.iter().filter(|&&p| p < 1.0 && p <= threshold).count() > others {
                cutoff = cutoff.max(threshold);
            }
        }
        let fell = |stratum: &Stratum| stratum.after.rate() < stratum.before.rate();
        Self {
            across_suite: Some(shuffles.p_of_total(strata)).filter(|&p| p <= level * SLACK),
            collapsed: own
                .into_iter()
                .enumerate()
                .filter(|&(at, p)| p <= cutoff && fell(&strata[at]))
                .collect(),
        }
    }
}

/// The one-sided p-value of the exact Cochran-Mantel-Haenszel test.
pub fn p_of_fall(strata: &[Stratum]) -> f64 {
    Shuffles::of(strata).p_of_total(strata)
}

/// The one-sided p-value of Fisher's exact test.
pub fn p_of_one_fall(stratum: Stratum) -> f64 {
    Kind::new(Margins::of(&stratum)).at_most.get(excess(&stratum)).copied().unwrap_or(1.0)
}

/// How far the passes after lie below what shuffling gives on average.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shortfall {
    pub passes: f64,
    /// The same in standard deviations.
    pub z: f64,
}

impl Shortfall {
    pub fn of(strata: &[Stratum]) -> Self {
        let (mut passes, mut variance) = (0.0, 0.0);
        for Stratum { before, after } in strata {
            let all = *before + *after;
            let (rate, trials) = (all.rate(), all.trials as f64);
            passes += rate * after.trials as f64 - after.passes as f64;
            variance += rate * (1.0 - rate) * (before.trials * after.trials) as f64 / (trials - 1.0);
        }
        Self { passes, z: if variance > 0.0 { passes / f64::sqrt(variance) } else { 0.0 } }
    }
}

/// What shuffling keeps fixed: the trials on each side and the passes on both.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Margins {
    before: usize,
    after: usize,
    passes: usize,
}

impl Margins {
    fn of(Stratum { before, after }: &Stratum) -> Self {
        Self { before: before.trials, after: after.trials, passes: before.passes + after.passes }
    }

    /// The fewest passes that can lie after.
    fn fewest(self) -> usize {
        self.passes.saturating_sub(self.before)
    }
}

/// How many more passes than the fewest possible a stratum has after.
fn excess(stratum: &Stratum) -> usize {
    stratum.after.passes - Margins::of(stratum).fewest()
}

/// The hypergeometric law of that excess, shared by all strata with the same margins.
struct Kind {
    strata: usize,
    exactly: Vec<f64>,
    /// Without the last value, which is 1.
    at_most: Vec<f64>,
}

impl Kind {
    fn new(margins: Margins) -> Self {
        let Margins { before, after, passes } = margins;
        let ways = |of: usize, chosen: usize| ln_binomial(of as u64, chosen as u64);
        let exactly: Vec<f64> = (margins.fewest()..=passes.min(after))
            .map(|late| {
                (ways(after, late) + ways(before, passes - late) - ways(before + after, passes)).exp()
            })
            .collect();
        let running = exactly[..exactly.len() - 1].iter().scan(0.0, |sum, chance| {
            *sum += chance;
            Some(*sum)
        });
        Self { strata: 0, at_most: running.collect(), exactly }
    }

    fn moment(&self, of: impl Fn(f64) -> f64) -> f64 {
        self.exactly.iter().enumerate().map(|(excess, chance)| chance * of(excess as f64)).sum()
    }
}

struct Shuffles(BTreeMap<Margins, Kind>);

impl Shuffles {
    fn of(strata: &[Stratum]) -> Self {
        let mut kinds = BTreeMap::new();
        for margins in strata.iter().map(Margins::of) {
            kinds.entry(margins).or_insert_with(|| Kind::new(margins)).strata += 1;
        }
        Self(kinds)
    }

    /// The kinds that shuffling can change.
    fn telling(&self) -> impl Iterator<Item = &Kind> {
        self.0.values().filter(|kind| !kind.at_most.is_empty())
    }

    /// Fisher's one-sided exact test.
    fn p_of(&self, stratum: &Stratum) -> f64 {
        self.0[&Margins::of(stratum)].at_most.get(excess(stratum)).copied().unwrap_or(1.0)
    }

    /// The chance that more than `count` strata have a p-value at or below `threshold`.
    fn chance_of_more_than(&self, count: usize, threshold: f64) -> f64 {
        let mut so_many = vec![0.0; count + 1];
        so_many[0] = 1.0;
        for kind in self.telling() {
            let reached = kind.at_most.partition_point(|&p| p <= threshold);
            if let Some(&chance) = kind.at_most[..reached].last() {
                (0..kind.strata).for_each(|_| convolve(&mut so_many, &[1.0 - chance, chance]));
            }
        }
        1.0 - so_many.iter().sum::<f64>()
    }

    fn p_of_total(&self, strata: &[Stratum]) -> f64 {
        let observed: usize = strata.iter().map(excess).sum();
        if self.telling().map(|kind| kind.strata * kind.at_most.len()).sum::<usize>() <= EXACT_TOTALS {
            let mut totals = vec![0.0; observed + 1];
            totals[0] = 1.0;
            for kind in self.telling() {
                (0..kind.strata).for_each(|_| convolve(&mut totals, &kind.exactly));
            }
            return totals.iter().sum::<f64>().min(1.0);
        }
        let (mut mean, mut variance) = (0.0, 0.0);
        for kind in self.telling() {
            let own_mean = kind.moment(|excess| excess);
            mean += kind.strata as f64 * own_mean;
            variance += kind.strata as f64 * kind.moment(|excess| (excess - own_mean).powi(2));
        }
        Normal::standard().cdf((observed as f64 + 0.5 - mean) / variance.sqrt())
    }
}

/// Adds a count with the law `added` to one with the law `chances`, dropping totals past its end.
fn convolve(chances: &mut [f64], added: &[f64]) {
    for total in (0..chances.len()).rev() {
        chances[total] = chances[..=total].iter().rev().zip(added).map(|(rest, own)| rest * own).sum();
    }
}

/// Roughly the smallest fall in pass rate, spread over all cases, that is revealed four times in five.
/// Each case comes with its known outcomes, and the samples that a test has of it on each side.
/// `None` when not even a fall to nothing would be.
pub fn detectable_fall(cases: &[(Passes, usize)]) -> Option<f64> {
    // The normal quantiles of the suite test's usual level (4%) and of that power.
    const Z: f64 = 1.751 + 0.842;
    let (mut rates, mut chances, mut squares, mut step) = (0.0, 0.0, 0.0, 0.0);
    for (case, samples) in cases {
        let (passes, known, trials) = (case.passes as f64, case.trials as f64, *samples as f64);
        let square = if case.trials > 1 { case.rate() * (passes - 1.0) / (known - 1.0) } else { passes };
        rates += case.rate();
        chances += 2.0 * case.rate() / trials;
        squares += 2.0 * square / trials;
        step += 1.0 / trials / cases.len() as f64;
    }
    let is_seen = |lost: &f64| {
        let pooled = 1.0 - lost / 2.0;
        lost * rates >= Z * (pooled * chances - pooled * pooled * squares).sqrt() + step / 2.0
    };
    let lost = (1..=1000).map(|thousandths| f64::from(thousandths) / 1000.0).find(is_seen)?;
    Some(lost * rates / cases.len() as f64)
}

/// Roughly the trials of each case, on each side, with which a fall as large as the one in `strata` is
/// significant at `level` four times in five. It is more than they have. `None` when nothing fell.
pub fn trials_to_reveal(strata: &[Stratum], level: f64) -> Option<usize> {
    let rates = || strata.iter().map(|stratum| (stratum.before.rate(), stratum.after.rate()));
    let fall =
        Some(rates().map(|(before, after)| before - after).sum::<f64>()).filter(|fall| *fall > 1e-9)?;
    let variance: f64 =
        rates().map(|(before, after)| (before + after) * (1.0 - (before + after) / 2.0)).sum();
    let z = Normal::standard().inverse_cdf(1.0 - level) + Normal::standard().inverse_cdf(0.8);
    let had = strata.iter().map(|stratum| stratum.after.trials).max()?;
    let roughly = ((variance * (z / fall).powi(2)).ceil() as usize).max(had + 1);
    // The approximation may ask for so few that even the same rates would not pass the exact test.
    const FEW: usize = 10;
    let is_enough = |trials: &usize| {
        let passes = |rate: f64| Passes { passes: (rate * *trials as f64).round() as usize, trials: *trials };
        let expected =
            rates().map(|(before, after)| Stratum { before: passes(before), after: passes(after) });
        *trials >= FEW || p_of_fall(&Vec::from_iter(expected)) <= level
    };
    (roughly..=roughly.max(FEW)).find(is_enough)
}
