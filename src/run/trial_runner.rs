//! Runs single trials of a suite without checking them, for the commands that work on one trace.

use std::sync::Arc;

use super::suite_run::{Job, SuiteRun};
use super::{Mode, Observer, Options, RunError, trial};
use crate::runtime::{Halt, Tape};
use crate::store::Locator;
use crate::suite::Suite;
use crate::trace::{Header, Sample, Source, Trace};
use crate::upstream::{Environment, Provider};

/// One trial of a suite.
#[derive(Clone, Copy, Debug)]
pub struct Pick {
    /// An index into the suite's variants.
    pub variant: usize,
    /// An index into its cases.
    pub case: usize,
    /// From 1.
    pub trial: u32,
}

/// A suite with its recordings open.
pub struct TrialRunner(SuiteRun);

/// The trace as far as the agent got, and what stopped it short of an outcome.
pub type Acted = (Trace, Option<Halt>);

impl TrialRunner {
    /// It can only replay, and writes nothing.
    pub fn open(suite: Suite, environment: &Environment) -> Result<Self, RunError> {
        Self::in_mode(suite, environment, Mode::Replay)
    }

    fn in_mode(suite: Suite, environment: &Environment, mode: Mode) -> Result<Self, RunError> {
        let options = Options { mode, environment: environment.clone(), ..Options::default() };
        let observer: Observer = Arc::new(|_| {});
        Ok(Self(SuiteRun::open_all(vec![suite], &options, &Arc::default(), &observer)?.remove(0)))
    }

    /// Records one trial with `provider` in place of the suite's own.
    pub async fn record(suite: Suite, pick: Pick, provider: Arc<dyn Provider>) -> Result<Acted, RunError> {
        let mut runner = Self::in_mode(suite, &Environment::default(), Mode::Record)?;
        Arc::get_mut(&mut runner.0.services).expect("no trial has begun").provider = Some(provider);
        let (acted, recorder) = (runner.play(pick).await, runner.0.recorder());
        // Windows will not replace a file that is still open for reading.
        drop(runner);
        recorder.iter().try_for_each(|recorder| recorder.close())?;
        acted
    }

    pub fn suite(&self) -> &Suite {
        &self.0.suite
    }

    /// The trial that a recording belongs to: by its case's content, or else by its names.
    pub fn find(&self, recorded: &Sample) -> Option<Pick> {
        let Suite { variants, cases, .. } = self.suite();
        let picks = || {
            let of_variant =
                |variant| (0..cases.len()).map(move |case| Pick { variant, case, trial: recorded.trial });
            (0..variants.len()).flat_map(of_variant)
        };
        let has_names = |pick: &Pick| {
            variants[pick.variant].name == recorded.variant && *cases[pick.case].name == recorded.case
        };
        let has_content = |pick: &Pick| self.0.sample(Job::of(*pick)).series == recorded.series;
        picks().find(has_content).or_else(|| picks().find(has_names))
    }

    /// The recordings that may answer for the trial, the likeliest first.
    pub fn recordings(&self, pick: Pick) -> Vec<Locator> {
        let Sample { series, trial, generation, .. } = self.0.sample(Job::of(pick));
        self.0.samples.branches(series, trial, generation).collect()
    }

    pub fn load(&self, at: Locator) -> Result<Trace, RunError> {
        Ok(self.0.samples.store().load(at)?)
    }

    /// Runs the agent as `run` would.
    pub async fn play(&self, pick: Pick) -> Result<Acted, RunError> {
        let suite_run = &self.0;
        let sample = suite_run.sample(Job::of(pick));
        let tape = Tape::of_sample(
            &suite_run.samples,
            Source::Suite,
            sample,
            &suite_run.rules,
            suite_run.recorder(),
        );
        self.act(pick, tape.map_err(|error| RunError::Fatal(error.to_string()))?).await
    }

    /// Runs the agent with this recording alone to answer it.
    pub async fn play_over(&self, pick: Pick, recording: Trace) -> Result<Acted, RunError> {
        let header = Header { id: String::new(), ..recording.header.clone() };
        self.act(pick, Tape::over(vec![recording], header, &self.0.rules, None)).await
    }

    async fn act(&self, pick: Pick, tape: Tape) -> Result<Acted, RunError> {
        let acted = trial::act(&self.0, Job::of(pick), tape).await;
        self.0.host.close().await;
        acted.map_err(|error| RunError::Fatal(error.to_string()))
    }
}
