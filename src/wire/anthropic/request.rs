use serde::Serialize;
use serde_json::{Value, json};

use super::Anthropic;
use crate::chat::{Json, LongText, Message, Model, Part, Role, is_default};
use crate::wire::codec::{Layout, Opening, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{content, params};

/// The protocol requires a limit, and every current model accepts this one.
const MAX_TOKENS: u32 = 8192;

#[derive(Serialize)]
struct Item<'a> {
    role: &'a str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Value,
    },
    Document {
        source: Value,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: LongText<'a>,
        #[serde(skip_serializing_if = "is_default")]
        is_error: bool,
    },
}

impl Requests for Anthropic {
    fn layout(&self) -> &'static Layout {
        &Layout {
            history: "messages",
            system: &["system"],
            params: &[
                ("max_tokens", &["max_tokens"]),
                ("max_completion_tokens", &["max_tokens"]),
                ("stop", &["stop_sequences"]),
                ("reasoning_effort", &["output_config", "effort"]),
                ("seed", &[]),
                ("frequency_penalty", &[]),
                ("presence_penalty", &[]),
                ("response_format", &[]),
            ],
        }
    }

    fn open(&self, model: &Model, opening: &Opening<'_>) -> (String, Value) {
        // The limit counts thinking too, and must be above its budget.
        let thinking = opening.params.and_then(|params| params.get("thinking"));
        let budget = thinking.map_or(0, |thinking| thinking["budget_tokens"].count());
        let mut body = json!({"model": model.name, "max_tokens": budget.saturating_add(MAX_TOKENS.into())});
        for tool in opening.tools {
            let tool = json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters.value()});
            body.slot("tools").array().push(tool);
        }
        if opening.stream {
            body["stream"] = true.into();
        }
        ("/v1/messages".into(), body)
    }

    fn adapt_param<'a>(&self, _model: &Model, name: &'a str, value: &Value) -> (&'a str, Value) {
        match (name, params::forced_tool(value), params::response_schema(value)) {
            ("stop", ..) => (name, params::as_list(value)),
            ("tool_choice", Some(tool), _) => (name, json!({"type": "tool", "name": tool})),
            ("tool_choice", ..) if value == "required" => (name, json!({"type": "any"})),
            ("tool_choice", ..) if value.is_string() => (name, json!({"type": value})),
            ("response_format", _, Some(schema)) => {
                ("output_config", json!({"format": {"type": "json_schema", "schema": schema}}))
            }
            _ => (name, value.clone()),
        }
    }

    fn accepts_id(&self, _model: &Model, id: &str) -> bool {
        !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    }

    fn encode_message(&self, message: &Message, push: &mut dyn FnMut(Json)) {
        let mut content: Vec<_> = message.parts.iter().filter_map(encode_part).collect();
        content.sort_by_key(|block| !matches!(block, Block::ToolResult { .. }));
        // An empty turn is rejected, while two turns in a row of one role are joined.
        if !content.is_empty() {
            let role = if message.role == Role::Assistant { "assistant" } else { "user" };
            push(Json::of(&Item { role, content }));
        }
    }

    fn decode_item(&self, item: &Value) -> Message {
        let parts = content::decode(&item["content"]);
        Message::new(content::role(&item["role"], &parts), parts)
    }
}

fn encode_part(part: &Part) -> Option<Block<'_>> {
    Some(match part {
        Part::Image(url) => Block::Image {
            source: match content::split_data_url(url) {
                Some((media_type, data)) => json!({"type": "base64", "media_type": media_type, "data": data}),
                None => json!({"type": "url", "url": url}),
            },
        },
        Part::Pdf { base64, .. } => {
            Block::Document { source: json!({"type": "base64", "media_type": content::PDF, "data": base64}) }
        }
        Part::ToolCall(call) => {
            Block::ToolUse { id: &call.id, name: &call.name, input: content::arguments_object(call) }
        }
        Part::ToolResult(result) => Block::ToolResult {
            tool_use_id: &result.id,
            content: LongText(&result.content),
            is_error: result.is_error,
        },
        other => Block::Text { text: content::spoken(other).filter(|text| !text.trim().is_empty())? },
    })
}
