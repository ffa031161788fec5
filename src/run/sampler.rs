//! Chooses a run's trials: those that the suites ask for, then more where a verdict is in doubt.

use super::scheduler::{Batch, Sampler};
use super::suite_run::{Job, JobKind, SuiteRun};
use super::trial::Done;
use super::{Event, Mode, Observer, Options};
use crate::score::{Baseline, SuiteResult};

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
    pub results: Vec<(SuiteResult, Option<Baseline>)>,
    has_begun: bool,
}

impl<'a> TrialSampler<'a> {
    pub fn new(
        suite_runs: &'a [SuiteRun],
        baselines: Vec<Option<Baseline>>,
        options: &'a Options,
        observer: &'a Observer,
    ) -> Self {
        let results = suite_runs.iter().map(SuiteRun::blank_result).zip(baselines).collect();
        Self { suite_runs, options, observer, results, has_begun: false }
    }

    /// Puts jobs in the order that is quickest to run.
    fn arrange(&self, mut jobs: Vec<Job>) -> Batch<Job> {
        let is_live = self.options.mode != Mode::Replay || self.options.live_tools;
        let of = |job: &Job| &self.suite_runs[job.suite_run];
        let is_program = |job: &Job| of(job).suite.variants[job.variant].agent.program().is_some();
        let has_programs = jobs.iter().any(is_program);
        let most = if has_programs { PROGRAM_JOBS } else { usize::MAX };
        let cores = || std::thread::available_parallelism().map_or(1, usize::from).min(most);
        let workers = self.options.jobs.unwrap_or_else(|| if is_live { LIVE_JOBS } else { cores() }).max(1);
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
}

impl Sampler for TrialSampler<'_> {
    type Job = Job;
    type Done = Done;

    fn next_batch(&mut self) -> Batch<Job> {
        let mut jobs = Vec::new();
        for (index, (suite_run, (result, baseline))) in self.suite_runs.iter().zip(&self.results).enumerate()
        {
            match self.has_begun {
                false => jobs.extend(suite_run.first_jobs(index)),
                true => jobs.extend(suite_run.confirming_jobs(index, result, baseline.as_ref())),
            }
        }
        self.has_begun = true;
        if jobs.is_empty() {
            return Batch { jobs, workers: 1, stride: 1 };
        }
        (self.observer)(Event::Planned(jobs.iter().filter(|job| job.kind != JobKind::Proof).count()));
        self.arrange(jobs)
    }

    fn take(&mut self, job: Job, done: Done) {
        self.suite_runs[job.suite_run].file(&mut self.results[job.suite_run].0, job, done);
    }
}
