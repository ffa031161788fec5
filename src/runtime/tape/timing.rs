//! What a recording says was under way together, and what a run has left of it.

use std::sync::Arc;

use super::attempts;
use super::branch::Branch;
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
    step.span_ms().filter(|_| is_exchange).is_some_and(|(start, end)| {
        let mut runs = steps.iter().filter(|step| step.tool().is_some()).filter_map(Step::span_ms);
        !runs.any(|(from, to)| from <= start && end <= to)
    })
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
                    left.rounds += usize::from(step.round().is_some_and(|round| round.replays()));
                    left.tool_runs += usize::from(step.tool().is_some() && branch.plays(index));
                    left.exchanges += usize::from(is_own_exchange(step, &branch.trace.steps));
                }
            }
            left
        };
        branches.iter().filter(|branch| Some(branch.answered) == most).map(left).min().unwrap_or_default()
    }
}
