//! Reads the user's turns and the ending from traffic, where no suite says what they are.

use super::tail::Tail;
use crate::chat::{Reply, Request, Role, Stop};
use crate::trace::{Ending, ModelCall, Outcome, Step};
use crate::wire;

fn last_round(steps: &[Step]) -> Option<&ModelCall> {
    steps
        .iter()
        .rev()
        .filter_map(Step::model_call)
        .find(|round| round.purpose.is_round())
        .map(|round| &**round)
}

/// Whether a turn has begun that no round has answered yet.
fn awaits_round(steps: &[Step]) -> bool {
    let is_round = |step: &Step| step.model_call().is_some_and(|round| round.purpose.is_round());
    steps.iter().rev().take_while(|step| !is_round(step)).any(|step| matches!(step, Step::Turn(_)))
}

fn is_answer(reply: &Reply) -> bool {
    reply.stop != Stop::Paused && reply.message.tool_calls().next().is_none()
}

/// The steps that open a turn, if `request` is the first or goes on from the last answer. A program's
/// other prompts, such as a planner's, are rounds of the same turn.
pub(super) fn opening(steps: &[Step], request: &Request) -> Vec<Step> {
    let answer = match last_round(steps).map(ModelCall::reply) {
        _ if awaits_round(steps) => return Vec::new(),
        None => None,
        Some(Some(reply)) if is_answer(reply) => Some(reply),
        Some(_) => return Vec::new(),
    };
    let tail = Tail::of(request);
    let goes_on_from = |reply: &Reply| match &tail.said {
        Some(said) => said.text().trim() == reply.message.text().trim(),
        None => reply.id.is_some() && wire::previous_response_id(request) == reply.id,
    };
    let input = tail.after.iter().rfind(|message| message.role == Role::User).map(|message| message.text());
    match input.filter(|input| !input.is_empty() && answer.is_none_or(goes_on_from)) {
        Some(input) => answer
            .map(|reply| Step::Answer(reply.message.text()))
            .into_iter()
            .chain([Step::Turn(input)])
            .collect(),
        None => Vec::new(),
    }
}

/// How the traffic ends.
pub(super) fn outcome(steps: &[Step]) -> Outcome {
    let last = last_round(steps).filter(|_| !awaits_round(steps));
    last.map_or_else(|| Ending::Unanswered.into(), Outcome::of_last_call)
}
