//! Reads a suite's baseline from the working tree or from git, and writes the next one.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::ProjectError;
use super::files::{read_if_present, write_file};
use crate::score::{Baseline, Status, SuiteResult};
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
}

/// The suite's baseline in the working tree, if it has one.
pub fn read_baseline(suite: &Suite) -> Result<Option<Baseline>, ProjectError> {
    let path = &suite.baseline_path;
    let text = read_if_present(path).map_err(|error| ProjectError::file(path, "read the baseline", error))?;
    Ok(text.map(|text| Baseline::parse(&text, &path.display().to_string())).transpose()?)
}

/// The suite's baseline at a git revision. `None` when the revision exists and has no such file.
pub fn read_baseline_at(suite: &Suite, revision: &str) -> Result<Option<Baseline>, ProjectError> {
    let folder = suite.baseline_path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let file = suite.baseline_path.file_name().unwrap_or_default().to_string_lossy();
    let git = |arguments: &[&str]| {
        let output =
            Command::new("git").arg("--literal-pathspecs").args(arguments).current_dir(folder).output();
        let output =
            output.map_err(|error| ProjectError::Refused(format!("--baseline-ref needs git: {error}")))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match output.status.success() {
            true => Ok(text(&output.stdout)),
            false => Err(ProjectError::Refused(format!(
                "--baseline-ref {revision}: {}\nA shallow checkout may need `git fetch` first.",
                text(&output.stderr).trim()
            ))),
        }
    };
    let commit = git(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])?;
    if git(&["ls-tree", commit.trim(), "--", &file])?.is_empty() {
        return Ok(None);
    }
    let text = git(&["cat-file", "blob", &format!("{}:./{file}", commit.trim())])?;
    Ok(Some(Baseline::parse(&text, &format!("{revision}:{}", suite.baseline_path.display()))?))
}

/// Writes `next`, the baseline that `result` gives, unless it equals `previous`.
pub(super) fn write_baseline(
    path: &Path,
    previous: Option<&Baseline>,
    next: &Baseline,
    result: &SuiteResult,
) -> Result<Accepted, ProjectError> {
    let text = next.to_string();
    let changed = previous.is_none_or(|previous| previous.to_string() != text);
    if changed {
        write_file(path, |out| out.write_all(text.as_bytes()))?;
    }
    let trials = || result.variants.iter().flat_map(|variant| variant.trials());
    let passed = trials().filter(|trial| trial.status == Status::Pass).count();
    Ok(Accepted { path: path.to_owned(), changed, passed, trials: trials().count() })
}
