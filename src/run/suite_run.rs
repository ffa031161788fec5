//! One suite made ready to run: its recordings open, its cases chosen, its keys checked.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use super::accepted::AcceptedAgents;
use super::generation::NewGeneration;
use super::job::{Job, JobKind};
use super::providers::{Providers, check_models};
use super::renames::{self, OrphanFiles};
use super::selection::Chosen;
use super::starts::StoredStarts;
use super::trial::Done;
use super::{Event, Mode, Observer, OpenedFiles, Options, Pick, RunError, TrialName, scrub, series};
use crate::agent::program::{Host, Program, Starts};
use crate::chat::{Digest, Digester};
use crate::matching::{Masks, Rules};
use crate::runtime::{Finished, Halt, Recordings, Runtime, Services, Setup, SpendLimit};
use crate::score::{Baseline, CaseResult, Shard, Status, SuiteResult, VariantResult, Want, Wanted};
use crate::store::{self, Locator, Recorder, Samples, Store, StoreError};
use crate::suite::{self, Case, Suite};
use crate::trace::{Header, Key, Outcome, Sample, Source, Trace};
use crate::upstream::Provider;

pub(super) struct SuiteRun {
    pub suite: Arc<Suite>,
    pub samples: Arc<Samples>,
    pub rules: Arc<Rules>,
    pub services: Arc<Services>,
    /// One for the whole run.
    pub host: Arc<Host>,
    starts: OnceLock<Arc<Starts>>,
    recorder: Option<Arc<Recorder>>,
    pub observer: Observer,
    pub accepted: AcceptedAgents,
    /// The positions of the selected cases.
    chosen: Vec<usize>,
    shard: Option<Shard>,
    /// By variant, then by position.
    pub series: Vec<Vec<Digest>>,
    /// The one that `--rerecord` began.
    pub generation: Option<NewGeneration>,
    /// By series and trial: the accepted recordings that a newer generation has replaced.
    replaced: HashMap<(Digest, u32), ReplacedRecording>,
    has_told_of_unmasked: AtomicBool,
    /// For a runner's test: the series of other tests that it may have been, such as those that are gone.
    pub gone_tests: Vec<Digest>,
    /// Why its trace file cannot be used. None of its trials is measured, and the other suites go on.
    pub refusal: Option<RunError>,
}

/// A recording that the baseline accepted, and that a newer generation has replaced.
pub(super) struct ReplacedRecording {
    pub generation: i64,
    pub id: String,
    pub at: Locator,
}

impl SuiteRun {
    /// Everything that can be refused is refused before any trace file changes.
    pub fn open_all(
        suites: Vec<Chosen>,
        mut opened: OpenedFiles,
        options: &Options,
        spend_limit: &Arc<SpendLimit>,
        observer: &Observer,
    ) -> Result<Vec<Self>, RunError> {
        let (mut providers, mut orphans) = (Providers::default(), OrphanFiles::default());
        let (mut suite_runs, host) = (Vec::new(), Arc::default());
        let is_alone = suites.len() == 1;
        for chosen in suites {
            let path = &chosen.suite.traces_path;
            let read =
                opened.take(path).map_or_else(|| read_samples(&chosen.suite, options.mode, &mut orphans), Ok);
            let (samples, refusal) = match read {
                Err(error) if !is_alone => (Samples::read(Store::empty(path))?, Some(error)),
                read => (read?, None),
            };
            let suite_run =
                Self::open(chosen, samples, options, spend_limit, &mut providers, Arc::clone(observer))?;
            suite_runs.push(Self { host: Arc::clone(&host), refusal, ..suite_run });
        }
        for suite_run in suite_runs.iter_mut().filter(|suite_run| suite_run.refusal.is_none()) {
            let path = &suite_run.suite.traces_path;
            let read_from = suite_run.samples.store().path();
            if read_from != path {
                let (from, to) = (suite::shown(read_from).display(), suite::shown(path).display());
                observer(Event::Notice(match options.mode {
                    Mode::Replay => format!(
                        "{from} holds the recordings of this suite's earlier name; rename it to {to}, and rename the baseline too"
                    ),
                    _ => format!(
                        "copied the recordings in {from} to {to}; delete the old file, and rename the baseline too"
                    ),
                }));
                if options.mode != Mode::Replay {
                    store::merge(path, &[read_from])?;
                }
            }
            if options.mode != Mode::Replay {
                suite_run.recorder = Some(Arc::new(Recorder::open(&suite_run.suite.traces_path)?));
            } else if suite_run.samples.store().abandoned() > 0 {
                observer(Event::Notice(format!(
                    "an interrupted run left recordings that are not yet in {}; `run --record` adds them",
                    path.display()
                )));
            }
        }
        Ok(suite_runs)
    }

    fn open(
        Chosen { suite, rules, positions: chosen, shard }: Chosen,
        samples: Samples,
        options: &Options,
        spend_limit: &Arc<SpendLimit>,
        providers: &mut Providers,
        observer: Observer,
    ) -> Result<Self, RunError> {
        let samples = Arc::new(samples);
        let series = suite
            .variants
            .iter()
            .map(|variant| series::assign(variant, &suite.cases, &samples))
            .collect::<Result<_, _>>()?;
        if options.mode != Mode::Replay {
            let checked = chosen.iter().try_for_each(|position| suite.cases[*position].tools.check_schemas());
            checked.map_err(|error| RunError::Fatal(error.to_string()))?;
        }
        let provider = (options.mode != Mode::Replay).then(|| providers.of(&suite, options));
        if let (Some(provider), Mode::Rerecord, false) = (&provider, options.mode, chosen.is_empty()) {
            // A generation that one model cannot finish would leave the whole suite unmeasured.
            check_models(provider, &suite, &chosen, spend_limit)?;
        }
        let services = Arc::new(Services {
            provider: provider.map(|provider| provider as Arc<dyn Provider>),
            live_tools: options.live_tools,
            person: options.person.clone(),
            environment: options.environment.clone(),
            prices: Arc::clone(&suite.prices),
            spend_limit: Arc::clone(spend_limit),
            ..Services::default()
        });
        Ok(Self {
            suite,
            samples,
            rules,
            services,
            host: Arc::default(),
            starts: OnceLock::new(),
            recorder: None,
            observer,
            accepted: AcceptedAgents::default(),
            chosen,
            shard,
            series,
            generation: None,
            replaced: HashMap::new(),
            has_told_of_unmasked: AtomicBool::new(false),
            refusal: None,
            gone_tests: Vec::new(),
        })
    }

    /// For one test of the file that this has open. `suite` has that test alone.
    pub fn of_test(&self, suite: Suite) -> Result<Self, StoreError> {
        Ok(Self {
            series: vec![series::assign(&suite.variants[0], &suite.cases, &self.samples)?],
            suite: Arc::new(suite),
            samples: Arc::clone(&self.samples),
            rules: Arc::clone(&self.rules),
            services: Arc::clone(&self.services),
            starts: OnceLock::new(),
            host: Arc::clone(&self.host),
            recorder: self.recorder(),
            observer: Arc::clone(&self.observer),
            accepted: AcceptedAgents::default(),
            chosen: vec![0],
            shard: None,
            generation: self.generation.clone(),
            replaced: HashMap::new(),
            has_told_of_unmasked: AtomicBool::new(false),
            gone_tests: self.gone_tests.clone(),
            refusal: None,
        })
    }

    pub fn start_generation(mut self) -> Result<Self, StoreError> {
        if self.refusal.is_some() {
            return Ok(self);
        }
        let firsts = self.first_jobs(0).filter(|job| job.trial == 1);
        let wanted: Vec<_> =
            firsts.map(|job| (job.variant, self.series_of(job), self.case(job).trials)).collect();
        let path = &self.suite.traces_path;
        // Nothing old may answer in this run.
        let old = std::mem::replace(&mut self.samples, Arc::new(Samples::read(Store::empty(path))?));
        let old = Arc::into_inner(old).expect("no trial has begun");
        Ok(Self { generation: Some(NewGeneration::start(path, old, &wanted)?), ..self })
    }

    /// Lets the baseline's recordings answer where the newest generation was made for another agent.
    pub fn keep_accepted(&mut self, baseline: Option<&Baseline>) -> Result<(), StoreError> {
        let replaced = self.samples.replaced()?;
        if replaced.is_empty() {
            return Ok(());
        }
        // A command that gates nothing must still play the same recordings.
        let stored = || Baseline::parse(&suite::read_text(&self.suite.baseline_path).ok()?, "").ok();
        let stored = baseline.is_none().then(stored).flatten();
        let accepted: HashSet<&str> =
            baseline.or(stored.as_ref()).into_iter().flat_map(Baseline::traces).collect();
        for (Key { series, trial, generation }, id, at) in replaced {
            // An unfinished generation must not be made whole from an older one.
            let newest = Key { series, trial, generation: self.samples.generation(series) };
            if accepted.contains(id.as_str()) && self.samples.is_complete(newest) {
                self.replaced.insert((series, trial), ReplacedRecording { generation, id, at });
            }
        }
        Ok(())
    }

    pub fn replaced_accepted(&self, job: Job) -> Option<&ReplacedRecording> {
        self.replaced.get(&(self.series_of(job), job.trial))
    }

    /// In a replay: the older generation that an unfinished `--rerecord` has left this trial on.
    pub fn unreplaced(&self, sample: &Sample) -> Option<i64> {
        self.samples.unreplaced(sample.series, sample.trial).filter(|_| self.recorder.is_none())
    }

    pub fn recorder(&self) -> Option<Arc<Recorder>> {
        self.recorder.clone()
    }

    pub fn starts(&self) -> &Arc<Starts> {
        self.starts.get_or_init(|| {
            let is_partial = self.generation.is_some() && self.chosen.len() < self.suite.cases.len();
            Starts::new(StoredStarts {
                samples: Arc::clone(&self.samples),
                kept_in: is_partial.then(|| self.suite.traces_path.clone()),
                rules: Arc::clone(&self.rules),
                recorder: self.recorder(),
                services: Arc::clone(&self.services),
                observer: Arc::clone(&self.observer),
            })
        })
    }

    /// Equal for the jobs that may share a worker.
    pub fn way_to_start(&self, job: Job) -> Digest {
        let case = self.case(job);
        let files = case.tools.setting.workspace.as_ref().map(|workspace| workspace.digest(&[]));
        let start = Digester::default().number(job.variant as u64).digest(files.unwrap_or_default());
        case.env.iter().flat_map(|(name, value)| [name, value]).fold(start, Digester::text).finish()
    }

    /// For a runtime that plays what is stored for the sample, and goes on live if the run records.
    pub fn setup(&self, job: Job, source: Source, sample: Sample) -> Result<Setup, StoreError> {
        let (suite, samples) = (Arc::clone(&self.suite), Arc::clone(&self.samples));
        let pick = Pick { variant: job.variant, case: self.position(job), trial: job.trial };
        let of = if source == Source::Judge { series::of_judge } else { std::convert::identity };
        let series = self.series_of(job);
        let accepted = self.replaced_accepted(job).map(|accepted| (accepted.generation, accepted.at));
        let is_judge = source == Source::Judge;
        let (gone, key) = (self.gone_tests.clone(), sample.key());
        let earlier = move || match (job.kind, accepted) {
            _ if !gone.is_empty() => Ok(renames::of_gone_tests(&samples, &gone, key, of)),
            (JobKind::Trial, None) => renames::earlier_recordings(&suite, &samples, pick, series, of),
            (JobKind::Trial, Some((generation, _))) if is_judge => {
                Ok(samples.branches(Key { series: of(series), trial: job.trial, generation }).collect())
            }
            (JobKind::Trial, Some((_, at))) => Ok(vec![at]),
            (JobKind::Proof | JobKind::Rerun | JobKind::Rerolls | JobKind::Probe(_), _) => Ok(Vec::new()),
        };
        Ok(Setup {
            recordings: Recordings::stored(&self.samples, sample.key())?.or_borrow(earlier)?,
            header: Header { source, sample: Some(sample), ..Header::default() },
            rules: Arc::clone(&self.rules),
            recorder: self.recorder(),
            services: Arc::clone(&self.services),
            plays_near_misses: matches!(job.kind, JobKind::Trial),
            ..Setup::default()
        })
    }

    /// Ends a trial's trace, and tells which recordings it drew on.
    pub fn finish(&self, runtime: &Runtime, outcome: Option<Outcome>) -> Result<Trace, Halt> {
        let Finished { trace, played_one_recording, drew_on } = runtime.end(outcome)?;
        let only = played_one_recording.then(|| trace.id());
        for key in trace.header.key().into_iter().chain(drew_on) {
            (self.observer)(Event::Used { key, only });
        }
        let has_told = &self.has_told_of_unmasked;
        if self.recorder.is_none()
            && !has_told.load(Ordering::Relaxed)
            && scrub::is_needed(&self.rules, &trace)
            && !has_told.swap(true, Ordering::Relaxed)
        {
            (self.observer)(Event::Notice(format!(
                "{} holds a secret or text that `mask` now covers; `run --record` removes it",
                suite::shown(&self.suite.traces_path).display()
            )));
        }
        Ok(trace)
    }

    fn position(&self, job: Job) -> usize {
        self.chosen[job.chosen]
    }

    pub fn case(&self, job: Job) -> &Case {
        &self.suite.cases[self.position(job)]
    }

    pub fn name(&self, job: Job) -> TrialName<'_> {
        let (suite, variant) = (&self.suite.name, &self.suite.variants[job.variant].name);
        TrialName { suite, variant, case: &self.case(job).name, number: job.trial }
    }

    fn series_of(&self, job: Job) -> Digest {
        self.series[job.variant][self.position(job)]
    }

    fn generation_of(&self, series: Digest) -> i64 {
        self.generation.as_ref().map_or_else(|| self.samples.generation(series), |new| new.number)
    }

    pub fn sample(&self, job: Job) -> Sample {
        let (own, case) = (self.series_of(job), self.case(job));
        let series = match job.kind {
            JobKind::Rerun => self.accepted.series(job, &self.suite.variants[job.variant].name),
            JobKind::Probe(series) => series,
            JobKind::Trial | JobKind::Proof | JobKind::Rerolls => own,
        };
        Sample {
            series,
            trial: job.trial,
            // `--rerecord` of a case outdates the samples of its accepted agent too.
            generation: self.generation_of(series).max(self.generation_of(own)),
            setup: case.setup,
            program: self.suite.variants[job.variant]
                .agent
                .program()
                .map(Program::digest)
                .unwrap_or_default(),
            seed: None,
            suite: self.suite.name.clone(),
            variant: self.suite.variants[job.variant].name.clone(),
            case: case.name.to_string(),
        }
    }

    /// The sample that a replay of the trial plays.
    pub fn played_sample(&self, job: Job) -> Sample {
        let sample = self.sample(job);
        Sample { generation: self.unreplaced(&sample).unwrap_or(sample.generation), ..sample }
    }

    /// The recordings that may answer for the trial, the likeliest first.
    pub fn recordings(&self, job: Job) -> Vec<Locator> {
        let key = self.played_sample(job).key();
        let own: Vec<_> = self.samples.branches(key).collect();
        if !own.is_empty() {
            return own;
        }
        let pick = Pick { variant: job.variant, case: self.position(job), trial: job.trial };
        renames::earlier_recordings(&self.suite, &self.samples, pick, key.series, std::convert::identity)
            .unwrap_or_default()
    }

    /// Where the recording that will most likely answer lies.
    pub fn locate(&self, job: Job) -> Option<Locator> {
        let series = self.series_of(job);
        self.samples.branches(Key { series, trial: job.trial, generation: self.generation_of(series) }).next()
    }

    pub fn first_jobs(&self, suite_run: usize) -> impl Iterator<Item = Job> {
        (0..self.suite.variants.len()).flat_map(move |variant| {
            self.chosen.iter().enumerate().flat_map(move |(chosen, position)| {
                let case = &self.suite.cases[*position];
                let trials = if case.skip.is_some() { 0 } else { case.trials };
                (1..=trials).map(move |trial| Job { suite_run, variant, chosen, kind: JobKind::Trial, trial })
            })
        })
    }

    /// A job for each passing trial that is new since the baseline and replaced earlier samples.
    pub fn reroll_jobs(&self, suite_run: usize, result: &SuiteResult, baseline: &Baseline) -> Vec<Job> {
        let is_suspect = |job: &Job| {
            let series = self.series_of(*job);
            let key = Key { series, trial: job.trial, generation: self.generation_of(series) };
            let variant = &result.variants[job.variant];
            let case = &variant.cases[job.chosen];
            let trial = &case.trials[job.trial as usize - 1];
            let accepted = || baseline.trace_of(result.variants.len() == 1, &variant.name, case, job.trial);
            trial.status == Status::Pass
                && key.generation > 0
                && self.samples.replaced_by(key).next().is_some()
                && accepted().is_some_and(|id| trial.trace.as_deref() != Some(id))
        };
        let jobs =
            self.first_jobs(suite_run).filter(is_suspect).map(|job| Job { kind: JobKind::Rerolls, ..job });
        jobs.inspect(|job| self.accepted.look_up(*job, result, baseline)).collect()
    }

    /// The job that gets what settling wants.
    pub fn job(&self, suite_run: usize, wanted: Wanted, result: &SuiteResult, baseline: &Baseline) -> Job {
        let (kind, trial) = match wanted.want {
            Want::Proof => (JobKind::Proof, 1),
            Want::Confirmation(number) => (JobKind::Trial, number),
            Want::Rerun(number) => (JobKind::Rerun, number),
        };
        let job = Job { suite_run, variant: wanted.variant, chosen: wanted.case, kind, trial };
        if kind == JobKind::Proof {
            self.accepted.look_up(job, result, baseline);
        }
        job
    }

    /// The suite's results before any trial.
    pub fn blank_result(&self) -> SuiteResult {
        let suite = &self.suite;
        let blank_case = |position: &usize| CaseResult::new(&suite.cases[*position], *position);
        let variants = suite.variants.iter().map(|variant| VariantResult {
            name: variant.name.clone(),
            prompt_file: variant.prompt_file.clone(),
            config: variant.config,
            cases: self.chosen.iter().map(blank_case).collect(),
        });
        SuiteResult {
            name: suite.name.clone(),
            path: suite.path.clone(),
            tolerance: suite.tolerance.clone(),
            confirm: suite.confirm,
            of_runner: false,
            partial: self.chosen.len() < suite.cases.len(),
            models_overridden: suite.models_overridden,
            shard: self.shard,
            variants: variants.collect(),
        }
    }

    /// Puts a finished trial in its place. A case's trials must come in order.
    pub fn file(&self, result: &mut SuiteResult, job: Job, done: Done) {
        let case = &mut result.variants[job.variant].cases[job.chosen];
        let trial = match done {
            Done::Trial(trial) => *trial,
            Done::Accepted(answer) => return case.accepted_agent = answer,
            Done::Rerolls(count) => return case.rerolls += count,
        };
        let trials = self.case(job).trials;
        if !trial.findings.is_empty() {
            case.place = case.place.masked(&mut Masks::new(Arc::clone(&self.rules)));
        }
        if job.kind == JobKind::Rerun {
            case.reruns.push(trial);
        } else if job.trial <= trials {
            case.trials.reserve_exact(trials as usize - case.trials.len());
            case.trials.push(trial);
        } else {
            case.confirmations.push(trial);
        }
    }
}

/// The suite's own recordings, or else those of its earlier name.
fn read_samples(suite: &Suite, mode: Mode, orphans: &mut OrphanFiles) -> Result<Samples, RunError> {
    if mode != Mode::Replay {
        store::recover(&suite.traces_path)?;
    }
    let own = Store::open(&suite.traces_path)?;
    let moved = if own.is_absent() { orphans.of_suite(suite)? } else { None };
    Ok(moved.map_or_else(|| Samples::read(own), Ok)?)
}
