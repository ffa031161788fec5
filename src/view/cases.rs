//! One case of a run as the page reads it: its trials, and what settling and `blame` learnt of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use crate::check::Finding;
use crate::report::settling::of;
use crate::report::{causes, graded, phrases};
use crate::score::{CaseResult, CaseScore, Learnt, Passes, Status, SuiteScore, Trial, VariantResult};

#[derive(Serialize)]
pub struct CaseView<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tags: &'a [Arc<str>],
    standing: &'static str,
    why: Option<String>,
    /// Then the extra samples of the present agent.
    trials: Vec<TrialView<'a>>,
    /// The new samples of the accepted agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    reruns: Vec<TrialView<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<Evidence>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    causes: Vec<String>,
}

#[derive(Serialize)]
struct TrialView<'a> {
    status: Status,
    trace: Option<&'a str>,
    rounds: u64,
    output: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    scores: BTreeMap<&'a str, String>,
    findings: &'a [Finding],
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<String>,
    #[serde(skip_serializing_if = "str::is_empty")]
    stderr: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    accepted: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    confirms: bool,
}

/// How often each side passed. One with no samples is `None`.
#[derive(Serialize)]
struct Evidence {
    now: Option<String>,
    accepted: Option<String>,
    record: Option<String>,
    remarks: Vec<String>,
}

impl<'a> CaseView<'a> {
    pub fn of(
        suite: &'a SuiteScore,
        variant: &VariantResult,
        case: &'a CaseResult,
        score: &CaseScore,
    ) -> Self {
        let trials = case.samples().enumerate().map(|(at, trial)| TrialView {
            accepted: suite.accepted_trace(variant, case, trial),
            tools: phrases::other_tools(score, trial).filter(|_| trial.status == Status::Fail),
            confirms: at >= case.trials.len(),
            ..TrialView::of(trial)
        });
        Self {
            name: &case.name,
            tags: &case.tags,
            standing: score.standing.name(),
            why: phrases::standing(case, score),
            trials: trials.collect(),
            reruns: case.reruns.iter().map(TrialView::of).collect(),
            evidence: score.learnt.as_ref().map(|learnt| Evidence::of(score, learnt)),
            causes: causes::of_case(case).collect(),
        }
    }
}

impl<'a> TrialView<'a> {
    fn of(trial: &'a Trial) -> Self {
        Self {
            status: trial.status,
            trace: trial.trace.as_deref(),
            rounds: trial.figures.rounds.calls,
            output: &trial.output,
            scores: trial.scores().into_iter().map(|(name, score)| (name, graded::number(score))).collect(),
            findings: &trial.findings,
            tools: None,
            stderr: &trial.stderr,
            accepted: None,
            problem: phrases::problem(trial),
            confirms: false,
        }
    }
}

impl Evidence {
    fn of(score: &CaseScore, learnt: &Learnt) -> Self {
        let side = |passes: Passes| (passes.trials > 0).then(|| of(passes));
        let counted = (!score.new_failures.is_empty())
            .then(|| format!("These count the samples that pass {}.", phrases::checks(&score.new_failures)));
        let no_reruns =
            learnt.no_reruns.as_ref().map(|why| format!("The accepted agent cannot be run: {why}."));
        Self {
            now: side(learnt.now),
            accepted: side(learnt.accepted),
            record: side(learnt.record),
            remarks: counted.into_iter().chain(no_reruns).collect(),
        }
    }
}
