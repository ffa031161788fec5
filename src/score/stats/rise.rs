//! Whether a figure, summed over the cases' means, rose by more than noise explains.

use statrs::distribution::{ContinuousCDF, StudentsT};

/// Small beside the pass rate's share of false alarms, as rounds, tokens and cost each get it.
const FALSE_ALARMS: f64 = 0.005;

/// One case's figure on one side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mean {
    pub value: f64,
    count: f64,
    /// Of one trial; `None` when there is only one.
    variance: Option<f64>,
}

impl Mean {
    /// `None` when any value is unknown.
    pub fn of(values: impl Iterator<Item = Option<f64>>) -> Option<Self> {
        let (mut count, mut mean, mut squares) = (0.0, 0.0, 0.0);
        for value in values {
            let value = value?;
            let off = value - mean;
            count += 1.0;
            mean += off / count;
            squares += off * (value - mean);
        }
        Some(Self { value: mean, count, variance: (count > 1.0).then(|| squares / (count - 1.0)) })
    }
}

/// Welch's test, stratified by case.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rise {
    pub before: f64,
    pub after: f64,
    variance: f64,
    /// The denominator of Satterthwaite's degrees of freedom.
    uncertainty: f64,
}

impl Rise {
    /// A case that cannot differ, because both sides are the same samples.
    pub fn add_unchanged(&mut self, value: f64) {
        self.before += value;
        self.after += value;
    }

    pub fn add(&mut self, before: Mean, after: Mean) {
        self.before += before.value;
        self.after += after.value;
        for (side, other) in [(before, after), (after, before)] {
            let Some(variance) = side.variance else { continue };
            // A side with one trial is taken to be as noisy as the other.
            let part = variance / side.count + if other.variance.is_none() { variance } else { 0.0 };
            self.variance += part;
            self.uncertainty += part * part / (side.count - 1.0);
        }
    }

    /// The one-sided p-value; `None` when the trials show no noise to test against.
    pub fn p(&self) -> Option<f64> {
        let law = StudentsT::new(0.0, 1.0, self.variance * self.variance / self.uncertainty).ok()?;
        Some(law.sf((self.after - self.before) / self.variance.sqrt()))
    }

    pub fn is_beyond_noise(&self) -> bool {
        self.p().is_none_or(|p| p <= FALSE_ALARMS)
    }
}
