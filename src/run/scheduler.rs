//! Runs jobs some at a time: the trials of a run, or the samples of a fork.
//!
//! Jobs come from a sampler in batches. It sees a whole batch's results, in order, before it chooses
//! the next, so what is sampled never depends on timing or on how many jobs run at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::RunError;

pub(crate) trait Sampler {
    type Job: Copy + Ord + Send + Sync + 'static;
    type Done: Send + 'static;

    /// A batch with no jobs ends the work.
    fn next_batch(&mut self) -> Batch<Self::Job>;

    /// Takes a result. Those of a batch come in the order of their jobs, also when the work was stopped.
    fn take(&mut self, job: Self::Job, done: Self::Done);
}

pub(crate) struct Batch<Job> {
    /// In the order in which to start them.
    pub jobs: Vec<Job>,
    /// How many run at once.
    pub workers: usize,
    /// How many a worker takes at a time.
    pub stride: usize,
}

/// The ways in which work ends early.
pub(crate) struct Stops {
    /// Nothing new is started: the user asked for that, or a job met a fatal error.
    pub closed: CancellationToken,
    stop: CancellationToken,
    abort: CancellationToken,
}

impl Stops {
    /// `stop` lets the jobs under way finish, and `abort` drops them.
    pub fn new(stop: &CancellationToken, abort: &CancellationToken) -> Self {
        Self { closed: stop.child_token(), stop: stop.clone(), abort: abort.clone() }
    }
}

struct Queue<Job, Done> {
    batch: Batch<Job>,
    next: AtomicUsize,
    finished: Mutex<Vec<(Job, Done)>>,
}

impl<Job, Done> Queue<Job, Done> {
    fn take(&self) -> &[Job] {
        let Batch { jobs, stride, .. } = &self.batch;
        let start = self.next.fetch_add(*stride, Ordering::Relaxed).min(jobs.len());
        &jobs[start..(start + stride).min(jobs.len())]
    }
}

/// An error from `work` is fatal: it ends all the work.
pub(crate) async fn schedule<S: Sampler, F>(
    sampler: &mut S,
    stops: &Stops,
    work: impl Fn(S::Job) -> F + Clone + Send + 'static,
) -> Result<(), RunError>
where
    F: Future<Output = Result<S::Done, String>> + Send,
{
    loop {
        let batch = sampler.next_batch();
        if batch.jobs.is_empty() {
            return Ok(());
        }
        let finished = Mutex::new(Vec::with_capacity(batch.jobs.len()));
        let queue = Arc::new(Queue { batch, next: AtomicUsize::new(0), finished });
        let outcome = drain(&queue, stops, work.clone()).await;
        let mut finished = std::mem::take(&mut *queue.finished.lock().expect("pushing does not panic"));
        finished.sort_by_cached_key(|(job, _)| *job);
        finished.into_iter().for_each(|(job, done)| sampler.take(job, done));
        outcome?;
    }
}

async fn drain<Job, Done, F>(
    queue: &Arc<Queue<Job, Done>>,
    stops: &Stops,
    work: impl Fn(Job) -> F + Clone + Send + 'static,
) -> Result<(), RunError>
where
    Job: Copy + Send + Sync + 'static,
    Done: Send + 'static,
    F: Future<Output = Result<Done, String>> + Send,
{
    let mut running = JoinSet::new();
    for _ in 0..queue.batch.workers.clamp(1, queue.batch.jobs.len()) {
        let (queue, closed, work) = (Arc::clone(queue), stops.closed.clone(), work.clone());
        running.spawn(async move {
            while let jobs @ [_, ..] = queue.take() {
                for job in jobs.iter().take_while(|_| !closed.is_cancelled()) {
                    let done = work(*job).await.inspect_err(|_| closed.cancel())?;
                    queue.finished.lock().expect("pushing does not panic").push((*job, done));
                }
                // A replay never waits, and signals must still get their turn.
                tokio::task::yield_now().await;
            }
            Ok(())
        });
    }

    let mut outcome = Ok(());
    while let Some(Some(worker)) = stops.abort.run_until_cancelled(running.join_next()).await {
        match worker.map_err(JoinError::try_into_panic) {
            Ok(ended) => outcome = outcome.and(ended),
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down under a run that nobody waits for any more.
            Err(Err(_)) => return Err(RunError::Interrupted),
        }
    }
    running.shutdown().await;
    outcome.map_err(RunError::Fatal)?;
    if stops.stop.is_cancelled() || stops.abort.is_cancelled() { Err(RunError::Interrupted) } else { Ok(()) }
}
