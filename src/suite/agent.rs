//! The `agent` key.

use std::num::NonZeroU64;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::problem::{Problem, Result};
use super::program::EnvEntry;
use super::sources::{Sources, Text};
use super::tools::Argv;
use super::yaml::{Amount, Brief, Seconds};
use crate::agent::program::Io;
use crate::agent::{Agent, Kind, Loop};
use crate::chat::Model;
use crate::runtime::Budget;

/// The agent under test.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEntry {
    /// The built-in loop to run.
    #[serde(rename = "loop")]
    style: LoopName,
    /// The system prompt.
    pub system: Option<Text>,
    /// Whether replies are streamed.
    stream: bool,
    pub budget: BudgetEntry,
    /// Your own program and its arguments, in place of a built-in loop. It runs in this file's folder.
    pub command: Option<Argv>,
    /// How the program is given its input.
    pub io: Io,
    /// Variables for the program.
    pub env: EnvEntry,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum LoopName {
    /// Native tool calls, until the model answers.
    #[default]
    Tools,
}

/// The limits of one trial.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetEntry {
    /// The default is 20.
    rounds: Option<NonZeroU64>,
    /// The default is 50.
    tool_calls: Option<u64>,
    /// Input and output together. The default is 1,000,000.
    tokens: Option<NonZeroU64>,
    /// US dollars. There is no limit by default.
    usd: Option<Amount>,
    /// The default is 600.
    seconds: Option<Seconds>,
}

impl AgentEntry {
    pub fn build(
        &self,
        model: Option<&Model>,
        params: &Map<String, Value>,
        sources: &mut Sources,
    ) -> Result<Agent> {
        let model =
            model.ok_or_else(|| Problem::new("no model: add `model: provider/name`, or pass --model"))?;
        let system = self.system.clone().map(|text| sources.text(text)).transpose()?.map(Into::into);
        let kind = match self.style {
            LoopName::Tools => {
                Kind::Loop(Loop { model: model.clone(), system, params: params.clone(), stream: self.stream })
            }
        };
        Ok(Agent { kind, budget: self.budget.build() })
    }

    pub fn prompt_file(&self) -> Option<String> {
        match &self.system.as_ref()?.value {
            Brief::Full(reference) => Some(reference.file.0.clone()),
            Brief::Short(_) => None,
        }
    }
}

impl BudgetEntry {
    pub fn build(&self) -> Budget {
        let default = Budget::default();
        Budget {
            rounds: self.rounds.map_or(default.rounds, NonZeroU64::get),
            tool_calls: self.tool_calls.unwrap_or(default.tool_calls),
            tokens: self.tokens.map_or(default.tokens, NonZeroU64::get),
            usd: self.usd.map(|amount| amount.0.into()),
            seconds: self.seconds.map_or(default.seconds, |seconds| seconds.0.as_secs_f64()),
        }
    }
}
