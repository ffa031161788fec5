//! What a request asks, in terms that hold across protocols, clients and call ids.

use serde_json::{Map, Value};

use crate::chat::{History, Json, Message, Part, Request, Role, ToolCall};
use crate::wire;

/// Nobody writes more system messages than this before the conversation starts.
const LONGEST_PREAMBLE: usize = 16;

pub(super) const SYSTEM_PROMPT: &str = "the system prompt";
pub const TOOL_RESULT: &str = "a tool's result";
const TOOL_CALL: &str = "a tool call";

/// One part of a message: what to call it, and its text.
pub type Said = (&'static str, String);

/// How alike two requests must be to be the same question.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Likeness {
    /// All that is sent counts, whether we know it or not. Recordings are matched this way.
    #[default]
    Sent,
    /// The model, prompt, tools, parameters and messages, in any wire form.
    Meaning,
    /// Only text, tool calls and their results: all that a trace rebuilt from messages holds.
    Messages { with_system_prompt: bool },
}

impl Likeness {
    /// The parts of a request that count. `None` when all of it does.
    pub(super) fn parts(self, request: &Request) -> Option<Vec<Said>> {
        request.head().history_field.as_ref()?;
        match self {
            Self::Sent => None,
            Self::Meaning => Some(settings(request).into_iter().chain(said_since(request, 0)).collect()),
            Self::Messages { with_system_prompt } => {
                let prompt = wire::decode_request(request);
                let system = prompt.system.filter(|_| with_system_prompt).unwrap_or_default();
                let messages = prompt.messages.iter().flat_map(plainly_said_in);
                Some([(SYSTEM_PROMPT, system.trim().to_owned())].into_iter().chain(messages).collect())
            }
        }
    }
}

/// Tracing libraries join a message's texts, trim them and leave out what is not text.
fn plainly_said_in(message: &Message) -> impl Iterator<Item = Said> {
    let results = message.tool_results().map(|result| result_said(result.content.trim()));
    let text = Some(message.text().trim().to_owned()).filter(|text| !text.is_empty());
    let calls = message.tool_calls().map(|call| (TOOL_CALL, call_said(call)));
    results.chain(text.map(|text| (speaker(message.role), text))).chain(calls)
}

/// The start of the history, which holds any system messages.
pub fn preamble(request: &Request) -> &History {
    let start = request.history.prefix(LONGEST_PREAMBLE);
    let is_system = |item: &&Json| {
        wire::decode_items(request.model().protocol, &[item])
            .iter()
            .all(|message| message.role == Role::System)
    };
    start.prefix(start.items().into_iter().take_while(is_system).count())
}

/// The parameters that bear on the reply, under their neutral names.
pub fn counted_params(mut params: Map<String, Value>) -> Map<String, Value> {
    if let Some(limit) = params.shift_remove("max_completion_tokens") {
        params.insert("max_tokens".into(), limit);
    }
    params.retain(|name, value| !value.is_null() && !wire::BOOKKEEPING_FIELDS.contains(&name.as_str()));
    params
}

/// All but the messages, each with its name.
pub fn settings(request: &Request) -> [Said; 5] {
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
        (SYSTEM_PROMPT, prompt.system.unwrap_or_default()),
        ("the tool definitions", lines(tools)),
        ("the parameters", lines(params)),
        ("the headers", lines(headers.map(|(name, value)| format!("{name}: {value}")))),
    ]
}

pub fn lines(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().collect::<Vec<_>>().join("\n")
}

/// What the history holds after its first `skipped` items, and after its system prompt.
pub fn said_since(request: &Request, skipped: usize) -> Vec<Said> {
    let skipped = if skipped == 0 { preamble(request).len() } else { skipped };
    let (_, items) = request.history.since(|start| start.len() <= skipped);
    wire::decode_items(request.model().protocol, &items).iter().flat_map(said_in).collect()
}

/// Reasoning is left out: clients differ in whether they send it back.
pub fn said_in(message: &Message) -> impl Iterator<Item = Said> {
    let speaker = speaker(message.role);
    message.parts.iter().filter_map(move |part| match part {
        Part::Text(text) | Part::Refusal(text) | Part::Image(text) => {
            (!text.trim().is_empty()).then(|| (speaker, text.clone()))
        }
        Part::Pdf { name, base64 } => Some((speaker, format!("the PDF {name}: {base64}"))),
        Part::Other(block) => Some((speaker, block.to_string())),
        Part::ToolCall(call) => Some((TOOL_CALL, call_said(call))),
        Part::ToolResult(result) => Some(result_said(&result.content)),
        Part::Reasoning(_) => None,
    })
}

pub fn result_said(result: &str) -> Said {
    (TOOL_RESULT, result.to_owned())
}

fn call_said(call: &ToolCall) -> String {
    let mut arguments = call.arguments_value();
    arguments.sort_all_objects();
    format!("{} {arguments}", call.name)
}

fn speaker(role: Role) -> &'static str {
    match role {
        Role::System => "a system message",
        Role::Assistant => "an assistant message",
        Role::User | Role::Tool => "the user's message",
    }
}
