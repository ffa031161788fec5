//! Writes traces step by step as they happen.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use super::editor::{Start, edit_in_turn};
use super::flat::{FlatRequest, Flattener};
use super::journal::{self, Journal, Record};
use super::paths::FilePaths;
use super::{InFile, StoreError, schema};
use crate::trace::{Header, Outcome, Step};

/// Past this, new traces go to a new journal and the old one is packed, which bounds memory.
const JOURNAL_BYTES: u64 = 24 << 20;

/// Records into one trace file. Any number of recorders, in any processes, may share the file.
pub struct Recorder {
    path: PathBuf,
    paths: FilePaths,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Option<Arc<Journal>>,
    /// Full journals, which their last traces are still writing to.
    retired: Vec<Weak<Journal>>,
    packing: Option<JoinHandle<()>>,
    slots: u64,
}

/// One trace being written.
pub struct TraceLog {
    path: PathBuf,
    journal: Arc<Journal>,
    slot: u64,
    header: Option<Header>,
    flattener: Flattener,
    turns: Vec<(usize, Step<FlatRequest>)>,
    /// Later steps refer to earlier ones, so after one failure none can be written.
    failed: Option<StoreError>,
}

impl Recorder {
    /// Packs what a killed run left, and makes sure that writing works before anything is bought.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        schema::verify(path)?;
        recover(path)?;
        let paths = FilePaths::of(path).writing(path)?;
        let state = State { current: Some(new_journal(&paths).writing(path)?), ..State::default() };
        Ok(Self { path: path.to_owned(), paths, state: Mutex::new(state) })
    }

    /// Nothing is written until the first step.
    pub fn begin(&self, header: Header) -> Result<TraceLog, StoreError> {
        let mut state = self.state.lock().expect("beginning does not panic");
        let is_packing = state.packing.as_ref().is_some_and(|packing| !packing.is_finished());
        let journal = match state.current.take() {
            Some(journal) if is_packing || journal.len() < JOURNAL_BYTES => journal,
            full => {
                state.retired.extend(full.as_ref().map(Arc::downgrade));
                new_journal(&self.paths).writing(&self.path)?
            }
        };
        state.current = Some(Arc::clone(&journal));
        if !is_packing && state.retired.extract_if(.., |journal| journal.strong_count() == 0).count() > 0 {
            let path = self.path.clone();
            // A failure leaves the journal in place for `close`, which reports it.
            state.packing = Some(std::thread::spawn(move || _ = recover(&path)));
        }
        state.slots += 1;
        let (path, slot) = (self.path.clone(), state.slots);
        Ok(TraceLog {
            path,
            journal,
            slot,
            header: Some(header),
            flattener: Flattener::default(),
            turns: Vec::new(),
            failed: None,
        })
    }

    /// Packs the journal into the trace file. Drop every [`TraceLog`] first. If this fails or is
    /// never reached, the journal stays: readers see it, and the next recorder packs it.
    pub fn close(&self) -> Result<(), StoreError> {
        let mut state = self.state.lock().expect("beginning does not panic");
        state.current = None;
        if let Some(packing) = state.packing.take() {
            _ = packing.join();
        }
        recover(&self.path)
    }
}

fn new_journal(paths: &FilePaths) -> std::io::Result<Arc<Journal>> {
    let _turn = paths.take_turn()?;
    Journal::create(&paths.new_scratch_file(journal::EXTENSION)).map(Arc::new)
}

/// Packs every journal of this trace file that no process is writing to.
pub fn recover(path: &Path) -> Result<(), StoreError> {
    let paths = FilePaths::of(path).writing(path)?;
    if paths.scratch_files(journal::EXTENSION).writing(path)?.is_empty() {
        return Ok(());
    }
    let turn = paths.take_turn().writing(path)?;
    let journals = paths.scratch_files(journal::EXTENSION).writing(path)?;
    for file in journals.iter().filter(|file| !journal::is_in_use(file)) {
        let contents = journal::parse(&fs::read(file).reading(file)?).reading(file)?;
        if !contents.traces.is_empty() {
            edit_in_turn(path, &paths, &turn, Start::Copy, |editor| {
                contents.traces.iter().try_for_each(|trace| editor.insert(trace).map(drop))?;
                contents.replaced.iter().try_for_each(|id| editor.remove(id))
            })?;
        }
        fs::remove_file(file).writing(path)?;
    }
    Ok(())
}

impl TraceLog {
    /// The steps are safe from the death of this process when this returns.
    pub fn append(&mut self, steps: &[Step]) -> Result<(), StoreError> {
        self.write(steps, Record::default())
    }

    /// Keeps steps that belong among those written already. They are written with the outcome.
    pub fn insert(&mut self, turns: &[(usize, Step)]) {
        self.turns.extend(turns.iter().map(|(at, step)| (*at, self.flattener.step(step, &mut |_| false))));
    }

    /// `replaces` names unfinished traces that this one holds all of.
    pub fn finish(mut self, outcome: &Outcome, replaces: Vec<String>) -> Result<(), StoreError> {
        let turns = std::mem::take(&mut self.turns);
        self.write(&[], Record { outcome: Some(outcome.clone()), turns, replaces, ..Record::default() })
    }

    fn write(&mut self, steps: &[Step], record: Record) -> Result<(), StoreError> {
        if self.failed.is_none() {
            let steps = steps.iter().map(|step| self.flattener.step(step, &mut |_| false)).collect();
            let record = Record { slot: self.slot, header: self.header.take(), steps, ..record };
            self.failed = self.journal.append(&record).writing(&self.path).err();
        }
        self.failed.clone().map_or(Ok(()), Err)
    }
}
