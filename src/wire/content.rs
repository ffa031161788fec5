//! Content parts. Their shapes do not clash between protocols, and gateways mix them, so one
//! reader serves every protocol that tags its parts with `type`.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::lenient::Lenient;
use crate::chat::{Json, Part, Role, ToolCall, ToolResult};

pub(crate) const PDF: &str = "application/pdf";

/// Reads `content`: null, a string, or a list of parts.
pub(crate) fn decode(content: &Value) -> Vec<Part> {
    content.list().iter().filter_map(decode_part).collect()
}

fn decode_part(part: &Value) -> Option<Part> {
    if part.is_string() {
        return part.word().map(Part::Text);
    }
    let other = || Some(Part::Other(Json::of(part)));
    match part["type"].text() {
        "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" | ""
            if part["text"].is_string() =>
        {
            part["text"].word().map(Part::Text)
        }
        "refusal" => part["refusal"].word().map(Part::Refusal),
        "thinking" => reasoning(&part["thinking"]),
        "image_url" | "input_image" | "image" => image_url(part).map(Part::Image).or_else(other),
        "file" | "input_file" | "document" => pdf(part).or_else(other),
        "tool_use" => Some(call(&part["id"], &part["name"], &part["input"])),
        "tool_result" => {
            let is_error = part["is_error"] == true;
            Some(result(&part["tool_use_id"], &part["name"], flatten(&part["content"]), is_error))
        }
        _ => other(),
    }
}

fn image_url(part: &Value) -> Option<String> {
    let (url, source) = (&part["image_url"], &part["source"]);
    let inline = || Some(data_url(source["media_type"].text(), source["data"].as_str()?));
    url.word().or_else(|| url["url"].word()).or_else(|| source["url"].word()).or_else(inline)
}

/// A PDF that the part itself holds, unless it comes with settings that no other protocol has.
fn pdf(part: &Value) -> Option<Part> {
    let file = ["file", "source"].into_iter().find_map(|key| part.get(key)).unwrap_or(part);
    let bare = || Some((file.either(&["media_type", "mime_type"]).text(), file["data"].as_str()?));
    let (media_type, data) = split_data_url(file["file_data"].text()).or_else(bare)?;
    let name = file["filename"].word().or_else(|| part["title"].word()).unwrap_or_default();
    (media_type == PDF && part.either(&["context", "citations"]).is_null())
        .then(|| Part::Pdf { name, base64: data.into() })
}

/// A PDF as both of OpenAI's protocols take it. They need a name.
pub(super) fn openai_file(name: &str, base64: &str) -> Value {
    json!({"filename": if name.is_empty() { "document.pdf" } else { name }, "file_data": data_url(PDF, base64)})
}

/// Content as one string. What is not text stays visible as JSON.
pub(crate) fn flatten(content: &Value) -> String {
    let is_text = |part: &Value| part["type"].is_string() && part["text"].is_string();
    match content.as_array() {
        Some(parts) if !parts.is_empty() && parts.iter().all(is_text) => {
            parts.iter().map(|part| part["text"].text()).collect::<Vec<_>>().join("\n")
        }
        _ => content.written(),
    }
}

pub(crate) fn reasoning(content: &Value) -> Option<Part> {
    (content.list().iter().any(|part| part != "")).then(|| Part::Reasoning(flatten(content)))
}

pub(crate) fn call(id: &Value, name: &Value, arguments: &Value) -> Part {
    Part::ToolCall(ToolCall { id: id.written(), name: name.written(), arguments: arguments.written() })
}

pub(crate) fn result(id: &Value, name: &Value, content: String, is_error: bool) -> Part {
    Part::ToolResult(ToolResult { id: id.written(), name: name.written(), content, is_error })
}

/// Who speaks, given the role as written and what the message holds.
pub(super) fn role(written: &Value, parts: &[Part]) -> Role {
    match written.text().to_ascii_lowercase().as_str() {
        "system" | "developer" => Role::System,
        "assistant" | "model" | "ai" => Role::Assistant,
        _ if parts.iter().any(|part| matches!(part, Part::ToolResult(_))) => Role::Tool,
        _ => Role::User,
    }
}

pub(crate) fn data_url(media_type: &str, base64: &str) -> String {
    format!("data:{media_type};base64,{base64}")
}

/// A part's visible text. In another protocol's history, a refusal is simply what was said.
pub(crate) fn spoken(part: &Part) -> Option<&str> {
    match part {
        Part::Text(text) | Part::Refusal(text) => Some(text),
        _ => None,
    }
}

/// The parts' visible text, or `None` when none of them is text.
pub(crate) fn speech(parts: &[Part]) -> Option<Cow<'_, str>> {
    parts.iter().filter_map(spoken).map(Cow::from).reduce(|said, more| said + more)
}

/// Text, an image or a PDF as a content part of Chat Completions.
pub(crate) fn chat_part(part: &Part) -> Option<Value> {
    match part {
        Part::Image(url) => Some(json!({"type": "image_url", "image_url": {"url": url}})),
        Part::Pdf { name, base64 } => Some(json!({"type": "file", "file": openai_file(name, base64)})),
        other => spoken(other).map(|text| json!({"type": "text", "text": text})),
    }
}

/// The media type and the content of a base64 `data:` URL.
pub(crate) fn split_data_url(url: &str) -> Option<(&str, &str)> {
    url.strip_prefix("data:")?.split_once(";base64,")
}

/// A call's arguments for the protocols that take nothing but an object.
pub(super) fn arguments_object(call: &ToolCall) -> Value {
    Value::Object(std::mem::take(call.arguments_value().object()))
}
