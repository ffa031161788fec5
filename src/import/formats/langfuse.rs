//! Langfuse traces and observations: a download, an API page or a batch export.

use serde_json::Value;

use super::otel::attributes;
use crate::chat::Usage;
use crate::import::attributes::{Attributes, is_applications};
use crate::import::call::{Call, Pool, counted};
use crate::import::payload;
use crate::import::spans::{Kind, Spans};
use crate::import::values::{charge, conversation, embedded, identifier, instant};
use crate::wire::content;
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
    match observation["type"].text().to_ascii_uppercase().as_str() {
        "GENERATION" => {
            span.kind = Kind::Model;
            span.report(Call { error, ..generation(observation, &metadata, pool) });
        }
        "TOOL" => {
            let mut tool = attributes::tool(observation["name"].text(), &embedded(&metadata["attributes"]));
            let output = Some(&observation["output"]).filter(|output| !output.is_null());
            if tool.call.arguments.is_empty() {
                tool.call.arguments = observation["input"].written();
            }
            tool.is_error = error.is_some();
            tool.result = tool.result.or(output.map(content::flatten)).or(error);
            (span.kind, span.tool) = (Kind::Tool, Some(Box::new(tool)));
        }
        "AGENT" => span.kind = Kind::Agent,
        _ => {}
    }
    span.agent = attributes::agent(observation["name"].text(), span.kind, &embedded(&metadata["attributes"]));
    Ok(())
}

fn generation(observation: &Value, metadata: &Value, pool: &mut Pool) -> Call {
    let mut call = Call { provider: metadata["ls_provider"].word(), ..Call::default() };
    call.reply.model = observation.either(&["model", "providedModelName", "provided_model_name"]).word();
    call.reply.usage = usage(observation);
    call.reply.billed = charge(observation.either(&["totalCost", "total_cost", "calculatedTotalCost"]))
        .or_else(|| charge(&embedded(observation.either(&["costDetails", "cost_details"]))["total"]));
    call.read_input(&observation["input"], pool);
    call.read_output(&observation["output"], pool);
    call.read_settings(observation.either(&["modelParameters", "model_parameters"]), pool);
    call.complete_from(attributes::call(&embedded(&metadata["attributes"]), pool));
    call
}

/// Langfuse's counts do not overlap: the input is the sum of all those that have `input` in their name.
/// An application may also have passed on its provider's own object.
fn usage(observation: &Value) -> Option<Usage> {
    let details = embedded(observation.either(&["usageDetails", "usage_details"]));
    let sum = |words: &[&str]| {
        let counts = details.as_object().into_iter().flatten();
        let named = counts.filter(|(name, _)| words.iter().any(|word| name.contains(word)));
        named.fold(0, |sum: u64, (_, count)| sum.saturating_add(count.count()))
    };
    let total = |side: &str, names: &[&str]| {
        let totals = [sum(&[side]), observation.either(names).count(), observation["usage"][side].count()];
        totals.into_iter().find(|total| *total > 0).unwrap_or(0)
    };
    counted(Usage {
        input: total("input", &["inputUsage", "promptTokens"]),
        cache_read: sum(&["cache_read", "cached"]),
        cache_write: sum(&["cache_creation", "cache_write"]),
        output: total("output", &["outputUsage", "completionTokens"]),
        reasoning: sum(&["reasoning"]),
    })
    .or_else(|| [&*details, &observation["usage"]].into_iter().find_map(|own| counted(payload::usage(own)?)))
}
