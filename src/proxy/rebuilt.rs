//! Matches a program against an imported trace, which holds messages but not the requests as sent.
//!
//! Both sides are reduced to one plain form, so the usual matching and diffs apply to what is left.

use crate::chat::{Json, Message, Model, Part, Protocol, Request, Role, ToolCall, ToolResult};
use crate::trace::{Gap, Header};
use crate::wire::{self, Dialog, Opening};

#[derive(Clone, Copy)]
pub(super) struct Rebuilt {
    has_system_prompt: bool,
}

impl Rebuilt {
    pub fn of(header: &Header) -> Option<Self> {
        let has_system_prompt = !header.gaps.contains(&Gap::SystemPrompt);
        header.gaps.contains(&Gap::WireForm).then_some(Self { has_system_prompt })
    }

    /// The request's text, tool calls and tool results, without model, parameters, tools or ids.
    pub fn reduce(self, request: &Request) -> Request {
        if request.head().history_field.is_none() {
            return request.clone();
        }
        let prompt = wire::decode_request(request);
        let system = prompt.system.as_deref().map(str::trim).filter(|_| self.has_system_prompt);
        let model = Model::new("", "", Protocol::OpenaiChat);
        let mut dialog = Dialog::new(&model, &Opening { system, ..Opening::default() });
        for message in &prompt.messages {
            let results: Vec<_> = message.tool_results().map(plain_result).collect();
            if !results.is_empty() {
                dialog.push(&Message::results(results));
            }
            let text = Some(message.text().trim().to_owned()).filter(|text| !text.is_empty());
            let parts: Vec<_> =
                text.map(Part::Text).into_iter().chain(message.tool_calls().map(plain_call)).collect();
            if !parts.is_empty() {
                dialog.push(&Message::new(
                    if message.role == Role::Tool { Role::User } else { message.role },
                    parts,
                ));
            }
        }
        dialog.request().clone()
    }
}

fn plain_call(call: &ToolCall) -> Part {
    let arguments = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    Part::ToolCall(ToolCall { id: String::new(), name: call.name.clone(), arguments: plain_json(arguments) })
}

fn plain_result(result: &ToolResult) -> ToolResult {
    ToolResult { content: plain_json(&result.content), ..ToolResult::default() }
}

/// Tracing libraries write JSON again in their own spacing and key order.
fn plain_json(text: &str) -> String {
    let sorted = |mut value: serde_json::Value| {
        value.sort_all_objects();
        Json::of(&value).to_string()
    };
    serde_json::from_str(text).map_or_else(|_| text.trim().to_owned(), sorted)
}
