//! The append-only file that holds a run's steps until they are packed.
//!
//! A record is its length, a checksum and a MessagePack value, written in one call. It is not synced:
//! it must survive the death of the process, not of the machine.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::flat::{FlatRequest, Rebuilder, nothing_shared};
use super::schema::FORMAT;
use crate::chat::Digest;
use crate::trace::{Header, Outcome, Step, Trace, insert_steps, take_retried};

pub(super) const EXTENSION: &str = "journal";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// Tells apart the traces that share the journal.
    pub slot: u64,
    /// In a trace's first record.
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
        file.lock()?;
        file.write_all(&FORMAT.to_le_bytes())?;
        Ok(Self { file, len: Mutex::new(4) })
    }

    pub fn len(&self) -> u64 {
        *self.len.lock().expect("appending does not panic")
    }

    pub fn append(&self, record: &Record) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(4096);
        bytes.resize(8, 0);
        rmp_serde::encode::write_named(&mut bytes, record).map_err(io::Error::other)?;
        let (frame, value) = bytes.split_at_mut(8);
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

/// Whether a living process is writing to the journal.
pub(super) fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| file.try_lock_shared().is_err() || file.unlock().is_err())
}

#[derive(Default)]
pub(super) struct Contents {
    pub traces: Vec<Trace>,
    pub replaced: Vec<String>,
}

/// Reads up to the first record that is not whole, which is where its writer died or now stands.
pub(super) fn parse(bytes: &[u8]) -> Result<Contents, String> {
    let mut contents = Contents::default();
    let Some((format, mut rest)) = bytes.split_first_chunk() else { return Ok(contents) };
    if i32::from_le_bytes(*format) > FORMAT {
        return Err("a newer evalharness wrote this journal".into());
    }
    let mut open: HashMap<u64, (usize, Rebuilder)> = HashMap::new();
    while let Some(value) = next_value(&mut rest) {
        let record: Record = rmp_serde::from_slice(value).map_err(|error| error.to_string())?;
        if let Some(header) = record.header {
            open.insert(record.slot, (contents.traces.len(), Rebuilder::default()));
            contents.traces.push(Trace { header, ..Trace::default() });
        }
        let (index, rebuilder) = open.get_mut(&record.slot).ok_or("a step belongs to no trace")?;
        let trace = &mut contents.traces[*index];
        for step in record.steps {
            add(&mut trace.steps, rebuilder.step(step, &nothing_shared)?);
        }
        if !record.turns.is_empty() {
            let turns =
                record.turns.into_iter().map(|(at, step)| Ok((at, rebuilder.step(step, &nothing_shared)?)));
            insert_steps(&mut trace.steps, turns.collect::<Result<Vec<_>, String>>()?);
        }
        if record.outcome.is_some() {
            trace.outcome = record.outcome;
            open.remove(&record.slot);
        }
        contents.replaced.extend(record.replaces);
    }
    Ok(contents)
}

fn next_value<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (len, after) = rest.split_first_chunk()?;
    let (sum, after) = after.split_first_chunk()?;
    let (value, after) = after.split_at_checked(u32::from_le_bytes(*len) as usize)?;
    *rest = after;
    (checksum(value) == *sum).then_some(value)
}

/// A tool's result takes away the mark that it had started, and a retry the failure before it.
fn add(steps: &mut Vec<Step>, step: Step) {
    if let Step::Model(call) = &step {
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
