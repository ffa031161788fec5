//! OpenTelemetry spans and log records.

pub(super) mod attributes;
mod containers;
pub(super) mod protobuf;

use serde_json::Value;

pub(super) use containers::recognises;
pub(in crate::import) use containers::{Single, singles};

use self::containers::Entry;
use crate::chat::Role;
use crate::import::call::{Call, Pool};
use crate::import::spans::{Kind, Span, Spans};
use crate::import::values::embedded;
use crate::import::{message, usage};
use crate::wire::lenient::Lenient;

/// Keeps the good spans of a batch that also holds a bad one.
pub(super) fn read(record: Value, spans: &mut Spans) -> Result<(), String> {
    let read = containers::entries_of(record).into_iter().map(|entry| entry.map(|entry| add(entry, spans)));
    read.collect::<Vec<_>>().into_iter().collect()
}

fn add(mut entry: Entry, spans: &mut Spans) {
    // Logfire announces each span with a copy of its start.
    if entry.attributes["logfire.span_type"] == "pending_span" {
        return;
    }
    let mut messages = Vec::new();
    for (name, fields) in entry.events {
        match name.strip_prefix("gen_ai.").unwrap_or_default() {
            "" => {}
            "choice" => messages.push((None, fields)),
            other => match other.strip_suffix(".message") {
                Some(role) => messages.push((Some(role.to_owned()), fields)),
                // The newest and the oldest conventions both put a span's content on one event.
                None => entry.attributes.overlay(fields),
            },
        }
    }
    let (tree, pool) = spans.tree("otel", &entry.trace);
    if entry.attributes["openinference.span.kind"] == "LLM" {
        tree.format = "openinference";
    }
    tree.conversation = tree.conversation.take().or_else(|| attributes::conversation(&entry.attributes));
    attributes::of_trace(&entry.attributes, &mut tree.attributes);
    attributes::of_trace(&entry.resource, &mut tree.attributes);
    let span = tree.span(&entry.span);
    span.parent = entry.parent.or(span.parent.take());
    (span.start, span.end) = (entry.start.or(span.start), entry.end.or(span.end));
    if entry.start.is_some() {
        span.set_name(&entry.name, &entry.library);
    }
    let kind = attributes::kind(&entry.name, &entry.attributes);
    if kind != Kind::Other {
        span.kind = kind;
    }
    span.agent = attributes::agent(&entry.name, kind, &entry.attributes).or(span.agent.take());
    span.error = entry.error.clone().or(span.error.take());
    span.has_system_prompt |= attributes::has_system_prompt(&entry.attributes);
    match kind {
        Kind::Model => {
            let mut call = Call { error: entry.error, ..attributes::call(&entry.attributes, pool) };
            // Past its limit, an SDK drops attributes, and flattened messages take many.
            if entry.dropped > 0 {
                let lost = format!("lost {} attributes to its exporter's limit", entry.dropped);
                call.unread_input = Some(lost.into());
            }
            span.report(call);
        }
        Kind::Tool => {
            let mut tool = attributes::tool(&entry.name, &entry.attributes);
            tool.is_error |= entry.error.is_some();
            tool.result = tool.result.or(entry.error);
            span.tool = Some(Box::new(tool));
        }
        Kind::Agent | Kind::Other => span.total = usage::of_attributes(&entry.attributes).or(span.total),
    }
    messages.into_iter().for_each(|(role, fields)| add_event(span, role, fields, pool));
}

/// An event with a role is a message of the input; one without is the reply, and so the last.
fn add_event(span: &mut Span, role: Option<String>, mut fields: Value, pool: &mut Pool) {
    let call = span.call.get_or_insert_default();
    if call.output.is_some() && role.is_some() {
        return;
    }
    if role.is_none() {
        call.reply.stop_reason = fields["finish_reason"]
            .word()
            .filter(|_| call.output.is_none())
            .or(call.reply.stop_reason.take());
        match embedded(&fields["message"]).into_owned() {
            message @ Value::Object(_) => fields = message,
            Value::Null => {}
            _ => *fields.slot("content") = fields.extract("message"),
        }
    }
    let has_content = !fields.either(&["content", "parts", "tool_calls"]).is_null();
    if let Some(blocks) = message::written_blocks(&fields["content"]) {
        *fields.slot("content") = blocks;
    }
    *fields.slot("role") = role.as_deref().unwrap_or("assistant").into();
    let message = message::decode(&fields, Role::User);
    match role {
        _ if !has_content => {}
        Some(_) => call.hear(&message, pool),
        None => {
            let first = call.output.get_or_insert_with(|| message.clone());
            if message.tool_calls().any(|asked| first.tool_calls().all(|held| held != asked)) {
                call.unread_output = Some("several messages, of which the first is kept".into());
            }
        }
    }
}
