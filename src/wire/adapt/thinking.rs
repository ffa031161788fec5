//! Applies the rules on how long a model thinks.

use serde_json::{Value, json};

use super::settings::forces_tool;
use crate::chat::Protocol;
use crate::wire::draft::Draft;
use crate::wire::effort::{self, EFFORT};
use crate::wire::lenient::Lenient;
use crate::wire::rules::{self, Rule};

/// The least that Anthropic takes.
const SMALLEST_BUDGET: u64 = 1024;
const ALWAYS_THINKS: &str = "its thinking cannot be switched off";

pub(super) fn thinks(draft: &Draft<'_>) -> bool {
    if let Some(is_on) = draft.body["enable_thinking"].as_bool() {
        return is_on;
    }
    match (draft.body["thinking"]["type"].text(), draft.get(EFFORT).text()) {
        ("disabled", _) | (_, "none") => false,
        ("enabled" | "adaptive", _) => true,
        // Claude's effort is about all of its work, and does not switch thinking on.
        (_, effort) if !effort.is_empty() && draft.model().protocol != Protocol::Anthropic => true,
        _ => rules::has(draft.model(), Rule::ThinksByDefault),
    }
}

pub(super) fn apply(rule: Rule, draft: &mut Draft<'_>) {
    let is = |kind: &str| draft.body["thinking"]["type"] == kind;
    match rule {
        Rule::Efforts(taken) => keep_to(taken, draft),
        Rule::Budgets(budgets) => use_budget(budgets, draft),
        Rule::NoBudget if is("enabled") => {
            let thinking = draft.body.slot("thinking");
            let budget = thinking.extract("budget_tokens").count();
            thinking["type"] = "adaptive".into();
            if draft.get(EFFORT).is_null() {
                draft.set(EFFORT, effort::of_budget(budget));
            }
            draft.losses.add("it takes no thinking budget, so an effort is sent");
        }
        Rule::AlwaysThinks if is("disabled") => {
            draft.body.extract("thinking");
            draft.losses.add(ALWAYS_THINKS);
        }
        Rule::BudgetHasConditions if is("enabled") => {
            let obstacle = match forces_tool(&draft.body["tool_choice"]) {
                true => "where a tool is forced",
                false if began_without_thinking(draft.items()) => "in a turn that began without it",
                false => return,
            };
            draft.body.extract("thinking");
            draft.losses.add(format!("thinking is off {obstacle}"));
        }
        Rule::NoEffortIsDisabled if draft.get(EFFORT) == "none" => {
            draft.take(EFFORT);
            draft.body["thinking"] = json!({"type": "disabled"});
        }
        Rule::NoEffortIsFlag if draft.body[EFFORT] == "none" => {
            draft.body.extract(EFFORT);
            draft.body["enable_thinking"] = false.into();
        }
        _ => {}
    }
}

/// In lower case. Google's SDK spells the field and its value in its own way.
fn asked_effort(draft: &mut Draft<'_>) -> Option<String> {
    let config = draft.body.pointer_mut("/generationConfig/thinkingConfig");
    if let Some(level) = config.and_then(|config| config.extract("thinking_level").word()) {
        draft.set(EFFORT, level);
    }
    draft.get(EFFORT).word().map(|effort| effort.to_ascii_lowercase())
}

fn keep_to(taken: &[&'static str], draft: &mut Draft<'_>) {
    let Some(asked) = asked_effort(draft) else { return };
    match effort::nearest(&asked, taken.iter().copied()) {
        Some(nearest) if nearest != asked => {
            draft.set(EFFORT, nearest);
            draft.losses.add(format!("the effort `{asked}` is sent as `{nearest}`"));
        }
        None if taken.is_empty() && asked == "none" => {
            draft.take(EFFORT);
            if rules::has(draft.model(), Rule::ThinksByDefault) {
                draft.losses.add(ALWAYS_THINKS);
            }
        }
        None if taken.is_empty() => draft.leave_out(EFFORT),
        _ => {}
    }
}

fn use_budget(budgets: &[(&'static str, u64)], draft: &mut Draft<'_>) {
    let is_adaptive = draft.body["thinking"]["type"] == "adaptive";
    let Some(asked) = asked_effort(draft).or(is_adaptive.then(|| "medium".into())) else { return };
    let nearest = effort::nearest(&asked, budgets.iter().map(|(effort, _)| *effort));
    let Some(&(_, mut budget)) = budgets.iter().find(|(effort, _)| Some(*effort) == nearest) else { return };
    if draft.model().protocol == Protocol::Gemini {
        draft.take(EFFORT);
        *draft.body.slot("generationConfig").slot("thinkingConfig").slot("thinkingBudget") = budget.into();
    } else if draft.body["thinking"].is_object() && !is_adaptive {
        return draft.leave_out(EFFORT);
    } else {
        draft.take(EFFORT);
        draft.body.extract("thinking");
        // The limit counts thinking too. It is never raised, since it bounds the bill.
        budget = budget.min(draft.get("max_tokens").count() / 2);
        if budget < SMALLEST_BUDGET {
            if asked != "none" {
                draft.losses.add("thinking is off, since `max_tokens` leaves no room for it");
            }
            return;
        }
        draft.body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
    }
    if budget > 0 {
        draft.losses.add(format!("the effort `{asked}` is sent as a thinking budget of {budget} tokens"));
    }
}

/// Whether Claude is in the middle of a turn that holds no thinking.
fn began_without_thinking(items: &[Value]) -> bool {
    let holds =
        |item: &Value, kind: &str| item["content"].list().iter().any(|it| it["type"].text().ends_with(kind));
    let turn = items.iter().rev().take_while(|item| item["role"] != "user" || holds(item, "tool_result"));
    turn.clone().any(|item| holds(item, "tool_use")) && !turn.clone().any(|item| holds(item, "thinking"))
}
