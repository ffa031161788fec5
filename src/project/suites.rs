//! Runs suites as `run`, `compare`, `accept` and `prune` do.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::ProjectError;
use super::baselines::{Accepted, read_baseline, write_baseline};
use super::committed::{Committed, on_default_branch};
use super::prune::{Unused, Uses};
use crate::matching::Masker;
use crate::run::{self, Event, Mode, Observer, OpenedFiles, Options, Run, Selection};
use crate::score::{Baseline, LostSuite, RunScore, SuiteResult, SuiteScore};
use crate::store;
use crate::suite::{self, Case, Overrides, Suite};
use crate::upstream::Environment;

type WithBaseline = (Suite, Option<Baseline>);

/// Some suites, and how to run them. By default that is an offline replay of every case.
#[derive(Clone)]
#[must_use]
pub struct Suites {
    paths: Vec<PathBuf>,
    overrides: Overrides,
    baseline_ref: Option<String>,
    env_files: Vec<PathBuf>,
    options: Options,
    observer: Observer,
}

/// Suites with the baselines that they are held to.
pub(crate) struct Gated {
    pub suites: Vec<(Suite, Option<Baseline>)>,
    pub opened: OpenedFiles,
    lost_suites: Vec<LostSuite>,
}

impl Suites {
    /// The suite files at or under `paths`. Nothing is read yet.
    pub fn at(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        Self {
            paths: paths.into_iter().map(Into::into).collect(),
            overrides: Overrides::default(),
            baseline_ref: None,
            env_files: Vec::new(),
            options: Options { environment: Environment::of_process(), ..Options::default() },
            observer: Arc::new(|_| {}),
        }
    }

    /// Whether to replay, or to buy what is missing.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.options.mode = mode;
        self
    }

    /// Uses these models in place of the suites' own, as `--model` does.
    pub fn models(mut self, models: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.overrides.models = models.into_iter().map(Into::into).collect();
        self
    }

    /// Samples per case, as `--trials`.
    pub fn trials(mut self, trials: impl Into<Option<u32>>) -> Self {
        self.overrides.trials = trials.into();
        self
    }

    /// Takes only the cases whose `suite/case` name holds `text`.
    pub fn filter(mut self, text: impl Into<String>) -> Self {
        self.options.selection.filter = Some(text.into());
        self
    }

    /// Takes only the cases that have one of these tags, if any is given.
    pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.selection.tags = tags.into_iter().map(Into::into).collect();
        self
    }

    /// Gates on the baselines at this git revision, not on those in the working tree.
    pub fn baseline_ref(mut self, revision: impl Into<String>) -> Self {
        self.baseline_ref = Some(revision.into());
        self
    }

    /// Reads keys and base URLs from these files. Variables that are already set win.
    pub fn env_files(mut self, paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.env_files = paths.into_iter().map(Into::into).collect();
        self
    }

    /// Changes the run's other options: jobs, the shard, the spending limit, cancellation.
    pub fn configure(mut self, change: impl FnOnce(&mut Options)) -> Self {
        change(&mut self.options);
        self
    }

    /// Calls `observer` as trials are planned and finished.
    pub fn observe(mut self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Arc::new(observer);
        self
    }

    /// Runs the suites and holds them to their baselines, as `evalharness run` does.
    pub async fn gate(&self) -> Result<RunScore, ProjectError> {
        let Gated { suites, opened, lost_suites } = self.gated()?;
        let run = run::run_opened(suites, opened, &self.options()?, self.observer()).await?;
        Ok(self.gate_score(run).with_lost_suites(lost_suites))
    }

    pub(crate) fn gated(&self) -> Result<Gated, ProjectError> {
        let Some(revision) = &self.baseline_ref else {
            let (suites, opened) = self.load_side_by_side()?;
            return Ok(Gated { suites, opened, lost_suites: Vec::new() });
        };
        let suites = self.load()?;
        let mut committed =
            Committed::read(revision, &suites, &self.paths, !self.overrides.models.is_empty())?;
        let baselines: Vec<_> = suites.iter().map(|suite| committed.baselines.remove(&suite.path)).collect();
        let suites = suites.into_iter().zip(baselines).collect();
        Ok(Gated { suites, opened: OpenedFiles::default(), lost_suites: committed.lost_suites })
    }

    pub(crate) fn gate_score(&self, run: Run) -> RunScore {
        RunScore { baseline_ref: self.baseline_ref.clone(), ..self.score(run, true) }
    }

    pub(crate) fn observer(&self) -> Observer {
        Arc::clone(&self.observer)
    }

    /// Runs the suites and ranks their variants, as `evalharness compare` does.
    pub async fn compare(&self) -> Result<RunScore, ProjectError> {
        Ok(self.score(self.run(self.load()?, |_| Ok(None)).await?, false))
    }

    /// Runs the suites and writes their baselines, as `evalharness accept` does. If any trial is not
    /// measured, none is written.
    pub async fn accept(&self) -> Result<Vec<Accepted>, ProjectError> {
        let suites = self.load()?;
        let paths: HashMap<_, _> =
            suites.iter().map(|suite| (suite.path.clone(), suite.baseline_path.clone())).collect();
        let previous = |suite: &Suite| {
            // A baseline must not rest on recordings that git does not see.
            store::recover(&suite.traces_path)?;
            read_baseline(suite)
        };
        let run = self.run(suites, previous).await?;
        let accept =
            |(result, previous): &(SuiteResult, Option<_>)| Baseline::accept(previous.as_ref(), result);
        let baselines = match run.suites.iter().map(accept).collect::<Result<Vec<_>, _>>() {
            Ok(baselines) => baselines,
            Err(cause) => {
                return Err(ProjectError::NotMeasured { cause, score: self.score(run, false).into() });
            }
        };
        let write =
            |(score, next): (SuiteScore, Baseline)| write_baseline(&paths[&score.result.path], &next, score);
        self.score(run, true).suites.into_iter().zip(baselines).map(write).collect()
    }

    /// For each trace file, the recordings that neither its suite nor its baseline uses, here or on git's
    /// default branch. No file changes.
    ///
    /// It replays every case, whatever the mode and filter. [`Self::models`] and [`Self::trials`] name
    /// recordings to keep beside the suite's own.
    pub async fn unused(&self) -> Result<Vec<Unused>, ProjectError> {
        let options = Options {
            mode: Mode::Replay,
            selection: Selection::default(),
            live_tools: false,
            ..self.options()?
        };
        let mut kept = vec![Overrides::default()];
        if self.overrides.trials.is_some() {
            kept.push(Overrides { models: Vec::new(), ..self.overrides.clone() });
        }
        if !self.overrides.models.is_empty() {
            kept.push(self.overrides.clone());
        }
        let mut files = Vec::new();
        for path in suite::discover(&self.paths)? {
            let (uses, mut found) = (Arc::new(Uses::default()), None);
            for overrides in &kept {
                let load = || {
                    let mut suite = suite::load(&path, overrides)?;
                    // A skipped case is expected back.
                    suite.cases.iter_mut().for_each(|case| case.skip = None);
                    Ok::<_, ProjectError>(suite)
                };
                let suite = load()?;
                let baseline = read_baseline(&suite)?;
                let merged_into = on_default_branch(&suite);
                let baselines: Vec<_> = baseline.iter().chain(&merged_into).cloned().collect();
                found = Some((suite.traces_path.clone(), baselines));
                // The samples that settled an accepted run are wanted again against an older baseline.
                let extra =
                    |case: &Case| baseline.as_ref().map_or(0, |all| all.extra_samples(&case.name)) as u32;
                let mut runs = Vec::new();
                if suite.cases.iter().any(|case| extra(case) > 0) {
                    let mut settled = load()?;
                    settled.cases.iter_mut().for_each(|case| case.trials += extra(case));
                    runs.push((settled, None));
                }
                if merged_into.is_some() {
                    runs.push((load()?, merged_into));
                }
                runs.push((suite, baseline));
                for one in runs {
                    run::run(vec![one], &options, uses.observer(Arc::clone(&self.observer))).await?;
                }
            }
            files.extend(found.map(|(file, baselines)| uses.unused(file, &baselines)).transpose()?);
        }
        files.retain(|file| !file.traces.is_empty());
        Ok(files)
    }

    fn load(&self) -> Result<Vec<Suite>, ProjectError> {
        self.load_files(&suite::discover(&self.paths)?)
    }

    fn load_files(&self, paths: &[PathBuf]) -> Result<Vec<Suite>, ProjectError> {
        Ok(paths.iter().map(|path| suite::load(path, &self.overrides)).collect::<Result<_, _>>()?)
    }

    /// Reads baselines and trace files beside the suites, since no trial can start before all are read.
    fn load_side_by_side(&self) -> Result<(Vec<WithBaseline>, OpenedFiles), ProjectError> {
        let paths = suite::discover(&self.paths)?;
        let read = |path: &PathBuf| super::baselines::read_baseline_file(&suite::baseline_path(path)?);
        let replayed = paths.iter().filter(|_| self.options.mode == Mode::Replay);
        let trace_files =
            replayed.filter_map(|path| Some(suite::shown(&suite::traces_path(path).ok()?).into()));
        std::thread::scope(|scope| {
            let others = scope.spawn(|| {
                Masker::prepare();
                (paths.iter().map(read).collect(), OpenedFiles::open(trace_files))
            });
            let suites = self.load_files(&paths)?;
            let (baselines, opened): (Result<Vec<_>, _>, _) = others.join().expect("reading does not panic");
            Ok((suites.into_iter().zip(baselines?).collect(), opened))
        })
    }

    async fn run(
        &self,
        suites: Vec<Suite>,
        mut baseline_of: impl FnMut(&Suite) -> Result<Option<Baseline>, ProjectError>,
    ) -> Result<Run, ProjectError> {
        let options = self.options()?;
        let suites = suites.into_iter().map(|suite| baseline_of(&suite).map(|baseline| (suite, baseline)));
        let suites = suites.collect::<Result<_, _>>()?;
        Ok(run::run(suites, &options, Arc::clone(&self.observer)).await?)
    }

    pub(crate) fn options(&self) -> Result<Options, ProjectError> {
        let mut options = self.options.clone();
        self.env_files.iter().try_for_each(|path| options.environment.load_file(path))?;
        Ok(options)
    }

    pub(super) fn score(&self, run: Run, gate: bool) -> RunScore {
        let mut score = RunScore::new(run.suites, run.spending, gate);
        (score.flags, score.only_failed) = (self.flags(), self.options.selection.failed);
        score
    }

    /// The flags that a suggested command must repeat to mean the same trials.
    fn flags(&self) -> Vec<String> {
        let models = self.overrides.models.iter().map(|model| ("--model", model.clone()));
        let filter = self.options.selection.filter.clone().map(|text| ("--filter", text));
        let tags = self.options.selection.tags.iter().map(|tag| ("--tag", tag.clone()));
        let trials = self.overrides.trials.map(|trials| ("--trials", trials.to_string()));
        let files = self.env_files.iter().map(|path| ("--env-file", path.display().to_string()));
        let flags = models.chain(filter).chain(tags).chain(trials).chain(files);
        flags.flat_map(|(flag, value)| [flag.to_owned(), value]).collect()
    }
}
