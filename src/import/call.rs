//! What every format is read into: a run of model calls, with the tool runs seen beside them.

use std::collections::HashMap;
use std::sync::Arc;

use super::attributes::Attributes;
use super::hosted;
use crate::chat::{Digest, Exchange, History, Json, Message, Protocol, Reply, Request, ToolCall};
use crate::trace::{AgentName, Gap, Note, Place, Purpose, StepId};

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
    /// What the reader found amiss in this run, each with the words that say where.
    pub doubts: Vec<(Gap, String)>,
    /// The keys of the spans that only repeat a call, which a poorer reading may have taken for rounds.
    pub repeats: Vec<String>,
    /// Values that the source shows to be credentials.
    pub secrets: Vec<String>,
}

/// One model call. Whatever the source does not say stays empty.
#[derive(Clone, Default)]
pub(super) struct Call {
    /// Tells it from the run's other calls.
    pub key: String,
    /// The id that it has in a stored trace, where its key is no longer known.
    pub stored_id: Option<StepId>,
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
    /// The input was bare text, with no roles.
    pub is_flat: bool,
    /// Names something in the input that was not understood.
    pub unread_input: Option<Arc<str>>,
    pub unread_output: Option<String>,
    /// The request asked for several replies.
    pub has_choices: bool,
    /// It stands for earlier calls too, which the source does not count.
    pub hides_rounds: bool,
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
    /// No reply is meant to ask for it, as with a text loop's action.
    pub stands_alone: bool,
}

fn fill<T>(own: &mut Option<T>, other: Option<T>) {
    *own = own.take().or(other);
}

impl Call {
    /// Whether the source shows anything that came back.
    pub fn is_answered(&self) -> bool {
        self.output.is_some() || self.reply.usage.is_some() || self.error.is_some()
    }

    pub fn has_input(&self) -> bool {
        !self.thread.is_empty() || self.system.is_some()
    }

    pub fn request_alone(&self) -> Self {
        let (output, unread_output, reply, error, status) = Default::default();
        Self { output, unread_output, reply, error, status, ..self.clone() }
    }

    /// Takes what it lacks from another account of the same call, and the messages that are better there.
    pub fn complete_from(&mut self, mut other: Self) {
        let input_rank = |call: &Self| (!call.thread.is_empty(), !call.is_flat, call.unread_input.is_none());
        if input_rank(&other) > input_rank(self) && !other.thread.is_empty() {
            (self.thread, self.is_flat, self.unread_input) =
                (other.thread, other.is_flat, other.unread_input);
            self.system = other.system.take().or(self.system.take());
        } else if self.thread.is_empty() {
            fill(&mut self.unread_input, other.unread_input);
        }
        let output_rank = |output: &Option<Message>, unread: &Option<String>| {
            output.as_ref().map(|said| {
                let (is_hosted, calls) =
                    (hosted::has_providers_block(&said.parts), said.tool_calls().count());
                (is_hosted, calls, !said.parts.is_empty(), unread.is_none())
            })
        };
        if output_rank(&other.output, &other.unread_output) > output_rank(&self.output, &self.unread_output) {
            (self.output, self.unread_output) = (other.output, other.unread_output);
        } else if self.output.is_none() {
            fill(&mut self.unread_output, other.unread_output);
        }
        // A price that was worked out from other counts is not this call's.
        if self.reply.usage.zip(other.reply.usage).is_none_or(|(own, other)| own.total() == other.total()) {
            fill(&mut self.reply.billed, other.reply.billed);
        }
        if self.reply.surcharges == Default::default() {
            self.reply.surcharges = other.reply.surcharges;
        }
        self.hides_rounds |= other.hides_rounds;
        fill(&mut self.agent, other.agent);
        fill(&mut self.provider, other.provider);
        fill(&mut self.host, other.host);
        fill(&mut self.model, other.model);
        fill(&mut self.protocol, other.protocol);
        fill(&mut self.system, other.system);
        fill(&mut self.tools, other.tools);
        fill(&mut self.params, other.params);
        fill(&mut self.error, other.error);
        fill(&mut self.status, other.status);
        fill(&mut self.reply.usage, other.reply.usage);
        fill(&mut self.reply.model, other.reply.model);
        fill(&mut self.reply.id, other.reply.id);
        fill(&mut self.reply.stop_reason, other.reply.stop_reason);
        if self.purpose == Purpose::Agent {
            self.purpose = other.purpose;
        }
    }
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
