//! Runs single trials of a suite without checking them, for the commands that work on one trace.

use std::sync::Arc;

use super::job::Job;
use super::suite_run::SuiteRun;
use super::{Mode, Observer, OpenedFiles, Options, RunError, trial};
use crate::matching::Likeness;
use crate::runtime::{Halt, Recordings, Setup};
use crate::store::Locator;
use crate::suite::Suite;
use crate::trace::{Header, Sample, Source, Trace};
use crate::upstream::Environment;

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
        Self::in_mode(suite, OpenedFiles::default(), environment, Mode::Replay)
    }

    /// As [`Self::open`], but it knows only what was recorded under that case's name, and so opens at once.
    pub fn for_case(suite: Suite, name: &str, environment: &Environment) -> Option<Self> {
        let opened = OpenedFiles::of_case(&suite.traces_path, name)?;
        Self::in_mode(suite, opened, environment, Mode::Replay).ok()
    }

    fn in_mode(
        suite: Suite,
        opened: OpenedFiles,
        environment: &Environment,
        mode: Mode,
    ) -> Result<Self, RunError> {
        let options = Options { mode, environment: environment.clone(), ..Options::default() };
        let observer: Observer = Arc::new(|_| {});
        let chosen = vec![options.selection.choose(suite, environment)];
        let mut suite_run =
            SuiteRun::open_all(chosen, opened, &options, &Arc::default(), &observer)?.remove(0);
        suite_run.keep_accepted(None)?;
        Ok(Self(suite_run))
    }

    /// Gives a trial its recording from a trace made elsewhere, as far as the agent asks what that trace
    /// did, in any wire form. Nothing is bought.
    pub async fn adopt(suite: Suite, pick: Pick, trace: Trace) -> Result<Acted, RunError> {
        let mut runner = Self::in_mode(suite, OpenedFiles::default(), &Environment::default(), Mode::Record)?;
        Arc::get_mut(&mut runner.0.rules).expect("no trial has begun").likeness = Likeness::Meaning;
        let setup = Setup { recordings: Recordings::adopted(trace), ..runner.setup(pick)? };
        let (acted, recorder) = (runner.act(pick, setup).await, runner.0.recorder());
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
        picks().find(has_content).or_else(|| picks().find(has_names)).or_else(|| {
            // Its variant has been renamed.
            let holds_it =
                |at: &Locator| self.load(*at).is_ok_and(|trace| trace.header.key() == Some(recorded.key()));
            picks().find(|pick| {
                *cases[pick.case].name == recorded.case && self.recordings(*pick).iter().any(holds_it)
            })
        })
    }

    /// Whether the case has the content, tools and name that it was recorded with.
    pub fn was_made_for(&self, pick: Pick, recorded: &Sample) -> bool {
        let Sample { series, setup, case, .. } = self.0.sample(Job::of(pick));
        (series, setup, &case) == (recorded.series, recorded.setup, &recorded.case)
    }

    /// The recordings that may answer for the trial, the likeliest first.
    pub fn recordings(&self, pick: Pick) -> Vec<Locator> {
        self.0.recordings(Job::of(pick))
    }

    pub fn load(&self, at: Locator) -> Result<Trace, RunError> {
        Ok(self.0.samples.store().load(at)?)
    }

    /// Runs the agent as `run` would.
    pub async fn play(&self, pick: Pick) -> Result<Acted, RunError> {
        self.act(pick, self.setup(pick)?).await
    }

    /// Runs the agent with this recording alone to answer it.
    pub async fn play_over(&self, pick: Pick, recording: Trace) -> Result<Acted, RunError> {
        let header = Header { id: String::new(), ..recording.header.clone() };
        self.act(pick, Setup { header, recordings: Recordings::only(recording), ..self.setup(pick)? }).await
    }

    fn setup(&self, pick: Pick) -> Result<Setup, RunError> {
        Ok(self.0.setup(Job::of(pick), Source::Suite, self.0.played_sample(Job::of(pick)))?)
    }

    async fn act(&self, pick: Pick, setup: Setup) -> Result<Acted, RunError> {
        let acted = trial::act(&self.0, Job::of(pick), setup).await;
        self.0.host.close().await;
        acted.map(|(trace, halt, _)| (trace, halt)).map_err(|error| RunError::Fatal(error.to_string()))
    }
}
