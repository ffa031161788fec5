//! The traits that each protocol implements. All else in `wire` is the same for them all.

use serde_json::{Map, Value};

use super::params::Places;
use crate::chat::{Json, Message, Model, Native, Protocol, Reply, Stop, ToolSchema, Usage};

/// All that a conversation starts with.
#[derive(Clone, Copy, Debug, Default)]
pub struct Opening<'a> {
    pub system: Option<&'a str>,
    pub tools: &'a [ToolSchema],
    /// The tools are still declared, but the model may not call them.
    pub tools_off: bool,
    pub params: Option<&'a Map<String, Value>>,
    pub stream: bool,
}

pub(super) trait Codec: Requests + Replies + Streams + Sync {}

impl<T: Requests + Replies + Streams + Sync> Codec for T {}

/// Where a protocol keeps things in a request body.
pub(super) struct Layout {
    pub history: &'static str,
    /// Each spelling of the system prompt's field, the usual one first. With none, the prompt is
    /// the first item of the history.
    pub system: &'static [&'static str],
    pub params: Places,
}

pub(super) trait Requests {
    fn layout(&self) -> &'static Layout;
    /// The path to post to, and the body before system prompt, parameters and history.
    fn open(&self, model: &Model, opening: &Opening<'_>) -> (String, Value);
    /// The system prompt as the value of its field, or as a history item.
    fn encode_system(&self, text: &str) -> Value {
        text.into()
    }
    /// A parameter whose name or value differs here in more than its place.
    fn adapt_param<'a>(&self, model: &Model, name: &'a str, value: &Value) -> (&'a str, Value);
    /// Whether a tool call may carry this id, which another provider may have issued.
    fn accepts_id(&self, model: &Model, id: &str) -> bool;
    /// A message as history items, from its parts alone.
    fn encode_message(&self, message: &Message, push: &mut dyn FnMut(Json));
    fn decode_item(&self, item: &Value) -> Message;
}

pub(super) trait Replies {
    /// `None` when the body is not a reply in this protocol.
    fn decode_reply(&self, body: &Value) -> Option<Reply>;
    fn decode_usage(&self, usage: &Value) -> Option<Usage>;
    /// The body for a reply, whose turn is given as history items.
    fn encode_reply(&self, reply: &Reply, items: Vec<Value>) -> Value;
    fn encode_error(&self, status: u16, message: &str) -> Value;
}

pub(super) trait Streams {
    /// Whether this event carries some of what the model writes.
    fn has_token(&self, event: &Value) -> bool;
    /// The places in this event that hold more of the reply's visible text.
    fn texts_in<'a>(&self, event: &'a mut Value) -> Vec<&'a mut Value>;
    /// Whether this event closes the stream.
    fn is_last(&self, event: &Value) -> bool;
    /// The body that the same reply has when it is not streamed.
    fn assemble(&self, events: Vec<Value>) -> Assembled;
    /// The reverse of `assemble`.
    fn stream(&self, body: Value) -> String;
}

pub(super) struct Assembled {
    pub body: Value,
    /// The events say that the model finished.
    pub whole: bool,
}

/// A reply that holds `message`. Tool calls are told from the content, since providers often give
/// the same reason for stopping with or without them.
pub(super) fn reply(mut message: Message, protocol: Protocol, items: &[Value], stop: Stop) -> Reply {
    let stop = match stop {
        Stop::Finished if message.refusal().is_some() => Stop::Refused,
        Stop::Finished if message.tool_calls().next().is_some() => Stop::ToolCalls,
        other => other,
    };
    message.native = Some(Native { protocol, items: items.iter().map(Json::of).collect() });
    Reply { message, stop, ..Reply::default() }
}
