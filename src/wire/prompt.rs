//! Reads requests, whoever wrote them, in neutral terms.

use serde_json::{Map, Value, json};

use super::lenient::Lenient;
use super::{codec_of, params, previous_response_id};
use crate::chat::{Json, Message, Native, Protocol, Request, Role, ToolSchema};
use crate::trace::{AgentName, Input, Place, Step, Turns, derived_agent_name};

/// A request in neutral terms.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prompt {
    pub system: Option<String>,
    /// The tools that the client runs. A provider's own tools stay in `params`, under `tools`.
    pub tools: Vec<ToolSchema>,
    pub params: Map<String, Value>,
    pub stream: bool,
    pub messages: Vec<Message>,
}

/// Reads what a request asks, whichever protocol it is in.
pub fn decode_request(request: &Request) -> Prompt {
    let protocol = request.model().protocol;
    let layout = codec_of(protocol).layout();
    let fields = request.head().fields.iter();
    let mut body: Value = fields.map(|(name, value)| (name.clone(), value.value())).collect();

    let mut messages = decode_items(protocol, &request.history.items());
    let leading = messages.iter().take_while(|message| message.role == Role::System).count();
    let declared = layout.system.iter().map(|field| body.extract(field));
    let mut system: Vec<String> = declared.flat_map(|value| paragraphs(&value)).collect();
    system.extend(messages.drain(..leading).map(|message| message.text()));

    let declared = body.extract("tools");
    let mut tools = decode_tools(&declared);
    tools.extend(decode_tools(&body.extract("functions")));
    let built_in: Vec<_> = declared.list().iter().filter(|tool| decode_tools(tool).is_empty()).collect();
    if !built_in.is_empty() {
        *body.slot("tools") = json!(built_in);
    }
    body.object().retain(|name, _| !matches!(name.as_str(), "model" | "stream" | "stream_options"));
    Prompt {
        system: (!system.is_empty()).then(|| system.join("\n\n")),
        tools,
        params: params::gather(body, layout.params),
        stream: is_streamed(request),
        messages,
    }
}

/// A request as the assembler reads it.
pub fn input(request: &Request) -> Input<'_> {
    Input {
        history: &request.history,
        protocol: request.model().protocol,
        decode: decode_items,
        previous_reply: previous_response_id(request),
        place: Place::Unknown,
    }
}

/// The turns and the outcome that the requests among `steps` show.
pub fn turns(steps: &[Step]) -> Turns {
    Turns::of(steps, |round| input(&round.request))
}

/// The name that a request's prompt and tools give its agent. The messages are not decoded.
pub fn agent_name(request: &Request) -> AgentName {
    let Prompt { system, tools, .. } =
        decode_request(&request.with_history(request.history.prefix(1).clone()));
    derived_agent_name(&system.unwrap_or_default(), tools.iter().map(|tool| tool.name.as_str()))
}

/// The texts of a system prompt: a string, a list of blocks, or Gemini's content.
fn paragraphs(system: &Value) -> Vec<String> {
    let blocks = system.get("parts").unwrap_or(system).list().iter();
    blocks.filter_map(|block| block.word().or_else(|| block["text"].word())).collect()
}

/// Whether the request asks for its reply as a stream.
pub fn is_streamed(request: &Request) -> bool {
    let head = request.head();
    head.field("stream").is_some_and(|value| value.as_str() == "true")
        || head.path.contains(":streamGenerateContent")
}

/// History items as messages, each with its `native` form. The items may start anywhere in a
/// history. Consecutive tool results become one message, as do the items of one assistant turn.
pub fn decode_items(protocol: Protocol, items: &[&Json]) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    for &item in items {
        let mut message = codec_of(protocol).decode_item(&item.value());
        let joins =
            message.role == Role::Tool || (message.role == Role::Assistant && protocol.splits_replies());
        match messages.last_mut() {
            Some(Message { role, parts, native: Some(native) }) if joins && *role == message.role => {
                parts.append(&mut message.parts);
                native.items.push(item.clone());
            }
            _ => {
                message.native = Some(Native { protocol, items: vec![item.clone()] });
                messages.push(message);
            }
        }
    }
    messages
}

/// One history item in neutral terms alone.
pub(crate) fn decode_item(protocol: Protocol, item: &Value) -> Message {
    codec_of(protocol).decode_item(item)
}

/// The client's tools in a tool list of any protocol; their shapes tell them apart.
pub fn decode_tools(tools: &Value) -> Vec<ToolSchema> {
    let declarations = tools.list().iter().flat_map(|tool| {
        let nested = tool.either(&["function", "custom", "functionDeclarations", "function_declarations"]);
        match tool["type"].text() {
            _ if !nested.is_null() => nested.list(),
            "" | "function" | "custom" => std::slice::from_ref(tool),
            _ => &[],
        }
    });
    declarations.filter_map(decode_tool).collect()
}

fn decode_tool(tool: &Value) -> Option<ToolSchema> {
    let schema =
        tool.either(&["parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema"]);
    let mut schema =
        if schema.is_object() { schema.clone() } else { json!({"type": "object", "properties": {}}) };
    lower_types(&mut schema);
    Some(ToolSchema {
        name: tool["name"].word()?,
        description: tool["description"].written(),
        parameters: Json::of(&schema),
    })
}

/// Gemini's own schema dialect writes `OBJECT` where JSON Schema needs `object`.
fn lower_types(schema: &mut Value) {
    for (keyword, value) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), value) {
            ("type", Value::String(name)) => name.make_ascii_lowercase(),
            ("properties", Value::Object(schemas)) => schemas.values_mut().for_each(lower_types),
            ("anyOf", Value::Array(schemas)) => schemas.iter_mut().for_each(lower_types),
            ("items", schema) => lower_types(schema),
            _ => {}
        }
    }
}
