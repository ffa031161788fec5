//! The loop of native tool calls: ask, run what the model calls, and ask again until it answers.

use super::memory::Memory;
use super::scene::{Scene, conclusion};
use super::watch::Watch;
use super::{Prompt, calls};
use crate::chat::{Message, Stop, ToolCall};
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};
use crate::wire::{Dialog, Opening};

pub(super) fn open(scene: &Scene<'_>) -> Result<Memory, Halt> {
    let mut dialog = dialog(scene, false)?;
    scene.history.iter().for_each(|message| dialog.push(message));
    Ok(Memory::new(dialog))
}

pub(super) async fn turn(scene: &Scene<'_>, memory: &mut Memory) -> Result<Outcome, Halt> {
    let mut watch = Watch::default();
    loop {
        if let Some(ending) = watch.before_round(scene, memory).await? {
            return Ok(ending.into());
        }
        let round = scene.ask(Purpose::Agent, memory.request()).await?;
        memory.keep_reply(&round);
        let reply = round.reply();
        let calls: Vec<&ToolCall> = reply.message.tool_calls().collect();
        match reply.stop {
            Stop::Paused => continue,
            // Its last call may be cut short, and half an argument must never run.
            Stop::CutOff | Stop::Refused => return Ok(conclusion(reply)),
            _ if calls.is_empty() => return Ok(conclusion(reply)),
            _ if scene.one_round => return Ok(Outcome { ending: Ending::Acted, ..conclusion(reply) }),
            _ if watch.is_repeating(scene, &calls) => return Ok(Ending::Repeating.into()),
            _ => {}
        }
        let (mut results, halt) = calls::run(scene, round.id(), &calls).await;
        watch.advise(scene, &mut results);
        memory.keep_feedback(Message::results(results));
        halt?;
    }
}

/// Asks once more, with the tools still declared so that the history stays valid, but forbidden.
pub(super) async fn last_word(scene: &Scene<'_>, memory: &mut Memory) -> Result<String, Halt> {
    memory.keep_feedback(Message::user(scene.prompt(Prompt::WrapUp, &[])));
    let request = dialog(scene, true)?.request().with_history(memory.request().history.clone());
    Ok(conclusion(scene.ask(Purpose::WrapUp, &request).await?.reply()).output)
}

fn dialog(scene: &Scene<'_>, tools_off: bool) -> Result<Dialog, Halt> {
    let spec = scene.spec;
    let (system, params, tools) = (spec.system.as_deref(), Some(&spec.params), &scene.tools()?);
    Ok(scene.runtime.dialog(&spec.model, &Opening { system, tools, tools_off, params, stream: spec.stream }))
}
