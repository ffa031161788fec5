//! Whether a figure such as tokens rose, when most cases have only a sample or two.
//!
//! Such figures vary in proportion to their size, so noise is measured on their logarithms, and cases
//! with repeated samples speak for those without.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// One case's figure on both sides.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    means: [f64; 2],
    counts: [f64; 2],
    /// Of the means.
    log_ratio: f64,
    /// Of each sample's logarithm around those of its side.
    squares: f64,
}

impl Change {
    /// Neither side may be empty.
    pub fn of(before: &[f64], after: &[f64]) -> Self {
        let sides = [before, after];
        let counts = sides.map(|side| side.len() as f64);
        let means = sides.map(|side| side.iter().sum::<f64>() / side.len() as f64);
        // Keeps the logarithm of 0 finite.
        let floor = (means[0] + means[1]) * 1e-3 + f64::MIN_POSITIVE;
        let log = |value: &f64| (value + floor).ln();
        let squares = |side: &[f64]| {
            let centre = side.iter().map(log).sum::<f64>() / side.len() as f64;
            side.iter().map(|value| (log(value) - centre).powi(2)).sum::<f64>()
        };
        Self {
            means,
            counts,
            log_ratio: log(&means[1]) - log(&means[0]),
            squares: squares(before) + squares(after),
        }
    }

    /// How much of the change one more sample would take away, if the change is noise.
    pub fn undone_by_one_more(&self) -> f64 {
        (self.means[1] - self.means[0]) / (self.counts[1] + 1.0)
    }

    /// What a unit of `log_ratio` adds to the total.
    fn weight(&self) -> f64 {
        if self.log_ratio.abs() < 1e-9 {
            self.means[0]
        } else {
            (self.means[1] - self.means[0]) / self.log_ratio
        }
    }
}

/// The sums over a suite's cases.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changes {
    pub before: f64,
    pub after: f64,
    /// The variance of `after - before`, in units of the variance of one sample's logarithm.
    spread: f64,
    /// Each of these is weighted by the case's part in that variance.
    squares: f64,
    freedom: f64,
    uncertainty: f64,
}

impl Changes {
    pub fn of<'a>(cases: impl IntoIterator<Item = &'a Change>) -> Self {
        let mut sums = Self::default();
        for case in cases {
            let (weight, [before, after]) = (case.weight().powi(2), case.counts);
            let freedom = before + after - 2.0;
            sums.before += case.means[0];
            sums.after += case.means[1];
            sums.spread += weight * (1.0 / before + 1.0 / after);
            sums.squares += weight * case.squares;
            sums.freedom += weight * freedom;
            sums.uncertainty += weight * weight * freedom;
        }
        sums
    }

    /// Satterthwaite's degrees of freedom for the noise among repeated samples.
    pub fn repeats(&self) -> f64 {
        if self.uncertainty > 0.0 { self.freedom * self.freedom / self.uncertainty } else { 0.0 }
    }

    /// The total's rise in standard deviations, given that of one sample's logarithm.
    pub fn z(&self, noise: f64) -> f64 {
        (self.after - self.before) / (self.spread.sqrt() * noise)
    }

    /// The one-sided p-value of the total's rise against that noise; `None` without repeats.
    pub fn p_against_repeats(&self) -> Option<f64> {
        let law = StudentsT::new(0.0, 1.0, self.repeats()).ok()?;
        Some(if self.squares > 0.0 { law.sf(self.z((self.squares / self.freedom).sqrt())) } else { 0.0 })
    }
}

/// What the cases show when each counts alike, whatever its size. It needs no repeats.
#[derive(Clone, Copy, Debug)]
pub struct Typical {
    /// The median of the cases' ratios, after to before.
    pub ratio: f64,
    /// Wilcoxon's one-sided p-value: the chance of so many rising so far, if each was as likely to fall.
    pub p: f64,
    /// The standard deviation of one sample's logarithm, if the cases differ from the median by noise alone.
    pub noise: f64,
}

impl Typical {
    pub fn of<'a>(cases: impl Iterator<Item = &'a Change>) -> Option<Self> {
        let mut cases: Vec<&Change> = cases.collect();
        let middle = median(cases.iter().map(|case| case.log_ratio).collect())?;
        let distance = |case: &&Change| {
            (case.log_ratio - middle).abs() / (1.0 / case.counts[0] + 1.0 / case.counts[1]).sqrt()
        };
        // Half of a normal law lies within 0.6745 standard deviations.
        let noise = median(cases.iter().map(distance).collect())? / 0.6745;

        cases.retain(|case| case.log_ratio.abs() > 1e-9);
        cases.sort_by(|one, other| one.log_ratio.abs().total_cmp(&other.log_ratio.abs()));
        let (mut below, mut signed, mut squares) = (0.0, 0.0, 0.0);
        for tied in cases.chunk_by(|one, other| other.log_ratio.abs() - one.log_ratio.abs() < 1e-9) {
            let (count, signs) =
                (tied.len() as f64, tied.iter().map(|case| case.log_ratio.signum()).sum::<f64>());
            let rank = below + (count + 1.0) / 2.0;
            (below, signed, squares) = (below + count, signed + rank * signs, squares + rank * rank * count);
        }
        let p = if squares > 0.0 { Normal::standard().sf(signed / f64::sqrt(squares)) } else { 1.0 };
        Some(Self { ratio: middle.exp(), p, noise })
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
