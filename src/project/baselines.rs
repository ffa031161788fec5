//! Reads a suite's baseline from the working tree, and writes the next one.

use std::path::{Path, PathBuf};

use super::ProjectError;
use super::files::{read_if_present, write_file};
use crate::score::{Baseline, Counts, SuiteScore, VariantResult};
use crate::suite::Suite;

/// What accepting did for one suite.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Accepted {
    /// The baseline's file.
    pub path: PathBuf,
    /// `false` when the file already held these scores.
    pub changed: bool,
    pub passed: usize,
    pub trials: usize,
    /// The run against the baseline that it replaced.
    pub score: SuiteScore,
}

/// The suite's baseline in the working tree, if it has one.
pub fn read_baseline(suite: &Suite) -> Result<Option<Baseline>, ProjectError> {
    read_baseline_file(&suite.baseline_path)
}

pub(super) fn read_baseline_file(path: &Path) -> Result<Option<Baseline>, ProjectError> {
    let text = read_if_present(path).map_err(|error| ProjectError::file(path, "read the baseline", error))?;
    Ok(text.map(|text| Baseline::parse(&text, &path.display().to_string())).transpose()?)
}

/// Writes `next`, the baseline that `score` gives, unless the file holds it already.
pub(super) fn write_baseline(
    path: &Path,
    next: &Baseline,
    score: SuiteScore,
) -> Result<Accepted, ProjectError> {
    let text = next.to_string();
    let changed = score.baseline.as_ref().is_none_or(|previous| previous.to_string() != text);
    if changed {
        write_file(path, |out| out.write_all(text.as_bytes()))?;
    }
    let counts = Counts::of(score.result.variants.iter().flat_map(VariantResult::trials));
    Ok(Accepted { path: path.to_owned(), changed, passed: counts.pass, trials: counts.total(), score })
}
