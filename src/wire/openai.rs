//! What OpenAI's two protocols share: usage, charges and errors.

use serde_json::{Value, json};

use super::lenient::Lenient;
use crate::chat::{Reply, Surcharges, Usage, Usd};

const XAI_TICKS_PER_DOLLAR: f64 = 1e10;

pub(super) fn decode_usage(usage: &Value) -> Option<Usage> {
    let input = usage.either(&["prompt_tokens", "input_tokens"]).number()?;
    let (details, output_details) =
        (input_details(usage), usage.either(&["completion_tokens_details", "output_tokens_details"]));
    // These are vendors' names for one count.
    let cache_reads = [
        &details["cached_tokens"],
        &usage["prompt_cache_hit_tokens"],
        &usage["num_cached_tokens"],
        &usage["cached_tokens"],
    ];
    let cache_writes = [
        &details["cache_write_tokens"],
        &details["cache_creation_input_tokens"],
        &usage["cache_creation_input_tokens"],
    ];
    let cache_read = cache_reads.map(Lenient::count).into_iter().max()?;
    let cache_write = cache_writes.map(Lenient::count).into_iter().max()?;

    let total = usage["total_tokens"].number();
    let output = usage.either(&["completion_tokens", "output_tokens"]).number().or(total.and(Some(0)))?;
    // xAI and Gemini leave reasoning out of the output count, but not out of the total.
    let uncounted = total.unwrap_or(0).saturating_sub(input).saturating_sub(output);
    let reasoning = output_details["reasoning_tokens"].number().or(usage["reasoning_tokens"].number());
    let reasoning = reasoning.unwrap_or(0).max(uncounted);
    // With no total, the only sign is an output count that is below the reasoning count.
    let uncounted = if total.is_none() && reasoning > output { reasoning } else { uncounted };
    let output = output.saturating_add(uncounted);
    let decoded = Usage { input, cache_read, cache_write, output, reasoning };
    // No request is empty: zeros are what some servers write when they did not count.
    Some(decoded).filter(|usage| usage.total() > 0)
}

fn input_details(usage: &Value) -> &Value {
    usage.either(&["prompt_tokens_details", "input_tokens_details"])
}

/// Adds what identifies and prices a reply.
pub(super) fn with_billing(reply: Reply, body: &Value, usage: &Value) -> Reply {
    Reply {
        usage: decode_usage(usage),
        surcharges: Surcharges {
            audio_input: input_details(usage)["audio_tokens"].count(),
            service_tier: Surcharges::special_tier(body["service_tier"].text()),
            ..reply.surcharges
        },
        billed: charge(usage),
        model: body["model"].word(),
        id: body["id"].word(),
        ..reply
    }
}

/// What the provider says that it charged. Gateways report this in other protocols too.
pub(super) fn charge(usage: &Value) -> Option<Usd> {
    dollars(usage).filter(|dollars| *dollars >= 0.0).map(Usd::from)
}

fn dollars(usage: &Value) -> Option<f64> {
    if let Some(ticks) = usage["cost_in_usd_ticks"].as_f64() {
        return Some(ticks / XAI_TICKS_PER_DOLLAR);
    }
    let cost = usage["cost"].as_f64().or(usage["cost"]["total_cost"].as_f64())?;
    // With the user's own upstream key, OpenRouter's `cost` is only its fee.
    if usage["is_byok"] == true {
        return Some(cost + usage["cost_details"]["upstream_inference_cost"].as_f64()?);
    }
    Some(cost)
}

/// `input` and `output` are the protocol's names for the two counts.
pub(super) fn encode_usage(usage: Usage, input: &str, output: &str) -> Value {
    json!({
        input: usage.input,
        output: usage.output,
        "total_tokens": usage.total(),
        format!("{input}_details"): {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        format!("{output}_details"): {"reasoning_tokens": usage.reasoning},
    })
}

pub(super) fn encode_error(status: u16, message: &str) -> Value {
    let kind = if status < 500 { "invalid_request_error" } else { "server_error" };
    json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
}
