//! Walks a case's turns, whatever kind of agent answers them.

use super::Task;
use crate::runtime::{Halt, Runtime};
use crate::trace::Outcome;

/// An agent in the middle of a conversation. It keeps its own memory, starting from the task's history.
pub(super) trait Speaker {
    /// Answers the user's next message. There is none when a one-round task ends with its history.
    fn respond(&mut self, input: Option<&str>) -> impl Future<Output = Result<Outcome, Halt>> + Send;
}

/// The outcome of the last turn. A brake ends the conversation.
pub(super) async fn converse(
    speaker: &mut impl Speaker,
    task: &Task,
    runtime: &Runtime,
) -> Result<Outcome, Halt> {
    let mut inputs = task.turns.iter().map(String::as_str);
    let mut input = inputs.next();
    loop {
        input.inspect(|input| runtime.begin_turn(input));
        let outcome = speaker.respond(input).await?;
        runtime.end_turn(&outcome.output);
        input = inputs.next();
        if input.is_none() || outcome.ending.is_brake() {
            return Ok(outcome);
        }
    }
}
