//! A pure codec per protocol, in both directions: bytes in, values out.

use serde_json::{Map, Value};

use crate::chat::{Failure, Json, Message, Model, Protocol, Reply, Request, Response, ToolSchema};

/// Top-level body fields that do not change the answer, and so do not count in a match.
pub const BOOKKEEPING_FIELDS: &[&str] = &["user", "metadata", "prompt_cache_key", "safety_identifier"];

/// Whether the string under this key is an id or signature that must come back untouched.
pub fn is_opaque_key(_key: &str) -> bool {
    todo!()
}

/// Whether the value under this key is the user's own data, inside which no key is opaque.
pub fn is_payload_key(_key: &str) -> bool {
    todo!()
}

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

/// A conversation that is encoded as it grows. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Dialog {
    request: Request,
}

impl Dialog {
    pub fn new(_model: &Model, _opening: &Opening<'_>) -> Self {
        todo!()
    }

    pub fn push(&mut self, _message: &Message) {
        todo!()
    }

    pub fn request(&self) -> &Request {
        &self.request
    }
}

/// A request in neutral terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub system: Option<String>,
    pub tools: Vec<ToolSchema>,
    pub params: Map<String, Value>,
    pub stream: bool,
    pub messages: Vec<Message>,
}

pub fn decode_request(_request: &Request) -> Prompt {
    todo!()
}

/// History items as messages, each with its `native` form.
pub fn decode_items(_protocol: Protocol, _items: &[&Json]) -> Vec<Message> {
    todo!()
}

pub fn decode_response(_protocol: Protocol, _response: &Response) -> Result<Reply, Failure> {
    todo!()
}

/// The response that a provider would send for `reply`, streamed if `request` asks for that.
pub fn encode_response(_request: &Request, _reply: &Reply) -> Response {
    todo!()
}
