//! Verdicts on a trace.

use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::chat::{Digest, Prices, Reply, Request};
use crate::trace::Trace;

/// A line of a suite file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Relative to the folder that holds `suites/`, with `/` between its parts.
    pub file: Arc<str>,
    pub line: u32,
    /// The line itself, trimmed and shortened.
    pub text: Arc<str>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub place: Place,
    /// The turn that it looks at, from 0; `None` for the whole trace.
    pub turn: Option<usize>,
    /// Stands for what it tests, so that a report can tell when checks changed.
    pub digest: Digest,
}

/// A check that did not pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// `None` for a brake, which no line asked about.
    pub place: Option<Place>,
    pub expected: String,
    /// What was found; for an error, why the check could not tell.
    pub actual: String,
    /// The check gave no verdict, so the trial is not measured.
    pub is_error: bool,
}

/// Asks a judge's question, through a recording like any other call.
#[async_trait]
pub trait Judge: Send + Sync {
    /// A reply that `has_verdict` rejects is an error, and is asked again by the next recording.
    async fn ask(&self, request: &Request, has_verdict: fn(&Reply) -> bool) -> Result<Reply, String>;
}

/// What checks may look at.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    /// Finished, and masked.
    pub trace: &'a Trace,
    /// What the case said before its first turn.
    pub history: &'a [crate::chat::Message],
    pub prices: &'a Prices,
    pub judge: &'a dyn Judge,
}

/// Every check that did not pass, and the brake that ended the trial unless a check expects it.
pub async fn evaluate(_checks: &[Arc<Check>], _evidence: Evidence<'_>) -> Vec<Finding> {
    todo!()
}
