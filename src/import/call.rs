//! What every format is read into: a run of model calls, with the tool runs seen beside them.

use std::collections::HashMap;

use super::attributes::Attributes;
use crate::chat::{Digest, Exchange, History, Json, Message, Protocol, Reply, Request, ToolCall, Usage};
use crate::trace::{AgentName, Gap, Note, Place, Purpose};

/// One trace as its source tells it.
#[derive(Default)]
pub(super) struct Run {
    pub format: &'static str,
    /// Stays the same when the run is exported again, even if it has grown.
    pub identity: Digest,
    pub conversation: Option<String>,
    /// In the order that they began.
    pub calls: Vec<Call>,
    pub tools: Vec<ToolEvent>,
    /// What was said after the last reply.
    pub ending: Vec<Message>,
    pub error: Option<String>,
    pub notes: Vec<Note>,
    pub attributes: Attributes,
    /// What the format is known to leave out. The builder finds the rest.
    pub gaps: Vec<Gap>,
    /// Values that the source shows to be credentials.
    pub secrets: Vec<String>,
}

/// One model call. Whatever the source does not say stays empty.
#[derive(Clone, Default)]
pub(super) struct Call {
    /// Tells it from the run's other calls.
    pub key: String,
    pub purpose: Purpose,
    /// The name that the source gives its agent.
    pub agent: Option<AgentName>,
    /// Nanoseconds since the Unix epoch.
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub provider: Option<String>,
    pub host: Option<String>,
    pub model: Option<String>,
    pub protocol: Option<Protocol>,
    /// A string, a list of `ToolSchema` and an object, each shared with the calls that repeat it.
    pub system: Option<Json>,
    pub tools: Option<Json>,
    pub params: Option<Json>,
    /// The messages after the system prompt, as [`Pool::extend`] writes them.
    pub thread: History,
    /// What the model said. It becomes the message of `reply`.
    pub output: Option<Message>,
    pub reply: Reply,
    pub error: Option<String>,
    pub status: Option<u16>,
    pub place: Place,
    /// The call as it crossed the wire, where the source kept that.
    pub wire: Option<Box<(Request, Exchange)>>,
}

/// A tool run that the source recorded apart from the messages.
#[derive(Clone, Default)]
pub(super) struct ToolEvent {
    pub call: ToolCall,
    pub result: Option<String>,
    pub is_error: bool,
    pub start: Option<i64>,
    pub end: Option<i64>,
    pub agent: Option<AgentName>,
    /// It counts as a call even if no reply asks for it, as with a text loop's action.
    pub stands_alone: bool,
}

fn fill<T>(own: &mut Option<T>, other: Option<T>) {
    *own = own.take().or(other);
}

impl Call {
    /// Takes what it lacks from another account of the same call.
    pub fn complete_from(&mut self, other: Self) {
        fill(&mut self.agent, other.agent);
        fill(&mut self.provider, other.provider);
        fill(&mut self.host, other.host);
        fill(&mut self.model, other.model);
        fill(&mut self.protocol, other.protocol);
        fill(&mut self.system, other.system);
        fill(&mut self.tools, other.tools);
        fill(&mut self.params, other.params);
        fill(&mut self.output, other.output);
        fill(&mut self.error, other.error);
        fill(&mut self.status, other.status);
        fill(&mut self.reply.usage, other.reply.usage);
        fill(&mut self.reply.billed, other.reply.billed);
        fill(&mut self.reply.model, other.reply.model);
        fill(&mut self.reply.id, other.reply.id);
        fill(&mut self.reply.stop_reason, other.reply.stop_reason);
        if self.thread.is_empty() {
            self.thread = other.thread;
        }
        if self.purpose == Purpose::Agent {
            self.purpose = other.purpose;
        }
    }
}

/// Counts in our convention. Zeros mean that nobody counted, and an input smaller than its cached
/// part must have left that part out.
pub(super) fn counted(mut usage: Usage) -> Option<Usage> {
    let cached = usage.cache_read.saturating_add(usage.cache_write);
    if cached > usage.input {
        usage.input = usage.input.saturating_add(cached);
    }
    if usage.reasoning > usage.output {
        usage.output = usage.output.saturating_add(usage.reasoning);
    }
    Some(usage).filter(|usage| usage.total() > 0)
}

/// Keeps one copy of the prompts and histories that a source repeats for every call.
#[derive(Default)]
pub(super) struct Pool {
    pieces: HashMap<Digest, Json>,
    threads: HashMap<Digest, History>,
}

impl Pool {
    pub fn share(&mut self, value: &impl serde::Serialize) -> Json {
        let json = Json::of(value);
        self.pieces.entry(json.digest()).or_insert(json).clone()
    }

    pub fn extend(&mut self, thread: &mut History, message: &Message) {
        thread.push(self.share(message));
        *thread = self.threads.entry(thread.digest()).or_insert_with(|| thread.clone()).clone();
    }
}

/// Reads back what [`Pool`] holds.
pub(super) fn unshared<T: serde::de::DeserializeOwned + Default>(json: &Json) -> T {
    serde_json::from_str(json.as_str()).unwrap_or_default()
}
