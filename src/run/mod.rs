//! Schedules a run's trials and tells of their progress.
//!
//! Memory holds the trials in flight and a small summary of each finished one.

mod accepted;
pub(crate) mod causes;
mod claims;
mod departure;
mod failed;
mod generation;
mod inputs;
mod job;
mod judge;
mod misled;
mod opened;
mod probes;
mod providers;
mod renames;
mod rerolls;
mod sampler;
mod scheduler;
mod scrub;
mod selection;
pub(crate) mod series;
mod starts;
mod suite_run;
mod test_file;
mod test_run;
mod trial;
mod trial_runner;
pub(crate) mod verdicts;

use std::sync::Arc;

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

pub(crate) use accepted::{CaseEdit, Examined, Obstacle, Probe};
pub(crate) use claims::claim;
pub(crate) use judge::ask_judge;
pub(crate) use opened::OpenedFiles;
pub(crate) use probes::CaseAt;
pub(crate) use scheduler::{Batch, Control, Sampler, schedule};
pub use selection::Selection;
pub(crate) use test_run::{Connection, TestEnding, TestResult, TestRun, shared_setup};
internal_use!({
    trial_runner::{Acted, Pick, TrialRunner},
});

use self::job::Job;
use self::sampler::TrialSampler;
use self::suite_run::SuiteRun;
use crate::chat::Usd;
use crate::runtime::Person;
use crate::score::{Baseline, Spending, Status, SuiteResult};
use crate::store::{Claim, StoreError};
use crate::suite::Suite;
use crate::tool::ConnectionGuard;
use crate::trace::Key;
use crate::upstream::Environment;

/// Whether a run may buy calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Mode {
    #[default]
    Replay,
    /// Buys what is missing, stale or in error.
    Record,
    /// Buys everything anew.
    Rerecord,
}

/// How to run. Fill in the rest with `..Options::default()`, since fields may be added.
#[derive(Clone, Default)]
pub struct Options {
    pub mode: Mode,
    pub selection: Selection,
    /// Trials at once. By default, one a core in a replay and four when recording.
    pub jobs: Option<usize>,
    pub max_spend: Option<Usd>,
    pub live_tools: bool,
    /// Keep each case's input in the results, for a page to show.
    pub keeps_inputs: bool,
    /// Who is asked for approvals when recording.
    #[doc(hidden)]
    pub person: Option<Arc<Person>>,
    pub environment: Environment,
    /// Cancel it to start nothing new; calls under way finish and are kept.
    pub stop: CancellationToken,
    /// Cancel it to drop the calls under way as well.
    pub abort: CancellationToken,
}

/// Which trial an event is about.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct TrialName<'a> {
    pub suite: &'a str,
    pub variant: &'a str,
    pub case: &'a str,
    /// From 1.
    pub number: u32,
}

/// Something that happened during a run.
#[non_exhaustive]
pub enum Event<'a> {
    /// This many more trials are to come.
    Planned(usize),
    Started(TrialName<'a>),
    Finished(TrialName<'a>, Status),
    /// A trial drew on this sample: on `only` one of its recordings, or else on any of them.
    Used {
        key: Key,
        only: Option<&'a str>,
    },
    /// A program ran this tool itself, since it has not wrapped it.
    RanUnwrapped(&'a str),
    /// Something for the user to read now.
    Notice(String),
}

/// Is told of each event, from whichever thread it happens on.
pub type Observer = Arc<dyn Fn(Event<'_>) + Send + Sync>;

/// What was bought before it is kept.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Fatal(String),
    #[error("interrupted")]
    Interrupted,
}

/// What a run measured and spent.
#[non_exhaustive]
pub struct Run {
    /// Each suite's results, with the baseline that it came with.
    pub suites: Vec<(SuiteResult, Option<Baseline>)>,
    pub spending: Spending,
}

/// Runs the trials of the suites. A baseline tells where more samples are needed.
pub async fn run(
    suites: Vec<(Suite, Option<Baseline>)>,
    options: &Options,
    observer: Observer,
) -> Result<Run, RunError> {
    run_opened(suites, OpenedFiles::default(), options, observer).await
}

pub(crate) async fn run_opened(
    suites: Vec<(Suite, Option<Baseline>)>,
    opened: OpenedFiles,
    options: &Options,
    observer: Observer,
) -> Result<Run, RunError> {
    let mut open = OpenRun::new(suites, opened, options, observer).await?;
    let outcome = open.run_trials().await;
    let run = open.close().await?;
    outcome.map(|()| run)
}

/// Suites whose recordings are open. Close it whatever happens, so that what was bought is packed.
pub(crate) struct OpenRun<'a> {
    options: &'a Options,
    observer: Observer,
    control: Control,
    claims: Vec<Claim>,
    suite_runs: Arc<[SuiteRun]>,
    /// One for each of `suite_runs`.
    pub results: Vec<(SuiteResult, Option<Baseline>)>,
}

impl<'a> OpenRun<'a> {
    pub async fn new(
        suites: Vec<(Suite, Option<Baseline>)>,
        opened: OpenedFiles,
        options: &'a Options,
        observer: Observer,
    ) -> Result<Self, RunError> {
        let tell = Arc::clone(&observer);
        let control = Control::new(options.max_spend, &options.stop, &options.abort, move |notice| {
            tell(Event::Notice(notice))
        });
        let chosen = suites
            .into_iter()
            .map(|(suite, baseline)| (options.selection.choose(suite, &options.environment), baseline));
        let mut chosen: Vec<_> = chosen.collect();
        options.selection.refuse_empty(chosen.iter().map(|(chosen, _)| chosen))?;
        if options.selection.failed {
            chosen = Box::pin(failed::narrow(chosen, options, &control, &observer)).await?;
        }
        let (chosen, baselines): (Vec<_>, Vec<_>) = chosen
            .into_iter()
            .filter(|(chosen, _)| !chosen.positions.is_empty() || chosen.shard.is_some())
            .unzip();

        let mut claims = Vec::new();
        for chosen in chosen.iter().filter(|_| options.mode != Mode::Replay) {
            let name = &chosen.suite.name;
            let tell = || {
                observer(Event::Notice(format!(
                    "another process is recording these cases of {name}; waiting for it"
                )))
            };
            claims.push(claim(&chosen.suite.traces_path, &chosen.names(), &options.stop, tell).await?);
        }
        let mut suite_runs = SuiteRun::open_all(chosen, opened, options, &control.spend_limit, &observer)?;
        for suite_run in &mut suite_runs {
            scrub::apply(suite_run).await?;
        }
        if options.mode == Mode::Rerecord {
            suite_runs = suite_runs.into_iter().map(SuiteRun::start_generation).collect::<Result<_, _>>()?;
        }
        for (suite_run, baseline) in suite_runs.iter_mut().zip(&baselines) {
            suite_run.keep_accepted(baseline.as_ref())?;
        }
        let mut results: Vec<_> = suite_runs.iter().map(SuiteRun::blank_result).zip(baselines).collect();
        for (suite_run, (result, _)) in suite_runs.iter().zip(&mut results).filter(|_| options.keeps_inputs) {
            inputs::attach(suite_run, result);
        }
        Ok(Self { options, observer, control, claims, suite_runs: suite_runs.into(), results })
    }

    pub async fn run_trials(&mut self) -> Result<(), RunError> {
        let mut sampler =
            TrialSampler::new(&self.suite_runs, &mut self.results, self.options, &self.observer);
        let shared = Arc::clone(&self.suite_runs);
        let run_trial = move |job: Job| {
            let suite_runs = Arc::clone(&shared);
            async move { trial::run(&suite_runs[job.suite_run], job).await }
        };
        schedule(&mut sampler, &self.control, run_trial).await?;
        for (suite_run, (result, baseline)) in self.suite_runs.iter().zip(&mut self.results) {
            baseline.iter().try_for_each(|baseline| causes::attach(suite_run, result, baseline))?;
        }
        Ok(())
    }

    pub async fn close(self) -> Result<Run, RunError> {
        let Self { options, observer, control, claims, suite_runs, results } = self;
        let spend_limit = &control.spend_limit;
        let generations: Vec<_> = suite_runs.iter().map(|suite_run| suite_run.generation.clone()).collect();
        let recorders: Vec<_> = suite_runs.iter().filter_map(SuiteRun::recorder).collect();
        options
            .abort
            .run_until_cancelled(join_all(suite_runs.iter().map(|suite_run| suite_run.host.close())))
            .await;
        let ran_programs = suite_runs
            .iter()
            .flat_map(|run| &run.suite.variants)
            .any(|variant| variant.agent.program().is_some());
        let was_unguarded = ran_programs && options.mode == Mode::Replay && !ConnectionGuard::is_enforced();
        // Windows will not replace a file that is still open for reading.
        drop(suite_runs);
        let packed: Vec<_> = recorders.iter().map(|recorder| recorder.close()).collect();
        packed.into_iter().collect::<Result<(), _>>()?;
        for (generation, (result, _)) in generations.iter().zip(&results) {
            let Some(generation) = generation else { continue };
            for (index, variant) in result.variants.iter().enumerate() {
                // A variant that the run did not reach stays unfinished, unless nothing was bought at all.
                let was_tried = variant.trials().next().is_some()
                    && variant.trials().all(|trial| trial.status == Status::Error);
                if (was_tried || !spend_limit.has_answer()) && generation.withdraw_if_unanswered(index)? {
                    let (suite, variant) = (&result.name, &variant.name);
                    observer(Event::Notice(format!(
                        "no model answered for {suite} [{variant}], so the old recordings are kept"
                    )));
                }
            }
        }
        drop(claims);
        let (bought, capped) = spend_limit.spent();
        Ok(Run { suites: results, spending: Spending { bought, capped, ran_programs, was_unguarded } })
    }
}
