//! What `blame` asks of a run whose trials are done.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::accepted::{self, Examined, Obstacle, Prepared, Probe};
use super::job::{Job, JobKind};
use super::sampler::run_batch;
use super::suite_run::SuiteRun;
use super::{Event, OpenRun, RunError};
use crate::matching::Rules;
use crate::score::{Status, Trial};
use crate::suite::Suite;

/// Indices into a run's results.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CaseAt {
    pub suite: usize,
    pub variant: usize,
    pub case: usize,
}

impl CaseAt {
    fn job(self) -> Job {
        Job {
            suite_run: self.suite,
            variant: self.variant,
            chosen: self.case,
            kind: JobKind::Proof,
            trial: 1,
        }
    }
}

impl OpenRun<'_> {
    /// In the order of the results.
    pub fn suites(&self) -> Vec<(Arc<Suite>, Arc<Rules>)> {
        self.suite_runs.iter().map(|one| (Arc::clone(&one.suite), Arc::clone(&one.rules))).collect()
    }

    /// One for each case.
    pub async fn examine(&self, cases: &[CaseAt]) -> Result<Vec<Examined>, RunError> {
        for at in cases {
            if let (result, Some(baseline)) = &self.results[at.suite] {
                self.suite_runs[at.suite].accepted.look_up(at.job(), result, baseline);
            }
        }
        let work = async |all: Arc<[SuiteRun]>, job: Job| accepted::examine(&all[job.suite_run], job).await;
        let jobs = cases.iter().map(|at| at.job()).collect();
        let mut done = run_batch(jobs, (&self.suite_runs, self.options, &self.control), work).await?;
        cases.iter().map(|at| done.remove(&at.job()).ok_or(RunError::Interrupted)).collect()
    }

    /// Plays or buys one batch, and gives a result for each probe. Their cases must have been examined.
    pub async fn probe(&self, probes: &[(CaseAt, Probe)]) -> Result<Vec<Result<Trial, Obstacle>>, RunError> {
        let prepare =
            |(at, probe): &(CaseAt, Probe)| Prepared::new(&self.suite_runs[at.suite], at.job(), probe);
        let prepared: Vec<_> = probes.iter().map(prepare).collect();
        let jobs: Vec<_> = prepared.iter().map(|one| one.job).collect();
        let by_job: Arc<BTreeMap<_, _>> = Arc::new(jobs.iter().copied().zip(prepared).collect());
        (self.observer)(Event::Planned(jobs.len()));
        let work = move |all: Arc<[SuiteRun]>, job: Job| {
            let by_job = Arc::clone(&by_job);
            async move {
                let suite_run = &all[job.suite_run];
                (suite_run.observer)(Event::Started(suite_run.name(job)));
                let done = by_job[&job].run(suite_run).await?;
                let status = done.as_ref().map_or(Status::Missing, |trial| trial.status);
                (suite_run.observer)(Event::Finished(suite_run.name(job), status));
                Ok(done)
            }
        };
        let mut done = run_batch(jobs.clone(), (&self.suite_runs, self.options, &self.control), work).await?;
        jobs.iter().map(|job| done.remove(job).ok_or(RunError::Interrupted)).collect()
    }
}
