//! Applies the rules on parameters.

use serde_json::{Value, json};

use super::thinking::thinks;
use crate::chat::Protocol;
use crate::wire::draft::Draft;
use crate::wire::lenient::Lenient;
use crate::wire::params::{self, asking_for_json};
use crate::wire::rules::Rule;

pub(super) fn apply(rule: Rule, draft: &mut Draft<'_>) {
    let is_chat = draft.model().protocol == Protocol::OpenaiChat;
    match rule {
        Rule::Renames(neutral, own) if is_chat => draft.rename(neutral, own),
        Rule::OnlyMaxTokens if is_chat => draft.rename("max_completion_tokens", "max_tokens"),
        Rule::Refuses(names) => names.iter().for_each(|name| draft.leave_out(name)),
        Rule::RefusesWhileThinking(names) if thinks(draft) => {
            names.iter().for_each(|name| draft.leave_out(name));
        }
        Rule::TemperatureOrTopP if !draft.get("temperature").is_null() => draft.leave_out("top_p"),
        Rule::NoForcedTool => ask_for_tool(draft),
        Rule::NoForcedToolWhileThinking if thinks(draft) => ask_for_tool(draft),
        Rule::NoNamedTool if is_chat => offer_only_named_tool(draft),
        Rule::ParallelInToolChoice => move_parallel_calls(draft),
        Rule::NoSchema if is_chat => ask_for_schema(draft),
        Rule::NoFormatWithTools if !draft.body["tools"].list().is_empty() => ask_for_format(draft),
        _ => {}
    }
}

pub(super) fn forces_tool(choice: &Value) -> bool {
    choice == "required" || matches!(choice["type"].text(), "function" | "tool" | "any")
}

fn ask_for_tool(draft: &mut Draft<'_>) {
    if !forces_tool(&draft.body["tool_choice"]) {
        return;
    }
    let mut choice = draft.body["tool_choice"].take();
    let name = params::forced_tool(&choice).or(choice["name"].as_str());
    draft.instruct(name.map_or("Reply by calling one of the tools.".into(), |name| {
        format!("Reply by calling the tool `{name}`.")
    }));
    draft.body["tool_choice"] = match draft.model().protocol {
        Protocol::Anthropic => {
            choice.extract("name");
            choice.overlay(json!({"type": "auto"}));
            choice
        }
        _ => "auto".into(),
    };
    draft.losses.add("it cannot be forced to call a tool, so the system prompt asks for one");
}

fn offer_only_named_tool(draft: &mut Draft<'_>) {
    let Some(name) = params::forced_tool(&draft.body["tool_choice"]).map(str::to_owned) else { return };
    draft.body.slot("tools").array().retain(|tool| tool["function"]["name"] == name);
    draft.body["tool_choice"] = "required".into();
    draft.losses.add("it cannot be forced to call a particular tool, so only that one is offered");
}

fn move_parallel_calls(draft: &mut Draft<'_>) {
    if draft.body.extract("parallel_tool_calls") == false && draft.body["tool_choice"]["type"] != "none" {
        let choice = draft.body.slot("tool_choice").object();
        choice.entry("type").or_insert("auto".into());
        choice.insert("disable_parallel_tool_use".into(), true.into());
    }
}

fn ask_for_schema(draft: &mut Draft<'_>) {
    let Some(schema) = params::response_schema(&draft.body["response_format"]) else { return };
    draft.instruct(asking_for_json(Some(schema)));
    draft.body["response_format"] = json!({"type": "json_object"});
    draft.losses.add("it takes no schema for its answer, so the system prompt holds the schema");
}

fn ask_for_format(draft: &mut Draft<'_>) {
    if draft.body["generationConfig"]["responseMimeType"] != "application/json" {
        return;
    }
    let [_, plain, own] = ["responseMimeType", "responseJsonSchema", "responseSchema"]
        .map(|name| params::take(&mut draft.body, &["generationConfig", name]));
    draft.instruct(asking_for_json([&plain, &own].into_iter().find(|schema| !schema.is_null())));
    draft
        .losses
        .add("it takes no format for its answer while it has tools, so the system prompt asks for it");
}
