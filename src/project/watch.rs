//! Notices edits to the files that a replay may depend on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::SystemTime;

use crate::suite::{self, Suite};

/// A file's length, and when it was last written.
type Stamp = (u64, Option<SystemTime>);
type Stamps = BTreeMap<PathBuf, Stamp>;

fn stamped(path: PathBuf) -> Option<(PathBuf, Stamp)> {
    let file = path.metadata().ok()?;
    Some((suite::tidy(&path), (file.len(), file.modified().ok())))
}

/// It looks at nothing until a replay has started.
#[derive(Default)]
pub(super) struct Watch {
    /// Suite files and folders of them.
    paths: Vec<PathBuf>,
    /// What the suites name, wherever that is. Their scripts and programs may read any file of the project.
    named: BTreeSet<PathBuf>,
    stamps: Option<Stamps>,
    revision: u64,
    /// Programs are running, and may be writing files of their own.
    is_paused: bool,
}

impl Watch {
    pub fn new(paths: Vec<PathBuf>) -> Self {
        // A page that outlives its viewer must not take the next one's revision for its own.
        Self { paths, revision: u64::from(std::process::id()) << 32, ..Self::default() }
    }

    /// Rises whenever a file has changed.
    pub fn revision(&mut self) -> u64 {
        if self.stamps.is_some() && !self.is_paused && !self.look().is_empty() {
            self.revision += 1;
        }
        self.revision
    }

    /// Call it before a replay reads any file.
    pub fn start(&mut self) {
        self.is_paused = false;
        if self.stamps.is_none() {
            self.look();
        } else {
            self.revision();
        }
    }

    pub fn add(&mut self, suite: &Suite, runs_programs: bool) {
        // To learn of a file is no change to it.
        let new = suite.inputs().filter(|path| self.named.insert(path.clone())).filter_map(stamped);
        let stamps = self.stamps.get_or_insert_default();
        new.for_each(|(path, stamp)| _ = stamps.entry(path).or_insert(stamp));
        self.is_paused |= runs_programs;
    }

    /// Call it after a replay. It gives the files that either the user or a program changed meanwhile.
    /// Those start no new replay, or a program that writes a log would be run for ever.
    pub fn finish(&mut self) -> Vec<PathBuf> {
        if !std::mem::take(&mut self.is_paused) {
            return Vec::new();
        }
        let (named, others): (Vec<_>, _) =
            self.look().into_iter().partition(|path| self.named.contains(path));
        self.revision += u64::from(!named.is_empty());
        others
    }

    /// The files that are new, changed or gone since the last look.
    fn look(&mut self) -> BTreeSet<PathBuf> {
        let suites = suite::discover(&self.paths).unwrap_or_default();
        let roots: BTreeSet<_> =
            suites.iter().filter_map(|path| suite::project_root(&suite::tidy(path))).collect();
        let files = roots.iter().flat_map(|root| suite::project_files(root));
        let now: Stamps = files.chain(suites).chain(self.named.iter().cloned()).filter_map(stamped).collect();
        let before = self.stamps.take().unwrap_or_default();
        let changed = now.keys().chain(before.keys()).filter(|path| now.get(*path) != before.get(*path));
        let changed = changed.cloned().collect();
        self.stamps = Some(now);
        changed
    }
}
