//! `--failed`: narrows a run to the cases whose latest recording fails.
//!
//! That is the one that the present agent plays. If an edit has made them all stale, it is the newest,
//! checked as it stands. One that has no verdict counts as failing: it may be a fix that was cut short.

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
use crate::trace::Trace;

#[derive(PartialEq)]
enum Latest {
    Fails,
    Passes,
    /// The present agent plays no recording, and none is known to fail.
    Unmeasured,
}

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
    let done = run_batch(jobs, (&suite_runs, &options, control), latest).await;
    join_all(suite_runs.iter().map(|suite_run| suite_run.host.close())).await;
    let done = done?;
    let cases = |wanted: Latest| -> BTreeSet<_> {
        done.iter()
            .filter(|(_, latest)| **latest == wanted)
            .map(|(job, _)| (job.suite_run, job.chosen))
            .collect()
    };
    let failed = cases(Latest::Fails);
    if failed.is_empty() {
        return Err(RunError::Fatal("nothing to run: no case failed in its latest recording".into()));
    }
    let left_out = offered.iter().map(|chosen| chosen.positions.len()).sum::<usize>() - failed.len();
    if left_out > 0 {
        let unmeasured = match cases(Latest::Unmeasured).difference(&failed).count() {
            0 => String::new(),
            count => format!(" ({count} with no result)"),
        };
        observer(Event::Notice(format!(
            "--failed leaves out {left_out} of the cases{unmeasured}, so the verdict covers only the others"
        )));
    }
    let narrowed = offered.into_iter().enumerate().map(|(at, chosen)| {
        let own = failed.range((at, 0)..(at + 1, 0)).map(|(_, case)| chosen.positions[*case]);
        Chosen { positions: own.collect(), ..chosen }
    });
    Ok(narrowed.zip(rest).collect())
}

async fn latest(suite_runs: Arc<[SuiteRun]>, job: Job) -> Result<Latest, Halt> {
    let suite_run = &suite_runs[job.suite_run];
    let (recordings, store) = (suite_run.recordings(job), suite_run.samples.store());
    let Some(&newest) = recordings.first() else { return Ok(Latest::Unmeasured) };
    // Only playing tells: an edit that was taken back leaves a newer recording than the one that plays,
    // and a program may make something else of the same replies.
    let played = trial::measure(suite_run, job).await?;
    let (has_failed, otherwise) = match played.status {
        Status::Fail => return Ok(Latest::Fails),
        Status::Pass if suite_run.suite.variants[job.variant].agent.program().is_none() => {
            return Ok(Latest::Passes);
        }
        // A fix to the program's own code needs no new recording.
        Status::Pass => {
            let mut stored = recordings.iter().filter_map(|at| store.load(*at).ok());
            match stored.find(|trace| Some(trace.id()) == played.trace.as_deref()) {
                Some(trace) => (trial::has_failed(suite_run, job, &trace).await, Latest::Passes),
                None => return Ok(Latest::Passes),
            }
        }
        _ => {
            let is_whole =
                |trace: &Trace| trace.outcome.as_ref().is_some_and(|outcome| outcome.error.is_none());
            match store.load_if_intact(newest)?.filter(is_whole) {
                Some(trace) => (
                    !trial::findings_as_recorded(suite_run, job, &trace).await.is_empty(),
                    Latest::Unmeasured,
                ),
                None => return Ok(Latest::Fails),
            }
        }
    };
    Ok(if has_failed { Latest::Fails } else { otherwise })
}
