//! A model that plays the user.

use super::loop_context::words;
use super::prompts::or_none;
use super::{Helper, Prompt, Prompts, transcript};
use crate::chat::{Digest, Digester, Message, Role};
use crate::runtime::{Halt, Runtime};
use crate::trace::Purpose;
use crate::wire::{Dialog, Opening};

const DONE: &str = "[DONE]";

#[derive(Clone, Debug, PartialEq)]
pub struct SimulatedUser {
    pub goal: String,
    pub player: Helper,
    pub prompts: Prompts,
    /// The most messages that it writes.
    pub max_turns: u64,
}

impl SimulatedUser {
    /// Its part of the case's key. Model and prompt are left out, so changing them makes the case stale.
    pub fn digest(&self) -> Digest {
        Digester::default().text("user").text(&self.goal).finish()
    }
}

/// The user's side of one conversation, in which the agent's answers are the questions.
pub(super) struct UserSide<'a> {
    spec: &'a SimulatedUser,
    runtime: &'a Runtime,
    /// What was said before it first spoke.
    scripted: Vec<Message>,
    dialog: Option<Dialog>,
    turns: u64,
}

impl<'a> UserSide<'a> {
    pub fn new(spec: &'a SimulatedUser, history: &[Message], runtime: &'a Runtime) -> Self {
        let is_visible = |message: &&Message| message.role != Role::System;
        // A user sees what the agent says, but not its prompt or its tools.
        let said = history.iter().filter(is_visible).map(|message| match message.role {
            Role::Assistant => Message::assistant(message.text()),
            _ => Message::user(message.text()),
        });
        Self { spec, runtime, scripted: said.collect(), dialog: None, turns: 0 }
    }

    pub fn observe(&mut self, input: &str, answer: &str) {
        match &mut self.dialog {
            Some(dialog) => {
                dialog.push(&Message::assistant(input));
                dialog.push(&Message::user(or_none(answer)));
            }
            None => self.scripted.extend([Message::user(input), Message::assistant(or_none(answer))]),
        }
    }

    /// The user's next message, or `None` once it has no more to say.
    pub async fn speak(&mut self, is_opening: bool) -> Result<Option<String>, Halt> {
        let SimulatedUser { goal, player, prompts, max_turns } = self.spec;
        if self.turns == *max_turns {
            self.runtime.note("user", format!("the simulated user reached its `max_turns` of {max_turns}"));
            return Ok(None);
        }
        self.turns += 1;
        let dialog = self.dialog.get_or_insert_with(|| {
            let system = prompts.fill(Prompt::User, &[("goal", goal)]);
            let opening =
                Opening { system: Some(&system), params: Some(&player.params), ..Opening::default() };
            let mut dialog = self.runtime.dialog(&player.model, &opening);
            let past = transcript::of(&self.scripted);
            dialog.push(&Message::user(prompts.fill(Prompt::UserOpening, &[("transcript", or_none(&past))])));
            dialog
        });
        // Whatever goes wrong here is no fault of the agent, so it must not be scored.
        let failed = |what: &str| Halt::Error(format!("the simulated user {what}"));
        let said = match self.runtime.ask(Purpose::SimulatedUser, dialog.request()).await {
            Err(Halt::Brake(ending)) => return Err(failed(&format!("was stopped: {ending}"))),
            round => words(&round?),
        };
        let is_done = said.to_uppercase().contains(DONE) || super::reply_parser::bare(&said) == "done";
        match said.replace(DONE, "").trim() {
            _ if is_done && !is_opening => Ok(None),
            "" => Err(failed("wrote no message; change its goal or model, or use --rerecord")),
            message => Ok(Some(message.to_owned())),
        }
    }
}
