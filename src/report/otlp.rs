//! Traces as OTLP JSON, in the OpenTelemetry GenAI conventions.

use std::io::{self, Write};

use serde_json::{Value, json};

use crate::chat::{Digester, Message, Part, Protocol, Reply, Stop};
use crate::trace::{ModelCall, Purpose, Step, ToolRun, Trace, now_ms};
use crate::wire;

const NANOS_PER_MS: u64 = 1_000_000;
const INTERNAL: u8 = 1;
const CLIENT: u8 = 3;
const ERROR: u8 = 2;
const PARAMETERS: &[&str] =
    &["temperature", "top_p", "top_k", "max_tokens", "seed", "frequency_penalty", "presence_penalty"];

/// Writes one export request, holding only one trace in memory at a time.
pub fn write_otlp(traces: impl Iterator<Item = io::Result<Trace>>, out: &mut dyn Write) -> io::Result<()> {
    let resource = json!({"attributes": attributes(json!({"service.name": "evalharness"}))});
    let scope = json!({"name": "evalharness", "version": env!("CARGO_PKG_VERSION")});
    write!(out, r#"{{"resourceSpans":[{{"resource":{resource},"scopeSpans":[{{"scope":{scope},"spans":["#)?;
    for (index, trace) in traces.enumerate() {
        out.write_all(if index == 0 { b"" } else { b"," })?;
        write_trace(&trace?, out)?;
    }
    writeln!(out, "]}}]}}]}}")
}

struct Span<'a> {
    name: String,
    kind: u8,
    attributes: Value,
    error: Option<&'a str>,
}

fn write_trace(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let id = |number: usize| Digester::default().text(trace.id()).number(number as u64).finish().to_string();
    // It starts with our own id, so that either finds the other.
    let trace_id = format!("{:0>12.12}{:.20}", trace.id(), id(0));
    let encode = |span: Span<'_>, number: usize, start: u64, end: u64| {
        json!({
            "traceId": trace_id,
            "spanId": id(number)[16..],
            "parentSpanId": if number == 0 { String::new() } else { id(0)[16..].to_owned() },
            "name": span.name.trim_end(),
            "kind": span.kind,
            "startTimeUnixNano": start.to_string(),
            "endTimeUnixNano": end.to_string(),
            "attributes": attributes(span.attributes),
            "status": span.error.map_or(json!({}), |message| json!({"code": ERROR, "message": message})),
        })
    };
    let nanos = |ms: u64| ms.saturating_mul(NANOS_PER_MS);
    // A span must have a time, and backends drop those from 1970.
    let began = nanos(trace.header.started_ms.unwrap_or_else(now_ms).try_into().unwrap_or(0));
    let names_agents = trace.has_several_agents();
    let (mut last_start, mut last_end) = (began, began);
    for (index, step) in trace.steps.iter().enumerate() {
        let (span, at_ms, latency_ms) = match step {
            Step::Model(round) => {
                let latency_ms = round.exchange.latency_ms;
                let last_attempt_ms =
                    round.end_ms.zip(latency_ms).map(|(end, took)| end.saturating_sub(took));
                (chat(round, names_agents), last_attempt_ms.or(round.at_ms), latency_ms)
            }
            Step::Tool(run) => (tool(run), run.at_ms, run.latency_ms),
            _ => continue,
        };
        // Readers sort by start, so no two steps share one. Only an unknown latency has no length.
        last_start =
            at_ms.map_or(last_end, |ms| began.saturating_add(nanos(ms))).max(last_start.saturating_add(1));
        let end = last_start.saturating_add(latency_ms.map_or(0, |ms| nanos(ms).max(1)));
        last_end = last_end.max(end);
        serde_json::to_writer(&mut *out, &encode(span, index + 1, last_start, end))?;
        out.write_all(b",")?;
    }
    Ok(serde_json::to_writer(out, &encode(agent(trace), 0, began, last_end))?)
}

fn agent(trace: &Trace) -> Span<'_> {
    let mut attributes = json!({
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.conversation.id": trace.header.conversation,
        "evalharness.ending": trace.outcome.as_ref().map(|outcome| outcome.ending),
        "evalharness.suite": trace.header.sample.as_ref().map(|sample| &sample.suite),
        "evalharness.case": trace.header.sample.as_ref().map(|sample| &sample.case),
    });
    for (name, value) in &trace.header.attributes {
        attributes[format!("evalharness.attribute.{name}")] = value.value();
    }
    let error = trace.outcome.as_ref().and_then(|outcome| outcome.error.as_deref());
    Span { name: "invoke_agent".into(), kind: INTERNAL, attributes, error }
}

fn tool(run: &ToolRun) -> Span<'_> {
    let attributes = json!({
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": run.call.name,
        "gen_ai.tool.call.id": run.call.id,
        "gen_ai.tool.call.arguments": run.call.arguments,
        "gen_ai.tool.call.result": run.result,
        "error.type": run.is_error.then_some("tool_error"),
        "evalharness.tool.origin": run.origin,
    });
    Span {
        name: format!("execute_tool {}", run.call.name),
        kind: INTERNAL,
        attributes,
        error: run.is_error.then_some(&run.result),
    }
}

fn chat(round: &ModelCall, names_agent: bool) -> Span<'_> {
    let (model, prompt) = (round.request.model(), wire::decode_request(&round.request));
    let (reply, failure) = (round.exchange.received(), round.exchange.result.as_ref().err());
    let usage = reply.and_then(|reply| reply.usage);
    let operation = if model.protocol == Protocol::Gemini { "generate_content" } else { "chat" };
    let provider = match model.provider.trim_end_matches("-responses") {
        "azure" => "azure.ai.openai",
        "gemini" => "gcp.gemini",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        name => name,
    };
    let tools = prompt.tools.iter().map(
        |tool| json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters.value()}),
    );
    let output = reply.filter(|reply| !reply.message.parts.is_empty()).map(|reply| {
        let mut output = message(&reply.message);
        output["finish_reason"] = finish_reason(reply).into();
        output
    });
    let mut attributes = json!({
        "gen_ai.operation.name": operation,
        "gen_ai.agent.name": round.agent.as_ref().filter(|_| names_agent),
        "gen_ai.provider.name": provider,
        "gen_ai.request.model": model.name,
        "gen_ai.response.model": reply.map(|reply| &reply.model),
        "gen_ai.response.id": reply.map(|reply| &reply.id),
        "gen_ai.response.finish_reasons": reply.map(|reply| [finish_reason(reply)]),
        "gen_ai.usage.input_tokens": usage.map(|usage| usage.input),
        "gen_ai.usage.cache_read.input_tokens": usage.map(|usage| usage.cache_read),
        "gen_ai.usage.cache_write.input_tokens": usage.map(|usage| usage.cache_write),
        "gen_ai.usage.output_tokens": usage.map(|usage| usage.output),
        "gen_ai.usage.reasoning.output_tokens": usage.map(|usage| usage.reasoning),
        "gen_ai.system_instructions": document(prompt.system.iter().map(|text| json!({"type": "text", "content": text}))),
        "gen_ai.tool.definitions": document(tools),
        "gen_ai.input.messages": document(prompt.messages.iter().map(message)),
        "gen_ai.output.messages": document(output.into_iter()),
        "error.type": failure.map(|failure| failure.kind),
        "http.response.status_code": failure.and(round.exchange.response.as_ref()).map(|response| response.status),
        "evalharness.cost_usd": round.cost,
        "evalharness.purpose": Some(round.purpose).filter(|purpose| *purpose != Purpose::Agent),
    });
    for (name, value) in &prompt.params {
        let name = if name == "max_completion_tokens" { "max_tokens" } else { name };
        if PARAMETERS.contains(&name) {
            attributes[format!("gen_ai.request.{name}")] = value.clone();
        }
    }
    Span {
        name: format!("{operation} {}", model.name),
        kind: CLIENT,
        attributes,
        error: failure.map(|failure| failure.message.as_str()),
    }
}

fn finish_reason(reply: &Reply) -> &'static str {
    match reply.stop {
        Stop::Finished | Stop::Paused => "stop",
        Stop::ToolCalls => "tool_call",
        Stop::CutOff => "length",
        Stop::Refused => "content_filter",
    }
}

fn message(message: &Message) -> Value {
    let parts = message.parts.iter().map(|part| match part {
        Part::Text(text) | Part::Refusal(text) => json!({"type": "text", "content": text}),
        Part::Reasoning(text) => json!({"type": "reasoning", "content": text}),
        Part::Image(url) => match wire::content::split_data_url(url) {
            Some((media_type, data)) => json!({"type": "blob", "modality": "image", "mime_type": media_type, "content": data}),
            None => json!({"type": "uri", "modality": "image", "uri": url}),
        },
        Part::Pdf { base64, .. } => json!({"type": "blob", "modality": "document", "mime_type": wire::content::PDF, "content": base64}),
        Part::ToolCall(call) => json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": call.arguments_value()}),
        Part::ToolResult(result) => json!({"type": "tool_call_response", "id": result.id, "response": result.content}),
        Part::Other(block) => json!({"type": "other", "content": block.value()}),
    });
    json!({"role": message.role, "parts": Value::from_iter(parts)})
}

/// A list as the JSON text that an attribute holds.
fn document(items: impl Iterator<Item = Value>) -> Option<String> {
    Some(items.collect::<Vec<_>>())
        .filter(|items| !items.is_empty())
        .map(|items| Value::from(items).to_string())
}

/// What is unknown is left out.
fn attributes(fields: Value) -> Value {
    let known = wire::lenient::entries(fields).filter(|(_, value)| !value.is_null() && value != "");
    known.map(|(key, value)| json!({"key": key, "value": any_value(value)})).collect()
}

fn any_value(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!({"doubleValue": number}),
        Value::Number(number) => json!({"intValue": number.to_string()}),
        Value::Array(values) => {
            json!({"arrayValue": {"values": Value::from_iter(values.into_iter().map(any_value))}})
        }
        Value::Bool(value) => json!({"boolValue": value}),
        Value::String(text) => json!({"stringValue": text}),
        other => json!({"stringValue": other.to_string()}),
    }
}
