//! The loop of native tool calls: ask, run what the model calls, and ask again until it answers.

use super::loop_context::LoopContext;
use super::memory::Memory;
use super::stall_detector::StallDetector;
use super::{Prompt, calls};
use crate::chat::{Message, Stop, ToolCall};
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};
use crate::wire::{Dialog, Opening};

pub(super) fn open(context: &LoopContext<'_>) -> Result<Memory, Halt> {
    let mut dialog = dialog(context, false)?;
    context.history.iter().for_each(|message| dialog.push(message));
    Ok(Memory::new(dialog))
}

pub(super) async fn turn(context: &LoopContext<'_>, memory: &mut Memory) -> Result<Outcome, Halt> {
    let mut stalls = StallDetector::default();
    loop {
        if let Some(ending) = stalls.before_round(context, memory).await? {
            return Ok(ending.into());
        }
        let round = context.ask(Purpose::Agent, memory.request()).await?;
        memory.keep_reply(&round);
        let reply = round.reply();
        let calls: Vec<&ToolCall> = reply.message.tool_calls().collect();
        match reply.stop {
            Stop::Paused => continue,
            // Its last call may be cut short, and half an argument must never run.
            Stop::CutOff | Stop::Refused => return Ok(Outcome::of_answer(reply)),
            _ if calls.is_empty() => return Ok(Outcome::of_answer(reply)),
            _ if context.one_round => {
                return Ok(Outcome { ending: Ending::Acted, ..Outcome::of_answer(reply) });
            }
            _ if stalls.is_repeating(context, &calls) => return Ok(Ending::Repeating.into()),
            _ => {}
        }
        let (mut results, halt) = calls::run(context, round.id(), &calls).await;
        stalls.advise(context, &mut results);
        memory.keep_feedback(Message::results(results));
        halt?;
    }
}

/// Asks once more, with the tools still declared so that the history stays valid, but forbidden.
pub(super) async fn final_answer(context: &LoopContext<'_>, memory: &mut Memory) -> Result<String, Halt> {
    memory.keep_feedback(Message::user(context.prompt(Prompt::WrapUp, &[])));
    let request = dialog(context, true)?.request().with_history(memory.request().history.clone());
    Ok(Outcome::of_answer(context.ask(Purpose::WrapUp, &request).await?.reply()).output)
}

fn dialog(context: &LoopContext<'_>, tools_off: bool) -> Result<Dialog, Halt> {
    let spec = context.spec;
    let (system, params, tools) = (spec.system.as_deref(), Some(&spec.params), &context.tools()?);
    Ok(context
        .runtime
        .dialog(&spec.model, &Opening { system, tools, tools_off, params, stream: spec.stream }))
}
