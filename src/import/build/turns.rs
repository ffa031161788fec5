//! Tells the user's turns from an agent's own prompts, and how the conversation ended.

use std::collections::HashSet;
use std::sync::Arc;

use crate::chat::{Digest, Digester, Message, Reply, Role};
use crate::import::call::{Call, Place};
use crate::trace::{Ending, ModelCall, Outcome, Step};

#[derive(Default)]
pub(super) struct Turns {
    has_begun: bool,
    replies: HashSet<Digest>,
    /// The main agent's latest round in the turn that is open.
    last: Option<Arc<ModelCall>>,
}

/// What stays the same when a framework sends a reply back in its own form.
fn gist(message: &Message) -> Digest {
    let said = Digester::default().text(message.text().trim());
    message.tool_calls().fold(said, |gist, call| gist.text(&call.name)).finish()
}

impl Turns {
    /// The user's message that a call of the main agent answers first. After the first turn, that
    /// is one which follows a reply: any other is the agent prompting itself.
    pub fn question(&self, call: &Call, heard: &[Message]) -> Option<String> {
        let is_user = |message: &&Message| message.role == Role::User;
        match &call.place {
            Place::Opens(text) => Some(text.clone()),
            Place::Continues | Place::SubAgent => None,
            Place::Unknown if !self.has_begun => heard.iter().rfind(is_user).map(Message::text),
            Place::Unknown => {
                let reply = heard.iter().rposition(|message| message.role == Role::Assistant)?;
                let question = heard[reply..].iter().rfind(is_user)?;
                self.replies.contains(&gist(&heard[reply])).then(|| question.text())
            }
        }
    }

    pub fn open(&mut self, question: String, steps: &mut Vec<Step>) {
        self.close(steps);
        self.has_begun = true;
        steps.push(Step::Turn(question));
    }

    pub fn add(&mut self, round: &Arc<ModelCall>) {
        self.replies.extend(round.reply().map(|reply| gist(&reply.message)));
        self.last = Some(Arc::clone(round));
    }

    /// Ends the open turn, with its answer if it has one.
    pub fn close(&mut self, steps: &mut Vec<Step>) -> Outcome {
        let Some(round) = self.last.take() else { return Ending::Unanswered.into() };
        let outcome = Outcome::of_last_call(&round);
        let has_answer =
            |reply: &Reply| !reply.message.parts.is_empty() && Outcome::of_reply(reply).is_some();
        if round.reply().is_some_and(has_answer) {
            steps.push(Step::Answer(outcome.output.clone()));
        }
        outcome
    }
}
