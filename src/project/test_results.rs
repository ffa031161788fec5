//! Gates, accepts and prunes a test runner's files, as `Suites` does suites.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::baselines::{Accepted, read_baseline_file, write_baseline};
use super::prune::{Unused, Uses};
use super::{ProjectError, TraceFiles};
use crate::run::{Event, TestEnding, TestResult};
use crate::score::{Baseline, RunScore, Spending, Status, SuiteResult};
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

    /// `None` when no test made a call.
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
        let unused =
            whole.into_iter().map(|file| unused_in(&file.traces_path, &file.used, file.baseline.as_ref()));
        let mut unused = unused.collect::<Result<Vec<_>, _>>()?;
        unused.retain(|file| !file.traces.is_empty());
        Ok((unused, unknown.into_iter().map(|file| file.result.name.as_str()).collect()))
    }
}

impl File {
    fn of(tests: Vec<TestResult>) -> Result<Self, ProjectError> {
        let own = || tests.iter().filter(|test| !test.is_shared);
        let ran = own().filter(|test| test.ending != TestEnding::Skipped).count();
        let mut result = tests[0].suite.clone();
        result.partial = ran == 0 || own().any(|test| test.tests_in_file != Some(ran));
        let cases = tests.iter().map(|test| &test.suite.variants[0].cases[0]);
        result.variants[0].cases = cases.filter(|case| !case.trials.is_empty()).cloned().collect();
        Ok(Self {
            has_tests: own().next().is_some(),
            has_failure: tests.iter().any(|test| test.ending == TestEnding::Failed)
                || result.variants[0].trials().any(|trial| trial.status != Status::Pass),
            result,
            baseline: read_baseline_file(&tests[0].baseline_path)?,
            baseline_path: tests[0].baseline_path.clone(),
            traces_path: tests[0].traces_path.clone(),
            used: tests.into_iter().flat_map(|test| test.heard.used).collect(),
        })
    }

    fn has_calls(&self) -> bool {
        !self.result.variants[0].cases.is_empty()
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
