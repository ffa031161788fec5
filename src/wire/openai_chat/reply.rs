use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::OpenaiChat;
use crate::chat::{Json, Part, Protocol, Reply, Stop, Usage};
use crate::wire::codec::{self, Replies, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{openai, stop};

impl Replies for OpenaiChat {
    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let item = history_item(choice.get("message").filter(|message| message.is_object())?.clone());
        let reason = &choice["finish_reason"];
        let stop = stop::read(reason.text());
        let (mut message, ran) = (self.decode_item(&item), providers_calls(&item));
        let unpriced_calls = ran.len() as u64;
        message.parts.splice(..0, ran.iter().map(|call| Part::Other(Json::of(call))));
        let mut reply = codec::reply(message, Protocol::OpenaiChat, &[item], stop);
        reply.surcharges.unpriced_calls = unpriced_calls;
        let places = [&body["usage"], &body["x_groq"]["usage"], &choice["usage"]];
        let usage = places.into_iter().find(|usage| usage.is_object()).unwrap_or(&Value::Null);
        Some(Reply { stop_reason: reason.word(), ..openai::with_billing(reply, body, usage) })
    }

    fn decode_usage(&self, usage: &Value) -> Option<Usage> {
        openai::decode_usage(usage)
    }

    fn encode_reply(&self, reply: &Reply, items: Vec<Value>) -> Value {
        let reason = reply.stop_reason.as_deref().unwrap_or(match reply.stop {
            Stop::Finished | Stop::Paused => "stop",
            Stop::ToolCalls => "tool_calls",
            Stop::CutOff => "length",
            Stop::Refused => "content_filter",
        });
        json!({
            "id": reply.id,
            "object": "chat.completion",
            "created": 0,
            "model": reply.model,
            "choices": [{"index": 0, "message": items.last(), "finish_reason": reason}],
            "usage": reply.usage.map(|usage| openai::encode_usage(usage, "prompt_tokens", "completion_tokens")),
        })
    }

    fn encode_error(&self, status: u16, message: &str) -> Value {
        openai::encode_error(status, message)
    }
}

/// The tools that a message's fields show the provider to have run, as the blocks that Responses has.
fn providers_calls(message: &Value) -> Vec<Value> {
    // Groq's stream tells of each twice, the second time with its output.
    let ran = message["executed_tools"].list().iter().zip(0..);
    let ran: BTreeMap<u64, &Value> =
        ran.map(|(tool, place)| (tool["index"].number().unwrap_or(place), tool)).collect();
    let call = |tool: &Value| {
        let name = tool.either(&["name", "type"]);
        json!({"type": "tool_call", "name": name, "arguments": tool["arguments"], "output": tool["output"]})
    };
    let mut calls: Vec<Value> = ran.into_values().map(call).collect();
    if calls.is_empty() && message["annotations"].list().iter().any(|note| note["type"] == "url_citation") {
        calls.push(json!({"type": "web_search_call"}));
    }
    calls
}

/// The message as it may be sent back: servers reject some of the empty fields that they write.
fn history_item(mut message: Value) -> Value {
    let mut item = json!({"role": "assistant", "content": null});
    message.object().retain(|name, value| name != "role" && !value.as_array().is_some_and(Vec::is_empty));
    item.overlay(message);
    let silent = item["content"].is_null();
    match item.get_mut("tool_calls") {
        Some(calls) => {
            for call in calls.array() {
                call.extract("index");
                call.object().entry("type").or_insert("function".into());
            }
        }
        None if silent => item["content"] = "".into(),
        None => {}
    }
    item
}
