//! Whether the mean of a graded score fell.
//!
//! While the mean is past its tolerance, and the fall is too large to dismiss and too small to be sure of,
//! each look adds samples of every case. Choosing the cases that fell would favour lucky baselines.

use std::sync::Arc;

use super::supply::Stock;
use crate::score::stats::{Shuffle, Sides};

/// For each look, shared among the scores. The simulation in the tests shows how many they raise together.
const FALSE_ALARMS: f64 = 0.003;
/// For a test runner's tests, which get one look. Five cases that all fell have a chance of 1 in 32.
const FALSE_ALARMS_OF_TESTS: f64 = 0.04;
/// The z-score below which a fall is dismissed. One case that fell, with a sample a side, has 1.
const DISMISSED: f64 = 0.9;
/// The extra samples of a case at each further look.
const DEPTHS: [usize; 6] = [1, 2, 4, 8, 15, 30];
/// Scores that have not varied by this look, or in this many repeats of those that fell, have no noise.
const STEADY_LOOK: usize = 2;
const STEADY_REPEATS: usize = 30;

/// All that is known of one score, over the cases that have it on both sides.
#[derive(Clone, Debug, Default)]
pub struct ScoreEvidence {
    pub name: Arc<str>,
    pub tolerance: f64,
    /// The sums, before and after, over the cases that were not sampled anew, and how many they are.
    pub fixed: ([f64; 2], usize),
    pub sampled: Vec<SampledCase>,
}

#[derive(Clone, Debug)]
pub struct SampledCase {
    /// Its index among the variant's cases.
    pub at: usize,
    pub trials: Sides,
    /// The extra samples of the accepted agent, and of the present one.
    pub extra: [Vec<Option<f64>>; 2],
}

/// The means are before and after, where extra samples were read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScoreFinding {
    /// Within the tolerance, or no more than noise explains.
    Noise {
        means: Option<[f64; 2]>,
    },
    InDoubt,
    /// Nothing speaks against the fall, but a test runner's samples are too few to tell it from noise.
    Untold,
    Fell {
        means: Option<[f64; 2]>,
    },
}

/// What limits the samples, which decides a fall that is still open when they run out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cap {
    /// The default ceiling, after which the fall is dismissed.
    Ceiling,
    /// The suite sets `confirm`, and so asks that a fall be believed unless the scores show noise.
    Confirm,
    /// A test runner gives one sample. Its user chose no such risk, so the fall must pass a test.
    Runner,
}

/// The margin keeps rounding from failing a fall of exactly the tolerance.
pub fn allowed_fall(before: f64, tolerance: f64) -> f64 {
    before.abs() * (tolerance + 1e-9) + 1e-12
}

impl SampledCase {
    fn sides(&self, depth: usize) -> Sides {
        Sides([0, 1].map(|side| {
            self.trials.0[side].iter().chain(self.extra[side].iter().take(depth).flatten()).copied().collect()
        }))
    }
}

impl ScoreEvidence {
    fn count(&self) -> f64 {
        (self.fixed.1 + self.sampled.len()).max(1) as f64
    }

    /// Before and after, with these sides for the sampled cases.
    pub fn means<'a>(&self, sides: impl Iterator<Item = &'a Sides>) -> [f64; 2] {
        let sums = sides
            .map(Sides::means)
            .fold(self.fixed.0, |sums, means| [sums[0] + means[0], sums[1] + means[1]]);
        sums.map(|sum| sum / self.count())
    }

    /// `share` is this score's part of the false alarms.
    /// `extra` asks for so many extra samples of the case at an index.
    pub(super) fn settle(
        &self,
        share: f64,
        cap: Cap,
        mut extra: impl FnMut(usize, usize) -> Stock,
    ) -> ScoreFinding {
        let mut depths = vec![0; self.sampled.len()];
        for look in 0.. {
            let sides: Vec<Sides> =
                self.sampled.iter().zip(&depths).map(|(case, depth)| case.sides(*depth)).collect();
            let [before, after] = self.means(sides.iter());
            let (means, allowed) =
                ((look > 0).then_some([before, after]), allowed_fall(before, self.tolerance));
            let (cleared, fell) = (ScoreFinding::Noise { means }, ScoreFinding::Fell { means });
            if before - after <= allowed {
                return cleared;
            }
            // The same samples score less, so the check changed, and no other sample bears on it.
            if (self.fixed.0[0] - self.fixed.0[1]) / self.count() > allowed {
                return fell;
            }
            let shuffle = Shuffle::of(&sides);
            if shuffle.z() < DISMISSED {
                return cleared;
            }
            let change = |case: &Sides| case.0[1][0] - case.0[0][0];
            let is_steady = sides.iter().all(Sides::is_steady);
            let repeats: usize = sides.iter().filter(|case| change(case) < 0.0).map(Sides::repeats).sum();
            let alarms = if cap == Cap::Runner { FALSE_ALARMS_OF_TESTS } else { FALSE_ALARMS };
            if is_steady && repeats >= STEADY_REPEATS || shuffle.p() <= alarms * share {
                return fell;
            }
            let (mut is_wanted, mut is_deeper) = (false, false);
            for ((case, sides), depth) in self.sampled.iter().zip(&sides).zip(&mut depths) {
                let is_known = is_steady && look >= STEADY_LOOK && change(sides) == 0.0;
                let most = DEPTHS.get(look).copied().filter(|_| !is_known).unwrap_or(0);
                let mut stocks = (*depth + 1..=most).rev().map(|count| (count, extra(case.at, count)));
                if let Some((count, stock)) = stocks.find(|(_, stock)| *stock != Stock::Unavailable) {
                    (*depth, is_deeper) = (count, true);
                    is_wanted |= stock == Stock::Wanted;
                }
            }
            if is_wanted {
                return ScoreFinding::InDoubt;
            }
            if !is_deeper {
                let shows_no_noise =
                    is_steady && (repeats > 0 || sides.iter().all(|case| change(case) <= 0.0));
                return match cap {
                    Cap::Confirm if shows_no_noise => fell,
                    Cap::Runner if shows_no_noise => ScoreFinding::Untold,
                    _ => cleared,
                };
            }
        }
        unreachable!("the last look returns")
    }
}

/// The rule of `confirm: 0`, on the trials alone.
pub fn judge_unconfirmed(scores: &[ScoreEvidence], share: f64, cap: Cap) -> Vec<ScoreFinding> {
    scores
        .iter()
        .map(|score| score.settle(share / scores.len() as f64, cap, |_, _| Stock::Unavailable))
        .collect()
}
