//! Replays a project's suites for the viewer, which only reads.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::baselines::read_baseline;
use super::recorded_comparisons::RecordedComparisons;
use super::watch::Watch;
use super::{ProjectError, Suites};
use crate::run::{self, Options};
use crate::score::{Baseline, RunScore, Verdict};
use crate::store::{Samples, Store};
use crate::suite::{self, Overrides, Suite};

/// The suites that the viewer scores.
pub struct Overview {
    paths: Vec<PathBuf>,
    options: Options,
    /// Already read into the options. Suggested commands repeat them.
    env_files: Vec<PathBuf>,
    watch: Mutex<Watch>,
    /// Held by the one replay that is under way.
    turn: tokio::sync::Mutex<()>,
}

/// Which variants a replay takes.
#[derive(Clone, Copy, PartialEq)]
pub enum ReplayScope {
    /// Those that the suites name, against their baselines.
    Gate,
    /// Every model that is recorded, against each other.
    Comparison,
}

#[derive(Default)]
#[non_exhaustive]
pub struct Replayed {
    /// What `run` would give. `None` for a comparison, or when no suite could be replayed.
    pub gate: Option<RunScore>,
    /// What each `compare` that the recordings answer would give.
    pub comparisons: Vec<RunScore>,
    /// Why each suite or model that is in no score is not.
    pub left_out: Vec<String>,
    /// Files that changed while programs ran, so that the scores may be from before an edit.
    pub changed_meanwhile: Vec<PathBuf>,
}

impl Overview {
    /// Of `options` it takes only the environment and cancellation, so it can neither buy nor write.
    pub fn new(paths: Vec<PathBuf>, options: Options, env_files: Vec<PathBuf>, run_programs: bool) -> Self {
        let Options { environment, stop, abort, .. } = options;
        let environment = if run_programs { environment } else { environment.without_programs() };
        Self {
            watch: Mutex::new(Watch::new(paths.clone())),
            paths,
            options: Options { environment, stop, abort, keeps_inputs: true, ..Options::default() },
            env_files,
            turn: tokio::sync::Mutex::default(),
        }
    }

    /// Rises whenever a file changes that an earlier replay may have depended on.
    pub fn revision(&self) -> u64 {
        self.watch().revision()
    }

    /// A suite that cannot be replayed is left out, and the gate's verdict is then never a pass.
    pub async fn replay(&self, scope: ReplayScope) -> Replayed {
        let _turn = self.turn.lock().await;
        self.watch().start();
        let mut replayed = Replayed::default();
        if let Err(error) = self.replay_into(&mut replayed, scope).await {
            replayed.left_out.push(error.to_string());
        }
        replayed.changed_meanwhile = self.watch().finish();
        replayed
    }

    async fn replay_into(&self, replayed: &mut Replayed, scope: ReplayScope) -> Result<(), ProjectError> {
        let paths = if self.paths.is_empty() { Vec::new() } else { suite::discover(&self.paths)? };
        let mut gated = Vec::new();
        for path in paths {
            let outcome = match scope {
                ReplayScope::Gate => self.with_baseline(&path).map(|suite| gated.push(suite)),
                ReplayScope::Comparison => self.compare(&path, replayed).await,
            };
            replayed.left_out.extend(outcome.err().map(|error| {
                let (why, path) = (error.to_string(), suite::shown(&path).display().to_string());
                if why.contains(&path) { why } else { format!("{path}: {why}") }
            }));
        }
        if !gated.is_empty() {
            let mut score = self.score(gated, Overrides::default(), true).await?;
            if !replayed.left_out.is_empty() {
                score.verdict = score.verdict.max(Verdict::Incomplete);
            }
            replayed.gate = Some(score);
        }
        Ok(())
    }

    fn with_baseline(&self, path: &Path) -> Result<(Suite, Option<Baseline>), ProjectError> {
        let suite = self.load(path)?;
        self.refuse_programs(&suite)?;
        // Read here too, so that a trace file that cannot be used leaves out only its own suite.
        Samples::read(Store::open(&suite.traces_path)?)?;
        read_baseline(&suite).map(|baseline| (suite, baseline))
    }

    async fn compare(&self, path: &Path, replayed: &mut Replayed) -> Result<(), ProjectError> {
        let RecordedComparisons { flags, left_out } = RecordedComparisons::of(&self.load(path)?)?;
        replayed.left_out.extend(left_out);
        for overrides in flags {
            let suite = suite::load(path, &overrides)?;
            self.refuse_programs(&suite)?;
            replayed.comparisons.push(self.score(vec![(suite, None)], overrides, false).await?);
        }
        Ok(())
    }

    fn load(&self, path: &Path) -> Result<Suite, ProjectError> {
        let suite = suite::load(path, &Overrides::default())?;
        self.watch().add(&suite, suite.starts_programs() && !self.options.environment.forbids_programs());
        Ok(suite)
    }

    fn refuse_programs(&self, suite: &Suite) -> Result<(), ProjectError> {
        if self.options.environment.forbids_programs() && suite.starts_programs() {
            return Err(ProjectError::Refused(format!(
                "{} starts a program, so only `evalharness view --run-programs` replays it",
                suite.path.display()
            )));
        }
        Ok(())
    }

    /// The suites must have been loaded with `overrides`.
    async fn score(
        &self,
        suites: Vec<(Suite, Option<Baseline>)>,
        Overrides { models, trials }: Overrides,
        gate: bool,
    ) -> Result<RunScore, ProjectError> {
        let command = Suites::at(&self.paths).models(models).trials(trials).env_files(&self.env_files);
        Ok(command.score(run::run(suites, &self.options, command.observer()).await?, gate))
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
