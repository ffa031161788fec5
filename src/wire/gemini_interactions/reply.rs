use serde_json::{Value, json};

use super::GeminiInteractions;
use crate::chat::{Message, Protocol, Reply, Role, Stop, Surcharges, Usage};
use crate::wire::codec::{self, Replies, Requests};
use crate::wire::gemini::{Gemini, billed_searches};
use crate::wire::lenient::Lenient;
use crate::wire::stop;

impl Replies for GeminiInteractions {
    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        let status = body["status"].word()?;
        // A fetched interaction repeats its input. The API's first revision had `outputs`.
        let is_own = |step: &&Value| self.decode_item(step).role == Role::Assistant;
        let steps: Vec<Value> =
            body.either(&["steps", "outputs"]).list().iter().filter(is_own).cloned().collect();
        let parts = steps.iter().flat_map(|step| self.decode_item(step).parts).collect();
        let (usage, message) = (&body["usage"], Message::new(Role::Assistant, parts));
        let sum = |list: &str, count: &str, is_wanted: &dyn Fn(&Value) -> bool| {
            let entries = usage[list].list().iter().filter(|entry| is_wanted(entry));
            entries.fold(0u64, |sum, entry| sum.saturating_add(entry[count].count()))
        };
        let searches = sum("grounding_tool_count", "count", &|tool| tool["type"] == "google_search");
        Some(Reply {
            stop_reason: Some(status.clone()),
            usage: self.decode_usage(usage),
            surcharges: Surcharges {
                audio_input: sum("input_tokens_by_modality", "tokens", &|part| part["modality"] == "audio"),
                web_searches: billed_searches(searches, body["model"].text()),
                unpriced_calls: sum("grounding_tool_count", "count", &|tool| tool["type"] != "google_search"),
                service_tier: Surcharges::special_tier(body["service_tier"].text()),
                ..Surcharges::default()
            },
            model: body["model"].word(),
            id: body["id"].word(),
            ..codec::reply(message, Protocol::GeminiInteractions, &steps, stop::read(&status))
        })
    }

    fn decode_usage(&self, usage: &Value) -> Option<Usage> {
        let reasoning = usage["total_thought_tokens"].count();
        let usage = Usage {
            input: usage["total_input_tokens"]
                .number()?
                .saturating_add(usage["total_tool_use_tokens"].count()),
            cache_read: usage["total_cached_tokens"].count(),
            cache_write: 0,
            output: usage["total_output_tokens"].count().saturating_add(reasoning),
            reasoning,
        };
        Some(usage).filter(|usage| usage.total() > 0)
    }

    fn encode_reply(&self, reply: &Reply, items: Vec<Value>) -> Value {
        let status = match reply.stop {
            Stop::Finished | Stop::Refused => "completed",
            Stop::ToolCalls => "requires_action",
            Stop::CutOff => "incomplete",
            Stop::Paused => "in_progress",
        };
        let usage = reply.usage.map(|usage| {
            json!({
                "total_input_tokens": usage.input,
                "total_cached_tokens": usage.cache_read,
                "total_output_tokens": usage.output.saturating_sub(usage.reasoning),
                "total_thought_tokens": usage.reasoning,
                "total_tokens": usage.total(),
            })
        });
        json!({"id": reply.id, "object": "interaction", "model": reply.model, "status": status, "steps": items, "usage": usage})
    }

    fn encode_error(&self, status: u16, message: &str) -> Value {
        Gemini.encode_error(status, message)
    }
}
