//! The score of a whole run.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::graded;
use super::results::measured;
use super::{
    Baseline, CaseResult, Comparison, Spending, Status, SuiteResult, Trial, VariantResult, VariantScore,
};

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
    /// The git revision that the baselines come from, unless that is the working tree.
    pub baseline_ref: Option<String>,
    pub lost_suites: Vec<LostSuite>,
    /// For a test runner's tests: how to run a file of them, with `{file}` and `{mode}` to fill in.
    pub(crate) runner: Option<String>,
    /// `--failed` chose the cases. Only `run` takes that flag.
    pub(crate) only_failed: bool,
}

/// A suite that has a baseline at `--baseline-ref`, and is no longer where it was.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LostSuite {
    /// Its file at that revision.
    pub path: String,
    /// The suite that has its cases now, and was held to its baseline.
    pub moved_to: Option<String>,
    /// Its critical cases, unless it moved. They fail the gate.
    pub critical: Vec<String>,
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
            baseline_ref: None,
            lost_suites: Vec::new(),
            runner: None,
            only_failed: false,
        };
        let worst = run.suites.iter().flat_map(|suite| &suite.scores).map(|score| score.verdict).max();
        run.verdict = worst
            .filter(|worst| *worst == Verdict::Fail || !run.ran_nothing())
            .unwrap_or(Verdict::Incomplete);
        run
    }

    #[must_use]
    pub fn with_lost_suites(self, lost_suites: Vec<LostSuite>) -> Self {
        let has_critical = lost_suites.iter().any(|suite| !suite.critical.is_empty());
        Self { verdict: if has_critical { Verdict::Fail } else { self.verdict }, lost_suites, ..self }
    }

    /// Whether no case was selected, or every one is skipped.
    pub fn ran_nothing(&self) -> bool {
        self.suites.iter().flat_map(|suite| &suite.scores).all(|score| score.counts.total() == 0)
    }
}

impl SuiteScore {
    fn new(mut result: SuiteResult, baseline: Option<Baseline>, gate: bool) -> Self {
        let score = |variant| {
            if gate {
                VariantScore::gated(&result, variant, baseline.as_ref())
            } else {
                VariantScore::ungated(variant)
            }
        };
        let mut scores: Vec<_> = result.variants.iter().map(score).collect();
        let ranks = graded::ranks(
            &result.variants,
            &scores.iter().map(|score| &score.graded[..]).collect::<Vec<_>>(),
        );
        scores.iter_mut().zip(ranks).for_each(|(score, ranks)| score.graded_ranks = ranks);
        for (variant, score) in result.variants.iter_mut().zip(&scores) {
            drop_unmeasured_extras(variant, score.verdict);
        }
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

    /// The accepted trace to set beside a trial, unless the trial is that very trace. For a failure it is
    /// one that passed, if any did.
    pub(crate) fn accepted_trace(
        &self,
        variant: &VariantResult,
        case: &CaseResult,
        trial: &Trial,
    ) -> Option<&str> {
        let (baseline, is_alone) = (self.baseline.as_ref()?, self.scores.len() == 1);
        let passing = (trial.status == Status::Fail)
            .then(|| baseline.passing_trace_of(is_alone, &variant.name, case, trial.number));
        let id =
            passing.flatten().or_else(|| baseline.trace_of(is_alone, &variant.name, case, trial.number))?;
        (Some(id) != trial.trace.as_deref()).then_some(id)
    }
}

/// An extra sample that is not recorded is reported as a doubt. One in error matters only while it keeps
/// the run from a verdict.
fn drop_unmeasured_extras(variant: &mut VariantResult, verdict: Verdict) {
    for case in &mut variant.cases {
        let kept = measured(&case.confirmations).len();
        let is_error = case.confirmations.get(kept).is_some_and(|next| next.status == Status::Error);
        case.confirmations.truncate(kept + usize::from(is_error && verdict == Verdict::Incomplete));
        case.reruns.retain(|rerun| !matches!(rerun.status, Status::Stale | Status::Missing));
    }
}
