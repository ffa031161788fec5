//! A case's tools: each call is canned, played from the recording, or run for real.

mod unmasked;
mod working_folder;
mod workspace;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use serde_json::Value;

pub use self::working_folder::WorkingFolder;

use self::unmasked::Given;
use self::workspace::HeldWorkspace;
use super::{Begun, Call, Halt, Lease, Runtime};
use crate::chat::{Digest, Digester, Json, ToolCall, ToolResult, ToolSchema};
use crate::tool::{
    Backend, COMPLAINT_START, Disk, Fault, McpConnections, McpServer, Outage, Output, Repaired, Setting,
    Tool, ToolContext, Toolbox, Transport, Unrepairable, repair,
};
use crate::trace::{
    Approval, FileChange, NO_RESULT, NOT_APPROVED, Step, StepId, ToolList, ToolOrigin, ToolRun,
};

/// What one trial's tools keep between calls.
#[derive(Default)]
pub(super) struct ToolState {
    declared: Arc<Toolbox>,
    /// The declared tools with those that their servers listed.
    listed: OnceLock<Toolbox>,
    calls: Occurrences,
    responses: Occurrences,
    /// Before `disk`, so that servers end before their folder goes.
    sessions: McpConnections,
    disk: tokio::sync::Mutex<Option<Disk>>,
    /// Where the user's program runs, if its case has a workspace.
    folder: OnceLock<Arc<WorkingFolder>>,
}

impl ToolState {
    pub fn of(declared: Arc<Toolbox>) -> Self {
        let (listed, calls, responses, sessions, disk, folder) = Default::default();
        Self { declared, listed, calls, responses, sessions, disk, folder }
    }
}

/// How often each call was made. Calls that differ are counted apart, so their order does not matter.
#[derive(Default)]
struct Occurrences(Mutex<HashMap<Digest, u64>>);

impl Occurrences {
    fn count(&self, call: Digest) -> u64 {
        let mut counts = self.0.lock().expect("counting does not panic");
        *counts.entry(call).and_modify(|count| *count += 1).or_insert(1)
    }
}

#[derive(Clone, Copy)]
pub struct Tools<'a> {
    runtime: &'a Runtime,
    state: &'a ToolState,
}

impl<'a> Tools<'a> {
    pub(super) fn of(runtime: &'a Runtime) -> Self {
        Self { runtime, state: &runtime.tool_state }
    }

    fn toolbox(self) -> &'a Toolbox {
        self.state.listed.get().unwrap_or(&self.state.declared)
    }

    pub fn get(self, name: &str) -> Option<&'a Arc<Tool>> {
        self.toolbox().get(name)
    }

    pub fn schemas(self) -> &'a [ToolSchema] {
        self.toolbox().schemas()
    }

    pub fn setting(self) -> &'a Setting {
        &self.state.declared.setting
    }

    /// Call it before the agent starts: the tools of MCP servers are known only once they are listed.
    pub async fn prepare(self) -> Result<(), Halt> {
        let setting = self.setting();
        if let Some(workspace) = setting.workspace.as_ref().filter(|_| self.runtime.can_buy()) {
            // A recording may have masked a secret that is in these files and not in the environment.
            self.runtime.with_masks(|masks| masks.start_with(workspace.start().texts()));
        }
        if setting.servers.is_empty() {
            return Ok(());
        }
        let mut tools = self.state.declared.tools().to_vec();
        for server in &setting.servers {
            let list = Box::pin(self.list(server)).await?;
            for tool in server.tools(&list).map_err(Halt::Fatal)? {
                let name = &tool.schema.name;
                if tools.iter().any(|other| other.schema.name == *name) {
                    return Err(Halt::Fatal(format!(
                        "the MCP server `{}` offers `{name}`, and the suite already has a tool of that name; \
                         choose among the server's tools with `only`",
                        server.name
                    )));
                }
                tools.push(tool);
            }
        }
        self.state.listed.get_or_init(|| Toolbox::within(setting.clone(), tools));
        Ok(())
    }

    async fn list(self, server: &Arc<McpServer>) -> Result<Arc<ToolList>, Halt> {
        let runtime = self.runtime;
        if let Transport::Http { key_variable: Some(variable), .. } = &server.transport
            && let Some(key) = runtime.services.environment.get(variable)
        {
            runtime.with_masks(|masks| masks.add(variable, key));
        }
        let call =
            Call::ToolList { server: server.name.clone(), definition: server.definition, code: server.code };
        let step = match runtime.begin(call)? {
            Begun::Played(step) => step,
            Begun::Live(lease) => {
                let mut held = self.hold_workspace(&Backend::Mcp(Arc::clone(server))).await;
                let disk = held.as_mut().map(HeldWorkspace::lay_out).transpose()?;
                let mut list = server
                    .list(self.tool_context(disk.as_deref()))
                    .await
                    .map_err(|error| Halt::Error(error.0))?;
                if let Some(disk) = disk {
                    list.tools
                        .iter_mut()
                        .for_each(|tool| tool.description = disk.without_path(&tool.description));
                }
                runtime.finish(&lease, Step::ToolList(Arc::new(list)))?
            }
        };
        let Step::ToolList(list) = step else { unreachable!("only a list answers for a server") };
        Ok(list)
    }

    /// Answers a call that `round` asked for. Whatever the model can do something about (an unknown
    /// tool, bad arguments, a denial, a tool's failure) is a result.
    pub async fn call(self, round: StepId, call: &ToolCall) -> Result<ToolResult, Halt> {
        self.runtime.reserve_tool_call()?;
        let mut asked = ToolRun { round: Some(round), call: call.clone(), ..ToolRun::default() };
        let name = &call.name;
        let Some(tool) = self.get(name) else {
            let names: Vec<&str> = self.schemas().iter().map(|tool| tool.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            return Ok(
                self.decline(asked, format!("There is no tool named `{name}`. The tools are: {names}."))
            );
        };
        let arguments = match self.read_arguments(&mut asked.call) {
            Ok(arguments) => arguments,
            Err(reason) => return Ok(self.decline(asked, reason.into())),
        };
        let given = self.unmasked(&asked, &arguments);
        if let Some(complaint) = self.complaint(tool, round, &asked.call, &given)? {
            return Ok(self.decline(asked, complaint));
        }
        if tool.needs_approval && !self.approve(&format!("Run {name} with {arguments}?")).await? {
            return Ok(self.decline(asked, NOT_APPROVED.into()));
        }
        if let Some(fault) = self.inject_fault(tool, &asked) {
            return Ok(fault);
        }
        let result = match (self.canned(tool, &given), &tool.backend) {
            (Some(output), _) => self.answer(asked, output.clone(), ToolOrigin::Canned),
            (None, None) => self.decline(asked, NO_RESULT.into()),
            (None, Some(backend)) => {
                let run = self.play_or_run(tool, backend, asked, &arguments).await?;
                call.result(&run.result, run.is_error)
            }
        };
        Ok(if tool.returns_json && !result.is_error { self.read_json_result(result) } else { result })
    }

    /// Begins a call to a function that the user's program runs itself. If it is played, the function
    /// must not run.
    pub fn begin_own(self, asked: ToolRun, arguments: &Value) -> Result<Begun<Arc<ToolRun>>, Halt> {
        self.runtime.reserve_tool_call()?;
        let tool = self.get(&asked.call.name);
        // A case that cans a tool never runs it, whatever the arguments.
        let canned = |tool: &Arc<Tool>| match self.canned(tool, &self.unmasked(&asked, arguments)) {
            Some(output) => self.answer(asked.clone(), output.clone(), ToolOrigin::Canned),
            None => self.decline(asked.clone(), NO_RESULT.into()),
        };
        let fault = tool.and_then(|tool| self.inject_fault(tool, &asked));
        if let Some(given) = fault.or_else(|| tool.filter(|tool| !tool.responses.is_empty()).map(canned)) {
            let run = ToolRun { result: given.content, is_error: given.is_error, ..ToolRun::default() };
            return Ok(Begun::Played(Arc::new(run)));
        }
        let begun = self.begin_in_folder(asked, tool.is_some_and(|tool| tool.read_only))?;
        if let Begun::Live(lease) = &begun {
            self.runtime.with_masks(|masks| masks.check_restorable(&lease.tool().call.arguments))?;
            if !tool.is_some_and(|tool| tool.read_only) {
                self.runtime.note_tool_start(lease)?;
            }
        }
        Ok(begun)
    }

    /// Answers a call that the loop will not let run.
    pub fn withhold(self, round: StepId, call: &ToolCall, reason: String) -> ToolResult {
        self.decline(ToolRun { round: Some(round), call: call.clone(), ..ToolRun::default() }, reason)
    }

    /// The case's own answer, if it has one, and else that of the recording or a person.
    pub async fn approve(self, question: &str) -> Result<bool, Halt> {
        let Some(granted) = self.scripted_answer(question) else {
            return self.runtime.approve(question).await;
        };
        let by = Approval::BY_CASE.into();
        self.runtime.add(Step::Approval(Approval { question: question.into(), granted, by }));
        Ok(granted)
    }

    async fn play_or_run(
        self,
        tool: &Tool,
        backend: &Backend,
        mut asked: ToolRun,
        arguments: &Value,
    ) -> Result<Arc<ToolRun>, Halt> {
        let mut held = self.hold_workspace(backend).await;
        // An earlier call that now leaves other files, even with the same result, changes this one's question.
        asked.definition = held.as_ref().map_or(tool.definition, |held| tool.definition.then(held.digest()));
        asked.code = tool.code;
        let lease = match self.runtime.begin_tool(asked, tool.read_only)? {
            Begun::Played(run) => return Ok(run),
            Begun::Live(lease) => lease,
        };
        let asked = ToolRun::clone(lease.tool());
        match Box::pin(self.run(tool, &lease, arguments, held.as_mut())).await? {
            Ok((Output { content: result, is_error }, changes)) => {
                self.runtime.finish_tool(&lease, ToolRun { result, is_error, changes, ..asked })
            }
            // Its start stays on record with no result, which keeps the next run from repeating it.
            Err(Outage { cause, may_have_run: true }) if tool.has_lasting_effects() => Err(Halt::Error(
                format!("{cause}, so `{}` may or may not have taken effect", asked.call.name),
            )),
            Err(Outage { cause, .. }) => Err(self.runtime.fail_tool(asked, cause)),
        }
    }

    /// Runs a tool for real, and finds what it changed in the workspace.
    async fn run(
        self,
        tool: &Tool,
        lease: &Lease,
        arguments: &Value,
        held: Option<&mut HeldWorkspace<'_>>,
    ) -> Result<Result<(Output, Vec<FileChange>), Outage>, Halt> {
        let arguments = Json::of(arguments);
        let arguments = self.runtime.with_masks(|masks| masks.restore(arguments.as_str()))?;
        let arguments = Json::trusted(&arguments).value();
        if let (Some(held), Some(Backend::Files(files))) = (&held, &tool.backend) {
            return Ok(Ok(files.run(&held.tree()?, &arguments)));
        }
        let disk = held.map(HeldWorkspace::lay_out).transpose()?;
        // Nothing but the tool is left to fail.
        if tool.has_lasting_effects() {
            self.runtime.note_tool_start(lease)?;
        }
        let ran = tool.run(&arguments, self.tool_context(disk.as_deref())).await;
        let Some(disk) = disk else { return Ok(ran.map(|output| (output, Vec::new()))) };
        Ok(match (ran, disk.changes()) {
            (Err(error), _) => Err(Outage { cause: disk.without_path(&error.cause), ..error }),
            (Ok(output), Ok(changes)) => {
                Ok((Output { content: disk.without_path(&output.content), ..output }, changes))
            }
            (Ok(_), Err(cause)) => {
                let content = format!("The call's changes to the workspace were undone: {cause}");
                Ok((Output { content, is_error: true }, Vec::new()))
            }
        })
    }

    /// The workspace, if the case has one that `backend` can reach.
    async fn hold_workspace(self, backend: &Backend) -> Option<HeldWorkspace<'a>> {
        let workspace = self.setting().workspace.as_ref().filter(|_| backend.is_local())?;
        Some(HeldWorkspace { runtime: self.runtime, workspace, disk: self.state.disk.lock().await })
    }

    fn tool_context<'b>(self, disk: Option<&'b Disk>) -> ToolContext<'b>
    where
        'a: 'b,
    {
        let (environment, sessions) = (&self.runtime.services.environment, &self.state.sessions);
        ToolContext { environment, workspace: disk.map(Disk::path), sessions }
    }

    /// The first canned answer that fits and is not used up.
    fn canned<'t>(self, tool: &'t Tool, given: &Given<'_>) -> Option<&'t Output> {
        let uses = |index: usize| {
            self.state.responses.count(Digest::of(&tool.schema.name).then(Digest(index as u128)))
        };
        let mut fitting = tool.responses.iter().enumerate().filter(|(_, canned)| self.fits(canned, given));
        let found = fitting.find(|(index, canned)| canned.times.is_none_or(|times| uses(*index) <= times));
        found.map(|(_, canned)| &canned.output)
    }

    /// The fault that takes this call's place, if it meets one. The same calls meet one on every run, so
    /// ask once for each call, in a replay too, before looking for a recorded result.
    fn inject_fault(self, tool: &Tool, asked: &ToolRun) -> Option<ToolResult> {
        let (faults, runtime) = (tool.faults?, self.runtime);
        let mut asked = asked.clone();
        runtime.with_masks(|masks| masks.tool_run(&mut asked));
        let arguments = runtime.with_keys(|keys| keys.text(&asked.call.arguments));
        let identity = Digest::of(&asked.call.name).then(arguments);
        let (series, trial) = runtime.tape().sample().unwrap_or_default();
        let sample = Digester::default().digest(series).number(trial.into());
        let fault = faults.draw(sample.digest(identity).number(self.state.calls.count(identity)).finish())?;
        if fault == Fault::Timeout {
            let waited = tool.timeout.as_millis() as u64;
            asked.latency_ms = Some(waited);
            runtime.used().take_time(waited);
        }
        runtime.note("fault", format!("{fault} in `{}`", asked.call.name));
        Some(self.answer(asked, fault.output(tool.timeout), ToolOrigin::Injected))
    }

    fn complaint(
        self,
        tool: &Tool,
        round: StepId,
        call: &ToolCall,
        given: &Given<'_>,
    ) -> Result<Option<String>, Halt> {
        // The schema is part of the round's request, so a call that once got past it still does.
        if tool.backend.is_some() && self.runtime.tape().has_run(round, call) {
            return Ok(None);
        }
        if let Some(run) = &given.recorded {
            let was_refused = run.origin == ToolOrigin::Harness && run.result.starts_with(COMPLAINT_START);
            return Ok(was_refused.then(|| run.result.clone()));
        }
        match tool.arguments.complaint(&tool.schema, &given.arguments) {
            // A server's schema is not the user's to mend, and the server can check for itself.
            Err(_) if matches!(tool.backend, Some(Backend::Mcp(_))) => Ok(None),
            checked => checked.map_err(|error| Halt::Fatal(error.to_string())),
        }
    }

    /// Puts repaired arguments in `call`, so that checks see what the tool was given.
    fn read_arguments(self, call: &mut ToolCall) -> Result<Value, &'static str> {
        let strict = call.parse_arguments().map(|value| Repaired { value, was_damaged: false });
        match strict.or_else(|_| repair(&call.arguments)) {
            Ok(Repaired { value, was_damaged }) if value.is_object() => {
                if was_damaged {
                    self.runtime
                        .note("repair", format!("the arguments of `{}` were not valid JSON", call.name));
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
    fn read_json_result(self, result: ToolResult) -> ToolResult {
        match repair(&result.content) {
            Ok(Repaired { was_damaged: false, .. }) => result,
            Ok(Repaired { value, .. }) => {
                self.runtime.note("repair", format!("the result of `{}` was not valid JSON", result.name));
                ToolResult { content: value.to_string(), ..result }
            }
            Err(cause) => {
                let content = format!("The tool's result is {cause}: {}", result.content);
                ToolResult { content, is_error: true, ..result }
            }
        }
    }

    fn decline(self, asked: ToolRun, reason: String) -> ToolResult {
        self.answer(asked, Output { content: reason, is_error: true }, ToolOrigin::Harness)
    }

    fn answer(self, asked: ToolRun, output: Output, origin: ToolOrigin) -> ToolResult {
        let result = asked.call.result(&output.content, output.is_error);
        let run = ToolRun { result: output.content, is_error: output.is_error, origin, ..asked };
        self.runtime.add(Step::Tool(Arc::new(run)));
        result
    }
}
