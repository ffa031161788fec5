//! Moves a request between two vendors of Chat Completions, each of which adds to that protocol.

use serde_json::Value;

use super::{FOREIGN_REASONING, OwnTurns, Report, params};
use crate::chat::{Protocol, Request};
use crate::wire::decode_item;
use crate::wire::draft::Draft;
use crate::wire::effort::EFFORT;
use crate::wire::lenient::{Lenient, entries};
use crate::wire::rules::{self, Rule, vendor};

/// The fields that every vendor has, in some spelling.
const COMMON: &[&str] = &[
    "model",
    "stream",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "response_format",
    "reasoning_effort",
    "temperature",
    "top_p",
    "max_tokens",
    "stop",
    "seed",
];

/// `request` already names its new model. The adapter gives the parameters that vendor's names.
pub(super) fn carry(request: &Request, own_turns: OwnTurns, report: &mut Report) -> Request {
    let model = request.model();
    if model.protocol != Protocol::OpenaiChat || request.head().history_field.is_none() {
        return request.clone();
    }
    let mut draft = Draft::of(request);
    params::OTHER_NAMES.iter().for_each(|(other, neutral)| draft.rename(other, neutral));
    carry_thinking_switch(&mut draft, report);
    for rule in rules::of(model) {
        let Rule::TakesOnly(taken) = rule else { continue };
        draft.body.object().retain(|name, value| {
            let is_taken = COMMON.iter().chain(taken).any(|known| known == name);
            if !is_taken {
                params::leave_out(name, value, report);
            }
            is_taken
        });
    }
    restore_reasoning(draft.items(), own_turns, rules::has(model, Rule::ReasoningOnCalls));
    let vendor = vendor(&model.provider);
    for item in draft.items() {
        if item["role"] == "developer" && !matches!(vendor, "openai" | "azure") {
            item["role"] = "system".into();
        }
        // Only Mistral keeps reasoning among the content.
        if let Some(Value::Array(parts)) = item.get_mut("content").filter(|_| vendor != "mistral")
            && parts.extract_if(.., |part| part["type"] == "thinking").count() > 0
        {
            item["content"] = decode_item(model.protocol, item).text().into();
            report.losses.add(FOREIGN_REASONING);
        }
    }
    draft.finish().0
}

/// Vendors switch thinking in their own ways, and most ignore another's way without a word.
fn carry_thinking_switch(draft: &mut Draft<'_>, report: &mut Report) {
    let has = |rule: Rule| rules::has(draft.model(), rule);
    let (takes_flag, takes_object) = (has(Rule::NoEffortIsFlag), has(Rule::NoEffortIsDisabled));
    let thinks_by_default = has(Rule::ThinksByDefault);
    if !takes_flag && !takes_object && !thinks_by_default {
        return;
    }
    let is_on = match draft.body["thinking"]["type"].text() {
        "enabled" => true,
        "disabled" => false,
        _ if draft.body["enable_thinking"].is_boolean() => draft.body.extract("enable_thinking") == true,
        _ => return,
    };
    if takes_object {
        *draft.body.slot("thinking").slot("type") = if is_on { "enabled" } else { "disabled" }.into();
        return;
    }
    for (name, value) in entries(draft.body.extract("thinking")).filter(|(name, _)| name != "type") {
        report.losses.parameter(&name, &value);
    }
    if takes_flag {
        draft.set("enable_thinking", is_on);
    } else if !is_on {
        draft.set(EFFORT, "none");
    }
}

/// A program that was written for another vendor does not know to send it back.
fn restore_reasoning(items: &mut [Value], mut own_turns: OwnTurns, needs_text: bool) {
    let restore = |written: &mut Value, own: &Value, field: &str| {
        if written[field].is_null() && !own[field].is_null() {
            *written.slot(field) = own[field].clone();
        }
    };
    for item in items.iter_mut().filter(|item| item["role"] == "assistant") {
        let own = own_turns.take(&decode_item(Protocol::OpenaiChat, item)).and_then(|own| own.native);
        let Some(own) = own.and_then(|own| Some(own.items.first()?.value())) else { continue };
        if needs_text {
            restore(item, &own, "reasoning_content");
        }
        // OpenRouter and Gemini keep their signatures in these.
        restore(item, &own, "reasoning_details");
        let calls = item.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
        calls.zip(own["tool_calls"].list()).for_each(|(call, own)| restore(call, own, "extra_content"));
    }
}
