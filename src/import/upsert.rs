//! Masks a trace and stores it, unless the file already has all that it holds.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::chat::Digest;
use crate::matching::{Masks, Rules};
use crate::store::{Editor, Query, Store, StoreError};
use crate::trace::{Step, StepId, Summary, Trace};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ImportStatus {
    Added,
    /// It took the place of an earlier import of the same run, which had less.
    Grown,
    /// The trace file had it already.
    Known,
}

pub(super) fn masked(mut trace: Trace, secrets: &[String], rules: &Arc<Rules>) -> Trace {
    let mut masks = Masks::new(Arc::clone(rules));
    secrets.iter().for_each(|secret| masks.add("credential", secret));
    super::attributes::mask(&mut trace.header.attributes, &mut masks);
    masks.trace(&mut trace);
    trace
}

pub(super) fn stored(store: &Store, id: &str) -> Result<Option<Trace>, StoreError> {
    let found = store.find(&Query { id_prefix: Some(id.to_owned()), ..Query::default() })?;
    found.first().map(|found| store.load_or_marker(found)).transpose()
}

/// How much of a run a trace holds.
#[derive(Clone)]
struct Extent {
    rounds: HashSet<StepId>,
    /// Decides between traces with the same rounds: a late result, late content, a reply that went on,
    /// late feedback.
    detail: (usize, Reverse<usize>, u64, usize, usize),
}

impl Extent {
    fn of(trace: &Trace) -> Self {
        // A failure at the end of a file may be an attempt of the next round once the file has grown.
        let rounds =
            trace.exchanges().filter(|round| round.reply().is_some()).map(|round| round.id).collect();
        let output = Summary::of(trace).rounds.usage.map_or(0, |usage| usage.output);
        let timed = trace.steps.iter().filter_map(|step| step.tool()?.latency_ms).count();
        // A note may only say what was missing.
        let steps = trace.steps.iter().filter(|step| !matches!(step, Step::Note(_))).count()
            + usize::from(trace.outcome.is_some());
        Self {
            rounds,
            detail: (steps, Reverse(trace.header.gaps.len()), output, timed, trace.header.attributes.len()),
        }
    }

    fn covers(&self, other: &Self) -> bool {
        self.rounds.is_superset(&other.rounds)
            && (self.rounds.len(), self.detail) >= (other.rounds.len(), other.detail)
    }
}

pub(super) struct Upserter<'a, 'file> {
    editor: &'a mut Editor<'file>,
    /// The file as it was before this import.
    before: Store,
    /// `None` for a trace that this import removed.
    changed: HashMap<String, Option<Extent>>,
}

impl<'a, 'file> Upserter<'a, 'file> {
    pub fn new(editor: &'a mut Editor<'file>, before: Store) -> Self {
        Self { editor, before, changed: HashMap::new() }
    }

    /// Another part of a stored run, or another branch of it, takes the next id in a sequence, so
    /// that nothing is ever replaced by less. A stored round that is among `repeats` was counted twice.
    pub fn put(&mut self, trace: &mut Trace, repeats: &[StepId]) -> Result<ImportStatus, StoreError> {
        let (new, id) = (Extent::of(trace), &mut trace.header.id);
        let mut parts = Vec::new();
        let repeats: HashSet<_> = repeats.iter().collect();
        while let Some(mut old) = self.extent(id)? {
            let is_misread = old.rounds.iter().any(|round| repeats.contains(round));
            if is_misread
                && old.rounds.iter().all(|round| repeats.contains(round) || new.rounds.contains(round))
            {
                old.rounds.clear();
                old.detail = Default::default();
            }
            if old.covers(&new) {
                return Ok(ImportStatus::Known);
            }
            let next = Digest::of(&id).short();
            parts.push((std::mem::replace(id, next), old));
        }
        let outgrown = parts.iter().position(|(_, old)| new.covers(old));
        if let Some(place) = outgrown {
            *id = parts.remove(place).0;
            self.editor.remove(id)?;
            // Only the end of the sequence can go, since a hole would hide the parts after it.
            for (covered, _) in parts.drain(place..).rev().take_while(|(_, old)| new.covers(old)) {
                self.editor.remove(&covered)?;
                self.changed.insert(covered, None);
            }
        }
        self.changed.insert(id.clone(), Some(new));
        self.editor.insert(trace)?;
        Ok(if outgrown.is_some() { ImportStatus::Grown } else { ImportStatus::Added })
    }

    pub fn remove(&mut self, id: String) -> Result<(), StoreError> {
        self.editor.remove(&id)?;
        self.changed.insert(id, None);
        Ok(())
    }

    fn extent(&self, id: &str) -> Result<Option<Extent>, StoreError> {
        if let Some(changed) = self.changed.get(id) {
            return Ok(changed.clone());
        }
        Ok(stored(&self.before, id)?.as_ref().map(Extent::of))
    }
}
