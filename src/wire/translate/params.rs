//! Carries parameters into another protocol, by way of their neutral form: that of Chat Completions.

use serde_json::{Map, Value, json};

use super::messages::is_openai;
use super::{Report, schema};
use crate::chat::{Model, Protocol, Request};
use crate::wire::Prompt;
use crate::wire::draft::{Draft, asks_nothing};
use crate::wire::effort::{self, EFFORT};
use crate::wire::lenient::{Lenient, entries};
use crate::wire::params::{asking_for_json, take};
use crate::wire::rules::{self, Rule};

/// Vendors' own names within Chat Completions, each with the neutral one.
pub(super) const OTHER_NAMES: &[(&str, &str)] =
    &[("max_completion_tokens", "max_tokens"), ("random_seed", "seed")];

const IN_EVERY_PROTOCOL: &[&str] =
    &["temperature", "top_p", "max_tokens", "tool_choice", "response_format", EFFORT];

/// Without one of these, a reply lacks what the program reads, or the model lacks what it is to work from.
const ESSENTIAL: &[&str] = &[
    "n",
    "candidateCount",
    "logprobs",
    "top_logprobs",
    "responseLogprobs",
    "modalities",
    "responseModalities",
    "response_modalities",
    "audio",
    "background",
    "prompt",
    "conversation",
    "previous_response_id",
    "previous_interaction_id",
    "cachedContent",
    "container",
    "mcp_servers",
    "web_search_options",
    "agent",
];

/// Objects that only group other parameters.
const GROUPS: &[&str] = &[
    "generationConfig",
    "generation_config",
    "thinkingConfig",
    "toolConfig",
    "output_config",
    "reasoning",
    "text",
];

fn takes(protocol: Protocol, name: &str) -> bool {
    let own: &[&str] = match protocol {
        Protocol::OpenaiChat => {
            &["stop", "seed", "frequency_penalty", "presence_penalty", "parallel_tool_calls"]
        }
        Protocol::OpenaiResponses => &["parallel_tool_calls"],
        Protocol::Anthropic => &["stop", "top_k", "parallel_tool_calls"],
        Protocol::Gemini => &["stop", "seed", "top_k", "frequency_penalty", "presence_penalty"],
        Protocol::GeminiInteractions => &["stop", "seed"],
    };
    own.contains(&name) || IN_EVERY_PROTOCOL.contains(&name)
}

pub(super) fn leave_out(name: &str, value: &Value, report: &mut Report) {
    match value.as_object().filter(|_| GROUPS.contains(&name)) {
        Some(group) => group.iter().for_each(|(name, value)| leave_out(name, value, report)),
        None if ESSENTIAL.contains(&name) && !asks_nothing(name, value) => {
            report.cannot_carry(format!("`{name}`"))
        }
        None => report.losses.parameter(name, value),
    }
}

pub(super) fn camel_case_keys(object: &mut Value) {
    let capital = |word: &str| {
        let mut letters = word.chars();
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect::<String>()
    };
    let camel = |name: &str| {
        let mut words = name.split('_');
        words.next().unwrap_or_default().to_owned() + &words.map(capital).collect::<String>()
    };
    if object.is_object() {
        *object = Value::Object(entries(object.take()).map(|(name, value)| (camel(&name), value)).collect());
    }
}

/// Gemini takes each field in camel case or in snake case, and its SDK mixes them.
pub(super) fn in_one_spelling(request: &Request) -> Request {
    if request.model().protocol != Protocol::Gemini {
        return request.clone();
    }
    let mut draft = Draft::of(request);
    let places = [
        "",
        "/generationConfig",
        "/generationConfig/thinkingConfig",
        "/toolConfig",
        "/toolConfig/functionCallingConfig",
    ];
    places.iter().for_each(|place| draft.body.pointer_mut(place).into_iter().for_each(camel_case_keys));
    draft.finish().0
}

/// Leaves in `prompt` only the neutral parameters that the model's protocol takes.
pub(super) fn carry(from: Protocol, prompt: &mut Prompt, model: &Model, report: &mut Report) {
    let mut params = Value::Object(std::mem::take(&mut prompt.params));
    params.object().retain(|_, value| !value.is_null());
    for (other, neutral) in OTHER_NAMES {
        let value = params.extract(other);
        params.overlay(json!({*neutral: value}));
    }
    let choice = tool_choice(&mut params, prompt, report);
    let format = response_format(from, &mut params, report);
    let format = format.and_then(|format| fit_format(format, from, prompt, model.protocol, report));
    let effort = effort(&mut params, model, report);
    params.overlay(json!({"tool_choice": choice, "response_format": format, EFFORT: effort}));

    let is_unstored = params["store"] == false;
    let mut carried = Map::new();
    for (name, value) in entries(params) {
        match takes(model.protocol, &name) {
            true => _ = carried.insert(name, value),
            false => leave_out(&name, &value, report),
        }
    }
    if model.protocol == Protocol::OpenaiResponses {
        // The whole history is sent each time, so the vendor need keep nothing.
        if rules::has(model, Rule::EncryptsReasoning) {
            carried.insert("include".into(), json!(["reasoning.encrypted_content"]));
        }
        if is_unstored || carried.contains_key("include") {
            carried.insert("store".into(), false.into());
        }
    }
    prompt.params = carried;
}

/// A choice among some of the tools becomes a choice among all, with only those on offer.
fn tool_choice(params: &mut Value, prompt: &mut Prompt, report: &mut Report) -> Option<Value> {
    let gemini = take(params, &["toolConfig", "functionCallingConfig"]);
    let choice = Some(params.extract("tool_choice")).filter(|choice| !choice.is_null()).unwrap_or(gemini);
    if choice["disable_parallel_tool_use"] == true {
        params["parallel_tool_calls"] = false.into();
    }
    let limits = choice.get("allowed_tools").unwrap_or(&choice);
    let name = |tool: &Value| {
        tool.word().or_else(|| tool["name"].word()).or_else(|| tool["function"]["name"].word())
    };
    let forced = name(&choice).filter(|_| choice.is_object());
    let allowed = limits.either(&["tools", "allowedFunctionNames"]).list().iter().filter_map(name);
    let allowed: Vec<String> = allowed.chain(forced).collect();
    let mode = if choice.is_string() { &choice } else { limits.either(&["mode", "type"]) };
    let mode = match mode.text().to_ascii_lowercase().as_str() {
        "" | "mode_unspecified" if allowed.is_empty() => return None,
        "" | "auto" => "auto",
        "validated" => {
            report.losses.add("the check of tool calls against their schemas is left out");
            "auto"
        }
        "none" => "none",
        "required" | "any" | "tool" | "function" => "required",
        _ => {
            report.cannot_carry("this `tool_choice`".into());
            return None;
        }
    };
    match (mode, &allowed[..]) {
        ("required", [name]) => return Some(json!({"type": "function", "function": {"name": name}})),
        (_, []) => {}
        _ => prompt.tools.retain(|tool| allowed.contains(&tool.name)),
    }
    Some(mode.into())
}

/// `None` asks for plain text.
fn response_format(from: Protocol, params: &mut Value, report: &mut Report) -> Option<Value> {
    let of_schema = |schema: Value| match schema {
        Value::Null => json!({"type": "json_object"}),
        schema => json!({"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}),
    };
    let mut format = match from {
        Protocol::OpenaiChat => params.extract("response_format"),
        Protocol::OpenaiResponses => {
            let mut format = take(params, &["text", "format"]);
            json!({"type": format.extract("type"), "json_schema": format})
        }
        Protocol::Anthropic => {
            let places = [take(params, &["output_config", "format"]), params.extract("output_format")];
            of_schema(places.into_iter().find(Value::is_object)?.extract("schema"))
        }
        Protocol::Gemini | Protocol::GeminiInteractions => {
            let [kind, plain, own] = ["responseMimeType", "responseJsonSchema", "responseSchema"]
                .map(|name| take(params, &["generationConfig", name]));
            let mut format = params.extract("response_format");
            format.overlay(json!({"mime_type": kind, "schema": if plain.is_null() { schema::from_gemini(own) } else { plain }}));
            match format["mime_type"].text() {
                "application/json" => of_schema(format.extract("schema")),
                "" | "text/plain" if matches!(format["type"].text(), "" | "text") => return None,
                _ => json!({"type": "unknown"}),
            }
        }
    };
    match format["type"].text() {
        "" | "text" => return None,
        "json_object" => _ = format.extract("json_schema"),
        "json_schema" => {}
        _ => {
            report.cannot_carry("this format for the answer".into());
            return None;
        }
    }
    Some(format)
}

fn fit_format(
    mut format: Value,
    from: Protocol,
    prompt: &mut Prompt,
    to: Protocol,
    report: &mut Report,
) -> Option<Value> {
    match format.pointer_mut("/json_schema/schema") {
        Some(schema) if to == Protocol::Anthropic => {
            let is_changed = schema::for_anthropic(schema);
            if is_changed {
                report
                    .losses
                    .add("the answer's schema has its bounds only as descriptions, and allows no other keys");
            }
        }
        // The other vendors always enforce a schema, and OpenAI only on request.
        Some(schema) if is_openai(to) && !is_openai(from) => match schema::strict_for_openai(schema) {
            Some(closed) => format["json_schema"].overlay(json!({"schema": closed, "strict": true})),
            None => {
                report.losses.add("the answer's schema is sent, but is not one that can be made `strict`")
            }
        },
        Some(_) => {}
        // Anthropic has no such mode, and OpenAI's needs the word in the prompt.
        None if to == Protocol::Anthropic || is_openai(to) && !is_openai(from) => {
            let paragraphs = prompt.system.take().into_iter().chain([asking_for_json(None)]);
            prompt.system = Some(paragraphs.collect::<Vec<_>>().join("\n\n"));
            report.losses.add("the system prompt is made to ask for JSON");
            return (to != Protocol::Anthropic).then_some(format);
        }
        None => {}
    }
    Some(format)
}

fn effort(params: &mut Value, model: &Model, report: &mut Report) -> Option<String> {
    let given = params.extract(EFFORT).word().map(|effort| effort.to_ascii_lowercase());
    let thinking = params.extract("thinking");
    let gemini = take(params, &["generationConfig", "thinkingConfig", "thinkingBudget"]);
    let budget = if thinking["type"] == "disabled" { Some(0) } else { thinking["budget_tokens"].number() };
    let thinks_by_default = rules::has(model, Rule::ThinksByDefault);
    let (effort, loss) = match (budget.or(gemini.number()), given) {
        // A model that does not think may reject even this effort.
        (Some(0), _) if !thinks_by_default => {
            (None, "the setting that switches thinking off is left out".into())
        }
        (Some(0), _) => return Some("none".into()),
        (_, Some(effort)) => return Some(effort),
        (Some(tokens), None) => {
            let effort = effort::of_budget(tokens);
            (
                Some(effort.into()),
                format!("a thinking budget of {tokens} tokens is sent as the effort `{effort}`"),
            )
        }
        (None, None) if thinks_by_default || thinking.is_null() && gemini.is_null() => return None,
        (None, None) => (None, "the setting that switches thinking on is left out".into()),
    };
    report.losses.add(loss);
    effort
}
