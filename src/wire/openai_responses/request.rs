use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::OpenaiResponses;
use crate::chat::{Json, LongText, Message, Model, Part, Role};
use crate::wire::codec::{Layout, Opening, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{content, params};

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message { role: &'a str, content: Cow<'a, str> },
    FunctionCall { call_id: &'a str, name: &'a str, arguments: &'a str },
    FunctionCallOutput { call_id: &'a str, output: LongText<'a> },
}

impl Requests for OpenaiResponses {
    fn layout(&self) -> &'static Layout {
        &Layout {
            history: "input",
            system: &["instructions"],
            params: &[
                ("max_tokens", &["max_output_tokens"]),
                ("max_completion_tokens", &["max_output_tokens"]),
                ("reasoning_effort", &["reasoning", "effort"]),
                ("stop", &[]),
                ("seed", &[]),
            ],
        }
    }

    fn open(&self, model: &Model, opening: &Opening<'_>) -> (String, Value) {
        let mut body = json!({"model": model.name});
        for tool in opening.tools {
            // Strict mode, the default here alone, would make every optional argument required.
            body.slot("tools").array().push(json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters.value(),
                "strict": false,
            }));
        }
        if opening.stream {
            body["stream"] = true.into();
        }
        ("/responses".into(), body)
    }

    fn adapt_param<'a>(&self, _model: &Model, name: &'a str, value: &Value) -> (&'a str, Value) {
        match (name, params::forced_tool(value)) {
            ("tool_choice", Some(tool)) => (name, json!({"type": "function", "name": tool})),
            ("response_format", _) => {
                let mut format = json!({"type": value["type"]});
                format.overlay(value["json_schema"].clone());
                ("text", json!({"format": format}))
            }
            _ => (name, value.clone()),
        }
    }

    fn accepts_id(&self, _model: &Model, id: &str) -> bool {
        (1..=64).contains(&id.len())
    }

    fn encode_message(&self, message: &Message, push: &mut dyn FnMut(Json)) {
        for result in message.tool_results() {
            push(Json::of(&Item::FunctionCallOutput {
                call_id: &result.id,
                output: LongText(&result.content),
            }));
        }
        let role = match message.role {
            Role::System => "system",
            Role::Assistant => "assistant",
            Role::User | Role::Tool => "user",
        };
        if role == "user" && message.has_attachments() {
            let parts: Value = message.parts.iter().filter_map(encode_part).collect();
            push(Json::of(&json!({"type": "message", "role": role, "content": parts})));
        } else if let Some(content) = content::speech(&message.parts) {
            push(Json::of(&Item::Message { role, content }));
        }
        for call in message.tool_calls() {
            let arguments = if call.arguments.is_empty() { "{}" } else { &call.arguments };
            push(Json::of(&Item::FunctionCall { call_id: &call.id, name: &call.name, arguments }));
        }
    }

    fn decode_item(&self, item: &Value) -> Message {
        let (id, name) = (item.either(&["call_id", "id"]), &item["name"]);
        let other = || Part::Other(Json::of(item));
        let (role, part) = match item["type"].text() {
            "message" | "" => {
                let parts = content::decode(&item["content"]);
                return Message::new(content::role(&item["role"], &parts), parts);
            }
            "function_call" | "custom_tool_call" => {
                (Role::Assistant, content::call(id, name, item.either(&["arguments", "input"])))
            }
            "function_call_output" | "custom_tool_call_output" => {
                (Role::Tool, content::result(id, name, content::flatten(&item["output"]), false))
            }
            "reasoning" => {
                let thought =
                    content::reasoning(&item["content"]).or_else(|| content::reasoning(&item["summary"]));
                return Message::new(Role::Assistant, thought.into_iter().collect());
            }
            kind if kind.ends_with("_output") || kind.ends_with("_response") => (Role::Tool, other()),
            _ => (Role::Assistant, other()),
        };
        Message::new(role, vec![part])
    }
}

fn encode_part(part: &Part) -> Option<Value> {
    match part {
        Part::Image(url) => Some(json!({"type": "input_image", "image_url": url, "detail": "auto"})),
        Part::Pdf { name, base64 } => {
            let mut file = json!({"type": "input_file"});
            file.overlay(content::openai_file(name, base64));
            Some(file)
        }
        other => content::spoken(other).map(|text| json!({"type": "input_text", "text": text})),
    }
}
