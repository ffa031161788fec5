//! Whether scores fell: a permutation test, stratified by case.
//!
//! If nothing changed, each of a case's samples was as likely to come out on the other side. That holds for
//! scores of any shape, such as a judge's that are nearly always the best one.

use statrs::distribution::{ContinuousCDF, Normal};

const DRAWS: u32 = 10_000;
/// Once so many draws fall as far, the p-value is known well enough.
const ENOUGH: u32 = 200;
/// With so many cases that vary, or a fall of so many standard deviations, the normal law is near enough.
const MANY_CASES: usize = 200;
const PLAIN_Z: f64 = 6.0;

/// To twelve digits, so that equal scores have themselves for a mean.
pub fn rounded(mean: f64) -> f64 {
    format!("{mean:.11e}").parse().unwrap_or(mean)
}

/// `None` for no values.
pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    match values.into_iter().fold((0.0, 0u32), |(sum, count), value| (sum + value, count + 1)) {
        (_, 0) => None,
        (only, 1) => Some(only),
        (sum, count) => Some(rounded(sum / f64::from(count))),
    }
}

/// One case's scores before and after. Neither side is empty.
#[derive(Clone, Debug)]
pub struct Sides(pub [Vec<f64>; 2]);

impl Sides {
    pub fn means(&self) -> [f64; 2] {
        self.0.each_ref().map(|side| side.iter().sum::<f64>() / side.len() as f64)
    }

    /// Whether no two samples of one side differ.
    pub fn is_steady(&self) -> bool {
        self.0.iter().all(|side| side.iter().all(|score| *score == side[0]))
    }

    pub fn repeats(&self) -> usize {
        self.0[0].len() + self.0[1].len() - 2
    }
}

pub struct Shuffle {
    /// For each case that varies: its scores around their mean, scaled so that the sum of those that come
    /// before is the fall of its mean, and how many come before.
    cases: Vec<(Vec<f64>, usize)>,
    fall: f64,
    variance: f64,
}

impl Shuffle {
    pub fn of(cases: &[Sides]) -> Self {
        let mut all = Self { cases: Vec::new(), fall: 0.0, variance: 0.0 };
        for Sides([before, after]) in cases {
            let mut pooled = [&before[..], after].concat();
            if pooled.iter().all(|score| *score == pooled[0]) {
                continue;
            }
            let (first, count) = (before.len() as f64, pooled.len() as f64);
            let (centre, pairs) = (pooled.iter().sum::<f64>() / count, first * (count - first));
            pooled.iter_mut().for_each(|score| *score = (*score - centre) * count / pairs);
            all.fall += pooled[..before.len()].iter().sum::<f64>();
            all.variance +=
                pooled.iter().map(|score| score * score).sum::<f64>() * pairs / count / (count - 1.0);
            all.cases.push((pooled, before.len()));
        }
        all
    }

    /// The fall in standard deviations.
    pub fn z(&self) -> f64 {
        if self.variance > 0.0 { self.fall / self.variance.sqrt() } else { 0.0 }
    }

    /// The one-sided p-value. The draws are seeded, so the same scores always give the same one.
    pub fn p(mut self) -> f64 {
        if self.cases.len() >= MANY_CASES || self.z() > PLAIN_Z {
            return Normal::standard().sf(self.z());
        }
        let (mut random, mut as_far) = (fastrand::Rng::with_seed(1), 0);
        let least = self.fall - self.variance.sqrt() * 1e-9;
        for draw in 1..=DRAWS {
            let mut fall = 0.0;
            for (pooled, before) in &mut self.cases {
                for at in 0..*before {
                    let other = random.u32(at as u32..pooled.len() as u32);
                    pooled.swap(at, other as usize);
                    fall += pooled[at];
                }
            }
            as_far += u32::from(fall >= least);
            if as_far == ENOUGH {
                return f64::from(as_far) / f64::from(draw);
            }
        }
        f64::from(as_far + 1) / f64::from(DRAWS + 1)
    }
}
