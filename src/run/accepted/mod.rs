//! Runs a case's accepted agent: the present one, with its edits undone in each request.

mod probe;
mod proof;
mod sample;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

pub(crate) use probe::{CaseEdit, Examined, Probe};
pub(super) use probe::{Prepared, examine};
pub(super) use proof::prove;
pub(crate) use sample::Obstacle;
pub(super) use sample::run;

use super::job::Job;
use super::series;
use super::suite_run::SuiteRun;
use crate::chat::Digest;
use crate::matching::{Keys, Openings};
use crate::runtime::{Reversal, Stale};
use crate::score::{Baseline, SuiteResult};
use crate::store::{Locator, Store, StoreError};
use crate::trace::Source;

/// What a suite's run knows of its accepted agents. It is empty until a verdict is in doubt.
#[derive(Default)]
pub(super) struct AcceptedAgents {
    /// Its own handle, since under `--rerecord` the run has put the old recordings aside.
    file: OnceLock<Result<TraceFile, StoreError>>,
    variants: Mutex<HashMap<usize, Arc<Variant>>>,
    /// By variant and case.
    cases: Mutex<HashMap<(usize, usize), Case>>,
}

struct TraceFile {
    store: Store,
    by_id: HashMap<String, Locator>,
    of_blame: Vec<Locator>,
    /// Read only when `blame` asks. By the id of the accepted recording.
    probes: OnceLock<Result<HashMap<String, Vec<probe::Stored>>, StoreError>>,
}

struct Variant {
    /// The ids of its accepted recordings.
    recordings: Vec<String>,
    openings: OnceLock<Result<Arc<Openings>, StoreError>>,
}

#[derive(Clone, Default)]
struct Case {
    /// The id of its accepted recording.
    recording: Option<String>,
    proof: Option<Arc<Proof>>,
}

/// What playing the accepted recording showed.
#[derive(Default)]
struct Proof {
    /// The edits that it met, if it is safe to undo them.
    reversal: Option<Reversal>,
    /// Why undoing them does not give the accepted agent.
    objection: Option<String>,
    /// The first request that still differs.
    stale: Option<Stale>,
}

impl AcceptedAgents {
    /// Looks up the job's case in the baseline. Call it before the job's proof runs.
    pub fn look_up(&self, job: Job, result: &SuiteResult, baseline: &Baseline) {
        let (is_alone, variant) = (result.variants.len() == 1, &result.variants[job.variant]);
        let recording = baseline.trace_of(is_alone, &variant.name, &variant.cases[job.chosen], 1);
        lock(&self.cases).entry((job.variant, job.chosen)).or_default().recording =
            recording.map(String::from);
        lock(&self.variants).entry(job.variant).or_insert_with(|| {
            let recordings = baseline.traces_of(is_alone, &variant.name).map(String::from).collect();
            Arc::new(Variant { recordings, openings: OnceLock::new() })
        });
    }

    /// The id of the case's accepted recording.
    pub fn recording(&self, job: Job) -> Option<String> {
        self.case(job).recording
    }

    /// The series of the accepted agent's samples. Variants that share a baseline each take their own.
    pub fn series(&self, job: Job, variant: &str) -> Digest {
        series::of_accepted(&self.case(job).recording.unwrap_or_default(), variant)
    }

    fn case(&self, job: Job) -> Case {
        lock(&self.cases).get(&(job.variant, job.chosen)).cloned().unwrap_or_default()
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("looking up does not panic")
}

fn trace_file(suite_run: &SuiteRun) -> Result<&TraceFile, StoreError> {
    let opened = suite_run.accepted.file.get_or_init(|| {
        let store = Store::open(&suite_run.suite.traces_path)?;
        let all = store.all()?;
        let of_blame = all.iter().filter(|found| found.summary.header.source == Source::Blame);
        let of_blame = of_blame.map(|found| found.at).collect();
        let by_id = all.into_iter().map(|found| (found.summary.header.id, found.at)).collect();
        Ok(TraceFile { store, by_id, of_blame, probes: OnceLock::new() })
    });
    opened.as_ref().map_err(Clone::clone)
}

/// How the requests of the variant's accepted recordings begin, which shows the sub-agents that were not edited.
fn openings(suite_run: &SuiteRun, job: Job) -> Result<Arc<Openings>, StoreError> {
    let variant = Arc::clone(&lock(&suite_run.accepted.variants)[&job.variant]);
    let read = || {
        let (TraceFile { store, by_id, .. }, mut openings) = (trace_file(suite_run)?, Openings::default());
        let mut places: Vec<_> = variant.recordings.iter().filter_map(|id| by_id.get(id)).collect();
        places.sort();
        for at in places {
            let mut keys = Keys::new(Arc::clone(&suite_run.rules));
            let Some(trace) = store.load_if_intact(*at)? else { continue };
            trace.rounds().for_each(|round| openings.add(&round.request, &mut keys));
        }
        Ok(Arc::new(openings))
    };
    variant.openings.get_or_init(read).clone()
}
