//! Why work on a trace was refused.

use crate::run::RunError;
use crate::store::StoreError;
use crate::suite::SuiteError;
use crate::trace::NoSuchRound;

#[derive(Debug, thiserror::Error)]
pub enum ExperimentError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Round(#[from] NoSuchRound),
    /// A sentence for the user.
    #[error("{0}")]
    Refused(String),
}

impl From<String> for ExperimentError {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}
