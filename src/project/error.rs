//! Why work on a project's files failed.

use std::io;
use std::path::{Path, PathBuf};

use crate::run::RunError;
use crate::score::{BaselineError, MergeError, NotMeasured, RunScore};
use crate::store::StoreError;
use crate::suite::SuiteError;
use crate::upstream::EnvFileError;

/// Why work on a project could not be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProjectError {
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(transparent)]
    Baseline(#[from] BaselineError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    Merge(#[from] MergeError),
    #[error(transparent)]
    EnvFile(#[from] EnvFileError),
    /// No baseline was written. The score says which trials lack a result.
    #[error("{cause}")]
    NotMeasured { cause: NotMeasured, score: Box<RunScore> },
    #[error("{}: cannot {action}: {cause}", path.display())]
    File { path: PathBuf, action: &'static str, cause: io::Error },
    /// A sentence for the user.
    #[error("{0}")]
    Refused(String),
}

impl ProjectError {
    pub(super) fn file(path: &Path, action: &'static str, cause: io::Error) -> Self {
        Self::File { path: path.to_owned(), action, cause }
    }
}
