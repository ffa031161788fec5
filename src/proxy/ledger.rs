//! The tool calls that a program has been handed, until their results turn up.

use std::cmp::Reverse;

use serde_json::Value;

use super::tail::Tail;
use crate::chat::holds;
use crate::chat::{Digest, History, Message, Protocol, Request, ToolCall, ToolResult};
use crate::trace::{ModelCall, StepId, ToolOrigin, ToolRun};
use crate::wire;

#[derive(Default)]
pub(super) struct Ledger {
    waiting: Vec<Handed>,
    rounds: usize,
}

struct Handed {
    round: StepId,
    /// Later rounds have higher ones.
    order: usize,
    /// The history that the round answered, as the program wrote it.
    history: Digest,
    call: ToolCall,
    /// It went through the tool endpoint, so its result is in the trace already.
    is_claimed: bool,
}

/// How well the arguments that a function got fit a call of the model's. Better is less.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    Same,
    /// The function has more, such as its defaults.
    Within,
    NameOnly,
}

impl Ledger {
    pub fn hand_over(&mut self, request: &Request, round: &ModelCall) {
        self.rounds += 1;
        let calls = round.reply().into_iter().flat_map(|reply| reply.message.tool_calls());
        self.waiting.extend(calls.map(|call| Handed {
            round: round.id,
            order: self.rounds,
            history: request.history.digest(),
            call: call.clone(),
            is_claimed: false,
        }));
    }

    fn best(&self, name: &str, arguments: &Value) -> Option<(Fit, usize)> {
        let fit = |call: &ToolCall| match call.arguments_value() {
            asked if !holds(arguments, &asked) => Fit::NameOnly,
            asked if !holds(&asked, arguments) => Fit::Within,
            _ => Fit::Same,
        };
        let open =
            self.waiting.iter().enumerate().filter(|(_, one)| !one.is_claimed && one.call.name == name);
        let best = open.map(|(index, one)| (fit(&one.call), Reverse(one.order), index)).min();
        best.map(|(fit, _, index)| (fit, index))
    }

    pub fn fit(&self, name: &str, arguments: &Value) -> Option<Fit> {
        self.best(name, arguments).map(|(fit, _)| fit)
    }

    /// The round and the call that a wrapped function is being run for, if the model asked for it.
    pub fn claim(&mut self, name: &str, arguments: &Value) -> Option<(Fit, StepId, ToolCall)> {
        let (fit, index) = self.best(name, arguments)?;
        let handed = &mut self.waiting[index];
        handed.is_claimed = true;
        Some((fit, handed.round, handed.call.clone()))
    }

    /// The runs of unwrapped tools whose results this request is the first to carry.
    pub fn observe(&mut self, request: &Request) -> Vec<ToolRun> {
        if self.waiting.is_empty() {
            return Vec::new();
        }
        let was_answered = |start: &History| {
            start.len() < request.history.len()
                && self.waiting.iter().any(|one| one.history == start.digest())
        };
        let (start, added) = request.history.since(was_answered);
        let protocol = request.model().protocol;
        // Programs edit their history, to trim it or to move a cache mark. In Responses the calls of
        // one turn may alternate with their results, so its last turn cannot be told from the end.
        let messages = match start.is_empty() && protocol != Protocol::OpenaiResponses {
            true => Tail::of(request).after,
            false => wire::decode_items(protocol, &added),
        };
        let results = messages.iter().flat_map(Message::tool_results);
        results.filter_map(|result| self.settle(result, start.digest())).collect()
    }

    fn settle(&mut self, result: &ToolResult, history: Digest) -> Option<ToolRun> {
        let is_answered = |call: &ToolCall| match call.id.is_empty() || result.id.is_empty() {
            true => result.name.is_empty() || result.name == call.name,
            false => result.id == call.id,
        };
        let candidates = self.waiting.iter().enumerate().filter(|(_, one)| is_answered(&one.call));
        let (index, _) = candidates.min_by_key(|(_, one)| (one.history != history, Reverse(one.order)))?;
        let handed = self.waiting.remove(index);
        (!handed.is_claimed).then(|| ToolRun {
            round: Some(handed.round),
            call: handed.call,
            result: result.content.clone(),
            is_error: result.is_error,
            origin: ToolOrigin::Observed,
            ..ToolRun::default()
        })
    }
}
