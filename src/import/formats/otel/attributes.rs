//! What a span's attributes say, in the GenAI conventions old and new, OpenInference and their dialects.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::chat::{ToolCall, Usage, Usd};
use crate::import::attributes::{Attributes, is_applications};
use crate::import::call::{Call, Pool, ToolEvent, counted};
use crate::import::spans::Kind;
use crate::import::values::{self, charge, decimal, embedded, identifier};
use crate::trace::{AgentName, Purpose, given_agent_name};
use crate::wire::content;
use crate::wire::lenient::{Lenient, entries};

/// No convention nests deeper; the rest of a longer name stays one key.
const DEEPEST_NAME: usize = 12;

/// The namespaces that describe one span, its content or the machine, and not the trace.
const NOT_OF_TRACE: &[&str] = &[
    "gen_ai",
    "llm",
    "openinference",
    "input",
    "output",
    "tool",
    "ai",
    "embedding",
    "retrieval",
    "reranker",
    "traceloop",
    "langfuse",
    "logfire",
    "gcp",
    "evalharness",
    "otel",
    "telemetry",
    "error",
    "exception",
    "http",
    "url",
    "server",
    "network",
    "net",
    "db",
    "rpc",
    "code",
    "thread",
    "process",
    "host",
    "os",
    "span",
    "event",
    "internal",
    "graph",
    "agent",
    "metadata",
    "openai",
    "anthropic",
    "operation",
    "resource",
    "asgi",
    "client",
    "k8s",
    "container",
    "final_result",
    "agent_name",
    "model_name",
];
/// Within those, an application's own attributes follow these prefixes.
const OWN_PREFIXES: &[&str] = &[
    "evalharness.attribute.",
    "traceloop.association.properties.",
    "langfuse.trace.metadata.",
    "ai.telemetry.metadata.",
    "metadata.",
];
const RENAMED: &[(&str, &[&str])] = &[
    ("user", &["user.id", "enduser.id", "langfuse.user.id"]),
    ("release", &["langfuse.release", "service.version"]),
    ("tags", &["tag.tags", "langfuse.trace.tags"]),
];

/// Keeps those of a span's or a service's attributes that describe the trace.
pub(super) fn of_trace(attributes: &Value, kept: &mut Attributes) {
    for (name, value) in attributes.as_object().into_iter().flatten() {
        let renamed = RENAMED.iter().find(|(_, names)| names.contains(&name.as_str())).map(|(own, _)| *own);
        let own = renamed.or_else(|| OWN_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)));
        let is_of_trace = || !NOT_OF_TRACE.contains(&name.split('.').next().unwrap_or_default());
        if let Some(name) = own.or_else(|| is_of_trace().then_some(name)) {
            // JSON in a string is a list of tags, or else content.
            kept.add(name, &embedded(value));
        }
    }
    kept.add_fields(&attributes["metadata"], is_applications);
}

/// The agent that a span is a run of, or that it says it belongs to.
pub(in crate::import) fn agent(name: &str, kind: Kind, attributes: &Value) -> Option<AgentName> {
    let stated = attributes.either(&["gen_ai.agent.name", "agent.name", "agent_name"]).as_str();
    let of_span = || (kind == Kind::Agent).then(|| name.trim_start_matches("invoke_agent"));
    stated.or_else(of_span).and_then(given_agent_name)
}

pub(super) fn kind(name: &str, attributes: &Value) -> Kind {
    let declared = [
        "openinference.span.kind",
        "gen_ai.operation.name",
        "llm.request.type",
        "langfuse.observation.type",
        "traceloop.span.kind",
    ];
    let mut words = declared.iter().filter_map(|key| attributes[*key].as_str()).map(str::to_ascii_lowercase);
    let known = words.find_map(|word| match word.as_str() {
        "llm" | "chat" | "text_completion" | "completion" | "generate_content" | "generation" => {
            Some(Kind::Model)
        }
        "tool" | "execute_tool" => Some(Kind::Tool),
        "agent" | "invoke_agent" => Some(Kind::Agent),
        "embedding" | "embeddings" | "rerank" | "reranker" | "retriever" | "retrieval" | "chain"
        | "create_agent" | "workflow" | "invoke_workflow" => Some(Kind::Other),
        _ => None,
    });
    let has = |keys: &[&str]| !attributes.either(keys).is_null();
    known.unwrap_or_else(|| match () {
        () if has(&["gen_ai.tool.name", "ai.toolCall.name"]) => Kind::Tool,
        () if name.to_ascii_lowercase().contains("embed") => Kind::Other,
        () if has(&["gen_ai.request.model", "gen_ai.response.model", "ai.prompt.messages"]) => Kind::Model,
        () => Kind::Other,
    })
}

pub(in crate::import) fn conversation(attributes: &Value) -> Option<String> {
    let keys = [
        "gen_ai.conversation.id",
        "session.id",
        "langfuse.session.id",
        "traceloop.association.properties.session_id",
    ];
    identifier(attributes.either(&keys)).or_else(|| values::conversation(&embedded(&attributes["metadata"])))
}

pub(in crate::import) fn tool(name: &str, attributes: &Value) -> ToolEvent {
    let get = |keys: &[&str]| attributes.either(keys);
    let arguments = get(&[
        "gen_ai.tool.call.arguments",
        "gcp.vertex.agent.tool_call_args",
        "tool_arguments",
        "ai.toolCall.args",
        "input.value",
    ]);
    let result = get(&[
        "gen_ai.tool.call.result",
        "gcp.vertex.agent.tool_response",
        "tool_response",
        "ai.toolCall.result",
        "output.value",
    ]);
    ToolEvent {
        call: ToolCall {
            id: get(&["gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"]).written(),
            name: get(&["gen_ai.tool.name", "tool.name", "ai.toolCall.name"])
                .word()
                .unwrap_or_else(|| name.to_owned()),
            arguments: arguments.written(),
        },
        result: (!result.is_null()).then(|| content::flatten(result)),
        stands_alone: attributes["evalharness.tool.origin"].is_string(),
        ..ToolEvent::default()
    }
}

pub(in crate::import) fn call(attributes: &Value, pool: &mut Pool) -> Call {
    let get = |keys: &[&str]| attributes.either(keys);
    let mut call = Call {
        purpose: Purpose::deserialize(&attributes["evalharness.purpose"]).unwrap_or_default(),
        provider: get(&["gen_ai.provider.name", "llm.provider", "gen_ai.system", "llm.system"]).word(),
        host: get(&["server.address"]).word(),
        model: get(&["gen_ai.request.model", "ai.model.id", "langfuse.observation.model.name"]).word(),
        status: get(&["http.response.status_code"]).number().and_then(|status| status.try_into().ok()),
        ..Call::default()
    };
    call.reply.usage = usage(attributes);
    call.reply.billed = decimal(get(&["evalharness.cost_usd"]))
        .map(Usd::from)
        .or_else(|| charge(get(&["gen_ai.usage.cost", "llm.cost.total", "operation.cost"])));
    call.reply.model = get(&["gen_ai.response.model", "llm.model_name"]).word();
    call.reply.id = get(&["gen_ai.response.id"]).word();

    call.read_settings(get(&["llm.invocation_parameters"]), pool);
    call.read_settings(&unflattened(attributes, "gen_ai.request"), pool);
    call.read_system(&embedded(get(&["gen_ai.system_instructions"])), pool);
    for key in ["gen_ai.tool.definitions", "llm.tools", "llm.request.functions", "ai.prompt.tools"] {
        call.read_tools(&unflattened(attributes, key), pool);
    }
    let inputs = [
        "gen_ai.input.messages",
        "llm.input_messages",
        "gen_ai.prompt",
        "ai.prompt.messages",
        "gcp.vertex.agent.llm_request",
        "langfuse.observation.input",
        "input.value",
    ];
    if let Some(input) = first_content(attributes, &inputs) {
        call.read_input(&input, pool);
    }
    let outputs = [
        "gen_ai.output.messages",
        "llm.output_messages",
        "gen_ai.completion",
        "gcp.vertex.agent.llm_response",
        "langfuse.observation.output",
        "output.value",
    ];
    let (text, calls) = (get(&["ai.response.text", "ai.response.object"]), get(&["ai.response.toolCalls"]));
    let of_ai_sdk = || {
        (!text.is_null() || !calls.is_null())
            .then(|| json!({"role": "assistant", "content": text, "tool_calls": calls}))
    };
    if let Some(output) = first_content(attributes, &outputs).or_else(of_ai_sdk) {
        call.read_output(&output, pool);
    }
    let reasons = embedded(get(&["gen_ai.response.finish_reasons", "llm.finish_reason"]));
    call.reply.stop_reason = call.reply.stop_reason.or_else(|| reasons.list().first()?.word());
    call
}

fn usage(attributes: &Value) -> Option<Usage> {
    let count = |names: &[&str]| {
        let prefixes = ["gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage."];
        let mut keys =
            prefixes.iter().flat_map(|prefix| names.iter().map(move |name| format!("{prefix}{name}")));
        keys.find_map(|key| attributes[key].number())
    };
    let optional = |names| count(names).unwrap_or(0);
    counted(Usage {
        input: count(&["input_tokens", "prompt_tokens", "prompt", "inputTokens", "promptTokens"])?,
        cache_read: optional(&[
            "cache_read.input_tokens",
            "cache_read_input_tokens",
            "prompt_details.cache_read",
            "input_tokens.cached",
            "details.cache_read_tokens",
            "cachedInputTokens",
        ]),
        cache_write: optional(&[
            "cache_write.input_tokens",
            "cache_creation.input_tokens",
            "cache_creation_input_tokens",
            "cache_write_input_tokens",
            "prompt_details.cache_write",
            "details.cache_write_tokens",
        ]),
        output: count(&[
            "output_tokens",
            "completion_tokens",
            "completion",
            "outputTokens",
            "completionTokens",
        ])?,
        reasoning: optional(&[
            "reasoning.output_tokens",
            "reasoning_tokens",
            "completion_details.reasoning",
            "details.reasoning_tokens",
            "reasoningTokens",
        ]),
    })
}

/// Instrumentations that capture no content leave a marker, or only each message's role.
fn first_content(attributes: &Value, keys: &[&str]) -> Option<Value> {
    let is_bare = |message: &Value| {
        let fields = message.get("message").unwrap_or(message).as_object();
        fields
            .is_some_and(|fields| fields.keys().all(|name| matches!(name.as_str(), "role" | "finish_reason")))
    };
    let mut found = keys.iter().map(|key| unflattened(attributes, key));
    found.find(|value| {
        !matches!(value.as_str(), Some("" | "{}" | "__REDACTED__")) && !value.list().iter().all(is_bare)
    })
}

/// The attribute itself, or the document that `key.0.name` and its like spell out.
fn unflattened(attributes: &Value, key: &str) -> Value {
    if let Some(whole) = attributes.get(key) {
        return whole.clone();
    }
    let mut document = Value::Null;
    for (name, value) in attributes.as_object().into_iter().flatten() {
        let Some(path) = name.strip_prefix(key).and_then(|rest| rest.strip_prefix('.')) else { continue };
        *path.splitn(DEEPEST_NAME, '.').fold(&mut document, |inner, step| inner.slot(step)) = value.clone();
    }
    let mut document = with_lists(document);
    for message in document.as_array_mut().into_iter().flatten().filter(|message| message["role"] != "tool") {
        if let Some(blocks) = written_blocks(&message["content"]) {
            message["content"] = blocks;
        }
    }
    document
}

/// Content blocks that had to be written as one string to fit in an attribute.
pub(super) fn written_blocks(content: &Value) -> Option<Value> {
    let is_block = |block: &Value| {
        let kinds = ["text", "image", "tool_use", "tool_result", "thinking"];
        kinds.iter().any(|kind| block["type"].text().contains(kind))
            || block.as_object().is_some_and(|fields| fields.len() == 1)
                && !block.either(&["text", "toolUse", "toolResult"]).is_null()
    };
    let blocks = embedded(content);
    blocks
        .as_array()
        .is_some_and(|blocks| !blocks.is_empty() && blocks.iter().all(is_block))
        .then(|| blocks.into_owned())
}

fn with_lists(value: Value) -> Value {
    let Some(fields) = value.as_object().filter(|fields| !fields.is_empty()) else { return value };
    let is_list = fields.keys().all(|key| key.parse::<u64>().is_ok());
    let mut fields: Vec<_> = entries(value).map(|(key, inner)| (key, with_lists(inner))).collect();
    if !is_list {
        return fields.into_iter().collect();
    }
    fields.sort_by_key(|(key, _)| key.parse::<u64>().ok());
    fields.into_iter().map(|(_, inner)| inner).collect()
}
