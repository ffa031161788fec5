//! The `user` key of a case.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

use super::agent::{ModelName, Params};
use super::loader::Loader;
use super::problem::Result;
use super::sources::Text;
use super::variants::request_fields;
use crate::agent::{Helper, Prompt, Prompts, SimulatedUser};

/// A model that plays the user, after any `input` or `turns`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UserEntry {
    /// What the user wants, and the details that it knows. The agent never sees this.
    goal: Text,
    /// The model, as `provider/name`. It is the same for every variant.
    model: ModelName,
    params: Option<Params>,
    /// The most messages that it writes. The default is 8.
    max_turns: Option<NonZeroU32>,
    /// Its system prompt, with `{goal}` in it.
    prompt: Option<Text>,
}

impl Loader<'_> {
    pub fn simulated_user(&mut self, entry: UserEntry) -> Result<SimulatedUser> {
        let span = entry.goal.span;
        let goal = self.sources.text(entry.goal)?;
        if goal.trim().is_empty() {
            return Err(span.problem("the goal is empty"));
        }
        let mut prompts = Prompts::default();
        if let Some(text) = entry.prompt {
            prompts.set(Prompt::User, &self.prompt(Prompt::User, text)?);
        }
        let player =
            Helper { model: self.named_model(&entry.model)?, params: request_fields(entry.params.as_ref())? };
        Ok(SimulatedUser {
            goal,
            player,
            prompts,
            max_turns: entry.max_turns.map_or(8, |turns| turns.get().into()),
        })
    }
}
