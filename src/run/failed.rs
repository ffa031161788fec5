//! `--failed`: narrows a run to the cases whose latest recording fails.
//!
//! That is the one that the present agent plays. If an edit has made them all stale, it is the newest,
//! checked as it stands.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;

use super::job::Job;
use super::sampler::run_batch;
use super::selection::Chosen;
use super::suite_run::SuiteRun;
use super::{Control, Event, Mode, Observer, OpenedFiles, Options, RunError, trial};
use crate::runtime::Halt;
use crate::score::Status;

/// `T` is whatever goes with each suite.
pub(super) async fn narrow<T>(
    chosen: Vec<(Chosen, T)>,
    options: &Options,
    control: &Control,
    observer: &Observer,
) -> Result<Vec<(Chosen, T)>, RunError> {
    let (options, silent): (_, Observer) =
        (Options { mode: Mode::Replay, live_tools: false, ..options.clone() }, Arc::new(|_| {}));
    let (offered, rest): (Vec<_>, Vec<_>) = chosen.into_iter().unzip();
    let suite_runs: Arc<[SuiteRun]> =
        SuiteRun::open_all(offered.clone(), OpenedFiles::default(), &options, &Arc::default(), &silent)?
            .into();
    let jobs = suite_runs.iter().enumerate().flat_map(|(at, suite_run)| suite_run.first_jobs(at)).collect();
    let done = run_batch(jobs, (&suite_runs, &options, control), has_failed).await;
    join_all(suite_runs.iter().map(|suite_run| suite_run.host.close())).await;
    let failed = done?.into_iter().filter(|(_, has_failed)| *has_failed);
    let failed: BTreeSet<_> = failed.map(|(job, _)| (job.suite_run, job.chosen)).collect();
    if failed.is_empty() {
        return Err(RunError::Fatal("nothing to run: no case failed in its latest recording".into()));
    }
    let left_out = offered.iter().map(|chosen| chosen.positions.len()).sum::<usize>() - failed.len();
    if left_out > 0 {
        observer(Event::Notice(format!(
            "--failed leaves out {left_out} of the cases, so the verdict is not the whole gate's"
        )));
    }
    let narrowed = offered.into_iter().enumerate().map(|(at, chosen)| {
        let own = failed.range((at, 0)..(at + 1, 0)).map(|(_, case)| chosen.positions[*case]);
        Chosen { positions: own.collect(), ..chosen }
    });
    Ok(narrowed.zip(rest).collect())
}

async fn has_failed(suite_runs: Arc<[SuiteRun]>, job: Job) -> Result<bool, Halt> {
    let suite_run = &suite_runs[job.suite_run];
    let recordings = suite_run.recordings(job);
    // An edit that was taken back leaves a newer recording than the one that plays.
    if recordings.len() > 1 {
        let status = trial::measure(suite_run, job).await?.status;
        if status.is_measured() {
            return Ok(status == Status::Fail);
        }
    }
    let Some(&latest) = recordings.first() else { return Ok(false) };
    let Some(trace) = suite_run.samples.store().load_if_intact(latest)? else { return Ok(false) };
    let is_measured = trace.outcome.as_ref().is_some_and(|outcome| outcome.error.is_none());
    Ok(is_measured && trial::has_failed(suite_run, job, &trace).await)
}
