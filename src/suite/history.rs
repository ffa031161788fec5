//! A case's `history`, in the form of OpenAI's chat messages.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::loader::Loader;
use super::sources::Payload;
use crate::chat::{self, Part, Role, ToolCall};
use crate::wire::{content, lenient::Lenient};
use crate::yaml::{Literal, Result, Span, Spanned};

/// The kinds of content part that hold something other than text, in any protocol.
const MEDIA: &[&str] = &[
    "image",
    "image_url",
    "input_image",
    "inlineData",
    "inline_data",
    "fileData",
    "file_data",
    "file",
    "input_file",
    "document",
    "input_audio",
    "audio_url",
    "video_url",
];

/// A message of the conversation before the case's first turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    role: Speaker,
    /// Text, `{ file: path }`, or a list of `text` and `image_url` parts. A tool's result may be any value.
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

pub fn build_history(loader: &mut Loader<'_>, entries: Vec<Spanned<Message>>) -> Result<Vec<chat::Message>> {
    let mut history: Vec<chat::Message> = Vec::new();
    let mut waiting: Vec<(Span, ToolCall)> = Vec::new();
    let mut calls_made = 0;
    for Spanned { span, value: entry } in entries {
        let listed = entry.content.as_ref().map(|content| content_parts(content, entry.role)).transpose()?;
        let content =
            entry.content.map(|content| loader.sources.payload(content)).transpose()?.unwrap_or_default();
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
        let mut parts = listed
            .flatten()
            .unwrap_or_else(|| Vec::from_iter((!content.is_empty()).then_some(Part::Text(content))));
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
fn content_parts(written: &Payload, role: Speaker) -> Result<Option<Vec<Part>>> {
    let refuse = |why: &str| Err(written.span.problem(why));
    let items = written.value().list();
    let is_inline = |item: &Value| {
        item.either(&["inlineData", "inline_data"]).is_object()
            || item["type"].is_string()
                && item.either(&["mimeType", "mime_type"]).is_string()
                && item["data"].is_string()
    };
    let is_image = |item: &Value| is_inline(item) || matches!(content::decode(item)[..], [Part::Image(_)]);
    if role != Speaker::User && items.iter().any(is_image) {
        return refuse("only a `user` message can hold an image");
    }
    let is_part = |item: &Value| {
        let is_text = item["type"].is_string() && matches!(content::decode(item)[..], [Part::Text(_)]);
        // A lone map is data, or names a file, unless it is plainly an image.
        let is_media = |kind: &&str| item["type"] == *kind || item.get(kind).is_some();
        is_image(item) || written.value().is_array() && (is_text || MEDIA.iter().any(is_media))
    };
    if role == Speaker::Tool || !items.iter().any(is_part) {
        return Ok(None);
    }
    let parts = content::decode(written.value());
    let is_address = |url: &str| url.starts_with("https://") || url.starts_with("http://");
    let is_data = |url| content::split_data_url(url).is_some_and(|(kind, _)| kind.starts_with("image/"));
    for part in &parts {
        match part {
            Part::Text(_) => {}
            Part::Image(url) if is_address(url) || is_data(url) => {}
            Part::Image(_) => {
                return refuse(
                    "an image's `url` starts with `https://` or `data:image/png;base64,` or the like",
                );
            }
            _ => {
                return refuse(
                    "a part of `content` is `{ type: text, text: … }` or `{ type: image_url, image_url: { url: … } }`",
                );
            }
        }
    }
    Ok(Some(parts))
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
