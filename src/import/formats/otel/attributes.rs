//! What a span's attributes say, in the GenAI conventions old and new, OpenInference and their dialects.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::chat::{Part, ToolCall, Usd};
use crate::import::attributes::{Attributes, is_applications};
use crate::import::call::{Call, Pool, ToolEvent};
use crate::import::spans::Kind;
use crate::import::values::{self, charge, decimal, embedded, identifier};
use crate::import::{message, usage};
use crate::trace::{AgentName, Purpose, given_agent_name};
use crate::wire::content;
use crate::wire::lenient::{Lenient, elements, entries};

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
    "pydantic_ai",
    "response_id",
    "system_prompt",
    "event_loop",
    "async",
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

pub(in crate::import) fn kind(name: &str, attributes: &Value) -> Kind {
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
        () if has(&["gen_ai.tool.name", "ai.toolCall.name"]) || is_logfire_tool(attributes) => Kind::Tool,
        () if name.to_ascii_lowercase().contains("embed") => Kind::Other,
        () if has(&["gen_ai.request.model", "gen_ai.response.model", "ai.prompt.messages"]) => Kind::Model,
        () => Kind::Other,
    })
}

pub(in crate::import) fn has_system_prompt(attributes: &Value) -> bool {
    !matches!(
        attributes.either(&["gen_ai.system_instructions", "system_prompt"]).written().as_str(),
        "" | "[]"
    )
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
        "langfuse.observation.input",
        "traceloop.entity.input",
        "input.value",
    ]);
    let result = get(&[
        "gen_ai.tool.call.result",
        "gcp.vertex.agent.tool_response",
        "tool_response",
        "ai.toolCall.result",
        "langfuse.observation.output",
        "traceloop.entity.output",
        "output.value",
    ]);
    let is_logfires = is_logfire_tool(attributes);
    let own = |key: &str| if is_logfires { &attributes[key] } else { &Value::Null };
    let stated = get(&["gen_ai.tool.name", "tool.name", "ai.toolCall.name"]).word();
    let mut tool = ToolEvent {
        call: ToolCall {
            id: get(&["gen_ai.tool.call.id", "ai.toolCall.id", "tool.id"]).written(),
            name: stated.or_else(|| own("name").word()).unwrap_or_else(|| name.to_owned()),
            arguments: String::new(),
        },
        stands_alone: attributes["evalharness.tool.origin"].is_string(),
        ..ToolEvent::default()
    };
    if tool.stands_alone {
        (tool.call.arguments, tool.result) = (arguments.written(), Some(content::flatten(result)));
        return tool;
    }
    tool.read_arguments(if is_logfires { own("input") } else { arguments });
    tool.read_result(if is_logfires { own("output") } else { result });
    // The AI SDK writes every result as JSON, a text too.
    tool.result = serde_json::from_str(attributes["ai.toolCall.result"].text()).ok().or(tool.result);
    tool
}

fn is_logfire_tool(attributes: &Value) -> bool {
    attributes["logfire.msg_template"] == "Function: {name}"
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
    call.reply.usage = usage::of_attributes(attributes)
        .or_else(|| usage::of_langfuse(&embedded(get(&["langfuse.observation.usage_details"]))));
    call.reply.billed = decimal(get(&["evalharness.cost_usd"]))
        .map(Usd::from)
        .or_else(|| charge(get(&["gen_ai.usage.cost", "llm.cost.total", "operation.cost"])))
        .or_else(|| charge(&embedded(get(&["langfuse.observation.cost_details"]))["total"]));
    call.reply.model = get(&["gen_ai.response.model", "llm.model_name"]).word();
    call.reply.id = get(&["gen_ai.response.id"]).word();

    call.read_settings(get(&["llm.invocation_parameters", "langfuse.observation.model.parameters"]), pool);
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
        "raw_input",
    ];
    let (listed_input, listed_output) = listed_events(attributes);
    let of_logfire =
        || Some(embedded(get(&["request_data"])).into_owned()).filter(|body| body["messages"].is_array());
    if let Some(input) = first_content(attributes, &inputs).or(listed_input).or_else(of_logfire) {
        call.read_input(&input, pool);
    }
    let outputs = [
        "gen_ai.output.messages",
        "llm.output_messages",
        "gen_ai.completion",
        "gcp.vertex.agent.llm_response",
        "langfuse.observation.output",
        "output.value",
        "response_data",
    ];
    let body = || Some(get(&["response"])).filter(|body| embedded(body)["object"] == "response").cloned();
    let (text, calls) = (get(&["ai.response.text", "ai.response.object"]), get(&["ai.response.toolCalls"]));
    let of_ai_sdk = || {
        (!text.is_null() || !calls.is_null())
            .then(|| json!({"role": "assistant", "content": text, "tool_calls": calls}))
    };
    if let Some(output) =
        first_content(attributes, &outputs).or_else(of_ai_sdk).or_else(body).or(listed_output)
    {
        call.read_output(&output, pool);
    }
    // OpenInference's messages leave out some of what the response itself holds.
    let response = embedded(get(&["output.value"]));
    call.note_hidden_rounds(&response);
    call.prefer_body(&response, pool);
    call.prefer_body(&embedded(get(&["response"])), pool);
    if let Some(said) =
        call.output.as_mut().filter(|said| said.text().is_empty() && response["usage"].is_object())
    {
        said.parts.splice(..0, response["thought"].word().map(Part::Text));
    }
    let reasons =
        embedded(get(&["gen_ai.response.finish_reasons", "llm.finish_reason", "ai.response.finishReason"]));
    call.reply.stop_reason = call.reply.stop_reason.or_else(|| reasons.list().first()?.word());
    call
}

/// Pydantic AI and Logfire may list a call's messages, and then its reply, as events in one attribute.
fn listed_events(attributes: &Value) -> (Option<Value>, Option<Value>) {
    let mut events: Vec<Value> = elements(embedded(&attributes["events"]).into_owned()).collect();
    let is_reply =
        |event: &Value| matches!(event["event.name"].text(), "gen_ai.choice" | "gen_ai.assistant.message");
    let reply =
        events.split_off(events.iter().rposition(|event| !is_reply(event)).map_or(0, |last| last + 1));
    let listed = |events: Vec<Value>| events.iter().any(message::is_message).then(|| events.into());
    (listed(events), listed(reply))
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
        if let Some(blocks) = message::written_blocks(&message["content"]) {
            message["content"] = blocks;
        }
    }
    document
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
