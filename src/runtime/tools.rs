//! Calls a tool: canned, from the recording, or for real.

use std::sync::{Arc, OnceLock};

use serde_json::Value;

use super::faults::Occurrences;
use super::{Halt, Runtime};
use crate::chat::{Digest, ToolCall, ToolResult};
use crate::tool::{Backend, Disk, Output, Repaired, Sessions, Tool, Toolbox, Unrepairable, repair};
use crate::trace::{Ending, Step, StepId, ToolOrigin, ToolRun};

pub(super) const NO_RESULT: &str = "No result is available for these arguments.";

/// What one trial's tools keep between calls.
#[derive(Default)]
pub(super) struct ToolState {
    pub calls: Occurrences,
    responses: Occurrences,
    /// The case's tools with those that its servers listed.
    pub listed: OnceLock<Toolbox>,
    /// Before `disk`, so that servers end before their folder goes.
    pub sessions: Sessions,
    pub disk: tokio::sync::Mutex<Option<Disk>>,
}

impl Runtime {
    /// Answers a call that `round` asked for. Whatever the model can do something about (an unknown
    /// tool, bad arguments, a denial, a tool's failure) is a result.
    pub async fn call(&self, round: StepId, call: &ToolCall) -> Result<ToolResult, Halt> {
        self.reserve_tool_call()?;
        let mut asked = ToolRun { round: Some(round), call: call.clone(), ..ToolRun::default() };
        let name = &call.name;
        let Some(tool) = self.tools().get(name) else {
            let names: Vec<&str> = self.tools().schemas().iter().map(|tool| tool.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Ok(
                self.decline(asked, format!("There is no tool named `{name}`. The tools are: {names}."))
            );
        };
        let arguments = match self.read_arguments(&mut asked.call) {
            Ok(arguments) => arguments,
            Err(reason) => return Ok(self.decline(asked, reason.into())),
        };
        if let Some(complaint) = self.complaint(tool, round, &asked.call, &arguments)? {
            return Ok(self.decline(asked, complaint));
        }
        if tool.needs_approval && !self.approve(&format!("Run {name} with {arguments}?")).await? {
            return Ok(self.decline(asked, "The call was not approved, so it did not run.".into()));
        }
        if let Some(fault) = self.inject_fault(asked.round, &asked.call) {
            return Ok(fault);
        }
        let result = match (self.canned(tool, &arguments), &tool.backend) {
            (Some(output), _) => self.answer(asked, output.clone(), ToolOrigin::Canned),
            (None, None) => self.decline(asked, NO_RESULT.into()),
            (None, Some(backend)) => {
                let run = self.play_or_run(tool, backend, asked, &arguments).await?;
                self.used().take_time(run.latency_ms.unwrap_or(0));
                call.result(&run.result, run.is_error)
            }
        };
        Ok(if tool.returns_json && !result.is_error { self.read_json_result(result) } else { result })
    }

    /// The first canned answer that fits and is not used up.
    pub(super) fn canned<'a>(&self, tool: &'a Tool, arguments: &Value) -> Option<&'a Output> {
        let uses = |index: usize| {
            self.tool_state.responses.count(Digest::of(&tool.schema.name).then(Digest(index as u128)))
        };
        let mut fitting = tool.responses.iter().enumerate().filter(|(_, canned)| canned.fits(arguments));
        let found = fitting.find(|(index, canned)| canned.times.is_none_or(|times| uses(*index) <= times));
        found.map(|(_, canned)| &canned.output)
    }

    fn complaint(
        &self,
        tool: &Tool,
        round: StepId,
        call: &ToolCall,
        arguments: &Value,
    ) -> Result<Option<String>, Halt> {
        // The schema is part of the round's request, so a call that once got past it still does.
        if tool.backend.is_some() && self.tape.has_run(round, call) {
            return Ok(None);
        }
        match tool.arguments.complaint(&tool.schema, arguments) {
            // A server's schema is not the user's to mend, and the server can check for itself.
            Err(_) if matches!(tool.backend, Some(Backend::Mcp(_))) => Ok(None),
            checked => checked.map_err(|error| Halt::Fatal(error.to_string())),
        }
    }

    /// Puts repaired arguments in `call`, so that checks see what the tool was given.
    fn read_arguments(&self, call: &mut ToolCall) -> Result<Value, &'static str> {
        let strict = call.parse_arguments().map(|value| Repaired { value, was_damaged: false });
        match strict.or_else(|_| repair(&call.arguments)) {
            Ok(Repaired { value, was_damaged }) if value.is_object() => {
                if was_damaged {
                    self.note("repair", format!("the arguments of `{}` were not valid JSON", call.name));
                    call.arguments = value.to_string();
                }
                Ok(value)
            }
            Err(Unrepairable::CutOff) => {
                Err("The arguments were cut off, so nothing ran. Send one whole JSON object.")
            }
            _ => Err("The arguments must be one valid JSON object."),
        }
    }

    /// The trace keeps what the tool printed, and the model gets this.
    fn read_json_result(&self, result: ToolResult) -> ToolResult {
        match repair(&result.content) {
            Ok(Repaired { was_damaged: false, .. }) => result,
            Ok(Repaired { value, .. }) => {
                self.note("repair", format!("the result of `{}` was not valid JSON", result.name));
                ToolResult { content: value.to_string(), ..result }
            }
            Err(cause) => {
                let content = format!("The tool's result is {cause}: {}", result.content);
                ToolResult { content, is_error: true, ..result }
            }
        }
    }

    /// Counts a tool call against the budget.
    pub fn reserve_tool_call(&self) -> Result<(), Halt> {
        self.check_recorded_timeout()?;
        let mut used = self.used();
        if used.tool_calls >= self.budget.tool_calls {
            return Err(Halt::Brake(Ending::ToolCalls));
        }
        used.tool_calls += 1;
        Ok(())
    }

    /// Answers a call that the loop will not let run.
    pub fn withhold(&self, round: StepId, call: &ToolCall, reason: String) -> ToolResult {
        self.decline(ToolRun { round: Some(round), call: call.clone(), ..ToolRun::default() }, reason)
    }

    pub(super) fn decline(&self, asked: ToolRun, reason: String) -> ToolResult {
        self.answer(asked, Output { content: reason, is_error: true }, ToolOrigin::Harness)
    }

    pub(super) fn answer(&self, asked: ToolRun, output: Output, origin: ToolOrigin) -> ToolResult {
        let result = asked.call.result(&output.content, output.is_error);
        self.tape.add(Step::Tool(Arc::new(ToolRun {
            result: output.content,
            is_error: output.is_error,
            origin,
            ..asked
        })));
        result
    }
}
