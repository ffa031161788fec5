use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Gemini;
use crate::chat::{Json, Part, Protocol, Reply, Stop, Surcharges, Usage};
use crate::wire::codec::{self, Replies, Requests};
use crate::wire::lenient::Lenient;
use crate::wire::stop;

/// Each distinct query is billed, but before Gemini 3 only the prompt that led to them was.
pub fn billed_searches(queries: u64, model: &str) -> u64 {
    if model.contains("gemini-1") || model.contains("gemini-2") { queries.min(1) } else { queries }
}

impl Replies for Gemini {
    fn decode_reply(&self, body: &Value) -> Option<Reply> {
        let (candidate, blocked) = (&body["candidates"][0], body["promptFeedback"]["blockReason"].word());
        if !candidate.is_object() && blocked.is_none() {
            return None;
        }
        let stop =
            if blocked.is_some() { Stop::Refused } else { stop::read(candidate["finishReason"].text()) };
        let parts = candidate["content"]["parts"].list().iter().filter(|part| **part != json!({"text": ""}));
        let item = json!({"role": "model", "parts": parts.collect::<Vec<_>>()});
        // A turn without parts may not be sent back.
        let items = if item["parts"].list().is_empty() { &[] } else { std::slice::from_ref(&item) };
        let usage = &body["usageMetadata"];
        // A count of zero is left out, but a reply that holds something cannot have that count.
        let is_counted = |counts: &Usage| {
            counts.output > 0 || items.is_empty() || usage["candidatesTokenCount"].is_number()
        };
        let audio = usage["promptTokensDetails"].list().iter().find(|detail| detail["modality"] == "AUDIO");
        let queries = candidate["groundingMetadata"]["webSearchQueries"].list().iter().map(Lenient::text);
        let queries: BTreeSet<&str> = queries.filter(|query| !query.is_empty()).collect();
        let mut message = self.decode_item(&item);
        // Searches are told beside the content, unless the request asks to have them in it.
        if !queries.is_empty() && item["parts"].list().iter().all(|part| part["toolCall"].is_null()) {
            let search = json!({"type": "google_search_call", "arguments": {"queries": queries}});
            message.parts.insert(0, Part::Other(Json::of(&search)));
        }
        let pages = candidate["urlContextMetadata"]["urlMetadata"].list();
        if !pages.is_empty() && item["parts"].list().iter().all(|part| part["toolCall"].is_null()) {
            let urls: Vec<_> = pages.iter().map(|page| &page["retrievedUrl"]).collect();
            let fetch = json!({"type": "url_context_call", "arguments": {"urls": urls}});
            message.parts.insert(0, Part::Other(Json::of(&fetch)));
        }
        Some(Reply {
            stop_reason: candidate["finishReason"].word().or(blocked),
            usage: self.decode_usage(usage).filter(is_counted),
            surcharges: Surcharges {
                audio_input: audio.map_or(0, |detail| detail["tokenCount"].count()),
                web_searches: billed_searches(queries.len() as u64, body["modelVersion"].text()),
                service_tier: Surcharges::special_tier(usage.either(&["serviceTier", "trafficType"]).text()),
                ..Surcharges::default()
            },
            model: body["modelVersion"].word(),
            id: body["responseId"].word(),
            ..codec::reply(message, Protocol::Gemini, items, stop)
        })
    }

    fn decode_usage(&self, usage: &Value) -> Option<Usage> {
        let count = |names: [&str; 2]| usage.either(&names).count();
        let reasoning = count(["thoughtsTokenCount", "thoughts_token_count"]);
        let tool_input = count(["toolUsePromptTokenCount", "tool_use_prompt_token_count"]);
        let usage = Usage {
            input: count(["promptTokenCount", "prompt_token_count"]).saturating_add(tool_input),
            cache_read: count(["cachedContentTokenCount", "cached_content_token_count"]),
            cache_write: 0,
            output: count(["candidatesTokenCount", "candidates_token_count"]).saturating_add(reasoning),
            reasoning,
        };
        Some(usage).filter(|usage| usage.total() > 0)
    }

    fn encode_reply(&self, reply: &Reply, items: Vec<Value>) -> Value {
        let reason = match reply.stop {
            Stop::Finished => reply.stop_reason.as_deref().unwrap_or("STOP"),
            Stop::ToolCalls | Stop::Paused => "STOP",
            Stop::CutOff => "MAX_TOKENS",
            Stop::Refused => "SAFETY",
        };
        let parts: Vec<_> = items.iter().flat_map(|item| item["parts"].list()).collect();
        let usage = reply.usage.map(|usage| {
            json!({
                "promptTokenCount": usage.input,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output.saturating_sub(usage.reasoning),
                "thoughtsTokenCount": usage.reasoning,
                "totalTokenCount": usage.total(),
            })
        });
        json!({
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason, "index": 0}],
            "usageMetadata": usage,
            "modelVersion": reply.model,
            "responseId": reply.id,
        })
    }

    fn encode_error(&self, status: u16, message: &str) -> Value {
        let name = match status {
            401 => "UNAUTHENTICATED",
            403 => "PERMISSION_DENIED",
            404 => "NOT_FOUND",
            429 => "RESOURCE_EXHAUSTED",
            500.. => "INTERNAL",
            _ => "INVALID_ARGUMENT",
        };
        json!({"error": {"code": status, "message": message, "status": name}})
    }
}
