//! One message, in a provider's shape or a framework's. Providers' own parts are left to `wire`.

use serde_json::{Value, json};

use super::hosted;
use super::values::embedded;
use crate::chat::{Json, Message, Native, Part, Protocol, Role, ToolCall};
use crate::wire::lenient::Lenient;
use crate::wire::{self, content};

const CONTENT: &[&str] = &["parts", "contents", "content", "value", "text"];
const CALL_LISTS: &[&str] = &["tool_calls", "toolCalls", "invalid_tool_calls", "function_call"];
/// The words in the name of a field that holds calls or media.
const CONTENT_WORDS: &[&str] = &["call", "tool", "function", "audio", "image", "video", "file", "attachment"];
/// The words in the name of a field that only describes its message.
const LABEL_WORDS: &[&str] = &[
    "role",
    "type",
    "from",
    "thinking",
    "citation",
    "sources",
    "name",
    "status",
    "reason",
    "model",
    "usage",
    "metadata",
    "time",
    "kwargs",
    "phase",
    "agent",
    "created",
    "logprobs",
    "annotations",
    "provider",
];
/// The parts that hold nothing to read.
const OPAQUE_PARTS: &[&str] =
    &["redacted_thinking", "step-start", "cachePoint", "thoughtSignature", "thought_signature"];

/// The message inside whatever a framework wraps it in.
pub(super) fn unwrapped(value: &Value) -> &Value {
    let inner = value.either(&["message", "kwargs", "lc_kwargs", "data"]);
    if inner.is_object() && value["role"].is_null() { unwrapped(inner) } else { value }
}

pub(super) fn is_message(value: &Value) -> bool {
    role(speaker(value)).is_some() && !unwrapped(value).either(&[CONTENT, &["tool_calls"]].concat()).is_null()
}

/// Whether it has a role that we know, even if it has no content.
pub(super) fn has_role(value: &Value) -> bool {
    role(speaker(value)).is_some()
}

/// Whether it is an item of OpenAI's Responses, which has a type in place of a role.
pub(super) fn is_item(value: &Value) -> bool {
    let fields = unwrapped(value);
    let kind = fields["type"].text();
    fields["role"].is_null()
        && (kind == "reasoning" || kind.ends_with("_call") || kind.ends_with("_call_output"))
}

pub(super) fn speaker(value: &Value) -> &str {
    let inner = value.get("message").filter(|inner| inner.is_object()).unwrap_or(value);
    // A serialised LangChain object names its class last in its `id`.
    let class = inner["id"].as_array().and_then(|path| path.last()).unwrap_or(&Value::Null);
    let places = [unwrapped(value).either(&["role", "type", "from"]), class, &inner["type"]];
    places.into_iter().find_map(Value::as_str).unwrap_or_default()
}

fn role(speaker: &str) -> Option<Role> {
    Some(match speaker.to_ascii_lowercase().trim_end_matches("chunk").trim_end_matches("message") {
        "system" | "developer" => Role::System,
        // smolagents sends its tools' calls and results as text, and all of a step's results in one message.
        "user" | "human" | "tool-response" => Role::User,
        "assistant" | "ai" | "model" | "gpt" | "chatbot" | "tool-call" => Role::Assistant,
        "tool" | "function" | "ipython" => Role::Tool,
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
    if is_item(value) && fields["type"] != "tool_call" {
        return wire::decode_item(Protocol::OpenaiResponses, fields);
    }
    let said = fields.either(CONTENT);
    // Koog logs a call under the role of its result.
    let may_call = role(speaker).unwrap_or(unnamed) != Role::User && fields["tool_call_id"].is_null();
    if let Some(calls) = written_calls(value).or_else(|| may_call.then(|| written_calls(said))?) {
        let mut message = Message::new(Role::Assistant, calls);
        add_calls(&mut message.parts, listed_calls(fields));
        return message;
    }
    let mut found = Vec::from_iter(content::reasoning(fields.either(&["reasoning_content", "reasoning"])));
    found.extend(parts(said));
    if found.iter().any(|part| matches!(part, Part::ToolResult(_))) {
        return Message::new(Role::Tool, found);
    }
    let role = role(speaker).unwrap_or(if fields["tool_call_id"].is_string() { Role::Tool } else { unnamed });
    if role == Role::Tool && hosted::has_providers_block(&found) {
        return Message::new(Role::Assistant, found);
    }
    if role == Role::Tool {
        let id = fields.either(&["tool_call_id", "toolCallId", "tool_call_ids", "id"]).list().first();
        let is_error = fields["status"] == "error" || fields.either(&["is_error", "error"]) == true;
        let said = if said.is_null() { fields.either(&["output", "result", "response"]) } else { said };
        // OpenInference lists AutoGen's results beside their message.
        if said.is_null() && value["function"].is_array() {
            return Message::new(
                role,
                value["function"].list().iter().map(|one| result(&embedded(one))).collect(),
            );
        }
        if let Some(unknown) = unknown_field(fields, &[]).filter(|_| said.is_null()) {
            return Message::new(role, vec![unknown]);
        }
        let result =
            content::result(id.unwrap_or(&Value::Null), &fields["name"], result_text(said), is_error);
        return Message::new(role, vec![result]);
    }
    found.extend(fields["refusal"].word().map(Part::Refusal));
    if role == Role::Assistant {
        found = without_written_blocks(found);
        found.splice(..0, hosted::beside(fields));
        // There AutoGen keeps the text that goes with a call.
        found.extend(value["thought"].word().filter(|_| said.is_null()).map(Part::Text));
    }
    add_calls(&mut found, listed_calls(fields));
    found.extend(unknown_field(fields, &found));
    Message::new(role, found)
}

/// Frameworks list again the calls that the content already holds.
fn add_calls(found: &mut Vec<Part>, mut listed: Vec<Part>) {
    for held in found.iter().filter_map(Part::tool_call) {
        let is_it = |call: &ToolCall| call.name == held.name && (call.id == held.id || held.id.is_empty());
        listed.iter().position(|part| part.tool_call().is_some_and(is_it)).map(|place| listed.remove(place));
    }
    listed.retain(|part| part.tool_call().is_some() || !found.contains(part));
    found.append(&mut listed);
}

/// OpenLLMetry writes each Anthropic block that is no text as JSON in a text part.
fn without_written_blocks(parts: Vec<Part>) -> Vec<Part> {
    let (mut kept, mut calls) = (Vec::new(), Vec::new());
    for part in parts {
        let block = match &part {
            Part::Text(text) if text.starts_with('{') => serde_json::from_str(text).unwrap_or_default(),
            _ => Value::Null,
        };
        match written_calls(&block) {
            Some(written) => calls.extend(written),
            None if block["type"] == "thinking" && block["signature"].is_string() => {
                kept.extend(content::reasoning(&block["thinking"]));
            }
            None => kept.push(part),
        }
    }
    add_calls(&mut kept, calls);
    kept
}

/// A field that may hold what the message says, beside the parts that were `found`.
fn unknown_field(fields: &Value, found: &[Part]) -> Option<Part> {
    let has_calls = found.iter().any(|part| part.tool_call().is_some());
    let (name, value) = fields.as_object()?.iter().find(|(name, value)| {
        let has = |words: &[&str]| words.iter().any(|word| name.to_ascii_lowercase().contains(word));
        let is_nested = value.as_array().is_some_and(|items| !items.is_empty())
            || value.as_object().is_some_and(|fields| !fields.is_empty());
        let is_read = CONTENT.contains(&name.as_str()) || CALL_LISTS.contains(&name.as_str());
        let is_content = match found.is_empty() {
            true => is_nested || value.word().is_some(),
            false if has_calls && has(&CONTENT_WORDS[..3]) => false,
            false => is_nested && has(CONTENT_WORDS) || value[0].is_object(),
        };
        let is_id = name.trim_end_matches('s').to_ascii_lowercase().ends_with("id");
        is_content && !is_read && !is_id && !has(LABEL_WORDS)
    })?;
    Some(Part::Other(Json::of(&json!({ name: value }))))
}

/// Names the first part of a message that has no neutral form, unless its type `is_known`.
pub(super) fn unknown_part(message: &Message, is_known: fn(&str) -> bool) -> Option<String> {
    message.parts.iter().find_map(|part| {
        let Part::Other(block) = part else { return None };
        let block = block.value();
        let mut fields = block.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let (what, name) = match block["type"].as_str() {
            Some(kind) => ("a part of type", kind),
            None if !block.is_object() => return Some("a part that is no object".into()),
            None => ("the field", fields.next()?.0.as_str()),
        };
        (!OPAQUE_PARTS.contains(&name) && !is_known(name)).then(|| format!("{what} `{name}`"))
    })
}

/// The calls that a value consists of, if it is nothing else. It may be JSON in a string.
pub(super) fn written_calls(value: &Value) -> Option<Vec<Part>> {
    let is_call = |call: &Value| {
        let has = |names: &[&str]| !call.either(names).is_null();
        call["type"] == "function" && call["function"].get("arguments").is_some()
            || has(&["toolCallId"]) && has(&["input", "args"]) && !has(&["output", "result", "role"])
            || matches!(call["type"].text(), "tool_use" | "tool_call") && has(&["id"]) && has(&["name"])
    };
    let value = embedded(value);
    let calls = value.list();
    (!calls.is_empty() && calls.iter().all(is_call)).then(|| calls.iter().map(call).collect())
}

/// Content blocks that had to be written as one string, or that stand for a whole reply.
pub(super) fn written_blocks(content: &Value) -> Option<Value> {
    let is_block = |block: &Value| {
        let kinds = ["text", "image", "tool_use", "tool_result", "tool-call", "thinking"];
        kinds.iter().any(|kind| block["type"].text().contains(kind))
            || block.as_object().is_some_and(|fields| fields.len() == 1)
                && !block.either(&["text", "toolUse", "toolResult"]).is_null()
    };
    let blocks = embedded(content);
    blocks
        .as_array()
        .is_some_and(|blocks| !blocks.is_empty() && blocks.iter().all(is_block))
        .then(|| blocks.into_owned())
}

/// A whole history, and a role in it that we do not know. The items of one assistant turn become one
/// message, as do its results.
pub(super) fn decode_all(values: &[Value], unnamed: Role) -> (Vec<Message>, Option<String>) {
    let (mut messages, mut unknown_role) = (Vec::<Message>::new(), None);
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
        if message.role != Role::Tool && !has_role(value) {
            unknown_role = unknown_role.or_else(|| value.either(&["role", "from"]).word());
        }
        let is_item = !has_role(value) || message.text().is_empty();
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
    (messages, unknown_role)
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
    let item = json!({"role": role, "content": blocks});
    let native = Native { protocol: Protocol::Anthropic, items: vec![Json::of(&item)] };
    Message { native: Some(native), ..wire::decode_item(Protocol::Anthropic, &item) }
}

fn listed_calls(fields: &Value) -> Vec<Part> {
    let of = |fields: &Value| {
        let lists: Vec<_> = CALL_LISTS.iter().map(|name| embedded(&fields[*name])).collect();
        let listed = lists.iter().flat_map(|list| list.list()).map(embedded);
        let is_empty = |listed: &Value| matches!(listed.written().as_str(), "" | "null" | "None" | "{}");
        listed.filter(|listed| !is_empty(listed)).map(|listed| call(&listed)).collect::<Vec<_>>()
    };
    Some(of(fields)).filter(|calls| !calls.is_empty()).unwrap_or_else(|| of(&fields["additional_kwargs"]))
}

fn call(value: &Value) -> Part {
    let value = value.get("tool_call").unwrap_or(value);
    let function =
        Some(value.either(&["function", "custom"])).filter(|inner| inner.is_object()).unwrap_or(value);
    let name = function.either(&["name", "toolName", "tool_name"]);
    let arguments = function.either(&["arguments", "args", "input", "parameters"]);
    // Arguments under a name that we do not know must not pass for none.
    let mut fields = function.as_object().into_iter().flatten();
    if !name.is_string() || arguments.is_null() && fields.any(|(_, field)| field.is_object()) {
        return Part::Other(Json::of(&json!({ "tool_calls": [value] })));
    }
    let id = value.either(&["call_id", "id", "toolCallId", "toolUseId", "tool_call_id"]);
    hosted::call(value, id.text(), name.text(), arguments)
        .unwrap_or_else(|| content::call(id, name, arguments))
}

fn result(value: &Value) -> Part {
    let output = value.either(&["response", "result", "output", "content"]);
    // The AI SDK tags an output with its type.
    let tag = output["type"].as_str().filter(|_| output.get("value").is_some());
    let is_error = value["status"] == "error"
        || value.either(&["is_error", "isError"]) == true
        || tag.is_some_and(|tag| tag.starts_with("error"));
    let text = result_text(if tag.is_some() { &output["value"] } else { output });
    let id = value.either(&["call_id", "id", "toolCallId", "toolUseId"]);
    hosted::result(value, id.text(), &text, is_error)
        .unwrap_or_else(|| content::result(id, value.either(&["name", "toolName"]), text, is_error))
}

/// A result as one string. OpenInference and Bedrock have their own blocks for text.
pub(super) fn result_text(output: &Value) -> String {
    let text = |block: &Value| {
        let is_bare = block.as_object().is_some_and(|fields| fields.len() == 1);
        block.get("message_content").unwrap_or(block)["text"].as_str().filter(|_| is_bare).map(str::to_owned)
    };
    let texts = output
        .as_array()
        .filter(|blocks| !blocks.is_empty())
        .and_then(|blocks| blocks.iter().map(text).collect());
    texts.map_or_else(|| content::flatten(output), |texts: Vec<String>| texts.join("\n"))
}

pub(super) fn parts(said: &Value) -> Vec<Part> {
    said.list().iter().flat_map(part).collect()
}

fn part(block: &Value) -> Vec<Part> {
    if block["tool_call"].is_object() {
        return vec![call(block)];
    }
    let block = block.get("message_content").unwrap_or(block);
    let is_image = block["modality"] == "image" || block["mime_type"].text().starts_with("image/");
    let found = match block["type"].text() {
        "text" if block["content"].is_string() => block["content"].word().map(Part::Text),
        "reasoning" | "thinking" => {
            content::reasoning(block.either(&["content", "text", "thinking", "reasoning", "summary"]))
        }
        "Microsoft.Extensions.AI.TextReasoningContent" => content::reasoning(&block["content"]["text"]),
        // OpenInference may only mark the place of a call that it lists apart.
        "tool_use" if block["name"].is_null() => None,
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
