//! Builds requests as a conversation grows.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use super::codec::Opening;
use super::lenient::{Lenient, entries};
use super::{codec_of, openai_chat, params};
use crate::chat::{Head, History, Json, Message, Model, Part, Protocol, Request, Role};

/// A conversation that is encoded as it grows. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Dialog {
    request: Request,
    /// Present once a tool call has been encoded from its parts.
    calls: Option<Arc<ForeignCalls>>,
}

/// Tool calls that this provider did not issue, and so may not accept as they are.
#[derive(Clone, Debug, Default)]
struct ForeignCalls {
    used_ids: HashSet<String>,
    unanswered: Vec<SentCall>,
}

#[derive(Clone, Debug)]
struct SentCall {
    original_id: String,
    id: String,
    name: String,
}

impl Dialog {
    pub fn new(model: &Model, opening: &Opening<'_>) -> Self {
        let codec = codec_of(model.protocol);
        let layout = codec.layout();
        let (path, mut body) = codec.open(model, opening);
        let mut history = History::default();
        if let Some(system) = opening.system.filter(|text| !text.is_empty()) {
            match layout.system.first() {
                Some(field) => *body.slot(field) = codec.encode_system(system),
                None => history.push(Json::of(&codec.encode_system(system))),
            }
        }
        let tools_off = opening.tools_off && !opening.tools.is_empty();
        let forbidden = ("tool_choice".to_owned(), Value::from("none"));
        let given = opening.params.into_iter().flatten().filter(|(name, value)| match name.as_str() {
            "model" | "stream" => false,
            // Providers reject these in a request that has no tools.
            "tool_choice" | "parallel_tool_calls" if opening.tools.is_empty() => {
                opening.params.is_some_and(|params| params.contains_key("tools"))
            }
            "tool_choice" => !tools_off,
            name => name != layout.history && !value.is_null(),
        });
        for (name, value) in given.chain(tools_off.then_some((&forbidden.0, &forbidden.1))) {
            let (name, value) = codec.adapt_param(model, name, value);
            params::place(&mut body, layout.params, name, value);
        }
        let head = Head {
            model: model.clone(),
            method: "POST".into(),
            path,
            fields: entries(body).map(|(name, value)| (name, Json::of(&value))).collect(),
            history_field: Some(layout.history.into()),
            headers: Vec::new(),
            other_body: None,
        };
        Self::resume(Request::new(head, history))
    }

    /// Carries on from a request that was recorded or parsed.
    pub fn resume(request: Request) -> Self {
        Self { request, calls: None }
    }

    pub fn push(&mut self, message: &Message) {
        let protocol = self.request.model().protocol;
        if message.role == Role::Assistant
            && let Some(calls) = &mut self.calls
        {
            Arc::make_mut(calls).unanswered.clear();
        }
        let Some(native) = message.native.as_ref().filter(|native| native.protocol == protocol) else {
            let message = self.with_accepted_ids(message);
            return codec_of(protocol).encode_message(&message, &mut |item| self.request.history.push(item));
        };
        // Some servers issue calls without ids, and then cannot pair results with them.
        if protocol == Protocol::OpenaiChat && message.tool_calls().any(|call| call.id.is_empty()) {
            let message = self.with_accepted_ids(message);
            let items = native.items.iter().map(|item| openai_chat::with_ids(item, message.tool_calls()));
            return self.request.history.extend(items);
        }
        self.request.history.extend(native.items.iter().cloned());
    }

    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Replaces ids that are missing, repeated or not valid for this provider, in calls and in
    /// their results alike, and names the results.
    fn with_accepted_ids<'a>(&mut self, message: &'a Message) -> Cow<'a, Message> {
        let awaited = self.calls.as_ref().is_some_and(|calls| !calls.unanswered.is_empty());
        if !awaited && message.tool_calls().next().is_none() {
            return Cow::Borrowed(message);
        }
        let (model, position) = (self.request.model(), self.request.history.len());
        let calls = Arc::make_mut(self.calls.get_or_insert_default());
        let mut parts = message.parts.clone();
        for (index, part) in parts.iter_mut().enumerate() {
            match part {
                Part::ToolCall(call) => {
                    let original_id = call.id.clone();
                    let repeated = !call.id.is_empty() && !calls.used_ids.insert(call.id.clone());
                    if repeated || !codec_of(model.protocol).accepts_id(model, &call.id) {
                        // Nine letters and digits suit every provider.
                        call.id = format!("c{position:05}{index:03}");
                    }
                    calls.unanswered.push(SentCall {
                        original_id,
                        id: call.id.clone(),
                        name: call.name.clone(),
                    });
                }
                Part::ToolResult(result) => {
                    if let Some(call) = calls.answer(&result.id, &result.name) {
                        (result.id, result.name) = (call.id, call.name);
                    }
                }
                _ => {}
            }
        }
        Cow::Owned(Message::new(message.role, parts))
    }
}

impl ForeignCalls {
    /// Takes the call that a result answers: the best fit by id, then by name, then the oldest.
    fn answer(&mut self, id: &str, name: &str) -> Option<SentCall> {
        let candidates = self.unanswered.iter().enumerate();
        let (index, _) = candidates
            .filter(|(_, call)| call.original_id == id || call.original_id.is_empty() || id.is_empty())
            .min_by_key(|(_, call)| (call.original_id != id, call.name != name))?;
        Some(self.unanswered.remove(index))
    }
}
