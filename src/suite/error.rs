//! The error that loading a suite gives its caller.

use std::path::PathBuf;
use std::sync::Arc;

use crate::matching::Masks;
use crate::yaml::Problem;

/// Bad input. Its text names the file, the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub struct SuiteError {
    text: String,
    /// The files that the suite had named by then. An edit to one may mend it.
    pub(crate) files: Vec<PathBuf>,
}

impl SuiteError {
    pub(super) fn new(text: &str) -> Self {
        let text = masked(text).replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}");
        Self { text, files: Vec::new() }
    }

    pub(super) fn with_files(self, files: Vec<PathBuf>) -> Self {
        Self { files, ..self }
    }
}

impl From<Problem> for SuiteError {
    fn from(problem: Problem) -> Self {
        Self::new(&problem.message)
    }
}

/// A key pasted into a suite stays out of logs.
pub fn masked(text: &str) -> String {
    Masks::new(Arc::default()).text(text).into_owned()
}
