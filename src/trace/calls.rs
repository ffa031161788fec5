//! Pairs the tool calls that rounds asked for with their results.

use std::collections::BTreeMap;

use super::{Fit, PendingCalls, Step, StepId, ToolOrigin, ToolRun};
use crate::chat::ToolCall;

/// What the model is told when a tool has no canned response for its arguments. Recordings hold this text.
pub const NO_RESULT: &str = "No result is available for these arguments.";
pub const NOT_APPROVED: &str = "The call was not approved, so it did not run.";

/// A tool call that the agent asked for, with its result if it has one.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The number of the round that asked, from 1; 0 for a call made before any round.
    pub round: usize,
    pub call: &'a ToolCall,
    /// `None` when it was never run, or its result is unknown.
    pub run: Option<&'a ToolRun>,
}

/// The calls in the order asked. One that no reply holds as a native call (a text loop's action,
/// or a function that a program called itself) stands where it ran.
pub fn calls_in(steps: &[Step]) -> Vec<Call<'_>> {
    let mut calls: Vec<Call<'_>> = Vec::new();
    let mut asked: BTreeMap<StepId, Asked> = BTreeMap::new();
    let mut number = 0;
    let mut steps = steps.iter().peekable();
    while let Some(step) = steps.next() {
        if let Some(round) = step.round() {
            number += 1;
            // The provider has run its own tools before the program gets to any.
            while let Some(run) = steps.next_if(|step| providers_run(step).is_some()).and_then(providers_run)
            {
                add_providers(&mut calls, number, run);
            }
            let start = calls.len();
            calls.extend(round.tool_calls().map(|call| Call { round: number, call, run: None }));
            asked.insert(round.id, Asked { number, next: start, end: calls.len(), pending: None });
        } else if let Some(run) = providers_run(step) {
            add_providers(
                &mut calls,
                run.round.and_then(|id| asked.get(&id)).map_or(number, |asked| asked.number),
                run,
            );
        } else if let Step::Tool(run) = step {
            let asked = run.round.and_then(|id| asked.get_mut(&id));
            let round = asked.as_ref().map_or(number, |asked| asked.number);
            let answered = Call { round, call: &run.call, run: Some(run) };
            match asked.and_then(|asked| asked.take(&run.call, &calls)) {
                Some(place) => calls[place] = answered,
                None => calls.push(answered),
            }
        }
    }
    calls
}

fn providers_run(step: &Step) -> Option<&ToolRun> {
    step.tool().filter(|run| run.origin == ToolOrigin::Provider).map(|run| &**run)
}

/// After a pause or an approval, the result comes in a later round than its call.
fn add_providers<'a>(calls: &mut Vec<Call<'a>>, round: usize, run: &'a ToolRun) {
    let result = Some(run).filter(|run| !run.result.is_empty() || run.is_error);
    let waits =
        |made: &&mut Call<'_>| made.run.is_none() && !run.call.id.is_empty() && made.call.id == run.call.id;
    match calls.iter_mut().rev().take_while(|made| made.round + 1 >= round).find(waits) {
        Some(made) => made.run = result,
        None if run.call.name.is_empty() => {}
        None => calls.push(Call { round, call: &run.call, run: result }),
    }
}

/// A round's calls that have no run yet, as a range of all the calls.
struct Asked {
    number: usize,
    next: usize,
    end: usize,
    /// Made only once a run comes out of order, which spares a replay from parsing any arguments.
    pending: Option<Box<PendingCalls<usize>>>,
}

impl Asked {
    fn take(&mut self, ran: &ToolCall, calls: &[Call<'_>]) -> Option<usize> {
        let waiting = &calls[self.next..self.end];
        if self.pending.is_none() && waiting.first()?.call == ran {
            self.next += 1;
            return Some(self.next - 1);
        }
        let pending = self.pending.get_or_insert_with(|| {
            let mut pending = PendingCalls::default();
            pending.add(waiting.iter().map(|asked| asked.call).zip(self.next..));
            Box::new(pending)
        });
        // The run names its round, and a wrapped function may have been given other arguments.
        pending.take(ran.into(), Fit::Contrary).map(|(_, place)| place)
    }
}
