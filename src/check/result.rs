//! What the checks of one trace came to.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Place;
use super::verdict::{Verdict, score_of};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Pass,
    Fail,
    /// The check could not tell, so the trace is not measured.
    Error,
}

/// One check on one trace. It holds no words, so that a pass costs next to nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: Arc<str>,
    pub status: CheckStatus,
    /// The grade, for a check that gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// It could have given one, and did not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unscored: bool,
}

/// Why a check did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// The check's name.
    pub check: Arc<str>,
    /// `None` for a brake, which no line asked about.
    pub place: Option<Place>,
    pub expected: String,
    /// What was found; for an error, why the check could not tell.
    pub actual: String,
    /// The check gave no verdict, so the trial is not measured.
    pub is_error: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Checked {
    /// One for each check, in order, after that of `finishes` if the agent did not.
    pub results: Vec<CheckResult>,
    pub findings: Vec<Finding>,
}

impl Checked {
    pub(super) fn add(
        &mut self,
        name: &Arc<str>,
        verdict: Verdict,
        is_graded: bool,
        place: impl FnOnce() -> Option<Place>,
    ) {
        let status = match &verdict {
            Ok(_) => CheckStatus::Pass,
            Err(miss) if miss.is_error => CheckStatus::Error,
            Err(_) => CheckStatus::Fail,
        };
        let score = score_of(&verdict).filter(|_| is_graded && status != CheckStatus::Error);
        let unscored = is_graded && score.is_none();
        self.results.push(CheckResult { name: Arc::clone(name), status, score, unscored });
        self.findings.extend(verdict.err().map(|miss| Finding {
            check: Arc::clone(name),
            place: place(),
            expected: miss.expected,
            actual: miss.actual,
            is_error: miss.is_error,
        }));
    }
}
