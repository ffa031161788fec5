//! Turns YAML and datasets into a checked plan.

mod plan;

use std::path::{Path, PathBuf};

pub use plan::{Case, Ingredients, Suite, Tolerance, Variant};

/// Bad input. Its text names the file, the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SuiteError(String);

/// What the command line changes in a suite.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub models: Vec<String>,
    pub trials: Option<u32>,
}

/// The suite files at or under `paths`, sorted, each once. None at all is an error.
pub fn discover(_paths: &[PathBuf]) -> Result<Vec<PathBuf>, SuiteError> {
    todo!()
}

pub fn load(_path: &Path, _overrides: &Overrides) -> Result<Suite, SuiteError> {
    todo!()
}
