//! What an agent is, and what it is asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::program::Program;
use super::{Loop, SimulatedUser, Style};
use crate::chat::{Message, Model, Part, Role};
use crate::runtime::Budget;

#[derive(Clone, Debug)]
pub struct Agent {
    pub kind: Kind,
    pub budget: Budget,
}

impl Agent {
    /// Every text that the suite gives its models beside the outermost system prompt.
    pub fn further_prompts(&self) -> Vec<&str> {
        match &self.kind {
            Kind::Loop(spec) => spec.further_prompts(),
            Kind::Program(_) => Vec::new(),
        }
    }

    /// The models that it is known to ask.
    pub fn models(&self) -> Vec<&Model> {
        match &self.kind {
            Kind::Loop(spec) => {
                let mut models = Vec::new();
                for model in spec.family().into_iter().flat_map(Loop::own_models) {
                    if !models.contains(&model) {
                        models.push(model);
                    }
                }
                models
            }
            Kind::Program(program) => program.swap.iter().map(|swap| &swap.new).collect(),
        }
    }

    /// Whether even a replay of it runs something that the suite names.
    pub fn starts_programs(&self) -> bool {
        let Kind::Loop(spec) = &self.kind else { return true };
        spec.family().into_iter().any(|member| match &member.style {
            Style::Reflect(reflect) => reflect.until.as_ref().is_some_and(|until| until.starts_programs()),
            _ => false,
        })
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.kind {
            Kind::Program(program) => Some(program),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Kind {
    Loop(Box<Loop>),
    Program(Box<Program>),
}

/// A case's content.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    /// The conversation before the first turn.
    pub history: Vec<Message>,
    /// The words of the user's messages, at least one unless there is a simulated user or this is a one-round task.
    pub turns: Vec<String>,
    pub attached: Attached,
    /// Carries the conversation on after `turns`.
    pub user: Option<Box<SimulatedUser>>,
    /// The agent is asked once, for its next action. No tool runs: calls end it as `Ending::Acted`.
    pub one_round: bool,
}

/// All the parts of each turn that has an image or a PDF, by the turn's index. Cases share a file's part.
pub type Attached = BTreeMap<usize, Vec<Arc<Part>>>;

impl Task {
    /// What it asks, for a reader: the user's turns, or else a simulated user's goal, or the history's end.
    pub(crate) fn input(&self) -> String {
        match (&self.turns[..], &self.user) {
            ([], Some(user)) => user.goal.clone(),
            ([], None) => self.history.last().map(|message| message.text().to_string()).unwrap_or_default(),
            (turns, _) => turns.join("\n\n"),
        }
    }

    /// The user's message of each turn.
    pub fn messages(&self) -> impl Iterator<Item = Message> {
        self.turns.iter().enumerate().map(|(at, words)| match self.attached.get(&at) {
            Some(parts) => Message::new(Role::User, parts.iter().map(|part| Part::clone(part)).collect()),
            None => Message::user(words),
        })
    }
}
