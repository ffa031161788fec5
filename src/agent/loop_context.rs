//! What every built-in loop is given, and the helpers that they share.

use std::borrow::Cow;

use super::{Helper, Loop, Prompt};
use crate::chat::{Message, Request, ToolSchema};
use crate::runtime::{Answered, Halt, Runtime};
use crate::trace::{Ending, Purpose};
use crate::wire::{Dialog, Opening};

/// How many unusable replies in a row end a loop.
pub(super) const MOST_UNUSABLE_REPLIES: u32 = 3;

/// A brake of the trial's budget travels as `Err(Halt::Brake)` until a loop that `wraps_up` meets it.
/// A loop's own brake is an `Ok` outcome, from which the loop around it may recover.
#[derive(Clone, Copy)]
pub(super) struct LoopContext<'a> {
    pub runtime: &'a Runtime,
    pub spec: &'a Loop,
    /// The conversation before this loop's first message.
    pub history: &'a [Message],
    pub one_round: bool,
    /// Whether this loop asks for the final answer once the budget is spent.
    pub wraps_up: bool,
    /// The most rounds that a tool loop may take in one turn.
    pub max_rounds: u64,
}

impl<'a> LoopContext<'a> {
    /// The tools on offer to this loop.
    pub fn tools(&self) -> Result<Cow<'a, [ToolSchema]>, Halt> {
        let all = self.runtime.tools().schemas();
        let Some(names) = &self.spec.tools else { return Ok(all.into()) };
        let find = |name: &String| {
            let found = all.iter().find(|schema| schema.name == *name).cloned();
            found.ok_or_else(|| {
                Halt::Error(format!("the agent lists `{name}`, but this case has no such tool"))
            })
        };
        names.iter().map(find).collect()
    }

    pub fn prompt(&self, prompt: Prompt, values: &[(&str, &str)]) -> String {
        self.spec.prompts.fill(prompt, values)
    }

    /// The loop's system prompt, followed by `more`.
    pub fn system_with(&self, more: &str) -> String {
        match &self.spec.system {
            Some(system) => format!("{}\n\n{more}", system.trim_end()),
            None => more.to_owned(),
        }
    }

    pub async fn ask(&self, purpose: Purpose, request: &Request) -> Result<Answered, Halt> {
        match self.spec.fallback.as_ref().filter(|model| *model != request.model()) {
            Some(model) => Box::pin(super::fallback::ask(self.runtime, purpose, request, model)).await,
            None => self.runtime.ask(purpose, request).await,
        }
    }

    /// A conversation with a helper, which has no tools, up to its first question.
    pub fn approach(&self, helper: &Helper, system: Option<&str>, question: &str) -> Dialog {
        let opening =
            Opening { system, params: Some(&helper.params), stream: self.spec.stream, ..Opening::default() };
        let mut dialog = self.runtime.dialog(&helper.model, &opening);
        dialog.push(&Message::user(question));
        dialog
    }

    /// Asks a helper one question.
    pub async fn consult(
        &self,
        purpose: Purpose,
        helper: &Helper,
        system: Option<&str>,
        question: &str,
    ) -> Result<Answered, Halt> {
        self.ask(purpose, self.approach(helper, system, question).request()).await
    }

    /// The ending in `halt`, if this loop should ask for a final answer before it stops.
    pub fn brake_to_wrap_up(&self, halt: Halt) -> Result<Ending, Halt> {
        match halt {
            Halt::Brake(ending) if self.wraps_up && ending.is_budget() => Ok(ending),
            halt => Err(halt),
        }
    }
}

/// What a reply says, without the model's reasoning. A loop decides by this.
pub(super) fn words(round: &Answered) -> String {
    crate::chat::spoken(&round.reply().message.text()).trim().to_owned()
}

/// A reply as a loop writes it into a later request, where only a leading `<think>` block is left out.
/// A change here makes recordings stale.
pub(super) fn as_sent_on(round: &Answered) -> String {
    let text = round.reply().message.text();
    let thought = text.trim_start().strip_prefix("<think>");
    thought
        .map_or(&*text, |thought| thought.split_once("</think>").map_or("", |(_, rest)| rest))
        .trim()
        .to_owned()
}
