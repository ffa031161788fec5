//! Notices edits to the files that a replay may depend on.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Permissions;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::suite::{self, Suite};

#[derive(Clone, PartialEq)]
struct Stamp {
    length: u64,
    written: Option<SystemTime>,
    /// A script may stop being executable.
    permissions: Permissions,
}

/// The keys are text, which hashes faster than a path.
type Stamps = HashMap<OsString, Stamp>;

/// Adds a file, or all that a folder holds.
fn stamp(stamps: &mut Stamps, path: PathBuf) {
    let Ok(found) = path.metadata() else { return };
    if found.is_dir() {
        let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| !(path.is_symlink() && path.is_dir())).for_each(|path| stamp(stamps, path));
    } else {
        let (length, written) = (found.len(), found.modified().ok());
        stamps.insert(path.into(), Stamp { length, written, permissions: found.permissions() });
    }
}

/// `.env`, `.env.local` and the like, which many programs load by themselves.
fn env_files(root: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = root.read_dir().into_iter().flatten().flatten();
    let named = entries.filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".env"));
    named.map(|entry| entry.path()).filter(|path| path.is_file())
}

/// Whether the replays so far still hold.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Freshness {
    /// Rises whenever they are to be made again.
    pub revision: u64,
    /// Files that changed under this revision's replays, and may be their programs' own output.
    pub unexplained: BTreeSet<PathBuf>,
    /// A project has more files than are watched.
    pub is_partial: bool,
}

/// It looks at nothing until a replay has started.
#[derive(Default)]
pub(super) struct Watch {
    /// The files that only the user writes, wherever they are.
    authored: HashSet<PathBuf>,
    /// The suites' scripts, workspaces and attachments, wherever they are.
    used: HashSet<PathBuf>,
    /// The files that last changed while programs ran.
    outputs: HashSet<PathBuf>,
    stamps: Option<Stamps>,
    runs_programs: bool,
    /// The revision at which the latest replay started, and the time.
    replayed: u64,
    started: Option<SystemTime>,
    freshness: Freshness,
}

impl Watch {
    pub fn new(env_files: &[PathBuf]) -> Self {
        // A page that outlives its viewer must not take the next one's revision for its own.
        let revision = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self {
            authored: env_files.iter().map(|path| suite::tidy(path)).collect(),
            freshness: Freshness { revision, ..Freshness::default() },
            ..Self::default()
        }
    }

    /// Here and below, `paths` are suite files and folders of them.
    pub fn freshness(&mut self, paths: &[PathBuf]) -> Freshness {
        if self.stamps.is_some() {
            self.look(paths);
        }
        self.freshness.clone()
    }

    pub fn expire(&mut self) {
        self.freshness.revision += 1;
    }

    /// Call it before a replay reads any file.
    pub fn start(&mut self, paths: &[PathBuf]) {
        self.look(paths);
        self.started = Some(SystemTime::now());
        if std::mem::replace(&mut self.replayed, self.freshness.revision) != self.freshness.revision {
            self.freshness.unexplained.clear();
        }
    }

    pub fn add(&mut self, suite: &Suite, runs_programs: bool) {
        let new = suite.inputs().filter(|path| self.authored.insert(path.clone())).collect();
        self.learn(new);
        self.add_used(suite.used_files());
        self.runs_programs |= runs_programs;
    }

    pub fn add_used(&mut self, paths: impl Iterator<Item = PathBuf>) {
        let new = paths.filter(|path| self.used.insert(path.clone())).collect();
        self.learn(new);
    }

    /// To learn of a file is no change to it, unless it was written after this replay could have read it.
    fn learn(&mut self, paths: Vec<PathBuf>) {
        let mut found = Stamps::new();
        paths.into_iter().for_each(|path| stamp(&mut found, path));
        let stamps = self.stamps.get_or_insert_default();
        found.retain(|path, _| !stamps.contains_key(path));
        let is_recent = found.values().any(|stamp| stamp.written > self.started);
        stamps.extend(found);
        if is_recent {
            self.expire();
        }
    }

    /// Call it after a replay.
    pub fn finish(&mut self, paths: &[PathBuf]) {
        if self.runs_programs {
            self.look(paths);
            self.runs_programs = false;
        }
    }

    fn look(&mut self, paths: &[PathBuf]) {
        let now = self.stamp_all(paths);
        let before = self.stamps.take().unwrap_or_else(|| now.clone());
        let gone = before.keys().filter(|path| !now.contains_key(*path));
        for path in now.keys().filter(|path| now.get(*path) != before.get(*path)).chain(gone) {
            self.changed(Path::new(path), !before.contains_key(path));
        }
        self.stamps = Some(now);
    }

    /// Who wrote a file while programs ran is unknown. An old file gets one more replay, in case it was the
    /// user. Any other is only named, or a program that writes a log would be run for ever.
    fn changed(&mut self, path: &Path, is_new: bool) {
        if !self.runs_programs || self.authored.contains(path) {
            self.outputs.remove(path);
            self.expire();
        } else if self.outputs.insert(path.into()) && !is_new {
            self.expire();
        } else {
            self.freshness.unexplained.insert(path.into());
        }
    }

    fn stamp_all(&mut self, paths: &[PathBuf]) -> Stamps {
        let suites: Vec<_> = suite::discover(paths).iter().flatten().map(|path| suite::tidy(path)).collect();
        // Programs may read any file of the project.
        let roots: BTreeSet<_> = suites.iter().filter_map(|path| suite::project_root(path)).collect();
        let projects: Vec<_> = roots.iter().map(|root| suite::project_files(root)).collect();
        self.freshness.is_partial = projects.iter().any(|files| files.len() >= suite::MOST_PROJECT_FILES);
        self.authored.extend(suites);
        let named = self.authored.iter().chain(&self.used).cloned();
        let others = projects.into_iter().flatten().chain(roots.iter().flat_map(|root| env_files(root)));
        let mut stamps = Stamps::new();
        others.chain(named).for_each(|path| stamp(&mut stamps, path));
        stamps
    }
}
