//! The things that happen in a trace.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::ModelCall;
use crate::chat::{Body, Digest, Request, ToolCall, ToolSchema, is_default};

/// Tells one paid call from another, and stays with it when a branch copies it.
pub type StepId = u32;

/// Tells a trace's agents apart. The built-in loops give none.
pub type AgentName = Arc<str>;

/// `R` is the request's form; the store keeps only what a request adds to earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step<R = Request> {
    /// The user's message that opens a turn.
    Turn(String),
    #[serde(rename = "round")]
    Model(Arc<ModelCall<R>>),
    /// A tool with side effects began. A `Tool` step follows unless the process died.
    ToolStart(Arc<ToolRun>),
    Tool(Arc<ToolRun>),
    ToolList(Arc<ToolList>),
    /// What the user's program did to its workspace, beyond what earlier steps say.
    Files(Vec<FileChange>),
    /// When the user's program took up a turn and when it answered, in milliseconds since the trace began.
    Work {
        at_ms: u64,
        end_ms: u64,
    },
    Approval(Approval),
    Note(Note),
    Masked(Masked),
    Verdict(KeptVerdict),
    /// The agent's answer that closes a turn.
    Answer(String),
}

impl Step {
    pub fn model_call(&self) -> Option<&Arc<ModelCall>> {
        match self {
            Self::Model(round) => Some(round),
            _ => None,
        }
    }

    /// Its model call, if that is one of the agent's rounds.
    pub fn round(&self) -> Option<&Arc<ModelCall>> {
        self.model_call().filter(|call| call.purpose.is_round())
    }

    pub fn tool(&self) -> Option<&Arc<ToolRun>> {
        match self {
            Self::Tool(run) => Some(run),
            _ => None,
        }
    }

    /// Whether the check with this key passed, if this step tells.
    pub fn verdict_of(&self, key: Digest) -> Option<KeptVerdict> {
        match self {
            Self::Verdict(kept) if kept.key == key => Some(*kept),
            _ => None,
        }
    }

    /// In milliseconds since the trace began.
    pub fn ended_ms(&self) -> Option<u64> {
        self.model_call().map_or_else(|| self.tool()?.ended_ms(), |call| call.ended_ms())
    }

    /// When it began and ended. Format 1 has no such times for a model call.
    pub fn span_ms(&self) -> Option<(u64, u64)> {
        match self {
            Self::Model(call) => call.at_ms.zip(call.end_ms),
            Self::Tool(run) => run.at_ms.zip(run.ended_ms()),
            _ => None,
        }
    }

    /// Why a call gave no result.
    pub fn error(&self) -> Option<&str> {
        match self {
            Self::Model(call) => Some(&call.failure()?.message),
            Self::Tool(run) if run.origin == ToolOrigin::Failed => Some(&run.result),
            _ => None,
        }
    }
}

/// Where a tool's result came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolOrigin {
    /// The tool ran under the harness, so replay can stand in for it.
    #[default]
    Run,
    Canned,
    /// Read from a later request or an imported file: the program ran the tool itself.
    Observed,
    /// One of the provider's own tools, read from the reply.
    Provider,
    /// The harness answered: an unknown tool, bad arguments, a denied approval.
    Harness,
    /// A fault that the suite injected.
    Injected,
    /// The tool could not start or its outcome is unknown; `result` says why. Never replayed.
    Failed,
}

/// One tool call with its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolRun {
    /// The round that asked for it; `None` when a program called it of its own accord.
    pub round: Option<StepId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentName>,
    pub call: ToolCall,
    pub result: String,
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub origin: ToolOrigin,
    /// Its caller went away before it had a result. Its origin is then `Failed`.
    #[serde(skip_serializing_if = "is_default")]
    pub is_cancelled: bool,
    /// For a program's wrapped function: whether `result` is the JSON of what it returned, or the
    /// very text that it returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_json: Option<bool>,
    /// Stands for the tool's definition, its files and the starting workspace.
    #[serde(skip_serializing_if = "is_default")]
    pub definition: Digest,
    /// Stands for the modules that its script imports, or the source of a wrapped function.
    #[serde(skip_serializing_if = "is_default")]
    pub code: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FileChange>,
}

/// Code that either side does not know, as in format 1, cannot be told apart.
fn is_same_code(recorded: Digest, present: Digest) -> bool {
    recorded == present || [recorded, present].contains(&Digest::default())
}

impl ToolRun {
    /// Whether the tool that ran is the one that `asked` would run.
    pub fn has_same_tool(&self, asked: &Self) -> bool {
        self.definition == asked.definition && is_same_code(self.code, asked.code)
    }

    pub fn ended_ms(&self) -> Option<u64> {
        self.at_ms?.checked_add(self.latency_ms?)
    }
}

/// A change that a tool or a program made to the trial's workspace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace, with `/` between its parts.
    pub path: String,
    /// `None` when the file was removed.
    pub content: Option<Body>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: FileKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    #[default]
    Plain,
    Executable,
    /// Its content is empty.
    Folder,
    /// Its content is the path that it points to.
    Link,
}

/// The tools that an MCP server offered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolList {
    pub server: String,
    /// Stands for the server's command and files, or its address.
    pub definition: Digest,
    /// Stands for the modules that its files import.
    #[serde(default, skip_serializing_if = "is_default")]
    pub code: Digest,
    pub tools: Vec<ToolSchema>,
    /// The names of those that it calls free of side effects.
    pub read_only: Vec<String>,
}

impl ToolList {
    pub fn is_of(&self, server: &str, definition: Digest, code: Digest) -> bool {
        self.server == server && self.definition == definition && is_same_code(self.code, code)
    }
}

/// A person's or a script's yes or no.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub question: String,
    pub granted: bool,
    /// `case`, `terminal` or `nobody`.
    pub by: String,
}

impl Approval {
    /// Such an answer is evaluated on every run, and never replayed.
    pub const BY_CASE: &str = "case";
}

/// Something that the harness did and that a reader should know, such as a repair or a fallback.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub kind: String,
    pub text: String,
}

/// Lets a replay with no keys recognise a value that was masked, without holding the value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Masked {
    pub placeholder: String,
    /// The length of a long key in bytes. 0 for a value that someone could guess.
    pub len: usize,
    /// 32 bits of a long key's digest, or at most 8 of a guessable value's: too few to recover either.
    pub check: u32,
    /// The value's length in characters. Format 1 lacks it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chars: usize,
    /// In place of `check`, for a guessable value that someone can edit: a sum that small edits always change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sum: Option<u8>,
    /// It is the whole value of the environment variable that the placeholder names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_variable: bool,
}

/// How a check came out on the real values, for the replays that have only their placeholders.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeptVerdict {
    /// Stands for the check, the trial and the masked text that the check read.
    pub key: Digest,
    pub passed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
}
