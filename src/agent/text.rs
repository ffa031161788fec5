//! The `action` and `react` loops, for models that call tools by writing text.

use super::action_parser::{self, ParsedReply};
use super::loop_context::{LoopContext, MOST_UNUSABLE_REPLIES, as_sent_on, words};
use super::memory::Memory;
use super::stall_detector::StallDetector;
use super::{Prompt, Style, calls, transcript};
use crate::chat::{Message, Part, Role, Stop, ToolResult};
use crate::runtime::Halt;
use crate::trace::{Ending, Outcome, Purpose};
use crate::wire::Opening;

pub(super) fn open(context: &LoopContext<'_>) -> Result<Memory, Halt> {
    let spec = context.spec;
    let rules = if matches!(spec.style, Style::React) { Prompt::React } else { Prompt::Action };
    let tools = transcript::tools(&context.tools()?, true);
    let system = context.system_with(&context.prompt(rules, &[("tools", &tools)]));
    let opening = Opening {
        system: Some(&system),
        params: Some(&spec.params),
        stream: spec.stream,
        ..Opening::default()
    };
    let mut dialog = context.runtime.dialog(&spec.model, &opening);
    context.history.iter().for_each(|message| dialog.push(&in_words(context, message)));
    Ok(Memory::new(dialog))
}

pub(super) async fn turn(context: &LoopContext<'_>, memory: &mut Memory) -> Result<Outcome, Halt> {
    let (mut stalls, mut unreadable) = (StallDetector::default(), 0);
    loop {
        if let Some(ending) = stalls.before_round(context, memory).await? {
            return Ok(ending.into());
        }
        let round = context.ask(Purpose::Agent, memory.request()).await?;
        let (reply, said) = (round.reply(), words(&round));
        // A native call, which this loop does not run, is no answer either.
        let is_native_call = said.is_empty() && reply.stop == Stop::ToolCalls;
        let (kept, next) = if is_native_call { ("", ParsedReply::Unreadable) } else { read(context, &said) };
        let whole = as_sent_on(&round);
        // `kept` is the start of `said`, and any reasoning before that is sent back with it.
        let reasoning = whole.strip_suffix(&said).unwrap_or_default();
        let kept = if kept == said && !is_native_call { &whole } else { &format!("{reasoning}{kept}") };
        memory.keep_words(kept);
        let call = match next {
            _ if reply.stop == Stop::Refused => return Ok(Outcome::of_answer(reply)),
            ParsedReply::Call(call) if reply.stop == Stop::CutOff && call.arguments.is_empty() => {
                return Ok(Ending::CutOff.into());
            }
            // Its arguments are whole, even if the reply was cut off after them.
            ParsedReply::Call(call) => call,
            ParsedReply::Answer(answer) => {
                let output = if answer == said { whole } else { answer.into() };
                return Ok(Outcome { output, ..Outcome::of_answer(reply) });
            }
            ParsedReply::Unreadable if reply.stop == Stop::CutOff => return Ok(Ending::CutOff.into()),
            ParsedReply::Unreadable if context.one_round || unreadable + 1 == MOST_UNUSABLE_REPLIES => {
                return Ok(Ending::Unanswered.into());
            }
            ParsedReply::Unreadable => {
                unreadable += 1;
                memory.keep_feedback(Message::user(context.prompt(Prompt::Unreadable, &[])));
                continue;
            }
        };
        unreadable = 0;
        if context.one_round {
            context.runtime.tools().withhold(
                round.id(),
                &call,
                "Not run: the case asks only for the next action.".into(),
            );
            return Ok(Ending::Acted.into());
        }
        if stalls.is_repeating(context, &[&call]) {
            return Ok(Ending::Repeating.into());
        }
        let (mut results, halt) = calls::run(context, round.id(), &[&call]).await;
        stalls.advise(context, &mut results);
        memory.keep_feedback(Message::user(observation(context, &results[0])));
        halt?;
    }
}

/// Asks once more. A further action is no answer.
pub(super) async fn final_answer(context: &LoopContext<'_>, memory: &mut Memory) -> Result<String, Halt> {
    memory.keep_feedback(Message::user(context.prompt(Prompt::WrapUp, &[])));
    let said = words(&context.ask(Purpose::WrapUp, memory.request()).await?);
    Ok(match read(context, &said).1 {
        ParsedReply::Answer(answer) => answer.to_owned(),
        ParsedReply::Call(_) | ParsedReply::Unreadable => String::new(),
    })
}

fn read<'t>(context: &LoopContext<'_>, said: &'t str) -> (&'t str, ParsedReply<'t>) {
    let is_tool = |name: &str| context.runtime.tools().get(name).is_some();
    match context.spec.style {
        Style::React => action_parser::react(said, is_tool),
        _ => action_parser::action(said, is_tool),
    }
}

fn observation(context: &LoopContext<'_>, result: &ToolResult) -> String {
    let prompt = if result.is_error { Prompt::ToolError } else { Prompt::Observation };
    context.prompt(prompt, &[("result", &result.content)])
}

/// A message of the case's history, with its native calls and results as this loop would have them.
fn in_words(context: &LoopContext<'_>, message: &Message) -> Message {
    if message.tool_calls().next().is_none() && message.tool_results().next().is_none() {
        return message.clone();
    }
    let label = if matches!(context.spec.style, Style::React) { "Action" } else { "ACTION" };
    let lines = message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(text.clone()),
        Part::ToolCall(call) => Some(format!("{label}: {} {}", call.name, call.arguments)),
        Part::ToolResult(result) => Some(observation(context, result)),
        _ => None,
    });
    let text = lines.collect::<Vec<_>>().join("\n");
    if message.role == Role::Assistant { Message::assistant(text) } else { Message::user(text) }
}
