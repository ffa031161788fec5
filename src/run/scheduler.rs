//! Runs jobs some at a time: the trials of a run, or the samples of a fork.
//!
//! Jobs come from a sampler in batches. It sees a whole batch's results, in order, before it chooses
//! the next, so what is sampled never depends on timing or on how many jobs run at once.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

use super::RunError;
use crate::chat::Usd;
use crate::runtime::SpendLimit;

/// How long jobs get to end by themselves once the work is stopped and no call is under way.
const WIND_DOWN: Duration = Duration::from_secs(2);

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

/// What the jobs may spend, and the ways in which they end early.
pub(crate) struct Control {
    pub spend_limit: Arc<SpendLimit>,
    /// Nothing new is started: the user asked for that, or a job met a fatal error.
    closed: CancellationToken,
    stop: CancellationToken,
    abort: CancellationToken,
    tell: Box<dyn Fn(String) + Send + Sync>,
}

impl Control {
    /// `stop` lets the calls under way finish, which `tell` says to the user. `abort` drops them.
    pub fn new(
        max_spend: Option<Usd>,
        stop: &CancellationToken,
        abort: &CancellationToken,
        tell: impl Fn(String) + Send + Sync + 'static,
    ) -> Self {
        let closed = stop.child_token();
        let spend_limit = Arc::new(SpendLimit::new(max_spend, closed.clone()));
        Self { spend_limit, closed, stop: stop.clone(), abort: abort.clone(), tell: Box::new(tell) }
    }

    /// Resolves when the jobs that are still running should be dropped.
    async fn given_up(&self) {
        let wound_down = async {
            self.stop.cancelled().await;
            self.spend_limit.wait_for_calls(&self.tell).await;
            tokio::time::sleep(WIND_DOWN).await;
        };
        self.abort.run_until_cancelled(wound_down).await;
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
    control: &Control,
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
        let outcome = drain(&queue, control, work.clone()).await;
        let mut finished = std::mem::take(&mut *queue.finished.lock().expect("pushing does not panic"));
        finished.sort_by_cached_key(|(job, _)| *job);
        finished.into_iter().for_each(|(job, done)| sampler.take(job, done));
        outcome?;
    }
}

async fn drain<Job, Done, F>(
    queue: &Arc<Queue<Job, Done>>,
    control: &Control,
    work: impl Fn(Job) -> F + Clone + Send + 'static,
) -> Result<(), RunError>
where
    Job: Copy + Send + Sync + 'static,
    Done: Send + 'static,
    F: Future<Output = Result<Done, String>> + Send,
{
    let mut running = JoinSet::new();
    for _ in 0..queue.batch.workers.clamp(1, queue.batch.jobs.len()) {
        let (queue, closed, work) = (Arc::clone(queue), control.closed.clone(), work.clone());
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
    let mut given_up = std::pin::pin!(control.given_up());
    loop {
        let worker = tokio::select! {
            worker = running.join_next() => worker,
            () = &mut given_up => None,
        };
        let Some(worker) = worker else { break };
        match worker.map_err(JoinError::try_into_panic) {
            Ok(ended) => outcome = outcome.and(ended),
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down under a run that nobody waits for any more.
            Err(Err(_)) => return Err(RunError::Interrupted),
        }
    }
    running.shutdown().await;
    outcome.map_err(RunError::Fatal)?;
    if control.stop.is_cancelled() || control.abort.is_cancelled() {
        Err(RunError::Interrupted)
    } else {
        Ok(())
    }
}
