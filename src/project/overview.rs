//! Replays a project's suites for the viewer, which only reads.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};

use super::baselines::read_baseline;
use super::recorded_comparisons::RecordedComparisons;
use super::watch::{Freshness, Watch};
use super::{ProjectError, Suites, TraceFiles};
use crate::run::{self, Event, Options};
use crate::score::{Baseline, RunScore, Verdict};
use crate::suite::{self, Overrides, Suite};

/// The suites that the viewer scores.
pub struct Overview {
    traces: TraceFiles,
    /// With none, the suites are those beside the traces.
    paths: Vec<PathBuf>,
    options: Options,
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
    /// The suites that have one variant, and so nothing to compare.
    pub lone: Vec<String>,
    /// What a terminal would be told along the way.
    pub notes: BTreeSet<String>,
}

impl Overview {
    /// Of `options` it takes only the environment and cancellation, so it can neither buy nor write.
    pub fn new(
        traces: TraceFiles,
        paths: Vec<PathBuf>,
        options: Options,
        env_files: Vec<PathBuf>,
        run_programs: bool,
    ) -> Self {
        let Options { environment, stop, abort, .. } = options;
        let environment = if run_programs { environment } else { environment.without_programs() };
        Self {
            watch: Mutex::new(Watch::new(&env_files)),
            traces,
            paths,
            options: Options { environment, stop, abort, keeps_inputs: true, ..Options::default() },
            env_files,
            turn: tokio::sync::Mutex::default(),
        }
    }

    pub fn traces(&self) -> &TraceFiles {
        &self.traces
    }

    pub fn freshness(&self) -> Freshness {
        self.watch().freshness(&self.paths())
    }

    /// Asks for new replays, whether or not a file has changed.
    pub fn expire(&self) {
        self.watch().expire();
    }

    /// A suite that cannot be replayed is left out, and the gate's verdict is then never a pass.
    pub async fn replay(&self, scope: ReplayScope) -> Replayed {
        let _turn = self.turn.lock().await;
        self.watch().start(&self.paths());
        let mut replayed = Replayed::default();
        if let Err(error) = self.replay_into(&mut replayed, scope).await {
            replayed.left_out.push(error.to_string());
        }
        self.watch().finish(&self.paths());
        replayed
    }

    async fn replay_into(&self, replayed: &mut Replayed, scope: ReplayScope) -> Result<(), ProjectError> {
        let paths = self.paths();
        let paths = if paths.is_empty() { paths } else { suite::discover(&paths)? };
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
            let mut score = self.score(gated, Overrides::default(), true, replayed).await?;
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
        read_baseline(&suite).map(|baseline| (suite, baseline))
    }

    async fn compare(&self, path: &Path, replayed: &mut Replayed) -> Result<(), ProjectError> {
        let suite = self.load(path)?;
        let RecordedComparisons { flags, left_out } = RecordedComparisons::of(&suite)?;
        replayed.lone.extend((flags.is_empty() && left_out.is_empty()).then_some(suite.name));
        replayed.left_out.extend(left_out);
        for overrides in flags {
            let suite = suite::load(path, &overrides)?;
            self.refuse_programs(&suite)?;
            let score = self.score(vec![(suite, None)], overrides, false, replayed).await?;
            replayed.comparisons.push(score);
        }
        Ok(())
    }

    fn load(&self, path: &Path) -> Result<Suite, ProjectError> {
        let loaded = suite::load(path, &Overrides::default());
        let suite = loaded.inspect_err(|error| self.watch().add_used(error.files.iter().cloned()))?;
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
        replayed: &mut Replayed,
    ) -> Result<RunScore, ProjectError> {
        let (told, notes) = mpsc::channel();
        let command = Suites::at(self.paths()).models(models).trials(trials).env_files(&self.env_files);
        let command = command.configure(|options| *options = self.options.clone()).observe(move |event| {
            if let Event::Notice(note) = event {
                _ = told.send(note);
            }
        });
        let run = run::run(suites, &command.options()?, command.observer()).await?;
        replayed.notes.extend(notes.try_iter());
        Ok(command.score(run, gate))
    }

    /// `suites/` may be made after the viewer has started.
    fn paths(&self) -> Vec<PathBuf> {
        if self.paths.is_empty() { self.traces.suites().into_iter().collect() } else { self.paths.clone() }
    }

    fn watch(&self) -> MutexGuard<'_, Watch> {
        self.watch.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
