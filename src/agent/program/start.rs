//! The calls that a worker makes before it reads its first line, such as to index a corpus.
//!
//! They belong to no case. They are recorded once for the suite, and played to every later worker.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use tokio::sync::OwnedMutexGuard;

use crate::chat::Digest;
use crate::matching::{Difference, Folders, Subject};
use crate::proxy::Start;
use crate::runtime::{Finished, Halt, Runtime, Setup, Stale};
use crate::store::StoreError;
use crate::tool::process::UnreadInput;
use crate::trace::{Figures, ModelUse, Outcome, Tally, Trace};

const WHAT: &str = "a call that the worker makes as it starts";

/// Where a suite keeps its workers' starts.
pub trait StartStore: Send + Sync {
    /// For a runtime that plays what is stored, and goes on live if the run records.
    fn setup(&self) -> Result<Setup, StoreError>;

    fn note_use(&self, finished: &Finished);
}

/// The starts of one suite's workers in one run.
pub struct Starts {
    store: Box<dyn StartStore>,
    /// What this run has recorded, newest first. A start that may buy holds it, so that it buys alone.
    recorded: Arc<tokio::sync::Mutex<Vec<Trace>>>,
    /// What each way of starting took.
    taken: Mutex<HashMap<Digest, Vec<ModelUse>>>,
}

impl Starts {
    pub fn new(store: impl StartStore + 'static) -> Arc<Self> {
        Arc::new(Self { store: Box::new(store), recorded: Arc::default(), taken: Mutex::default() })
    }

    /// What a worker took to start in the way that `launch` stands for.
    pub fn taken_by(&self, launch: Digest) -> Vec<ModelUse> {
        self.taken().get(&launch).cloned().unwrap_or_default()
    }

    fn taken(&self) -> MutexGuard<'_, HashMap<Digest, Vec<ModelUse>>> {
        self.taken.lock().expect("a map does not panic")
    }
}

pub(super) struct WorkerStart {
    pub starts: Arc<Starts>,
    pub launch: Digest,
    pub input: Arc<UnreadInput>,
    pub folders: Folders,
    pub can_buy: bool,
    /// What the worker's first trial plays.
    pub of_trial: Option<Trace>,
    pub held: Mutex<Option<OwnedMutexGuard<Vec<Trace>>>>,
}

impl WorkerStart {
    fn held(&self) -> MutexGuard<'_, Option<OwnedMutexGuard<Vec<Trace>>>> {
        self.held.lock().expect("swapping does not panic")
    }
}

#[async_trait]
impl Start for WorkerStart {
    fn is_under_way(&self) -> bool {
        self.input.remains()
    }

    async fn open(&self) -> Result<Option<Runtime>, Halt> {
        let recorded = Arc::clone(&self.starts.recorded).lock_owned().await;
        let fresh = recorded.clone();
        *self.held() = self.can_buy.then_some(recorded);
        let setup = self.starts.store.setup()?;
        let mut recordings = setup.recordings.after(fresh);
        // Recordings from before starts were kept apart have these calls in a trial.
        if recordings.is_empty() {
            if !self.can_buy {
                return Ok(None);
            }
            recordings = recordings.after(self.of_trial.iter().cloned().collect());
        }
        let runtime =
            Runtime::new(Setup { recordings, recorder: setup.recorder.filter(|_| self.can_buy), ..setup });
        runtime.with_masks(|masks| masks.map_folders(self.folders.clone()));
        Ok(Some(runtime))
    }

    fn end(&self, runtime: &Runtime, halt: Option<&Halt>) -> Result<(), Halt> {
        let held = self.held().take();
        let is_whole = halt.is_none() && !self.is_under_way();
        let finished = runtime.end(is_whole.then(Outcome::default))?;
        self.starts.store.note_use(&finished);
        if is_whole {
            let models = Figures::of(&finished.trace.steps, &runtime.services().prices).models;
            self.starts.taken().insert(self.launch, models);
        }
        if let Some(mut recorded) =
            held.filter(|_| !finished.played_one_recording && !finished.trace.id().is_empty())
        {
            recorded.insert(0, finished.trace);
        }
        Ok(())
    }

    fn explain(&self, halt: Halt) -> Halt {
        match halt {
            Halt::Stale(Stale { difference, .. }) => {
                let subject = Subject::Other(format!("{} of {WHAT}", difference.subject));
                let difference = Arc::new(Difference { subject, ..Difference::clone(&difference) });
                // The start is bought once, and nothing tells what its trials will then ask.
                Halt::Stale(Stale {
                    round: 1,
                    difference,
                    remaining: Tally { calls: 1, usage: None, cost: None },
                })
            }
            Halt::Missing(None) => Halt::Missing(Some(format!("nothing is recorded for {WHAT}"))),
            halt => halt,
        }
    }
}
