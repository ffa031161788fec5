//! One message, in a provider's shape or a framework's. Providers' own parts are left to `wire`.

use serde_json::Value;

use super::values::embedded;
use crate::chat::{Json, Message, Native, Part, Protocol, Role};
use crate::wire::lenient::Lenient;
use crate::wire::{self, content};

const CONTENT: &[&str] = &["parts", "contents", "content", "value", "text"];

/// The message inside whatever a framework wraps it in.
pub(super) fn unwrapped(value: &Value) -> &Value {
    let inner = value.either(&["message", "kwargs", "lc_kwargs", "data"]);
    if inner.is_object() && value["role"].is_null() { unwrapped(inner) } else { value }
}

pub(super) fn is_message(value: &Value) -> bool {
    role(speaker(value)).is_some() && !unwrapped(value).either(&[CONTENT, &["tool_calls"]].concat()).is_null()
}

fn speaker(value: &Value) -> &str {
    let inner = value.get("message").filter(|inner| inner.is_object()).unwrap_or(value);
    // A serialised LangChain object names its class last in its `id`.
    let class = inner["id"].as_array().and_then(|path| path.last()).unwrap_or(&Value::Null);
    let places = [unwrapped(value).either(&["role", "type", "from"]), class, &inner["type"]];
    places.into_iter().find_map(Value::as_str).unwrap_or_default()
}

fn role(speaker: &str) -> Option<Role> {
    Some(match speaker.to_ascii_lowercase().trim_end_matches("chunk").trim_end_matches("message") {
        "system" | "developer" => Role::System,
        "user" | "human" => Role::User,
        "assistant" | "ai" | "model" | "gpt" | "chatbot" => Role::Assistant,
        "tool" | "function" | "tool-response" | "ipython" => Role::Tool,
        _ => return None,
    })
}

/// `unnamed` is the role of a message that gives none.
pub(super) fn decode(value: &Value, unnamed: Role) -> Message {
    if let [Value::String(speaker), said] = value.list()
        && let Some(role) = role(speaker)
    {
        return Message::new(role, parts(said));
    }
    if !value.is_object() {
        return Message::new(unnamed, parts(value));
    }
    let (speaker, fields) = (speaker(value), unwrapped(value));
    let is_item = speaker == "reasoning" || speaker.ends_with("_call") || speaker.ends_with("_call_output");
    if is_item && fields["role"].is_null() {
        return wire::decode_item(Protocol::OpenaiResponses, fields);
    }
    let said = fields.either(CONTENT);
    let mut found = Vec::from_iter(content::reasoning(fields.either(&["reasoning_content", "reasoning"])));
    found.extend(parts(said));
    if found.iter().any(|part| matches!(part, Part::ToolResult(_))) {
        return Message::new(Role::Tool, found);
    }
    let role = role(speaker).unwrap_or(if fields["tool_call_id"].is_string() { Role::Tool } else { unnamed });
    if role == Role::Tool {
        let id = fields.either(&["tool_call_id", "toolCallId", "tool_call_ids", "id"]).list().first();
        let is_error = fields["status"] == "error" || fields.either(&["is_error", "error"]) == true;
        let result =
            content::result(id.unwrap_or(&Value::Null), &fields["name"], content::flatten(said), is_error);
        return Message::new(role, vec![result]);
    }
    found.extend(fields["refusal"].word().map(Part::Refusal));
    // LangChain lists again the calls that the content already holds.
    if !found.iter().any(|part| matches!(part, Part::ToolCall(_))) {
        found.extend(listed_calls(fields));
    }
    Message::new(role, found)
}

/// A whole history. The items of one assistant turn become one message, as do its results.
pub(super) fn decode_all(values: &[Value], unnamed: Role) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::new();
    let mut last_was_item = false;
    for value in values {
        let awaits =
            messages.last().is_some_and(|last| last.role == Role::Tool || last.tool_calls().next().is_some());
        // Langfuse puts a tool's name where the role belongs.
        let is_named_tool = awaits && value["role"].as_str().is_some_and(|name| role(name).is_none());
        let mut message = decode(value, if is_named_tool { Role::Tool } else { unnamed });
        if let (true, Some(Part::ToolResult(result))) = (is_named_tool, message.parts.first_mut()) {
            result.name = value["role"].written();
        }
        let is_item = role(speaker(value)).is_none() || message.text().is_empty();
        let joins =
            message.role == Role::Tool || message.role == Role::Assistant && (is_item || last_was_item);
        last_was_item = is_item;
        match messages.last_mut() {
            Some(last) if joins && last.role == message.role => last.parts.append(&mut message.parts),
            _ => messages.push(message),
        }
    }
    for place in 1..messages.len() {
        let (earlier, later) = messages.split_at_mut(place);
        align_ids(&earlier[place - 1], &mut later[0]);
    }
    messages
}

/// Some instrumentations log a Responses call under its item's id and the result under the call's.
/// No provider would take that history, so where no id fits and the counts do, order decides.
fn align_ids(asked: &Message, answer: &mut Message) {
    let ids: Vec<&String> = asked.tool_calls().map(|call| &call.id).filter(|id| !id.is_empty()).collect();
    let is_stray = |id: &String| !id.is_empty() && !ids.contains(&id);
    if answer.tool_results().count() != ids.len() || !answer.tool_results().all(|result| is_stray(&result.id))
    {
        return;
    }
    let results = answer.parts.iter_mut().filter_map(|part| match part {
        Part::ToolResult(result) => Some(result),
        _ => None,
    });
    results.zip(ids).for_each(|(result, id)| result.id.clone_from(id));
}

/// A turn that keeps its Anthropic blocks as they are, signatures and documents included.
pub(super) fn anthropic(role: &str, blocks: &Value) -> Message {
    let item = serde_json::json!({"role": role, "content": blocks});
    let native = Native { protocol: Protocol::Anthropic, items: vec![Json::of(&item)] };
    Message { native: Some(native), ..wire::decode_item(Protocol::Anthropic, &item) }
}

fn listed_calls(fields: &Value) -> Vec<Part> {
    let of = |fields: &Value| {
        let lists = ["tool_calls", "toolCalls", "invalid_tool_calls", "function_call"]
            .map(|name| embedded(&fields[name]));
        lists
            .iter()
            .flat_map(|list| list.list())
            .filter(|listed| listed.is_object())
            .map(call)
            .collect::<Vec<_>>()
    };
    Some(of(fields)).filter(|calls| !calls.is_empty()).unwrap_or_else(|| of(&fields["additional_kwargs"]))
}

fn call(value: &Value) -> Part {
    let value = value.get("tool_call").unwrap_or(value);
    let function =
        Some(value.either(&["function", "custom"])).filter(|inner| inner.is_object()).unwrap_or(value);
    content::call(
        value.either(&["call_id", "id", "toolCallId", "toolUseId"]),
        function.either(&["name", "toolName"]),
        function.either(&["arguments", "args", "input"]),
    )
}

fn result(value: &Value) -> Part {
    let output = value.either(&["response", "result", "output", "content"]);
    // The AI SDK tags an output with its type.
    let tag = output["type"].as_str().filter(|_| output.get("value").is_some());
    let is_error = value["status"] == "error"
        || value.either(&["is_error", "isError"]) == true
        || tag.is_some_and(|tag| tag.starts_with("error"));
    let text = content::flatten(if tag.is_some() { &output["value"] } else { output });
    content::result(
        value.either(&["id", "toolCallId", "toolUseId"]),
        value.either(&["name", "toolName"]),
        text,
        is_error,
    )
}

pub(super) fn parts(said: &Value) -> Vec<Part> {
    said.list().iter().flat_map(part).collect()
}

fn part(block: &Value) -> Vec<Part> {
    let block = block.get("message_content").unwrap_or(block);
    let is_image = block["modality"] == "image" || block["mime_type"].text().starts_with("image/");
    let found = match block["type"].text() {
        "text" if block["content"].is_string() => block["content"].word().map(Part::Text),
        "reasoning" | "thinking" => {
            content::reasoning(block.either(&["content", "text", "thinking", "reasoning", "summary"]))
        }
        "tool_call" | "tool-call" | "function_call" => Some(call(block)),
        "tool_call_response" | "tool-result" => Some(result(block)),
        "uri" if is_image => block["uri"].word().map(Part::Image),
        "blob" if is_image => {
            Some(Part::Image(content::data_url(block["mime_type"].text(), block["content"].text())))
        }
        "image" if block["image"]["image"]["url"].is_string() => {
            block["image"]["image"]["url"].word().map(Part::Image)
        }
        "" if block["toolUse"].is_object() => Some(call(&block["toolUse"])),
        "" if block["toolResult"].is_object() => Some(result(&block["toolResult"])),
        "" if block.is_object() => return wire::decode_item(Protocol::Gemini, block).parts,
        _ => return content::decode(block),
    };
    Vec::from_iter(found)
}
