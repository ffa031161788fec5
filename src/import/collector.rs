//! Makes traces of spans that arrive while their service runs.
//!
//! Each span is on disk before it is acknowledged. Nothing says that a trace is over, so one is stored
//! once it has been quiet for a while, and its spans are held for longer, in case more come.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::formats::{self, Readers, Single};
use super::records::Record;
use super::upsert::{self, ImportStatus, Upserter};
use super::{Imported, build, built, late, rejoin, summary};
use crate::chat::Digest;
use crate::matching::Rules;
use crate::store::{self, Inbox, Store, StoreError};

const QUIET_AFTER_ROOT: Duration = Duration::from_secs(1);
/// For a trace whose root is still running, or is in another service.
const QUIET_WITHOUT_ROOT: Duration = Duration::from_secs(30);
const HELD_FOR: Duration = Duration::from_secs(15 * 60);
/// Past half of this, traces are stored and let go early. Past all of it, senders must wait.
const MOST_HELD_BYTES: usize = 512 << 20;

pub enum Unaccepted {
    Malformed(String),
    /// It may be sent again.
    Unavailable(String),
}

pub struct Collector {
    trace_file: PathBuf,
    rules: Arc<Rules>,
    state: Mutex<State>,
}

struct State {
    /// Has every line of each trace that has changed since it was stored.
    inbox: Option<Inbox>,
    traces: HashMap<String, Held>,
    bytes: usize,
}

struct Held {
    lines: Vec<Arc<str>>,
    /// An exporter sends a batch again when it misses the answer.
    seen: HashSet<Digest>,
    last_heard: Instant,
    has_root: bool,
    stored_lines: usize,
    /// The stored trace that the next version replaces.
    stored_id: Option<String>,
}

impl Held {
    fn has_changed(&self) -> bool {
        self.stored_lines < self.lines.len()
    }

    fn is_due(&self) -> bool {
        self.last_heard.elapsed() >= if self.has_root { QUIET_AFTER_ROOT } else { QUIET_WITHOUT_ROOT }
    }
}

fn parse(json: &[u8]) -> Result<Value, String> {
    Record { line: 1, text: json.to_vec() }.parse().map_err(|(_, cause)| cause)
}

impl Collector {
    /// Takes over what a killed collector had acknowledged, and says how many traces that was.
    pub fn open(trace_file: PathBuf, rules: Arc<Rules>) -> Result<(Self, usize), StoreError> {
        Store::open(&trace_file)?;
        let abandoned = Inbox::abandoned(&trace_file)?;
        let inbox = Some(Inbox::create(&trace_file, std::iter::empty())?);
        let mut state = State { inbox, traces: HashMap::new(), bytes: 0 };
        for (inbox, lines) in abandoned {
            let singles = lines.lines().flat_map(|line| parse(line.as_bytes()).and_then(formats::singles));
            state.add(singles.flatten().collect())?;
            inbox.remove()?;
        }
        let recovered = state.traces.len();
        Ok((Self { trace_file, rules, state: Mutex::new(state) }, recovered))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("collecting does not panic")
    }

    /// Takes an export request whole, or not at all.
    pub fn receive(&self, body: &[u8], is_protobuf: bool) -> Result<(), Unaccepted> {
        let request = if is_protobuf { formats::decode_otlp(body) } else { parse(body) };
        let singles = request.and_then(formats::singles).map_err(Unaccepted::Malformed)?;
        let mut state = self.state();
        if state.inbox.is_none() || state.bytes > MOST_HELD_BYTES {
            return Err(Unaccepted::Unavailable("no more spans can be taken now".into()));
        }
        state.add(singles).map_err(|error| Unaccepted::Unavailable(error.to_string()))
    }

    /// Stores the traces that have gone quiet. One thread at a time may call this.
    pub fn store_quiet(&self) -> Result<Imported, StoreError> {
        let is_crowded = self.state().bytes > MOST_HELD_BYTES / 2;
        let imported = self.store(|held| is_crowded || held.is_due())?;
        let mut state = self.state();
        let State { inbox, traces, bytes } = &mut *state;
        if imported.is_some() {
            let changed = traces.values().filter(|held| held.has_changed()).flat_map(|held| &held.lines);
            let rest = Inbox::create(&self.trace_file, changed.map(|line| &**line))?;
            inbox.replace(rest).map(Inbox::remove).transpose()?;
        }
        // The oldest go first.
        let mut stored: Vec<_> = traces
            .iter()
            .filter(|(_, held)| !held.has_changed())
            .map(|(id, held)| (held.last_heard, id.clone()))
            .collect();
        stored.sort_unstable();
        for (last_heard, id) in stored {
            if *bytes > MOST_HELD_BYTES / 4 || last_heard.elapsed() > HELD_FOR {
                *bytes -= traces
                    .remove(&id)
                    .iter()
                    .flat_map(|held| &held.lines)
                    .map(|line| line.len())
                    .sum::<usize>();
            }
        }
        Ok(imported.unwrap_or_default())
    }

    /// Takes no more spans, and stores all that it has.
    pub fn close(&self) -> Result<Imported, StoreError> {
        let inbox = self.state().inbox.take();
        let imported = self.store(|_| true)?;
        inbox.map(Inbox::remove).transpose()?;
        Ok(imported.unwrap_or_default())
    }

    /// `None` when no trace that has changed `is_due`. Spans go on arriving meanwhile.
    fn store(&self, is_due: impl Fn(&Held) -> bool) -> Result<Option<Imported>, StoreError> {
        let state = self.state();
        let due = state.traces.iter().filter(|(_, held)| held.has_changed() && is_due(held));
        let mut due: Vec<_> = due
            .map(|(id, held)| (held.last_heard, id.clone(), held.lines.clone(), held.stored_id.clone()))
            .collect();
        drop(state);
        if due.is_empty() {
            return Ok(None);
        }
        due.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
        let (mut imported, mut traces, mut amended) = (Imported::default(), Vec::new(), Vec::new());
        let before = Store::open(&self.trace_file)?;
        for (_, _, lines, stored_id) in &mut due {
            let mut readers = Readers::default();
            lines.iter().flat_map(|line| parse(line.as_bytes())).for_each(|line| _ = readers.read(line, &[]));
            let Some(run) = readers.into_received_runs().next() else { continue };
            let other_half = if stored_id.is_none() { rejoin::other_half(&before, &run)? } else { None };
            if let Some(stored) = other_half {
                amended
                    .extend(Some(rejoin::whole(&stored, run, &self.rules)).filter(|trace| *trace != stored));
                continue;
            }
            if !run.calls.is_empty() {
                traces.push((build::repeated_ids(&run), built(run, &self.rules), stored_id));
                continue;
            }
            let stored = upsert::stored(&before, &run.identity.short())?;
            imported.without_calls += u64::from(stored.is_none());
            if let Some(trace) = stored.and_then(|stored| late::amended(&stored, run, &self.rules)) {
                amended.push(trace);
            }
        }
        drop(before);
        if !traces.is_empty() || !amended.is_empty() {
            store::edit(&self.trace_file, |editor| {
                let mut upserter = Upserter::new(editor, Store::open(&self.trace_file)?);
                for mut trace in amended {
                    upserter.remove(trace.id().to_owned())?;
                    upserter.put(&mut trace, &[])?;
                    imported.traces.push((ImportStatus::Grown, summary(&trace)));
                }
                for (repeats, mut trace, stored_id) in traces {
                    // More spans can mean fewer steps or more gaps, so the newer version always wins.
                    let replaced = stored_id.take().map(|id| upserter.remove(id)).transpose()?;
                    let status = upserter.put(&mut trace, &repeats)?;
                    *stored_id = (status != ImportStatus::Known).then(|| trace.id().to_owned());
                    imported
                        .traces
                        .push((replaced.map_or(status, |()| ImportStatus::Grown), summary(&trace)));
                }
                Ok::<_, StoreError>(())
            })?;
        }
        let mut state = self.state();
        for (_, id, lines, stored_id) in due {
            state
                .traces
                .entry(id)
                .and_modify(|held| (held.stored_lines, held.stored_id) = (lines.len(), stored_id));
        }
        Ok(Some(imported))
    }
}

impl State {
    fn add(&mut self, mut singles: Vec<Single>) -> Result<(), StoreError> {
        let Self { inbox, traces, bytes } = self;
        singles.retain(|single| {
            traces.get(&single.trace).is_none_or(|held| !held.seen.contains(&Digest::of(&single.json)))
        });
        // After a crash, a late span would be of no use without the earlier ones.
        let mut reopened = HashSet::new();
        let earlier = singles
            .iter()
            .filter(|single| reopened.insert(&single.trace))
            .filter_map(|single| traces.get(&single.trace));
        let earlier =
            earlier.filter(|held| !held.has_changed()).flat_map(|held| &held.lines).map(|line| &**line);
        let lines = earlier.chain(singles.iter().map(|single| single.json.as_str()));
        inbox.as_mut().map(|inbox| inbox.add(lines)).transpose()?;
        for Single { trace, is_root, json } in singles {
            let (lines, seen, has_root, stored_lines, stored_id) = Default::default();
            let last_heard = Instant::now();
            let held = traces.entry(trace).or_insert(Held {
                lines,
                seen,
                last_heard,
                has_root,
                stored_lines,
                stored_id,
            });
            if held.seen.insert(Digest::of(&json)) {
                (held.last_heard, held.has_root) = (last_heard, held.has_root || is_root);
                *bytes += json.len();
                held.lines.push(json.into());
            }
        }
        Ok(())
    }
}
