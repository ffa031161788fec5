//! How one case stands against its baseline entry.

use std::collections::HashSet;
use std::sync::Arc;

use super::baseline::{Entry, Paired};
use super::stats::{Passes, Stratum};
use super::{CaseResult, Counts, Status, Trial};

/// What the gate makes of one case.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Standing {
    Skipped,
    /// Something is stale, missing or in error, and the rest shows no regression.
    Unmeasured,
    Passed,
    /// It passes more often than in the baseline.
    Improved,
    /// It fails as the baseline has it fail.
    KnownFailure,
    /// It passes less often than in the baseline, by no more than noise explains for one case.
    Lower,
    /// It failed on a new sample, and a confirming sample passed.
    Flaky,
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
}

impl CaseScore {
    pub(super) fn ungated(case: &CaseResult) -> Self {
        let standing = match Self::of(case, None, 0).standing {
            Standing::Regressed(_) if case.passes().is_none() => Standing::Unmeasured,
            Standing::Regressed(_) => Standing::Failed,
            standing => standing,
        };
        Self { standing, before: None, renamed_from: None, tools_before: None }
    }

    pub(super) fn of(case: &CaseResult, pair: Option<Paired<'_>>, confirm: u32) -> Self {
        let entry = pair.map(|pair| pair.entry);
        let mut score = Self {
            standing: standing(case, entry, confirm),
            before: entry.map(|entry| Passes { passes: entry.passes(), trials: entry.trials.len() }),
            renamed_from: pair.filter(|pair| *pair.name != case.name).map(|pair| pair.name.clone()),
            tools_before: None,
        };
        if let Some(entry) =
            entry.filter(|_| matches!(score.standing, Standing::Regressed(_) | Standing::Lower))
        {
            let now: HashSet<_> = case.trials.iter().flat_map(|trial| &trial.tools).collect();
            score.tools_before = (now != entry.tools.iter().collect()).then(|| entry.tools.clone());
        }
        score
    }

    pub fn regression(&self) -> Option<Regression> {
        match self.standing {
            Standing::Regressed(regression) => Some(regression),
            _ => None,
        }
    }
}

fn standing(case: &CaseResult, entry: Option<&Entry>, confirm: u32) -> Standing {
    if case.trials.is_empty() {
        return Standing::Skipped;
    }
    let mut failed = case.trials.iter().filter(|trial| trial.status == Status::Fail).peekable();
    let Some(entry) = entry else {
        return match (failed.peek(), case.passes()) {
            (Some(_), _) => Standing::Regressed(Regression::New),
            (None, Some(_)) => Standing::Passed,
            (None, None) => Standing::Unmeasured,
        };
    };
    if case.critical && failed.peek().is_some() {
        return Standing::Regressed(Regression::Critical);
    }
    if failed.any(|trial| entry.same_sample(trial).is_some_and(|accepted| accepted.passed)) {
        return Standing::Regressed(Regression::SameSample);
    }
    let Some(now) = case.passes() else { return Standing::Unmeasured };
    if entry.is_put_in_doubt_by(case) && (confirm > 0 || !entry.flaky) {
        let again = Counts::of(&case.confirmations);
        return match (again.pass, again.unmeasured()) {
            (0, 0) => Standing::Regressed(Regression::Flipped),
            (0, _) => Standing::Unmeasured,
            _ => Standing::Flaky,
        };
    }
    // One accepted trial shows no noise, so more failing samples must not count for less than one.
    if entry.trials.len() == 1 && entry.always_passed() && now.passes == 0 {
        return Standing::Regressed(Regression::Flipped);
    }
    match now.rate().total_cmp(&comparable_passes(case, entry).rate()) {
        std::cmp::Ordering::Greater => Standing::Improved,
        std::cmp::Ordering::Less => Standing::Lower,
        std::cmp::Ordering::Equal if now.passes == now.trials => Standing::Passed,
        std::cmp::Ordering::Equal => Standing::KnownFailure,
    }
}

/// Whether the baseline holds every sample of `case`.
pub(super) fn is_replayed(case: &CaseResult, entry: &Entry) -> bool {
    case.trials.iter().all(|trial| entry.same_sample(trial).is_some())
}

/// The baseline's score; for a run that replays only some of its samples, the score of those.
pub(super) fn comparable_passes(case: &CaseResult, entry: &Entry) -> Passes {
    if is_replayed(case, entry) {
        return case
            .trials
            .iter()
            .filter_map(|trial| entry.same_sample(trial))
            .map(|trial| trial.passed)
            .collect();
    }
    entry.trials.iter().map(|trial| trial.passed).collect()
}

/// The independent samples of a measured case, for the tests of noise. A sample that both sides
/// share is no evidence of a change.
pub(super) fn stratum(case: &CaseResult, entry: &Entry, confirm: u32) -> Option<Stratum> {
    let is_shared = |trial: &Trial| entry.same_sample(trial).is_some();
    let after: Passes = case
        .trials
        .iter()
        .filter(|trial| !is_shared(trial))
        .map(|trial| trial.status == Status::Pass)
        .collect();
    let is_plain_flip = confirm == 0 && case.trials.len() == 1 && entry.trials.len() == 1;
    if after.trials == 0 || is_plain_flip {
        return None;
    }
    let replaced =
        entry.trials.iter().enumerate().filter(|(at, _)| !case.trials.get(*at).is_some_and(is_shared));
    let before: Passes = replaced.map(|(_, trial)| trial.passed).collect();
    Some(Stratum { before: if before.trials > 0 { before } else { comparable_passes(case, entry) }, after })
}
