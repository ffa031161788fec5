//! Makes steps of a program's traffic, one call at a time, for the proxy and the importers alike.

use super::pending_calls::{Fit, PendingCalls, Wanted, pairs_in};
use super::{AgentName, Input, ModelCall, StepId, ToolOrigin, ToolRun};
use crate::chat::{Message, Role, SentHistories, ToolCall};

/// Finds the result of each tool call in the requests that follow it. The turns and the outcome
/// depend on later calls too, so [`super::Turns`] finds them once the traffic is over.
#[derive(Default)]
pub struct Assembler {
    sent: SentHistories,
    /// The calls whose results no request has shown.
    unshown: PendingCalls<Asker>,
    /// Those of them that no wrapped function has run. A call has the same place in both.
    unclaimed: PendingCalls<Asker>,
    asked: usize,
}

#[derive(Clone)]
struct Asker {
    round: StepId,
    agent: Option<AgentName>,
    place: usize,
}

impl Asker {
    fn run(self, call: ToolCall) -> ToolRun {
        ToolRun { round: Some(self.round), agent: self.agent, call, ..ToolRun::default() }
    }
}

/// A result that a request showed, with its call's place among all that the rounds asked for.
pub type Shown = (usize, ToolRun);

impl Assembler {
    /// The results that a round's request is the first to show. Leave out a request that is a retry.
    pub fn request(&mut self, input: &Input<'_>) -> Vec<Shown> {
        let added = self.sent.add(input.history);
        if self.unshown.is_empty() {
            return Vec::new();
        }
        let mut messages = (input.decode)(input.protocol, &added.items);
        // Parallel branches may send the same reply, and even the same results.
        if !messages.iter().any(|message| message.role == Role::Assistant) {
            let tail = input.tail();
            messages = tail.said.into_iter().chain(tail.after).collect();
        }
        self.results(&messages)
    }

    /// The results in `messages` whose calls still wait. Those of wrapped functions are left out.
    pub fn results(&mut self, messages: &[Message]) -> Vec<Shown> {
        // An edited history is read again from its start. Its older results need their ids, so that
        // they cannot take the newest calls.
        let is_reply = |message: &Message| message.role == Role::Assistant;
        let (older, newest) = messages.split_at(messages.iter().rposition(is_reply).unwrap_or(0));
        let older = pairs_in(older).into_iter().rev().map(|pair| (pair, true));
        let mut shown = Vec::new();
        for ((call, result), is_older) in pairs_in(newest).into_iter().map(|pair| (pair, false)).chain(older)
        {
            let Some(result) = result else { continue };
            let mut wanted = call.map_or_else(|| result.into(), Wanted::from);
            if wanted.id.is_empty() {
                wanted.id = &result.id;
            }
            if is_older && !self.unshown.knows(wanted.id) {
                continue;
            }
            let Some((call, asker)) = self.unshown.take(wanted, Fit::Unknown) else { continue };
            let place = asker.place;
            if self.unclaimed.remove(place).is_some() {
                let (result, is_error) = (result.content.clone(), result.is_error);
                let run = ToolRun { result, is_error, origin: ToolOrigin::Observed, ..asker.run(call) };
                shown.push((place, run));
            }
        }
        shown.sort_by_key(|(place, _)| *place);
        shown
    }

    /// Takes in a call whose reply the program has been given.
    pub fn reply(&mut self, round: &ModelCall) {
        let calls = round
            .tool_calls()
            .zip(self.asked..)
            .map(|(call, place)| (call, Asker { round: round.id, agent: round.agent.clone(), place }));
        let calls: Vec<_> = calls.collect();
        self.asked += calls.len();
        self.unshown.add(calls.iter().cloned());
        self.unclaimed.add(calls);
    }

    /// How well a run of a wrapped function would fit a call that waits.
    pub fn fit(&self, name: &str, arguments: &str) -> Option<Fit> {
        self.find(name, arguments).map(|(fit, _)| fit)
    }

    /// The call that a wrapped function is being run for, as a run with no result yet.
    pub fn claim(&mut self, name: &str, arguments: &str) -> Option<(Fit, ToolRun)> {
        let (fit, place) = self.find(name, arguments)?;
        self.unclaimed.remove(place).map(|(call, asker)| (fit, asker.run(call)))
    }

    fn find(&self, name: &str, arguments: &str) -> Option<(Fit, usize)> {
        self.unclaimed.find(Wanted { id: "", name, arguments: Some(arguments) })
    }
}
