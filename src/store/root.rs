//! Where a project begins, and so where its traces go.
//!
//! A project's root is the folder that holds `suites/` and `traces/`. No search for it leaves the git
//! checkout that it began in, or passes a folder that holds `suites/`. Every path given here is absolute.

use std::path::Path;

pub(crate) const SUITES: &str = "suites";
pub(crate) const TRACES: &str = "traces";
/// The folder in `traces/` that git ignores.
pub(crate) const LOCAL: &str = "local";

/// The root for a command that runs in `folder`: the folder itself, if nothing above it is a project.
pub(crate) fn around(folder: &Path) -> &Path {
    let is_root = |folder: &&Path| {
        // Suites and their recordings may be sorted into a subfolder that is named `traces`.
        let is_part = (folder.ends_with(SUITES) || folder.ends_with(TRACES))
            && folder.parent().is_some_and(holds_suites)
            && !is_checkout(folder);
        holds_suites(folder) || (folder.join(TRACES).is_dir() && !is_part)
    };
    within_checkout(folder).find(is_root).unwrap_or(folder)
}

/// The `suites/` that `folder` is, or lies in.
pub(crate) fn suites_above(folder: &Path) -> Option<&Path> {
    within_checkout(folder).find(|folder| folder.ends_with(SUITES) && !is_checkout(folder))
}

/// Each `traces/` of the project that `folder` is or lies in, the nearest first.
pub(crate) fn traces_above(folder: &Path) -> impl Iterator<Item = &Path> {
    up_to(folder, |folder| is_checkout(folder) || holds_suites(folder))
        .filter(|folder| folder.ends_with(TRACES) && !holds_suites(folder))
}

/// The git checkout that `folder` is, or lies in.
#[cfg(feature = "suites")]
pub(crate) fn checkout(folder: &Path) -> Option<&Path> {
    within_checkout(folder).last().filter(|folder| is_checkout(folder))
}

fn within_checkout(folder: &Path) -> impl Iterator<Item = &Path> {
    up_to(folder, is_checkout)
}

/// The folder and those above it, through the first for which `is_last` holds.
fn up_to(folder: &Path, is_last: fn(&Path) -> bool) -> impl Iterator<Item = &Path> {
    std::iter::successors(Some(folder), move |folder| folder.parent().filter(|_| !is_last(folder)))
}

/// In a worktree or a submodule, `.git` is a file.
fn is_checkout(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn holds_suites(folder: &Path) -> bool {
    folder.join(SUITES).is_dir()
}
