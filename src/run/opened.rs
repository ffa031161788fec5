//! Trace files that are opened while their suites are still being read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::store::{Samples, Store};

/// Only a replay can use them, since a recording run must first wait for its turn at the file.
#[derive(Default)]
pub(crate) struct OpenedFiles(HashMap<PathBuf, Samples>);

impl OpenedFiles {
    /// A file that is absent or unreadable is left to the run, which says so.
    pub fn open(paths: impl Iterator<Item = PathBuf>) -> Self {
        let open = |path: PathBuf| {
            let store = Store::open(&path).ok().filter(|store| !store.is_absent())?;
            Some((path, Samples::read(store).ok()?))
        };
        Self(paths.filter_map(open).collect())
    }

    /// One file, with only what was recorded for the case of that name.
    pub fn of_case(path: &Path, name: &str) -> Option<Self> {
        let samples = Samples::of_case(Store::open(path).ok()?, name).ok()?;
        Some(Self(HashMap::from([(path.to_owned(), samples)])))
    }

    pub(super) fn take(&mut self, path: &Path) -> Option<Samples> {
        self.0.remove(path)
    }
}
