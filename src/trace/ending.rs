//! How a run ended.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How a run of an agent ended.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    #[default]
    Answered,
    /// A router decided to do nothing.
    Idle,
    /// The agent was asked for its next action alone, and chose tool calls.
    Acted,
    Rounds,
    ToolCalls,
    Tokens,
    Usd,
    Seconds,
    Repeating,
    NoProgress,
    /// A plan was not approved.
    Denied,
    ContextOverflow,
    /// The last reply reached the output limit, or the provider stopped it short for another fault of the model.
    CutOff,
    Refused,
    /// The user's program exited with a failure.
    Crashed,
    /// The conversation breaks off before an answer.
    Unanswered,
    /// Something outside the agent went wrong, so the trial has no result.
    Error,
}

impl Ending {
    /// Whether the agent was stopped. Such a trial fails unless its case expects that ending.
    pub fn is_brake(self) -> bool {
        !matches!(self, Self::Answered | Self::Idle | Self::Acted)
    }

    /// Whether it is one of the limits of a budget.
    pub fn is_budget(self) -> bool {
        matches!(self, Self::Rounds | Self::ToolCalls | Self::Tokens | Self::Usd | Self::Seconds)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl std::str::FromStr for Ending {
    type Err = serde::de::value::Error;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        Self::deserialize(serde::de::value::StrDeserializer::new(name))
    }
}
