//! Conversations and tools as plain text, for a model that reads about them rather than takes part.

use serde_json::Value;

use super::prompts::or_none;
use crate::chat::{Message, Part, Role, ToolSchema};

/// Holds no call ids, so that the same conversation reads the same.
pub(super) fn of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> String {
    let mut lines = Vec::new();
    for message in messages {
        let speaker = match message.role {
            Role::System => "System",
            Role::User | Role::Tool => "User",
            Role::Assistant => "Assistant",
        };
        lines.extend(message.parts.iter().filter_map(|part| match part {
            Part::Text(text) if !text.trim().is_empty() => Some(format!("{speaker}: {text}")),
            Part::Image(_) => Some(format!("{speaker} shows an image.")),
            Part::Pdf { .. } => Some(format!("{speaker} shows a PDF.")),
            Part::ToolCall(call) => Some(format!("Assistant calls {} {}", call.name, call.arguments)),
            Part::ToolResult(result) if result.is_error => Some(format!("Error: {}", result.content)),
            Part::ToolResult(result) => Some(format!("Result: {}", result.content)),
            _ => None,
        }));
    }
    lines.join("\n")
}

/// The user's message, after the conversation that led to it if there was one.
pub(super) fn task(history: &[Message], input: &Message) -> String {
    match history {
        _ if input.has_attachments() => of(history.iter().chain([input])),
        [] => input.text(),
        _ => format!("{}\nUser: {}", of(history), input.text()),
    }
}

/// One line a tool, with or without the form of its arguments.
pub(super) fn tools(schemas: &[ToolSchema], with_arguments: bool) -> String {
    let line = |ToolSchema { name, description, parameters }: &ToolSchema| match with_arguments {
        true => format!("{name} {} - {description}", form(&parameters.value())),
        false => format!("- {name}: {description}"),
    };
    or_none(&schemas.iter().map(line).collect::<Vec<_>>().join("\n")).to_owned()
}

/// The arguments as a call to fill in. Small models copy a JSON Schema's own words into their calls, so
/// only what a type's name cannot say is left as schema.
fn form(schema: &Value) -> String {
    let field = |(name, property): (&String, &Value)| {
        let is_required = schema["required"].as_array().is_some_and(|all| all.iter().any(|one| one == name));
        let is_plain = property.as_object().is_some_and(|keys| keys.len() == 1);
        let kind =
            property["type"].as_str().filter(|_| is_plain).map_or_else(|| property.to_string(), Into::into);
        format!("{}: <{}{kind}>", Value::from(name.as_str()), if is_required { "" } else { "optional " })
    };
    let is_told =
        |key: &String| ["type", "properties", "required", "title", "$schema"].contains(&key.as_str());
    let is_simple =
        |(key, value): (&String, &Value)| is_told(key) || key == "additionalProperties" && value == false;
    if !schema.as_object().is_some_and(|keys| keys.iter().all(is_simple)) {
        return format!("<an object that fits {schema}>");
    }
    let fields: Vec<String> = schema["properties"].as_object().into_iter().flatten().map(field).collect();
    format!("{{{}}}", fields.join(", "))
}
