//! Schedules a run's trials and tells of their progress.
//!
//! Memory holds the trials in flight and a small summary of each finished one.

mod claims;
mod judge;
mod selection;
pub(crate) mod series;
mod suite_run;
mod trial;
mod trial_runner;
mod workers;

use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

pub use selection::Selection;
pub use trial_runner::{Acted, Pick, TrialRunner};

use self::suite_run::{Job, SuiteRun};
use crate::chat::{Digest, Usd};
use crate::runtime::{Person, SpendLimit};
use crate::score::{Baseline, Spending, Status, SuiteResult};
use crate::store::StoreError;
use crate::suite::Suite;
use crate::upstream::Environment;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Replay,
    /// Buys what is missing, stale or in error.
    Record,
    /// Buys everything anew.
    Rerecord,
}

#[derive(Clone, Default)]
pub struct Options {
    pub mode: Mode,
    pub selection: Selection,
    /// Trials at once. By default, one a core in a replay and four when recording.
    pub jobs: Option<usize>,
    pub max_spend: Option<Usd>,
    pub live_tools: bool,
    /// Who is asked for approvals when recording.
    pub person: Option<Arc<Person>>,
    pub environment: Environment,
    /// Cancel it to start nothing new; calls under way finish and are kept.
    pub stop: CancellationToken,
    /// Cancel it to drop the calls under way as well.
    pub abort: CancellationToken,
}

pub enum Event<'a> {
    /// This many more trials are to come.
    Planned(usize),
    Finished(Status),
    /// A trial drew on this sample: on `only` one of its recordings, or else on any of them.
    Used {
        series: Digest,
        trial: u32,
        only: Option<&'a str>,
    },
    /// Something for the user to read now.
    Notice(String),
}

pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// What was bought before it is kept.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Fatal(String),
    #[error("interrupted")]
    Interrupted,
}

pub struct Run {
    /// Each suite's results, with the baseline that it came with.
    pub suites: Vec<(SuiteResult, Option<Baseline>)>,
    pub spending: Spending,
}

pub async fn run(
    suites: Vec<(Suite, Option<Baseline>)>,
    options: &Options,
    observer: Observer,
) -> Result<Run, RunError> {
    let (suites, baselines): (Vec<_>, Vec<_>) = suites.into_iter().unzip();
    let closed = options.stop.child_token();
    let spend_limit = Arc::new(SpendLimit::new(options.max_spend, closed.clone()));
    let claims = claims::take(&suites, options, &observer).await?;
    let suite_runs: Arc<[SuiteRun]> = SuiteRun::open_all(suites, options, &spend_limit, &observer)?.into();
    let mut results: Vec<SuiteResult> = suite_runs.iter().map(SuiteRun::blank_result).collect();
    let recorders: Vec<_> = suite_runs.iter().filter_map(SuiteRun::recorder).collect();

    let mut jobs: Vec<Job> =
        suite_runs.iter().enumerate().flat_map(|(index, suite_run)| suite_run.first_jobs(index)).collect();
    let mut outcome = Ok(());
    while !jobs.is_empty() && outcome.is_ok() {
        observer(Event::Planned(jobs.len()));
        outcome = workers::work(&suite_runs, jobs, options, &closed, &observer).await.map(|trials| {
            trials.into_iter().for_each(|(job, trial)| {
                suite_runs[job.suite_run].file(&mut results[job.suite_run], job, trial)
            });
        });
        let wanted = suite_runs.iter().zip(&results).zip(&baselines).enumerate();
        jobs = wanted
            .flat_map(|(index, ((suite_run, result), baseline))| {
                suite_run.confirming_jobs(index, result, baseline.as_ref())
            })
            .collect();
    }

    options
        .abort
        .run_until_cancelled(join_all(suite_runs.iter().map(|suite_run| suite_run.host.close())))
        .await;
    // Windows will not replace a file that is still open for reading.
    drop((suite_runs, claims));
    let packed: Vec<_> = recorders.iter().map(|recorder| recorder.close()).collect();
    packed.into_iter().collect::<Result<(), _>>()?;
    outcome?;
    let (bought, capped) = spend_limit.spent();
    Ok(Run { suites: results.into_iter().zip(baselines).collect(), spending: Spending { bought, capped } })
}
