use serde_json::{Value, json};

use super::Anthropic;
use crate::chat::{Message, Protocol, Reply, Role, Stop, Surcharges, Usage};
use crate::wire::codec::{self, Replies};
use crate::wire::lenient::Lenient;
use crate::wire::{content, openai, stop};

impl Replies for Anthropic {
    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        if !(body["content"].is_array() || body["content"].is_null() && body["stop_reason"].is_string()) {
            return None;
        }
        let blocks: Vec<_> = body["content"].list().iter().filter_map(history_block).collect();
        let items =
            Vec::from_iter((!blocks.is_empty()).then(|| json!({"role": "assistant", "content": blocks})));
        let stop = stop::read(body["stop_reason"].text());
        let (message, usage) =
            (Message::new(Role::Assistant, content::decode(&body["content"])), &body["usage"]);
        Some(Reply {
            stop_reason: body["stop_reason"].word(),
            usage: self.decode_usage(usage),
            surcharges: Surcharges {
                cache_write_1h: usage["cache_creation"]["ephemeral_1h_input_tokens"].count(),
                web_searches: usage["server_tool_use"]["web_search_requests"].count(),
                unpriced_calls: usage["iterations"].list().iter().filter(|step| is_unpriced(step)).count()
                    as u64,
                advisors: usage["iterations"].list().iter().filter_map(advice).collect(),
                service_tier: ["speed", "service_tier"]
                    .into_iter()
                    .find_map(|field| Surcharges::special_tier(usage[field].text())),
                ..Surcharges::default()
            },
            billed: openai::charge(usage),
            model: body["model"].word(),
            id: body["id"].word(),
            ..codec::reply(message, Protocol::Anthropic, &items, stop)
        })
    }

    fn decode_usage(&self, usage: &Value) -> Option<Usage> {
        usage["input_tokens"].number().and(usage["output_tokens"].number())?;
        // These steps are billed, yet left out of the totals.
        let outside = |step: &&Value| {
            ["compaction", "advisor"].iter().any(|kind| step["type"].text().starts_with(kind))
        };
        let steps = usage["iterations"].list().iter().filter(outside);
        Some(steps.map(counts).fold(counts(usage), |sum, step| sum + step)).filter(|usage| usage.total() > 0)
    }

    fn encode_reply(&self, reply: &Reply, items: Vec<Value>) -> Value {
        let reason = reply.stop_reason.as_deref().unwrap_or(match reply.stop {
            Stop::Finished => "end_turn",
            Stop::ToolCalls => "tool_use",
            Stop::CutOff => "max_tokens",
            Stop::Refused => "refusal",
            Stop::Paused => "pause_turn",
        });
        let blocks = items.iter().flat_map(|item| item["content"].list());
        let blocks = blocks.map(|block| {
            if block.is_string() { json!({"type": "text", "text": block}) } else { block.clone() }
        });
        // SDKs need counts; all zeros read back as unknown.
        let usage = reply.usage.unwrap_or_default();
        json!({
            "id": reply.id,
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": blocks.collect::<Value>(),
            "stop_reason": reason,
            "stop_sequence": null,
            "usage": {
                "input_tokens": usage.input.saturating_sub(usage.cache_read).saturating_sub(usage.cache_write),
                "cache_read_input_tokens": usage.cache_read,
                "cache_creation_input_tokens": usage.cache_write,
                "output_tokens": usage.output,
                "output_tokens_details": {"thinking_tokens": usage.reasoning},
            },
        })
    }

    fn encode_error(&self, status: u16, message: &str) -> Value {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            404 => "not_found_error",
            413 => "request_too_large",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        json!({"type": "error", "error": {"type": kind, "message": message}})
    }
}

/// After a fallback, the turn is the work of several models, and the reply does not say what each is paid.
fn is_unpriced(step: &Value) -> bool {
    !["message", "compaction", "advisor"].iter().any(|kind| step["type"].text().starts_with(kind))
}

fn advice(step: &Value) -> Option<(String, Usage)> {
    Some((step["model"].word().filter(|_| step["type"].text().starts_with("advisor"))?, counts(step)))
}

fn counts(usage: &Value) -> Usage {
    let (cache_read, cache_write) =
        (usage["cache_read_input_tokens"].count(), usage["cache_creation_input_tokens"].count());
    Usage {
        input: usage["input_tokens"].count().saturating_add(cache_read).saturating_add(cache_write),
        cache_read,
        cache_write,
        output: usage["output_tokens"].count(),
        reasoning: usage["output_tokens_details"]["thinking_tokens"].count(),
    }
}

/// The block as it may be sent back: empty text is rejected, as is input that was cut short.
fn history_block(block: &Value) -> Option<Value> {
    let mut block = block.clone();
    if block["type"] == "tool_use" {
        block.slot("input").object();
    }
    (block["type"] != "text" || !block["text"].text().is_empty()).then_some(block)
}
