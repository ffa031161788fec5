//! Joins shards' reports, trace files, and two branches' versions of a file for git.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::ProjectError;
use super::files::write_file;
use crate::score::{self, Baseline, RunScore};
use crate::store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GitMerge {
    Clean,
    /// Both branches accepted new scores for one case. The file holds git's usual markers.
    Conflict,
}

/// Scores the JSON reports of every shard as one run.
pub fn merge_reports(files: &[PathBuf]) -> Result<RunScore, ProjectError> {
    if has_trace_file(files)? {
        let advice = "to merge trace files, name the one to add them to with --db FILE";
        return Err(ProjectError::Refused(advice.into()));
    }
    let reports = files.iter().map(|path| read(path).map(|text| (path.display().to_string(), text)));
    Ok(score::merge(&reports.collect::<Result<Vec<_>, _>>()?)?)
}

/// Adds the traces of `sources` to `target`, making it if need be, and returns how many were new.
pub fn merge_traces(target: &Path, sources: &[PathBuf]) -> Result<usize, ProjectError> {
    // The store would read a missing file as an empty one.
    sources.iter().try_for_each(|path| open(path).map(drop))?;
    Ok(store::merge(target, sources)?)
}

/// Git's merge driver for a trace file or a baseline. The result replaces `ours`.
pub fn merge_for_git(base: &Path, ours: &Path, theirs: &Path) -> Result<GitMerge, ProjectError> {
    if has_trace_file(&[base, ours, theirs])? {
        store::merge(ours, &[theirs])?;
        return Ok(GitMerge::Clean);
    }
    let parse = |path: &Path| match read(path)? {
        text if text.is_empty() => Ok::<_, ProjectError>(Baseline::default()),
        text => Ok(Baseline::parse(&text, &path.display().to_string())?),
    };
    if let Some(merged) = Baseline::merge(&parse(base)?, &parse(ours)?, &parse(theirs)?) {
        write_file(ours, |out| write!(out, "{merged}"))?;
        return Ok(GitMerge::Clean);
    }
    let mut git = Command::new("git");
    git.args(["merge-file", "-L", "ours", "-L", "base", "-L", "theirs", "--"]).args([ours, base, theirs]);
    git.status().map_err(|error| ProjectError::file(ours, "run `git merge-file`", error))?;
    Ok(GitMerge::Conflict)
}

fn has_trace_file(paths: &[impl AsRef<Path>]) -> Result<bool, ProjectError> {
    let mut found = false;
    for path in paths.iter().map(AsRef::as_ref) {
        let mut start = Vec::new();
        open(path)?
            .take(6)
            .read_to_end(&mut start)
            .map_err(|error| ProjectError::file(path, "read", error))?;
        found |= start == b"SQLite";
    }
    Ok(found)
}

fn open(path: &Path) -> Result<File, ProjectError> {
    File::open(path).map_err(|error| ProjectError::file(path, "read", error))
}

fn read(path: &Path) -> Result<String, ProjectError> {
    fs::read_to_string(path).map_err(|error| ProjectError::file(path, "read", error))
}
