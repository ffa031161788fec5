use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::OpenaiChat;
use crate::chat::{Json, LongText, Message, Model, Part, Role, ToolCall};
use crate::wire::codec::{Layout, Opening, Requests};
use crate::wire::content;
use crate::wire::lenient::Lenient;
use crate::wire::rules::{self, Rule};

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Item<'a> {
    System {
        content: Cow<'a, str>,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<Cow<'a, str>>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Value>,
    },
    Tool {
        tool_call_id: &'a str,
        content: LongText<'a>,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Value>),
}

impl Requests for OpenaiChat {
    fn layout(&self) -> &'static Layout {
        &Layout { history: "messages", system: &[], params: &[] }
    }

    fn open(&self, model: &Model, opening: &Opening<'_>) -> (String, Value) {
        let mut body = json!({"model": model.name});
        for tool in opening.tools {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters.value()});
            body.slot("tools").array().push(json!({"type": "function", "function": function}));
        }
        if opening.stream {
            body["stream"] = true.into();
            if !rules::refuses(model, "stream_options") {
                body["stream_options"] = json!({"include_usage": true});
            }
        }
        ("/chat/completions".into(), body)
    }

    fn encode_system(&self, text: &str) -> Value {
        json!(Item::System { content: text.into() })
    }

    fn adapt_param<'a>(&self, model: &Model, name: &'a str, value: &Value) -> (&'a str, Value) {
        (rules::name_for(model, name), value.clone())
    }

    fn accepts_id(&self, model: &Model, id: &str) -> bool {
        match rules::has(model, Rule::NineCharacterIds) {
            true => id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric()),
            false => (1..=40).contains(&id.len()),
        }
    }

    fn encode_message(&self, message: &Message, push: &mut dyn FnMut(Json)) {
        for result in message.tool_results() {
            push(Json::of(&Item::Tool { tool_call_id: &result.id, content: LongText(&result.content) }));
        }
        let speech = content::speech(&message.parts);
        let item = match (message.role, speech) {
            (Role::System, speech) => Item::System { content: speech.unwrap_or_default() },
            (Role::Assistant, speech) => {
                let tool_calls: Vec<_> = message.tool_calls().map(encode_call).collect();
                Item::Assistant {
                    content: speech.or_else(|| tool_calls.is_empty().then_some("".into())),
                    tool_calls,
                }
            }
            _ if message.has_attachments() => Item::User {
                content: Content::Parts(message.parts.iter().filter_map(content::chat_part).collect()),
            },
            (Role::Tool, None) => return,
            (_, speech) => Item::User { content: Content::Text(speech.unwrap_or_default()) },
        };
        push(Json::of(&item));
    }

    fn decode_item(&self, item: &Value) -> Message {
        if matches!(item["role"].text(), "tool" | "function") {
            let output = content::flatten(&item["content"]);
            let result =
                content::result(&item["tool_call_id"], &item["name"], output, item["status"] == "error");
            return Message::new(Role::Tool, vec![result]);
        }
        let mut parts = Vec::from_iter(content::reasoning(item.either(&["reasoning_content", "reasoning"])));
        parts.extend(content::decode(item.get("content").unwrap_or(if item.is_string() {
            item
        } else {
            &Value::Null
        })));
        parts.extend(item["refusal"].word().map(Part::Refusal));
        for call in item["tool_calls"].list().iter().chain(item["function_call"].list()) {
            let nested = call.either(&["function", "custom"]);
            let function = if nested.is_object() { nested } else { call };
            parts.push(content::call(
                &call["id"],
                &function["name"],
                function.either(&["arguments", "args", "input"]),
            ));
        }
        Message::new(content::role(&item["role"], &parts), parts)
    }
}

fn encode_call(call: &ToolCall) -> Value {
    let arguments = if call.arguments.is_empty() { "{}" } else { &call.arguments };
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

/// An assistant item whose tool calls have the ids of `calls`.
pub(in crate::wire) fn with_ids<'a>(item: &Json, calls: impl Iterator<Item = &'a ToolCall>) -> Json {
    let mut item = item.value();
    let written = item.get_mut("tool_calls").and_then(Value::as_array_mut);
    for (written, call) in written.into_iter().flatten().zip(calls) {
        *written.slot("id") = call.id.as_str().into();
    }
    Json::of(&item)
}
