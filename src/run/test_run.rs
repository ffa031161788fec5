//! The tests of one process of a test runner, which runs them itself and says where each begins and ends.
//!
//! A test is a trial of a suite that is made from its file, so it is recorded, checked and scored like one.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::job::{Job, JobKind};
use super::suite_run::SuiteRun;
use super::test_file::TestFile;
use super::{Event, Mode, Observer, Options, RunError, trial, verdicts};
use crate::agent::program::{host_setting, note_unplayed, shows_tools};
use crate::chat::Digest;
use crate::check::{CheckResult, CheckStatus, FINISHES, Finding};
use crate::proxy::{Address, Hosts, Passing, Proxy, Session, Setup, Visit};
use crate::runtime::{Halt, Runtime, SpendLimit};
use crate::score::{Problem, Status, SuiteResult, Trial};
use crate::store::Claim;
use crate::suite::{SuiteError, TestProject};
use crate::trace::{Ending, Gap, Header, Key, Outcome, Source, Step, Tally, Trace};
use crate::upstream::{Endpoints, Environment};
use crate::wire;

const JOB: Job = Job { suite_run: 0, variant: 0, chosen: 0, kind: JobKind::Trial, trial: 1 };

/// What the runner made of a test.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TestEnding {
    Passed,
    Failed,
    Skipped,
}

/// All that the gate needs of one test. It may have come from another of the runner's processes.
#[derive(Serialize, Deserialize)]
pub(crate) struct TestResult {
    /// With this one case, which has no trial if the test made no call.
    pub suite: SuiteResult,
    pub baseline_path: PathBuf,
    pub traces_path: PathBuf,
    pub ending: TestEnding,
    /// It is setup that several tests share.
    pub is_shared: bool,
    /// How many tests its file has, if the runner knows.
    pub tests_in_file: Option<usize>,
    #[serde(flatten)]
    pub heard: Heard,
    pub bought: Tally,
}

/// The events since the last test ended.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Heard {
    pub used: Vec<(Key, Option<String>)>,
    pub notices: Vec<String>,
}

pub(crate) struct TestRun {
    project: TestProject,
    options: Options,
    generation: i64,
    proxy: Proxy,
    /// One for each time that the runner connected. Clients that were made before keep the older ones.
    addresses: Vec<Address>,
    /// Each file's tests, and whether those are all of them.
    listed: HashMap<PathBuf, (Vec<String>, bool)>,
    files: HashMap<PathBuf, TestFile>,
    /// Setup that tests share may begin within a test. The last has the calls.
    running: Vec<Test>,
    /// Variables that were set after the first `connect`, which a file's own rules may not know.
    late_secrets: BTreeSet<(String, String)>,
    heard: Arc<Mutex<Heard>>,
    spend_limit: Arc<SpendLimit>,
}

/// An address, and what it stands in front of.
pub(crate) struct Connection<'a> {
    pub address: &'a Address,
    pub endpoints: Endpoints,
    pub hosts: Hosts,
    pub environment: Environment,
}

struct Test {
    file: PathBuf,
    is_shared: bool,
    suite_run: SuiteRun,
    runtime: Arc<Runtime>,
    session: Arc<Session>,
    /// A check that could not be measured, which the test may have swallowed.
    undecided: Option<(Status, Problem)>,
    judged: Tally,
    /// The results of its graded checks so far.
    graded: Vec<CheckResult>,
    _claim: Option<Claim>,
}

impl From<SuiteError> for RunError {
    fn from(error: SuiteError) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<Halt> for RunError {
    fn from(halt: Halt) -> Self {
        Self::Fatal(halt.to_string())
    }
}

/// Marks the recordings of setup that tests share.
pub(crate) fn shared_setup() -> Digest {
    Digest::of("shared")
}

fn no_test() -> RunError {
    RunError::Fatal("no test has begun".into())
}

impl TestRun {
    /// `generation` numbers what `Mode::Rerecord` buys. All the processes of one run need the same.
    pub fn start(project: TestProject, options: Options, generation: i64) -> Result<Self, RunError> {
        let proxy =
            Proxy::bind().map_err(|error| RunError::Fatal(format!("cannot start the proxy: {error}")))?;
        let spend_limit = Arc::new(SpendLimit::new(None, options.stop.clone()));
        let (addresses, listed, files, running, late_secrets, heard) = Default::default();
        Ok(Self {
            project,
            options,
            generation,
            proxy,
            addresses,
            listed,
            files,
            running,
            late_secrets,
            heard,
            spend_limit,
        })
    }

    /// A new address, in front of the providers that `environment` and the settings name.
    pub fn connect(&mut self, environment: Environment) -> Result<Connection<'_>, RunError> {
        let (settings, offline) = (self.project.settings()?, self.options.mode == Mode::Replay);
        let hosts =
            settings.variants[0].agent.program().map(|program| program.hosts.clone()).unwrap_or_default();
        let endpoints = settings.endpoints;
        let environment = self.project.with_env_file(environment, &endpoints);
        let address = self.proxy.address(&Setup {
            endpoints: &endpoints,
            environment: &environment,
            swaps: &[],
            offline,
        });
        let address = address.forwarding(hosts.clone(), offline, &environment).map_err(RunError::Fatal)?;
        self.addresses.push(address);
        if self.addresses.len() > 1 {
            let (masker, known) = (endpoints.masker(&environment, Vec::new()), &self.options.environment);
            let late = environment
                .iter()
                .filter(|(name, value)| known.get(name) != Some(value) && masker.holds_value(value));
            self.late_secrets.extend(late.map(|(name, value)| (name.into(), value.into())));
            self.running.iter().for_each(|test| self.mask_late_secrets(&test.runtime));
        }
        self.options.environment = std::mem::take(&mut self.options.environment).with(environment.iter());
        self.route();
        Ok(Connection { address: &self.addresses[self.addresses.len() - 1], endpoints, hosts, environment })
    }

    /// The URL of the latest address, while a recorded test runs.
    #[cfg(unix)]
    pub fn url(&self) -> Option<&str> {
        self.running.last().and(self.addresses.last()).map(Address::url)
    }

    /// Knowing a file's tests tells a renamed test from a new one, and a whole run from a part.
    pub fn list(&mut self, file: PathBuf, tests: Vec<String>, is_whole: bool) {
        self.listed.insert(file, (tests, is_whole));
    }

    /// Lets calls go to their providers, unrecorded, until a test begins.
    pub fn pass_through(&self) {
        if self.running.is_empty() {
            self.addresses.iter().for_each(|address| address.switch_to(None, Passing::Everything));
        }
    }

    /// One that `is_partial` will make only some of its calls, so it is not recorded anew.
    pub async fn begin(
        &mut self,
        file: PathBuf,
        name: &str,
        is_shared: bool,
        is_partial: bool,
    ) -> Result<(), RunError> {
        let mut suite = self.project.suite(&file, &[name])?;
        if is_shared {
            suite.cases[0].setup = shared_setup();
        }
        let options = self.options.clone();
        let (mut suite_run, claim) = self.open(&file).await?.begin(suite, is_shared, &options).await?;
        suite_run.generation.take_if(|_| is_partial);
        let runtime = Runtime::new(suite_run.setup(JOB, Source::Test, suite_run.sample(JOB))?);
        let runtime = Arc::new(runtime.with_tools(Arc::clone(&suite_run.case(JOB).tools)));
        if let Some(program) = suite_run.suite.variants[0].agent.program() {
            runtime.with_masks(|masks| masks.map_folders(program.folders.clone()));
        }
        self.mask_late_secrets(&runtime);
        let address =
            self.addresses.last().ok_or_else(|| RunError::Fatal("`connect` must come first".into()))?;
        let session = address.attach(Arc::clone(&runtime), None);
        session.keep_calls_after(options.stop);
        let (undecided, judged, graded) = Default::default();
        self.running.push(Test {
            file,
            is_shared,
            suite_run,
            runtime,
            session,
            undecided,
            judged,
            graded,
            _claim: claim,
        });
        self.route();
        for address in &self.addresses {
            address.close_passing_tunnels().await;
        }
        Ok(())
    }

    /// The running test's trace, as it would be if the test ended now.
    pub fn trace(&self) -> Result<(Trace, &crate::chat::Prices), RunError> {
        let test = self.running.last().ok_or_else(no_test)?;
        let mut steps = test.runtime.with_steps(<[Step]>::to_vec);
        let outcome = Some(without_error(wire::turns(&steps).insert_into(&mut steps)));
        let gaps = self.hides_tools(&test.runtime).then_some(Gap::ToolCalls).into_iter().collect();
        let header = Header {
            source: Source::Test,
            sample: Some(test.suite_run.sample(JOB)),
            gaps,
            ..Header::default()
        };
        Ok((Trace { header, steps, outcome }, &test.suite_run.suite.prices))
    }

    /// Checks the trace so far. `None` if it passes; with no checks, if nothing has kept it from being measured.
    pub async fn expect(&mut self, checks: &[Value], line: u32) -> Result<Option<SuiteResult>, RunError> {
        let test = self.running.last().ok_or_else(no_test)?;
        let mut halt = test.session.halt_or_failure();
        halt = test.runtime.near_miss(halt.as_ref()).or(halt);
        if checks.is_empty() && halt.is_none() && test.undecided.is_none() {
            return Ok(None);
        }
        let (trace, name) = (self.trace()?.0, &test.suite_run.case(JOB).name);
        let suite_run = test.suite_run.of_test(match checks {
            [] => self.project.suite(&test.file, &[name])?,
            checks => self.project.with_checks(&test.file, name, checks, line)?,
        })?;
        let hidden = test.runtime.with_masks(|masks| masks.hidden());
        if trace.steps.is_empty() {
            halt.get_or_insert(Halt::Error(
                "no call has come through the proxy, so there is nothing to check".into(),
            ));
        }
        let (is_checked, halt) = (halt.is_none(), halt.map(|halt| test.as_reported(halt)));
        let mut trial = trial::check(&suite_run, JOB, trace, halt, &hidden).await?;
        let test = self.running.last_mut().ok_or_else(no_test)?;
        test.judged = test.judged + trial.figures.overhead;
        // Whether a low score fails the test is for the test to say.
        let graded = trial
            .checks
            .iter()
            .filter(|check| check.score.is_some() || check.unscored && check.status == CheckStatus::Pass);
        test.graded.extend(graded.map(|check| CheckResult { status: CheckStatus::Pass, ..check.clone() }));
        if let (true, None, Some(problem)) = (is_checked, &test.undecided, &trial.problem) {
            test.undecided = Some((trial.status, problem.clone()));
        }
        test.settle(&mut trial);
        Ok((trial.status != Status::Pass).then(|| result(&suite_run, Some(trial))))
    }

    /// `error` is a reason that the runner has seen for not trusting the test, and `blocked` where it has kept
    /// the test from connecting to.
    pub async fn end(
        &mut self,
        ending: TestEnding,
        error: Option<String>,
        blocked: Vec<String>,
    ) -> Result<TestResult, RunError> {
        let test = self.running.pop().ok_or_else(no_test)?;
        self.route();
        let Test { suite_run, runtime, .. } = &test;
        let visits = self.addresses.iter().flat_map(Address::take_visits);
        let visits: Vec<Visit> = visits.chain(blocked.into_iter().map(Visit::Blocked)).collect();
        // A test that passes without a host did not need it. But a distrusted call may have been to a model.
        let matters = |visit: &&Visit| {
            matches!(visit, Visit::Distrusted(_)) || visit.was_denied() && ending == TestEnding::Failed
        };
        let error = error.or_else(|| Some(visits.iter().find(matters)?.describe(host_setting)));
        // A client that times out cancels its call and then fails, which says nothing about the agent.
        let cancelled = || {
            let is_cancelled = |step: &Step| step.model_call().is_some_and(|call| call.is_cancelled());
            let cause =
                |steps: &[Step]| steps.iter().find(|step| is_cancelled(step))?.error().map(String::from);
            runtime.with_steps(cause).filter(|_| ending == TestEnding::Failed)
        };
        let halt = test.session.close().await.halt.or_else(|| error.or_else(cancelled).map(Halt::Error));
        let halt = runtime.near_miss(halt.as_ref()).or(halt).map(|halt| test.as_reported(halt));
        let mut trial = None;
        if halt.is_some() || runtime.with_steps(|steps| !steps.is_empty()) {
            if self.hides_tools(runtime) {
                runtime.add_gap(Gap::ToolCalls);
            }
            if halt.is_none() && ending == TestEnding::Passed {
                note_unplayed(runtime);
            }
            let outcome = match halt.clone() {
                None => Some(without_error(runtime.mark_turns()?)),
                Some(halt) => halt.into_outcome().ok(),
            };
            let (trace, hidden) =
                (suite_run.finish(runtime, outcome)?, runtime.with_masks(|masks| masks.hidden()));
            let halt = match (halt, ending) {
                (None, TestEnding::Passed | TestEnding::Failed) => {
                    verdicts::of_test(suite_run, &trace, &hidden, ending == TestEnding::Passed)?
                }
                (halt, _) => halt,
            };
            let mut measured = trial::check(suite_run, JOB, trace, halt, &hidden).await?;
            measured.figures.overhead = measured.figures.overhead + test.judged;
            measured.checks.extend_from_slice(&test.graded);
            test.settle(&mut measured);
            if ending == TestEnding::Failed && measured.status == Status::Pass {
                let (expected, actual) = ("the test passes".into(), "it fails".into());
                let finding =
                    Finding { check: "test".into(), place: None, expected, actual, is_error: false };
                (measured.status, measured.findings) = (Status::Fail, vec![finding]);
            }
            // A skipped test has done only part of its work, so its figures are not comparable.
            trial =
                Some(measured).filter(|trial| ending != TestEnding::Skipped || !trial.status.is_measured());
        }
        let file = self.files.get_mut(&test.file).expect("it was opened when the test began");
        for visit in &visits {
            file.tell(format!("{}: {}", suite_run.suite.name, visit.describe(host_setting)));
        }
        let key = suite_run.sample(JOB).key();
        if trial.is_none() && ending == TestEnding::Passed && suite_run.samples.has_answer(key) {
            let name = suite_run.name(JOB);
            file.tell(format!("{}: {} has a recording, but made no call", name.suite, name.case));
        }
        let mut heard = std::mem::take(&mut *self.heard.lock().expect("listing does not panic"));
        heard.used.iter().for_each(|(used, only)| file.note_use(used.series, *used == key && only.is_some()));
        if ending == TestEnding::Skipped {
            heard.used.push((key, None));
        }
        let mut suite = result(suite_run, trial);
        // A parameter's value may be part of the name, and the baseline is committed.
        let case = &mut suite.variants[0].cases[0];
        case.name = runtime.with_masks(|masks| masks.text(&case.name).as_ref().into());
        Ok(TestResult {
            suite,
            baseline_path: suite_run.suite.baseline_path.clone(),
            traces_path: suite_run.suite.traces_path.clone(),
            ending,
            is_shared: test.is_shared,
            tests_in_file: self
                .listed
                .get(&test.file)
                .and_then(|(tests, is_whole)| is_whole.then_some(tests.len())),
            heard,
            bought: self.spend_limit.take_bought(),
        })
    }

    /// Packs what was recorded. A test that has not ended keeps its calls, those under way too, and is unfinished.
    pub async fn close(&mut self) -> Result<(), RunError> {
        let running = std::mem::take(&mut self.running);
        self.route();
        for test in running {
            if test.runtime.can_buy() {
                self.options.abort.run_until_cancelled(test.session.settled()).await;
            }
            test.session.close().await;
            test.runtime.end(None)?;
        }
        let recorders: Vec<_> = self.files.drain().filter_map(|(_, file)| file.into_recorder()).collect();
        let packed: Vec<_> = recorders.iter().map(|recorder| recorder.close()).collect();
        Ok(packed.into_iter().collect::<Result<(), _>>()?)
    }

    async fn open(&mut self, file: &Path) -> Result<&mut TestFile, RunError> {
        let place = match self.files.entry(file.to_owned()) {
            Entry::Occupied(open) => return Ok(open.into_mut()),
            Entry::Vacant(place) => place,
        };
        let tests = self.listed.get(file).into_iter().flat_map(|(tests, _)| tests);
        let suite = self.project.suite(file, &tests.map(String::as_str).collect::<Vec<_>>())?;
        let heard = Arc::clone(&self.heard);
        let observer: Observer = Arc::new(move |event| {
            let mut heard = heard.lock().expect("listing does not panic");
            match event {
                Event::Used { key, only } => heard.used.push((key, only.map(String::from))),
                Event::Notice(notice) => heard.notices.push(notice),
                _ => {}
            }
        });
        Ok(place.insert(
            TestFile::open(suite, &self.options, self.generation, &self.spend_limit, &observer).await?,
        ))
    }

    fn mask_late_secrets(&self, runtime: &Runtime) {
        runtime.with_masks(|masks| self.late_secrets.iter().for_each(|(name, value)| masks.add(name, value)));
    }

    fn route(&self) {
        let session = self.running.last().map(|test| &test.session);
        let passing = if session.is_some() { Passing::Nothing } else { Passing::OtherHosts };
        self.addresses.iter().for_each(|address| address.switch_to(session, passing));
    }

    fn hides_tools(&self, runtime: &Runtime) -> bool {
        !self.addresses.iter().any(Address::has_wrapped_tools) && !runtime.with_steps(shows_tools)
    }
}

impl Test {
    fn as_reported(&self, halt: Halt) -> Halt {
        let is_new = !self.suite_run.samples.holds(self.suite_run.sample(JOB).series);
        match halt {
            // It was compared with some test that is gone, which shows no change of its own.
            Halt::Stale(stale) if is_new && stale.round == 1 => Halt::Missing(None),
            // The runner decides whether other tests go on.
            Halt::Fatal(message) => Halt::Error(message),
            halt => halt,
        }
    }

    /// A test may stop wherever it likes, such as at a tool call, but not get over a check with no verdict.
    fn settle(&self, trial: &mut Trial) {
        trial.checks.retain(|check| *check.name != *FINISHES);
        trial.findings.retain(|finding| *finding.check != *FINISHES);
        match self.undecided.clone().filter(|_| trial.status.is_measured()) {
            Some((status, problem)) => (trial.status, trial.problem) = (status, Some(problem)),
            None if trial.status == Status::Fail && trial.findings.is_empty() => trial.status = Status::Pass,
            None => {}
        }
    }
}

/// A last call that failed with no halt is one that the test itself gave up on.
fn without_error(outcome: Outcome) -> Outcome {
    if outcome.ending == Ending::Error { Ending::Unanswered.into() } else { outcome }
}

fn result(suite_run: &SuiteRun, trial: Option<Trial>) -> SuiteResult {
    let mut result = SuiteResult { of_runner: true, ..suite_run.blank_result() };
    let case = &mut result.variants[0].cases[0];
    // The runner has the test's place and its checks.
    (case.place.text, case.checks) = ("".into(), Vec::new());
    case.trials.extend(trial);
    result
}
