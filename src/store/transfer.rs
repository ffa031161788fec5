//! Moves traces between files: joining several, and rewriting one without what it no longer needs.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::editor::{Start, edit_in_turn};
use super::error::if_intact;
use super::paths::FilePaths;
use super::{Editor, Found, InFile, Order, Query, Store, StoreError, schema};
use crate::chat::Digest;
use crate::trace::Trace;

impl Store {
    /// Every trace, in the order that they were added, which is also the quickest to read.
    pub fn all(&self) -> Result<Vec<Found>, StoreError> {
        let mut all = self.find(&Query { order: Order::Added, with_verdicts: true, ..Query::default() })?;
        all.sort_by_key(|found| found.at);
        Ok(all)
    }

    /// Whether some trace cannot be read. A marker can.
    pub(super) fn has_damaged_trace(&self) -> Result<bool, StoreError> {
        self.all()?.iter().try_fold(false, |is_found, found| {
            Ok(is_found || if_intact(self.load_stored(found.at))?.is_none())
        })
    }
}

/// Adds to `target` all that the sources have and it lacks, and returns how many traces that was.
/// Nothing is ever taken away, and of two generations the newer answers. A trace that `target` lost
/// to damage is restored in its old place, so that the same recordings answer as before.
pub fn merge(target: &Path, sources: &[impl AsRef<Path>]) -> Result<usize, StoreError> {
    schema::open(target)?;
    let paths = FilePaths::of(target).writing(target)?;
    let turn = paths.take_turn().writing(target)?;
    let restored = restorable(target, sources)?;
    let mut added = restored.len();
    let start = if restored.is_empty() { Start::Copy } else { Start::Empty };
    edit_in_turn(target, &paths, &turn, start, |editor| {
        if start == Start::Empty {
            editor.copy(&Store::without_journals(target)?, |_| true, |_| true, restored)?;
        }
        for source in sources {
            added += editor.copy_all(&Store::open(source.as_ref())?)?;
        }
        Ok(added)
    })
}

/// The traces that `target` has lost and a source has intact, by id.
fn restorable(target: &Path, sources: &[impl AsRef<Path>]) -> Result<HashMap<String, Trace>, StoreError> {
    let (target, mut lost, mut restored) = (Store::without_journals(target)?, HashSet::new(), HashMap::new());
    for found in target.all()? {
        if target.load_if_intact(found.at)?.is_none() {
            lost.insert(found.summary.header.id);
        }
    }
    for source in sources.iter().filter(|_| !lost.is_empty()) {
        let source = Store::open(source.as_ref())?;
        for found in source.all()?.into_iter().filter(|found| lost.contains(&found.summary.header.id)) {
            restored.extend(source.load_if_intact(found.at)?.map(|trace| (found.summary.header.id, trace)));
        }
    }
    Ok(restored)
}

/// Rewrites the file without the given traces. A series keeps its generation if it is in `series`
/// or still has a trace, so that an older sample never starts to answer.
pub fn remove(path: &Path, ids: &HashSet<String>, mut series: HashSet<Digest>) -> Result<(), StoreError> {
    schema::open(path)?;
    let paths = FilePaths::of(path).writing(path)?;
    let turn = paths.take_turn().writing(path)?;
    edit_in_turn(path, &paths, &turn, Start::Empty, |editor| {
        let old = Store::without_journals(path)?;
        old.is_sound(schema::Check::PagesAndIndexes)?;
        let is_kept = |found: &Found| !ids.contains(&found.summary.header.id);
        series.extend(
            old.all()?
                .into_iter()
                .filter(is_kept)
                .filter_map(|found| Some(found.summary.header.key()?.series)),
        );
        editor.copy(&old, is_kept, |of| series.contains(&of), HashMap::new()).map(drop)
    })
}

/// Rewrites the file with each of `traces` in place of the one that has its id, and no byte of those left.
pub fn replace(path: &Path, traces: HashMap<String, Trace>) -> Result<(), StoreError> {
    schema::open(path)?;
    let paths = FilePaths::of(path).writing(path)?;
    let turn = paths.take_turn().writing(path)?;
    edit_in_turn(path, &paths, &turn, Start::Empty, |editor| {
        editor.copy(&Store::without_journals(path)?, |_| true, |_| true, traces).map(drop)
    })
}

impl Editor<'_> {
    pub(super) fn copy_all(&mut self, source: &Store) -> Result<usize, StoreError> {
        self.copy(source, |_| true, |_| true, HashMap::new())
    }

    /// Those in `restored` take the place of the ones with their ids. A lost trace leaves its marker.
    fn copy(
        &mut self,
        source: &Store,
        wants_trace: impl Fn(&Found) -> bool,
        wants_series: impl Fn(Digest) -> bool,
        mut restored: HashMap<String, Trace>,
    ) -> Result<usize, StoreError> {
        let mut added = 0;
        for found in source.all()? {
            if wants_trace(&found) && !self.holds(&found.summary.header.id)? {
                let trace = restored.remove(&found.summary.header.id);
                let trace = trace.map_or_else(|| source.load_or_marker(&found), Ok)?;
                added += usize::from(self.insert(&trace)? && !trace.header.is_lost);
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
