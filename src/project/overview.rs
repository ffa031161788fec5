//! Replays a project's suites for the viewer, which only reads.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::ProjectError;
use super::baselines::read_baseline;
use crate::run::{self, Options};
use crate::score::{Baseline, RunScore, Verdict};
use crate::store::Store;
use crate::suite::{self, Overrides, Suite};

/// The suites that the viewer scores.
pub struct Overview {
    paths: Vec<PathBuf>,
    options: Options,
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
    /// `None` when there is no suite to replay.
    pub score: Option<RunScore>,
    /// Why each suite that is not in the score is not.
    pub left_out: Vec<String>,
}

impl Overview {
    /// Of `options` it takes only the environment and cancellation, so it can neither buy nor write.
    pub fn new(paths: Vec<PathBuf>, options: Options, run_programs: bool) -> Self {
        let Options { environment, stop, abort, .. } = options;
        let environment = if run_programs { environment } else { environment.without_programs() };
        Self { paths, options: Options { environment, stop, abort, ..Options::default() } }
    }

    /// A suite that cannot be replayed is left out, and the verdict is then never a pass.
    pub async fn replay(&self, scope: ReplayScope) -> Result<Replayed, ProjectError> {
        let (mut replayed, mut suites) = (Replayed::default(), Vec::new());
        let paths = if self.paths.is_empty() { Vec::new() } else { suite::discover(&self.paths)? };
        for path in paths {
            match self.load(&path, scope) {
                Ok(suite) => suites.push(suite),
                Err(error) => replayed.left_out.push(error.to_string()),
            }
        }
        if !suites.is_empty() {
            let run = run::run(suites, &self.options, Arc::new(|_| {})).await?;
            let mut score = RunScore::new(run.suites, run.spending, scope == ReplayScope::Gate);
            if !replayed.left_out.is_empty() {
                score.verdict = score.verdict.max(Verdict::Incomplete);
            }
            replayed.score = Some(score);
        }
        Ok(replayed)
    }

    fn load(&self, path: &Path, scope: ReplayScope) -> Result<(Suite, Option<Baseline>), ProjectError> {
        let suite = suite::load(path, &Overrides::default())?;
        if self.options.environment.forbids_programs() && suite.starts_programs() {
            return Err(ProjectError::Refused(format!(
                "{} starts a program, so only `view --run-programs` replays it",
                path.display()
            )));
        }
        // Read for every scope, so that a trace file that cannot be used leaves out only its own suite.
        let models = Store::open(&suite.traces_path)?.recorded_models()?;
        if scope == ReplayScope::Gate {
            return read_baseline(&suite).map(|baseline| (suite, baseline));
        }
        if suite.variants.len() > 1 || models.len() < 2 {
            return Ok((suite, None));
        }
        // The suite may no longer know the provider of a model that it was once recorded with.
        Ok((suite::load(path, &Overrides { models, trials: None }).unwrap_or(suite), None))
    }
}
