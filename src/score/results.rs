//! What a run keeps of each trial: all that scoring and reports need, and no trace.

use std::path::PathBuf;
use std::sync::Arc;

use crate::chat::Digest;
use crate::check::{Finding, Place};
use crate::matching::Difference;
use crate::suite::{Ingredients, Tolerance};
use crate::trace::{Ending, Figures, Note, Tally};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Pass,
    Fail,
    Stale,
    Missing,
    Error,
}

/// Why a trial was not measured.
#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Stale {
        /// From 1.
        round: usize,
        difference: Arc<Difference>,
        /// What the rest of the old recording took: the estimate for recording it again.
        remaining: Tally,
    },
    /// Why, when there is more to say than that nothing is recorded.
    Missing(Option<String>),
    Error(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    /// From 1.
    pub number: u32,
    pub status: Status,
    pub ending: Option<Ending>,
    pub trace: Option<String>,
    pub output: String,
    /// Of the steps that it got through. Judge calls are in `apart`.
    pub figures: Figures,
    /// The tools called, in order.
    pub tools: Vec<Arc<str>>,
    /// Stands for the paid calls that it is made of: equal for the same sample.
    pub sample: Digest,
    pub findings: Vec<Finding>,
    pub problem: Option<Problem>,
    /// What a reader should know: a live tool that differs, a fallback, an injected fault.
    pub notes: Vec<Note>,
    /// The end of a program's stderr, kept when the trial did not pass.
    pub stderr: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CaseResult {
    pub name: Arc<str>,
    pub place: Place,
    pub critical: bool,
    /// Why it was skipped; it then has no trials.
    pub skip: Option<String>,
    /// Stands for its checks.
    pub checks: Digest,
    pub trials: Vec<Trial>,
    /// The extra samples that `confirm` took.
    pub confirmations: Vec<Trial>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VariantResult {
    pub name: String,
    pub prompt_file: Option<String>,
    pub ingredients: Ingredients,
    /// The selected cases, in the suite's order.
    pub cases: Vec<CaseResult>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SuiteResult {
    pub name: String,
    pub path: PathBuf,
    pub tolerance: Tolerance,
    pub confirm: u32,
    /// A filter or a shard left some cases out.
    pub partial: bool,
    /// `--model` chose the variants, so the suite may have others.
    pub models_overridden: bool,
    pub variants: Vec<VariantResult>,
}

/// What one run bought, as opposed to what the suite costs.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spending {
    pub bought: Tally,
    /// `--max-spend` stopped further calls.
    pub capped: bool,
}
