//! Calls a tool: canned, from the recording, or for real.

use std::sync::Arc;

use serde_json::Value;

use super::faults::Occurrences;
use super::{Halt, Runtime};
use crate::chat::{Json, ToolCall, ToolResult};
use crate::provider::TapeError;
use crate::tool::{Output, Repaired, Tool, Unrepairable, repair};
use crate::trace::{Ending, Step, StepId, ToolOrigin, ToolRun};

pub(super) const NO_RESULT: &str = "No result is available for these arguments.";

/// What one trial's tools keep between calls.
#[derive(Default)]
pub(super) struct Equipment {
    pub calls: Occurrences,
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
        // The schema is part of the round's request, so a call that once got past it still does.
        if tool.backend.is_none() || !self.tape.has_run(round, &asked.call) {
            let complaint = tool.arguments.complaint(&tool.schema, &arguments);
            if let Some(complaint) = complaint.map_err(|error| Halt::Fatal(error.to_string()))? {
                return Ok(self.decline(asked, complaint));
            }
        }
        if tool.needs_approval && !self.approve(&format!("Run {name} with {arguments}?")).await? {
            return Ok(self.decline(asked, "The call was not approved, so it did not run.".into()));
        }
        if let Some(fault) = self.inject_fault(asked.round, &asked.call) {
            return Ok(fault);
        }
        let result = match (tool.canned(&arguments), &tool.backend) {
            (Some(output), _) => self.answer(asked, output.clone(), ToolOrigin::Canned),
            (None, None) => self.decline(asked, NO_RESULT.into()),
            (None, Some(_)) => {
                let run = self
                    .play_or_run(tool, Arc::new(ToolRun { definition: tool.definition, ..asked }), &arguments)
                    .await?;
                self.used().ms += run.latency_ms.unwrap_or(0);
                call.result(&run.result, run.is_error)
            }
        };
        Ok(if tool.returns_json && !result.is_error { self.read_json_result(result) } else { result })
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

    async fn play_or_run(
        &self,
        tool: &Tool,
        asked: Arc<ToolRun>,
        arguments: &Value,
    ) -> Result<Arc<ToolRun>, Halt> {
        let recorded = match self.tape.find_tool(&asked)? {
            Some(recorded) if !self.services.live_tools => recorded,
            None if !self.services.live_tools && self.services.provider.is_none() => {
                return Err(self.tape.explain_tool(&asked, &self.services.prices)?.into());
            }
            recorded => return Box::pin(self.run_live(tool, asked, arguments, recorded)).await,
        };
        self.tape.keep(Step::Tool(Arc::clone(&recorded)));
        Ok(recorded)
    }

    async fn run_live(
        &self,
        tool: &Tool,
        asked: Arc<ToolRun>,
        arguments: &Value,
        recorded: Option<Arc<ToolRun>>,
    ) -> Result<Arc<ToolRun>, Halt> {
        self.services.wallet.check_open()?;
        let arguments = Json::of(arguments);
        let arguments =
            self.tape.with_masks(|masks| masks.restore(arguments.as_str())).map_err(TapeError::from)?;
        let arguments = Json::trusted(&arguments).value();
        if recorded.is_none() && !tool.read_only {
            self.note_start(&asked)?;
        }
        let at_ms = self.tape.elapsed_ms();
        let output = tool
            .run(&arguments, &self.services.environment)
            .await
            .map_err(|error| self.fail(&asked, error.0))?;
        self.settle(Arc::unwrap_or_clone(asked), output, at_ms, recorded)
    }

    /// Writes down that a tool with side effects is about to run, unless it may have run already.
    pub(super) fn note_start(&self, asked: &Arc<ToolRun>) -> Result<(), Halt> {
        if self.tape.was_cut_off(asked)? {
            let ToolCall { name, arguments, .. } = &asked.call;
            let message = format!(
                "an earlier run died while `{name}` was running with {arguments}, so it may or may not have \
                 taken effect; check, then record again to run it anew"
            );
            return Err(self.fail(asked, message));
        }
        Ok(self.tape.record_tool_start(asked)?)
    }

    /// Records the output of a call that began at `at_ms`, unless the recording says the same.
    pub(super) fn settle(
        &self,
        asked: ToolRun,
        output: Output,
        at_ms: u64,
        recorded: Option<Arc<ToolRun>>,
    ) -> Result<Arc<ToolRun>, Halt> {
        let (at_ms, latency_ms) = (Some(at_ms), Some(self.tape.elapsed_ms() - at_ms));
        let mut run =
            ToolRun { result: output.content, is_error: output.is_error, at_ms, latency_ms, ..asked };
        self.tape.with_masks(|masks| masks.tool_run(&mut run));
        if let Some(recorded) = recorded {
            if self.is_same_result(&recorded, &run) {
                self.tape.keep(Step::Tool(Arc::clone(&recorded)));
                return Ok(recorded);
            }
            let subject = format!("the live result of `{}`", run.call.name);
            let difference =
                self.tape.with_keys(|keys| keys.compare_texts(subject, &recorded.result, &run.result));
            self.note("live-tool", difference.to_string());
        }
        let run = Arc::new(run);
        self.tape.record(Step::Tool(Arc::clone(&run)))?;
        Ok(run)
    }

    fn is_same_result(&self, recorded: &ToolRun, live: &ToolRun) -> bool {
        recorded.is_error == live.is_error
            && self.tape.with_keys(|keys| keys.text(&recorded.result) == keys.text(&live.result))
    }

    /// Records that a call gave no result, which leaves the trial unmeasured.
    pub(super) fn fail(&self, asked: &ToolRun, message: String) -> Halt {
        let failed =
            ToolRun { result: message.clone(), is_error: true, origin: ToolOrigin::Failed, ..asked.clone() };
        self.tape.record(Step::Tool(Arc::new(failed))).map_or_else(Halt::from, |_| Halt::Error(message))
    }
}
