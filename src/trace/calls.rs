//! Pairs the tool calls that rounds asked for with their results.

use std::collections::HashMap;

use super::{Step, StepId, ToolRun};
use crate::chat::ToolCall;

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
    let mut asked: HashMap<StepId, (usize, std::ops::Range<usize>)> = HashMap::new();
    let mut number = 0;
    for step in steps {
        match step {
            Step::Model(round) if round.purpose.is_round() => {
                number += 1;
                let start = calls.len();
                let requested = round.reply().into_iter().flat_map(|reply| reply.message.tool_calls());
                calls.extend(requested.map(|call| Call { round: number, call, run: None }));
                asked.insert(round.id, (number, start..calls.len()));
            }
            Step::Tool(run) => {
                let known = run.round.and_then(|id| asked.get(&id).cloned());
                let (round, range) = known.unwrap_or((number, 0..0));
                // Ids may be empty or repeat, so the name and then the arguments break ties.
                let waiting = calls[range].iter_mut().filter(|waiting| {
                    waiting.run.is_none()
                        && waiting.call.id == run.call.id
                        && waiting.call.name == run.call.name
                });
                let answered = Call { round, call: &run.call, run: Some(run) };
                match waiting.min_by_key(|waiting| waiting.call.arguments != run.call.arguments) {
                    Some(waiting) => *waiting = answered,
                    None => calls.push(answered),
                }
            }
            _ => {}
        }
    }
    calls
}
