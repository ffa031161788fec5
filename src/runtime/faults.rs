//! Injects a suite's faults, in the same calls on every run.

use std::collections::HashMap;
use std::sync::Mutex;

use super::Runtime;
use crate::chat::{Digest, Digester, ToolCall, ToolResult};
use crate::tool::Fault;
use crate::trace::{StepId, ToolOrigin, ToolRun};

/// How often each call was made. Calls that differ are counted apart, so their order does not matter.
#[derive(Default)]
pub(super) struct Occurrences(Mutex<HashMap<Digest, u64>>);

impl Occurrences {
    pub fn count(&self, call: Digest) -> u64 {
        let mut counts = self.0.lock().expect("counting does not panic");
        *counts.entry(call).and_modify(|count| *count += 1).or_insert(1)
    }
}

impl Runtime {
    /// The fault that takes this call's place, if it meets one; the trace then has its step and its note.
    /// Ask once for each call, in a replay too, before looking for a recorded result.
    pub fn inject_fault(&self, round: Option<StepId>, call: &ToolCall) -> Option<ToolResult> {
        let tool = self.tools().get(&call.name)?;
        let faults = tool.faults?;
        let mut asked = ToolRun { round, call: call.clone(), ..ToolRun::default() };
        self.tape.with_masks(|masks| masks.tool_run(&mut asked));
        let arguments = self.tape.with_keys(|keys| keys.text(&asked.call.arguments));
        let identity = Digest::of(&call.name).then(arguments);
        let (series, trial) = self.tape.sample().unwrap_or_default();
        let sample = Digester::default().digest(series).number(trial.into());
        let fault =
            faults.draw(sample.digest(identity).number(self.tool_state.calls.count(identity)).finish())?;
        if fault == Fault::Timeout {
            let waited = tool.timeout.as_millis() as u64;
            asked.latency_ms = Some(waited);
            self.used().take_time(waited);
        }
        self.note("fault", format!("{fault} in `{}`", call.name));
        Some(self.answer(asked, fault.output(tool.timeout), ToolOrigin::Injected))
    }
}
