//! Puts calls that ran side by side back in their recorded order, so that checks see the same trace
//! on every replay.

use std::collections::HashMap;
use std::sync::Arc;

use crate::chat::{Digest, Digester};
use crate::trace::{Step, StepId, ToolRun};

/// Whether tools answered in another order. A canned one does not wait for a real one that started first.
pub(super) fn tools_differ(steps: &[Step], recorded: &[Step]) -> bool {
    let mut pairs = steps.iter().filter_map(Step::tool).zip(recorded.iter().filter_map(Step::tool));
    pairs.any(|(run, other)| !Arc::ptr_eq(run, other) && run.round == other.round && run.call != other.call)
}

pub(super) fn as_recorded(steps: &mut Vec<Step>, recorded: &[Step]) {
    let numbered = || recorded.iter().enumerate();
    let rounds: HashMap<_, _> =
        numbered().filter_map(|(index, step)| Some((step.model_call()?.id, index))).collect();
    let tools: HashMap<_, _> =
        numbered().filter_map(|(index, step)| Some((Arc::as_ptr(step.tool()?), index))).collect();
    let calls: HashMap<_, _> =
        numbered().filter_map(|(index, step)| Some((identity(step.tool()?), index))).collect();
    let mut furthest = 0;
    let place = |step: Step| {
        let place = match &step {
            Step::Model(round) => rounds.get(&round.id),
            Step::Tool(run) => tools
                .get(&Arc::as_ptr(run))
                .or_else(|| calls.get(&identity(run)))
                .or_else(|| rounds.get(&run.round?)),
            _ => None,
        };
        let place = place.copied().unwrap_or(furthest);
        furthest = furthest.max(place);
        (place, step)
    };
    let mut placed: Vec<_> = steps.drain(..).map(place).collect();
    placed.sort_by_key(|(place, _)| *place);
    steps.extend(placed.into_iter().map(|(_, step)| step));
}

fn identity(run: &ToolRun) -> (Option<StepId>, Digest) {
    (
        run.round,
        Digester::default().text(&run.call.id).text(&run.call.name).text(&run.call.arguments).finish(),
    )
}
