use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::GeminiInteractions;
use crate::chat::{Json, Message, Model, Part, Role};
use crate::wire::codec::{Layout, Opening, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{content, params};

const CONTENT_TYPES: &[&str] = &["text", "image", "audio", "video", "document"];

/// The step that an `input` is short for, if it is text or content and no list of steps.
pub fn as_step(input: &RawValue) -> Option<Json> {
    #[derive(Deserialize)]
    struct Tagged {
        r#type: String,
    }
    let is_content = |json: &RawValue| {
        serde_json::from_str::<Tagged>(json.get())
            .is_ok_and(|tagged| CONTENT_TYPES.contains(&tagged.r#type.as_str()))
    };
    let content = match serde_json::from_str::<Vec<&RawValue>>(input.get()) {
        Ok(items) if !items.is_empty() && items.iter().copied().all(is_content) => {
            Json::from(input).to_string()
        }
        Err(_) if input.get().starts_with('"') => format!(r#"[{{"type":"text","text":{input}}}]"#),
        Err(_) if is_content(input) => format!("[{}]", Json::from(input)),
        _ => return None,
    };
    Some(Json::trusted(&format!(r#"{{"type":"user_input","content":{content}}}"#)))
}

impl Requests for GeminiInteractions {
    fn layout(&self) -> &'static Layout {
        const CONFIG: &str = "generation_config";
        &Layout {
            history: "input",
            system: &["system_instruction"],
            params: &[
                ("temperature", &[CONFIG, "temperature"]),
                ("top_p", &[CONFIG, "top_p"]),
                ("max_tokens", &[CONFIG, "max_output_tokens"]),
                ("max_completion_tokens", &[CONFIG, "max_output_tokens"]),
                ("stop", &[CONFIG, "stop_sequences"]),
                ("seed", &[CONFIG, "seed"]),
                ("reasoning_effort", &[CONFIG, "thinking_level"]),
                ("tool_choice", &[CONFIG, "tool_choice"]),
                ("parallel_tool_calls", &[]),
            ],
        }
    }

    fn open(&self, model: &Model, opening: &Opening<'_>) -> (String, Value) {
        let mut body = json!({"model": model.name});
        for tool in opening.tools {
            body.slot("tools").array().push(json!({
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters.value(),
            }));
        }
        if opening.stream {
            body["stream"] = true.into();
        }
        ("/v1beta/interactions".into(), body)
    }

    fn adapt_param<'a>(&self, _model: &Model, name: &'a str, value: &Value) -> (&'a str, Value) {
        let value = match (name, params::forced_tool(value)) {
            ("stop", _) => params::as_list(value),
            ("tool_choice", Some(tool)) => json!({"allowed_tools": {"mode": "any", "tools": [tool]}}),
            ("tool_choice", _) if value == "required" => "any".into(),
            ("response_format", _) if value["type"].text().starts_with("json") => {
                let mut format = json!({"type": "text", "mime_type": "application/json"});
                format.overlay(json!({"schema": params::response_schema(value)}));
                format
            }
            _ => value.clone(),
        };
        (name, value)
    }

    fn accepts_id(&self, _model: &Model, id: &str) -> bool {
        !id.is_empty()
    }

    fn encode_message(&self, message: &Message, push: &mut dyn FnMut(Json)) {
        for result in message.tool_results() {
            let mut step = json!({"type": "function_result", "call_id": result.id, "result": result.content});
            let name = Some(&result.name).filter(|name| !name.is_empty());
            step.overlay(json!({"name": name, "is_error": result.is_error.then_some(true)}));
            push(Json::of(&step));
        }
        let content: Vec<_> = message.parts.iter().filter_map(encode_part).collect();
        if !content.is_empty() {
            let kind = match message.role {
                Role::System => "system_input",
                Role::Assistant => "model_output",
                Role::User | Role::Tool => "user_input",
            };
            push(Json::of(&json!({"type": kind, "content": content})));
        }
        for call in message.tool_calls() {
            let arguments = content::arguments_object(call);
            push(Json::of(
                &json!({"type": "function_call", "id": call.id, "name": call.name, "arguments": arguments}),
            ));
        }
    }

    fn decode_item(&self, item: &Value) -> Message {
        let content = || item["content"].list().iter().flat_map(decode_parts).collect::<Vec<_>>();
        match item["type"].text() {
            "user_input" => Message::new(Role::User, content()),
            "system_input" => Message::new(Role::System, content()),
            "model_output" => Message::new(Role::Assistant, content()),
            "function_result" => Message::new(Role::Tool, decode_parts(item)),
            // The API's first revision had turns with a role, whose content held the calls too.
            "" => {
                let parts = content();
                Message::new(content::role(&item["role"], &parts), parts)
            }
            _ => Message::new(Role::Assistant, decode_parts(item)),
        }
    }
}

fn encode_part(part: &Part) -> Option<Value> {
    match part {
        Part::Image(url) => Some(match content::split_data_url(url) {
            Some((media_type, data)) => json!({"type": "image", "mime_type": media_type, "data": data}),
            None => json!({"type": "image", "uri": url}),
        }),
        Part::Pdf { base64, .. } => {
            Some(json!({"type": "document", "mime_type": content::PDF, "data": base64}))
        }
        other => content::spoken(other).map(|text| json!({"type": "text", "text": text})),
    }
}

fn decode_parts(block: &Value) -> Vec<Part> {
    let inline = || Some(content::data_url(block["mime_type"].text(), block["data"].as_str()?));
    match block["type"].text() {
        "function_call" => vec![content::call(&block["id"], &block["name"], &block["arguments"])],
        "function_result" => {
            let (output, is_error) = (content::flatten(&block["result"]), block["is_error"] == true);
            vec![content::result(&block["call_id"], &block["name"], output, is_error)]
        }
        "thought" => Vec::from_iter(content::reasoning(&block["summary"])),
        "image" if let Some(url) = block["uri"].word().or_else(inline) => vec![Part::Image(url)],
        _ => content::decode(block),
    }
}
