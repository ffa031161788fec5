//! The loop of native tool calls: ask, run what the model calls, and ask again until it answers.

use super::conversation::Speaker;
use super::{Loop, Task};
use crate::chat::{Message, Stop};
use crate::runtime::{Halt, Runtime};
use crate::trace::{Ending, Outcome, Purpose};
use crate::wire::{Dialog, Opening};

pub(super) struct Session<'a> {
    dialog: Dialog,
    runtime: &'a Runtime,
    one_round: bool,
}

impl<'a> Session<'a> {
    pub fn new(spec: &Loop, task: &Task, runtime: &'a Runtime) -> Self {
        let opening = Opening {
            system: spec.system.as_deref(),
            tools: runtime.tools().schemas(),
            tools_off: false,
            params: Some(&spec.params),
            stream: spec.stream,
        };
        let mut dialog = runtime.dialog(&spec.model, &opening);
        task.history.iter().for_each(|message| dialog.push(message));
        Self { dialog, runtime, one_round: task.one_round }
    }
}

impl Speaker for Session<'_> {
    async fn respond(&mut self, input: Option<&str>) -> Result<Outcome, Halt> {
        input.inspect(|input| self.dialog.push(&Message::user(*input)));
        turn(&mut self.dialog, self.runtime, self.one_round).await
    }
}

async fn turn(dialog: &mut Dialog, runtime: &Runtime, one_round: bool) -> Result<Outcome, Halt> {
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
            _ if one_round => Ending::Acted,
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
