//! What an agent is, and what it is asked.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::program::Program;
use crate::chat::{Message, Model};
use crate::runtime::Budget;

#[derive(Clone, Debug)]
pub struct Agent {
    pub kind: Kind,
    pub budget: Budget,
}

impl Agent {
    /// The models that it is known to ask.
    pub fn models(&self) -> Vec<&Model> {
        match &self.kind {
            Kind::Loop(spec) => vec![&spec.model],
            Kind::Program(program) => program.swap.iter().map(|swap| &swap.new).collect(),
        }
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
    Loop(Loop),
    Program(Program),
}

/// A built-in loop.
#[derive(Clone, Debug)]
pub struct Loop {
    pub model: Model,
    pub system: Option<Arc<str>>,
    pub params: Map<String, Value>,
    pub stream: bool,
}

/// A case's content.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Task {
    /// The conversation before the first turn.
    pub history: Vec<Message>,
    /// The user's messages, at least one unless this is a one-round task.
    pub turns: Vec<String>,
    /// The agent is asked once, for its next action. No tool runs: calls end it as `Ending::Acted`.
    pub one_round: bool,
}
