//! What the model did in a round, apart from ids and wire form.

use serde::Serialize;
use serde_json::Value;

use crate::chat::{ToolCall, spoken};
use crate::trace::{Call, Ending, ModelCall, Outcome};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Action {
    pub kind: ActionKind,
    pub calls: Vec<Invocation>,
    /// What it said, or the error.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    Calls,
    Answer,
    Refusal,
    CutOff,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Invocation {
    pub name: String,
    /// With sorted keys. A string where the model wrote something that is not JSON.
    pub arguments: Value,
}

impl Invocation {
    pub(super) fn of(call: &ToolCall) -> Self {
        let mut arguments = call.arguments_value();
        arguments.sort_all_objects();
        Self { name: call.name.clone(), arguments }
    }
}

impl std::fmt::Display for Invocation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.arguments)
    }
}

impl Action {
    /// `calls` are the round's own, as [`crate::trace::Trace::calls_by_round`] gives them.
    pub fn of(round: &ModelCall, calls: &[Call<'_>]) -> Self {
        let reply = match &round.exchange.result {
            Ok(reply) => reply,
            Err(failure) => {
                return Self { kind: ActionKind::Error, calls: Vec::new(), text: failure.message.clone() };
            }
        };
        let Outcome { ending, output, .. } = Outcome::of_answer(reply);
        let text = spoken(&output).into_owned();
        let kind = match ending {
            Ending::CutOff => ActionKind::CutOff,
            Ending::Refused => ActionKind::Refusal,
            _ if calls.is_empty() => ActionKind::Answer,
            _ => ActionKind::Calls,
        };
        Self { kind, calls: calls.iter().map(|call| Invocation::of(call.call)).collect(), text }
    }

    /// Equal for actions of one kind that call the same tools, whatever their arguments and words.
    pub fn outline(&self) -> (ActionKind, Vec<&str>) {
        let mut tools: Vec<&str> = self.calls.iter().map(|call| call.name.as_str()).collect();
        tools.sort_unstable();
        (self.kind, tools)
    }

    /// The calls, one a line, or else the words.
    pub fn detail(&self) -> String {
        match self.kind {
            ActionKind::Calls => self.calls.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"),
            _ => self.text.trim().to_owned(),
        }
    }
}
