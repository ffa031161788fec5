//! Calls of a provider's own tools that a framework logs as if they were the program's.
//!
//! Each becomes the block that a provider would have sent, which `wire` reads as it does recorded traffic.

use serde_json::{Value, json};

use super::values::embedded;
use crate::chat::{Json, Part};
use crate::wire::lenient::Lenient;

/// OpenAI's tools, each with the start of its calls' ids.
const OPENAI_TOOLS: &[(&str, &str)] = &[
    ("web_search", "ws_"),
    ("file_search", "fs_"),
    ("code_interpreter", "ci_"),
    ("image_generation", "ig_"),
    ("mcp", "mcp_"),
];
const SHORTEST_OPENAI_ID: usize = 32;

fn openai_tool_of_type(kind: &str) -> Option<&'static str> {
    OPENAI_TOOLS.iter().map(|(tool, _)| *tool).find(|tool| kind.strip_suffix("_call") == Some(tool))
}

fn openai_tool_of_id(id: &str) -> Option<&'static str> {
    let is_random =
        |rest: &str| rest.len() >= SHORTEST_OPENAI_ID && rest.bytes().all(|byte| byte.is_ascii_hexdigit());
    OPENAI_TOOLS
        .iter()
        .find(|(_, start)| id.strip_prefix(start).is_some_and(is_random))
        .map(|(tool, _)| *tool)
}

/// Whether a type of block is a provider's own for one of its tools.
pub(super) fn is_providers(kind: &str) -> bool {
    let kinds = [
        "server_tool_use",
        "mcp_tool_use",
        "mcp_list_tools",
        "mcp_approval_request",
        "executableCode",
        "codeExecutionResult",
    ];
    kinds.contains(&kind) || kind.ends_with("_tool_result") || openai_tool_of_type(kind).is_some()
}

pub(super) fn has_providers_block(parts: &[Part]) -> bool {
    parts.iter().any(|part| {
        let Part::Other(block) = part else { return false };
        let block = block.value();
        is_providers(block["type"].text()) || block.get("executableCode").is_some()
    })
}

/// Pydantic AI and the AI SDK mark such calls and their results. Elsewhere only the id tells.
fn is_hosted(logged: &Value, id: &str) -> bool {
    logged.either(&["builtin", "providerExecuted"]) == true
        || id.starts_with("srvtoolu_")
        || id.starts_with("mcptoolu_")
        || openai_tool_of_id(id).is_some()
}

fn block(fields: &Value) -> Part {
    Part::Other(Json::of(fields))
}

/// `None` for a call of the program's own.
pub(super) fn call(logged: &Value, id: &str, name: &str, arguments: &Value) -> Option<Part> {
    // OpenInference names a call after the type of its item.
    let typed = openai_tool_of_type(name).filter(|tool| *tool != "mcp");
    if typed.is_none() && !is_hosted(logged, id) {
        return None;
    }
    let arguments = embedded(arguments);
    let (name, input) = match typed.or(openai_tool_of_id(id)) {
        // Pydantic AI names the server, and has the tool among the arguments.
        _ if name.starts_with("mcp_server:") => match arguments["tool_name"].as_str() {
            _ if arguments["action"] == "list_tools" => {
                return Some(block(&json!({ "type": "mcp_list_tools" })));
            }
            Some(tool) => (tool, &arguments["tool_args"]),
            None => return Some(block(&json!({ "type": name }))),
        },
        Some("mcp") | None => (name.strip_prefix("mcp.").unwrap_or(name), &*arguments),
        Some(tool) => (tool, &*arguments),
    };
    let input = if input.is_null() { &json!({}) } else { input };
    Some(block(&json!({ "type": "server_tool_use", "id": id, "name": name, "input": input })))
}

/// `None` for a result of the program's own.
pub(super) fn result(logged: &Value, id: &str, text: &str, is_error: bool) -> Option<Part> {
    is_hosted(logged, id).then(|| {
        block(&json!({ "type": "server_tool_result", "tool_use_id": id, "content": text, "is_error": is_error }))
    })
}

/// The calls that a message keeps beside its content: LangChain's list, or the citations of a search.
pub(super) fn beside(fields: &Value) -> Vec<Part> {
    let listed = fields["additional_kwargs"]["tool_outputs"].list();
    let has_searched = fields["annotations"].list().iter().any(|note| note["type"] == "url_citation");
    match listed.is_empty() && has_searched {
        true => vec![block(&json!({ "type": "web_search_call" }))],
        false => listed.iter().map(block).collect(),
    }
}
