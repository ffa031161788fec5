//! The recordings of one of a test runner's files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::generation::NewGeneration;
use super::selection::{Chosen, rules_of};
use super::suite_run::SuiteRun;
use super::{Event, Mode, Observer, Options, RunError, claim, series};
use crate::chat::Digest;
use crate::runtime::SpendLimit;
use crate::store::{Claim, Recorder, Samples, Store};
use crate::suite::Suite;
use crate::trace::Source;

/// While recording, the file is read again once it is this many times as old as reading it takes.
const REREAD_AFTER: u32 = 20;

/// How many places a parameter is looked for on each side of its own.
const NEIGHBOURS: usize = 16;

pub(super) struct TestFile {
    /// It has no case chosen. Each test gets its own, made from this.
    base: SuiteRun,
    /// The tests that have begun, whose recordings may be newer than what was read.
    begun: HashSet<Digest>,
    /// Each test's position in the file, and the tests in that order with their series.
    positions: HashMap<Arc<str>, usize>,
    tests: Vec<(Arc<str>, Digest)>,
    /// The series that were recorded before this run, and that their own tests have not played in it.
    unplayed: HashSet<Digest>,
    read_at: Instant,
    read_in: Duration,
}

impl TestFile {
    /// `suite` has all the tests that the file is known to have. `generation` is that of `Mode::Rerecord`.
    pub async fn open(
        suite: Suite,
        options: &Options,
        generation: i64,
        spend_limit: &Arc<SpendLimit>,
        observer: &Observer,
    ) -> Result<Self, RunError> {
        // Which tests will run is not known, so no generation can be announced for them.
        let mode = if options.mode == Mode::Rerecord { Mode::Record } else { options.mode };
        let rules = rules_of(&suite, &options.environment);
        let (chosen, began) =
            (Chosen { suite: Arc::new(suite), rules, positions: Vec::new(), shard: None }, Instant::now());
        let as_recording = Options { mode, ..options.clone() };
        let mut base =
            SuiteRun::open_all(vec![chosen], Default::default(), &as_recording, spend_limit, observer)?
                .remove(0);
        super::scrub::apply(&mut base).await?;
        if options.mode == Mode::Rerecord {
            base.generation = Some(NewGeneration::unannounced(&base.suite.traces_path, generation));
        }
        let present = series::assign(&base.suite.variants[0], &base.suite.cases, &base.samples)?;
        let mut known: HashSet<Digest> = present.iter().copied().collect();
        let unplayed = present.iter().copied().filter(|series| base.samples.holds(*series)).collect();
        let tests: Vec<_> = base.suite.cases.iter().map(|case| Arc::clone(&case.name)).zip(present).collect();
        let positions = tests.iter().enumerate().map(|(at, (name, _))| (Arc::clone(name), at)).collect();
        let headers = base.samples.store().all()?.into_iter().map(|found| found.summary.header);
        let recorded =
            headers.filter(|header| header.source == Source::Test).filter_map(|header| header.key());
        base.gone_tests = recorded.map(|key| key.series).filter(|series| known.insert(*series)).collect();
        Ok(Self {
            base,
            begun: HashSet::new(),
            positions,
            tests,
            unplayed,
            read_at: Instant::now(),
            read_in: began.elapsed(),
        })
    }

    /// Makes the one test of `suite` ready. While recording, it waits for any other process that is buying
    /// that test, and then sees what it bought. Every worker of a runner comes to one that `is_shared`.
    pub async fn begin(
        &mut self,
        suite: Suite,
        is_shared: bool,
        options: &Options,
    ) -> Result<(SuiteRun, Option<Claim>), RunError> {
        if options.mode == Mode::Replay {
            return Ok((self.of_test(suite)?, None));
        }
        let (name, mut has_waited) = (Digest::of(suite.cases[0].name.as_bytes()), false);
        let claim = claim(&suite.traces_path, &[name].into(), &options.stop, || has_waited = true).await?;
        let is_old = self.read_at.elapsed() > self.read_in * REREAD_AFTER;
        if !self.begun.insert(name) || is_shared || has_waited || is_old {
            let began = Instant::now();
            self.base.samples = Arc::new(Samples::read(Store::open(&suite.traces_path)?)?);
            (self.read_at, self.read_in) = (Instant::now(), began.elapsed());
        }
        Ok((self.of_test(suite)?, Some(claim)))
    }

    /// Parameters are often named by their place, so inserting one gives each later one its neighbour's name.
    fn of_test(&self, suite: Suite) -> Result<SuiteRun, RunError> {
        let name = Arc::clone(&suite.cases[0].name);
        let mut suite_run = self.base.of_test(suite)?;
        if let Some(&at) = self.positions.get(&name) {
            let near = self.tests.iter().take(at + NEIGHBOURS + 1).skip(at.saturating_sub(NEIGHBOURS));
            let is_sibling = |other: &str| *other != *name && function_of(other) == function_of(&name);
            let siblings = near.filter(|(other, series)| is_sibling(other) && self.unplayed.contains(series));
            suite_run.gone_tests.extend(siblings.map(|(_, series)| *series));
        }
        Ok(suite_run)
    }

    /// Tests that were renamed together are still in order, so the next one's recording follows this one.
    pub fn note_use(&mut self, series: Digest, is_own: bool) {
        if is_own {
            self.unplayed.remove(&series);
        }
        if let Some(at) = self.base.gone_tests.iter().position(|gone| *gone == series) {
            self.base.gone_tests.rotate_left(at + 1);
        }
    }

    pub fn tell(&self, notice: String) {
        (self.base.observer)(Event::Notice(notice));
    }

    /// Closes the recordings, and gives what is left to pack.
    pub fn into_recorder(self) -> Option<Arc<Recorder>> {
        self.base.recorder()
    }
}

/// A test's name less its parameters, as in `test_refund[row3]`, or its number among namesakes, as in `refund (3)`.
fn function_of(name: &str) -> &str {
    name.split(['[', '(']).next().unwrap_or(name).trim_end()
}
