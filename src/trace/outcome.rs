//! How a run ended, and what a model's reply says about that.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::{Ending, ModelCall};
use crate::chat::{Reply, Stop, spoken};

/// A run's ending and final answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub ending: Ending,
    /// The final answer as it was written; see [`Self::answer`]. Never the text of an error.
    pub output: String,
    /// Why the ending is `error`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The end of what the user's program wrote to stderr.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
    /// The time limit at which the user's program was ended, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
}

impl Outcome {
    /// The output without any reasoning in `<think>` tags. It is what checks score and reports show.
    pub fn answer(&self) -> Cow<'_, str> {
        spoken(&self.output)
    }

    /// Something outside the agent went wrong, so the trial has no result.
    pub fn error(message: String) -> Self {
        Self { ending: Ending::Error, error: Some(message), ..Self::default() }
    }

    /// A reply taken as the answer, whatever else it asks for. A refusal's words are its output.
    pub fn of_answer(reply: &Reply) -> Self {
        let ending = match reply.stop {
            Stop::CutOff => Ending::CutOff,
            Stop::Refused => Ending::Refused,
            Stop::Finished | Stop::ToolCalls | Stop::Paused => Ending::Answered,
        };
        let output = reply.message.refusal().map_or_else(|| reply.message.text(), str::to_owned);
        Self { ending, output, ..Self::default() }
    }

    /// How a reply ends its turn. `None` when the turn goes on, with tool calls or after a pause.
    pub fn of_reply(reply: &Reply) -> Option<Self> {
        let goes_on = match reply.stop {
            Stop::CutOff | Stop::Refused => false,
            Stop::ToolCalls | Stop::Paused => true,
            Stop::Finished => reply.message.tool_calls().next().is_some(),
        };
        (!goes_on).then(|| Self::of_answer(reply))
    }

    /// How a turn ends when nothing follows this call.
    pub fn of_last_call(call: &ModelCall) -> Self {
        match &call.exchange.result {
            Ok(reply) => Self::of_reply(reply).unwrap_or_else(|| Ending::Unanswered.into()),
            Err(failure) => call.brake().map_or_else(|| Self::error(failure.message.clone()), Self::from),
        }
    }
}

impl From<Ending> for Outcome {
    /// With no answer.
    fn from(ending: Ending) -> Self {
        Self { ending, ..Self::default() }
    }
}
