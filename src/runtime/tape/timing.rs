//! What a recording says was under way together, and what a run has left of it.

use std::sync::Arc;

use super::branch::Branch;
use super::{Tape, attempts};
use crate::chat::Reply;
use crate::trace::{ModelCall, Purpose, Step, StepId};

/// Identical requests that come closer together than this may have come in any order.
const BURST_GAP_MS: u64 = 500;

/// What was under way with a played step when it was recorded.
#[derive(Default)]
pub struct Overlapping {
    /// The model calls, and whether each ended first.
    pub calls: Vec<(StepId, bool)>,
    /// The step is a failed attempt, and its call's own result is still to be played.
    pub is_attempt: bool,
    /// If it is one of identical requests that were sent at once: all of them, in their connections' order.
    pub burst: Vec<StepId>,
    /// The runs of wrapped tools, by branch and step.
    tools: Vec<(usize, usize)>,
}

/// What a run did not ask of its recording.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unplayed {
    pub rounds: usize,
    pub tool_runs: usize,
    /// With hosts that are no model providers.
    pub exchanges: usize,
    /// The rounds among them that were made while a wrapped tool ran which has been played.
    pub rounds_in_tools: usize,
}

impl Overlapping {
    pub(super) fn of(played: &Step, branches: &[Branch]) -> Self {
        let find = |is_it: &dyn Fn(&Step) -> bool| {
            let place =
                |(at, branch): (usize, &Branch)| Some((at, branch.trace.steps.iter().position(is_it)?));
            branches.iter().enumerate().find_map(place)
        };
        let id = played.model_call().map(|call| call.id);
        let recorded = find(&|step| is_same(step, played));
        let of_attempt = || find(&|step| step.model_call().is_some_and(|call| Some(call.id) == id));
        let Some(((at, own), span)) = recorded.or_else(of_attempt).zip(played.span_ms()) else {
            return Self::default();
        };
        let mut found = Self { is_attempt: recorded.is_none(), ..Self::default() };
        if let Some(call) = branches[at].trace.steps[own].model_call() {
            found.burst = burst_of(call, &branches[at]);
        }
        for (index, step) in branches[at].during(span).filter(|(index, _)| *index != own) {
            match step {
                // A replay skips these polls.
                Step::Model(call) if call.is_free() && call.reply().is_some_and(Reply::is_pending) => {}
                Step::Model(call) => found.calls.push((call.id, index < own && !found.is_attempt)),
                // A tool may start while the reply that asks for it is still streaming.
                Step::Tool(run) if id.is_some() && run.round != id => found.tools.push((at, index)),
                _ => {}
            }
        }
        found
    }

    pub fn has_tools(&self) -> bool {
        !self.tools.is_empty()
    }

    pub(super) fn have_tools_come(&self, branches: &[Branch]) -> bool {
        self.tools.iter().all(|&(at, index)| branches[at].is_taken(index))
    }
}

fn burst_of(call: &ModelCall, branch: &Branch) -> Vec<StepId> {
    let is_twin = |other: &ModelCall| {
        other.connection.is_some()
            && other.request.digest() == call.request.digest()
            && other.agent == call.agent
    };
    let calls =
        branch.trace.steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.model_call()?)));
    let mut twins: Vec<_> =
        calls.filter(|(index, other)| is_twin(other) && branch.plays(*index)).map(|(_, twin)| twin).collect();
    twins.sort_by_key(|twin| twin.at_ms);
    // A burst goes on until a pause, or until one of its calls is answered.
    let (mut burst, mut closes_ms, mut answered_ms) = (Vec::<&ModelCall>::new(), 0, u64::MAX);
    for twin in twins {
        let sent_ms = twin.at_ms.unwrap_or(0);
        if sent_ms >= closes_ms {
            if burst.iter().any(|member| member.id == call.id) {
                break;
            }
            (burst, answered_ms) = (Vec::new(), u64::MAX);
        }
        burst.push(twin);
        answered_ms = answered_ms.min(attempts::first_answered_ms(twin, &branch.trace).unwrap_or(0));
        closes_ms = answered_ms.min(sent_ms.saturating_add(BURST_GAP_MS));
    }
    burst.sort_by_key(|member| member.connection);
    let is_member = burst.len() > 1 && burst.iter().any(|member| member.id == call.id);
    burst.iter().filter(|_| is_member).map(|member| member.id).collect()
}

/// Whether the two are one step in memory.
fn is_same(one: &Step, other: &Step) -> bool {
    match (one, other) {
        (Step::Model(one), Step::Model(other)) => Arc::ptr_eq(one, other),
        (Step::Tool(one), Step::Tool(other)) => Arc::ptr_eq(one, other),
        _ => false,
    }
}

/// Whether it is an exchange with a host that was not made inside a wrapped tool, which a replay skips.
fn is_own_exchange(step: &Step, steps: &[Step]) -> bool {
    let is_exchange = step.model_call().is_some_and(|call| call.purpose == Purpose::Http && call.replays());
    is_exchange && step.span_ms().is_some() && tool_around(step, steps).is_none()
}

/// The index of a wrapped tool's run that lasted all through the step.
fn tool_around(step: &Step, steps: &[Step]) -> Option<usize> {
    let (start, end) = step.span_ms()?;
    steps.iter().position(|run| {
        run.tool().is_some() && run.span_ms().is_some_and(|(from, to)| from <= start && end <= to)
    })
}

impl Tape {
    /// Closes a program's turn, which it took up at `at_ms`. What was played keeps its recorded times.
    pub fn add_work(&mut self, at_ms: u64) {
        let turn = self.steps.iter().rev().take_while(|step| !matches!(step, Step::Turn(_)));
        let calls = turn.filter_map(Step::model_call).filter(|call| call.at_ms.is_some());
        let first = calls.clone().min_by_key(|call| call.at_ms);
        let Some((first, last)) = first.zip(calls.max_by_key(|call| call.end_ms)) else { return };
        let at_ms = self.recorded_work(first).map_or(at_ms, |(at_ms, _)| at_ms);
        let end_ms = match self.is_writing() {
            true => Some(self.now_ms()),
            false => self.recorded_work(last).map(|(_, end_ms)| end_ms),
        };
        self.steps.extend(end_ms.map(|end_ms| Step::Work { at_ms, end_ms }));
    }

    /// The start and end of the turn that holds a played call, or its own if the recording lacks those.
    fn recorded_work(&self, call: &ModelCall) -> Option<(u64, u64)> {
        let is_it = |step: &Step| step.model_call().is_some_and(|other| other.id == call.id);
        let branches = self.playback.branches().iter();
        let followed = branches.clone().filter(|branch| self.playback.followed(branch));
        let rest = followed.chain(branches).find_map(|branch| {
            let steps = &branch.trace.steps;
            Some(&steps[steps.iter().position(is_it)?..])
        })?;
        let mut turn = rest.iter().take_while(|step| !matches!(step, Step::Turn(_)));
        let work = turn.find_map(|step| match step {
            Step::Work { at_ms, end_ms } => Some((*at_ms, *end_ms)),
            _ => None,
        });
        work.or(call.at_ms.zip(call.ended_ms()))
    }
}

impl Unplayed {
    /// What is left in the first `turns` turns of the recording that answered most.
    pub(super) fn of(branches: &[Branch], turns: usize) -> Self {
        let most = branches.iter().map(|branch| branch.answered).max();
        let left = |branch: &Branch| {
            let (mut left, mut turn) = (Self::default(), 0);
            for (index, step) in branch.trace.steps.iter().enumerate() {
                turn += usize::from(matches!(step, Step::Turn(_)));
                if turn <= turns && !branch.is_taken(index) && !branch.is_of_other_program {
                    if step.round().is_some_and(|round| round.replays()) {
                        let around = tool_around(step, &branch.trace.steps);
                        left.rounds += 1;
                        left.rounds_in_tools += usize::from(around.is_some_and(|run| branch.is_taken(run)));
                    }
                    left.tool_runs += usize::from(step.tool().is_some() && branch.plays(index));
                    left.exchanges += usize::from(is_own_exchange(step, &branch.trace.steps));
                }
            }
            left
        };
        branches.iter().filter(|branch| Some(branch.answered) == most).map(left).min().unwrap_or_default()
    }
}
