//! Moves a request between two vendors of Chat Completions, each of which adds to that protocol.

use serde_json::Value;

use super::{FOREIGN_REASONING, OwnTurns, Report, params};
use crate::chat::{Protocol, Request};
use crate::wire::decode_item;
use crate::wire::draft::Draft;
use crate::wire::lenient::Lenient;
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
pub(super) fn carry(request: &Request, own_turns: impl Fn() -> OwnTurns, report: &mut Report) -> Request {
    let model = request.model();
    if model.protocol != Protocol::OpenaiChat || request.head().history_field.is_none() {
        return request.clone();
    }
    let mut draft = Draft::of(request);
    params::OTHER_NAMES.iter().for_each(|(other, neutral)| draft.rename(other, neutral));
    for rule in rules::of(model) {
        match rule {
            Rule::TakesOnly(taken) => draft.body.object().retain(|name, value| {
                let is_taken = COMMON.iter().chain(taken).any(|known| known == name);
                if !is_taken {
                    params::leave_out(name, value, report);
                }
                is_taken
            }),
            Rule::ReasoningOnCalls => restore_reasoning(draft.items(), own_turns()),
            _ => {}
        }
    }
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

/// A program that was written for another vendor does not know to send it back.
fn restore_reasoning(items: &mut [Value], mut own_turns: OwnTurns) {
    for item in items.iter_mut().filter(|item| item["role"] == "assistant") {
        let own = own_turns.take(&decode_item(Protocol::OpenaiChat, item)).and_then(|own| own.native);
        let reasoning = own.and_then(|own| own.items.first()?.value()["reasoning_content"].word());
        if let Some(reasoning) = reasoning.filter(|_| item["reasoning_content"].is_null()) {
            item["reasoning_content"] = reasoning.into();
        }
    }
}
