//! The tool endpoint, which records and replays the functions that a program runs itself.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Session;
use super::session::Mode;
use crate::chat::{Digest, Json, ToolCall};
use crate::runtime::{Begun, Halt};
use crate::tool::Output;
use crate::trace::{Fit, Step, ToolRun, call_identity};
use crate::wire;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Announcement {
    pub names: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Begin {
    pub name: String,
    #[serde(default = "no_arguments")]
    pub arguments: Json,
    /// Any text that changes when the function does.
    code: Option<String>,
}

fn no_arguments() -> Json {
    Json::trusted("{}")
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    call: String,
    #[serde(default)]
    result: Json,
    error: Option<String>,
}

/// What the program is to do about a call.
#[derive(Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub(super) enum Action {
    Run {
        call: String,
    },
    Return {
        result: Json,
        /// The result as text, when it is not known whether the function returned text or a value.
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
    },
    Raise {
        error: String,
    },
}

impl Action {
    fn replaying(run: &ToolRun, result: &str) -> Self {
        if run.is_error {
            return Self::Raise { error: result.to_owned() };
        }
        let is_json = run.is_json.unwrap_or_else(|| result.trim_start().starts_with(['{', '[']));
        let value = is_json.then(|| Json::parse(result).ok()).flatten();
        let text = run.is_json.is_none().then(|| result.to_owned());
        Self::Return { result: value.unwrap_or_else(|| Json::of(result)), text }
    }
}

impl End {
    /// The number of the session that gave the ticket, and the ticket's own.
    pub fn ticket(&self) -> Option<(u64, u64)> {
        let (session, lease) = self.call.split_once('-')?;
        Some((session.parse().ok()?, lease.parse().ok()?))
    }

    /// The output, and whether its text is JSON for a value that was no string.
    fn output(self) -> (Output, bool) {
        let is_error = self.error.is_some();
        let text = self.error.or_else(|| serde_json::from_str(self.result.as_str()).ok());
        let is_json = text.is_none();
        (Output { content: text.unwrap_or_else(|| self.result.to_string()), is_error }, is_json)
    }
}

impl Session {
    /// Some clients run a tool as soon as its call has streamed in. That call is known here only once
    /// the stream has ended, so the tool waits for the streams that offer it.
    pub(super) async fn wait_for_asker(&self, begin: &Begin) {
        let streaming = self.state().streaming.clone();
        for (request, ended) in streaming.iter().filter(|(_, ended)| !ended.is_cancelled()) {
            let tools = request.head().field("tools").map(|tools| wire::decode_tools(&tools.value()));
            let fit = self.state().assembler.fit(&begin.name, begin.arguments.as_str());
            if fit.is_none_or(|fit| fit == Fit::Contrary)
                && tools.iter().flatten().any(|tool| tool.name == begin.name)
            {
                ended.cancelled().await;
            }
        }
    }

    /// What the program is to do, and the step if it was played.
    pub(super) fn begin_tool(
        &self,
        begin: &Begin,
        arguments: &Value,
    ) -> Result<(Action, Option<Step>), Halt> {
        let ticket = fastrand::u64(..);
        // Someone who is debugging a recording is likely to have edited the function.
        let code = begin.code.as_ref().filter(|_| !matches!(self.mode, Mode::Replay { .. }));
        let asked = ToolRun { code: code.map(Digest::of).unwrap_or_default(), ..self.attribute(begin) };
        match self.runtime.tools().begin_own(asked, arguments) {
            Ok(Begun::Played(run)) => {
                let result = self.runtime.with_masks(|masks| masks.reveal_text(&run.result));
                return Ok((Action::replaying(&run, &result), Some(Step::Tool(run))));
            }
            Ok(Begun::Live(lease)) => _ = self.state().leases.insert(ticket, lease),
            Err(halt) => self.tolerate(halt)?,
        }
        Ok((Action::Run { call: format!("{}-{ticket}", self.number) }, None))
    }

    /// The call, as part of the round that asked for it if one did.
    fn attribute(&self, begin: &Begin) -> ToolRun {
        let own =
            ToolCall { id: String::new(), name: begin.name.clone(), arguments: begin.arguments.to_string() };
        let Some((fit, mut run)) = self.state().assembler.claim(&own.name, &own.arguments) else {
            return ToolRun { call: own, ..ToolRun::default() };
        };
        // A recording made before the tool was wrapped knows only the arguments that the model wrote.
        let was_observed = match (&self.mode, run.round) {
            (Mode::Replay { observed, .. }, Some(round)) => {
                observed.contains(&(round, call_identity(&run.call)))
            }
            _ => false,
        };
        if !(fit == Fit::Same || fit == Fit::Within && was_observed) {
            run.call.arguments = own.arguments;
        }
        run
    }

    /// `false` if no such call is running.
    pub(super) fn end_tool(&self, ticket: u64, end: End) -> Result<bool, Halt> {
        let Some(lease) = self.state().leases.remove(&ticket) else {
            // A call whose start could not be written was let run all the same.
            return Ok(matches!(self.mode, Mode::Record(_)) && self.halt().is_some());
        };
        let (output, is_json) = end.output();
        let asked = ToolRun::clone(lease.tool());
        let ran =
            ToolRun { result: output.content, is_error: output.is_error, is_json: Some(is_json), ..asked };
        self.runtime
            .tools()
            .finish_own(&lease, ran)
            .map(drop)
            .or_else(|halt| self.tolerate(halt))
            .map(|()| true)
    }
}
