//! Answers a run's questions from the recordings of its sample, and explains when it cannot.
//!
//! A sample's recordings form a tree, stored as whole traces. Each one is given every question in turn
//! and the first that has an answer gives it, so an edit branches and undoing the edit finds the old
//! branch. Only as many are read as it takes.

use std::fmt;
use std::sync::Arc;

use super::TapeError;
use super::branch::{Branch, Matcher, Question};
use crate::chat::{Digest, Prices, Request};
use crate::matching::{Difference, Subject};
use crate::store::{Locator, Samples};
use crate::trace::{Purpose, Sample, Step, Tally, ToolList, ToolRun, Trace};

/// Why the recordings have no answer.
#[derive(Clone, Debug)]
pub enum Miss {
    /// Nothing is recorded, or the recording stops before this point.
    Missing,
    Stale(Stale),
    /// It was asked when recording, and failed.
    Failed {
        message: String,
        /// The step that failed, where there is one.
        step: Option<Step>,
        /// The agent got over it, as with a fallback model.
        survived: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Stale {
    /// From 1.
    pub round: usize,
    pub difference: Arc<Difference>,
    /// What the rest of the recording took.
    pub remaining: Tally,
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("nothing is recorded for this call"),
            Self::Stale(stale) => {
                write!(f, "the recording is stale from round {}: {}", stale.round, stale.difference)
            }
            Self::Failed { message, .. } => write!(f, "this call failed when it was recorded: {message}"),
        }
    }
}

pub(super) struct Playback {
    pub matcher: Matcher,
    branches: Vec<Branch>,
    /// Last to be read first.
    unread: Vec<Locator>,
    shelf: Option<(Arc<Samples>, Sample)>,
    questions: Vec<Question>,
    /// The branch whose failure was played.
    failed: Option<usize>,
}

impl Playback {
    pub fn over(traces: Vec<Trace>, matcher: Matcher) -> Self {
        let (branches, unread, questions) = Default::default();
        let mut playback = Self { matcher, branches, unread, shelf: None, questions, failed: None };
        traces.into_iter().for_each(|trace| playback.add(trace));
        playback
    }

    pub fn of_sample(samples: Arc<Samples>, sample: Sample, matcher: Matcher) -> Result<Self, TapeError> {
        let mut unread: Vec<_> = samples.branches(sample.series, sample.trial, sample.generation).collect();
        unread.reverse();
        let mut playback = Self { unread, shelf: Some((samples, sample)), ..Self::over(Vec::new(), matcher) };
        // The first is read now, so that its masks apply from the first step.
        playback.reach(0)?;
        Ok(playback)
    }

    fn add(&mut self, trace: Trace) {
        for step in &trace.steps {
            if let Step::Masked(masked) = step {
                self.matcher.masks.expect(masked);
            }
        }
        self.branches.push(Branch::new(trace));
    }

    /// Whether there is a branch at `index`, reading it if need be.
    fn reach(&mut self, index: usize) -> Result<bool, TapeError> {
        if let (true, Some((samples, _))) = (index == self.branches.len(), &self.shelf)
            && let Some(at) = self.unread.pop()
        {
            self.add(samples.store().load(at)?);
        }
        Ok(index < self.branches.len())
    }

    /// Gives a branch the questions that it has not heard, and returns its answer to the last of them.
    fn catch_up(&mut self, index: usize) -> Result<Option<Step>, TapeError> {
        let branch = &mut self.branches[index];
        let mut answer = None;
        for question in &self.questions[branch.heard..] {
            answer = branch.hear(question, &mut self.matcher)?.cloned();
        }
        Ok(answer)
    }

    pub fn answer(&mut self, question: Question) -> Result<Option<Step>, TapeError> {
        self.questions.push(question);
        let mut index = 0;
        while self.reach(index)? {
            if let Some(step) = self.catch_up(index)? {
                return Ok(Some(step));
            }
            index += 1;
        }
        Ok(None)
    }

    /// The recordings read so far.
    pub fn branches(&self) -> &[Branch] {
        &self.branches
    }

    /// Whether the branch had an answer to every question so far.
    pub fn followed(&self, branch: &Branch) -> bool {
        self.was_asked() && branch.answered >= self.questions.len()
    }

    /// Takes all that is left of a branch.
    pub fn take_rest(&mut self, index: usize) -> &Trace {
        self.branches[index].take_rest();
        &self.branches[index].trace
    }

    pub fn was_asked(&self) -> bool {
        !self.questions.is_empty()
    }

    /// The recording that this run played from start to end, given the sum of its rounds' ids.
    pub fn played(&mut self, round_ids: u64) -> Result<Option<&Branch>, TapeError> {
        let mut index = 0;
        while self.failed.is_none() && self.reach(index)? {
            self.catch_up(index)?;
            let branch = &self.branches[index];
            let taken_ids: u64 = branch.taken_rounds().map(|round| u64::from(round.id)).sum();
            if branch.answered >= self.questions.len() && taken_ids == round_ids {
                return Ok(Some(&self.branches[index]));
            }
            index += 1;
        }
        Ok(self.failed.map(|index| &self.branches[index]))
    }

    /// The best there is to show for a run that mixed several recordings.
    pub fn closest(&self) -> Option<&Branch> {
        closest(&self.branches)
    }

    /// The unfinished recordings that this run has taken every paid step of.
    pub fn exhausted(&mut self) -> Result<Vec<String>, TapeError> {
        (0..self.branches.len()).try_for_each(|index| self.catch_up(index).map(drop))?;
        let is_spent =
            |branch: &&Branch| branch.open_rounds().next().is_none() && branch.open_tools().next().is_none();
        let unfinished = self.branches.iter().filter(|branch| branch.trace.outcome.is_none());
        Ok(unfinished.filter(is_spent).map(|branch| branch.trace.id().to_owned()).collect())
    }

    /// The recorded failure of a question that [`Self::answer`] could not answer. Newer ones come first.
    pub fn failure(&mut self, question: &Question) -> Result<Option<Miss>, TapeError> {
        for (index, branch) in self.branches.iter_mut().enumerate() {
            let Some(step) = branch.take_failure(question, &mut self.matcher)?.cloned() else { continue };
            let survived = branch.survived();
            let message = match &step {
                Step::Model(round) => round.exchange.result.as_ref().err().map(ToString::to_string),
                step => step.tool().map(|run| run.result.clone()),
            };
            self.failed = (!survived).then_some(index);
            return Ok(Some(Miss::Failed {
                message: message.unwrap_or_default(),
                step: Some(step),
                survived,
            }));
        }
        Ok(None)
    }

    /// Lets the run go on past a failure that it is about to try again.
    pub fn forget_failure(&mut self) {
        self.failed = None;
    }

    pub fn explain_round(
        &mut self,
        purpose: Purpose,
        request: &Request,
        round: usize,
        prices: &Prices,
    ) -> Result<Miss, TapeError> {
        let namesake = self.namesake()?;
        let Some(branch) = namesake.as_ref().or(closest(&self.branches)) else {
            return Ok(Miss::Missing);
        };
        let masked = self.matcher.masks.request(request);
        let nearest = branch.nearest_round(purpose, &masked);
        let difference = match nearest.map(|recorded| self.matcher.keys.compare(&recorded.request, &masked)) {
            Some(Some(difference)) => difference,
            None if branch.is_complete() => {
                without_lines("the number of calls (the recording has fewer)".into())
            }
            _ => return Ok(broken_off(branch)),
        };
        Ok(stale(branch, round, difference, prices))
    }

    pub fn explain_tool(&mut self, asked: &ToolRun, round: usize, prices: &Prices) -> Miss {
        let Some(branch) = closest(&self.branches) else { return Miss::Missing };
        let (mut asked, name) = (asked.clone(), &asked.call.name);
        self.matcher.masks.tool_run(&mut asked);
        let namesakes = branch.open_tools().filter(|run| run.call.name == *name);
        let difference = match namesakes.min_by_key(|run| run.round != asked.round) {
            Some(run) if run.definition != asked.definition => {
                without_lines(format!("the tool `{name}` (its definition or its files)"))
            }
            Some(run) if run.round == asked.round && branch.is_complete() => self.matcher.keys.compare_texts(
                format!("the arguments of `{name}`"),
                &run.call.arguments,
                &asked.call.arguments,
            ),
            _ if branch.is_complete() => {
                without_lines(format!("the use of `{name}` (the recording has no such call)"))
            }
            _ => return broken_off(branch),
        };
        Miss::Stale(Stale { round, difference, remaining: remaining(branch, prices) })
    }

    pub fn tool_list(
        &mut self,
        server: &str,
        definition: Digest,
        prices: &Prices,
    ) -> Result<Result<Arc<ToolList>, Miss>, TapeError> {
        let find = |branch: &Branch| {
            branch.trace.steps.iter().find_map(|step| match step {
                Step::ToolList(list) if list.server == server && list.definition == definition => {
                    Some(Arc::clone(list))
                }
                _ => None,
            })
        };
        let mut index = 0;
        while self.reach(index)? {
            if let Some(list) = find(&self.branches[index]) {
                return Ok(Ok(list));
            }
            index += 1;
        }
        let namesake = self.namesake()?;
        let Some(branch) = namesake.as_ref().or(self.branches.first()) else { return Ok(Err(Miss::Missing)) };
        let difference = without_lines(format!("the MCP server `{server}` (its definition or its files)"));
        Ok(find(branch).ok_or_else(|| stale(branch, 1, difference, prices)))
    }

    /// For a case whose content has never been recorded: the recording that has its name.
    fn namesake(&self) -> Result<Option<Branch>, TapeError> {
        let Some((samples, sample)) =
            self.shelf.as_ref().filter(|(samples, sample)| !samples.holds(sample.series))
        else {
            return Ok(None);
        };
        let Some(at) = samples.namesake(sample)? else { return Ok(None) };
        Ok(Some(Branch::new(samples.store().load(at)?)))
    }
}

/// The first of the recordings that answered most.
fn closest(branches: &[Branch]) -> Option<&Branch> {
    branches.iter().rev().max_by_key(|branch| branch.answered)
}

fn without_lines(subject: String) -> Arc<Difference> {
    Arc::new(Difference { subject: Subject::Other(subject), lines: Vec::new(), volatile_hint: None })
}

fn remaining(branch: &Branch, prices: &Prices) -> Tally {
    branch.open_rounds().fold(Tally::default(), |sum, round| sum + Tally::of(round, prices))
}

fn stale(branch: &Branch, round: usize, difference: Arc<Difference>, prices: &Prices) -> Miss {
    let remaining = Some(remaining(branch, prices)).filter(|rest| rest.calls > 0);
    // Past the end of the recording there is at least this call, at a cost that nobody knows.
    Miss::Stale(Stale {
        round,
        difference,
        remaining: remaining.unwrap_or(Tally { calls: 1, usage: None, cost: None }),
    })
}

fn broken_off(branch: &Branch) -> Miss {
    match branch
        .trace
        .outcome
        .as_ref()
        .and_then(|outcome| outcome.error.clone())
        .filter(|_| branch.answered > 0)
    {
        Some(message) => Miss::Failed { message, step: None, survived: false },
        None => Miss::Missing,
    }
}
