//! Carries a history into another protocol.

use serde_json::{Value, json};

use super::{OwnTurns, Report};
use crate::chat::{Json, Message, Part, Protocol, Request, Role, ToolCall};
use crate::wire::lenient::Lenient;
use crate::wire::provider_tools::kind;
use crate::wire::{Dialog, decode_item};

pub(in crate::wire) const FOREIGN_REASONING: &str = "another model's reasoning is left out of the history";

/// Whether a block is reasoning that only its vendor can read.
pub(in crate::wire) fn is_reasoning_state(block: &Value) -> bool {
    matches!(kind(block), "redacted_thinking" | "thoughtSignature" | "thought_signature")
}

/// Whether a call's arguments are any text, and not an object.
pub(in crate::wire) fn takes_any_arguments(protocol: Protocol) -> bool {
    is_openai(protocol)
}

pub(super) fn is_openai(protocol: Protocol) -> bool {
    matches!(protocol, Protocol::OpenaiChat | Protocol::OpenaiResponses)
}

/// Notes what the neutral form does not show.
pub(super) fn note_unread(request: &Request, report: &mut Report) {
    let fields = request.head().fields.iter().map(|(_, value)| value);
    let is_marked = |json: &Json| {
        ["\"cache_control\"", "\"prompt_cache_breakpoint\""].iter().any(|it| json.as_str().contains(it))
    };
    let pieces: Vec<&Json> = fields.chain(request.history.items()).collect();
    if pieces.iter().any(|json| json.value() == json.as_str()) {
        report.cannot_carry("JSON that is nested too deeply or is not valid Unicode".into());
    }
    for (name, _) in request.head().headers.iter().filter(|(name, _)| name.ends_with("-beta")) {
        report.losses.add(format!("the header `{name}` is left out"));
    }
    if pieces.into_iter().any(is_marked) {
        report.losses.add("the marks for the prompt cache are left out");
    }
}

pub(super) fn carry(
    messages: Vec<Message>,
    mut own_turns: OwnTurns,
    dialog: &mut Dialog,
    report: &mut Report,
) {
    let protocol = dialog.request().model().protocol;
    if messages.last().is_some_and(|last| last.role == Role::Assistant) {
        report.losses.add("the history ends with the assistant's words, which this model may not go on from");
    }
    // Each call of the latest turn, as the program wrote it back and as the model made it.
    let mut made: Vec<(ToolCall, ToolCall)> = Vec::new();
    for mut message in messages {
        if message.role == Role::Assistant {
            made.clear();
            if let Some(own) = own_turns.take(&message) {
                made.extend(message.tool_calls().cloned().zip(own.tool_calls().cloned()));
                dialog.push(&own);
                continue;
            }
        }
        if message.role == Role::Tool {
            lift_attachments(&mut message);
            answer_own_calls(&mut message, &mut made);
        }
        note_losses(&message, protocol, report);
        if is_openai(protocol) && message.role != Role::Assistant {
            join_texts(&mut message.parts);
        }
        dialog.push(&message);
    }
}

/// Gives results the ids and the order of the model's own calls, which may have no ids to go by.
fn answer_own_calls(message: &mut Message, made: &mut Vec<(ToolCall, ToolCall)>) {
    let mut answers = Vec::new();
    made.retain(|(written, own)| {
        let is_answer = |part: &Part| match part {
            Part::ToolResult(result) if result.id.is_empty() || written.id.is_empty() => {
                result.name == written.name
            }
            Part::ToolResult(result) => result.id == written.id,
            _ => false,
        };
        let found = message.parts.iter().position(is_answer).map(|at| message.parts.remove(at));
        let Some(Part::ToolResult(result)) = found else { return true };
        answers.push(Part::ToolResult(own.result(result.content, result.is_error)));
        false
    });
    message.parts.splice(..0, answers);
}

/// A result is text in the neutral form, so its images and files follow it as parts of their own.
fn lift_attachments(message: &mut Message) {
    let Some(native) = &message.native else { return };
    let (mut parts, mut lifted) = (Vec::new(), Vec::new());
    for mut item in native.items.iter().map(Json::value) {
        for content in result_contents(native.protocol, &mut item) {
            let Value::Array(blocks) = content else { continue };
            let is_attachment = |block: &mut Value| {
                !block["text"].is_string()
                    && (block["type"].is_string() || native.protocol == Protocol::Gemini)
            };
            lifted.extend(blocks.extract_if(.., is_attachment));
            if blocks.is_empty() {
                *content = "".into();
            }
        }
        parts.extend(decode_item(native.protocol, &item).parts);
    }
    parts.extend(
        decode_item(native.protocol, &json!({"role": "user", "content": lifted, "parts": lifted})).parts,
    );
    message.parts = parts;
}

fn result_contents(protocol: Protocol, item: &mut Value) -> Vec<&mut Value> {
    let (list, within) = match protocol {
        Protocol::OpenaiChat => return Vec::from_iter(item.get_mut("content")),
        Protocol::OpenaiResponses => return Vec::from_iter(item.get_mut("output")),
        Protocol::GeminiInteractions => return Vec::from_iter(item.get_mut("result")),
        Protocol::Anthropic => ("content", "/content"),
        Protocol::Gemini => ("parts", "/functionResponse/parts"),
    };
    let blocks = item.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
    let results = blocks.filter(|block| block["type"].is_null() || block["type"] == "tool_result");
    results.filter_map(|block| block.pointer_mut(within)).collect()
}

fn note_losses(message: &Message, protocol: Protocol, report: &mut Report) {
    if message.role == Role::System && matches!(protocol, Protocol::Anthropic | Protocol::Gemini) {
        report.losses.add("a system message within the conversation is sent as the user's");
    }
    for part in &message.parts {
        match part {
            Part::Reasoning(_) => report.losses.add(FOREIGN_REASONING),
            Part::Other(block) if is_reasoning_state(&block.value()) => report.losses.add(FOREIGN_REASONING),
            Part::Other(block) => report.cannot_carry(format!("a block of type `{}`", kind(&block.value()))),
            Part::Image(url) if is_held_by_vendor(url) => {
                report.cannot_carry("a file that was uploaded to another vendor".into());
            }
            Part::Image(_) if matches!(message.role, Role::Assistant | Role::System) => {
                report.cannot_carry("an image that is not the user's or a tool's".into());
            }
            Part::ToolCall(call) if !takes_any_arguments(protocol) && !call.arguments_value().is_object() => {
                report.losses.add("an earlier call's arguments are no JSON object, and are sent as `{}`");
            }
            Part::ToolResult(result) if result.is_error && is_openai(protocol) => {
                report.losses.add("a tool's error is sent as a plain result");
            }
            _ => {}
        }
    }
    for item in message.native.iter().flat_map(|native| &native.items).map(Json::value) {
        if item["type"] == "reasoning" || item["type"] == "thought" {
            report.losses.add(FOREIGN_REASONING);
        }
        if item["name"].is_string() && matches!(item["role"].text(), "user" | "assistant" | "system") {
            report.losses.add("a message's `name` is left out");
        }
        let detail = |block: &Value| block["detail"].word().or_else(|| block["image_url"]["detail"].word());
        if item["content"].list().iter().filter_map(detail).any(|detail| detail != "auto") {
            report.losses.add("an image's `detail` is left out");
        }
    }
}

fn is_held_by_vendor(url: &str) -> bool {
    let is_open = ["data:", "https://", "http://"].iter().any(|scheme| url.starts_with(scheme));
    !is_open || url.starts_with("https://generativelanguage.googleapis.com/")
}

/// A message there is one text, in which blocks must not run into each other.
fn join_texts(parts: &mut Vec<Part>) {
    parts.dedup_by(|later, earlier| match (earlier, later) {
        (Part::Text(earlier), Part::Text(later)) => {
            earlier.extend(["\n\n", later]);
            true
        }
        _ => false,
    });
}
