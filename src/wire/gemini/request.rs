use serde::Serialize;
use serde_json::{Value, json};

use super::Gemini;
use crate::chat::{Json, LongText, Message, Model, Part, Role};
use crate::wire::codec::{Layout, Opening, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{content, params};

/// Gemini 3 rejects a call without a signature, and takes this one for a call it did not make.
pub const FOREIGN_SIGNATURE: &str = "skip_thought_signature_validator";

#[derive(Serialize)]
struct Item<'a> {
    role: &'a str,
    parts: Vec<WirePart<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum WirePart<'a> {
    Text(&'a str),
    FunctionResponse {
        #[serde(skip_serializing_if = "str::is_empty")]
        id: &'a str,
        name: &'a str,
        response: FunctionResult<'a>,
    },
    #[serde(untagged)]
    Built(Value),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum FunctionResult<'a> {
    Output(LongText<'a>),
    Error(LongText<'a>),
}

impl Requests for Gemini {
    fn layout(&self) -> &'static Layout {
        const CONFIG: &str = "generationConfig";
        &Layout {
            history: "contents",
            system: &["systemInstruction", "system_instruction"],
            params: &[
                ("temperature", &[CONFIG, "temperature"]),
                ("top_p", &[CONFIG, "topP"]),
                ("top_k", &[CONFIG, "topK"]),
                ("max_tokens", &[CONFIG, "maxOutputTokens"]),
                ("max_completion_tokens", &[CONFIG, "maxOutputTokens"]),
                ("stop", &[CONFIG, "stopSequences"]),
                ("seed", &[CONFIG, "seed"]),
                ("frequency_penalty", &[CONFIG, "frequencyPenalty"]),
                ("presence_penalty", &[CONFIG, "presencePenalty"]),
                ("reasoning_effort", &[CONFIG, "thinkingConfig", "thinkingLevel"]),
                ("parallel_tool_calls", &[]),
            ],
        }
    }

    fn open(&self, model: &Model, opening: &Opening<'_>) -> (String, Value) {
        let mut body = json!({});
        // `parameters` takes only a subset of JSON Schema.
        let declarations = opening.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters.value()})
        });
        if !opening.tools.is_empty() {
            body["tools"] = json!([{"functionDeclarations": declarations.collect::<Value>()}]);
        }
        let action = if opening.stream { "streamGenerateContent?alt=sse" } else { "generateContent" };
        (format!("/v1beta/models/{}:{action}", model.name.trim_start_matches("models/")), body)
    }

    fn encode_system(&self, text: &str) -> Value {
        json!({"parts": [{"text": text}]})
    }

    fn adapt_param<'a>(&self, _model: &Model, name: &'a str, value: &Value) -> (&'a str, Value) {
        match name {
            "stop" => (name, params::as_list(value)),
            "tool_choice" => {
                let config = match params::forced_tool(value) {
                    Some(tool) => json!({"mode": "ANY", "allowedFunctionNames": [tool]}),
                    None if value == "required" => json!({"mode": "ANY"}),
                    None => json!({"mode": value.text().to_uppercase()}),
                };
                ("toolConfig", json!({"functionCallingConfig": config}))
            }
            "response_format" => {
                let media_type = if value["type"] == "text" { "text/plain" } else { "application/json" };
                let mut config = json!({"responseMimeType": media_type});
                config.overlay(json!({"responseJsonSchema": params::response_schema(value)}));
                ("generationConfig", config)
            }
            _ => (name, value.clone()),
        }
    }

    fn accepts_id(&self, _model: &Model, _id: &str) -> bool {
        true
    }

    fn encode_message(&self, message: &Message, push: &mut dyn FnMut(Json)) {
        let parts: Vec<_> = message.parts.iter().filter_map(encode_part).collect();
        if !parts.is_empty() {
            push(Json::of(&Item {
                role: if message.role == Role::Assistant { "model" } else { "user" },
                parts,
            }));
        }
    }

    fn decode_item(&self, item: &Value) -> Message {
        let parts: Vec<_> = item.get("parts").unwrap_or(item).list().iter().filter_map(decode_part).collect();
        Message::new(content::role(&item["role"], &parts), parts)
    }
}

fn encode_part(part: &Part) -> Option<WirePart<'_>> {
    Some(match part {
        Part::Image(url) => WirePart::Built(match content::split_data_url(url) {
            Some((media_type, data)) => json!({"inlineData": {"mimeType": media_type, "data": data}}),
            None => json!({"fileData": {"mimeType": image_type(url), "fileUri": url}}),
        }),
        Part::Pdf { base64, .. } => {
            WirePart::Built(json!({"inlineData": {"mimeType": content::PDF, "data": base64}}))
        }
        Part::ToolCall(call) => {
            let mut function = json!({"name": call.name, "args": content::arguments_object(call)});
            if !call.id.is_empty() {
                function["id"] = call.id.as_str().into();
            }
            WirePart::Built(json!({"functionCall": function, "thoughtSignature": FOREIGN_SIGNATURE}))
        }
        Part::ToolResult(result) => {
            let response = if result.is_error {
                FunctionResult::Error(LongText(&result.content))
            } else {
                FunctionResult::Output(LongText(&result.content))
            };
            WirePart::FunctionResponse { id: &result.id, name: &result.name, response }
        }
        other => WirePart::Text(content::spoken(other).filter(|text| !text.is_empty())?),
    })
}

fn image_type(url: &str) -> &'static str {
    let path = url.split(['?', '#']).next().unwrap_or(url).to_ascii_lowercase();
    match path.rsplit('.').next() {
        Some("png") => "image/png",
        Some("webp") => "image/webp",
        _ => "image/jpeg",
    }
}

/// The API takes each field in camel case or in snake case.
fn decode_part(part: &Value) -> Option<Part> {
    if let Some(text) = part.as_str().or(part["text"].as_str()) {
        let kind = if part["thought"] == true { Part::Reasoning } else { Part::Text };
        return (!text.is_empty()).then(|| kind(text.to_owned()));
    }
    let call = part.either(&["functionCall", "function_call"]);
    if call.is_object() {
        return Some(content::call(&call["id"], &call["name"], &call["args"]));
    }
    let result = part.either(&["functionResponse", "function_response"]);
    if result.is_object() {
        // The response must be an object, so clients wrap plain results in one.
        let response = &result["response"];
        let is_wrapper = response.as_object().is_some_and(|fields| fields.len() == 1);
        let wrapped = response.either(&["output", "result", "error", "content", "return_value"]);
        let output = if is_wrapper && !wrapped.is_null() { wrapped } else { response };
        // The images and files that the tool returned stand beside its response.
        let attached = result["parts"].list().iter().map(Lenient::written).filter(|part| !part.is_empty());
        return Some(content::result(
            &result["id"],
            &result["name"],
            attached.fold(output.written(), |all, part| all + "\n" + &part),
            is_wrapper && !response["error"].is_null(),
        ));
    }
    let media = part.either(&["inlineData", "inline_data", "fileData", "file_data"]);
    let media_type = media.either(&["mimeType", "mime_type"]).text();
    let remote = media.either(&["fileUri", "file_uri"]).word();
    // Google's SDK writes base64 in the URL-safe alphabet, which other providers reject.
    let base64 = || media["data"].text().replace('-', "+").replace('_', "/");
    Some(match media_type {
        content::PDF if remote.is_none() => Part::Pdf { name: String::new(), base64: base64() },
        image if image.starts_with("image/") => {
            Part::Image(remote.unwrap_or_else(|| content::data_url(image, &base64())))
        }
        _ => Part::Other(Json::of(part)),
    })
}
