//! The tools that an agent may call.

mod arguments;
mod bash;
mod command;
mod connection_guard;
mod context;
mod definition;
mod fault;
mod imports;
mod mcp;
pub mod process;
mod repair;
mod setting;
mod unread_input;
mod url;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

pub use arguments::{Arguments, BadSchema, COMPLAINT_START};
pub use connection_guard::ConnectionGuard;
pub use context::{ToolContext, WORKSPACE_MARK, WORKSPACE_VARIABLE};
pub use definition::{files_read, scripts_digest, scripts_text};
pub use fault::{Fault, Faults};
pub use mcp::{McpConnections, McpServer, Transport};
pub use repair::{Repaired, Unrepairable, repair};
pub use setting::{ScriptedAnswer, Setting};
pub use workspace::{Disk, FileTool, Tree, Workspace, tidy_path};

use self::context::names_workspace;
use crate::chat::{Digest, Json, ToolSchema, holds};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    pub content: String,
    pub is_error: bool,
}

impl Output {
    /// The model reads these words, so they are part of what is recorded.
    fn failure(what_it_did: &str, said: &str) -> Self {
        let content = match said.trim() {
            "" => format!("The tool {what_it_did}."),
            said => format!("The tool {what_it_did}: {said}"),
        };
        Self { content, is_error: true }
    }
}

/// A canned answer, for calls that hold at least the arguments in `when`.
#[derive(Clone, Debug)]
pub struct Canned {
    pub when: Option<Value>,
    pub output: Output,
    /// How many calls of one trial it answers, where not all.
    pub times: Option<u64>,
}

impl Canned {
    pub fn fits(&self, arguments: &Value) -> bool {
        self.when.as_ref().is_none_or(|when| holds(arguments, when))
    }
}

/// What runs when no canned answer fits.
#[derive(Clone, Debug)]
pub enum Backend {
    Command { argv: Vec<String>, folder: PathBuf },
    Url(String),
    Files(FileTool),
    Bash { is_confined: bool },
    Mcp(Arc<McpServer>),
}

impl Backend {
    /// Whether it runs on this machine, and so can reach a workspace.
    pub fn is_local(&self) -> bool {
        match self {
            Self::Url(_) => false,
            Self::Mcp(server) => matches!(server.transport, Transport::Stdio { .. }),
            _ => true,
        }
    }

    fn needs_workspace(&self) -> bool {
        match self {
            Self::Files(_) | Self::Bash { .. } => true,
            Self::Command { argv, .. } => names_workspace(argv),
            Self::Url(_) | Self::Mcp(_) => false,
        }
    }

    /// What the model is told about a built-in tool.
    pub fn schema(&self) -> Option<ToolSchema> {
        match self {
            Self::Files(tool) => Some(tool.schema()),
            Self::Bash { .. } => Some(bash::schema()),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Tool {
    pub schema: ToolSchema,
    pub responses: Vec<Canned>,
    pub backend: Option<Backend>,
    pub timeout: Duration,
    pub read_only: bool,
    /// Calling it over and over is no sign of being stuck.
    pub polls: bool,
    /// Checks calls against `schema`. Replace the two together.
    pub arguments: Arc<Arguments>,
    pub needs_approval: bool,
    /// Its results are meant to be JSON.
    pub returns_json: bool,
    pub faults: Option<Faults>,
    /// A digest of the backend and the files that it names. Set it from [`Backend::digest`].
    pub definition: Digest,
    /// Stands for the modules that those files import. Set it from [`Backend::code`].
    pub code: Digest,
}

/// The tool could not start, so nothing was measured.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub String);

/// Why a call has no result. The model is not told, and the trial is not measured.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Outage {
    pub cause: String,
    /// The call was sent and not turned away, so it may have taken effect.
    pub may_have_run: bool,
}

impl From<StartError> for Outage {
    fn from(StartError(cause): StartError) -> Self {
        Self { cause, may_have_run: false }
    }
}

impl Tool {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

    /// More than any model's context can hold.
    pub const MAX_OUTPUT_BYTES: usize = 16 << 20;

    /// A tool that takes any arguments and has no answer yet.
    pub fn named(name: &str) -> Self {
        let parameters = Json::trusted(r#"{"type":"object","properties":{}}"#);
        Self {
            schema: ToolSchema { name: name.into(), description: String::new(), parameters },
            responses: Vec::new(),
            backend: None,
            timeout: Self::DEFAULT_TIMEOUT,
            read_only: false,
            polls: false,
            arguments: Arc::default(),
            needs_approval: false,
            returns_json: false,
            faults: None,
            definition: Digest::default(),
            code: Digest::default(),
        }
    }

    /// Whether a call may change something that outlasts the trial.
    pub fn has_lasting_effects(&self) -> bool {
        !self.read_only
            && !matches!(self.backend, Some(Backend::Files(_) | Backend::Bash { is_confined: true }))
    }

    /// Runs the backend. Dropping the future ends any process that it started.
    ///
    /// A tool that fails or prints without end gives an error for the model to read, as does a command
    /// that times out.
    pub async fn run(&self, arguments: &Value, context: ToolContext<'_>) -> Result<Output, Outage> {
        let limits = process::Limits { time: self.timeout, stdout_bytes: Self::MAX_OUTPUT_BYTES };
        // Boxed, so that a trial that only replays does not carry room for these futures.
        match &self.backend {
            Some(Backend::Command { argv, folder }) => {
                Ok(Box::pin(command::run(argv, folder, arguments, context, limits)).await?)
            }
            Some(Backend::Url(address)) => Box::pin(url::post(address, arguments, limits)).await,
            Some(Backend::Bash { is_confined }) => {
                Ok(Box::pin(bash::run(arguments, *is_confined, context, limits)).await?)
            }
            Some(Backend::Mcp(server)) => {
                Box::pin(server.call(&self.schema.name, arguments, context, limits)).await
            }
            Some(Backend::Files(_)) => {
                Err(StartError("a file tool runs on a workspace's tree".into()).into())
            }
            None => Ok(Output::failure("has no result for these arguments", "")),
        }
    }
}

/// The tools of one case.
#[derive(Clone, Debug, Default)]
pub struct Toolbox {
    tools: Vec<Arc<Tool>>,
    schemas: Vec<ToolSchema>,
    pub setting: Setting,
}

impl Toolbox {
    pub fn new(tools: Vec<Arc<Tool>>) -> Self {
        Self::within(Setting::default(), tools)
    }

    /// Where a tool needs a workspace and none is given, it is an empty one.
    pub fn within(mut setting: Setting, tools: Vec<Arc<Tool>>) -> Self {
        let serves_workspace = |server: &Arc<McpServer>| matches!(&server.transport, Transport::Stdio { argv, .. } if names_workspace(argv));
        if tools.iter().flat_map(|tool| &tool.backend).any(Backend::needs_workspace)
            || setting.servers.iter().any(serves_workspace)
        {
            setting.workspace.get_or_insert_default();
        }
        Self { schemas: tools.iter().map(|tool| tool.schema.clone()).collect(), tools, setting }
    }

    /// Finds a schema that is not valid now, rather than after a paid call.
    pub fn check_schemas(&self) -> Result<(), BadSchema> {
        self.tools.iter().try_for_each(|tool| tool.arguments.compile(&tool.schema).map(drop))
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Tool>> {
        self.tools.iter().find(|tool| tool.schema.name == name)
    }

    pub fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    pub fn schemas(&self) -> &[ToolSchema] {
        &self.schemas
    }
}
