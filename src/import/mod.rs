//! Other programs' traces. A reader for each format gives runs of model calls, and one builder makes
//! traces of them.

mod records;
mod usage;
mod values;

mod attributes;
mod call;
mod duplicates;
mod hosted;
mod message;
mod model;
mod payload;
mod spans;

mod build;
mod formats;

mod collector;
mod file;
mod late;
mod rejoin;
mod upsert;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use collector::{Collector, Unaccepted};
pub use file::Problem;
pub use formats::{SUPPORTED, encode_otlp_error, write_jsonl};
pub use upsert::ImportStatus;

use self::file::Reading;
use self::formats::{Found, Readers};
use self::upsert::Upserter;
use crate::matching::Rules;
use crate::store::{self, Store, StoreError};
use crate::trace::{StepId, Summary, Trace};

/// What an import did.
#[derive(Debug, Default)]
pub struct Imported {
    /// Each summary has its trace's gaps.
    pub traces: Vec<(ImportStatus, Summary)>,
    /// Traces and conversations that were left out because no model is called in them.
    pub without_calls: u64,
    pub problems: Vec<Problem>,
}

/// The run as a masked trace.
fn built(mut run: call::Run, rules: &Arc<Rules>) -> Trace {
    let secrets = std::mem::take(&mut run.secrets);
    upsert::masked(build::trace(run), &secrets, rules)
}

fn summary(trace: &Trace) -> Summary {
    Summary { header: trace.header.clone(), ..Summary::of(trace) }
}

/// Reads `files` and gives each trace in them, masked, to `keep`. The result has no `traces`.
#[cfg(feature = "internals")]
pub fn read(
    files: &[PathBuf],
    rules: &Arc<Rules>,
    mut keep: impl FnMut(Trace) -> Result<(), StoreError>,
) -> Result<Imported, StoreError> {
    read_with_repeats(files, rules, |trace, _| keep(trace))
}

/// `keep` also gets the ids that repeated reports of the trace's calls would have.
fn read_with_repeats(
    files: &[PathBuf],
    rules: &Arc<Rules>,
    mut keep: impl FnMut(Trace, &[StepId]) -> Result<(), StoreError>,
) -> Result<Imported, StoreError> {
    let (mut readers, mut problems, mut without_calls) = (Readers::default(), Vec::new(), 0);
    let mut take = |found| match found {
        Found::Exported(trace) => keep(upsert::masked(trace, &[], rules), &[]),
        Found::Run(run) if run.calls.is_empty() => {
            without_calls += 1;
            Ok(())
        }
        Found::Run(run) => {
            let repeats = build::repeated_ids(&run);
            keep(built(run, rules), &repeats)
        }
    };
    for path in files {
        let mut reading = Reading::start(path, &mut readers);
        while reading.advance(&mut readers) {
            readers.found.drain(..).try_for_each(&mut take)?;
        }
        problems.extend(reading.finish(path, &mut readers));
        readers.found.drain(..).try_for_each(&mut take)?;
    }
    readers.into_runs().map(Found::Run).try_for_each(take)?;
    Ok(Imported { traces: Vec::new(), without_calls, problems })
}

/// Adds the traces in `files` to the trace file, in one edit.
pub fn import(files: &[PathBuf], trace_file: &Path, rules: &Arc<Rules>) -> Result<Imported, StoreError> {
    store::edit(trace_file, |editor| {
        let mut shelf = Upserter::new(editor, Store::open(trace_file)?);
        let (mut traces, mut places) = (Vec::<(ImportStatus, Summary)>::new(), HashMap::new());
        let imported = read_with_repeats(files, rules, |mut trace, repeats| {
            let fate = shelf.put(&mut trace, repeats)?;
            let summary = summary(&trace);
            // Two of the files may hold the same run.
            let place = *places.entry(trace.header.id).or_insert(traces.len());
            match traces.get_mut(place) {
                None => traces.push((fate, summary)),
                Some((ImportStatus::Added, earlier)) if fate == ImportStatus::Grown => *earlier = summary,
                Some(earlier) if fate == ImportStatus::Grown => *earlier = (fate, summary),
                Some(_) => {}
            }
            Ok(())
        })?;
        Ok(Imported { traces, ..imported })
    })
}
