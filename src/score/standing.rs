//! How one case stands against its baseline entry.

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;

use super::baseline::{AcceptedCase, Paired};
use super::results::{ModelSpend, spend_by_model};
use super::settle::{CaseFinding, Question};
use super::stats::{Passes, Stratum, p_of_one_fall};
use super::{AcceptedAgent, CaseResult, Status, Trial};

/// What the gate makes of one case.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Standing {
    Skipped,
    /// Something is stale, missing, in error or in doubt, and the rest shows no regression.
    Unmeasured,
    Passed,
    /// It passes more often than in the baseline.
    Improved,
    /// It fails as the baseline has it fail.
    KnownFailure,
    /// It passes less often than in the baseline, by no more than noise explains for one case.
    Lower,
    /// It failed on a new sample, and an extra sample passed.
    Flaky,
    /// It newly fails, and so does the accepted agent.
    Drifted,
    /// It has a failed trial in a run that gates nothing.
    Failed,
    Regressed(Regression),
}

/// Why a case fails the gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Regression {
    /// The baseline does not have it, so it must pass.
    New,
    Critical,
    /// A sample that passed now fails, so a check changed.
    SameSample,
    /// It passed, and fails on every new sample.
    Flipped,
    /// It fell by more than noise explains, with this p-value.
    Collapsed(f64),
    /// It was accepted as failing, and now fails another check.
    NewCheck,
    /// It passed, fails now, and is one of so many that the suite's pass rate fell.
    WithSuite,
    /// A committed baseline has it as critical, and the suite skips it.
    SkippedCritical,
}

impl Standing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Unmeasured => "unmeasured",
            Self::Passed => "passed",
            Self::Improved => "improved",
            Self::KnownFailure => "known_failure",
            Self::Lower => "lower",
            Self::Flaky => "flaky",
            Self::Drifted => "drifted",
            Self::Failed => "failed",
            Self::Regressed(_) => "regressed",
        }
    }
}

impl Regression {
    pub fn name(self) -> &'static str {
        match self {
            Self::New => "new",
            Self::Critical => "critical",
            Self::SameSample => "same_sample",
            Self::Flipped => "flipped",
            Self::Collapsed(_) => "collapsed",
            Self::NewCheck => "new_check",
            Self::WithSuite => "with_suite",
            Self::SkippedCritical => "skipped_critical",
        }
    }
}

/// How one case stands against its baseline.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CaseScore {
    pub standing: Standing,
    /// Its score in the baseline.
    pub before: Option<Passes>,
    /// Its name in the baseline, if that is another.
    pub renamed_from: Option<Arc<str>>,
    /// The tools that it called in the baseline, if it regressed and now calls others.
    pub tools_before: Option<Vec<Arc<str>>>,
    /// The checks that it fails and did not, if it was accepted as failing others.
    pub new_failures: Vec<Arc<str>>,
    /// `None` unless settling took a closer look.
    pub learnt: Option<Box<Learnt>>,
}

/// What settling knows of a case. For one with new failures, the passes are the samples without them.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Learnt {
    /// All the samples of the present agent.
    pub now: Passes,
    /// The new samples of the accepted agent.
    pub accepted: Passes,
    /// The outcomes that the baseline keeps.
    pub record: Passes,
    /// Why the accepted agent was not run, if it could not be.
    pub no_reruns: Option<String>,
    /// It is red because nothing cleared it, though noise could explain it.
    pub thin: bool,
    /// The samples that would settle it are not recorded.
    pub in_doubt: bool,
}

impl CaseScore {
    pub(super) fn ungated(case: &CaseResult) -> Self {
        let score = Self::without_entry(case);
        let standing = match score.standing {
            Standing::Regressed(_) if case.passes().is_none() => Standing::Unmeasured,
            Standing::Regressed(_) => Standing::Failed,
            standing => standing,
        };
        Self { standing, ..score }
    }

    /// A case that the baseline does not have must pass.
    pub(super) fn without_entry(case: &CaseResult) -> Self {
        let standing = match case.passes() {
            _ if case.trials.is_empty() => Standing::Skipped,
            _ if failed(case).next().is_some() => Standing::Regressed(Regression::New),
            Some(_) => Standing::Passed,
            None => Standing::Unmeasured,
        };
        Self {
            standing,
            before: None,
            renamed_from: None,
            tools_before: None,
            new_failures: Vec::new(),
            learnt: None,
        }
    }

    /// By the trials alone, without any judgement of noise.
    pub(super) fn of(case: &CaseResult, Paired { name, entry }: Paired<'_>, is_committed: bool) -> Self {
        let standing = match (strict_regression(case, entry, is_committed), case.passes()) {
            (Some(regression), _) => Standing::Regressed(regression),
            _ if case.trials.is_empty() => Standing::Skipped,
            (None, None) => Standing::Unmeasured,
            (None, Some(now)) => match now.rate().total_cmp(&comparable_passes(case, entry).rate()) {
                Ordering::Greater => Standing::Improved,
                Ordering::Less => Standing::Lower,
                Ordering::Equal if now.passes == now.trials => Standing::Passed,
                Ordering::Equal => Standing::KnownFailure,
            },
        };
        let mut new_failures = Vec::new();
        for name in
            failed(case).filter(|_| !entry.always_passed()).flat_map(|trial| entry.new_failures(case, trial))
        {
            if !new_failures.contains(name) {
                new_failures.push(name.clone());
            }
        }
        let is_worse =
            matches!(standing, Standing::Regressed(_) | Standing::Lower) && !case.trials.is_empty();
        let has_other_tools = || {
            let now: HashSet<_> = case.trials.iter().flat_map(|trial| &trial.tools).collect();
            now != entry.tools.iter().collect()
        };
        Self {
            standing,
            before: Some(entry.outcomes()),
            renamed_from: (*name != case.name).then(|| name.clone()),
            tools_before: (is_worse && has_other_tools()).then(|| entry.tools.clone()),
            new_failures,
            learnt: None,
        }
    }

    /// The rule of `confirm: 0`: where one side has one trial, a single failure is believed.
    pub(super) fn judge_unconfirmed(&mut self, case: &CaseResult, entry: &AcceptedCase, is_committed: bool) {
        let Some(now) = case.passes().filter(|_| self.regression().is_none() && !is_replayed(case, entry))
        else {
            return;
        };
        if case.trials.len() > 1 && entry.trials.len() > 1 {
            return;
        }
        // Otherwise a branch could raise `trials` until one of them passes.
        let has_failed = now.passes == 0 || (is_committed && case.trials[0].status == Status::Fail);
        if entry.always_passed() && has_failed && entry.same_sample(&case.trials[0]).is_none() {
            self.standing = Standing::Regressed(Regression::Flipped);
        } else if case.trials.iter().all(|trial| entry.new_failures(case, trial).next().is_some()) {
            self.standing = Standing::Regressed(Regression::NewCheck);
        }
    }

    /// Takes over what settling found. `has_fallen` is true when the whole suite did.
    pub(super) fn settle(
        &mut self,
        case: &CaseResult,
        entry: &AcceptedCase,
        finding: CaseFinding,
        no_reruns: Option<&str>,
        has_fallen: bool,
    ) {
        let question = match finding {
            CaseFinding::Steady => return,
            CaseFinding::InDoubt(question) | CaseFinding::Broken { question, .. } => question,
            _ => Question::Passes,
        };
        let is_good = |trial: &Trial| match question {
            Question::Passes => trial.status == Status::Pass,
            Question::FailsNothingNew => entry.new_failures(case, trial).next().is_none(),
        };
        let is_measured = |trial: &&Trial| trial.status.is_measured();
        let now: Passes = case.samples().filter(is_measured).map(is_good).collect();
        let accepted: Passes = case.reruns.iter().filter(is_measured).map(is_good).collect();
        let record = match question {
            Question::Passes => entry.outcomes() + entry.earlier_outcomes() + entry.extra,
            Question::FailsNothingNew => Passes { passes: entry.trials.len(), trials: entry.trials.len() },
        };
        let is_lower = self.standing == Standing::Lower;
        self.standing = match finding {
            CaseFinding::Broken { question: Question::FailsNothingNew, .. } => {
                Standing::Regressed(Regression::NewCheck)
            }
            CaseFinding::Broken { .. } if now.passes == 0 => Standing::Regressed(Regression::Flipped),
            CaseFinding::Broken { .. } => {
                Standing::Regressed(Regression::Collapsed(p_of_one_fall(Stratum {
                    before: record + accepted,
                    after: now,
                })))
            }
            CaseFinding::InDoubt(_) if !has_fallen => Standing::Unmeasured,
            CaseFinding::InDoubt(_) if is_lower && now.passes == 0 => {
                Standing::Regressed(Regression::WithSuite)
            }
            CaseFinding::InDoubt(_) => return,
            CaseFinding::Drifted if is_lower => Standing::Drifted,
            CaseFinding::Noise if now.passes > 0 && case.passes().is_some_and(|own| own.passes == 0) => {
                Standing::Flaky
            }
            _ => self.standing,
        };
        self.learnt = Some(Box::new(Learnt {
            now,
            accepted,
            record,
            no_reruns: no_reruns.map(str::to_owned),
            thin: matches!(finding, CaseFinding::Broken { is_thin: true, .. }),
            in_doubt: self.standing == Standing::Unmeasured,
        }));
    }

    pub fn regression(&self) -> Option<Regression> {
        match self.standing {
            Standing::Regressed(regression) => Some(regression),
            _ => None,
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.learnt.as_ref().is_some_and(|learnt| learnt.in_doubt)
    }
}

fn failed(case: &CaseResult) -> impl Iterator<Item = &Trial> {
    case.trials.iter().filter(|trial| trial.status == Status::Fail)
}

/// A regression that noise cannot explain, so that no further sample could clear it.
pub(super) fn strict_regression(
    case: &CaseResult,
    entry: &AcceptedCase,
    is_committed: bool,
) -> Option<Regression> {
    let was_critical = is_committed && entry.critical;
    if case.trials.is_empty() {
        return was_critical.then_some(Regression::SkippedCritical);
    }
    failed(case).find_map(|trial| match entry.same_sample(trial) {
        _ if case.critical || was_critical => Some(Regression::Critical),
        Some(accepted) if accepted.passed => Some(Regression::SameSample),
        Some(_) => entry.new_failures(case, trial).next().map(|_| Regression::NewCheck),
        None => None,
    })
}

/// Why the accepted agent is no evidence for a case; `None` if it is, or has not been tried.
pub(super) fn why_no_reruns<'a>(case: &'a CaseResult, entry: &AcceptedCase) -> Option<&'a str> {
    match &case.accepted_agent {
        // If it failed a new check as well, that would pass for drift.
        _ if entry.checks_digest != case.checks_digest().into() => Some("the case's checks changed"),
        AcceptedAgent::CannotRun(why) => Some(why),
        // Its model may have been retired, which must not keep the run from a verdict.
        _ if case.reruns.iter().any(|rerun| rerun.status == Status::Error) => Some("it ended in an error"),
        _ => None,
    }
}

/// Whether the baseline holds every sample of `case`.
pub(super) fn is_replayed(case: &CaseResult, entry: &AcceptedCase) -> bool {
    case.trials.iter().all(|trial| entry.same_sample(trial).is_some())
}

/// Whether its figures are the accepted ones. A program can embed more and still ask the same rounds.
pub(super) fn has_same_figures(case: &CaseResult, entry: &AcceptedCase) -> bool {
    let auxiliary = |spend: &[ModelSpend]| -> Vec<_> {
        spend
            .iter()
            .filter(|spend| spend.is_auxiliary)
            .map(|spend| (spend.model.clone(), spend.usage))
            .collect()
    };
    let is_comparable = !entry.holds_only_rounds && case.trials.len() == entry.trials.len();
    let mut models = case.trials.iter().flat_map(|trial| &trial.figures.models);
    let has_auxiliary =
        models.any(|used| used.is_auxiliary) || entry.usage.iter().any(|spend| spend.is_auxiliary);
    is_replayed(case, entry)
        && (!is_comparable
            || !has_auxiliary
            || auxiliary(&spend_by_model(&case.trials)) == auxiliary(&entry.usage))
}

/// The baseline's score; for a run that replays only some of its samples, the score of those.
pub(super) fn comparable_passes(case: &CaseResult, entry: &AcceptedCase) -> Passes {
    if is_replayed(case, entry) {
        return case
            .trials
            .iter()
            .filter_map(|trial| entry.same_sample(trial))
            .map(|trial| trial.passed)
            .collect();
    }
    entry.outcomes()
}

/// The independent samples of a case that was sampled anew, for the tests of noise. A sample that both sides
/// share is no evidence of a change.
pub(super) fn unshared(case: &CaseResult, entry: &AcceptedCase) -> Stratum {
    let is_shared = |trial: &Trial| entry.same_sample(trial).is_some();
    let after: Passes = case
        .trials
        .iter()
        .filter(|trial| !is_shared(trial))
        .map(|trial| trial.status == Status::Pass)
        .collect();
    let replaced =
        entry.trials.iter().enumerate().filter(|(at, _)| !case.trials.get(*at).is_some_and(is_shared));
    let before: Passes = replaced.map(|(_, trial)| trial.passed).collect();
    Stratum { before: if before.trials > 0 { before } else { entry.outcomes() }, after }
}
