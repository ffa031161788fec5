//! A case's `history`, in the form of OpenAI's chat messages.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::content::{is_parts, is_wire_attachment, read_parts};
use super::loader::Loader;
use super::sources::Payload;
use crate::chat::{self, Part, Role, ToolCall};
use crate::wire::{content, lenient::Lenient};
use crate::yaml::{Literal, Node, Result, Span, Spanned};

/// A message of the conversation before the case's first turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    role: Speaker,
    /// Text, `{ file: path }`, or a list of text, `{ image: path }` and `{ file: path }`. A tool's result may be any value.
    content: Option<Payload>,
    /// The calls that an `assistant` message makes.
    #[serde(default)]
    tool_calls: Vec<Spanned<MessageCall>>,
    /// The call that a `tool` message answers. The default is the first that has no answer yet.
    tool_call_id: Option<String>,
    /// The tool that a `tool` message comes from.
    name: Option<String>,
    /// Whether a `tool` message reports a failure.
    #[serde(default)]
    is_error: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Speaker {
    System,
    User,
    Assistant,
    Tool,
}

/// Give `name` and `arguments` here, or inside `function`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MessageCall {
    id: Option<String>,
    name: Option<String>,
    /// A map, or JSON text.
    arguments: Option<Literal>,
    function: Option<MessageFunction>,
    #[serde(rename = "type")]
    _kind: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct MessageFunction {
    name: String,
    arguments: Option<Literal>,
}

pub fn build_history(loader: &mut Loader<'_>, entries: &[Node]) -> Result<Vec<chat::Message>> {
    let mut history: Vec<chat::Message> = Vec::new();
    let mut waiting: Vec<(Span, ToolCall)> = Vec::new();
    let mut calls_made = 0;
    for node in entries {
        let (span, entry) = (node.span, node.read::<Message>()?);
        let written = node.unpacked().take("content");
        let listed =
            written.map(|content| content_parts(loader, &content, entry.role)).transpose()?.flatten();
        let content =
            entry.content.filter(|_| listed.is_none()).map(|content| loader.sources.payload(content));
        let content = content.transpose()?.unwrap_or_default();
        if entry.role != Speaker::Assistant && !entry.tool_calls.is_empty() {
            return Err(span.problem("only an `assistant` message has `tool_calls`"));
        }
        let role = match entry.role {
            Speaker::System => Role::System,
            Speaker::User => Role::User,
            Speaker::Assistant => Role::Assistant,
            Speaker::Tool => {
                let fits = |(_, call): &(Span, ToolCall)| {
                    entry.tool_call_id.as_ref().is_none_or(|id| *id == call.id)
                        && entry.name.as_ref().is_none_or(|name| *name == call.name)
                };
                let index = waiting.iter().position(fits);
                let index =
                    index.ok_or_else(|| span.problem("this result answers no call made before it"))?;
                let result = waiting.remove(index).1.result(content, entry.is_error);
                match history.last_mut().filter(|last| last.role == Role::Tool) {
                    Some(last) => last.parts.push(Part::ToolResult(result)),
                    None => history.push(chat::Message::results([result])),
                }
                continue;
            }
        };
        refuse_unanswered(&waiting)?;
        let mut parts =
            listed.unwrap_or_else(|| Vec::from_iter((!content.is_empty()).then_some(Part::Text(content))));
        loader.patterns.refuse_swallowing(&content::speech(&parts).unwrap_or_default(), span)?;
        for call in entry.tool_calls {
            calls_made += 1;
            waiting.push((call.span, tool_call(call, calls_made)?));
        }
        parts.extend(waiting.iter().map(|(_, call)| Part::ToolCall(call.clone())));
        if parts.is_empty() {
            return Err(span.problem("this message has no `content`"));
        }
        history.push(chat::Message::new(role, parts));
    }
    refuse_unanswered(&waiting)?;
    Ok(history)
}

/// The content as parts, if it is written so. Any other value is sent as its text.
fn content_parts(loader: &mut Loader<'_>, written: &Node, role: Speaker) -> Result<Option<Vec<Part>>> {
    let is_parts = role != Speaker::Tool && is_parts(written);
    let parts = is_parts.then(|| read_parts(loader, written)).transpose()?;
    let has_attachment = match &parts {
        Some(parts) => parts.iter().any(|part| part.attachment().is_some()),
        None => written.unpacked().to_json().list().iter().any(is_wire_attachment),
    };
    if role != Speaker::User && has_attachment {
        return Err(written.span.problem("only a `user` message can hold an image or a PDF"));
    }
    let copy = |part: Arc<Part>| {
        loader.attachments.count(&part).map_err(|problem| problem.or_at(written.span))?;
        Ok(Arc::unwrap_or_clone(part))
    };
    parts.map(|parts| parts.into_iter().map(copy).collect()).transpose()
}

fn tool_call(Spanned { span, value: call }: Spanned<MessageCall>, number: usize) -> Result<ToolCall> {
    let (name, arguments) = match (call.name, call.function) {
        (Some(name), None) => (name, call.arguments),
        (None, Some(function)) if call.arguments.is_none() => (function.name, function.arguments),
        _ => {
            return Err(
                span.problem("a tool call has `name` and `arguments`, or a `function` that holds them")
            );
        }
    };
    let arguments = arguments.map_or_else(|| "{}".into(), |arguments| arguments.text);
    // Nine letters and digits is a form that every provider accepts.
    Ok(ToolCall { id: call.id.unwrap_or_else(|| format!("call{number:05}")), name, arguments })
}

fn refuse_unanswered(waiting: &[(Span, ToolCall)]) -> Result<()> {
    waiting.first().map_or(Ok(()), |(span, call)| {
        Err(span.problem(format!("this call to `{}` needs a `tool` message with its result", call.name)))
    })
}
