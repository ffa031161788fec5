//! `--failed`: narrows a run to the cases whose latest recording fails.
//!
//! The recordings are checked as they stand, so it also works after an edit has made them stale.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::job::Job;
use super::sampler::run_batch;
use super::selection::Chosen;
use super::suite_run::SuiteRun;
use super::{Control, Mode, Observer, OpenedFiles, Options, RunError, trial};
use crate::runtime::Halt;

/// `T` is whatever goes with each suite.
pub(super) async fn narrow<T>(
    chosen: Vec<(Chosen, T)>,
    options: &Options,
    control: &Control,
) -> Result<Vec<(Chosen, T)>, RunError> {
    let (options, silent): (_, Observer) =
        (Options { mode: Mode::Replay, ..options.clone() }, Arc::new(|_| {}));
    let (offered, rest): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let suite_runs: Arc<[SuiteRun]> =
        SuiteRun::open_all(offered.clone(), OpenedFiles::default(), &options, &Arc::default(), &silent)?
            .into();
    let jobs = suite_runs.iter().enumerate().flat_map(|(at, suite_run)| suite_run.first_jobs(at)).collect();
    let done = run_batch(jobs, (&suite_runs, &options, control), has_failed).await?;
    let failed = done.into_iter().filter(|(_, has_failed)| *has_failed);
    let failed: BTreeSet<_> = failed.map(|(job, _)| (job.suite_run, job.chosen)).collect();
    if failed.is_empty() {
        return Err(RunError::Fatal("nothing to run: no case failed in its latest recording".into()));
    }
    let narrowed = offered.into_iter().enumerate().map(|(at, chosen)| {
        let own = failed.range((at, 0)..(at + 1, 0)).map(|(_, case)| chosen.positions[*case]);
        Chosen { positions: own.collect(), ..chosen }
    });
    Ok(narrowed.zip(rest).collect())
}

async fn has_failed(suite_runs: Arc<[SuiteRun]>, job: Job) -> Result<bool, Halt> {
    let suite_run = &suite_runs[job.suite_run];
    let Some(&latest) = suite_run.recordings(job).first() else { return Ok(false) };
    let Some(trace) = suite_run.samples.store().load_if_intact(latest)? else { return Ok(false) };
    let is_measured = trace.outcome.as_ref().is_some_and(|outcome| outcome.error.is_none());
    Ok(is_measured && trial::has_failed(suite_run, job, &trace).await)
}
