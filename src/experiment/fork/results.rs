//! Answers a fork's tool calls from its parent.

use std::collections::{HashMap, VecDeque};

use crate::chat::{Digest, Message, ToolCall, ToolResult};
use crate::trace::{AgentName, ModelCall, Step, ToolOrigin, ToolRun, Trace, call_identity};
use crate::wire;

pub(super) struct RecordedResults<'a>(HashMap<Digest, Occurrences<'a>>);

#[derive(Default)]
struct Occurrences<'a> {
    latest: Option<&'a ToolRun>,
    /// From the forked round on, in order.
    ahead: VecDeque<&'a ToolRun>,
}

impl<'a> RecordedResults<'a> {
    pub fn of(parent: &'a Trace, forked_round: usize) -> Self {
        let mut by_call: HashMap<Digest, Occurrences<'a>> = HashMap::new();
        for call in parent.calls() {
            let Some(run) = call.run.filter(|run| run.origin != ToolOrigin::Failed) else { continue };
            let occurrences = by_call.entry(call_identity(call.call)).or_default();
            match call.round < forked_round {
                true => occurrences.latest = Some(run),
                false => occurrences.ahead.push_back(run),
            }
        }
        Self(by_call)
    }

    /// The next result of a call with this name and these arguments, or else its latest one again.
    pub fn take(&mut self, call: &ToolCall) -> Option<&'a ToolRun> {
        let occurrences = self.0.get_mut(&call_identity(call))?;
        occurrences.latest = occurrences.ahead.pop_front().or(occurrences.latest);
        occurrences.latest
    }
}

/// The agent that took over after this run in `parent`, if the one that asked for it did not go on.
pub(super) fn handed_to(parent: &Trace, run: &ToolRun) -> Option<AgentName> {
    let mut steps = parent.steps.iter();
    let asker = steps.by_ref().filter_map(Step::round).find(|round| Some(round.id) == run.round)?;
    let later = steps.take_while(|step| !matches!(step, Step::Turn(_))).filter_map(Step::round);
    let is_its = |result: &ToolResult| result.id == run.call.id || result.content == run.result;
    let is_told = |round: &ModelCall| {
        let tail = wire::input(&round.request).tail();
        let follows =
            |said: &Message| said.tool_calls().any(|call| call_identity(call) == call_identity(&run.call));
        tail.said.as_ref().is_none_or(follows)
            && tail.after.iter().flat_map(Message::tool_results).any(is_its)
    };
    // A handoff may also drop the history, and the asker is then not heard from again.
    let is_own = |round: &ModelCall| round.agent == asker.agent;
    let own = later.clone().find(|round| is_own(round));
    let told = own.filter(|own| is_told(own)).or_else(|| later.clone().find(|round| is_told(round)));
    let next = told.or(own).or(later.clone().next())?;
    next.agent.clone().filter(|_| !is_own(next))
}
