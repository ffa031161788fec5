//! Calls of a provider's own tools: hosted MCP, searches, code and the like.
//!
//! A reply keeps them as blocks with no neutral form, so that no loop runs them. Every protocol names
//! such blocks in the same few ways, so one reader serves all.

use std::sync::Arc;

use serde_json::Value;

use super::content;
use super::lenient::Lenient;
use crate::chat::{Part, ToolCall};
use crate::trace::{ModelCall, Step, ToolOrigin, ToolRun};

/// The types of block, or for Gemini the fields, that are known to hold no call.
const WITHOUT_CALLS: &[&str] = &[
    "redacted_thinking",
    "compaction",
    "fallback",
    "container_upload",
    "additional_tools",
    "mcp_list_tools",
    "mcp_tool_listing",
    "reference",
    "image",
    "audio",
    "output_audio",
    "video",
    "document",
    "inlineData",
    "fileData",
    "thoughtSignature",
];
/// Where a block that is both a call and its result has the result.
const RESULT_FIELDS: &[&str] = &["output", "outputs", "results", "result"];
const BOOKKEEPING: &[&str] = &["type", "id", "call_id", "status", "signature", "container_id", "error"];

#[derive(Default)]
struct Block {
    /// A result with no call in its block has only the id.
    call: ToolCall,
    result: String,
    is_error: bool,
}

/// A step for each such call in a round. The result is empty where the provider does not send it, and
/// the name is empty for a result whose call was in an earlier round.
pub fn provider_runs(round: &ModelCall) -> Vec<Step> {
    let mut runs: Vec<ToolRun> = Vec::new();
    for Block { call, result, is_error } in blocks(round).filter_map(|block| read(&block)) {
        let waits =
            |run: &&mut ToolRun| call.name.is_empty() && run.call.id == call.id && run.result.is_empty();
        match runs.iter_mut().rev().find(waits) {
            Some(run) => (run.result, run.is_error) = (result, is_error),
            None => {
                let (round, agent, origin) = (Some(round.id), round.agent.clone(), ToolOrigin::Provider);
                runs.push(ToolRun { round, agent, origin, call, result, is_error, ..ToolRun::default() });
            }
        }
    }
    runs.into_iter().map(|run| Step::Tool(Arc::new(run))).collect()
}

/// The type of a block in a round's reply that is not known here, and so may be a call.
pub fn unknown_block(round: &ModelCall) -> Option<String> {
    let mut unread = blocks(round).filter(|block| read(block).is_none()).map(|block| kind(&block).to_owned());
    unread.find(|kind| !WITHOUT_CALLS.contains(&kind.as_str()))
}

fn blocks(round: &ModelCall) -> impl Iterator<Item = Value> {
    let reply = round.exchange.received().filter(|_| round.purpose.is_round());
    let messages =
        reply.into_iter().flat_map(|reply| [&reply.message].into_iter().chain(&reply.other_choices));
    messages.flat_map(|message| &message.parts).filter_map(|part| match part {
        Part::Other(block) => Some(block.value()),
        _ => None,
    })
}

/// Gemini's parts have no type, but a field for each kind.
pub(super) fn kind(block: &Value) -> &str {
    let fields = block.as_object().into_iter().flat_map(|fields| fields.keys());
    let field = fields.min_by_key(|name| name.starts_with("thought"));
    block["type"].as_str().or(field.map(String::as_str)).unwrap_or_default()
}

fn read(block: &Value) -> Option<Block> {
    let call = |id: &Value, name: &str, arguments: &Value| Block {
        call: ToolCall { id: id.written(), name: name.into(), arguments: arguments.written() },
        ..Block::default()
    };
    let result = |id: &Value, result: &Value, is_error| Block {
        result: shown(result),
        is_error,
        ..call(id, "", &Value::Null)
    };
    let kind = kind(block);
    let (inner, name) = (&block[kind], block["name"].as_str());
    Some(match kind {
        "executableCode" => call(&inner["id"], "code_execution", inner),
        "codeExecutionResult" => result(&inner["id"], &inner["output"], inner["outcome"] != "OUTCOME_OK"),
        "toolCall" => call(&inner["id"], &inner["toolType"].text().to_ascii_lowercase(), &inner["args"]),
        "toolResponse" => result(&inner["id"], &inner["response"], false),
        "mcp_approval_request" => call(&block["id"], name?, &block["arguments"]),
        "program" => call(&block["call_id"], kind, &arguments_among_fields(block)),
        _ if kind.ends_with("tool_use") => call(&block["id"], name?, &block["input"]),
        _ if kind.ends_with("_result") || kind.ends_with("_output") => {
            let content = block.either(&["content", "result", "output", "tools"]);
            let is_error = block["is_error"] == true || content["type"].text().ends_with("_error");
            result(block.either(&["tool_use_id", "call_id"]), content, is_error)
        }
        _ => {
            let tool = kind.strip_suffix("_call")?;
            let id = block.either(&["approval_request_id", "call_id", "id"]);
            let arguments = match block.either(&["arguments", "action", "operation"]) {
                given @ Value::Object(_) => given.clone(),
                given @ Value::String(_) if name.is_some() => given.clone(),
                _ => arguments_among_fields(block),
            };
            let is_error = !block["error"].is_null() || block["status"] == "failed";
            let result = match &block["error"] {
                // Its result is the image itself.
                Value::Null if tool == "image_generation" => String::new(),
                Value::Null => shown(block.either(RESULT_FIELDS)),
                error => shown(error),
            };
            Block { result, is_error, ..call(id, name.unwrap_or(tool), &arguments) }
        }
    })
}

fn arguments_among_fields(block: &Value) -> Value {
    let mut fields = block.clone();
    fields.object().retain(|name, _| !BOOKKEEPING.iter().chain(RESULT_FIELDS).any(|known| known == name));
    fields
}

/// A result as text, without the encrypted pages that only the provider can read.
fn shown(result: &Value) -> String {
    let mut result = result.clone();
    for entry in result.as_array_mut().into_iter().flatten() {
        entry.extract("encrypted_content");
    }
    content::flatten(&result)
}
