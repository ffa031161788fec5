//! A scripted thinking model in every protocol. It rejects a history that has lost its reasoning.

use evalharness::chat::{Body, Message, Protocol, Request, Response};
use evalharness::wire;
use serde_json::{Value, json};

use super::{Answer, Seen};

/// Stands for a signature, and is base64 as Gemini's are.
pub const SEAL: &str = "c2VhbGVk";

pub fn request(seen: &Seen) -> Request {
    wire::parse_request("scripted", Protocol::default(), "POST", &seen.path, [], seen.text.as_bytes())
}

/// A provider for each protocol, named after it, with the model `m` at $2 and $20 per million tokens.
pub fn providers(origin: &str) -> String {
    let names = ["openai-chat", "openai-responses", "anthropic", "gemini", "gemini-interactions"];
    let provider = |name| format!("  my-{name}: {{ protocol: {name}, base_url: '{origin}' }}\n");
    let price = |name| format!("  my-{name}/m: {{ input: 2, output: 20 }}\n");
    format!("providers:\n{}prices:\n{}", names.map(provider).concat(), names.map(price).concat())
}

/// Calls the first tool for the order SF1, and then repeats its result. Each reply takes 100 and 10 tokens.
pub fn thinker(seen: &Seen) -> Answer {
    let request = request(seen);
    let (prompt, protocol) = (wire::decode_request(&request), request.model().protocol);
    let result = prompt.messages.iter().flat_map(Message::tool_results).next();
    if result.is_some() && !seen.text.contains(SEAL) {
        return Answer::error(400, "the reasoning must be passed back");
    }
    let text = result.map(|result| format!("Found: {}", result.content));
    let body = reply(protocol, &prompt.tools[0].name, text).to_string();
    let mut response = Response::new(200, "application/json", Body::Text(body));
    if prompt.stream {
        response = wire::encode_response(&request, &wire::decode_response(protocol, &response).unwrap());
    }
    Answer::raw(200, response.body.bytes().into_owned()).header("content-type", &response.content_type)
}

fn reply(protocol: Protocol, name: &str, text: Option<String>) -> Value {
    let (id, arguments) = (if text.is_some() { "second" } else { "first" }, json!({"order_id": "SF1"}));
    let usage = json!({"input_tokens": 100, "output_tokens": 10});
    match protocol {
        Protocol::OpenaiChat => {
            // Kimi's ids have this form, which Anthropic's protocol does not allow.
            let call = json!({"id": "functions.look_up:0", "function": {"name": name, "arguments": arguments.to_string()}});
            let message = text.map_or(
                json!({"reasoning_content": SEAL, "tool_calls": [call]}),
                |it| json!({"content": it}),
            );
            json!({"id": id, "choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})
        }
        Protocol::OpenaiResponses => {
            let thought =
                json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": SEAL});
            let call = json!({"type": "function_call", "call_id": "call_1", "name": name, "arguments": arguments.to_string()});
            let said = |text| json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]});
            json!({"id": id, "status": "completed", "output": [thought, text.map_or(call, said)], "usage": usage})
        }
        Protocol::Anthropic => {
            let thought = json!({"type": "thinking", "thinking": "Hm.", "signature": SEAL});
            let call = json!({"type": "tool_use", "id": "toolu_1", "name": name, "input": arguments});
            let block = text.map_or(call, |text| json!({"type": "text", "text": text}));
            json!({"id": id, "content": [thought, block], "stop_reason": "end_turn", "usage": usage})
        }
        Protocol::Gemini => {
            let call = json!({"functionCall": {"name": name, "args": arguments}, "thoughtSignature": SEAL});
            let content =
                json!({"role": "model", "parts": [text.map_or(call, |text| json!({"text": text}))]});
            let usage = json!({"promptTokenCount": 100, "candidatesTokenCount": 10});
            json!({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage})
        }
        _ => {
            let call = json!({"type": "function_call", "id": "fc_1", "name": name, "arguments": arguments});
            let said = |text| json!({"type": "model_output", "content": [{"type": "text", "text": text}]});
            let steps = json!([{"type": "thought", "signature": SEAL}, text.map_or(call, said)]);
            let usage = json!({"total_input_tokens": 100, "total_output_tokens": 10});
            json!({"id": id, "status": "completed", "steps": steps, "usage": usage})
        }
    }
}
