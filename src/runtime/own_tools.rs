//! A tool that the user's program runs itself: the runtime is asked before, and told after.

use std::sync::Arc;

use serde_json::Value;

use super::backend::Lookup;
use super::tools::NO_RESULT;
use super::{Halt, Runtime};
use crate::tool::{Output, Tool};
use crate::trace::{ToolOrigin, ToolRun};

pub enum Begun {
    /// Canned or recorded, so the tool must not run.
    Answered(Arc<ToolRun>),
    Leased(Lease),
}

/// Leave to run a tool. Give it back with the result.
pub struct Lease {
    asked: Arc<ToolRun>,
    recorded: Option<Arc<ToolRun>>,
    at_ms: u64,
}

impl Runtime {
    pub fn begin_tool(&self, asked: Arc<ToolRun>, arguments: &Value) -> Result<Begun, Halt> {
        self.reserve_tool_call()?;
        let tool = self.tools().get(&asked.call.name);
        // A case that cans a tool never runs it, whatever the arguments.
        let canned = |tool: &Arc<Tool>| match self.canned(tool, arguments) {
            Some(output) => self.answer(ToolRun::clone(&asked), output.clone(), ToolOrigin::Canned),
            None => self.decline(ToolRun::clone(&asked), NO_RESULT.into()),
        };
        let fault = self.inject_fault(asked.round, &asked.call);
        if let Some(given) = fault.or_else(|| tool.filter(|tool| !tool.responses.is_empty()).map(canned)) {
            let run = ToolRun { result: given.content, is_error: given.is_error, ..ToolRun::default() };
            return Ok(Begun::Answered(Arc::new(run)));
        }
        let recorded = match self.play_tool(&asked)? {
            Lookup::Played(run) => {
                self.used().take_time(run.latency_ms.unwrap_or(0));
                return Ok(Begun::Answered(run));
            }
            Lookup::Run(recorded) => recorded,
        };
        if recorded.is_none() && !tool.is_some_and(|tool| tool.read_only) {
            self.note_start(&asked)?;
        }
        Ok(Begun::Leased(Lease { asked, recorded, at_ms: self.tape.elapsed_ms() }))
    }

    /// `is_json` tells that the output is the JSON of a value, and not text that the tool returned.
    pub fn end_tool(&self, lease: Lease, output: Output, is_json: bool) -> Result<(), Halt> {
        let asked = ToolRun { is_json: Some(is_json), ..Arc::unwrap_or_clone(lease.asked) };
        let run = self.settle(asked, output, lease.at_ms, lease.recorded)?;
        self.used().take_time(run.latency_ms.unwrap_or(0));
        Ok(())
    }

    /// Records that the program ended without saying how the call went.
    pub fn abandon_tool(&self, lease: &Lease) -> Halt {
        let name = &lease.asked.call.name;
        self.fail(
            &lease.asked,
            format!("the program ended while `{name}` was running, so it may or may not have taken effect"),
        )
    }
}
