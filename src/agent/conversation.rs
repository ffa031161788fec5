//! Gives a case's turns to an agent of any kind, one by one.

use super::Task;
use super::user::UserSide;
use crate::chat::Message;
use crate::runtime::{Halt, Runtime};
use crate::trace::{Outcome, Step};

/// An agent in the middle of a conversation. It keeps its own memory, starting from the task's history.
pub(super) trait Respond {
    /// Answers the user's next message. There is none when a one-round task ends with its history.
    fn respond(&mut self, input: Option<&Message>) -> impl Future<Output = Result<Outcome, Halt>> + Send;
}

/// Returns the outcome of the last turn. The conversation ends early if the agent is stopped, as by a budget.
pub(super) async fn converse(
    agent: &mut impl Respond,
    task: &Task,
    runtime: &Runtime,
) -> Result<Outcome, Halt> {
    let mut scripted = task.messages();
    let mut user = task.user.as_deref().map(|spec| UserSide::new(spec, &task.history, runtime));
    let mut last: Option<Outcome> = None;
    loop {
        let input = match (scripted.next(), &mut user) {
            (Some(input), _) => Some(input),
            (None, Some(user)) => Box::pin(user.speak(last.is_none())).await?.map(Message::user),
            (None, None) => None,
        };
        match (&input, last) {
            (Some(input), _) => runtime.add(Step::Turn(input.text())),
            (None, Some(outcome)) => return Ok(outcome),
            (None, None) => {}
        }
        let outcome = agent.respond(input.as_ref()).await?;
        runtime.add(Step::Answer(outcome.output.clone()));
        if outcome.ending.is_brake() || task.one_round {
            return Ok(outcome);
        }
        if let (Some(user), Some(input)) = (&mut user, &input) {
            user.observe(&input.text(), &outcome.output);
        }
        last = Some(outcome);
    }
}
