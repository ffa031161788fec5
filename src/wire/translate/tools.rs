//! Carries the declarations of tools into another protocol.

use serde_json::Value;

use super::messages::is_openai;
use super::{Report, schema};
use crate::chat::{Json, Model, Protocol, Request};
use crate::wire::Prompt;
use crate::wire::draft::{Draft, asks_nothing};
use crate::wire::lenient::Lenient;
use crate::wire::provider_tools::kind;

/// The fields of a declaration that come along, or that are reported with all their like.
const ACCOUNTED_FOR: &[&str] = &[
    "type",
    "name",
    "description",
    "parameters",
    "input_schema",
    "parametersJsonSchema",
    "parameters_json_schema",
    "cache_control",
];

/// Returns the names of the tools whose schemas the new vendor is to enforce.
pub(super) fn carry(
    request: &Request,
    prompt: &mut Prompt,
    model: &Model,
    report: &mut Report,
) -> Vec<String> {
    let (from, mut strict) = (request.model().protocol, Vec::new());
    if request.head().field("functions").is_some_and(|functions| !functions.value().list().is_empty()) {
        report.cannot_carry("the older form of tool calls, `functions`,".into());
    }
    let own = |name: &str| format!("the provider's own tool `{name}`");
    prompt.params.shift_remove("tools").unwrap_or_default().list().iter().for_each(|tool| {
        if !tool.either(&["functionDeclarations", "function_declarations"]).is_array() {
            report.cannot_carry(own(kind(tool)));
        }
    });
    for tool in request.head().field("tools").map(Json::value).unwrap_or_default().list() {
        if tool["type"] == "custom" && is_openai(from) {
            report.cannot_carry("a tool that takes free text".into());
        }
        let nested = tool.either(&["function", "functionDeclarations", "function_declarations"]);
        if from == Protocol::Gemini && !nested.is_null() {
            let others =
                fields(tool).filter(|(name, value)| !name.starts_with("function") && !value.is_null());
            others.for_each(|(name, _)| report.cannot_carry(own(name)));
        }
        for declared in if nested.is_null() { tool } else { nested }.list() {
            if !prompt.tools.iter().any(|tool| declared["name"] == tool.name) {
                continue;
            }
            for (name, value) in fields(declared).filter(|(name, _)| !ACCOUNTED_FOR.contains(&name.as_str()))
            {
                if name == "strict" && value == true && is_openai(from) && is_openai(model.protocol) {
                    strict.push(declared["name"].written());
                } else if !asks_nothing(name, value) {
                    report.losses.add(format!("a tool's `{name}` is left out"));
                }
            }
        }
    }
    if from == Protocol::Gemini {
        for tool in &mut prompt.tools {
            tool.parameters = Json::of(&schema::from_gemini(tool.parameters.value()));
        }
    }
    strict
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

pub(super) fn make_strict(request: &Request, names: &[String]) -> Request {
    if names.is_empty() {
        return request.clone();
    }
    let mut draft = Draft::of(request);
    for tool in draft.body.get_mut("tools").into_iter().flat_map(Lenient::array) {
        let declared = if tool["function"].is_object() { &mut tool["function"] } else { tool };
        if names.iter().any(|name| declared["name"] == *name) {
            declared["strict"] = true.into();
        }
    }
    draft.finish().0
}
