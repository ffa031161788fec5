//! Chooses a run's trials: those that the suites ask for, then more where a verdict is in doubt.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::job::{Job, JobKind};
use super::scheduler::{Batch, Control, Sampler, schedule};
use super::suite_run::SuiteRun;
use super::trial::Done;
use super::{Event, Mode, Observer, Options, RunError};
use crate::runtime::Halt;
use crate::score::{self, Baseline, SuiteResult, Wanted};

const LIVE_JOBS: usize = 4;
/// Each is a process with its own memory, and a worker's start is paid for each.
const PROGRAM_JOBS: usize = 8;
/// About a pack's worth, so that two replaying workers seldom wait to unpack the same one.
const LARGEST_STRIDE: usize = 32;

pub(super) struct TrialSampler<'a> {
    suite_runs: &'a [SuiteRun],
    options: &'a Options,
    observer: &'a Observer,
    /// One for each of `suite_runs`.
    results: &'a mut [(SuiteResult, Option<Baseline>)],
    /// How many batches have been handed out.
    batches: usize,
}

impl<'a> TrialSampler<'a> {
    pub fn new(
        suite_runs: &'a [SuiteRun],
        results: &'a mut [(SuiteResult, Option<Baseline>)],
        options: &'a Options,
        observer: &'a Observer,
    ) -> Self {
        Self { suite_runs, options, observer, results, batches: 0 }
    }

    /// What settling wants next of one suite.
    fn wanted(&self, result: &SuiteResult, baseline: &Baseline) -> Vec<Wanted> {
        let mut wanted = score::wanted(result, baseline);
        if result.shard.is_some() && self.options.mode == Mode::Replay {
            wanted.extend(score::stored_samples(result, baseline));
            wanted.sort_unstable();
            wanted.dedup();
        }
        wanted
    }
}

/// Puts jobs in the order that is quickest to run.
fn arrange(mut jobs: Vec<Job>, suite_runs: &[SuiteRun], options: &Options) -> Batch<Job> {
    let is_live = options.mode != Mode::Replay || options.live_tools;
    let of = |job: &Job| &suite_runs[job.suite_run];
    let is_program = |job: &Job| of(job).suite.variants[job.variant].agent.program().is_some();
    let has_programs = jobs.iter().any(is_program);
    let most = if has_programs { PROGRAM_JOBS } else { usize::MAX };
    let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(most);
    let workers = options.jobs.unwrap_or_else(|| if is_live { LIVE_JOBS } else { cores() }).max(1);
    let stride =
        if is_live || has_programs { 1 } else { (jobs.len() / workers / 8).clamp(1, LARGEST_STRIDE) };
    if !is_live {
        jobs.sort_by_cached_key(|job| (job.suite_run, of(job).locate(*job)));
    }
    if has_programs {
        // Cases with the same variables can share a worker.
        jobs.sort_by_key(|job| {
            (job.suite_run, is_program(job).then(|| (job.variant, &of(job).case(*job).env)))
        });
    }
    Batch { jobs, workers, stride }
}

impl Sampler for TrialSampler<'_> {
    type Job = Job;
    type Done = Done;

    fn next_batch(&mut self) -> Batch<Job> {
        let mut jobs = Vec::new();
        for (index, (suite_run, (result, baseline))) in self.suite_runs.iter().zip(&*self.results).enumerate()
        {
            if self.batches == 0 {
                jobs.extend(suite_run.first_jobs(index));
            } else if let Some(baseline) = baseline {
                if self.batches == 1 {
                    jobs.extend(suite_run.reroll_jobs(index, result, baseline));
                }
                let wanted = self.wanted(result, baseline).into_iter();
                jobs.extend(wanted.map(|wanted| suite_run.job(index, wanted, result, baseline)));
            }
        }
        self.batches += 1;
        if jobs.is_empty() {
            return Batch { jobs, workers: 1, stride: 1 };
        }
        (self.observer)(Event::Planned(
            jobs.iter().filter(|job| matches!(job.kind, JobKind::Trial | JobKind::Rerun)).count(),
        ));
        arrange(jobs, self.suite_runs, self.options)
    }

    fn take(&mut self, job: Job, done: Done) {
        self.suite_runs[job.suite_run].file(&mut self.results[job.suite_run].0, job, done);
    }
}

/// Runs one batch of jobs that are known beforehand. One that was never started has no result.
pub(super) async fn run_batch<Done: Send + 'static, F>(
    jobs: Vec<Job>,
    (suite_runs, options, control): (&Arc<[SuiteRun]>, &Options, &Control),
    work: impl Fn(Arc<[SuiteRun]>, Job) -> F + Clone + Send + 'static,
) -> Result<BTreeMap<Job, Done>, RunError>
where
    F: Future<Output = Result<Done, Halt>> + Send,
{
    let mut batch = OneBatch { batch: arrange(jobs, suite_runs, options), done: BTreeMap::new() };
    let suite_runs = Arc::clone(suite_runs);
    let work = move |job| {
        let done = work(Arc::clone(&suite_runs), job);
        async move { done.await.map_err(|halt| halt.to_string()) }
    };
    schedule(&mut batch, control, work).await?;
    Ok(batch.done)
}

struct OneBatch<Done> {
    batch: Batch<Job>,
    done: BTreeMap<Job, Done>,
}

impl<Done: Send + 'static> Sampler for OneBatch<Done> {
    type Job = Job;
    type Done = Done;

    fn next_batch(&mut self) -> Batch<Job> {
        Batch { jobs: std::mem::take(&mut self.batch.jobs), ..self.batch }
    }

    fn take(&mut self, job: Job, done: Done) {
        self.done.insert(job, done);
    }
}
