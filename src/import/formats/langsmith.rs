//! LangSmith runs, whole as the service gives them or in the halves that the SDK uploads.

use std::collections::HashMap;

use serde_json::Value;

use crate::chat::Usage;
use crate::import::attributes::is_applications;
use crate::import::call::{Call, Pool, ToolEvent};
use crate::import::spans::{Kind, Spans};
use crate::import::usage;
use crate::import::values::{charge, conversation, embedded, identifier, instant};
use crate::trace::given_agent_name;
use crate::wire::lenient::{Lenient, elements};

pub(super) fn recognises(record: &Value) -> bool {
    let is_run = |run: &Value| run.either(&["run_type", "dotted_order"]).is_string();
    is_run(record) || is_run(&record["post"][0]) || is_run(&record["patch"][0])
}

/// Only a run's first half says what kind it is and, in older uploads, which trace it is in.
#[derive(Default)]
pub(super) struct Halves {
    traces: HashMap<String, String>,
    early: HashMap<String, Value>,
}

impl Halves {
    pub fn read(&mut self, mut record: Value, spans: &mut Spans) -> Result<(), String> {
        let mut runs: Vec<Value> =
            elements(record.extract("post")).chain(elements(record.extract("patch"))).collect();
        if runs.is_empty() {
            runs.push(record);
        }
        let read = runs.into_iter().map(|run| self.read_run(run, None, spans));
        read.collect::<Vec<_>>().into_iter().collect()
    }

    fn read_run(&mut self, mut run: Value, within: Option<&str>, spans: &mut Spans) -> Result<(), String> {
        // Each step of a dotted order is a time and a run's id.
        let in_order = || Some(run["dotted_order"].text().rsplit_once('Z')?.1.to_owned());
        let id = identifier(run.either(&["id", "run_id"])).or_else(in_order).ok_or("a run has no id")?;
        if run["run_type"].is_null() && !self.traces.contains_key(&id) {
            self.early.entry(id).or_default().overlay(run);
            return Ok(());
        }
        run.overlay(self.early.remove(&id).unwrap_or_default());
        let parent = run["parent_run_id"].word();
        let known = || self.traces.get(&id).or_else(|| self.traces.get(parent.as_ref()?)).cloned();
        let trace = run["trace_id"]
            .word()
            .or(within.map(str::to_owned))
            .or_else(known)
            .or(parent)
            .unwrap_or_else(|| id.clone());
        add(&run, &trace, &id, spans);
        self.traces.insert(id, trace.clone());
        elements(run.extract("child_runs")).try_for_each(|child| self.read_run(child, Some(&trace), spans))
    }
}

fn add(run: &Value, trace: &str, id: &str, spans: &mut Spans) {
    let metadata = run["extra"].get("metadata").unwrap_or(&run["metadata"]);
    let (tree, pool) = spans.tree("langsmith", trace);
    // A run's own `session_id` is its project.
    tree.conversation =
        tree.conversation.take().or_else(|| conversation(metadata)).or_else(|| run["thread_id"].word());
    if id == trace {
        tree.attributes.add("tags", &run["tags"]);
        tree.attributes.add_fields(metadata, is_applications);
    }
    for (name, feedback) in run["feedback_stats"].as_object().into_iter().flatten() {
        tree.attributes.add(&format!("feedback.{name}"), &feedback["avg"]);
    }
    let span = tree.span(id);
    span.agent = given_agent_name(metadata["lc_agent_name"].text()).or(span.agent.take());
    span.set_name(run["name"].text(), "");
    span.parent = run["parent_run_id"].word().or(span.parent.take());
    span.error = run["error"].word().or(span.error.take());
    span.start = instant(&run["start_time"]).or(span.start);
    span.end = instant(&run["end_time"]).or(span.end);
    span.kind = match run["run_type"].text().to_ascii_lowercase().as_str() {
        "llm" => Kind::Model,
        "tool" => Kind::Tool,
        _ => span.kind,
    };
    match span.kind {
        Kind::Model => span.report(call(run, metadata, pool)),
        Kind::Tool => add_to_tool(span.tool.get_or_insert_default(), run),
        Kind::Agent | Kind::Other => span.total = own_counts(run).or(span.total),
    }
}

fn call(run: &Value, metadata: &Value, pool: &mut Pool) -> Call {
    let (provider, model) = (metadata["ls_provider"].word(), metadata["ls_model_name"].word());
    let mut call = Call { provider, model, error: run["error"].word(), ..Call::default() };
    call.read_settings(&run["extra"]["invocation_params"], pool);
    call.read_input(&run["inputs"], pool);
    call.read_output(&run["outputs"], pool);
    call.reply.usage =
        call.reply.usage.or_else(|| usage::read(&metadata["usage_metadata"])).or_else(|| own_counts(run));
    call.reply.billed = charge(&run["total_cost"]);
    call
}

/// The counts that the service keeps beside a run. A chain's are those of all the runs within it.
fn own_counts(run: &Value) -> Option<Usage> {
    let fields = run.as_object()?.iter().filter(|(name, _)| name.contains("_token"));
    usage::read(&fields.map(|(name, value)| (name.clone(), value.clone())).collect())
}

fn add_to_tool(tool: &mut ToolEvent, run: &Value) {
    let outputs = embedded(&run["outputs"]);
    tool.call.name = run["name"].word().unwrap_or(std::mem::take(&mut tool.call.name));
    tool.call.id = run["extra"]["tool_call_id"].word().unwrap_or(std::mem::take(&mut tool.call.id));
    tool.read_arguments(&run["inputs"]);
    tool.read_result(outputs.get("output").unwrap_or(&outputs));
    if let Some(error) = run["error"].word() {
        (tool.result, tool.is_error) = (Some(error), true);
    }
}
