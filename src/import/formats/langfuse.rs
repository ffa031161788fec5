//! Langfuse traces and observations: a download, an API page or a batch export.

use serde_json::{Value, json};

use super::otel::attributes;
use crate::chat::Usage;
use crate::import::attributes::{Attributes, is_applications};
use crate::import::call::{Call, Pool};
use crate::import::spans::{Kind, Spans};
use crate::import::usage;
use crate::import::values::{charge, conversation, embedded, identifier, instant};
use crate::wire::lenient::Lenient;

const TRACE_ID: &[&str] = &["traceId", "trace_id"];
const START: &[&str] = &["startTime", "start_time"];

pub(super) fn recognises(record: &Value) -> bool {
    record["observations"].is_array()
        || record["trace"]["observations"].is_array()
        || is_observation(record)
        || is_trace_row(record)
}

fn is_observation(record: &Value) -> bool {
    record["type"].is_string() && record.either(TRACE_ID).is_string() && !record.either(START).is_null()
}

/// A batch export keeps traces, and so their session ids, in a file of their own.
fn is_trace_row(record: &Value) -> bool {
    record["id"].is_string() && record["timestamp"].is_string() && record.get("bookmarked").is_some()
}

pub(super) fn read(record: &Value, spans: &mut Spans) -> Result<(), String> {
    if is_observation(record) {
        return add(record, &Value::Null, spans);
    }
    let trace = record.get("trace").unwrap_or(record);
    if let Some(id) = trace["id"].as_str() {
        let (tree, _) = spans.tree("langfuse", id);
        tree.conversation = conversation(trace).or(tree.conversation.take());
        describe(trace, &mut tree.attributes);
        tree.attributes.add("name", &trace["name"]);
        tree.attributes.add_fields(&trace["metadata"], is_applications);
        for score in record.get("scores").unwrap_or(&trace["scores"]).list() {
            let name = format!("feedback.{}", score["name"].text());
            tree.attributes.add(&name, score.either(&["stringValue", "value"]));
        }
    }
    // A page of traces lists only its observations' ids.
    let observations = record.get("observations").unwrap_or(&trace["observations"]).list().iter();
    let read = observations.filter(|found| !found.is_string()).map(|found| add(found, &trace["id"], spans));
    read.collect::<Vec<_>>().into_iter().collect()
}

fn describe(record: &Value, attributes: &mut Attributes) {
    attributes.add("user", record.either(&["userId", "user_id"]));
    attributes.add_fields(record, |name| matches!(name, "release" | "version" | "environment" | "tags"));
}

fn add(observation: &Value, trace: &Value, spans: &mut Spans) -> Result<(), String> {
    let trace = observation.either(TRACE_ID).as_str().or(trace.as_str());
    let (trace, id) =
        trace.zip(identifier(&observation["id"])).ok_or("an observation has no id or no trace id")?;
    let (tree, pool) = spans.tree("langfuse", trace);
    tree.conversation = tree.conversation.take().or_else(|| conversation(observation));
    describe(observation, &mut tree.attributes);
    let span = tree.span(&id);
    span.parent = identifier(observation.either(&["parentObservationId", "parent_observation_id"]));
    span.start = instant(observation.either(START));
    span.end = instant(observation.either(&["endTime", "end_time"]));
    let metadata = embedded(&observation["metadata"]);
    let error = (observation["level"] == "ERROR").then(|| {
        observation
            .either(&["statusMessage", "status_message"])
            .word()
            .unwrap_or_else(|| "the call failed".into())
    });
    let (name, attributes) = (observation["name"].text(), embedded(&metadata["attributes"]));
    span.set_name(name, embedded(&metadata["scope"])["name"].text());
    span.kind = kind(observation, &attributes);
    span.error.clone_from(&error);
    span.has_system_prompt = attributes::has_system_prompt(&attributes);
    match span.kind {
        Kind::Model => span.report(Call { error, ..generation(observation, &metadata, &attributes, pool) }),
        Kind::Tool => {
            let mut tool = attributes::tool(name, &attributes);
            if tool.call.arguments.is_empty() {
                tool.read_arguments(&observation["input"]);
            }
            if tool.result.is_none() {
                tool.read_result(&observation["output"]);
            }
            tool.is_error |= error.is_some();
            tool.result = tool.result.or(error);
            span.tool = Some(Box::new(tool));
        }
        Kind::Agent | Kind::Other => span.total = usage::of_attributes(&attributes),
    }
    span.agent = attributes::agent(name, span.kind, &attributes);
    Ok(())
}

/// Older versions of Langfuse have only generations and spans, so the attributes may know better.
fn kind(observation: &Value, attributes: &Value) -> Kind {
    let declared = attributes::kind(observation["name"].text(), attributes);
    let model = observation["model"].text();
    match observation["type"].text().to_ascii_uppercase().as_str() {
        "TOOL" => Kind::Tool,
        "AGENT" => Kind::Agent,
        "SPAN" | "GENERATION" if declared == Kind::Tool => Kind::Tool,
        "GENERATION" if model.contains("embed") => Kind::Other,
        "GENERATION" => Kind::Model,
        "SPAN" if declared == Kind::Model && usage::of_attributes(attributes).is_none() => Kind::Other,
        "SPAN" => declared,
        _ => Kind::Other,
    }
}

fn generation(observation: &Value, metadata: &Value, attributes: &Value, pool: &mut Pool) -> Call {
    let parameters = embedded(observation.either(&["modelParameters", "model_parameters"]));
    let has_choices = parameters["n"].count() > 1;
    let mut call = Call { provider: metadata["ls_provider"].word(), has_choices, ..Call::default() };
    call.reply.model = observation.either(&["model", "providedModelName", "provided_model_name"]).word();
    let details = embedded(observation.either(&["usageDetails", "usage_details"]));
    let columns = json!({
        "input": observation.either(&["inputUsage", "promptTokens"]),
        "output": observation.either(&["outputUsage", "completionTokens"]),
    });
    let counts = [&*details, &columns, &observation["usage"]].into_iter().find_map(usage::of_langfuse);
    call.reply.usage = counts;
    call.read_input(&observation["input"], pool);
    call.read_output(&observation["output"], pool);
    call.read_settings(&parameters, pool);
    // Langfuse prices the counts that it has names for, so its cost is too low when there are more.
    let named = details.as_object().into_iter().flatten().filter(|(name, _)| !name.contains("total"));
    let priced = named.fold(0, |sum: u64, (_, count)| sum.saturating_add(count.count()));
    let tokens = call.reply.usage.map(Usage::total);
    if counts.is_none() || tokens == counts.map(Usage::total) && (priced == 0 || Some(priced) >= tokens) {
        call.reply.billed = charge(observation.either(&["totalCost", "total_cost", "calculatedTotalCost"]))
            .or_else(|| charge(&embedded(observation.either(&["costDetails", "cost_details"]))["total"]))
            .or(call.reply.billed);
    }
    call.complete_from(attributes::call(attributes, pool));
    call
}
