//! The `action` and `react` loops, for models that call tools by writing text.

use super::memory::Memory;
use super::moves::{self, Move};
use super::scene::{PATIENCE, Scene, conclusion, words};
use super::watch::Watch;
use super::{Prompt, Style, calls, transcript};
use crate::chat::{Message, Part, Role, Stop, ToolResult};
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};
use crate::wire::Opening;

pub(super) fn open(scene: &Scene<'_>) -> Result<Memory, Halt> {
    let spec = scene.spec;
    let rules = if matches!(spec.style, Style::React) { Prompt::React } else { Prompt::Action };
    let tools = transcript::tools(&scene.tools()?, true);
    let system = scene.system_with(&scene.prompt(rules, &[("tools", &tools)]));
    let opening = Opening {
        system: Some(&system),
        params: Some(&spec.params),
        stream: spec.stream,
        ..Opening::default()
    };
    let mut dialog = scene.runtime.dialog(&spec.model, &opening);
    scene.history.iter().for_each(|message| dialog.push(&in_words(scene, message)));
    Ok(Memory::new(dialog))
}

pub(super) async fn turn(scene: &Scene<'_>, memory: &mut Memory) -> Result<Outcome, Halt> {
    let (mut watch, mut unreadable) = (Watch::default(), 0);
    loop {
        if let Some(ending) = watch.before_round(scene, memory).await? {
            return Ok(ending.into());
        }
        let round = scene.ask(Purpose::Agent, memory.request()).await?;
        let (reply, said) = (round.reply(), words(&round));
        // A native call, which this loop does not run, is no answer either.
        let is_native_call = said.is_empty() && reply.stop == Stop::ToolCalls;
        let (kept, next) = if is_native_call { ("", Move::Unreadable) } else { read(scene, &said) };
        memory.keep_words(kept);
        let call = match next {
            _ if reply.stop == Stop::Refused => return Ok(conclusion(reply)),
            Move::Call(call) if reply.stop == Stop::CutOff && call.arguments.is_empty() => {
                return Ok(Ending::CutOff.into());
            }
            // Its arguments are whole, even if the reply was cut off after them.
            Move::Call(call) => call,
            Move::Answer(answer) => return Ok(Outcome { output: answer.into(), ..conclusion(reply) }),
            Move::Unreadable if reply.stop == Stop::CutOff => return Ok(Ending::CutOff.into()),
            Move::Unreadable if scene.one_round || unreadable + 1 == PATIENCE => {
                return Ok(Ending::Unanswered.into());
            }
            Move::Unreadable => {
                unreadable += 1;
                memory.keep_feedback(Message::user(scene.prompt(Prompt::Unreadable, &[])));
                continue;
            }
        };
        unreadable = 0;
        if scene.one_round {
            scene.runtime.withhold(
                round.id(),
                &call,
                "Not run: the case asks only for the next action.".into(),
            );
            return Ok(Ending::Acted.into());
        }
        if watch.is_repeating(scene, &[&call]) {
            return Ok(Ending::Repeating.into());
        }
        let (mut results, halt) = calls::run(scene, round.id(), &[&call]).await;
        watch.advise(scene, &mut results);
        memory.keep_feedback(Message::user(observation(scene, &results[0])));
        halt?;
    }
}

/// Asks once more. A further action is no answer.
pub(super) async fn last_word(scene: &Scene<'_>, memory: &mut Memory) -> Result<String, Halt> {
    memory.keep_feedback(Message::user(scene.prompt(Prompt::WrapUp, &[])));
    let said = words(&scene.ask(Purpose::WrapUp, memory.request()).await?);
    Ok(match read(scene, &said).1 {
        Move::Answer(answer) => answer.to_owned(),
        Move::Call(_) | Move::Unreadable => String::new(),
    })
}

fn read<'t>(scene: &Scene<'_>, said: &'t str) -> (&'t str, Move<'t>) {
    let is_tool = |name: &str| scene.runtime.tools().get(name).is_some();
    match scene.spec.style {
        Style::React => moves::react(said, is_tool),
        _ => moves::action(said, is_tool),
    }
}

fn observation(scene: &Scene<'_>, result: &ToolResult) -> String {
    let prompt = if result.is_error { Prompt::ToolError } else { Prompt::Observation };
    scene.prompt(prompt, &[("result", &result.content)])
}

/// A message of the case's history, with its native calls and results as this loop would have them.
fn in_words(scene: &Scene<'_>, message: &Message) -> Message {
    if message.tool_calls().next().is_none() && message.tool_results().next().is_none() {
        return message.clone();
    }
    let label = if matches!(scene.spec.style, Style::React) { "Action" } else { "ACTION" };
    let lines = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.clone()),
        Part::ToolCall(call) => Some(format!("{label}: {} {}", call.name, call.arguments)),
        Part::ToolResult(result) => Some(observation(scene, result)),
        _ => None,
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    if message.role == Role::Assistant { Message::assistant(text) } else { Message::user(text) }
}
