//! Gates, accepts and prunes a test runner's files, as `Suites` does suites.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baselines::{Accepted, read_baseline_file, write_baseline};
use super::prune::{Unused, Uses};
use super::{ProjectError, TraceFiles};
use crate::run::{Event, TestEnding, TestResult, shared_setup};
use crate::score::{Baseline, CaseResult, RunScore, Spending, Status, SuiteResult};
use crate::store::{self, Samples, Store, root};
use crate::suite;
use crate::trace::{Key, Source, Tally};

/// What all the processes of one run gave.
pub(crate) struct TestResults {
    files: Vec<File>,
    bought: Tally,
    pub notices: BTreeSet<String>,
}

struct File {
    /// It has the tests that made a call, by name.
    result: SuiteResult,
    baseline: Option<Baseline>,
    baseline_path: PathBuf,
    traces_path: PathBuf,
    /// One that holds only shared setup is used by tests that this run may not know of.
    has_tests: bool,
    has_failure: bool,
    /// The tests that the baseline has calls of, and that made none.
    silent: Vec<Arc<str>>,
    used: Vec<(Key, Option<String>)>,
}

impl TestResults {
    pub fn gather(results: Vec<TestResult>) -> Result<Self, ProjectError> {
        let (mut bought, mut notices) = (Tally::default(), BTreeSet::new());
        let mut by_file = BTreeMap::<String, BTreeMap<Arc<str>, TestResult>>::new();
        for mut result in results {
            bought = bought + result.bought;
            notices.extend(result.heard.notices.drain(..));
            let name = result.suite.variants.first().and_then(|variant| variant.cases.first());
            let name = name.ok_or_else(|| ProjectError::Refused("a result has no test".into()))?.name.clone();
            // Of a test that was tried again, the last try counts.
            by_file.entry(result.suite.name.clone()).or_default().insert(name, result);
        }
        let files = by_file.into_values().map(|tests| File::of(tests.into_values().collect()));
        Ok(Self { files: files.collect::<Result<_, _>>()?, bought, notices })
    }

    /// `None` when no test made a call, or was expected to.
    pub fn score(&self) -> Option<RunScore> {
        let files = self.files.iter().filter(|file| file.has_calls());
        let suites: Vec<_> = files.map(|file| (file.result.clone(), file.baseline.clone())).collect();
        (!suites.is_empty()).then(|| {
            RunScore::new(
                suites,
                Spending { bought: self.bought, ran_programs: true, ..Spending::default() },
                true,
            )
        })
    }

    /// Each test that is not measured, since its calls have stopped or go round the proxy, after its file.
    pub fn silent(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().flat_map(|file| file.silent.iter().map(|test| (file.result.name.as_str(), &**test)))
    }

    /// Writes the baselines. A test that did not run keeps its entry.
    pub fn accept(&self) -> Result<Vec<Accepted>, ProjectError> {
        if let Some(file) = self.files.iter().find(|file| file.has_failure) {
            let name = &file.result.name;
            return Err(ProjectError::Refused(format!(
                "no baseline was written, as a test in {name} did not pass"
            )));
        }
        let files = self.files.iter().filter(|file| file.has_calls());
        let accept = |(file, score): (&File, _)| {
            // A baseline must not rest on recordings that git does not see.
            store::recover(&file.traces_path)?;
            let next = Baseline::accept(file.baseline.as_ref(), &file.result);
            write_baseline(
                &file.baseline_path,
                &next.map_err(|cause| ProjectError::Refused(cause.to_string()))?,
                score,
            )
        };
        files.zip(self.score().into_iter().flat_map(|score| score.suites)).map(accept).collect()
    }

    /// The recordings that no test uses, and the files of which that is unknown, since not all their tests passed.
    pub fn unused(&self) -> Result<(Vec<Unused>, Vec<&str>), ProjectError> {
        let files = self.files.iter().filter(|file| file.has_tests && file.traces_path.exists());
        let (unknown, whole): (Vec<_>, Vec<_>) =
            files.partition(|file| file.result.partial || file.has_failure);
        let unused = whole.into_iter().map(File::unused);
        let mut unused = unused.collect::<Result<Vec<_>, _>>()?;
        unused.retain(|file| !file.traces.is_empty());
        Ok((unused, unknown.into_iter().map(|file| file.result.name.as_str()).collect()))
    }
}

impl File {
    fn of(tests: Vec<TestResult>) -> Result<Self, ProjectError> {
        let own = || tests.iter().filter(|test| !test.is_shared);
        let (ran, baseline) = (own().count(), read_baseline_file(&tests[0].baseline_path)?);
        let mut result = tests[0].suite.clone();
        result.partial = ran == 0 || own().any(|test| test.tests_in_file != Some(ran));
        let (mut cases, mut silent) = (Vec::new(), Vec::new());
        for test in &tests {
            let case = test.suite.variants[0].cases[0].clone();
            let is_accepted = baseline.as_ref().is_some_and(|baseline| baseline.has_case(&case.name));
            match test.ending {
                _ if !case.trials.is_empty() => cases.push(case),
                TestEnding::Skipped if is_accepted => {
                    cases.push(CaseResult { skip: Some("by the runner".into()), ..case })
                }
                TestEnding::Passed if is_accepted => silent.push(case.name),
                _ => {}
            }
        }
        result.variants[0].cases = cases;
        Ok(Self {
            has_tests: own().next().is_some(),
            has_failure: tests.iter().any(|test| test.ending == TestEnding::Failed)
                || result.variants[0].trials().any(|trial| trial.status != Status::Pass),
            result,
            silent,
            baseline,
            baseline_path: tests[0].baseline_path.clone(),
            traces_path: tests[0].traces_path.clone(),
            used: tests.into_iter().flat_map(|test| test.heard.used).collect(),
        })
    }

    /// Shared setup that this run did not reach may serve a skipped test, or one in another file.
    fn unused(&self) -> Result<Unused, ProjectError> {
        let samples = Store::open(&self.traces_path)?
            .all()?
            .into_iter()
            .filter_map(|found| found.summary.header.sample);
        let is_reached = |series| self.used.iter().any(|(key, _)| key.series == series);
        let shared = samples.filter(|sample| sample.setup == shared_setup() && !is_reached(sample.series));
        let used: Vec<_> =
            shared.map(|sample| (sample.key(), None)).chain(self.used.iter().cloned()).collect();
        unused_in(&self.traces_path, &used, self.baseline.as_ref())
    }

    fn has_calls(&self) -> bool {
        self.result.variants[0].trials().next().is_some() || !self.silent.is_empty()
    }
}

fn unused_in(
    path: &Path,
    used: &[(Key, Option<String>)],
    baseline: Option<&Baseline>,
) -> Result<Unused, ProjectError> {
    let uses = Arc::new(Uses::default());
    let observer = uses.observer(Arc::new(|_| {}));
    used.iter().for_each(|(key, only)| observer(Event::Used { key: *key, only: only.as_deref() }));
    Ok(uses.unused(path.to_owned(), baseline.map_or(&[], std::slice::from_ref))?)
}

/// For each test file's recordings, those that a whole newer one has replaced. Only running the tests tells more.
pub(crate) fn replaced_tests(traces: &TraceFiles) -> Result<Vec<Unused>, ProjectError> {
    let mut files = Vec::new();
    for path in traces.list()?.into_iter().filter(|path| !path.starts_with(traces.path().join(root::LOCAL))) {
        let Some(source) = suite::tested_in(&path) else { continue };
        let samples = Samples::read(Store::open(&path)?)?;
        let headers: Vec<_> = samples.store().all()?.into_iter().map(|found| found.summary.header).collect();
        let is_replaced = |key: &Key| {
            let newest = Key { generation: samples.generation(key.series), ..*key };
            newest != *key && samples.is_complete(newest)
        };
        let used = headers.iter().filter_map(|header| header.key()).filter(|key| !is_replaced(key));
        let used: Vec<_> = used.map(|key| (key, None)).collect();
        if headers.iter().any(|header| header.source == Source::Test) {
            let baseline = read_baseline_file(&source.with_added_extension("snap"))?;
            files.push(unused_in(&path, &used, baseline.as_ref())?);
        }
    }
    Ok(files)
}
