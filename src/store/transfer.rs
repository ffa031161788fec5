//! Moves traces between files: joining several, and rewriting one without what it no longer needs.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::editor::{Start, edit_in_turn};
use super::paths::FilePaths;
use super::{Editor, Found, InFile, Order, Query, Store, StoreError, edit, schema};
use crate::chat::Digest;
use crate::trace::Trace;

impl Store {
    /// Every trace, in the order that they were added, which is also the quickest to read.
    pub fn all(&self) -> Result<Vec<Found>, StoreError> {
        let mut all = self.find(&Query { order: Order::Added, ..Query::default() })?;
        all.sort_by_key(|found| found.at);
        Ok(all)
    }
}

/// Adds to `target` all that the sources have and it lacks, and returns how many traces that was.
/// Nothing is ever taken away, and of two generations the newer answers.
pub fn merge(target: &Path, sources: &[impl AsRef<Path>]) -> Result<usize, StoreError> {
    edit(target, |editor| {
        let mut added = 0;
        for source in sources {
            added += editor.copy(&Store::open(source.as_ref())?, |_| true, |_| true)?;
        }
        Ok(added)
    })
}

/// Rewrites the file without the given traces. A series keeps its generation if it is in `series`
/// or still has a trace, so that an older sample never starts to answer.
pub fn remove(path: &Path, ids: &HashSet<String>, mut series: HashSet<Digest>) -> Result<(), StoreError> {
    schema::verify(path)?;
    let paths = FilePaths::of(path).writing(path)?;
    let turn = paths.take_turn().writing(path)?;
    edit_in_turn(path, &paths, &turn, Start::Empty, |editor| {
        let old = Store::without_journals(path)?;
        let is_kept = |found: &Found| !ids.contains(&found.summary.header.id);
        series.extend(
            old.all()?
                .into_iter()
                .filter(is_kept)
                .filter_map(|found| Some(found.summary.header.key()?.series)),
        );
        editor.copy(&old, is_kept, |of| series.contains(&of)).map(drop)
    })
}

/// Rewrites the file with each of `traces` in place of the one that has its id, and no byte of those left.
pub fn replace(path: &Path, mut traces: HashMap<String, Trace>) -> Result<(), StoreError> {
    schema::verify(path)?;
    let paths = FilePaths::of(path).writing(path)?;
    let turn = paths.take_turn().writing(path)?;
    edit_in_turn(path, &paths, &turn, Start::Empty, |editor| {
        let old = Store::without_journals(path)?;
        for found in old.all()? {
            editor
                .insert(&traces.remove(&found.summary.header.id).map_or_else(|| old.load(found.at), Ok)?)?;
        }
        editor.copy(&old, |_| false, |_| true).map(drop)
    })
}

impl Editor<'_> {
    fn copy(
        &mut self,
        source: &Store,
        wants_trace: impl Fn(&Found) -> bool,
        wants_series: impl Fn(Digest) -> bool,
    ) -> Result<usize, StoreError> {
        let mut added = 0;
        for found in source.all()? {
            if wants_trace(&found) && !self.holds(&found.summary.header.id)? {
                added += usize::from(self.insert(&source.load(found.at)?)?);
            }
        }
        for (series, generation) in
            source.generations()?.into_iter().filter(|(series, _)| wants_series(*series))
        {
            self.start_generation(series, generation)?;
        }
        Ok(added)
    }
}
