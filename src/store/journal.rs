//! The append-only file that holds a run's steps until they are packed.
//!
//! A record is its length, a checksum and a MessagePack value, written in one call. It is not synced:
//! it must survive the death of the process, not of the machine.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::flat::{FlatRequest, Rebuilder, nothing_shared};
use super::paths::FilePaths;
use super::schema::FORMAT;
use super::{InFile, StoreError};
use crate::chat::Digest;
use crate::trace::{Ending, Header, Outcome, Step, Trace, insert_steps, replace_receipt, take_retried};

pub(super) const EXTENSION: &str = "journal";
/// A record's length and checksum.
const FRAME_BYTES: usize = 8;
/// A record's first field, by which the next record is found after a damaged one.
const FIRST_FIELD: &[u8] = b"\xa4slot";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Tells apart the traces that share the journal.
    pub slot: u64,
    /// The journal starts with it too, but no checksum covers that. Format 1 has only the start.
    pub format: Option<i32>,
    /// Counts a trace's records from 0, so that a missing one shows. Format 1 lacks it.
    pub number: Option<usize>,
    /// In a trace's first record and in its last, so that either tells whose trace was lost.
    pub header: Option<Header>,
    pub steps: Vec<Step<FlatRequest>>,
    /// In its last.
    pub outcome: Option<Outcome>,
    /// In its last, for traffic whose turns are known only then. See [`insert_steps`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<(usize, Step<FlatRequest>)>,
    /// The ids of unfinished traces that this one took up and completed.
    pub replaces: Vec<String>,
}

/// Locked for as long as it is written to; one that is not locked is there to be packed.
pub(super) struct Journal {
    file: File,
    len: Mutex<u64>,
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    (Digest::of(bytes).0 as u32).to_le_bytes()
}

impl Journal {
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut file = File::options().read(true).append(true).create_new(true).open(path)?;
        // On Windows a lock would keep readers out too.
        #[cfg(not(windows))]
        file.lock()?;
        file.write_all(&FORMAT.to_le_bytes())?;
        Ok(Self { file, len: Mutex::new(4) })
    }

    pub fn len(&self) -> u64 {
        *self.len.lock().expect("appending does not panic")
    }

    pub fn append(&self, record: &Record) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(4096);
        bytes.resize(FRAME_BYTES, 0);
        rmp_serde::encode::write_named(&mut bytes, record).map_err(io::Error::other)?;
        let (frame, value) = bytes.split_at_mut(FRAME_BYTES);
        frame[..4].copy_from_slice(&u32::try_from(value.len()).map_err(io::Error::other)?.to_le_bytes());
        frame[4..].copy_from_slice(&checksum(value));
        let mut len = self.len.lock().expect("appending does not panic");
        // Half a record would hide every later one.
        (&self.file).write_all(&bytes).inspect_err(|_| _ = self.file.set_len(*len))?;
        *len += bytes.len() as u64;
        Ok(())
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}

/// Whether a living process holds the file's lock. In doubt, one does.
#[cfg(not(windows))]
pub(super) fn is_in_use(path: &Path) -> bool {
    match File::open(path) {
        Ok(file) => file.try_lock_shared().is_err() || file.unlock().is_err(),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

/// Whether a living process has the file open for writing. In doubt, one does.
#[cfg(windows)]
pub(super) fn is_in_use(path: &Path) -> bool {
    use std::os::windows::fs::OpenOptionsExt;

    /// `FILE_SHARE_READ | FILE_SHARE_DELETE`
    const NO_WRITER: u32 = 1 | 4;
    let opened = File::options().read(true).share_mode(NO_WRITER).open(path);
    opened.is_err_and(|error| error.kind() != ErrorKind::NotFound)
}

/// A trace file's journals, the one last written to last.
pub(super) fn list(paths: &FilePaths) -> io::Result<Vec<PathBuf>> {
    let mut files = paths.scratch_files(EXTENSION)?;
    files.sort_by_cached_key(|file| file.metadata().and_then(|file| file.modified()).ok());
    Ok(files)
}

/// Where a journal's intact records lie. Only one trace at a time is in memory.
pub(super) struct Contents {
    path: PathBuf,
    file: File,
    /// Each trace's records, in the order in which the traces began.
    traces: Vec<Vec<Range<u64>>>,
    /// Where the last damaged record starts.
    damage: Option<u64>,
}

#[derive(Deserialize)]
struct Slot {
    slot: u64,
    format: Option<i32>,
}

impl Contents {
    /// `None` if it has been packed meanwhile.
    pub fn open(path: &Path) -> Result<Option<Self>, StoreError> {
        let file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.reading(path)?,
        };
        let mut contents = Self { path: path.to_owned(), file, traces: Vec::new(), damage: None };
        contents.scan().reading(path)?;
        if contents.is_damaged() {
            log::warn!("{}: the journal is damaged; its intact records are used", path.display());
        }
        Ok(Some(contents))
    }

    pub fn is_empty(&self) -> bool {
        self.traces.is_empty()
    }

    pub fn is_damaged(&self) -> bool {
        self.damage.is_some()
    }

    /// A last record that is cut short is no damage: it is where the writer died or now stands.
    fn scan(&mut self) -> io::Result<()> {
        let (end, mut at, mut places) = (self.file.metadata()?.len(), 4, HashMap::new());
        if end < at {
            return Ok(());
        }
        let mut format = i32::from_le_bytes(self.bytes(0..at)?.try_into().unwrap_or_default());
        while at < end {
            let Some((span, Slot { slot, format: own })) = self.record_at(at, end)? else {
                let next = self.next_record(at, end)?;
                if next.is_some() || !self.is_cut_short(at, end)? {
                    self.damage = Some(at);
                }
                at = next.unwrap_or(end);
                continue;
            };
            format = own.unwrap_or(format);
            let place = *places.entry(slot).or_insert(self.traces.len());
            self.traces.resize_with(places.len(), Vec::new);
            at = span.end;
            self.traces[place].push(span);
        }
        if format > FORMAT {
            return Err(io::Error::other("a newer evalharness wrote this journal"));
        }
        Ok(())
    }

    /// The span of the value that the frame at `at` announces, and its checksum.
    fn frame_at(&self, at: u64) -> io::Result<Option<(Range<u64>, [u8; 4])>> {
        let start = at + FRAME_BYTES as u64;
        Ok(match self.bytes(at..start)?.as_chunks().0 {
            [len, sum] => Some((start..start + u64::from(u32::from_le_bytes(*len)), *sum)),
            _ => None,
        })
    }

    fn record_at(&self, at: u64, end: u64) -> io::Result<Option<(Range<u64>, Slot)>> {
        let Some((span, sum)) = self.frame_at(at)?.filter(|(span, _)| span.end <= end) else {
            return Ok(None);
        };
        let value = Some(self.bytes(span.clone())?).filter(|value| checksum(value) == sum);
        Ok(value.and_then(|value| rmp_serde::from_slice(&value).ok()).map(|slot| (span, slot)))
    }

    fn next_record(&self, after: u64, end: u64) -> io::Result<Option<u64>> {
        // The field follows the frame and the one byte that opens a map.
        let (lead, mut last) = (FRAME_BYTES as u64 + 1, [0; FIRST_FIELD.len()]);
        let mut file = File::open(&self.path)?;
        file.seek(SeekFrom::Start(after + lead + 1))?;
        for (read, byte) in (after + lead + 2..=end).zip(BufReader::new(file).bytes()) {
            last.rotate_left(1);
            last[FIRST_FIELD.len() - 1] = byte?;
            let at = read - lead - FIRST_FIELD.len() as u64;
            if last == FIRST_FIELD && self.record_at(at, end)?.is_some() {
                return Ok(Some(at));
            }
        }
        Ok(None)
    }

    /// A damaged length also points past the end, but then the rest of the file fits the checksum.
    fn is_cut_short(&self, at: u64, end: u64) -> io::Result<bool> {
        let Some((span, sum)) = self.frame_at(at)? else { return Ok(true) };
        Ok(span.end > end && checksum(&self.bytes(span.start..end.max(span.start))?) != sum)
    }

    /// Fewer where the file ends.
    fn bytes(&self, span: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity((span.end - span.start) as usize);
        (&self.file).seek(SeekFrom::Start(span.start))?;
        (&self.file).take(span.end - span.start).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Hands over each trace, and returns the ids of those that they replace.
    ///
    /// A trace that damage may have cut gives a marker, which keeps older recordings from answering
    /// for it, and then what it has up to the damage.
    pub fn read(
        &self,
        mut take: impl FnMut(&Trace) -> Result<(), StoreError>,
    ) -> Result<Vec<String>, StoreError> {
        let mut replaced = Vec::new();
        for spans in &self.traces {
            let (mut trace, mut rebuilder) = (Trace::default(), Rebuilder::default());
            let (mut header, mut has_gap) = (None, false);
            for (index, span) in spans.iter().enumerate() {
                let value = self.bytes(span.clone()).reading(&self.path)?;
                let record: Record = rmp_serde::from_slice(&value).map_err(|error| self.unknown(error))?;
                let may_follow_damage = || self.is_damaged() && (index > 0 || record.header.is_none());
                has_gap |= record.number.map_or_else(may_follow_damage, |number| number != index);
                header = header.or(record.header);
                if !has_gap {
                    for step in record.steps {
                        add(
                            &mut trace.steps,
                            rebuilder.step(step, &nothing_shared).map_err(|why| self.unknown(why))?,
                        );
                    }
                    if !record.turns.is_empty() {
                        let rebuild = |(at, step)| Ok((at, rebuilder.step(step, &nothing_shared)?));
                        let turns: Result<Vec<_>, String> = record.turns.into_iter().map(rebuild).collect();
                        insert_steps(&mut trace.steps, turns.map_err(|why| self.unknown(why))?);
                    }
                    trace.outcome = record.outcome;
                    replaced.extend(record.replaces);
                }
            }
            let Some(header) = header else { continue };
            if has_gap || trace.outcome.is_none() && self.damage > spans.last().map(|span| span.start) {
                log::warn!("{}: the rest of {} is lost to damage", self.path.display(), header.label());
                let id = Digest::of(&header.id).then(Digest::of("lost")).short();
                take(&Trace::lost(Header { id, ..header.clone() }, Some(Ending::Answered)))?;
            }
            if !has_gap || !trace.steps.is_empty() {
                take(&Trace { header, ..trace })?;
            }
        }
        Ok(replaced)
    }

    fn unknown(&self, cause: impl std::fmt::Display) -> StoreError {
        StoreError::new(&self.path, format!("the journal holds a record that cannot be read: {cause}"))
    }
}

/// A tool's result takes away the mark that it had started, a retry the failure before it, and a
/// background reply its receipt.
fn add(steps: &mut Vec<Step>, step: Step) {
    if let Step::Model(call) = &step {
        if replace_receipt(steps, call) {
            return;
        }
        take_retried(steps, call);
    }
    if let Step::Tool(run) = &step {
        let is_its_start = |step: &Step| matches!(step, Step::ToolStart(start) if start.round == run.round && start.call == run.call);
        let is_its_round = |step: &Step| step.model_call().is_some_and(|round| Some(round.id) == run.round);
        if let Some(back) = steps.iter().rev().take_while(|step| !is_its_round(step)).position(is_its_start) {
            steps.remove(steps.len() - 1 - back);
        }
    }
    steps.push(step);
}
