//! Gets a real tool's result: from the recording where it can, by running the tool where it may.

use std::sync::Arc;

use serde_json::Value;

use super::workspace::Held;
use super::{Halt, Runtime};
use crate::chat::{Body, Json};
use crate::matching::{Difference, Keys};
use crate::runtime::TapeError;
use crate::tool::{Backend, Output, Tool};
use crate::trace::{FileChange, Step, ToolOrigin, ToolRun};

pub(super) enum Lookup {
    Played(Arc<ToolRun>),
    /// The tool must run. With `--live-tools`, there may be a recorded result to compare with.
    Run(Option<Arc<ToolRun>>),
}

impl Runtime {
    pub(super) async fn play_or_run(
        &self,
        tool: &Tool,
        backend: &Backend,
        mut asked: ToolRun,
        arguments: &Value,
    ) -> Result<Arc<ToolRun>, Halt> {
        let mut held = self.hold_workspace(backend).await;
        asked.definition = match &held {
            // An earlier call that now leaves other files, even with the same result, changes this one's question.
            Some(held) => tool.definition.then(self.tape.with_steps(|steps| held.workspace.digest(steps))),
            None => tool.definition,
        };
        let asked = Arc::new(asked);
        match self.play_tool(&asked)? {
            Lookup::Played(run) => Ok(run),
            Lookup::Run(recorded) => {
                Box::pin(self.run_live(tool, asked, arguments, recorded, held.as_mut())).await
            }
        }
    }

    pub(super) fn play_tool(&self, asked: &Arc<ToolRun>) -> Result<Lookup, Halt> {
        match self.tape.find_tool(asked)? {
            Some(recorded) if !self.services.live_tools => {
                self.tape.keep(Step::Tool(Arc::clone(&recorded)));
                Ok(Lookup::Played(recorded))
            }
            None if !self.services.live_tools && self.services.provider.is_none() => {
                Err(self.tape.explain_tool(asked, &self.services.prices)?.into())
            }
            recorded => self.services.spend_limit.check_open().map(|()| Lookup::Run(recorded)),
        }
    }

    async fn run_live(
        &self,
        tool: &Tool,
        asked: Arc<ToolRun>,
        arguments: &Value,
        recorded: Option<Arc<ToolRun>>,
        held: Option<&mut Held<'_>>,
    ) -> Result<Arc<ToolRun>, Halt> {
        let arguments = Json::of(arguments);
        let arguments =
            self.tape.with_masks(|masks| masks.restore(arguments.as_str())).map_err(TapeError::from)?;
        let arguments = Json::trusted(&arguments).value();
        let at_ms = self.tape.elapsed_ms();
        let begin = || {
            if recorded.is_none() && tool.has_lasting_effects() { self.note_start(&asked) } else { Ok(()) }
        };
        let ran = self.execute(tool, &arguments, held, begin).await?;
        let (output, changes) = ran.map_err(|error| self.fail(&asked, error.0))?;
        self.settle(ToolRun { changes, ..Arc::unwrap_or_clone(asked) }, output, at_ms, recorded)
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
            let Some(difference) = self.tape.with_keys(|keys| difference(keys, &recorded, &run)) else {
                self.tape.keep(Step::Tool(Arc::clone(&recorded)));
                return Ok(recorded);
            };
            let kind = if self.services.provider.is_some() { "rerecorded-tool" } else { "live-tool" };
            self.note(kind, difference.to_string());
        }
        let run = Arc::new(run);
        self.tape.record(Step::Tool(Arc::clone(&run)))?;
        Ok(run)
    }

    /// Writes down that a call is starting, unless an earlier run died during it.
    pub(super) fn note_start(&self, asked: &Arc<ToolRun>) -> Result<(), Halt> {
        if self.tape.was_cut_off(asked)? {
            let message = format!(
                "an earlier run died while `{}` was running with {}, so it may or may not have taken \
                 effect; check, then record again to run it anew",
                asked.call.name, asked.call.arguments
            );
            return Err(self.fail(asked, message));
        }
        Ok(self.tape.record_tool_start(asked)?)
    }

    /// Records that a call gave no result, which leaves the trial unmeasured.
    pub(super) fn fail(&self, asked: &ToolRun, message: String) -> Halt {
        let failed =
            ToolRun { result: message.clone(), is_error: true, origin: ToolOrigin::Failed, ..asked.clone() };
        self.tape.record(Step::Tool(Arc::new(failed))).map_or_else(Halt::from, |_| Halt::Error(message))
    }
}

fn difference(keys: &Keys, recorded: &ToolRun, live: &ToolRun) -> Option<Arc<Difference>> {
    let name = &live.call.name;
    if recorded.is_error != live.is_error || keys.text(&recorded.result) != keys.text(&live.result) {
        return Some(keys.compare_texts(
            format!("the live result of `{name}`"),
            &recorded.result,
            &live.result,
        ));
    }
    let [before, after] = [recorded, live].map(|run| run.changes.iter().map(describe).collect::<String>());
    (keys.text(&before) != keys.text(&after))
        .then(|| keys.compare_texts(format!("what `{name}` does to the workspace"), &before, &after))
}

fn describe(FileChange { path, content, kind }: &FileChange) -> String {
    match content {
        Some(Body::Text(text) | Body::Base64(text)) => format!("{path} ({kind:?}):\n{text}\n"),
        None => format!("{path} is removed\n"),
    }
}
