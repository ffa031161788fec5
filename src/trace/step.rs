//! The things that happen in a trace.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::chat::{
    Body, Digest, Exchange, FailureKind, Prices, Rates, Reply, Request, ToolCall, ToolSchema, Usage, Usd,
    is_default,
};

/// Tells one paid call from another, and stays with it when a branch copies it.
pub type StepId = u32;

/// `R` is the request's form; the store keeps only what a request adds to earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step<R = Request> {
    /// The user's message that opens a turn.
    Turn(String),
    Round(Arc<Round<R>>),
    /// A tool with side effects began. A `Tool` step follows unless the process died.
    ToolStart(Arc<ToolRun>),
    Tool(Arc<ToolRun>),
    ToolList(Arc<ToolList>),
    Approval(Approval),
    Note(Note),
    Masked(Masked),
    /// The agent's answer that closes a turn.
    Answer(String),
}

impl Step {
    pub fn round(&self) -> Option<&Arc<Round>> {
        match self {
            Self::Round(round) => Some(round),
            _ => None,
        }
    }

    pub fn tool(&self) -> Option<&Arc<ToolRun>> {
        match self {
            Self::Tool(run) => Some(run),
            _ => None,
        }
    }
}

/// Why a model was called.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Agent,
    Planner,
    Merge,
    Critic,
    Router,
    Summary,
    Progress,
    WrapUp,
    Judge,
    SimulatedUser,
    /// A call to the same API that is no conversation: embeddings, model lists, token counts.
    Auxiliary,
}

impl Purpose {
    /// Whether it counts as one of the agent's rounds. The others are counted and priced apart.
    pub fn is_round(self) -> bool {
        !matches!(self, Self::Judge | Self::SimulatedUser | Self::Auxiliary)
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One call to a provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round<R = Request> {
    pub id: StepId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub purpose: Purpose,
    /// Milliseconds since the trace that bought it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_ms: Option<u64>,
    pub request: R,
    pub exchange: Exchange,
    /// The rates in force when it was bought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rates: Option<Rates>,
    /// What it cost when it was bought. `None` means unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Usd>,
}

impl<R> Round<R> {
    /// The same round with its request in another form.
    pub fn try_map_request<New, E>(
        self,
        convert: impl FnOnce(R, &Exchange) -> Result<New, E>,
    ) -> Result<Round<New>, E> {
        let Self { id, purpose, at_ms, request, exchange, rates, cost } = self;
        Ok(Round { id, purpose, at_ms, request: convert(request, &exchange)?, exchange, rates, cost })
    }
}

impl Round {
    /// A round with a fresh id, not yet timed or priced.
    pub fn new(purpose: Purpose, request: Request, exchange: Exchange) -> Self {
        Self { id: fastrand::u32(..), purpose, at_ms: None, request, exchange, rates: None, cost: None }
    }

    pub fn reply(&self) -> Option<&Reply> {
        self.exchange.result.as_ref().ok()
    }

    /// What the agent saw and lived with replays. What stopped the measurement does not.
    pub fn replays(&self) -> bool {
        self.exchange.result.as_ref().err().is_none_or(|failure| failure.kind == FailureKind::ContextOverflow)
    }

    /// Whether the provider turned the call down or never got it, and so billed nothing.
    pub fn was_declined(&self) -> bool {
        let is_rejected = self.exchange.response.as_ref().is_some_and(|response| response.status >= 400);
        self.exchange.received().is_none() && (is_rejected || self.exchange.was_unsent())
    }

    /// `None` means unknown.
    pub fn usage(&self) -> Option<Usage> {
        match self.exchange.received() {
            Some(reply) => reply.usage,
            None => self.was_declined().then(Usage::default),
        }
    }

    /// The rates and cost at the user's own `prices` where they name this model, else as bought.
    pub fn priced(&self, prices: &Prices) -> (Option<Rates>, Option<Usd>) {
        match (prices.get(self.request.model()), self.usage()) {
            (Some(price), Some(usage)) => {
                let rates = price.rates(usage);
                (Some(rates), Some(rates.cost(usage)))
            }
            _ if self.was_declined() => (None, Some(Usd::default())),
            _ => (self.rates, self.cost),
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
    pub call: ToolCall,
    pub result: String,
    #[serde(skip_serializing_if = "is_default")]
    pub is_error: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub origin: ToolOrigin,
    /// For a program's wrapped function: whether `result` is the JSON of what it returned, or the
    /// very text that it returned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_json: Option<bool>,
    /// Stands for the tool's definition, its files and the starting workspace.
    #[serde(skip_serializing_if = "is_default")]
    pub definition: Digest,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_ms: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<FileChange>,
}

/// A change that a tool made to the trial's workspace.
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
    pub tools: Vec<ToolSchema>,
    /// The names of those that it calls free of side effects.
    pub read_only: Vec<String>,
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Masked {
    pub placeholder: String,
    /// 0 for a match of a suite's own pattern, which finds itself again.
    pub len: usize,
    /// 32 bits of the value's digest: too few to recover a key from.
    pub check: u32,
}
