//! Writes traces step by step as they happen.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use super::editor::{DAMAGED_EXTENSION, Start, edit_in_turn};
use super::flat::{FlatRequest, Flattener};
use super::journal::{self, Journal, Record};
use super::paths::FilePaths;
use super::schema::{Check, FORMAT};
use super::{InFile, Store, StoreError};
use crate::trace::{Header, Outcome, Step};

/// Past this, new traces go to a new journal and the old one is packed.
const JOURNAL_BYTES: u64 = 24 << 20;
const MOST_KEPT_OPEN: usize = 16;

/// The journals that stay open between traces, oldest first. Any other closes when its traces end, and
/// its recorder starts a new one, so a run over many trace files needs few descriptors.
static KEPT_OPEN: Mutex<VecDeque<Arc<Journal>>> = Mutex::new(VecDeque::new());

/// Records into one trace file. Any number of recorders, in any processes, may share the file.
pub struct Recorder {
    path: PathBuf,
    paths: FilePaths,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    current: Weak<Journal>,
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
    header: Header,
    records: usize,
    flattener: Flattener,
    turns: Vec<(usize, Step<FlatRequest>)>,
    /// Later steps refer to earlier ones, so after one failure none can be written.
    failed: Option<StoreError>,
}

impl Recorder {
    /// Packs what a killed run left, and makes sure that writing works before anything is bought.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        recover(path)?;
        let paths = FilePaths::of(path).writing(path)?;
        let (turn, file) = (paths.take_turn().writing(path)?, paths.new_scratch_file(journal::EXTENSION));
        Journal::create(&file).map(drop).and_then(|()| fs::remove_file(file)).writing(path)?;
        drop(turn);
        Ok(Self { path: path.to_owned(), paths, state: Mutex::default() })
    }

    /// Nothing is written until the first step.
    pub fn begin(&self, header: Header) -> Result<TraceLog, StoreError> {
        let mut state = self.state.lock().expect("beginning does not panic");
        let is_packing = state.packing.as_ref().is_some_and(|packing| !packing.is_finished());
        let journal = match state.current.upgrade() {
            Some(journal) if is_packing || journal.len() < JOURNAL_BYTES => journal,
            full => {
                state.retired.extend(full.as_ref().map(Arc::downgrade));
                state.release();
                new_journal(&self.paths).writing(&self.path)?
            }
        };
        state.current = Arc::downgrade(&journal);
        if !is_packing && state.retired.extract_if(.., |journal| journal.strong_count() == 0).count() > 0 {
            let path = self.path.clone();
            // A failure leaves the journal in place for `close`, which reports it.
            state.packing = Some(std::thread::spawn(move || _ = pack_journals(&path)));
        }
        state.slots += 1;
        let (path, slot) = (self.path.clone(), state.slots);
        Ok(TraceLog {
            path,
            journal,
            slot,
            header,
            records: 0,
            flattener: Flattener::default(),
            turns: Vec::new(),
            failed: None,
        })
    }

    /// Packs the journal into the trace file. Drop every [`TraceLog`] first. If this fails or is
    /// never reached, the journal stays: readers see it, and the next recorder packs it.
    pub fn close(&self) -> Result<(), StoreError> {
        let mut state = self.state.lock().expect("beginning does not panic");
        state.release();
        if let Some(packing) = state.packing.take() {
            _ = packing.join();
        }
        pack_journals(&self.path)
    }
}

impl State {
    /// Lets the current journal close when its traces have ended.
    fn release(&mut self) {
        let current = std::mem::take(&mut self.current);
        KEPT_OPEN
            .lock()
            .expect("listing does not panic")
            .retain(|kept| Arc::as_ptr(kept) != current.as_ptr());
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.state.get_mut().into_iter().for_each(State::release);
    }
}

fn new_journal(paths: &FilePaths) -> std::io::Result<Arc<Journal>> {
    let _turn = paths.take_turn()?;
    let journal = Arc::new(Journal::create(&paths.new_scratch_file(journal::EXTENSION))?);
    let mut kept = KEPT_OPEN.lock().expect("listing does not panic");
    if kept.len() >= MOST_KEPT_OPEN {
        kept.pop_front();
    }
    kept.push_back(Arc::clone(&journal));
    Ok(journal)
}

/// Repairs the trace file's index if it is damaged, and packs the journals that no process is writing to.
pub fn recover(path: &Path) -> Result<(), StoreError> {
    if !Store::without_journals(path)?.is_sound(Check::Pages)? {
        super::edit(path, |_| Ok::<_, StoreError>(()))?;
    }
    pack_journals(path)
}

fn pack_journals(path: &Path) -> Result<(), StoreError> {
    let paths = FilePaths::of(path).writing(path)?;
    if paths.scratch_files(journal::EXTENSION).writing(path)?.is_empty() {
        return Ok(());
    }
    let turn = paths.take_turn().writing(path)?;
    let mut journals = journal::list(&paths).writing(path)?;
    journals.retain(|file| !journal::is_in_use(file));
    if journals.is_empty() {
        return Ok(());
    }
    let damaged = edit_in_turn(path, &paths, &turn, Start::Copy, |editor| {
        let (mut damaged, mut replaced) = (Vec::new(), Vec::new());
        for file in &journals {
            let Some(contents) = journal::Contents::open(file)? else { continue };
            replaced.extend(contents.read(|trace| editor.insert(trace).map(drop))?);
            damaged.extend(contents.is_damaged().then_some(file));
        }
        replaced.iter().try_for_each(|id| editor.remove(id)).map(|()| damaged)
    })?;
    for file in &journals {
        if damaged.contains(&file) {
            let kept = file.with_extension(DAMAGED_EXTENSION);
            fs::rename(file, &kept).writing(path)?;
            log::warn!("{}: the bytes of a damaged journal are kept in {}", path.display(), kept.display());
        } else {
            fs::remove_file(file).writing(path)?;
        }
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
            let header = (self.records == 0 || record.outcome.is_some()).then(|| self.header.clone());
            let (format, number) = (Some(FORMAT), Some(self.records));
            let record = Record { slot: self.slot, format, number, header, steps, ..record };
            self.records += 1;
            self.failed = self.journal.append(&record).writing(&self.path).err();
        }
        self.failed.clone().map_or(Ok(()), Err)
    }
}
