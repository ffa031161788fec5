//! Walks a case's turns, whatever kind of agent answers them.

use std::borrow::Cow;

use super::Task;
use super::user::Player;
use crate::runtime::{Halt, Runtime};
use crate::trace::{Outcome, Step};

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
    let mut scripted = task.turns.iter();
    let mut user = task.user.as_deref().map(|spec| Player::new(spec, &task.history, runtime));
    let mut last: Option<Outcome> = None;
    loop {
        let input = match (scripted.next(), &mut user) {
            (Some(input), _) => Some(Cow::from(input)),
            (None, Some(user)) => Box::pin(user.speak(last.is_none())).await?.map(Cow::from),
            (None, None) => None,
        };
        match (&input, last) {
            (Some(input), _) => runtime.add(Step::Turn(input.to_string())),
            (None, Some(outcome)) => return Ok(outcome),
            (None, None) => {}
        }
        let outcome = speaker.respond(input.as_deref()).await?;
        runtime.add(Step::Answer(outcome.output.clone()));
        if outcome.ending.is_brake() || task.one_round {
            return Ok(outcome);
        }
        if let (Some(user), Some(input)) = (&mut user, &input) {
            user.observe(input, &outcome.output);
        }
        last = Some(outcome);
    }
}
