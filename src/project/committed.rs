//! The baselines at a git revision, found even where a branch has moved or deleted their suites.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::ProjectError;
use super::baselines::read_baseline;
use crate::score::{Baseline, LostSuite};
use crate::suite::{self, Suite};

#[derive(Default)]
pub(super) struct Committed {
    /// By the suite's path.
    pub baselines: HashMap<PathBuf, Baseline>,
    pub lost_suites: Vec<LostSuite>,
}

/// One commit of the repository that holds some suites.
struct Revision<'a> {
    name: &'a str,
    commit: String,
    /// The top of the working tree, with links resolved.
    top: PathBuf,
}

/// A baseline whose suite file is not in the working tree. Its paths start at the top.
struct Orphan {
    suite_file: String,
    baseline: Baseline,
    heir: Option<String>,
}

impl Committed {
    /// `paths` are those that the suites were looked for in. A suite is missed from a folder among them,
    /// and from one whose every suite they name, as a shell's `suites/*.yaml` does.
    pub fn read(
        revision: &str,
        suites: &[Suite],
        paths: &[PathBuf],
        models_overridden: bool,
    ) -> Result<Self, ProjectError> {
        let mut committed = Self::default();
        let mut repositories: Vec<(Revision, Vec<Orphan>)> = Vec::new();
        for suite in suites {
            let folder = folder_of(suite);
            let top = resolved(Path::new(
                git(revision, folder, &["rev-parse", "--show-toplevel"])?.trim_end_matches(['\r', '\n']),
            ))?;
            let at = match repositories.iter().position(|(known, _)| known.top == top) {
                Some(at) => at,
                None => {
                    let found = Revision::open(revision, top)?;
                    let orphans = found.orphans()?;
                    repositories.push((found, orphans));
                    repositories.len() - 1
                }
            };
            let (found, orphans) = &mut repositories[at];
            let baseline = match found.baseline_of(suite, folder)? {
                Some(baseline) => Some(baseline),
                None => adopt(suite, orphans),
            };
            // A model named on the command line is no renamed variant.
            let variants: Vec<&str> =
                suite.variants.iter().filter(|_| !models_overridden).map(|variant| &*variant.name).collect();
            committed
                .baselines
                .extend(baseline.map(|baseline| (suite.path.clone(), baseline.committed(&variants))));
        }
        let folders = paths
            .iter()
            .filter(|path| path.is_dir())
            .map(|path| resolved(path))
            .collect::<Result<Vec<_>, _>>()?;
        let given = suites.iter().map(|suite| resolved(&suite.path)).collect::<Result<HashSet<_>, _>>()?;
        let is_covered = |folder: &Path| {
            let files = suite::discover(&[folder.to_owned()]).unwrap_or_default();
            let mut own = files.iter().filter(|file| file.parent() == Some(folder)).peekable();
            own.peek().is_some()
                && own.all(|file| file.canonicalize().is_ok_and(|file| given.contains(&file)))
        };
        for (revision, orphans) in repositories {
            let is_missed = |orphan: &Orphan| {
                let file = revision.top.join(&orphan.suite_file);
                orphan.heir.is_some()
                    || folders.iter().any(|folder| file.starts_with(folder))
                    || file.parent().is_some_and(is_covered)
            };
            committed.lost_suites.extend(orphans.into_iter().filter(is_missed).map(Orphan::into_lost));
        }
        Ok(committed)
    }
}

/// On any other branch, the suite's baseline on the default one, which its pull request is gated against.
pub(super) fn on_default_branch(suite: &Suite) -> Option<Baseline> {
    let branch = |name: &str| {
        let arguments = ["rev-parse", "--verify", "--abbrev-ref", name];
        git(name, folder_of(suite), &arguments).ok().map(|found| found.trim().to_owned())
    };
    let default =
        ["origin/HEAD", "origin/main", "origin/master", "main", "master"].into_iter().find_map(branch)?;
    if branch("HEAD")? == default.trim_start_matches("origin/") {
        return None;
    }
    Committed::read(&default, std::slice::from_ref(suite), &[], false).ok()?.baselines.remove(&suite.path)
}

fn folder_of(suite: &Suite) -> &Path {
    suite.baseline_path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
}

impl<'a> Revision<'a> {
    fn open(name: &'a str, top: PathBuf) -> Result<Self, ProjectError> {
        let commit =
            git(name, &top, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")])?;
        Ok(Self { name, commit: commit.trim().into(), top })
    }

    /// `None` when the revision has no such file.
    fn baseline_of(&self, suite: &Suite, folder: &Path) -> Result<Option<Baseline>, ProjectError> {
        let file = suite.baseline_path.file_name().unwrap_or_default().to_string_lossy();
        if git(self.name, folder, &["ls-tree", &self.commit, "--", &file])?.is_empty() {
            return Ok(None);
        }
        let text = git(self.name, folder, &["cat-file", "blob", &format!("{}:./{file}", self.commit)])?;
        Ok(Some(Baseline::parse(&text, &format!("{}:{}", self.name, suite.baseline_path.display()))?))
    }

    fn orphans(&self) -> Result<Vec<Orphan>, ProjectError> {
        let listing = git(self.name, &self.top, &["ls-tree", "-r", "-z", "--name-only", &self.commit])?;
        let files: HashSet<&str> = listing.split('\0').collect();
        let mut orphans = Vec::new();
        for stem in listing.split('\0').filter_map(|file| file.strip_suffix(".snap")) {
            let names = ["yaml", "yml"].map(|extension| format!("{stem}.{extension}"));
            let is_there = || names.iter().any(|name| self.top.join(name).is_file());
            let Some(suite_file) = names.iter().find(|name| files.contains(&***name)).filter(|_| !is_there())
            else {
                continue;
            };
            let text =
                git(self.name, &self.top, &["cat-file", "blob", &format!("{}:{stem}.snap", self.commit)])?;
            // Other tools write `.snap` files too.
            if let Ok(baseline) = Baseline::parse(&text, stem) {
                orphans.push(Orphan { suite_file: suite_file.clone(), baseline, heir: None });
            }
        }
        Ok(orphans)
    }
}

/// The orphan that shares most with the suite: the names of its cases, or accepted traces.
fn adopt(suite: &Suite, orphans: &mut [Orphan]) -> Option<Baseline> {
    if orphans.is_empty() {
        return None;
    }
    let names: HashSet<&str> = suite.cases.iter().map(|case| &*case.name).collect();
    let own = read_baseline(suite).ok().flatten();
    let traces: HashSet<&str> = own.iter().flat_map(Baseline::traces).collect();
    let shared = |orphan: &Orphan| {
        let cases = orphan.baseline.cases().filter(|(name, _)| names.contains(name)).count();
        let is_most = 2 * cases >= orphan.baseline.cases().count();
        orphan.baseline.traces().filter(|id| traces.contains(id)).count() + if is_most { cases } else { 0 }
    };
    let orphan =
        orphans.iter_mut().filter(|orphan| shared(orphan) > 0).max_by_key(|orphan| shared(orphan))?;
    orphan.heir = Some(suite.name.clone());
    Some(orphan.baseline.clone())
}

impl Orphan {
    fn into_lost(self) -> LostSuite {
        let critical = self.baseline.cases().filter(|(_, is_critical)| *is_critical && self.heir.is_none());
        let critical: BTreeSet<String> = critical.map(|(name, _)| name.to_owned()).collect();
        LostSuite { path: self.suite_file, moved_to: self.heir, critical: critical.into_iter().collect() }
    }
}

fn resolved(path: &Path) -> Result<PathBuf, ProjectError> {
    path.canonicalize().map_err(|error| ProjectError::file(path, "read the folder", error))
}

fn git(revision: &str, folder: &Path, arguments: &[&str]) -> Result<String, ProjectError> {
    let output = Command::new("git").arg("--literal-pathspecs").args(arguments).current_dir(folder).output();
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
}
