//! What a request asks, in terms that hold across protocols, clients and call ids.

use serde_json::{Map, Value};

use super::Invocation;
use crate::chat::{History, Json, Message, Part, Request, Role};
use crate::wire;

/// Nobody writes more system messages than this before the conversation starts.
const LONGEST_PREAMBLE: usize = 16;

/// One part of a message: what to call it, and its text.
pub(super) type Said = (&'static str, String);

/// The start of the history, which holds any system messages.
pub(super) fn preamble(request: &Request) -> &History {
    let start = request.history.prefix(LONGEST_PREAMBLE);
    let is_system = |item: &&Json| {
        wire::decode_items(request.model().protocol, &[item])
            .iter()
            .all(|message| message.role == Role::System)
    };
    start.prefix(start.items().into_iter().take_while(is_system).count())
}

/// The parameters that bear on the reply, under their neutral names.
pub(super) fn counted_params(mut params: Map<String, Value>) -> Map<String, Value> {
    if let Some(limit) = params.shift_remove("max_completion_tokens") {
        params.insert("max_tokens".into(), limit);
    }
    params.retain(|name, value| !value.is_null() && !wire::BOOKKEEPING_FIELDS.contains(&name.as_str()));
    params
}

/// All but the messages, each with its name.
pub(super) fn settings(request: &Request) -> [Said; 5] {
    let prompt = wire::decode_request(&request.with_history(preamble(request).clone()));
    let sorted = |mut value: Value| {
        value.sort_all_objects();
        value
    };
    let tools = prompt.tools.iter().map(|tool| {
        format!("{}: {}\n{}: {}", tool.name, tool.description, tool.name, sorted(tool.parameters.value()))
    });
    let mut params = counted_params(prompt.params);
    params.sort_keys();
    let params = params.into_iter().map(|(name, value)| {
        let value = value
            .as_f64()
            .filter(|_| value.is_f64())
            .map_or_else(|| sorted(value).to_string(), |number| number.to_string());
        format!("{name}: {value}")
    });
    let headers = request.head().headers.iter().filter(|(name, _)| name != "anthropic-version");
    [
        ("the model", request.model().name.clone()),
        ("the system prompt", prompt.system.unwrap_or_default()),
        ("the tool definitions", lines(tools)),
        ("the parameters", lines(params)),
        ("the headers", lines(headers.map(|(name, value)| format!("{name}: {value}")))),
    ]
}

pub(super) fn lines(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().collect::<Vec<_>>().join("\n")
}

/// What the history holds after its first `skipped` items, and after its system prompt.
pub(super) fn said_since(request: &Request, skipped: usize) -> Vec<Said> {
    let skipped = if skipped == 0 { preamble(request).len() } else { skipped };
    let (_, items) = request.history.since(|start| start.len() <= skipped);
    wire::decode_items(request.model().protocol, &items).iter().flat_map(said_in).collect()
}

/// Reasoning is left out: clients differ in whether they send it back.
pub(super) fn said_in(message: &Message) -> impl Iterator<Item = Said> {
    let speaker = match message.role {
        Role::System => "a system message",
        Role::Assistant => "an assistant message",
        Role::User | Role::Tool => "the user's message",
    };
    message.parts.iter().filter_map(move |part| match part {
        Part::Text(text) | Part::Refusal(text) | Part::Image(text) => {
            (!text.trim().is_empty()).then(|| (speaker, text.clone()))
        }
        Part::Other(block) => Some((speaker, block.to_string())),
        Part::ToolCall(call) => Some(("a tool call", Invocation::of(call).to_string())),
        Part::ToolResult(result) => Some(result_said(&result.content)),
        Part::Reasoning(_) => None,
    })
}

pub(super) fn result_said(result: &str) -> Said {
    ("a tool's result", result.to_owned())
}
