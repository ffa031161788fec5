//! Which calls a served recording may hand to a program that has not wrapped their tool.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::chat::ToolCall;
use crate::trace::{Ending, ModelCall, Step, Trace};
use crate::wire;

/// The names that frameworks give the tool whose arguments are the agent's answer.
const OUTPUT_TOOLS: &[&str] =
    &["final_result", "final_answer", "structured_output", "StructuredOutput", "set_model_response", "json"];
/// How the names of the tools start that frameworks make for a handoff.
const HANDOFFS: &[&str] = &["transfer_to_", "transfer_back_to_", "handoff"];

/// The unwrapped tools that a program may run.
#[derive(Clone, Debug)]
pub enum LiveTools {
    All,
    Only(HashSet<String>),
}

impl LiveTools {
    pub(super) fn allows(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.contains(name),
        }
    }
}

/// The tools that no function of the program's stands behind, going by every call to them in the trace.
pub(super) fn without_function(trace: &Trace) -> HashSet<String> {
    let ending = trace.outcome.as_ref().map(|outcome| outcome.ending);
    let has_finished = matches!(ending, Some(Ending::Answered | Ending::Unanswered));
    // Each call that has a result, with the round that was given it.
    let (mut told, mut next) = (HashMap::new(), None);
    for step in trace.steps.iter().rev() {
        next = step.round().or(next);
        if let Step::Tool(run) = step {
            told.insert((run.round, run.call.name.as_str()), next);
        }
    }
    let mut verdicts = HashMap::<&str, bool>::new();
    for round in trace.rounds() {
        for call in round.tool_calls() {
            let has_none = match told.get(&(Some(round.id), call.name.as_str())) {
                _ if is_named_as_output(&call.name) => true,
                Some(next) => next.is_some_and(|next| is_handoff(call, round, next)),
                None => has_finished && is_schema(call, round),
            };
            *verdicts.entry(&call.name).or_insert(true) &= has_none;
        }
    }
    verdicts.into_iter().filter(|(_, has_none)| *has_none).map(|(name, _)| name.to_owned()).collect()
}

/// With several types of answer, Pydantic AI adds the type's name.
fn is_named_as_output(name: &str) -> bool {
    OUTPUT_TOOLS.contains(&name) || name.starts_with("final_result_")
}

/// The name alone does not tell: `transfer_to_account` moves money, and the same agent goes on after it.
fn is_handoff(call: &ToolCall, round: &ModelCall, next: &ModelCall) -> bool {
    HANDOFFS.iter().any(|start| call.name.starts_with(start))
        && wire::agent_name(&round.request) != wire::agent_name(&next.request)
}

/// Clients get a structured answer by offering its schema as the only tool, and insisting on a call.
fn is_schema(call: &ToolCall, round: &ModelCall) -> bool {
    let head = round.request.head();
    let offered = head.field("tools").map(|tools| wire::decode_tools(&tools.value())).unwrap_or_default();
    let choice = head.field("tool_choice").or(head.field("toolConfig")).map(|choice| choice.value());
    let is_forced = choice.is_some_and(|choice: Value| {
        let choice = choice.to_string();
        [&call.name, "required", "any", "ANY"].iter().any(|word| choice.contains(&format!("\"{word}\"")))
    });
    is_forced && offered.len() == 1
}
