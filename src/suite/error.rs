//! The error that loading a suite gives its caller.

use std::sync::Arc;

use crate::matching::Masks;
use crate::yaml::Problem;

/// Bad input. Its text names the file, the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SuiteError(String);

impl SuiteError {
    pub(super) fn new(text: &str) -> Self {
        Self(masked(text).replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}"))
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
