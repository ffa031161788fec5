//! The loop of native tool calls: ask, run what the model calls, and ask again until it answers.

use super::{Loop, Task};
use crate::chat::{Message, Stop};
use crate::runtime::{Halt, Runtime};
use crate::trace::{Ending, Outcome, Purpose};
use crate::wire::{Dialog, Opening};

pub(super) async fn converse(spec: &Loop, task: &Task, runtime: &Runtime) -> Result<Outcome, Halt> {
    let opening = Opening {
        system: spec.system.as_deref(),
        tools: runtime.tools().schemas(),
        tools_off: false,
        params: Some(&spec.params),
        stream: spec.stream,
    };
    let mut dialog = runtime.dialog(&spec.model, &opening);
    task.history.iter().for_each(|message| dialog.push(message));
    let mut outcome = Outcome::default();
    for input in &task.turns {
        runtime.begin_turn(input);
        dialog.push(&Message::user(input));
        outcome = turn(&mut dialog, runtime).await?;
        runtime.end_turn(&outcome.output);
        if outcome.ending.is_brake() {
            break;
        }
    }
    Ok(outcome)
}

async fn turn(dialog: &mut Dialog, runtime: &Runtime) -> Result<Outcome, Halt> {
    loop {
        let round = runtime.ask(Purpose::Agent, dialog.request()).await?;
        let message = &round.reply().message;
        dialog.push(message);
        let ending = match round.reply().stop {
            Stop::Paused => continue,
            // Its last call may be cut short, and half an argument must never run.
            Stop::CutOff => Ending::CutOff,
            Stop::Refused => Ending::Refused,
            _ if message.tool_calls().next().is_none() => Ending::Answered,
            _ => {
                let mut results = Vec::new();
                for call in message.tool_calls() {
                    results.push(runtime.call(round.id(), call).await?);
                }
                dialog.push(&Message::results(results));
                continue;
            }
        };
        let output = message.refusal().map_or_else(|| message.text(), str::to_owned);
        return Ok(Outcome { ending, output, ..Outcome::default() });
    }
}
