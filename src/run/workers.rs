//! Runs a list of trials, some at a time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::suite_run::{Job, SuiteRun};
use super::{Event, Mode, Observer, Options, RunError, trial};
use crate::score::Trial;

const LIVE_JOBS: usize = 4;
/// Each is a process with its own memory, and a worker's start is paid for each.
const PROGRAM_JOBS: usize = 8;
/// About a pack's worth, so that two replaying workers seldom wait to unpack the same one.
const LARGEST_BATCH: usize = 32;

struct Queue {
    jobs: Vec<Job>,
    next: AtomicUsize,
    batch: usize,
}

impl Queue {
    fn take(&self) -> &[Job] {
        let start = self.next.fetch_add(self.batch, Ordering::Relaxed).min(self.jobs.len());
        &self.jobs[start..(start + self.batch).min(self.jobs.len())]
    }
}

/// The trials in the order of their jobs, whatever order they ran in.
pub(super) async fn work(
    suite_runs: &Arc<[SuiteRun]>,
    mut jobs: Vec<Job>,
    options: &Options,
    closed: &CancellationToken,
    observer: &Observer,
) -> Result<Vec<(Job, Trial)>, RunError> {
    let is_live = options.mode != Mode::Replay || options.live_tools;
    let is_program =
        |job: &Job| suite_runs[job.suite_run].suite.variants[job.variant].agent.program().is_some();
    let has_programs = jobs.iter().any(is_program);
    let most = if has_programs { PROGRAM_JOBS } else { usize::MAX };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(most);
    let workers =
        options.jobs.unwrap_or_else(|| if is_live { LIVE_JOBS } else { cores() }).clamp(1, jobs.len());
    let batch = if is_live || has_programs { 1 } else { (jobs.len() / workers / 8).clamp(1, LARGEST_BATCH) };
    if !is_live {
        jobs.sort_by_cached_key(|job| (job.suite_run, suite_runs[job.suite_run].locate(*job)));
    }
    if has_programs {
        // Cases with the same variables can share a worker.
        let env =
            |job: &Job| &suite_runs[job.suite_run].suite.cases[suite_runs[job.suite_run].position(*job)].env;
        jobs.sort_by_key(|job| (job.suite_run, is_program(job).then(|| (job.variant, env(job)))));
    }
    let queue = Arc::new(Queue { jobs, next: AtomicUsize::new(0), batch });
    let finished = Arc::new(std::sync::Mutex::new(Vec::with_capacity(queue.jobs.len())));

    let mut running = JoinSet::new();
    for _ in 0..workers {
        let (suite_runs, queue, closed, observer, finished) = (
            Arc::clone(suite_runs),
            Arc::clone(&queue),
            closed.clone(),
            Arc::clone(observer),
            Arc::clone(&finished),
        );
        running.spawn(async move {
            while let batch @ [_, ..] = queue.take() {
                for job in batch.iter().take_while(|_| !closed.is_cancelled()) {
                    let trial = trial::run(&suite_runs[job.suite_run], *job)
                        .await
                        .inspect_err(|_| closed.cancel())?;
                    observer(Event::Finished(trial.status));
                    finished.lock().expect("pushing does not panic").push((*job, trial));
                }
                // A replay never waits, and signals must still get their turn.
                tokio::task::yield_now().await;
            }
            Ok(())
        });
    }

    let mut outcome = Ok(());
    while let Some(Some(worker)) = options.abort.run_until_cancelled(running.join_next()).await {
        match worker.map_err(JoinError::try_into_panic) {
            Ok(ended) => outcome = outcome.and(ended),
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down under a run that nobody waits for any more.
            Err(Err(_)) => return Err(RunError::Interrupted),
        }
    }
    running.shutdown().await;
    outcome.map_err(RunError::Fatal)?;
    if options.stop.is_cancelled() || options.abort.is_cancelled() {
        return Err(RunError::Interrupted);
    }
    let mut trials = std::mem::take(&mut *finished.lock().expect("pushing does not panic"));
    trials.sort_by_cached_key(|(job, _)| *job);
    Ok(trials)
}
