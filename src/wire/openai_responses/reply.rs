use serde_json::{Value, json};

use super::OpenaiResponses;
use crate::chat::{Message, Protocol, Reply, Role, Stop, Usage};
use crate::wire::codec::{self, Replies, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::{openai, stop};

impl Replies for OpenaiResponses {
    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        let output = body["output"].as_array()?;
        let parts = output.iter().flat_map(|item| self.decode_item(item).parts).collect();
        // Reasoning may be sent back only with the item that followed it.
        let kept = output.iter().rposition(|item| item["type"] != "reasoning").map_or(0, |last| last + 1);
        let reason = body["incomplete_details"]["reason"].word().or_else(|| body["status"].word());
        let stop = stop::read(reason.as_deref().unwrap_or_default());
        let mut reply = codec::reply(
            Message::new(Role::Assistant, parts),
            Protocol::OpenaiResponses,
            &output[..kept],
            stop,
        );
        let is_search = |item: &&Value| {
            item["type"] == "web_search_call" && matches!(item["action"]["type"].text(), "search" | "")
        };
        reply.surcharges.web_searches = output.iter().filter(is_search).count() as u64;
        let count = |kind: &str| output.iter().filter(|item| item["type"] == kind).count() as u64;
        reply.surcharges.file_searches = count("file_search_call");
        reply.surcharges.unpriced_calls = count("image_generation_call") + count("code_interpreter_call");
        Some(Reply { stop_reason: reason, ..openai::with_billing(reply, body, &body["usage"]) })
    }

    fn decode_usage(&self, usage: &Value) -> Option<Usage> {
        openai::decode_usage(usage)
    }

    fn encode_reply(&self, reply: &Reply, items: Vec<Value>) -> Value {
        let (status, reason) = match reply.stop {
            Stop::CutOff => ("incomplete", Some("max_output_tokens")),
            Stop::Refused if reply.stop_reason.as_deref() != Some("completed") => {
                ("incomplete", Some("content_filter"))
            }
            _ => ("completed", None),
        };
        let id = reply.id.as_deref().unwrap_or_default();
        let output =
            items.into_iter().enumerate().map(|(index, item)| output_item(item, format!("{id}_{index}")));
        json!({
            "id": id,
            "object": "response",
            "created_at": 0,
            "status": status,
            "error": null,
            "incomplete_details": reason.map(|reason| json!({"reason": reason})),
            "model": reply.model,
            "output": output.collect::<Value>(),
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
            "usage": reply.usage.map(|usage| openai::encode_usage(usage, "input_tokens", "output_tokens")),
        })
    }

    fn encode_error(&self, status: u16, message: &str) -> Value {
        openai::encode_error(status, message)
    }
}

/// A history item may leave out what SDKs require of an item in a reply.
fn output_item(mut item: Value, id: String) -> Value {
    item.object().entry("type").or_insert("message".into());
    item.object().entry("id").or_insert(id.into());
    if item["type"] == "message" || item["type"] == "function_call" {
        item.object().entry("status").or_insert("completed".into());
    }
    if item["content"].is_string() {
        item["content"] = json!([{"type": "output_text", "text": item["content"], "annotations": []}]);
    }
    item
}
