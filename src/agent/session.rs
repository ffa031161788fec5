//! A built-in loop in the middle of a conversation.

use futures_util::future::BoxFuture;

use super::conversation::Speaker;
use super::loop_context::LoopContext;
use super::memory::Memory;
use super::{Style, plan, reflect, router, text, tools};
use crate::chat::Message;
use crate::runtime::Halt;
use crate::trace::Outcome;

pub(super) struct Session<'a> {
    pub context: LoopContext<'a>,
    past: Past,
}

enum Past {
    /// A loop that calls tools remembers its rounds.
    Rounds(Memory),
    /// A loop of loops remembers what was asked and answered.
    Turns(Vec<Message>),
}

impl<'a> Session<'a> {
    pub fn new(context: LoopContext<'a>) -> Result<Self, Halt> {
        let past = match context.spec.style {
            Style::Tools => Past::Rounds(tools::open(&context)?),
            Style::Action | Style::React => Past::Rounds(text::open(&context)?),
            Style::Plan(_) | Style::Reflect(_) | Style::Router(_) => Past::Turns(context.history.to_vec()),
        };
        Ok(Self { context, past })
    }

    /// The tool calls that it made, and their results, as text.
    pub fn findings(&self) -> String {
        match &self.past {
            Past::Rounds(memory) => memory.findings(),
            Past::Turns(_) => String::new(),
        }
    }
}

impl Speaker for Session<'_> {
    async fn respond(&mut self, input: Option<&str>) -> Result<Outcome, Halt> {
        let context = &self.context;
        match &mut self.past {
            Past::Rounds(memory) => {
                input.inspect(|input| memory.hear(input));
                let result = match context.spec.style {
                    Style::Tools => tools::turn(context, memory).await,
                    _ => Box::pin(text::turn(context, memory)).await,
                };
                match result {
                    Err(halt) => Box::pin(wrap_up(context, memory, halt)).await,
                    finished => finished,
                }
            }
            Past::Turns(said) => {
                let Some(input) = input.filter(|_| !context.one_round) else {
                    let reason = "a case of one round needs the `tools`, `action` or `react` loop";
                    return Err(Halt::Error(reason.into()));
                };
                let outcome = delegate(LoopContext { history: said, ..*context }, input).await?;
                said.push(Message::user(input));
                said.extend((!outcome.output.is_empty()).then(|| Message::assistant(&outcome.output)));
                Ok(outcome)
            }
        }
    }
}

/// Boxed, because these loops start sessions of their own.
fn delegate<'a>(context: LoopContext<'a>, input: &'a str) -> BoxFuture<'a, Result<Outcome, Halt>> {
    match &context.spec.style {
        Style::Plan(spec) => Box::pin(plan::turn(context, spec, input)),
        Style::Reflect(spec) => Box::pin(reflect::turn(context, spec, input)),
        Style::Router(spec) => Box::pin(router::turn(context, spec, input)),
        Style::Tools | Style::Action | Style::React => unreachable!("these remember their rounds"),
    }
}

async fn wrap_up(context: &LoopContext<'_>, memory: &mut Memory, halt: Halt) -> Result<Outcome, Halt> {
    let ending = context.brake_to_wrap_up(halt)?;
    let output = match context.spec.style {
        Style::Tools => tools::last_word(context, memory).await?,
        _ => text::last_word(context, memory).await?,
    };
    Ok(Outcome { ending, output, ..Outcome::default() })
}
