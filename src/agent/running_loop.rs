//! A built-in loop in the middle of a conversation.

use futures_util::future::BoxFuture;

use super::conversation::Respond;
use super::loop_context::LoopContext;
use super::memory::Memory;
use super::{Style, plan, reflect, router, text, tools};
use crate::chat::Message;
use crate::runtime::Halt;
use crate::trace::Outcome;

pub(super) struct RunningLoop<'a> {
    pub context: LoopContext<'a>,
    remembered: Remembered,
}

enum Remembered {
    /// A loop that calls tools remembers its rounds.
    Rounds(Memory),
    /// A loop that runs other loops remembers what was asked and answered.
    Turns(Vec<Message>),
}

impl<'a> RunningLoop<'a> {
    pub fn new(context: LoopContext<'a>) -> Result<Self, Halt> {
        let remembered = match context.spec.style {
            Style::Tools => Remembered::Rounds(tools::open(&context)?),
            Style::Action | Style::React => Remembered::Rounds(text::open(&context)?),
            Style::Plan(_) | Style::Reflect(_) | Style::Router(_) => {
                Remembered::Turns(context.history.to_vec())
            }
        };
        Ok(Self { context, remembered })
    }

    /// The tool calls that it made, and their results, as text.
    pub fn findings(&self) -> String {
        match &self.remembered {
            Remembered::Rounds(memory) => memory.findings(),
            Remembered::Turns(_) => String::new(),
        }
    }
}

impl Respond for RunningLoop<'_> {
    async fn respond(&mut self, input: Option<&Message>) -> Result<Outcome, Halt> {
        let context = &self.context;
        match &mut self.remembered {
            Remembered::Rounds(memory) => {
                input.inspect(|input| memory.keep_input(input));
                let result = match context.spec.style {
                    Style::Tools => tools::turn(context, memory).await,
                    _ => Box::pin(text::turn(context, memory)).await,
                };
                match result {
                    Err(halt) => Box::pin(wrap_up(context, memory, halt)).await,
                    finished => finished,
                }
            }
            Remembered::Turns(said) => {
                let Some(input) = input.filter(|_| !context.one_round) else {
                    let reason = "a case of one round needs the `tools`, `action` or `react` loop";
                    return Err(Halt::Error(reason.into()));
                };
                let outcome = delegate(LoopContext { history: said, ..*context }, input).await?;
                said.push(input.clone());
                said.extend((!outcome.output.is_empty()).then(|| Message::assistant(&outcome.output)));
                Ok(outcome)
            }
        }
    }
}

/// Boxed, because these loops run further loops.
fn delegate<'a>(context: LoopContext<'a>, input: &'a Message) -> BoxFuture<'a, Result<Outcome, Halt>> {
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
        Style::Tools => tools::final_answer(context, memory).await?,
        _ => text::final_answer(context, memory).await?,
    };
    Ok(Outcome { ending, output, ..Outcome::default() })
}
