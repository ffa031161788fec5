use serde_json::{Value, json};

use super::OpenaiChat;
use crate::chat::{Protocol, Reply, Stop, Usage};
use crate::wire::codec::{self, Replies, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{openai, stop};

impl Replies for OpenaiChat {
    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        let choice = &body["choices"][0];
        let item = history_item(choice.get("message").filter(|message| message.is_object())?.clone());
        let reason = &choice["finish_reason"];
        let stop = stop::read(reason.text());
        let reply = codec::reply(self.decode_item(&item), Protocol::OpenaiChat, &[item], stop);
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
