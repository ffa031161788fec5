//! The score of a whole run.

use std::sync::Arc;

use serde::Serialize;

use super::{Baseline, Comparison, Spending, SuiteResult, VariantResult, VariantScore};

/// In rising order of weight: a measured failure outweighs what is not measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Pass,
    Incomplete,
    Fail,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Fail => 1,
            Self::Incomplete => 3,
        }
    }
}

/// The verdict on a whole run, with the scores that it rests on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunScore {
    pub verdict: Verdict,
    pub suites: Vec<SuiteScore>,
    pub spending: Spending,
    /// `false` for a comparison, which never fails.
    pub gate: bool,
    /// The words of the command line that chose cases, models and trials, for suggested commands to repeat.
    pub flags: Vec<String>,
}

/// One suite's results, with a score for each variant.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SuiteScore {
    pub result: SuiteResult,
    pub baseline: Option<Baseline>,
    /// One for each variant of the result, in its order.
    pub scores: Vec<VariantScore>,
    pub comparison: Comparison,
    /// Variants that the baseline has and the suite no longer does.
    pub removed_variants: Vec<Arc<str>>,
}

impl RunScore {
    pub fn new(suites: Vec<(SuiteResult, Option<Baseline>)>, spending: Spending, gate: bool) -> Self {
        let score =
            |(result, baseline): (_, Option<_>)| SuiteScore::new(result, baseline.filter(|_| gate), gate);
        let mut run = Self {
            verdict: Verdict::Pass,
            suites: suites.into_iter().map(score).collect(),
            spending,
            gate,
            flags: Vec::new(),
        };
        let worst = run.suites.iter().flat_map(|suite| &suite.scores).map(|score| score.verdict).max();
        run.verdict = worst.filter(|_| !run.ran_nothing()).unwrap_or(Verdict::Incomplete);
        run
    }

    /// Whether no case was selected, or every one is skipped.
    pub fn ran_nothing(&self) -> bool {
        self.suites.iter().flat_map(|suite| &suite.scores).all(|score| score.counts.total() == 0)
    }
}

impl SuiteScore {
    fn new(result: SuiteResult, baseline: Option<Baseline>, gate: bool) -> Self {
        let score = |variant| {
            if gate {
                VariantScore::gated(&result, variant, baseline.as_ref())
            } else {
                VariantScore::ungated(variant)
            }
        };
        let scores: Vec<_> = result.variants.iter().map(score).collect();
        let is_compared = |name: &Arc<str>| {
            scores.iter().any(|score| score.baseline.as_ref().is_some_and(|since| since.variant == *name))
        };
        let accepted =
            baseline.iter().filter(|_| !result.models_overridden).flat_map(|all| all.variants.keys());
        let removed_variants = accepted.filter(|name| !is_compared(name)).cloned().collect();
        Self { comparison: Comparison::of(&result, &scores), result, baseline, scores, removed_variants }
    }

    pub fn variants(&self) -> impl Iterator<Item = (&VariantResult, &VariantScore)> + Clone {
        self.result.variants.iter().zip(&self.scores)
    }
}
