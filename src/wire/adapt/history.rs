//! Applies the rules on messages.

use serde_json::{Value, json};

use super::thinking::thinks;
use crate::chat::{Digest, Protocol};
use crate::wire::codec_of;
use crate::wire::draft::Draft;
use crate::wire::gemini::FOREIGN_SIGNATURE;
use crate::wire::lenient::Lenient;
use crate::wire::rules::Rule;
use crate::wire::translate::FOREIGN_REASONING;

pub(super) fn apply(rule: Rule, draft: &mut Draft<'_>) {
    match rule {
        Rule::SignedCalls => sign_calls(draft.items()),
        _ if draft.model().protocol != Protocol::OpenaiChat => {}
        Rule::MessageFields(taken) => keep_fields(taken, draft),
        Rule::ReasoningOnCalls if thinks(draft) => draft.items().iter_mut().for_each(fill_reasoning),
        Rule::AssistantAfterResults => answer_results(draft),
        Rule::NineCharacterIds | Rule::ShortIds => replace_ids(draft),
        _ => {}
    }
}

fn calls(item: &mut Value) -> impl Iterator<Item = &mut Value> {
    item.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten()
}

fn keep_fields(taken: &[&str], draft: &mut Draft<'_>) {
    let mut had_reasoning = false;
    for item in draft.items().iter_mut().filter(|item| item.is_object()) {
        item.object().retain(|name, value| {
            let is_taken = taken.contains(&name.as_str());
            had_reasoning |= !is_taken && name.starts_with("reasoning") && !value.is_null();
            is_taken
        });
        for call in calls(item).filter(|call| call["function"].is_object()) {
            call.object().retain(|name, _| matches!(name.as_str(), "id" | "type" | "function"));
            call["function"].object().retain(|name, _| matches!(name.as_str(), "name" | "arguments"));
        }
    }
    if had_reasoning {
        draft.losses.add(FOREIGN_REASONING);
    }
}

pub(super) fn fill_reasoning(item: &mut Value) {
    if !item["tool_calls"].list().is_empty() && item["reasoning_content"].text().is_empty() {
        // A space is the least that is taken.
        item["reasoning_content"] = item["reasoning"].word().unwrap_or(" ".into()).into();
    }
}

/// An SDK may write one turn as several items.
fn sign_calls(items: &mut [Value]) {
    for turn in items.chunk_by_mut(|item, next| item["role"] == "model" && next["role"] == "model") {
        let mut parts = turn.iter_mut().filter_map(|item| item.get_mut("parts")?.as_array_mut()).flatten();
        let first = parts.find(|part| part.either(&["functionCall", "function_call"]).is_object());
        if let Some(call) =
            first.filter(|call| call.either(&["thoughtSignature", "thought_signature"]).is_null())
        {
            call["thoughtSignature"] = FOREIGN_SIGNATURE.into();
        }
    }
}

fn answer_results(draft: &mut Draft<'_>) {
    let items = draft.items();
    let count = items.len();
    for item in std::mem::take(items) {
        if item["role"] == "user" && items.last().is_some_and(|last| last["role"] == "tool") {
            items.push(json!({"role": "assistant", "content": "OK"}));
        }
        items.push(item);
    }
    if items.len() > count {
        draft.losses.add("the assistant is made to say \"OK\" between a tool's result and the user");
    }
}

fn replace_ids(draft: &mut Draft<'_>) {
    let model = draft.model();
    let replace = |id: Option<&mut Value>| {
        if let Some(Value::String(id)) = id
            && !codec_of(model.protocol).accepts_id(model, id)
        {
            *id = format!("{:09x}", Digest::of(&id).0 % (1 << 36));
        }
    };
    for item in draft.items() {
        replace(item.get_mut("tool_call_id"));
        calls(item).for_each(|call| replace(call.get_mut("id")));
    }
}

/// Signed or encrypted reasoning holds only at its own vendor, and Claude's only behind all that it followed.
pub(super) fn drop_reasoning(draft: &mut Draft<'_>) {
    let (protocol, items) = (draft.model().protocol, draft.items());
    let mut dropped = 0;
    match protocol {
        Protocol::Anthropic => {
            for blocks in items.iter_mut().filter_map(|item| item.get_mut("content")?.as_array_mut()) {
                dropped += blocks.extract_if(.., |block| block["type"].text().ends_with("thinking")).count();
            }
            items.retain(|item| item["content"] != json!([]));
        }
        Protocol::OpenaiResponses => {
            dropped = items.extract_if(.., |item| item["type"] == "reasoning").count();
            // With its id, an item must come after the reasoning that led to it.
            let is_own = |item: &&mut Value| matches!(item["type"].text(), "message" | "function_call");
            items
                .iter_mut()
                .filter(|item| dropped > 0 && is_own(item))
                .for_each(|item| _ = item.extract("id"));
        }
        _ => {}
    }
    if dropped > 0 {
        draft
            .losses
            .add("earlier thinking is left out, since it is bound to a conversation that has changed");
    }
}
